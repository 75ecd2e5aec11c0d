"""Warnings about results that are right, but do not mean what they seem to."""

from collections.abc import Iterable, Sequence

import numpy as np

from toolkit import inputs
from toolkit.kernels.space import DEPENDENT
from toolkit.subsets.losses import factors
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results.regression import LeastSquares

EXACT = 1e-11  # a singular value of unit vectors below this is rounding
SATURATED = 1e-4  # of the largest 1 - ρ²: about what a total that was rounded for print leaves


def warn_of_saturation(problem: Problem, subsets: Iterable[tuple[int, ...]]) -> None:
    """Wilks's and Hotelling's values are 1 once any one canonical correlation is."""
    if problem.criterion not in ("wilks", "hotelling") or len(problem.effect) < 2:
        return
    for members in subsets:
        variables = problem.sample.variables[list(members)]
        basis = np.linalg.qr(factors.padded(variables, problem.effect.shape[1]).T)[0]
        targets = factors.padded(problem.effect, len(basis))
        left = np.linalg.svd(targets - targets @ basis @ basis.T, compute_uv=False) ** 2  # 1 - ρ²
        if left[-1] <= max(DEPENDENT, SATURATED * left[0]) < left[0]:
            names = inputs.listing(problem.sample.names[j] for j in members)
            inputs.warn(
                f"Columns {names} determine one combination of the targets "
                f"{'exactly' if left[-1] <= DEPENDENT else 'almost exactly'}. That one "
                f"correlation of 1 saturates {problem.criterion}, whatever becomes of the other "
                "targets. Use criterion='pillai' or 'r2', which count them all."
            )
            return


def warn_of_pairwise_fit(problem: Problem, subsets: Iterable[tuple[int, ...]]) -> None:
    """Correlations from different rows disagree a little, and collinear columns magnify that.

    A regression can then seem far better than it is, so it is tried on the rows that have all of
    its columns. By chance, twenty rows double a mean square about once in two hundred times.
    """
    sample = problem.sample
    if problem.criterion != "r2" or not sample.pairwise or sample.target is None:
        return
    moments, actual = sample.moments, sample.target.values
    assert moments.means is not None
    for members in filter(None, subsets):
        values = sample.columns(members)
        complete = ~np.isnan(values).any(axis=1) & ~np.isnan(actual).any(axis=1)
        if np.count_nonzero(complete) < 20:
            continue
        chosen = sample.kept[list(members)].tolist()
        fit = LeastSquares(moments, chosen, moments.targets, sample.ridge)
        varying, claimed = ~np.isnan(fit.r2), 1 - np.nanmean(fit.r2)
        errors = (actual[complete] - fit.predict(values[complete], moments.means))[:, varying]
        squares = np.square(errors / moments.lengths[moments.targets][varying]).mean(axis=1)
        left = np.average(squares, weights=sample.weights[complete]) * (sample.rows or 0)
        if left > max(2 * claimed, claimed + 0.05):
            inputs.warn(
                f"The pairwise correlations give {inputs.listing(sample.names[j] for j in members)}"
                f" an R squared of {1 - claimed:.2f}, but that fit has {1 - left:.2f} on the "
                f"{len(errors):,} rows that have them all. Columns that are nearly collinear do "
                'this: exclude one of them, or pass missing="drop".'
            )
            return


def warn_of_near_dependence(problem: Problem, variables: Sequence[int], name: str) -> None:
    """Name the variables that are taken as dependent, unless they are so to the last digits.

    A copy or a sum of columns surprises nobody. The tenth power of a column is another matter.
    """
    vectors = problem.sample.variables[list(variables)]
    independent = inputs.independent_columns(vectors.T)
    if len(independent) < len(variables) and np.linalg.matrix_rank(vectors, EXACT) > len(
        independent
    ):
        barred = np.delete(variables, independent)
        inputs.warn_of_dependence((problem.sample.names[j] for j in barred), name)
