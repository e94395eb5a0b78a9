"""How this package's inner loops are compiled.

Numba's cache does not notice edits to a callee in another file: delete `__pycache__` after one.
"""

from typing import Any

import numba


def _compiler(**options: Any) -> Any:
    return numba.njit(cache=True, error_model="numpy", **options)


allocating_kernel = _compiler(_nrt=True)

# Counting references to every array in every tuple passed would cost more than the arithmetic.
kernel = _compiler(_nrt=False)
inlined_kernel = _compiler(_nrt=False, forceinline=True)
