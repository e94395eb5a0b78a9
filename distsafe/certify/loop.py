"""The certified loop: every deployment passes the safety test, and one delta covers them all."""

from typing import Any

import numpy as np
from pydantic import Field

from distsafe.certify.deployment import Deployment, DeploymentSettings
from distsafe.certify.goal import Goal
from distsafe.certify.planning import Plan, Rehearsal, choose, rehearse
from distsafe.certify.safety_test import SafetyTest
from distsafe.logs.log import Log
from distsafe.parallel import Executor
from distsafe.policies.cloning import as_network
from distsafe.policies.network import NetworkPolicy
from distsafe.search.search import Search, SearchTask

_SMALLEST_CYCLE = 2500
"""Below about this many episodes a test seldom passes, so a small budget makes fewer cycles."""
_SMALLEST_BATCH = 6
_GOOD_CHANCE, _POOR_CHANCE = 0.8, 0.4
_REMEMBERED_DECISIONS = 400_000


class LoopSettings(DeploymentSettings):
    cycles: int = Field(16, ge=1, le=10_000)
    """The most tests, which share delta."""
    search_share: float = Field(0.3, gt=0, lt=1)
    """Of each cycle's episodes. Its test episodes serve later searches too."""


class CertifiedLoop(Deployment):
    guaranteed = True
    promise = (
        "With probability 1 - delta, every deployed policy has a higher mean return per logged "
        "episode than its predecessor, by at least its gain_lower_bound."
    )
    settings: LoopSettings

    def __init__(self, env: str, settings: Any, seed: int, executor: Executor) -> None:
        """`settings` are those of the loop and of the search at once."""
        super().__init__(env, settings, seed, executor)
        self.search: Search = settings
        self.goal = Goal(self.scale)

    @property
    def done(self) -> bool:
        return self.episodes_left < 3 * _SMALLEST_BATCH or self._cycles_left == 0

    def cycle(self) -> tuple[NetworkPolicy | None, dict[str, Any]]:
        cycles = int(np.clip(self.episodes_left // _SMALLEST_CYCLE, 1, self._cycles_left))
        allowance = self.episodes_left // cycles
        delta = (self.settings.delta - self.delta_spent) / cycles
        searched = max(round(allowance * self.settings.search_share), _SMALLEST_BATCH)
        self.log(min(searched, allowance - _SMALLEST_BATCH))
        usual = min(max(allowance - searched, _SMALLEST_BATCH), self.episodes_left)
        plan, size = self._plan(self._rehearse(usual, delta), usual, delta)
        record = {"chance": plan.chance, "bound": self._bound(0.0)}
        if plan.chance < _POOR_CHANCE and cycles > 1:
            # The next search has these episodes too, and no delta is wasted.
            self.log(usual)
            return None, record

        test = SafetyTest(self.goal, plan.policy, plan.designs)
        verdict = test.judge(test.read(self.log(size)), delta)
        return plan.policy if verdict.passed else None, {
            **record,
            "delta": delta,
            "test_episodes": size,
            "gain_lower_bound": verdict.gain_lower_bound,
            "gain_estimate": verdict.gain_estimate,
            "bound": self._bound(verdict.gain_lower_bound if verdict.passed else 0.0),
        }

    @property
    def _cycles_left(self) -> int:
        """Each cycle that ran no test halves the number, so that batches and deltas grow."""
        left = self.settings.cycles
        for cycle in self.cycles:
            left = left - 1 if "delta" in cycle else left // 2
        return left if self.delta_spent < self.settings.delta * (1 - 1e-9) else 0

    def _bound(self, gain: float) -> float:
        """The first policy's value plus every certified gain."""
        return gain + (self.cycles[-1]["bound"] if self.cycles else self.state["first_value"])

    def _rehearse(self, size: int, delta: float) -> list[Rehearsal]:
        current: list[Log] = []
        earlier: list[Log] = []
        for number in reversed(range(len(self.batches))):
            is_current = self.batches[number][0] == len(self.policies) - 1
            (current if is_current else earlier).append(self.batch(number))
            if sum(log.decisions for log in current + earlier) > _REMEMBERED_DECISIONS:
                break
        self.forget_batches_before(number)
        log, seed = Log.concatenate(current), self.cycle_seed
        history = Log.concatenate(earlier) if earlier else None
        start = as_network(self.policies[-1], log, seed)
        task = SearchTask(log, self.scale, start, size, delta, seed, self.executor, history)
        return rehearse(self.search.checked_proposal(task), self.goal, None, size, delta)

    def _plan(self, rehearsals: list[Rehearsal], usual: int, delta: float) -> tuple[Plan, int]:
        """The smallest test, from the usual size up, that is likely to pass."""
        for growth in (1, 1.5, 2, 3, 4):
            size = min(round(usual * growth), self.episodes_left)
            plan = choose(rehearsals, size, delta)
            if plan.chance >= _GOOD_CHANCE:
                break
        return plan, size
