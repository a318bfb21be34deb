"""The report's charts, as SVG text."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
import matplotlib.dates
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from matinee.data.dataset import Dataset
from matinee.kernels.types import Doubles

P = ParamSpec("P")

PALETTE = ("#c2410c", "#0f6fb5", "#0b8a6a", "#8e5bb8", "#b8860b", "#c2458b", "#3aa6c9", "#6b7f1a")
GREYS = {"popular": "#98a1ad", "trending": "#5d6673"}
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b9bfc8",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#eceef1",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#3b4350"),
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def chart(width: float = 5.4, height: float = 3.3) -> Callable[[Callable[Concatenate[Any, P], None]], Callable[P, str]]:
    """Turns a function that draws on axes into one that returns SVG."""

    def decorate(draw: Callable[Concatenate[Any, P], None]) -> Callable[P, str]:
        @wraps(draw)
        def drawn(*arguments: P.args, **keywords: P.kwargs) -> str:
            with matplotlib.rc_context(_STYLE):
                figure, text = Figure((width, height), layout="constrained"), io.StringIO()
                draw(figure.subplots(), *arguments, **keywords)
                figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
            return text.getvalue()[text.getvalue().index("<svg") :]

        return drawn

    return decorate


@chart(height=2.4)
def activity(axes: Any, data: Dataset) -> None:
    counts, edges = np.histogram(data.events.times, 60)
    axes.stairs(counts, matplotlib.dates.date2num(edges.astype("datetime64[s]")), fill=True, color=PALETTE[1])
    locator = matplotlib.dates.AutoDateLocator(maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=matplotlib.dates.ConciseDateFormatter(locator))
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.set(ylabel="events")


@chart(height=2.4)
def long_tail(axes: Any, data: Dataset) -> None:
    shares = np.append(0, np.cumsum(np.sort(data.audiences)[::-1], dtype=float))
    places = np.linspace(0, 1, 200) ** 2
    axes.plot(
        places, np.interp(places * (len(shares) - 1), np.arange(len(shares)), shares / shares[-1]), color=PALETTE[1]
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(xlabel="share of items, most used first", ylabel="share of events", xlim=(0, 1), ylim=(0, 1.02))


@chart()
def trade_off(axes: Any, table: pl.DataFrame, column: str, label: str, colours: Mapping[str, str], k: int) -> None:
    rows = table.drop_nulls(column).select("model", column, "ndcg", "ndcg_low", "ndcg_high").rows()
    for model, x, y, low, high in rows:
        axes.errorbar(x, y, [[max(y - low, 0)], [max(high - y, 0)]], fmt="o", color=colours[model], label=model, ms=7)
    axes.set(xlabel=label, ylabel=f"NDCG@{k}", ylim=(0, None), xscale="log" if column == "fit_seconds" else "linear")
    axes.xaxis.set(major_formatter=_PLAIN, minor_formatter=matplotlib.ticker.NullFormatter())
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0.2)


@chart(width=11, height=3.2)
def segments(axes: Any, table: pl.DataFrame, colours: Mapping[str, str], k: int) -> None:
    groups = table["segment", "visits"].unique(maintain_order=True).rows()
    models = table.partition_by("model", maintain_order=True)
    for at, rows in enumerate(models):
        places, label = np.arange(len(groups)) + (at + 0.5) * 0.8 / len(models) - 0.4, rows["model"][0]
        axes.bar(places, rows["ndcg"], 0.74 / len(models), color=colours[label], label=label)
    axes.set_xticks(range(len(groups)), [f"{name}\n{visits:,} visits" for name, visits in groups])
    axes.set(ylabel=f"NDCG@{k}")
    axes.grid(axis="x", visible=False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


@chart()
def calibration(axes: Any, curves: Mapping[str, tuple[Doubles, Doubles]], colours: Mapping[str, str]) -> None:
    axes.plot((0, 1), (0, 1), "--", color="#b9bfc8", linewidth=1)
    for model, (promised, kept) in curves.items():
        axes.plot(promised, kept, "o-", color=colours[model], label=model, ms=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(xlabel="match shown", ylabel="share that were liked")
    axes.legend()


@chart(height=3.9)
def bars(axes: Any, values: Mapping[str, float], label: str, colour: str, percent: bool = False) -> None:
    names = sorted(values, key=values.__getitem__)[-14:]
    axes.barh(names, [values[name] for name in names], color=colour)
    axes.grid(axis="y", visible=False)
    axes.set(xlabel=label)
    axes.margins(y=0.01)
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
