"""How a sweep's results depend on each setting, with the uncertainty across seeds."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

SETTING = "settings."
USUAL_METRICS = ("policy.mean", "policy.cvar_5", "regret", "violations", "score")
BOOKKEEPING = ("run", "point", "seed", "steps", "seconds")
MOST_METRICS = 4
MOST_LINES = 10
MOST_LABELS = 12
MOST_VALUES = 300
MARKERS = "osD^vPX<>h"


def figures(table: pa.Table) -> list[tuple[str, Figure]]:
    """A caption and a figure for each environment and each thing varied. Captions are text."""
    done = table.filter(pc.field("status") == "done")
    return [
        captioned
        for env in sorted(pc.unique(done["env"]).to_pylist())
        for captioned in _figures_of(done.filter(pc.field("env") == env), env)
    ]


def mean_and_interval(table: pa.Table, axis: str, metric: str) -> dict[Any, tuple[float, float]]:
    """For each value on `axis`: the mean over seeds, and half the width of its 95% t interval.

    Runs that share a seed are averaged first, since they are not independent.
    """
    known = table.filter(pc.field(metric).is_valid() & pc.field(axis).is_valid())
    values = pa.table({"x": known[axis], "seed": known["seed"], "y": known[metric]})
    by_value = defaultdict(list)
    for row in values.group_by(["x", "seed"]).aggregate([("y", "mean")]).to_pylist():
        by_value[row["x"]].append(row["y_mean"])
    return {x: (float(np.mean(ys)), _half_width(ys)) for x, ys in sorted(by_value.items())}


def _half_width(values: list[float]) -> float:
    if len(values) < 2:
        return np.nan
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def _figures_of(table: pa.Table, env: str) -> Iterator[tuple[str, Figure]]:
    metrics = _metrics(table)
    settings = [name for name in table.column_names if name.startswith(SETTING)]
    table = _with_defaults_named(table, settings)
    varied = [name for name in settings if _varies_by_itself(table, name)]
    axes = (
        ["algorithm", *varied] if len(pc.unique(table["algorithm"])) > 1 or not varied else varied
    )
    seeds = len(pc.unique(table["seed"]))
    spread = f"Bars are 95% intervals across {seeds} seeds." if seeds > 1 else "One seed: no bars."
    for axis in axes if metrics else []:
        shown = _binned(table, axis)
        apart = [n for n in ("algorithm", SETTING + "delta") if n in axes and n != axis]
        lines = _lines(shown, apart + ["guaranteed"] * _varies_by_itself(table, "guaranteed"))
        figure = _figure(lines[:MOST_LINES], axis, metrics)
        notes = [f"{env}: results by {axis.removeprefix(SETTING)}.", spread]
        if set(varied) - {axis, *apart}:
            notes.append("Each point averages over the other varied settings.")
        if shown is not table:
            notes.append("Neighbouring values are pooled.")
        if len(lines) > MOST_LINES:
            notes.append(f"The first {MOST_LINES} of {len(lines)} lines are shown.")
        yield " ".join(notes), figure


def _varies_by_itself(table: pa.Table, name: str) -> bool:
    """Whether the column takes several values, null included, within one algorithm."""
    if name not in table.column_names:
        return False
    pairs = table.group_by(["algorithm", name]).aggregate([])
    return len(pairs) > len(pc.unique(table["algorithm"]))


def _with_defaults_named(table: pa.Table, settings: list[str]) -> pa.Table:
    """A null in a grid is a value like any other."""
    for name in settings:
        unset = pa.table({"algorithm": table["algorithm"], name: table[name].is_null()})
        if _varies_by_itself(unset, name):
            named = table[name].cast(pa.string()).fill_null("default")
            table = table.set_column(table.column_names.index(name), name, named)
    return table


def _metrics(table: pa.Table) -> list[str]:
    measured = [
        column.name
        for column in table.schema
        if column.type in (pa.int64(), pa.float64(), pa.bool_())
        and column.name not in BOOKKEEPING
        and not column.name.startswith(SETTING)
        and table[column.name].null_count < len(table)
    ]
    chosen = (table.schema.metadata or {}).get(b"metric", b"").decode()
    usual = [name for name in dict.fromkeys([chosen, *USUAL_METRICS]) if name in measured]
    return (usual or measured)[:MOST_METRICS]


def _binned(table: pa.Table, axis: str) -> pa.Table:
    """Too many distinct numbers to draw become the medians of equally filled bins."""
    if not _is_number(table[axis].type) or len(pc.unique(table[axis])) <= MOST_VALUES:
        return table
    values = table[axis].to_numpy().astype(float)
    marks = np.nanquantile(values, np.linspace(0, 1, 2 * MOST_LABELS + 1))
    medians = marks[1::2][np.searchsorted(marks[2:-1:2], values)]
    pooled = pa.array(medians, mask=np.isnan(values))
    return table.set_column(table.column_names.index(axis), axis, pooled)


def _lines(table: pa.Table, apart: list[str]) -> list[tuple[str, pa.Table]]:
    if not apart:
        return [("", table)]
    keys = table.group_by(apart).aggregate([]).sort_by([(name, "ascending") for name in apart])
    lines = []
    for key in keys.to_pylist():
        part = table
        for name, value in key.items():
            part = part.filter(
                pc.field(name).is_null() if value is None else pc.field(name) == value
            )
        words = [_in_words(name, value) for name, value in key.items() if value is not None]
        lines.append((", ".join(words), part))
    return lines


def _in_words(name: str, value: Any) -> str:
    if name == "guaranteed":
        return "guaranteed" if value else "no guarantee"
    return value if name == "algorithm" else f"delta {value}"


def _figure(lines: list[tuple[str, pa.Table]], axis: str, metrics: list[str]) -> Figure:
    columns = min(len(metrics), 2)
    rows = -(-len(metrics) // columns)
    figure = Figure(figsize=(4.6 * columns, 3.1 * rows + 0.4), layout="constrained")
    xs = sorted({x for _, part in lines for x in pc.unique(part[axis]).to_pylist()} - {None})
    numeric = _is_number(lines[0][1][axis].type)
    places = {x: x if numeric else index for index, x in enumerate(xs)}
    for panel, metric in enumerate(metrics, 1):
        plot = figure.add_subplot(rows, columns, panel)
        drawn: list[Any] = []
        for number, (_, part) in enumerate(lines):
            points = mean_and_interval(part, axis, metric)
            means, halves = np.reshape(list(points.values()), (-1, 2)).T
            style = MARKERS[number] + ("-" if numeric and len(xs) <= MOST_LABELS else "")
            drawn.append(
                plot.errorbar([places[x] for x in points], means, halves, fmt=style, capsize=3)
            )
        _label(plot, places, numeric)
        plot.set_xlabel(axis.removeprefix(SETTING), parse_math=False)
        plot.set_ylabel(metric, parse_math=False)
    if len(lines) > 1:
        names = [name for name, _ in lines]
        legend = figure.legend(drawn, names, loc="outside upper center", ncols=3, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _label(plot: Axes, places: dict[Any, float], numeric: bool) -> None:
    plot.grid(alpha=0.3)
    plot.spines[["top", "right"]].set_visible(False)
    if not numeric:
        names = [str(x)[:30] for x in places]
        plot.set_xticks(list(places.values()), names, rotation=30, ha="right", parse_math=False)
        return
    if places and 0 < 10 * min(places) <= max(places):
        plot.set_xscale("log")
    if len(places) <= MOST_LABELS // 2:
        plot.set_xticks(list(places), [f"{x:g}" for x in places])
        plot.minorticks_off()


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)
