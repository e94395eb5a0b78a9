"""Importance sampling in one compiled pass over plain probabilities."""

import math

import numba
import numpy as np

from distsafe.estimators.outcomes import weights_from

_LARGEST_WEIGHT = float(weights_from(np.array(np.inf)))


@numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "nsz"})
def weigh(
    rewards: np.ndarray,
    probs: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray | None,
    discount: float,
    kept: np.ndarray | None,
) -> tuple[int, float, float, float, float, float]:
    """Without `lengths` each row is an episode. `kept` gets each episode's weight and return.

    Returns the last row that is not valid, or -1, and the sums over episodes of the weighted
    return, the per-decision one, the return, the weight and its square. Each None compiles a
    version of its own, which lets the loop over bandit rows use vector instructions.
    """
    invalid, row = -1, 0
    weighted = per_decision = returns = weights = squares = 0.0
    for episode in range(len(rewards) if lengths is None else len(lengths)):
        weight, total, stepwise, scale = 1.0, 0.0, 0.0, 1.0
        for _ in range(1 if lengths is None else lengths[episode]):
            at = np.uint64(row)
            reward, prob, target = rewards[at] * scale, probs[at], targets[at]
            valid = (prob > 0) & (target >= 0) & (abs(reward) + prob + target < math.inf)
            invalid = max(invalid, -1 if valid else row)
            weight = min(weight * target / prob, _LARGEST_WEIGHT)
            stepwise += weight * reward
            total += reward
            scale *= discount
            row += 1
        weighted += weight * total
        per_decision += stepwise
        returns += total
        weights += weight
        squares += weight * weight
        if kept is not None:
            kept[0, episode], kept[1, episode] = weight, total
    return invalid, weighted, per_decision, returns, weights, squares
