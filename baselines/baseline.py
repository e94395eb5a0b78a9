"""An offline learner as a search: steps from the incumbent toward the policy that it learns."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from distsafe.logs.log import Log
from distsafe.policies.cloning import imitate
from distsafe.policies.heads import Gaussian
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import logp_of
from distsafe.search.basis import Basis, ridge
from distsafe.search.sampling import sampled
from distsafe.search.search import Proposal, Search, SearchTask
from distsafe.seeds import stream

SHARES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_IMITATED_DECISIONS = 200_000
_ITERATIONS = 30


@dataclass(frozen=True)
class Learned:
    policy: NetworkPolicy
    details: dict[str, float]
    """Among them, how closely `policy` follows the learner's own."""


class Baseline(Search):
    gamma: float = Field(0.99, ge=0, lt=1)
    """The learner's discount per decision, unless the return's own is lower."""

    @abstractmethod
    def learn(self, log: Log, gamma: float, seed: int) -> Learned: ...

    def propose(self, task: SearchTask) -> Proposal:
        fitting, validation = task.holdout()
        learned = self.learn(fitting, min(self.gamma, task.scale.discount), task.seed)
        log = sampled(fitting, _IMITATED_DECISIONS, stream(task.seed, "imitation"))
        if log.space.is_discrete:
            policies = _mixtures(task.incumbent, learned.policy, log, task.seed)
        else:
            policies = _shifted(task.incumbent, learned.policy, log)
        return Proposal.of(policies, validation, details=learned.details)


def _mixtures(
    incumbent: NetworkPolicy, learned: NetworkPolicy, log: Log, seed: int
) -> list[NetworkPolicy]:
    """The incumbent's network, refitted to act as `learned` in a growing share of decisions."""
    ours, theirs = (policy.probs(log.observations, log.mask) for policy in (incumbent, learned))
    policies = [incumbent]
    for share in SHARES:
        probs = (1 - share) * ours + share * theirs
        mixed = replace(log, probs=probs, logp=logp_of(probs, log.actions))
        policies.append(imitate(policies[-1], mixed, seed, _ITERATIONS))
    return policies[1:]


def _shifted(incumbent: NetworkPolicy, learned: NetworkPolicy, log: Log) -> list[NetworkPolicy]:
    """The incumbent with its mean action moved toward that of `learned`, and its spread kept."""
    assert isinstance(incumbent.head, Gaussian) and isinstance(learned.head, Gaussian)
    features = incumbent.encoding.encode(log.observations)
    ours = incumbent.head.moments(incumbent.forward(features))[0]
    theirs = learned.head.moments(learned.outputs(log.observations))[0]
    basis = Basis.of(incumbent, features)
    shift = ridge(basis.gram(), basis.project((theirs - ours) / incumbent.head.spread), 1.0)
    change = np.zeros_like(incumbent.parameters)
    incumbent.architecture.layers(change)[-1][:, : log.space.dimensions] = shift
    return [incumbent.with_parameters(incumbent.parameters + share * change) for share in SHARES]
