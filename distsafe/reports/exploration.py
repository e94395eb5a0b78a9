"""Regret and violations by episode, as in Figure 1 of the safe UCBVI paper."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

Result = dict[str, Any]

_CURVES = {
    "regret": ("Regret so far", "expected reward given up against the optimal policy"),
    "violations": ("Violations so far", "episodes whose true deficit exceeded eta"),
    "return": ("Reward so far", "reward collected, since the true model is unknown"),
}
_LINE_STYLES = {"ucbvi": "--", "baseline-alone": ":"}
_MOST_NAMED_LINES = 20


def figures(results: list[Result]) -> list[tuple[str, Figure]]:
    """A caption and a plot for each environment and curve, averaged over seeds."""
    by_env = defaultdict(list)
    for result in results:
        by_env[result["env"]].append(result)
    plots = []
    for env, runs in by_env.items():
        exact = [run for run in runs if run["regret"] is not None]
        for curve in ("regret", "violations") if exact else ("return",):
            lines = _lines(exact or runs)
            caption = f"{env}: {_CURVES[curve][1]}."
            if any(len(seeds) > 1 for seeds in lines.values()):
                caption += " Lines are means over seeds, and bands reach from lowest to highest."
            if len(lines) > _MOST_NAMED_LINES:
                caption += f" The legend names the first {_MOST_NAMED_LINES} of {len(lines)} lines."
            plots.append((caption, _plot(lines, curve)))
    return plots


def _lines(runs: list[Result]) -> dict[str, list[Result]]:
    described = [
        {**run.get("settings", {}), **{k: run[k] for k in ("eta", "episodes", "bonus_scale")}}
        for run in runs
    ]
    names = dict.fromkeys(name for settings in described for name in settings)
    varied = [name for name in names if len({repr(s.get(name)) for s in described}) > 1]
    lines = defaultdict(list)
    for run, settings in zip(runs, described, strict=True):
        shown = [
            n for n in dict.fromkeys(["eta", "bonus_scale", *varied]) if settings.get(n) is not None
        ]
        parts = [f"{name} {_short(settings[name])}" for name in shown]
        if run["algorithm"] == "safe-ucbvi":
            parts.append("guaranteed" if run["guaranteed"] else "not guaranteed")
        lines[", ".join([run["algorithm"], *parts])].append(run)
    return dict(sorted(lines.items()))


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _plot(lines: dict[str, list[Result]], curve: str) -> Figure:
    named = min(len(lines), _MOST_NAMED_LINES)
    figure = Figure(figsize=(7, 3.6 + 0.2 * named), layout="constrained")
    axes = figure.subplots()
    colours = colormaps["tab10" if len(lines) <= 10 else "tab20"]
    for number, (label, seeds) in enumerate(lines.items()):
        episodes = [0, *seeds[0]["curves"]["episodes"]]
        values = np.array([[0, *run["curves"][curve]] for run in seeds])
        colour, style = colours(number % colours.N), _LINE_STYLES.get(seeds[0]["algorithm"], "-")
        axes.plot(episodes, values.mean(axis=0), style, color=colour, label=label)
        if len(seeds) > 1:
            band = values.min(axis=0), values.max(axis=0)
            axes.fill_between(episodes, *band, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Online episodes", ylabel=_CURVES[curve][0])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if curve == "violations":
        top = max(1.0, axes.get_ylim()[1])
        axes.set_ylim(-0.04 * top, top)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(handles=axes.lines[:named], loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
