"""The monitor's false alarms when looked at after every episode, and its delay after a fall."""

from collections.abc import Callable

import numpy as np

import distsafe
from benchmarks.timing import row
from distsafe.seeds import stream

DELTA = 0.1
Draw = Callable[[np.random.Generator, float, int], np.ndarray]

RETURNS: dict[str, tuple[Draw, float, float]] = {
    "coin": (lambda rng, mean, n: rng.random(n) < mean, 0.3, 0.2),
    "rare_clicks": (lambda rng, mean, n: rng.random(n) < mean, 0.02, 0.005),
    "narrow": (lambda rng, mean, n: rng.beta(50 * mean, 50 * (1 - mean), n), 0.5, 0.45),
}
"""How returns are drawn, their mean before a fall, and after it."""


def alarm_at(returns: np.ndarray, **against) -> float:
    found = distsafe.monitor(returns, return_range=(0, 1), delta=DELTA, **against)
    return found["alarm_at"] or np.inf


def false_alarm_rate(name: str, runs: int, episodes: int, baseline: int = 0) -> float:
    """At the very edge: the deployed mean equals the level, or the old policy's."""
    (draw, mean, _), alarms = RETURNS[name], 0
    for run in range(runs):
        rng = stream(run, f"steady {name}")
        against = {"baseline": draw(rng, mean, baseline)} if baseline else {"level": mean}
        alarms += np.isfinite(alarm_at(draw(rng, mean, episodes), **against))
    return alarms / runs


def median_delay(name: str, runs: int, before: int, after: int) -> float:
    """Episodes from a fall to its alarm. Until the fall, the mean is as far above the level."""
    draw, level, fallen = RETURNS[name]
    delays = []
    for run in range(runs):
        rng = stream(run, f"falling {name}", before)
        returns = np.concatenate([draw(rng, 2 * level - fallen, before), draw(rng, fallen, after)])
        delays.append(alarm_at(returns, level=level) - before)
    return float(np.median(delays))


def measure() -> list[dict]:
    rows = []
    for name in RETURNS:
        for against, baseline in (("level", 0), ("baseline", 2000)):
            quiet = 1 - false_alarm_rate(name, 500, 5000, baseline)
            rows.append(row(f"monitor_quiet_{name}_{against}", quiet, 1 - DELTA, runs=500))
        for before in (0, 1000, 50_000):
            delay = median_delay(name, 41, before, 10_000)
            rows.append(row(f"monitor_speed_{name}_after_{before}", 1 / delay, None, delay=delay))
    return rows
