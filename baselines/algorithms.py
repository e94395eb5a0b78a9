"""The offline baselines under `distsafe run`: as published, or inside the certified loop."""

from typing import Any

from pydantic import Field

from distsafe.certify.deployment import Deployment
from distsafe.certify.loop import CertifiedLoop, LoopSettings
from distsafe.experiment import Algorithm
from distsafe.limits import COLLECTED_EPISODES
from distsafe.parallel import Executor
from distsafe.policies.network import NetworkPolicy
from distsafe_baselines.offline import Cql, Iql, Td3Bc
from distsafe_baselines.spibb import Spibb


class OfflineSettings(LoopSettings):
    episodes: int = Field(100_000, ge=20, le=COLLECTED_EPISODES)
    certified: bool = False
    """Deploy only tested steps toward the learned policy. `delta` and `cycles` apply only then."""


class OfflineRun(Deployment):
    """Log the whole budget with the first policy, learn once, and deploy what was learned."""

    guaranteed = False
    promise = "None: the learned policy is deployed without a test."
    settings: Any

    @property
    def done(self) -> bool:
        return bool(self.cycles)

    def cycle(self) -> tuple[NetworkPolicy, dict[str, Any]]:
        log = self.log(self.episodes_left)
        self.forget_batches_before(len(self.batches))
        learned = self.settings.learn(log, self.settings.gamma, self.cycle_seed)
        return learned.policy, learned.details


class SpibbSettings(OfflineSettings, Spibb):
    pass


class IqlSettings(OfflineSettings, Iql):
    pass


class CqlSettings(OfflineSettings, Cql):
    pass


class Td3BcSettings(OfflineSettings, Td3Bc):
    pass


def _build(env: str, settings: OfflineSettings, seed: int, executor: Executor) -> Deployment:
    return (CertifiedLoop if settings.certified else OfflineRun)(env, settings, seed, executor)


SPIBB = Algorithm(SpibbSettings, _build)
IQL = Algorithm(IqlSettings, _build)
CQL = Algorithm(CqlSettings, _build)
TD3BC = Algorithm(Td3BcSettings, _build)
