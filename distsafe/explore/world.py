"""Where a run's episodes take place."""

from typing import Protocol

import numpy as np

from distsafe.explore.agent import SafeAgent
from distsafe.explore.audit import Truth
from distsafe.explore.task import TabularTask, Transitions
from distsafe.logs.log import Log

RETURN, REGRET, DEFICIT, CHARGED = range(4)
"""The columns of a row that describes an episode."""


class World(Protocol):
    task: TabularTask
    truth: Truth | None
    """The true model, where it is known. The agent never sees it."""

    def random_transitions(self, episodes: int, rng: np.random.Generator) -> Transitions:
        """Episodes of uniformly random actions."""

    def renumbered(self, log: Log) -> Log:
        """A log of this world, in the task's own states."""

    def play(self, agent: SafeAgent, episodes: int, rng: np.random.Generator) -> np.ndarray:
        """A row for each episode. Regret and deficit are 0 without a true model."""
