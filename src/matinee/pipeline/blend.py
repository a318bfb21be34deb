"""Several predictors of stars as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.errors import MatineeError
from matinee.kernels import trees
from matinee.kernels.trees import Forest
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models import Model
from matinee.models.base import FEWER_EVENTS
from matinee.models.picks import Picks
from matinee.models.ratings.biases import Biases
from matinee.models.ratings.factors import FactorModel, require_ratings
from matinee.models.ratings.pairwise import PairModel
from matinee.pipeline.circumstances import circumstances
from matinee.pipeline.composite import Composite
from matinee.pipeline.forest import Task, forest_of, grow
from matinee.pipeline.members import Members, named, needs_of
from matinee.workers import Workers

# The weights are learned on about this many ratings, hidden a tenth of the log at a time.
_HELD_OUT, _FOLDS, _MAX_ROUNDS = 200_000, 10, 6
_RIDGE = 20.0
_SHORTLIST = 50


class Ratings(PairModel, Composite):
    """A blend of rating models, weighted on held-out ratings.

    Boosted trees then correct the weighted sum, knowing how much evidence there is and what the user rated
    just before and after. A list is the first model's shortlist, in the order of the blend's stars.
    """

    name: ClassVar[str] = "ratings"
    appeal: ClassVar[str] = FactorModel.appeal

    models: Members = Field("bayesian,pmf,item-knn,user-knn", validate_default=True, description="The models to blend.")
    weights: Literal["boosted", "linear"] = Field("boosted", description="With or without the trees.")

    _members: list[Model]
    _biases: Biases
    _audiences: Floats
    _weights: Floats
    _forest: Forest

    def needs(self, data: Dataset) -> dict[str, float]:
        return needs_of(self.models, data) | {FEWER_EVENTS: 100.0 * data.size}

    def _fit(self, data: Dataset, workers: Workers) -> None:
        require_ratings(self.name, data)
        if not self.models:
            raise MatineeError(f"{self.name} needs models to blend, such as models=sgd,item-knn.")
        self._require(lambda model: type(model)._predict is not Model._predict, self.models)
        ratings, rng = data.histories, np.random.default_rng(self.seed)
        count = len(ratings.items)
        folds = rng.integers(max(_FOLDS, count // _HELD_OUT), size=count)
        rounds = range(np.clip(_HELD_OUT * _FOLDS // count, 1, _MAX_ROUNDS) if count >= 20 * _FOLDS else 0)
        parts = [self._held_out(data, folds == fold, workers) for fold in workers.track("Testing the models", rounds)]
        self._fit_members(data, workers)
        self._weights = np.full(len(self._members), 1 / len(self._members), np.float32)
        self._forest = forest_of([])
        if parts:
            features, truth = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
            self._learn(features, truth, rng.random(len(truth)) < 0.2, workers)

    def _fit_members(self, data: Dataset, workers: Workers) -> None:
        self._members = [
            model.using(seed=model.seed or self.seed, repeats=self.repeats).fit(data, workers) for model in self.models
        ]
        self._require(lambda member: member.predicts, self._members)
        self._biases, self._audiences = Biases.of(data.histories), data.audiences

    @property
    def parts(self) -> dict[str, Model]:
        return named(self._members)

    def _mapped(self, change: Callable[[Model], Model]) -> Self:
        return self.changed(members=list(map(change, self._members)))

    def extended(self, data: Dataset) -> Model:
        audiences = np.pad(self._audiences, (0, len(data.items) - self._width))
        return super().extended(data).changed(biases=self._biases.widened(len(data.items)), audiences=audiences)

    @property
    def cites_events(self) -> bool:
        return False

    def _require(self, predicts: Callable[[Model], bool], models: Sequence[Model]) -> None:
        for model in models:
            if not predicts(model):
                raise MatineeError(f"{model.name} predicts no stars, so {self.name} cannot blend it.")

    def _held_out(self, data: Dataset, hidden: Mask, workers: Workers) -> tuple[Floats, Floats]:
        """The features of the `hidden` ratings, from models that never saw them, and those ratings."""
        rest, asked = data.with_events(data.histories.keep(~hidden)), data.histories.keep(hidden)
        self._fit_members(rest, workers)
        # Many requests do not say when the rating would be given, so some examples must not either.
        times = np.where(np.arange(len(asked.times)) % 5 * data.timed, asked.times, np.nan)
        queries = rest.queries(np.arange(asked.height, dtype=np.int32))
        return self._features(queries, Pairs(asked.indptr, asked.items, times), workers), asked.values

    def _features(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        """How far each member's stars are from the members' mean, that mean, and the circumstances."""
        plain = self._biases.levels(queries.history)[pairs.rows] + self._biases.items[pairs.items]
        stars = np.stack([member.predict(queries, pairs, workers) for member in self._members])
        stars = np.where(np.isnan(stars), plain, stars)
        mean = stars.mean(axis=0)
        return np.vstack([stars - mean, mean, *circumstances(queries, pairs, self._biases, self._audiences, mean)])

    def _linear(self, features: Floats) -> Floats:
        stars = features[len(self._weights)].copy()
        trees.add_linear(self._weights, features, stars)
        return stars

    def _learn(self, features: Floats, truth: Floats, aside: Mask, workers: Workers) -> None:
        count = len(self._weights)
        gaps, ridge = features[:count].astype(np.float64), _RIDGE * (float(truth.var()) or 1)
        self._weights = np.linalg.solve(gaps @ gaps.T + ridge * np.eye(count), gaps @ (truth - features[count]))
        self._weights = self._weights.astype(np.float32)

        def task(rows: Mask) -> Task:
            def loss(stars: Floats) -> tuple[float, Floats, Floats]:
                errors = stars - wanted
                return float(errors @ errors), errors, np.ones_like(errors)

            own, wanted = features.compress(rows, axis=1), truth[rows]
            return Task(own, self._linear(own), loss)

        if self.weights == "boosted" and aside.any():
            self._forest = grow("Training the blend", task(~aside), task(aside), 400, self.seed, workers)

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        features = self._features(queries, pairs, workers)
        stars = self._linear(features)
        trees.add_forest(self._forest, features, stars)
        return stars

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        shortlist = self._members[0].retrieve(queries, max(n, _SHORTLIST), allowed).items
        return Picks.best(self.score(queries, shortlist), n).among(shortlist)

    def similarity(self, items: Indices, width: int) -> Floats:
        return self._members[0].similarity(items, width)
