"""A Bayesian factorisation machine."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Pairs, Queries
from matinee.kernels.sparse import Sparse, row_sums
from matinee.kernels.types import Doubles, Floats, Indices
from matinee.models.base import Ranges
from matinee.models.ratings.factors import FactorModel, Factors, Sides, as_items, as_users, dots
from matinee.models.ratings.gibbs import Effect, Probit, Side
from matinee.models.ratings.side import through
from matinee.models.trending import DAY
from matinee.workers import Workers

# Whose ratings share an offset, and over how many seconds.
_SPANS = (("user", DAY), ("user", 600), ("user", 60), ("user", 1), ("item", 180 * DAY), ("all", DAY))
# Each user's noise is believed to be everyone's, as firmly as if this many ratings had shown it.
_NOISE_PRIOR = 20
# Predictions for unseen cells vary this much more than the noise alone.
_DOUBT = 1.15


class Bayesian(FactorModel):
    """A factorisation machine with time, who-rated-what and side features, by Gibbs sampling.

    After Rendle, Zhang and Koren (2019), with an ordered probit on the stars; no penalty needs tuning.
    Here a user's or item's features set the prior of its vector, which is drawn whole, time enters as offsets
    for spans from a second to a season, and each user has their own noise.
    """

    name: ClassVar[str] = "bayesian"
    ranges: ClassVar[Ranges] = {"factors": (8, 64)}

    factors: Factors = 30
    sweeps: int = Field(200, ge=2, description="Rounds of sampling. All but the first quarter are averaged.")
    time: bool = Field(True, description="Learn from when each rating was given.")
    implicit: bool = Field(True, description="Learn from who rated what, whatever the stars.")
    side: bool = Field(True, description="Learn from the catalogue and the user table.")

    _stars: Doubles
    _cuts: Doubles
    _hidden: Doubles
    _noise: Floats
    _centre: Floats
    _precisions: Floats
    _weights_of: dict[str, Floats]
    _keys: list[NDArray[np.int64]]
    _offsets: list[Floats]

    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        ratings, rng = data.histories, np.random.default_rng(self.seed)
        self._mean, self._spread = 0.0, 1.0  # Vectors predict the hidden liking, which has a scale of its own.
        by_user, by_item, order = Sides.of(ratings.matrix(ratings.values))
        size = self.factors + 1
        users = Side(by_user.height, size, self._features(data.traits, by_user), rng)
        items = Side(by_item.height, size, self._features(data.terms, by_item), rng)
        keys = _keys(ratings.rows, ratings.items, ratings.times) if self.time and data.timed else []
        effects, probit = [Effect(each, rng) for each in keys], Probit(ratings.values, rng)
        noise: Floats = np.ones(by_user.height, np.float32)
        timing: Floats = np.zeros(len(order), np.float32)
        means: dict[Any, Any] = defaultdict(float)
        skipped = self.sweeps // 4
        for sweep in workers.track("Fitting bayesian", range(self.sweeps)):
            lasting = dots(ratings.indptr, ratings.items, as_users(users.rows), as_items(items.rows))
            hidden = probit.draw(lasting + timing, np.repeat(noise, ratings.lengths), workers)
            rest = hidden - lasting - timing
            noise = _draw_noise(ratings, rest, rng)
            weights = np.repeat(1 / noise**2, ratings.lengths)
            for effect in effects:
                effect.draw(rest, weights)
            targets = lasting + rest
            timing = hidden - targets
            items.draw_rows(by_item.with_values(targets[order]), weights[order], users, workers)
            users.draw_rows(by_user.with_values(targets), weights, items, workers)
            workers.map(Side.draw_priors, [users, items])
            state = {"users": users.rows, "items": items.rows, "noise": noise, "cuts": probit.cuts}
            state |= {"centre": users.centre, "precisions": users.precisions}
            state |= {at: part.weights for at, part in zip(("traits", "rated"), users.regressions, strict=True)}
            state |= {str(at): effect.values for at, effect in enumerate(effects)}
            for name, value in state.items() if sweep >= skipped else ():
                means[name] += value / (self.sweeps - skipped)
        self._stars, self._hidden = probit.stars, np.bincount(probit.levels, hidden) / np.bincount(probit.levels)
        self._cuts, self._noise = means["cuts"], np.append(means["noise"], means["noise"].mean())
        self._centre, self._precisions = means["centre"], means["precisions"]
        self._weights_of = {name: means[name] for name in ("traits", "rated")}
        self._keys = [effect.keys for effect in effects]
        self._offsets = [means[str(at)] for at in range(len(effects))]
        return means["users"], means["items"]

    def _features(self, attributes: Sparse, rated: Sparse) -> list[Sparse]:
        none = Sparse.empty(rated.height, 0)
        lengths = rated.lengths
        shares = rated.with_values(np.repeat(1 / np.sqrt(np.maximum(lengths, 1), dtype=np.float32), lengths))
        return [attributes if self.side else none, shares if self.implicit else none]

    def _targets(self, ratings: Events) -> Sparse:
        return ratings.matrix(np.interp(ratings.values, self._stars, self._hidden))

    def _ridges(self, counts: Floats) -> NDArray[Any]:
        return self._precisions * self._noise[-1] ** 2

    def _priors(self, queries: Queries) -> Floats:
        traits, rated = self._features(queries.traits, self._targets(queries.history))
        return self._centre + through(traits, self._weights_of["traits"]) + through(rated, self._weights_of["rated"])

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        """The expected stars, given the hidden liking."""
        from scipy.special import ndtr

        hidden, users = super()._predict(queries, pairs, workers), queries.users[pairs.rows]
        if self._keys and (dated := np.flatnonzero(~np.isnan(pairs.times))).size:
            asked = _keys(users[dated], pairs.items[dated], pairs.times[dated])
            for wanted, keys, values in zip(asked, self._keys, self._offsets, strict=True):
                places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
                hidden[dated] += values[places] * (keys[places] == wanted)
        passed = ndtr((hidden[:, None] - self._cuts) / (_DOUBT * self._noise[users, None]))
        return (self._stars[0] + passed @ np.diff(self._stars)).astype(np.float32)


def _keys(users: Indices, items: Indices, times: Doubles) -> list[NDArray[np.int64]]:
    """For each of `_SPANS`, a number that the ratings of one group share."""
    owners = {"user": users, "item": items, "all": np.zeros_like(users)}
    return [(owners[who].astype(np.int64) << 32) + (times // span).astype(np.int64) % 2**32 for who, span in _SPANS]


def _draw_noise(ratings: Events, rest: Floats, rng: np.random.Generator) -> Floats:
    squares = row_sums(ratings.indptr, rest * rest) + _NOISE_PRIOR
    return np.sqrt(squares / rng.chisquare(ratings.lengths + _NOISE_PRIOR)).astype(np.float32)
