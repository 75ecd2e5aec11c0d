"""The bound on CANCOR, whose loss is the size less the squared canonical correlations."""

import math

import numpy as np

from toolkit.kernels.space import DEPENDENT, Space
from toolkit.subsets.losses.certificates.rounding import ROUNDING, singular_values
from toolkit.subsets.losses.definitions import cancor, evaluate


def cancor_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray
) -> np.ndarray:
    """The loss only grows with the subset, and the eigenvalues cap each canonical correlation.

    With the correlation matrix's eigenvalues e in descending order, correlation number i (from 0)
    has (1 + c) / (1 - c) <= e[a] / e[p - 1 - b] whenever a + b = i, by Courant and Fischer's
    theorem. For t = (1 - c) / (1 + c), 1 - c^2 is 4t / (1 + t)^2.

    The loss is tr PD, for two projectors of rank k. Rounding turns each by at most ROUNDING times
    the condition number of the variables, and a turn of either changes the trace by 2k angles.
    """
    p = len(space.variables)
    sizes = counts + len(included)
    high, low = (singular_values(space.variables, round_up) ** 2 for round_up in (True, False))
    pairs = np.minimum(sizes, p - sizes)
    ratios = np.array([(low[::-1][i::-1] / high[: i + 1]).max() for i in range(pairs.max())])
    ratios = np.minimum(ratios, 1)
    shortfalls = np.cumsum(np.append(0, 4 * ratios / (1 + ratios) ** 2))
    losses = np.maximum(sizes - pairs + shortfalls[pairs], evaluate(cancor, space, included))
    least_eigenvalue = max(low[-1], DEPENDENT / p)  # since the variables are independent
    angle = ROUNDING * math.sqrt(high[0] / least_eigenvalue)
    return losses - 4 * sizes * angle
