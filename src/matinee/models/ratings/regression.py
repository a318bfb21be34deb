"""Each user's taste as a weight for each attribute."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats
from matinee.models.base import Ranges
from matinee.models.descriptions import require_catalogue
from matinee.models.ratings.biases import USER_PRIOR, Biases
from matinee.models.ratings.factors import FactorModel
from matinee.workers import Workers


class ContentRegression(FactorModel):
    """Each user's ratings regressed on the items' attributes, which gives a taste that can be read.

    A weight is the stars that an attribute adds for this user. A survey of tastes can stand in for ratings.
    """

    name: ClassVar[str] = "content-regression"
    ranges: ClassVar[Ranges] = {"attributes": (10, 200), "regularisation": (1.0, 200.0)}
    appeal: ClassVar[str] = "Has what you rate highly"

    attributes: int = Field(60, ge=1, le=500, description="Use this many of the commonest attributes.")
    regularisation: float = Field(20.0, gt=0, description="Penalty on the weights' squares.")
    item_bias: bool = Field(True, description="Start from how well everyone rates the item.")

    _terms: list[int]
    _names: list[str]

    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        require_catalogue(self.name, data)
        terms = data.terms
        # Whole categories, such as genres, come before single words of a title or a synopsis.
        ranked = data.vocabulary.with_row_index().with_columns(items=np.bincount(terms.indices))
        chosen = ranked.sort("word", -pl.col("items"), "index").head(self.attributes)
        term = pl.col("term")
        labels = pl.when(pl.col("word") | term.is_duplicated()).then(pl.col("column") + ": " + term).otherwise(term)
        self._terms, self._names = chosen["index"].to_list(), chosen.select(labels).to_series().to_list()
        biases = Biases.of(data.histories).items * np.float32(self.item_bias / self._spread)
        items = np.column_stack([biases, terms.to_scipy()[:, self._terms].toarray() > 0])
        return np.empty((0, items.shape[1]), np.float32), items

    def _ridges(self, counts: Floats) -> NDArray[Any]:
        return np.array([USER_PRIOR, *[self.regularisation] * len(self._terms)])

    def _priors(self, queries: Queries) -> Floats:
        priors = super()._priors(queries)
        for term, taste in queries.tastes.items():
            if term in self._terms:
                priors[:, 1 + self._terms.index(term)] = taste
        return priors

    def _rows(self, queries: Queries) -> Floats:
        return self._fold_in(queries)

    def preferences(self, query: Queries) -> dict[str, float]:
        """The stars that each attribute adds for one person."""
        return dict(zip(self._names, self._embed(query)[0, 1:-1].tolist(), strict=True))
