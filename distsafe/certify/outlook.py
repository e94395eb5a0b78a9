"""What the search part alone says about the test to come."""

from typing import Any

from distsafe.certify import ledger
from distsafe.certify.certificate import episodes_needed
from distsafe.certify.improvement import Proposed, attempt_of
from distsafe.certify.planning import choose
from distsafe.certify.problem import Problem


def outlook(problem: Problem, proposed: Proposed) -> dict[str, Any]:
    """For the test that `improve` would run now, at the share of delta that it would get."""
    attempt = ledger.number_of(attempt_of(problem, proposed.plan))
    size, delta = problem.test_samples, problem.delta * ledger.share_of_delta(attempt)
    chosen = [r for r in proposed.rehearsals if r.policy is proposed.plan.policy]
    return {
        **without_outlook(problem, None),
        "chance": choose(chosen, size, delta).chance,
        "episodes_needed": episodes_needed(problem, choose(proposed.rehearsals, size, delta)),
        "gain_forecast": proposed.plan.gain * problem.goal.scale.width,
        "attempt": attempt,
        "delta_available": delta,
    }


def without_outlook(problem: Problem, reason: str | None) -> dict[str, Any]:
    return {
        "chance": 0.0,
        "episodes_needed": None,
        "gain_forecast": None,
        "reason": reason,
        "attempt": None,
        "delta": problem.delta,
        "delta_available": None,
        "episodes": problem.episodes,
        "search_episodes": problem.search.episodes,
        "test_episodes": problem.test_episodes,
    }
