"""Outlying rows: far out along the kept components (T²), or far from their space (Q).

The components lean towards the rows that they were fitted on. Those rows have a smaller Q than new
ones, and a T² of another distribution, so each kind of row has limits of its own.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from toolkit.components.fitted import filled
from toolkit.inputs import DEPENDENT, Rows
from toolkit.inputs.folds import dealt

if TYPE_CHECKING:
    from toolkit.components.result import PCA

_FOLDS = 20  # many, so that a fit without one fold is much like the whole fit
_SPARE_ROWS = 5  # rows beyond the components, without which a held-out T² has no mean


class Limits(NamedTuple):
    """What a normal row's T² and Q each stay under, with a given probability."""

    t2: float
    q: float


def outliers(fit: "PCA", values: np.ndarray, count: int, level: float) -> pd.DataFrame:
    """The table of `PCA.outliers`, for rows that are centred and divided as the fitted ones."""
    fitted = fit._fitted
    assert fitted.values is not None
    assert fitted.rows is not None
    n = _effective_rows(fitted.rows)
    if min(n, len(fitted.values)) < count + _SPARE_ROWS:
        raise ValueError(
            f"Limits for n_components={count} need a fit on at least {count + _SPARE_ROWS} rows, "
            f"and this one has the weight of {min(n, len(fitted.values)):.0f}. Keep fewer "
            "components, or fit on more rows."
        )
    axes = fit.loadings.to_numpy()[:, :count]
    complete = _completed(fit, values)
    scores = complete @ axes
    t2 = (scores**2 / fit.eigenvalues[:count]).sum(axis=1)
    q = np.square(complete - scores @ axes.T).sum(axis=1)
    if count == len(axes):
        q[:] = 0

    # T² and Q of a normal row are independent, so it passes both with the product of the chances.
    has_residual = fit.eigenvalues[count:].any()
    each = np.sqrt(level) if has_residual else level
    own = np.isin(_fingerprints(values), _fingerprints(fitted.values))
    limits = np.tile(_fitted_limits(fit.eigenvalues, count, n, each), (len(values), 1))
    if not own.all():
        limits[~own] = _new_limits(fit, count, n, each)
    if not has_residual:  # any Q beyond rounding breaks a relation that all the fitted rows keep
        limits[:, 1] = DEPENDENT * fit.eigenvalues.sum()
    t2_limit, q_limit = limits.T
    outlier = (t2 > t2_limit) | (q > q_limit)
    table = pd.DataFrame({"t2": t2, "q": q, "outlier": outlier})
    return table.assign(t2_limit=t2_limit, q_limit=q_limit, fitted=own)


def _effective_rows(rows: Rows) -> float:
    """The number of observations; under relative weights, Kish's (Σw)² / Σw²."""
    return rows.count if rows.copies else rows.count**2 / float(rows.weights @ rows.weights)


def _completed(fit: "PCA", values: np.ndarray) -> np.ndarray:
    if not np.isnan(values).any():
        return values
    factor = fit.loadings.to_numpy() * np.sqrt(fit.eigenvalues[: fit.loadings.shape[1]])
    return filled(values, factor, fit._fitted.ridge)


def _fingerprints(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()


def _fitted_limits(eigenvalues: np.ndarray, count: int, n: float, level: float) -> Limits:
    """Limits for the rows of the fit.

    Given the covariance matrix, a normal row's squared scores are (n - 1)² / n times λ u², where u
    is a random direction in n - 1 dimensions. So T² is a multiple of a beta variable. Q is a
    multiple of Σ λ u² over the other components, and gets the gamma curve with its three moments.
    """
    dimensions = n - 1
    factor = dimensions**2 / n
    t2 = factor * stats.beta.ppf(level, count / 2, (dimensions - count) / 2)
    total = eigenvalues[count:].sum()
    if not total:
        return Limits(t2, 0.0)
    shares = eigenvalues[count:][eigenvalues[count:] > 0] / total
    mean = 1 / dimensions
    # Each dimension without a residual component has the share 0.
    deviations = np.append(shares, 0) - mean
    repeats = np.append(np.ones(len(shares)), max(dimensions - len(shares), count))
    variance = 2 * (repeats @ deviations**2) / (dimensions * (dimensions + 2))
    third = 8 * (repeats @ deviations**3) / (dimensions * (dimensions + 2) * (dimensions + 4))
    quantile = stats.pearson3.ppf(level, third / variance**1.5, mean, np.sqrt(variance))
    return Limits(t2, factor * total * quantile)


def _new_limits(fit: "PCA", count: int, n: float, level: float) -> Limits:
    """Limits for rows that the fit has not seen, sized by rows that were held out of it.

    If the components were known, T² would be a multiple of an F variable. They were chosen for
    their variance in the sample, so that multiple is corrected by the held-out rows' mean T².
    """
    mean_t2, residuals = _held_out(fit, count)
    trained = max(n * (1 - 1 / min(_FOLDS, n)), count + 3)
    expected_t2 = count * (trained**2 - 1) / (trained * (trained - count - 2))
    t2 = count * (n**2 - 1) / (n * (n - count)) * stats.f.ppf(level, count, n - count)
    t2 *= mean_t2 / expected_t2
    if not fit.eigenvalues[count:].any():
        return Limits(t2, 0.0)
    variances = np.linalg.svd(residuals, compute_uv=False) ** 2
    return Limits(t2, _q_limit(variances, residuals.shape[1] - count, n - 1, level))


def _q_limit(variances: np.ndarray, dimensions: int, freedom: float, level: float) -> float:
    """The limit of Q = Σ θ χ²₁, from the sample `variances` along the residuals' own axes.

    Q gets the shifted χ² that has its three moments, which are set by Σθ, Σθ² and Σθ³. An F takes
    the place of the χ², since they are estimates.
    """
    shares = variances / variances.sum()
    # Sample variances spread more than true ones. These estimates are unbiased for normal rows.
    m = freedom
    squares = np.sum(shares**2)
    second = m**2 / ((m - 1) * (m + 2)) * (squares - 1 / m)
    third = np.sum(shares**3) - 3 * squares / m + 2 / m**2
    third *= m**4 / ((m - 1) * (m - 2) * (m + 2) * (m + 4))
    second = np.clip(second, 1 / dimensions, 1)
    third = np.clip(third, second**2, second**1.5)
    degrees = second**3 / third**2
    excess = stats.f.ppf(level, degrees, degrees * freedom) - 1
    return float(variances.sum() * (1 + np.sqrt(second * degrees) * excess))


def _held_out(fit: "PCA", count: int) -> tuple[float, np.ndarray]:
    """The mean T² of rows under a fit without their fold, and a factor of their residuals' scatter.

    Each fold is first reduced to a triangular factor of its weighted rows, after a column of ones.
    """
    fitted = fit._fitted
    assert fitted.values is not None
    assert fitted.rows is not None
    rows = fitted.rows
    values = _completed(fit, fitted.values)
    weighted = np.column_stack([np.ones(len(values)), values]) * np.sqrt(rows.weights)[:, None]
    tests = dealt(len(values), min(_FOLDS, len(values)), seed=0).tests()
    folds = [_triangle(weighted[test]) for test in tests]
    t2 = 0.0
    residuals = []
    for k, fold in enumerate(folds):
        others = _triangle(np.vstack(folds[:k] + folds[k + 1 :]))
        weight = others[0, 0] ** 2
        train = others[1:, 1:] / np.sqrt(weight - rows.count + rows.divisor())
        test = fold[:, 1:] - np.outer(fold[:, 0], others[0, 1:] / others[0, 0])
        if fitted.scaled:
            spreads = np.linalg.norm(train, axis=0)
            spreads[spreads**2 < DEPENDENT] = 1  # it varies only in this fold
            train /= spreads
            test /= spreads
        _, deviations, axes = np.linalg.svd(train, full_matrices=False)
        scores = test @ axes[:count].T
        # Likewise a component that varies only in this fold keeps its variance in the whole fit.
        whole = fit.eigenvalues[:count]
        variances = deviations[:count] ** 2
        t2 += np.sum(scores**2 / np.where(variances > DEPENDENT * whole, variances, whole))
        residuals.append(test - scores @ axes[:count])
    return t2 / rows.count, np.vstack(residuals) / np.sqrt(rows.count)


def _triangle(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(rows, mode="r"))
