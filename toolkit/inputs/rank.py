"""The one notion of rank.

Columns are independent if each keeps more than the share `DEPENDENT` of its variance, given the
others. The rank of a table is the number of columns in its largest independent set.

For columns of length 1 with the triangular factor R, that share is 1 / v, where the column's
variance inflation v is the sum of squares of its row of inv(R).
"""

from collections.abc import Hashable, Iterable

import numpy as np

from toolkit.inputs.matrix import deviations
from toolkit.inputs.messages import listing, warn

DEPENDENT = 1e-13
"""Rounding leaves a share of about 1e-16 in cross-products, so smaller ones are mostly noise."""


def independent_columns(columns: np.ndarray) -> np.ndarray:
    """The sorted positions of as large an independent set as a greedy choice finds.

    The columns may be in any units, and must be centred already if the job centres them. Any
    matrix with their cross-products will do, such as their triangular factor.

    They are taken in the order of a pivoted QR, each time the one of which most is left. Where
    many shares lie close to `DEPENDENT`, a set that is a little larger can exist.

    >>> independent_columns(np.array([[1, 0, 2, 0], [0, 0, 0, 1e-30]]))
    array([0, 3])
    """
    from scipy.linalg import qr, solve_triangular

    peaks = np.abs(columns).max(axis=0, initial=0)
    varying = np.flatnonzero(peaks)
    unit = columns[:, varying] / peaks[varying]
    unit /= np.linalg.norm(unit, axis=0)
    if not len(varying) or _plainly_independent(unit):
        return varying
    if len(varying) > 4 * len(unit):  # pivoting is slow, and the first few often span the rest
        first = independent_columns(unit[:, : 2 * len(unit)])
        outside = np.linalg.qr(unit[:, first], mode="complete")[0][:, len(first) :]
        if np.square(outside.T @ unit).sum(axis=0).max() < 1e-6 * DEPENDENT:
            return varying[first]
    if len(unit) > len(varying):
        unit = np.linalg.qr(unit, mode="r")
    unit[:, 0] *= 1 + 1e-12  # all tie for the first pivot, and rounding should not decide
    triangle, order = qr(unit, mode="r", pivoting=True, check_finite=False)
    most = int(np.count_nonzero(triangle.diagonal() ** 2 > DEPENDENT))
    inverse = solve_triangular(triangle[:most, :most], np.eye(most), check_finite=False)
    # Column m of these running sums holds the inflations within the first m + 1 columns.
    inflations = np.cumsum(inverse**2, axis=1)
    count = int(np.count_nonzero(inflations.max(axis=0) * DEPENDENT < 1))
    if count < most and _can_grow(triangle[:most], inverse[:count, :count], order):
        count += 1
    return np.sort(varying[order[:count]])


def earliest_independent(unit: np.ndarray, tolerance: float, most: int) -> np.ndarray:
    """A mask of up to `most` columns, each with more than `tolerance` left by those before it.

    The columns have length 1 or 0. Gram-Schmidt is run twice over, which keeps the basis orthogonal
    however collinear the data.
    """
    basis = np.empty((min(unit.shape), len(unit)))
    keep = np.zeros(unit.shape[1], dtype=bool)
    rank = 0
    for j in range(len(keep)):
        if rank == min(most, len(basis)):
            break
        column = unit[:, j].copy()
        for _ in range(2):
            column -= (basis[:rank] @ column) @ basis[:rank]
        if column @ column > tolerance:
            basis[rank] = column / np.linalg.norm(column)
            keep[j] = True
            rank += 1
    return keep


def _can_grow(triangle: np.ndarray, inverse: np.ndarray, order: np.ndarray) -> bool:
    """Whether a column outside the leading set can join it. If so, it becomes next in `order`.

    A column with the coefficients b on the set, and the share d left, raises the set's inflations
    by b² / d.
    """
    count = len(inverse)
    left = np.square(triangle[count:, count:]).sum(axis=0)
    raised = np.square(inverse @ triangle[:count, count:]) / np.maximum(left, DEPENDENT)
    worst = (np.square(inverse).sum(axis=1)[:, None] + raised).max(axis=0)
    fits = np.flatnonzero((left > DEPENDENT) & (worst * DEPENDENT < 1))
    if len(fits):
        order[count] = order[count + fits[0]]
    return bool(len(fits))


def _plainly_independent(unit: np.ndarray) -> bool:
    """The quick test, on cross-products. It cannot see shares as small as `DEPENDENT`."""
    if unit.shape[1] > len(unit):
        return False
    try:
        np.linalg.cholesky(unit.T @ unit - 1e-9 * np.eye(unit.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def matrix_factor(cov: np.ndarray) -> np.ndarray:
    """Columns whose cross-products are the correlations of `cov`; 0 for a constant.

    It is a pivoted Cholesky factor, without the rows that hold only dependent remainders.
    """
    from scipy.linalg import lapack

    scale = deviations(cov)
    triangle, order, count, _ = lapack.dpstrf(cov / scale / scale[:, None], tol=DEPENDENT)
    return np.triu(triangle[:count])[:, np.argsort(order)]


def warn_of_dependence(barred: Iterable[Hashable], name: str) -> None:
    """Tell the user that these columns of `name` were not used, if there are any."""
    if labels := list(barred):
        warn(
            f"Column {listing(labels)} of {name} was taken as dependent and adds nothing: with it, "
            f"a column keeps at most {DEPENDENT:g} of its variance given the others. If these are "
            "powers or products, centre the variables before forming them."
        )
