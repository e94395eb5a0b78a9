"""The one test that may certify a policy. It reads each test episode once, for one candidate."""

from dataclasses import dataclass

import numpy as np

from distsafe.bounds import cvar
from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.sample import Moments, Sample
from distsafe.bounds.student import t_bound
from distsafe.certify.additive import Additive
from distsafe.certify.design import Design
from distsafe.certify.goal import Goal
from distsafe.certify.propensities import PropensityEvidence
from distsafe.certify.weighing import Units, Weighed
from distsafe.logs.log import Log
from distsafe.policies.policy import Policy


@dataclass(frozen=True)
class RequirementEvidence(Additive):
    sample: Sample
    centred: Moments
    guard: Moments

    def bound(self, design: Design, delta: float, anchor: float | None = None) -> float:
        """The betting bound carries the guarantee; the t bound only ever lowers it.

        Slightly wrong probabilities shift the betting outcome, but barely move the centred one.
        """
        guaranteed = betting_bound([(self.sample, Bets.around(design.bet, anchor))], delta)
        return max(min(guaranteed, t_bound(self.guard, delta)), self.sample.lowest)


@dataclass(frozen=True)
class Evidence(Additive):
    episodes: int
    requirements: tuple[RequirementEvidence, ...]
    propensities: PropensityEvidence
    returns: Moments
    return_counts: np.ndarray | None
    weights: Moments
    weight_counts: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """Figures are in the user's units."""

    passed: bool
    reason: str | None
    gain_lower_bound: float
    gain_estimate: float


@dataclass(frozen=True)
class SafetyTest:
    goal: Goal
    policy: Policy
    designs: tuple[Design, ...]
    incumbent: Policy | None = None
    """The policy to beat, where that is not the logger."""

    def read(self, log: Log) -> Evidence:
        weighed, units = Weighed.by(self.policy, log), Units.of(log)
        rival = None if self.incumbent is None else Weighed.by(self.incumbent, log)
        each = []
        for requirement, design in zip(self.goal.requirements(), self.designs, strict=True):
            quantity = requirement.quantity(log)
            found, allowance = design.outcomes(requirement, quantity, weighed, rival, units)
            sample = Sample.of(found.values, found.lowest).condensed()
            guard = Moments.of(found.centred - allowance)
            each.append(RequirementEvidence(sample, Moments.of(found.centred), guard))
        returns = self.goal.scale.returns(log)
        return Evidence(
            log.episodes,
            tuple(each),
            PropensityEvidence.of(log, weighed.logp),
            Moments.of(units.means(returns)),
            cvar.histogram(returns) if self.goal.cvar else None,
            Moments.of(weighed.weights),
            weighed.weight_counts,
        )

    def judge(self, evidence: Evidence, delta: float) -> Verdict:
        """Every requirement must pass, so each may use the whole of delta."""
        requirements, width = self.goal.requirements(), self.goal.scale.width
        bound, estimate = self._gain(evidence, delta)
        checks = evidence.propensities
        reason = checks.contradiction(self.policy.space) or checks.lack_of_overlap()
        if not reason and not bound > requirements[0].threshold:
            reason = f"The test could not show a gain above {self.goal.margin:g}."
        others = zip(requirements[1:], evidence.requirements[1:], self.designs[1:], strict=True)
        for requirement, found, design in others:
            if not reason and not found.bound(design, delta) > requirement.threshold:
                column = requirement.scale.column
                what = f"the condition on {column!r}" if column else "a value above the floor"
                reason = f"The test could not show {what}."
        return Verdict(reason is None, reason, max(bound, -1.0) * width, estimate * width)

    def _gain(self, evidence: Evidence, delta: float) -> tuple[float, float]:
        found, design, level = evidence.requirements[0], self.designs[0], self.goal.cvar
        if level is None or evidence.return_counts is None:
            # The gain over a logger that learns differs from episode to episode.
            anchor = max(self.goal.margin / self.goal.scale.width, 0.0)
            return found.bound(design, delta, anchor), found.centred.mean
        ours, likely = (
            cvar.cvar_from_ceiling(mean * design.ceiling, design.ceiling, level)
            for mean in (found.bound(design, delta / 2), found.centred.mean)
        )
        theirs = cvar.cvar_upper_bound(evidence.return_counts, level, delta / 2)
        return ours - theirs, likely - cvar.histogram_cvar(evidence.return_counts, level)
