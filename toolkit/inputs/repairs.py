"""Repairs that a user asks for by name. The toolkit never applies them unasked."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from toolkit.inputs.arguments import number
from toolkit.inputs.conversion import is_a
from toolkit.inputs.gaps import complete_rows
from toolkit.inputs.matrix import check_variances, deviations, read_matrix, read_symmetric
from toolkit.inputs.messages import warn
from toolkit.inputs.moments import standardise
from toolkit.inputs.rank import DEPENDENT, earliest_independent, independent_columns, matrix_factor
from toolkit.inputs.reading import read_table
from toolkit.inputs.rows import Rows
from toolkit.inputs.table import Table
from toolkit.tracebacks import public

_MOST_ROUNDS = 1_000
_TOLERANCE = 1e-12


@public
def nearest_correlation(cov: Any, *, min_eigenvalue: float = 1e-6) -> Any:
    """The valid correlation matrix nearest to `cov`, in the Frobenius norm.

    Use it on a matrix that rounding or pairwise deletion has left slightly indefinite. A
    covariance matrix is scaled to correlations, repaired and scaled back, so its variances stay.
    A frame keeps its labels. No eigenvalue of the repaired correlations is below
    `min_eigenvalue`; at 0 the result is singular. The method is Higham's (2002) alternating
    projections, with Dykstra's correction.

    Parameters
    ----------
    cov : a symmetric matrix of covariances or correlations.
    min_eigenvalue : the least eigenvalue that the repaired correlations may have.

    Returns
    -------
    A new matrix of the same shape.

    Examples
    --------
    >>> nearest_correlation([[1, 1, 0], [1, 1, 1], [0, 1, 1]]).round(3)
    array([[1.   , 0.761, 0.157],
           [0.761, 1.   , 0.761],
           [0.157, 0.761, 1.   ]])
    """
    floor = number(min_eigenvalue, "min_eigenvalue", 0, 0.5)
    table = read_symmetric(cov, "cov")
    check_variances(table, "cov")
    values = table.values.copy()
    varying = np.flatnonzero(values.diagonal())
    block = np.ix_(varying, varying)
    scale = np.outer(*[deviations(values[block])] * 2)
    if len(varying) and np.linalg.eigvalsh(values[block] / scale)[0] < floor:
        values[block] = _project(values[block] / scale, floor) * scale
        np.fill_diagonal(values, table.values.diagonal())
    return _like(cov, values, table.columns)


def _project(matrix: np.ndarray, floor: float) -> np.ndarray:
    """Project in turn onto eigenvalues of at least `floor` and onto a unit diagonal."""
    correction = np.zeros_like(matrix)
    for _ in range(_MOST_ROUNDS):
        start = matrix - correction
        eigenvalues, vectors = np.linalg.eigh(start)
        valid = (vectors * np.maximum(eigenvalues, floor)) @ vectors.T
        correction, matrix = valid - start, valid.copy()
        np.fill_diagonal(matrix, 1)
        if np.abs(valid.diagonal() - 1).max() < 1e-10:
            break
    else:
        warn("cov is far from any correlation matrix: the result is valid, but not the nearest.")
    return (valid + valid.T) / (2 * np.outer(*[deviations(valid)] * 2))


@public
def redundant_columns(
    data: Any = None, *, cov: Any = None, tolerance: float = _TOLERANCE, missing: str = "raise"
) -> tuple[Hashable, ...]:
    """The columns that `drop_redundant` drops: their names, or for an array their positions.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    cov : a covariance or correlation matrix in place of `data`.
    tolerance : a column is redundant if it keeps at most this share of its variance.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    A tuple, which is empty if the columns are independent.

    Examples
    --------
    >>> redundant_columns([[1, 2, 3], [2, 0, 2], [4, 1, 5], [0, 0, 0]])
    (2,)
    """
    table, keep = _independent(data, cov, tolerance, missing)
    return tuple(table.columns[j] for j in np.flatnonzero(~keep))


@public
def drop_redundant(
    data: Any = None, *, cov: Any = None, tolerance: float = _TOLERANCE, missing: str = "raise"
) -> Any:
    """The table or matrix without the columns that make it singular. A frame stays a frame.

    Columns are taken from left to right. One goes if it is constant, or if the columns kept
    before it leave at most the share `tolerance` of its variance unexplained; so put first what
    you would rather keep. If those kept are still dependent together, as high powers can be, as
    many stay as the rank, whatever their places. With `missing="drop"` the complete rows decide,
    and all are returned.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    cov : a covariance or correlation matrix in place of `data`.
    tolerance : a column is redundant if it keeps at most this share of its variance.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    `data` or `cov` with fewer columns.

    Examples
    --------
    >>> drop_redundant([[1, 2, 3], [2, 0, 2], [4, 1, 5], [0, 0, 0]]).shape
    (4, 2)
    """
    table, keep = _independent(data, cov, tolerance, missing)
    kept = np.flatnonzero(keep)
    if cov is not None:
        return _like(cov, table.values[np.ix_(kept, kept)], [table.columns[j] for j in kept])
    if is_a(data, "pandas", "DataFrame"):
        return data.iloc[:, kept].copy()
    if table.named:
        return data.select([table.columns[j] for j in kept])
    return table.values[:, kept]


def _independent(data: Any, cov: Any, tolerance: float, missing: str) -> tuple[Table, np.ndarray]:
    tolerance = number(tolerance, "tolerance", 1e-24, 1)
    if (data is None) == (cov is None):
        raise ValueError("Pass either data or cov=, and not both.")
    if cov is not None:
        if missing != "raise":
            raise ValueError("missing= applies to data, not to cov=.")
        table = read_matrix(cov)
        keep = _keep_by_cholesky(table.values, tolerance)
        return table, _within_rank(matrix_factor(table.values), keep, tolerance)
    table = read_table(data)
    rows = complete_rows(missing, data=table)
    values = table.values if rows is None else table.values[rows]
    centred = standardise(values, Rows.of(len(values))).unit
    keep = earliest_independent(centred, tolerance, len(centred) - 1)
    return table, _within_rank(centred, keep, tolerance)


def _within_rank(columns: np.ndarray, keep: np.ndarray, tolerance: float) -> np.ndarray:
    """A mask of independent columns: `keep` itself, unless later columns explain an earlier one.

    That happens among powers of one variable, say, and going from left to right would then keep
    fewer than the rank. A tolerance below `DEPENDENT` asks for nearly dependent columns to stay.
    """
    kept = np.flatnonzero(keep)
    if tolerance < DEPENDENT or len(best := independent_columns(columns[:, kept])) == len(kept):
        return keep
    of_all = independent_columns(columns) if tolerance <= _TOLERANCE else ()
    return np.isin(np.arange(len(keep)), max(kept[best], of_all, key=len))


def _keep_by_cholesky(matrix: np.ndarray, tolerance: float) -> np.ndarray:
    """Cholesky's method in the given order, passing over each column whose pivot has vanished.

    A pivot is 1 - r'b, with b the column's coefficients on those kept, so rounding in the matrix
    moves it by about eps (1 + b'b). A pivot within that noise has vanished too.
    """
    p, scale = len(matrix), deviations(matrix)
    inverse = np.zeros((p, p))  # the inverse of the kept columns' Cholesky factor
    kept: list[int] = []
    keep = np.zeros(p, dtype=bool)
    for j in np.flatnonzero(matrix.diagonal()).tolist():
        k = len(kept)
        along = inverse[:k, :k] @ (matrix[j, kept] / scale[kept] / scale[j])
        coefficients, pivot = along @ inverse[:k, :k], 1 - along @ along
        if pivot > max(tolerance, 16 * np.finfo(float).eps * (1 + coefficients @ coefficients)):
            inverse[k, : k + 1] = np.append(-coefficients, 1) / np.sqrt(pivot)
            kept.append(j)
    keep[kept] = True
    return keep


def _like(original: Any, matrix: np.ndarray, columns: Any) -> Any:
    """A square matrix in the kind of container that it came in."""
    if is_a(original, "pandas", "DataFrame"):
        return type(original)(matrix, index=list(columns), columns=list(columns))
    if is_a(original, "polars", "DataFrame"):
        return type(original)(matrix, schema=list(columns), orient="row")
    return matrix
