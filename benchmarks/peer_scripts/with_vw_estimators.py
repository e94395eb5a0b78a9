"""vw-estimators. It knows bandits, so a longer episode goes in as its weight and its return."""

from functools import partial

import numpy as np
from answering import answer
from estimators.bandits import clopper_pearson, cressieread, cs, ips, snips


def examples(log):
    starts = np.cumsum(log["lengths"]) - log["lengths"]
    logged, target = (np.multiply.reduceat(log[name], starts) for name in ("prob", "target_prob"))
    return np.column_stack([logged, np.add.reduceat(log["reward"], starts), target]).tolist()


def fed(estimator, rows):
    add = estimator.add_example
    for logged, reward, target in rows:
        add(logged, reward, target)
    return estimator


def estimate(module, log):
    rows = examples(log)
    return lambda: fed(module.Estimator(), rows).get()


def lower_bound(module, log):
    """Its intervals are two-sided, with half of alpha on each side."""
    rows, options = examples(log), {"rmin": 0, "rmax": log["high"]}
    return lambda: fed(module.Interval(**options), rows).get(alpha=2 * log["delta"])[0]


answer(
    {
        "estimate": partial(estimate, ips),
        "weighted_estimate": partial(estimate, snips),
        "cs": partial(lower_bound, cs),
        "cressieread": partial(lower_bound, cressieread),
        "clopper_pearson": partial(lower_bound, clopper_pearson),
    }
)
