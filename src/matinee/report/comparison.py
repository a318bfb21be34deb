"""The result of an evaluation, as tables."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from matinee import files
from matinee.data.dataset import Dataset
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Indices
from matinee.recommender.facets import Facets
from matinee.recommender.titles import Titles
from matinee.report.entrants import Answers
from matinee.validation import measures
from matinee.validation.splits import Exam
from matinee.validation.statistics import Bootstrap

_HEAD_ITEMS = 0.2
_FIGURES = (
    *("ndcg", "ndcg_low", "ndcg_high", "p_value", *measures.ACCURACY[1:], "rmse", "mae"),
    *("coverage", "novelty", "diversity", "popularity_bias", "fit_seconds", "latency_ms", "size_mb"),
)


class Comparison:
    """`table` is the leaderboard. Folds are pooled, so a figure is a mean over all their visits."""

    def __init__(
        self, data: Dataset, hidden: str, exams: list[Exam], results: dict[str, list[Answers] | str], k: int, seed: int
    ) -> None:
        self.data, self.hidden, self.exams, self.k = data, hidden, exams, k
        self.answers = {label: each for label, each in results.items() if not isinstance(each, str)}
        self.errors = {label: each for label, each in results.items() if isinstance(each, str)}
        self._wanted = Sparse.stack([exam.trial.wanted for exam in exams])
        users = np.concatenate([exam.trial.queries.users for exam in exams])
        self.visits, self.skipped_users = len(users), sum(exam.skipped for exam in exams)
        self._bootstrap = Bootstrap(users, seed)
        self._accuracy = {label: measures.accuracy(self._lists(label), self._wanted) for label in self.answers}
        self.ranking = sorted(self.answers, key=lambda label: -self._accuracy[label]["ndcg"].mean())

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=4):
            return repr(self.table.select("model", "ndcg", "ndcg_low", "ndcg_high", "p_value", "recall", "error"))

    def _lists(self, label: str) -> Indices:
        return np.concatenate([each.lists for each in self.answers[label]])

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each model, best first. The interval of NDCG is 95%, and `p_value` is against the first row."""
        rows = [
            *map(self._row, self.ranking),
            *({"model": label, "error": text} for label, text in self.errors.items()),
        ]
        return pl.DataFrame(rows, {"model": str, **dict.fromkeys(_FIGURES, float), "error": str})

    def _row(self, label: str) -> dict[str, Any]:
        own, answers, train = self._accuracy[label], self.answers[label], self.exams[0].trial.data
        row: dict[str, Any] = {"model": label} | {name: values.mean() for name, values in own.items()}
        row["ndcg_low"], row["ndcg_high"] = self._bootstrap.interval(own["ndcg"])
        if label != self.ranking[0]:
            row["p_value"] = self._bootstrap.p_value(own["ndcg"], self._accuracy[self.ranking[0]]["ndcg"])
        if stars := [each.stars for each in answers if each.stars is not None]:
            errors = np.concatenate(stars) - np.concatenate([exam.hidden.values for exam in self.exams])
            row |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
        row |= measures.variety(self._lists(label), self._wanted, train.audiences, len(train.users), self._likeness)
        return row | {name: np.mean([each.costs[name] for each in answers]) for name in answers[0].costs}

    @cached_property
    def _likeness(self) -> Sparse:
        train = self.exams[0].trial.data
        return Facets(train, Titles(train), len(train.items)).likeness

    @cached_property
    def intervals(self) -> pl.DataFrame:
        """Rows of `model, measure, mean, low, high`, for every measure of accuracy."""
        rows = [
            (label, name, values.mean(), *self._bootstrap.interval(values))
            for label in self.ranking
            for name, values in self._accuracy[label].items()
        ]
        return pl.DataFrame(rows, ["model", "measure", "mean", "low", "high"], orient="row")

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Rows of `model, segment, visits, ndcg`. For head and tail, only those items count as wanted."""
        rows = []
        for segment, wanted in self._segments().items():
            visits = np.flatnonzero(wanted.lengths)
            for label in self.ranking if len(visits) else ():
                rows.append(
                    (label, segment, len(visits), measures.ndcg(self._lists(label)[visits], wanted.take(visits)).mean())
                )
        return pl.DataFrame(rows, {"model": str, "segment": str, "visits": int, "ndcg": float}, orient="row")

    def _segments(self) -> dict[str, Sparse]:
        wanted, audiences = self._wanted, self.exams[0].trial.data.audiences
        trained = np.concatenate([exam.trial.data.histories.lengths[exam.trial.queries.users] for exam in self.exams])
        middle, own = np.median(trained[trained > 0]) if trained.any() else 0, trained[wanted.rows]
        head = audiences[wanted.indices] > np.quantile(audiences, 1 - _HEAD_ITEMS)
        masks = {"newcomers": own == 0, "light users": (own > 0) & (own <= middle), "heavy users": own > middle}
        return {name: wanted.keep(mask) for name, mask in (masks | {"head items": head, "tail items": ~head}).items()}

    @cached_property
    def sources(self) -> pl.DataFrame:
        """Rows of `model, source, recall`: the share of the wanted items among a pipeline's candidates."""
        rows = [
            (label, source, sum(each.recalls[source] for each in self.answers[label]) / len(self._wanted.indices))
            for label in self.ranking
            for source in self.answers[label][0].recalls
        ]
        return pl.DataFrame(rows, {"model": str, "source": str, "recall": float}, orient="row")

    def calibration(self, label: str) -> tuple[Doubles, Doubles] | None:
        """In each tenth of the scale of `match` that has enough ratings: its mean, and the share that were likes."""
        matches = [each.matches for each in self.answers[label] if each.matches is not None]
        if not matches:
            return None
        chances, liked = np.concatenate(matches) / 100, np.concatenate([exam.hidden.liked for exam in self.exams])
        bins = np.minimum(chances * 10, 9).astype(int)
        counts = np.bincount(bins)
        full = counts >= min(30, counts.max())
        return np.bincount(bins, chances)[full] / counts[full], np.bincount(bins, liked)[full] / counts[full]

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows of `table`, each with its `intervals`, `segments` and `sources`."""
        extras = {"intervals": self.intervals, "segments": self.segments, "sources": self.sources}
        shared = {"k": self.k, "visits": self.visits, "skipped_users": self.skipped_users}
        return [
            row
            | shared
            | {name: table.filter(model=row["model"]).drop("model").to_dicts() for name, table in extras.items()}
            for row in self.table.to_dicts()
        ]

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs no other file and no network."""
        from matinee.report.page import render  # The page is made from this class.

        with files.replacing(Path(path)) as draft:
            draft.write_text(render(self), encoding="utf-8")

    def save_split(self, folder: str | os.PathLike[str]) -> None:
        """Write the first split as `train.parquet` and `test.parquet`, for another system to learn from."""
        trial, askers, hidden, _ = self.exams[0]
        data, scale = trial.data, trial.data.feedback
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, events, users in (
            ("train", data.events, data.events.rows),
            ("test", hidden, askers.users[hidden.rows]),
        ):
            columns: dict[str, Any] = {"user": data.users.names[users], "item": data.items.names[events.items]}
            columns |= {} if scale.kind == "events" else {"rating" if scale.rated else "amount": events.values}
            with files.replacing(Path(folder, f"{name}.parquet")) as draft:
                pl.DataFrame(columns | ({"timestamp": events.times} if data.timed else {})).write_parquet(draft)
