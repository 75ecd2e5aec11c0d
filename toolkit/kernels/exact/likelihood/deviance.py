"""Branch and bound for the deviance of a logistic or a Poisson regression.

No subset of a node has a higher likelihood than all of its variables together, so one fit bounds
the node. That fit also ranks the free variables by their Wald statistics, and the search branches
on the largest. The child that includes it has the same variables, and needs no fit. The child that
drops it starts from the coefficients that the quadratic model of the likelihood predicts.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.exact.incumbents import Incumbents, break_ties
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.fits import bound, pick, score
from toolkit.kernels.exact.likelihood.newton import NewtonScratch, covariance, invert_factor
from toolkit.kernels.exact.likelihood.penalty import Penalty, enter
from toolkit.kernels.exact.likelihood.rows import belongs, constrain, split, trim
from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH, list_included
from toolkit.kernels.linalg.householder import QRScratch, span_subset
from toolkit.kernels.runtime.jit import bare_kernel, routine
from toolkit.kernels.space import Space


class DevianceScratch(NamedTuple):
    """Coefficients are kept by variable, with the intercept's last."""

    qr: QRScratch
    newton: NewtonScratch
    basis: np.ndarray  # for `score`
    small: np.ndarray  # for each row of the stack, the coefficients of its included variables
    large: np.ndarray  # and where the fit of all its variables starts
    fitted: np.ndarray  # the coefficients of the last such fit
    places: np.ndarray  # each variable's place among the columns of that fit
    inverse: np.ndarray  # the inverse of its Cholesky factor


@routine
def _bound_from(
    data: ModelData,
    work: DevianceScratch,
    start: np.ndarray,
    width: int,
    limits: np.ndarray,
    ranked: bool,
) -> tuple[float, float]:
    """Bound the loss of `qr.subset[:width]`, and improve `start`. Also returns the nanoseconds."""
    newton = work.newton
    k = pick(data, newton, work.qr.subset, width)
    for j in range(k):
        newton.slopes[j] = start[newton.picks[j]]
    floor, steps = bound(data, newton, k, limits, ranked)
    for j in range(k):
        start[newton.picks[j]] = newton.slopes[j]
    return floor, steps * _step_time(data, k)


@routine
def _is_independent(space: Space, data: ModelData, work: DevianceScratch, width: int) -> bool:
    """Whether `qr.subset[:width]` is. Under a ridge any columns are."""
    return data.shrinkage > 0.0 or span_subset(space, work.qr, width, 0)


@routine
def _step_time(data: ModelData, k: int) -> float:
    return len(data.y) * (8.0 + k * (0.5 + k / 50.0)) + k**3 / 6.0 + 300.0


@routine
def _largest_wald(work: DevianceScratch, stack: np.ndarray, d: int) -> int:
    position, best = 0, -1.0
    for j in range(stack[d, WIDTH]):
        u = stack[d, FREE + j]
        variance = covariance(work.inverse, work.places[u], work.places[u])
        wald = work.fitted[u] ** 2 / variance if variance > 0.0 else 0.0
        if wald > best:
            position, best = j, wald
    return position


@routine
def _predict_without(work: DevianceScratch, u: int, start: np.ndarray) -> None:
    """The maximum of the last fit's quadratic model, with the coefficient of u held at 0."""
    place = work.places[u]
    variance = covariance(work.inverse, place, place)
    shift = work.fitted[u] / variance if variance > 0.0 else 0.0
    for v in range(len(start)):
        if work.places[v] >= 0:
            start[v] = work.fitted[v] - shift * covariance(work.inverse, place, work.places[v])


@bare_kernel
def search(
    space: Space,
    data: ModelData,
    incumbents: Incumbents,
    penalty: Penalty,
    rules: Rules | None,
    stack: np.ndarray,
    work: DevianceScratch,
    bounded: bool,
    budget: np.ndarray,
) -> int:
    """Work on the stack until it is closed or `budget[0]` is spent. Return the nodes visited."""
    limits, subset, newton = incumbents.limits, work.qr.subset, work.newton
    d, nodes, spent = len(stack) - 1, 0, 0.0
    floor, count = 0.0, -1  # the bound from the last large fit, and its width while it holds
    while d >= 0 and spent < budget[0]:
        forced = -1
        if rules is not None:  # noqa: SIM102 (Numba removes the branch only if it stands alone)
            if trim(stack, d, limits):
                forced = constrain(rules, stack, d)
        if not trim(stack, d, limits):
            d, count = d - 1, -1
            continue
        if stack[d, LOW] == d:
            nodes, stack[d, LOW] = nodes + 1, d + 1
            list_included(stack, d, subset)
            if belongs(rules, stack, subset, d):
                own, time = 0.0, 0.0
                if bounded:
                    own, time = _bound_from(data, work, work.small[d], d, limits[d : d + 1], False)
                if own <= limits[d] and _is_independent(space, data, work, d):
                    k = pick(data, newton, subset, d)
                    enter(incumbents, penalty, d, score(data, newton, work.basis, k), subset)
                    time += 12 * _step_time(data, k)
                spent += time
            continue
        low, high, width = stack[d, LOW], stack[d, HIGH], d + stack[d, WIDTH]
        if bounded and count != width:
            for i in range(width):
                subset[i] = stack[i, CHOSEN] if i < d else stack[d, FREE + i - d]
            floor, time = _bound_from(
                data, work, work.large[d], width, limits[low : high + 1], True
            )
            nodes, spent, count, k = nodes + 1, spent + time, width, width + data.intercept
            work.places[:] = -1
            for j in range(k):
                work.places[newton.picks[j]] = j
                work.fitted[newton.picks[j]] = newton.slopes[j] + newton.step[j]
            invert_factor(newton, k, work.inverse)
        earliest = -1
        while bounded and low <= high:
            if floor <= limits[high]:
                lost, earliest = break_ties(incumbents, stack, d, high, floor, subset)
                if not lost:
                    break
            high -= 1
        stack[d, HIGH] = high
        if low > high:
            continue
        j = forced if forced >= 0 else max(earliest, 0)
        if bounded and forced < 0 and earliest < 0:
            j = _largest_wald(work, stack, d)
        u = split(stack, d, j, forced >= 0)
        for v in range(len(work.fitted)):
            work.small[d + 1, v], work.large[d + 1, v] = work.small[d, v], work.fitted[v]
        if bounded:
            _predict_without(work, u, work.large[d])
        d += 1
        list_included(stack, d, subset)
        if not _is_independent(space, data, work, d):
            stack[d, HIGH] = -1
        spent += d * d * (work.qr.rows.shape[1] + 100) / 8
    return nodes
