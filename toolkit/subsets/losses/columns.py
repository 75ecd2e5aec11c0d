"""The columns of a logistic or Poisson regression, in units in which a fit keeps its digits.

A cell of 9,999,999,999 in a column of ordinary numbers need not spoil a likelihood: its row can be
fitted perfectly, and the other rows then decide the slope. Such a column is *remote*. Centred at
its mean it would lose those other rows to rounding, so it is centred among them.
"""

from typing import NamedTuple

import numpy as np

ORDINARY_RANGE = 1e4  # typical deviations from the centre, beyond which a column is remote
SCREENED_ROWS = 256
SAME_VALUE = 1e-13  # values that differ by less than this share of their size differ by rounding


class Columns(NamedTuple):
    """`values` is (x - centres) / scales."""

    values: np.ndarray
    centres: np.ndarray  # 0 without an intercept
    scales: np.ndarray  # the weighted root mean squares about the means
    remoteness: np.ndarray  # the range in units of ORDINARY_RANGE, or 1 for an ordinary column


def standard_columns(x: np.ndarray, weights: np.ndarray, intercept: bool) -> Columns:
    """Columns of mean square 1, centred if there is an intercept. A ridge is defined on these."""
    shares = weights / weights.sum()
    means = shares @ x if intercept else np.zeros(x.shape[1])
    values = x - means
    # Dividing by the peaks first keeps tiny units from vanishing when they are squared.
    peaks = np.maximum(values.max(axis=0), -values.min(axis=0))
    peaks[peaks == 0] = 1
    values /= peaks
    roots = np.sqrt(np.einsum("i,ij,ij->j", shares, values, values))
    roots[roots == 0] = 1
    values /= roots
    return Columns(values, means, peaks * roots, np.ones(len(roots)))


def robust_columns(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, family: str, intercept: bool
) -> Columns:
    """`standard_columns`, but for the centres of the remote ones."""
    found = standard_columns(x, weights, intercept)
    for j, (centre, remoteness) in remote_columns(x, y, family, intercept).items():
        found.centres[j] = centre
        found.remoteness[j] = remoteness
        found.values[:, j] = (x[:, j] - centre) / found.scales[j]
    return found


def remote_columns(
    x: np.ndarray, y: np.ndarray, family: str, intercept: bool
) -> dict[int, tuple[float, float]]:
    """The centre and the remoteness of each column that is remote, by its position.

    Quartiles are those of the distinct values, since most rows may hold one code for a gap.
    """
    found = {}
    doubtful = np.flatnonzero(~_plainly_ordinary(x, intercept))
    for j in doubtful[_has_pure_end(x[:, doubtful], y, family)].tolist():
        values = np.unique(x[:, j])
        last = len(values) - 1
        median = values[last // 2]
        distances = np.abs(values[[last // 4, last - last // 4]] - median)
        typical = distances[distances > SAME_VALUE * abs(median)].min(initial=np.inf)
        if not intercept:
            typical = max(typical, abs(median))
        centre = float(median) if intercept else 0.0
        remoteness = float(np.abs(values[[0, last]] - centre).max()) / float(typical)
        if remoteness > ORDINARY_RANGE:
            found[j] = centre, min(remoteness / ORDINARY_RANGE, 1e150)
    return found


def _plainly_ordinary(x: np.ndarray, intercept: bool) -> np.ndarray:
    """The quick test: the quartiles of some of a column's rows are far apart, for its range."""
    some = np.sort(x[:: -(-len(x) // SCREENED_ROWS)], axis=0)
    last = len(some) - 1
    typical = np.diff(some[[last // 4, last // 2, last - last // 4]], axis=0).min(axis=0)
    low, high = x.min(axis=0), x.max(axis=0)
    reach = high - low if intercept else np.maximum(high, -low)
    return np.asarray(typical > 10 * reach / ORDINARY_RANGE)


def _has_pure_end(x: np.ndarray, y: np.ndarray, family: str) -> np.ndarray:
    """Whether all the rows in the first or the last quarter of a column's range have a y of 0, or
    all have a binomial y of 1. Otherwise a steep slope would fit some of them very badly."""
    low, high = x.min(axis=0), x.max(axis=0)
    quarter = (high - low) / 4
    pure = np.zeros(x.shape[1], bool)
    for others in (y > 0, y < 1) if family == "binomial" else (y > 0,):
        pure |= x.max(axis=0, where=others[:, None], initial=-np.inf) < high - quarter
        pure |= x.min(axis=0, where=others[:, None], initial=np.inf) > low + quarter
    return pure
