"""The relaxation of a node with several targets or with groups, by Newton's method on the shares.

Each free term has a share z from 0 to 1, with m in all, and its variables have the ridge D_j / z.
The value f(z) of that regression is convex, and its slope in a share is minus the term's worth.
With M = Q - Q(Q + D / z)⁻¹Q, its second derivative in two shares is the sum, over their variables,
of 2 M_ij g_i'g_j / (D_i D_j). Nothing here need be exact: any β gives a valid bound.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import LANES, load, peek, store

INCLUDED = -1  # the term of a variable whose share is always 1
SHARE, WORTH, AIM, SLOPE, BEFORE = range(5)
STEPS = 8
EXCHANGES = 6  # for each term, in one step
SETTLED = 0.03
"""Shares are good enough once their bound lacks only this much of their value's way to the goal."""


class Model(NamedTuple):
    """A regression on the few variables of a support, by their places in it."""

    gram: np.ndarray  # Q
    products: np.ndarray  # c, by target
    own: np.ndarray  # D
    terms: np.ndarray  # the place of each variable's term, or INCLUDED
    numbers: np.ndarray  # five rows, by term
    swept: np.ndarray  # M, and below it g by target
    curvature: np.ndarray  # by two terms


@inlined
def share_of(model: Model, a: int) -> float:
    return 1.0 if model.terms[a] == INCLUDED else model.numbers[SHARE, model.terms[a]]


@routine
def _evaluate(model: Model, count: int, terms: int, slopes: np.ndarray) -> float:
    """Fill in M, g, the worths and the slopes at the present shares. Returns what they gain."""
    q = len(model.products)
    swept = model.swept
    spare = len(swept) - 1
    for c in range(0, count, LANES):
        for a in range(count):
            store(load(model.gram, a, c), swept, a, c)
        for target in range(q):
            store(load(model.products, target, c), swept, count + target, c)
    for a in range(count):
        if share_of(model, a) > 0.0:
            scale = 1.0 / (model.own[a] / share_of(model, a) + max(swept[a, a], 0.0))
            for c in range(0, count, LANES):
                store(load(swept, a, c) * scale, swept, spare, c)
            for b in range(count + q):
                times = peek(swept, b, a)
                for c in range(0, count, LANES):
                    store(load(swept, b, c) - times * load(swept, spare, c), swept, b, c)
    for term in range(terms):
        model.numbers[WORTH, term] = 0.0
    gain = 0.0
    for a in range(count):
        for target in range(q):
            gradient = swept[count + target, a]
            slopes[target, a] = share_of(model, a) * gradient / model.own[a]
            gain += slopes[target, a] * model.products[target, a]
            if model.terms[a] != INCLUDED:
                model.numbers[WORTH, model.terms[a]] += gradient * gradient / model.own[a]
    return gain


@routine
def _find_curvature(model: Model, count: int, terms: int) -> None:
    for term in range(terms):
        for other in range(terms):
            model.curvature[term, other] = 0.0
    for a in range(count):
        for b in range(count if model.terms[a] != INCLUDED else 0):
            if model.terms[b] != INCLUDED:
                overlap = 0.0
                for row in range(count, count + len(model.products)):
                    overlap += peek(model.swept, row, a) * peek(model.swept, row, b)
                overlap *= 2.0 * peek(model.swept, a, b) / (model.own[a] * model.own[b])
                model.curvature[model.terms[a], model.terms[b]] += overlap


@routine
def _aim(model: Model, terms: int) -> None:
    """Lower the quadratic model of f, by moving shares between two terms at a time."""
    aims = model.numbers[AIM]
    slopes = model.numbers[SLOPE]
    curvature = model.curvature
    for term in range(terms):
        aims[term] = model.numbers[SHARE, term]
        slopes[term] = model.numbers[WORTH, term]
    first = 0.0
    for _ in range(EXCHANGES * terms):
        up = down = -1
        for term in range(terms):
            if aims[term] < 1.0 and (up < 0 or slopes[term] > slopes[up]):
                up = term
        most = 1e-5 * first
        step = 0.0
        for term in range(terms if up >= 0 else 0):
            slope = slopes[up] - slopes[term]
            if aims[term] > 0.0 and slope > 0.0:
                bend = curvature[up, up] - 2.0 * curvature[up, term] + curvature[term, term]
                length = slope / max(bend, slope)
                if slope * length > most:
                    most = slope * length
                    down = term
                    step = min(length, aims[term], 1.0 - aims[up])
        if down < 0:
            return
        first = max(first, most)
        aims[up] = 1.0 if step == 1.0 - aims[up] else aims[up] + step
        aims[down] -= step
        for term in range(terms):
            slopes[term] -= step * (peek(curvature, up, term) - peek(curvature, down, term))


@routine
def _fill(model: Model, terms: int, adds: int) -> None:
    """Make the shares add up to `adds`, as far as there are terms."""
    shares = model.numbers[SHARE]
    held = 0.0
    for term in range(terms):
        held += shares[term]
    lacking = min(adds, terms) - held
    for term in range(terms):
        if lacking < 0.0:
            shares[term] *= adds / held
        elif lacking > 1e-9:
            shares[term] = min(shares[term] + (1.0 - shares[term]) * lacking / (terms - held), 1.0)


@routine
def _shortfall(model: Model, terms: int, adds: int) -> tuple[float, float]:
    """How far the bound among these terms is below the value; and the last worth that counts."""
    worths = model.numbers[WORTH]
    shortfall = 0.0
    last = np.inf if terms >= adds else 0.0
    for term in range(terms):
        ahead = 0
        for other in range(terms):
            tied = (worths[other] == worths[term]) & (other < term)
            ahead += (worths[other] > worths[term]) | tied
        shortfall += worths[term] * ((ahead < adds) - model.numbers[SHARE, term])
        if ahead < adds:
            last = min(last, worths[term])
    return shortfall, last


@routine
def improve(
    model: Model, count: int, terms: int, adds: int, wanted: float, slopes: np.ndarray
) -> tuple[float, float, int]:
    """Improve the shares, until it is clear on which side of `wanted` the best gain lies.

    Writes the slopes. Returns their gain, the `adds`-th largest worth, and the evaluations made.
    """
    numbers = model.numbers
    _fill(model, terms, adds)
    before = -np.inf
    gain = last = 0.0
    for step in range(STEPS):
        gain = _evaluate(model, count, terms, slopes)
        shortfall, last = _shortfall(model, terms, adds)
        if step == STEPS - 1 or not shortfall > SETTLED * min(abs(gain - wanted), gain):
            return gain, last, step + 1
        if gain < before:  # the step was too long
            for term in range(terms):
                numbers[SHARE, term] = (numbers[SHARE, term] + 2.0 * numbers[BEFORE, term]) / 3.0
            continue
        before = gain
        _find_curvature(model, count, terms)
        _aim(model, terms)
        for term in range(terms):
            numbers[BEFORE, term] = numbers[SHARE, term]
            numbers[SHARE, term] = numbers[AIM, term]
    return gain, last, STEPS
