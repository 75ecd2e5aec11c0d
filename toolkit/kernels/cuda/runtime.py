"""How the card's kernel is compiled. The other modules reach Numba only through this one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba.cuda
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

cuda: Any = numba.cuda
float32: Any = numba.float32
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

THREADS, BLOCKS_AT_ONCE = 128, 6  # of a block; and on one multiprocessor
REGISTERS = 80  # for each thread, so that those blocks fit in 64 K registers
DRIVER_BYTES = 1024  # of shared memory, which the driver takes for each block

OLDEST_DRIVER = (12, 5)  # the CUDA version below which the bindings may fail to make a context

# Numba finds the wheels of CUDA 13 before those of CUDA 12, so they have to go.
CUDA_13_WHEELS = (
    "cuda-toolkit nvidia-cuda-cccl nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-nvjitlink "
    "nvidia-nvvm"
)
TO_CUDA_12 = (
    f"change to CUDA 12 (pip uninstall {CUDA_13_WHEELS}, and then pip install "
    "'principal-toolkit[cuda12]')"
)

# Numba makes float64 of any float32 that meets a plain Python number, so constants are wrapped.
single: Any = np.float32

# Numba computes in 64 bits and tests each index for a negative sign. This cast spares it both.
unsigned: Any = int if SIMULATED else np.uint32


def device(function: Function) -> Function:
    """A part of the kernel. The simulator calls it as the plain function that it is."""
    if SIMULATED:
        return function
    return cast(Function, cuda.jit(device=True, forceinline=True)(function))


def kernel(function: Callable[..., None]) -> Any:
    """It is compiled without fastmath, on which the margins rely."""
    if SIMULATED:
        return cuda.jit(function)
    # The function goes in the same call, because the decorator's form drops `lto`.
    return cuda.jit(function, max_registers=REGISTERS, lto=False)


def capacity(shared_bytes: int) -> tuple[int, int]:
    """How many blocks with that much shared memory run at once, and their number of threads."""
    if SIMULATED:  # it runs one block after another, and a barrier takes it milliseconds
        return 3, 1
    card = cuda.get_current_device()
    by_memory = card.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR // (shared_bytes + DRIVER_BYTES)
    return card.MULTIPROCESSOR_COUNT * max(min(BLOCKS_AT_ONCE, by_memory), 1), THREADS


def free_bytes() -> float:
    release()
    return float(cuda.current_context().get_memory_info().free)


def release() -> None:
    """Free the memory of dead arrays, which Numba's own memory manager does only in batches."""
    manager = getattr(cuda.current_context(), "memory_manager", None)
    if (pending := getattr(manager, "deallocations", None)) is not None:
        pending.clear()


def what_is_lacking() -> tuple[str, str] | None:
    """Why no kernel can run in this process, and the way out. None if one can."""
    if SIMULATED:
        return None
    try:
        cuda.current_context()
    except Exception as error:  # Numba, the bindings and the driver each have their own kinds
        return _why_no_context(error)
    if not cuda.is_available():
        return "found no CUDA compiler", "Run pip install 'principal-toolkit[cuda]'"
    if mismatch := _driver_behind_libraries():
        return mismatch
    if cuda.get_current_device().compute_capability < cuda.cudadrv.nvrtc.get_lowest_supported_cc():
        libraries = cuda.runtime.get_version()[0]
        way_out = f"Use a newer card, {TO_CUDA_12}" if libraries > 12 else "Use a newer card"
        return f"found a card that is too old for CUDA {libraries}", way_out
    return None


def _why_no_context(error: Exception) -> tuple[str, str]:
    """An old driver fails here with an obscure error, so its version is asked for too."""
    said = " ".join(str(error).split()).rstrip(".: ")
    if "NO_DEVICE" in said or isinstance(error, IndexError):
        return "found no NVIDIA card", "Check that nvidia-smi and CUDA_VISIBLE_DEVICES list one"
    with suppress(Exception):  # without a driver there is no version either
        if mismatch := _driver_behind_libraries():
            return mismatch
        if (driver := cuda.cudadrv.driver.get_version()) < OLDEST_DRIVER:
            return (
                f"found a driver for CUDA {_dotted(driver)}, which is too old",
                f"Update the driver to CUDA {_dotted(OLDEST_DRIVER)} or later",
            )
    return f"found no working NVIDIA driver ({said})", "Install the driver for the card"


def _driver_behind_libraries() -> tuple[str, str] | None:
    """The lack, if the driver is for an earlier major version of CUDA than the libraries."""
    driver = cuda.cudadrv.driver.get_version()
    libraries = cuda.runtime.get_version()[0]
    if driver[0] >= libraries:
        return None
    cause = f"found a driver for CUDA {_dotted(driver)}, and libraries for CUDA {libraries}"
    return cause, f"Update the driver, {TO_CUDA_12}" if driver[0] == 12 else "Update the driver"


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
