"""The search part and the test part. No seed, row order or outcome moves an episode across."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from distsafe.certify.additive import summed
from distsafe.logs.hashing import mix
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor

SEARCH_SHARE = 0.4
SEARCH_DECISIONS = 1_000_000
"""Beyond this many, the rest of the log goes to the test."""
_TIMES_SAMPLED = 200_000
_EARLY_SHARES = (0.1, 0.8)
"""The least and the most that may come before a cut in time."""
_ENDED_SHARE = 1 / 3


@dataclass(frozen=True)
class Split:
    """Episodes whose hash is below `draw` are searched on, and the others tested on.

    With a `time`, the test gets those that began then or later, and the search only earlier ones:
    a logger that learns would otherwise carry test rewards into the search part's probabilities.
    """

    draw: float
    time: float | None = None

    @classmethod
    def of(cls, source: LogSource, executor: Executor) -> "Split":
        most = SEARCH_DECISIONS / source.decisions
        share = min(SEARCH_SHARE, most)
        if source.read(source.parts[0]).start_times is None:
            return cls(share)
        sampled = min(_TIMES_SAMPLED / source.decisions, 1) if len(source.parts) > 1 else 1
        starts = summed(partial(_sampled_starts, sampled), source, executor, "Reading times")
        times, counts = np.unique(np.concatenate(starts), return_counts=True)
        earlier = (np.cumsum(counts) - counts) / counts.sum()
        usable = (earlier >= min(_EARLY_SHARES[0], share / 2)) & (earlier <= _EARLY_SHARES[1])
        if not usable.any():
            return cls(share)
        cut = np.argmin(np.where(usable, np.abs(earlier - share), np.inf))
        return cls(min(most / float(earlier[cut]), 1.0), float(times[cut]))

    def is_search(self, log: Log) -> np.ndarray:
        return (_draws(log) < self.draw) & ~self.is_test(log)

    def is_test(self, log: Log) -> np.ndarray:
        return _draws(log) >= self.draw if self.time is None else _start_times(log) >= self.time

    def ended_before_test(self, search: Log) -> Log | None:
        """The search episodes that no test reward can have shaped, if there are enough."""
        ends = search.start_times if search.end_times is None else search.end_times
        if self.time is None or ends is None:
            return None
        ended = ends < self.time
        return search.take(ended) if ended.sum() >= _ENDED_SHARE * len(ended) else None


def _sampled_starts(share: float, log: Log) -> list[np.ndarray]:
    return [_start_times(log)[log.keys / 2.0**64 <= share]]


def _draws(log: Log) -> np.ndarray:
    """Uniform on [0, 1], and shared by a unit's episodes."""
    groups = log.keys if log.units is None else log.units
    return mix(groups ^ np.uint64(0x5EA2C4)) / 2.0**64


def _start_times(log: Log) -> np.ndarray:
    """When each episode, or its unit's first episode, began."""
    assert log.start_times is not None
    if log.units is None:
        return log.start_times
    distinct, unit = np.unique(log.units, return_inverse=True)
    earliest = np.full(len(distinct), np.inf)
    np.minimum.at(earliest, unit, log.start_times)
    return earliest[unit]
