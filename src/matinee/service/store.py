"""The event store: one table of changes, in the order that they were committed."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from matinee.data.reading.additions import Event
from matinee.errors import MatineeError
from matinee.extras import optional
from matinee.service.served import STORE_FILE

SCHEMA_VERSION = 1

_PAGE = 20_000
_WRITER_LOCK = 0x6D6174696E6565

_tables = sa.MetaData()
_meta = sa.Table("matinee_schema", _tables, sa.Column("version", sa.Integer, nullable=False))
_changes = sa.Table(
    "matinee_changes",
    _tables,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("arrived", sa.Double, nullable=False),
    *(sa.Column(name, sa.Text) for name in ("user", "item")),
    sa.Column("rating", sa.Double),
    sa.Column("type", sa.Text),
    sa.Column("timestamp", sa.Double),
    *(sa.Column(name, sa.Text) for name in ("id", "version", "source", "body")),
    sa.UniqueConstraint("user", "id"),
    sqlite_autoincrement=True,  # A deleted row's number must not come again, or followers would skip the new row.
)
_NOT_EVENTS = _changes.c.kind != sa.literal_column("'event'")
sa.Index("matinee_changes_other", _changes.c.kind, sqlite_where=_NOT_EVENTS, postgresql_where=_NOT_EVENTS)


class Change(NamedTuple):
    """`kind` is event, listed, withdraw, restore, item, user, retract, forget, model or retrain. `body` is JSON.

    `item` is `listed` and `restore` in one. An event that quotes a request has the model `version` and the `source`
    behind its item.
    """

    kind: str
    arrived: float
    user: str | None = None
    item: str | None = None
    rating: float | None = None
    type: str | None = None
    timestamp: float | None = None
    id: str | None = None
    version: str | None = None
    source: str | None = None
    body: str | None = None

    @classmethod
    def of(cls, kind: str, body: Any = None, user: str | None = None, item: str | None = None) -> Change:
        return cls(kind, time.time(), user, item, body=None if body is None else json.dumps(body))

    @classmethod
    def of_rows(cls, kind: str, rows: pl.DataFrame) -> list[Change]:
        """For rows of the catalogue or, if `kind` is user, of the user table."""
        now, role = time.time(), "user" if kind == "user" else "item"
        bodies = map(json.dumps, rows.drop("id").to_dicts() or [{}] * rows.height)
        return [cls(kind, now, **{role: own}, body=body) for own, body in zip(rows["id"], bodies, strict=True)]

    @property
    def event(self) -> Event:
        return Event(str(self.user), str(self.item), self.rating, self.type, self.timestamp)

    @property
    def content(self) -> Any:
        return json.loads(self.body or "null")


Numbered = tuple[int, Change]


def default_url(folder: Path) -> str:
    return sa.URL.create("sqlite", database=str(folder.resolve() / STORE_FILE)).render_as_string()


class Store:
    def __init__(self, url: str) -> None:
        self._engine = _engine(url)
        dialect: Any = sqlite if self._engine.name == "sqlite" else postgresql
        self._insert = dialect.insert(_changes).on_conflict_do_nothing()
        self._newer = sa.select(_changes).where(_changes.c.seq > sa.bindparam("seq")).order_by("seq").limit(_PAGE)
        self._follower: sa.Connection | None = None
        self._following = threading.Lock()
        try:
            self._prepare()
        except MatineeError:
            self.close()
            raise
        except sa.exc.DBAPIError as error:
            self.close()
            where = self._engine.url.set(query={}).render_as_string(hide_password=True)
            raise MatineeError(f"The store {where} cannot be opened: {str(error.orig).splitlines()[0]}") from None

    def _prepare(self) -> None:
        with self._writing() as connection:
            known = sa.inspect(connection).has_table(_meta.name) and connection.scalar(sa.select(_meta.c.version))
            if known and known > SCHEMA_VERSION:
                raise MatineeError(
                    f"The store has schema {known}, and this release reads up to {SCHEMA_VERSION}. Upgrade Matinee."
                )
            if not known:
                _tables.create_all(connection)
                connection.execute(_meta.insert().values(version=SCHEMA_VERSION))

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        """One writer at a time, so that numbers are committed in order and a follower never passes one by."""
        with self._engine.begin() as connection:
            lock = (
                "BEGIN IMMEDIATE" if self._engine.name == "sqlite" else f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
            )
            connection.exec_driver_sql(lock)
            yield connection

    def append(self, changes: Sequence[Change]) -> None:
        """All or nothing, and durable on return. An event whose user and id are stored already is passed over."""
        with self._writing() as connection:
            waiting: list[dict[str, Any]] = []
            for change in changes:
                if change.kind in ("forget", "retract"):
                    self._flush(connection, waiting)
                    own = [_changes.c.user == change.user, *([_changes.c.item == change.item] if change.item else [])]
                    connection.execute(_changes.delete().where(*own, _changes.c.kind != "forget"))
                waiting.append(change._asdict())
            self._flush(connection, waiting)

    def _flush(self, connection: sa.Connection, waiting: list[dict[str, Any]]) -> None:
        if waiting:
            connection.execute(self._insert, waiting)
            waiting.clear()

    def after(self, seq: int) -> Iterator[list[Numbered]]:
        """Every later change, a page at a time. Each request asks this, so one connection is kept for it."""
        while True:
            with self._following:
                self._follower = self._follower or self._engine.connect().execution_options(
                    isolation_level="AUTOCOMMIT"
                )
                try:
                    rows = _numbered(self._follower.execute(self._newer, {"seq": seq}))
                except sa.exc.SQLAlchemyError:
                    self._follower.close()
                    self._follower = None
                    raise
            if rows:
                yield rows
            if len(rows) < _PAGE:
                return
            seq = rows[-1][0]

    def events_of(self, user: str, after: int, n: int) -> list[Numbered]:
        own = (_changes.c.user == user, _changes.c.kind == "event", _changes.c.seq > after)
        return self._select(sa.select(_changes).where(*own).order_by("seq").limit(n))

    def has_events(self, user: str, item: str, through: int) -> bool:
        own = (_changes.c.user == user, _changes.c.item == item, _changes.c.kind == "event", _changes.c.seq <= through)
        return bool(self._select(sa.select(_changes).where(*own).limit(1)))

    def latest(self, kind: str, n: int = 1) -> list[Change]:
        """Newest first, for any kind but events."""
        query = sa.select(_changes).where(_NOT_EVENTS, _changes.c.kind == kind).order_by(sa.desc("seq")).limit(n)
        return [change for _, change in self._select(query)]

    def responses(self) -> list[Any]:
        """Rows of version, source, type and count, for the events that quote a request."""
        keys = (_changes.c.version, _changes.c.source, sa.func.lower(_changes.c.type))
        with self._engine.connect() as connection:
            return list(
                connection.execute(sa.select(*keys, sa.func.count()).where(keys[0].is_not(None)).group_by(*keys))
            )

    def _select(self, query: Any) -> list[Numbered]:
        with self._engine.connect() as connection:
            return _numbered(connection.execute(query))

    def close(self) -> None:
        with self._following:
            if self._follower:
                self._follower.close()
            self._follower = None
        self._engine.dispose()


def _numbered(result: Any) -> list[Numbered]:
    return [(row[0], Change._make(row[1:])) for row in result.fetchall()]


def _engine(given: str) -> sa.Engine:
    scheme = given.partition("://")[0] if "://" in given else None
    if scheme not in (None, "sqlite", "postgres", "postgresql", "postgresql+psycopg"):
        raise MatineeError("--db takes a file, sqlite:///FILE or postgresql://HOST/DATABASE.")
    try:
        url = sa.make_url(given) if scheme else sa.URL.create("sqlite", database=given)
    except (sa.exc.ArgumentError, ValueError):
        raise MatineeError("--db is not a URL such as postgresql://USER@HOST:5432/DATABASE.") from None
    if url.drivername != "sqlite":
        optional("psycopg", "postgres", "PostgreSQL")
        limits = {"connect_timeout": 5}
        return sa.create_engine(
            url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True, connect_args=limits
        )
    if url.database in (None, "", ":memory:"):
        raise MatineeError("--db must name a file, since a store in memory would lose its events.")
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 60})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;")

    return engine
