"""Lower bounds on a residual sum of squares, as variables are included or dropped one by one.

Both directions are a Cholesky factorisation that grows by one row, with the variables in the order
in which the search decides them. The rows are a stack, so going back costs nothing.

- Forward, the matrix holds the variables' correlations and the products are those with the target.
  Including variable u lowers the loss by product² / diagonal.
- Backward, the same holds of the dual vectors, each orthogonal to all of the node's variables but
  its own. Dropping u raises the loss by product² / diagonal.

Each loss is the extreme of a quadratic form in some coefficients v, and rounding changes that form
by at most a small multiple of |v|². So a shift of the diagonal outweighs the rounding, however
small a pivot is. docs/accuracy.md derives the shifts.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.stack import CHOSEN, FREE, WIDTH
from toolkit.kernels.linalg.householder import (
    QRScratch,
    column_square,
    copy_row,
    dot,
    invert,
    reflect,
)
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import LANES, load, peek, spread, store
from toolkit.kernels.space import DEPENDENT, Space

ROUNDING = 4 * 2.0**-52
"""Times the number of terms, this bounds the error of a product of two vectors of length 1."""

LARGEST_SHIFT = 1e-2
"""Of the duals' unit diagonal. The bounds lose about this share of their strength."""


class Eliminations(NamedTuple):
    """Columns are variables. Row t of the last three is the state after t eliminations."""

    matrix: np.ndarray  # with a shifted diagonal
    factor: np.ndarray  # row t comes from elimination t
    diagonals: np.ndarray
    products: np.ndarray
    losses: np.ndarray


@inlined
def eliminate(state: Eliminations, t: int, u: int, sign: float) -> None:
    """Fill row t + 1. The sign is that of the change in the loss."""
    factor, pivot = state.factor, state.diagonals[t, u]
    scale = 1.0 / np.sqrt(pivot) if pivot > 0.0 else 0.0
    gain = state.products[t, u] * scale
    state.losses[t + 1] = state.losses[t] + sign * gain * gain if pivot > 0.0 else -np.inf
    for c in range(0, factor.shape[1], LANES):
        row = load(state.matrix, u, c)
        for s in range(t):
            row -= peek(factor, s, u) * load(factor, s, c)
        row *= scale
        store(row, factor, t, c)
        store(load(state.diagonals, t, c) - row * row, state.diagonals, t + 1, c)
        store(load(state.products, t, c) - gain * row, state.products, t + 1, c)


@routine
def _triangulate(space: Space, qr: QRScratch, stack: np.ndarray, d: int) -> int:
    """Reflect the node's variables, with the dependent ones last. Return how many are not.

    `qr.subset` lists the variables in the order of the rows, and the target follows them.
    """
    rows, order, count = qr.rows, qr.subset, d + stack[d, WIDTH]
    for i in range(count):
        order[i] = stack[i, CHOSEN] if i < d else stack[d, FREE + i - d]
        copy_row(space.variables, order[i], rows, i)
    copy_row(space.targets, 0, rows, count)
    rank, spare = count, len(rows) - 1
    for s in range(count):
        while s < rank and dot(rows, s, s, s) <= DEPENDENT:
            rank -= 1
            order[s], order[rank] = order[rank], order[s]
            copy_row(rows, s, rows, spare)
            copy_row(rows, rank, rows, s)
            copy_row(rows, spare, rows, rank)
        # What little a dependent variable has of its own may still explain something.
        reflect(rows, s, count + 1)
    return rank


@routine
def rebuild(space: Space, qr: QRScratch, state: Eliminations, stack: np.ndarray, d: int) -> float:
    """Start the backward state afresh at row d, and return the shift of its diagonal.

    A variable that takes part in a linear dependence has no dual. Its product is left at 0, so it
    costs nothing to drop.
    """
    rows, duals, order, count = qr.rows, qr.basis, qr.subset, d + stack[d, WIDTH]
    for c in range(0, state.matrix.shape[1], LANES):
        store(spread(0.0), state.products, 0, c)
        store(spread(1.0), state.diagonals, 0, c)
        for j in range(stack[d, WIDTH] if count <= rows.shape[1] else 0):
            store(spread(0.0), state.matrix, stack[d, FREE + j], c)
    state.losses[0] = 0.0
    if count > rows.shape[1]:  # more variables than coordinates: they can fit anything
        return 0.0
    rank = _triangulate(space, qr, stack, d)
    invert(rows, 0, rank, duals)
    error, inflation = ROUNDING * (count + rows.shape[1]), 0.0
    for j in range(rank):  # dual j takes the place of variable j, which is no longer needed
        square = column_square(duals, j, j, rank)
        inflation += square
        for s in range(rows.shape[1]):
            rows[j, s] = duals[s, j] / np.sqrt(square) if j <= s < rank else 0.0
        if not square < np.inf:
            return 0.0
        for dependent in range(rank, count):
            if abs(dot(rows, j, dependent, 0)) > error:
                rows[j, :] = 0.0
    # No independent subset has coefficients whose absolute sum exceeds sqrt(count * inflation).
    inflation = min(inflation, count / DEPENDENT) if rank == count else count / DEPENDENT
    noise = error * (1.0 + np.sqrt(count * inflation)) * np.sqrt(count + 1.0)
    loss = dot(rows, count, count, count)
    shift = min(noise / np.sqrt(loss), LARGEST_SHIFT)
    state.losses[0] = (1.0 - shift) * loss - noise * noise / shift
    for i in range(rank):
        state.products[0, order[i]] = np.sqrt(1.0 - shift) * dot(rows, i, count, 0)
        state.diagonals[0, order[i]] = 1.0 + shift + error * count
        for j in range(i):
            product = dot(rows, i, j, i)
            state.matrix[order[i], order[j]] = state.matrix[order[j], order[i]] = product
    return shift + error * count
