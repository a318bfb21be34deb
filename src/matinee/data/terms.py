"""Attribute tables as sparse matrices of terms."""

from __future__ import annotations

import numpy as np
import polars as pl

from matinee.kernels.types import Sparse, offsets

# These identify or picture an item, and say nothing about it.
NOT_DESCRIPTIVE = ("image", "imdb")
_BANDS = 8


def words_of(text: pl.Series) -> pl.Series:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = text.str.to_lowercase().str.extract_all(r"\p{L}[\p{L}\p{M}\p{N}]+")
    return words.list.filter(~pl.element().is_in(sorted(ENGLISH_STOP_WORDS)))


def _bands(numbers: pl.Series) -> pl.Series:
    """Numbers as categories: themselves where few differ, otherwise one of a few equally full bands."""

    def text(values: pl.Expr) -> pl.Expr:
        return values.cast(pl.String).str.strip_suffix(".0")

    value = pl.col("value")
    label = text(value)
    if numbers.n_unique() > 4 * _BANDS:
        band = (value.rank("min") - 1) * _BANDS // value.count()
        label = pl.concat_str(text(value.min().over(band)), pl.lit(" to "), text(value.max().over(band)))
    return numbers.to_frame("value").select(pl.concat_list(f"{numbers.name} " + label)).to_series()


def _terms(column: pl.Series) -> pl.DataFrame:
    if column.dtype == pl.String:
        terms = words_of(column)
    elif column.dtype.is_numeric():
        terms = _bands(column)
    else:
        terms = column.list.eval(pl.element().str.to_lowercase())
    pairs = terms.to_frame("term").with_row_index("row").explode("term").drop_nulls().unique()
    return pairs.with_columns(column=pl.lit(column.name), word=column.dtype == pl.String)


def term_matrix(table: pl.DataFrame, height: int, min_rows: int) -> tuple[Sparse, pl.DataFrame]:
    """Rows by the terms that at least `min_rows` of them share: categories whole, text word by word.

    A term counts once, and each column's terms have length one together, so a long synopsis cannot
    drown the genres. The frame gives each term's `column`, the `term`, and whether it is a `word` of text.
    """
    parts = [_terms(column) for column in table.drop(NOT_DESCRIPTIVE, strict=False)]
    if not parts:
        return Sparse.empty(height, 0), pl.DataFrame(schema={"column": str, "term": str, "word": bool})
    pairs = pl.concat(parts).with_columns(value=1 / pl.len().over("row", "column").sqrt())
    pairs = pairs.filter(pl.len().over("column", "term") >= min_rows)
    vocabulary = pairs.select("column", "term", "word").unique().sort("column", "term")
    pairs = pairs.join(vocabulary.with_row_index(), on=["column", "term"]).sort("row", "index")
    starts = offsets(np.bincount(pairs["row"].to_numpy(), minlength=height))
    indices, values = pairs["index"].to_numpy().astype(np.int32), pairs["value"].to_numpy().astype(np.float32)
    return Sparse(starts, indices, values, len(vocabulary)), vocabulary


def trait_matrix(people: pl.DataFrame, height: int) -> tuple[Sparse, pl.DataFrame]:
    """Users by attribute values. A value that few share, such as a postcode, says nothing about taste."""
    return term_matrix(people, height, min_rows=max(5, height // 200))
