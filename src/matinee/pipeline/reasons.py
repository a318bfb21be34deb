"""What drove the ranker's picks: first which sources, then which events within those."""

from __future__ import annotations

import numpy as np

from matinee.data.queries import Queries
from matinee.kernels import credit
from matinee.kernels.candidates import MISSING
from matinee.kernels.types import Floats, Indices
from matinee.models.picks import Reasons
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.stage import Features, Stage

# A source is asked for its events when it lifts some pick by this share of the most that any does.
_NOTABLE = 0.4


def lifts_of(ranker: Ranker, features: Features, columns: Indices) -> Floats:
    """Sources by queries by picks: how far a pick would fall if that source found it merely average."""
    count = len(features.means)
    altered = np.repeat(features.values[:, None, columns], count + 1, axis=1)
    sources = np.arange(count)
    altered[sources, sources] = 0
    altered[count + sources, sources] = features.means[:, :, None]
    scores = ranker.score(altered.reshape(len(altered), -1)).reshape(count + 1, *columns.shape)
    # A source can take credit only for an item that it has an opinion on.
    return np.where(features.values[count : 2 * count, columns] > MISSING, scores[-1] - scores[:-1], -np.inf)


def explain(
    stage: Stage, ranker: Ranker, queries: Queries, features: Features, picks: Indices, columns: Indices
) -> Reasons:
    history = queries.history
    if not features.values.size:
        return Reasons.of(history, picks, None, "", "")
    lifts = lifts_of(ranker, features, columns)
    appeals = np.array([source.model.appeal for source in stage.sources], object)
    personal = np.array([source.model.cites_events for source in stage.sources])
    own, general = lifts[personal].clip(0), lifts[~personal]
    # The history gets the credit when its sources together do at least half as much as any general one.
    own *= (2 * own.sum(axis=0) >= general.max(axis=0, initial=0)) & (own >= _NOTABLE * own.max(axis=0, initial=0))
    terms = np.zeros((len(history.items), picks.shape[1]), np.float32)
    for weights, at in zip(own, np.flatnonzero(personal), strict=True):
        if weights.any():
            asked = np.where(weights > 0, picks, np.int32(-1))
            shares = stage.sources[at].model.contributions(queries, asked)
            credit.add_shares(history.indptr, shares, weights, terms)
    names, leading = np.array([source.name for source in stage.sources], object), lifts.argmax(axis=0)
    return Reasons.of(history, picks, terms, appeals[leading], names[leading])
