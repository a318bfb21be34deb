"""A history as a signal on the graph of items, smoothed by a filter."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.polynomial import chebyshev
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import products
from matinee.kernels.factors import QUICK_WIDTH
from matinee.kernels.sparse import Sparse, totals_of
from matinee.kernels.types import Floats, Indices
from matinee.models.base import Ranges
from matinee.models.history import HistoryModel, paired, times, zero_as_nan
from matinee.models.picks import Picks
from matinee.models.ratings.side import through
from matinee.models.shortlists import WIDE
from matinee.models.similarity import link_needs
from matinee.workers import Workers, batches


class Spectral(HistoryModel):
    """The history spread over the graph of users and items, several steps out. Strongest on sparse logs.

    After ChebyCF (Kim et al., 2025): a Chebyshev polynomial of the normalised graph, plus a projection on its
    smoothest directions. It departs from the paper in working the polynomial out ahead, as links between items.
    """

    name: ClassVar[str] = "spectral"
    ranges: ClassVar[Ranges] = {
        "flatness": (1.0, 12.0),
        "smooth": (0.0, 1.0),
        "popularity": (0.0, 0.6),
        "factors": [32, 64, 128, 256],
        "disliked": (0.0, 1.0),
        "recency": (0.7, 1.0),
    }

    order: int = Field(8, ge=1, le=16, description="The polynomial's degree: how many steps a signal travels.")
    flatness: float = Field(4.0, ge=0.1, le=100, description="How alike the filter treats middling frequencies.")
    factors: int = Field(256, ge=1, le=1024, description="How many of the smoothest directions to project on.")
    smooth: float = Field(0.2, ge=0, le=1, description="That projection's share of the score.")
    popularity: float = Field(0.3, ge=0, le=1, description="Favour popular picks and rare evidence, by this power.")
    neighbours: int = Field(800, ge=1, description="How many links to keep for each item.")
    max_items: int = Field(WIDE, ge=1, description="It has no opinion beyond this many of the most used items.")

    _audiences: Floats
    _links: Sparse
    _basis: Floats

    def needs(self, data: Dataset) -> dict[str, float]:
        return super().needs(data) | link_needs(data, self.neighbours)

    def _fit(self, data: Dataset, workers: Workers) -> None:
        from sklearn.utils.extmath import randomized_svd

        cells = self.training_matrix(paired(data.sample().histories))
        audiences = totals_of(cells.indices, cells.values, cells.width).astype(np.float32)
        self._audiences = np.maximum(audiences, 1)
        # The filter takes a pass over the events for every item, so the rarest of a wide catalogue are left out.
        ranks = np.argsort(np.argsort(-audiences, kind="stable"))
        linked = (audiences > 0) & (ranks < self.max_items)
        used = np.flatnonzero(linked).astype(np.int32)
        sizes = np.repeat(cells.row_sums(), cells.lengths) * audiences[cells.indices]
        graph = cells.with_values(cells.values / np.sqrt(sizes)).columns(used)
        self._links, self._basis = Sparse.empty(cells.width, cells.width), np.zeros((cells.width, 0), np.float32)
        if not len(used):
            return
        flipped, blocks = graph.transposed(), batches(len(used), QUICK_WIDTH)
        rows = workers.stream(lambda block: self._filtered(graph, flipped, block), blocks)
        links = Sparse.stack([next(rows) for _ in workers.track("Fitting spectral", blocks)])
        places = np.where(linked, np.cumsum(linked) - 1, -1)
        self._links = links._replace(indices=used[links.indices], width=cells.width).take(places)
        # With as many directions as items, the projection would hand the history back.
        count = min(self.factors, len(used) // 8 + 1, graph.height // 8 + 1)
        self._basis = np.zeros((cells.width, count), np.float32)
        with workers.parallel_blas():
            self._basis[used] = randomized_svd(graph.to_scipy(), count, n_iter=8, random_state=self.seed)[2].T

    def _coefficients(self) -> Floats:
        """Of the plateau: 1 at the lowest frequency, a half in the middle, and 0 at the highest."""
        points = chebyshev.chebpts1(self.order + 1)
        return chebyshev.chebfit(points, (1 - np.sign(points) * np.abs(points) ** self.flatness) / 2, self.order)

    def _filtered(self, graph: Sparse, flipped: Sparse, block: slice) -> Sparse:
        """The strongest of what the filter makes of each item of the block by itself."""
        first, *others = self._coefficients().astype(np.float32)
        earlier = signal = np.eye(graph.width, block.stop - block.start, -block.start, np.float32)
        total = first * signal
        for step, coefficient in enumerate(others):
            moved = through(flipped, through(graph, signal))
            moved *= -2
            moved += signal
            earlier, signal = signal, np.subtract(moved + moved, earlier, out=moved) if step else moved
            total += coefficient * signal
        table = np.ascontiguousarray(total.T)
        np.fill_diagonal(table[:, block], 0)
        worth = zero_as_nan(np.abs(table))
        items = Picks.best(worth, min(self.neighbours, graph.width)).items
        return Sparse.of_rows(items, np.take_along_axis(table, items, 1), graph.width).keep(items.ravel() >= 0)

    def weights(self, queries: Queries) -> Sparse:
        weights = super().weights(queries)
        return weights.with_values(weights.values / self._lifts[weights.indices])

    @property
    def _lifts(self) -> Floats:
        return self.derived(f"lifts {self.popularity}", lambda: self._audiences ** np.float32(self.popularity))

    def _score(self, queries: Queries) -> Floats:
        weights = self.weights(queries)
        scores = times(weights.with_values(weights.values * (1 - self.smooth)), self._links)
        if self.smooth:
            scores += (through(weights, self._basis) * self.smooth) @ self._basis.T
        scores *= self._lifts
        return zero_as_nan(scores)

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        weights = self.weights(queries)
        terms = (1 - self.smooth) * products.sparse_terms(weights, self._links, picks)
        for query, row in enumerate(picks):
            events = slice(weights.indptr[query], weights.indptr[query + 1])
            near = self._basis[weights.indices[events]] @ self._basis[row].T * (row >= 0)
            terms[events] += self.smooth * weights.values[events, None] * near
            terms[events] *= self._lifts[row]
        return terms
