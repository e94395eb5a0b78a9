"""How often each outcome followed each state and action. Only outcomes seen take room."""

from typing import NamedTuple

import numpy as np

from distsafe.explore.compiled import kernel
from distsafe.explore.task import Known, Transitions

USED, DISTINCT, TRANSITIONS = range(3)
_POOLED = ("successors", "known_rewards", "times")


class Counts(NamedTuple):
    """A pair's outcomes are `sizes[pair]` entries from `firsts[pair]` on, in the last three arrays.

    Its block has room for the next power of two, and moves to the end when it is full.
    """

    totals: np.ndarray
    visits: np.ndarray
    reward_sums: np.ndarray
    firsts: np.ndarray
    sizes: np.ndarray
    successors: np.ndarray
    known_rewards: np.ndarray
    times: np.ndarray


def no_counts(pairs: int) -> Counts:
    return Counts(
        totals=np.zeros(3, np.int64),
        visits=np.zeros(pairs, np.int64),
        reward_sums=np.zeros(pairs),
        # Unsigned, which spares compiled loops the test for negative indices.
        firsts=np.zeros(pairs, np.uint32),
        sizes=np.zeros(pairs, np.uint32),
        successors=np.zeros(0, np.uint32),
        known_rewards=np.zeros(0),
        times=np.zeros(0),
    )


def with_room(counts: Counts, transitions: int) -> Counts:
    """The same counts, able to take this many more transitions."""
    if has_room(counts, transitions):
        return counts
    extra = 8 * (counts.totals[DISTINCT] + transitions) - len(counts.times)
    return counts._replace(**{name: np.pad(getattr(counts, name), (0, extra)) for name in _POOLED})


def without_room(counts: Counts) -> Counts:
    used = counts.totals[USED]
    return counts._replace(**{name: getattr(counts, name)[:used] for name in _POOLED})


def recorded(known: Known, counts: Counts, seen: Transitions) -> Counts:
    """The counts after these checked transitions."""
    pairs = seen.states * known.allowed.shape[1] + seen.actions
    done = 0
    while done < len(pairs):
        counts = with_room(counts, 1)
        done = _record_from(known, counts, pairs, seen.successors, seen.rewards, done)
    return counts


@kernel
def has_room(counts: Counts, transitions: int) -> bool:
    # All the blocks that a pair with n outcomes has ever had hold fewer than 4 n entries.
    return 4 * (counts.totals[DISTINCT] + transitions) <= len(counts.times)


@kernel
def record(known: Known, counts: Counts, pair: int, successor: int, reward: float) -> None:
    counts.totals[TRANSITIONS] += 1
    counts.visits[pair] += 1
    counts.reward_sums[pair] += reward
    if not known.rewards_known:
        reward = 0.0
    first, size = np.int64(counts.firsts[pair]), np.int64(counts.sizes[pair])
    for entry in range(first, first + size):
        if counts.successors[entry] == successor and counts.known_rewards[entry] == reward:
            counts.times[entry] += 1
            return
    if size & (size - 1) == 0:
        moved = counts.totals[USED]
        for offset in range(size):
            counts.successors[moved + offset] = counts.successors[first + offset]
            counts.known_rewards[moved + offset] = counts.known_rewards[first + offset]
            counts.times[moved + offset] = counts.times[first + offset]
        counts.firsts[pair] = first = moved
        counts.totals[USED] += max(1, 2 * size)
    counts.successors[first + size] = successor
    counts.known_rewards[first + size] = reward
    counts.times[first + size] = 1
    counts.sizes[pair] += 1
    counts.totals[DISTINCT] += 1


@kernel
def _record_from(
    known: Known,
    counts: Counts,
    pairs: np.ndarray,
    successors: np.ndarray,
    rewards: np.ndarray,
    row: int,
) -> int:
    while row < len(pairs) and has_room(counts, 1):
        record(known, counts, pairs[row], successors[row], rewards[row])
        row += 1
    return row
