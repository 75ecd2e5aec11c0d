"""Cross-validation of forward selection with swaps, one fit at a time."""

import numpy as np
from scipy import optimize, special


def fit(x, y, weights, ridge, family=None, offset=0.0, intercept=True):
    """The least loss with the ridge's price, and a function from rows to linear predictors."""
    means = np.average(x, axis=0, weights=weights) * intercept
    lengths = np.sqrt(weights @ (x - means) ** 2)
    lengths[lengths < 1e-9] = np.inf

    def design(rows):
        return np.column_stack([np.full(len(rows), intercept), (rows - means) / lengths])

    z = design(x)
    priced = np.arange(z.shape[1]) > 0
    if family is None:
        information = z.T * weights @ z + ridge * np.diag(priced)
        slopes = np.linalg.lstsq(information, z.T * weights @ y)[0]
        loss = weights @ (y - z @ slopes) ** 2 + ridge * slopes[1:] @ slopes[1:]
        return loss, lambda rows: design(rows) @ slopes

    mean = special.expit if family == "binomial" else np.exp

    def variance(means):
        return means * (1 - means) if family == "binomial" else means

    null = optimize.brentq(lambda a: weights @ (y - mean(a + offset + 0 * y)), -20, 20) * intercept
    price = ridge * np.average(variance(mean(null + offset + 0 * y)), weights=weights)
    slopes = null * ~priced
    for _ in range(12):
        fitted = mean(z @ slopes + offset)
        information = z.T * (weights * variance(fitted)) @ z + price * np.diag(priced)
        gradient = z.T * weights @ (y - fitted) - price * priced * slopes
        slopes = slopes + np.linalg.lstsq(information, gradient)[0]
    loss = weights @ errors(z @ slopes + offset, y, family) + price * slopes[1:] @ slopes[1:]
    return loss, lambda rows: design(rows) @ slopes


def errors(predictor, y, family=None):
    """Each row's squared error, or its deviance."""
    if family is None:
        return (y - predictor) ** 2
    if family == "poisson":
        return 2 * special.kl_div(y, np.exp(predictor))
    p = special.expit(predictor)
    return 2 * (special.rel_entr(y, p) + special.rel_entr(1 - y, 1 - p))


def path(loss, terms, largest, allowed=lambda chosen: True):
    """The columns at each size from 0: the best addition, and then the best swaps."""

    def columns(chosen):
        return sorted(j for t in chosen for j in terms[t])

    def best(candidates):
        return min(filter(allowed, candidates), key=lambda chosen: loss(columns(chosen)))

    chosen = set()
    every = set(range(len(terms)))
    yield []
    for _ in range(largest):
        chosen = best(chosen | {t} for t in every - chosen)
        while True:
            better = best([chosen, *(chosen ^ {s, t} for s in chosen for t in every - chosen)])
            if better == chosen:
                break
            chosen = better
        yield columns(chosen)


def cv_errors(x, y, weights, labels, ridge, terms, largest, allowed=lambda chosen: True, **model):
    """The held-out mean squared error by size."""
    total = np.zeros(largest + 1)
    for label in np.unique(labels):
        test = labels == label

        def fitted(columns, train=~test):
            return fit(x[train][:, columns], y[train], weights[train], ridge, **model)

        for size, columns in enumerate(path(lambda c: fitted(c)[0], terms, largest, allowed)):
            total[size] += weights[test] @ errors(fitted(columns)[1](x[test][:, columns]), y[test])
    return total / weights.sum()
