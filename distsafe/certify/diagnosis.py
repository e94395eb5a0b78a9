"""Whether a log can bear a certificate, and what to fix. No reward enters any finding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distsafe.bounds.sample import Moments
from distsafe.certify.additive import Additive, summed
from distsafe.certify.fingerprints import Sketch
from distsafe.certify.improvement import FEWEST_SAMPLES
from distsafe.certify.propensities import PropensityEvidence
from distsafe.certify.split import Split
from distsafe.certify.weighing import Weighed
from distsafe.errors import InputError
from distsafe.logs.arrays import count_distinct
from distsafe.logs.log import Log
from distsafe.logs.source import LogSource
from distsafe.parallel import Executor
from distsafe.policies.policy import Policy, UniformPolicy

_FALSE_ALARM = 1e-3
_RARE = 0.01
_COARSE = 0.001
_FEW_TAKEN, _FEW_SAMPLES, _FEW_EFFECTIVE = 30, 500, 100
_LONG_EPISODE = 100


@dataclass(frozen=True)
class _Tally(Additive):
    episodes: int
    samples: int
    search_samples: int
    test_samples: int
    taken: np.ndarray
    expected: np.ndarray | None
    variance: np.ndarray | None
    unexplored: int
    """Decisions at which an allowed action had probability 0."""
    rare: int
    smallest_logp: list[float]
    weights: Moments | None
    evidence: PropensityEvidence
    sketch: Sketch

    @classmethod
    def of(cls, split: Split, policy: Policy | None, log: Log) -> "_Tally":
        weighed = Weighed.by(policy, log) if policy else None
        if weighed is None and log.target_logp is not None:
            weighed = Weighed(log, log.target_logp, log.target_probs)
        groups, probs, count = (
            log.keys if log.units is None else log.units,
            log.probs,
            len(log.space.labels),
        )
        unexplored = np.zeros((1, 1), bool) if probs is None else probs == 0
        if probs is not None and log.mask is not None:
            unexplored &= log.mask
        return cls(
            log.episodes,
            count_distinct(groups),
            count_distinct(groups[split.is_search(log)]),
            count_distinct(groups[split.is_test(log)]),
            np.bincount(log.actions, minlength=count) if count else np.zeros(0, np.int64),
            None if probs is None else probs.sum(axis=0),
            None if probs is None else np.einsum("ij,ij->j", probs, 1 - probs),
            int(unexplored.any(axis=1).sum()),
            int(np.sum(log.logp < np.log(_RARE / count))) if count else 0,
            [float(log.logp.min())],
            Moments.of(weighed.weights) if weighed else None,
            PropensityEvidence.of(log, weighed.logp if weighed else None),
            Sketch.of(log, [*log.observations.names, *log.observations.categories]),
        )


def diagnose(source: LogSource, policy: Policy | None, executor: Executor) -> dict[str, Any]:
    """Overlap is with `policy`, else with the log's target, else with the uniform policy."""
    first, space = source.read(source.parts[0]), source.space
    against = (
        "the policy" if policy else "the target columns" if first.target_logp is not None else None
    )
    wanted = against is not None
    if not wanted and space.is_discrete:
        against, policy = "the uniform policy", UniformPolicy(space)
    split = Split.of(source, executor)
    tally = summed(partial(_Tally.of, split, policy), source, executor, "Checking")
    contradiction, misfit = tally.evidence.contradiction(space), _misfit(tally, first)
    deterministic, lack = (
        tally.evidence.certain == source.decisions,
        tally.evidence.lack_of_overlap(),
    )
    problems = [contradiction, lack if wanted or deterministic else None, *_problems(tally)]
    advice = [] if deterministic or contradiction else [misfit, *_on_overlap(tally, first, against)]
    advice += _on_logging(tally, first, source.decisions, split)
    expected = [None] * len(space.labels) if tally.expected is None else tally.expected.tolist()
    return {
        "usable": not any(problems),
        "problems": list(filter(None, problems)),
        "advice": list(filter(None, advice)),
        "propensities_fit": not (contradiction or misfit),
        "episodes": tally.episodes,
        "decisions": source.decisions,
        "units": None if first.units is None else tally.samples,
        "observations": [*first.observations.names, *first.observations.categories],
        "action_dimensions": space.dimensions or None,
        "actions": [
            {"action": label, "taken": taken, "expected": mean}
            for label, taken, mean in zip(space.labels, tally.taken.tolist(), expected, strict=True)
        ],
        "smallest_probability": float(np.exp(min(*tally.smallest_logp, 700))),
        "whole_distributions": first.probs is not None,
        "rounding": first.rounding,
        "weights_for": against,
        "mean_weight": tally.weights.mean if tally.weights else None,
        "effective_sample_size": tally.weights.effective_size if tally.weights else None,
    }


def _problems(tally: _Tally) -> Iterator[str]:
    if min(tally.search_samples, tally.test_samples) < FEWEST_SAMPLES:
        yield f"There are only {tally.samples} independent episodes. Log hundreds at least."
    try:
        tally.sketch.wholes.refuse_copies()
    except InputError as error:
        yield str(error)


def _misfit(tally: _Tally, log: Log) -> str | None:
    """Bernstein's inequality on each action's count, which sees small errors both ways."""
    if tally.expected is None or tally.variance is None:
        return None
    misses = np.abs(tally.taken - tally.expected) - log.rounding * tally.taken.sum()
    surprise = np.maximum(misses, 0) ** 2 / (2 * tally.variance + 2 * np.abs(misses) / 3 + 1e-12)
    if surprise.max() < np.log(2 * len(surprise) / _FALSE_ALARM):
        return None
    worst = int(surprise.argmax())
    return (
        f"Action {log.space.labels[worst]!r} was taken {tally.taken[worst]:,} times, where its "
        f"logged probabilities imply about {tally.expected[worst]:,.0f}. Look for overrides, "
        "fallbacks or filters between the draw and the log: they void a certificate."
    )


def _on_overlap(tally: _Tally, log: Log, against: str | None) -> Iterator[str]:
    decisions = tally.evidence.ratios.size
    if tally.unexplored:
        yield (
            f"In {tally.unexplored:,} of {decisions:,} decisions some action had probability 0, "
            "and the log says nothing about it there. Give each action a small chance, or log a "
            "mask if it was not allowed."
        )
    elif log.probs is None and against == "the uniform policy" and tally.evidence.lack_of_overlap():
        yield (
            f"The logged probabilities account for only {tally.evidence.ratios.mean:.0%} of the "
            "actions. Either they are too high, or the logger seldom or never tries the rest."
        )
    if few := [log.space.labels[a] for a in np.flatnonzero(tally.taken < _FEW_TAKEN)]:
        named = ", ".join(map(repr, few[:8])) + (f" and {len(few) - 8} more" if few[8:] else "")
        yield f"Actions taken under {_FEW_TAKEN} times: {named}. Try them more, or group them."
    if tally.rare:
        yield (
            f"{tally.rare:,} logged actions had under {_RARE:.0%} of an even chance, which makes "
            "for large weights. Put a floor under the logger's probabilities."
        )
    given = against != "the uniform policy"
    if given and tally.weights and tally.weights.effective_size < _FEW_EFFECTIVE:
        yield (
            f"For {against}, the log is worth only {tally.weights.effective_size:.0f} episodes, so "
            "bounds will be wide. Log more, or with a policy closer to that one."
        )


def _on_logging(tally: _Tally, log: Log, decisions: int, split: Split) -> Iterator[str]:
    if tally.samples < _FEW_SAMPLES:
        yield f"With {tally.samples} independent episodes, only a very large gain can be shown."
    if log.probs is None and log.space.is_discrete:
        yield "Log the whole distribution (prob_0, prob_1, ...) to certify from fewer episodes."
    if log.rounding > _COARSE * np.exp(min(*tally.smallest_logp, 0)):
        yield (
            f"The probabilities look rounded, by up to {log.rounding:.1g}, and bounds are lowered "
            "to allow for it. Log all their digits."
        )
    if not (log.observations.names or log.observations.categories):
        yield "No observations were found, so a policy can only act blindly. Pick some with --obs."
    if log.start_times is None:
        yield "If the logger learned while it logged, add a time column (--column time=NAME)."
    elif split.time is None:
        yield "Too many episodes share one time. If the logger learned, log finer times."
    if decisions > tally.episodes and log.terminated is None:
        yield "Mark ends in terminated and truncated columns, so that cut-off episodes show."
    if decisions > _LONG_EPISODE * tally.episodes:
        yield (
            f"Episodes have over {_LONG_EPISODE} decisions, so only a small change at each can be "
            "certified. Shorter episodes help, if they are still independent."
        )
