"""Predicted stars and match."""

import numpy as np
import polars as pl
import pytest

import matinee
from matinee.kernels.sparse import Sparse
from matinee.models import PMF, SGD, SVD, ALSRatings, Bayesian, ContentRegression
from matinee.models.ratings.factors import solve
from matinee.workers import Workers
from tests import worlds

NOISE = 0.4


@pytest.fixture(scope="module")
def world():
    """Ratings from three factors, biases and noise, split for training and testing."""
    rng = np.random.default_rng(0)
    users, items = rng.normal(0, 0.7, (400, 3)), rng.normal(0, 0.7, (150, 3))
    truth = 5 + users @ items.T + rng.normal(0, 0.4, (400, 1)) + rng.normal(0, 0.4, 150)
    rows, columns = np.nonzero(rng.random(truth.shape) < 0.4)
    ratings = np.clip(truth[rows, columns] + rng.normal(0, NOISE, len(rows)), 1, 9)
    log = pl.DataFrame({"user": rows, "item": columns, "rating": ratings}).sample(fraction=1, shuffle=True, seed=0)
    return log[3000:], log[:3000]


def rmse(model, test):
    return float(((model.predict(test)["rating"] - test["rating"]) ** 2).mean()) ** 0.5


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (SGD(prior_ratings=50), 1.2),
        (ALSRatings(prior_ratings=50), 1.2),
        (PMF(prior_ratings=50), 1.2),
        (Bayesian(factors=6), 1.15),
        (matinee.Ratings(models="sgd,svd,bayesian", weights="linear"), 1.15),
        (matinee.Ratings(models=[SGD(), {"model": "item-knn", "voters": 10}]), 1.45),
        ("item-knn", 1.6),
        ("user-knn", 1.6),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_models_come_near_the_noise(world, model, limit):
    train, test = world
    assert rmse(matinee.train(train, model), test) < limit * NOISE < test["rating"].std() / 1.5


TABLE = "user,item,rating a,x,5 a,y,3 b,x,4 b,y,2 b,z,5 c,x,1 c,y,5 c,z,2"


def test_user_knn_worked_by_hand():
    def stars(**settings):
        return matinee.train(worlds.log(TABLE), "user-knn", **settings).predict([("a", "z")])["rating"][0]

    b, c = (5 * 4 + 3 * 2) / (34 * 45) ** 0.5, (5 * 1 + 3 * 5) / (34 * 30) ** 0.5
    assert stars(centre="none") == pytest.approx((b * 5 + c * 2) / (b + c))
    assert stars(centre="none", divisor="k") == pytest.approx((b * 5 + c * 2) / 2)
    assert stars(centre="none", voters=1) == pytest.approx(5)
    # Less their means, a is (1, -1) and b is (1, -5, 4) / 3, while c disagrees with a and has no vote.
    assert stars(centre="mean", divisor="k") == pytest.approx(4 + 2 / (2 * 42 / 9) ** 0.5 * 4 / 3)


def test_item_knn_worked_by_hand():
    def stars(**settings):
        return matinee.train(worlds.log(TABLE), "item-knn", **settings).predict([("a", "z")])["rating"][0]

    x, y = (5 * 4 + 2 * 1) / (29 * 42) ** 0.5, (5 * 2 + 2 * 5) / (29 * 38) ** 0.5
    assert stars(centre="none") == pytest.approx((x * 5 + y * 3) / (x + y))
    # Less their means, z is (3, -3) / 2 and x is (5, 2, -7) / 3, while y disagrees with z.
    assert stars(centre="mean", divisor="k") == pytest.approx(3.5 + 4.5 / (4.5 * 78 / 9) ** 0.5 * 5 / 3)


def test_svd_is_the_best_low_rank_approximation():
    stars, data = worlds.random_ratings()
    left, values, right = np.linalg.svd(stars)
    expected = left[:, :3] * values[:3] @ right[:3]
    np.testing.assert_allclose(worlds.table_of(SVD(factors=3, centre=False).fit(data), data), expected, atol=0.02)


def test_the_row_solver_draws_from_the_right_gaussian():
    rng = np.random.default_rng(0)
    fixed, targets = rng.normal(size=(300, 3)).astype(np.float32), rng.normal(size=300).astype(np.float32)
    weights, ridges, prior = rng.random(300, np.float32), np.array([20, 50, 90]), np.array([1, 2, 3], np.float32)
    design = np.column_stack([np.ones(300), fixed[:, 1:]])
    covariance = np.linalg.inv(design.T * weights @ design + np.diag(ridges))
    mean = covariance @ (design.T @ (weights * (targets - fixed[:, 0])) + ridges * prior)
    noise = np.vstack([np.zeros(3), np.eye(3)]).astype(np.float32)
    rows, priors = Sparse.from_dense(np.tile(targets, (4, 1))), np.tile(prior, (4, 1))
    draws = solve(rows, np.tile(weights, 4), fixed, ridges, priors, Workers(1), noise)
    np.testing.assert_allclose(draws[0], mean, atol=1e-4)
    np.testing.assert_allclose((draws[1:] - mean).T @ (draws[1:] - mean), covariance, atol=1e-5)


def test_a_newcomer_with_the_same_ratings_gets_the_same_stars(world):
    train, _ = world
    for name, tolerance in (("als-ratings", 1e-3), ("svd", 1e-3), ("sgd", 0.2), ("bayesian", 0.3)):
        model = matinee.train(train, name)
        folded = model.predict(items=range(150), history=train.filter(user=7))["rating"]
        np.testing.assert_allclose(folded, model.predict(user=7, items=range(150))["rating"], atol=tolerance)


def test_sgd_stops_early_and_reports_divergence(world):
    assert matinee.train(world[0], SGD(epochs=500)).model.learned["epochs_run"] < 100
    with pytest.raises(matinee.MatineeError, match="diverged"):
        matinee.train(world[0], SGD(learning_rate=10))


@pytest.mark.parametrize("name", ["sgd", "als-ratings"])
def test_time_decay_follows_a_change_of_opinion(name):
    rows = [
        (user, item, 5 if (user < 200) == (item < 5) else 1, worlds.START + (user >= 200) * 10**8)
        for user in range(300)
        for item in range(10)
    ]
    log = pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")
    plain, decayed = (
        matinee.train(log, name, half_life=days).predict([("new", 0)])["rating"][0] for days in (None, 100)
    )
    assert plain > 3 > decayed


@pytest.mark.parametrize("name", ["pmf", "bayesian"])
def test_features_speak_for_a_user_or_item_without_ratings(name):
    log = worlds.clubs().filter(pl.col("user") != 1, pl.col("item") != 45)
    model = matinee.train(matinee.read(log, items=worlds.films(), users=worlds.members()), name)
    found = model.predict([(1, 25), (1, 5), (2, 45), (3, 45)])
    assert found["basis"].to_list() == ["new user", "new user", "new item", "new item"]
    assert found["rating"][0] > found["rating"][1] + 1
    assert found["rating"][2] > found["rating"][3] + 1


def test_bayesian_learns_a_users_mood_of_the_day():
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(8000), 80)
    day = rng.integers(4, size=8000)
    rating = np.where(rng.random((100, 4)) < 0.5, 2, 4)[user, day] + rng.integers(2, size=8000)
    log = pl.DataFrame({"user": user, "item": item, "rating": rating, "timestamp": worlds.START + day * 86_400})
    train, test = (
        log.filter(pl.col("item") % 8 != pl.col("user") % 8),
        log.filter(pl.col("item") % 8 == pl.col("user") % 8),
    )
    assert rmse(matinee.train(train, Bayesian(factors=2)), test) < 0.6
    assert rmse(matinee.train(train, Bayesian(factors=2, time=False)), test) > 0.9


def test_content_regression_reads_as_stars_and_takes_a_survey():
    genres = ["Noir", "Musical", "Noir|Musical", "War", "War|Noir"] * 8
    stars = [3 + 1.5 * ("Noir" in each) - ("Musical" in each) for each in genres]
    log = pl.DataFrame({"user": "a", "item": range(40), "rating": stars})
    data = matinee.read(log, items=pl.DataFrame({"item": range(40), "genres": genres}))
    model = matinee.train(data, ContentRegression(regularisation=1e-3, item_bias=False))
    found = dict(model.preferences("a").rows())
    assert found["noir"] - found["musical"] == pytest.approx(2.5, abs=0.25)
    assert list(found) == ["noir", "war", "musical"]
    best = model.recommend(tastes={"Musical": 5, "genres: noir": 0}, n=8)["item"]
    assert {genres[int(item)] for item in best} == {"Musical"}


def test_the_completed_matrix(auto):
    known = worlds.clubs().select(pl.col("user", "item").cast(pl.String), truth="rating")
    rebuilt, filled = (pl.concat(auto.predict_batches(keep_known=keep)) for keep in (False, True))
    assert rebuilt.equals(auto.predict(rebuilt["user", "item"]))
    kept = filled.filter(basis="known rating").join(known, on=["user", "item"])
    assert kept.height == known.height
    assert (kept["rating"] == kept["truth"]).all()
    gaps = filled["basis"] != "known rating"
    assert filled.filter(gaps).equals(rebuilt.filter(gaps))


def test_a_log_without_stars_says_so():
    with pytest.raises(matinee.MatineeError, match="no stars to predict"):
        matinee.train(worlds.clubs().drop("rating"), "item-knn").predict([(1, 1)])


def test_match_is_the_chance_of_a_like(world):
    train, test = world
    model = matinee.train(matinee.read(train, liked=5))
    chance, liked = model.predict(test)["match"].to_numpy() / 100, (test["rating"] >= 5).to_numpy()
    assert ((chance - liked) ** 2).mean() < 0.13
    assert np.abs(np.bincount((chance * 9.99).astype(int), chance - liked)).sum() / len(liked) < 0.05
    picks = model.recommend(3)
    assert picks["match"].equals(model.predict(picks["user", "item"])["match"])


def test_without_ratings_match_is_a_percentile():
    model = matinee.train(worlds.clubs().drop("rating"), "ease")
    matches = model.recommend(users=model.users, n=100, reasons=True)["match"]
    assert [matches.quantile(share) for share in (0.1, 0.5, 0.9)] == pytest.approx([10, 50, 90], abs=3)
