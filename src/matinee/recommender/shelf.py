"""Everything that follows from one catalogue, worked out when it is first needed."""

from __future__ import annotations

from functools import cached_property

from matinee.data.dataset import Dataset
from matinee.models import ContentRegression, Model, Popular
from matinee.pipeline.audit import without
from matinee.pipeline.onboarding import Panel
from matinee.recommender.facets import Facets
from matinee.recommender.frames import Frames
from matinee.recommender.match import Matcher
from matinee.recommender.titles import Titles
from matinee.workers import Workers


class Shelf:
    """`data` and `model` are the trained ones, or those of an earlier shelf with more items."""

    def __init__(
        self, data: Dataset, model: Model, matcher: Matcher | None = None, trained: Shelf | None = None
    ) -> None:
        self.data, self.model, self._given, self._trained = data, model, matcher, trained
        self._suspects = (trained or self).model.suspects
        self.titles = Titles(data)
        self.frames = Frames(data, self.titles)
        self.facets = Facets(data, self.titles, len((trained or self).data.items))

    def extended(self, data: Dataset) -> Shelf:
        trained = self._trained or self
        with Workers(1):
            return Shelf(data, trained.model.extended(data), None, trained)

    @cached_property
    def honest(self) -> Dataset:
        """The data without suspected fake accounts."""
        return without(self.data, self._suspects)

    @cached_property
    def matcher(self) -> Matcher:
        if self._trained is None:
            return self._given or Matcher.of(self.honest, self.model)
        matcher = self._trained.matcher
        return matcher._replace(biases=matcher.biases and matcher.biases.widened(len(self.data.items)))

    @cached_property
    def popular(self) -> Popular:
        return Popular(repeats=self.model.repeats).fit(self.honest, Workers(1))

    @cached_property
    def regression(self) -> ContentRegression:
        own = self.model
        return own if isinstance(own, ContentRegression) else ContentRegression().fit(self.honest, Workers(1))

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.honest)
