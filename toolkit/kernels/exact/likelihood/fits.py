"""The two fits of a deviance search: one that scores a subset, and one that bounds its subsets."""

import numpy as np

from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.newton import (
    NewtonScratch,
    advance,
    dual,
    evaluate,
    find_step,
)
from toolkit.kernels.runtime.jit import bare_kernel, routine

CONVERGED = 1e-14
"""A score is final once Newton's step promises less than this share of the null deviance."""

ROUGHLY = 0.5
"""A bound's fit may end once the step promises less than this, in units of the deviance."""

SCORE_OMITS, BOUND_OMITS = 1e-17, 0.1
"""The most deviance that all the inactive rows may hold. Leaving them out can only lower it."""


@routine
def _start_at_null(data: ModelData, work: NewtonScratch, k: int) -> None:
    for j in range(k):
        work.slopes[j] = data.null_predictor if j < data.intercept else 0.0


@routine
def pick(data: ModelData, work: NewtonScratch, subset: np.ndarray, width: int) -> int:
    """List the model's columns, with the constant first if there is one. Return their number."""
    work.picks[0] = len(data.columns) - 1
    for j in range(width):
        work.picks[data.intercept + j] = subset[j]
    return data.intercept + width


@bare_kernel
def score(data: ModelData, work: NewtonScratch, basis: np.ndarray, k: int) -> float:
    """The loss of the k picked columns, which are independent. It depends on nothing else.

    They are made orthonormal first, so that the information does not square their condition
    number. If they separate the classes completely, the loss is its limit, 0.
    """
    n = len(data.y)
    for j in range(k):
        for i in range(n):
            basis[j, i] = data.columns[work.picks[j], i]
        for s in range(j + 1):
            product = 0.0
            for i in range(n):
                product += data.weights[i] * basis[s, i] * basis[j, i]
            product /= data.total_weight
            share = product if s < j else 1.0 - 1.0 / np.sqrt(product)
            for i in range(n):
                basis[j, i] -= share * basis[s, i]
        work.picks[j] = j
    _start_at_null(data, work, k)
    reach = np.log(2.0 * data.total_weight / SCORE_OMITS)
    tolerance = CONVERGED * data.null_deviance
    deviance, count, separated = evaluate(data, basis, work, k, reach)
    for _ in range(200):
        promised = find_step(data, basis, work, k, count)
        if promised <= tolerance:
            break
        before = deviance
        deviance, count, separated = advance(data, basis, work, k, reach, before + tolerance)
        if separated:
            return 0.0
        if not deviance < before:
            deviance = before
            break
    return max(deviance, 0.0) / data.null_deviance


@bare_kernel
def bound(
    data: ModelData, work: NewtonScratch, k: int, limits: np.ndarray, ranked: bool
) -> tuple[float, int]:
    """A loss that no subset of the k picked columns goes below, and the Newton steps that it took.

    The fit starts from `work.slopes`. It ends when each limit is known to be under the bound or
    over the best loss. If `ranked`, and some are over, it also gets near enough to the maximum for
    the coefficients to rank the variables. With no limits it converges.
    The factor and the step are left at those of the last point.
    """
    null, design = data.null_deviance, data.columns
    reach = np.log(2.0 * data.total_weight / BOUND_OMITS)
    deviance, count, _ = evaluate(data, design, work, k, reach)
    if not deviance <= null:
        _start_at_null(data, work, k)
        deviance, count, _ = evaluate(data, design, work, k, reach)
    floor, steps = 0.0, 0
    while True:
        promised, steps = find_step(data, design, work, k, count), steps + 1
        over, doubtful = False, -1.0  # the largest limit that is not known to be over
        for limit in limits:
            over |= limit * null >= deviance
            doubtful = max(doubtful, limit * null) if limit * null < deviance else doubtful
        hopeful = floor <= doubtful < deviance - promised and (promised < ROUGHLY or not over)
        if hopeful or not len(limits):
            floor = max(floor, dual(data, work, k, count))
        settled = floor > doubtful and (promised < ROUGHLY or not (over and ranked))
        if (settled and len(limits) > 0) or promised < 1e-9 or steps == 40:
            return floor / null, steps
        deviance, count, _ = advance(data, design, work, k, reach, deviance + 1e-3)
