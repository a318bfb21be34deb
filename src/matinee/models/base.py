"""The one interface behind every model."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import Field

from matinee import memory
from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.data.votes import Votes
from matinee.errors import MatineeError
from matinee.kernels import topk
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.picks import Picks, Reasons
from matinee.settings import Settings
from matinee.workers import Workers

# Scores held at once for a batch of queries: enough for a fast matrix product, few enough to stay in cache.
BATCH_CELLS = 1 << 21

FEWER_EVENTS = "train on fewer events or with --cluster"
FEWER_ITEMS = "leave rarely used items out"

Ranges = dict[str, tuple[float, float] | list[Any]]

T = TypeVar("T")
_DERIVED = "_derived"


class Model(Settings):
    """A way to score items for queries.

    A subclass declares its settings as fields and what it learns as private attributes, which are saved
    for it. It implements `_fit` and `_score`; everything else has a default.
    """

    appeal: ClassVar[str] = "Suits your taste"
    """The reason given for a pick when no one item of the history drove it."""

    ranges: ClassVar[Ranges] = {}
    """The settings worth tuning: (low, high), or a list of choices."""

    repeats: bool = Field(False, description="Recommend items that the user has already had.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seed for everything random.")

    _width: int

    def __setattr__(self, name: str, value: Any) -> None:
        # Pydantic would keep private attributes aside, where each look-up takes a microsecond.
        if name.startswith("_"):
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    @property
    def learned(self) -> dict[str, Any]:
        """What fitting has set."""
        return {name[1:]: value for name, value in vars(self).items() if name.startswith("_") and name != _DERIVED}

    @property
    def parts(self) -> dict[str, Model]:
        """The fitted models that this one is made of."""
        return {}

    @property
    def suspects(self) -> Indices:
        """The users whose events were left out of the fit."""
        return np.empty(0, np.int32)

    def derived(self, key: str, compute: Callable[[], T]) -> T:
        """Something worked out on first use from what was learned, and not saved."""
        cache = vars(self).setdefault(_DERIVED, {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def fit(self, data: Dataset, workers: Workers | None = None) -> Self:
        """Learn from `data`, forgetting any earlier fit."""
        self.check_memory(data)
        for name in [name for name in vars(self) if name.startswith("_")]:
            del vars(self)[name]
        with workers or Workers() as ready:
            self._width = len(data.items)
            self._fit(data, ready)
        for learned in self.learned.values():
            values = learned.values if isinstance(learned, Sparse) else learned
            if isinstance(values, np.ndarray) and values.dtype.kind == "f" and not np.isfinite(values.sum()):
                raise MatineeError(f"{self.name} diverged. Raise its regularisation, or lower its rate or weights.")
        return self

    def check_memory(self, data: Dataset) -> None:
        memory.require(f"Training {self.name} on this log", self.needs(data))

    def needs(self, data: Dataset) -> dict[str, float]:
        """Roughly the bytes that a fit takes besides the data, by what would save them."""
        needs = {FEWER_EVENTS: 28.0 * data.size / len(data.shards())}
        if factors := getattr(self, "factors", 0):
            needs["lower factors"] = 12.0 * factors * (len(data.users) + len(data.items))
        return needs

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        """A row per query, over all items or over its row of `candidates`. NaN means no opinion."""
        table = self._score(queries)
        return table if candidates is None else gather(table, candidates)

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        """Each query's best `n` among the `allowed` items that it has not seen."""
        table = self._score(queries)
        if not self.repeating(queries):
            topk.hide(table, queries.history.indptr, queries.history.items)
        if allowed is not None:
            table[:, ~allowed] = np.nan
        return Picks.best(table, n)

    def repeating(self, queries: Queries) -> bool:
        return self.repeats if queries.repeats is None else queries.repeats

    def reasons(self, queries: Queries, picks: Indices) -> Reasons:
        terms = self.contributions(queries, picks) if self.cites_events else None
        return Reasons.of(queries.history, picks, terms, self.appeal, self.name)

    def extended(self, data: Dataset) -> Model:
        """For the training data with new or changed items. By default there is no opinion on the new ones."""
        from matinee.models.widened import Widened  # It is itself a model.

        return Widened.around(self, self._width, len(data.items))

    def with_votes(self, votes: Votes) -> Model:
        """After likes that came since training. Only models of what is popular just now change."""
        return self

    def forgetting(self, users: Indices) -> Model:
        """Without these trained users. Only a model that answers from other people's own histories changes."""
        return self

    def changed(self, **learned: Any) -> Self:
        """A copy with some of what was learned replaced. The rest is shared."""
        other = self.model_copy()
        vars(other).pop(_DERIVED, None)
        vars(other).update({f"_{name}": value for name, value in learned.items()})
        return other

    @property
    def predicts(self) -> bool:
        """Whether this model, as fitted, predicts stars."""
        return False

    @property
    def expects_stars(self) -> bool:
        """Whether its predictions are right on average, so that a chance of liking can be read from them."""
        return self.predicts

    def predict(self, queries: Queries, pairs: Pairs, workers: Workers | None = None) -> Floats:
        """The stars for each query's `pairs`, within the scale. NaN means no opinion."""
        feedback = queries.history.feedback
        with workers or Workers(1) as ready:
            return np.clip(self._predict(queries, pairs, ready), feedback.low, feedback.high, dtype=np.float32)

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return np.full(len(pairs.items), np.nan, np.float32)

    def distribution(self, queries: Queries, pairs: Pairs) -> dict[float, Floats]:
        """For each number of stars, its chance for each pair. Empty for a model that does not say."""
        return {}

    def similarity(self, items: Indices, width: int) -> Floats:
        """How like each of `items` every item is. By default: the scores for someone who likes just that one."""
        return self._score(Queries.liking(items, width))

    def alike(self, items: Indices, n: int, allowed: Mask | None) -> Picks:
        """For each of `items`, the `n` others of the highest `similarity`."""
        table = self.similarity(items, self._width)
        table[np.arange(len(items)), items] = np.nan
        if allowed is not None:
            table[:, ~allowed] = np.nan
        return Picks.best(table, n)

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        """What each history event adds to each pick's score: a row per event, a column per pick."""
        return np.zeros((len(queries.history.items), picks.shape[1]), np.float32)

    @property
    def cites_events(self) -> bool:
        return type(self).contributions is not Model.contributions

    def batch_size(self, width: int) -> int:
        """How many queries to score at once, in a catalogue of `width` items."""
        return max(1, min(1024, BATCH_CELLS // max(width, 1)))

    @abstractmethod
    def _fit(self, data: Dataset, workers: Workers) -> None: ...

    @abstractmethod
    def _score(self, queries: Queries) -> Floats:
        """A new array of queries by items."""


def gather(table: Floats, columns: Indices) -> Floats:
    """Each row's values at its own columns, and NaN at column -1."""
    values = table[np.arange(len(table))[:, None], columns]
    values[columns < 0] = np.nan
    return values
