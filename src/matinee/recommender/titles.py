"""Finding items by what people call them."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from typing import Any

import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.ids import id_texts
from matinee.data.reading.attributes import YEAR_IN_TITLE
from matinee.data.reading.table import shown
from matinee.errors import MatineeError

_ARTICLES = "the|an|a|les|le|la|l|el|los|las|il|der|die|das"
_MOVED_ARTICLE = re.compile(rf", ({_ARTICLES})'?(?=\s*($|:))")
_LEADING_ARTICLE = re.compile(rf"^({_ARTICLES})[ ']+(?=\S)")
_BRACKETS = re.compile(r"\s*\((?:a\.k\.a\.? )?([^()]*)\)")
_WORD, _YEAR = re.compile(r"[^\W_]+"), re.compile(YEAR_IN_TITLE)
_NUMERALS = {"ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6", "vii": "7", "viii": "8", "ix": "9"}
_EPISODE = re.compile(r": (season|series|limited series|part|volume|chapter|book|collection|episode)\b.*", re.I)
_MAX_LENGTH = 500
_LISTED = 8


def _key(title: str) -> str:
    """A title without case, accents, punctuation or its article, wherever that stands."""
    plain = title.casefold().strip()
    if not plain.isascii():
        letters = unicodedata.normalize("NFKD", plain)
        plain = "".join(letter for letter in letters if not unicodedata.combining(letter)).replace("’", "'")  # noqa: RUF001
    moved = _MOVED_ARTICLE.sub("", plain)
    plain = moved if moved != plain else _LEADING_ARTICLE.sub("", plain)
    words = _WORD.findall(plain.replace("'", "").replace(".", "").replace("&", " and "))
    return " ".join(_NUMERALS.get(word, word) for word in words) or plain


def _split_year(title: str) -> tuple[str, int | None]:
    found = _YEAR.search(title)
    return (title[: found.start()], int(found[1])) if found and found.start() else (title, None)


class Titles:
    """An item without a title goes by its id."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @cached_property
    def names(self) -> pl.Series:
        ids, catalogue = self._data.items.names, self._data.catalogue
        return catalogue["title"].fill_null(ids) if "title" in catalogue else ids

    @cached_property
    def _years(self) -> list[float | None]:
        catalogue = self._data.catalogue
        return (
            catalogue["year"] if "year" in catalogue else self.names.str.extract(YEAR_IN_TITLE).cast(float)
        ).to_list()

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        """Items by their main title, and by other titles in brackets where no main title is the same."""
        main, other = defaultdict(list), defaultdict(list)
        for item, name in enumerate(self.names):
            title, _ = _split_year(name)
            main[_key(_BRACKETS.sub("", title) or title)].append(item)
            for alias in {title, *_BRACKETS.findall(title)} if "(" in title else ():
                other[_key(alias)].append(item)
        return {**other, **main}

    @cached_property
    def _table(self) -> pl.DataFrame:
        """`_by_key` for searching at once. Keys stand between spaces, which mark whole words."""
        pairs = [(f" {key} ", item) for key, items in self._by_key.items() for item in items]
        table = pl.DataFrame(pairs, {"key": pl.String, "item": pl.Int32}, orient="row")
        return table.with_columns(unpopularity=-self._data.audiences[table["item"].to_numpy()])

    def _holding(self, text: str) -> pl.DataFrame:
        return self._table.filter(pl.col("key").str.contains(text, literal=True))

    @cached_property
    def _by_imdb(self) -> dict[str, int]:
        catalogue, ids = self._data.catalogue, self._data.items.names
        if "imdb" in catalogue:
            numbers = catalogue["imdb"]
        elif ids.str.contains(r"^(tt)?\d{7,8}$").all() and ids.str.contains("^(tt|0)").any():
            numbers = ids.str.extract(r"^(?:tt)?0*(\d+)$")
        else:
            return {}
        return {number: item for item, number in enumerate(numbers) if number}

    def find(self, typed: str, guess: bool = True) -> int:
        """The item with this id, or failing that this title. Raises if there is none, or several.

        With `guess`, a part of a title or a near miss will do.
        """
        if typed in self._data.items:
            return int(self._data.items.find([typed])[0])
        # A title that is spelled just so needs no index, which takes seconds to make for a million.
        if len(spelled := (self.names == typed).arg_true()) == 1:
            return int(spelled[0])
        title, year = _split_year(typed[:_MAX_LENGTH])
        found = self._exact(title, year)
        if not found and (bare := re.fullmatch(r"(.+?),? (\d{4})", title.strip())):
            found = self._exact(bare[1], int(bare[2]))
        if guess and not _key(title).isdecimal():  # A mistyped number is another id, never a near miss.
            found = found or self._containing(title, year) or self._near(title, year)
        if len(found) > 1:
            found = [item for item in found if self.names[item].casefold() == typed.casefold()] or found
        if len(found) == 1:
            return found[0]
        if found:
            raise MatineeError(
                f"{shown(typed)} could be {self._listing(found)}. Give the full title and year, or the id."
            )
        close = (
            self._exact(title, None) or self._containing(title, None) or self._near(title, None, cutoff=70, margin=30)
        )
        hint = f" Did you mean {self._listing(close)}?" if close else ""
        raise MatineeError(f"No item has the id or title {shown(typed)}.{hint}")

    def search(self, typed: str, n: int) -> list[int]:
        """For a search box: titles that begin with the text, then those that hold it, or else near misses."""
        key = _key(typed[:_MAX_LENGTH])
        found = self._holding(f" {key}")
        order = (pl.col("key") != f" {key} ", ~pl.col("key").str.starts_with(f" {key}"), "unpopularity")
        ranked = found.sort(*order, maintain_order=True)["item"].unique(maintain_order=True).head(n).to_list()
        exact = [int(self._data.items.find([typed])[0])] if typed in self._data.items else []
        return list(dict.fromkeys(exact + (ranked or self._near(typed[:_MAX_LENGTH], None, cutoff=70, margin=30))))[:n]

    def find_all(self, typed: Any) -> list[int]:
        return [self.find(text) for text in id_texts(typed)]

    def match(self, item: str | None, imdb: str | None, title: str | None, year: int | None) -> int:
        """The item that a row of an export stands for, or -1. Nobody checks each match, so doubt means none."""
        if item is not None and item in self._data.items:
            return int(self._data.items.find([item])[0])
        if imdb in self._by_imdb:
            return self._by_imdb[imdb]
        title, own_year = _split_year((title or item or "")[:_MAX_LENGTH])
        year = year or own_year
        found = self._exact(title, year) or self._exact(_EPISODE.sub("", title), year)
        if not found and year:
            found = self._near(title, year, cutoff=90)
        if imdb and self._by_imdb:  # The same title under another IMDb id is another film.
            linked = set(self._by_imdb.values()) if found else set()
            found = [each for each in found if each not in linked]
        return found[0] if len(found) == 1 else -1

    def _of_year(self, items: list[int], year: int | None) -> list[int]:
        """Sources often differ by a year, between a festival and the release."""
        if year is None:
            return items
        gaps = {item: abs((self._years[item] or year + 1) - year) for item in items}
        return [item for item, gap in gaps.items() if gap <= min(1, *gaps.values())]

    def _exact(self, title: str, year: int | None) -> list[int]:
        return self._of_year(self._by_key.get(_key(title), []), year)

    def _containing(self, title: str, year: int | None) -> list[int]:
        key = _key(title)
        return [] if key in self._by_key else self._of_year(self._holding(f" {key} ")["item"].to_list(), year)

    def _near(self, title: str, year: int | None, cutoff: int = 80, margin: int = 4) -> list[int]:
        """The titles within a few typos. A sequel's number is never a typo."""
        from rapidfuzz import distance, process

        key = _key(title)
        scorer = distance.OSA.normalized_similarity
        close = process.extract(key, list(self._by_key), scorer=scorer, score_cutoff=cutoff / 100 - 1e-6, limit=20)
        scores = {
            item: score
            for other, score, _ in close
            if re.findall(r"\d+", other) == re.findall(r"\d+", key)
            for item in self._of_year(self._by_key[other], year)
        }
        return [item for item, score in scores.items() if score >= max(scores.values()) - margin / 100]

    def _listing(self, items: list[int]) -> str:
        def label(item: int) -> str:
            name, year = self.names[item], self._years[item]
            dated = f"{name} ({year:.0f})" if year and not _split_year(name)[1] else name
            return f"{dated} [id {self._data.items[item]}]"

        more = f"; and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
        return "; ".join(map(label, items[:_LISTED])) + more
