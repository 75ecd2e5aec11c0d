"""The linx bound (Anstreicher 2020), with two scales for each variable, from its dual.

Let G be the covariances of a node's free variables, with columns g_j, and let e_j be the unit
vectors. The matrix with the column g_j for each j in S, and e_j for the others, has the determinant
det G_SS. Multiply it by any W, and apply Hadamard's inequality to the columns:

    ln det G_SS <= -ln |det W| + the sum over S of ln |W g_j| + the sum over the rest of ln |W e_j|.

That holds for every W, so the iteration for a good one may stop at any step. It gives each variable
a share x_j, and takes W = inv(L) for

    LL' = the sum of x_j g_j g_j' / |W g_j|^2 + (1 - x_j) e_j e_j' / |W e_j|^2,

with the lengths of the step before. The shares then move towards the variables of the best prices.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.entropy.cholesky import (
    TILE,
    add_products,
    column_squares,
    eliminate,
    padded,
    solving_error,
)
from toolkit.kernels.exact.entropy.prices import Prices, decide
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import LANES, larger, load, spread, store

ODDS, KEEPING, DROPPING = range(3)  # the rows of a point: x / (1 - x), |W g|^2 and |W e|^2

LEAST_SINE = 1e-9
LONGEST_ODDS = 1e4
LONGEST_STEP = 4.0  # in the logarithm of the odds


class Linx(NamedTuple):
    point: np.ndarray  # by place among the free variables
    rows: np.ndarray  # [LL' | G | I], for `eliminate`
    scaled: np.ndarray  # the rows of G, each times the root of its weight in LL'
    squares: np.ndarray  # of the columns of WG, and then of W
    diagonal: np.ndarray  # of LL'
    sines: np.ndarray  # see `write_sines`


@inlined
def step_work(f: int) -> float:
    """What one step costs, in rough nanoseconds."""
    return 150.0 * f + 0.07 * padded(f) ** 3


@inlined
def _balance(point: np.ndarray, f: int, adds: int) -> None:
    """Scale the odds so that the shares add up to about `adds`, by Newton's method."""
    scale = 1.0
    for _ in range(8):
        excess, slope = -float(adds), 1e-9
        for j in range(f):
            rest = 1.0 / (1.0 + scale * point[ODDS, j])
            excess, slope = excess + 1.0 - rest, slope + rest * (1.0 - rest)
        scale *= np.exp(min(max(-excess / slope, -1.5), 1.5))
        if abs(excess) < 0.05:
            break
    for j in range(f):
        point[ODDS, j] = min(max(scale * point[ODDS, j], 1.0 / LONGEST_ODDS), LONGEST_ODDS)


@inlined
def _whiten(linx: Linx, matrix: np.ndarray, f: int) -> float:
    """Find W for the point, and write the point's new lengths. Returns -ln det W plus a margin."""
    point, rows, width = linx.point, linx.rows, padded(f)
    for i in range(f):
        rest = 1.0 / (1.0 + point[ODDS, i])
        weight = np.sqrt((1.0 - rest) / point[KEEPING, i])
        for j in range(0, width, LANES):
            row = load(matrix, i, j)
            store(row * weight, linx.scaled, i, j)
            store(spread(0.0), rows, i, j)
            store(row, rows, i, width + j)
        rows[i, i] = rest / point[DROPPING, i]
    for i in range(0, f, TILE):
        add_products(rows, i, (i & -LANES, width), linx.scaled, (0, f, 0), 1.0)
    for i in range(f):
        linx.diagonal[i] = rows[i, i]
    logarithm = eliminate(rows, f, 2 * width, True)
    column_squares(rows, f, 2 * width, linx.squares)
    condition = 0.0
    for j in range(f):
        point[KEEPING, j], point[DROPPING, j] = linx.squares[j], linx.squares[width + j]
        condition += np.sqrt(linx.diagonal[j] * point[DROPPING, j])
    return logarithm / 2 + f * solving_error(f, condition)


@routine
def relax(
    linx: Linx,
    prices: Prices,
    matrix: np.ndarray,
    logs: np.ndarray,
    shape: tuple[int, int, int],
    goal: float,
    pace: tuple[float, float],
) -> tuple[float, int]:
    """Improve the point, and mark what its bounds decide. Returns the least slack, and the steps.

    `shape` is the order of the matrix, how many to keep, and the most steps. Each variable that is
    kept adds its entry of `logs` to ln det. `pace` is the stride of the shares, and the part of the
    slack that further steps must promise to remove.
    """
    (f, adds, most), (stride, promise) = shape, pace
    point, values, least, steps = linx.point, prices.values, np.inf, 0
    while steps < most and least >= 0.0:
        steps += 1
        _balance(point, f, adds)
        excess = _whiten(linx, matrix, f) - goal
        for j in range(f):
            dropping = np.log(point[DROPPING, j]) / 2
            values[j] = np.log(point[KEEPING, j]) / 2 - dropping + logs[j]
            excess += dropping
        slack = decide(prices, f, adds, excess)
        if slack == np.inf:  # rounding has swallowed a pivot, so the next node starts afresh
            for j in range(f):
                point[ODDS, j] = point[KEEPING, j] = point[DROPPING, j] = 1.0
            break
        least = min(least, slack)
        middle = (values[prices.order[adds - 1]] + values[prices.order[adds]]) / 2
        relaxed = excess + adds * middle  # the slack of the shares, in place of a subset
        for j in range(f):
            relaxed += (values[j] - middle) * point[ODDS, j] / (1.0 + point[ODDS, j])
            move = min(max(stride * (values[j] - middle), -LONGEST_STEP), LONGEST_STEP)
            point[ODDS, j] *= np.exp(move)
        if steps > 1 and slack - relaxed < promise * relaxed:
            break
    return least, steps


@inlined
def write_sines(linx: Linx, f: int) -> float:
    """After `relax`: the squared sine between W g_j and W e_j, for each j. Returns their mean.

    Where the two are parallel, the choice between them only rescales the determinant, and the bound
    has its price right. So the larger the sine, the more a split on that variable lowers the bound.
    """
    rows, width = linx.rows, padded(f)
    for j in range(0, width, LANES):
        product = spread(0.0)
        for i in range(j, f):  # W is lower triangular
            product += load(rows, i, width + j) * load(rows, i, 2 * width + j)
        lengths = load(linx.squares, j) * load(linx.squares, width + j)
        store(larger(1.0 - product * product / lengths, LEAST_SINE), linx.sines, j)
    mean = 0.0
    for j in range(f):
        mean += linx.sines[j] / f
    return mean
