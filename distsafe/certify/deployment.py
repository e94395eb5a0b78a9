"""What every log, improve, deploy loop shares: its budget, its record and its checkpoint."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from distsafe import storage
from distsafe.bounds.cvar import empirical_cvar
from distsafe.certify.provenance import KnownPolicy
from distsafe.envs import registry
from distsafe.envs.environment import collect, score
from distsafe.errors import InputError
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import Executor, one_thread
from distsafe.policies.network import POLICY_FILE, NetworkPolicy, load_policy
from distsafe.policies.policy import Policy
from distsafe.seeds import subseed
from distsafe.settings import Settings

_CHECKPOINT = "loop.safetensors"


class DeploymentSettings(Settings):
    episodes: int = Field(100_000, ge=20, le=100_000_000)
    """The most that may be logged."""
    delta: float = Field(0.1, ge=1e-12, le=0.5)
    """For the whole run."""
    return_range: tuple[float, float] | None = None
    min_reward: float | None = None
    policy: str | None = None
    """A folder with the first policy. Without it, the environment's behaviour policy."""
    score_runs: int = Field(1000, ge=2, le=1_000_000)
    """Fresh runs that measure a policy. They steer nothing, and are not counted as logged."""


class Deployment(ABC):
    """An `Experiment` whose step is one cycle. Subclasses keep all their state in `state`.

    Episodes are not stored: each batch follows from its number and the policy that played it.
    """

    guaranteed: bool
    promise: str
    step_metrics = ("episodes_logged", "value", "deployments", "delta_spent")
    result_metrics: tuple[str, ...] = (
        *(f"{who}.{x}" for who in ("policy", "behaviour") for x in ("mean", "cvar_5", "cvar_10")),
        *("guaranteed", "episodes_logged", "deployments", "delta", "delta_spent"),
        *("worse_than_predecessor", "worse_than_first", "first_value", "final_value"),
    )

    def __init__(
        self, env: str, settings: DeploymentSettings, seed: int, executor: Executor
    ) -> None:
        self.env, self.settings, self.seed, self.executor = (
            registry.make(env),
            settings,
            seed,
            executor,
        )
        declared = settings.return_range or self.env.return_range
        if declared is None:
            raise InputError(f"{env} does not declare its returns. Give --return-range LO HI.")
        min_reward = self.env.min_reward if settings.min_reward is None else settings.min_reward
        self.scale = ReturnScale(*declared, min_reward=min_reward)
        path = settings.policy
        self.first = (
            KnownPolicy.of(*load_policy(path)) if path else KnownPolicy(self.env.behaviour())
        )
        self.policies: list[Policy] = [self.first.policy]
        self.batches: list[tuple[int, int]] = []
        """For each batch, the number of its policy and its episodes."""
        self.cycles: list[dict[str, Any]] = []
        self.state: dict[str, Any] = {}
        """JSON values."""
        self._logs: dict[int, Log] = {}

    @abstractmethod
    def cycle(self) -> tuple[NetworkPolicy | None, dict[str, Any]]:
        """Log and improve. Return the policy to deploy, if any, and what to record."""

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    def episodes_logged(self) -> int:
        return sum(episodes for _, episodes in self.batches)

    @property
    def episodes_left(self) -> int:
        return self.settings.episodes - self.episodes_logged

    @property
    def delta_spent(self) -> float:
        return sum(cycle.get("delta", 0.0) for cycle in self.cycles)

    @property
    def cycle_seed(self) -> int:
        return subseed(self.seed, "cycle", len(self.cycles))

    def log(self, episodes: int) -> Log:
        """Fresh episodes of the deployed policy, paid for from the budget."""
        self.batches.append((len(self.policies) - 1, episodes))
        return self.batch(len(self.batches) - 1)

    def batch(self, number: int) -> Log:
        if number not in self._logs:
            policy, episodes = self.batches[number]
            seed = subseed(self.seed, "batch", number)
            self._logs[number] = collect(
                self.env, self.policies[policy], episodes, seed, self.executor
            )
        return self._logs[number]

    def forget_batches_before(self, number: int) -> None:
        self._logs = {n: log for n, log in self._logs.items() if n >= number}

    def step(self) -> dict[str, float]:
        with one_thread():
            if "first_value" not in self.state:
                self.state["first_value"] = self._true_value(self.first.policy)
            policy, record = self.cycle()
            value = self.cycles[-1]["value"] if self.cycles else self.state["first_value"]
            if policy is not None:
                self.policies.append(policy)
                value = self._true_value(policy)
        metrics = {"episodes_logged": self.episodes_logged, "value": value}
        self.cycles.append({**metrics, "deployed": policy is not None, **record})
        return {**metrics, "deployments": len(self.policies) - 1, "delta_spent": self.delta_spent}

    def save(self, folder: Path) -> None:
        deployed = [policy for policy in self.policies[1:] if isinstance(policy, NetworkPolicy)]
        body = {"batches": self.batches, "cycles": self.cycles, "state": self.state}
        body["policies"] = [policy.describe() for policy in deployed]
        arrays = {str(number): policy.parameters for number, policy in enumerate(deployed)}
        storage.write_arrays(folder / _CHECKPOINT, "loop-checkpoint", 1, body, arrays)

    def load(self, folder: Path) -> None:
        if not (folder / _CHECKPOINT).exists():
            return
        body, arrays = storage.read_arrays(folder / _CHECKPOINT, "loop-checkpoint", 1)
        self.batches = [(policy, episodes) for policy, episodes in body["batches"]]
        self.cycles, self.state, self._logs = body["cycles"], body["state"], {}
        self.policies[1:] = [
            NetworkPolicy.from_description(description, arrays[str(number)])
            for number, description in enumerate(body["policies"])
        ]

    def result(self) -> dict[str, Any]:
        values = [self.state["first_value"], *(c["value"] for c in self.cycles if c["deployed"])]
        return {
            "kind": "improvement",
            "guaranteed": self.guaranteed,
            "promise": self.promise,
            "policy": self._scores(self.policies[-1]),
            "behaviour": self._scores(self.first.policy),
            "episodes_logged": self.episodes_logged,
            "deployments": len(values) - 1,
            "worse_than_predecessor": int(np.sum(np.diff(values) < 0)),
            "worse_than_first": int(np.sum(np.array(values) < values[0])),
            "delta": self.settings.delta,
            "delta_spent": self.delta_spent,
            "first_value": values[0],
            "final_value": values[-1],
            "cycles": self.cycles,
        }

    def write_outputs(self, folder: Path) -> None:
        if len(self.policies) > 1 and isinstance(policy := self.policies[-1], NetworkPolicy):
            policy.save(folder / POLICY_FILE, self.first.attachments())

    def _true_value(self, policy: Policy) -> float:
        """The mean return of a logged episode: exact where possible, else measured."""
        if (exact := self.env.exact_value(policy)) is not None:
            return exact
        episodes = self.env.episodes_per_run * self.settings.score_runs
        log = collect(self.env, policy, episodes, subseed(self.seed, "truth"), self.executor)
        return float(log.rewards.sum() / log.episodes)

    def _scores(self, policy: Policy) -> dict[str, Any]:
        scores = score(
            self.env, policy, self.settings.score_runs, subseed(self.seed, "score"), self.executor
        )
        # Scores that differ only in their last bits leave no room for bins.
        counts, edges = np.histogram(scores.astype(np.float32).astype(float), 30)
        return {
            "mean": float(scores.mean()),
            "cvar_5": empirical_cvar(scores, 0.05),
            "cvar_10": empirical_cvar(scores, 0.1),
            "histogram": {"counts": counts.tolist(), "edges": edges.tolist()},
        }
