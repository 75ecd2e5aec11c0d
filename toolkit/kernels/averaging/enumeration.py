"""Furnival's enumeration of every least-squares regression, summed as it goes.

Each lane starts from its own choice among the first terms, its *prefix*. All lanes then take and
leave the other terms together, depth first. A lane that breaks a constraint, or takes a dependent
column, gets a par of 0 and runs along idle. The lowest levels are *plain*: single columns that no
constraint names and that nothing determines, so that no lane needs watching there.

A node's loss with every remaining variable is at hand, and no model below it has less. So a node is
passed over when that proves all its models too faint to change the sum. In a long sum, the nodes of
one plain level go through the sieve of `faint.py` first.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.averaging.faint import Sieve, scale_spread, sift
from toolkit.kernels.averaging.triangles import (
    BLOCK,
    WIDE,
    Weighing,
    add_row,
    add_triangle,
    leave_out,
    place,
    sum_block,
    sum_single,
)
from toolkit.kernels.runtime.jit import bare_kernel, inlined, routine
from toolkit.kernels.runtime.simd import LANES, larger, largest, load, peek, poke, spread, store
from toolkit.kernels.space import DEPENDENT

PREFIXED, OPENS, FOLLOWS = range(
    3
)  # a level's column: of a prefix, its term's first, or a later one
FRESH, FIRST, SECOND = range(3)  # a node's phase: just reached, or in its first or second branch
FINISHED, STOPPED, OVERFLOWED = range(3)

NODE = [("phase", "i8"), ("home", "i8"), ("count", "i8"), ("width", "i8"), ("held", "f8")]
"""`home` is where its triangles start. `count` and `width` are the terms and the columns that it
holds beyond the prefix, and `held` is the product of their odds."""


class Levels(NamedTuple):
    """What all lanes of all jobs share. Most have an entry for each level."""

    kinds: np.ndarray
    plain: int  # the highest plain level
    homes: np.ndarray  # where the triangles of a node start, if its parent left a variable out
    odds: np.ndarray  # what taking the term that opens there multiplies a par by; otherwise 1
    lifts: np.ndarray  # the most that the odds of that level and the lower ones can make
    # Leaving (0) or taking (1) the term of level u uses up slack of some constraints: those at
    # places starts[2 u + side] to starts[2 u + side + 1] of `constraints`, by `amounts`.
    starts: np.ndarray
    constraints: np.ndarray
    amounts: np.ndarray
    pars: np.ndarray  # by size and width: the loss at which a model weighs 1; 0 if it is barred
    highest_par: float
    shares: np.ndarray  # by width: 1 / the degrees of freedom
    ceiling: float  # a larger ratio could overflow


class Walk(NamedTuple):
    """One job's state. The last axis of most is the lanes."""

    nodes: np.ndarray  # a NODE for each level
    factors: np.ndarray
    sums: np.ndarray
    taken: np.ndarray  # by level: 1 where the column is in the model
    scales: np.ndarray  # by level: the odds of the prefix, or 0 in an idle lane
    slacks: np.ndarray  # by constraint
    sizes: np.ndarray  # of the prefixes
    widths: np.ndarray
    table: np.ndarray  # as `sum_block` reads it
    reach: np.ndarray  # by count of plain variables: the highest par with that many or more


class Shortlist(NamedTuple):
    """The models of the highest ratios, as a heap with the lowest first."""

    ratios: np.ndarray
    slots: np.ndarray  # for each place in the heap, its row of the next two
    lanes: np.ndarray
    taken: np.ndarray  # by level


@routine
def _enter(best: Shortlist, ratio: float, taken: np.ndarray, lane: int) -> None:
    """Put a model in place of the lowest."""
    slot = best.slots[0]
    best.lanes[slot] = lane
    for u in range(len(taken)):
        best.taken[slot, u] = taken[u, lane] > 0.0
    at = 0
    while 2 * at + 1 < len(best.ratios):
        child = 2 * at + 1
        if child + 1 < len(best.ratios) and best.ratios[child + 1] < best.ratios[child]:
            child += 1
        if best.ratios[child] >= ratio:
            break
        best.ratios[at] = best.ratios[child]
        best.slots[at] = best.slots[child]
        at = child
    best.ratios[at] = ratio
    best.slots[at] = slot


@inlined
def _fill_table(levels: Levels, walk: Walk) -> int:
    """On reaching the plain levels. Returns the fewest plain variables that any lane allows."""
    node = walk.nodes[levels.plain]
    fewest = levels.plain + 1
    for lane in range(WIDE):
        highest = 0.0
        for j in range(levels.plain, -1, -1):
            width = walk.widths[lane] + node.width + j
            par = levels.pars[walk.sizes[lane] + node.count + j, width]
            par *= node.held * walk.scales[levels.plain, lane]
            walk.table[2 * j * WIDE + lane] = par
            walk.table[(2 * j + 1) * WIDE + lane] = levels.shares[width]
            highest = max(highest, par)
            walk.reach[j, lane] = highest
            fewest = min(fewest, j) if par > 0.0 else fewest
    node.count = 0  # from here down, both are of the plain variables alone
    node.held = 1.0
    return fewest


@inlined
def _bound(levels: Levels, walk: Walk, u: int, how: Weighing) -> float:
    """A ratio that no model of the node exceeds, in any lane."""
    node = walk.nodes[u]
    pars = walk.scales[u] if u > levels.plain else walk.reach[node.count]
    highest = spread(0.0)
    for lane in range(0, WIDE, LANES):
        loss = larger(load(walk.factors, node.home + lane), how.exact_fit)
        highest = larger(highest, load(pars, lane) / loss)
    scale = levels.highest_par if u > levels.plain else 1.0
    return largest(highest) * scale * node.held * levels.lifts[u]


@inlined
def _spend(levels: Levels, walk: Walk, u: int, side: int, sign: int) -> None:
    """Use up the slack of a decision, and idle the lanes that lack it; or, by -1, give it back."""
    for i in range(levels.starts[2 * u + side], levels.starts[2 * u + side + 1]):
        slacks = walk.slacks[levels.constraints[i]]
        amount = sign * levels.amounts[i]
        for lane in range(WIDE):
            slacks[lane] -= amount
            walk.scales[u - 1, lane] *= slacks[lane] >= 0


@inlined
def _descend(levels: Levels, walk: Walk, u: int) -> None:
    """Set up the node below u, for the branch that u's phase names."""
    node = walk.nodes[u]
    child = walk.nodes[u - 1]
    kind = levels.kinds[u]
    takes = node.phase == FIRST if kind == OPENS else kind == FOLLOWS and walk.taken[u + 1, 0] > 0.0
    if kind != PREFIXED:
        for lane in range(0, WIDE, LANES):
            store(spread(1.0 if takes else 0.0), walk.taken, u, lane)
    child.phase = FRESH
    child.home = node.home if takes else levels.homes[u - 1]
    child.count = node.count + (takes and kind == OPENS)
    child.width = node.width + takes
    child.held = node.held * levels.odds[u] if takes else node.held
    if u > levels.plain:
        for lane in range(WIDE):
            inverse = peek(walk.factors, node.home + place(u, u) + lane)
            independent = inverse * walk.taken[u, lane] * DEPENDENT < 1.0
            walk.scales[u - 1, lane] = walk.scales[u, lane] * independent
        _spend(levels, walk, u, int(takes), 1)
    if not takes:
        leave_out(walk.factors, node.home, child.home, u, walk.taken[u])


@inlined
def _ascend(levels: Levels, walk: Walk, u: int) -> None:
    """Take in the sums of the branch that has ended."""
    node = walk.nodes[u]
    below = walk.nodes[u - 1].home
    if u > levels.plain:
        _spend(levels, walk, u, int(node.phase == FIRST), -1)
    if below != node.home:
        if node.phase == FIRST:
            _clear(walk.sums, node.home, u)
        add_triangle(walk.sums, below, node.home, u)
    if node.phase == FIRST:
        add_row(walk.factors, walk.sums, node.home, u, walk.taken[u])


@inlined
def _clear(sums: np.ndarray, at: int, rows: int) -> None:
    for i in range(at, at + place(rows, 0)):
        poke(0.0, sums, i)


@inlined
def _sum_model(levels: Levels, walk: Walk, how: Weighing, best: Shortlist) -> bool:
    """At level 0. Returns whether the weights are within range."""
    node = walk.nodes[0]
    for lane in range(WIDE):
        par = walk.table[2 * node.count * WIDE + lane] * node.held
        ratio = par / max(walk.factors[node.home + lane], how.exact_fit)
        if ratio > best.ratios[0]:
            _enter(best, ratio, walk.taken, lane)
        if ratio > levels.ceiling:
            return False
    sum_single(walk.factors, walk.sums, node.home, node.held, walk.table, node.count, how)
    return True


@bare_kernel
def sum_models(
    levels: Levels, walk: Walk, how: Weighing, sieve: Sieve, best: Shortlist, stop: np.ndarray
) -> int:
    """Leave the sums of every model of the prefixes in the triangle of the highest level.

    On OVERFLOWED, the shortlist holds a model whose weight would be too large.
    """
    u = top = len(levels.kinds) - 1
    fewest = 0
    boost = 1.0  # of the node at the sieve's level
    while u <= top:
        node = walk.nodes[u]
        ended = True
        if node.phase != FRESH:
            _ascend(levels, walk, u)
            ended = node.phase == SECOND or levels.kinds[u] != OPENS
        elif stop[0]:
            return STOPPED
        else:
            if u == levels.plain:
                fewest = _fill_table(levels, walk)
            too_few = u <= levels.plain and node.count + u < fewest
            bound = 0.0 if too_few else _bound(levels, walk, u, how)
            contends = bound > best.ratios[0]  # for the shortlist, which looks at level 0 alone
            if bound < how.faint and not contends:
                _clear(walk.sums, node.home, u + 1)
                u += 1
                continue
            if u == sieve.level:
                boost = sift(
                    sieve, walk.factors, walk.sums, node, walk.table, levels.odds, best.ratios[0]
                )
                ended = boost == 0.0
            elif u == BLOCK <= levels.plain and not contends:
                odds = (node.held, levels.odds[1], levels.odds[2], levels.odds[3])
                sum_block(walk.factors, walk.sums, node.home, odds, walk.table, node.count, how)
            elif u > 0:
                ended = False
            elif not _sum_model(levels, walk, how, best):
                return OVERFLOWED
        if ended:
            if u == sieve.level and boost != 1.0:
                scale_spread(walk.factors, walk.sums, node, walk.table, boost)
            u += 1
        else:
            node.phase += 1
            _descend(levels, walk, u)
            u -= 1
    return FINISHED
