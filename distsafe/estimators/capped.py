"""Weights held under a cap, with exact accounting for the probability that the cap removes."""

import numba
import numpy as np

from distsafe.estimators.weighting import Weighting


def capped_weighting(
    probs: np.ndarray,
    logged_probs: np.ndarray,
    actions: np.ndarray,
    offsets: np.ndarray,
    floors: np.ndarray,
    cap: float,
) -> Weighting:
    """Weigh episodes so that weight plus lost probability is a martingale that stays under `cap`.

    `floors` holds, for each decision, the lowest scaled return still possible before it is taken.
    """
    if not (probs.shape == logged_probs.shape and len(probs) == len(actions) == len(floors)):
        raise ValueError(f"Shapes differ: {probs.shape}, {logged_probs.shape}, {floors.shape}.")
    if not cap >= 1:
        raise ValueError(f"The cap is {cap}, and must be at least 1.")
    weight, lost, credit = _walk(probs, logged_probs, actions, offsets, floors, float(cap))
    return Weighting(weight, lost, credit, cap)


@numba.njit(cache=True, error_model="numpy")
def _walk(
    probs: np.ndarray,
    logged: np.ndarray,
    actions: np.ndarray,
    offsets: np.ndarray,
    floors: np.ndarray,
    cap: float,
) -> np.ndarray:
    out = np.empty((3, len(offsets) - 1))
    for episode in range(len(offsets) - 1):
        weight, lost, credit = 1.0, 0.0, 0.0
        for row in range(offsets[episode], offsets[episode + 1]):
            room = max(cap - lost, weight)
            ceiling, leak, was_clipped = room, 0.0, 0
            # Newton's method on the convex, piecewise linear `ceiling + leak(ceiling) = room`.
            while True:
                leak, clipped, free_mass, free_logged = 0.0, 0, 0.0, 0.0
                for action in range(probs.shape[1]):
                    mass = weight * probs[row, action]
                    if mass > ceiling * logged[row, action]:
                        leak += mass - ceiling * logged[row, action]
                        clipped += 1
                    else:
                        free_mass += mass
                        free_logged += logged[row, action]
                if clipped == was_clipped or free_logged == 0:
                    break
                was_clipped = clipped
                ceiling = min(ceiling, (room - weight + free_mass) / free_logged)
            lost += leak
            credit += leak * floors[row]
            taken = actions[row]
            weight = min(weight * (probs[row, taken] / logged[row, taken]), ceiling)
        out[0, episode], out[1, episode], out[2, episode] = weight, lost, credit
    return out
