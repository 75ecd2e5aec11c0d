"""Slow twins: each quantity straight from its definition."""

import numpy as np


def random_cov(rng, p):
    x = rng.normal(size=(3 * p + 5, p)) @ rng.normal(size=(p, p)) + rng.normal(size=(3 * p + 5, p))
    return np.atleast_2d(np.cov(x * rng.uniform(0.3, 3, p), rowvar=False))


def sweep(s, pivots):
    one, two = list(pivots), [j for j in range(len(s)) if j not in pivots]
    inverse = np.linalg.inv(s[np.ix_(one, one)])
    s12 = s[np.ix_(one, two)]
    result = np.empty_like(s)
    result[np.ix_(one, one)] = -inverse
    result[np.ix_(one, two)] = -inverse @ s12
    result[np.ix_(two, one)] = -s12.T @ inverse
    result[np.ix_(two, two)] = s[np.ix_(two, two)] - s12.T @ inverse @ s12
    return result


def m_matrix(s, subset):
    block = np.ix_(subset, subset)
    return np.linalg.solve(s[block], (s @ s)[block])


def rss(x, y, subset):
    design = np.column_stack([np.ones(len(y)), x[:, list(subset)]])
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]) ** 2)


def r1(a, b):
    return np.trace(a.T @ b) / np.sqrt(np.trace(a.T @ a) * np.trace(b.T @ b))


def rv(a, b):
    return r1(a @ a.T, b @ b.T)


def gcd(a, b):
    return r1(a @ np.linalg.pinv(a, 1e-10), b @ np.linalg.pinv(b, 1e-10))
