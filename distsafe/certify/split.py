"""The search part and the test part. No seed, row order or outcome moves an episode across."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from distsafe.certify.additive import Additive, summed
from distsafe.logs.hashing import mix
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor

SEARCH_SHARE = 0.4
SEARCH_DECISIONS = 1_000_000
"""Beyond this many, the rest of the log goes to the test."""
_TIMES_SAMPLED = 200_000


@dataclass(frozen=True)
class Split:
    """Episodes before (`time`, `draw`) in that order are searched on."""

    draw: float
    time: float | None = None

    @classmethod
    def of(cls, source: LogSource, executor: Executor) -> "Split":
        share = min(SEARCH_SHARE, SEARCH_DECISIONS / source.decisions)
        if source.read(source.parts[0]).start_times is None:
            return cls(share)
        sampled = min(_TIMES_SAMPLED / source.decisions, 1) if len(source.parts) > 1 else 1
        starts = summed(partial(_Starts.of, sampled), source, executor, "Reading times")
        times, draws = np.concatenate(starts.pairs, axis=1)
        boundary = np.lexsort((draws, times))[int(share * len(times))]
        return cls(float(draws[boundary]), float(times[boundary]))

    def is_search(self, log: Log) -> np.ndarray:
        drawn = _draws(log) < self.draw
        if self.time is None:
            return drawn
        times = _start_times(log)
        return (times < self.time) | ((times == self.time) & drawn)


@dataclass(frozen=True)
class _Starts(Additive):
    pairs: list[np.ndarray]

    @classmethod
    def of(cls, sampled: float, log: Log) -> "_Starts":
        kept = log.keys / 2.0**64 <= sampled
        return cls([np.stack([_start_times(log), _draws(log)])[:, kept]])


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
