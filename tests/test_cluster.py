"""On a real Ray cluster of two nodes, which must give what one machine gives."""

import os
import subprocess
import sys
import time
import tomllib
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import matinee
from matinee import MatineeError
from tests import servers, worlds

# Ray leaves files and sockets for the garbage collector to close, and warns of its own old settings.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::DeprecationWarning"
)


@pytest.fixture(scope="module")
def nodes():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 200_000_000, "include_dashboard": False}
    started = Cluster(initialize_head=True, head_node_args=node)
    started.add_node(**node)
    yield started
    started.shutdown()


@pytest.fixture(scope="module")
def cluster(nodes):
    with matinee.Cluster(nodes.address) as joined:
        yield joined


def shards(folder, log):
    """Cut in time, so that each user's events lie in several files."""
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(log.iter_slices(log.height // 5 + 1)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    log = worlds.clubs(600).with_columns(pl.col("timestamp") // 1200 * 1200).sample(fraction=1, shuffle=True, seed=0)
    return shards(tmp_path_factory.mktemp("log"), log)


@pytest.fixture(scope="module")
def spread(cluster, folder):
    return cluster.read(folder, worlds.films(), worlds.members(600))


def kill_workers(nodes):
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes.list_all_nodes()]
    workers = [each for pid in raylets for each in psutil.Process(pid).children(recursive=True) if _is_worker(each)]
    assert workers
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()


def _is_worker(process):
    with suppress(psutil.Error):
        return process.name().startswith(("ray::IDLE", "ray::_task"))


def assert_same_data(found, expected):
    assert matinee.inspect(found) == matinee.inspect(expected)
    assert found.users.names.equals(expected.users.names)
    assert_frame_equal(found.catalogue, expected.catalogue)
    for column in ("indptr", "items", "values", "times"):
        np.testing.assert_array_equal(getattr(found.histories, column), getattr(expected.histories, column))


def test_both_nodes_work_and_each_holds_only_some_users(spread, folder):
    import ray

    assert_same_data(spread, matinee.read(folder, worlds.films(), worlds.members(600)))
    assert max(spread.shards().results(lambda events: len(events.items))) < spread.size / 3

    def home(_):
        time.sleep(0.3)
        return ray.get_runtime_context().get_node_id()

    servers.eventually(lambda: len(set(spread.shards().results(home))) == 2)


def test_words_dates_and_bad_rows_are_read_as_on_one_machine(cluster, tmp_path):
    days = [f"{day % 12 + 1:02}/03/2024" for day in range(499)] + ["25/03/2024"]
    kinds = ["view", "purchase", "shown", "view", "cart"] * 100
    log = pl.DataFrame({"customer": [f"c{row % 37}" for row in range(500)], "sku": np.arange(500) % 23, "date": days})
    log = log.with_columns(event=pl.Series(kinds).scatter(321, "poke"), title=pl.format("Thing {}", "sku"))
    shards(tmp_path, log)
    with pytest.raises(MatineeError, match="row 322: 'poke'"):
        cluster.read(tmp_path)
    assert_same_data(cluster.read(tmp_path, skip_bad_rows=True), matinee.read(tmp_path, skip_bad_rows=True))
    shards(tmp_path, log.with_columns(log["customer"].scatter(444, None), event=pl.lit("view")))
    with pytest.raises(MatineeError, match="row 445: column 'customer' is empty"):
        cluster.read(tmp_path)


def ndcg(model):
    """A user wants the two films of their club that come after their last."""
    last = worlds.clubs(600).group_by("user").last()
    wanted = {str(user): {str(item // 20 * 20 + (item + by) % 20) for by in (1, 2)} for user, item, *_ in last.rows()}
    picks = model.recommend(users=list(wanted))["user", "item", "rank"].rows()
    return sum(1 / np.log2(rank + 1) for user, item, rank in picks if item in wanted[user]) / 600 / (1 + 1 / np.log2(3))


def test_the_pipeline_is_as_good_as_on_one_machine_and_outlives_its_workers(spread, folder, nodes, tmp_path):
    def killing(description, steps):
        for number, step in enumerate(steps):
            if description == "Fitting als" and number == 3 and finished:
                kill_workers(nodes)
            yield step
        finished.extend([description] * (description == "Replaying the log"))

    finished = []
    here = matinee.train(matinee.read(folder, worlds.films(), worlds.members(600)), effort="quick")
    there, hurt = (matinee.train(spread, effort="quick", progress=progress) for progress in (None, killing))
    assert ndcg(there) == pytest.approx(ndcg(here), abs=0.002)
    assert ndcg(there) > 0.6
    hurt.save(tmp_path)
    assert_frame_equal(
        matinee.load(tmp_path).recommend(users=range(600)), there.recommend(users=range(600)), check_exact=True
    )


def test_bulk_jobs_give_the_same_rows_even_when_workers_die(auto, cluster, nodes):
    users = list(range(240)) * 50
    frames = auto.recommend_batches(users, cluster=cluster, where="year > 1951")
    first = next(frames)
    kill_workers(nodes)
    assert_frame_equal(pl.concat([first, *frames]), auto.recommend(users=users, where="year > 1951"))
    assert_frame_equal(pl.concat(auto.similar_batches(cluster=cluster)), pl.concat(auto.similar_batches()))
    assert_frame_equal(pl.concat(auto.predict_batches(cluster=cluster)), pl.concat(auto.predict_batches()))
    assert_frame_equal(auto.predict([(1, 2), ("new", 3)], cluster=cluster), auto.predict([(1, 2), ("new", 3)]))
    with pytest.raises(MatineeError, match=r"^The catalogue has no column 'colour'"):
        list(auto.recommend_batches(cluster=cluster, where="colour = red"))


def test_the_command_line_tunes_on_a_cluster(cli, cluster, folder, tmp_path):
    start = tmp_path / "start.toml"
    start.write_text('model = "item-knn"\nneighbours = 1')
    cli("tune", folder, "--model", start, "--runs", 7, "--out", tmp_path / "best.toml", "--cluster", cluster.address)
    assert tomllib.loads((tmp_path / "best.toml").read_text())["neighbours"] >= 20


LOCAL = """
import psutil, sys, matinee
with matinee.Cluster("local") as cluster:
    model = matinee.train(sys.argv[1], "popular", cluster=cluster)
    family = psutil.Process().children(recursive=True)
    print(*{link.laddr.ip for each in family for link in each.net_connections() if link.status == "LISTEN"})
print(model.trending(n=1)["item"][0])
"""


def test_a_local_cluster_listens_only_on_loopback_and_says_nothing(folder):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    done = subprocess.run([sys.executable, "-c", LOCAL, folder], capture_output=True, text=True, env=clean, check=True)
    *addresses, top = done.stdout.split()
    assert addresses and all(address.endswith("127.0.0.1") for address in addresses)
    assert top == matinee.train(folder, "trending").recommend(n=1)["item"][0]
    assert not done.stderr
