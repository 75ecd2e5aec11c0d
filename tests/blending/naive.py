"""Slow, obvious twins of the blending code, and pools to try them on."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax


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


def convex(outputs, y):
    """The best of the fits that sum to 1 on each set of models, with no negative weight."""
    p, best = outputs.shape[1], (np.inf, None)
    for first, *rest in (s for k in range(p) for s in combinations(range(p), k + 1)):
        found, base = np.zeros(p), outputs[:, [first]]
        found[rest] = np.linalg.lstsq(outputs[:, rest] - base, y - base[:, 0], None)[0]
        found[first] = 1 - found.sum()
        if found.min() >= 0 and (error := np.sum((outputs @ found - y) ** 2)) < best[0]:
            best = error, found
    return best[1]


def cv_error(fit, outputs, y, setting, splits, weights=None, intercept=True, loss="squared"):
    weights = np.ones(len(y)) if weights is None else weights
    misses, counts = [], []
    for train, test in splits:
        found, constant = fit(outputs[train], y[train], setting, weights[train], intercept)
        misses.extend(outputs[test] @ found + constant - y[test])
        counts.extend(weights[test])
    return np.average(np.abs(misses) ** (2 if loss == "squared" else 1), weights=counts)


def classifiers(seed, classes=3, n=120, p=4):
    """Rows × models × classes of probabilities, and class numbers. The last model says 0 or 1."""
    rng = np.random.default_rng(seed)
    truth = 1.5 * rng.normal(size=(n, 1, classes))
    y = (truth[:, 0] + rng.gumbel(size=(n, classes))).argmax(axis=1)
    outputs = softmax(truth + rng.normal(size=(n, p, classes)) * np.linspace(0.5, 2, p)[:, None], 2)
    outputs[:, -1] = np.eye(classes)[outputs[:, -1].argmax(axis=1)]
    return outputs, y


def log_pool(outputs, y, weights, penalty, components=None, smoothing=0.02):
    """A general optimiser on the definition. It returns the blend, as a function of outputs."""
    _, p, classes = outputs.shape

    def scores(outputs):
        logs = np.log((1 - smoothing) * outputs + smoothing / classes)
        return (logs - logs.mean(axis=2, keepdims=True)).transpose(0, 2, 1)

    basis, centre = np.eye(p), 1 / p
    if components:
        spread = sum(np.cov(layer.T, aweights=weights) for layer in scores(outputs).swapaxes(0, 1))
        basis, centre = np.linalg.eigh(spread)[1][:, -components:], 0
    d = basis.shape[1]

    def logs(theta, scores):
        intercepts = theta[d:] if classes > 2 else [0, theta[d]]
        return log_softmax(scores @ basis @ theta[:d] + intercepts, axis=1)

    def objective(theta, seen):
        size = np.sum((theta[:d] - centre) ** 2) + np.sum(theta[d:] ** 2)
        return penalty * size / 2 - weights @ logs(theta, seen)[np.arange(len(y)), y]

    start = np.zeros(d + (classes if classes > 2 else 1))
    theta = minimize(objective, start, (scores(outputs),)).x
    return lambda outputs: np.exp(logs(theta, scores(outputs)))


def with_gaps(outputs, seed=0, share=0.15):
    """Gaps at random in all models but the first. The second joins late, and the third leaves."""
    n, p = outputs.shape[:2]
    gaps = np.random.default_rng(seed).random((n, p)) < share
    gaps[:, 0], gaps[: n // 3, 1], gaps[-n // 4 :, 2] = False, True, True
    outputs = outputs.copy()
    outputs[gaps] = np.nan
    return outputs
