"""Student's t bound. Approximate: it carries no guarantee."""

from scipy.special import stdtrit

from distsafe.bounds.sample import Moments


def t_bound(moments: Moments, delta: float) -> float:
    if moments.size < 2:
        return -float("inf")
    return float(moments.mean + stdtrit(moments.size - 1, delta) * moments.standard_error)
