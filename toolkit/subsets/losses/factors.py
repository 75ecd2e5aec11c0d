"""Tables and covariance matrices as vectors: one row for each variable, in few coordinates."""

import numpy as np
from scipy.linalg import lapack

from toolkit import inputs
from toolkit.kernels.space import DEPENDENT


def compress(columns: np.ndarray) -> np.ndarray:
    """A matrix with the same cross-products of columns, and no more rows than columns."""
    tall = len(columns) > columns.shape[1]
    return np.asarray(np.linalg.qr(columns, mode="r")) if tall else columns


def cholesky_rows(correlations: np.ndarray) -> np.ndarray:
    """Rows with those cross-products, in as many coordinates as the matrix has rank."""
    factor, order, count, _ = lapack.dpstrf(correlations, tol=DEPENDENT, lower=True)
    rows = np.empty((len(order), count))
    rows[order - 1] = np.tril(factor[:, :count])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def rank(rows: np.ndarray) -> int:
    """How many of these rows of length 1 are independent."""
    return len(inputs.independent_columns(rows.T))


def earliest_basis(span: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Another basis for the orthonormal rows `span`, by Gram-Schmidt on what `rows` have in it.

    It does not depend on the given basis, and treats alike the rows that it takes, and the others.
    """
    left = rows @ span.T
    turn = np.zeros((len(span), len(span)))
    for i in range(len(span)):
        lengths = np.linalg.norm(left, axis=1)
        j = np.argmax(lengths > 1e-3 * lengths.max())  # shorter ones would magnify rounding
        direction = left[j] - (turn @ left[j]) @ turn
        turn[i] = direction / np.linalg.norm(direction)
        left -= np.outer(left @ turn[i], turn[i])
    return turn @ span


def padded(rows: np.ndarray, width: int) -> np.ndarray:
    """A C-ordered copy with zero coordinates added: `width` or more, and a multiple of eight."""
    wider = np.zeros((len(rows), -(-width // 8) * 8))
    wider[:, : rows.shape[1]] = rows
    return wider
