"""A short, deterministic search over the settings that matter most."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from matinee.models.base import Model
from matinee.validation.measures import trial_ndcg
from matinee.validation.trials import Trial
from matinee.workers import Workers


def climb(model: Model, ladders: Mapping[str, Sequence[Any]], trial: Trial, workers: Workers) -> Model:
    """The best model found by walking along each setting's ladder while quality rises, fitted on the trial.

    Each ladder holds the model's own value, and the walk starts there.
    """

    def quality(candidate: Model) -> float:
        return float(trial_ndcg(candidate.fit(trial.data, workers), trial, workers).mean())

    best = quality(model)
    for setting, ladder in ladders.items():
        start = ladder.index(getattr(model, setting))
        for direction in (ladder[start + 1 :], ladder[:start][::-1]):
            for value in direction:
                challenger = model.using(**{setting: value})
                if (score := quality(challenger)) <= best:
                    break
                model, best = challenger, score
            if getattr(model, setting) != ladder[start]:
                break
    return model
