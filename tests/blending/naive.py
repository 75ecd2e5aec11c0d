"""Slow, obvious twins of the blending code, and pools to try them on."""

import numpy as np


def pool(seed, n=120, p=6, noise=0.3):
    """Models that share most of their error, and their target."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=n)
    shared = 0.8 * truth + 0.2 * rng.normal(size=n)
    outputs = 3 + shared[:, None] + noise * rng.uniform(0.5, 2, p) * rng.normal(size=(n, p))
    return outputs, 3 + truth + 0.2 * rng.normal(size=n)


def conditioned(seed, condition, n=200, p=12):
    """Outputs with that condition number, and a target that needs most of their components."""
    rng = np.random.default_rng(seed)
    scores = np.linalg.qr(rng.normal(size=(n, p)))[0] * n**0.5
    loadings = np.linalg.qr(rng.normal(size=(p, p)))[0]
    y = scores @ (0.6 ** np.arange(p)) + 0.1 * rng.normal(size=n)
    return scores * np.geomspace(1, 1 / condition, p) @ loadings, y


def pairs(labels):
    return [(np.flatnonzero(labels != f), np.flatnonzero(labels == f)) for f in np.unique(labels)]


def centred(outputs, y, weights, intercept):
    weights = np.ones(len(y)) if weights is None else weights
    z = np.column_stack([outputs, y])
    mean = np.average(z, axis=0, weights=weights) if intercept else np.zeros(z.shape[1])
    z = (z - mean) * np.sqrt(weights)[:, None]
    return z[:, :-1], z[:, -1], mean


def pcr(outputs, y, k, weights=None, intercept=True):
    a, b, mean = centred(outputs, y, weights, intercept)
    left, values, right = np.linalg.svd(a, full_matrices=False)
    found = right[:k].T @ (left[:, :k].T @ b / values[:k])
    return found, mean[-1] - mean[:-1] @ found


def ridge(outputs, y, penalty, weights=None, intercept=True):
    a, b, mean = centred(outputs, y, weights, intercept)
    p, root = a.shape[1], penalty**0.5
    found = np.linalg.lstsq(np.vstack([a, root * np.eye(p)]), np.r_[b, [root / p] * p], None)[0]
    return found, mean[-1] - mean[:-1] @ found


def cv_error(fit, outputs, y, setting, splits, weights=None, intercept=True, loss="squared"):
    weights = np.ones(len(y)) if weights is None else weights
    misses, counts = [], []
    for train, test in splits:
        found, constant = fit(outputs[train], y[train], setting, weights[train], intercept)
        misses.extend(outputs[test] @ found + constant - y[test])
        counts.extend(weights[test])
    return np.average(np.abs(misses) ** (2 if loss == "squared" else 1), weights=counts)
