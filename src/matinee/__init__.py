"""Matinee: from a log of ratings or plays to ranked recommendations.

data = matinee.read("ratings.csv", items="movies.csv")
model = matinee.train(data)
model.recommend(user=42)
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from matinee.errors import MatineeError

if TYPE_CHECKING:
    from matinee import models
    from matinee.cluster.connection import Cluster
    from matinee.data.dataset import Dataset
    from matinee.data.reading.log import read
    from matinee.data.summary import inspect
    from matinee.pipeline.auto import Auto
    from matinee.pipeline.blend import Ratings
    from matinee.pipeline.hybrids import Mixed, Switching, Weighted
    from matinee.pipeline.rules import Rules
    from matinee.recommender.api import audit, load, retrain, train
    from matinee.recommender.recommender import Recommender
    from matinee.report.evaluation import evaluate
    from matinee.report.tuning import tune
    from matinee.service.served import load_served

__version__ = "0.1.0"
__all__ = [
    "Auto",
    "Cluster",
    "Dataset",
    "MatineeError",
    "Mixed",
    "Ratings",
    "Recommender",
    "Rules",
    "Switching",
    "Weighted",
    "audit",
    "evaluate",
    "inspect",
    "load",
    "load_served",
    "models",
    "read",
    "retrain",
    "train",
    "tune",
]

# Imported on first use, so that `matinee --help` does not wait for NumPy and Numba.
_HOMES = {
    "Auto": "pipeline.auto",
    "Cluster": "cluster.connection",
    "Dataset": "data.dataset",
    "Mixed": "pipeline.hybrids",
    "Ratings": "pipeline.blend",
    "Rules": "pipeline.rules",
    "Switching": "pipeline.hybrids",
    "Weighted": "pipeline.hybrids",
    "evaluate": "report.evaluation",
    "tune": "report.tuning",
    "audit": "recommender.api",
    "Recommender": "recommender.recommender",
    "inspect": "data.summary",
    "load": "recommender.api",
    "load_served": "service.served",
    "read": "data.reading.log",
    "retrain": "recommender.api",
    "train": "recommender.api",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("matinee.models")
    if name in _HOMES:
        return getattr(import_module(f"matinee.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'matinee' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
