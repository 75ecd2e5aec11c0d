"""Branch and bound under the spectral bound, for one size. It only ever discards subsets.

Each node prices both halves of every free variable. A variable with one half above the limit is
fixed without a fork. Otherwise the node forks where the product of the two prices is largest, so
that both halves soon close. A small node goes to the lockstep. What neither can rule out is left to
the caller, who searches it by leaps and bounds and then calls again.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import IN, OUT, Rules, narrow, status_of
from toolkit.kernels.exact.lockstep.backlog import COUNT, is_full
from toolkit.kernels.exact.spectral.elimination import ENTRY, Elimination, eliminate, entry, put
from toolkit.kernels.exact.spectral.errors import Errors, invert_steps, rescale
from toolkit.kernels.exact.spectral.handover import Handover, hand_over, screen_backlog
from toolkit.kernels.exact.spectral.prices import (
    EXCLUDE,
    INCLUDE,
    Pricing,
    add_logarithms,
    margin_of,
    pay,
    price,
)
from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH, branch
from toolkit.kernels.exact.superset.levels import choose
from toolkit.kernels.exact.superset.quadratic import REACH
from toolkit.kernels.runtime.arrays import record
from toolkit.kernels.runtime.jit import bare_kernel, inlined
from toolkit.kernels.runtime.simd import LANES, SINGLES, first, largest, load, peek, store, total

TOLERANCE = 0.02
"""The widest margin, in units of the central threshold, before a node is set up afresh."""

# The numbers down to the merits steer the search. No answer depends on them. The *slack* is the
# distance from a node's bound up to the limit.
LEAST_PRICE = 0.08  # this share of the slack is added to both prices, so that a 0 hides neither
TINY_PRICE = 1e-3  # and this much besides, for a node that has no slack
CHEAP = 0.15  # a dead variable gets no step if excluding it costs less than this share of the slack
LOOK_AHEAD = 8  # the most decisions that are tried at once
OVERSHOOT = 1.2  # they are tried until their prices add up to this many times the slack
LARGE = 5e6  # the rough nanoseconds of a half that is worth a set-up of its own
DRIFT = 1.2  # the thresholds are chosen afresh once the best is so many lanes off, on average
MOST_FORKS = 100.0  # no node is expected to take more forks than this
HANDOVER = 20.0  # handing a node to the lockstep costs so many subsets for each pair of variables

# A variable's merit is the product of its prices, unless one of its halves is above the limit. It
# then falls in one of these classes, within which the price of the other half ranks it.
CLASS = 1e6  # the width of a class, which no product of prices reaches
CHEAPLY_DEAD = -CLASS  # it cannot be included, and excluding it gains little
DEAD = CLASS  # it cannot be included
FORCED = 3 * CLASS  # it cannot be excluded
HOPELESS = 5 * CLASS  # neither half is left, so the node closes

CENTRE = LANES // 2  # the lane of the central threshold

# Why `search` returned. In every case the caller takes the jobs that are `left` in the backlog.
CLOSED = 0
PAUSED = 1  # the budget is spent, or the thresholds no longer suit the nodes
SURVIVOR = 2  # row `depth` of the stack is too small to bound
IMPRECISE = 3  # the margin of row `depth` has grown too wide
SCREENED = 4  # only so that the caller takes those jobs

LEVEL = record(
    [
        ("steps", "i8"),  # of the elimination, from the root to this node
        ("pending", "i8"),  # a side: the last decision's steps are still to take. Otherwise -1
        ("margin", "f8"),  # for the rounding in those steps
        ("forked", "f8"),  # the work that had been done when the node last branched
    ]
)
PROGRESS = record(
    [
        ("depth", "i8"),  # the row of the stack at which the search stands
        ("swept", "i8"),  # the last row that has a forward state
        ("nodes", "i8"),
        ("forks", "i8"),
        ("few", "f8"),  # the lockstep takes up to this many subsets for the cost of one fork
        ("drift", "f8"),  # the sum over forks of the best threshold's lane, less the central one
        ("spent", "f8"),  # rough nanoseconds
    ]
)


class SpectralSearch(NamedTuple):
    """One node, set up as the root of a search. Nodes count from it."""

    root: int  # its row of the stack
    size: int
    paired: bool  # whether a decision takes two steps, as under a squared trace
    places: np.ndarray  # for each free variable, its number among the root's
    path: Elimination
    errors: Errors
    pricing: Pricing
    fixed: np.ndarray  # scratch for the decisions of `_look_ahead`
    handover: Handover
    levels: np.ndarray
    # Node x threshold: its lower bounds, less the loss of the root's superset, in units of `unit`.
    excesses: np.ndarray
    superset_loss: float
    unit: float


@inlined
def _catch_up(tree: SpectralSearch, stack: np.ndarray, d: int) -> int:
    """List row d's pairs, and take the steps of the decision that made it. Returns the work."""
    path = tree.path
    node = d - tree.root
    f = stack[d, WIDTH]
    level = tree.levels[node]
    each = 2 if tree.paired else 1
    for j in range(f):
        place = tree.places[stack[d, FREE + j]]
        path.pairs[0, each * j + each - 1] = each * place + each - 1
        path.pairs[0, each * j] = each * place
    # H has a row for each side of each variable, or two if decisions are paired.
    side = level.pending
    work = 0
    if side >= 0:
        row = each * (2 * tree.places[stack[d - (side == INCLUDE), CHOSEN]] + side)
        path.pairs[0, each * f] = row // 2
        source = node - (side == INCLUDE)
        for step in range(each):  # the first of two steps also updates the row of the second
            path.counts[0, 0] = each * f + each - 1 - step
            work += eliminate(path, row + step, level.steps + step, source, node, tree.paired, True)
            source = node
        level.steps = level.steps + each
        level.pending = -1
    return work


@inlined
def _constrain(rules: Rules | None, stack: np.ndarray, d: int, halves: np.ndarray) -> bool:
    """Give an infinite bound to each half that the constraints forbid. Is the node allowed?"""
    if rules is not None:
        if not narrow(rules, stack, d):
            return False
        f = stack[d, WIDTH]
        for j in range(f):
            status = status_of(rules, stack[d, FREE + j])
            if status in (IN, OUT):
                halves[j if status == OUT else f + j] = np.inf
    return True


@inlined
def _select(halves: np.ndarray, f: int, adds: int, bound: float, goal: float) -> tuple[int, ...]:
    """The variable to decide next, and how many cannot be included and how many not excluded.

    A variable with one dead half goes first, and of those the one whose other half costs most.
    """
    chosen = 0
    best = -np.inf
    dead = 0
    forced = 0
    slack = goal - bound
    least = TINY_PRICE + LEAST_PRICE * slack
    for j in range(f):
        inside = peek(halves, j) - bound
        outside = peek(halves, f + j) - bound
        dead = dead + (inside > slack)
        forced = forced + (outside > slack)
        merit = (inside + least) * (outside + least)
        if_dead = DEAD + min(outside, CLASS) if outside >= CHEAP * slack else CHEAPLY_DEAD
        merit = if_dead if inside > slack else merit
        merit = FORCED + min(inside, CLASS) if outside > slack else merit
        merit = HOPELESS if min(inside, outside) > slack else merit
        if merit > best:
            chosen = j
            best = merit
    return chosen, dead, forced


@inlined
def _is_small(
    halves: np.ndarray, f: int, j: int, dead: int, adds: int, bound: float, goal: float, few: float
) -> bool:
    """Whether brute force is likely to be cheaper than the tree, which would split on j."""
    if not (3 <= adds <= REACH and few > 0.0):
        return False
    forks = 1.0
    if dead == 0:  # each fork takes one typical price from the slack
        typical = np.sqrt(max((halves[j] - bound) * (halves[f + j] - bound), 1e-6))
        forks = min((goal - bound) / typical, MOST_FORKS)
    live = f - dead
    return choose(live, adds) + HANDOVER * live * live < few * forks or (adds == 3 and dead == 0)


@inlined
def _is_dead(tree: SpectralSearch, d: int, variable: int, inside: float, goal: float) -> bool:
    """Whether the bound `inside`, of the half that includes it, is too high despite rounding."""
    if not inside > goal:
        return False
    place = tree.places[variable]
    records = tree.path.records
    margin = margin_of(tree.pricing, records, d - tree.root, place, INCLUDE, tree.paired)
    return margin < TOLERANCE and inside - margin > goal


@inlined
def _drop_dead(tree: SpectralSearch, stack: np.ndarray, d: int, goal: float) -> None:
    """Put first, and count as WIDTH, the free variables that a winner could include."""
    f = stack[d, WIDTH]
    halves = tree.pricing.rises[LANES]
    live = 0
    for j in range(f):
        variable = stack[d, FREE + j]
        if not _is_dead(tree, d, variable, peek(halves, j), goal):
            stack[d, FREE + j] = stack[d, FREE + live]
            stack[d, FREE + live] = variable
            live += 1
    stack[d, WIDTH] = live


@inlined
def _tighten(tree: SpectralSearch, stack: np.ndarray, d: int) -> bool:
    """Give tight error scales to row d and the open rows above it. False if they had them."""
    rows = 4 if tree.paired else 2
    if invert_steps(tree.path, tree.errors, tree.levels[d - tree.root].steps) == 0:
        return False
    for above in range(tree.root, d + 1):
        node = above - tree.root
        f = stack[above, WIDTH]
        for j in range(f + (above < d) if stack[above, HIGH] >= 0 else 0):
            place = tree.places[stack[above, FREE + j] if j < f else stack[above, CHOSEN]]
            for row in range(rows * place, rows * place + rows):
                rescale(tree.path, tree.errors, node, row, tree.levels[node].steps)
    return True


@inlined
def _look_ahead(
    tree: SpectralSearch, stack: np.ndarray, d: int, bound: float, goal: float, progress: np.record
) -> bool:
    """Whether row d closes once its dearest fixed variables are decided.

    Most nodes end so. Finding out takes only those few rows of H, and one set of logarithms.
    """
    path = tree.path
    pricing = tree.pricing
    fixed = tree.fixed
    paired = tree.paired
    node = d - tree.root
    f = stack[d, WIDTH]
    halves = pricing.rises[LANES]
    each = 1 + paired
    # List the decisions that the dead halves leave, the dearest first.
    count = 0
    for j in range(f):
        decision = f + j if halves[j] > goal else j if halves[f + j] > goal else -1
        if decision >= 0:
            i = count
            while i > 0 and halves[fixed[i - 1]] < halves[decision]:
                fixed[i] = fixed[i - 1]
                i -= 1
            fixed[i] = decision
            count = min(count + 1, LOOK_AHEAD)
    taken = 0
    expected = 0.0
    while taken < count and expected < OVERSHOOT * (goal - bound):
        expected = expected + halves[fixed[taken]] - bound
        taken = taken + 1
    if expected < goal - bound:
        return False
    # Turn each into its row of H. The first to be decided is listed last, so it only shortens.
    for i in range(taken):
        side = int(fixed[i] >= f)
        j = fixed[i] - side * f
        place = tree.places[stack[d, FREE + j]]
        margin = margin_of(pricing, path.records, node, place, 1 - side, paired)
        if not (margin < TOLERANCE and halves[j + (1 - side) * f] - margin > goal):
            return False
        fixed[i] = each * (2 * place + side)
        path.pairs[0, taken - 1 - i] = fixed[i] // 2
    # Take their steps on a spare record, and add the logarithms of the pivots to the bounds.
    source = node
    spare = len(path.records) - 1
    step = tree.levels[node].steps
    margin = 0.0
    excluded = 0
    start = pricing.rises.shape[1] - SINGLES
    for i in range(taken):
        side = fixed[i] // each % 2
        margin += margin_of(pricing, path.records, source, fixed[i] // (2 * each), side, paired)
        excluded += side
        for second in range(each):
            path.counts[0, 0] = taken - i - (second == each - 1)
            work = eliminate(path, fixed[i] + second, step, source, spare, paired, False)
            x, y = entry(path.pivots, step, 0)
            put(x, y, pricing.pivots, 0, (start + each * i + second) * ENTRY)
            source = spare
            step = step + 1
            progress.spent = progress.spent + 3 * work + 30
    for k in range(LANES):
        store(0.0 * load(pricing.weights, 0, 0), pricing.rises, k, start)
    add_logarithms(pricing, start)
    closed = False
    for k in range(LANES):
        excess = tree.excesses[node, k] + total(
            first(each * taken, load(pricing.rises, k, start), 0.0)
        )
        excess += (
            excluded * pricing.constants[EXCLUDE, k]
            + (taken - excluded) * pricing.constants[INCLUDE, k]
        )
        closed |= excess - margin > goal
    return closed and margin < TOLERANCE


@inlined
def _split(
    tree: SpectralSearch, stack: np.ndarray, d: int, j: int, goal: float, spent: float
) -> bool:
    """Branch on free variable j, and close each half that is dead. False if too imprecise."""
    pricing = tree.pricing
    node = d - tree.root
    f = stack[d, WIDTH]
    level = tree.levels[node]
    variable = stack[d, FREE + j]
    place = tree.places[variable]
    records = tree.path.records
    margin = level.margin
    while True:
        margin_in = margin_of(pricing, records, node, place, INCLUDE, tree.paired)
        margin_out = margin_of(pricing, records, node, place, EXCLUDE, tree.paired)
        if margin_in + margin_out < TOLERANCE / 100 or not _tighten(tree, stack, d):
            break
    if not margin + margin_in + margin_out < TOLERANCE:
        return False
    free = stack[d, FREE:]
    for i in range(j, f - 1):  # the others keep their order, in which memory is read fastest
        free[i] = free[i + 1]
    free[f - 1] = variable
    branch(stack, d)
    child = tree.levels[node + 1]
    child.steps = level.steps
    child.pending = INCLUDE
    child.margin = margin + margin_in
    level.pending = EXCLUDE
    level.margin = margin + margin_out
    level.forked = spent
    inside = pay(pricing, j, margin_in, tree.excesses, node, node + 1)
    outside = pay(pricing, f + j, margin_out, tree.excesses, node, node)
    if inside > goal or peek(pricing.rises, LANES, j) == np.inf:
        stack[d + 1, HIGH] = -1
    if outside > goal or peek(pricing.rises, LANES, f + j) == np.inf:
        stack[d, HIGH] = -1
    return True


@inlined
def _forget_cheap(
    tree: SpectralSearch, stack: np.ndarray, d: int, j: int, bound: float, goal: float
) -> None:
    """After a split on j: strike from both halves the dead variables whose exclusion is cheap.

    They stay in H without a step. That loses their price, which is not worth their updates.
    """
    f = stack[d, WIDTH] + 1
    halves = tree.pricing.rises[LANES]
    kept = 0
    cheap = bound + CHEAP * (goal - bound)
    for i in range(f - 1):
        variable = stack[d, FREE + i]
        k = i + (i >= j)
        if not (peek(halves, f + k) < cheap and _is_dead(tree, d, variable, peek(halves, k), goal)):
            stack[d, FREE + kept] = stack[d + 1, FREE + kept] = variable
            kept += 1
    stack[d, WIDTH] = stack[d + 1, WIDTH] = kept


@bare_kernel
def search(
    tree: SpectralSearch,
    stack: np.ndarray,
    rules: Rules | None,
    limits: np.ndarray,
    budget: np.ndarray,
    progresses: np.ndarray,
) -> int:
    """Carry on from row `depth`, and say why it returned. The backlog is then empty."""
    progress = progresses[0]
    handover = tree.handover
    halves = tree.pricing.rises[LANES]
    goal = (limits[tree.size] - tree.superset_loss) / tree.unit
    d = progress.depth
    outcome = -1
    while outcome < 0:
        while outcome < 0 and not is_full(handover.backlog):
            if d < tree.root:
                outcome = CLOSED
                break
            node = d - tree.root
            adds = tree.size - d
            f = stack[d, WIDTH]
            level = tree.levels[node]
            bound = largest(load(tree.excesses, node, 0))
            if stack[d, LOW] > stack[d, HIGH] or f < adds or bound > goal:
                stack[d, HIGH] = -1
                d = d - 1
                continue
            if adds == 0 or adds == f:
                outcome = SURVIVOR
                break

            # Every node that is left open will be set up afresh, so pause when all are large.
            large = level.pending == EXCLUDE and progress.spent - level.forked > LARGE
            drifted = abs(progress.drift) > DRIFT * progress.forks
            if progress.spent >= 2.0 * budget[0] or (
                large and (drifted or progress.spent >= budget[0])
            ):
                outcome = PAUSED
                break

            progress.spent += 3 * _catch_up(tree, stack, d) + f * (30 if tree.paired else 15) + 100
            progress.nodes += 1
            pairs = tree.path.pairs[0]
            price(tree.pricing, tree.path.records, node, pairs, f, tree.paired, tree.excesses)
            if not _constrain(rules, stack, d, halves):
                stack[d, HIGH] = -1
                continue
            j, dead, forced = _select(halves, f, adds, bound, goal)
            alive = min(halves[j], halves[f + j]) <= goal
            if alive and dead + forced > 1 and _look_ahead(tree, stack, d, bound, goal, progress):
                stack[d, HIGH] = -1
                continue

            small = forced == 0 and node > 0 and alive
            small = small and _is_small(halves, f, j, dead, adds, bound, goal, progress.few)
            if adds == 1 or f - dead < adds or (small and f - dead <= handover.backlog.widest):
                _drop_dead(tree, stack, d, goal)
                live = stack[d, WIDTH]
                if live < adds:
                    continue
                scanned = adds == 1 and node > 0 and handover.margin < np.inf
                if scanned or (small and live <= handover.backlog.widest):
                    limit = limits[tree.size]
                    taken = hand_over(handover, stack, d, tree.root, progress.swept, limit)
                    progress.swept = d - 1
                    progress.spent += 2 * live * live
                    if taken:
                        progress.spent += choose(live, adds) * (0.4 if tree.paired else 0.2)
                        continue
                if adds == 1:
                    outcome = SURVIVOR
                    break
                stack[d, WIDTH] = f
                if live < f:  # they are in another order now
                    _catch_up(tree, stack, d)
                    price(
                        tree.pricing, tree.path.records, node, pairs, f, tree.paired, tree.excesses
                    )
                    _constrain(rules, stack, d, halves)
                    j, dead, forced = _select(halves, f, adds, bound, goal)

            if dead + forced == 0:
                progress.forks += 1
                for k in range(LANES):
                    progress.drift += k - CENTRE if tree.excesses[node, k] == bound else 0
            if not _split(tree, stack, d, j, goal, progress.spent):
                outcome = IMPRECISE
                break
            if dead > 0:
                _forget_cheap(tree, stack, d, j, bound, goal)
            progress.swept = min(progress.swept, d)
            d = d + 1
        if handover.backlog.used[COUNT] > 0:
            left = screen_backlog(handover, limits, tree.paired)
            outcome = SCREENED if left > 0 and outcome < 0 else outcome
    progress.depth = d
    return outcome
