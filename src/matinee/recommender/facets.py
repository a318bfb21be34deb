"""Rules, which speak of columns and titles, as masks and matrices over a catalogue."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.kernels.arrange import Aims
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models import SVD
from matinee.models.descriptions import tf_idf
from matinee.models.profiles import directions
from matinee.pipeline import filters
from matinee.pipeline.rules import Rules
from matinee.pipeline.shaping import Shape
from matinee.recommender.titles import Titles

# At a diversity of 1: the price of likeness, in chances of a hit, and the share of slots drawn from the tail.
_VARIETY, _TAIL_SLOTS = 0.02, 0.07
_FIDELITY = 0.5
# The long tail is what remains without the most used items that together have this share of the events.
_HEAD_EVENTS = 0.8
_MOST_GENRES = 100


class Facets:
    """Items from number `trained` on were added after training."""

    def __init__(self, data: Dataset, titles: Titles, trained: int) -> None:
        self._data, self._titles, self._trained = data, titles, trained
        self.passing = lru_cache(64)(self._passing)
        self.groups = lru_cache(16)(self._groups)
        self._shape = lru_cache(64)(lambda text, leaning: self._resolve(Rules.model_validate_json(text), leaning))

    @cached_property
    def table(self) -> pl.DataFrame:
        return self._data.catalogue.with_columns(item=self._data.items.names, title=self._titles.names)

    def shape(self, rules: Rules, leaning: bool = False) -> Shape:
        """With `leaning`, the shape is ready for a lean that comes from the person and not from the rules."""
        return self._shape(rules.model_dump_json(), leaning)

    def _passing(self, expression: str) -> Mask:
        return self.table.select(filters.parse(expression, self.table.schema)).to_series().to_numpy()

    def listed(self, items: tuple[str, ...]) -> Mask:
        """An id that the model has never met is passed over, while a title that matches nothing is a mistake."""
        found = self._data.items.mask(items)
        for typed in items if "title" in self._data.catalogue else ():
            if typed not in self._data.items and not re.fullmatch(r"\S*\d\S*", typed):
                found[self._titles.find(typed)] = True
        return found

    def boosted(self, key: str) -> Mask:
        if key not in self._data.items and re.search(r"[<>=]| (in|contains) ", key):
            try:
                return self.passing(key)
            except MatineeError:
                if re.search("[<>=]", key):
                    raise
        return np.arange(len(self._data.items)) == self._titles.find(key)

    def _resolve(self, rules: Rules, leaning: bool) -> Shape:
        masks = [self.passing(rules.where)] if rules.where else []
        masks += [self.listed(rules.allow)] if rules.allow is not None else []
        masks += [~self.listed(rules.exclude)] if rules.exclude else []
        boosts = [self.boosted(key) * np.float32(np.log(factor)) for key, factor in rules.boost.items()]
        tail_share, new = max(rules.explore, rules.diversity * _TAIL_SLOTS), self._new(rules.new_titles)
        shaped = leaning or boosts or rules.cap or rules.calibrate or tail_share or new is not None
        return Shape(
            np.all(masks, axis=0) if masks else None,
            np.sum(boosts, axis=0) if boosts else None,
            self._aims(rules) if shaped else None,
            new,
            rules.new_titles,
            self._tail if tail_share else None,
            tail_share,
            rules.seed,
        )

    def _new(self, share: float | None) -> Mask | None:
        added = np.arange(len(self._data.items)) >= self._trained
        new = added if share is None else (self._data.audiences == 0) & (share > 0)
        return new if new.any() else None

    def _aims(self, rules: Rules) -> Aims:
        groups = none = Sparse.empty(len(self._data.items), 0)
        parts = [self.groups(filters.column_called(column, self.table.schema)) for column in rules.cap]
        if parts:
            groups = Sparse.stack([part.transposed() for part in parts]).transposed()
        limits = np.repeat(np.array(list(rules.cap.values()), np.int32), [part.width for part in parts])
        likeness, genres = self.likeness if rules.diversity else none, self._genres if rules.calibrate else none
        return Aims(groups, limits, likeness, _VARIETY * rules.diversity**4, genres, _FIDELITY * rules.calibrate**2)

    def _groups(self, column: str) -> Sparse:
        """Items by the values that they have in a column."""
        pairs = self.table[column].to_frame("value").with_row_index("row")
        pairs = (pairs.explode("value") if pairs["value"].dtype == pl.List else pairs).drop_nulls()
        codes = pairs["value"].rank("dense").to_numpy().astype(np.int32) - 1
        starts = offsets(np.bincount(pairs["row"].to_numpy(), minlength=len(self._data.items)))
        return Sparse(starts, codes, np.ones(len(codes), np.float32), int(codes.max(initial=-1)) + 1)

    @cached_property
    def genre_column(self) -> str | None:
        """The first column of a few broad categories."""
        lists = [column.name for column in self._data.catalogue if column.dtype == pl.List]
        broad = [name for name in lists if 1 < self.groups(name).width <= _MOST_GENRES]
        return min(broad, key=lambda name: not name.startswith(("genre", "categor")), default=None)

    @cached_property
    def _genres(self) -> Sparse:
        if self.genre_column is None:
            raise MatineeError(f"calibrate needs a catalogue column with up to {_MOST_GENRES} genres or categories.")
        return self.groups(self.genre_column).normalised()

    @cached_property
    def likeness(self) -> Sparse:
        """Rows of length one: the items' genres, or failing those, their place among the users' tastes."""
        if self.genre_column:
            genres = self.groups(self.genre_column)
            return tf_idf(genres, np.ones(genres.width, np.float32))
        if not len(self._data.events.items):
            return Sparse.empty(len(self._data.items), 0)
        vectors: Floats = SVD(factors=16, centre=False, index="exact").fit(self._data.sample()).embeddings()[:, 1:-1]
        return Sparse.from_dense(directions(vectors))

    @cached_property
    def newest(self) -> Mask:
        """The titles added since training, and the newest twentieth of the others, by year or else by first event."""
        data, dates = self._data, np.full(len(self._data.items), np.nan)
        if "year" in data.catalogue:
            dates = data.catalogue["year"].to_numpy()
        elif data.timed:
            dates = np.where(np.isfinite(data.debuts), data.debuts, np.nan)
        known = dates[~np.isnan(dates)]
        recent = dates >= np.quantile(known, 0.95) if len(known) and np.ptp(known) else False
        return (np.arange(len(data.items)) >= self._trained) | recent

    @cached_property
    def _tail(self) -> Indices:
        counts = self._data.audiences
        order = np.argsort(-counts, kind="stable").astype(np.int32)
        return order[np.cumsum(counts[order], dtype=np.float64).searchsorted(_HEAD_EVENTS * counts.sum()) :]
