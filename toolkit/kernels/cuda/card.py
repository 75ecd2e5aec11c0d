"""The card's memory while it searches under one root, and the launches of the kernel."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from toolkit.kernels.cuda import runtime
from toolkit.kernels.cuda.layout import (
    CHECKPOINTS,
    COUNTERS,
    ENTRY,
    EXCESSES,
    FEATURES,
    LANES,
    PAIR,
    RECORD,
    SCALES,
    SLOTS,
    SPENT_BLOCKS,
    TASK_LENGTH,
    Inequalities,
    Root,
)
from toolkit.kernels.cuda.runtime import cuda
from toolkit.kernels.cuda.search import search

SHARE = 0.6  # of the free memory that a search may take
SPACING = 4  # the fewest decisions from one checkpoint to the next
TASKS_PER_BLOCK = 4  # that a launch can take
STATIC_BYTES = 10 * 1024  # of a block's shared memory, besides its features
SMALLEST_GRID = 128  # Numba warns of a smaller one, so spare blocks are launched, and do nothing
OUT_OF_MEMORY = 2  # the driver's code for a failed allocation

_in_use = threading.Lock()


class NoRoom(MemoryError):
    """The card's free memory does not hold a single block, or an allocation has failed."""


class Scratch(NamedTuple):
    """The lengths of the arrays of a block's `Elimination`. The last is of float32."""

    columns: int
    pivots: int
    factors: int
    records: int
    scales: int

    @property
    def nbytes(self) -> int:
        return 8 * sum(self[:-1]) + 4 * self.scales


def scratch_of(root: Root) -> Scratch:
    pairs, levels = root.f * root.steps, root.adds + 1
    kept = (root.f - 1) // _spacing(root) * SLOTS
    return Scratch(
        (root.f + kept) * root.steps * pairs * (PAIR + ENTRY),
        pairs * ENTRY,
        pairs * ENTRY,
        levels * pairs * RECORD,
        (1 + levels) * 2 * pairs * LANES,
    )


def _spacing(root: Root) -> int:
    return max(SPACING, -(-root.f // CHECKPOINTS))


class Card:
    """All memory is taken at the start, and no search can outgrow it: a block needs one path."""

    def __init__(self, root: Root) -> None:
        self.feature_bytes, scratch = 4 * 2 * root.f * FEATURES, scratch_of(root)
        at_once, self.threads = runtime.capacity(STATIC_BYTES + self.feature_bytes)
        inputs = [root.resolvents, root.numbers, *root.inequalities]
        room = SHARE * runtime.free_bytes() - sum(array.nbytes for array in inputs)
        each = scratch.nbytes + TASKS_PER_BLOCK * 2 * TASK_LENGTH
        if room < each:
            raise NoRoom(f"a search needs {(each - room) / SHARE / 2**20:,.1f} MiB more")
        self.blocks = int(min(at_once, room / each))
        self.staged = np.zeros((TASKS_PER_BLOCK * self.blocks, TASK_LENGTH), np.int16)
        self.tasks = cuda.to_device(self.staged)
        self.counters = cuda.to_device(np.zeros(COUNTERS, np.int32))
        self.excesses = cuda.to_device(np.zeros((len(root.numbers), EXCESSES), np.float32))
        self.arrays = [cuda.to_device(_not_empty(array)) for array in inputs]
        self.arrays += [cuda.device_array((self.blocks, n), np.float64) for n in scratch[:-1]]
        self.arrays.append(cuda.device_array((self.blocks, scratch.scales), np.float32))
        self.shape = len(root.inequalities.limits), root.f, root.steps, _spacing(root), root.adds

    def launch(
        self, tasks: np.ndarray, excesses: np.ndarray, budget: int, fewest_nodes: int
    ) -> bool:
        """Work on the first tasks, and overwrite them. Has any block spent its budget?

        `excesses` are the root's, by rung.
        """
        counters = np.zeros(COUNTERS, np.int32)
        count = min(len(tasks), len(self.staged))
        self.staged[:count] = tasks[:count]
        self.tasks.copy_to_device(self.staged)
        self.counters.copy_to_device(counters)
        self.excesses.copy_to_device(excesses)
        grid = self.blocks if runtime.SIMULATED else max(self.blocks, SMALLEST_GRID)
        numbers = map(np.int32, (count, *self.shape, budget, fewest_nodes))
        search[grid, self.threads, 0, self.feature_bytes](
            self.tasks, self.counters, self.excesses, *self.arrays, *numbers
        )
        self.tasks.copy_to_host(self.staged)  # which waits for the kernel
        self.counters.copy_to_host(counters)
        tasks[:count] = self.staged[:count]
        return bool(counters[SPENT_BLOCKS])


def _not_empty(array: np.ndarray) -> np.ndarray:
    """An empty array has no address, and Numba would give it a layout of its own."""
    return array if array.size else np.zeros((1,) * array.ndim, array.dtype)


@contextmanager
def holding(root: Root) -> Iterator[Card]:
    """The card, set up for that root. Threads take turns, and each frees what it took."""
    with _in_use, _failed_allocations_as_no_room():
        card = Card(root)
        try:
            yield card
        finally:
            vars(card).clear()
            runtime.release()


@contextmanager
def _failed_allocations_as_no_room() -> Iterator[None]:
    """Another program may take the memory between our asking and our taking.

    Numba's error carries the driver's code, and that of cuda.core, which launches, only its name.
    """
    try:
        yield
    except Exception as error:
        if getattr(error, "code", None) == OUT_OF_MEMORY or "OUT_OF_MEMORY" in str(error):
            raise NoRoom("an allocation failed") from error
        raise


def compile_kernel() -> None:
    """By a launch without tasks, once in each process. On a full card a later launch compiles."""
    none = Inequalities(np.zeros((1, 0), np.int16), *(np.zeros(s, np.float32) for s in [(1, 0), 0]))
    root = Root(1, 1, 1, np.zeros((1, 4 * ENTRY)), np.zeros((1, SCALES), np.float32), none)
    with suppress(NoRoom), holding(root) as card:
        card.launch(card.staged[:0], np.zeros((1, EXCESSES), np.float32), 1, 1)
