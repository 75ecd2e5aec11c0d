"""How kernels are compiled: the flags, the cache and the notice of a first compilation."""

import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
FASTMATH = {"contract", "reassoc", "nsz"}


def _compiler(**extra: Any) -> Callable[[Function], Function]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": FASTMATH} | extra

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # no folder is writable: compile in each process instead
            return cast(Function, njit(**options)(function))

    return decorate


kernel = _compiler()
"""Compile a function on first use, cache it on disk, and release the GIL while it runs."""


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
