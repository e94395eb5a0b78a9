"""Bounds for perturbed policies: line 11 of Hi-CoLA's Algorithm 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.cut import split_cut_bound
from distsafe.bounds.sample import Sample
from distsafe.estimators.capped import Decisions, capped_outcomes
from distsafe.estimators.outcomes import trajectory_outcomes, weights_from
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.policies.encoding import Features
from distsafe.policies.heads import Categorical
from distsafe.policies.network import NetworkPolicy
from distsafe.search.advantages import Critic, Episodes
from distsafe.search.basis import Basis
from distsafe.search.cloud import Cloud
from distsafe.search.scoring import Scorer
from distsafe.seeds import stream

_CAP = 4.0
_BETS = Bets.around(0.8)


@dataclass(frozen=True)
class Labeller:
    """Everything that a worker needs to bound policies near `base` on one log."""

    base: NetworkPolicy
    features: Features
    device: str
    log: Log
    returns: np.ndarray
    capped: Decisions | None
    bound: str
    delta: float

    @classmethod
    def of(
        cls,
        base: NetworkPolicy,
        log: Log,
        scale: ReturnScale,
        bound: str,
        delta: float,
        device: str,
    ) -> "Labeller":
        features, returns, capped = base.encoding.encode(log.observations), scale.returns(log), None
        if bound == "betting" and log.probs is not None:
            # A critic as the baseline takes the noise of rewards already earned out of the labels.
            episodes, floors = Episodes(log, Basis.of(base, features), 1.0), scale.floors(log)
            rest = np.maximum(Critic.fit([episodes]).values(episodes) / scale.width, 0)
            if not floors.any() or scale.discount < 1:
                rest = np.maximum(returns.mean() - floors, 0)
            capped = Decisions(log.probs, log.actions, floors, rest, log.offsets, returns)
        return cls(base, features, device, log.unobserved(), returns, capped, bound, delta)

    def labels(self, policies: Sequence[np.ndarray]) -> np.ndarray:
        """The scaled bound for each parameter vector."""
        features, log = self.features, self.log
        scorer = Scorer(self.base.architecture, features.distinct, self.device)
        index = None if features.index is None else scorer.tensor(features.index)
        barred = None if log.mask is None else scorer.tensor(~log.mask.T)
        actions = scorer.tensor(log.actions)[None]
        bounds = []
        for distinct in scorer.forward(policies):
            outputs = distinct if index is None else distinct.index_select(1, index)
            if isinstance(self.base.head, Categorical):
                outputs = outputs if barred is None else outputs.masked_fill_(barred, -np.inf)
                # In place, this takes half the time of softmax over a short first axis.
                probs = outputs.sub_(outputs.amax(0)).exp_().div_(outputs.sum(0))
                acts = (
                    (probs.T if self.capped else probs.gather(0, actions)[0].log_()).cpu().numpy()
                )
            else:
                acts = self.base.head.assess(outputs.T.cpu().numpy(), log.actions)[0]
            bounds.append(self._bound(acts))
        return np.array(bounds)

    def _bound(self, acts: np.ndarray) -> float:
        """From whole distributions where capped, else the logged actions' log-probabilities."""
        if self.capped:
            found = capped_outcomes(acts, self.capped, 1.0, (_CAP - 1) * self.returns.mean())
        else:
            weights = weights_from(self.log.per_episode(acts - self.log.logp))
            found = trajectory_outcomes(weights, self.returns)
        if self.bound == "cut":
            return split_cut_bound(found.values, self.delta, stream(0, "cut"))
        found = found.less(self.returns)
        sample = Sample.of(found.values, found.lowest).condensed()
        return self.returns.mean() + betting_bound([(sample, _BETS)], self.delta)


def label_members(job: tuple[Labeller, Cloud], numbers: Sequence[int]) -> np.ndarray:
    labeller, cloud = job
    return labeller.labels([cloud.parameters(number) for number in numbers])
