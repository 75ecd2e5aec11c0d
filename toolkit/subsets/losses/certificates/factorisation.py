"""The factorisation bound of A-optimal maximum-entropy sampling, on the loss RM.

Factor the inverse covariance matrix as YY'. The loss of a subset is the sum of the reciprocals of
the nonzero eigenvalues of Y[dropped]'Y[dropped]. Let any positive semidefinite L price each row y
at y'Ly. By Cauchy and Schwarz's inequality, with s rows dropped,

    loss >= (sum of the s least eigenvalues of sqrt(L))^2 / (the most that s rows can cost).

So every L gives a valid bound, and the iteration that looks for a good one may stop at any step.
"""

from collections.abc import Iterator
from itertools import islice
from time import perf_counter

import numpy as np

from toolkit.kernels.space import Space
from toolkit.subsets.losses.certificates.rounding import LARGE, ROUNDING, invert_factor, tail_sums

MAX_WORK = 8e5
"""Steps of the iteration, times the squared number of variables: 0.1 s at most."""

LEAST_WEIGHT = 1e-30
"""Y is divided by the root of each variable's share of the variance. With a smaller share, its
rows differ in length by more than the digits of a double, and the prices would be rounding."""


def factorisation_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray, deadline: float
) -> np.ndarray:
    """0 where the variables are dependent, or too many.

    Y comes from the inverse of a triangular factor R of order p, whose relative error is at most
    p * ROUNDING * |inv(R)|. The bound gives up that share.
    """
    p, r = space.variables.shape
    losses = np.zeros(len(counts))
    if p > min(r, LARGE) or space.weights.min() < LEAST_WEIGHT:
        return losses
    excluded = sorted(set(range(p)).difference(included, free))
    inverse = invert_factor(np.linalg.qr(space.variables[included + free + excluded].T).R)
    if inverse is None:
        return losses
    rows = inverse[len(included) :, len(included) :]
    rows = rows / np.sqrt(space.weights[free + excluded])[:, None]
    steps = 8 if len(rows) <= LARGE / 4 else 3
    # With none or all of the free variables, the family is one subset and other bounds are exact.
    inner = [i for i in np.argsort(counts) if 0 < counts[i] < len(free)]
    affordable = max(int(MAX_WORK / p**2 / steps), 1)
    for places in np.array_split(inner, min(affordable, len(inner))) if inner else ():
        group = counts[places]  # neighbouring sizes share their prices, if there are too many
        prices = _prices(rows, len(free), group[len(group) // 2], deadline)
        for roots, costs in islice(prices, steps):
            dearest = tail_sums(np.sort(costs[: len(free)]), group) + costs[len(free) :].sum()
            bounds = tail_sums(np.sort(roots)[::-1], group) ** 2 / dearest
            losses[places] = np.maximum(losses[places], bounds)
    return losses * max(1 - p * ROUNDING * np.linalg.norm(inverse), 0)


def _prices(
    rows: np.ndarray, free: int, count: int, deadline: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever better matrices L, for keeping `count` of the first `free` rows.

    Yields the eigenvalues of sqrt(L), and each row's cost y'Ly, rounded up by the error of the
    product sqrt(L) y. The relaxation drops a share of each row, and L is its gradient there. Each
    step multiplies a row's share by the root of its cost.
    """
    shares = np.ones(len(rows))
    lengths = np.linalg.norm(rows, axis=1)
    shares[:free] = 1 - count / free
    while perf_counter() < deadline:
        values, vectors = np.linalg.eigh((rows.T * shares) @ rows)
        values = np.maximum(values[::-1], ROUNDING * values[-1])
        roots = 1 / np.maximum(values, _water_level(values, len(rows) - count))
        costs = np.linalg.norm(rows @ vectors[:, ::-1] * roots, axis=1)
        costs = (costs + ROUNDING * lengths * roots.max()) ** 2
        yield roots, costs
        wanted = shares[:free] * np.sqrt(costs[:free])
        shares[:free] = np.minimum(wanted / _water_level(np.sort(wanted)[::-1], free - count), 1)


def _water_level(values: np.ndarray, count: int) -> float:
    """The level t with sum(min(values, t)) = count * t, for values in descending order."""
    return (np.cumsum(values[::-1])[::-1][:count] / np.arange(count, 0, -1)).min()
