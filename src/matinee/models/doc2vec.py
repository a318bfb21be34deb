"""Items whose descriptions mean much the same."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.models.base import Model, Ranges
from matinee.models.descriptions import Projection, require_catalogue
from matinee.models.history import Disliked
from matinee.models.profiles import ProfileModel, directions
from matinee.models.text import MINILM, Pretrained, descriptions, document_vectors, sentence_vectors
from matinee.workers import Workers


class Doc2Vec(ProfileModel):
    """A vector for each synopsis, learned from the catalogue or read by a pretrained sentence model.

    A score is the mean cosine between the item and the history. Unlike TF-IDF it sees that words are related.
    """

    name: ClassVar[str] = "doc2vec"
    ranges: ClassVar[Ranges] = {"factors": [32, 64, 128], "disliked": (-0.3, 1.0), "recency": (0.7, 1.0)}

    text: Literal["doc2vec", "sentences"] = Field("doc2vec", description="Learn the vectors, or use `pretrained`.")
    pretrained: Pretrained = MINILM
    factors: int = Field(64, ge=2, le=1024, description="Length of a learned vector.")
    epochs: int = Field(30, ge=1, description="Passes over the descriptions.")
    disliked: Disliked = -0.25

    _projection: Projection

    def _fit(self, data: Dataset, workers: Workers) -> None:
        require_catalogue(self.name, data)
        texts = descriptions(data.catalogue)
        if self.text == "sentences":
            vectors = sentence_vectors(texts, self.pretrained, workers)
        else:
            vectors = document_vectors(texts, self.factors, self.epochs, self.seed)
        self._tastes = directions(vectors)
        self._projection = Projection.imitating(data.terms, self._tastes)
        self._set_items(self._tastes)

    def extended(self, data: Dataset) -> Model:
        added = self._projection(data.terms.take(np.arange(self._width, len(data.items))))
        added /= np.maximum(np.linalg.norm(added, axis=1, keepdims=True), np.float32(1e-9))
        other = self.changed(tastes=np.concatenate([self._tastes, added]), width=len(data.items))
        other._set_items(other._tastes)
        return other
