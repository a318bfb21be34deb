"""Expressions such as `genres = Comedy and year in 1990..1999`, parsed into Polars ones and never run as code."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

import polars as pl

from matinee.data.reading.table import shown
from matinee.errors import MatineeError

MAX_LENGTH, MAX_DEPTH = 4000, 20

_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|[<>!=]=|\.\.|[<>=(),]|(?:[^\s<>=(),!."]|\.(?!\.)|!(?!=))+)""")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS = {*_COMPARISONS, "=", "==", "!=", "in", "not", "contains"}
_ENDS = {"and", "or", ")", ",", "..", "", *_COMPARISONS, "=", "==", "!=", "("}


def column_called(name: str, schema: pl.Schema) -> str:
    """In any letter case, singular or plural."""
    typed = name.strip().lower()
    for column in (typed, f"{typed}s", typed.removesuffix("s"), {"id": "item"}.get(typed)):
        if column in schema:
            return str(column)
    raise MatineeError(f"The catalogue has no column {shown(name)}. It has: {', '.join(schema)}.")


def parse(text: str, schema: pl.Schema) -> pl.Expr:
    """Text is compared in any letter case, and a list matches if one of its entries does."""
    if len(text) > MAX_LENGTH:
        raise MatineeError(
            f"A filter may have {MAX_LENGTH:,} characters. For long lists of items, use allow or exclude."
        )
    parser = _Parser(text, schema)
    found = parser.either(0)
    parser.expect("")
    return found


class _Parser:
    def __init__(self, text: str, schema: pl.Schema) -> None:
        self._text, self._schema, self._tokens = text, schema, ["", *reversed(_TOKEN.findall(text))]
        if _TOKEN.sub("", text).strip():
            raise self._error("a quote is not closed")

    def _error(self, problem: str) -> MatineeError:
        example = "genres = Comedy and year >= 1990"
        return MatineeError(f"The filter {shown(self._text)} cannot be read: {problem}. One that can: {example}")

    def _accept(self, *words: str) -> str | None:
        if self._tokens[-1].lower() not in words:
            return None
        return self._tokens.pop().lower() if self._tokens[-1] else ""

    def expect(self, word: str) -> None:
        if self._accept(word) is None:
            found = shown(self._tokens[-1]) if self._tokens[-1] else "the end"
            raise self._error(
                f"{shown(word)} should come before {found}"
                if word
                else f"{found} is out of place. Join tests with and, or"
            )

    def _series(self, read: Callable[[], pl.Expr], word: str) -> list[pl.Expr]:
        parts = [read()]
        while self._accept(word):
            parts.append(read())
        return parts

    def either(self, depth: int) -> pl.Expr:
        return pl.any_horizontal(
            self._series(lambda: pl.all_horizontal(self._series(lambda: self._one(depth), "and")), "or")
        )

    def _one(self, depth: int) -> pl.Expr:
        if depth > MAX_DEPTH:
            raise self._error(f"it nests more than {MAX_DEPTH} deep")
        if self._accept("not"):
            return ~self._one(depth + 1)
        if self._accept("("):
            inner = self.either(depth + 1)
            self.expect(")")
            return inner
        column = column_called(self._words(_OPERATORS | _ENDS, "a column"), self._schema)
        negated, sign = self._accept("not"), self._accept(*_OPERATORS - {"not"})
        if sign is None:
            raise self._error(f"{shown(column)} needs =, !=, <, <=, >, >=, in or contains after it")
        test = self._test(column, sign).fill_null(False)
        return ~test if bool(negated) != (sign == "!=") else test

    def _words(self, ends: set[str], what: str) -> str:
        words = []
        while self._tokens[-1].lower() not in ends:
            word = self._tokens.pop()
            words.append(word[1:-1] if len(word) > 1 and word[0] == word[-1] in "\"'" else word)
        if not words:
            raise self._error(f"{what} is missing")
        return " ".join(words)

    def _number(self, column: str) -> float:
        typed = self._words(_ENDS, "a number")
        if not self._schema[column].is_numeric():
            raise self._error(f"{shown(column)} holds no numbers")
        try:
            return float(typed)
        except ValueError:
            raise self._error(f"{shown(column)} holds numbers, and {shown(typed)} is none") from None

    def _test(self, column: str, sign: str) -> pl.Expr:
        cells, kind = pl.nth(list(self._schema).index(column)), self._schema[column]
        if sign in _COMPARISONS:
            return _COMPARISONS[sign](cells, self._number(column))
        listing = sign == "in" and self._accept("(")
        if sign == "in" and not listing:
            low = self._number(column)
            self.expect("..")
            return cells.is_between(low, self._number(column))
        values = [self._value(column)]
        while listing and self._accept(","):
            values.append(self._value(column))
        if listing:
            self.expect(")")
        if kind.is_numeric() or column == "item":
            return cells.is_in(values)

        def matches(text: pl.Expr) -> pl.Expr:
            lower, wanted = text.str.to_lowercase(), [str(value).lower() for value in values]
            return lower.str.contains(wanted[0], literal=True) if sign == "contains" else lower.is_in(wanted)

        return cells.list.eval(matches(pl.element())).list.any() if kind == pl.List else matches(cells)

    def _value(self, column: str) -> float | str:
        return self._number(column) if self._schema[column].is_numeric() else self._words(_ENDS, "a value")
