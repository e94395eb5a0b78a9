"""The capped outcome: a baseline cancels the weights' noise, and a cap keeps the range finite.

docs/guarantee.md derives it.
"""

from typing import NamedTuple

import numba
import numpy as np

from distsafe.estimators.outcomes import Outcomes

_LARGEST_WEIGHT = 1e30


class Decisions(NamedTuple):
    """What the capped outcome needs of a log. The last two are per episode."""

    logged_probs: np.ndarray
    actions: np.ndarray
    floors: np.ndarray
    """The lowest scaled return still possible before each decision. It never falls."""
    expected: np.ndarray
    """Any guess, at least 0 and made before each decision, of how far the return ends above it."""
    offsets: np.ndarray
    returns: np.ndarray


def capped_outcomes(probs: np.ndarray, log: Decisions, share: float, budget: float) -> Outcomes:
    """Outcomes for the policy's value that are never below `-budget`.

    The baseline is `share` of the expected rest of the return. Weights are capped wherever the
    baseline could otherwise cost more than the budget; the probability removed earns nothing more.
    """
    rows = {len(probs), len(log.actions), len(log.floors), len(log.expected), log.offsets[-1]}
    if (
        len(rows) > 1
        or probs.shape != log.logged_probs.shape
        or len(log.offsets) != len(log.returns) + 1
    ):
        raise ValueError(f"The shapes do not fit: {probs.shape} and {[a.shape for a in log]}.")
    if not (share >= 0 and budget >= 0):
        raise ValueError(f"The share and budget are {share} and {budget}, and cannot be negative.")
    if not np.isfinite(probs.sum()):
        raise ValueError("The policy's probabilities are not all finite.")
    values, control = _walk(probs, *log, float(share), float(budget))
    return Outcomes(values, -budget, (1 - share) * control)


@numba.njit(cache=True, error_model="numpy", fastmath={"nnan", "nsz", "contract"})
def _walk(
    probs: np.ndarray,
    logged: np.ndarray,
    actions: np.ndarray,
    floors: np.ndarray,
    expected: np.ndarray,
    offsets: np.ndarray,
    returns: np.ndarray,
    share: float,
    budget: float,
) -> np.ndarray:
    # Unsigned indices spare the compiled code a check for negative ones.
    out, count = np.empty((2, len(returns))), np.uint64(probs.shape[1])
    for episode in range(len(returns)):
        weight, value, control, floor = 1.0, 0.0, 0.0, 0.0
        for row in range(np.uint64(offsets[episode]), np.uint64(offsets[episode + 1])):
            value += weight * max(floors[row] - floor, 0.0)
            floor = max(floors[row], floor)
            baseline, spare = share * expected[row], max(value + budget, 0.0)
            cap, leak = _LARGEST_WEIGHT, 0.0
            # Usually no action needs a cap, which this finds without dividing.
            tight = False
            for action in range(count):
                rise = weight * (probs[row, action] - logged[row, action])
                tight |= (rise * baseline > spare * logged[row, action]) | (
                    logged[row, action] == 0
                )
            if tight:
                slack = min(spare / baseline, _LARGEST_WEIGHT) if baseline > 0 else _LARGEST_WEIGHT
                cap, was_clipped = weight + slack, 0
                # Newton's method on the convex equation `cap + leak(cap) = weight + slack`.
                while True:
                    leak, clipped, free_mass, free_logged = 0.0, 0, 0.0, 0.0
                    for action in range(count):
                        mass = weight * probs[row, action]
                        if mass > cap * logged[row, action]:
                            leak += mass - cap * logged[row, action]
                            clipped += 1
                        else:
                            free_mass += mass
                            free_logged += logged[row, action]
                    if clipped == was_clipped or free_logged == 0:
                        break
                    cap, was_clipped = min(cap, (slack + free_mass) / free_logged), clipped
            taken = np.uint64(actions[row])
            following = min(weight * (probs[row, taken] / logged[row, taken]), cap)
            change = following + leak - weight
            value = max(value - baseline * change, -budget)
            control += expected[row] * change
            weight = following
        out[0, episode] = value + weight * max(returns[episode] - floor, 0.0)
        out[1, episode] = control
    return out
