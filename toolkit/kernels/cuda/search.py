"""The kernel: each block of threads takes tasks, replays their paths and searches on, depth first.

It only discards. A task stops at a subset that might win, at a node whose margin is too wide, or
when its block has spent its budget, and is overwritten by what it leaves open. Blocks share nothing
but two counters, one of which deals the tasks, and never wait for each other.

Two rules keep the threads of a block in step. Every branch that has a barrier under it depends only
on values that all of them compute alike. And between two barriers, no thread reads what another
writes. Any number of threads will do, since every loop strides over its items.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.cuda import elimination, errors, prices
from toolkit.kernels.cuda.constraints import propagate
from toolkit.kernels.cuda.elimination import Elimination, quotient
from toolkit.kernels.cuda.layout import (
    CENTRE,
    CHECKPOINTS,
    CLOSED,
    DRAWS,
    DRIFT,
    EXCESSES,
    EXCLUDE,
    IMPRECISE,
    INCLUDE,
    LANES,
    LENGTH,
    MARGIN,
    NODE_COST,
    NODES,
    OPEN,
    PAIR,
    PARTS,
    PATH,
    PAUSED,
    RUNG,
    SCALES,
    SLOTS,
    SPENT_BLOCKS,
    STATUS,
    SURVIVOR,
    TOLERANCE,
    WAITING,
    WIDEST,
    Inequalities,
)
from toolkit.kernels.cuda.prices import (
    FORK,
    KIND_SHIFT,
    NEITHER,
    ONLY_IN,
    ONLY_OUT,
    TOO_IMPRECISE,
    VARIABLE_MASK,
    ZERO,
)
from toolkit.kernels.cuda.runtime import SIMULATED, cuda, device, float32, kernel, unsigned

MOST_NODES = 30_000  # that a task visits before it pauses, so that 16 bits can count them
GLANCE = 16  # nodes between two looks at how many blocks have run out of tasks

# What the threads of a block tell each other.
DRAWN, VOTE, BARRED, FORCED, SOURCE, MESSAGES = range(6)
DECISIONS, LEVELS, ALL_SLOTS = 2 * WIDEST, WIDEST + 1, CHECKPOINTS * SLOTS
ALL_EXCESSES, ALL_PARTS = LEVELS * EXCESSES, 2 * PARTS


class Launch(NamedTuple):
    """When a launch ends."""

    budget: int  # of each block
    fewest_nodes: int  # that a task visits before it may pause
    starved: int  # so many draws mean that many blocks found no task, so all should come back


class Shared(NamedTuple):
    """A block's shared memory."""

    messages: np.ndarray
    numbers: np.ndarray  # the rung's weights and constants
    features: np.ndarray  # by decision
    excesses: np.ndarray  # by level
    parts: np.ndarray  # of the present pivot's error scales
    fork_depths: np.ndarray  # by level: where in the path its open inclusion is
    fork_adds: np.ndarray  # by level: how many variables were still to add
    path: np.ndarray
    order: np.ndarray  # the variables, the free ones first
    places: np.ndarray  # by variable: its place in that order
    sides: np.ndarray  # by variable, once it is decided
    forbidden: np.ndarray  # by decision: whether a constraint rules it out
    kept: np.ndarray  # by slot: the decision whose columns it keeps
    filled: np.ndarray  # by checkpoint: how many times a slot was filled
    targets: np.ndarray  # by checkpoint: the slot for the present decision


@device
def _barrier() -> None:
    if not SIMULATED or cuda.blockDim.x > 1:  # a simulated barrier takes milliseconds
        cuda.syncthreads()


@device
def _begin(
    work: Elimination,
    shared: Shared,
    resolvent: np.ndarray,
    numbers: np.ndarray,
    excesses: np.ndarray,
) -> None:
    """Stand at the root."""
    i = cuda.threadIdx.x
    while i < max(SCALES, 2 * work.f):
        if i < SCALES:
            shared.numbers[i] = numbers[i]
        if i < EXCESSES:
            shared.excesses[i] = excesses[i]
        if i < work.f:
            shared.order[i] = shared.places[i] = i
        if i < 2 * work.f:
            shared.forbidden[i] = 0
        if VOTE <= i < MESSAGES:
            shared.messages[i] = 0
        i += cuda.blockDim.x
    _barrier()
    i = cuda.threadIdx.x
    while i < work.f * work.steps * LANES:
        elimination.start(work, resolvent, numbers, i >> 3, i & 7)
        prices.describe(work, shared.numbers, shared.features, 0, i >> 3, i & 7)
        i += cuda.blockDim.x
    _barrier()


@device
def _constrain(shared: Shared, rules: Inequalities, free: int, adds: int) -> None:
    """Mark the forbidden decisions, and cast a vote to close the node if it has no subset."""
    q = cuda.threadIdx.x
    while q < len(rules.limits):
        if not propagate(rules, q, shared.places, shared.sides, free, adds, shared.forbidden):
            cuda.atomic.max(shared.messages, VOTE, NEITHER << KIND_SHIFT)
        q += cuda.blockDim.x
    _barrier()


@device
def _poll(shared: Shared, level: int, free: int, adds: int, bound: float, given: int) -> None:
    """Vote on the variable to decide, and count the barred and the forced.

    While a path is replayed only the `given` variable stands; otherwise that is -1.
    """
    place, at = cuda.threadIdx.x, level * EXCESSES
    numbers, features, excesses = shared.numbers, shared.features, shared.excesses
    while place < free:
        j = unsigned(shared.order[unsigned(place)])
        if given < 0 or given == j:
            inside, in_margin = prices.bound_after(numbers, features, 2 * j + INCLUDE, excesses, at)
            outside, out_margin = prices.bound_after(
                numbers, features, 2 * j + EXCLUDE, excesses, at
            )
            in_known, out_known = in_margin < TOLERANCE, out_margin < TOLERANCE  # False for NaN
            barred = (
                (in_known and inside > ZERO) or shared.forbidden[2 * j + INCLUDE] != 0 or adds == 0
            )
            forced = (out_known and outside > ZERO) or shared.forbidden[2 * j + EXCLUDE] != 0
            kind = (NEITHER if forced else ONLY_OUT) if barred else (ONLY_IN if forced else FORK)
            if not ((barred or in_known) and (forced or out_known)):
                kind = TOO_IMPRECISE
            if barred:
                cuda.atomic.add(shared.messages, BARRED, 1)
            if forced:
                cuda.atomic.add(shared.messages, FORCED, 1)
            ballot = prices.vote(j, kind, inside - bound, outside - bound)
            cuda.atomic.max(shared.messages, VOTE, ballot)
        shared.forbidden[2 * j + INCLUDE] = shared.forbidden[2 * j + EXCLUDE] = 0
        place += cuda.blockDim.x
    _barrier()


@device
def _pay(shared: Shared, decision: int, parent: int, child: int, i: int) -> None:
    """Give the child its excess for threshold i, or its sum of margins."""
    margin = prices.margin_of(shared.features, decision)
    before = shared.excesses[unsigned(parent * EXCESSES + i)]
    if i == MARGIN:
        after = before + margin
    else:
        after = prices.excess_after(shared.numbers, shared.features, decision, i, before) - margin
    shared.excesses[unsigned(child * EXCESSES + i)] = after


@device
def _branch(shared: Shared, decision: int, forks: bool, level: int, free: int) -> None:
    """Put the variable behind the free ones, and bound its half. A fork bounds the other too."""
    i = cuda.threadIdx.x
    while i < EXCESSES:
        _pay(shared, decision, level, level + 1 if forks else level, i)
        if forks:
            _pay(shared, decision + EXCLUDE, level, level, i)
        i += cuda.blockDim.x
    if cuda.threadIdx.x == 0:
        j, last = decision >> 1, shared.order[free - 1]
        place = shared.places[j]
        shared.order[place], shared.places[last] = last, place
        shared.order[free - 1], shared.places[j] = j, free - 1


@device
def _find_source(work: Elimination, shared: Shared, decision: int, depth: int) -> int:
    """The slot of the last checkpoint that has kept the decision's columns; 0 if none has.

    Each checkpoint also names the slot that it would give them.
    """
    slot, last = SLOTS + cuda.threadIdx.x, quotient(depth, work.spacing)
    while slot < (last + 1) * SLOTS:
        at = unsigned(slot)
        if at % SLOTS < shared.filled[at // SLOTS] and shared.kept[at] == decision:
            cuda.atomic.max(shared.messages, SOURCE, slot)
        if at % SLOTS == shared.filled[at // SLOTS] % SLOTS:
            shared.targets[at // SLOTS] = slot
        slot += cuda.blockDim.x
    _barrier()
    return int(shared.messages[SOURCE])


@device
def _claim_slots(shared: Shared, decision: int, first: int, last: int) -> None:
    """Take a slot at each checkpoint after `first`, and empty the one that is still to come."""
    checkpoint = first + 1 + cuda.threadIdx.x
    while checkpoint <= last:
        shared.kept[unsigned(shared.targets[checkpoint])] = decision
        shared.filled[checkpoint] += 1
        checkpoint += cuda.blockDim.x
    if cuda.threadIdx.x == 0 and last + 1 < CHECKPOINTS:
        shared.filled[last + 1] = 0


@device
def _decide(
    work: Elimination,
    shared: Shared,
    resolvent: np.ndarray,
    numbers: np.ndarray,
    decision: int,
    depth: int,
    parent: int,
    child: int,
) -> int:
    """Take a decision's steps, from one level to another, and return their cost."""
    source = _find_source(work, shared, decision, depth)
    steps, spacing, shift = work.steps, work.spacing, work.steps - 1
    first, last = source // SLOTS, quotient(depth, spacing)
    _claim_slots(shared, decision, first, last)
    for k in range(steps):
        row, step = decision * steps + k, depth * steps + k
        level = parent if k == 0 else child
        i = first * spacing * steps * LANES + cuda.threadIdx.x
        while i < (step + 1) * LANES:
            elimination.prepare(work, row, i >> 3, step, level, i & 7)
            i += cuda.blockDim.x
        i = cuda.threadIdx.x
        while i < PARTS:
            errors.add_up(work, row, source, shared.targets, last, step, shared.parts, i)
            i += cuda.blockDim.x
        _barrier()

        i = cuda.threadIdx.x
        while i < LANES:
            errors.close_step(work, numbers, shared.parts, row, step, i)
            i += cuda.blockDim.x
        # The first of two steps also updates its own variable, for the sake of the second. And a
        # checkpoint keeps a column for all the variables that were free there.
        updated = work.f - depth - (1 if k == shift else 0)
        needed = work.f - (first + 1) * spacing if first < last else updated
        i = cuda.threadIdx.x
        while i < needed * steps * LANES:
            place, lane = i >> (3 + shift), i & 7
            pair = shared.order[unsigned(place)] * steps + (i >> 3 & shift)
            at, reached = pair * PAIR + lane, last
            if place >= updated:
                reached = min(last, quotient(work.f - 1 - place, spacing))
            column = elimination.work_out_column(
                work, resolvent, row, source, shared.targets, reached, at
            )
            if place < updated:
                column = elimination.advance(work, at, last * spacing * steps, step, column)
                passed_on = errors.passed_on(work, numbers, shared.parts, row, step, lane)
                elimination.update(work, step, level, child, pair, lane, column, passed_on)
                if k == shift:
                    prices.describe(work, shared.numbers, shared.features, child, pair, lane)
            i += cuda.blockDim.x
        if cuda.threadIdx.x == 0:
            for message in range(VOTE, MESSAGES):
                shared.messages[message] = 0
        _barrier()
    return NODE_COST + depth - first * spacing


@device
def _hand_back(shared: Shared, task: np.ndarray, depth: int) -> None:
    task[LENGTH] = depth
    for i in range(depth):
        task[PATH + i] = shared.path[i]


@device
def _search(
    work: Elimination,
    shared: Shared,
    resolvent: np.ndarray,
    numbers: np.ndarray,
    rules: Inequalities,
    task: np.ndarray,
    counters: np.ndarray,
    launch: Launch,
    to_add: int,
    spent: int,
) -> int:
    """Run one task from the root, and return how much of the block's budget is then spent."""
    replayed, status, adds = int(task[LENGTH]), WAITING, to_add
    depth = level = nodes = forks_made = drift = 0
    while True:
        free, replaying = work.f - depth, depth < replayed
        code = int(task[unsigned(PATH + depth)]) if replaying else -1
        lane, bound = prices.best_threshold(shared.excesses, level * EXCESSES)
        if cuda.threadIdx.x == 0 and nodes & (GLANCE - 1) == GLANCE - 1:
            shared.messages[DRAWN] = cuda.atomic.add(counters, DRAWS, 0)
        if len(rules.limits) > 0:
            _constrain(shared, rules, free, adds)
        _poll(shared, level, free, adds, bound, code >> 2)
        ballot = int(shared.messages[VOTE])
        kind, j = ballot >> KIND_SHIFT, ballot & VARIABLE_MASK
        dead = bound > ZERO or kind == NEITHER
        dead = dead or free - shared.messages[BARRED] < adds or shared.messages[FORCED] > adds
        side, forks = EXCLUDE if kind == ONLY_OUT else INCLUDE, kind == FORK
        if replaying and not dead:
            # The path may name a half that has died since. Its other half is this task's only
            # if it is marked as open.
            wanted, is_open = code >> 1 & 1, code & OPEN == OPEN
            if kind == TOO_IMPRECISE:
                status = IMPRECISE
            elif kind == (ONLY_OUT if wanted == INCLUDE else ONLY_IN):
                dead, replayed = not is_open, 0
            else:
                side, forks = wanted, forks and is_open
        elif not dead:
            if adds == free:
                status = SURVIVOR
            elif kind == TOO_IMPRECISE:
                status = IMPRECISE
            elif nodes >= launch.fewest_nodes:
                starved = shared.messages[DRAWN] >= launch.starved
                if starved or spent >= launch.budget or nodes >= MOST_NODES:
                    status = PAUSED
        if dead and level == 0:
            status = CLOSED
        if status != WAITING:
            break

        nodes += 0 if replaying else 1
        parent = level
        if dead:  # go on with the other half of the last fork
            level, replayed = level - 1, 0
            parent, depth = level, int(shared.fork_depths[level])
            j, side, forks = int(shared.order[work.f - 1 - depth]), EXCLUDE, False
            adds = int(shared.fork_adds[level])
        else:
            _branch(shared, 2 * j + side, forks, level, free)
        if cuda.threadIdx.x == 0:
            shared.path[depth] = 2 * (2 * j + side) + (OPEN if forks else 0)
            shared.sides[j] = side
            if forks:
                shared.fork_depths[level], shared.fork_adds[level] = depth, adds
        if forks:
            level += 1
            if lane > 0 and not replaying:
                forks_made, drift = forks_made + 1, drift + lane - CENTRE
        spent += _decide(work, shared, resolvent, numbers, 2 * j + side, depth, parent, level)
        depth, adds = depth + 1, adds - (1 if side == INCLUDE else 0)

    if cuda.threadIdx.x == 0:
        task[STATUS], task[NODES] = status, nodes
        task[DRIFT] = 100 * drift // (forks_made + 1)
        if depth >= replayed:  # otherwise the task stays as it was, and so gains no subsets
            _hand_back(shared, task, depth)
    return spent


@kernel
def search(
    tasks: np.ndarray,
    counters: np.ndarray,
    excesses: np.ndarray,
    resolvents: np.ndarray,
    numbers: np.ndarray,
    variables: np.ndarray,
    coefficients: np.ndarray,
    limits: np.ndarray,
    columns: np.ndarray,
    pivots: np.ndarray,
    factors: np.ndarray,
    records: np.ndarray,
    scales: np.ndarray,
    count: int,
    inequalities: int,
    f: int,
    steps: int,
    spacing: int,
    adds: int,
    budget: int,
    fewest_nodes: int,
) -> None:
    """Work on the first `count` tasks, in order. The `counters` start from 0.

    The next three arrays have a row for each rung, then come the `Inequalities`, and then the
    arrays of an `Elimination` with a row for each block. Blocks without a row do nothing. The
    dynamic shared memory must hold the features of 2 f decisions.
    """
    block = cuda.blockIdx.x
    if block >= len(columns):
        return
    work = Elimination(
        columns[block],
        pivots[block],
        factors[block],
        records[block],
        scales[block],
        f,
        steps,
        spacing,
    )
    rules = Inequalities(variables, coefficients, limits[:inequalities])
    shared = Shared(
        cuda.shared.array(MESSAGES, np.int32),
        cuda.shared.array(SCALES, np.float32),
        cuda.shared.array(0, float32),
        cuda.shared.array(ALL_EXCESSES, np.float32),
        cuda.shared.array(ALL_PARTS, np.float32),
        cuda.shared.array(LEVELS, np.int16),
        cuda.shared.array(LEVELS, np.int16),
        cuda.shared.array(WIDEST, np.int32),
        cuda.shared.array(WIDEST, np.int32),
        cuda.shared.array(WIDEST, np.int32),
        cuda.shared.array(WIDEST, np.int8),
        cuda.shared.array(DECISIONS, np.int8),
        cuda.shared.array(ALL_SLOTS, np.int16),
        cuda.shared.array(CHECKPOINTS, np.int32),
        cuda.shared.array(CHECKPOINTS, np.int32),
    )
    spent, launch = 0, Launch(budget, fewest_nodes, count + len(columns) // 4 + 1)
    while 4 * spent < 3 * budget:  # a later start would hardly get beyond the replay
        if cuda.threadIdx.x == 0:
            shared.messages[DRAWN] = cuda.atomic.add(counters, DRAWS, 1)
        _barrier()
        index = shared.messages[DRAWN]
        if index >= count:
            return
        task = tasks[index]
        rung = task[RUNG]
        resolvent = resolvents[rung]
        _begin(work, shared, resolvent, numbers[rung], excesses[rung])
        spent += NODE_COST
        spent = _search(
            work, shared, resolvent, numbers[rung], rules, task, counters, launch, adds, spent
        )
        _barrier()  # a slow thread may still be reading DRAWN
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(counters, SPENT_BLOCKS, 1)
