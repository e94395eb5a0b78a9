"""Ragged episodes held in columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from distsafe.logs.arrays import to_arrow
from distsafe.logs.observations import Observations

Label = int | str


@dataclass(frozen=True)
class ActionSpace:
    """Discrete actions by label, or the width of a continuous action."""

    labels: tuple[Label, ...] = ()
    dimensions: int = 0

    @classmethod
    def of_count(cls, count: int) -> "ActionSpace":
        return cls(tuple(range(count)))

    def __str__(self) -> str:
        return f"{list(self.labels)!r:.100}" if self.is_discrete else f"{self.dimensions} numbers"

    @property
    def is_discrete(self) -> bool:
        return not self.dimensions


_PER_DECISION = ("actions", "rewards", "logp", "probs", "mask", "target_logp", "target_probs")
_PER_EPISODE = ("keys", "units", "start_times", "end_times", "terminated")


@dataclass(frozen=True)
class Log:
    """Whole episodes. Episode i owns the rows from offsets[i] up to offsets[i + 1]."""

    offsets: np.ndarray
    space: ActionSpace
    observations: Observations
    actions: np.ndarray
    """Positions in `space.labels`, or a float row per decision when continuous."""
    rewards: np.ndarray
    logp: np.ndarray
    """Log-probability (density) that the logger gave the logged action, float64."""
    keys: np.ndarray
    """A uint64 hash of each episode's id."""
    probs: np.ndarray | None = None
    """The logger's whole distribution, float64 rows that sum to 1."""
    mask: np.ndarray | None = None
    """Which actions were allowed."""
    target_logp: np.ndarray | None = None
    target_probs: np.ndarray | None = None
    units: np.ndarray | None = None
    """A uint64 hash of each episode's customer or site."""
    start_times: np.ndarray | None = None
    end_times: np.ndarray | None = None
    """Of each episode's last decision."""
    terminated: np.ndarray | None = None
    """False where a time limit ended the episode."""
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Other numeric columns, per decision, for side conditions."""
    rounding: float = 0.0
    """The most by which rounding can have moved a logged probability."""
    ids: Any = None
    """The episodes' own ids as an Arrow array, for messages."""

    @property
    def episodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def decisions(self) -> int:
        return len(self.rewards)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each decision's position in its episode."""
        return np.arange(self.decisions) - self.per_decision(self.offsets[:-1])

    def per_decision(self, per_episode: np.ndarray) -> np.ndarray:
        return np.repeat(per_episode, self.lengths, axis=0)

    def per_episode(self, per_decision: np.ndarray) -> np.ndarray:
        """Sums over each episode."""
        if self.episodes in (0, self.decisions):
            return per_decision
        return np.add.reduceat(per_decision, self.offsets[:-1])

    def name_of(self, episode: int) -> str:
        return repr(self.ids[episode].as_py()) if self.ids is not None else str(episode)

    def unobserved(self) -> "Log":
        """Without the observations, for workers that hold them in another form."""
        return replace(self, observations=Observations.of_matrix(np.empty((self.decisions, 0))))

    def take(self, episodes: np.ndarray) -> "Log":
        """The episodes at these positions, or where this boolean array is true."""
        episodes = np.flatnonzero(episodes) if episodes.dtype == bool else episodes
        lengths = self.lengths[episodes]
        offsets = offsets_of(lengths)
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[episodes] - offsets[:-1], lengths)
        taken = {
            name: column.take(index, axis=0)
            for names, index in ((_PER_DECISION, rows), (_PER_EPISODE, episodes))
            for name in names
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self,
            offsets=offsets,
            observations=self.observations.take(rows),
            extras={name: column[rows] for name, column in self.extras.items()},
            ids=None if self.ids is None else self.ids.take(to_arrow(episodes)),
            **taken,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Log"]) -> "Log":
        first = parts[0]
        if len(parts) == 1:
            return first
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_PER_DECISION, *_PER_EPISODE)
            if getattr(first, name) is not None
        }
        return replace(
            first,
            offsets=offsets_of(np.concatenate([part.lengths for part in parts])),
            observations=Observations.concatenate([part.observations for part in parts]),
            extras={n: np.concatenate([part.extras[n] for part in parts]) for n in first.extras},
            rounding=max(part.rounding for part in parts),
            ids=None,
            **joined,
        )


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
