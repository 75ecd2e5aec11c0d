"""A bound that is a sum of prices over the variables kept, and the variables that it decides."""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import routine

KEPT, DROPPED = 1, 2  # bits of `Prices.marks`


class Prices(NamedTuple):
    """By place among a node's free variables."""

    values: np.ndarray
    order: np.ndarray  # the places, the dearest first
    marks: np.ndarray  # what every subset that reaches the goal does with the variable


@routine
def decide(prices: Prices, f: int, adds: int, excess: float) -> float:
    """The slack, if a subset exceeds the goal by at most `excess` plus its members' prices.

    It marks the variables that cannot change sides within the slack. 0 < adds < f. The slack is
    infinite if a number is not finite.
    """
    values, order = prices.values, prices.order
    check = excess
    for i in range(f):
        place, j = order[i], i
        check += values[place]
        while j > 0 and values[order[j - 1]] < values[place]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = place
    if not abs(check) < np.inf:
        return np.inf
    slack = excess
    for i in range(adds):
        slack += values[order[i]]
    last_in, first_out = values[order[adds - 1]], values[order[adds]]
    for j in range(f):
        prices.marks[j] |= KEPT * (values[j] - first_out > slack)
        prices.marks[j] |= DROPPED * (last_in - values[j] > slack)
    return slack
