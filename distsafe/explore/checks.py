"""Users' values as arrays, or a refusal that names the first wrong one."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from distsafe.errors import InputError

Place = Callable[[int], str]
"""Says where a row came from, as in " at step 3 of episode 7"."""


def nowhere(row: int) -> str:
    return ""


def numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"The {name} cannot be {values!r:.60}. Give numbers.") from None


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = numbers(name, values)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(
            f"The {name} cannot be {values!r:.60}. Give finite numbers in the shape {shape}."
        )
    return array


def numbered(name: str, values: ArrayLike, count: int, where: Place = nowhere) -> np.ndarray:
    """A sequence of whole numbers from 0 up to `count`."""
    array = numbers(name, values)
    if array.ndim != 1:
        raise InputError(f"The {name} cannot be {values!r:.60}. Give one number for each.")
    for row in np.flatnonzero(~((array >= 0) & (array < count) & (array == np.floor(array))))[:1]:
        raise InputError(
            f"Unknown {name} {array[row]:.9g}{where(row)}. "
            f"Give a whole number from 0 to {count - 1}."
        )
    return array.astype(np.int64)
