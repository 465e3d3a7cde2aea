"""How hot loops are compiled. Kernels take the model as arrays, so one compilation serves every domain."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. A bare literal as an argument makes numba compile the callee once more.
# Unsigned indices spare the test for a negative one, and hashes need wrapping arithmetic.
int64, uint64, uint32 = (cast(Callable[[Any], int], kind) for kind in (np.int64, np.uint64, np.uint32))


def _compiled(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, njit(**options)(function))


def kernel(function: F) -> F:
    """A kernel that allocates nothing. Without reference counts it compiles sooner and passes arrays for free."""
    return _compiled(function, cache=True, _nrt=False)


def summing_kernel(function: F) -> F:
    """A kernel that may add in any order, so that its sums use vector instructions."""
    return _compiled(function, cache=True, _nrt=False, fastmath={"reassoc", "contract"})


def inner(function: F) -> F:
    """A kernel that only other kernels call. It needs no Python entry point, and is cached as part of them."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True)


def inlined(function: F) -> F:
    """An inner kernel that is always merged into its caller, so that constant arguments simplify it."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def inlined_kernel(function: F) -> F:
    """A kernel that Python calls, and that other kernels call in their hottest loops."""
    return _compiled(function, cache=True, _nrt=False, forceinline=True)


@kernel
def _nothing() -> None:
    pass


def start_numba() -> None:
    """Pay numba's one-off start-up now, so that it does not count as the time of some work."""
    _nothing()
