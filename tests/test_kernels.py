"""Kernels against NumPy, SciPy and LightGBM."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.kernels import sieve
from matinee.kernels.dense import times_triangle
from matinee.kernels.neighbours import Columns, gram_rows
from matinee.kernels.sparse import Sparse
from matinee.models.picks import Picks
from matinee.models.ratings.side import through
from matinee.pipeline.forest import forest_of
from matinee.pipeline.ranker import Examples, Ranker
from matinee.validation.measures import ndcg

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 3000), st.integers(1, 60), st.sampled_from([2, 50, 10**6]), st.floats(0, 1))
def test_top_k_is_a_stable_sort_without_nan(seed, width, n, levels, blank):
    rng = np.random.default_rng(seed)
    row = np.where(rng.random(width) < blank, np.nan, rng.integers(-levels, levels, width)).astype(np.float32)
    expected = np.argsort(-row, kind="stable")[: min(n, np.isfinite(row).sum())].tolist()
    assert Picks.best(row[None], n).items[0].tolist() == expected + [-1] * (n - len(expected))


@pytest.mark.skipif(not sieve.available(), reason="needs AVX-512 VNNI")
@given(seeds, st.integers(1, 9), st.integers(1, 300), st.integers(1, 70), st.sampled_from([1e-3, 1, 100]))
def test_the_sieve_loses_no_winner_however_close(seed, askers, count, width, spread):
    rng = np.random.default_rng(seed)
    queries = rng.normal(size=(askers, width)).astype(np.float32)
    items = (rng.normal(size=width) + spread * rng.normal(size=(count, width))).astype(np.float32)
    items[rng.random(count) < 0.05] = np.nan
    order, allowed = rng.permutation(count).astype(np.int32), rng.random(count) < 0.9
    hidden = Sparse.from_dense((rng.random((askers, count)) < 0.2).astype(np.float32))
    places, scores = np.full((askers, 3), -1, np.int32), np.full((askers, 3), -np.inf, np.float32)
    rounded = sieve.Rounded.of_queries(queries), sieve.Rounded.of_items(items, order)
    sieve.offer_sieved((queries, items), rounded, order, allowed, np.arange(askers), 0, *hidden[:2], places, scores)
    table = np.where(allowed & (hidden.dense() == 0), np.fmax(queries @ items[order].T, -np.inf), -np.inf)
    expected = np.sort(np.pad(table, ((0, 0), (3, 0)), constant_values=-np.inf))[:, -3:]
    np.testing.assert_allclose(np.sort(scores), expected, atol=2e-5 * max(spread, 1))


@given(seeds, st.integers(1, 40), st.sampled_from([1, 7, 64]), st.booleans())
def test_products_with_a_triangle_and_with_sparse_rows(seed, height, width, lower):
    rng = np.random.default_rng(seed)
    rows, square = (rng.normal(size=(size, width)).astype(np.float32) for size in (height, width))
    triangle, rows = np.tril(square) if lower else np.triu(square), rows * (rows > 0)
    expected = rows @ triangle
    np.testing.assert_allclose(through(Sparse.from_dense(rows), triangle), expected, atol=1e-4)
    times_triangle(rows, triangle, lower)
    np.testing.assert_allclose(rows, expected, atol=1e-4)


@given(seeds, st.integers(1, 300), st.integers(1, 700), st.floats(0, 1), st.booleans())
def test_gram_matrix(seed, height, width, density, binary):
    rng = np.random.default_rng(seed)
    table = (rng.random((height, width)) < density * rng.random(width)).astype(np.float32)
    table *= 1 if binary else rng.integers(1, 4, table.shape)
    rows, gram = Sparse.from_dense(table), np.zeros((height, height), np.float32)
    gram_rows(rows, Columns.of(rows.transposed()), gram)
    np.testing.assert_array_equal(gram, table @ table.T)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(1, 5), st.integers(0, 4)), min_size=1))
def test_events_are_in_time_order_and_merge(rows):
    users, items, values, times = np.array(rows).T
    columns = (users.astype(np.int32), items.astype(np.int32), values.astype(np.float32), times.astype(float))
    for kind in ("ratings", "amounts"):
        expected = {}
        for user, item, value, _ in sorted(rows, key=lambda row: (row[0], row[3])):
            expected[user, item] = expected.pop((user, item), 0) * (kind == "amounts") + value
        merged = Events.group(*columns, (4, 6), Feedback(kind)).merged()
        found = zip(zip(merged.rows, merged.items, strict=True), merged.values, strict=True)
        assert list(found) == list(expected.items())


def test_forest_equals_lightgbm():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1001, 6)).astype(np.float32)
    rows = lightgbm.Dataset(features, features[:, 0] * features[:, 1] + np.sin(3 * features[:, 2]))
    booster = lightgbm.train({"num_leaves": 32, "min_data_in_leaf": 5, "verbose": -1}, rows, 20)
    forest = forest_of([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])
    found = Ranker(np.zeros(0, np.float32), forest, {}).score(features.T.copy())
    np.testing.assert_allclose(found, booster.predict(features), atol=1e-5)


def test_the_rankers_slopes_are_those_of_its_loss():
    examples = Examples(np.array([0, 3, 7]), np.zeros((0, 7), np.float32), np.array([1, 0, 0, 0, 1, 1, 0], bool))
    scores = np.linspace(-1, 1, 7, dtype=np.float32)
    steps = np.eye(7, dtype=np.float32) * 0.01
    measured = [(examples.loss(scores + step)[0] - examples.loss(scores - step)[0]) / 0.02 for step in steps]
    np.testing.assert_allclose(examples.loss(scores)[1], measured, atol=1e-3)


def test_ndcg_worked_by_hand():
    wanted = Sparse.from_dense(np.array([[0, 1, 0, 1], [1, 0, 0, 0]], np.float32))
    found = ndcg(np.array([[1, 0, 3], [2, -1, -1]], np.int32), wanted)
    np.testing.assert_allclose(found, [(1 + 1 / 2) / (1 + 1 / np.log2(3)), 0])
