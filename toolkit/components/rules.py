"""Stopping rules: how many components to keep, judged by the eigenvalues alone."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri

from toolkit.inputs import choice, flag, number, whole
from toolkit.tracebacks import public

RULES = ("kaiser", "scree", "broken_stick", "variance", "sphericity")

_TIE = 1e-12  # shares of the total variance that differ by less count as equal


@public
def n_components(
    eigenvalues: ArrayLike,
    rule: str,
    *,
    n_rows: int | None = None,
    threshold: float = 0.995,
    alpha: float = 0.05,
) -> int:
    """How many components a stopping rule keeps.

    The rules keep

    - `"kaiser"`: the eigenvalues above their mean;
    - `"scree"`: those up to and including the largest change of slope, λ[j-1] - 2λ[j] + λ[j+1];
    - `"broken_stick"`: the leading run whose shares exceed those of a stick broken at random;
    - `"variance"`: the fewest whose share of the total reaches `threshold`;
    - `"sphericity"`: the fewest after which Bartlett's test no longer rejects that the rest are
      equal.

    `n_rows`, `threshold` and `alpha` are checked under every rule, so that one call suits them all.

    Parameters
    ----------
    eigenvalues : all those of a covariance or correlation matrix, in any order.
    rule : one of the five above.
    n_rows : the number of observations, which `"sphericity"` needs.
    threshold : for `"variance"`, a share between 0 and 1.
    alpha : for `"sphericity"`, the level of the test.

    Returns
    -------
    The number of leading components: at least one, and none whose eigenvalue is zero.

    Examples
    --------
    >>> n_components([2.4, 0.8, 0.7, 0.1], "variance", threshold=0.9)
    3
    """
    choice(rule, "rule", RULES)
    threshold = number(threshold, "threshold", 0, 1)
    alpha = number(alpha, "alpha", 0, 1)
    if n_rows is not None:
        whole(n_rows, "n_rows", 1)
    values = _descending(eigenvalues)
    shares = values / values.sum()
    if rule == "kaiser":
        kept = _leading(shares > shares.mean() + _TIE)
    elif rule == "scree":
        kept = _elbow(shares)
    elif rule == "broken_stick":
        kept = _leading(shares > broken_stick(len(shares)) + _TIE)
    elif rule == "variance":
        kept = _leading(shares.cumsum() < threshold - _TIE) + 1
    else:
        kept = _leading(sphericity_tests(values, n_rows, alpha=alpha)["rejected"].to_numpy())
    return int(np.clip(kept, 1, np.count_nonzero(values)))


def broken_stick(pieces: int) -> np.ndarray:
    """The expected lengths, longest first, of a unit stick broken at random into so many pieces."""
    return np.cumsum(1 / np.arange(pieces, 0, -1))[::-1] / pieces


def sphericity_tests(
    eigenvalues: ArrayLike, n_rows: int | None, *, alpha: float = 0.05, misprinted: bool = False
) -> pd.DataFrame:
    """Bartlett's tests that the eigenvalues after the first k are equal, one row for each k.

    Over the p non-zero eigenvalues, (n - k) [(p - k) ln(mean of the rest) - Σ ln λ] is set against
    χ² with (p - k - 1)(p - k + 2) / 2 degrees of freedom, for k = 0 to p - 2.

    `misprinted=True` puts Σ λ for Σ ln λ, as Merz and Pazzani's paper has it. That statistic is
    always negative, so it is of use only to explain their tables.
    """
    values = _descending(eigenvalues)
    values = values[values > 0]
    if n_rows is None:
        raise ValueError("the sphericity test needs n_rows=, the number of observations")
    n_rows = whole(n_rows, "n_rows", len(values))
    kept = np.arange(len(values) - 1)
    rest = len(values) - kept
    terms = values if flag(misprinted, "misprinted") else np.log(values)
    statistic = (n_rows - kept) * (rest * np.log(_tails(values) / rest) - _tails(terms))
    freedom = (rest - 1) * (rest + 2) // 2
    critical = chdtri(freedom, number(alpha, "alpha", 0, 1))
    columns = {
        "statistic": statistic,
        "degrees_of_freedom": freedom,
        "critical": critical,
        "p_value": chdtrc(freedom, np.maximum(statistic, 0)),
        "rejected": statistic > critical,
    }
    return pd.DataFrame(columns, index=pd.Index(kept, name="kept"))


def _descending(eigenvalues: ArrayLike) -> np.ndarray:
    """The eigenvalues, checked and sorted, with zero for those that are only rounding error."""
    try:
        values: np.ndarray = np.ma.filled(np.ma.asarray(eigenvalues, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"eigenvalues must be a list of numbers: {error}") from None
    if values.ndim != 1 or not values.size:
        raise ValueError(
            f"eigenvalues must be a list of one or more numbers, not of shape {values.shape}; "
            "for a table or a matrix, pass pca(...).eigenvalues"
        )
    if not np.isfinite(values).all():
        raise ValueError("eigenvalues hold a gap or an infinity")
    values = np.sort(values)[::-1]
    if values[0] <= 0 or values[-1] < -1e-8 * values[0]:
        raise ValueError(
            f"eigenvalues run from {values[-1]:.3g} to {values[0]:.3g}, but those of a covariance "
            "matrix are not negative, and at least one is positive"
        )
    return np.where(values > len(values) * np.finfo(float).eps * values[0], values, 0.0)


def _leading(passed: np.ndarray) -> int:
    """The length of the leading run of True."""
    return int(np.logical_and.accumulate(passed).sum())


def _elbow(shares: np.ndarray) -> int:
    """The first component with the largest second difference; the ends have none."""
    if len(shares) < 3:
        return 1
    bends = np.diff(shares, 2)
    return _leading(bends < bends.max() - _TIE) + 2


def _tails(terms: np.ndarray) -> np.ndarray:
    """The sum from each term to the end, for the tails of two or more terms."""
    return np.cumsum(terms[::-1])[:0:-1]
