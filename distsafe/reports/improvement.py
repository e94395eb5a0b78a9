"""Deployment loops as in the Hi-CoLA paper: bound and value by cycle, distributions, and CVaR."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

Result = dict[str, Any]
Groups = dict[str, list[Result]]

MEASURES = ("mean", "cvar_5", "cvar_10")
_COLOURS = colormaps["tab10"]
_MOST_DRAWN = 10


def environments(results: list[Result]) -> list[dict[str, Any]]:
    """For each environment, the rows of its table and its plots."""
    by_env = defaultdict(list)
    for result in results:
        by_env[result["env"]].append(result)
    return [_environment(env, runs) for env, runs in by_env.items()]


def _environment(env: str, runs: list[Result]) -> dict[str, Any]:
    groups = _grouped(runs)
    drawn = dict(list(groups.items())[:_MOST_DRAWN])
    return {
        "name": env,
        "behaviour": {m: _median([run["behaviour"][m] for run in runs]) for m in MEASURES},
        "rows": [_row(label, seeds) for label, seeds in groups.items()],
        "progress": _progress(drawn),
        "distributions": _distributions(drawn, _unit(env)),
        "left_out": len(groups) - len(drawn),
        "run": runs[0] if len(runs) == 1 else None,
    }


def _grouped(runs: list[Result]) -> Groups:
    """Runs that differ only in their seed, named by what sets them apart from their algorithm's."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        for name, value in run["settings"].items():
            values[run["algorithm"], name].add(repr(value))
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: not run["guaranteed"]):
        varied = [
            f"{n} {v}" for n, v in run["settings"].items() if len(values[run["algorithm"], n]) > 1
        ]
        groups[", ".join([run["algorithm"], *varied])].append(run)
    return groups


def _row(label: str, seeds: list[Result]) -> dict[str, Any]:
    def gain(measure: str) -> float | None:
        pairs = [(run["policy"][measure], run["behaviour"][measure]) for run in seeds]
        return _median([(new - old) / abs(old) for new, old in pairs if old])

    totals = ("deployments", "worse_than_predecessor", "worse_than_first")
    return {
        "label": label,
        "seeds": len(seeds),
        **{name: seeds[0][name] for name in ("guaranteed", "promise", "delta")},
        **{name: sum(run[name] for run in seeds) for name in totals},
        "episodes_logged": round(np.median([run["episodes_logged"] for run in seeds])),
        "scores": {m: (_median([run["policy"][m] for run in seeds]), gain(m)) for m in MEASURES},
    }


def _median(values: list[float]) -> float | None:
    return float(np.median(values)) if values else None


def _unit(env: str) -> str:
    return "Riders served in a run" if env.startswith("transit") else "Return of a run"


def _progress(groups: Groups) -> Figure:
    figure = Figure(figsize=(8, 3.7 + 0.12 * len(groups)), layout="constrained")
    by_cycle, by_episodes = figure.subplots(1, 2, sharey=True)
    keys = [("true value", "-"), ("claimed bound", "--")]
    low, high = _plausible([run for seeds in groups.values() for run in seeds])
    for number, seeds in enumerate(groups.values()):
        style: Any = {"color": _COLOURS(number), "alpha": 1 if len(seeds) == 1 else 0.6}
        for run in seeds:
            cycles, values = run["cycles"], _values(run)
            bounds = np.array([None, *(cycle.get("bound") for cycle in cycles)], dtype=float)
            logged = np.array([0, *(cycle["episodes_logged"] for cycle in cycles)])
            for axes, places in ((by_cycle, np.arange(len(values))), (by_episodes, logged)):
                axes.plot(places, values, marker="o", markersize=3, **style)
                axes.plot(places, bounds.clip(low, high), "--", marker="_", linewidth=1.2, **style)
                for beyond, edge, marker in ((bounds < low, low, "v"), (bounds > high, high, "^")):
                    axes.plot(places[beyond], np.full(beyond.sum(), edge), marker, **style)
    by_cycle.set(xlabel="Cycle", ylabel="Mean return of a logged episode")
    by_cycle.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_episodes.set(xlabel="Episodes logged")
    by_episodes.xaxis.set_major_locator(MaxNLocator(5))
    by_episodes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _finish(figure, [by_cycle, by_episodes], groups, keys)
    return figure


def _values(run: Result) -> list[float]:
    return [run["first_value"], *(cycle["value"] for cycle in run["cycles"])]


def _plausible(runs: list[Result]) -> tuple[float, float]:
    """A bound without a guarantee can be wild enough to flatten every other line."""
    values = np.concatenate([_values(run) for run in runs])
    room = max(np.ptp(values), 0.1 * np.abs(values).max())
    return values.min() - room, values.max() + room


def _distributions(groups: Groups, unit: str) -> Figure:
    figure = Figure(figsize=(8, 3.2 + 0.12 * len(groups)), layout="constrained")
    axes = figure.subplots()
    first = next(iter(groups.values()))
    axes.stairs(*_pooled([run["behaviour"] for run in first]), color="#c9ced6", fill=True)
    for number, seeds in enumerate(groups.values()):
        density, edges = _pooled([run["policy"] for run in seeds])
        axes.stairs(density, edges, color=_COLOURS(number), linewidth=1.6)
    axes.set(xlabel=unit, ylabel="Density")
    _finish(figure, [axes], groups, [])
    return figure


def _pooled(scores: list[Result]) -> tuple[np.ndarray, np.ndarray]:
    """Histograms with different edges as one density."""
    histograms = [score["histogram"] for score in scores]
    ends = [edge for histogram in histograms for edge in histogram["edges"]]
    edges = np.linspace(min(ends), max(ends), 16)
    below = sum(np.interp(edges, h["edges"], np.cumsum([0, *h["counts"]])) for h in histograms)
    counts = np.diff(below)
    return counts / counts.sum() / np.diff(edges), edges


def _finish(
    figure: Figure, panels: list[Axes], groups: Groups, keys: list[tuple[str, Any]]
) -> None:
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], color=_COLOURS(number), linewidth=3) for number in range(len(groups))]
    handles += [Line2D([], [], color="#444", linestyle=style) for _, style in keys]
    names = [n[:50] + ("" if s[0]["guaranteed"] else " (no guarantee)") for n, s in groups.items()]
    names += [name for name, _ in keys]
    columns = 3 if max(map(len, names)) < 32 else 2
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
