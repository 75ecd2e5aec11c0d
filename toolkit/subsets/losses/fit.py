"""The maximum-likelihood fit of one logistic or Poisson regression, with its standard errors.

A binomial y is the share of successes, and its weight counts the trials.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from toolkit import inputs
from toolkit.subsets.losses.columns import robust_columns, standard_columns

MAX_STEPS = 200
CONVERGED = 1e-13  # what a further step would gain, over the root of deviance times null deviance
LEAST_CURVATURE = 1e-4  # times its residual: a row that is fitted very badly would stall a step
ROUGH_INFLATION = 1e8  # variance inflation up to which cross-products give a step to 7 digits
EXACT_INFLATION = 1e3  # and standard errors to 12
SMALLEST_DEVIATION = 1e-15  # keeps the information matrix invertible when a fitted mean underflows
SINGULAR = 1e-14  # a singular value of weighted columns of length 1 that is mere rounding
WEAK = 1e-6  # and one whose direction is left alone once the fit has converged
STIRLING = 1e4  # counts above this lose more digits in ln y! than Stirling's series does


class Outcomes(NamedTuple):
    """All of a likelihood but its columns."""

    y: np.ndarray
    weights: np.ndarray  # they count copies of the rows, as in R's `glm`
    family: str
    intercept: bool
    offset: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Fit:
    """In the units of the data.

    Attributes:
        coefficients: the intercept first, if there is one.
        root: times its own transpose, the inverse of their information.
        deviance: with the price of the slopes, if there is a ridge.
        null_deviance: that of the intercept and the offset alone.
        separating: the columns along which the likelihood rises without end. If there are any, the
            deviance is its limit, and their coefficients and standard errors are merely large.
    """

    coefficients: np.ndarray
    root: np.ndarray
    deviance: float
    null_deviance: float
    separating: tuple[int, ...]

    @property
    def std_errors(self) -> np.ndarray:
        return np.asarray(np.hypot.reduce(self.root, axis=1, initial=0))


def mean(predictor: np.ndarray, family: str) -> np.ndarray:
    """The probability or the rate for a linear predictor."""
    if family == "binomial":
        return np.asarray(special.expit(predictor))
    return np.asarray(np.exp(np.minimum(predictor, 700)))


def variance(predictor: np.ndarray, family: str) -> np.ndarray:
    """That of one trial, or of a count."""
    if family == "binomial":
        odds = np.exp(-np.abs(predictor))
        return np.asarray(odds / np.square(1 + odds))
    return mean(predictor, family)


def link(y: np.ndarray, family: str) -> np.ndarray:
    """The linear predictor that fits each y exactly, or 0 where that would be infinite."""
    if family == "binomial":
        return np.asarray(special.logit(np.where((y > 0) & (y < 1), y, 0.5)))
    return np.asarray(np.log(np.where(y > 0, y, 1)))


def deviance(predictor: np.ndarray, y: np.ndarray, weights: np.ndarray, family: str) -> float:
    """`predictor` has any offset in it. Rows are written in terms of its excess over the `link` of
    their y, which keeps the digits of large counts and of many trials."""
    if family == "poisson":
        excess = np.minimum(predictor - link(y, family), 300)
        return float(2 * weights @ np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(excess)))
    against = (1 - 2 * y) * predictor
    halves = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    if (mixed := (y > 0) & (y < 1)).any():
        excess = predictor[mixed] - special.logit(y[mixed])
        share = np.where(excess < 0, y[mixed], 1 - y[mixed])
        halves[mixed] = np.log1p(share * np.expm1(-np.abs(excess))) + share * np.abs(excess)
    return float(2 * weights @ halves)


def saturated_log_likelihood(counts: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
    """Of each row at its own mean: a Poisson count, or the successes out of `trials`."""
    if trials is not None:
        parts = [saturated_log_likelihood(part, None) for part in (counts, trials - counts, trials)]
        return np.asarray(parts[0] + parts[1] - parts[2])
    large = np.maximum(counts, STIRLING)
    series = -0.5 * np.log(2 * np.pi * large) - 1 / (12 * large)
    direct = special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)
    return np.where(counts > STIRLING, series, direct)


def null_intercept(outcomes: Outcomes) -> float:
    """That of the model that has no columns; 0 if there is no intercept."""
    y, weights, family, intercept, offset = outcomes
    if not intercept:
        return 0.0
    offset = np.broadcast_to(offset, y.shape)
    if family == "poisson":
        highest = offset.max()
        return float(np.log(weights @ y / (weights @ np.exp(offset - highest))) - highest)
    level = float(special.logit(weights @ y / weights.sum()))
    low, high = level - offset.max(), level - offset.min()
    while high - low > 1e-15 * max(abs(low), abs(high), 1):  # the mean residual falls as it rises
        middle = (low + high) / 2
        if weights @ (y - special.expit(middle + offset)) > 0:
            low = middle
        else:
            high = middle
    return float(low)


def shrinkage_of(ridge: float, outcomes: Outcomes, start: float) -> float:
    """The price of squared slopes on columns of mean square 1. `start` is the null intercept.

    On columns of length 1 it is the ridge times the mean variance of a row under the empty model.
    """
    predictor = np.broadcast_to(start + outcomes.offset, outcomes.y.shape)
    return ridge * float(outcomes.weights @ variance(predictor, outcomes.family))


def fit(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    family: str,
    intercept: bool,
    offset: np.ndarray | float = 0.0,
    ridge: float = 0.0,
) -> Fit:
    """The regression of y on the columns of x, by Newton's method."""
    outcomes = Outcomes(y, weights, family, intercept, offset)
    if ridge:
        columns = standard_columns(x, weights, intercept)
    else:
        columns = robust_columns(x, y, weights, family, intercept)
    design = np.column_stack([np.ones(len(y)), columns.values]) if intercept else columns.values
    start = null_intercept(outcomes)
    shrinkage = shrinkage_of(ridge, outcomes, start) if ridge else 0.0
    newton = Newton(design, outcomes, shrinkage, float(columns.remoteness.max(initial=1)))
    slopes, least, null = newton.minimise(start)
    last = newton.step(slopes)
    separating: tuple[int, ...] = ()
    if not ridge and newton.diverges(slopes, last):
        separating = _separating(x, y, family, intercept, last.change[int(intercept) :])
    to_units = np.diag(np.r_[[1.0] * intercept, 1 / columns.scales])
    if intercept:
        to_units[0, 1:] = -columns.centres / columns.scales
    root = newton.step(slopes, final=True).root
    return Fit(to_units @ slopes, to_units @ root, least, null, separating)


class Step(NamedTuple):
    change: np.ndarray  # in the coefficients
    gain: float  # the fall in deviance that it promises
    root: np.ndarray  # of the inverse information


@dataclass(frozen=True, eq=False)
class Newton:
    """Newton's method with step halving. `design` has the constant first, if there is one."""

    design: np.ndarray
    outcomes: Outcomes
    shrinkage: float = 0.0
    remoteness: float = 1.0  # the largest of the columns

    def minimise(self, start: float) -> tuple[np.ndarray, float, float]:
        """From the null intercept: the coefficients, their deviance, and the null deviance.

        A remote row hides what the others have to gain until its own variance is tiny, and each
        step divides that by e. So a fit that seems converged goes on for ln(remoteness) steps.
        """
        slopes = np.zeros(self.design.shape[1])
        slopes[: int(self.outcomes.intercept)] = start
        null = current = self.deviance(slopes)
        patience = math.ceil(math.log(self.remoteness))
        calm = 0  # steps in a row that gained nothing
        for _ in range(MAX_STEPS + 2 * patience):
            tolerance = CONVERGED * math.sqrt(null) * math.sqrt(max(current, min(null, 1)))
            step = self.step(slopes, cutoff=WEAK if calm else SINGULAR)
            for length in 0.5 ** np.arange(60):
                trial = slopes + length * step.change
                if (found := self.deviance(trial)) <= current + tolerance:
                    slopes = trial
                    current = found
                    break
            calm = calm + 1 if step.gain <= tolerance else 0
            if calm > patience:
                break
        return slopes, current, null

    def deviance(self, slopes: np.ndarray) -> float:
        """With the price of the slopes."""
        y, weights, family, intercept, _ = self.outcomes
        found = deviance(self._predictor(slopes), y, weights, family)
        if self.shrinkage:
            found += self.shrinkage * float(np.square(slopes[int(intercept) :]).sum())
        return max(found, 0.0)

    def step(self, slopes: np.ndarray, final: bool = False, cutoff: float = SINGULAR) -> Step:
        """A `final` one has the true information, to all the digits that standard errors need."""
        if not len(slopes):
            return Step(np.empty(0), 0.0, np.empty((0, 0)))
        y, weights, family, intercept, _ = self.outcomes
        predictor = self._predictor(slopes)
        variances = variance(predictor, family)
        if family == "binomial":
            residuals = y * special.expit(-predictor) - (1 - y) * special.expit(predictor)
        else:
            residuals = y - variances
        if not final:
            variances = np.maximum(variances, LEAST_CURVATURE * np.abs(residuals))
        deviations = np.maximum(np.sqrt(variances), SMALLEST_DEVIATION / self.remoteness)
        weighted = self.design * (np.sqrt(weights) * deviations)[:, None]
        gradient = (weights * residuals) @ self.design
        if self.shrinkage:
            priced = np.eye(len(slopes))[int(intercept) :]
            weighted = np.vstack([weighted, math.sqrt(self.shrinkage) * priced])
            gradient -= self.shrinkage * (priced @ slopes) @ priced
        root = _rough_root(weighted, EXACT_INFLATION if final else ROUGH_INFLATION)
        if root is None:
            root = _exact_root(weighted, cutoff)
        scores = gradient @ root
        return Step(root @ scores, float(scores @ scores), root)

    def diverges(self, slopes: np.ndarray, last: Step) -> bool:
        """Where a maximum exists the steps vanish. Where none does, each moves by 1 or more the
        predictors of some rows, which alone inform that direction: their leverages sum to 1."""
        moved = np.abs(self.design @ last.change) > 0.1
        variances = variance(self._predictor(slopes)[moved], self.outcomes.family)
        roots = np.sqrt(self.outcomes.weights[moved] * variances)
        return bool(np.square(self.design[moved] * roots[:, None] @ last.root).sum() > 0.5)

    def _predictor(self, slopes: np.ndarray) -> np.ndarray:
        return np.asarray(self.design @ slopes + self.outcomes.offset)


def warn_separated(names: Iterable[Hashable], family: str) -> None:
    what = "the classes of target" if family == "binomial" else "some counts of 0 from the rest"
    inputs.warn(
        f"Separation: column {inputs.listing(names, 40)} can separate {what}, so the likelihood "
        "has no maximum. The deviance is its limit, and is right, but the coefficients of those "
        "columns and their standard errors mean nothing. Exclude one, or choose a smaller subset."
    )


def _exact_root(weighted: np.ndarray, cutoff: float) -> np.ndarray:
    """A pseudo-inverse, since the columns of a subset can be dependent on the rows of one fold."""
    triangle = np.linalg.qr(weighted, mode="r")
    lengths = np.hypot.reduce(triangle, axis=0, initial=0)
    lengths[lengths == 0] = 1
    return np.asarray(linalg.pinv(triangle / lengths, rtol=cutoff) / lengths[:, None])


def _rough_root(weighted: np.ndarray, largest_inflation: float) -> np.ndarray | None:
    """The inverse Cholesky factor of the cross-products, or None if they lose too many digits.

    It is several times as quick as a QR. Its rounding only bends a step, which the next corrects.
    """
    information = weighted.T @ weighted
    factor, failed = linalg.lapack.dpotrf(information)
    if failed:
        return None
    root = np.asarray(linalg.lapack.dtrtri(factor)[0])
    inflations = np.square(root * np.sqrt(information.diagonal())[:, None]).sum(axis=1)
    return root if inflations.max() < largest_inflation else None


def _separating(
    x: np.ndarray, y: np.ndarray, family: str, intercept: bool, step: np.ndarray
) -> tuple[int, ...]:
    """The columns that separate on their own or, if none does, all whose coefficients diverge."""
    ones = x[y > 0]
    zeros = x[y < 1 if family == "binomial" else y == 0]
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
