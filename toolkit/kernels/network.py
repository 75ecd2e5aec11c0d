"""Online backpropagation for networks of one sigmoid layer and a linear output.

One network is too small to fill a vector register, and its updates follow one another. So `WIDTH`
networks, which see the same rows in the same order, are trained side by side, one in each lane.
"""

import numpy as np

from toolkit.kernels.jit import kernel
from toolkit.kernels.lanes import WIDTH, clip, load, store


def aligned_rows(count: int) -> np.ndarray:
    """Zeroed rows of lanes, each on a cache line of its own."""
    spare = np.zeros((count + 1) * WIDTH, np.float32)
    start = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[start : start + count * WIDTH].reshape(count, WIDTH)


@kernel
def sigmoid(x: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(-x)) within 2e-6, from five terms of exp(-x / 32) squared five times."""
    t = clip(x, -20.0, 20.0) * (-1 / 32)
    square = t * t
    e = (1.0 + t) + square * ((1 / 2 + t * (1 / 6)) + square * (1 / 24))
    for _ in range(5):
        e = e * e
    return 1.0 / (1.0 + e)


@kernel
def train(
    inputs: np.ndarray,
    target: np.ndarray,
    order: np.ndarray,
    rate: float,
    first: np.ndarray,
    second: np.ndarray,
    units: np.ndarray,
) -> None:
    """Step down the gradient of half the squared error at each row in `order`, in place.

    With d inputs and H hidden units, each lane holds one network. `first` has H (d + 1) rows: for
    each unit its weights, then its bias. `second` has H + 1: the output's weights, then its bias.
    `units` is H rows of scratch space.
    """
    d, hidden = inputs.shape[1], len(units)
    for row in order:
        for h in range(hidden):
            start = h * (d + 1)
            total = load(first, start + d)
            for i in range(d):
                total = total + load(first, start + i) * inputs[row, i]
            store(units, h, total)

        output = load(second, hidden)
        for h in range(hidden):
            unit = sigmoid(load(units, h))
            store(units, h, unit)
            output = output + load(second, h) * unit

        step = (target[row] - output) * rate
        store(second, hidden, load(second, hidden) + step)
        for h in range(hidden):
            start, unit, weight = h * (d + 1), load(units, h), load(second, h)
            store(second, h, weight + step * unit)
            back = step * (weight * unit * (1.0 - unit))
            store(first, start + d, load(first, start + d) + back)
            for i in range(d):
                store(first, start + i, load(first, start + i) + back * inputs[row, i])
