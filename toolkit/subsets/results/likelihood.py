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
        self.x = sample.columns(used)
        self.outcomes = sample.outcomes
        self.rows = sample.rows
        self.ridge = sample.ridge
        self.saturated = 0.0  # the log-likelihood of a model that fits every row exactly
        if sample.family == "poisson" or sample.trials is not None:
            assert sample.target is not None
            by_row = glm.saturated_log_likelihood(sample.target.values[:, 0], sample.trials)
            self.saturated = float(sample.weights @ by_row)
        self.fits: dict[tuple[int, ...], glm.Fit] = {}

    def fit(self, members: tuple[int, ...]) -> glm.Fit:
        if members not in self.fits:
            x = self.x[:, [self.places[j] for j in members]]
            self.fits[members] = glm.fit(x, *self.outcomes, self.ridge)
        return self.fits[members]

    def measures(self, loss: float, slopes: int) -> Measures:
        """From the share of the null deviance that a subset leaves, without fitting it."""
        if self.ridge:
            return Measures(math.nan, math.nan, math.nan, math.nan)
        count = slopes + self.outcomes.intercept
        misfit = loss * self.fit(()).null_deviance - 2 * self.saturated  # -2 ln L
        return Measures(
            math.nan, math.nan, misfit + 2 * count, misfit + math.log(self.rows) * count
        )

    def regression(self, members: tuple[int, ...], loss: float) -> Regression:
        fit = self.fit(members)
        first = int(self.outcomes.intercept)
        return Regression(
            tuple(fit.coefficients[first:].tolist()),
            float(fit.coefficients[0]) if first else 0.0,
            *self.measures(loss, len(members)),
            tuple(fit.std_errors.tolist()),
            tuple(members[j] for j in fit.separating),
            tuple(map(tuple, fit.root.tolist())),
        )
