"""The number in "97% match"."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.kernels.sparse import offsets
from matinee.kernels.types import Doubles, Floats, Mask, Offsets
from matinee.models import Model
from matinee.models.picks import Picks
from matinee.models.ratings.biases import Biases
from matinee.pipeline.sources import quick_rater
from matinee.workers import Workers, batches

_BINS, _BIN_RATINGS, _SAMPLE_RATINGS, _HELD_OUT = 30, 200, 500_000, 60_000
_SAMPLE_USERS, _SAMPLE_PICKS = 200, 100
_SHORT_HISTORIES, _SHORT_SAMPLE = (0, 1, 3, 9, 27), 40
_SHARES = np.linspace(0, 1, 101)


class Matcher(NamedTuple):
    """A rising curve through the points (`inputs`, `shares`).

    With ratings it takes predicted stars to the chance of a like. Without, it takes a pick's score to its
    percentile among the top hundred picks of a sample of users. Scores grow with the history, so for a few
    `lengths` of it there are other inputs: the `curves` of those users' latest events alone.
    """

    inputs: Doubles
    shares: Doubles
    biases: Biases | None
    lengths: Doubles | None = None
    curves: Doubles | None = None

    @classmethod
    def of(cls, data: Dataset, model: Model) -> Matcher:
        return cls._chances(data, model) if data.feedback.rated else cls._percentiles(data, model)

    @classmethod
    def _chances(cls, data: Dataset, model: Model) -> Matcher:
        biases, audiences, data = Biases.of(data.shards()), data.audiences, data.sample()
        ratings, scale = data.histories, data.feedback
        if model.expects_stars and len(ratings.items) >= 10 * _BIN_RATINGS:
            stars, liked = _held_out_stars(data)
        else:
            every = slice(None, None, len(ratings.items) // _SAMPLE_RATINGS + 1)
            unseen = biases.unseen(ratings, audiences)
            stars, liked = np.clip(unseen[every], scale.low, scale.high), ratings.liked[every]
        bins = np.array_split(np.argsort(stars, kind="stable"), np.clip(len(stars) // _BIN_RATINGS, 3, _BINS))
        bins = [rows for rows in bins if len(rows)]
        inputs = [scale.low, *(stars[rows].mean(dtype=np.float64) for rows in bins), scale.high]
        shares = [scale.low >= scale.pivot, *(liked[rows].mean() for rows in bins), 1]
        return cls(np.array(inputs), np.maximum.accumulate(np.array(shares, np.float64)), biases)

    @classmethod
    def _percentiles(cls, data: Dataset, model: Model) -> Matcher:
        users = np.random.default_rng(0).permutation(len(data.users))[:_SAMPLE_USERS].astype(np.int32)
        if not len(users):
            return cls(np.zeros(1), np.full(1, 0.5), None)
        whole, few = data.queries(users), data.queries(users[:_SHORT_SAMPLE])
        usual = max(float(np.median(whole.history.lengths)), 1)
        lengths = [length for length in _SHORT_HISTORIES if 2 * length < usual]
        short = (
            replace(few, history=few.history.latest(length), unchanged=few.unchanged & False) for length in lengths
        )
        curves = np.array([_quantiles(model, queries) for queries in (*short, whole)])
        return cls(curves[-1], _SHARES, None, np.array([*lengths, usual], np.float64), curves)

    def percent(self, inputs: Floats) -> Offsets:
        return np.rint(100 * np.interp(inputs, self.inputs, self.shares)).astype(np.int64)

    def stars(self, model: Model | None, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        """The model's predictions, and those of the biases where it has none or the item is unknown (-1)."""
        assert self.biases is not None
        known, scale = pairs.items >= 0, queries.history.feedback
        stars = np.full(len(known), np.nan, np.float32)
        if model and known.any():
            stars[known] = model.predict(queries, pairs.keep(known), workers)
        if (gaps := np.isnan(stars)).any():
            plain = self.biases.levels(queries.history)[pairs.rows] + self.biases.items[pairs.items] * known
            stars[gaps] = np.clip(plain[gaps], scale.low, scale.high)
        return stars

    def for_picks(self, model: Model, queries: Queries, picks: Picks) -> Offsets:
        """The match of each real pick, row after row."""
        real = picks.items >= 0
        if self.biases is None:
            return self._percentiles_of(queries, picks)[real]
        pairs = Pairs.undated(offsets(real.sum(axis=1)), picks.items[real])
        return self.percent(self.stars(model if model.expects_stars else None, queries, pairs, Workers(1)))

    def _percentiles_of(self, queries: Queries, picks: Picks) -> Offsets:
        scores = np.nan_to_num(picks.scores)
        if self.lengths is None or self.curves is None:
            return self.percent(scores)
        nearest = np.abs(np.log1p(queries.history.lengths)[:, None] - np.log1p(self.lengths)).argmin(axis=1)
        rows = [np.interp(own, curve, self.shares) for own, curve in zip(scores, self.curves[nearest], strict=True)]
        return np.rint(100 * np.array(rows)).astype(np.int64)


def _quantiles(model: Model, queries: Queries) -> Doubles:
    """Of the scores in some lists. Where the model has no opinion, any score lies in the middle."""
    width = queries.history.width
    with Workers() as workers:
        blocks = batches(len(queries), model.batch_size(width))
        scores = Picks.stack(
            workers.map(lambda rows: model.retrieve(queries[rows], min(_SAMPLE_PICKS, width)), blocks)
        ).scores
    known = scores[~np.isnan(scores)].astype(np.float64)
    return np.quantile(known if len(known) else [-1e30, 1e30], _SHARES)


def _held_out_stars(data: Dataset) -> tuple[Floats, Mask]:
    """Predictions for ratings that the predictor never saw, and whether those were likes.

    Good predictors have nearly the same curve, so a quick one stands in for a second fit of a slow one.
    """
    ratings = data.histories
    hidden = np.random.default_rng(0).random(len(ratings.items)) < min(0.15, _HELD_OUT / len(ratings.items))
    rest, asked = data.with_events(ratings.keep(~hidden)), ratings.keep(hidden)
    queries = rest.queries(np.arange(asked.height, dtype=np.int32))
    return quick_rater().fit(rest).predict(queries, Pairs.undated(asked.indptr, asked.items)), asked.liked
