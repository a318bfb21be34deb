"""Likes that came after training."""

from __future__ import annotations

from typing import NamedTuple

from matinee.kernels.types import Doubles, Indices, Mask


class Votes(NamedTuple):
    """In order of arrival, at most one for each user and item. `trusted` ones come from established accounts."""

    items: Indices
    times: Doubles
    trusted: Mask
