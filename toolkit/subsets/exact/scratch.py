"""The scratch space of the search kernels, which allocate nothing themselves."""

import numpy as np

from toolkit.kernels.exact.descent.scratch import DescentScratch
from toolkit.kernels.exact.lockstep.backlog import JOB, Backlog
from toolkit.kernels.exact.lockstep.lockstep import LockstepScratch, cells
from toolkit.kernels.exact.superset import levels
from toolkit.kernels.exact.superset.bounds import PLACE, STATS
from toolkit.kernels.exact.superset.pivot import UPDATE_ROWS
from toolkit.kernels.exact.superset.quadratic import REACH, ScreenScratch
from toolkit.kernels.exact.superset.rebuild import RebuildScratch
from toolkit.kernels.linalg.householder import QRScratch
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES, SINGLES
from toolkit.kernels.space import CANCOR, Space
from toolkit.subsets.problem.nodes import closed_like

WIDEST = 100  # longer rows fill their vectors well enough without the lockstep
JOBS, POOL = 256, 200_000  # the nodes and the numbers in a backlog, which should stay in cache


def qr(space: Space, width: int) -> QRScratch:
    (p, r), q = space.variables.shape, len(space.targets)
    return QRScratch(
        aligned(p + q + 1, r), aligned(r, row_length(width, LANES)), np.empty(p, np.int64)
    )


def rebuilding(qr: QRScratch) -> RebuildScratch:
    r, pitch = qr.basis.shape
    return RebuildScratch(aligned(r, r), aligned(r, pitch))


def tree(depth: int, width: int) -> levels.TreeScratch:
    pitch, rows = row_length(width, LANES), np.zeros(depth, levels.LEVEL)
    rows["slot"] = np.arange(depth)
    forward, backward = aligned(2, depth, 3, width + 1, pitch)
    short = aligned(UPDATE_ROWS + STATS, pitch)
    short[UPDATE_ROWS + PLACE] = np.arange(pitch)
    hits = np.empty((width * pitch // LANES + 1, 4), np.int64)
    return levels.TreeScratch(
        forward, backward, rows, short[:UPDATE_ROWS], short[UPDATE_ROWS:], hits
    )


def screening(stack: np.ndarray, depth: int, width: int) -> ScreenScratch:
    widest, depth = min(width, WIDEST), min(depth, REACH + 1)
    triangle = cells(widest) + SINGLES  # it is read and written sixteen cells at a time
    room = min(max(POOL, 3 * SINGLES * triangle), 3 * JOBS * triangle)
    backlog = Backlog(
        np.zeros(JOBS, JOB),
        np.empty((JOBS, len(stack) + widest), np.int64),
        np.empty(room + 4 * triangle, np.float32),
        np.zeros(2, np.int64),
        np.empty(JOBS + 1, np.int64),
        np.empty(SINGLES, np.int64),
        widest,
        room,
    )
    states = aligned(max(depth - 3, 1), 3, (triangle | 1) * LANES, zeroed=False).view(np.float32)
    update = aligned(widest * UPDATE_ROWS * LANES, zeroed=False).view(np.float32)
    goals, gained = aligned(2, depth * LANES).view(np.float32)
    lockstep = LockstepScratch(states, update, goals, gained, np.empty(depth, np.int64))
    return ScreenScratch(backlog, lockstep, closed_like(stack), tree(depth, widest))


def descent_work(space: Space, depth: int, width: int) -> DescentScratch:
    singles, prefixes = np.zeros((2, depth, width))
    values, shares = np.zeros((2, 0 if space.form == CANCOR else len(space.targets)))
    return DescentScratch(
        np.zeros(depth, np.int64), np.zeros(depth), singles, prefixes, values, shares
    )
