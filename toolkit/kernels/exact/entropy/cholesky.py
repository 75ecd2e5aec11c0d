"""Cross-products and Cholesky's elimination, on tiles of four rows and sixteen columns.

A tile may reach past the matrix. What it reads there stays in rows and columns that nobody uses.
"""

import numpy as np

from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import LANES, load, peek, spread, store

TILE = 4  # rows

ROUNDING = 2.0**-51
"""Four times the relative error of one operation."""


@inlined
def padded(count: int) -> int:
    return (count + LANES - 1) & -LANES


@routine
def add_products(
    out: np.ndarray, i: int, columns: tuple[int, int], rows: np.ndarray, block: tuple, sign: float
) -> None:
    """Add sign * B'B to four rows of `out` from row i, within a range of columns.

    `block` places B in `rows`: its first row, the end of its rows, and its first column.
    """
    first, end, offset = block
    for j in range(columns[0], columns[1], 2 * LANES):
        wide = j + LANES < columns[1]
        a = b = c = d = e = f = g = h = spread(0.0)
        for t in range(first, end):
            left, right = load(rows, t, offset + j), load(rows, t, offset + j + LANES)
            w, x = peek(rows, t, offset + i), peek(rows, t, offset + i + 1)
            y, z = peek(rows, t, offset + i + 2), peek(rows, t, offset + i + 3)
            a, b, c, d = a + left * w, b + left * x, c + left * y, d + left * z
            e, f, g, h = e + right * w, f + right * x, g + right * y, h + right * z
        _add_rows(out, i, j, (a, b, c, d), sign)
        if wide:
            _add_rows(out, i, j + LANES, (e, f, g, h), sign)


@inlined
def _add_rows(out: np.ndarray, i: int, j: int, sums: tuple, sign: float) -> None:
    store(load(out, i, j) + sums[0] * sign, out, i, j)
    store(load(out, i + 1, j) + sums[1] * sign, out, i + 1, j)
    store(load(out, i + 2, j) + sums[2] * sign, out, i + 2, j)
    store(load(out, i + 3, j) + sums[3] * sign, out, i + 3, j)


@routine
def eliminate(rows: np.ndarray, count: int, width: int, inverts: bool) -> float:
    """Turn the rows [A | B] into [L' | inv(L) B], where A = LL'. Returns ln det A.

    A has the order `count`, and only its upper triangle matters. If it `inverts`, inv(L) is written
    after those `width` columns. The result is not finite unless A is positive definite.
    """
    for i in range(count if inverts else 0):
        for j in range(width, width + padded(count), LANES):
            store(spread(0.0), rows, i, j)
        rows[i, width + i] = 1.0
    logarithm = 0.0
    for top in range(0, count, TILE):
        start = top & -LANES
        end = width + start + LANES if inverts else width
        add_products(rows, top, (start, width), rows, (0, top, 0), -1.0)
        for j in range(width, end, 2 * LANES):  # a column of inv(L) is 0 above the diagonal
            add_products(rows, top, (j, min(j + 2 * LANES, end)), rows, (j - width, top, 0), -1.0)
        for i in range(top, min(top + TILE, count)):
            pivot = peek(rows, i, i)
            for t in range(top, i):
                pivot -= peek(rows, t, i) * peek(rows, t, i)
            scale = 1.0 / np.sqrt(pivot)
            logarithm += np.log(pivot)
            for j in range(start, end, LANES):
                row = load(rows, i, j)
                for t in range(top, i):
                    row -= load(rows, t, j) * peek(rows, t, i)
                store(row * scale, rows, i, j)
    return logarithm


@routine
def column_squares(rows: np.ndarray, count: int, width: int, out: np.ndarray) -> None:
    """The squared lengths of the columns that follow A, after `eliminate`."""
    offset = padded(count)
    for j in range(0, width, LANES):
        squares = spread(0.0)
        for i in range(count):
            row = load(rows, i, offset + j)
            squares += row * row
        store(squares, out, j)


@inlined
def solving_error(count: int, condition: float) -> float:
    """The relative error in the length of inv(L) b, given the sum of sqrt(A_jj inv(A)_jj)."""
    error = ROUNDING * (count + 2) * condition
    return error if error < 0.5 else np.inf
