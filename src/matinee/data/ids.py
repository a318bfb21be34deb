"""Outside ids to dense integers and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from matinee.kernels.types import Indices, Mask


def id_text(value: Any) -> str:
    """Ids are text, so 7, 7.0 and "7" are one id."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def id_texts(values: Any) -> list[str]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return [] if values is None else [id_text(value) for value in (values if several else [values])]


class Ids:
    """An immutable list of distinct text ids. An id's index is its place in the list."""

    def __init__(self, names: pl.Series) -> None:
        self.names = names.cast(pl.String).rechunk()

    @classmethod
    def collect(cls, *columns: pl.Series) -> Ids:
        """The distinct ids in some columns, shortest first, so that numbers stand in their usual order."""
        names = pl.concat([column.unique().cast(pl.String).alias("id") for column in columns]).unique().to_frame()
        return cls(names.sort(pl.col("id").str.len_bytes(), "id").to_series())

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> str:
        return self.names[int(index)]

    def __contains__(self, name: str) -> bool:
        return name in self._index

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names.to_list())}

    @cached_property
    def _kind(self) -> pl.Enum:
        return pl.Enum(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.names,)

    def mask(self, names: Iterable[str]) -> Mask:
        """Which ids are among the `names`."""
        found = np.zeros(len(self) + 1, np.bool_)
        found[self.find(list(names))] = True
        return found[:-1]

    def find(self, names: Sequence[str] | pl.Series) -> Indices:
        """The index of each name, or -1 for an unknown one."""
        if not isinstance(names, pl.Series):
            return np.array([self._index.get(name, -1) for name in names], np.int32)
        found = names.cast(pl.String).cast(self._kind, strict=False).to_physical()
        return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
