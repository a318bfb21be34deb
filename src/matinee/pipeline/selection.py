"""What each source adds on validation data, and which can go."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.kernels.types import Mask
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.visits import Visits, deaf_to
from matinee.workers import Workers

# A source adds nothing if the loss rises by less than this share without its scores...
_LEAST_GAIN = 0.0005
# ...for as long as the sources dropped take no more than this share of the candidates' hits with them.
_MOST_HITS_LOST = 0.015


class Contribution(NamedTuple):
    """One source's part, on held-out visits."""

    source: str
    alone: float
    """NDCG@10 of its own order."""
    recall: float
    """The share of the wanted items that it proposed."""
    gain: float
    """The share by which the ranker's loss rises without its scores."""
    kept: bool


def contributions(
    ranker: Ranker, check: Visits, names: list[str], essential: Mask, workers: Workers
) -> list[Contribution]:
    count, examples, hits = len(names), check.examples(), check.hits
    units, loss = np.eye(count, dtype=np.float32), examples.loss(ranker.score(examples.features))[0]

    def measure(at: int) -> tuple[float, float, float]:
        without = sum(part.loss(ranker.score(deaf_to(part, at, count)))[0] for part in examples.blocks(100))
        recall = (hits & check.proposed_by(units[at] > 0)).sum() / len(check.wanted.indices)
        return check.quality(Ranker.linear(units[at])), float(recall), (without - loss) / max(loss, 1e-9)

    figures = workers.map(measure, range(count))
    alone, _, gains = np.array(figures).T
    kept = np.ones(count, np.bool_)
    for at in np.argsort(gains, kind="stable"):
        if gains[at] < _LEAST_GAIN and not essential[at] and at != alone.argmax():
            kept[at] = False
            kept[at] = (hits & ~check.proposed_by(kept)).sum() > _MOST_HITS_LOST * hits.sum()
    return [Contribution(name, *own, bool(keep)) for name, own, keep in zip(names, figures, kept, strict=True)]
