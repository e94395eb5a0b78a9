"""An alarm on a deployed policy's returns, which stays valid however often it is looked at."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from distsafe.bounds.change import log_wealth_below
from distsafe.bounds.named import lower_bound
from distsafe.certify.goal import check_delta
from distsafe.errors import InputError
from distsafe.logs.arrivals import Arrivals
from distsafe.logs.returns import ReturnScale


def watch(
    deployed: Arrivals, against: Arrivals | float, scale: ReturnScale, delta: float
) -> dict[str, Any]:
    """An unfinished episode counts as whatever makes an alarm least likely, until it ends."""
    check_delta(delta)
    if isinstance(against, Arrivals):
        spendable, old = delta / 2, against.returns(scale, unfinished=0.0)
        level = lower_bound("betting", old, delta / 2)
    elif scale.low < against < scale.high:
        spendable, level = delta, scale.scaled(against)
    else:
        raise InputError(f"The level is {against}. Give one inside the return range.")
    returns = deployed.returns(scale, unfinished=1.0)
    evidence = log_wealth_below(returns, level) / -np.log(spendable)
    alarm, known = bool(evidence.max() >= 1), returns[deployed.finished]
    return {
        "alarm": alarm,
        "alarm_at": int(np.argmax(evidence >= 1)) + 1 if alarm else None,
        "evidence": max(float(evidence[-1]), 0.0),
        "level": scale.unscaled(level) if isinstance(against, Arrivals) else against,
        "baseline_episodes": against.log.episodes if isinstance(against, Arrivals) else None,
        "mean_return": scale.unscaled(float(known.mean())) if len(known) else None,
        "episodes": len(known),
        "unfinished": len(returns) - len(known),
        "delta": delta,
        "warnings": list(_warnings(deployed, known, against)),
    }


def _warnings(deployed: Arrivals, returns: np.ndarray, against: Arrivals | float) -> Iterator[str]:
    log, steps = deployed.log, np.diff(returns)
    if log.decisions > log.episodes and not deployed.marks_ends:
        yield (
            "No terminated column marks the ends of episodes, so each is taken as complete. One "
            "that is still running could cause a false alarm."
        )
    if len(returns) >= 20 and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
        yield "The returns look sorted. The alarm holds only for the order in which episodes began."
    if isinstance(against, Arrivals) and not against.finished.all():
        yield (
            f"{np.sum(~against.finished):,} of the baseline's episodes have no end mark and count "
            "as the lowest return, which lowers the level and delays an alarm. Mark their ends."
        )
    if log.units is not None:
        yield "Only each unit's first episode counts, since its others are not independent of it."
    if isinstance(against, Arrivals) and (log.units is None) != (against.log.units is None):
        yield "Only one of the two logs has a unit column, so their episodes may not be alike."
