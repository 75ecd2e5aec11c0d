"""How kernels are compiled: the flags and the cache."""

import gc
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, njit

from toolkit.kernels.runtime import numba_internals, waiting

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
FASTMATH = {"contract", "reassoc", "nsz"}

_OPTIONS = {"error_model": "numpy", "fastmath": FASTMATH}
_BARE = _OPTIONS | numba_internals.NO_REFERENCE_COUNTS
_WHOLE = _BARE | {"pipeline_class": numba_internals.WholeProgram}
_PACKAGE = "toolkit.kernels"


@cache
def _digest(module: str) -> str:
    """A checksum of a module of kernels and of all the others that it imports."""
    file = Path(__file__).parents[3].joinpath(*module.split(".")).with_suffix(".py")
    if not file.is_file():
        return ""
    source, imported = file.read_text("utf-8"), list[str]()
    pattern = rf"^from ({_PACKAGE}[\w.]*) import (\([^)]*\)|.*)"
    for origin, names in re.findall(pattern, source, re.MULTILINE):
        imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return f"{zlib.crc32(''.join([source, *map(_digest, imported)]).encode()):08x}"


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler keeps most of what it makes, so the collector wastes a tenth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _cached(function: Function, options: dict[str, Any]) -> Function:
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # as quiet about spare lanes as compiled code
    # Numba watches only the kernel's own file, but it names the cache after the kernel.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    dispatcher: Any = njit(nogil=True, **options)(function)
    numba_internals.cache_on_disk(dispatcher)
    dispatcher.compile = waiting.stopping_cleanly()(_without_collection()(dispatcher.compile))
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs."""
    return _cached(function, _OPTIONS)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that allocates no array."""
    return _cached(function, _WHOLE)


def strict_kernel(function: Function) -> Function:
    """A `bare_kernel` whose arithmetic is done exactly as written."""
    return _cached(function, _WHOLE | {"fastmath": False})


def routine(function: Function) -> Function:
    """A part of a kernel that allocates no array. Called from Python, it runs uncompiled."""
    numba_internals.compile_into_callers(function, _BARE)
    return function


def inlined(function: Function) -> Function:
    """A `routine` that is so short, and called so often, that the call itself would show."""
    numba_internals.compile_into_callers(function, _BARE | {"forceinline": True})
    return function
