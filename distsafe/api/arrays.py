"""Estimates and a bound straight from arrays, for inner loops.

These take the probabilities as exact. `evaluate` also allows for rounding, tests them against the
data, and does better with whole distributions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from distsafe.bounds import named
from distsafe.certify.goal import check_delta
from distsafe.certify.propensities import FALSE_ALARM
from distsafe.errors import InputError
from distsafe.estimators.importance import weigh
from distsafe.logs.returns import RANGE_SLACK, ReturnScale


def estimate(
    rewards: ArrayLike,
    probs: ArrayLike,
    target_probs: ArrayLike,
    *,
    lengths: ArrayLike | None = None,
    discount: float = 1.0,
) -> dict[str, Any]:
    """The point estimates of `evaluate`, under the same keys.

    The arrays have an entry for each decision: its reward, and the logger's and the target's
    probability of the logged action. With `lengths`, episodes of those lengths follow one another.
    """
    ReturnScale(0.0, 1.0, discount)
    columns, episodes = _columns(rewards, probs, target_probs, lengths)
    weighted, per_decision, returns, weights, squares = _weighed(columns, discount)
    return {
        "estimate": weighted / episodes,
        "weighted_estimate": weighted / weights if weights else None,
        "per_decision_estimate": per_decision / episodes,
        "logged_value": returns / episodes,
        "mean_weight": weights / episodes,
        "effective_sample_size": weights**2 / squares if squares else 0.0,
        "episodes": episodes,
    }


def lower_bound(
    rewards: ArrayLike,
    probs: ArrayLike,
    target_probs: ArrayLike,
    *,
    return_range: Sequence[float],
    lengths: ArrayLike | None = None,
    discount: float = 1.0,
    delta: float = 0.1,
    bound: str = "betting",
) -> float:
    """A lower bound on the value at confidence 1 - delta, from the arrays of `estimate`.

    `bound` is as for `evaluate`: "t" and "bca" are approximate.
    """
    check_delta(delta)
    if np.shape(return_range) != (2,):
        raise InputError(f"The return range is {return_range}. Give the lowest and the highest.")
    scale = ReturnScale(float(return_range[0]), float(return_range[1]), discount)
    columns, episodes = _columns(rewards, probs, target_probs, lengths)
    *_, weight_sum, _ = _weighed(columns, discount, kept := np.empty((2, episodes)))
    weights, returns = kept
    if weight_sum > 2 * episodes and named.lower_bound("betting", weights, FALSE_ALARM) > 1:
        raise InputError(
            f"The mean weight is {weight_sum / episodes:.3g}, and it cannot be above 1 but by "
            "chance. Give both probabilities on a scale of 0 to 1, not as percentages."
        )
    for extreme in (returns.min(), returns.max()):
        if not -RANGE_SLACK <= scale.scaled(extreme) <= 1 + RANGE_SLACK:
            raise InputError(
                f"An episode has a return of {extreme:g}, outside the range of {scale.low:g} to "
                f"{scale.high:g}. Declare the lowest and highest that any episode could have."
            )
    returns -= scale.low
    weights *= np.maximum(returns, 0, out=returns)
    weights /= scale.width
    return scale.unscaled(min(named.lower_bound(bound, weights, delta), 1.0))


def _columns(
    rewards: ArrayLike, probs: ArrayLike, target_probs: ArrayLike, lengths: ArrayLike | None
) -> tuple[list[Any], int]:
    """The kernel's arrays, and the number of episodes."""
    try:
        columns = [np.ascontiguousarray(a, np.float64) for a in (rewards, probs, target_probs)]
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read the arrays: {error}. Give numbers.") from error
    rows = columns[0].size
    if not rows or any(column.shape != (rows,) for column in columns):
        raise InputError(
            f"The arrays have the shapes {[column.shape for column in columns]}. Give a reward and "
            "both probabilities of the logged action for each decision."
        )
    if lengths is None:
        return [*columns, None], rows
    lengths = np.asarray(lengths)
    whole = lengths.dtype.kind in "iu" and lengths.ndim == 1
    if not (whole and lengths.sum() == rows and 0 < lengths.min() <= lengths.max() <= rows):
        raise InputError(f"Give lengths as whole numbers above 0 that add up to {rows}, the rows.")
    return [*columns, np.ascontiguousarray(lengths, np.int64)], len(lengths)


def _weighed(columns: list[Any], discount: float, kept: np.ndarray | None = None) -> list[float]:
    rewards, probs, targets, lengths = columns
    row, *figures = weigh(rewards, probs, targets, lengths, float(discount), kept)
    if row >= 0:
        raise InputError(
            f"Entry {row} has the reward {rewards[row]}, the probability {probs[row]} and the "
            f"target probability {targets[row]}. Give finite numbers, with the probability above 0 "
            "and the target's at least 0."
        )
    return figures
