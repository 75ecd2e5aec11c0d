"""The slow twin of the likelihood searches: every subset fitted, and the constraints spelt out."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

P = 7
KINDS = ["plain", "collinear", "singular", "separated", "rare level"]
MODELS = ["gaussian", "binomial", "poisson"]


class Case(NamedTuple):
    arguments: dict  # of the public functions
    losses: dict  # of every independent subset, as a share of the empty one's
    null: float
    rows: float


def table(model, kind, rng, p, n=50):
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    predictor = x @ (rng.normal(size=p) * (rng.random(p) < 0.6)) / 3
    if kind == "collinear":  # what matters shows only in a difference of 1e-5
        x[:, 4], x[:, 5] = x[:, 0] + 1e-5 * predictor, x[:, 1] + 1e-4 * x[:, 5]
    if kind == "singular":
        x[:, 3], x[:, 6] = x[:, 1], x[:, 0] + x[:, 2] - x[:, 4]
    y = {
        "gaussian": lambda: predictor + rng.normal(size=n),
        "binomial": lambda: 1.0 * (rng.random(n) < expit(2 * predictor)),
        "poisson": lambda: 1.0 * rng.poisson(np.exp(np.clip(predictor, -3, 3))),
    }[model]()
    if kind == "separated":  # two columns fit perfectly, or as nearly as counts allow
        exact = x[:, 2] - x[:, 5]
        y = {"gaussian": exact, "binomial": 1.0 * (exact > 0), "poisson": y * (exact > 0)}[model]
    if kind == "rare level":
        x[:, 2] = np.isin(np.arange(n), np.argsort(y, kind="stable")[:4])
    return x, y


def deviance(model, design, y, weights):
    """Iteratively reweighted least squares with step halving, on an orthonormal basis."""

    def at(eta):
        if model == "binomial":
            return 2 * weights @ np.logaddexp(0, np.where(y > 0, -eta, eta))
        return 2 * weights @ (xlogy(y, y) - y * eta - y + np.exp(np.minimum(eta, 200)))

    basis, eta = np.linalg.qr(design * np.sqrt(weights)[:, None])[0], np.zeros(len(y))
    if model == "gaussian":
        scaled = y * np.sqrt(weights)
        return np.sum((scaled - basis @ (basis.T @ scaled)) ** 2)
    basis, current = basis / np.sqrt(weights)[:, None], at(eta)
    for _ in range(100 * basis.shape[1]):
        mean = expit(eta) if model == "binomial" else np.exp(eta)
        variance = mean * expit(-eta) if model == "binomial" else mean
        information = basis.T * (weights * variance) @ basis
        step = basis @ np.linalg.lstsq(information, weights * (y - mean) @ basis, 1e-15)[0]
        while (trial := at(eta + step)) > current + 1e-12:
            step /= 2
        eta, before, current = eta + step, current, trial
        if before - current < 1e-11:
            break
    return current


def independent(columns):
    """No variance inflation factor reaches 1e13."""
    _, lengths, turn = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), full_matrices=False)
    return np.square(turn.T / np.maximum(lengths, 1e-30)).sum(axis=1).max() < 1e13


@cache
def case(model, kind, seed=0, p=P):
    """Odd seeds have weights, and every third has no intercept."""
    rng = np.random.default_rng([seed, MODELS.index(model), KINDS.index(kind)])
    x, y = table(model, kind, rng, p)
    weights, intercept = rng.integers(1, 4, len(y)) ** (seed % 2), seed % 3 != 2
    centred = x - intercept * np.average(x, axis=0, weights=weights)
    unit, deviances = centred / np.linalg.norm(centred, axis=0), {}
    for subset in (s for size in range(p + 1) for s in combinations(range(p), size)):
        if not subset or independent(unit[:, subset] * np.sqrt(weights)[:, None]):
            design = np.column_stack([np.ones((len(y), int(intercept))), unit[:, subset]])
            deviances[subset] = deviance(model, design, y, weights)
    arguments = {"data": x * 10.0 ** rng.integers(-9, 9, p), "target": y, "intercept": intercept}
    arguments |= {"sample_weight": weights, "criterion": "r2"}
    if model != "gaussian":
        arguments |= {"criterion": "deviance", "family": model}
    losses = {subset: value / deviances[()] for subset, value in deviances.items()}
    return Case(arguments, losses, deviances[()], weights.sum())


def scores(given, penalty):
    """Each subset's BIC or AIC, less a constant."""
    if given.arguments["criterion"] == "r2":
        fit = {s: given.rows * np.log(max(loss, 1e-18)) for s, loss in given.losses.items()}
    else:
        fit = {s: given.null * loss for s, loss in given.losses.items()}
    return {subset: value + penalty * len(subset) for subset, value in fit.items()}


def random_constraints(rng, p=P, kind=None):
    """Some arguments, and a function that gives a subset's size, or None if it is not allowed."""
    # Groups of a singular table would overlap, which has rules and tests of its own.
    groups = {"g": [0, 1, 5], "h": [3, 4]} if rng.random() < 0.4 and kind != "singular" else {}
    terms = groups | {j: [j] for j in range(p) if not any(j in g for g in groups.values())}
    names = list(terms)
    a, b, c, d = (names[i] for i in rng.permutation(len(names))[:4])
    costs, low = rng.integers(0, 5, len(names)).tolist(), int(rng.integers(0, 2))
    offers = {
        "requires": {"requires": {a: [b], c: [a]}},
        "quotas": {"quotas": [([a, c, d], low, low + 1)]},
        "budget": {"costs": dict(zip(names, costs, strict=True)), "budget": rng.integers(3, 10)},
        "include": {"include": [d]},
        "exclude": {"exclude": [c]},
    }
    used = [offer for offer in offers if rng.random() < 0.35]
    arguments = {"groups": groups or None} | {k: v for u in used for k, v in offers[u].items()}

    def size(subset):
        chosen = [name for name in names if set(terms[name]) & set(subset)]
        holds = {
            "requires": (a in chosen) <= (b in chosen) and (c in chosen) <= (a in chosen),
            "quotas": low <= len({a, c, d} & set(chosen)) <= low + 1,
            "budget": sum(costs[names.index(t)] for t in chosen) <= offers["budget"]["budget"],
            "include": d in chosen,
            "exclude": c not in chosen,
        }
        whole = sum(len(terms[name]) for name in chosen) == len(subset)
        return len(chosen) if whole and all(holds[offer] for offer in used) else None

    return arguments, size
