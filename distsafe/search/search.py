"""What a search is given and what it hands back. A search never sees test episodes."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import Executor
from distsafe.policies.network import NetworkPolicy
from distsafe.seeds import stream
from distsafe.settings import Settings

EPISODE_KLS = 2.0 ** np.arange(-5, 5)
"""The sizes of step that searches offer, as the KL divergence over a whole episode."""


@dataclass(frozen=True)
class SearchTask:
    log: Log
    scale: ReturnScale
    incumbent: NetworkPolicy
    """The policy to start from: a clone of the logger, or the deployed policy itself."""
    test_episodes: int
    delta: float
    seed: int
    executor: Executor
    history: Log | None = None
    """Episodes of earlier policies, which a search may learn from too."""

    def folds(self, count: int) -> np.ndarray:
        """A fold number for each episode. A unit's episodes share one."""
        groups = self.log.keys if self.log.units is None else self.log.units
        distinct, group = np.unique(groups, return_inverse=True)
        return (stream(self.seed, "folds").permutation(len(distinct)) % count)[group]

    def holdout(self) -> tuple[Log, Log]:
        """Two thirds of the episodes to fit on, and a third to validate on."""
        held = self.folds(3) == 0
        return self.log.take(~held), self.log.take(held)


@dataclass(frozen=True)
class Candidate:
    policy: NetworkPolicy
    rehearse: Callable[[], tuple[np.ndarray, np.ndarray | None]]
    """`Policy.on_log` on the validation episodes, for a policy like this that never saw them."""


@dataclass(frozen=True)
class Proposal:
    """Candidates, usually ever longer steps in one direction. The safety test picks one."""

    candidates: Sequence[Candidate]
    validation: Log
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values for the certificate."""
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)
    """Writers of further files for the result folder, by file name."""

    @classmethod
    def of(cls, policies: Sequence[NetworkPolicy], validation: Log, **more: Any) -> "Proposal":
        """For policies that were not fitted to `validation`."""
        candidates = [Candidate(p, partial(p.on_log, validation)) for p in policies]
        return cls(candidates, validation, **more)


class Search(Settings):
    """An entry of the `distsafe.searches` entry-point group. Its fields are its settings."""

    @abstractmethod
    def propose(self, task: SearchTask) -> Proposal: ...

    def checked_proposal(self, task: SearchTask) -> Proposal:
        """Policies go in and out as copies, so that no search can alter what is tested."""
        proposal = self.propose(replace(task, incumbent=task.incumbent.as_stored()))
        name = type(self).__name__
        if not proposal.candidates or not all(_is_sound(c.policy) for c in proposal.candidates):
            raise InputError(
                f"The search {name} must propose at least one candidate, each a NetworkPolicy "
                "with finite parameters that fit its architecture."
            )
        try:
            json.dumps(dict(proposal.details), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The details of {name} must be JSON values: {error}.") from None
        candidates = [replace(c, policy=c.policy.as_stored()) for c in proposal.candidates]
        return replace(proposal, candidates=candidates)


def _is_sound(policy: object) -> bool:
    return (
        isinstance(policy, NetworkPolicy)
        and np.shape(policy.parameters) == (policy.architecture.size,)
        and bool(np.isfinite(policy.parameters).all())
    )
