"""Propensities estimated from the actions. Nothing that rests on them is certified."""

from dataclasses import replace

import numpy as np

from distsafe.logs.log import Log
from distsafe.policies.cloning import clone

CAVEAT = (
    "The propensities were estimated, not logged, so these figures carry no guarantee. Log the "
    "probability of each action to get a certificate."
)


def with_estimated_propensities(log: Log, seed: int) -> Log:
    unknown = replace(log, logp=np.full(log.decisions, np.nan), probs=None, rounding=0.0)
    logp, probs = clone(unknown, seed).on_log(log)
    return replace(unknown, logp=logp, probs=probs)
