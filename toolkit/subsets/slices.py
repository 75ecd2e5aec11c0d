"""One slice of an exact search: a stack of open nodes, worked on for a while by a kernel."""

import math
import time
from typing import NamedTuple

import numpy as np

from toolkit.kernels import descent, leaps
from toolkit.kernels.board import Board, limit
from toolkit.kernels.bounds import MARKS
from toolkit.kernels.frame import Frame
from toolkit.kernels.simd import LANES
from toolkit.kernels.pivot import TERMS
from toolkit.kernels.rebuild import Products
from toolkit.kernels.space import CANCOR, NORM, Space
from toolkit.kernels.stack import WIDTH
from toolkit.subsets.nodes import spans

Entry = tuple[float, tuple[int, ...]]
"""A loss, and the sorted variables that have it."""
TUNE = np.array([3.0, 8, 2, 1])


class Slice(NamedTuple):
    space: Space
    stack: np.ndarray
    cutoffs: dict[int, Entry | None]  # for each wanted size, the subset to beat, if there is one
    top: int
    bounded: bool  # False to visit every subset
    # Work to do, in rough nanoseconds. It is counted, not timed, so that one worker always repeats
    # itself. It is an array of one so that another thread can call the slice off, with a 0.
    budget: np.ndarray


class Outcome(NamedTuple):
    stack: np.ndarray  # what is left open
    entries: list[Entry]  # the best subsets that beat the cutoffs
    nodes: int
    operations: int
    seconds: float


def run(job: Slice) -> Outcome:
    """Work on a slice. It shares nothing and changes nothing, so it can run anywhere, and twice."""
    start, stack, board = time.perf_counter(), job.stack.copy(), _board(job)
    # Arrays that came from another process may be read-only, which would be compiled for anew.
    variables, targets, weights = (a if a.flags.writeable else a.copy() for a in job.space[:3])
    space = Space(variables, targets, weights, job.space.form, job.space.power)
    budget = job.budget if job.budget.flags.writeable else job.budget.copy()
    (p, r), q, rows = variables.shape, len(targets), list(spans(stack))
    width = max(int(stack[rows, WIDTH].max()), len(stack))
    # An odd number of cache lines in a row keeps a column from crowding into a few cache sets.
    pitch = (-(-width // LANES) | 1) * LANES
    frame = Frame(_aligned(p + q + 1, r), _aligned(r, pitch), np.empty(p, np.int64))
    if is_quadratic(space):
        products = Products(_aligned(r, r), _aligned(r, pitch))
        work = _leaps_work(len(stack) - rows[0], width, pitch)
        nodes, operations, _ = leaps.search(
            space, board, stack, rows[0], frame, products, work, job.bounded, budget, TUNE
        )
    else:
        scratch = _descent_work(len(stack), width, 0 if space.form == CANCOR else q)
        nodes = descent.search(space, board, stack, frame, scratch, job.bounded, budget)
        operations = 0
    return Outcome(stack, _entries(job, board), nodes, operations, time.perf_counter() - start)


def is_quadratic(space: Space) -> bool:
    return space.form <= NORM


def memory(space: Space, width: int, depth: int) -> int:
    """About how many bytes `run` takes for that many free variables and levels."""
    (p, r), q = space.variables.shape, len(space.targets)
    states = 6 * depth * width * width + r * r if is_quadratic(space) else 0
    return 8 * (states + r * (p + q + 2 * width))


def _board(job: Slice) -> Board:
    first, last = min(job.cutoffs), max(job.cutoffs)
    limits, losses = np.full(len(job.stack), -1.0), np.full((last - first + 1, job.top), np.inf)
    members = np.zeros((last - first + 1, job.top, last), np.int64)
    for size, cutoff in job.cutoffs.items():
        limits[size] = np.inf if cutoff is None else limit(cutoff[0], job.space.power)
        if cutoff is not None:
            losses[size - first], members[size - first, :, :size] = cutoff
    return Board(limits, losses, members, first, job.space.power)


def _entries(job: Slice, board: Board) -> list[Entry]:
    entries = []
    for size, cutoff in job.cutoffs.items():
        losses, members = board.losses[size - board.first], board.members[size - board.first]
        new = losses < np.inf if cutoff is None else (members[:, :size] != cutoff[1]).any(axis=1)
        entries += zip(losses[new].tolist(), map(tuple, members[new, :size].tolist()), strict=True)
    return entries


def _leaps_work(depth: int, width: int, pitch: int) -> leaps.Work:
    levels = np.zeros(depth, leaps.LEVEL)
    levels["slot"] = np.arange(depth)
    forward, backward = _aligned(2, depth, 3, width + 1, pitch)
    terms, marks = _aligned(TERMS, pitch), _aligned(MARKS, pitch)
    hits = np.empty((width * pitch // LANES + 1, 4), np.int64)
    return leaps.Work(forward, backward, levels, terms, marks, hits)


def _descent_work(depth: int, width: int, q: int) -> descent.Work:
    singles, prefixes = np.zeros((2, depth, width))
    return descent.Work(
        np.zeros(depth, np.bool_), np.zeros(depth), singles, prefixes, np.zeros(q), np.zeros(q)
    )


def _aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    count = math.prod(shape)
    block = np.zeros(count + LANES)
    start = -block.ctypes.data // 8 % LANES
    return block[start : start + count].reshape(shape)
