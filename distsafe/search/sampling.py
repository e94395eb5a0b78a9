"""Fewer episodes, for fits whose cost must not grow with the log."""

import math

import numpy as np

from distsafe.logs.log import Log


def sampled(log: Log, decisions: int, rng: np.random.Generator) -> Log:
    """Random whole episodes with about this many decisions, or all of a smaller log."""
    if log.decisions <= decisions:
        return log
    count = math.ceil(log.episodes * decisions / log.decisions)
    return log.take(np.sort(rng.permutation(log.episodes)[:count]))
