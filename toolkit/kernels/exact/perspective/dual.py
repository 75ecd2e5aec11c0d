"""The bound of a node from any slopes β, and the variables that it rules out.

Write G + ridge = Q + D, with D = diag(own) and Q positive semidefinite, and let g = c - Qβ for the
products c with the targets. Variable j is *worth* |g_j|² / D_j. Since b'Qb ≥ 2 b'Qβ - β'Qβ, no
subset loses less than 1 - β'Qβ less the worths of its members. docs/accuracy.md has the margin.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.perspective.rows import (
    Frames,
    Table,
    copy_singles,
    make_room,
    products_with,
    row_of,
    source_of,
    spend,
    subtract_rows,
)
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    load,
    not_below,
    peek,
    store,
    total,
    where_less,
)

SINGLE_ERROR = 2.0**-24
DOUBLE_ERROR = 2.0**-52

LARGE_FRAME = 1e6
"""With so many numbers in its vectors, a frame's first passes read those, and compute no rows."""

SWEEPS = 24
"""How many passes may do so. Each costs as much as a row, and most such frames soon shrink."""


class Point(NamedTuple):
    """Slopes β on a few variables, the *support*, and scratch space for their bound."""

    support: np.ndarray
    slopes: np.ndarray  # by target, and by place in the support
    merits: np.ndarray  # by place in the support: the largest is the one to branch on
    starts: np.ndarray
    times: np.ndarray
    residual: np.ndarray  # 1 x r
    gradient: np.ndarray  # g for one target, by place in the frame
    worths: np.ndarray  # by place in the frame, in units of 1 / the largest of `own`
    leaders: np.ndarray  # the places of the largest worths, or -1
    largest: np.ndarray  # those worths, in descending order


@routine
def _reads_vectors(table: Table, frames: Frames, t: int, point: Point, count: int) -> bool:
    head = frames.heads[t]
    if head.sweeps >= SWEEPS or head.count * table.variables.shape[1] < LARGE_FRAME:
        return False
    missing = 0
    for a in range(count):
        missing += source_of(frames, t, point.support[a]) < 0
    return missing > len(table.targets)


@routine
def _sweep(table: Table, frames: Frames, t: int, point: Point, count: int, target: int) -> None:
    """c - Gβ, as the products of the variables with the residual."""
    for c in range(0, point.residual.shape[1], LANES):
        entries = load(table.targets, target, c)
        for a in range(count):
            entries -= point.slopes[target, a] * load(table.variables, point.support[a], c)
        store(entries, point.residual, 0, c)
    products_with(table, frames, t, point.residual, 0, point.gradient)


@routine
def appraise(
    table: Table,
    frames: Frames,
    t: int,
    weights: np.ndarray,
    point: Point,
    count: int,
    included: np.ndarray,
    d: int,
) -> tuple[float, float, float]:
    """Fill in the worths of the live variables, whose `weights` are the largest `own` over theirs.

    Returns a floor under 1 - β'Qβ, the worth of `included[:d]`, and the error of any g_j.
    """
    pitch = frames.heads[t].pitch
    gradient = point.gradient
    direct = _reads_vectors(table, frames, t, point, count)
    frames.heads[t].sweeps += direct
    if not direct:
        make_room(frames, t, count)
        for a in range(count):
            point.starts[a] = row_of(table, frames, t, point.support[a])
    level = 1.0
    held = 0.0
    for target in range(len(table.targets)):
        if direct:
            _sweep(table, frames, t, point, count, target)
        else:
            for a in range(count):
                point.times[a] = point.slopes[target, a]
            copy_singles(frames.products[t, target], gradient, pitch)
            subtract_rows(gradient, pitch, frames.pool, point.starts, point.times, count)
        for a in range(count):
            variable = point.support[a]
            place = frames.places[t, variable]
            slope = point.slopes[target, a]
            gradient[place] -= (table.ridge - table.own[variable]) * slope
            level -= slope * (table.products[target, variable] - gradient[place])
        for i in range(d):
            held += (
                np.float64(gradient[frames.places[t, included[i]]]) ** 2 / table.own[included[i]]
            )
        for c in range(0, pitch, SINGLES):
            worths = load(gradient, c) * load(gradient, c) * load(weights, c)
            store(worths + load(point.worths, c) if target else worths, point.worths, c)
    spend(frames, 100.0 + len(table.targets) * (count + 6) * (4 + pitch / 24))
    size = 0.0  # the sum of the lengths of the slopes
    for a in range(count):
        square = 0.0
        for target in range(len(table.targets)):
            square += point.slopes[target, a] ** 2
        size += np.sqrt(square)
    doubles = (table.variables.shape[1] + count + 2) * DOUBLE_ERROR
    error = ((count + 6) * SINGLE_ERROR + doubles) * (1.0 + size)
    return level - error * size - doubles, held, error


@inlined
def first_reaching(values: np.ndarray, level: float) -> int:
    """The first place whose value is not below the level. There must be one."""
    place = 0
    while not not_below(load(values, place), level):
        place += SINGLES
    while peek(values, place) < level:
        place += 1
    return place


@routine
def rank(point: Point, pitch: int, count: int, floor: float) -> None:
    """List the `count` largest worths. The floor stands in for any that are not above it."""
    for i in range(count):
        point.leaders[i] = -1
        point.largest[i] = floor
    last = count - 1
    for c in range(0, pitch, SINGLES):
        hits = not_below(load(point.worths, c), point.largest[last])
        place = c
        while hits:
            if not hits & 15:
                hits >>= 4
                place += 4
                continue
            worth = peek(point.worths, place)
            if worth > point.largest[last]:
                i = last
                while i > 0 and peek(point.largest, i - 1) < worth:
                    point.largest[np.uint64(i)] = point.largest[np.uint64(i - 1)]
                    point.leaders[np.uint64(i)] = point.leaders[np.uint64(i - 1)]
                    i -= 1
                point.largest[i] = worth
                point.leaders[i] = place
            hits >>= 1
            place += 1


@inlined
def most_gained(table: Table, worth: float, error: float, width: int, terms: int) -> float:
    """The most that `width` variables are truly worth, if rounding gave that in so many terms."""
    length = np.sqrt(worth * (1.0 + (terms + 4) * SINGLE_ERROR))
    return (length + error * np.sqrt(width / table.extremes[0])) ** 2


@routine
def screen(point: Point, weights: np.ndarray, pitch: int, least: float) -> int:
    """Kill the variables that are worth less than that. Returns how many are left."""
    alive = load(weights, 0) * 0.0
    for c in range(0, pitch, SINGLES):
        kept = where_less(load(point.worths, c), least, 0.0, load(weights, c))
        store(kept, weights, c)
        alive += where_less(0.0, kept, 1.0, 0.0)
    return int(total(alive))
