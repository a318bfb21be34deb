"""A folder of Parquet files, read by the workers and partitioned by user.

What the columns mean is settled once, on a sample. Each block is then read on those terms by the usual reader.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow
import ray

from matinee.cluster.shards import RayShards
from matinee.cluster.tasks import in_order, plain_errors, submit
from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.data.ids import Ids
from matinee.data.reading import log
from matinee.data.reading.cells import Coded, read_ids
from matinee.data.reading.formats import from_frame
from matinee.data.reading.options import Options
from matinee.data.reading.roles import Roles, log_roles
from matinee.data.reading.signals import read_feedback
from matinee.data.reading.table import Table
from matinee.data.reading.times import read_times
from matinee.data.shards import Shard, Shards
from matinee.errors import MatineeError
from matinee.kernels.histories import group
from matinee.kernels.sparse import counts_of, offsets
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.workers import even_runs

_SHARD_EVENTS, _LEAST_SHARDS = 4_000_000, 4
_SAMPLE_ROWS, _GUIDE_ROWS = 1_000_000, 2000
_ROW = "matinee's row number"

Columns = tuple[Indices, Indices, Floats, Doubles]


class Terms(NamedTuple):
    """What the sample settled. `meanings` is for feedback in words, and `guide` shows how times are written."""

    label: str
    options: Options
    roles: Roles
    feedback: Feedback
    meanings: dict[str, float] | None
    guide: pl.Series | None


class Block(NamedTuple):
    """The events of some rows, with the ids and inline catalogue of those rows, and the counts of the others."""

    users: Coded
    items: Coded
    values: Floats
    times: Doubles
    named: tuple[pl.Series, pl.Series]
    catalogue: list[pl.DataFrame]
    skipped: int
    zeros: int


def shard_ranges(indptr: Offsets) -> list[slice]:
    """The same for the same log, whatever the cluster, and so is the model."""
    return even_runs(indptr, max(_LEAST_SHARDS, -(-int(indptr[-1]) // _SHARD_EVENTS)))


def read_shards(files: list[str], label: str, items: list[Table], users: list[Table], options: Options) -> Dataset:
    frames = _frames(files, label)
    roles = log_roles(_sample(frames, label, options, None))
    sample = _sample(frames, label, options, roles)
    terms = _terms(sample, roles)
    blocks = frames.derive(partial(_block, terms))
    named, inline, skipped, zeros, sizes = zip(
        *blocks.results(lambda block: (*block[4:], len(block.times))), strict=True
    )
    sample.skipped = sum(skipped)
    log.require_events(sample, roles, sum(sizes))
    if inline[0] and not items:
        rows = pl.concat([frame for (frame,) in inline])
        items = [Table(rows.filter(rows.to_series(0).is_first_distinct()), label, options)]
    own_users, own_items = (pl.concat(side).unique() for side in zip(*named, strict=True))
    blank = log.outline(sample, roles, terms.feedback, own_users, own_items, items, users)
    blank = replace(blank, origin=replace(blank.origin, zero_rows=sum(zeros)))
    return blank.with_shards(_by_user(blocks, blank.users, blank.items, terms.feedback))


def _frames(files: list[str], label: str) -> Shards[Any]:
    """Arrow tables, in the files' order: events with equal times keep it."""
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order, context.enable_progress_bars = True, False
    try:
        with plain_errors(), warnings.catch_warnings(action="ignore"):
            refs = ray.data.read_parquet(files).materialize().to_arrow_refs()
    except (OSError, pyarrow.ArrowException) as error:
        raise MatineeError(f"{label} is not readable Parquet: {str(error).strip().splitlines()[-1]}") from None
    sizes = np.array(list(in_order(submit(ray.put(len), zip(refs)))), np.int64)
    if not sizes.any():
        raise MatineeError(f"{label}: there are no events.")
    ranges = [slice(*edges) for edges in pairwise(offsets(sizes[sizes > 0]).tolist())]
    return RayShards([ref for ref, size in zip(refs, sizes, strict=True) if size], ranges)


def _sample(frames: Shards[Any], label: str, options: Options, roles: Roles | None) -> Table:
    """Rows at even steps. Once the `roles` are known, also those with each block's extremes and words."""
    step = frames.height // _SAMPLE_ROWS + 1

    def draw(shard: Shard[Any]) -> pl.DataFrame:
        frame = pl.DataFrame(shard.part)
        rows = [pl.Series(np.arange(0, frame.height, step))]
        for name in filter(None, (roles.feedback, roles.time) if roles else ()):
            column = frame[name]
            rows.append(
                pl.Series([column.arg_min(), column.arg_max()] if column.dtype.is_numeric() else [], dtype=pl.Int64)
            )
            if roles and name == roles.feedback and _in_words(column, roles):
                rows.append(column.arg_unique().cast(pl.Int64))
        chosen = pl.concat(rows).drop_nulls().unique().sort()
        return frame[chosen].with_columns((chosen + shard.rows.start).alias(_ROW))

    try:
        frame = pl.concat(frames.each(draw))
    except pl.exceptions.PolarsError as error:
        raise MatineeError(f"{label} has files whose columns differ: {str(error).splitlines()[0]}") from None
    table = from_frame(frame.drop(_ROW), label, options)
    table.locate = lambda row: f"row {frame[_ROW][row] + 1}"
    return table


def _in_words(column: pl.Series, roles: Roles) -> bool:
    return roles.signal == "type" or not column.dtype.is_numeric()


def _terms(sample: Table, roles: Roles) -> Terms:
    feedback, meanings, guide = Feedback(), None, None
    if roles.feedback:
        values, feedback = read_feedback(sample, roles.feedback, roles.signal)
        if _in_words(sample.frame[roles.feedback], roles):
            words = sample.text(roles.feedback).filter(~sample.ignored)
            meanings = dict(zip(words, values[~sample.ignored].tolist(), strict=True))
    if roles.time:
        times = sample.frame[roles.time]
        guide = pl.concat([times.gather_every(len(times) // _GUIDE_ROWS + 1), times.top_k(1), times.bottom_k(1)])
    return Terms(sample.source, sample.options, roles, feedback, meanings, guide)


def _block(terms: Terms, shard: Shard[Any]) -> Block:
    roles, table = terms.roles, from_frame(pl.DataFrame(shard.part), terms.label, terms.options)
    table.locate = lambda row: f"row {shard.rows.start + row + 1}"
    users, items = read_ids(table, roles.user), read_ids(table, roles.item)
    times, values = _times(table, terms), _values(table, terms)
    nothing = log.counts_for_nothing(table, values, terms.feedback)
    good, kept = ~table.ignored, ~(table.ignored | nothing)
    named = users.only(good).used(), items.only(good).used()
    inline = [each.frame for each in log.inline_catalogue(table, roles)]
    events = users.only(kept), items.only(kept), values[kept].astype(np.float32), times[kept]
    return Block(*events, named, inline, table.skipped, int(nothing.sum()))


def _times(table: Table, terms: Terms) -> Doubles:
    """Read together with the guide, so that every block takes 01/02 or 45000 for the same thing."""
    name, guide, height = terms.roles.time, terms.guide, table.frame.height
    if name is None or guide is None:
        return np.zeros(height)
    both = replace(table, frame=pl.concat([table.frame[name], guide]).to_frame())
    both.ignored = np.append(table.ignored, np.ones(len(guide), np.bool_))
    times = read_times(both, name)[:height]
    table.ignored, table.skipped = both.ignored[:height], both.skipped
    return times


def _values(table: Table, terms: Terms) -> Doubles:
    name = terms.roles.feedback
    if name is None:
        return np.ones(table.frame.height)
    if terms.meanings is None:
        table.options = table.options.using(feedback="ratings" if terms.feedback.rated else "amounts", liked=None)
        return read_feedback(table, name, terms.roles.signal)[0]
    values = table.text(name).replace_strict(terms.meanings, default=None, return_dtype=pl.Float64).to_numpy()
    table.reject_values(np.isnan(values), name, "is no feedback of the kind that the other rows have")
    return values


def _by_user(blocks: Shards[Block], users: Ids, items: Ids, feedback: Feedback) -> Shards[Events]:
    height, width = len(users), len(items)
    columns = blocks.map(lambda block: (block.users.indices(users), block.items.indices(items), *block[2:4]))
    ranges = shard_ranges(offsets(columns.total(lambda own: counts_of(own[0], height))))
    firsts = np.array([rows.start for rows in ranges], np.int32)

    def split(shard: Shard[Any]) -> list[tuple[int, Columns]]:
        homes = (firsts.searchsorted(shard.part[0], "right") - 1).astype(np.int32)
        starts = offsets(counts_of(homes, len(ranges)))
        pieces = np.split(group(homes, starts), starts[1:-1])
        return [(home, tuple(column[rows] for column in shard.part)) for home, rows in enumerate(pieces)]

    def join(pieces: list[tuple[int, Columns]]) -> Events:
        rows = ranges[pieces[0][0]]
        who, what, values, times = map(np.concatenate, zip(*(piece for _, piece in pieces), strict=True))
        return Events.group(who - rows.start, what, values, times, (rows.stop - rows.start, width), feedback)

    return columns.exchange(split, join, ranges)
