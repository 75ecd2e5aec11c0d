"""The slow twin of a model average: every model is fitted from the rows, one at a time."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from scipy import special


class Average(NamedTuple):
    models: list  # their columns, the heaviest first
    probabilities: np.ndarray
    inclusion: np.ndarray  # by column
    coefficients: np.ndarray  # a row for each model, with the intercept first
    estimates: np.ndarray
    covariance: np.ndarray
    noise: float


def table(seed, p, n=60, correlation=0.5):
    """Neighbouring columns are correlated, and the slopes range from clear to none."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    slopes = rng.normal(size=p) * (rng.random(p) < 0.5) * 3 / np.sqrt(n)
    return x * rng.uniform(0.5, 5, p) + rng.normal(size=p), x @ slopes + rng.normal(size=n)


def every(p):
    return [model for size in range(p + 1) for model in combinations(range(p), size)]


def least_squares(design, y):
    """-2 ln L but for a constant, the coefficients, their covariance and the error variance."""
    n, k = design.shape
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ y
    rss = np.square(y - design @ coefficients).sum()
    return n * np.log(rss), coefficients, inverse @ inverse.T * rss / (n - k), rss / (n - k)


def glm(family, **options):
    def fit(design, y):
        found = sm.GLM(y, design, family, **options).fit(tol=1e-13)
        return -2 * found.llf, found.params, found.cov_params(), 0.0

    return fit


def average(x, y, models=None, charge=None, log_prior=lambda model: 0.0, fit=least_squares):
    """`charge` is a function of a model's number of slopes; by default that of BIC."""
    n, p = x.shape
    full = np.column_stack([np.ones(n), x])
    kept, scores, coefficients, covariances, noises = [], [], [], [], []
    for model in every(p) if models is None else models:
        places = [0, *(j + 1 for j in model)]
        if np.linalg.matrix_rank(full[:, places], tol=1e-8) < len(places):
            continue
        misfit, slopes, covariance, noise = fit(full[:, places], y)
        price = charge(len(model)) if charge else len(model) * np.log(n)
        kept.append(model)
        scores.append(misfit + price - 2 * log_prior(model))
        coefficients.append(np.zeros(p + 1))
        coefficients[-1][places] = slopes
        covariances.append(np.zeros((p + 1, p + 1)))
        covariances[-1][np.ix_(places, places)] = covariance
        noises.append(noise)
    weights = special.softmax(-np.array(scores) / 2)
    coefficients = np.array(coefficients)
    estimates = weights @ coefficients
    spread = coefficients - estimates
    order = np.argsort(scores)
    return Average(
        [kept[i] for i in order],
        weights[order],
        weights @ np.array([np.isin(range(p), model) for model in kept]),
        coefficients[order],
        estimates,
        np.tensordot(weights, covariances, 1) + spread.T * weights @ spread,
        weights @ noises,
    )
