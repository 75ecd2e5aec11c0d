"""Spans and singular values, each with what rounding can have done to it."""

import numpy as np
from scipy.linalg import lapack

from toolkit.kernels.space import DEPENDENT
from toolkit.subsets.losses import factors

ROUNDING = 4 * float(np.finfo(float).eps)
"""The backward error: a factorisation is exact for vectors moved by this share of their length.

This is the one assumption under every margin here. Householder's QR and the SVD are backward
stable. Their worst-case constants grow with the matrix, but are not met in practice.
"""

NOISE = 4 * ROUNDING
"""A singular value below this share of the largest is taken for 0, and counted as an error."""

GRAM_ROUNDING = 4 * ROUNDING
"""The error of the eigenvalues of AA' as a share of the largest: A enters twice, and then come the
sums of the product and the eigensolver."""

LARGE = 500
"""Rows and columns beyond which a matrix gets cheaper and coarser treatment."""


def span(rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns that span the rows, and the angle by which rounding can turn a subset.

    k rows and the targets, each moved by ROUNDING, make an error of norm ROUNDING * sqrt(k + 1).
    By Wedin's theorem, that turns their span by at most the error over their least singular value
    s. If all the rows are independent, with the triangular factor R, then 1 / s <= |inv(R)| for
    every subset. If not, 1 / s^2 is at most the sum of the subset's inflation factors, which is
    below k / DEPENDENT if the subset is independent.
    """
    error = ROUNDING * np.sqrt(sizes + 1)
    if not len(rows):
        return rows.T, error
    if len(rows) <= rows.shape[1]:
        basis, triangle = np.linalg.qr(rows.T)
        if (inverse := invert_factor(triangle)) is not None:
            return basis, error * np.linalg.norm(inverse)
    _, lengths, directions = np.linalg.svd(factors.compress(rows), full_matrices=False)
    real = lengths > NOISE * lengths[0]
    error += lengths[~real].max(initial=0)
    return directions[real].T, error * np.sqrt(np.maximum(sizes, 1) / DEPENDENT)


def invert_factor(triangle: np.ndarray) -> np.ndarray | None:
    """The inverse of the triangular factor of unit rows, or None if they are dependent."""
    inverse, failed = lapack.dtrtri(triangle)
    return inverse if not failed and np.abs(inverse).max() < DEPENDENT**-0.5 else None


def singular_values(matrix: np.ndarray, round_up: bool = False) -> np.ndarray:
    """In descending order, and rounded down or up: by Weyl, none errs by more than the matrix."""
    if not matrix.size:
        return np.zeros(0)
    sign = 1 if round_up else -1
    if min(matrix.shape) <= LARGE:
        values = np.linalg.svd(matrix, compute_uv=False)
        return np.maximum(values + sign * ROUNDING * values[0], 0)
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    squares = np.linalg.eigvalsh(wide @ wide.T)[::-1]  # several times quicker, with half the digits
    return np.sqrt(np.maximum(squares + sign * GRAM_ROUNDING * squares[0], 0))


def tail_sums(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each count, the sum of the values after that many. No subtraction loses its digits."""
    return np.array([values[count:].sum() for count in counts])
