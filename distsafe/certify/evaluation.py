"""Bounds on a given policy from every episode, with no setting chosen from the data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distsafe.bounds import named
from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.sample import Moments, Sample
from distsafe.bounds.student import t_bound
from distsafe.certify import assumptions
from distsafe.certify.additive import Additive, summed
from distsafe.certify.goal import check_delta
from distsafe.certify.propensities import PropensityEvidence
from distsafe.certify.provenance import Familiar, KnownPolicy
from distsafe.certify.weighing import Quantity, Units, Weighed
from distsafe.errors import InputError, unknown_name
from distsafe.estimators.outcomes import Outcomes, running_sums, weights_from
from distsafe.limits import require_within
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.policy import Policy
from distsafe.seeds import stream

EVALUATION_FILE = "evaluation.json"
CAPPED_DESIGNS = [(centre, cap) for centre in (0.2, 0.5, 0.8) for cap in (3.0, 12.0)]
PLAIN_CAPITAL = 0.4
MOST_EPISODES = {"cut": 20_000_000, "t": 20_000_000, "gaffke": 2_000_000, "bca": 2_000_000}


@dataclass(frozen=True)
class _Tally(Additive):
    left_out: int
    sides: tuple[tuple[Any, ...], ...]
    """For the value, 1 less the value, and the gain: each design's sample, or raw outcomes."""
    estimates: tuple[Moments, ...]
    guard: Moments
    weights: Moments
    weight_counts: np.ndarray
    propensities: PropensityEvidence
    assumptions: list[list[str]]


@dataclass(frozen=True)
class _Reader:
    scale: ReturnScale
    policy: Policy | None
    familiar: Familiar
    bound: str

    def __call__(self, whole: Log) -> _Tally:
        left_out = self.familiar.mask(whole)
        log = whole.take(~left_out) if left_out.any() else whole
        weighed, units = self._weighed(log), Units.of(log)
        returns = self.scale.returns(log)
        # Each of the three drops its arrays before the next, since fresh memory is slow to get.
        return _Tally(
            int(left_out.sum()),
            tuple(
                tuple(self._kept(units.pooled(found)) for found in side)
                for side in self._sides(weighed, returns)
            ),
            tuple(Moments.of(units.means(values)) for values in self._estimates(weighed, returns)),
            Moments.of(units.means(_steadiest_gains(weighed, returns))),
            Moments.of(weighed.weights),
            weighed.weight_counts,
            PropensityEvidence.of(log, weighed.logp),
            [assumptions.about_log(log, self.scale)],
        )

    def _weighed(self, log: Log) -> Weighed:
        if self.policy is not None:
            return Weighed.by(self.policy, log)
        if log.target_logp is None:
            raise InputError(
                "There is no policy to evaluate. Give one with --policy, or log its probabilities "
                "in a column target_prob, target_logp or target_prob_0, target_prob_1, ..."
            )
        return Weighed(log, log.target_logp, log.target_probs)

    def _estimates(self, weighed: Weighed, returns: np.ndarray) -> Iterator[np.ndarray]:
        totals, log = self.scale.low + self.scale.width * returns, weighed.log
        yield (whole := weighed.weights * totals)
        yield whole if log.decisions == log.episodes else self._per_decision(weighed)
        yield from (weighed.weights, totals)

    def _sides(self, weighed: Weighed, returns: np.ndarray) -> Iterator[Iterable[Outcomes]]:
        log, quantity = weighed.log, Quantity(returns)
        designs: list[tuple[float, float | None]] = [(0.0, None)]
        if log.rounding:
            # The largest that each probability can have been gives weights that are never too high.
            weighed = replace(weighed, log=replace(log, logp=log.logp + weighed.rounding_slack))
            if self.policy is None:
                least = np.maximum(np.exp(weighed.logp) - log.rounding, 1e-300)
                weighed = replace(weighed, logp=np.log(least))
        elif weighed.can_cap and self.bound == "betting":
            quantity = Quantity(returns, self.scale.floors(log))
            designs += CAPPED_DESIGNS
        value = [weighed.outcomes(quantity, centre, cap, 1.0) for centre, cap in designs]
        never_loses = self.scale.min_reward is not None and self.scale.min_reward >= 0
        if never_loses and len(designs) == 1 and self.bound == "betting":
            # Rewards are at least 0, so each can take only the weight of the decisions up to it.
            earned = (self._per_decision(weighed) - self.scale.low) / self.scale.width
            value.append(replace(value[0], values=earned, lowest=self.scale.scaled(0.0)))
        yield value
        yield (weighed.outcomes(quantity.flipped(), centre, cap, 1.0) for centre, cap in designs)
        yield (found.less(returns) for found in value)

    def _kept(self, found: Outcomes) -> Sample | list[np.ndarray]:
        if self.bound == "betting":
            return Sample.of(found.values, found.lowest).condensed()
        return [found.values]

    def _per_decision(self, weighed: Weighed) -> np.ndarray:
        log = weighed.log
        ratios = np.maximum(weighed.logp - log.logp, -1000)
        weights = weights_from(running_sums(ratios, log.offsets) + ratios)
        return log.per_episode(weights * self.scale.discounted(log))


def _steadiest_gains(weighed: Weighed, returns: np.ndarray) -> np.ndarray:
    centre, cap = returns.mean() if len(returns) else 0.0, 100.0 if weighed.can_cap else None
    return weighed.outcomes(Quantity(returns), centre, cap, 1.0).centred - returns


def evaluate(
    source: LogSource,
    scale: ReturnScale,
    known: KnownPolicy | None,
    delta: float,
    bound: str,
    seed: int,
    executor: Executor,
) -> dict[str, Any]:
    """Each of the three bounds holds by itself with probability 1 - delta."""
    check_delta(delta)
    if bound not in named.NAMES:
        raise unknown_name("bound", bound, named.NAMES)
    if bound != "betting":
        size = source.decisions if len(source.parts) > 1 else source.read_all().episodes
        require_within(size, MOST_EPISODES[bound], f"samples for {bound}", "Use the betting bound.")
    familiar = Familiar.find(known, source, executor)
    reader = _Reader(scale, known.policy if known else None, familiar, bound)
    tally = summed(reader, source, executor, "Evaluating")
    if not tally.weights.size:
        raise InputError("The policy was searched on every episode of this log. Use a new log.")

    value, shortfall, gain = (
        _bound(bound, side, lowest, delta, stream(seed, "bound", number))
        for number, (side, lowest) in enumerate(zip(tally.sides, (0.0, 0.0, -1.0), strict=True))
    )
    gain = max(min(gain, t_bound(tally.guard, delta), 1.0), -1.0)
    estimate, per_decision, weight, logged = (moments.mean for moments in tally.estimates)
    contradiction = tally.propensities.contradiction(source.space)
    approximate = None if bound in named.GUARANTEED else f"The {bound} bound is approximate."
    warnings = [contradiction, tally.propensities.lack_of_overlap(), approximate]
    return {
        "estimate": estimate,
        "lower_bound": scale.unscaled(min(value, 1.0)),
        "upper_bound": scale.unscaled(max(1 - shortfall, 0.0)),
        "gain_lower_bound": gain * scale.width,
        "effective_sample_size": tally.weights.effective_size,
        "episodes": tally.weights.size,
        "episodes_left_out": tally.left_out,
        "weighted_estimate": estimate / weight if weight else None,
        "per_decision_estimate": per_decision,
        "logged_value": logged,
        "mean_weight": weight,
        "delta": delta,
        "bound": bound,
        "return_range": [scale.low, scale.high],
        "guaranteed": not (contradiction or approximate),
        "warnings": [warning for warning in warnings if warning],
        "assumptions": [
            *tally.assumptions[0],
            "For the gain, and where episodes overlap in time: the logger did not learn from them.",
            *assumptions.about_policy(known, "policy"),
        ],
        "weight_counts": tally.weight_counts.tolist(),
    }


def _bound(name: str, side: tuple, lowest: float, delta: float, rng: np.random.Generator) -> float:
    if name != "betting":
        return named.lower_bound(name, np.concatenate(side[0]), delta, rng, lowest)
    others = len(side) - 1
    capitals = [PLAIN_CAPITAL, *[(1 - PLAIN_CAPITAL) / others] * others] if others else [1.0]
    # A baseline, or pairing with the logger's return, leaves little noise beside the range.
    plain = 2.0 if lowest < 0 else 0.0
    typicals = [plain, *[4.0 if others == len(CAPPED_DESIGNS) else plain] * others]
    wagers = [
        (sample, Bets.spread(sample.size, delta, capital, typical))
        for sample, capital, typical in zip(side, capitals, typicals, strict=True)
    ]
    return betting_bound(wagers, delta)
