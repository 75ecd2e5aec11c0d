"""Rows of the cross-products G = XX', computed when they are first needed and kept in float32.

A *frame* is a list of variables in ascending order, with the rows that have been cut to them. Frame
0 has every variable. Once most of a frame's variables are dead at a node, the node gets the next
frame, so that a pass over a row reads little but live variables.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.arrays import record
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import LANES, SINGLES, load, peek, poke, spread, store, total

SHRINKAGE = 4
"""A frame has at most one in so many of the variables of the one before."""

MISSING = -1

HEAD = record(
    [
        ("count", "i8"),  # its variables
        ("pitch", "i8"),  # the length of a row, padded with zeros to whole lanes
        ("first", "i8"),  # where its rows start in the pool
        ("end", "i8"),  # and where they must end
        ("next", "i8"),  # where the next one goes
        ("sweeps", "i8"),  # passes that read the vectors in place of rows
    ]
)

TALLY = record(
    [
        ("nodes", "i8"),
        ("spent", "f8"),  # of this slice's budget, in rough nanoseconds
        ("earlier", "f8"),  # by earlier slices
        ("polished", "f8"),  # the part of both that went to swaps
        ("random", "u8"),  # the state of the generator that draws starts for swaps
    ]
)


class Table(NamedTuple):
    """The loss of slopes b is |Y - b'X|² + ridge |b|². Of G + ridge, diag(own) is set aside."""

    variables: np.ndarray  # X, p x r
    targets: np.ndarray  # Y, q x r
    products: np.ndarray  # YX', q x p
    ridge: float
    own: np.ndarray  # p, no less than the ridge; what is left of G + ridge is positive semidefinite
    extremes: np.ndarray  # the least and the largest of those


class Frames(NamedTuple):
    """Each array but the last three has a row for each frame."""

    heads: np.ndarray
    members: np.ndarray  # by place: the variable
    places: np.ndarray  # by variable: the place; stale for a variable that the frame lacks
    starts: np.ndarray  # by variable: where its row is in the pool, or MISSING
    products: np.ndarray  # by target and place
    pool: np.ndarray
    owed: np.ndarray  # by variable: the entries that were computed for later frames alone
    tally: np.ndarray


@inlined
def product(left: np.ndarray, i: int, right: np.ndarray, j: int) -> float:
    sums = spread(0.0)
    for c in range(0, left.shape[1], LANES):
        sums += load(left, i, c) * load(right, j, c)
    return total(sums)


@inlined
def spend(frames: Frames, nanoseconds: float) -> None:
    frames.tally[0].spent += nanoseconds


@inlined
def is_alive(frames: Frames, t: int, weights: np.ndarray, variable: int) -> bool:
    """Whether frame t has the variable, and `weights`, which go by place, give it one."""
    place = frames.places[t, np.uint64(variable)]
    inside = place < frames.heads[t].count and frames.members[t, place] == variable
    return inside and weights[place] > 0.0


@routine
def make_room(frames: Frames, t: int, rows: int) -> None:
    """See that so many more rows fit frame t, if need be by forgetting all that it has."""
    head = frames.heads[t]
    if head.next + rows * head.pitch > head.end:
        head.next = head.first
        for place in range(head.count):
            frames.starts[t, frames.members[t, place]] = MISSING


@inlined
def source_of(frames: Frames, t: int, variable: int) -> int:
    """The last frame up to t that has the variable's row, or -1."""
    while t >= 0 and frames.starts[t, variable] == MISSING:
        t -= 1
    return t


@inlined
def _new_row(frames: Frames, t: int, variable: int) -> int:
    head = frames.heads[t]
    start = head.next
    head.next += head.pitch
    frames.starts[t, variable] = start
    for place in range(head.count, head.pitch):
        frames.pool[start + place] = 0.0
    return start


@routine
def products_with(
    table: Table, frames: Frames, t: int, vectors: np.ndarray, i: int, out: np.ndarray
) -> None:
    """Write the products of `vectors[i]` with the frame's variables, reading four at a time."""
    count = frames.heads[t].count
    members = frames.members[t]
    last = count - 1
    for place in range(0, count, 4):
        first = members[place]
        second = members[min(place + 1, last)]
        third = members[min(place + 2, last)]
        fourth = members[min(place + 3, last)]
        sums1 = sums2 = sums3 = sums4 = spread(0.0)
        for c in range(0, vectors.shape[1], LANES):
            entries = load(vectors, i, c)
            sums1 = sums1 + entries * load(table.variables, first, c)
            sums2 = sums2 + entries * load(table.variables, second, c)
            sums3 = sums3 + entries * load(table.variables, third, c)
            sums4 = sums4 + entries * load(table.variables, fourth, c)
        out[place] = total(sums1)
        out[min(place + 1, last)] = total(sums2)
        out[min(place + 2, last)] = total(sums3)
        out[min(place + 3, last)] = total(sums4)
    spend(frames, count * (2 + vectors.shape[1] / 6))


@routine
def _fetch(table: Table, frames: Frames, t: int, variable: int) -> None:
    """Cut the row from an earlier frame's, or else compute it.

    One that later frames keep asking for is computed for frame 0, from which all can cut theirs.
    """
    count = frames.heads[t].count
    source = source_of(frames, t, variable)
    if source < 0:
        frames.owed[variable] += count
        source = 0 if SHRINKAGE * frames.owed[variable] >= frames.heads[0].count else t
        if source < t:
            make_room(frames, source, 1)
        start = _new_row(frames, source, variable)
        products_with(table, frames, source, table.variables, variable, frames.pool[start:])
    if source < t:
        whole = frames.pool[frames.starts[source, variable] :]
        start = _new_row(frames, t, variable)
        for place in range(count):
            entry = whole[frames.places[source, frames.members[t, np.uint64(place)]]]
            poke(entry, frames.pool, start + place)
        spend(frames, 50.0 + count)


@inlined
def row_of(table: Table, frames: Frames, t: int, variable: int) -> int:
    """Where the variable's row of frame t starts in the pool. `make_room` must have been asked."""
    if frames.starts[t, variable] == MISSING:
        _fetch(table, frames, t, variable)
    return frames.starts[t, variable]


@routine
def subtract_rows(
    out: np.ndarray, pitch: int, pool: np.ndarray, starts: np.ndarray, times: np.ndarray, count: int
) -> None:
    """Take from `out` a multiple of each of `count` rows, four at a time. Both lists get padded."""
    for a in range(count, count + 3):
        starts[a] = starts[0]
        times[a] = 0.0
    for a in range(0, count, 4):
        first, second, third, fourth = starts[a], starts[a + 1], starts[a + 2], starts[a + 3]
        times1, times2, times3, times4 = times[a], times[a + 1], times[a + 2], times[a + 3]
        for c in range(0, pitch, SINGLES):
            entries = load(out, c) - times1 * load(pool, first + c)
            entries -= times2 * load(pool, second + c)
            entries -= times3 * load(pool, third + c)
            store(entries - times4 * load(pool, fourth + c), out, c)


@inlined
def copy_singles(source: np.ndarray, out: np.ndarray, pitch: int) -> None:
    for c in range(0, pitch, SINGLES):
        store(load(source, c), out, c)


@routine
def narrow_frame(
    table: Table, frames: Frames, t: int, weights: np.ndarray, included: np.ndarray, d: int
) -> None:
    """Make frame t + 1 of the live variables and of `included[:d]`, and move `weights` to it."""
    for i in range(d):
        weights[frames.places[t, included[i]]] = -1.0
    count = 0
    for place in range(frames.heads[t].count):
        weight = peek(weights, place)
        poke(max(weight, 0.0), weights, count)
        frames.members[t + 1, np.uint64(count)] = frames.members[t, np.uint64(place)]
        count += weight != 0.0
    head = frames.heads[t + 1]
    head.count = count
    head.pitch = (count + SINGLES - 1) & -SINGLES
    head.next = head.first
    head.sweeps = 0
    for place in range(count):
        variable = frames.members[t + 1, place]
        frames.places[t + 1, variable] = place
        frames.starts[t + 1, variable] = MISSING
        for target in range(len(table.targets)):
            frames.products[t + 1, target, place] = table.products[target, variable]
    for place in range(count, head.pitch):
        weights[place] = 0.0
    spend(frames, frames.heads[t].count + 4.0 * count)
