"""Stars from neighbours, for `user-knn` and `item-knn`."""

from __future__ import annotations

from typing import Literal

import numpy as np

from matinee.data.events import Events
from matinee.data.queries import Pairs, Queries
from matinee.kernels.sparse import Sparse, offsets, row_sums
from matinee.kernels.types import Floats, Indices
from matinee.kernels.votes import vote
from matinee.models import similarity
from matinee.models.ratings.biases import Biases
from matinee.models.ratings.factors import Sides
from matinee.workers import Workers

Centre = Literal["biases", "mean", "none"]


class Electorate:
    """The trained ratings, centred. Similarities are worked out when asked for, so no neighbour is cut off."""

    def __init__(self, ratings: Events, centre: Centre, of_items: bool) -> None:
        self._centre, self._of_items = centre, of_items
        self._mean = float(ratings.values.mean(dtype=np.float64))
        self._biases = Biases.of(ratings) if centre == "biases" else None
        self._offsets = self._biases.items if self._biases else np.zeros(ratings.width, np.float32)
        if centre == "mean" and of_items:
            counts = ratings.item_totals()
            self._offsets = np.where(counts, ratings.item_totals(ratings.values) / np.maximum(counts, 1), self._mean)
        self._by_user = self._centred(ratings)
        self._by_item = self._by_user.transposed()
        self._sizes = similarity.sizes(self._by_item if of_items else self._by_user, jaccard=False)

    def _levels(self, ratings: Events) -> Floats:
        """What is taken off all the ratings of each row's user."""
        if self._biases:
            return self._biases.levels(ratings)
        if self._centre == "none" or self._of_items:
            return np.zeros(ratings.height, np.float32)
        means = row_sums(ratings.indptr, ratings.values) / np.maximum(ratings.lengths, 1)
        return np.where(ratings.lengths, means, self._mean).astype(np.float32)

    def _centred(self, ratings: Events) -> Sparse:
        levels = np.repeat(self._levels(ratings), ratings.lengths)
        return ratings.matrix(ratings.values - levels - self._offsets[ratings.items])

    def predict(self, queries: Queries, pairs: Pairs, k: int, by_k: bool, workers: Workers) -> Floats:
        own, votes = self._centred(queries.history), np.empty(len(pairs.items), np.float32)
        asked = Sparse(pairs.indptr, pairs.items, votes, own.width)
        if self._of_items:
            _, asked, order = Sides.of(asked)
            itself = np.arange(own.width, dtype=np.int32)
            self._poll(self._by_item, itself, self._by_user, asked, own, k, by_k, workers)
            votes[order] = asked.values
        else:
            self._poll(own, queries.users, self._by_item, asked, self._by_item, k, by_k, workers)
        if self._centre != "none":
            np.nan_to_num(votes, copy=False)
        return votes + self._offsets[pairs.items] + self._levels(queries.history)[pairs.rows]

    def _poll(
        self,
        rows: Sparse,
        skip: Indices,
        columns: Sparse,
        asked: Sparse,
        voters: Sparse,
        k: int,
        by_k: bool,
        workers: Workers,
    ) -> None:
        k = min(k, columns.width)
        cost = offsets(((rows.lengths * 500 + asked.lengths * 5000) * (asked.lengths > 0)) + 1)
        workers.map(
            lambda block: vote(rows, block.start, skip[block], columns, self._sizes, asked, voters, k, by_k),
            workers.split(cost, similarity.BLOCK_COST),
        )
