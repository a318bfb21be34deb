"""Approximate search over item vectors, by FAISS's inverted lists."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from matinee.extras import optional
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.picks import Picks

_RECALL = 0.975
_SAMPLE_A_CELL = 40


def _faiss() -> Any:
    """Callers bring their own threads, so FAISS gets one."""
    faiss = optional("faiss", "ann", "An approximate index")
    faiss.omp_set_num_threads(1)
    return faiss


class Cells(NamedTuple):
    """Each item lies in the cell of its nearest centre, and a query searches the `probes` most promising cells.

    Only this is saved. FAISS's own structure is filled from it and the vectors when it is first needed.
    """

    centres: Floats
    homes: Indices
    probes: int

    @classmethod
    def of(cls, vectors: Floats, queries: Floats, best: Indices, seed: int) -> Cells:
        """With as many probes as it takes to find nearly all of some real `queries`' `best` items."""
        count = max(1, min(int(2 * len(vectors) ** 0.5), len(vectors) // _SAMPLE_A_CELL))
        sizes = {"min_points_per_centroid": 1, "max_points_per_centroid": _SAMPLE_A_CELL}
        means = _faiss().Kmeans(vectors.shape[1], count, niter=8, seed=seed, **sizes)
        means.train(vectors)
        centres, homes = means.centroids, means.assign(vectors)[1].astype(np.int32)
        ranks = np.argsort(np.argsort(-(queries @ centres.T), axis=1), axis=1)
        needed = np.take_along_axis(ranks, homes[best], axis=1)[best >= 0]
        return cls(centres, homes, int(np.quantile(needed, _RECALL)) + 1 if len(needed) else count)

    def extended(self, vectors: Floats) -> Cells:
        """With a home for each of the `vectors` that came since."""
        gaps = np.vecdot(self.centres, self.centres) - 2 * vectors[len(self.homes) :] @ self.centres.T
        return self._replace(homes=np.append(self.homes, gaps.argmin(axis=1).astype(np.int32)))

    def filled(self, vectors: Floats) -> Any:
        faiss = _faiss()
        centres = faiss.IndexFlatIP(vectors.shape[1])
        centres.add(self.centres)
        index = faiss.IndexIVFFlat(centres, vectors.shape[1], len(self.centres), faiss.METRIC_INNER_PRODUCT)
        optional("faiss.contrib.ivf_tools", "ann", "").add_preassigned(index, vectors, self.homes.astype(np.int64))
        return index

    def search(self, index: Any, queries: Floats, n: int, allowed: Mask | None) -> Picks:
        faiss = _faiss()
        bits = None if allowed is None else np.packbits(allowed, bitorder="little")
        selector = None if bits is None else faiss.IDSelectorBitmap(bits)
        # A filter thins every cell, so more of them are needed to meet as many items.
        share = 1 if allowed is None else max(np.count_nonzero(allowed) / len(allowed), 1e-6)
        limits = faiss.SearchParametersIVF(nprobe=min(int(self.probes / share), len(self.centres)), sel=selector)
        scores, items = index.search(queries, n, params=limits)
        return Picks(items.astype(np.int32), np.where(items < 0, np.float32(np.nan), scores))
