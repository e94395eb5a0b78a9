"""Evidence that a mean is, or has come to be, below a level. docs/deploying.md has the proof."""

import numpy as np

from distsafe.bounds.betting import log_growth

_ODDS = 2.0 ** np.arange(-8, 6)
_BETS = _ODDS / (1 + _ODDS)
_FROM_THE_START = 0.5


def log_wealth_below(values: np.ndarray, level: float) -> np.ndarray:
    """After each value in [0, 1], the log-wealth of bets that their mean is below `level`.

    Some of the capital starts to bet at each value, so a late fall need not first win back what
    earlier bets lost. Nothing depends on how many values there are.
    """
    waiting = (1 - _FROM_THE_START) / (1 + np.log(np.arange(1, len(values) + 1)))
    log_entering = np.log(-np.diff(waiting, prepend=1.0) / len(_BETS))
    total = np.log(waiting)
    for bet in _BETS:
        growth = log_growth(1 - values, np.array([bet]), 1 - level)[0]
        grown = np.cumsum(growth)
        total = np.logaddexp(total, grown + np.logaddexp.accumulate(log_entering - grown + growth))
    return total
