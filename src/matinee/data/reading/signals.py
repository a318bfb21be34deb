"""A log's feedback column: stars, thumbs, amounts or event types."""

from __future__ import annotations

import numpy as np
import polars as pl

from matinee.data.feedback import LIKED_SHARE, Feedback
from matinee.data.reading import names
from matinee.data.reading.cells import Coded, read_numbers
from matinee.data.reading.table import Table, shown
from matinee.kernels.types import Doubles

_WEIGHTS = {
    0.0: "impression shown skip skipped removefromcart",
    1.0: "view viewed pageview pv detail click clicked open opened visit read",
    2.0: "play played watch watched listen listened stream download rate rated comment review",
    3.0: "cart addtocart addedtocart basket addtobasket wishlist save saved bookmark share shared follow",
    5.0: "like liked love favorite favourite fav complete completed finish finished checkout thumbsup",
    8.0: "purchase purchased buy bought order ordered transaction",
    -100.0: "dislike disliked thumbsdown dismiss hide notinterested return returned refund",
}
EVENT_WEIGHTS = {word: weight for weight, words in _WEIGHTS.items() for word in words.split()}
"""An item's weights add up, and one whose total is not positive is seen and disliked."""

_THUMBS = {
    **dict.fromkeys(("like", "liked", "up", "thumbsup", "upvote", "positive", "👍"), 1.0),
    **dict.fromkeys(("dislike", "disliked", "down", "thumbsdown", "downvote", "negative", "👎"), -1.0),
}
_YES_OR_NO = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


def _key(word: str) -> str:
    return names.key(word) or word


def _sampled_words(table: Table, column: str) -> list[str]:
    cells = table.frame[column]
    if cells.dtype.is_numeric() or cells.dtype.is_nested():
        return []
    return [_key(word.strip()) for word in cells.drop_nulls().head(1000).cast(pl.String)]


def _mostly(words: list[str], known: dict[str, float]) -> bool:
    return sum(word in known for word in words) > len(words) / 2


def _event_weights(table: Table) -> dict[str, float]:
    return EVENT_WEIGHTS | {_key(word): weight for word, weight in table.options.weights.items()}


def event_weight(word: str, own: dict[str, float]) -> float | None:
    """The weight of one event type, where `own` weights overrule the usual ones."""
    key = _key(word.strip())
    thumb = key in _THUMBS and EVENT_WEIGHTS["like" if _THUMBS[key] > 0 else "dislike"]
    return next((weight for name, weight in own.items() if _key(name) == key), thumb or EVENT_WEIGHTS.get(key))


def holds_event_types(table: Table, column: str) -> bool:
    known = _event_weights(table) | _THUMBS
    return any(word in known for word in _sampled_words(table, column))


def read_feedback(table: Table, column: str, signal: str) -> tuple[Doubles, Feedback]:
    """The column's values, and what they mean. `signal` is what its name or flag suggests."""
    words = _sampled_words(table, column)
    if signal == "type" or _mostly(words, _event_weights(table) | _THUMBS):
        return _from_words(table, column)
    values = _look_up(table, column, _YES_OR_NO, "is not yes or no") if _mostly(words, _YES_OR_NO) else None
    values = read_numbers(table, column) if values is None else values
    if table.ignored.all():
        return values, Feedback()
    if _are_ratings(table, column, signal, values):
        return values, _ratings(table, column, values)
    table.reject_values(values < 0, column, "is a negative amount")
    return values, _amounts(table.kept(values))


def _from_words(table: Table, column: str) -> tuple[Doubles, Feedback]:
    words = {_key(word) for word in Coded.of(table.frame[column]).only(~table.ignored).used().drop_nulls()}
    weights = _event_weights(table)
    if not table.options.weights and words & _THUMBS.keys() and not (words - _THUMBS.keys()) & weights.keys():
        return _look_up(table, column, _THUMBS, "is neither a like nor a dislike"), Feedback(
            "thumbs", -1, 1, LIKED_SHARE
        )
    values = _look_up(
        table, column, weights, "is an event type without a weight; give it one with --weight TYPE=NUMBER"
    )
    return values, _amounts(table.kept(values))


def _look_up(table: Table, column: str, meanings: dict[str, float], problem: str) -> Doubles:
    coded = Coded.of(table.frame[column])
    values = np.array([meanings.get(_key(word or ""), np.nan) for word in coded.names])[coded.codes]
    table.reject_values(np.isnan(values), column, problem)
    return values


def _amounts(values: Doubles) -> Feedback:
    positive = values[values > 0]
    if not len(positive):
        return Feedback("amounts", 0, 0, 1)
    low, high = float(positive.min()), float(positive.max())
    return Feedback("events" if low == high == 1 else "amounts", low, high, float(np.median(positive)))


def _are_ratings(table: Table, column: str, signal: str, values: Doubles) -> bool:
    """Stars lean to the top of a short scale. Counts pile up at the bottom of a long one."""
    options = table.options
    if options.feedback or options.scale or options.liked is not None or options.amount_col:
        return options.feedback != "amounts" and not (options.amount_col and not options.feedback)
    if signal == "amount":
        return False
    kept = table.kept(values)
    low, high = kept.min(), kept.max()
    if low == high == 1 or (signal == "value" and low >= 0 and np.isin(kept[:10_000], (0, 1)).all() and high == 1):
        return False
    if low < 0 and high <= 1:
        return True
    sample = np.sort(kept[:: len(kept) // 100_000 + 1])
    usual_top = sample[-2 - len(sample) // 100] if len(sample) > 5 else high
    if (
        1 < usual_top <= 100
        and high >= 2 * usual_top
        and _lean(sample[sample <= usual_top]) >= 0.45
        and (usual_top >= 5 or signal == "rating")
    ):
        raise table.error_at(
            int(((values == high) & ~table.ignored).argmax()),
            f"{high:g} in {table.label(column)} is far above the other ratings, which reach {usual_top:g}. "
            "Mend it, give the scale with --scale LOW HIGH, or use --feedback amounts.",
        )
    lean = _lean(sample)
    if signal == "rating":
        return high <= 10 or lean >= 0.25
    if low < 0 or (lean >= 0.45 and 3 < high <= 10):
        return True
    if lean < 0.3 or high > 100 or low == high:
        return False
    raise table.error(
        f"{table.label(column)} runs from {low:g} to {high:g}, and may be ratings or amounts. "
        "Say which with --feedback ratings or --feedback amounts."
    )


def _lean(ordered: Doubles) -> float:
    """Where the mean lies between the lowest value, at 0, and the highest, at 1."""
    spread = ordered[-1] - ordered[0]
    return float((ordered.mean() - ordered[0]) / spread) if spread else 0.0


def _ratings(table: Table, column: str, values: Doubles) -> Feedback:
    options = table.options
    if options.scale:
        low, high = options.scale
        table.reject_values((values < low) | (values > high), column, f"is outside the scale {low:g} to {high:g}")
    else:
        kept = table.kept(values)
        low, high = float(kept.min()), float(kept.max())
    liked = options.liked if options.liked is not None else round(min(LIKED_SHARE * high, high), 6)
    if liked > high:
        raise table.error(f"--liked {liked:g} is above every rating in {shown(column)}, which reach {high:g}.")
    thumbs = high == 1 and low in (0, -1) and bool((table.kept(values) % 1 == 0).all())
    return Feedback("thumbs" if thumbs else "ratings", low, high, liked)
