"""The principal submatrices of large determinant, by a search under Hadamard's inequality.

A determinant is at most the product of the diagonal. So a node that must add m variables is bounded
by the product of its m largest residual variances. It splits on the largest.

A node keeps no matrix, only those variances. The one row that a split needs comes from the rows of
Cholesky's factor above it. The m largest are never sorted: for any threshold t, their product is at
most t^m times that of all max(variance / t, 1), with equality if t is the m-th largest. Down the
tree that one only falls, and seldom by more than a few places.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    larger,
    largest,
    load,
    peek,
    poke,
    spread,
    store,
    total,
    where_less,
)

VALUE, THRESHOLD, TOP = range(3)  # the columns of `Levels.numbers`


class Levels(NamedTuple):
    """Level d is the open node that has taken d variables. Rows are padded to sixteen."""

    variances: np.ndarray  # given the variables taken; 0 for one that is not free
    factor: np.ndarray  # the row of Cholesky's factor for the variable that the next level takes
    taken: np.ndarray  # that variable
    numbers: np.ndarray  # ln det of those taken; the threshold; the largest variance
    positions: np.ndarray  # 0, 1, 2, ...
    lanes: np.ndarray  # scratch


@routine
def plant(levels: Levels, matrix: np.ndarray, f: int) -> None:
    """Open the root, on a matrix of order f."""
    for j in range(f + 2 * LANES):
        levels.variances[0, j] = matrix[j, j] if j < f else 0.0
    levels.numbers[0, VALUE], levels.numbers[0, THRESHOLD] = 0.0, np.inf


@inlined
def ceiling(levels: Levels, d: int, f: int, adds: int) -> float:
    """The largest ln det that level d can reach with `adds` variables in all."""
    variances, numbers = levels.variances, levels.numbers
    if d == adds:
        return peek(numbers, d, VALUE)
    threshold = peek(numbers, d, THRESHOLD)
    while True:
        above = below = spread(0.0)
        for j in range(0, f, LANES):
            variance = load(variances, d, j)
            above += where_less(variance, threshold, 0.0, 1.0)
            below = larger(below, where_less(variance, threshold, variance, 0.0))
        if total(above) >= adds - d:
            break
        threshold = largest(below)
        if threshold <= 0.0:
            return -np.inf
    ratios, top, reciprocal = spread(1.0), spread(0.0), 1.0 / threshold
    for j in range(0, f, LANES):
        variance = load(variances, d, j)
        ratios *= larger(variance * reciprocal, 1.0)
        top = larger(top, variance)
    store(ratios, levels.lanes, 0)
    product = 1.0
    for lane in range(LANES):
        product *= peek(levels.lanes, lane)
    poke(threshold, numbers, d, THRESHOLD)
    poke(largest(top), numbers, d, TOP)
    return peek(numbers, d, VALUE) + (adds - d) * np.log(threshold) + np.log(product)


@inlined
def split(levels: Levels, matrix: np.ndarray, d: int, f: int) -> None:
    """After `ceiling`: level d + 1 takes the largest variance, and level d goes on without it."""
    variances, factor, numbers = levels.variances, levels.factor, levels.numbers
    pivot, places = peek(numbers, d, TOP), spread(0.0)
    for j in range(0, f, LANES):
        place = where_less(load(variances, d, j), pivot, 0.0, load(levels.positions, j))
        places = larger(places, place)
    u, scale = int(largest(places)), 1.0 / np.sqrt(pivot)
    for j in range(0, f, 2 * LANES):
        left, right = load(matrix, u, j), load(matrix, u, j + LANES)
        for t in range(d):
            left -= load(factor, t, j) * peek(factor, t, u)
            right -= load(factor, t, j + LANES) * peek(factor, t, u)
        left, right = left * scale, right * scale
        store(left, factor, d, j)
        store(right, factor, d, j + LANES)
        store(larger(load(variances, d, j) - left * left, 0.0), variances, d + 1, j)
        store(larger(load(variances, d, j + LANES) - right * right, 0.0), variances, d + 1, j + 8)
    poke(0.0, variances, d, u)
    poke(0.0, variances, d + 1, u)
    poke(peek(numbers, d, VALUE) + np.log(pivot), numbers, d + 1, VALUE)
    poke(peek(numbers, d, THRESHOLD), numbers, d + 1, THRESHOLD)
    levels.taken[d] = u


@inlined
def node_work(f: int, adds: int) -> float:
    """What one split and its two ceilings cost, in rough nanoseconds."""
    return 100.0 + f * (1.5 + adds / 24)


@routine
def next_subset(
    levels: Levels, matrix: np.ndarray, d: int, f: int, adds: int, goal: float, allowance: int
) -> tuple[int, int]:
    """Search on from level d, for up to so many splits. Returns the level, and the splits made.

    The level is `adds` if `levels.taken` reaches the goal, and -1 if nothing is left.
    """
    splits = 0
    while d >= 0:
        if ceiling(levels, d, f, adds) < goal:
            d -= 1
        elif d == adds or splits >= allowance:
            break
        else:
            split(levels, matrix, d, f)
            d, splits = d + 1, splits + 1
    return d, splits


@routine
def estimate(
    levels: Levels, matrix: np.ndarray, f: int, adds: int, goal: float, probes: int, most: float
) -> tuple[float, int]:
    """The likely number of splits in the search, or infinity if over `most`; and the splits made.

    This is Knuth's estimate from random paths. A path takes each half with odds that grow with its
    slack, and a split counts for one over the chance of getting there.
    """
    count, splits, random = 0.0, 0, 12345 + f
    plant(levels, matrix, f)
    if ceiling(levels, 0, f, adds) < goal:
        return 0.0, 0
    threshold = levels.numbers[0, THRESHOLD]
    for _ in range(probes):
        plant(levels, matrix, f)
        levels.numbers[0, THRESHOLD] = threshold
        d, weight, halves = 0, 1.0, 1
        while d < adds:
            without = odds = 0.0
            for half in range(halves):
                slack = min(max(ceiling(levels, d + half, f, adds) - goal, 0.0), 1e3)
                without, odds = odds, slack * slack * slack
            if without + odds == 0.0:
                break
            if halves == 2:
                random = (random * 1103515245 + 12345) & (2**31 - 1)
                takes = random * 2.0**-31 * (without + odds) < odds
                weight *= (without + odds) / (odds if takes else without)
                d += takes
            count += weight / probes
            if count > most:
                return np.inf, splits
            if d < adds:
                split(levels, matrix, d, f)
            halves, splits = 2, splits + 1
    return count, splits
