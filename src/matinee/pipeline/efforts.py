"""How much work goes into the ranker: which hold-outs it learns from, and how many rankers are averaged."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matinee.data.dataset import Dataset
from matinee.validation.trials import Splitter, Trial

_FEWEST_VISITS = 2000


class Effort(NamedTuple):
    """About how many held-out `visits` a ranker learns from, and the most `trees` that it may have."""

    visits: int
    trees: int
    short_log: int = 500_000
    """A log with fewer events gets more hold-outs, since each yields few visits and costs little."""
    visits_an_event: float = 100
    """Beyond the fewest that are of use, a log gets no more visits than this for each of its events."""
    drops: bool = False
    """Leave out the sources that add nothing, and learn again without them."""
    thorough: bool = False
    """Also hold out more parts of a short log, and average several rankers."""

    def misses(self, visits: int) -> int:
        """Each visit's hits are ranked against about this many other candidates. Few visits can afford more."""
        return min(max(300_000 * self.thorough // max(visits, 1), 36), 100)

    def trials(self, data: Dataset) -> list[Callable[[Splitter], Trial]]:
        last, replay, short = Splitter.last_events, Splitter.replay, data.size < self.short_log
        visits = min(self.visits, max(int(self.visits_an_event * data.size), _FEWEST_VISITS))
        if not data.timed:
            rounds = (10 if self.thorough else 5) if short else 2
            return [
                *[partial(last, visits=visits * 8 // 10 // rounds, depth=5)] * rounds,
                partial(replay, visits=min(visits // 10, len(data.users)), share=0.85),
            ]
        step = 3 if self.thorough else 5
        if not short:
            return [
                partial(last, visits=visits * 6 // 10, depth=14 if self.thorough else 10, step=step),
                partial(replay, visits=visits * 4 // 10, share=0.85),
            ]
        parts: list[tuple[Any, int, dict[str, float]]] = [
            (last, 4, {"depth": 10}),
            (replay, 5, {"share": 0.85}),
            (last, 5, {"depth": 5}),
        ]
        parts += [(last, 6, {"depth": 15, "skip": 10}), (replay, 6, {"share": 0.7})]
        if self.thorough:
            parts += [(last, 8, {"depth": 15, "skip": 25}), *((replay, 8, {"share": at}) for at in (0.78, 0.9, 0.95))]
        return [
            partial(make, visits=visits // part, **own, **({"step": step} if make is last else {}))
            for make, part, own in parts
        ]


EFFORTS = {
    "quick": Effort(5_000, 40, short_log=30_000, visits_an_event=0.02),
    "standard": Effort(20_000, 250, drops=True),
    "best": Effort(60_000, 600, thorough=True),
}
