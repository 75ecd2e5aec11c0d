"""How kernels are compiled: the flags, the cache and the notice of a first compilation."""

import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
FASTMATH = {"contract", "reassoc", "nsz"}


_OPTIONS = {"error_model": "numpy", "fastmath": FASTMATH}
# Code that allocates nothing can do without reference counts, which cost two atomic operations
# for every view of an array.
_BARE = _OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}


def _cached(function: Function, options: dict[str, Any]) -> Function:
    try:
        return cast(Function, njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no folder is writable: compile in each process instead
        return cast(Function, njit(nogil=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs."""
    return _cached(function, _OPTIONS)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that allocates no array."""
    return _cached(function, _BARE)


def routine(function: Function) -> Function:
    """A part of a kernel that allocates no array. Called from Python, it runs uncompiled."""
    return cast(Function, register_jitable(**_BARE)(function))


def inlined(function: Function) -> Function:
    """A `routine` that is so short, and called so often, that the call itself would show."""
    return cast(Function, register_jitable(forceinline=True, **_BARE)(function))


class _Notice(event.Listener):
    """Says once that compilation has begun. Numba sends no such event for a cached kernel."""

    given = False

    def on_start(self, happening: event.Event) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith(__package__)
        if ours and not self.given and not os.environ.get("TOOLKIT_QUIET"):
            self.given = True
            logging.getLogger("toolkit").warning(
                "toolkit: compiling for this machine; this takes some seconds on first use"
            )

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
