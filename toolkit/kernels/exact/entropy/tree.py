"""The top of the search for the largest determinant, on a stack that wants one size.

Each node is factored afresh. Random paths estimate what a search under Hadamard's bound would take
on either side. Unless that is little, the node gets linx too, whose slack says what a tree under
that bound would take. If Hadamard's search is the cheaper and is short, it settles the node.
Otherwise the node loses the variables that a bound decides, and splits to suit the cheaper bound.
Below a split for linx that bound goes first, since it closes about half of such nodes.

It only discards. The subsets that it cannot rule out, its *survivors*, are scored elsewhere.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import IN, OUT, Rules, admits, is_grouped, narrow, status_of
from toolkit.kernels.exact.entropy import hadamard
from toolkit.kernels.exact.entropy.hadamard import VALUE, Levels, Shape
from toolkit.kernels.exact.entropy.linx import Linx, relax, step_work, write_sines
from toolkit.kernels.exact.entropy.prices import DROPPED, KEPT, Prices, decide
from toolkit.kernels.exact.entropy.sides import DROP, KEEP, Sides, condition, invert
from toolkit.kernels.exact.stack import FREE, HIGH, LOW, WIDTH, branch, insert, list_included
from toolkit.kernels.runtime.jit import bare_kernel, inlined

LINX, ANY = 2, 3  # with KEEP and DROP, the values of `Policy.only`
# The places of `tally`. WASTED is the part of SPENT that went to subsets which cannot enter.
NODES, SPENT, WASTED = range(3)
FLOOD = 1e7  # what may be wasted, on top of half of the work
WIDEST_LINX = 300  # with more free variables, its iteration would keep Ctrl-C waiting


class Policy(NamedTuple):
    """No answer depends on these. Work is in rough nanoseconds."""

    only: int = ANY  # the one bound to use, for tests
    longest: float = 1e7  # the estimated work up to which a linked search under Hadamard's is begun
    unlinked: float = 0.1  # the share of that for an unlinked one, which drops no variables
    grouped: float = 0.002  # and for any while a group is undecided
    linking: float = 0.22  # see `hadamard.plant`
    probes: int = 6  # random paths for an estimate
    # A tree under linx is taken to cost steps * exp(growth * depth) steps of its iteration.
    steps: float = 0.5
    growth: float = 4.4
    hope: float = 0.15  # linx decides variables too, so it is tried as if the depth were this share
    weighing: float = 50.0  # a tree of fewer steps than this does not repay the estimates
    warm_steps: int = 2  # the most steps from a parent's point,
    cold_steps: int = 20  # and without one
    stride: float = 8.0  # see `relax`, as for the next
    promise: float = 0.075


class Memory(NamedTuple):
    """What each row of the stack hands down to its halves."""

    points: np.ndarray  # of linx, by variable
    # The root of linx's slack over its mean squared sine. In trials the depth of a tree under linx
    # was about proportional to it. Infinite if linx has not been tried.
    depths: np.ndarray
    by_linx: np.ndarray  # whether the last split was chosen for linx


class Survivors(NamedTuple):
    members: np.ndarray  # sorted
    values: np.ndarray  # no ln det is larger


@bare_kernel
def search(
    stack: np.ndarray,
    rules: Rules | None,
    goal: float,
    policy: Policy,
    sides: Sides,
    levels: Levels,
    linx: Linx,
    prices: Prices,
    memory: Memory,
    survivors: Survivors,
    budget: np.ndarray,
    tally: np.ndarray,
) -> int:
    """Discard the subsets whose ln det is under the goal. Returns the number of survivors.

    It stops when there are some, when the stack is closed or `budget[0]` spent, or in a flood.
    """
    d, found, size = len(stack) - 1, 0, survivors.members.shape[1]
    while d >= 0 and found == 0 and tally[SPENT] < budget[0] and not is_flooded(tally):
        if stack[d, LOW] > min(stack[d, HIGH], d + stack[d, WIDTH]) or not narrow(rules, stack, d):
            stack[d, HIGH], d = -1, d - 1
            continue
        f, adds = stack[d, WIDTH], size - d
        tally[NODES] += 1
        tally[SPENT] += 500.0
        place, before = -1, tally[SPENT]
        if not _mark_constrained(rules, stack, d, prices):
            base = condition(sides, stack, d)
            tally[SPENT] += 2.0 * (d + f) * (f + 20) + 0.05 * (d + f) ** 2 * d
            inner = 0 < adds < f
            tried = inner and memory.by_linx[d]  # whether this node has had linx
            side, shape, work, whole = KEEP, Shape(f, adds, False), np.inf, np.inf
            if tried and _closes(stack, d, goal - base, policy, sides, linx, prices, memory, tally):
                continue
            most = _linx_work(policy, f, memory.depths[d])
            if not tried or (policy.only == ANY and most > policy.weighing * step_work(f)):
                side, shape, work, whole = _weigh_sides(
                    sides, levels, prices, (f, adds), goal - base, policy, most, tally
                )
            if inner and not tried and _linx_is_due(policy, work, f, memory.depths[d]):
                tried = True
                if _closes(stack, d, goal - base, policy, sides, linx, prices, memory, tally):
                    continue
                most = _linx_work(policy, f, memory.depths[d])
            by_linx = memory.by_linx[d] = tried and (most < work or policy.only == LINX)
            place = _best_split(rules, stack[d], sides, linx, prices, LINX if by_linx else side)
            grouped = place >= 0 and is_grouped(rules, stack[d, FREE + place])
            longest = _longest(policy, shape, grouped)
            if not inner or (work <= longest and not by_linx):
                allowance = min(8.0 * work + 1e5, 4.0 * longest) / hadamard.node_work(shape)
                offset = base + (whole if side == DROP else 0.0)
                found, settled = _settle(
                    stack,
                    rules,
                    d,
                    (side, shape, int(allowance) + f),
                    (goal, offset),
                    sides,
                    levels,
                    survivors,
                    tally,
                )
                if settled:
                    stack[d, HIGH] = -1
                    continue
                if rules is not None:  # the bounds do not know what the constraints rule out
                    tally[WASTED] += tally[SPENT] - before
        d = _split(stack, d, size, place, prices, memory)
    return found


@inlined
def is_flooded(tally: np.ndarray) -> bool:
    """Whether ties or forbidden subsets take most of the time, so that another search should."""
    return tally[WASTED] > tally[SPENT] / 2 + FLOOD


@inlined
def _mark_constrained(rules: Rules | None, stack: np.ndarray, d: int, prices: Prices) -> bool:
    """After `narrow`: mark only the forced and the barred variables. Returns whether any is."""
    marked = False
    for j in range(stack[d, WIDTH]):
        prices.order[j], prices.marks[j] = j, 0
        if rules is not None:
            status = status_of(rules, stack[d, FREE + j])
            prices.marks[j] = KEPT if status == IN else DROPPED if status == OUT else 0
            marked |= prices.marks[j] != 0
    return marked


@inlined
def _linx_work(policy: Policy, f: int, depth: float) -> float:
    return policy.steps * step_work(f) * np.exp(policy.growth * depth)


@inlined
def _linx_is_due(policy: Policy, work: float, f: int, depth: float) -> bool:
    """Whether to try linx on a node that would take Hadamard's search so much work."""
    if policy.only != ANY:
        return policy.only == LINX
    cold = 20.0 * policy.cold_steps * step_work(f)
    least = cold if depth == np.inf else _linx_work(policy, f, policy.hope * depth)
    return f <= WIDEST_LINX and work > least


@inlined
def _weigh_sides(
    sides: Sides,
    levels: Levels,
    prices: Prices,
    counts: tuple[int, int],
    goal: float,
    policy: Policy,
    most: float,
    tally: np.ndarray,
) -> tuple[int, Shape, float, float]:
    """The better side, its search's shape and likely work, and what `invert` returned, if called.

    The work is infinite if linx promises less. Both sides mark the variables that they decide.
    """
    f, adds = counts
    best, its_shape, least, whole = KEEP, Shape(f, adds, False), np.inf, np.inf
    if not 0 < adds < f:
        return best, its_shape, 0.0, whole
    most = most if policy.only == ANY else np.inf
    for side in range(2):
        if side == DROP:
            if policy.only == KEEP or (policy.only == ANY and least < step_work(f)):
                break
            whole = invert(sides, f)
            tally[SPENT] += 0.7 * step_work(f)
            if not abs(whole) < np.inf:
                return best, its_shape, least, np.inf
        if policy.only != ANY and policy.only != side:
            continue
        matrix, count = sides.matrices[side], adds if side == KEEP else f - adds
        needed = goal if side == KEEP else goal - whole
        excess = -needed
        for j in range(f):
            logarithm = np.log(matrix[j, j])
            prices.values[j] = logarithm if side == KEEP else -logarithm
            excess += logarithm if side == DROP else 0.0
        decide(prices, f, adds, excess)
        shape = hadamard.plant(levels, matrix, f, count, needed, policy.linking)
        each = hadamard.node_work(shape)
        splits, made = hadamard.estimate(
            levels, shape, needed, policy.probes, min(most, least) / each
        )
        tally[SPENT] += made * each + f * f
        if splits * each < least:
            best, its_shape, least = side, shape, splits * each
    return best, its_shape, least, whole


@inlined
def _closes(
    stack: np.ndarray,
    d: int,
    goal: float,
    policy: Policy,
    sides: Sides,
    linx: Linx,
    prices: Prices,
    memory: Memory,
    tally: np.ndarray,
) -> bool:
    """Try linx on row d, from the point that it remembers. Returns whether that closed the row."""
    f, cold = stack[d, WIDTH], memory.depths[d] == np.inf
    for part in range(3):
        for j in range(f):
            linx.point[part, j] = memory.points[d, part, stack[d, FREE + j]]
    shape = f, stack[d, HIGH] - d, policy.cold_steps if cold else policy.warm_steps
    pace = policy.stride, policy.promise
    slack, steps = relax(linx, prices, sides.residuals, sides.logs, shape, goal, pace)
    tally[SPENT] += steps * step_work(f)
    if slack < 0.0:
        stack[d, HIGH] = -1
        return True
    memory.depths[d] = min(np.sqrt(slack / write_sines(linx, f)), 1e3)
    for part in range(3):
        for j in range(f):
            memory.points[d, part, stack[d, FREE + j]] = linx.point[part, j]
    return False


@inlined
def _settle(
    stack: np.ndarray,
    rules: Rules | None,
    d: int,
    plan: tuple[int, Shape, int],
    values: tuple[float, float],
    sides: Sides,
    levels: Levels,
    survivors: Survivors,
    tally: np.ndarray,
) -> tuple[int, bool]:
    """Run Hadamard's search on row d. Returns the number of survivors, and whether it finished.

    `plan` is the side, its shape and the most splits. `values` are the goal, and what the node adds
    to ln det of that side's submatrix. It gives up after as many subsets as `survivors` can hold.
    """
    (side, shape, allowance), (goal, offset) = plan, values
    f, count, (room, size) = shape.f, shape.adds, survivors.members.shape
    linking = -np.inf if shape.linked else np.inf
    shape = hadamard.plant(levels, sides.matrices[side], f, count, goal - offset, linking)
    level = found = 0
    for _ in range(room):
        level, splits = hadamard.next_subset(levels, level, shape, goal - offset, allowance)
        allowance -= splits
        tally[NODES] += splits
        tally[SPENT] += splits * hadamard.node_work(shape)
        if level != count:
            break
        subset, held = survivors.members[found], d
        list_included(stack, d, subset)
        for j in range(f):
            taken = False
            for i in range(count):
                taken |= levels.places[levels.taken[i]] == j
            if taken == (side == KEEP):
                insert(subset, held, stack[d, FREE + j])
                held += 1
        survivors.values[found] = offset + levels.numbers[count, VALUE]
        found += admits(rules, stack, subset, size)
        tally[SPENT] += f * size
        level -= 1
    return found, level < 0


@inlined
def _best_split(
    rules: Rules | None, row: np.ndarray, sides: Sides, linx: Linx, prices: Prices, bound: int
) -> int:
    """The place of the unmarked variable that suits that bound, or -1 if all are marked.

    Groups come first, since no bound knows that their variables enter together.
    """
    place, best, best_grouped = -1, -np.inf, False
    for j in range(row[WIDTH]):
        merit = linx.sines[j] if bound == LINX else sides.matrices[bound, j, j]
        grouped = is_grouped(rules, row[FREE + j])
        better = merit > best if grouped == best_grouped else grouped
        if prices.marks[j] == 0 and (place < 0 or better):
            place, best, best_grouped = j, merit, grouped
    return place


@inlined
def _longest(policy: Policy, shape: Shape, grouped: bool) -> float:
    """The most that a search under Hadamard's bound may be expected to take, if it is begun."""
    share = policy.grouped if grouped else 1.0 if shape.linked else policy.unlinked
    return share * policy.longest * max(1.0, (shape.f / 128) ** 2)


@inlined
def _split(stack: np.ndarray, d: int, size: int, place: int, prices: Prices, memory: Memory) -> int:
    """Obey the marks of row d, and then split on that place, if any. Returns the deepest row."""
    free, marks, f = stack[d, FREE:], prices.marks, stack[d, WIDTH]
    kept = undecided = 0
    for j in range(f):
        if marks[j] == KEPT | DROPPED:
            kept = size + 1
        elif marks[j] == KEPT:
            prices.order[min(kept, f - 1)] = free[j]
            kept += 1
    if d + kept > size:
        stack[d, HIGH] = -1
        return d
    chosen = free[max(place, 0)]
    for j in range(f):
        if marks[j] == 0 and j != place:
            free[undecided] = free[j]
            undecided += 1
    if place >= 0:
        free[undecided] = chosen
        undecided += 1
    for i in range(kept):
        free[undecided + i] = prices.order[i]
    stack[d, WIDTH] = undecided + kept
    for i in range(kept + (place >= 0 and d + kept < size)):
        branch(stack, d)
        if i < kept:
            stack[d, HIGH] = -1
        memory.depths[d + 1], memory.by_linx[d + 1] = memory.depths[d], memory.by_linx[d]
        for part in range(3):
            for j in range(memory.points.shape[2]):
                memory.points[d + 1, part, j] = memory.points[d, part, j]
        d += 1
    return d
