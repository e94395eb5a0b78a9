"""Recognise episodes that were seen before, also in a file that was sorted, cut or added to."""

import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import chdtr

from distsafe.errors import InputError
from distsafe.logs.arrays import to_numpy
from distsafe.logs.hashing import mix
from distsafe.logs.log import Log
from distsafe.logs.observations import Observations

SKETCH_SIZE = 4096
_TALLIES = ("origins", "situations", "outcomes", "wholes")


@dataclass(frozen=True)
class Tally:
    """How often each of the smallest hashes occurs. Two tallies overlap about as their logs do."""

    hashes: np.ndarray
    counts: np.ndarray
    episodes: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray, size: int | None = SKETCH_SIZE) -> "Tally":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:size], counts[:size], np.array([len(hashes)]))

    def __add__(self, other: "Tally") -> "Tally":
        distinct, ours, theirs = self._aligned(other)
        counts = (ours + theirs)[:SKETCH_SIZE]
        return Tally(distinct[:SKETCH_SIZE], counts, self.episodes + other.episodes)

    def recurs_in(self, other: "Tally") -> bool:
        """Whether more of our one-off episodes are in `other` than chance explains."""
        _, ours, theirs = self._aligned(other)
        single, double = np.sum(self.counts == 1), np.sum(self.counts == 2)
        if not single:
            return False
        # Good and Turing: the pairs tell how often a one-off recurs in as many fresh episodes.
        rate = 2 * (double + 3 * np.sqrt(double) + 1) / single
        by_chance = np.sum(ours == 1) * -np.expm1(-rate * other.episodes[0] / self.episodes[0])
        return bool(np.count_nonzero(theirs[ours == 1]) > by_chance + 4 * np.sqrt(by_chance))

    def resembles(self, other: "Tally") -> bool:
        """Whether the counts agree far better than those of two independent logs can."""
        _, ours, theirs = self._aligned(other)
        freedom = len(ours) - 1
        if freedom < 1 or not theirs.sum() / 4 <= ours.sum() <= 4 * theirs.sum():
            return False
        ratio = np.sqrt(theirs.sum() / ours.sum())
        chi_squared = np.sum((ours * ratio - theirs / ratio) ** 2 / (ours + theirs))
        # Whole numbers can agree exactly by luck, so count half a unit of disagreement on each.
        chi_squared += np.sum(0.25 / (ours + theirs).clip(min=10))
        return bool(chi_squared < 0.4 * freedom and chdtr(freedom, chi_squared) < 1e-4)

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

    def _aligned(self, other: "Tally") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The hashes that neither tally has cut off, and each one's counts of them."""
        hashes = np.union1d(self.hashes, other.hashes)
        counts = np.zeros((2, len(hashes)), dtype=np.int64)
        end = len(hashes)
        for row, tally in enumerate((self, other)):
            positions = np.searchsorted(hashes, tally.hashes)
            counts[row, positions] = tally.counts
            if tally.counts.sum() < tally.episodes[0]:
                end = min(end, positions[-1] + 1)
        return hashes[:end], counts[0, :end], counts[1, :end]


@dataclass(frozen=True)
class Sketch:
    """A sample of a log's episodes, hashed in several ways so that one survives each change."""

    keys: np.ndarray
    moves: np.ndarray
    """For each key, a hash of the episode's actions."""
    origins: Tally
    """Of first observations. Independent logs may share them, so they are no sign of overlap."""
    situations: Tally
    """Of observations, actions and their probabilities, which survive new ids and rewards."""
    outcomes: Tally
    """Of actions, their probabilities and rewards, which survive other observation columns."""
    wholes: Tally

    @classmethod
    def of(cls, log: Log, columns: Sequence[str], size: int | None = SKETCH_SIZE) -> "Sketch":
        """A `size` of None keeps every key and origin."""
        order, moves = np.argsort(log.keys)[:size], _moves(log)
        seen = _observed(log.observations, columns)
        acted = log.per_episode(mix(mix(moves + seen) + _bits(log.logp)))
        outcomes = log.per_episode(mix(mix(moves + _bits(log.rewards)) + _bits(log.logp)))
        first = Tally.of(seen[log.offsets[:-1]], size)
        tallies = first, Tally.of(acted), Tally.of(outcomes), Tally.of(mix(acted) + outcomes)
        return cls(log.keys[order], log.per_episode(moves)[order], *tallies)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Sketch":
        tallies = (
            Tally(*(arrays[f"{prefix}{kind}.{field.name}"] for field in fields(Tally)))
            for kind in _TALLIES
        )
        return cls(arrays[f"{prefix}keys"], arrays[f"{prefix}moves"], *tallies)

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        found = {f"{prefix}keys": self.keys, f"{prefix}moves": self.moves}
        for kind in _TALLIES:
            found |= {f"{prefix}{kind}.{n}": a for n, a in vars(getattr(self, kind)).items()}
        return found

    @property
    def episodes(self) -> int:
        return int(self.wholes.episodes[0])

    def __add__(self, other: "Sketch") -> "Sketch":
        keys, moves = np.append(self.keys, other.keys), np.append(self.moves, other.moves)
        order = np.argsort(keys)[:SKETCH_SIZE]
        return Sketch(
            keys[order], moves[order], *(getattr(self, k) + getattr(other, k) for k in _TALLIES)
        )

    def keeps_ids_in(self, other: "Sketch") -> bool:
        """Whether every id that both have names the same episode, and was not just used again."""
        ours, theirs = self._same_ids(other)
        return bool(len(ours) and np.array_equal(ours, theirs))

    def overlaps(self, other: "Sketch") -> bool:
        ours, theirs = self._same_ids(other)
        differing, by_chance = np.sum(ours != theirs), np.sum(ours != np.roll(theirs, 1))
        nearly_all_agree = len(ours) and differing <= by_chance / 10
        return bool(nearly_all_agree) or any(a.recurs_in(b) for a, b in self._pairs(other))

    def resembles(self, other: "Sketch") -> bool:
        """For whole logs. It shows that most episodes are shared, even if none is distinctive."""
        return any(ours.resembles(theirs) for ours, theirs in self._pairs(other))

    def _same_ids(self, other: "Sketch") -> tuple[np.ndarray, np.ndarray]:
        _, ours, theirs = np.intersect1d(self.keys, other.keys, return_indices=True)
        return self.moves[ours], other.moves[theirs]

    def _pairs(self, other: "Sketch") -> list[tuple[Tally, Tally]]:
        return [(getattr(self, kind), getattr(other, kind)) for kind in _TALLIES[1:]]


def origins(log: Log, columns: Sequence[str]) -> np.ndarray:
    """For each episode, a hash of these columns as they were before its first action."""
    return _observed(log.observations.take(log.offsets[:-1]), columns)


def logger_changes(log: Log) -> bool:
    """Whether one action had different probabilities in what the log shows as one situation."""
    seen = log.observations
    kinds = mix(_moves(log) + _observed(seen, [*seen.names, *seen.categories]))
    if log.mask is not None:
        kinds += log.mask @ _label_hashes(log.space.labels)
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    return bool(np.any(np.abs(log.logp - log.logp[first][kind]) > 0.01))


def _observed(seen: Observations, columns: Sequence[str]) -> np.ndarray:
    rows = np.zeros(len(seen), dtype=np.uint64)
    for name in sorted(columns):
        if name in seen.categories:
            text = seen.categories[name]
            values = _label_hashes(text.dictionary.to_pylist())[to_numpy(text.indices)]
        elif name in seen.names:
            values = _bits(seen.numbers[:, seen.names.index(name)])
        else:
            continue
        rows = (rows ^ (rows >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + values
    return mix(rows)


def digest(log: Log) -> str:
    """SHA-256 of everything that a test reads."""
    seen = log.observations
    arrays = [log.offsets, log.keys, log.actions, log.rewards, log.logp, seen.numbers]
    arrays += [_observed(seen, list(seen.categories)), *log.extras.values()]
    optional = (log.probs, log.mask, log.units, log.start_times, log.end_times)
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
