"""Branch and bound under the perspective bound, for one size.

While the kernel runs, a row's free variables are the places of its frame that have a weight. They
are written back to the stack at the end, and wherever the constraints have to read them.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import IN, OUT, Rules, admits, narrow, status_of
from toolkit.kernels.exact.incumbents import RELATIVE_ERROR, Incumbents, break_ties, grade, offer
from toolkit.kernels.exact.perspective import blocks as by_blocks
from toolkit.kernels.exact.perspective import dual, leaves, pivoting
from toolkit.kernels.exact.perspective.rows import (
    SHRINKAGE,
    Frames,
    Table,
    copy_singles,
    is_alive,
    narrow_frame,
    spend,
)
from toolkit.kernels.exact.perspective.shortlist import Shortlist
from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH, insert, terms_wanted
from toolkit.kernels.runtime.jit import bare_kernel, inlined, routine

JOINING = 8
"""The most terms that one pass brings into the relaxation, beyond those that it lacks."""

PASSES = 30
"""The most passes for one node."""

LEAST_SAVING = 32
"""A new frame must spare a pass at least so many variables."""

CLOSE = 0.5
"""A bound is final once it lacks only this share of the way from the relaxation to the goal."""

SWAP_SHARE = 0.03
SWAP_WORK = 1e8
"""Swaps from random starts get that share of this much work, and then grow with its square root."""

CLOSED = -1


class Search(NamedTuple):
    table: Table
    frames: Frames
    shortlist: Shortlist
    point: dual.Point
    factor: leaves.Factor
    scorer: leaves.Scorer
    frame_of: np.ndarray  # by row of the stack
    weights: np.ndarray  # by row and place: the largest `own` over the variable's; 0 if not free
    included: np.ndarray  # column CHOSEN of the stack
    trial: np.ndarray  # the subset that swaps work on
    joining: np.ndarray


@inlined
def _goal(incumbents: Incumbents) -> float:
    """The loss to beat. All widths of a stack compete, and the bounds have margins of their own."""
    goal = np.inf
    for row in range(len(incumbents.losses)):
        goal = min(goal, incumbents.limits[incumbents.first + row])
    return goal / (1.0 + RELATIVE_ERROR)


@inlined
def _is_sparse(frames: Frames, t: int, live: int) -> bool:
    """Whether so few of frame t's variables are live that they should get the next frame."""
    return SHRINKAGE * live + LEAST_SAVING <= frames.heads[t].count and t + 1 < len(frames.heads)


@inlined
def _may_swap(frames: Frames) -> bool:
    tally = frames.tally[0]
    work = tally.spent + tally.earlier
    return tally.polished**2 < SWAP_SHARE**2 * work * min(work, SWAP_WORK)


@routine
def _read_row(search: Search, stack: np.ndarray, d: int) -> None:
    weights = search.weights[d]
    table = search.table
    search.frame_of[d] = 0
    for place in range(len(weights)):
        weights[place] = 0.0
    for j in range(stack[d, WIDTH]):
        variable = stack[d, FREE + j]
        weights[variable] = table.extremes[1] / table.own[variable]


@routine
def _write_row(search: Search, stack: np.ndarray, d: int) -> None:
    t = search.frame_of[d]
    count = 0
    for place in range(search.frames.heads[t].count):
        if search.weights[d, np.uint64(place)] > 0.0:
            stack[d, np.uint64(FREE + count)] = search.frames.members[t, np.uint64(place)]
            count += 1
    stack[d, WIDTH] = count


@routine
def _constrain(search: Search, rules: Rules, stack: np.ndarray, d: int) -> tuple[int, int]:
    """Kill what is barred. Returns a forced variable or -1, and how many terms are to be added."""
    _write_row(search, stack, d)
    spend(search.frames, 100.0 + 6.0 * len(rules.status))
    if not narrow(rules, stack, d):
        stack[d, HIGH] = CLOSED
        return -1, 0
    forced = -1
    for j in range(stack[d, WIDTH]):
        variable = stack[d, FREE + j]
        if status_of(rules, variable) == IN:
            forced = variable
        elif status_of(rules, variable) == OUT:
            search.weights[d, search.frames.places[search.frame_of[d], variable]] = 0.0
            stack[d, WIDTH] -= 1
    adds = terms_wanted(stack)
    if adds == 0:
        return forced, stack[d, HIGH] - d
    for term in range(len(rules.status)):
        adds -= rules.status[term] == IN
    return forced, adds


@routine
def _consider(
    search: Search,
    incumbents: Incumbents,
    rules: Rules | None,
    stack: np.ndarray,
    members: np.ndarray,
    width: int,
) -> bool:
    """Score `members[:width]` if it is allowed, and offer it. Returns whether it got a place."""
    subset = search.scorer.subset
    for i in range(width):
        insert(subset, i, members[i])
    row = width - incumbents.first
    if not (0 <= row < len(incumbents.losses) and admits(rules, stack, subset, width)):
        return False
    loss = leaves.score(search.table, search.frames, search.scorer, width)
    if not loss <= incumbents.limits[width]:
        return False
    for place in range(incumbents.losses.shape[1]):  # swaps and the tree may find the same subset
        if abs(incumbents.losses[row, place] - loss) < 1e-6:
            same = True
            for i in range(width):
                same &= incumbents.members[row, place, i] == subset[i]
            if same:
                return False
    offer(incumbents, width, loss, subset)
    return True


@routine
def _swap(
    search: Search,
    incumbents: Incumbents,
    rules: Rules | None,
    stack: np.ndarray,
    d: int,
    width: int,
) -> None:
    """Replace each of `trial[d:width]` by the best of row d's variables, while that helps."""
    frames = search.frames
    tally = frames.tally[0]
    t = search.frame_of[d]
    trial = search.trial
    gains = search.factor.gains
    weights = search.weights[len(search.weights) - 1]
    began = tally.spent
    copy_singles(search.weights[d], weights, frames.heads[t].pitch)
    for i in range(d, width):
        weights[frames.places[t, trial[i]]] = 0.0
    best = np.inf
    idle = 0
    while idle < width - d:
        leaving = trial[d]
        for i in range(d, width - 1):
            trial[i] = trial[i + 1]
        trial[width - 1] = leaving
        weights[frames.places[t, leaving]] = 1.0
        loss, gain = leaves.scan(
            search.table, frames, t, weights, search.point, search.factor, trial, width - 1
        )
        idle += 1
        if 0.0 < loss - gain < best * (1.0 - 1e-5):
            best = loss - gain
            trial[width - 1] = frames.members[t, dual.first_reaching(gains, gain)]
            idle = idle if trial[width - 1] == leaving else 1
        weights[frames.places[t, trial[width - 1]]] = 0.0
    if best <= _goal(incumbents):
        _consider(search, incumbents, rules, stack, trial, width)
    tally.polished += tally.spent - began


@routine
def _draw(search: Search, d: int, width: int) -> bool:
    """Fill `trial[d:width]` at random from row d's part of the shortlist, if it has enough."""
    tally = search.frames.tally[0]
    variables = search.shortlist.variables
    count = d
    for _ in range(len(variables)):
        tally.random = tally.random * 48271 % 2147483647
        variable = variables[tally.random % len(variables)]
        new = is_alive(search.frames, search.frame_of[d], search.weights[d], variable)
        for i in range(d, count):
            new &= search.trial[i] != variable
        if new:
            search.trial[count] = variable
            count += 1
            if count == width:
                return True
    return False


@routine
def _round(search: Search, d: int, count: int, width: int) -> bool:
    """Fill `trial[d:width]` with the free variables of most merit, if the support has enough."""
    point = search.point
    for i in range(d, width):
        best = -1
        for a in range(count):
            new = is_alive(search.frames, search.frame_of[d], search.weights[d], point.support[a])
            for earlier in range(d, i):
                new &= search.trial[earlier] != point.support[a]
            if new and (best < 0 or point.merits[a] > point.merits[best]):
                best = a
        if best < 0:
            return False
        search.trial[i] = point.support[best]
    return True


@routine
def _finish(
    search: Search, incumbents: Incumbents, rules: Rules | None, stack: np.ndarray, d: int
) -> bool:
    """Settle a row that adds one variable. Returns whether `trial` holds a new incumbent."""
    t = search.frame_of[d]
    frames = search.frames
    gains = search.factor.gains
    included = search.included
    loss, gain = leaves.scan(
        search.table, frames, t, search.weights[d], search.point, search.factor, included, d
    )
    found = False
    if gain < loss - _goal(incumbents):
        return found
    for turn in range(2):  # the best goes first, since it may spare the others their scores
        least = gain if turn == 0 else max(loss - _goal(incumbents), 0.0)
        for place in range(frames.heads[t].count):
            if gains[place] >= least and not gains[place] < loss - _goal(incumbents):
                included[d] = frames.members[t, place]
                gains[place] = -1.0
                if _consider(search, incumbents, rules, stack, included, d + 1) and not found:
                    found = True
                    for i in range(d + 1):
                        search.trial[i] = included[i]
    return found


@routine
def _pool_worths(search: Search, rules: Rules, d: int, spread: bool) -> None:
    """Move each term's worth to its first variable; or, afterwards, `spread` it to the others."""
    t = search.frame_of[d]
    worths = search.point.worths
    firsts = rules.present
    for place in range(search.frames.heads[t].count - 1, -1, -1):
        firsts[rules.term_of[search.frames.members[t, place]]] = place
    for place in range(search.frames.heads[t].count):
        first = firsts[rules.term_of[search.frames.members[t, place]]]
        if first != place:
            if not spread:
                worths[first] += worths[place]
            worths[place] = worths[first] if spread else 0.0


@routine
def _list_joining(
    search: Search, rules: Rules | None, d: int, count: int, ranked: int, level: float
) -> int:
    """List the variables of the leading terms that are worth more than `level`, and not yet in."""
    point = search.point
    frames = search.frames
    t = search.frame_of[d]
    listed = 0
    for i in range(ranked):
        if point.leaders[i] < 0 or not point.largest[i] > level:
            break
        variable = frames.members[t, point.leaders[i]]
        new = True
        for a in range(count):
            new &= point.support[a] != variable
        place = point.leaders[i]
        lacking = 1
        if rules is not None:
            lacking = rules.widths[rules.term_of[variable]]
        while new and lacking > 0 and listed < len(search.joining):
            alike = True
            if rules is not None:
                alike = rules.term_of[frames.members[t, place]] == rules.term_of[variable]
            if alike:
                search.joining[listed] = frames.members[t, place]
                listed += 1
                lacking -= 1
            place += 1
    return listed


@routine
def _bound(
    search: Search,
    incumbents: Incumbents,
    rules: Rules | None,
    bases: pivoting.Bases | None,
    blocks: by_blocks.Blocks | None,
    stack: np.ndarray,
    d: int,
    adds: int,
    lazy: bool,
) -> tuple[float, int]:
    """Relax row d until it is clear whether it closes. Returns its bound, and the support's size.

    If it is `lazy`, a value well under the goal ends this with no pass, and so with no bound.
    """
    table = search.table
    frames = search.frames
    point = search.point
    t = search.frame_of[d]
    weights = search.weights[d]
    goal = _goal(incumbents)
    unit = table.extremes[1]
    listed = count = 0
    value = level = 0.0
    bound = -np.inf
    for _ in range(PASSES):
        joining = search.joining[:listed]
        if bases is not None:
            count, value, level = pivoting.relax(
                table,
                frames,
                t,
                weights,
                search.shortlist,
                bases,
                point,
                search.included,
                d,
                adds,
                joining,
            )
        if blocks is not None:
            count, value, level = by_blocks.relax(
                table,
                frames,
                t,
                weights,
                search.shortlist,
                blocks,
                point,
                search.included,
                d,
                adds,
                joining,
                goal,
            )
        if lazy and count > d + adds and goal - value > level:
            bound = -np.inf
            break
        start, worth, error = dual.appraise(
            table, frames, t, weights, point, count, search.included, d
        )
        if rules is not None:  # noqa: SIM102 (Numba removes the branch only if it stands alone)
            if terms_wanted(stack):
                _pool_worths(search, rules, d, False)
        ranked = adds + JOINING
        dual.rank(point, frames.heads[t].pitch, ranked, level * unit)
        for i in range(adds):
            worth += point.largest[i] / unit
        width = stack[d, HIGH]
        bound = start - dual.most_gained(table, worth, error, width, len(table.targets) + width)
        if bound > goal or value - bound < CLOSE * min(goal - value, 1.0 - value):
            break
        listed = _list_joining(search, rules, d, count, ranked, level * unit * 1.001)
        if listed == 0 or count == len(point.support):
            break
    return bound, count


@inlined
def _worthiest(search: Search, d: int, count: int) -> int:
    """The free variable of the support that has most merit, or else the first free one."""
    point = search.point
    t = search.frame_of[d]
    best = -1
    for a in range(count):
        better = best < 0 or point.merits[a] > point.merits[best]
        if better and is_alive(search.frames, t, search.weights[d], point.support[a]):
            best = a
    if best >= 0:
        return point.support[best]
    place = 0
    while search.weights[d, place] == 0.0:
        place += 1
    return int(search.frames.members[t, place])


@routine
def _branch(search: Search, stack: np.ndarray, d: int, variable: int) -> None:
    t = search.frame_of[d]
    search.weights[d, search.frames.places[t, variable]] = 0.0
    search.included[d] = stack[d, CHOSEN] = variable
    stack[d, WIDTH] -= 1
    for column in range(CHOSEN):
        stack[d + 1, column] = stack[d, column]
    search.frame_of[d + 1] = t
    copy_singles(search.weights[d], search.weights[d + 1], search.frames.heads[t].pitch)


@bare_kernel
def explore(
    search: Search,
    incumbents: Incumbents,
    rules: Rules | None,
    bases: pivoting.Bases | None,
    blocks: by_blocks.Blocks | None,
    stack: np.ndarray,
    budget: np.ndarray,
) -> None:
    """Work on the stack until it is closed or `budget[0]` is spent.

    It takes `bases` for one target and no groups, and otherwise `blocks`.
    """
    table = search.table
    frames = search.frames
    point = search.point
    tally = frames.tally[0]
    grouped = terms_wanted(stack) > 0
    base = d = -1
    for row in range(len(stack)):
        search.included[row] = search.trial[row] = stack[row, CHOSEN]
        if stack[row, LOW] <= stack[row, HIGH]:
            _read_row(search, stack, row)
            base = row if base < 0 else base
            d = row
    first = tally.nodes
    fresh = base == d  # then its relaxation, rounded, is the first subset to try
    while d >= 0 and budget[0] > 0.0 and (tally.spent < budget[0] or tally.nodes == first):
        if stack[d, LOW] > min(stack[d, HIGH], d + stack[d, WIDTH]):
            stack[d, HIGH] = CLOSED
            d -= 1
            continue
        tally.nodes += 1
        spend(frames, 50.0)
        variable = -1
        adds = stack[d, HIGH] - d
        if rules is not None:
            variable, adds = _constrain(search, rules, stack, d)
            if stack[d, HIGH] == CLOSED:
                continue
        width = stack[d, HIGH]
        if width == d:
            _consider(search, incumbents, rules, stack, search.included, d)
            stack[d, HIGH] = CLOSED
            continue
        t = search.frame_of[d]
        if adds > 1 and _is_sparse(frames, t, d + stack[d, WIDTH]):
            narrow_frame(table, frames, t, search.weights[d], search.included, d)
            search.frame_of[d] = t = t + 1
            if search.factor.state[leaves.FRAME] >= t:
                search.factor.state[leaves.FRAME] = -1
        size = frames.heads[search.frame_of[base]].count * table.variables.shape[1]
        swaps = not grouped and stack[base, HIGH] == width > base + 1
        swaps &= size < dual.LARGE_FRAME or tally.spent + tally.earlier > 10.0 * size
        trying = False
        exhausted = variable >= 0  # whether the row holds nothing without that variable
        if variable < 0 and width == d + 1:
            trying = _finish(search, incumbents, rules, stack, d)
            stack[d, HIGH] = CLOSED
        elif variable < 0:
            bound, count = _bound(
                search, incumbents, rules, bases, blocks, stack, d, adds, not fresh
            )
            if fresh and not grouped and _round(search, d, count, width):
                for i in range(d):
                    search.trial[i] = search.included[i]
                _consider(search, incumbents, rules, stack, search.trial, width)
                trying = True
            fresh = False
            slack = _goal(incumbents) - bound
            if slack < 0.0:
                stack[d, HIGH] = CLOSED
                continue
            last = point.largest[adds - 1]
            if slack * table.extremes[1] < last:
                if rules is not None:  # noqa: SIM102
                    if grouped:
                        _pool_worths(search, rules, d, True)
                least = last - slack * table.extremes[1]
                stack[d, WIDTH] = dual.screen(
                    point, search.weights[d], frames.heads[t].pitch, least
                )
                if stack[d, WIDTH] == 0:
                    continue
                if size >= dual.LARGE_FRAME and _is_sparse(frames, t, d + stack[d, WIDTH]):
                    continue  # its child would compute rows of the large frame
            variable = _worthiest(search, d, count)
            worst = incumbents.losses[width - incumbents.first, 0]
            if not grouped and bound > 0.0 and grade(bound, 0.5) >= grade(worst, 0.5):
                _write_row(search, stack, d)
                lost, earliest = break_ties(
                    incumbents, stack, d, width, bound, search.scorer.subset
                )
                if lost:
                    stack[d, HIGH] = CLOSED
                    continue
                variable = stack[d, FREE + earliest]
            worth = point.worths[frames.places[t, variable]]
            exhausted = worth - point.largest[adds] > slack * table.extremes[1]
        if swaps and not trying and _may_swap(frames):
            trying = _draw(search, base, width)
            tally.polished += 500.0
        if swaps and trying:
            _swap(search, incumbents, rules, stack, base, width)
        if variable >= 0:
            _branch(search, stack, d, variable)
            if exhausted:
                stack[d, HIGH] = CLOSED
            if stack[d + 1, HIGH] > d + 2 or grouped:
                if bases is not None:
                    pivoting.inherit(bases, d)
                if blocks is not None:
                    by_blocks.inherit(blocks, d)
            d += 1
    for row in range(d + 1):
        if stack[row, LOW] <= stack[row, HIGH]:
            _write_row(search, stack, row)
