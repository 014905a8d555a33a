"""Array types, and the decorator for hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from fitline.inference.compile_cache import CompileCache

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

F = TypeVar("F", bound=Callable[..., Any])


def _read_only(dtype: Any, dimensions: int) -> Any:
    return types.Array(dtype, dimensions, "C", readonly=True)


# Inputs are declared read-only, so that one compilation serves read-only and ordinary arrays.
VECTOR = _read_only(types.float64, 1)
MATRIX = _read_only(types.float64, 2)
STACK = _read_only(types.float64, 3)
INDEXES = _read_only(types.int64, 1)
BYTES = _read_only(types.uint8, 1)
OUTPUT = types.float64[:, ::1]
NUMBER, WHOLE, FLAG = types.float64, types.int64, types.boolean


def compiled(*arguments: Any, reorder_sums: bool = False) -> Callable[[F], F]:
    """Compile for exactly these argument types when the module loads, never at a call."""
    fastmath = {"reassoc", "contract"} if reorder_sums else False
    jit = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)

    def compile_now(function: F) -> F:
        loop: Any = jit(function)
        if loop is not function:  # NUMBA_DISABLE_JIT leaves it as Python, for debugging.
            loop._cache = CompileCache(loop)
            loop.compile(arguments)
            loop.disable_compile()
        return cast(F, loop)

    return compile_now


def inlined(function: F) -> F:
    """For a short step of a compiled loop, which takes its types from that loop.

    It cannot make arrays, and so is spared counting references to those that it is given.
    """
    options: Any = {"forceinline": True, "_nrt": False, "error_model": "numpy"}
    return cast(F, numba.njit(**options)(function))
