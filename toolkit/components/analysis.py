"""Principal components of a table, or of its covariance matrix."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.components.result import PCA
from toolkit.inputs import (
    Table,
    complete_rows,
    flag,
    limits,
    listing,
    read_matrix,
    read_table,
    warn,
)

_EPSILON = np.finfo(float).eps


def pca(data: Any = None, *, cov: Any = None, scale: bool = False, missing: str = "raise") -> PCA:
    """Principal components of `data`, centred, or of the covariance or correlation matrix `cov`.

    `scale=True` gives every variable unit variance first, and leaves out constant ones with a
    warning. `missing="drop"` leaves out the rows that have a gap. Variances divide by n - 1.

    A table is decomposed directly, by its SVD, so small components keep the digits that forming
    the covariance matrix would lose.

    >>> pca(cov=[[2, 1], [1, 2]]).eigenvalues
    array([3., 1.])
    """
    scale = flag(scale, "scale")
    if (data is None) == (cov is None):
        raise ValueError("Pass either data or cov=, and not both.")
    if cov is None:
        return _of_table(read_table(data), scale, missing)
    if missing != "raise":
        raise ValueError("missing= applies to data, not to cov=.")
    return _of_matrix(read_matrix(cov), scale)


def _of_table(table: Table, scale: bool, missing: str) -> PCA:
    limits.check_square(min(table.values.shape), "data")
    values = table.values
    index = pd.RangeIndex(len(values)) if table.index is None else table.index
    rows = complete_rows(missing, data=table)
    if rows is not None:
        values, index = values[rows], index[rows]
    if len(values) < 2:
        raise ValueError("data has 1 row, and a variance needs at least 2.")

    centred = values - values[0]  # exactly zero for a constant, and small for a large mean
    centred -= centred.mean(axis=0)
    variances = centred.var(axis=0, ddof=1)
    used, units = _units(table, variances, scale, "data")
    left, lengths, right = np.linalg.svd(centred[:, used] / units, full_matrices=False)

    # Rounding comes from the SVD, and from storing numbers that may be far larger than they vary.
    sizes = np.where(variances > 0, np.abs(values[0]), 0)[used] / units
    stored = np.sqrt(len(values)) * (np.abs(right) @ sizes)
    lengths *= np.logical_and.accumulate(
        lengths > _EPSILON * np.maximum(max(values.shape) * lengths[0], stored)
    )
    if not lengths[0]:
        raise ValueError("The columns of data vary by no more than rounding error.")
    eigenvalues = np.pad(lengths**2 / (len(values) - 1), (0, len(used) - len(lengths)))
    signs = _signs(right.T)
    loadings = _frame(right.T * signs, [table.columns[j] for j in used])
    scores = _frame(left * (lengths * signs), index)
    return PCA(eigenvalues, loadings, scores, int(np.count_nonzero(lengths)))


def _of_matrix(table: Table, scale: bool) -> PCA:
    used, units = _units(table, table.values.diagonal(), scale, "cov")
    values, vectors = np.linalg.eigh(table.values[np.ix_(used, used)] / units / units[:, None])
    values, vectors = values[::-1], vectors[:, ::-1]
    eigenvalues = np.where(values > len(values) * _EPSILON * values[0], values, 0.0)
    loadings = _frame(vectors * _signs(vectors), [table.columns[j] for j in used])
    return PCA(eigenvalues, loadings, None, int(np.count_nonzero(eigenvalues)))


def _units(
    table: Table, variances: np.ndarray, scale: bool, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the columns to use, and what to divide each by."""
    if not variances.any():
        raise ValueError(f"Every column of {name} is constant, so it has no components.")
    if not scale:
        return np.arange(len(variances)), np.ones(len(variances))
    if constant := [table.columns[j] for j in np.flatnonzero(variances == 0)]:
        warn(f"Left out constant column {listing(constant)} of {name}, which cannot be scaled.")
    used = np.flatnonzero(variances)
    return used, np.sqrt(variances[used])


def _signs(vectors: np.ndarray) -> np.ndarray:
    """What makes each column's largest entry positive; the first of those that tie in size."""
    sizes = np.abs(vectors)
    largest = (sizes > sizes.max(axis=0) - 1e-9).argmax(axis=0)
    return np.sign(vectors[largest, np.arange(vectors.shape[1])])


def _frame(values: np.ndarray, index: Any) -> pd.DataFrame:
    return pd.DataFrame(values, index, [f"PC{k + 1}" for k in range(values.shape[1])])
