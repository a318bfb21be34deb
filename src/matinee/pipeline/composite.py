"""What all models made of models share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.data.votes import Votes
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models import Model
from matinee.models.picks import Picks
from matinee.models.shortlists import best_of, is_wide, summed
from matinee.pipeline.audit import find_attacks
from matinee.workers import Workers

_SPARE = 50


class Composite(Model):
    """Its parts learn from the log without the events of suspected fake accounts."""

    fake_accounts: Literal["discount", "keep"] = Field("discount", description="What to do with coordinated profiles.")

    _suspects: Indices

    @abstractmethod
    def _mapped(self, change: Callable[[Model], Model]) -> Self:
        """A copy in which each part is changed."""

    def fit(self, data: Dataset, workers: Workers | None = None) -> Self:
        self.check_memory(data)
        attacks = find_attacks(data) if self.fake_accounts == "discount" else []
        suspects = np.unique(np.concatenate([np.empty(0, np.int32), *(attack.users for attack in attacks)]))
        super().fit(data.without(suspects), workers)
        self._suspects = suspects
        return self

    @property
    def suspects(self) -> Indices:
        return self._suspects

    def extended(self, data: Dataset) -> Model:
        return self._mapped(lambda part: part.extended(data)).changed(width=len(data.items))

    def with_votes(self, votes: Votes) -> Model:
        return self._mapped(lambda part: part.with_votes(votes))

    def forgetting(self, users: Indices) -> Model:
        return self._mapped(lambda part: part.forgetting(users))

    @property
    def cites_events(self) -> bool:
        return any(part.cites_events for part in self.parts.values())

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        """All the credit for a pick goes to the event that its reason names."""
        terms, events = super().contributions(queries, picks), self.reasons(queries, picks).events
        terms[events[events >= 0], np.nonzero(events >= 0)[1]] = 1
        return terms

    @property
    def predicts(self) -> bool:
        return any(part.expects_stars for part in self.parts.values())

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return next(part for part in self.parts.values() if part.expects_stars)._predict(queries, pairs, workers)

    def _likeness(self) -> dict[str, float]:
        """How much each part has to say about which items are alike."""
        return {name: 1.0 for name, part in self.parts.items() if part.cites_events or part.expects_stars}

    def similarity(self, items: Indices, width: int) -> Floats:
        """The parts' own similarities, each scaled to its best, added up."""
        total, parts = np.zeros((len(items), width), np.float32), self.parts
        for name, weight in self._likeness().items():
            likeness = np.fmax(parts[name].similarity(items, width), 0)
            likeness[np.arange(len(items)), items] = 0
            total += likeness * (weight / np.maximum(likeness.max(axis=1, keepdims=True), 1e-3))
        return np.where(total > 0, total, np.float32(np.nan))

    def alike(self, items: Indices, n: int, allowed: Mask | None) -> Picks:
        """In a wide catalogue, the same sum over just the best of each part."""
        if not is_wide(self._width) or not (weights := self._likeness()):
            return super().alike(items, n, allowed)

        def scaled(name: str) -> Sparse:
            others, likeness, _ = self.parts[name].alike(items, n + _SPARE, allowed)
            likeness *= weights[name] / np.fmax(likeness[:, :1], np.float32(1e-3))
            return Sparse.of_rows(others, likeness, self._width).keep(likeness.ravel() > 0)

        return best_of(summed(list(map(scaled, weights))), n)

    def batch_size(self, width: int) -> int:
        return min(part.batch_size(width) for part in self.parts.values())
