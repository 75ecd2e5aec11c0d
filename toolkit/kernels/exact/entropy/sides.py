"""A node's matrices: the covariances of its free variables given the included, and their inverse.

By Jacobi's identity, the determinant without a set D is the whole determinant times that of the
inverse on D. So one search finds what to keep on the first matrix, or what to drop on the second.

Rounding is outweighed by a raised diagonal, which can only raise a determinant.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.entropy.cholesky import (
    TILE,
    add_products,
    eliminate,
    padded,
    solving_error,
)
from toolkit.kernels.exact.stack import CHOSEN, FREE, WIDTH
from toolkit.kernels.runtime.jit import inlined
from toolkit.kernels.runtime.simd import LANES, load, peek, poke, spread, store

KEEP, DROP = 0, 1

STRETCH = 2.0**-20
"""The t in (a + b)^2 <= (1 + t) a^2 + (1 + 1/t) b^2, for a column of an inverse and its error."""


class Sides(NamedTuple):
    correlations: np.ndarray  # of all the variables, with a raised diagonal
    raised: float  # by how much
    weights: np.ndarray  # the logarithms of their variances
    residuals: np.ndarray  # the correlations of the free variables, less what the included explain
    logs: np.ndarray  # the free variables' weights
    matrices: np.ndarray  # for each side, in the variables' own units
    rows: np.ndarray  # scratch, as is the next
    scales: np.ndarray


@inlined
def condition(sides: Sides, stack: np.ndarray, d: int) -> float:
    """Write the residuals of row d, and the side KEEP. Returns ln det of the included variables."""
    f, rows, residuals, offset = stack[d, WIDTH], sides.rows, sides.residuals, padded(d)
    base = 0.0
    for i in range(d + f):
        variable = stack[i, CHOSEN] if i < d else stack[d, FREE + i - d]
        out, row, start = (rows, i, offset) if i < d else (residuals, i - d, 0)
        store(spread(0.0), out, row, start + (f & -LANES))
        for j in range(f):
            poke(peek(sides.correlations, variable, stack[d, FREE + j]), out, row, start + j)
        if i < d:
            base += sides.weights[variable]
            for j in range(offset):
                rows[i, j] = sides.correlations[variable, stack[j, CHOSEN]] if i <= j < d else 0.0
        else:
            sides.logs[row] = sides.weights[variable]
            sides.scales[row] = np.exp(sides.logs[row] / 2)
    base += eliminate(rows, d, offset + padded(f), False)
    for i in range(0, f, TILE):
        add_products(residuals, i, (0, f), rows, (0, d, offset), -1.0)
    _rescale(residuals, sides.scales, f, sides.matrices[KEEP])
    return base


@inlined
def invert(sides: Sides, f: int) -> float:
    """After `condition`: write the side DROP. Returns ln det of all the free ones, plus a margin.

    That is not finite if the inverse cannot be trusted.
    """
    rows, inverse, width = sides.rows, sides.matrices[DROP], padded(f)
    for i in range(f):
        for j in range(0, width, LANES):
            store(load(sides.residuals, i, j), rows, i, j)
            store(spread(0.0), inverse, i, j)
    whole = eliminate(rows, f, width, True)
    for i in range(0, f, TILE):
        add_products(inverse, i, (0, f), rows, (i, f, width), 1.0)
    inflations = 0.0
    for j in range(f):
        inflations += np.sqrt(sides.residuals[j, j] * inverse[j, j])
        whole += sides.logs[j]
        sides.scales[j] = 1.0 / sides.scales[j]
    error = solving_error(f, inflations)
    for j in range(f):
        inverse[j, j] *= 1.0 + sides.raised + f * error * error / STRETCH
    _rescale(inverse, sides.scales, f, inverse)
    return whole + f * STRETCH if error < np.inf else np.inf


@inlined
def _rescale(matrix: np.ndarray, scales: np.ndarray, f: int, out: np.ndarray) -> None:
    """Multiply each row and each column by its scale, and pad the rows with zeros to sixteen."""
    for j in range(f, padded(f)):
        scales[j] = 0.0
    for i in range(f):
        for j in range(0, f, LANES):
            store(load(matrix, i, j) * load(scales, j) * peek(scales, i), out, i, j)
        store(spread(0.0), out, i, padded(f))
