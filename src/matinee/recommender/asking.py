"""One person's request, from an id, some titles or an export, as a query."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.feedback import LIKED_SHARE, Feedback
from matinee.data.queries import Queries
from matinee.data.reading.requests import Diary
from matinee.data.reading.table import shown
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles, Indices
from matinee.recommender.titles import Titles

Moment = date | str | float | None


class History(NamedTuple):
    """One person's events, matched to a model's items. A time that is not known is NaN."""

    items: Indices
    values: Doubles
    times: Doubles
    unmatched: tuple[str, ...] = ()
    """The rows that matched no item, or several, as they were written."""

    @classmethod
    def of(cls, items: list[int], value: float) -> History:
        return cls(np.sort(np.array(items, np.int32)), np.full(len(items), value), np.full(len(items), np.nan))


def seconds(moment: Moment) -> float:
    """Since 1970, or NaN for no moment. A time without a zone is in UTC."""
    if moment is None:
        return np.nan
    try:
        if isinstance(moment, date) or (isinstance(moment, str) and "-" in moment[1:]):
            given = datetime.fromisoformat(str(moment))
            return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
        return float(moment)
    except (TypeError, ValueError):
        raise MatineeError(
            f"at takes a time such as 2026-01-31T20:00 or seconds since 1970, not {shown(moment)}."
        ) from None


def match_diary(diary: Diary, titles: Titles, feedback: Feedback) -> History:
    rows = diary.rows
    keys = rows.select("item", "imdb", "title", "year").rows()
    matches = {key: titles.match(*key) for key in set(keys)}
    items = np.array([matches[key] for key in keys], np.int32)
    missed = (
        f"{title or item or imdb or 'no title'}{f' ({year})' if year else ''}"
        for item, imdb, title, year in keys
        if matches[item, imdb, title, year] < 0
    )
    values, found = _on_scale(rows["rating"].to_numpy(), diary.top, feedback), items >= 0
    return History(items[found], values[found], rows["time"].to_numpy()[found], tuple(dict.fromkeys(missed)))


def _on_scale(ratings: Doubles, top: float | None, feedback: Feedback) -> Doubles:
    """An export's ratings in the model's terms. An unrated row counts as a like."""
    if top is None:
        if feedback.rated and (outside := ratings[ratings > feedback.high]).size:
            raise MatineeError(f"The history has the rating {outside[0]:g}, but the model has {feedback.describe()}.")
        values = ratings
    elif feedback.kind == "ratings":
        values = np.clip(ratings / top * feedback.high, feedback.low, feedback.high)
    else:
        values = np.where(ratings >= LIKED_SHARE * top, feedback.like, feedback.dislike)
    return np.where(np.isnan(ratings), feedback.like, values)


def stated_tastes(answers: Mapping[str, float], data: Dataset) -> dict[int, float]:
    """A survey's answers, from 0 to 5 for attributes such as "Film-Noir" or "director: Agnès Varda", by term."""
    tastes: dict[int, float] = {}
    for typed, answer in answers.items():
        try:
            taste = float(answer) / 2.5 - 1
        except (TypeError, ValueError):
            taste = np.nan
        if not -1 <= taste <= 1:
            raise MatineeError(f"A taste is a number from 0 (never) to 5 (love it), and {shown(typed)} has {answer}.")
        tastes |= dict.fromkeys(_terms_called(typed, data.vocabulary), taste)
    return tastes


def _terms_called(typed: str, vocabulary: pl.DataFrame) -> list[int]:
    name = re.sub(r":\s*", ": ", str(typed).strip().lower())
    terms = vocabulary.with_row_index().with_columns(full=pl.col("column") + ": " + pl.col("term"))
    found = terms.filter(pl.col("term").is_in([name, str(typed).lower()]) | (pl.col("full") == name))
    if found.is_empty():
        from rapidfuzz import process

        close = process.extract(name, vocabulary.filter(~pl.col("word"))["term"].to_list(), limit=3, score_cutoff=75)
        hint = f" Did you mean {' or '.join(shown(term) for term, *_ in close)}?" if close else ""
        raise MatineeError(f"No two items share the attribute {shown(typed)}.{hint}")
    # "War" is the genre where there is one, and only otherwise a word in titles and synopses.
    return found.filter(pl.col("word") == pl.col("word").min())["index"].to_list()


def with_additions(query: Queries, additions: list[History]) -> Queries:
    """One person's query with more events. Those without a time happen just now."""
    if not any(len(added.items) for added in additions):
        return query
    items, values, times = (np.concatenate(parts) for parts in zip(*(added[:3] for added in additions), strict=True))
    moment, undated = np.nanmax(np.append(times + 1, query.moments)), np.isnan(times)
    query = query.followed_by(np.zeros(len(items), np.int32), items, values, np.where(undated, moment, times))
    return replace(query, moments=np.array([moment]), unordered=len(np.unique(items[undated])))
