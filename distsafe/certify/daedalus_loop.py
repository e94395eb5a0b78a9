"""Daedalus: deploy policies that are shown to beat one fixed floor.

Why the first variant's promise holds: a held episode is read by nothing until its one test, so
the candidate, the design, the floor and the decision to test are all independent of it. The policy
changes only after a test, so one policy logged all of a test's episodes. The floor's delta and
those of the tests add up to the run's.
"""

from typing import Any

import numpy as np
from pydantic import Field

from distsafe.bounds.named import lower_bound
from distsafe.certify.deployment import Deployment, DeploymentSettings
from distsafe.certify.goal import Goal
from distsafe.certify.planning import Plan, choose, rehearse
from distsafe.certify.safety_test import SafetyTest
from distsafe.experiment import Algorithm
from distsafe.logs.log import Log
from distsafe.parallel import Executor
from distsafe.policies.cloning import as_network
from distsafe.policies.network import NetworkPolicy
from distsafe.search.daedalus import Daedalus, Objective
from distsafe.search.sampling import sampled
from distsafe.search.search import Proposal, SearchTask
from distsafe.seeds import stream

MIXTURES = (0.2, 0.4, 0.6, 0.8, 1.0)
_TRAINING_SHARE = 0.2
_FLOOR_SHARE = 0.1
"""Of the episodes and of delta."""
_SMALLEST_CYCLE = 2500
_FEWEST_TRAINING = 4
_POOR_CHANCE = 0.5
_REUSED_DECISIONS = 1_500_000


class DaedalusSettings(DeploymentSettings, Daedalus):
    cycles: int = Field(6, ge=1, le=10_000)
    """The most batches. One that could not pass its test is kept for the next, with its delta."""
    floor: float | None = None
    """The value to beat. Without it, an upper confidence bound on the first policy's."""


class DaedalusLoop(Deployment):
    """`state` holds the floor, and the numbers of the training batches and of the held ones."""

    guaranteed = True
    result_metrics = (*Deployment.result_metrics, "floor", "below_floor")
    promise = (
        "With probability 1 - delta, every new policy has a mean return per logged episode "
        "above the floor, and an estimated floor is at least the first policy's. A policy may be "
        "worse than its predecessor."
    )
    settings: DaedalusSettings

    def __init__(self, env: str, settings: DaedalusSettings, seed: int, executor: Executor) -> None:
        super().__init__(env, settings, seed, executor)
        Goal(self.scale, floor=settings.floor)
        self.state |= {"floor": settings.floor, "training": [], "held": []}

    @property
    def done(self) -> bool:
        return not self.episodes_left

    def cycle(self) -> tuple[NetworkPolicy | None, dict[str, Any]]:
        floor_delta = self._estimate_floor() if self.state["floor"] is None else 0.0
        most = self.settings.cycles - len(self.cycles)
        cycles = int(np.clip(self.episodes_left // _SMALLEST_CYCLE, 1, most))
        delta = (self.settings.delta - self.delta_spent - floor_delta) / cycles
        episodes = self.episodes_left // cycles
        training = max(round(episodes * _TRAINING_SHARE), _FEWEST_TRAINING)
        self._log_into("training", training)
        self._log_into("held", episodes - training)

        goal = Goal(self.scale, -self.scale.width, self.state["floor"])
        held = self._held()
        plan, is_best = self._plan(goal, held.episodes, delta)
        bound = self.cycles[-1]["bound"] if self.cycles else self.state["first_value"]
        record = {"chance": plan.chance, "bound": bound, "delta": floor_delta}
        if not is_best or (plan.chance < _POOR_CHANCE and cycles > 1):
            return None, record

        test = SafetyTest(goal, plan.policy, plan.designs)
        evidence = test.read(held)
        self._after_test()
        record |= {"delta": floor_delta + delta, "test_episodes": held.episodes}
        if not test.judge(evidence, delta).passed:
            return None, record
        bound = self.scale.unscaled(evidence.requirements[1].bound(plan.designs[1], delta))
        return plan.policy, {**record, "bound": bound}

    def result(self) -> dict[str, Any]:
        floor = self.state["floor"]
        below = sum(cycle["deployed"] and cycle["value"] < floor for cycle in self.cycles)
        return {**super().result(), "floor": floor, "below_floor": below}

    def _held(self) -> Log:
        return Log.concatenate([self.batch(number) for number in self.state["held"]])

    def _after_test(self) -> None:
        self.state["training"] += self.state["held"]
        self.state["held"] = []

    def _log_into(self, part: str, episodes: int) -> Log:
        self.state[part].append(len(self.batches))
        return self.log(episodes)

    def _estimate_floor(self) -> float:
        """From training episodes, since the search sees the floor. Returns the delta it took."""
        log = self._log_into("training", round(self.settings.episodes * _FLOOR_SHARE))
        delta, shortfalls = self.settings.delta * _FLOOR_SHARE, 1 - self.scale.returns(log)
        upper = 1 - lower_bound("betting", shortfalls, delta)
        highest = float(np.nextafter(self.scale.high, self.scale.low))
        self.state["floor"] = min(self.scale.unscaled(upper), highest)
        return delta

    def _latest(self, part: str, decisions: int) -> list[int]:
        """The fewest of a part's last batches that hold so many decisions."""
        numbers: list[int] = []
        for number in reversed(self.state[part]):
            numbers.insert(0, number)
            if (decisions := decisions - self.batch(number).decisions) <= 0:
                break
        return numbers

    def _training(self) -> Log:
        """The newest training episodes, which are closest to the deployed policy."""
        room, seed = self.settings.most_decisions, self.cycle_seed
        self.state["training"] = self._latest("training", room)
        self.forget_batches_before(min(self.state["training"] + self.state["held"]))
        oldest, *newer = map(self.batch, self.state["training"])
        room -= sum(log.decisions for log in newer)
        return Log.concatenate([sampled(oldest, room, stream(seed, "training")), *newer])

    def _plan(self, goal: Goal, size: int, delta: float) -> tuple[Plan, bool]:
        """The candidate with its test, and whether it beats every accepted policy in training."""
        log, seed, accepted = self._training(), self.cycle_seed, self.policies[1:]
        start, floor = (
            as_network(self.policies[-1], log, seed),
            self.scale.scaled(self.state["floor"]),
        )
        task = SearchTask(log, self.scale, start, size, delta, seed, self.executor)
        found = self.settings.fit(task, floor, cross_validate=not accepted)
        objective = Objective(found.validation, self.scale, floor, size, delta)
        candidates = [found.candidate(share) for share in ((1.0,) if accepted else MIXTURES)]
        scores = [objective(*candidate.rehearse()) for candidate in candidates]
        proposal = Proposal([candidates[np.argmax(scores)]], found.validation)
        is_best = all(max(scores) > objective(*p.on_log(found.validation)) for p in accepted)
        return choose(rehearse(proposal, goal, None, size, delta), size, delta), is_best


class Daedalus2Loop(DaedalusLoop):
    guaranteed = False
    promise = "None: its test episodes are used again after they have shaped the deployed policy."

    def _held(self) -> Log:
        self.state["held"] = self._latest("held", _REUSED_DECISIONS)
        return super()._held()

    def _after_test(self) -> None:
        """The held episodes stay held, each with the probabilities of the policy that played it."""


DAEDALUS = Algorithm(DaedalusSettings, DaedalusLoop)
DAEDALUS2 = Algorithm(DaedalusSettings, Daedalus2Loop)
