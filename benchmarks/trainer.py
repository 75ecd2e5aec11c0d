"""The side-by-side trainer against the same networks trained one by one, on one core.

python -m benchmarks.trainer
"""

import timeit

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from toolkit import datasets
from toolkit.experiments import Networks

COUNT = 48


@njit(fastmath=True)
def one_network(x, y, order, rate, first, second):
    """The plain compiled loop. The last column of `x` holds ones."""
    units = np.ones(len(second))
    for row in order:
        for h in range(len(first)):
            total = 0.0
            for i in range(x.shape[1]):
                total += first[h, i] * x[row, i]
            units[h] = 1 / (1 + np.exp(-total))
        step = y[row]
        for h in range(len(second)):
            step -= second[h] * units[h]
        step *= rate
        for h in range(len(first)):
            back = step * second[h] * units[h] * (1 - units[h])
            for i in range(x.shape[1]):
                first[h, i] += back * x[row, i]
        for h in range(len(second)):
            second[h] += step * units[h]


def one_by_one(x, y, settings):
    rng = np.random.default_rng(0)
    x = np.column_stack([(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))]).copy("C")
    y = (y - y.mean()) / y.std()
    order = np.concatenate([rng.permutation(len(x)) for _ in range(settings.epochs)])
    for _ in range(COUNT):
        first = rng.uniform(-0.5, 0.5, (settings.hidden, x.shape[1]))
        one_network(x, y, order, settings.rate, first, rng.uniform(-0.5, 0.5, settings.hidden + 1))


def report(name):
    x, y = (part.to_numpy(float) for part in datasets.load(name))
    settings = Networks()
    ours = min(timeit.repeat(lambda: settings(x, y, x[:1], COUNT, 0), number=1, repeat=7))
    plain = min(timeit.repeat(lambda: one_by_one(x, y, settings), number=1, repeat=3))
    each = ours / (COUNT * settings.epochs * len(x))
    print(
        f"{name:8} {COUNT} networks: {ours * 1e3:3.0f} ms, {each * 1e9:.0f} ns per network and "
        f"row, {plain / ours:.1f} times as fast as one by one"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in "bodyfat", "housing", "cpu":
            report(name)
