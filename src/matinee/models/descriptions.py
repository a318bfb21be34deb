"""What the catalogue says of each item, as vectors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats
from matinee.models import similarity
from matinee.models.ratings.side import through

_COMMONEST, _DIRECTIONS, _SAMPLE_ITEMS = 48, 80, 50_000


def require_catalogue(name: str, data: Dataset) -> None:
    if not data.terms.width:
        raise MatineeError(f"{name} needs a catalogue whose items share attributes. Give one with --items.")


def rarities(terms: Sparse) -> Floats:
    """Each term's inverse document frequency."""
    return np.log((terms.height + 1) / np.bincount(terms.indices, minlength=terms.width)).astype(np.float32)


def tf_idf(terms: Sparse, rarity: Floats) -> Sparse:
    """Rows of length one."""
    vectors = terms.with_values(terms.values * rarity[terms.indices])
    return vectors.with_values(vectors.values / np.repeat(similarity.sizes(vectors, False), terms.lengths))


class Projection(NamedTuple):
    """From terms to a short dense vector. `basis` has a row for each term, and `centre` is the mean item."""

    rarity: Floats
    basis: Floats
    centre: Floats

    @classmethod
    def summarising(cls, terms: Sparse, seed: int) -> Projection:
        """The TF-IDF of the commonest terms as it is, then a truncated SVD of all terms."""
        from sklearn.utils.extmath import randomized_svd

        rarity = rarities(terms)
        commonest = np.argsort(rarity, kind="stable")[:_COMMONEST]
        basis = np.zeros((terms.width, len(commonest)), np.float32)
        basis[commonest, np.arange(len(commonest))] = 1
        if terms.width > _COMMONEST:
            sample = np.random.default_rng(seed).permutation(terms.height)[:_SAMPLE_ITEMS]
            matrix = tf_idf(terms.take(sample), rarity).to_scipy()
            basis = np.hstack([basis, randomized_svd(matrix, _DIRECTIONS, n_iter=4, random_state=seed)[2].T])
        vectors = through(tf_idf(terms, rarity), basis)
        # The commonest terms would otherwise drown the rest.
        scales = 1 / np.sqrt((vectors.std(axis=0) + 1e-3) * max(vectors.std(axis=0).sum(), 1e-3))
        return cls(rarity, basis * scales, vectors.mean(axis=0) * scales)

    @classmethod
    def imitating(cls, terms: Sparse, vectors: Floats) -> Projection:
        """Stands in for a text encoder that is not at hand: a term is the mean of the items that have it."""
        rarity, centre = rarities(terms), vectors.mean(axis=0)
        return cls(rarity, through(tf_idf(terms, rarity).transposed().normalised(), vectors - centre), centre * 0)

    def __call__(self, terms: Sparse) -> Floats:
        return through(tf_idf(terms, self.rarity), self.basis) - self.centre
