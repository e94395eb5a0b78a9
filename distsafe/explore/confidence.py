"""What the counts say about the mean of reward + next value after a state and action."""

import math
from typing import NamedTuple

import numpy as np

from distsafe.explore import kl
from distsafe.explore.compiled import inlined_kernel, kernel
from distsafe.explore.counts import Counts
from distsafe.explore.task import Known

UPPER, LOWER = 1.0, -1.0


class Sets(NamedTuple):
    """Each pair's confidence set: a KL ball and a reward interval, or else the paper's bonus."""

    threshold: float
    bonus: float
    """The bonus at one visit. Negative where KL balls are used."""
    visits: np.ndarray
    """The visits for which the next three arrays were last worked out."""
    radii: np.ndarray
    """Of the KL ball, or else the bonus."""
    least_rewards: np.ndarray
    most_rewards: np.ndarray
    """Bounds on the mean of the part of the reward that is not known."""
    probs: np.ndarray
    payoffs: np.ndarray
    by_state: np.ndarray
    """The last three are scratch space. This one is all 0 between uses."""


class Values(NamedTuple):
    """A value for each step and state, and each support's extremes of known reward + value."""

    table: np.ndarray
    least: np.ndarray
    most: np.ndarray


def new_sets(known: Known, delta: float, bonus: float | None) -> Sets:
    pairs, widest = known.allowed.size, np.diff(known.support_starts).max()
    statements = known.allowed.sum() * (1 if known.rewards_known else 2)
    return Sets(
        threshold=math.log(statements) - math.log(delta),
        bonus=-1.0 if bonus is None else bonus,
        visits=np.zeros(pairs, np.int64),
        radii=np.full(pairs, np.inf if bonus is None else float(bonus)),
        least_rewards=np.full(pairs, 0.0 if known.rewards_known else known.min_reward),
        most_rewards=np.full(pairs, 0.0 if known.rewards_known else known.max_reward),
        probs=np.zeros(widest),
        payoffs=np.zeros(widest),
        by_state=np.zeros(len(known.allowed)),
    )


def new_values(known: Known) -> Values:
    steps, supports = known.horizon + 1, len(known.support_starts) - 1
    return Values(*(np.zeros((steps, size)) for size in (len(known.allowed), supports, supports)))


@kernel
def note_extremes(known: Known, values: Values, step: int) -> None:
    """Call once the values of `step` are final."""
    for support in range(len(known.support_starts) - 1):
        least, most = np.inf, -np.inf
        for outcome in range(known.support_starts[support], known.support_starts[support + 1]):
            state = known.support_states[outcome]
            payoff = known.support_rewards[outcome] + values.table[step, state]
            least, most = min(least, payoff), max(most, payoff)
        values.least[step, support], values.most[step, support] = least, most


@inlined_kernel
def refresh(known: Known, counts: Counts, sets: Sets, pair: int) -> None:
    """Bring a pair's set up to date. The functions below need that."""
    visits = counts.visits[pair]
    if sets.visits[pair] == visits:
        return
    sets.visits[pair] = visits
    if sets.bonus >= 0:
        sets.radii[pair] = sets.bonus / math.sqrt(visits)
        return
    first, support = counts.firsts[pair], known.support_of[pair]
    possible = known.support_starts[support + 1] - known.support_starts[support]
    times = counts.times[first : first + counts.sizes[pair]]
    sets.radii[pair] = kl.radius(times, visits, possible, sets.threshold)
    low, high = known.min_reward, known.max_reward
    if not known.rewards_known and high > low:
        width = high - low
        mean = min(max((counts.reward_sums[pair] / visits - low) / width, 0.0), 1.0)
        above = kl.highest_unit_mean(mean, visits, sets.threshold)
        below = kl.highest_unit_mean(1 - mean, visits, sets.threshold)
        sets.least_rewards[pair], sets.most_rewards[pair] = (
            high - width * below,
            low + width * above,
        )


@inlined_kernel
def estimate(counts: Counts, pair: int, values: Values, step: int) -> float:
    """The observed mean of reward + value at `step`, for a pair that has been tried."""
    total = counts.reward_sums[pair]
    for entry in range(counts.firsts[pair], counts.firsts[pair] + counts.sizes[pair]):
        total += counts.times[entry] * values.table[step, counts.successors[entry]]
    return total / counts.visits[pair]


@inlined_kernel
def bound(
    known: Known, counts: Counts, sets: Sets, pair: int, values: Values, step: int, side: float
) -> float:
    """The UPPER or LOWER bound on the true mean of reward + value at `step`."""
    support, visits = known.support_of[pair], counts.visits[pair]
    extreme = values.most[step, support] if side > 0 else values.least[step, support]
    reward = sets.most_rewards[pair] if side > 0 else sets.least_rewards[pair]
    if sets.bonus >= 0:
        centre = estimate(counts, pair, values, step) if visits else reward + extreme
        return centre + side * sets.radii[pair]
    if visits == 0:
        return reward + extreme
    first, size = counts.firsts[pair], counts.sizes[pair]
    for i in range(size):
        value = values.table[step, counts.successors[first + i]]
        sets.probs[i] = counts.times[first + i] / visits
        sets.payoffs[i] = side * (counts.known_rewards[first + i] + value)
    highest = kl.highest_mean(sets.probs, sets.payoffs, size, side * extreme, sets.radii[pair])
    return reward + side * highest


@kernel
def distance(counts: Counts, sets: Sets, one: int, other: int) -> float:
    """At least the total variation between two pairs' true next states."""
    slack = math.sqrt(sets.radii[one] / 2) + math.sqrt(sets.radii[other] / 2)
    if slack >= 1:
        return 1.0
    for pair, sign in ((one, 1.0), (other, -1.0)):
        for entry in range(counts.firsts[pair], counts.firsts[pair] + counts.sizes[pair]):
            share = counts.times[entry] / counts.visits[pair]
            sets.by_state[counts.successors[entry]] += sign * share
    apart = 0.0
    for pair in (one, other):
        for entry in range(counts.firsts[pair], counts.firsts[pair] + counts.sizes[pair]):
            apart += abs(sets.by_state[counts.successors[entry]])
            sets.by_state[counts.successors[entry]] = 0.0
    return min(1.0, apart / 2 + slack)
