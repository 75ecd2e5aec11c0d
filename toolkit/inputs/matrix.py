"""Reading a covariance or correlation matrix."""

from typing import Any

import numpy as np

from toolkit.inputs.conversion import convert, is_default_index
from toolkit.inputs.limits import check_square
from toolkit.inputs.messages import listing, shown
from toolkit.inputs.reading import checked
from toolkit.inputs.table import Table

# Mirror entries may differ by this much on the correlation scale, as they do in float32.
ASYMMETRY = 1e-6
# An eigenvalue of the correlations counts as zero down to minus this, times the number of columns.
NEGATIVITY = 1e-11


def read_matrix(cov: Any, name: str = "cov") -> Table:
    """A finite, exactly symmetric, positive semidefinite matrix. It may be singular."""
    table = read_symmetric(cov, name)
    check_variances(table, name)
    if not is_semidefinite(table.values):
        raise ValueError(
            f"{name} is not positive semidefinite: {_smallest_eigenvalue(table.values)}. No data "
            "has such a matrix; rounding, pairwise deletion or a typing error can cause it. "
            f"toolkit.nearest_correlation({name}) gives the nearest valid one."
        )
    return table


def read_symmetric(matrix: Any, name: str) -> Table:
    """A finite, exactly symmetric matrix, with rows in the order of its columns."""
    table = checked(convert(matrix, name, check_square, vector=False), name)
    rows, columns = table.values.shape
    if rows != columns:
        hint = "A table of observations goes in data=."
        if columns == rows + 1:
            hint = "If its first column labels the rows, read the file with index_col=0."
        raise ValueError(
            f"{name} must be square, but has {rows:,} rows and {columns:,} columns. {hint}"
        )
    values = _rows_as_columns(table)
    table = Table(values, table.columns, table.named)
    if not (np.isfinite(values).all() and np.array_equal(values, values.T)):
        _check_triangles(table, name)
        _check_finite(table, name)
        _check_mirror(table, name)
        return Table((values + values.T) / 2, table.columns, table.named)
    return table


def check_variances(table: Table, name: str) -> None:
    """Refuse a diagonal that cannot hold variances."""
    variances = table.values.diagonal()
    for j in np.flatnonzero(variances <= 0):
        if variances[j] < 0:
            raise ValueError(
                f"{name} is not positive semidefinite: the variance of column "
                f"{shown(table.columns[j])} is negative, {variances[j]:g}."
            )
        if table.values[j].any():
            raise ValueError(
                f"{name} is not positive semidefinite: column {shown(table.columns[j])} has "
                "variance 0, yet covaries with others. Fill in the diagonal (1 for correlations)."
            )


def is_semidefinite(matrix: np.ndarray) -> bool:
    """By one Cholesky factorisation, with each variance raised by the same tiny share."""
    shifted = matrix.copy()
    variances = matrix.diagonal()
    np.fill_diagonal(shifted, np.where(variances, variances * (1 + NEGATIVITY * len(matrix)), 1))
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def deviations(matrix: np.ndarray) -> np.ndarray:
    """What to divide by to reach the correlation scale: 1 for a constant."""
    roots = np.sqrt(np.abs(matrix.diagonal()))
    return np.where(roots > 0, roots, 1.0)


def _smallest_eigenvalue(matrix: np.ndarray) -> str:
    smallest = np.linalg.eigvalsh(matrix)[0]
    if smallest < -NEGATIVITY * matrix.diagonal().max():
        return f"its smallest eigenvalue is {smallest:.3g}"
    scale = deviations(matrix)  # columns in large units drown it in rounding
    smallest = np.linalg.eigvalsh(matrix / scale / scale[:, None])[0]
    return f"the smallest eigenvalue of its correlations is {smallest:.3g}"


def _rows_as_columns(table: Table) -> np.ndarray:
    if table.index is None or is_default_index(table.index):
        return table.values
    rows = {label: i for i, label in enumerate(table.index.tolist())}
    if tuple(rows) == table.columns or rows.keys() != set(table.columns):
        return table.values
    return table.values[[rows[label] for label in table.columns]]


def _check_triangles(table: Table, name: str) -> None:
    filled = np.nan_to_num(table.values) != 0
    lower, upper = np.tril(filled, -1).any(), np.triu(filled, 1).any()
    if lower != upper:
        side = "lower" if lower else "upper"
        raise ValueError(
            f"{name} is not symmetric: only its {side} triangle is filled in. Mirror it: with "
            f"m = numpy.nan_to_num({name}), pass m + m.T - numpy.diag(m.diagonal())."
        )


def _check_finite(table: Table, name: str) -> None:
    counts = np.count_nonzero(~np.isfinite(table.values), axis=0)
    if counts.any():
        worst = [table.columns[j] for j in np.flatnonzero(counts == counts.max())]
        raise ValueError(
            f"{name} has missing values (NaN) or infinities: {counts.sum():,} in all, most in "
            f"column {listing(worst)}. A constant column has no correlations: leave it out."
        )


def _check_mirror(table: Table, name: str) -> None:
    values, scale = table.values, deviations(table.values)
    difference = np.abs(values - values.T) / scale / scale[:, None]
    i, j = np.unravel_index(difference.argmax(), difference.shape)
    if difference[i, j] > ASYMMETRY:
        a, b = shown(table.columns[i]), shown(table.columns[j])
        raise ValueError(
            f"{name} is not symmetric: entry ({a}, {b}) is {values[i, j]:.8g}, but ({b}, {a}) is "
            f"{values[j, i]:.8g}. Mend it; or, if this is a table of observations, use data=."
        )
