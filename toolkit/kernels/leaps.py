"""Leaps and bounds for the quadratic losses.

Each node splits on one variable. The half that includes it sweeps the forward state and inherits
the backward one; the half that excludes it does the opposite. The backward state prunes, and the
last three levels are scanned flat. Several sizes share one tree.

Swept numbers only ever *discard* subsets, and then with a margin for their rounding error. Whatever
survives is scored from the data. Where the margin would be too wide to prune with, the node is
rebuilt, or goes on with the forward state alone. docs/accuracy.md derives the margins.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.board import Board, break_ties, post
from toolkit.kernels.bounds import GAIN, STEP, droppable, measure, own_losses
from toolkit.kernels.frame import Frame
from toolkit.kernels.jit import bare_kernel, inlined, routine
from toolkit.kernels.simd import LANES, first, largest, load, peek, spread, store, where_less
from toolkit.kernels.pivot import A, pivot, steps, swap
from toolkit.kernels.rebuild import Products, rebuild, score
from toolkit.kernels.scan import Goal, scan
from toolkit.kernels.space import NORM, RM, RV, Space
from toolkit.kernels.stack import (
    FREE,
    HIGH,
    LOW,
    WIDTH,
    branch,
    insert,
    list_earliest,
    list_included,
)

ROUNDING = 16 * 2.0**-52  # of one operation, with room for the constants of the error analysis
TRUST = 0.01  # sweep on while the margin is below this share of the loss to beat

LEVEL = np.dtype(
    [
        ("most", "f8"),  # the loss of the included variables
        ("least", "f8"),  # the loss with all the free ones as well
        ("margin", "f8"),  # the error of this node's bounds; infinite without a backward state
        ("drift", "f8"),  # the error after any number of further sweeps
        ("blur", "f8"),  # without a backward state: the error of a step, times its pivot
        ("span", "f8"),  # most - least at the last rebuild
        ("growth", "f8"),  # how much the sweeps since then have magnified errors
        ("status", "i8"),
        ("slot", "i8"),  # which backward state is this node's
        ("urgent", "i8"),  # a free variable to split on next, or -1
    ]
)
UNBUILT, FRESH, TIED, SWEPT, PENDING = 0, 1, 2, 3, 4  # PENDING: the forward sweep is still to do


class Work(NamedTuple):
    """Scratch space. States and levels count from the first open row of the stack."""

    forward: np.ndarray
    backward: np.ndarray
    levels: np.ndarray
    terms: np.ndarray
    marks: np.ndarray
    hits: np.ndarray


@inlined
def _alive(
    marks: np.ndarray, f: int, drops: int, limit: float, level: np.void, additive: bool
) -> bool:
    slack = limit + level["margin"] * (f + 1 if additive else 1) - level["least"]
    if limit < 0.0 or slack < 0.0:
        return False
    return drops == 0 or droppable(marks, f, drops, slack, additive) >= drops


@routine
def _is_stale(level: np.void, forward: np.ndarray, f: int, adds: int, cost: float) -> bool:
    """Whether a node whose sweeps cannot be trusted is better rebuilt, at that cost."""
    smallest, subsets = 1.0, 1.0
    for j in range(f):
        smallest = min(smallest, peek(forward, A, 0, j))
    for i in range(adds):
        subsets *= (f - i) / (i + 1)
    worn = level["growth"] > min(1e4, 1e10 * smallest)
    return worn or level["margin"] < np.inf or subsets > cost


@routine
def _list_hit(
    stack: np.ndarray, d: int, hit: np.ndarray, lane: int, adding: bool, subset: np.ndarray
) -> None:
    list_included(stack, d, subset)
    size = d
    for j in range(stack[d, WIDTH]):
        if (j == hit[0] or j == hit[1] or j == hit[2] + lane) == adding:
            insert(subset, size, stack[d, FREE + j])
            size += 1


@inlined
def _best(marks: np.ndarray, row: int, f: int) -> int:
    best, most = 0, -np.inf
    for j in range(f):
        if peek(marks, row, j) > most:
            best, most = j, peek(marks, row, j)
    return best


@bare_kernel
def search(
    space: Space,
    board: Board,
    stack: np.ndarray,
    base: int,
    frame: Frame,
    products: Products,
    work: Work,
    bounded: bool,
    budget: np.ndarray,
    tune: np.ndarray,
) -> tuple[int, int, float]:
    limits, marks, terms, hits = board.limits, work.marks, work.terms, work.hits
    sigma = 1.0 if space.form == RV else -1.0 if space.form == NORM else 0.0
    additive = space.form == RM
    r, q = len(products.kernel), len(space.targets)
    d, nodes, operations, spent = len(stack) - 1, 0, 0, 0.0
    while d >= base and spent < budget[0]:
        level, forward = work.levels[d - base], work.forward[d - base]
        backward = work.backward[level["slot"]]
        f, low = stack[d, WIDTH], stack[d, LOW]
        high = min(stack[d, HIGH], d + f)
        if low == d and low <= high:
            error = min(level["drift"], level["blur"] * level["growth"])
            if limits[d] >= 0.0 and (
                level["status"] == UNBUILT or level["most"] - error <= limits[d]
            ):
                list_included(stack, d, frame.subset)
                post(board, d, score(space, frame, products.kernel, d), frame.subset)
                spent += r * (d + q) * (d + r * abs(sigma)) / 4
            low += 1
        while low <= high and limits[high] < 0.0:
            high -= 1
        pruning = bounded and level["status"] != UNBUILT and level["margin"] < np.inf
        if pruning and low <= high:
            measure(backward, f, -sigma, additive, marks)
            while low <= high and not _alive(marks, f, d + f - high, limits[high], level, additive):
                high -= 1
            while low < high and not _alive(marks, f, d + f - low, limits[low], level, additive):
                low += 1
        stack[d, LOW], stack[d, HIGH] = low, high
        if low > high:
            d -= 1
            continue
        if level["status"] == PENDING:
            pivot(work.forward[d - base - 1], f, sigma, terms, forward)
            operations += f * (3 * f + 7) // 2 if sigma == 0.0 else f * (3 * f + 8)
            level["status"] = SWEPT
        adds, drops = high - d, d + f - low
        trusted = level["drift"] < TRUST * limits[high]
        if level["status"] == SWEPT and not trusted:
            cost = r * (r + q) * (d + f) / 4 if bounded and d + f <= r else np.inf
            if _is_stale(level, forward, f, adds, cost):
                level["status"] = UNBUILT
        if level["status"] == UNBUILT:
            most, least, inflation, urgent = rebuild(
                space, frame, products, stack, d, forward, backward, adds > 3 or f <= 32
            )
            spent += r * (d + f + q) * (d + f + r) / 4
            f = stack[d, WIDTH]
            high = min(high, d + f)
            span = max(most - least, 1e-14 * most) + 1e-100
            rounding = ROUNDING * f * (f + r + q)
            level["most"], level["least"], level["span"] = most, least, span
            level["drift"] = rounding * inflation * span if rounding * inflation < TRUST else np.inf
            level["margin"] = rounding * np.sqrt(inflation) * span if f > 0 else np.inf
            level["blur"] = 3 * ROUNDING * adds * (adds + r + q) * span
            level["growth"], level["status"], level["urgent"] = 1.0, FRESH, urgent
            exact = additive and inflation < 10.0 * f
            if exact:
                measure(backward, f, 0.0, True, marks)
            while bounded and low <= high:
                stack[d, HIGH] = high
                if limits[high] >= 0.0:
                    bound = least + (own_losses(marks, f, d + f - high)[0] if exact else 0.0)
                    lost, earliest = break_ties(board, stack, d, high, bound, frame.subset)
                    if not lost:
                        if earliest >= 0:
                            level["status"], level["urgent"] = TIED, earliest
                        break
                high -= 1
            stack[d, HIGH] = high
            continue
        nodes += 1
        spent += 200 + f * f
        if trusted:
            level["margin"] = level["drift"]
        roomiest = limits[high]
        for size in range(low, high):
            roomiest = max(roomiest, limits[size])
        u, forced = f - 1, False
        if pruning:
            u = _best(marks, STEP, f)
            forced = level["least"] + marks[STEP, u] - level["margin"] > roomiest
        adding = adds <= 3
        flat = adding or (trusted and drops <= tune[0] and high < d + f)
        if (
            flat
            and bounded
            and level["status"] != TIED
            and limits[high] < np.inf
            and not (forced and f > tune[1])
        ):
            sign = 1.0 if adding else -1.0
            margin, blur = (
                (level["margin"], 0.0) if trusted else (0.0, level["blur"] * level["growth"])
            )
            left = 0
            for size in range(low, high + 1):
                members = size - d if adding else d + f - size
                left = f if limits[size] >= 0.0 else 0
                while left > 0 and not (adding and left < f and spent > budget[0]):
                    room = min(limits[size] + margin, 2.0)
                    step = level["most"] - room if adding else room - level["least"]
                    goal = Goal(step, sign, sign * sigma, blur, level["span"])
                    spent += left * left * (left if members == 3 else 1) / 6
                    count, left = scan(
                        forward if adding else backward, left, members, goal, terms, hits
                    )
                    spent -= left * left * left / 6
                    for hit in range(count):
                        for lane in range(LANES):
                            if hits[hit, 3] >> lane & 1:
                                _list_hit(stack, d, hits[hit], lane, adding, frame.subset)
                                post(
                                    board,
                                    size,
                                    score(space, frame, products.kernel, size),
                                    frame.subset,
                                )
                                spent += r * (size + q) * (size + r * abs(sigma)) / 4
            stack[d, LOW], stack[d, WIDTH], level["status"] = high, left, UNBUILT
            continue
        for j in range(0, f, LANES):
            store(steps(forward, j, sigma), marks, GAIN, j)
        if level["status"] != SWEPT and level["urgent"] >= 0:
            u = level["urgent"]
        elif bounded and not forced:
            if pruning and tune[2] == 1:
                pass
            elif pruning and tune[2] == 2:
                for j in range(0, f, LANES):
                    store(load(marks, GAIN, j) * load(marks, STEP, j), marks, 2, j)
                u = _best(marks, 2, f)
            elif pruning and tune[2] == 3:
                for j in range(0, f, LANES):
                    store(load(marks, GAIN, j) + tune[3] * load(marks, STEP, j), marks, 2, j)
                u = _best(marks, 2, f)
            else:
                u = _best(marks, GAIN, f)
        last = f - 1
        if u != last:
            swap(forward, u, last, sigma)
            if pruning and trusted:
                swap(backward, u, last, sigma)
            stack[d, FREE + u], stack[d, FREE + last] = stack[d, FREE + last], stack[d, FREE + u]
        branch(stack, d)
        if not trusted:
            level["margin"] = level["drift"] = np.inf
        child = work.levels[d - base + 1]
        spare, tied = child["slot"], level["status"] == TIED
        work.levels[d - base + 1] = level
        child["most"] -= marks[GAIN, u]
        child["growth"] *= 1.0 + 1.0 / peek(forward, A, 0, last)
        operations += 1 if sigma == 0.0 else 4
        child["status"], level["status"] = (UNBUILT, UNBUILT) if tied else (PENDING, SWEPT)
        level["slot"] = spare
        if pruning:
            level["least"] += marks[STEP, u]
            if forced and level["least"] - level["margin"] > roomiest or d + last < low:
                stack[d, HIGH] = -1
            elif trusted:
                pivot(backward, last, -sigma, terms, work.backward[spare])
        d += 1
    return nodes, operations, spent
