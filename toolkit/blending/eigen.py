"""Eigendecompositions of cross-products: one per fold is most of what choosing k costs."""

import numpy as np
from scipy.linalg.lapack import dsterf

from toolkit.blending.factors import EPSILON
from toolkit.kernels.eigen import padded, reflect_back, tridiagonal_vectors, tridiagonalise

# Here the kernels take half the time of `eigh`. Below, the gain is not worth compiling them.
COMPILED_SIZES = range(40, 201)


def eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues in descending order, and eigenvectors as columns."""
    found = twisted_eigen(matrix) if len(matrix) in COMPILED_SIZES else None
    if found is not None:
        return found
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1].copy()


def twisted_eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a positive definite matrix, finding each vector on its own; None if that fails.

    It fails where eigenvalues nearly coincide. The vectors pass if they are orthogonal to ten
    digits, or to as many as the condition number leaves of the cross-products anyway.
    """
    n, unit = len(matrix), matrix.trace()
    if not unit > 0:
        return None
    work, diagonal, off = padded(n), np.empty(n), np.empty(n - 1)
    np.multiply(matrix, 1 / unit, out=work[:n, :n])
    tridiagonalise(work, diagonal, off)
    ascending, failed = dsterf(diagonal, off)
    if failed or not ascending[0] > 0:
        return None
    values, room = ascending[::-1].copy(), padded(n)
    tridiagonal_vectors(diagonal, off, values, room)
    vectors = room[:n, :n]
    overlaps = vectors.T @ vectors
    overlaps.ravel()[:: n + 1] -= 1
    if not np.abs(overlaps).max() < min(1e-10 + 10 * EPSILON * values[0] / values[-1], 1e-6):
        return None
    reflect_back(work, room)
    return values * unit, vectors
