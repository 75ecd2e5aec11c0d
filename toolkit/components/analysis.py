"""Principal components of a table, or of its covariance matrix."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit import inputs
from toolkit.components.fitted import Fitted
from toolkit.components.result import PCA
from toolkit.inputs import Rows, Standardised, Table
from toolkit.inputs.rank import matrix_factor
from toolkit.tracebacks import public

_EPSILON = np.finfo(float).eps


@public
def pca(
    data: Any = None,
    *,
    cov: Any = None,
    scale: bool = False,
    sample_weight: Any = None,
    missing: str = "raise",
) -> PCA:
    """Principal components of `data`, centred, or of the covariance or correlation matrix `cov`.

    A complete table is decomposed directly, by its SVD, so small components keep the digits that
    forming the covariance matrix would lose. Variances divide by n - 1.

    Parameters
    ----------
    data : a table with a row for each observation.
    cov : a covariance or correlation matrix, in place of `data`.
    scale : give every variable unit variance first. Constant ones are then left out, with a
        warning.
    sample_weight : a weight for each row. Whole numbers count copies of their rows. Any others are
        relative, and give the unbiased variances of R's `cov.wt`. A row of weight zero has no say
        in the components, but gets its scores.
    missing : `"raise"`; `"drop"` to leave out the rows that have a gap; or `"pairwise"` to take
        each variance and each correlation from all the rows that have it. For its scores, a row's
        gaps are then estimated from its other values.

    Returns
    -------
    A `PCA`: eigenvalues, loadings and scores, with methods to choose the number of components,
    rotate them, score new rows and find outliers.

    Examples
    --------
    >>> pca(cov=[[2, 1], [1, 2]]).eigenvalues
    array([3., 1.])
    """
    scale = inputs.flag(scale, "scale")
    inputs.choice(missing, "missing", inputs.MISSING)
    if (data is None) == (cov is None):
        raise ValueError("Pass either data or cov=, and not both.")
    if cov is None:
        if len(shape := getattr(data, "shape", ())) == 2 and not hasattr(data, "compute"):
            inputs.limits.check_square(min(shape), "data")  # before the conversion to floats
        return _of_table(inputs.read_table(data), scale, sample_weight, missing)
    if missing != "raise" or sample_weight is not None:
        argument = "sample_weight" if missing == "raise" else "missing"
        raise ValueError(f"{argument}= applies to data, not to cov=. Leave it out.")
    table = inputs.read_matrix(cov)
    deviations = np.sqrt(table.values.diagonal())
    used, units = _units(table, deviations, scale, "cov")
    eigenvalues, vectors, rank = _eigen(table.values[np.ix_(used, used)] / units / units[:, None])
    fitted = Fitted(table.columns, table.named, used, units, deviations[used] / units)
    return PCA(eigenvalues, _loadings(vectors, table, used), None, rank, fitted)


def _of_table(table: Table, scale: bool, sample_weight: Any, missing: str) -> PCA:
    inputs.limits.check_square(min(table.values.shape), "data")
    rows = inputs.usable_rows(missing, sample_weight, data=table)
    if len(rows.kept) < 2:
        raise ValueError("data has 1 row that counts, and a variance needs at least 2.")
    values = _part(table.values, rows.kept)
    columns = inputs.standardise(values, rows)
    if rows.gaps:
        correlations = inputs.pairwise_correlations(values, rows, table.columns)
    used, units = _units(table, columns.deviations, scale, "data")
    spreads = columns.deviations[used] / units
    if rows.gaps:
        covariances = correlations[np.ix_(used, used)] * spreads * spreads[:, None]
        eigenvalues, vectors, rank = _eigen(covariances)
    else:
        eigenvalues, vectors, rank = _singular(columns, rows, used, spreads)
    loadings = _loadings(vectors, table, used)
    means = columns.means
    del columns, values  # each is as large as the table
    centred = _part(table.values.T, used).T - means[used]
    centred /= units
    scored = _scored(table, rows, sample_weight, missing)
    fitted = Fitted(
        table.columns, table.named, used, units, spreads, means, _part(centred, rows.kept), rows,
        fills=missing == "pairwise", scored=scored,
    )  # fmt: skip
    places = np.flatnonzero(scored)
    scores = fitted.project(_part(centred, places), eigenvalues, loadings.to_numpy())
    if not rows.gaps:  # along a component without variance, these rows have only rounding error
        scores[np.searchsorted(places, rows.kept), np.count_nonzero(eigenvalues) :] = 0
    index = _part(pd.RangeIndex(len(scored)) if table.index is None else table.index, places)
    frame = pd.DataFrame(scores, index, loadings.columns, copy=False)
    return PCA(eigenvalues, loadings, frame, rank, fitted)


def _part(whole: Any, places: np.ndarray) -> Any:
    """The rows at those sorted positions, without a copy if that is all of them."""
    return whole if len(places) == len(whole) else whole[places]


def _scored(table: Table, rows: Rows, sample_weight: Any, missing: str) -> np.ndarray:
    """A mask of the rows that count, and of those of weight zero that can be placed among them."""
    scored = np.zeros(len(table.values), dtype=bool)
    if (weights := inputs.read_weights(sample_weight, table)) is not None:
        finite = np.isfinite(table.values)
        placed = finite.all(axis=1)
        if missing == "pairwise":
            placed = finite.any(axis=1) & ~np.isinf(table.values).any(axis=1)
        scored = placed & (weights.values[:, 0] == 0)
    scored[rows.kept] = True
    return scored


def _singular(
    columns: Standardised, rows: Rows, used: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Eigenvalues, eigenvectors and rank from complete rows, scaled to the deviations `spreads`."""
    factor: Any = _part(columns.unit.T, used).T
    if len(factor) > len(used):
        factor = np.linalg.qr(factor, mode="r")
    _, lengths, right = np.linalg.svd(factor * spreads, full_matrices=False)
    # Rounding comes from the SVD, and from storing numbers that may be far larger than they vary.
    deviations = np.where(spreads > 0, columns.deviations[used], np.inf)
    stored = np.abs(right) @ (np.abs(columns.means[used]) / deviations * spreads)
    noise = _EPSILON * np.maximum(max(len(rows.kept), len(used)) * lengths[0], stored)
    lengths *= np.logical_and.accumulate(lengths > noise)
    if not lengths[0]:
        raise ValueError("The columns of data vary by no more than rounding error.")
    eigenvalues = np.pad(lengths**2, (0, len(used) - len(lengths)))
    return eigenvalues, right.T, len(inputs.independent_columns(factor))


def _eigen(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Eigenvalues, eigenvectors and rank from a covariance matrix."""
    values, vectors = np.linalg.eigh(covariances)
    values = values[::-1]
    vectors = vectors[:, ::-1]
    eigenvalues = np.where(values > len(values) * _EPSILON * values[0], values, 0.0)
    return eigenvalues, vectors, len(inputs.independent_columns(matrix_factor(covariances)))


def _units(
    table: Table, deviations: np.ndarray, scale: bool, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the columns to use, and what to divide each by."""
    if not deviations.any():
        raise ValueError(f"Every column of {name} is constant, so it has no components.")
    if not scale:
        return np.arange(len(deviations)), np.ones(len(deviations))
    if constant := [table.columns[j] for j in np.flatnonzero(deviations == 0)]:
        names = inputs.listing(constant)
        inputs.warn(f"Left out constant column {names} of {name}, which cannot be scaled.")
    used = np.flatnonzero(deviations)
    return used, deviations[used]


def _loadings(vectors: np.ndarray, table: Table, used: np.ndarray) -> pd.DataFrame:
    """The vectors, each with its largest entry positive: the first of those that tie in size."""
    sizes = np.abs(vectors)
    largest = (sizes > sizes.max(axis=0) - 1e-9).argmax(axis=0)
    signs = np.sign(vectors[largest, np.arange(vectors.shape[1])])
    names = [f"PC{k + 1}" for k in range(vectors.shape[1])]
    return pd.DataFrame(vectors * signs, [table.columns[j] for j in used], names)
