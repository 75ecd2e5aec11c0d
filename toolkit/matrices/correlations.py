"""Three correlations between two tables with the same rows."""

from typing import Any

import numpy as np

from toolkit.inputs import complete_rows, flag, read_columns
from toolkit.inputs.slips import check_counters
from toolkit.inputs.target import paired
from toolkit.tracebacks import public


@public
def r1(a: Any, b: Any, *, center: bool = True, missing: str = "raise") -> float:
    """The matrix correlation tr(A'B) / sqrt(tr(A'A) tr(B'B)) of two tables of one shape.

    Columns are centred unless `center=False`, and never scaled. They pair by name if both tables
    have the same names, and otherwise by position. For two vectors this is Pearson's correlation.

    Parameters
    ----------
    a, b : two tables, or vectors, with the same rows.
    center : whether the mean of each column is taken off first.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    A number from -1 to 1.

    Examples
    --------
    >>> round(r1([1, 2, 3, 4], [10, 30, 20, 40]), 6)
    0.8
    """
    x, y = _prepared(a, b, center, missing)
    if x.shape != y.shape:
        raise ValueError(
            f"r1 pairs the columns of a and b, but they have {x.shape[1]} and {y.shape[1]}. "
            "rv and gcd compare tables of different widths."
        )
    return float(np.clip(np.vdot(x, y) / np.linalg.norm(x) / np.linalg.norm(y), -1, 1))


@public
def rv(a: Any, b: Any, *, center: bool = True, missing: str = "raise") -> float:
    """Escoufier's RV coefficient, r1 of AA' and BB': do the rows lie in the same pattern?

    It ignores rotations of either table. Columns are centred unless `center=False`, and never
    scaled, so standardise those in different units first.

    Parameters
    ----------
    a, b : two tables, or vectors, with the same rows.
    center : whether the mean of each column is taken off first.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    A number from 0 to 1.

    Examples
    --------
    >>> round(rv([1, 2, 3, 4], [10, 30, 20, 40]), 6)
    0.64
    """
    x, y = (_narrowed(side) for side in _prepared(a, b, center, missing))
    norm = np.linalg.norm
    return float(min(norm(x.T @ y) ** 2 / norm(x.T @ x) / norm(y.T @ y), 1))


@public
def gcd(a: Any, b: Any, *, center: bool = True, missing: str = "raise") -> float:
    """Yanai's generalised coefficient of determination: do the columns span the same space?

    It is r1 of the two orthogonal projectors, so units and redundant columns do not matter.
    Columns are centred unless `center=False`.

    Parameters
    ----------
    a, b : two tables, or vectors, with the same rows.
    center : whether the mean of each column is taken off first.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    A number from 0 to 1.

    Examples
    --------
    >>> round(gcd([[1, 0], [0, 1], [2, 2], [0, 0]], [1, 1, 4, 0]) ** 2, 6)
    0.5
    """
    x, y = (_basis(side) for side in _prepared(a, b, center, missing))
    return float(min(np.linalg.norm(x.T @ y) ** 2 / np.sqrt(x.shape[1] * y.shape[1]), 1))


def _prepared(a: Any, b: Any, center: bool, missing: str) -> list[np.ndarray]:
    """Both tables on their complete rows, centred, with a largest entry of 1."""
    center = flag(center, "center")
    first = read_columns(a, "a")
    second = paired(read_columns(b, "b"), first, "b")
    rows = complete_rows(missing, a=first, b=second)
    for name, table in ("a", first), ("b", second):
        if len(table.columns) > 1:  # a lone 1, 2, 3, ... is a trend to correlate with
            check_counters(table, name)
    sides = {"a": first.values, "b": second.values}
    if first.named and second.named and set(first.columns) == set(second.columns):
        places = {label: j for j, label in enumerate(second.columns)}
        sides["b"] = second.values[:, [places[label] for label in first.columns]]
    for name, values in sides.items():
        values = values if rows is None else values[rows]
        if center:
            values = values - values[0]  # exactly zero for a constant
            values -= values.mean(axis=0)
        if not values.any():
            raise ValueError(f"{name} is constant, so it has no correlation with anything.")
        sides[name] = values / np.abs(values).max()
    return list(sides.values())


def _narrowed(x: np.ndarray) -> np.ndarray:
    """A table with the same XX' and no more columns than rows."""
    return np.transpose(np.linalg.qr(x.T, mode="r")) if x.shape[1] > len(x) else x


def _basis(x: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span those of x."""
    sizes = np.abs(x).max(axis=0)
    vectors, values, _ = np.linalg.svd(x[:, sizes > 0] / sizes[sizes > 0], full_matrices=False)
    # Centring data with a large mean leaves more noise than the usual few units of rounding.
    return vectors[:, values > 1e-10 * values[0]]
