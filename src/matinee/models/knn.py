"""Neighbourhood models: items like yours, and people like you."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, cast

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Pairs, Queries
from matinee.errors import MatineeError
from matinee.kernels import products
from matinee.kernels.neighbours import Columns, Measure, focus_votes
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices
from matinee.models import similarity
from matinee.models.base import Model, Ranges
from matinee.models.history import HistoryModel, LinkedItems, paired, times, zero_as_nan
from matinee.models.ratings.voting import Centre, Electorate
from matinee.models.shortlists import Shortlisted, opinions, product
from matinee.workers import Workers

Shrinkage = Annotated[float, Field(ge=0, description="Added to the divisor, to distrust small overlaps.")]


class Neighbourhood(HistoryModel):
    """The settings that both neighbourhood models share."""

    ranges: ClassVar[Ranges] = {
        "neighbours": (20, 600),
        "measure": ["cosine", "jaccard"],
        "shrinkage": (1.0, 300.0),
        "popularity_damping": (0.0, 0.7),
        "voters": (10, 100),
        "disliked": (-0.3, 1.0),
        "recency": (0.7, 1.0),
    }

    neighbours: int = Field(100, ge=1, description="How many neighbours to keep.")
    measure: Literal["cosine", "centred", "jaccard"] = Field(
        "cosine", description="The similarity; centred is the cosine of ratings less their user's mean."
    )
    shrinkage: Shrinkage = 10.0
    popularity_damping: float = Field(0.0, ge=0, le=2, description="An item counts 1 / its users to this power.")
    voters: int = Field(30, ge=1, description="For stars: k, how many of the nearest that have a rating vote.")
    centre: Centre = Field("biases", description="For stars: what is taken off ratings to compare and average them.")
    divisor: Literal["similarities", "k"] = Field(
        "similarities", description="For stars: divide the weighted sum by the similarities' sum, or by the voters."
    )

    _ratings: Events | None

    def _keep_ratings(self, data: Dataset) -> None:
        if self.measure == "centred" and not self._compared(data.sample().histories).any():
            raise MatineeError("measure=centred needs ratings or amounts that differ. Use cosine or jaccard.")
        self._ratings = data.histories if data.feedback.rated else None

    @property
    def predicts(self) -> bool:
        return self._ratings is not None

    @property
    def expects_stars(self) -> bool:
        return self.predicts and self.centre != "none"

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        ratings = cast("Events", self._ratings)
        electorate = self.derived("electorate", lambda: Electorate(ratings, self.centre, isinstance(self, ItemKNN)))
        return electorate.predict(queries, pairs, self.voters, self.divisor == "k", workers)

    def _compared(self, events: Events) -> Floats:
        """Each event's value in the vectors whose similarity is measured."""
        if self.measure == "centred":
            return events.centred(events.values)
        weights = np.maximum(self._weigh(events), 0)
        return np.sign(weights) if self.measure == "jaccard" else weights

    def _vectors(self, events: Events) -> Sparse:
        values = self._compared(events)
        return events.matrix(values).keep(values != 0)

    def _discounts(self, data: Dataset) -> Floats:
        return np.maximum(data.audiences, 1) ** np.float32(-self.popularity_damping)


class ItemKNN(Neighbourhood, LinkedItems):
    """Items whose audiences overlap with those of the items in the history (Deshpande and Karypis, 2004)."""

    name: ClassVar[str] = "item-knn"

    def needs(self, data: Dataset) -> dict[str, float]:
        return super().needs(data) | similarity.link_needs(data, self.neighbours)

    def _fit(self, data: Dataset, workers: Workers) -> None:
        self._keep_ratings(data)
        vectors = data.shards(workers).map(paired).map(self.using()._vectors)
        measure = (self.measure == "jaccard", self.shrinkage, self._discounts(data))
        self._links = similarity.nearest_columns(vectors, self.neighbours, *measure)


class UserKNN(Neighbourhood, Shortlisted):
    """What the users with the most similar histories liked. They are found when the request comes.

    With `focus`, it is what they had around the time of the shared items, after STAN (Garg et al., 2019).
    """

    name: ClassVar[str] = "user-knn"
    appeal: ClassVar[str] = "Liked by people with your taste"

    max_users: int = Field(50_000, ge=1, description="Neighbours come from a random sample of this many users.")
    focus: float = Field(
        0.0, ge=0, le=1, description="A neighbour's event fades by this share a step from those on shared items."
    )

    _place: Indices
    _item_weights: Floats
    _columns: Columns
    _measure: Measure
    _likes: Sparse

    def _fit(self, data: Dataset, workers: Workers) -> None:
        self._keep_ratings(data)
        events = data.histories
        pool = np.sort(np.random.default_rng(self.seed).permutation(events.height)[: self.max_users])
        # One spare entry, so that user -1 has no place either.
        self._place = np.full(events.height + 1, -1, np.int32)
        self._place[pool] = np.arange(len(pool))
        self._item_weights = np.sqrt(self._discounts(data))
        events = events.take(pool)
        vectors = self._vectors(events)
        vectors = vectors.with_values(vectors.values * self._item_weights[vectors.indices])
        self._columns = Columns.of(vectors.transposed())
        jaccard = self.measure == "jaccard"
        self._measure = similarity.measure_for(similarity.sizes(vectors, jaccard), jaccard, self.shrinkage)
        self._likes = self.training_matrix(events)

    def forgetting(self, users: Indices) -> Model:
        places, discounts = self._place[users], self._measure.discounts.copy()
        discounts[places[places >= 0]] = np.nan
        return self.changed(measure=self._measure._replace(discounts=discounts))

    def _neighbours(self, queries: Queries) -> tuple[Sparse, Sparse]:
        return queries.once_for(self._likes, lambda: self._search(queries), self._fading, self.disliked)

    def _search(self, queries: Queries) -> tuple[Sparse, Sparse]:
        """The queries' own vectors, and their neighbours with weights that sum to one."""
        history = queries.history
        own = queries.faded(self._compared(history) * self._item_weights[history.items], *self._fading)
        sizes = similarity.sizes(own, self._measure.jaccard)
        skip = self._place[queries.users]
        near = similarity.nearest(own, sizes, skip, self._columns, self._measure, self.neighbours)
        return own, near.normalised()

    def _votes(self, queries: Queries) -> tuple[Sparse, Sparse]:
        """Two matrices whose product is the sum of the votes."""
        own, near = self._neighbours(queries)
        if not self.focus:
            return near, self._likes
        votes, links = self._likes.take(near.indices), np.arange(len(near.indices), dtype=np.int32)
        focus_votes(own.normalised(), near.indptr, votes, 1 - self.focus)
        return Sparse(near.indptr, links, np.ones(len(links), np.float32), len(links)), votes

    def _score(self, queries: Queries) -> Floats:
        scores = zero_as_nan(times(*self._votes(queries)))
        return np.cbrt(scores) if self.focus else scores

    def _shortlist(self, queries: Queries) -> Sparse:
        scores = opinions(product(*self._votes(queries)))
        return scores.with_values(np.cbrt(scores.values)) if self.focus else scores

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        own, near = self._neighbours(queries)
        return products.neighbour_terms(own, near, self._likes, picks)
