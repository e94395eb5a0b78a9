"""Test episodes for an even chance of certifying on transit-benchmark, at delta 0.1.

All methods share one search direction. Each gets its best step size, picked on one set of
episodes and measured on another; its cut, cap and bet are chosen on a third.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.timing import row
from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.cut import best_cut, cut_bound
from distsafe.bounds.sample import Moments, Sample
from distsafe.certify.goal import Goal
from distsafe.certify.planning import Rehearsal, choose, rehearse
from distsafe.certify.safety_test import RequirementEvidence
from distsafe.certify.weighing import Units, Weighed
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import InProcess
from distsafe.search.gradient import Gradient
from distsafe.search.search import Candidate, Proposal, SearchTask

DELTA, POOL, TRIALS = 0.1, 40_000, 41
Passes = Callable[[np.ndarray], bool]


def even_chance(passes: Passes, rng: np.random.Generator) -> float:
    """By bisection, the size at which half of the resamples of the pool pass."""
    low, high = 50.0, 400_000.0
    for _ in range(9):
        size = np.sqrt(low * high)
        passed = sum(passes(rng.integers(POOL, size=round(size))) for _ in range(TRIALS))
        low, high = (low, size) if passed > TRIALS / 2 else (size, high)
    return float(np.sqrt(low * high))


def equation_3(goal: Goal, candidate: Candidate, aside: Log, pool: Log) -> Passes:
    """The incumbent's value is given to it for free."""
    tuning, values = (
        Weighed.by(candidate.policy, log).weights * goal.scale.returns(log) for log in (aside, pool)
    )
    incumbent = goal.scale.returns(pool).mean()
    # The pool's weights average to 1 only roughly, which would decide the result by luck.
    values /= Weighed.by(candidate.policy, pool).weights.mean()
    cuts: dict[int, float] = {}

    def passes(drawn: np.ndarray) -> bool:
        if len(drawn) not in cuts:
            cuts[len(drawn)] = best_cut(tuning, DELTA, len(drawn))
        return cut_bound(values[drawn], DELTA, cuts[len(drawn)]) > incumbent

    return passes


def plain_betting(goal: Goal, candidate: Candidate, aside: Log, pool: Log) -> Passes:
    """The paired outcome, with the bet that is best on the episodes set aside."""

    def paired(log: Log) -> np.ndarray:
        weights = Weighed.by(candidate.policy, log).weights
        return (weights / weights.mean() - 1) * goal.scale.returns(log)

    tuning, values = paired(aside), paired(pool)
    bets = Bets.around(max(np.geomspace(1e-3, 0.9, 40), key=lambda b: np.log1p(b * tuning).sum()))
    return lambda drawn: (
        betting_bound([(Sample.of(values[drawn], -1).condensed(), bets)], DELTA) > 0
    )


def default_test(goal: Goal, candidate: Candidate, aside: Log, pool: Log) -> Passes:
    rehearsals: list[Rehearsal] = rehearse(
        Proposal.of([candidate.policy], aside), goal, None, 500, DELTA
    )
    (design,), (need,) = choose(rehearsals, 500, DELTA).designs, goal.requirements()
    weighed = Weighed.by(candidate.policy, pool)
    found, _ = design.outcomes(need, need.quantity(pool), weighed, None, Units.of(pool))

    def passes(drawn: np.ndarray) -> bool:
        centred = Moments.of(found.centred[drawn])
        sample = Sample.of(found.values[drawn], found.lowest).condensed()
        return RequirementEvidence(sample, centred, centred).bound(design, DELTA) > 0

    return passes


def measure() -> list[dict]:
    env, executor, rng = registry.make("transit-benchmark"), InProcess(), np.random.default_rng(0)
    policy, goal = env.behaviour(), Goal(ReturnScale(*env.return_range, min_reward=0))
    searched, aside, picking, measuring = (
        collect(env, policy, episodes, seed, executor)
        for seed, episodes in enumerate((4000, 10_000, POOL, POOL))
    )
    task = SearchTask(searched, goal.scale, policy, 1000, DELTA, 0, executor)
    steps = Gradient().propose(task).candidates[:7]
    needed = {}
    for method in (equation_3, plain_betting, default_test):
        best = min(
            steps, key=lambda step, m=method: even_chance(m(goal, step, aside, picking), rng)
        )
        needed[method.__name__] = round(even_chance(method(goal, best, aside, measuring), rng))
    ours = needed["default_test"]
    return [
        row("fewer_episodes_than_equation_3", needed["equation_3"] / ours, 20, episodes=needed),
        row("fewer_episodes_than_plain_betting", needed["plain_betting"] / ours, 5),
    ]
