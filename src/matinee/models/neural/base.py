"""What the networks share: settings, how an item enters, and reasons."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from matinee.data.dataset import SAMPLE_EVENTS, Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels.types import Floats, Indices
from matinee.models.base import FEWER_ITEMS, Model, Ranges
from matinee.models.descriptions import Projection
from matinee.models.doc2vec import Doc2Vec
from matinee.models.neural.layers import Array, Arrays, Dropout, Parameters, dense
from matinee.models.neural.stream import EPOCH_EVENTS, Layout, Stream
from matinee.models.neural.training import Course, optimise
from matinee.models.profiles import directions
from matinee.models.ratings.biases import Biases
from matinee.models.text import MINILM, Pretrained
from matinee.models.vectors import cosines
from matinee.settings import listed
from matinee.workers import Workers, batches

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], BeforeValidator(listed)]
Epochs = Annotated[int, Field(ge=1, description="The most passes over the log, or over two million of its events.")]
Rate = Annotated[float, Field(gt=0, description="AdamW's step size.")]
Decay = Annotated[float, Field(ge=0, description="AdamW's weight decay.")]
DropoutRate = Annotated[float, Field(ge=0, lt=1, description="Share of activations dropped in training.")]
Negatives = Annotated[int, Field(ge=1, le=8192, description="Items sampled for each batch to rank the targets above.")]

# Beyond this many of the most used items, an item is known by its features and popularity alone.
_MAX_IDS = 50_000
# How much a disliked event counts as a target, where a liked one has 1.
_DISLIKED_TARGET = 0.1


class Network(Model):
    """A subclass adds its layers in `_build`, says how batches look in `_layout`, and implements `_loss`."""

    ranges: ClassVar[Ranges] = {
        "learning_rate": (0.001, 0.02),
        "regularisation": (0.01, 1.0),
        "dropout": (0.0, 0.4),
        "factors": [32, 64, 128],
    }

    factors: int = Field(64, ge=4, le=512, multiple_of=4, description="Length of each vector.")
    epochs: Epochs = 20
    patience: int = Field(2, ge=1, description="Stop after this many passes without gain on held-out users.")
    learning_rate: Rate = 0.005
    regularisation: Decay = 0.1
    dropout: DropoutRate = 0.1
    text: Literal["none", "doc2vec", "sentences"] = Field("none", description="Also feed in vectors of synopses.")
    pretrained: Pretrained = MINILM

    _weights: Arrays
    _projections: list[Projection]
    _biases: Biases
    _spread: float
    _inputs: Floats
    _outputs: Floats

    @abstractmethod
    def _layout(self, data: Dataset) -> Layout: ...

    @abstractmethod
    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        """Add the weights to learn to `start`, and any constants to `fixed`."""

    @abstractmethod
    def _loss(self, xp: Any, weights: Arrays, batch: Arrays) -> Array: ...

    def needs(self, data: Dataset) -> dict[str, float]:
        return {FEWER_ITEMS: 3e8 + 1500.0 * len(data.items), "lower factors": 24.0 * self.factors * len(data.items)}

    def _fit(self, data: Dataset, workers: Workers) -> None:
        data = data.sample(max(SAMPLE_EVENTS, self.epochs * EPOCH_EVENTS // 2))
        graded = _graded(data.histories)
        self._biases, self._spread = Biases.of(graded), float(graded.values.std()) or 1.0
        start, fixed = Parameters(np.random.default_rng(self.seed)), self._item_facts(data, workers)
        start.table("ids", min(len(data.items), _MAX_IDS) + 1, self.factors, scale=0.3 / self.factors**0.5)
        start.dense("described", fixed["features"].shape[1], self.factors, 0.5)
        self._build(start, fixed, data)
        stream = Stream(data, self._columns(data), self._layout(data), self.repeats, self.seed)
        schedule = (self.epochs, self.patience, self.learning_rate, self.regularisation)
        course = Course(f"Fitting {self.name}", stream.epoch, stream.held_out(), *schedule)
        self._weights = fixed | optimise(type(self)._loss, self.using(), start.arrays, fixed, course, workers)
        self._encode_items()

    def extended(self, data: Dataset) -> Model:
        terms, weights = data.terms.take(np.arange(self._width, len(data.items))), dict(self._weights)
        for name in weights.keys() & {"id", "prior", "text"}:
            weights[name] = np.concatenate([weights[name], np.zeros_like(weights[name][:1]).repeat(terms.height, 0)])
        weights["features"] = np.vstack([weights["features"], np.hstack([each(terms) for each in self._projections])])
        other = self.changed(weights=weights, biases=self._biases.widened(len(data.items)), width=len(data.items))
        other._encode_items()
        return other

    def _item_facts(self, data: Dataset, workers: Workers) -> Arrays:
        self._projections = [Projection.summarising(data.terms, self.seed)]
        features = self._projections[0](data.terms)
        if self.text != "none":
            reader = Doc2Vec(text=self.text, pretrained=self.pretrained, seed=self.seed).fit(data, workers)
            self._projections.append(reader._projection)
            features = np.hstack([features, reader._tastes])
        counts = data.audiences
        used = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_IDS)]
        ids = np.zeros(len(counts), np.int32)
        ids[used] = np.arange(1, len(used) + 1)
        return {"features": features, "id": ids, "prior": self._priors(data) * (counts > 0)}

    def _priors(self, data: Dataset) -> Floats:
        """What is added to an item's score before the network speaks. A new item has zero, as a typical one does."""
        popularity = np.log(data.histories.item_totals(_targets(data.histories)) + np.float32(1))
        return popularity - popularity[data.audiences > 0].mean()

    def _columns(self, data: Dataset) -> dict[str, Floats]:
        return {"feeling": self._feelings(data.histories), "target": _targets(data.histories)}

    def _feelings(self, events: Events) -> Floats:
        """How much more than other people the user liked each item, in standard deviations."""
        expected = self._biases.mean + self._biases.items[events.items]
        return ((_graded(events).values - expected) / self._spread).astype(np.float32)

    def _traits(self, queries: Queries) -> Floats:
        """A query from nobody in particular has traits of no width."""
        return queries.traits._replace(width=len(self._weights["traits"])).dense()

    def _item_inputs(self, xp: Any, weights: Arrays, items: Array, named: Array) -> Array:
        """An id's own vector plus what its features say. Row 0 of the ids stands for any unknown one."""
        return weights["ids"][weights["id"][items] * named] + dense(weights, "described", weights["features"][items])

    def _item_outputs(self, xp: Any, weights: Arrays, inputs: Array) -> Array:
        return inputs

    def _batch_items(self, xp: Any, weights: Arrays, batch: Arrays) -> tuple[Array, Array]:
        """The batch's distinct items as they enter a history, and as they are scored, with the prior in front."""
        inputs = self._item_inputs(xp, weights, batch["items"], batch["named"])
        priors = weights["prior"][batch["items"]] * batch["named"]
        return inputs, xp.concatenate([priors[:, None], self._item_outputs(xp, weights, inputs)], axis=1)

    def _encode_items(self) -> None:
        items = np.arange(len(self._weights["id"]))
        blocks = ({"items": items[rows], "named": True} for rows in batches(len(items), 8192))
        parts = zip(*(self._batch_items(np, self._weights, block) for block in blocks), strict=True)
        self._inputs, self._outputs = (np.concatenate(part, dtype=np.float32) for part in parts)

    def _dropout(self, batch: Arrays) -> Dropout:
        return Dropout(batch["noise"], self.dropout) if "noise" in batch else Dropout()

    @property
    def _directions(self) -> Floats:
        return self.derived("directions", lambda: directions(self._outputs[:, 1 : self.factors + 1]))

    def similarity(self, items: Indices, width: int) -> Floats:
        return cosines(self, lambda: self._directions, items)

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        """How far each pick falls without an event. Only the latest event and each pick's nearest are tried."""
        history = queries.history
        terms = np.zeros((len(history.items), picks.shape[1]), np.float32)
        pull = queries.faded(np.where(history.liked, np.float32(1), np.float32(0.3)), 0.97).values
        tried: list[int] = []
        for query in np.flatnonzero(history.lengths * (picks >= 0).any(axis=1)):
            (first, stop), row = history.indptr[query : query + 2], picks[query]
            near = self._directions[history.items[first:stop]] @ self._directions[row[row >= 0]].T
            tried += sorted({stop - 1, *(first + (near * pull[first:stop, None]).argmax(axis=0)).tolist()})
        if tried:
            rows = history.indptr.searchsorted(tried, side="right") - 1
            lacking = self.score(queries.without_each(np.array(tried)), picks[rows])
            terms[tried] = np.nan_to_num(self.score(queries, picks)[rows] - lacking)
        return terms


def _graded(events: Events) -> Events:
    return events if events.feedback.rated else replace(events, values=events.strengths)


def _targets(events: Events) -> Floats:
    return np.where(events.liked, np.float32(1), np.float32(_DISLIKED_TARGET))
