"""A table with a row per user and a column per item, as a log."""

from __future__ import annotations

import numpy as np
import polars as pl

from matinee.data.reading.table import Table, as_text, shown


def melt(grid: Table) -> Table:
    """Blank and `?` cells are no event. Without a header, users and items are numbered from 1."""
    frame = grid.frame
    users = frame.to_series(0) if grid.headed else pl.Series(np.arange(1, frame.height + 1))
    parts = []
    for cells in frame.get_columns()[grid.headed :]:
        text = as_text(cells)
        rows = (text.is_not_null() & ~text.is_in(["?", "NA", "N/A", "-"]) & ~pl.Series(grid.ignored)).arg_true()
        parts.append(pl.DataFrame({"row": rows, "rating": text.gather(rows)}).with_columns(item=pl.lit(cells.name)))
    if not parts:
        raise grid.error("a grid needs a column of users, then a column for each item.")
    log = pl.concat(parts).sort("row", maintain_order=True)

    def locate(row: int) -> str:
        return f"{grid.locate(log['row'][row])}, item {shown(log['item'][row])}"

    frame = pl.DataFrame({"user": users.gather(log["row"]), "item": log["item"], "rating": log["rating"]})
    return Table(frame, grid.source, grid.options, True, locate, grid.separator, grid.skipped)
