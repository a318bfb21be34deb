"""Vectors from random walks over users, items and attributes."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.extras import optional
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices
from matinee.kernels.walks import walk
from matinee.models.base import Ranges
from matinee.models.history import Disliked, Recency
from matinee.models.profiles import ProfileModel, directions
from matinee.models.ratings.levels import star_levels
from matinee.models.vectors import cosines
from matinee.workers import Workers, batches


class Node2Vec(ProfileModel):
    """Skip-gram on biased random walks over one graph of users, items, people, genres and other attributes.

    After Grover and Leskovec (2016); with p = q = 1 it is DeepWalk. A score is the mean cosine between the item
    and the history, plus a share of the item's log popularity.
    """

    name: ClassVar[str] = "node2vec"
    ranges: ClassVar[Ranges] = {
        "p": (0.25, 4.0),
        "q": (0.25, 4.0),
        "window": (2, 6),
        "popularity": (0.0, 0.3),
        "disliked": (-0.3, 1.0),
        "recency": (0.7, 1.0),
    }

    factors: int = Field(32, ge=2, le=512, description="Length of each vector.")
    p: float = Field(1.0, ge=0.05, le=20, description="A step back is 1 / p times as likely.")
    q: float = Field(1.0, ge=0.05, le=20, description="A step away from the last node is 1 / q times as likely.")
    edges: Literal["weighted", "levels"] = Field("weighted", description="Weigh by rating, or pass through star nodes.")
    length: int = Field(40, ge=2, le=1000, description="Nodes in a walk.")
    steps: int | None = Field(None, ge=1, description="Steps in all; by default 20 an edge, up to five million.")
    window: int = Field(3, ge=1, le=20, description="Nodes this many steps apart predict each other.")
    attributes: float = Field(0.1, ge=0, description="Weight of an item's attribute edges, against its events'.")
    popularity: float = Field(0.08, ge=0, description="Share of log popularity added to each score.")
    disliked: Disliked = 0.2
    recency: Recency = 0.95

    def _fit(self, data: Dataset, workers: Workers) -> None:
        word2vec = optional("gensim.models.word2vec", "embeddings", self.name)
        graph, width = self.graph(data), len(data.items)
        walks = self.walks(graph, workers)
        visits = np.bincount(walks.ravel(), minlength=graph.height)
        # One thread, since gensim's updates race.
        settings = {"sg": 1, "min_count": 1, "sample": 0, "ns_exponent": 1.0, "shrink_windows": False, "workers": 1}
        model = word2vec.Word2Vec(vector_size=self.factors, window=self.window, seed=self.seed, **settings)
        model.build_vocab_from_freq({node: count for node, count in enumerate(visits.tolist()) if count})
        blocks = workers.track("Fitting node2vec", batches(len(walks), 2000))
        sentences = _Once(nodes for rows in blocks for nodes in walks[rows].tolist())
        model.train(sentences, total_examples=len(walks), epochs=1, start_alpha=0.05)
        nodes = np.zeros((graph.height, self.factors), np.float32)
        nodes[model.wv.index_to_key] = model.wv.vectors
        vectors = directions(nodes[:width])
        prior = self.popularity * np.log1p(data.histories.item_totals(data.histories.liked))
        self._tastes = np.column_stack([vectors, np.ones(width, np.float32)])
        self._set_items(np.column_stack([vectors, prior]))

    def similarity(self, items: Indices, width: int) -> Floats:
        return cosines(self, lambda: self._tastes[:, :-1], items)

    def graph(self, data: Dataset) -> Sparse:
        """The nodes are the items, the users, the items' attributes, the users', and then any star levels."""
        from scipy.sparse import coo_array

        events, terms, traits = data.histories, data.terms, data.traits
        starts = np.cumsum([0, events.width, events.height, terms.width, traits.width])
        users, weights = starts[1] + events.rows, np.maximum(self._weigh(events), 0)
        if data.feedback.kind == "ratings":
            weights = weights * (1 + np.maximum(events.values - data.feedback.pivot, 0) / (events.values.std() + 1e-6))
        links: list[tuple[Any, Any, Any]] = [(users, events.items, weights)]
        if self.edges == "levels":
            levels, stars = star_levels(events.values)
            levels += starts[4] + events.items * np.int64(len(stars))
            links = [(users, levels, np.ones_like(weights)), (levels, events.items, weights)]
        terms = terms.keep(~data.vocabulary["word"].to_numpy()[terms.indices])
        sides = ((terms, 0, starts[2], data.audiences), (traits, starts[1], starts[3], events.lengths))
        for table, first, other, counts in sides:
            shares = table.normalised().values * (counts[table.rows] + 1) * self.attributes
            links.append((first + table.rows, other + table.indices, shares))
        left, right, values = (np.concatenate(column) for column in zip(*links, strict=True))
        size = max(starts[4], right.max() + 1)
        matrix = coo_array((values, (left, right)), shape=(size, size)).tocsr()
        return Sparse.from_scipy((matrix + matrix.T).sorted_indices())

    def walks(self, graph: Sparse, workers: Workers) -> Indices:
        """Walks start at a node by the root of its edges, so that rare items are met too."""
        count = (self.steps or min(10 * len(graph.indices) + 100_000, 5_000_000)) // self.length + 1
        rng, chances = np.random.default_rng(self.seed), np.sqrt(graph.lengths)
        walks, totals = np.empty((count, self.length), np.int32), np.append(0, np.cumsum(graph.values, dtype=float))
        walks[:, 0] = rng.choice(graph.height, count, p=chances / chances.sum())
        blocks = batches(count, 2000)
        jobs = list(zip(rng.spawn(len(blocks)), blocks, strict=True))
        workers.map(lambda job: walk(graph, totals, 1 / self.p, 1 / self.q, job[0], walks[job[1]]), jobs)
        return walks


class _Once:
    """gensim refuses a generator, which is enough for a single pass."""

    def __init__(self, values: Any) -> None:
        self._values = values

    def __iter__(self) -> Any:
        return self._values
