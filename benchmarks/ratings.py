"""Predicted stars: speed beside the peers, the error of every model, and the calibration of `match`."""

import io
import time
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from sklearn.isotonic import IsotonicRegression

import matinee
from benchmarks import logs
from benchmarks.timing import THREADS, race, report

MODELS = ("svd", "content-regression", "user-knn", "item-knn", "sgd", "als-ratings", "pmf", "bayesian", "ratings")


class Fold:
    """The splits behind the published figures: `u1` of MovieLens 100K, and myFM's tenth of MovieLens 1M."""

    def __init__(self, folder: Path, name: str) -> None:
        path, columns = folder / logs.FOLDERS[name], ["user", "item", "rating", "timestamp"]
        if name == "ml-100k":
            files = (path / "u1.base", path / "u1.test")
            self.train, self.test = (
                pl.read_csv(f, separator="\t", has_header=False, new_columns=columns) for f in files
            )
        else:
            log = pl.read_csv(next(path.glob("ratings.dat*")), separator=":", has_header=False)[:, ::2]
            log.columns, rows = columns, np.random.RandomState(0).permutation(log.height)
            self.train, self.test = log[np.sort(rows[100_021:])], log[np.sort(rows[:100_021])]
        self.sides = logs.side_tables(logs.public(folder, name))

    def rmse(self, stars: Any) -> str:
        return f"RMSE {np.sqrt(np.mean((np.clip(np.asarray(stars), 1, 5) - self.test['rating'].to_numpy()) ** 2)):.4f}"


def speed(fold: Fold) -> None:
    import cmfrec
    import myfm
    import surprise

    data, pairs, frame = (
        matinee.read(fold.train),
        fold.test["user", "item"],
        fold.train["user", "item", "rating"].to_pandas(),
    )
    trainset = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
    frame.columns = ["UserId", "ItemId", "Rating"]

    def one_hot(rows: pl.DataFrame) -> csr_matrix:
        columns = (rows["user", "item"].to_numpy() + np.array([0, 7000])).ravel()
        return csr_matrix((np.ones(len(columns)), columns, np.arange(rows.height + 1) * 2), (rows.height, 11_000))

    def ours(model: str, **settings: Any) -> matinee.Recommender:
        return matinee.train(data, model, threads=THREADS, **settings)

    def stars(model: Any) -> Any:
        if isinstance(model, matinee.Recommender):
            return model.predict(pairs, threads=THREADS)["rating"]
        if isinstance(model, surprise.AlgoBase):
            return [model.predict(user, item).est for user, item in pairs.rows()]
        if isinstance(model, cmfrec.CMF):
            return model.predict(*pairs.to_numpy().T)
        return model.predict(one_hot(pairs)) if isinstance(model, myfm.MyFMRegressor) else model

    similarity, groups = {"name": "pearson_baseline", "user_based": False}, [7000, 4000]
    jobs = {
        "sgd fit": (lambda: ours("sgd"), "surprise", lambda: surprise.SVD(random_state=0).fit(trainset)),
        "item-knn fit and predict": (
            lambda: stars(ours("item-knn")),
            "surprise",
            lambda: stars(surprise.KNNBaseline(sim_options=similarity, verbose=False).fit(trainset)),
        ),
        "als-ratings fit": (
            lambda: ours("als-ratings"),
            "cmfrec",
            lambda: cmfrec.CMF(
                50, 0.05, scale_lam=True, nthreads=THREADS, verbose=False, precompute_for_predictions=False
            ).fit(frame),
        ),
        "bayesian fit, ids only": (
            lambda: ours("bayesian", factors=32, sweeps=100, time=False, implicit=False),
            "myfm",
            lambda: myfm.MyFMRegressor(32).fit(
                one_hot(fold.train), frame["Rating"].to_numpy(), n_iter=100, n_kept_samples=95, group_shapes=groups
            ),
        ),
    }
    for job, (own, peer, rival) in jobs.items():
        with redirect_stderr(io.StringIO()):  # myFM's progress bar.
            results = race({"matinee": own, peer: rival})
        report(job, results, lambda _, result: fold.rmse(stars(result)))


def calibration(label: str, train: pl.DataFrame, test: pl.DataFrame, sides: dict[str, pl.DataFrame]) -> None:
    """The rival is user and item biases, with the best rising curve to the test rows themselves."""
    data, liked = matinee.read(train, **sides), (test["rating"] >= 3.5).to_numpy()
    chances = matinee.train(data).predict(test["user", "item"])["match"].to_numpy() / 100
    rest, biased = pl.col("rating") - train["rating"].mean(), train.with_columns(by_user=0.0)
    for _ in range(10):
        biased = biased.with_columns(by_item=((rest - pl.col("by_user")).sum() / (pl.len() + 5)).over("item"))
        biased = biased.with_columns(by_user=((rest - pl.col("by_item")).sum() / (pl.len() + 5)).over("user"))
    for side in ("user", "item"):
        test = test.join(biased[side, f"by_{side}"].unique(side), on=side, how="left", maintain_order="left").fill_null(
            0
        )
    rival = IsotonicRegression().fit_transform(test["by_user"] + test["by_item"], liked * 1.0)
    own, theirs = (np.mean((each - liked) ** 2) for each in (chances, rival))
    error = np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), chances - liked)).sum() / len(liked)
    print(f"match, {label}: calibration error {error:.3f}, Brier {own:.4f}, {1 - own / theirs:.1%} below the biases'")


def run(folder: Path) -> None:
    for name in ("ml-100k", "ml-1m"):
        fold = Fold(folder, name)
        data = matinee.read(fold.train, **fold.sides)
        print(name)
        for model in MODELS:
            start = time.perf_counter()
            stars = matinee.train(data, model, threads=THREADS).predict(fold.test.drop("rating"))["rating"]
            print(f"  {model:20}{time.perf_counter() - start:7.1f} s   {fold.rmse(stars)}", flush=True)
    calibration("a random tenth", fold.train, fold.test, fold.sides)
    log = pl.concat([fold.train, fold.test]).sort("timestamp", maintain_order=True)
    last = pl.col("item").cum_count(reverse=True).over("user") <= 5
    calibration("each user's last five", log.filter(~last), log.filter(last), fold.sides)
    speed(fold)
