"""The relaxation of a node with one target and no groups, solved exactly by an active-set method.

Give each free variable a share z_j from 0 to 1, with m in all, and the ridge D_j / z_j. At the best
shares a variable is *full* (z = 1), *partial*, or out. All the partial ones have the same worth τ²,
so that g_j = τ s_j with s_j = ±√D_j; for the others s_j = 0. If B is Q on the support, plus D_j for
each variable that is full or included, and P is its inverse,

    β = Pc - τ Ps,   τ = s'Pc / (m - the number of full variables + s'Ps).

A variable that enters, leaves or changes its kind changes P by a matrix of rank one. A child starts
from its parent's P. Nothing here need be exact: any β gives a valid bound.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.perspective.dual import Point, first_reaching
from toolkit.kernels.exact.perspective.rows import (
    Frames,
    Table,
    copy_singles,
    is_alive,
    spend,
    subtract_rows,
)
from toolkit.kernels.exact.perspective.shortlist import Shortlist, slot_of
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    larger,
    largest,
    load,
    peek,
    poke,
    spread,
    store,
    total,
)

PARTIAL, FULL, INCLUDED = 0.0, 1.0, 2.0
SLOPE, SIGN, PRODUCT, FIT, PULL, KIND, ROOT = range(7)  # β, s, c, Pc, Ps, the kind, and √D
NUMBERS = 7

REGULARISER = 1e-6
"""Added to the diagonal of Q, which is singular if there are copies, or more columns than rows."""

TOLERANCE = 1e-4
"""A variable enters, or changes its kind, only if it misses its condition by this share."""

WORN = 5_000
"""After so many changes of P it is built anew."""

ROW = 0  # the row of the stack that a basis belongs to
COUNT = 1  # the size of its support
KNOWN = 2  # how many of the included variables it knows to be so
CHANGES = 3


class Bases(NamedTuple):
    """Row d of the stack has place d of the first four, modulo their length."""

    heads: np.ndarray
    supports: np.ndarray
    numbers: np.ndarray  # NUMBERS rows, by place in the support; 0 beyond it
    inverses: np.ndarray  # P
    vectors: np.ndarray  # two rows of scratch space
    singles: np.ndarray  # by slot of the shortlist: its weight if it may enter, and its worth


class Basis(NamedTuple):
    head: np.ndarray
    support: np.ndarray
    numbers: np.ndarray
    inverse: np.ndarray
    vectors: np.ndarray


@inlined
def _basis(bases: Bases, d: int) -> Basis:
    i = d % len(bases.heads)
    return Basis(
        bases.heads[i], bases.supports[i], bases.numbers[i], bases.inverses[i], bases.vectors
    )


@routine
def inherit(bases: Bases, d: int) -> None:
    """Start row d + 1 from row d."""
    parent = _basis(bases, d)
    child = _basis(bases, d + 1)
    count = parent.head[COUNT]
    child.head[ROW] = d + 1 if parent.head[ROW] == d else -1
    child.head[COUNT] = count
    child.head[KNOWN] = parent.head[KNOWN]
    child.head[CHANGES] = parent.head[CHANGES]
    for a in range(count):
        child.support[a] = parent.support[a]
        for c in range(0, count, LANES):
            store(load(parent.inverse, a, c), child.inverse, a, c)
    for row in range(NUMBERS):
        for c in range(0, count, LANES):
            store(load(parent.numbers, row, c), child.numbers, row, c)


@routine
def _update(basis: Basis, scale: float) -> None:
    """Add a multiple of vv' to P, where v is the first of `vectors`."""
    count = basis.head[COUNT]
    numbers = basis.numbers
    fits = pulls = spread(0.0)
    for c in range(0, count, LANES):
        fits = fits + load(basis.vectors, 0, c) * load(numbers, PRODUCT, c)
        pulls = pulls + load(basis.vectors, 0, c) * load(numbers, SIGN, c)
    fit = scale * total(fits)
    pull = scale * total(pulls)
    for c in range(0, count, LANES):
        entries = load(basis.vectors, 0, c)
        store(load(numbers, FIT, c) + fit * entries, numbers, FIT, c)
        store(load(numbers, PULL, c) + pull * entries, numbers, PULL, c)
        entries = entries * scale
        for a in range(count):
            changed = load(basis.inverse, a, c) + peek(basis.vectors, 0, a) * entries
            store(changed, basis.inverse, a, c)
    basis.head[CHANGES] += 1


@inlined
def _take_row(basis: Basis, a: int) -> None:
    for c in range(0, basis.head[COUNT], LANES):
        store(load(basis.inverse, a, c), basis.vectors, 0, c)


@routine
def _set_kind(basis: Basis, a: int, kind: float) -> None:
    numbers = basis.numbers
    if (kind == PARTIAL) != (numbers[KIND, a] == PARTIAL):
        sign = np.copysign(numbers[ROOT, a], numbers[SLOPE, a]) if kind == PARTIAL else 0.0
        _take_row(basis, a)
        for b in range(basis.head[COUNT]):
            numbers[PULL, b] += (sign - numbers[SIGN, a]) * basis.vectors[0, b]
        numbers[SIGN, a] = sign
        added = numbers[ROOT, a] ** 2 * (-1.0 if kind == PARTIAL else 1.0)
        _update(basis, -added / (1.0 + added * basis.inverse[a, a]))
    numbers[KIND, a] = kind


@routine
def _leave(basis: Basis, a: int) -> None:
    """The last of the support takes its place."""
    _take_row(basis, a)
    _update(basis, -1.0 / basis.inverse[a, a])
    last = basis.head[COUNT] - 1
    basis.head[COUNT] = last
    basis.support[a] = basis.support[last]
    for row in range(NUMBERS):
        basis.numbers[row, a] = basis.numbers[row, last]
        basis.numbers[row, last] = 0.0
    for c in range(0, last + 1, LANES):
        store(load(basis.inverse, last, c), basis.inverse, a, c)
    for b in range(last):
        poke(peek(basis.inverse, b, last), basis.inverse, b, a)
        poke(0.0, basis.inverse, b, last)


@routine
def _enter(table: Table, shortlist: Shortlist, basis: Basis, slot: int, sign: float) -> None:
    """Border P with a partial variable of that sign or, for 0, with an included one."""
    new = basis.head[COUNT]
    variable = shortlist.variables[slot]
    numbers = basis.numbers
    own = table.own[variable]
    gram = shortlist.gram[slot * len(shortlist.used) :]
    if new % LANES == 0:  # these lanes come into use
        for a in range(new):
            store(spread(0.0), basis.inverse, a, new)
        for row in range(NUMBERS):
            store(spread(0.0), numbers, row, new)
    for a in range(new):
        entry = peek(gram, shortlist.slots[np.uint64(basis.support[np.uint64(a)])])
        poke(entry, basis.vectors, 1, a)
    basis.vectors[1, new] = 0.0
    for c in range(0, new + 1, LANES):
        even = odd = spread(0.0)
        store(even, basis.inverse, new, c)
        for a in range(0, new, 2):  # the new row, which is 0, may be read
            even = even + peek(basis.vectors, 1, a) * load(basis.inverse, a, c)
            odd = odd + peek(basis.vectors, 1, a + 1) * load(basis.inverse, a + 1, c)
        store(even + odd, basis.vectors, 0, c)
    pivot = 1.0 + table.ridge - (own if sign else 0.0)
    for a in range(new):
        pivot -= peek(basis.vectors, 0, a) * peek(basis.vectors, 1, a)
    basis.vectors[0, new] = -1.0
    basis.support[new] = variable
    basis.head[COUNT] = new + 1
    numbers[ROOT, new] = np.sqrt(own)
    numbers[SIGN, new] = sign * numbers[ROOT, new]
    numbers[PRODUCT, new] = table.products[0, variable]
    numbers[KIND, new] = PARTIAL if sign else INCLUDED
    _update(basis, 1.0 / (max(pivot, 0.0) + REGULARISER * (1.0 + own)))


@routine
def _follow(
    table: Table,
    frames: Frames,
    t: int,
    weights: np.ndarray,
    shortlist: Shortlist,
    basis: Basis,
    included: np.ndarray,
    d: int,
) -> None:
    """Bring the basis up to date with what the node has included, and with what has died."""
    head = basis.head
    if head[ROW] != d or head[CHANGES] > WORN or head[COUNT] + d - head[KNOWN] > len(basis.support):
        head[ROW] = d
        head[COUNT] = head[KNOWN] = head[CHANGES] = 0
    for a in range(head[COUNT] - 1, -1, -1):
        variable = basis.support[a]
        if basis.numbers[KIND, a] != INCLUDED and not is_alive(frames, t, weights, variable):
            chosen = False
            for i in range(head[KNOWN], d):
                chosen |= included[i] == variable
            if chosen:
                _set_kind(basis, a, INCLUDED)
            else:
                _leave(basis, a)
                continue
        slot_of(table, frames, shortlist, variable)
    for i in range(head[KNOWN], d):
        absent = True
        for a in range(head[COUNT]):
            absent &= basis.support[a] != included[i]
        if absent:
            _enter(table, shortlist, basis, slot_of(table, frames, shortlist, included[i]), 0.0)
    head[KNOWN] = d


@routine
def _settle(basis: Basis, adds: int) -> float:
    """Move β to the best point of its support, which variables may leave on the way. Returns τ."""
    numbers = basis.numbers
    level = 0.0
    for _ in range(2 * basis.head[COUNT] + 4):
        count = basis.head[COUNT]
        fit = pull = 0.0
        room = adds
        for a in range(count):
            fit += peek(numbers, SIGN, a) * peek(numbers, FIT, a)
            pull += peek(numbers, SIGN, a) * peek(numbers, PULL, a)
            room -= peek(numbers, KIND, a) == FULL
        if room > 0:
            level = fit / (room + pull)
            step = 1.0
            leaving = -1
            for a in range(count):
                aim = peek(numbers, FIT, a) - level * peek(numbers, PULL, a)
                poke(aim, basis.vectors, 1, a)
                if aim * peek(numbers, SIGN, a) < 0.0:
                    reach = peek(numbers, SLOPE, a) / (peek(numbers, SLOPE, a) - aim)
                    if reach < step or leaving < 0:
                        step = min(max(reach, 0.0), 1.0)
                        leaving = a
            for a in range(count):
                slope = peek(numbers, SLOPE, a)
                poke(slope + step * (peek(basis.vectors, 1, a) - slope), numbers, SLOPE, a)
            if leaving >= 0:
                _leave(basis, leaving)
                continue
        # A share is √D |β| / τ. It must be at least 1 if full, and at most 1 if partial.
        weakest = strongest = -1
        least = level * (1.0 - TOLERANCE) if room > 0 else np.inf
        most = level * (1.0 + TOLERANCE) if room > 1 else np.inf
        for a in range(count):
            size = abs(peek(numbers, SLOPE, a)) * peek(numbers, ROOT, a)
            if peek(numbers, KIND, a) == FULL and size < least:
                weakest = a
                least = size
            elif peek(numbers, KIND, a) == PARTIAL and size > most:
                strongest = a
                most = size
        if weakest >= 0:
            _set_kind(basis, weakest, PARTIAL)
        elif strongest >= 0:
            _set_kind(basis, strongest, FULL)
        else:
            break
    return level


@routine
def _price(shortlist: Shortlist, bases: Bases, basis: Basis, point: Point) -> float:
    """Find g and the worths of the shortlist. Returns the largest worth outside the support."""
    slots = len(shortlist.used)
    count = basis.head[COUNT]
    for a in range(count):
        slot = shortlist.slots[np.uint64(basis.support[np.uint64(a)])]
        point.starts[np.uint64(a)] = slot * slots
        poke(peek(basis.numbers, SLOPE, a), point.times, a)
    gradient = bases.singles[1]
    copy_singles(shortlist.products, gradient, slots)
    subtract_rows(gradient, slots, shortlist.gram, point.starts, point.times, count)
    for a in range(count):
        poke(0.0, gradient, shortlist.slots[np.uint64(basis.support[np.uint64(a)])])
    most = load(gradient, 0) * 0.0
    for c in range(0, slots, SINGLES):
        worths = load(gradient, c) * load(gradient, c) * load(bases.singles, 0, c)
        store(worths, bases.singles, 2, c)
        most = larger(worths, most)
    return largest(most)


@inlined
def _value(basis: Basis) -> float:
    value = 1.0
    for a in range(basis.head[COUNT]):
        value -= peek(basis.numbers, SLOPE, a) * peek(basis.numbers, PRODUCT, a)
    return value


@routine
def _solve(
    table: Table,
    frames: Frames,
    shortlist: Shortlist,
    bases: Bases,
    basis: Basis,
    point: Point,
    adds: int,
) -> tuple[float, float]:
    """Let in the shortlist's worthiest variable, while any is worth it. Returns the value, τ²."""
    before = basis.head[CHANGES]
    level = _settle(basis, adds) ** 2
    value = _value(basis)
    rounds = 0
    while rounds < 2 * len(basis.support) and basis.head[COUNT] < len(basis.support):
        rounds += 1
        worth = _price(shortlist, bases, basis, point)
        if not worth > level * table.extremes[1] * (1.0 + TOLERANCE):
            break
        slot = first_reaching(bases.singles[2], worth)
        slot_of(table, frames, shortlist, shortlist.variables[slot])
        _enter(table, shortlist, basis, slot, np.copysign(1.0, bases.singles[1, slot]))
        level = _settle(basis, adds) ** 2
        if not _value(basis) < value:  # rounding let it in, and would do so again
            bases.singles[0, slot] = 0.0
        value = _value(basis)
    count = basis.head[COUNT]
    changes = basis.head[CHANGES] - before + 1
    pricing = rounds * len(shortlist.used) * (count + 8) / 32
    spend(frames, 200.0 + changes * (100.0 + count * count / 4) + pricing)
    return value, level


@inlined
def _merit(basis: Basis, a: int, adds: int, level: float) -> float:
    """How good a variable is to branch on: both children should have a much higher bound.

    Excluding it costs about β² times its variance given the rest of the support. Including it costs
    more the smaller its share is. The first matters most where few variables are left to add.
    """
    numbers = basis.numbers
    if numbers[KIND, a] == INCLUDED:
        return 0.0
    size = abs(numbers[SLOPE, a])
    variance = 1.0 / basis.inverse[a, a] - numbers[ROOT, a] ** 2 * (numbers[KIND, a] == FULL)
    lacking = max(1.0 - size * numbers[ROOT, a] / np.sqrt(level + 1e-300), 0.0)
    return size ** (0.75 + 1.5 / max(adds - 1, 1)) * variance * (0.02 + lacking)


@routine
def relax(
    table: Table,
    frames: Frames,
    t: int,
    weights: np.ndarray,
    shortlist: Shortlist,
    bases: Bases,
    point: Point,
    included: np.ndarray,
    d: int,
    adds: int,
    joining: np.ndarray,
) -> tuple[int, float, float]:
    """Solve among the shortlist, to which `joining` is added.

    Fills in the point, and returns the size of its support, the relaxation's value there, and τ².
    """
    basis = _basis(bases, d)
    _follow(table, frames, t, weights, shortlist, basis, included, d)
    for variable in joining:
        slot_of(table, frames, shortlist, variable)
    for slot in range(len(shortlist.used)):
        variable = shortlist.variables[np.uint64(slot)]
        place = frames.places[t, variable]
        inside = (place < frames.heads[t].count) & (frames.members[t, place] == variable)
        poke(weights[place] * inside, bases.singles, 0, slot)
    value, level = _solve(table, frames, shortlist, bases, basis, point, adds)
    if not abs(value) < 2.0:  # rounding has ruined P
        basis.head[ROW] = -1
        return 0, 0.0, 0.0
    for a in range(basis.head[COUNT]):
        point.support[a] = basis.support[a]
        point.slopes[0, a] = basis.numbers[SLOPE, a]
        point.merits[a] = _merit(basis, a, adds, level)
    return basis.head[COUNT], value, level
