"""Recognise episodes that were seen before, also in a file that was sorted, cut or added to."""

import hashlib
import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.arrays import to_numpy
from distsafe.logs.hashing import mix
from distsafe.logs.log import Log

SKETCH_SIZE = 4096


@dataclass(frozen=True)
class Sketch:
    """The episodes with the smallest hashes. Two sketches overlap about as their logs do."""

    keys: np.ndarray
    traces: np.ndarray
    """For each key, a hash of the episode's actions, which survives a change of reward."""
    contents: np.ndarray
    """Distinct hashes of observations, actions and rewards, which survive a change of id."""
    counts: np.ndarray
    episodes: np.ndarray

    @classmethod
    def of(cls, log: Log, columns: Sequence[str], size: int | None = SKETCH_SIZE) -> "Sketch":
        ones, episodes = np.ones(log.episodes, dtype=np.int64), np.array([log.episodes])
        traces = log.per_episode(_moves(log))
        return cls(log.keys, traces, contents(log, columns), ones, episodes)._smallest(size)

    def __add__(self, other: "Sketch") -> "Sketch":
        joined = (np.concatenate([a, vars(other)[name]]) for name, a in vars(self).items())
        return Sketch(*joined)._smallest(SKETCH_SIZE)

    def _smallest(self, size: int | None) -> "Sketch":
        order = np.argsort(self.keys)[:size]
        distinct, index = np.unique(self.contents, return_inverse=True)
        counts = np.bincount(index, self.counts).astype(np.int64)
        total = self.episodes.sum(keepdims=True)
        return Sketch(self.keys[order], self.traces[order], distinct[:size], counts[:size], total)

    def shares_ids_with(self, other: "Sketch") -> bool:
        """Whether the ids that both have name the same episodes, and were not just used again."""
        _, ours, theirs = np.intersect1d(self.keys, other.keys, return_indices=True)
        return bool(len(ours) and np.mean(self.traces[ours] == other.traces[theirs]) >= 0.98)

    def shares_contents_with(self, other: "Sketch") -> bool:
        """Whether more of our one-off episodes recur in `other` than chance explains."""
        comparable = np.ones(len(self.contents), dtype=bool)
        if other.counts.sum() < other.episodes[0]:
            comparable = self.contents <= other.contents[-1]
        single, double = (comparable & (self.counts == count) for count in (1, 2))
        if not single.any():
            return False
        # Good and Turing: the pairs tell how often a one-off recurs in as many fresh episodes.
        rate = 2 * (double.sum() + 3 * np.sqrt(double.sum()) + 1) / single.sum()
        by_chance = single.sum() * -np.expm1(-rate * other.episodes[0] / self.episodes[0])
        recurring = np.isin(self.contents[single], other.contents).sum()
        return bool(recurring > by_chance + 4 * np.sqrt(by_chance))

    def refuse_copies(self) -> None:
        """Among independent episodes, k! times the number seen k times is log-convex in k."""
        seen = np.bincount(self.counts.clip(max=7), minlength=8).astype(float)
        for k in range(2, 6):
            below, above = (seen[j] + 3 * math.sqrt(seen[j]) + 5 for j in (k - 1, k + 1))
            if seen[k] >= 20 and k * seen[k] ** 2 > 4 * (k + 1) * below * above:
                raise InputError(
                    f"Many episodes appear exactly {k} times, as when overlapping exports are "
                    "joined. Copies are not new evidence: remove them."
                )


def contents(log: Log, columns: Sequence[str]) -> np.ndarray:
    rows = mix(_moves(log) + _bits(log.rewards))
    seen = log.observations
    for name in sorted(columns):
        if name in seen.categories:
            text = seen.categories[name]
            values = _label_hashes(text.dictionary.to_pylist())[to_numpy(text.indices)]
        elif name in seen.names:
            values = _bits(seen.numbers[:, seen.names.index(name)])
        else:
            continue
        rows = (rows ^ (rows >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + values
    return log.per_episode(mix(rows))


def tally(log: Log) -> int:
    """Modulo 2**64, the same for a log in any order and under any ids or observation columns."""
    return int(mix(contents(log, ())).sum())


def digest(log: Log) -> str:
    """SHA-256 of everything that a test reads."""
    seen = log.observations
    arrays = [log.offsets, log.keys, log.actions, log.rewards, log.logp, seen.numbers]
    arrays += [contents(log, list(seen.categories)), *log.extras.values()]
    optional = (log.probs, log.mask, log.units, log.start_times)
    sha = hashlib.sha256(repr((log.space, seen.names)).encode())
    for array in (*arrays, *(array for array in optional if array is not None)):
        sha.update(np.ascontiguousarray(array).data)
    return sha.hexdigest()


def _moves(log: Log) -> np.ndarray:
    if log.space.is_discrete:
        actions = _label_hashes(log.space.labels)[log.actions]
    else:
        actions = _bits(log.actions.sum(axis=1))
    return mix(actions + (log.steps.astype(np.uint64) << np.uint64(32)) + np.uint64(1))


def _bits(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


def _label_hashes(labels: Iterable[object]) -> np.ndarray:
    return np.array([zlib.crc32(str(label).encode()) for label in labels], dtype=np.uint64)
