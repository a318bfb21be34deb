"""A fitted model in a catalogue that has grown."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.base import Model
from matinee.models.picks import Picks
from matinee.workers import Workers


class Widened(Model):
    """Hides the new items from the model inside, and has no opinion on them."""

    _inner: Model
    _known: int

    @classmethod
    def around(cls, inner: Model, known: int, width: int) -> Model:
        return inner if known == width else cls(repeats=inner.repeats).changed(inner=inner, known=known, width=width)

    def _fit(self, data: Dataset, workers: Workers) -> None:
        raise TypeError("Fit the model inside.")

    def forgetting(self, users: Indices) -> Model:
        return self.changed(inner=self._inner.forgetting(users))

    def _narrowed(self, queries: Queries) -> Queries:
        def compute() -> Queries:
            old = queries.history.items < self._known
            history = replace(queries.history.keep(old), width=self._known)
            unordered = queries.unordered and int(old[-queries.unordered :].sum())
            return replace(queries, history=history, unordered=unordered)

        return queries.once(("narrowed", self._known), compute)

    def _padded(self, table: Floats) -> Floats:
        return np.concatenate([table, np.full((len(table), self._width - self._known), np.nan, np.float32)], axis=1)

    def _score(self, queries: Queries) -> Floats:
        return self._padded(self._inner.score(self._narrowed(queries)))

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        if candidates is None:
            return self._score(queries)
        return self._inner.score(self._narrowed(queries), np.where(candidates < self._known, candidates, np.int32(-1)))

    def alike(self, items: Indices, n: int, allowed: Mask | None) -> Picks:
        old = items < self._known
        picks = self._inner.alike(items * old, n, None if allowed is None else allowed[: self._known])
        picks.items[~old], picks.scores[~old] = -1, np.nan
        return picks

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        return self._inner.retrieve(self._narrowed(queries), n, None if allowed is None else allowed[: self._known])

    def similarity(self, items: Indices, width: int) -> Floats:
        table = self._padded(self._inner.similarity(items * (items < self._known), self._known))
        table[items >= self._known] = np.nan
        return table

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        terms, old = super().contributions(queries, picks), np.where(picks < self._known, picks, np.int32(-1))
        terms[queries.history.items < self._known] = self._inner.contributions(self._narrowed(queries), old)
        return terms

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        stars, old = super()._predict(queries, pairs, workers), pairs.items < self._known
        stars[old] = self._inner._predict(self._narrowed(queries), pairs.keep(old), workers)
        return stars

    def distribution(self, queries: Queries, pairs: Pairs) -> dict[float, Floats]:
        old = pairs.items < self._known
        found = self._inner.distribution(self._narrowed(queries), pairs.keep(old))
        return {
            level: np.append(chances, np.float32(np.nan))[np.where(old, np.cumsum(old) - 1, -1)]
            for level, chances in found.items()
        }

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._inner.name

    @property
    def appeal(self) -> str:  # type: ignore[override]
        return self._inner.appeal

    @property
    def cites_events(self) -> bool:
        return self._inner.cites_events

    @property
    def predicts(self) -> bool:
        return self._inner.predicts

    @property
    def expects_stars(self) -> bool:
        return self._inner.expects_stars

    def batch_size(self, width: int) -> int:
        return self._inner.batch_size(width)
