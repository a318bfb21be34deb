"""Attribute tables as sparse matrices of terms."""

from __future__ import annotations

import numpy as np
import polars as pl

from matinee.kernels.sparse import Sparse, offsets

# These identify or picture an item, and say nothing about it.
NOT_DESCRIPTIVE = ("image", "imdb")
_BANDS = 8


def words_of(text: pl.Series) -> pl.Series:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = text.str.to_lowercase().str.extract_all(r"\p{L}[\p{L}\p{M}\p{N}]+")
    return words.list.filter(~pl.element().is_in(sorted(ENGLISH_STOP_WORDS)))


def _bands(numbers: pl.Series, known: pl.Series) -> pl.Series:
    """Numbers as categories: themselves where few `known` ones differ, otherwise one of a few equally full bands."""
    ordered = known.drop_nulls().sort().to_frame("value")
    value, few = pl.col("value"), known.n_unique() <= 4 * _BANDS
    band = value if few else (value.rank("min") - 1) * _BANDS // value.count()
    bands = ordered.group_by(band.alias("band"), maintain_order=True).agg(low=value.min(), high=value.max())
    low, high = (bands[edge].cast(pl.String).str.strip_suffix(".0") for edge in ("low", "high"))
    labels = f"{numbers.name} " + (low if few else low + " to " + high)
    places = (bands["low"].search_sorted(numbers, "right").cast(pl.Int64) - 1).clip(0).set(numbers.is_null(), None)
    return pl.select(pl.concat_list(labels.gather(places))).to_series()


def _pairs(table: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    parts = [pl.DataFrame(schema={"row": pl.UInt32, "term": str, "column": str, "word": bool})]
    for column in table.drop(NOT_DESCRIPTIVE, strict=False):
        if column.dtype == pl.String:
            terms = words_of(column)
        elif column.dtype.is_numeric():
            terms = _bands(column, known[column.name])
        else:
            terms = column.list.eval(pl.element().str.to_lowercase())
        pairs = terms.to_frame("term").with_row_index("row").explode("term").drop_nulls().unique()
        parts.append(pairs.with_columns(column=pl.lit(column.name), word=column.dtype == pl.String))
    return pl.concat(parts).with_columns(value=1 / pl.len().over("row", "column").sqrt())


def _matrix(pairs: pl.DataFrame, height: int, vocabulary: pl.DataFrame) -> Sparse:
    pairs = pairs.join(vocabulary.with_row_index(), on=["column", "term"]).sort("row", "index")
    starts = offsets(np.bincount(pairs["row"].to_numpy(), minlength=height))
    indices, values = pairs["index"].to_numpy().astype(np.int32), pairs["value"].to_numpy().astype(np.float32)
    return Sparse(starts, indices, values, len(vocabulary))


def term_matrix(table: pl.DataFrame, height: int, min_rows: int) -> tuple[Sparse, pl.DataFrame]:
    """Rows by the terms that at least `min_rows` of them share: categories whole, text word by word.

    A term counts once, and each column's terms have length one together, so a long synopsis cannot
    drown the genres. The frame gives each term's `column`, the `term`, and whether it is a `word` of text.
    """
    pairs = _pairs(table, table).filter(pl.len().over("column", "term") >= min_rows)
    vocabulary = pairs.select("column", "term", "word").unique().sort("column", "term")
    return _matrix(pairs, height, vocabulary), vocabulary


def terms_like(rows: pl.DataFrame, known: pl.DataFrame, vocabulary: pl.DataFrame) -> Sparse:
    """The terms of further `rows`, in the `vocabulary` that was made from the table `known`."""
    shared = [column for column in rows if known.schema.get(column.name) == column.dtype]
    return _matrix(_pairs(pl.DataFrame(shared), known), rows.height, vocabulary)


def trait_matrix(people: pl.DataFrame, height: int) -> tuple[Sparse, pl.DataFrame]:
    """Users by attribute values. A value that few share, such as a postcode, says nothing about taste."""
    return term_matrix(people, height, min_rows=max(5, height // 200))
