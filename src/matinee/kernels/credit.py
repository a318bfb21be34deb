"""Sharing out the credit for picks among history events. `terms` has a row per event and a column per pick."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Floats, Indices, Mask, Offsets, kernel


@kernel
def add_shares(indptr: Offsets, terms: Floats, weights: Floats, total: Floats) -> None:
    """Add `terms` to `total`, scaled so that each pick's positive ones sum to its weight."""
    for query in range(len(weights)):
        for pick in range(weights.shape[1]):
            if weights[query, pick] > 0:
                positive = 0.0
                for event in range(indptr[query], indptr[query + 1]):
                    positive += max(terms[event, pick], 0)
                for event in range(indptr[query], indptr[query + 1] if positive > 0 else 0):
                    total[event, pick] += terms[event, pick] * weights[query, pick] / positive


@kernel
def strongest(indptr: Offsets, items: Indices, liked: Mask, terms: Floats, picks: Indices) -> Offsets:
    """The event that adds most to each pick, or -1. A disliked one must add four times as much to be named."""
    events = np.empty(picks.shape, np.int64)
    for query in range(len(picks)):
        for pick in range(picks.shape[1]):
            best, events[query, pick] = 0.0, -1
            for event in range(indptr[query], indptr[query + 1]):
                value = terms[event, pick] * (1.0 if liked[event] else 0.25)
                if value > best and items[event] != picks[query, pick]:
                    best, events[query, pick] = value, event
    return events
