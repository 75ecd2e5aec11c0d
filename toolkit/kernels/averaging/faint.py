"""The faint nodes of a long sum, in single precision and without their covariances.

Nearly all the work of a sum goes to nodes that hold little of its weight. So each node of one level
is first summed in singles, by plain elimination, for its weight, inclusions and mean slopes alone.
That is five times as quick. A node whose weight reaches one *unit* is then summed again in full,
and so is one that may hold a model for the shortlist, or whose rounding could be large.

The covariance of the slopes *within* the faint nodes is estimated. Each is summed in full with a
chance equal to its weight in units, and its covariance then stands for a whole unit.
"""

from typing import Any, NamedTuple

import numpy as np

from toolkit.kernels.averaging.triangles import BLOCK, WIDE, Weighing, place, weights_of
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    Lanes,
    larger,
    largest,
    load,
    not_below,
    peek,
    spread,
    store,
    where_less,
)

LEVEL = 11
"""Nodes of this level have enough models, 2,048 in each lane, to hide the cost of the sieve."""

ROUNDING = (LEVEL + 4) * 2.0**-24
"""Elimination in singles is exact for cross-products that differ by this share of their scale."""

TOLERATED = 0.25
"""The most by which rounding may move the logarithm of a weight, at worst. It is a bound for the
shortlist's sake, and the errors that occur are some ten thousand times smaller."""

FAINTEST = 1e-25
"""A smaller weight, in units, counts as 0. Its products with slopes are still normal singles."""

TRIANGLE = place(LEVEL + 1, 0)
VECTOR = 2 * (LEVEL + 1) * WIDE
"""Entries 2 r and 2 r + 1 of a vector are as (r, 0) and (r, r + 1) of the sums."""


class Sieve(NamedTuple):
    """One job's settings and scratch space. Weights in singles count in units."""

    level: int  # LEVEL, or -1 if every node is summed in full
    unit: float
    unit_ratio: float  # the ratio of a model of that weight
    how: Weighing
    credit: np.ndarray  # one number: the faint weight that no sampled node stands for yet
    # Singles. Buffer u serves the nodes below a node of level u + 1 that takes its variable.
    products: np.ndarray  # a TRIANGLE of cross-products for each buffer
    vectors: np.ndarray  # a VECTOR for each buffer
    pars: np.ndarray  # by the count of variables taken since the sieve's level
    # By level: the node's buffer, that count, and the product of its odds.
    buffers: np.ndarray
    counts: np.ndarray
    held: np.ndarray


@inlined
def _sum_pair(
    a00: Lanes, rest: tuple[Lanes, ...], pars: tuple[Lanes, ...], how: Weighing
) -> tuple[Lanes, ...]:
    """The weight, and the two entries each of levels 1 and 2, of a node at level 2."""
    a10, a11, a20, a21, a22 = rest
    inverse = 1.0 / a22
    l20 = a20 * inverse
    l21 = a21 * inverse
    second = a00 - l20 * a20  # the loss with variable 2 alone
    b10 = a10 - l21 * a20
    alone = a10 / a11  # the slope of variable 1, without variable 2 and with it
    joint = b10 / (a11 - l21 * a21)
    w_neither, w_first, w_second, w_both = weights_of(
        pars[0] / a00,
        pars[1] / (a00 - alone * a10),
        pars[2] / second,
        pars[3] / (second - joint * b10),
        how,
    )
    w_with = w_second + w_both
    slope = joint * w_both
    return (
        w_neither + w_first + w_with,
        0.0 - slope - alone * w_first,
        w_first + w_both,
        l21 * slope - l20 * w_with,
        w_with,
    )


@inlined
def _pars_of_pair(
    pars: np.ndarray, start: int, held: float, odds: np.ndarray
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    one = load(pars, start + WIDE)
    return (
        load(pars, start) * held,
        one * (held * peek(odds, 1)),
        one * (held * peek(odds, 2)),
        load(pars, start + 2 * WIDE) * (held * peek(odds, 1) * peek(odds, 2)),
    )


@inlined
def _sum_block(sieve: Sieve, odds: np.ndarray, lane: int) -> Lanes:
    """Write the vector of the node at level 3, and return its weight."""
    a = sieve.products
    at = sieve.buffers[BLOCK] * TRIANGLE + lane
    start = sieve.counts[BLOCK] * WIDE + lane
    held = peek(sieve.held, BLOCK)
    a30 = load(a, at + place(3, 0))
    a31 = load(a, at + place(3, 1))
    a32 = load(a, at + place(3, 2))
    inverse = 1.0 / load(a, at + place(3, 3))
    l30 = a30 * inverse
    l31 = a31 * inverse
    l32 = a32 * inverse
    given = (
        load(a, at + place(1, 0)) - l31 * a30,
        load(a, at + place(1, 1)) - l31 * a31,
        load(a, at + place(2, 0)) - l32 * a30,
        load(a, at + place(2, 1)) - l32 * a31,
        load(a, at + place(2, 2)) - l32 * a32,
    )
    pars = _pars_of_pair(sieve.pars, start + WIDE, held * peek(odds, 3), odds)
    weight, v1, chosen1, v2, chosen2 = _sum_pair(load(a, at) - l30 * a30, given, pars, sieve.how)
    out = sieve.buffers[BLOCK] * VECTOR + lane
    store(0.0 - l30 * weight - l31 * v1 - l32 * v2, sieve.vectors, out + 6 * WIDE)
    store(weight, sieve.vectors, out + 7 * WIDE)

    rest = (
        load(a, at + place(1, 0)),
        load(a, at + place(1, 1)),
        load(a, at + place(2, 0)),
        load(a, at + place(2, 1)),
        load(a, at + place(2, 2)),
    )
    without = _sum_pair(load(a, at), rest, _pars_of_pair(sieve.pars, start, held, odds), sieve.how)
    store(weight + without[0], sieve.vectors, out)
    store(v1 + without[1], sieve.vectors, out + 2 * WIDE)
    store(chosen1 + without[2], sieve.vectors, out + 3 * WIDE)
    store(v2 + without[3], sieve.vectors, out + 4 * WIDE)
    store(chosen2 + without[4], sieve.vectors, out + 5 * WIDE)
    return weight + without[0]


@inlined
def _take(sieve: Sieve, odds: np.ndarray, u: int) -> None:
    """Eliminate variable u into buffer u - 1, whose row u keeps the multipliers.

    An entry is two loads of singles, and both are written out.
    """
    a = sieve.products
    old = sieve.buffers[u] * TRIANGLE
    new = (u - 1) * TRIANGLE
    row = old + place(u, 0)
    left_inverse = 1.0 / load(a, row + u * WIDE)
    right_inverse = 1.0 / load(a, row + u * WIDE + SINGLES)
    for r in range(u):
        left = load(a, row + r * WIDE) * left_inverse
        right = load(a, row + r * WIDE + SINGLES) * right_inverse
        store(left, a, new + place(u, r))
        store(right, a, new + place(u, r) + SINGLES)
        i = place(r, 0)
        for c in range(row, row + (r + 1) * WIDE, WIDE):
            store(load(a, old + i) - left * load(a, c), a, new + i)
            store(load(a, old + i + SINGLES) - right * load(a, c + SINGLES), a, new + i + SINGLES)
            i += WIDE
    for below in range(BLOCK, u):
        sieve.buffers[below] = u - 1
        sieve.counts[below] = sieve.counts[u] + 1
        sieve.held[below] = peek(sieve.held, u) * peek(odds, u)


@inlined
def _merge(sieve: Sieve, u: int) -> None:
    """Add the vector of the branch that took variable u to that of the branch that left it."""
    vectors = sieve.vectors
    row = (u - 1) * TRIANGLE + place(u, 0)
    for lane in range(0, WIDE, SINGLES):
        out = sieve.buffers[u] * VECTOR + lane
        below = (u - 1) * VECTOR + lane
        weight = load(vectors, below)
        slope = load(sieve.products, row + lane) * weight
        store(load(vectors, out) + weight, vectors, out)
        for r in range(1, u):
            i = 2 * r * WIDE
            entry = load(vectors, below + i)
            slope += load(sieve.products, row + r * WIDE + lane) * entry
            store(load(vectors, out + i) + entry, vectors, out + i)
            i += WIDE
            store(load(vectors, out + i) + load(vectors, below + i), vectors, out + i)
        store(0.0 - slope, vectors, out + 2 * u * WIDE)
        store(weight, vectors, out + (2 * u + 1) * WIDE)


@routine
def _sum_singles(sieve: Sieve, odds: np.ndarray) -> float:
    """Fill the last buffer's vector. Returns a weight that no single model exceeds.

    The bits of a block's number say which variables it holds, the lowest for level 4.
    """
    for u in range(LEVEL + 1):
        sieve.buffers[u] = LEVEL
        sieve.counts[u] = 0
        sieve.held[u] = 1.0
    heaviest = 0.0 * load(sieve.pars, 0)
    for number in range(1 << (LEVEL - BLOCK)):
        for lane in range(0, WIDE, SINGLES):
            heaviest = larger(heaviest, _sum_block(sieve, odds, lane))
        u = BLOCK + 1
        while (number >> (u - BLOCK - 1)) & 1:
            _merge(sieve, u)
            u += 1
        if u <= LEVEL:
            _take(sieve, odds, u)
    return largest(heaviest)


@routine
def _round_to_singles(
    sieve: Sieve, factors: np.ndarray, scratch: np.ndarray, node: Any, table: np.ndarray
) -> bool:
    """Write the node's cross-products and pars. Returns whether singles are accurate enough.

    Each lane is divided by its loss without any of the variables, so that no two share a rounding
    of the pars. With V the sum of the variables' inflations, slopes b on columns of length 1 have
    (1 + sum |b|)² <= 2 (1 + LEVEL V gain), and ROUNDING times that bounds the error of a loss.
    """
    at = node.home
    for lane in range(0, WIDE, LANES):
        i = at + lane
        loss, empty = load(factors, i), load(factors, i)
        for k in range(1, LEVEL + 1):  # the scratch holds the rows of D L'
            pivot = 1.0 / load(factors, i + place(k, k))
            store(pivot, scratch, i + place(k, k))
            for c in range(k):
                store(0.0 - pivot * load(factors, i + place(k, c)), scratch, i + place(k, c))
            empty -= load(factors, i + place(k, 0)) * load(scratch, i + place(k, 0))
        store(loss, scratch, i)
        scale = 1.0 / empty
        for r in range(LEVEL + 1):
            product = loss
            for c in range(r + 1):
                product = load(scratch, i + place(r, c))
                for k in range(r + 1, LEVEL + 1):
                    product -= load(factors, i + place(k, r)) * load(scratch, i + place(k, c))
                store(product * scale, sieve.products, LEVEL * TRIANGLE + place(r, c) + lane)
            store(product, scratch, i + place(r, r + 1))  # the last, which is the diagonal
        inflation = spread(0.0)
        for k in range(1, LEVEL + 1):  # column k of the inverse of L' goes to column 0
            lengths = load(scratch, i + place(k, k + 1))
            for r in range(k + 1, LEVEL + 1):
                entry = load(factors, i + place(r, k))
                for c in range(k + 1, r):
                    entry += load(factors, i + place(r, c)) * load(scratch, i + place(c, 0))
                store(entry, scratch, i + place(r, 0))
                lengths += entry * entry * load(scratch, i + place(r, r + 1))
            inflation += lengths * load(factors, i + place(k, k))
        highest = spread(0.0)
        for j in range(LEVEL + 1):
            par = load(table, 2 * (node.count + j) * WIDE + lane)
            store(par * scale * (node.held / sieve.unit_ratio), sieve.pars, j * WIDE + lane)
            highest = larger(highest, par)
        error = (
            sieve.how.rows * ROUNDING * (empty + inflation * (empty - loss) * float(LEVEL)) / loss
        )
        error = where_less(loss, sieve.how.exact_fit, np.inf, error)
        if not_below(where_less(0.0, highest, error, 0.0), spread(TOLERATED)):
            return False
    return True


@routine
def sift(
    sieve: Sieve,
    factors: np.ndarray,
    sums: np.ndarray,
    node: Any,
    table: np.ndarray,
    odds: np.ndarray,
    contending: float,
) -> float:
    """What a node's covariance is to be multiplied by, once the node is summed in full.

    If that is 0 it need not be, and its sums are written but for `scale_spread`. A model whose
    ratio is above `contending` belongs on the shortlist.
    """
    if not _round_to_singles(sieve, factors, sums, node, table):
        return 1.0
    heaviest = _sum_singles(sieve, odds)
    vector = sieve.vectors[LEVEL * VECTOR :]
    weight = 0.0
    for lane in range(WIDE):
        weight += vector[lane]
    least = (contending / sieve.unit_ratio) ** (sieve.how.rows / 2)
    if not (weight < 1.0 and max(heaviest, FAINTEST) * np.exp(2.0 * TOLERATED) < least):
        return 1.0
    sieve.credit[0] += weight
    if sieve.credit[0] >= 1.0:
        sieve.credit[0] -= 1.0
        return 1.0 / weight
    for r in range(LEVEL + 1):
        for lane in range(WIDE):
            i = node.home + lane
            sums[i + place(r, 0)] = sieve.unit * vector[2 * r * WIDE + lane]
            sums[i + place(r, r + 1)] = sieve.unit * vector[(2 * r + 1) * WIDE + lane]
    return 0.0


@routine
def scale_spread(
    factors: np.ndarray, sums: np.ndarray, node: Any, table: np.ndarray, boost: float
) -> None:
    """Multiply the part of the node's sums that the singles do not foretell.

    They foretell the products of the mean slopes, and an error variance like that of the model with
    every variable. A slope's square is taken at its mean over the models that have it.
    """
    for lane in range(0, WIDE, LANES):
        i = node.home + lane
        weight = load(sums, i)
        variance = load(factors, i) * load(table, (2 * (node.count + LEVEL) + 1) * WIDE + lane)
        _scale_about(weight * variance, sums, i + place(0, 1), boost)
        for r in range(1, LEVEL + 1):
            slope = load(sums, i + place(r, 0))
            mean = where_less(0.0, weight, slope / weight, 0.0)
            for c in range(1, r):
                _scale_about(mean * load(sums, i + place(c, 0)), sums, i + place(r, c), boost)
            chosen = load(sums, i + place(r, r + 1))
            square = where_less(0.0, chosen, slope / chosen * slope, 0.0)
            within = chosen * variance * load(factors, i + place(r, r))
            _scale_about(square + within, sums, i + place(r, r), boost)


@inlined
def _scale_about(foretold: Lanes, sums: np.ndarray, i: int, boost: float) -> None:
    store(foretold + boost * (load(sums, i) - foretold), sums, i)
