"""SCOPE-RL. It needs episodes of one length, so shorter ones are padded with certain steps."""

from functools import partial

import numpy as np
from answering import answer
from scope_rl.ope.discrete import (
    PerDecisionImportanceSampling,
    SelfNormalizedTIS,
    TrajectoryWiseImportanceSampling,
)


def arguments(log):
    """With two actions, the logged one and the rest, which is the least work that it can do."""
    real = (np.arange(log["lengths"].max()) < log["lengths"][:, None]).ravel()
    reward, logged, target = np.zeros(len(real)), np.ones(len(real)), np.ones(len(real))
    reward[real], logged[real], target[real] = log["reward"], log["prob"], log["target_prob"]
    return {
        "step_per_trajectory": int(log["lengths"].max()),
        "action": np.zeros(len(real), int),
        "reward": reward,
        "pscore": logged,
        "evaluation_policy_action_dist": np.column_stack([target, 1 - target]),
    }


def estimate(estimator, log):
    return partial(estimator().estimate_policy_value, **arguments(log))


def lower_bound(estimator, ci, log):
    """Its Bernstein and t intervals spend all of alpha on each side, and its bootstrap half."""
    alpha = log["delta"] * (2 if ci == "bootstrap" else 1)
    options = {"alpha": alpha, "ci": ci, "n_bootstrap_samples": 200, "random_state": 0}
    interval = partial(estimator().estimate_interval, **arguments(log), **options)
    return lambda: interval()[f"{100 * (1.0 - alpha)}% CI (lower)"]


answer(
    {
        "estimate": partial(estimate, TrajectoryWiseImportanceSampling),
        "weighted_estimate": partial(estimate, SelfNormalizedTIS),
        "per_decision_estimate": partial(estimate, PerDecisionImportanceSampling),
        "bernstein": partial(lower_bound, TrajectoryWiseImportanceSampling, "bernstein"),
        "per_decision_bernstein": partial(lower_bound, PerDecisionImportanceSampling, "bernstein"),
        "t": partial(lower_bound, TrajectoryWiseImportanceSampling, "ttest"),
        "bootstrap": partial(lower_bound, TrajectoryWiseImportanceSampling, "bootstrap"),
    }
)
