"""Compilation of inner loops."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on its first call, and keep the machine code on disk if that is possible.

    numba tries `NUMBA_CACHE_DIR`, the module's folder and the user's cache folder, in that order.
    The cache does not see edits to another file, so a compiled function calls only compiled
    functions of its own module.
    """
    jit = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return cast("Callable[P, R]", jit(cache=True)(function))
    except RuntimeError:  # none of the folders can be written to
        return cast("Callable[P, R]", jit(cache=False)(function))
