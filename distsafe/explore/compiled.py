"""How this package's inner loops are compiled.

Numba's cache does not notice edits to a callee in another file: delete `__pycache__` after one.
"""

from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy"}

allocating_kernel = numba.njit(**_OPTIONS | {"_nrt": True})

# Counting references to every array in every tuple passed would cost more than the arithmetic.
kernel = numba.njit(**_OPTIONS | {"_nrt": False})
inlined_kernel = numba.njit(**_OPTIONS | {"_nrt": False, "forceinline": True})
