"""How far rounding can have moved logged probabilities, judged from their digits."""

import numpy as np
import pyarrow.compute as pc

from distsafe.logs.arrays import to_arrow, to_numpy

_MOST_DECIMALS = 6
_FLOAT32_ERROR = 2.0**-24
_MANY = 12
_SAMPLE = 512
_SIMPLE_FRACTIONS = np.array([k / n for n in (3, 6, 7, 8, 9) for k in range(1, n)])


class Digits:
    """The last decimal place that a column of numbers uses."""

    def __init__(self, values: np.ndarray, error: float = _FLOAT32_ERROR) -> None:
        """`error` is the relative error that storage may have added after any rounding."""
        self.values, self.decimals = _short_values(values.reshape(-1), error)
        self.half_unit = 0.0 if self.decimals is None else 0.5 * 10.0**-self.decimals

    @property
    def tolerance(self) -> float:
        """The error to forgive. One decimal is more likely exact than rounded so coarsely."""
        return min(self.half_unit, 0.005)

    def probability_rounding(self, actions: int) -> float:
        """Half a unit of the last digit, or 0 for a few round values such as 0.6 and 0.05."""
        if not self.decimals:
            return 0.0
        values = self.values[self.values > 0]
        many = len(values) > (_MANY if self.decimals > 1 else _MANY // 2)
        uniform = actions and len(values) == 1 and self._approximates(values, 1 / actions).any()
        return self.half_unit if many or uniform or self._rounds_a_fraction(values) else 0.0

    def logarithm_rounding(self) -> float:
        """The same for log-probabilities, of which only a few whole numbers can be exact."""
        if self.decimals is None or (self.decimals == 0 and len(self.values) <= _MANY):
            return 0.0
        return float(np.exp(min(self.values.max(), 600)) * np.expm1(self.half_unit))

    def _rounds_a_fraction(self, values: np.ndarray) -> bool:
        odd = values[~(_is_whole(values * 20) | _is_whole(1 / values))]
        if self._approximates(odd[:, None], _SIMPLE_FRACTIONS).any():
            return True
        # An epsilon-greedy pair that adds up to 1, such as 0.73 and nine of 0.03, is exact.
        if len(values) == 2 and _is_whole((1 - values.max()) / values.min()):
            return False
        return bool(self._approximates(odd, 1 / np.maximum(np.rint(1 / odd), 1)).any())

    def _approximates(self, values: np.ndarray, exact: np.ndarray | float) -> np.ndarray:
        error = np.abs(values - exact)
        return (error > 1e-12) & (error <= self.half_unit + 1e-12)


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.rint(values)) < 1e-9


def _fit(values: np.ndarray, decimals: int, error: float) -> np.ndarray:
    return np.abs(values - np.round(values, decimals)) <= error * np.abs(values)


def _short_values(values: np.ndarray, error: float) -> tuple[np.ndarray, int | None]:
    """The distinct values that were cut to a number of decimals, and that number."""
    sample = np.unique(values[:: len(values) // _SAMPLE + 1])
    sample = sample[np.isfinite(sample) & (np.abs(sample) >= 0.1)]
    if len(sample) > 4 * _MANY and _fit(sample, _MOST_DECIMALS, error).mean() < 0.25:
        return values[:0], None
    distinct = to_numpy(pc.unique(to_arrow(values)))
    distinct = distinct[np.isfinite(distinct)]
    large = distinct[np.abs(distinct) >= 0.1]
    for decimals in range(_MOST_DECIMALS + 1):
        fit = _fit(distinct, decimals, error)
        # Rounding to significant digits, or in most files but not all, leaves longer values too.
        mostly = len(large) > _MANY and _fit(large, decimals, error).mean() > 0.7
        if fit.any() and (fit.all() or mostly):
            return np.unique(np.round(distinct[fit], decimals)), decimals
    return values[:0], None
