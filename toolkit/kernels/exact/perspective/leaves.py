"""Subsets themselves: what each variable would add to some others, and the score of a survivor.

The scan is a Cholesky factorisation in float32, of cross-products whose diagonal is lowered by more
than their rounding. So no subset truly loses less than it says.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.perspective.dual import DOUBLE_ERROR, SINGLE_ERROR, Point
from toolkit.kernels.exact.perspective.rows import (
    Frames,
    Table,
    copy_singles,
    make_room,
    row_of,
    spend,
    subtract_rows,
)
from toolkit.kernels.linalg.householder import QRScratch, dot, span_subset
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import SINGLES, larger, largest, load, store, where_less
from toolkit.kernels.space import Space

FRAME, FACTORED, SUMMED = range(3)
SURE = np.float32(1e30)  # the gain of a variable whose pivot is lost to rounding


class Factor(NamedTuple):
    """The rows of the factor that the last scan left, which the next mostly shares."""

    state: np.ndarray  # its FRAME, how many rows are FACTORED, and how many of them SUMMED
    pivots: np.ndarray  # the variable of each row
    rows: np.ndarray  # flat, at the frame's pitch
    coordinates: np.ndarray  # by row and target: the targets' entries in the factor
    sums: np.ndarray  # by place: the products with each target that are left, then the variance
    gains: np.ndarray  # by place
    margin: float  # the share by which the diagonal is lowered, and the gains are raised


class Scorer(NamedTuple):
    vectors: Space  # of one subset, each of whose variables has a coordinate for the ridge
    qr: QRScratch
    subset: np.ndarray


def margin_for(width: int, targets: int) -> float:
    """The order of the matrix of a subset and a target, times the relative error of an entry."""
    return (width + 1) * (width + targets + 8) * SINGLE_ERROR


@routine
def _extend(table: Table, frames: Frames, t: int, point: Point, factor: Factor, i: int) -> bool:
    """Compute row i. False if its pivot is not positive."""
    pitch = frames.heads[t].pitch
    variable = factor.pivots[i]
    place = frames.places[t, variable]
    pivot = (1.0 + table.ridge) * (1.0 - factor.margin)
    for s in range(i):
        point.starts[s] = s * pitch
        point.times[s] = factor.rows[s * pitch + place]
        pivot -= np.float64(point.times[s]) ** 2
    if not pivot > 0.0:
        return False
    scale = 1.0 / np.sqrt(pivot)
    for target in range(len(table.targets)):
        left = table.products[target, variable]
        for s in range(i):
            left -= factor.coordinates[s, target] * point.times[s]
        factor.coordinates[i, target] = left * scale
    make_room(frames, t, 1)
    start = row_of(table, frames, t, variable)
    row = factor.rows[i * pitch :]
    for c in range(0, pitch, SINGLES):
        store(load(frames.pool, start + c) * scale, row, c)
    for s in range(i):
        point.times[s] *= scale
    subtract_rows(row, pitch, factor.rows, point.starts, point.times, i)
    spend(frames, 40.0 + (i + 4) * pitch / 32)
    return True


@inlined
def _sum_up(table: Table, frames: Frames, t: int, factor: Factor, rows: int) -> None:
    """Take so many rows of the factor out of the products and the variances."""
    pitch = frames.heads[t].pitch
    q = len(table.targets)
    done = factor.state[SUMMED]
    if not 0 <= done <= rows:
        done = 0
        for target in range(q):
            copy_singles(frames.products[t, target], factor.sums[target], pitch)
        for place in range(pitch):
            factor.sums[q, place] = (1.0 + min(table.ridge, float(SURE))) * (1.0 - factor.margin)
    for i in range(done, rows):
        for c in range(0, pitch, SINGLES):
            row = load(factor.rows, i * pitch + c)
            store(load(factor.sums, q, c) - row * row, factor.sums, q, c)
            for target in range(q):
                left = load(factor.sums, target, c) - factor.coordinates[i, target] * row
                store(left, factor.sums, target, c)
    factor.state[SUMMED] = rows
    spend(frames, (rows - done) * (q + 1) * pitch / 24)


@routine
def scan(
    table: Table,
    frames: Frames,
    t: int,
    weights: np.ndarray,
    point: Point,
    factor: Factor,
    included: np.ndarray,
    d: int,
) -> tuple[float, float]:
    """Fill in what each live variable gains beside `included[:d]`; the dead get -1.

    Returns the loss to take a gain from, and the largest gain.
    """
    state = factor.state
    pitch = frames.heads[t].pitch
    q = len(table.targets)
    if state[FRAME] != t:
        state[FRAME] = t
        state[FACTORED] = 0
        state[SUMMED] = -1
    raised = 1.0 + factor.margin
    loss = 1.0 - (d + 2) * table.variables.shape[1] * DOUBLE_ERROR
    for i in range(d):
        if i >= state[FACTORED] or factor.pivots[i] != included[i]:
            factor.pivots[i] = included[i]
            state[FACTORED] = i
            if state[SUMMED] > i:
                state[SUMMED] = -1
            state[FACTORED] += _extend(table, frames, t, point, factor, i)
        for target in range(q):
            loss -= raised * factor.coordinates[i, target] ** 2
        if state[FACTORED] == i or not loss > 0.0:
            for c in range(0, pitch, SINGLES):
                store(where_less(0.0, load(weights, c), SURE, -1.0), factor.gains, c)
            return 0.0, np.float64(SURE)
    last = max(d - 1, 0)  # siblings differ in this row alone, so it is not summed
    _sum_up(table, frames, t, factor, last)
    most = load(weights, 0) * 0.0 - 1.0
    for c in range(0, pitch, SINGLES):
        row = load(factor.rows, last * pitch + c) if d else load(weights, c) * 0.0
        pivots = load(factor.sums, q, c) - row * row
        squares = row * 0.0
        for target in range(q):
            left = load(factor.sums, target, c) - factor.coordinates[last, target] * row
            squares += left * left
        gains = where_less(0.0, pivots, raised * squares / pivots, SURE)
        gains = where_less(0.0, load(weights, c), gains, -1.0)
        store(gains, factor.gains, c)
        most = larger(gains, most)
    spend(frames, 60.0 + (q + 2) * pitch / 12)
    return loss, np.float64(largest(most))


@routine
def score(table: Table, frames: Frames, scorer: Scorer, width: int) -> float:
    """The loss of the sorted `scorer.subset[:width]`, by reflections; infinite if dependent."""
    r = table.variables.shape[1]
    q = len(table.targets)
    rows = scorer.qr.rows
    scale = 1.0 / np.sqrt(1.0 + table.ridge)
    for i in range(width):
        scorer.qr.subset[i] = i
        for c in range(r):
            scorer.vectors.variables[i, c] = table.variables[scorer.subset[i], c] * scale
        scorer.vectors.variables[i, r + i] = np.sqrt(table.ridge) * scale
    for target in range(q):
        for c in range(rows.shape[1]):
            rows[width + target, c] = table.targets[target, c] if c < r else 0.0
    spend(frames, (width + q) * width * (rows.shape[1] + 100) / 6)
    if not span_subset(scorer.vectors, scorer.qr, width, q):
        return np.inf
    loss = 0.0
    for target in range(q):
        loss += dot(rows, width + target, width + target, width)
    return loss
