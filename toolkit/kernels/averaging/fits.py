"""One regression at a time, reached from the one before by adding and dropping variables.

The variables in hand have *duals*: dual i lies in their span, has the product 1 with variable i,
and is orthogonal to the others. Its product with the target is slope i, and the duals' own products
are the inverse of the cross-products. A variable enters or leaves in one pass over the duals
(Greville 1960). They also tell the rank for a deviance, whose fit is Newton's.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.likelihood import fits, newton
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.newton import CURVATURE, PREDICTOR, RESIDUAL, NewtonScratch
from toolkit.kernels.linalg.householder import copy_row, dot
from toolkit.kernels.runtime.jit import bare_kernel, inlined, routine
from toolkit.kernels.runtime.simd import LANES, load, store
from toolkit.kernels.space import DEPENDENT

WORN = 2e4
"""Each step adds the length of its dual to the wear. At this much, the duals are made afresh."""

CANCELLED = 0.01
"""A variable that keeps less of its variance is projected twice, to stay orthogonal."""

# Rows of `Span.vectors`, counted from the end of the variables.
TARGET, RESIDUALS, NEWCOMER, DUALS = range(4)


class Span(NamedTuple):
    """P variables, and those of them that are in hand."""

    vectors: np.ndarray  # the variables, the three rows that are named above, and the duals
    owners: np.ndarray  # for each variable, its place in an array of choices
    yielding: np.ndarray  # for each variable: if others determine it, is it merely left out?
    held: np.ndarray  # the variables in hand; one place more than there can be
    in_hand: np.ndarray  # for each variable
    shares: np.ndarray  # scratch: the regression of a newcomer on those in hand
    width: np.ndarray  # one number
    wear: np.ndarray  # one number; infinite at first
    rows: int  # n
    freedom: int  # that of the model without variables
    exact_fit: float  # a smaller loss counts as this


class Likelihood(NamedTuple):
    """What a deviance needs besides. The variables of `data` are those of the span."""

    data: ModelData
    work: NewtonScratch
    basis: np.ndarray  # for `fits.score`
    inverse: np.ndarray  # for `newton.invert_factor`


@inlined
def _subtract(vectors: np.ndarray, i: int, times: float, j: int) -> None:
    for c in range(0, vectors.shape[1], LANES):
        store(load(vectors, i, c) - times * load(vectors, j, c), vectors, i, c)


@routine
def _add(span: Span, variable: int) -> bool:
    """False, with nothing changed, if that would make the variables dependent."""
    vectors = span.vectors
    width = span.width[0]
    new = len(span.owners) + NEWCOMER
    duals = len(span.owners) + DUALS
    copy_row(vectors, variable, vectors, new)
    pivot = 0.0
    steepest = 1.0
    for again in range(2):
        for i in range(width):
            share = dot(vectors, duals + i, new if again else variable, 0)
            _subtract(vectors, new, share, span.held[i])
            span.shares[i] = span.shares[i] + share if again else share
            steepest = max(steepest, span.shares[i] ** 2)
        pivot = dot(vectors, new, new, 0)
        if pivot > CANCELLED:
            break
    if pivot <= DEPENDENT * steepest or width + 1 == len(span.held):
        return False
    for c in range(0, vectors.shape[1], LANES):
        store(load(vectors, new, c) * (1.0 / pivot), vectors, duals + width, c)
    for i in range(width):
        _subtract(vectors, duals + i, span.shares[i], duals + width)
    residuals = len(span.owners) + RESIDUALS
    _subtract(vectors, residuals, dot(vectors, new, residuals, 0), duals + width)
    span.held[width] = variable
    span.in_hand[variable] = True
    span.width[0] = width + 1
    span.wear[0] += np.sqrt(steepest / pivot)
    return True


@routine
def _drop(span: Span, place: int) -> None:
    vectors = span.vectors
    last = span.width[0] - 1
    start = len(span.owners)
    duals = start + DUALS
    old = start + NEWCOMER
    copy_row(vectors, duals + place, vectors, old)
    copy_row(vectors, duals + last, vectors, duals + place)
    span.in_hand[span.held[place]] = False
    span.held[place] = span.held[last]
    span.width[0] = last
    pivot = 1.0 / dot(vectors, old, old, 0)
    for i in range(duals, duals + last):
        _subtract(vectors, i, pivot * dot(vectors, i, old, 0), old)
    _subtract(vectors, start + RESIDUALS, -pivot * dot(vectors, old, start + TARGET, 0), old)
    span.wear[0] += np.sqrt(1.0 / pivot)


@routine
def move_to(span: Span, chosen: np.ndarray) -> int:
    """Take in hand the variables whose owners are chosen.

    Returns how many of them yielded, or -1 if they are dependent.
    """
    for place in range(span.width[0] - 1, -1, -1):
        if not chosen[span.owners[span.held[place]]]:
            _drop(span, place)
    if span.wear[0] > WORN:
        start = len(span.owners)
        copy_row(span.vectors, start + TARGET, span.vectors, start + RESIDUALS)
        for place in range(span.width[0]):
            span.in_hand[span.held[place]] = False
        span.width[0] = 0
        span.wear[0] = 0.0
    yielded = 0
    for variable in range(len(span.owners)):
        if (
            chosen[span.owners[variable]]
            and not span.in_hand[variable]
            and not _add(span, variable)
        ):
            if not span.yielding[variable]:
                return -1
            yielded += 1
    return yielded


@inlined
def _loss(span: Span) -> float:
    residuals = len(span.owners) + RESIDUALS
    return max(dot(span.vectors, residuals, residuals, 0), span.exact_fit)


@routine
def misfit(span: Span, likelihood: Likelihood | None) -> float:
    """-2 ln L of the variables in hand, but for a constant."""
    if likelihood is None:
        return span.rows * np.log(_loss(span))
    data = likelihood.data
    k = fits.pick(data, likelihood.work, span.held, span.width[0])
    loss = fits.score(data, likelihood.work, likelihood.basis, k)
    return data.null_deviance * max(loss, span.exact_fit)


@routine
def _add_squares(span: Span, weight: float, coefficients: np.ndarray, within: np.ndarray) -> float:
    """Write the slopes, add `weight` times their covariance, and return the error variance."""
    start = len(span.owners)
    variance = _loss(span) / (span.freedom - span.width[0])
    for i in range(span.width[0]):
        dual = start + DUALS + i
        coefficients[span.held[i]] = dot(span.vectors, dual, start + TARGET, 0)
        for j in range(span.width[0]):
            product = dot(span.vectors, dual, start + DUALS + j, 0)
            within[span.held[i], span.held[j]] += weight * variance * product
    return variance


@routine
def _add_likelihood(
    span: Span, likelihood: Likelihood, weight: float, coefficients: np.ndarray, within: np.ndarray
) -> None:
    """The same after `misfit` of a deviance, whose coefficients are on an orthonormal basis.

    One more step, as a weighted regression of the working response, gives those of the columns.
    """
    data, work, basis, inverse = likelihood
    k = data.intercept + span.width[0]
    count = newton.evaluate(data, basis, work, k, np.inf)[1]
    for i in range(count):
        fitted = work.rows[PREDICTOR, i] - data.offset[i]
        work.rows[RESIDUAL, i] += work.rows[CURVATURE, i] * fitted
    fits.pick(data, work, span.held, span.width[0])
    newton.find_step(data, data.columns, work, k, count)
    newton.invert_factor(work, k, inverse)
    for i in range(k):
        coefficients[work.picks[i]] = work.step[i]
        for j in range(k):
            within[work.picks[i], work.picks[j]] += weight * newton.covariance(inverse, i, j)


class Batch(NamedTuple):
    """Listed models. Each weighs exp(-(charge + `heat` * misfit) / 2)."""

    members: np.ndarray  # a row of flags for each model
    charges: np.ndarray
    heat: float  # 1, or 0 for models that come with their weights
    # The results. The constant has the last place.
    misfits: np.ndarray  # infinite for a dependent model
    coefficients: np.ndarray  # a row for each model
    variances: np.ndarray  # of the errors
    within: np.ndarray  # the sum of weight * covariance, where the heaviest model weighs 1


@bare_kernel
def fit_batch(span: Span, likelihood: Likelihood | None, batch: Batch, stop: np.ndarray) -> None:
    """Fill in the batch's results, which start at 0."""
    least = np.inf
    for m in range(len(batch.members)):
        batch.misfits[m] = np.inf
        if stop[0] or move_to(span, batch.members[m]) < 0:
            continue
        batch.misfits[m] = misfit(span, likelihood)
        score = batch.charges[m] + batch.heat * batch.misfits[m]
        if score < least:
            shrink = np.exp((score - least) / 2)
            for i in range(len(batch.within)):
                for j in range(len(batch.within)):
                    batch.within[i, j] *= shrink
            least = score
        weight = np.exp((least - score) / 2)
        if likelihood is None:
            batch.variances[m] = _add_squares(span, weight, batch.coefficients[m], batch.within)
        else:
            _add_likelihood(span, likelihood, weight, batch.coefficients[m], batch.within)
