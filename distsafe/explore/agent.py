"""An agent for a live system."""

from dataclasses import asdict, dataclass
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from distsafe.errors import InputError
from distsafe.explore import shield
from distsafe.explore.counts import recorded
from distsafe.explore.memory import new_memory, read_memory, write_memory
from distsafe.explore.settings import AgentSettings
from distsafe.explore.task import TabularTask, Transitions
from distsafe.explore.warm_start import read_log, transitions_of


@dataclass(frozen=True)
class Decision:
    step: int
    state: int
    action: int
    reason: str
    """`agreed` or `explored` where the explorer acted, or else why the baseline did."""
    proposal: int | None
    """The explorer's action, where it was asked."""
    charge: float
    """What the proposal cost, or would have."""
    budget_used: float
    """In this episode, this decision included."""


class SafeAgent:
    """Explores while each episode stays within `eta` of the agent's own baseline.

    Call `act` and `observe` in turn. An episode ends by itself at the horizon or in a terminal
    state. A call that raises `InputError` changes nothing.
    """

    def __init__(
        self, task: TabularTask, eta: float, *, method: str = "safe-ucbvi", **settings: Any
    ) -> None:
        self.task = task
        self.settings = AgentSettings.parse({"eta": eta, **settings})
        self.memory = new_memory(task.known, method, self.settings)
        self.decisions: list[Decision] = []
        """Those of the episode in progress, or of the last one."""
        self._state: int | None = None
        self._logs_read: list[str] = []
        shield.rebuild(self.memory, True)

    @property
    def guaranteed(self) -> bool:
        """Whether no episode exceeds eta, with probability 1 - delta."""
        return self.memory.rules.method != shield.UNSHIELDED and self.settings.bonus_scale is None

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return int(self.memory.progress["episodes"][0])

    @property
    def in_episode(self) -> bool:
        return self._state is not None

    @property
    def budget_used(self) -> float:
        """In the episode in progress, or in the last one."""
        return self.decisions[-1].budget_used if self.decisions else 0.0

    @property
    def reasons(self) -> dict[str, int]:
        """How many of all decisions so far had each reason."""
        return dict(zip(shield.REASONS, self.memory.reasons.tolist(), strict=True))

    @property
    def baseline(self) -> np.ndarray:
        """The baseline's action by step and state."""
        return self.memory.plan.baseline.copy()

    def warm_start(self, log: Any) -> None:
        """Learn from a log's file or table. Its episodes must be new to the agent."""
        episodes = read_log(log)
        seen = transitions_of(episodes, self.task)
        digest = sha256(b"".join(array.tobytes() for array in (episodes.keys, *seen))).hexdigest()
        if digest in self._logs_read:
            raise InputError(
                "The agent has already learned from this log, and counting it twice would void "
                "the guarantee. Give only new episodes."
            )
        self.learn(seen)
        self._logs_read.append(digest)

    def learn(self, seen: Transitions) -> None:
        """Learn from transitions that the agent did not make itself."""
        if self.in_episode:
            raise InputError("An episode is in progress. Finish it before adding other data.")
        self._record(self.task.checked(seen))
        shield.rebuild(self.memory, True)

    def act(self, state: int) -> int:
        state = self.task.acting_state(state)
        if self._awaits_outcome:
            raise InputError("The last action has no outcome yet. Call observe() first.")
        if self._state not in (None, state):
            raise InputError(
                f"Asked to act in state {state}, but the last outcome was state {self._state}. "
                "Give that state, or call end_episode() to start another episode."
            )
        if not self.in_episode:
            self.decisions = []
        action, reason, proposal, charge = shield.decide(self.memory, state)
        self._state = state
        self.decisions.append(
            Decision(
                step=len(self.decisions),
                state=state,
                action=action,
                reason=shield.REASONS[reason],
                proposal=None if proposal == shield.NO_PROPOSAL else proposal,
                charge=charge,
                budget_used=float(self.memory.progress["spent"][0]),
            )
        )
        return action

    def observe(self, next_state: int, reward: float) -> None:
        """Report what the last action led to."""
        if not self._awaits_outcome:
            raise InputError("No action is waiting for its outcome. Call act() first.")
        last = self.decisions[-1]
        row: Any = [[last.state], [last.action], [next_state], [reward]]
        seen = self.task.checked(Transitions(*row))
        self._record(seen)
        self.memory.progress["step"] += 1
        self._state = int(seen.successors[0])
        if len(self.decisions) == self.task.horizon or self.task.known.terminal[self._state]:
            self.end_episode()

    def end_episode(self) -> None:
        """Give up the episode in progress, if there is one."""
        if self._state is not None:
            shield.finish_episode(self.memory, self._state)
            self._state = None

    def save(self, path: str | PathLike[str], notes: Any = None) -> None:
        """Write one file, at any moment. JSON `notes` come back from `load_with_notes`."""
        episode = {"state": self._state, "decisions": [asdict(d) for d in self.decisions]}
        beside = {**episode, "logs_read": self._logs_read, "caller": notes}
        write_memory(Path(path), self.memory, self.settings, beside)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls.load_with_notes(path)[0]

    @classmethod
    def load_with_notes(cls, path: str | PathLike[str]) -> tuple[Self, Any]:
        agent = cls.__new__(cls)
        agent.memory, agent.settings, notes = read_memory(Path(path))
        agent.task = TabularTask.of_known(agent.memory.known)
        agent.decisions = [Decision(**decision) for decision in notes["decisions"]]
        agent._state, agent._logs_read = notes["state"], notes["logs_read"]
        return agent, notes["caller"]

    @property
    def _awaits_outcome(self) -> bool:
        return self.in_episode and len(self.decisions) > self.memory.progress["step"][0]

    def _record(self, seen: Transitions) -> None:
        counts = recorded(self.task.known, self.memory.counts, seen)
        self.memory = self.memory._replace(counts=counts)
