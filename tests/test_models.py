"""Each candidate source against its formula, written plainly."""

import numpy as np
import polars as pl
import pytest

import matinee
from matinee.kernels import sieve
from matinee.models import ALS, EASE, Content, ItemKNN, Transitions, Trending, UserKNN
from tests import worlds

DAY = 86_400


def similarities(rows, measure, shrinkage):
    dots = rows @ rows.T
    if measure == "jaccard":
        values = dots / (rows.sum(1)[:, None] + rows.sum(1) - dots + shrinkage)
    else:
        values = dots / (np.outer(*[np.linalg.norm(rows, axis=1)] * 2) + shrinkage)
    np.fill_diagonal(values, 0)
    return np.where(dots > 1e-9, values, 0)


def compared(stars, measure):
    means = stars.sum(1, keepdims=True) / (stars > 0).sum(1, keepdims=True)
    return (stars - means) * (stars > 0) if measure == "centred" else (stars >= 4) * 1.0


@pytest.mark.parametrize("measure", ["cosine", "centred", "jaccard"])
def test_item_knn(measure):
    stars, data = worlds.random_ratings()
    model = ItemKNN(measure=measure, shrinkage=2, popularity_damping=0.5).fit(data)
    links = similarities(compared(stars, measure).T, measure, 2) / np.sqrt((stars > 0).sum(0))
    np.testing.assert_allclose(worlds.table_of(model, data), (stars >= 4) @ links, atol=1e-5)


@pytest.mark.parametrize("measure", ["cosine", "centred", "jaccard"])
def test_user_knn(measure):
    stars, data = worlds.random_ratings()
    near = similarities(compared(stars, measure), measure, 2)
    expected = near / near.sum(1, keepdims=True) @ (stars >= 4)
    np.testing.assert_allclose(
        worlds.table_of(UserKNN(measure=measure, shrinkage=2).fit(data), data), expected, atol=1e-5
    )


def test_knn_keeps_the_nearest_only():
    stars, data = worlds.random_ratings(200, 30)
    links = similarities(compared(stars, "centred").T, "centred", 10)
    links[links < np.sort(links)[:, [-3]]] = 0
    model = ItemKNN(measure="centred", neighbours=3).fit(data)
    np.testing.assert_allclose(worlds.table_of(model, data), (stars >= 4) @ links, atol=1e-5)


def test_recency_weighs_the_latest_event_most():
    data = worlds.log("user,item a,1 a,2 b,3 b,4 c,1 c,3")
    found = worlds.scores(matinee.train(data, ItemKNN(recency=0.5)), user="c")
    assert found["4"] == pytest.approx(2 * found["2"])


def test_ease():
    stars, data = worlds.random_ratings()
    liked = (stars >= 4) * 1.0
    inverse = np.linalg.inv(liked.T @ liked + 7 * np.eye(30))
    expected = liked @ (np.eye(30) - inverse / inverse.diagonal())
    np.testing.assert_allclose(worlds.table_of(EASE(regularisation=7, dropout=0).fit(data), data), expected, atol=1e-5)


def test_ease_beyond_its_dense_size_stays_close_to_the_exact_answer(data):
    exact, split = (worlds.table_of(EASE(dense_items=size).fit(data), data) for size in (80, 20))
    assert np.corrcoef(exact.ravel(), split.ravel())[0, 1] > 0.98


def test_als_solves_its_normal_equations():
    stars, data = worlds.random_ratings()
    model = ALS(factors=5, iterations=80, regularisation=2, confidence=3).fit(data)
    users, items = model.embeddings(data.queries(np.arange(len(data.users), dtype=np.int32))), model.embeddings()
    liked = stars >= 4
    for own, other, cells in ((users, items, liked), (items, users, liked.T)):
        for vector, row in zip(own, cells, strict=True):
            system = (other.T * (1 + 3 * row)) @ other + 2 * np.eye(5)
            np.testing.assert_allclose(vector, np.linalg.solve(system, other.T @ (4.0 * row)), atol=0.02)
    np.testing.assert_allclose(worlds.table_of(model, data), users @ items.T, atol=1e-4)


def test_als_folds_in_a_newcomer_as_it_would_the_same_user():
    stars, data = worlds.random_ratings()
    model = matinee.train(data, ALS(factors=5, iterations=80))
    likes, dislikes = np.flatnonzero(stars[3] >= 4), np.flatnonzero((stars[3] > 0) & (stars[3] < 4))
    assert worlds.scores(model, likes=likes, dislikes=dislikes) == pytest.approx(worlds.scores(model, user=3), abs=0.01)


@pytest.mark.parametrize("model", [ItemKNN(), UserKNN(), EASE(dense_items=50), ALS(iterations=40), Content()], ids=repr)
def test_contributions_add_up_to_the_score(model, data):
    queries = data.queries(np.array([5], np.int32))
    picks = model.fit(data).retrieve(queries, 4)
    np.testing.assert_allclose(model.contributions(queries, picks.items).sum(0), picks.scores[0], atol=0.01)


@pytest.mark.parametrize("sieved", {False, sieve.available()})
@pytest.mark.parametrize("repeats", [False, True])
def test_pruned_search_over_vectors_is_exact(repeats, sieved, monkeypatch):
    monkeypatch.setattr(sieve, "available", lambda: sieved)
    rng = np.random.default_rng(0)
    data = matinee.read(pl.DataFrame({"user": rng.integers(400, size=30_000), "item": rng.zipf(1.2, 30_000) % 3000}))
    model, queries = ALS(factors=8, repeats=repeats).fit(data), data.queries(np.arange(-1, 400, dtype=np.int32))
    allowed = rng.random(len(data.items)) < 0.8
    table = np.where(allowed, model.score(queries), np.nan)
    if not repeats:
        table[queries.history.rows, queries.history.items] = np.nan
    picks = model.retrieve(queries, 40, allowed)
    np.testing.assert_allclose(picks.scores, -np.sort(-table)[:, :40], atol=1e-5)
    np.testing.assert_allclose(picks.scores[1:], np.take_along_axis(table, picks.items, 1)[1:], atol=1e-5)


def test_a_focused_neighbour_votes_for_what_lies_near_the_shared_items():
    data = worlds.log("user,item a,1 a,2 a,3 a,4 a,5 b,6 b,2 b,5")
    found = worlds.scores(matinee.train(data, UserKNN(focus=0.5, shrinkage=0)), likes="2")
    expected = {"1": 0.5, "3": 0.5, "4": 0.25, "5": np.cbrt(0.125**3 + 0.5**3), "6": 0.5}
    assert found == pytest.approx(expected, abs=1e-4)


def test_transitions():
    data = worlds.log("user,item a,1 a,2 a,3 b,1 b,2")
    found = worlds.scores(matinee.train(data, Transitions(popularity_damping=0.4)), likes="1")
    assert found["2"] == pytest.approx(np.log(1 + 2 * 2) - 0.4 * np.log(3))
    assert found["3"] == pytest.approx(np.log(1 + 2 * 0.5) - 0.4 * np.log(2))


def test_popular_counts_likes():
    data = worlds.log("user,item,rating a,hated,1 b,hated,1 c,hated,2 a,loved,5 b,loved,4 c,fine,4")
    picks = matinee.train(data, "popular").recommend()
    assert picks["item"].to_list() == ["loved", "fine", "hated"]
    assert picks["score"][0] == pytest.approx(2 / 3)


def crowds(*groups):
    rows = [(f"{item}{n}", item, worlds.START + day * DAY) for item, count, day in groups for n in range(count)]
    return matinee.read(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"))


def test_trending_fades_and_sees_only_the_past():
    model = matinee.train(crowds(("old", 80, 0), ("new", 30, 14)), Trending(half_life=7))
    assert worlds.scores(model) == pytest.approx({"new": 0.6, "old": 0.4})
    assert worlds.scores(model, at=worlds.START + DAY)["old"] == pytest.approx(1)


def test_one_click_after_twenty_years_is_no_trend():
    model = matinee.train(crowds(("classic", 50, 0), ("known", 30, 1), ("click", 1, 7300)), "trending")
    assert model.recommend()["item"].to_list() == ["classic", "known", "click"]


@pytest.mark.parametrize("mode", ["profile", "items"])
def test_content_takes_a_name_as_one_token(mode):
    cast = ["Ann Lee, Bo Ray", "ann lee, Cy Poe", "Ann Ray, Bo Lee", "Cy Poe, Di Fox"]
    items = pl.DataFrame({"item": list("abcd"), "cast": cast})
    data = worlds.log("user,item u,a", items=items)
    found = worlds.table_of(Content(mode=mode).fit(data), data)[0]
    assert found[1:] == pytest.approx([0.5**0.5, 0, 0])


def test_content_drops_stop_words_and_weighs_rare_words_more():
    plots = ["The the THE heist in the city", "A heist at the zoo", "the city", "city of the sea", "the of in"]
    data = worlds.log("user,item u,a", items=pl.DataFrame({"item": list("abcde"), "plot": plots}))
    rare, common = np.log(6 / 2), np.log(6 / 3)
    expected = np.array([rare, common, common, 0]) / np.hypot(rare, common)
    assert worlds.table_of(Content().fit(data), data)[0, 1:] == pytest.approx(expected)


def test_settings_complain_in_plain_words():
    with pytest.raises(matinee.MatineeError, match=r"als has no setting 'rank'.*factors"):
        ALS(rank=3)
    with pytest.raises(matinee.MatineeError, match="cannot take factors=0"):
        ALS(factors=0)
    with pytest.raises(matinee.MatineeError, match="--items"):
        Content().fit(worlds.log("user,item a,1"))


@pytest.mark.parametrize("order", [1, 3, 8])
def test_spectral_is_its_filter_applied_to_the_graphs_eigenvalues(order):
    table, data = worlds.random_ratings()
    cells, settings = (table > 0) * 1.0, {"order": order, "factors": 3, "smooth": 0.25, "popularity": 0.4}
    graph = cells / np.sqrt(np.outer(cells.sum(axis=1), cells.sum(axis=0)))
    values, vectors = np.linalg.eigh(graph.T @ graph)
    plateau = np.polynomial.Chebyshev.interpolate(lambda x: (1 - np.sign(x) * x**4) / 2, order)
    polynomial = (vectors * plateau(1 - 2 * values)) @ vectors.T * (1 - np.eye(len(values)))
    lifts, smooth = cells.sum(axis=0) ** 0.4, vectors[:, -3:] @ vectors[:, -3:].T
    expected = cells / lifts @ (0.75 * polynomial + 0.25 * smooth) * lifts
    found = worlds.table_of(matinee.models.Spectral(disliked=1, **settings).fit(data), data)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_staleness_favours_the_sitting_that_is_going_on():
    data = worlds.log("user,item,timestamp a,old,1600000000 a,new,1600000980")
    model = matinee.models.EASE(staleness=1)
    during, long_after = (data.queries(np.zeros(1, np.int32), np.array([1_600_000_980.0 + by])) for by in (0, 97_980))
    assert model.weights(during).values == pytest.approx([20 / 1000, 1])
    assert model.weights(long_after).values == pytest.approx([98_000 / 98_980, 1])
