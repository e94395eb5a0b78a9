"""Choose the candidate and its test on validation episodes, and forecast the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from distsafe.bounds.betting import log_growth
from distsafe.bounds.cvar import cvar_from_ceiling, cvar_upper_bound, histogram
from distsafe.bounds.sample import Moments, Sample
from distsafe.certify.design import Design
from distsafe.certify.goal import Goal, Requirement
from distsafe.certify.weighing import Quantity, Units, Weighed
from distsafe.estimators.outcomes import Outcomes
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy
from distsafe.search.search import Proposal

CAPS = (1.5, 2.0, 3.0, 4.5, 7.0, 12.0, 25.0, 100.0)
SHARES = (0.35, 0.7, 1.0)
_ODDS = 2.0 ** np.arange(-9, 7, 1.5)
BETS = _ODDS / (1 + _ODDS)
_CAUTION = 4
"""A candidate is worth its gain times this power of its chance of passing."""
_DOUBT = 0.5
"""Standard errors taken off each growth rate, since the best of many noisy ones flatters."""


@dataclass(frozen=True)
class Forecast:
    """How fast one design's log-wealth grows against its requirement's threshold."""

    design: Design
    growth: float
    spread: float
    samples: int
    gain: float

    def z_score(self, size: float, delta: float) -> float:
        noise = self.spread * np.sqrt(size + size**2 / self.samples)
        return float((size * self.growth + np.log(delta)) / max(noise, 1e-12))

    def samples_needed(self, delta: float) -> float:
        """For an even chance of passing."""
        return -np.log(delta) / self.growth if self.growth > 0 else np.inf


@dataclass(frozen=True)
class Plan:
    policy: NetworkPolicy
    designs: tuple[Design, ...]
    """One for each of the goal's requirements."""
    gain: float
    """The forecast of the first requirement's gain, scaled."""
    log_chance: float
    samples_needed: float
    """Test samples for an even chance, with the step that needs fewest; maybe infinite."""

    @property
    def chance(self) -> float:
        return float(np.exp(self.log_chance))

    @property
    def worth(self) -> float:
        """What plans are ranked by, comparable between searches of one log."""
        return float(np.log(max(self.gain, 1e-9)) + _CAUTION * self.log_chance)


@dataclass(frozen=True)
class Rehearsal:
    """One candidate's forecasts: for each requirement, one for each design."""

    policy: NetworkPolicy
    forecasts: Sequence[Sequence[Forecast]]


def rehearse(
    proposal: Proposal, goal: Goal, incumbent: Policy | None, size: int, delta: float
) -> list[Rehearsal]:
    log = proposal.validation
    rival = None if incumbent is None else Weighed.by(incumbent, log)
    stages = [
        _Stage(requirement, requirement.quantity(log), rival, Units.of(log), goal.cvar, size, delta)
        for requirement in goal.requirements()
    ]
    rehearsals = []
    for candidate in proposal.candidates:
        weighed = Weighed(log, *candidate.rehearse())
        forecasts = [list(stage.forecasts(weighed)) for stage in stages]
        rehearsals.append(Rehearsal(candidate.policy, forecasts))
    return rehearsals


def choose(rehearsals: Sequence[Rehearsal], size: int, delta: float) -> Plan:
    """The largest gain that is likely to pass a test on `size` samples."""
    needed = min(
        max(min(f.samples_needed(delta) for f in tried) for tried in rehearsal.forecasts)
        for rehearsal in rehearsals
    )
    plans = []
    for rehearsal in rehearsals:
        best = [max(tried, key=lambda f: f.z_score(size, delta)) for tried in rehearsal.forecasts]
        log_chance = float(sum(log_ndtr(forecast.z_score(size, delta)) for forecast in best))
        designs = tuple(forecast.design for forecast in best)
        gain = max(f.gain for f in rehearsal.forecasts[0] if f.design.ceiling == designs[0].ceiling)
        plans.append(Plan(rehearsal.policy, designs, gain, log_chance, float(needed)))
    return max(plans, key=lambda plan: plan.worth)


@dataclass(frozen=True)
class _Stage:
    """One requirement on the validation episodes."""

    requirement: Requirement
    quantity: Quantity
    incumbent: Weighed | None
    units: Units
    level: float | None
    size: int
    delta: float

    def forecasts(self, candidate: Weighed) -> Iterator[Forecast]:
        for ceiling, threshold in self._thresholds.items():
            plain = Design(float(self.quantity.below(ceiling).totals.mean()), ceiling=ceiling)
            yield from self._best_bets(
                candidate, replace(plain, cap=1.0 if candidate.can_cap else None), threshold
            )
            for share in SHARES if candidate.can_cap else ():
                best = -np.inf
                # A higher cap removes less probability but widens the range: climb to the peak.
                for cap in CAPS:
                    found = self._best_bets(
                        candidate, replace(plain, cap=cap, share=share), threshold
                    )
                    yield from found
                    if found[0].growth <= best:
                        break
                    best = found[0].growth if found[0].growth > 0 else best

    @cached_property
    def _loggers_cvar(self) -> float:
        """The upper bound that a test of this size would find."""
        assert self.level is not None
        counts = histogram(self.quantity.totals) * (self.size / len(self.quantity.totals))
        return cvar_upper_bound(counts, self.level, self.delta / 2)

    @cached_property
    def _thresholds(self) -> dict[float, float]:
        """Each ceiling worth trying, with the mean that its outcomes must be shown to pass."""
        if self.requirement.kind != "cvar" or self.level is None:
            return {1.0: self.requirement.threshold}
        returns, level = self.quantity.totals, self.level
        to_beat = self._loggers_cvar + self.requirement.threshold
        ceilings = np.quantile(returns, np.minimum(level * np.array([1, 1.5, 3, 6]), 1))
        ceilings = np.where(ceilings > max(to_beat, 0), ceilings, 1.0)
        return {t: 1 - level * (t - to_beat) / t for t in ceilings.tolist()}

    def _best_bets(self, candidate: Weighed, design: Design, threshold: float) -> list[Forecast]:
        """The bet that grows fastest, then the one most likely to pass."""
        found, allowance = design.outcomes(
            self.requirement, self.quantity, candidate, self.incumbent, self.units
        )
        centred = Moments.of(found.centred)
        doubt = _DOUBT * centred.standard_error + allowance.mean()
        growth, spread = _growth(found, threshold, doubt)
        gain = centred.mean - doubt
        if self.requirement.kind == "cvar" and self.level:
            gain = cvar_from_ceiling(gain * design.ceiling, design.ceiling, self.level)
            gain -= self._loggers_cvar
        options = [
            Forecast(replace(design, bet=bet), rate, width, centred.size, gain)
            for bet, rate, width in zip(
                BETS.tolist(), growth.tolist(), spread.tolist(), strict=True
            )
        ]
        fastest = max(options, key=lambda forecast: forecast.growth)
        return [fastest, max(options, key=lambda forecast: forecast.z_score(self.size, self.delta))]


def _growth(found: Outcomes, threshold: float, doubt: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each bet's log-growth, for outcomes less `doubt`."""
    noise = Moments.of(found.noise)
    # The noise's true mean is 0, so its sample mean is luck that the forecast can take out.
    luck = np.clip(noise.mean, -3 * noise.standard_error, 3 * noise.standard_error)
    sample = Sample.of(found.values, found.lowest).condensed()
    stake = max(threshold - sample.lowest, 1e-9)
    each = log_growth(sample.excess, BETS, stake)
    growth = each @ sample.counts / noise.size
    spread = np.sqrt(np.square(each - growth[:, None]) @ sample.counts / noise.size)
    # Leaving room for one surprise keeps a small, tame sample from inviting an all-in bet.
    surprise = np.log1p(-BETS) / (20 * noise.size)
    return growth - BETS / stake * (luck + doubt) + surprise, spread
