"""Importance sampling in one compiled pass over plain probabilities."""

import math

import numba
import numpy as np

from distsafe.estimators.outcomes import weights_from

_LARGEST_WEIGHT = float(weights_from(np.array(np.inf)))


@numba.njit(cache=True, error_model="numpy")
def weigh(
    rewards: np.ndarray,
    probs: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    discount: float,
    low: float,
    outcomes: np.ndarray,
) -> tuple[int, float, float, float, float, float, float, float]:
    """Without `lengths` each row is an episode. Any `outcomes` get weight * (return - low).

    Returns the first row that is not valid, or -1; the lowest and highest return; and the sums over
    episodes of the weighted return, the per-decision one, the return, the weight and its square.
    """
    least, most, row = math.inf, -math.inf, 0
    weighted = per_decision = returns = weights = squares = 0.0
    for episode in range(len(lengths) or len(rewards)):
        weight, total, scale = 1.0, 0.0, 1.0
        for _ in range(lengths[episode] if len(lengths) else 1):
            at = np.uint64(row)
            reward, prob, target = rewards[at] * scale, probs[at], targets[at]
            if not ((prob > 0) & (target >= 0) & (abs(reward) + prob + target < math.inf)):
                return row, least, most, weighted, per_decision, returns, weights, squares
            weight = min(weight * target / prob, _LARGEST_WEIGHT)
            per_decision += weight * reward
            total += reward
            scale *= discount
            row += 1
        least, most = min(least, total), max(most, total)
        weighted += weight * total
        returns += total
        weights += weight
        squares += weight * weight
        if len(outcomes):
            outcomes[episode] = weight * max(total - low, 0.0)
    return -1, least, most, weighted, per_decision, returns, weights, squares
