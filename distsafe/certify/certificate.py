"""What a certificate says. docs/guarantee.md describes its fields."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from distsafe.certify.assumptions import about_log, about_policy
from distsafe.certify.comparison import compare
from distsafe.certify.goal import Goal
from distsafe.certify.ledger import share_of_delta
from distsafe.certify.planning import Plan
from distsafe.certify.problem import Problem
from distsafe.certify.safety_test import Evidence, Verdict
from distsafe.figures import rounded_down


def describe(
    problem: Problem,
    plan: Plan,
    search: Mapping[str, Any],
    attempt: int,
    evidence: Evidence,
    verdict: Verdict,
) -> dict[str, Any]:
    delta, weights = problem.delta * share_of_delta(attempt), evidence.weights
    return {
        **describe_untested(problem, verdict.reason),
        "certified": verdict.passed,
        "claim": _claim(problem, verdict) if verdict.passed else None,
        "gain_lower_bound": verdict.gain_lower_bound,
        "gain_estimate": verdict.gain_estimate,
        "logged_value": problem.goal.scale.unscaled(evidence.returns.mean),
        "attempt": attempt,
        "delta_spent": delta,
        "episodes_needed": None if verdict.passed else episodes_needed(problem, plan, verdict),
        "method": {
            "bound": "betting",
            "outcome": "capped" if plan.designs[0].cap else "paired",
            "designs": [asdict(design) for design in plan.designs],
        },
        "search": dict(search),
        "mean_weight": weights.mean,
        "effective_sample_size": weights.effective_size,
        "weight_counts": evidence.weight_counts.tolist(),
        "comparison": compare(problem.search, plan.policy, problem.rival),
        "policy_sha256": plan.policy.digest(),
    }


def describe_untested(problem: Problem, reason: str | None) -> dict[str, Any]:
    """A refusal that spent no delta. Its bound is the one that the range alone gives."""
    return {
        "certified": False,
        "claim": None,
        "reason": reason,
        "gain_lower_bound": -problem.goal.scale.width,
        "gain_estimate": 0.0,
        "delta": problem.delta,
        "delta_spent": 0.0,
        "episodes": problem.episodes,
        "search_episodes": problem.search.episodes,
        "test_episodes": problem.test_episodes,
        "episodes_needed": None,
        "assumptions": assumptions(problem),
        "goal": asdict(problem.goal),
        "split": asdict(problem.parts.split),
        "log_sha256": problem.log_digest,
        "incumbent_sha256": problem.incumbent.digest if problem.incumbent else None,
        "versions": {name: version(name) for name in ("distsafe", "numpy", "numba", "torch")},
    }


def episodes_needed(problem: Problem, plan: Plan, failed: Verdict | None = None) -> int | None:
    """Roughly the size of log that gives an even chance; None if no gain is in sight."""
    # The power is below 1 because a larger log also gives the search a better candidate.
    factor = (plan.samples_needed / max(problem.test_samples, 1)) ** 0.7
    if failed:
        # The search's forecast flatters its own pick, and the test's estimate does not.
        gain = failed.gain_estimate - problem.goal.margin
        width = failed.gain_estimate - failed.gain_lower_bound
        factor = max(factor, 1.5, (width / gain) ** 1.5) if gain > 0 else math.inf
    return round(float(f"{problem.episodes * factor:.2g}")) if math.isfinite(factor) else None


def assumptions(problem: Problem) -> list[str]:
    found = about_log(problem.search, problem.goal.scale)
    found.append("The test episodes shaped no setting, and every test on them is in this ledger.")
    if problem.parts.split.time is not None:
        found.append("The time column says when each decision was made, not how long it took.")
    found += _about_learning(problem)
    return found + (about_policy(problem.incumbent, "incumbent") if problem.incumbent else [])


def _about_learning(problem: Problem) -> list[str]:
    log, never = problem.search, "The logger did not learn from these episodes"
    if log.start_times is None:
        return [f"{never} (if it did, log a time column)."]
    if problem.goal.cvar or log.units is not None or not problem.search_came_first:
        return [f"{never}."]
    return [f"{never}, or each ended before the next began."] * (log.decisions > log.episodes)


def _claim(problem: Problem, verdict: Verdict) -> str:
    goal = problem.goal
    rival = "the incumbent" if problem.incumbent else "the logger as it acted on the test episodes"
    per = "" if problem.search.units is None else ", averaged over units,"
    sentences = [
        f"With {100 * (1 - problem.delta):.12g}% confidence, the new policy's "
        f"{_measure(goal)}{per} exceeds that of {rival} by at least "
        f"{rounded_down(verdict.gain_lower_bound)}."
    ]
    if goal.floor is not None:
        sentences.append(
            f"Its {_measure(replace(goal, cvar=None))}{per} is above {goal.floor:.12g}."
        )
    for condition in goal.conditions:
        change = "falls" if condition.higher_is_better else "rises"
        limit = f"{change} by less than {condition.tolerance:g}"
        only = "rises" if condition.higher_is_better else "falls"
        sentences.append(
            f"Mean {condition.column!r} per episode{per} {limit if condition.tolerance else only}."
        )
    return " ".join(sentences)


def _measure(goal: Goal) -> str:
    kind = "return" if goal.scale.discount == 1 else "discounted return"
    if goal.cvar:
        return f"mean {kind} over the worst {100 * goal.cvar:g}% of episodes (CVaR)"
    return f"mean {kind} per episode"
