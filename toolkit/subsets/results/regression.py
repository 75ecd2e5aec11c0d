"""Least squares from a table's moments, and the usual measures for choosing a regression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import DEPENDENT, VANISHED
from toolkit.subsets.problem.moments import Moments
from toolkit.subsets.problem.problem import Problem


@dataclass(frozen=True)
class Regression:
    """A fit as numbers, where the moments of the table cannot give it.

    That is every maximum-likelihood fit, and the least-squares fits of a file of format 1. The
    slopes are in the units of the data, and a measure that is not defined is NaN.
    """

    slopes: tuple[float, ...]
    intercept: float
    adjusted_r2: float
    cp: float
    aic: float
    bic: float
    std_errors: tuple[float, ...] | None = None  # the intercept's first, if there is one
    separating: tuple[int, ...] = ()  # variables along which the likelihood has no maximum
    root: tuple[tuple[float, ...], ...] | None = None  # times its transpose, their covariances


class Measures(NamedTuple):
    adjusted_r2: float
    cp: float
    aic: float
    bic: float


@dataclass(frozen=True)
class Scoring:
    """What turns the share of a target's sum of squares that a subset leaves into its measures."""

    rows: int
    intercept: bool
    log_squares: float  # ln of the target's sum of squares, less the mean ln of relative weights
    full_variance: float  # the full model's error variance, as a share of that sum; or NaN

    def measures(self, loss: float, slopes: int) -> Measures:
        """AIC and BIC count the coefficients and the variance, as R's do."""
        n, count = self.rows, slopes + self.intercept
        deviance = -math.inf  # -2 ln L at the maximum of the normal likelihood
        if loss >= VANISHED:  # any less is the rounding of an exact fit
            deviance = n * (math.log(2 * math.pi * loss / n) + self.log_squares + 1)
        return Measures(
            1 - loss * (n - self.intercept) / (n - count) if n > count else math.nan,
            loss / self.full_variance - n + 2 * count,
            deviance + 2 * (count + 1),
            deviance + math.log(n) * (count + 1),
        )


def scoring_of(problem: Problem) -> Scoring:
    """For `r2`. With several targets only the adjusted R² has a meaning, and with a ridge none."""
    sample, moments = problem.sample, problem.sample.moments
    assert sample.rows is not None
    if len(sample.responses) > 1 or sample.ridge:
        return Scoring(sample.rows, sample.intercept, math.nan, math.nan)
    varying = moments.slots[moments.width :] >= 0
    log_squares = 2 * math.log(moments.lengths[moments.width :][varying][0])
    if not sample.copies:  # row i has the variance σ² / w_i
        log_squares -= float(np.log(sample.weights).mean())
    variance, freedom = math.nan, sample.rows - problem.rank - sample.intercept
    if freedom > 0:
        allowed = sample.variables[list(problem.include + problem.free)]
        spanned = allowed.any(axis=0)
        if spanned.sum() == problem.rank:  # they fill those coordinates, as a triangle does
            residual = problem.effect[0][~spanned]
        else:
            slopes = np.linalg.lstsq(allowed.T, problem.effect[0], 1e-10)[0]
            residual = problem.effect[0] - slopes @ allowed
        left = float(np.square(residual).sum())
        variance = left / freedom if left > DEPENDENT else math.nan  # an exact fit has no error
    return Scoring(sample.rows, sample.intercept, log_squares, variance)


class LeastSquares:
    """The regressions of some columns, the `goals`, on some independent ones, the `chosen`.

    A ridge gives each chosen column a coordinate of its own, in which the goals are 0. Those
    columns may then be dependent, and `r2` counts the price of the slopes as unexplained.
    """

    def __init__(
        self, moments: Moments, chosen: Sequence[int], goals: np.ndarray, ridge: float = 0.0
    ) -> None:
        self.moments = moments
        self.chosen = np.array(chosen, np.intp)
        self.goals = goals
        self.ridge = ridge
        columns = moments.vectors_of(self.chosen).T
        dimension = len(columns)
        if ridge:
            columns = np.vstack([columns, math.sqrt(ridge) * np.eye(len(self.chosen))])
        basis, self.triangle = np.linalg.qr(columns)
        self.basis = basis[:dimension]
        self.vectors = moments.vectors_of(goals)
        self.inside = self.vectors @ self.basis  # each goal's coordinates in the chosen span

    @property
    def r2(self) -> np.ndarray:
        """Of each goal; NaN for one that does not vary."""
        shares = np.minimum(np.square(self.inside).sum(axis=1), 1)
        return np.where(self.moments.slots[self.goals] >= 0, shares, np.nan)

    @property
    def slopes(self) -> np.ndarray:
        """A row for each chosen column and a column for each goal, in the units of the data."""
        lengths = self.moments.lengths
        standard = np.linalg.solve(self.triangle, self.inside.T)
        return np.asarray(standard / lengths[self.chosen, None] * lengths[self.goals])

    def predict(self, values: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The goals, from rows of the chosen columns. `means` has an entry for every column."""
        centred = np.ascontiguousarray(values) - means[self.chosen]
        return np.asarray(means[self.goals] + centred @ self.slopes)

    @property
    def residual_lengths(self) -> np.ndarray:
        """The root of each goal's residual sum of squares."""
        left = np.square(self.vectors - self.inside @ self.basis.T).sum(axis=1)
        left[left < VANISHED] = 0
        # Moments that were projected have lost part of every vector but those of the targets.
        cut = (self.goals < self.moments.width) & (self.moments.slots[self.goals] >= 0)
        lost = cut * (1 - np.square(self.vectors).sum(axis=1))
        left += np.where(lost > DEPENDENT, lost, 0)
        return np.asarray(self.moments.lengths[self.goals] * np.sqrt(left))

    def freedom(self, rows: int, intercept: bool) -> float:
        """That of the residuals, or NaN if there is none. Shrunken slopes count by their hat
        matrix's trace."""
        slopes = float(np.square(self.basis).sum()) if self.ridge else len(self.chosen)
        return rows - slopes - intercept if rows > slopes + intercept else math.nan

    def sigma(self, rows: int, intercept: bool) -> np.ndarray:
        """The residual standard error of each goal."""
        return self.residual_lengths / math.sqrt(self.freedom(rows, intercept))

    def leverages(self, values: np.ndarray, rows: int, intercept: bool) -> np.ndarray:
        """The variance of each row's fitted value, over σ²: 1/n + x' (X'WX + ridge)⁻¹ x.

        X and x are centred. With a ridge it is the variance under the prior that the ridge implies.
        """
        assert self.moments.means is not None
        standard = (values - self.moments.means[self.chosen]) / self.moments.lengths[self.chosen]
        whitened = standard @ np.linalg.inv(self.triangle)
        return np.asarray(intercept / rows + np.square(whitened).sum(axis=1))

    def std_errors(self, rows: int, intercept: bool) -> np.ndarray:
        """Those of the slopes, below the intercept's if there is one. The goals are targets.

        The slopes have the covariance σ² (X'WX)⁻¹, and the intercept is the fitted value at 0.
        """
        root = np.linalg.inv(self.triangle)
        spreads = np.linalg.norm(root, axis=1) / self.moments.lengths[self.chosen]
        if intercept:
            origin = np.zeros((1, len(self.chosen)))
            spreads = np.r_[np.sqrt(self.leverages(origin, rows, intercept)), spreads]
        return np.outer(spreads, self.sigma(rows, intercept))
