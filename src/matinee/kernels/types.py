"""How kernels are compiled, and the few array types that they take. Each further dtype would be compiled again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

# Always 32 bits. NumPy's stubs take most arithmetic to widen them, so the type does not say so.
Floats = NDArray[np.floating[Any]]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Offsets = NDArray[np.int64]
Mask = NDArray[np.bool_]

F = TypeVar("F", bound=Callable[..., Any])

# Indexing with an unsigned value spares Numba its check for negative indices, which blocks vectorising.
unsigned = np.uint64


# Sums may be reordered, while NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    return cast("F", numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: F) -> F:
    """For kernels alone to call, which spares compiling a way in from Python."""
    return cast("F", register_jitable(**_OPTIONS)(function))
