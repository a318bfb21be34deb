"""The rows of a home page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matinee.kernels.types import Mask
from matinee.models import Model
from matinee.models.history import times
from matinee.models.picks import Picks, Reasons
from matinee.pipeline.rules import Rules
from matinee.pipeline.shaping import Lister, Shape
from matinee.recommender import bulk
from matinee.recommender.request import Request

_BECAUSE_ROWS = 2


class Row(NamedTuple):
    kind: str
    title: str
    picks: Picks
    reasons: Reasons


def rows(request: Request, trending: Model, n: int, rules: Rules) -> Iterator[Row]:
    """No item stands in two rows. A row with nothing to show is left out."""
    shape, query, (shelf, model, _) = request.shape(rules), request.query, request.present
    free = np.ones(len(shelf.data.items), np.bool_) if shape.allowed is None else shape.allowed.copy()
    if not model.repeating(query):
        free[query.history.items] = False
    for row in _rows(request, trending, n, shape, free):
        if len(items := row.picks.items[row.picks.items >= 0]):
            free[items] = False
            yield row


def _rows(request: Request, trending: Model, n: int, shape: Shape, free: Mask) -> Iterator[Row]:
    """`free` shrinks between rows."""
    present, query = request.present, request.query
    shelf, history = present.shelf, query.history

    def listed(kind: str, title: str, lister: Lister, allowed: Mask) -> Row:
        own = shape if kind == "top" else shape._replace(new=None, tail=None)
        picks = lister.lists(query, n, own._replace(allowed=allowed.copy()))
        return Row(kind, title, picks, lister.reasons(query, picks))

    yield listed("top", "Top picks for you" if len(history.items) else "Good places to start", present.lister, free)
    for event in np.flatnonzero(history.liked)[::-1][:_BECAUSE_ROWS]:
        picks = bulk.similar(present, history.items[event : event + 1], n, free)._replace(notes=None)
        reasons = Reasons.of(history, picks.items, None, "", "similar")._replace(
            events=np.full(picks.items.shape, event)
        )
        yield Row("because", shelf.frames.because(history, int(event)), picks, reasons)
    yield listed("trending", "Trending now", Lister(trending, shelf.popular), free)
    yield listed("new", "New", present.lister, free & shelf.facets.newest)
    if history.liked.any():
        yield listed("different", "Something different", present.lister, free & _unlike(request))


def _unlike(request: Request) -> Mask:
    """The third of the catalogue that is least like what the person has liked."""
    likeness, history = request.present.shelf.facets.likeness, request.query.history
    profile = times(history.matrix(history.liked), likeness)[0]
    alike = likeness.with_values(likeness.values * profile[likeness.indices]).row_sums()
    return alike <= np.quantile(alike, 1 / 3)
