"""What lets a long log or a wide catalogue fit must give the answers that the plain way gives."""

import pickle
import signal
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import matinee
from matinee import MatineeError, memory
from matinee.data import dataset
from matinee.data.reading import delimited
from matinee.data.shards import Shards, transposed
from matinee.kernels.shortlists import look_up
from matinee.kernels.sparse import Sparse
from matinee.models import ALS, EASE, PMF, Content, ItemKNN, Popular, Transitions, Trending, UserKNN, shortlists
from matinee.pipeline.audit import _active
from matinee.pipeline.personal import Demographic, Favourites
from tests import worlds

seeds = st.integers(0, 2**32 - 1)


def in_shards(data, count=3):
    ranges = [slice(*edges) for edges in pairwise(np.linspace(0, len(data.users), count + 1).astype(int))]
    return data.with_shards(Shards([data.events.take(np.arange(rows.start, rows.stop)) for rows in ranges], ranges))


def sparse_table(rng, height, width):
    return (rng.integers(1, 5, (height, width)) * (rng.random((height, width)) < rng.random())).astype(np.float32)


@given(seeds, st.integers(1, 30), st.integers(1, 30), st.integers(1, 90))
def test_sparse_products_and_look_ups(seed, height, inner, width):
    rng = np.random.default_rng(seed)
    left, right = sparse_table(rng, height, inner), sparse_table(rng, inner, width)
    product = shortlists.product(Sparse.from_dense(left), Sparse.from_dense(right))
    np.testing.assert_array_equal(product.dense(), left @ right)
    asked = rng.integers(width, size=(height, 4), dtype=np.int32)
    found = look_up(product, np.arange(height + 1) * 4, asked.ravel()).reshape(asked.shape)
    np.testing.assert_array_equal(np.nan_to_num(found), np.take_along_axis(left @ right, asked, 1))


@given(seeds, st.integers(3, 30), st.integers(1, 30))
def test_transposing_across_shards(seed, height, width):
    table = sparse_table(np.random.default_rng(seed), height, width)
    ranges = [slice(0, 1), slice(1, height // 2 + 1), slice(height // 2 + 1, height)]
    flipped = transposed(Shards([Sparse.from_dense(table[rows]) for rows in ranges], ranges))
    np.testing.assert_array_equal(flipped.joined(Sparse.dense), table.T)


@given(seeds, st.floats(1, 3e6))
def test_active_users_are_counted_once(data, seed, span):
    events, starts = data.events, worlds.START + np.random.default_rng(seed).uniform(-1e6, 1e7, 5)
    inside = ((events.times >= start) & (events.times <= start + span) for start in starts)
    assert _active(events, starts, span).tolist() == [len(set(events.rows[each])) for each in inside]


SHARDED = [
    *(Popular(), Trending(), ALS(), PMF(), PMF(half_life=30), Transitions(backward=0.5), UserKNN()),
    *(ItemKNN(), ItemKNN(measure="jaccard"), EASE(), EASE(dense_items=30)),
]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("model", SHARDED, ids=lambda model: model.name)
def test_shards_add_up_to_the_whole(model, wide, data, monkeypatch):
    if wide:
        monkeypatch.setattr(shortlists, "WIDE", 10)
    whole, parts = (worlds.table_of(model.using().fit(each), data) for each in (data, in_shards(data)))
    np.testing.assert_allclose(parts, whole, atol=5e-3 * np.abs(whole).max())


def test_only_the_strongest_sums_are_kept(data):
    for model in (Transitions(neighbours=5), ItemKNN(neighbours=5)):
        whole, parts = (model.using().fit(each).learned["links"].dense() for each in (data, in_shards(data)))
        np.testing.assert_allclose(np.sort(parts), np.sort(whole), rtol=1e-4)


SHORTLISTED = [
    *(
        Popular(),
        Trending(),
        ItemKNN(),
        UserKNN(),
        UserKNN(focus=0.1),
        EASE(dense_items=30),
        Transitions(),
        Demographic(),
    ),
    *(Content(), Content(mode="items"), Favourites(repeats=True)),
]


@pytest.mark.parametrize("model", SHORTLISTED, ids=lambda model: model.name)
def test_shortlists_agree_with_tables(model, data, monkeypatch):
    rng = np.random.default_rng(0)
    users, moments = np.arange(-1, 40, dtype=np.int32), worlds.START + rng.uniform(1e6, 2e7, 41)
    candidates, allowed = rng.integers(-1, 80, (41, 12), dtype=np.int32), rng.random(80) < 0.7

    def answers():
        fitted, queries = model.using().fit(data), data.queries(users, moments)
        lists = fitted.retrieve(queries, 4, allowed)
        return (
            fitted.score(queries),
            fitted.score(queries, candidates),
            lists.scores,
            fitted.score(queries, lists.items),
        )

    expected = answers()
    monkeypatch.setattr(shortlists, "WIDE", 10)
    for found, plain in zip(answers(), expected, strict=True):
        np.testing.assert_allclose(found, plain, atol=1e-5)


@pytest.fixture(scope="module")
def wide():
    """The clubs, and 300,000 more titles. Two of those have three fans, who like nothing else."""
    fans = [(1000 + user, item, 5, worlds.START + item) for user in range(3) for item in (100_001, 200_002)]
    log = pl.concat([worlds.clubs(), pl.DataFrame(fans, worlds.clubs().schema, orient="row")])
    rest = pl.DataFrame({"item": range(80, 300_000)}).with_columns(genres=pl.format("Niche{}", pl.col("item") // 5))
    return matinee.train(matinee.read(log, items=pl.concat([worlds.films(), rest], how="diagonal")))


def test_a_wide_catalogue_keeps_its_tastes_and_its_tail(wide):
    picks = wide.recommend(users=range(240), n=3)
    assert (
        np.mean([worlds.genre_of(item) == worlds.taste_of(user) for user, item in picks["user", "item"].rows()]) > 0.95
    )
    assert "200002" in wide.recommend(likes=[100_001], n=10)["item"]
    assert wide.similar(100_001, 1)["item"][0] == "200002"
    assert set(wide.similar(250_000, 4)["item"]) == {"250001", "250002", "250003", "250004"}
    assert wide.recommend(1, n=5, where="genres = Niche777").height == 5


def test_a_wide_catalogue_takes_new_titles_and_trends(wide):
    model = pickle.loads(pickle.dumps(wide))
    model.add_items([{"item": "new", "genres": "Niche50000"}])
    model.add_events([{"user": user, "item": 299_999, "rating": 5} for user in range(200)])
    assert "new" in model.similar(250_000, 5)["item"]
    assert model.trending(n=1)["item"][0] == "299999"
    assert {worlds.genre_of(item) for item in model.recommend(201, n=2, exclude=["new", 299_999])["item"]} == {1}


def test_a_request_in_a_wide_catalogue_builds_no_table_of_it(wide):
    wide.recommend(1, reasons=False)
    tracemalloc.start()
    wide.recommend(2, reasons=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 300_000 * len(wide.model.parts) / 3


def test_a_long_log_teaches_the_ranker_from_a_sample(monkeypatch):
    monkeypatch.setattr(dataset, "SAMPLE_EVENTS", 4000)
    data = matinee.read(worlds.clubs(1200))
    sample = data.sample()
    assert 4000 <= sample.size < 4020
    np.testing.assert_array_equal(sample.events.items, data.events.take(data.users.find(sample.users.names)).items)
    model = matinee.train(data, effort="quick")
    whole, part = model.model.parts["transitions"], Transitions().fit(sample)
    totals = [np.expm1(each.learned["links"].values).sum() for each in (whole, part)]
    assert totals[0] == pytest.approx(totals[1], rel=0.05)
    picks = model.recommend(users=range(1200), n=2)
    assert (
        np.mean([worlds.genre_of(item) == worlds.taste_of(user) for user, item in picks["user", "item"].rows()]) > 0.97
    )


def test_todays_trends_count_every_event_of_a_long_log(monkeypatch):
    data = matinee.read(worlds.clubs(1200))
    exact = worlds.table_of(Trending().fit(data), data)[0]
    monkeypatch.setattr(dataset, "SAMPLE_EVENTS", 4000)
    np.testing.assert_allclose(worlds.table_of(Trending().fit(data), data)[0], exact, rtol=0.03)


def test_a_huge_history_is_paired_only_among_its_latest_events():
    log = pl.DataFrame({"user": ["big"] * 30_000 + ["ann"] * 2, "item": [*range(30_000), 0, 1]})
    model = matinee.train(log, "item-knn", neighbours=3)
    assert np.count_nonzero(model.model.learned["links"].lengths) == 5000 + 2
    assert model.recommend(likes=[0], n=1)["item"][0] == "1"


def test_a_loaded_model_is_a_map_of_its_file(auto, tmp_path):
    auto.save(tmp_path)
    model = matinee.load(tmp_path)
    for array in (model.data.histories.items, model.model.parts["als"].learned["items"]):
        while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            array = array.base
        assert array.filename.parent == tmp_path
    before = model.recommend(users=range(9))
    matinee.train(auto.data, "popular").save(tmp_path)
    assert_frame_equal(model.recommend(users=range(9)), before)


def test_a_job_that_cannot_fit_is_refused_with_the_remedy(monkeypatch, tmp_path):
    log = pl.DataFrame({"user": np.arange(40_000) // 4, "item": np.arange(40_000)})
    monkeypatch.setattr(memory, "available", lambda: 2e9)
    with pytest.raises(MatineeError, match=r"about 6\.4 GB of memory, and 2\.0 GB is free.*lower dense_items"):
        matinee.train(log, "ease", dense_items=40_000)
    with pytest.raises(MatineeError, match="lower dense_items of ease"):
        matinee.train(log, "mixed", models=["popular", {"model": "ease", "dense_items": 40_000}])
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(MatineeError, match=r"Reading .*huge\.csv needs about 3\.0 GB.*--cluster"):
        matinee.read(tmp_path / "huge.csv")


STUCK = """
import hashlib, sys
from pathlib import Path
from matinee import files
from matinee.cli.stopping import promptly

with promptly(), files.replacing(Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""


def test_ctrl_c_ends_a_call_that_would_never_return_and_leaves_nothing(tmp_path):
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-c", STUCK, tmp_path / "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as job:
        try:
            job.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(0.3)
            job.send_signal(signal.SIGINT)
            assert job.wait(60) == 130
        finally:
            job.kill()
    assert not list(tmp_path.iterdir())


def test_a_long_file_is_read_in_pieces_to_the_same_result(tmp_path, monkeypatch):
    log = worlds.clubs().with_columns(pl.col("user").cast(pl.String).replace({"200": "007"}), note=pl.lit('a\n"b"'))
    path = tmp_path / "log.csv"
    path.write_text("My export\n" + log[:2000].write_csv() + "\n" + log[2000:].write_csv())
    whole = matinee.read(path)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 5000)
    pieces = matinee.read(path)
    assert pieces.users.names.equals(whole.users.names)
    assert matinee.inspect(pieces) == matinee.inspect(whole)
    for column in ("indptr", "items", "values", "times"):
        np.testing.assert_array_equal(getattr(pieces.events, column), getattr(whole.events, column))
    lines = path.read_text().count("\n")
    path.write_text(path.read_text() + "1,2,five,1600000000,\n")
    with pytest.raises(MatineeError, match=f"line {lines + 1}: 'five'"):
        matinee.read(path)
