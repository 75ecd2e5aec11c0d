"""The covariances at each level of Hadamard's search, in single precision, for its forest.

They are in units in which the root's variances are 1. Only the upper triangle is kept, in strips of
sixteen columns, and only the rows of the *live* variables, those that may still be taken.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    Lanes,
    absolute,
    larger,
    load,
    peek,
    poke,
    store,
    where_less,
)

WIDEST = 256  # variables; the room for all the levels grows with the cube of this

SINGLE_ROUNDING = 2.0**-24
LARGEST_SHRINKAGE = 2.0**20  # beyond that, the correlations of a variable are understated
SHARE = 2.0**-9
"""The s in (c - e)^2 >= (1 - s) c^2 - e^2 / s, for a covariance c and its error e."""

# The rows of `Covariances.notes`. A shrinkage is a variable's variance at the root over its present
# one, a little understated, and 0 if it is not free. STEP is scratch.
ZEROS, POSITIONS, SHRINKAGE, STEP = NOTES = range(4)


class Covariances(NamedTuple):
    triangles: np.ndarray  # float32, one level after another
    scales: np.ndarray  # one over the root's standard deviations
    live: np.ndarray  # for each level: how many variables are live, and then those, in order
    notes: np.ndarray  # float32, by variable


@inlined
def strip_start(d: int, f: int, column: int) -> int:
    """Where level d keeps the strip from that column. A strip ends at its last column's row."""
    width = (f + SINGLES - 1) & -SINGLES
    return (d * width * (width + SINGLES) + column * (column + SINGLES)) // 2


@inlined
def _flushed(value: Lanes) -> Lanes:
    """Products of smaller numbers could be subnormal, which some processors are slow at."""
    return where_less(absolute(value), SINGLE_ROUNDING / 32, 0.0, value)


@routine
def plant(covariances: Covariances, matrix: np.ndarray, f: int) -> None:
    """Write level 0 from a matrix of order f, whose rows are padded with zeros to sixteen."""
    scales = covariances.scales
    for j in range(f + SINGLES):
        scales[j] = 1.0 / np.sqrt(matrix[j, j]) if j < f and matrix[j, j] > 0.0 else 0.0
    for column in range(0, f, SINGLES):
        strip = strip_start(0, f, column)
        for i in range(min(column + SINGLES, f)):
            for half in range(0, SINGLES, LANES):
                row = load(matrix, i, column + half) * load(scales, column + half) * peek(scales, i)
                store(_flushed(row), covariances.triangles, strip + i * SINGLES + half)


@inlined
def open_root(covariances: Covariances, f: int) -> None:
    covariances.live[0, 0] = f
    for j in range(f):
        covariances.live[0, 1 + j] = j


@inlined
def columns(covariances: Covariances, d: int) -> tuple[int, int]:
    """The range of the columns of level d's live variables, widened to whole strips."""
    live = covariances.live
    return peek(live, d, 1) & -SINGLES, (peek(live, d, peek(live, d, 0)) + SINGLES) & -SINGLES


@inlined
def descend(covariances: Covariances, d: int, f: int, factor: np.ndarray) -> None:
    """Write level d + 1, which takes the variable whose row of Cholesky's factor is factor[d]."""
    triangles, live, notes = covariances.triangles, covariances.live, covariances.notes
    (start, end), count = columns(covariances, d), peek(live, d, 0)
    for k in range(count + 1):
        poke(peek(live, d, k), live, d + 1, k)
    for j in range(start, end, LANES):
        store(_flushed(load(factor, d, j) * load(covariances.scales, j)), notes, STEP, j)
    for column in range(start, end, SINGLES):
        step = load(notes, STEP, column)
        above, below = strip_start(d, f, column), strip_start(d + 1, f, column)
        for k in range(1, count + 1):
            i = peek(live, d, k)
            if i >= column + SINGLES:
                break
            row = load(triangles, above + i * SINGLES) - step * peek(notes, STEP, i)
            store(row, triangles, below + i * SINGLES)


@inlined
def write_shrinkages(covariances: Covariances, variances: np.ndarray, d: int) -> None:
    start, end = columns(covariances, d)
    for j in range(start, end, LANES):
        variance, scale = load(variances, d, j), load(covariances.scales, j)
        shrinkage = (1.0 - SHARE) / larger(variance * scale * scale, 1.0 / LARGEST_SHRINKAGE)
        store(where_less(0.0, variance, shrinkage, 0.0), covariances.notes, SHRINKAGE, j)


@inlined
def doubt(d: int) -> float:
    """What to take from a squared covariance of level d, for its rounding.

    The rest, times the two variables' shrinkages, is at most their squared correlation.
    """
    error = 2 * (d + 4) * SINGLE_ROUNDING
    return 2 * error * error / SHARE
