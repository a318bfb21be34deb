"""The event store, on SQLite and on a real PostgreSQL."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from matinee import MatineeError
from matinee.service.store import Change, Store
from tests.servers import require


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/events.db"
    require(os.environ.get("MATINEE_TEST_POSTGRES"), "PostgreSQL (set MATINEE_TEST_POSTGRES to its URL)")
    server, name = sa.make_url(os.environ["MATINEE_TEST_POSTGRES"]), f"matinee_{secrets.token_hex(4)}"
    run(server, f"CREATE DATABASE {name}")
    request.addfinalizer(lambda: run(server, f"DROP DATABASE {name} WITH (FORCE)"))
    return server.set(database=name).render_as_string(hide_password=False)


def run(url, statement):
    url = sa.make_url(url)
    driver = url.set(drivername="postgresql+psycopg") if url.drivername != "sqlite" else url
    with sa.create_engine(driver, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(statement)


@pytest.fixture
def store(url):
    with closing(Store(url)) as opened:
        yield opened


def event(user, item, id=None):
    return Change("event", 1.5, user, item, 4.0, id=id)


def everything(store, seq=0):
    return [change for page in store.after(seq) for _, change in page]


def test_changes_come_back_whole_and_in_order_after_reopening(store, url):
    changes = [event("ann'; --", "1"), Change.of("item", {"title": "Amélie"}, item="007"), event("bob", "2")]
    store.append(changes)
    with closing(Store(url)) as other:
        assert everything(other) == changes


def test_a_retry_counts_once(store):
    store.append([event("ann", "1", "a"), event("ann", "1", "a"), event("bob", "1", "a"), event("ann", "2")])
    store.append([event("ann", "1", "a"), event("ann", "2")])
    assert [change[2:4] for change in everything(store)] == [("ann", "1"), ("bob", "1"), ("ann", "2"), ("ann", "2")]


def test_a_batch_is_all_or_nothing(store):
    store.append([event("ann", "1")])
    with pytest.raises(sa.exc.IntegrityError):
        store.append([event("bob", "1"), Change.of("forget", user="ann"), event("bob", "2")._replace(arrived=None)])
    assert everything(store) == [event("ann", "1")]


def test_forgetting_deletes_what_came_before_and_reuses_no_number(store):
    store.append([event("bob", "1"), event("ann", "1"), Change.of("user", {"age": 9}, user="ann")])
    last = next(store.after(0))[-1][0]
    store.append([Change.of("forget", user="ann"), event("ann", "2")])
    assert [(change.kind, change.user) for change in everything(store)][1:] == [("forget", "ann"), ("event", "ann")]
    assert len(everything(store, last)) == 2


def test_a_follower_misses_nothing_while_replicas_write(store, url):
    def write(user):
        with closing(Store(url)) as own:
            for item in range(40):
                own.append([event(user, str(item))])

    seen, seq = [], 0
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, user) for user in "abcd"]
        for done in iter(lambda: all(writer.done() for writer in writers), None):
            for page in store.after(seq):
                seen, seq = seen + page, page[-1][0]
            if done:
                break
    assert len({change[2:4] for _, change in seen}) == len(seen) == 160


def test_a_newer_schema_is_refused(store, url):
    run(url, "UPDATE matinee_schema SET version = 99")
    with pytest.raises(MatineeError, match="Upgrade Matinee"):
        Store(url)


def test_a_failure_to_connect_hides_the_password(tmp_path):
    with pytest.raises(MatineeError, match="cannot be opened") as error:
        Store(f"postgresql://ann:secret@/shop?host={tmp_path}")
    assert "secret" not in str(error.value)
