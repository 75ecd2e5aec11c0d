"""Newton's method for a logistic or a Poisson regression, and a lower bound from any of its steps.

A row whose fitted mean all but equals its y, which is then 0 or 1, is left out of the sums. The
other rows are *active*. Where classes are nearly separated, few are.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.linalg.householder import dot
from toolkit.kernels.runtime.jit import routine
from toolkit.kernels.runtime.simd import LANES, load, peek, poke, spread, store, total

LEAST_CURVATURE = 1e-4
"""Times its residual. A row that is fitted very badly has no curvature, and would stall a step."""

SINGULAR = 1e-14
"""A coefficient whose pivot is below this share of its diagonal takes no step."""

LARGEST_COEFFICIENTS = 1e9
"""The absolute sum of coefficients, on columns of mean square 1, up to which `dual` is a bound.

Each is divided by the remoteness of its column first.
"""

SUM_ROUNDING = 2.0**-51
"""The error of a sum of products, as a share of the sum of their sizes."""

PREDICTOR, RESIDUAL, CURVATURE, WEIGHTED, CHANGE = range(5)


class NewtonScratch(NamedTuple):
    """For k columns and n rows, both padded."""

    picks: np.ndarray  # k: the rows of the design that are the model's columns
    slopes: np.ndarray  # k: their coefficients
    step: np.ndarray  # k
    factor: np.ndarray  # k x k: the Cholesky factor of the information, with 1 / its diagonal
    active: np.ndarray  # n: the numbers of the active rows
    gathered: np.ndarray  # (k + 3) x n: the model's columns on those rows
    rows: np.ndarray  # 5 x n: PREDICTOR on all rows, and the others on the active ones


@routine
def _mixed_row(y: float, excess: float) -> tuple[float, float, float]:
    """The residual, the variance and half the deviance of a share y between 0 and 1, whose log odds
    the predictor exceeds by that much. This form keeps its digits for many trials."""
    share = y if excess < 0.0 else 1.0 - y  # that of the outcome which is predicted too seldom
    fall = np.expm1(-abs(excess))
    divisor = 1.0 + share * fall
    missed = -share * (1.0 - share) * fall / divisor
    variance = share * (1.0 - share) * (1.0 + fall) / (divisor * divisor)
    return (
        missed if excess < 0.0 else -missed,
        variance,
        np.log1p(share * fall) + share * abs(excess),
    )


@routine
def evaluate(
    data: ModelData, design: np.ndarray, work: NewtonScratch, k: int, reach: float
) -> tuple[float, int, bool]:
    """The deviance, the number of active rows, and whether every row is on its own side of 0.

    The deviance has the price of the slopes in it, and under a ridge no fit counts as separated.
    A row is active unless its mean is within exp(-reach) of a y of 0 or, if binomial, of 1.
    """
    rows = work.rows
    for c in range(0, design.shape[1], LANES):
        sums = load(data.offset, c)
        for j in range(k):
            sums += peek(work.slopes, j) * load(design, work.picks[j], c)
        store(sums, rows, PREDICTOR, c)
    deviance = 0.0
    for j in range(data.intercept, k if data.shrinkage > 0.0 else 0):
        deviance += data.shrinkage * work.slopes[j] ** 2
    separated = not data.poisson and data.shrinkage == 0.0
    count = 0
    for i in range(len(data.y)):
        sign = -1.0 if data.y[i] == 0.0 else 0.0 if data.poisson or data.y[i] < 1.0 else 1.0
        work.active[count] = i
        count += not sign * rows[PREDICTOR, i] > reach
    for a in range(count):
        i = work.active[a]
        y, predictor = peek(data.y, i), peek(rows, PREDICTOR, i)
        if not data.poisson and 0.0 < y < 1.0:
            residual, variance, half = _mixed_row(y, predictor - peek(data.log_y, i))
            separated = False
        elif not data.poisson:
            margin = (2.0 * y - 1.0) * predictor
            odds = np.exp(-abs(margin))
            likelier = 1.0 / (1.0 + odds)
            residual = (2.0 * y - 1.0) * (odds * likelier if margin > 0.0 else likelier)
            variance, half = odds * likelier * likelier, np.log(1.0 + odds) - min(margin, 0.0)
            separated &= margin > 1e-6
        elif y > 0.0:  # with e = log(mean / y), this form keeps its digits for large counts
            excess = predictor - peek(data.log_y, i)
            residual = -y * np.expm1(excess)
            variance, half = y - residual, -residual - y * excess
        else:
            variance = half = np.exp(predictor)
            residual = -variance
        deviance += 2.0 * peek(data.weights, i) * half
        rows[RESIDUAL, a] = residual
        rows[CURVATURE, a] = max(variance, LEAST_CURVATURE * abs(residual))
    return deviance, count, separated


@routine
def _weigh(data: ModelData, work: NewtonScratch, source: int, count: int) -> int:
    """Write a row times the weights to WEIGHTED, padded with zeros. Return the padded length."""
    padded = -(-count // LANES) * LANES
    for a in range(count):
        work.rows[WEIGHTED, a] = work.rows[source, a] * peek(data.weights, work.active[a])
    for a in range(count, padded):
        work.rows[WEIGHTED, a] = 0.0
    return padded


@routine
def _score_of(work: NewtonScratch, j: int, padded: int) -> float:
    """The product of column j with WEIGHTED."""
    sums = spread(0.0)
    for c in range(0, padded, LANES):
        sums += load(work.rows, WEIGHTED, c) * load(work.gathered, j, c)
    return total(sums)


@routine
def _fill_information(work: NewtonScratch, k: int, padded: int) -> None:
    """The lower triangle of X'WX, four entries at a time, for the weights in WEIGHTED."""
    gathered, factor = work.gathered, work.factor
    for i in range(k):
        for j in range(0, i + 1, 4):
            s0 = s1 = s2 = s3 = spread(0.0)
            for c in range(0, padded, LANES):
                column = load(work.rows, WEIGHTED, c) * load(gathered, i, c)
                s0 = s0 + column * load(gathered, j, c)
                s1 = s1 + column * load(gathered, j + 1, c)
                s2 = s2 + column * load(gathered, j + 2, c)
                s3 = s3 + column * load(gathered, j + 3, c)
            factor[i, j], factor[i, j + 1] = total(s0), total(s1)
            factor[i, j + 2], factor[i, j + 3] = total(s2), total(s3)


@routine
def find_step(
    data: ModelData, design: np.ndarray, work: NewtonScratch, k: int, count: int
) -> float:
    """Find Newton's step from the last point, and return the fall in deviance that it promises."""
    factor, step = work.factor, work.step
    for j in range(k):
        pick = work.picks[j]
        for a in range(count):
            poke(peek(design, pick, work.active[a]), work.gathered, j, a)
    _fill_information(work, k, _weigh(data, work, CURVATURE, count))
    padded, promised = _weigh(data, work, RESIDUAL, count), 0.0
    for j in range(k):  # column j of the factor, and of the forward substitution
        score = _score_of(work, j, padded)
        if j >= data.intercept:
            factor[j, j] += data.shrinkage
            score -= data.shrinkage * work.slopes[j]
        pivot = peek(factor, j, j)
        for s in range(j):
            pivot -= peek(factor, j, s) * peek(factor, j, s)
            score -= peek(factor, j, s) * peek(step, s)
        scale = 1.0 / np.sqrt(pivot) if pivot > SINGULAR * factor[j, j] else 0.0
        factor[j, j], step[j] = scale, score * scale
        promised += step[j] * step[j]
        for i in range(j + 1, k):
            entry = peek(factor, i, j)
            for s in range(j):
                entry -= peek(factor, i, s) * peek(factor, j, s)
            poke(entry * scale, factor, i, j)
    for j in range(k - 1, -1, -1):
        step[j] *= factor[j, j]
        for s in range(j):
            step[s] -= peek(factor, j, s) * peek(step, j)
    return promised


@routine
def advance(
    data: ModelData, design: np.ndarray, work: NewtonScratch, k: int, reach: float, ceiling: float
) -> tuple[float, int, bool]:
    """Take the step, halved until the deviance is at most `ceiling`. Returns as `evaluate` does."""
    length, found = 1.0, (np.inf, 0, False)
    for halvings in range(60):
        for j in range(k):
            work.slopes[j] += (-length if halvings else length) * work.step[j]
        found = evaluate(data, design, work, k, reach)
        if found[0] <= ceiling:
            break
        length /= 2.0
    return found


@routine
def _dual_term(data: ModelData, i: int, left: float) -> float:
    """Half of what row i adds to D, at the mean m = y - `left`."""
    y = data.y[i]
    if data.poisson and y == 0.0:
        return left * (np.log(-left) - 1.0) if left < 0.0 else 0.0
    if not data.poisson and (y == 0.0 or y == 1.0):
        miss = abs(left)
        return -miss * np.log(miss) - (1.0 - miss) * np.log(1.0 - miss) if 0 < miss < 1 else 0.0
    term = left * data.log_y[i]
    if left < y:
        term -= (y - left) * np.log1p(-left / y)
    if data.poisson:
        return term - left
    failures = 1.0 - y
    return term - (failures + left) * np.log1p(left / failures) if -left < failures else term


@routine
def dual(data: ModelData, work: NewtonScratch, k: int, count: int) -> float:
    """A deviance that no coefficients go below, from the step that was just found.

    For any means m, the deviance at coefficients b is at least D(m) - 2 (Xb + offset)'W(y - m), by
    Fenchel's inequality. D is 2 sum w (h(m) - h(y)), where h is the entropy if binomial, and
    m - m log m if Poisson. The means that a Newton step predicts make g = X'W(y - m) vanish. What
    rounding or clipping leaves of it is measured, and charged at the largest coefficients. Under a
    ridge a slope can gain no more than g² / shrinkage, whatever its size. An inactive row takes
    m = y, and adds nothing.
    """
    rows = work.rows
    for c in range(0, count, LANES):
        sums = spread(0.0)
        for j in range(k):
            sums += peek(work.step, j) * load(work.gathered, j, c)
        store(sums, rows, CHANGE, c)
    value = misses = 0.0
    for a in range(count):
        i = work.active[a]
        left = min(rows[RESIDUAL, a] - rows[CURVATURE, a] * rows[CHANGE, a], data.y[i])  # y - m
        if not data.poisson:
            left = max(left, data.y[i] - 1.0)
        rows[CHANGE, a] = left
        value += 2.0 * data.weights[i] * (_dual_term(data, i, left) - left * data.offset[i])
        misses += data.weights[i] * abs(left)
    padded = _weigh(data, work, CHANGE, count)
    imbalance = SUM_ROUNDING * misses  # this much also covers the rounding of the value
    for j in range(k):
        magnitude = 0.0
        for a in range(count):
            magnitude += abs(peek(rows, WEIGHTED, a) * peek(work.gathered, j, a))
        gradient = abs(_score_of(work, j, padded)) + SUM_ROUNDING * magnitude
        if data.shrinkage > 0.0 and j >= data.intercept:
            value -= gradient * gradient / data.shrinkage
        else:
            imbalance = max(imbalance, gradient * data.remoteness[work.picks[j]])
    bound = value - 2.0 * LARGEST_COEFFICIENTS * imbalance
    return bound if bound > 0.0 else 0.0


@routine
def invert_factor(work: NewtonScratch, k: int, inverse: np.ndarray) -> None:
    """Write the inverse factor's columns as rows, whose products are then the covariances."""
    for j in range(k):
        for i in range(inverse.shape[1]):
            poke(0.0, inverse, j, i)
        for i in range(j, k):
            entry = 1.0 if i == j else 0.0
            for s in range(j, i):
                entry -= peek(work.factor, i, s) * peek(inverse, j, s)
            poke(entry * peek(work.factor, i, i), inverse, j, i)


@routine
def covariance(inverse: np.ndarray, i: int, j: int) -> float:
    return dot(inverse, i, j, max(i, j))
