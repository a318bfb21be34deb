"""Single models beside their fastest peers, on the same 0/1 matrix and the same settings."""

import os
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import implicit
import irspack
import numpy as np
import polars as pl
import rusket
import similaripy
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import matinee
from benchmarks import logs
from benchmarks.timing import THREADS, race, report

ITERATIONS, CONFIDENCE, RIDGE = 10, 4.0, 30.0


class Bench:
    """One log, as a `Dataset` for Matinee and as a matrix for the peers."""

    factors, seconds = 64, 6

    def __init__(self, name: str, log: pl.DataFrame) -> None:
        self.name = name
        self.split = logs.split(log.select(pl.col("user", "item").cast(pl.String), liked=True), "next")
        self.data = matinee.read(self.split.train)
        events = self.data.histories
        self.matrix = csr_matrix(events.matrix(events.values).to_scipy()).sorted_indices()

    def train(self, model: str, **settings: Any) -> matinee.Recommender:
        return matinee.train(self.data, model, threads=THREADS, **settings)

    def implicit_als(self) -> Any:
        with threadpool_limits(1, "blas"):
            model = implicit.als.AlternatingLeastSquares(
                self.factors, RIDGE, 1 + CONFIDENCE, iterations=ITERATIONS, num_threads=THREADS, random_state=0
            )
            model.fit(self.matrix, show_progress=False)
        return model

    def matinee_als(self) -> matinee.Recommender:
        return self.train(
            "als", factors=self.factors, iterations=ITERATIONS, confidence=CONFIDENCE, regularisation=RIDGE
        )

    def loss(self, users: np.ndarray, items: np.ndarray) -> float:
        """The objective that all four minimise, per event."""
        rows, columns = self.matrix.nonzero()
        blocks = np.array_split(np.arange(len(rows)), len(rows) // 100_000 + 1)
        seen = np.concatenate([np.vecdot(users[rows[at]], items[columns[at]]) for at in blocks]).astype(np.float64)
        users, items = users.astype(np.float64), items.astype(np.float64)
        everywhere = np.sum((users.T @ users) * (items.T @ items))
        observed = np.sum((1 + CONFIDENCE) * (1 - seen) ** 2 - seen**2)
        return (everywhere + observed + RIDGE * (np.sum(users**2) + np.sum(items**2))) / len(rows)

    def als(self) -> None:
        def with_rusket() -> tuple[Any, Any]:
            model = rusket.ALS(self.factors, RIDGE, CONFIDENCE, ITERATIONS, cg_iters=3).fit(self.matrix)
            return model.user_factors, model.item_factors

        def with_irspack() -> tuple[Any, Any]:
            settings = {"alpha0": 1, "nu": 0, "loss_type": "ORIGINAL", "train_epochs": ITERATIONS, "n_threads": THREADS}
            with redirect_stdout(None):
                model = irspack.IALSRecommender(weighted, self.factors, reg=RIDGE, **settings).learn()
            return model.get_user_embedding(), model.get_item_embedding()

        def with_implicit() -> tuple[Any, Any]:
            model = self.implicit_als()
            return model.user_factors, model.item_factors

        def quality(name: str, result: Any) -> str:
            if name == "matinee":
                result = [result.embeddings(side)["vector"].to_numpy() for side in ("users", "items")]
            return f"loss {self.loss(*result):.4f}"

        weighted = self.matrix * CONFIDENCE
        rivals = {
            "matinee": self.matinee_als,
            "rusket": with_rusket,
            "irspack": with_irspack,
            "implicit": with_implicit,
        }
        report(f"{self.name}, ALS fit", race(rivals, self.seconds), quality)

    def accuracy(self, name: str, result: Any) -> str:
        """NDCG@10 for 3,000 users, of a Matinee model or of a peer's item-to-item weights."""
        names = self.split.visits["user"].sort().head(3000)
        sample = logs.Split(self.split.train, self.split.wanted.filter(pl.col("user").is_in(names.implode())), names)
        if name == "matinee":
            return f"NDCG@10 {sample.ndcg(result.recommend(users=names)):.4f}"
        rows = self.matrix[self.data.users.find(names)]
        scores = rows @ result
        scores = np.asarray(scores.toarray() if hasattr(scores, "toarray") else scores)
        scores[rows.nonzero()] = -np.inf
        return f"NDCG@10 {sample.ndcg(self.frame(names, np.argsort(-scores)[:, :10])):.4f}"

    def frame(self, users: pl.Series, items: np.ndarray) -> pl.DataFrame:
        rows, slots = np.indices(items.shape).reshape(2, -1)
        return pl.DataFrame({"user": users[rows], "item": self.data.items.names[items.ravel()], "rank": slots + 1})

    def ease(self) -> None:
        rivals = {
            "matinee": lambda: self.train("ease", regularisation=500, dropout=0),
            "irspack": lambda: irspack.DenseSLIMRecommender(self.matrix, 500).learn().W,
        }
        report(f"{self.name}, EASE fit", race(rivals), self.accuracy)

    def item_knn(self) -> None:
        # The peer counts an item as its own nearest neighbour, hence its one more.
        rivals = {
            "matinee": lambda: self.train("item-knn", neighbours=100, shrinkage=0),
            "similaripy": lambda: similaripy.cosine(
                self.matrix.T, k=101, verbose=False, format_output="csr", num_threads=THREADS
            ),
        }
        report(f"{self.name}, item-kNN fit", race(rivals), self.accuracy)

    def top_ten(self) -> None:
        ours, theirs = self.matinee_als(), self.implicit_als()
        everyone = np.arange(self.matrix.shape[0])

        def quality(name: str, result: Any) -> str:
            return f"NDCG@10 {self.split.ndcg(result if name == 'matinee' else self.frame(ours.users, result)):.4f}"

        rivals = {
            "matinee": lambda: ours.recommend(users=ours.users, threads=THREADS),
            "implicit": lambda: theirs.recommend(everyone, self.matrix, N=10)[0],
        }
        report(f"{self.name}, top 10 for all users", race(rivals, self.seconds), quality)


def quieten() -> None:
    os.environ["IRSPACK_NUM_THREADS_DEFAULT"] = str(THREADS)
    warnings.simplefilter("ignore")  # The peers' advice on threads and formats.


def run(folder: Path) -> None:
    quieten()
    for name, log in (
        ("MovieLens 1M", logs.as_frame(logs.public(folder, "ml-1m"))),
        ("10M generated", logs.generated(10_350_000, 70_000, 10_000)),
    ):
        bench = Bench(name, log)
        for job in (bench.als, bench.ease, bench.item_knn, bench.top_ten):
            job()
