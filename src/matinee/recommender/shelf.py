"""Everything that follows from one catalogue, worked out when it is first needed."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.models import ContentRegression, Model, Popular
from matinee.pipeline.onboarding import Panel
from matinee.recommender.facets import Facets
from matinee.recommender.frames import Frames
from matinee.recommender.match import Matcher
from matinee.recommender.titles import Titles
from matinee.workers import Workers


class Shelf:
    """`data` and `model` are the trained ones, or those of an earlier shelf with more items."""

    def __init__(self, data: Dataset, model: Model, trained: Shelf | None = None) -> None:
        self.data, self.model, self._trained = data, model, trained
        self._suspects = (trained or self).model.suspects
        self.titles = Titles(data)
        self.frames = Frames(data, self.titles)
        self.facets = Facets(data, self.titles, len((trained or self).data.items))

    @property
    def kept(self) -> dict[str, Any]:
        """What takes a pass over the log to work out, and so is saved with the model."""
        return {"matcher": self.matcher, "popular": self.popular}

    def extended(self, data: Dataset) -> Shelf:
        trained = self._trained or self
        with Workers(1):
            return Shelf(data, trained.model.extended(data), trained)

    @cached_property
    def honest(self) -> Dataset:
        """The data without suspected fake accounts."""
        return self.data.without(self._suspects)

    @property
    def _sample(self) -> Dataset:
        """As `honest.sample()`, without a copy of a long log."""
        sample = self.data.sample()
        suspects = sample.users.find(self.data.users.names[self._suspects])
        return sample.without(suspects[suspects >= 0])

    @cached_property
    def matcher(self) -> Matcher:
        if self._trained is None:
            return Matcher.of(self.honest, self.model)
        matcher = self._trained.matcher
        return matcher._replace(biases=matcher.biases and matcher.biases.widened(len(self.data.items)))

    @cached_property
    def popular(self) -> Popular:
        if self._trained:
            return self._trained.popular.padded(len(self.data.items))
        return Popular(repeats=self.model.repeats).fit(self.honest, Workers(1))

    @cached_property
    def regression(self) -> ContentRegression:
        own = self.model
        if not self.data.feedback.rated:
            raise MatineeError(f"Preferences are in stars, and this log has {self.data.feedback.describe()}.")
        return own if isinstance(own, ContentRegression) else ContentRegression().fit(self._sample, Workers(1))

    @cached_property
    def panel(self) -> Panel:
        return Panel(self._sample)
