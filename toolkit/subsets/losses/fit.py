"""The maximum-likelihood fit of one logistic or Poisson regression, with its standard errors."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from toolkit import inputs

MAX_STEPS = 200
CONVERGED = 1e-13  # of the null deviance: what a further Newton step would gain
LEAST_CURVATURE = 1e-4  # times its residual: a row that is fitted very badly would stall a step
ROUGH_INFLATION = 1e8  # variance inflation up to which cross-products give a step to 7 digits
SMALLEST_VARIANCE = 1e-30  # keeps the information matrix invertible when a fitted mean underflows


@dataclass(frozen=True, eq=False)
class Fit:
    """In the units of the data.

    Attributes:
        coefficients, std_errors: the intercept first, if there is one.
        null_deviance: that of the intercept alone or, without one, of a linear predictor of 0.
        separating: the columns along which the likelihood rises without end. If there are any, the
            deviance is its limit, and their coefficients and standard errors are merely large.
    """

    coefficients: np.ndarray
    std_errors: np.ndarray
    deviance: float
    null_deviance: float
    log_likelihood: float
    separating: tuple[int, ...]


def mean(predictor: np.ndarray, family: str) -> np.ndarray:
    """The probability or the rate for a linear predictor."""
    if family == "binomial":
        return np.asarray(special.expit(predictor))
    return np.asarray(np.exp(np.minimum(predictor, 700)))


def deviance(predictor: np.ndarray, y: np.ndarray, weights: np.ndarray, family: str) -> float:
    if family == "binomial":
        return float(2 * weights @ np.logaddexp(0, (1 - 2 * y) * predictor))
    # With d = log(mean / y), a row adds y (e^d - 1 - d), which keeps its digits for large counts.
    excess = np.minimum(predictor - np.log(np.where(y > 0, y, 1)), 300)
    return float(2 * weights @ np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(excess)))


def null_predictor(y: np.ndarray, weights: np.ndarray, family: str, intercept: bool) -> float:
    """The linear predictor of the model that has no columns."""
    if not intercept:
        return 0.0
    average = weights @ y / weights.sum()
    return float(special.logit(average) if family == "binomial" else np.log(average))


def standard_design(
    x: np.ndarray, weights: np.ndarray, intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns of mean square 1, centred if there is an intercept, with their means and scales."""
    shares = weights / weights.sum()
    means = shares @ x if intercept else np.zeros(x.shape[1])
    centred = x - means
    peaks = np.abs(centred).max(axis=0)  # so that tiny units do not vanish when squared
    peaks[peaks == 0] = 1
    scales = peaks * np.sqrt(shares @ np.square(centred / peaks))
    scales[scales == 0] = 1
    return centred / scales, means, scales


def fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray, family: str, intercept: bool) -> Fit:
    """Newton's method with step halving. The weights count copies of the rows, as in R's `glm`."""
    columns, means, scales = standard_design(x, weights, intercept)
    design = np.column_stack([np.ones(len(y)), columns]) if intercept else columns
    slopes = np.zeros(design.shape[1])
    slopes[: int(intercept)] = null_predictor(y, weights, family, intercept)
    null = current = deviance(design @ slopes, y, weights, family)
    for _ in range(MAX_STEPS):
        step, gain, _ = _newton_step(design, design @ slopes, y, weights, family, final=False)
        for length in 0.5 ** np.arange(60):
            trial = deviance(design @ (slopes + length * step), y, weights, family)
            if trial <= current + CONVERGED * null:
                slopes, current = slopes + length * step, trial
                break
        if gain <= CONVERGED * null:
            break
    step, _, root = _newton_step(design, design @ slopes, y, weights, family, final=True)
    # Where a maximum exists the steps vanish. Where none does, each moves some predictor by 1.
    diverging = np.abs(design @ step).max() > 0.1
    to_units = np.diag(np.r_[[1.0] * intercept, 1 / scales])
    if intercept:
        to_units[0, 1:] = -means / scales
    saturated = 0.0
    if family == "poisson":
        saturated = weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1))
    return Fit(
        to_units @ slopes,
        np.hypot.reduce(to_units @ root, axis=1, initial=0),
        current,
        null,
        float(saturated - current / 2),
        _separating(x, y, family, intercept, step[int(intercept) :]) if diverging else (),
    )


def warn_separated(names: Iterable[Hashable], family: str) -> None:
    what = "the classes of target" if family == "binomial" else "some counts of 0 from the rest"
    inputs.warn(
        f"Separation: column {inputs.listing(names, 40)} can separate {what}, so the likelihood "
        "has no maximum. The deviance is its limit, and is right, but the coefficients of those "
        "columns and their standard errors mean nothing. Exclude one, or choose a smaller subset."
    )


def _newton_step(
    design: np.ndarray,
    predictor: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    family: str,
    final: bool,
) -> tuple[np.ndarray, float, np.ndarray]:
    """The step, the fall in deviance that it promises, and a root of the inverse information."""
    if family == "binomial":
        signs = 2 * y - 1
        residuals = signs * special.expit(-signs * predictor)
        variances = special.expit(predictor) * special.expit(-predictor)
    else:
        variances = mean(predictor, family)
        residuals = y - variances
    if not final:
        variances = np.maximum(variances, LEAST_CURVATURE * np.abs(residuals))
    roots = np.sqrt(weights * np.maximum(variances, SMALLEST_VARIANCE))
    if not design.shape[1]:
        return np.empty(0), 0.0, np.empty((0, 0))
    weighted = design * roots[:, None]
    if final or (root := _rough_root(weighted)) is None:
        # A pseudo-inverse, since the columns of a subset can be dependent on the rows of one fold.
        root = linalg.pinv(np.linalg.qr(weighted, mode="r"), rtol=1e-14)
    scores = (weights * residuals) @ design @ root
    return root @ scores, float(scores @ scores), root


def _rough_root(weighted: np.ndarray) -> np.ndarray | None:
    """The inverse Cholesky factor of the cross-products, or None if they lose too many digits.

    It is several times as quick as a QR. Its rounding only bends a step, which the next corrects.
    """
    information = weighted.T @ weighted
    factor, failed = linalg.lapack.dpotrf(information)
    if failed:
        return None
    root = np.asarray(linalg.lapack.dtrtri(factor)[0])
    inflations = np.square(root * np.sqrt(information.diagonal())[:, None]).sum(axis=1)
    return root if inflations.max() < ROUGH_INFLATION else None


def _separating(
    x: np.ndarray, y: np.ndarray, family: str, intercept: bool, step: np.ndarray
) -> tuple[int, ...]:
    """The columns that separate on their own or, if none does, all whose coefficients diverge."""
    ones, zeros = x[y > 0], x[y == 0]
    alone = np.zeros(x.shape[1], bool)
    for sign in (1, -1):
        low = (sign * ones).min(axis=0, initial=np.inf)
        cut = low if intercept else 0
        split = ((sign * zeros).max(axis=0, initial=-np.inf) <= cut) & (cut <= low)
        level = (sign * ones).max(axis=0, initial=-np.inf) <= cut
        alone |= split if family == "binomial" else split & level
    alone &= np.ptp(x, axis=0) > 0
    chosen = alone if alone.any() else np.abs(step) > 1e-4 * np.abs(step).max(initial=0)
    return tuple(np.flatnonzero(chosen).tolist())
