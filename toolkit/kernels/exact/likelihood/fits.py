"""The two fits of a deviance search: one that scores a subset, and one that bounds its subsets."""

import numpy as np

from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.newton import (
    WEIGHTED,
    NewtonScratch,
    advance,
    dual,
    evaluate,
    find_step,
)
from toolkit.kernels.runtime.jit import bare_kernel, routine

CONVERGED = 1e-14
"""A score is final once Newton's step promises less than this, times the root of the product of
the deviance and the null deviance. The root of the loss is then right to as much."""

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


@routine
def _remoteness(data: ModelData, work: NewtonScratch, k: int) -> float:
    largest = 1.0
    for j in range(k):
        largest = max(largest, data.remoteness[work.picks[j]])
    return largest


@routine
def _orthonormalise(data: ModelData, work: NewtonScratch, basis: np.ndarray, k: int) -> None:
    """Gram-Schmidt, among the ordinary columns and among the remote ones, which must not mix.

    A count's variance lies between that of the null model and the count itself, so its row is
    weighted by their geometric mean.
    """
    n = len(data.y)
    weights = work.rows[WEIGHTED]
    total = 0.0
    for i in range(n):
        weights[i] = data.weights[i] * (np.sqrt(1.0 + data.y[i]) if data.poisson else 1.0)
        total += weights[i]
    for j in range(k):
        remote = data.remoteness[work.picks[j]] > 1.0
        for s in range(j + 1):
            if remote != (data.remoteness[work.picks[s]] > 1.0):
                continue
            product = 0.0
            for i in range(n):
                product += weights[i] * basis[s, i] * basis[j, i]
            product /= total
            if s < j:
                for i in range(n):
                    basis[j, i] -= product * basis[s, i]
            else:
                for i in range(n):
                    basis[j, i] *= 1.0 / np.sqrt(product)


@bare_kernel
def score(data: ModelData, work: NewtonScratch, basis: np.ndarray, k: int) -> float:
    """The loss of the k picked columns, which are independent. It depends on nothing else.

    Without a ridge they are made orthonormal first, so that the information does not square their
    condition number. If they separate the classes completely, the loss is its limit, 0.

    A remote row hides what the others have to gain until its own variance is tiny, and each step
    divides that by e. So a fit that seems converged goes on for ln(remoteness) steps.
    """
    for j in range(k):
        for i in range(len(data.y)):
            basis[j, i] = data.columns[work.picks[j], i]
    if data.shrinkage == 0.0:
        _orthonormalise(data, work, basis, k)
    patience = np.log(_remoteness(data, work, k))
    for j in range(k):
        work.picks[j] = j
    _start_at_null(data, work, k)
    reach = np.log(2.0 * data.total_weight / SCORE_OMITS) + patience
    deviance, count, separated = evaluate(data, basis, work, k, reach)
    calm = 0  # steps in a row that gained nothing
    for _ in range(200 + 2 * int(patience)):
        tolerance = CONVERGED * np.sqrt(data.null_deviance) * np.sqrt(max(deviance, 0.0))
        promised = find_step(data, basis, work, k, count)
        if promised <= tolerance and calm >= patience:
            break
        before = deviance
        deviance, count, separated = advance(data, basis, work, k, reach, before + tolerance)
        if separated:
            return 0.0
        calm = 0 if promised > tolerance and deviance < before else calm + 1
        if calm > patience or not deviance <= before + tolerance:
            deviance = deviance if deviance < before else before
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
    remoteness = _remoteness(data, work, k)
    if remoteness > 1.0:  # a step must not lose sight of that row
        reach = np.log(2.0 * data.total_weight / SCORE_OMITS) + np.log(remoteness)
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
