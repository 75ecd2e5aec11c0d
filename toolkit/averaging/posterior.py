"""The coefficients of an average, and the predictions that they give."""

import math
from dataclasses import dataclass

import numpy as np

from toolkit.averaging.catalogue import Catalogue
from toolkit.averaging.totals import COMPONENTS, Totals, thinned
from toolkit.subsets.losses import fit as glm
from toolkit.subsets.losses.columns import robust_columns

BLOCK_CELLS = 2**20  # predictions of single models that are held at once


@dataclass(frozen=True, eq=False)
class Posterior:
    """The linear predictor is level + unit * (z, 1) . coefficients, for z = (x - centres) / scales.

    In those units no square overflows. A coefficient is 0 in the models that lack it.
    """

    variables: tuple[int, ...]  # those that have a slope in some model
    centres: np.ndarray
    scales: np.ndarray
    level: float
    unit: float
    means: np.ndarray  # of the coefficients
    covariance: np.ndarray  # within the models and between them
    noise: float  # the mean error variance; 0 for a deviance
    freedom: float  # the mean degrees of freedom; infinite for a deviance
    # For a deviance: models that stand for all, with weights that sum to 1.
    weights: np.ndarray
    components: np.ndarray

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercept and the slopes in the units of the data, and their standard errors."""
        origin = self._design(np.zeros((1, len(self.variables))))
        slopes = self.means[:-1] / self.scales * self.unit
        errors = np.sqrt(np.maximum(self.covariance.diagonal()[:-1], 0)) / self.scales * self.unit
        intercept = self.level + self.unit * origin @ self.means
        return np.r_[intercept, slopes], np.r_[self.unit * np.sqrt(self._variances(origin)), errors]

    def predictor(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.level + self.unit * (self._design(x) @ self.means))

    def deviations(self, x: np.ndarray) -> np.ndarray:
        """Those of the linear predictor, with the noise of an observation if there is any."""
        return np.asarray(self.unit * np.sqrt(self._variances(self._design(x)) + self.noise))

    def mean(self, x: np.ndarray, offset: np.ndarray, family: str) -> np.ndarray:
        """The mean of the models' probabilities or rates, which the mean slopes do not give."""
        design = self._design(x)
        means = np.empty(len(x))
        length = BLOCK_CELLS // len(self.weights)
        for start in range(0, len(x), length):
            rows = slice(start, start + length)
            predictors = design[rows] @ self.components.T + offset[rows, None]
            means[rows] = glm.mean(predictors, family) @ self.weights
        return np.minimum(means, 1) if family == "binomial" else means

    def _design(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([(x - self.centres) / self.scales, np.ones(len(x))])

    def _variances(self, design: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(((design @ self.covariance) * design).sum(axis=1), 0))


def posterior_of(catalogue: Catalogue, totals: Totals) -> Posterior:
    sample = catalogue.problem.sample
    used = np.flatnonzero(totals.products.diagonal()[:-1] > 0)
    variables = catalogue.variables[used]
    places = np.r_[used, -1]
    means = totals.coefficients[places] / totals.weight
    covariance = totals.products[np.ix_(places, places)] / totals.weight - np.outer(means, means)
    if sample.family is None:
        moments = sample.moments
        assert moments.means is not None
        columns = sample.kept[variables]
        target = next(j for j in moments.targets if moments.slots[j] >= 0)
        noise = totals.variance / totals.weight
        covariance[-1, -1] = sample.intercept * noise / catalogue.rows  # that of the target's mean
        width = min(
            totals.inclusion @ catalogue.rules.widths / totals.weight, catalogue.goal.sizes[-1]
        )
        return Posterior(
            variables=tuple(variables.tolist()),
            centres=moments.means[columns],
            scales=moments.lengths[columns],
            level=float(moments.means[target]),
            unit=float(moments.lengths[target]),
            means=means,
            covariance=covariance,
            noise=noise,
            freedom=float(catalogue.rows - sample.intercept - width),
            weights=np.empty(0),
            components=np.empty((0, len(places))),
        )
    scaled = robust_columns(sample.columns(variables), *sample.outcomes[:4])
    kept, weights = thinned(totals.components.weights, totals.components.priorities, COMPONENTS)
    components = totals.components.coefficients[np.ix_(kept[weights > 0], places)]
    weights = weights[weights > 0] / weights.sum()
    return Posterior(
        variables=tuple(variables.tolist()),
        centres=scaled.centres,
        scales=scaled.scales,
        level=0.0,
        unit=1.0,
        means=means,
        covariance=covariance,
        noise=0.0,
        freedom=math.inf,
        weights=weights,
        # A sample is moved to the mean of all, which takes out the larger part of its error.
        components=components + (means - weights @ components),
    )
