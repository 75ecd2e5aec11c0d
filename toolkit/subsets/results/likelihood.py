"""The maximum-likelihood fits of a search's subsets, each made when it is first asked for."""

import math
from collections.abc import Sequence

from toolkit.subsets.losses import fit as glm
from toolkit.subsets.problem.sample import Sample
from toolkit.subsets.results.regression import Measures, Regression


class Likelihood:
    """Such a fit needs the rows, so this keeps a copy of the variables that the subsets use."""

    def __init__(self, sample: Sample, used: Sequence[int]) -> None:
        assert sample.family is not None
        assert sample.rows is not None
        self.places = {variable: j for j, variable in enumerate(used)}
        self.x, self.y, self.weights = sample.columns(used), sample.y, sample.weights
        self.family, self.intercept, self.rows = sample.family, sample.intercept, sample.rows
        self.fits: dict[tuple[int, ...], glm.Fit] = {}

    def fit(self, members: tuple[int, ...]) -> glm.Fit:
        if members not in self.fits:
            x = self.x[:, [self.places[j] for j in members]]
            self.fits[members] = glm.fit(x, self.y, self.weights, self.family, self.intercept)
        return self.fits[members]

    def measures(self, loss: float, slopes: int) -> Measures:
        """From the share of the null deviance that a subset leaves, without fitting it."""
        null, count = self.fit(()), slopes + self.intercept
        misfit = -2 * null.log_likelihood - (1 - loss) * null.deviance  # -2 ln L
        aic, bic = misfit + 2 * count, misfit + math.log(self.rows) * count
        return Measures(math.nan, math.nan, aic, bic)

    def regression(self, members: tuple[int, ...], loss: float) -> Regression:
        fit, first = self.fit(members), int(self.intercept)
        return Regression(
            tuple(fit.coefficients[first:].tolist()),
            float(fit.coefficients[0]) if first else 0.0,
            *self.measures(loss, len(members)),
            tuple(fit.std_errors.tolist()),
            tuple(members[j] for j in fit.separating),
        )
