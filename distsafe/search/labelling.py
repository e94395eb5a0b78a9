"""The KL filter and bounds for perturbed policies: lines 9 to 12 of Hi-CoLA's Algorithm 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.cut import split_cut_bound
from distsafe.bounds.sample import Sample
from distsafe.estimators.capped import Decisions, capped_outcomes
from distsafe.estimators.outcomes import trajectory_outcomes, weights_from
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.policies.heads import Categorical
from distsafe.policies.network import NetworkPolicy
from distsafe.search.advantages import Critic, Episodes
from distsafe.search.basis import Basis
from distsafe.search.cloud import Cloud
from distsafe.search.scoring import Blocks, Scorer
from distsafe.seeds import stream

_CAP = 4.0
_BETS = Bets.around(0.8)


@dataclass(frozen=True)
class Labeller:
    """Everything that a worker needs to bound policies near `base` on one log."""

    base: NetworkPolicy
    base_outputs: np.ndarray
    blocks: Blocks
    index: np.ndarray | None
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
        blocks, outputs = Blocks.of(features.distinct, device), base.forward(features, log.mask)
        return cls(
            base, outputs, blocks, features.index, log.unobserved(), returns, capped, bound, delta
        )

    def labels(self, policies: Sequence[np.ndarray], most_kl: float = np.inf) -> np.ndarray:
        """A row for each parameter vector: its KL per decision, and its bound or else NaN."""
        scorer = Scorer(self.base.architecture, self.blocks)
        is_discrete = isinstance(self.base.head, Categorical)
        assess = self._discrete(scorer) if is_discrete else self._continuous
        index = None if self.index is None else scorer.tensor(self.index)
        rows = []
        for outputs in scorer.forward(policies):
            kl, acts = assess(outputs if index is None else outputs.index_select(1, index))
            rows.append((kl, self._bound(acts) if kl <= most_kl else np.nan))
        return np.array(rows)

    def _discrete(self, scorer: Scorer) -> Callable[[torch.Tensor], tuple[float, np.ndarray]]:
        log = self.log
        base = scorer.tensor(
            self.base.head.probs(self.base_outputs).T.astype(np.float32, order="C")
        )
        entropy = float(torch.special.entr(base).sum())
        barred = None if log.mask is None else scorer.tensor(~log.mask.T)
        actions = scorer.tensor(log.actions.astype(np.int64))[None]

        def assess(logits: torch.Tensor) -> tuple[float, np.ndarray]:
            # In place and by hand, this takes half the time of log_softmax over a short first axis.
            if barred is not None:
                logits.masked_fill_(barred, -1e30)
            logits -= logits.amax(0)
            cross = float(torch.linalg.vecdot(logits, base).sum())
            taken = None if self.capped else logits.gather(0, actions)[0]
            totals = logits.exp_().sum(0)
            logits /= totals
            kl = (float(totals.log_().sum()) - cross - entropy) / log.decisions
            return kl, (logits.T if taken is None else taken - totals).cpu().numpy()

        return assess

    def _continuous(self, outputs: torch.Tensor) -> tuple[float, np.ndarray]:
        head, moved = self.base.head, outputs.T.cpu().numpy()
        kl = float(head.kl(self.base_outputs, moved).mean())
        return kl, head.assess(moved, self.log.actions)[0]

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


def label_members(job: tuple[Labeller, Cloud, float], numbers: range) -> np.ndarray:
    labeller, cloud, most_kl = job
    return labeller.labels([cloud.parameters(number) for number in numbers], most_kl)
