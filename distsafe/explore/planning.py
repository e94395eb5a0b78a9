"""The baseline, the explorer and the charge for leaving the baseline."""

from typing import NamedTuple

import numpy as np

from distsafe.explore.compiled import allocating_kernel, kernel
from distsafe.explore.confidence import (
    LOWER,
    UPPER,
    Sets,
    Values,
    bound,
    distance,
    estimate,
    new_values,
    note_extremes,
    refresh,
)
from distsafe.explore.counts import Counts
from distsafe.explore.task import Known

PAIRWISE_STATES = 32
"""Up to this many states, the span compares every two of them."""


class Plan(NamedTuple):
    baseline: np.ndarray
    explorer: np.ndarray
    """Both hold an action for each step and state."""
    optimistic: Values
    low: Values
    high: Values
    """The baseline's true value lies between `low` and `high`."""
    middle: Values
    """The baseline's value in the empirical model."""
    spans: np.ndarray
    """For each step, at least the spread over states of true value less `middle`."""


def new_plan(known: Known) -> Plan:
    shape = (known.horizon, len(known.allowed))
    return Plan(
        baseline=np.zeros(shape, np.int64),
        explorer=np.zeros(shape, np.int64),
        optimistic=new_values(known),
        low=new_values(known),
        high=new_values(known),
        middle=new_values(known),
        spans=np.zeros(known.horizon + 1),
    )


@kernel
def plan_greedily(
    known: Known, counts: Counts, sets: Sets, policy: np.ndarray, values: Values, side: float
) -> bool:
    """Fill in the policy with the best UPPER or LOWER bounds. Say whether it changed."""
    states, actions = known.allowed.shape
    needs_extremes = sets.bonus < 0
    for pair in range(states * actions):
        refresh(known, counts, sets, pair)
        needs_extremes |= counts.visits[pair] == 0 and known.allowed.flat[pair]
    changed = False
    for step in range(known.horizon - 1, -1, -1):
        if needs_extremes:
            note_extremes(known, values, step + 1)
        for state in known.live:
            best, chosen = (-np.inf, 0.0), 0
            for action in range(actions):
                if known.allowed[state, action]:
                    pair = state * actions + action
                    value = bound(known, counts, sets, pair, values, step + 1, side)
                    # In a tie the optimist tries what is new and the pessimist what is familiar.
                    rank = (value, -side * counts.visits[pair])
                    if rank > best:
                        best, chosen = rank, action
            changed |= policy[step, state] != chosen
            values.table[step, state], policy[step, state] = best[0], chosen
    return changed


@allocating_kernel
def evaluate_baseline(known: Known, counts: Counts, sets: Sets, plan: Plan) -> None:
    """Fill in what `charge` needs, right after the baseline was planned."""
    live = known.live
    pairs, above, below = np.empty_like(live), np.empty(len(live)), np.empty(len(live))
    for step in range(known.horizon - 1, -1, -1):
        note_extremes(known, plan.high, step + 1)
        for i, state in enumerate(live):
            pairs[i] = state * known.allowed.shape[1] + plan.baseline[step, state]
            high = bound(known, counts, sets, pairs[i], plan.high, step + 1, UPPER)
            plan.high.table[step, state] = high
        if sets.bonus >= 0:
            continue
        note_extremes(known, plan.middle, step + 1)
        for i, pair in enumerate(pairs):
            most = bound(known, counts, sets, pair, plan.middle, step + 1, UPPER)
            least = bound(known, counts, sets, pair, plan.middle, step + 1, LOWER)
            tried = counts.visits[pair] > 0
            middle = estimate(counts, pair, plan.middle, step + 1) if tried else (most + least) / 2
            plan.middle.table[step, live[i]] = middle
            above[i], below[i] = most - middle, middle - least
        plan.spans[step] = _span(known, counts, sets, pairs, above, below, plan.spans[step + 1])


@kernel
def _span(
    known: Known,
    counts: Counts,
    sets: Sets,
    pairs: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    next_span: float,
) -> float:
    most_above = most_below = 0.0
    for i in range(len(pairs)):
        most_above, most_below = max(most_above, above[i]), max(most_below, below[i])
    if len(pairs) > PAIRWISE_STATES:
        return most_above + most_below + next_span
    # A terminal state has no error of its own.
    span = max(most_above, most_below) + next_span if len(pairs) < len(known.terminal) else 0.0
    for i in range(len(pairs)):
        for j in range(i):
            own = max(above[i] + below[j], above[j] + below[i])
            if own + next_span > span:
                span = max(span, own + distance(counts, sets, pairs[i], pairs[j]) * next_span)
    return span


@kernel
def charge(
    known: Known, counts: Counts, sets: Sets, plan: Plan, step: int, state: int, action: int
) -> float:
    """The bound on the baseline's value less that of taking `action` first.

    Sets hold at all times and for all values, so it may use counts that are newer than the plan.
    """
    first_pair = state * known.allowed.shape[1]
    usual, tried = first_pair + plan.baseline[step, state], first_pair + action
    refresh(known, counts, sets, tried)
    cost = plan.high.table[step, state] - bound(
        known, counts, sets, tried, plan.low, step + 1, LOWER
    )
    if sets.bonus < 0:
        refresh(known, counts, sets, usual)
        direct = bound(known, counts, sets, usual, plan.middle, step + 1, UPPER)
        direct -= bound(known, counts, sets, tried, plan.middle, step + 1, LOWER)
        cost = min(cost, direct + distance(counts, sets, usual, tried) * plan.spans[step + 1])
    return max(cost, 0.0)
