"""The principal submatrices of large determinant, by a search under Hadamard's inequality.

A determinant is at most the product of the diagonal. So a node that must add m variables is bounded
by the product of its m largest residual variances. A *linked* search lowers that bound by a forest
of correlations, which also chooses the variable to split on. Otherwise it splits on the largest.

The one row of covariances that a split needs comes from the rows of Cholesky's factor above it. The
m largest variances are never sorted: for any threshold t, their product is at most t^m times that
of all max(variance / t, 1), with equality if t is the m-th largest. Down the tree that one only
falls, and seldom by more than a few places.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.entropy import covariances, forest
from toolkit.kernels.exact.entropy.covariances import Covariances
from toolkit.kernels.exact.entropy.forest import Forest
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

# The columns of `Levels.numbers`. VALUE is ln det of the variables taken, and WITHOUT bounds the
# level's subsets that lack the one which it splits on.
VALUE, THRESHOLD, WITHOUT = range(3)


class Shape(NamedTuple):
    f: int  # the order of the matrix
    adds: int  # that of the submatrices
    linked: bool


class Levels(NamedTuple):
    """Level d is the open node that has taken d variables. Rows are padded to sixteen."""

    places: np.ndarray  # in the caller's matrix, of the variables: the largest variance first
    matrix: np.ndarray  # in that order
    variances: np.ndarray  # given the variables taken; 0 for one that is not free
    factor: np.ndarray  # the row of Cholesky's factor for the variable that the next level takes
    taken: np.ndarray  # that variable
    numbers: np.ndarray
    positions: np.ndarray  # 0, 1, 2, ...
    lanes: np.ndarray  # scratch
    covariances: Covariances
    forest: Forest


@routine
def plant(
    levels: Levels, matrix: np.ndarray, f: int, adds: int, goal: float, linking: float
) -> Shape:
    """Open the root. The search is linked if the forest removes that share of the root's slack."""
    _sort(levels, matrix, f)
    shape = Shape(f, adds, False)
    if 1 < adds < f <= covariances.WIDEST and linking <= 1.0:
        _open_root(levels, shape, np.inf)
        plain = examine(levels, 0, shape, goal)
        shape = Shape(f, adds, True)
        covariances.plant(levels.covariances, levels.matrix, f)
        _open_root(levels, shape, levels.numbers[0, THRESHOLD])
        saving = plain - examine(levels, 0, shape, goal)
        shape = Shape(f, adds, saving >= linking * (plain - goal))
    _open_root(levels, shape, np.inf)
    return shape


@inlined
def _sort(levels: Levels, matrix: np.ndarray, f: int) -> None:
    """Copy the matrix with the largest variances first, so that parents are likely members."""
    places = levels.places
    for i in range(f):
        j = i
        while j > 0 and peek(matrix, places[j - 1], places[j - 1]) < peek(matrix, i, i):
            places[j] = places[j - 1]
            j -= 1
        places[j] = i
    for i in range(f):
        for j in range(f):
            poke(peek(matrix, peek(places, i), peek(places, j)), levels.matrix, i, j)
        store(spread(0.0), levels.matrix, i, f)
        store(spread(0.0), levels.matrix, i, f + LANES)


@routine
def _open_root(levels: Levels, shape: Shape, threshold: float) -> None:
    for j in range(shape.f + 2 * LANES):
        levels.variances[0, j] = levels.matrix[j, j] if j < shape.f else 0.0
    levels.numbers[0, VALUE], levels.numbers[0, THRESHOLD] = 0.0, threshold
    levels.numbers[0, WITHOUT] = np.inf
    if shape.linked:
        covariances.open_root(levels.covariances, shape.f)


@inlined
def _columns(levels: Levels, d: int, shape: Shape) -> tuple[int, int]:
    return covariances.columns(levels.covariances, d) if shape.linked else (0, shape.f)


@inlined
def _largest_product(levels: Levels, d: int, columns: tuple[int, int], adds: int) -> float:
    """ln of the product of level d's `adds` largest variances. It updates the threshold."""
    variances, (start, end) = levels.variances, columns
    threshold = peek(levels.numbers, d, THRESHOLD)
    while True:
        above, below = spread(0.0), spread(0.0)
        for j in range(start, end, LANES):
            variance = load(variances, d, j)
            above += where_less(variance, threshold, 0.0, 1.0)
            below = larger(below, where_less(variance, threshold, variance, 0.0))
        if total(above) >= adds:
            break
        threshold = largest(below)
        if threshold <= 0.0:
            return -np.inf
    ratios, reciprocal = spread(1.0), 1.0 / threshold
    for j in range(start, end, LANES):
        ratios *= larger(load(variances, d, j) * reciprocal, 1.0)
    store(ratios, levels.lanes, 0)
    product = 1.0
    for lane in range(LANES):
        product *= peek(levels.lanes, lane)
    poke(threshold, levels.numbers, d, THRESHOLD)
    return adds * np.log(threshold) + np.log(product)


@inlined
def _largest_variance(levels: Levels, d: int, columns: tuple[int, int]) -> int:
    """The variable that has it."""
    tops = places = spread(0.0)
    for j in range(columns[0], columns[1], LANES):
        variance = load(levels.variances, d, j)
        places = where_less(tops, variance, load(levels.positions, j), places)
        tops = larger(variance, tops)
    return int(largest(where_less(tops, largest(tops), 0.0, places)))


@routine
def examine(levels: Levels, d: int, shape: Shape, goal: float) -> float:
    """A ceiling on ln det of those subsets of level d that reach the goal.

    If it reaches the goal itself, `levels.taken[d]` is the variable to split on.
    """
    numbers, adds = levels.numbers, shape.adds - d
    if adds == 0:
        return peek(numbers, d, VALUE)
    if peek(numbers, d, WITHOUT) < goal:
        return -np.inf
    columns = _columns(levels, d, shape)
    ceiling = peek(numbers, d, VALUE) + _largest_product(levels, d, columns, adds)
    if ceiling < goal:
        return ceiling
    if not shape.linked or adds == 1:
        levels.taken[d] = _largest_variance(levels, d, columns)
        return ceiling
    node, threshold = (d, shape.f, adds), peek(numbers, d, THRESHOLD)
    saving, chosen, without = forest.lower(
        levels.forest, levels.covariances, levels.variances, node, threshold, ceiling - goal
    )
    if chosen < 0:
        return -np.inf
    levels.taken[d] = chosen
    poke(ceiling - without, numbers, d, WITHOUT)
    return ceiling - max(saving, 0.0)


@routine
def split(levels: Levels, d: int, shape: Shape) -> None:
    """After `examine`: level d + 1 takes the variable, and level d goes on without it."""
    variances, factor, numbers = levels.variances, levels.factor, levels.numbers
    u, (start, end) = peek(levels.taken, d), _columns(levels, d, shape)
    pivot = peek(variances, d, u)
    scale = 1.0 / np.sqrt(pivot)
    for j in range(start, end, 2 * LANES):
        left, right = load(levels.matrix, u, j), load(levels.matrix, u, j + LANES)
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
    poke(np.inf, numbers, d + 1, WITHOUT)
    if shape.linked:
        covariances.descend(levels.covariances, d, shape.f, factor)


@inlined
def node_work(shape: Shape) -> float:
    """What one split and the bounds of its halves cost, in rough nanoseconds."""
    plain = 100.0 + shape.f * (1.5 + shape.adds / 24)
    return plain + shape.f * (12.0 + shape.f / 12) if shape.linked else plain


@routine
def next_subset(
    levels: Levels, d: int, shape: Shape, goal: float, allowance: int
) -> tuple[int, int]:
    """Search on from level d, for up to so many splits. Returns the level, and the splits made.

    The level is `shape.adds` if `levels.taken` reaches the goal, and -1 if nothing is left.
    """
    splits = 0
    while d >= 0:
        if examine(levels, d, shape, goal) < goal:
            d -= 1
        elif d == shape.adds or splits >= allowance:
            break
        else:
            split(levels, d, shape)
            d, splits = d + 1, splits + 1
    return d, splits


@routine
def estimate(
    levels: Levels, shape: Shape, goal: float, probes: int, most: float
) -> tuple[float, int]:
    """After `plant`: the likely number of splits, or infinity if over `most`; and the splits made.

    This is Knuth's estimate from random paths. A path takes each half with odds that grow with its
    slack, and a split counts for one over the chance of getting there.
    """
    count, splits, random = 0.0, 0, 12345 + shape.f
    if examine(levels, 0, shape, goal) < goal:
        return 0.0, 0
    threshold = levels.numbers[0, THRESHOLD]
    for _ in range(probes):
        _open_root(levels, shape, threshold)
        d, weight, halves = 0, 1.0, 1
        while d < shape.adds:
            without = odds = 0.0
            for half in range(halves):
                slack = min(max(examine(levels, d + half, shape, goal) - goal, 0.0), 1e3)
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
            if d < shape.adds:
                split(levels, d, shape)
            halves, splits = 2, splits + 1
    return count, splits
