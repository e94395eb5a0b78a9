"""The histogram of episodes' weights."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from distsafe.certify.weighing import WEIGHT_LEVELS


def figure(counts: Sequence[int]) -> Figure:
    powers = np.log2(WEIGHT_LEVELS)
    used = powers[np.flatnonzero(counts)]
    low, high = int(min(np.floor(used.min()), -2)), int(max(np.ceil(used.max()), 2))
    ticks = [power for power in range(low, high + 1) if high - low < 11 or power % 2 == 0]
    ends = {powers[0]: "\N{LESS-THAN OR EQUAL TO}", powers[-1]: "\N{GREATER-THAN OR EQUAL TO}"}
    labels = [ends.get(p, "") + (f"1/{2**-p}" if p < 0 else f"{2**p}") for p in ticks]
    plot = Figure(figsize=(7, 2.5), layout="constrained")
    axes = plot.subplots()
    axes.bar(powers, counts, 0.44, color="#2f6fab")
    axes.set_xticks(ticks, labels)
    axes.set(xlim=(low - 0.5, high + 0.5), xlabel="Weight", ylabel="Episodes")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)
    return plot
