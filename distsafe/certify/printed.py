"""Hi-CoLA as its paper prints it. It deploys with no held-out test, so it guarantees nothing."""

from typing import Any, Literal

from pydantic import Field

from distsafe.certify.deployment import Deployment, DeploymentSettings
from distsafe.policies.cloning import as_network
from distsafe.policies.network import NetworkPolicy
from distsafe.search.hicola import HiCola
from distsafe.search.search import SearchTask


class PrintedSettings(DeploymentSettings, HiCola):
    cycles: int = Field(10, ge=1, le=10_000)
    candidates: int = Field(1200, ge=8, le=100_000)
    c_p: float | None = Field(0.03, gt=0)
    beta_kl: float | None = Field(0.1, gt=0)
    filter_kl: float | None = Field(0.15, gt=0)
    bound: Literal["betting", "cut"] = "cut"
    least_weight: float = Field(0.0, ge=0)
    opposite_pairs: bool = False


class PrintedLoop(Deployment):
    guaranteed = False
    promise = "None: each bound comes from the episodes that the search maximised it on."
    settings: PrintedSettings

    @property
    def done(self) -> bool:
        return len(self.cycles) == self.settings.cycles or self.episodes_left < 20

    def cycle(self) -> tuple[NetworkPolicy, dict[str, Any]]:
        log = self.log(max(self.episodes_left // (self.settings.cycles - len(self.cycles)), 20))
        self.forget_batches_before(len(self.batches))
        seed, delta = self.cycle_seed, self.settings.delta
        start = as_network(self.policies[-1], log, seed)
        task = SearchTask(log, self.scale, start, log.episodes, delta, seed, self.executor)
        climb = self.settings.climb(task, log)
        policy = climb.policies[-1]
        recomputed = self.scale.unscaled(float(climb.labeller.labels([policy.parameters])[0]))
        return policy, {"bound": climb.surrogate.predict(policy), "recomputed_bound": recomputed}
