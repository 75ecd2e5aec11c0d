"""What a search shows if it is stopped early: a subset of every size, and a bound beside it.

Deadlines and limits are readings of `perf_counter`.
"""

import math
from time import perf_counter

from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import fallback
from toolkit.subsets.losses.forms import FORMS
from toolkit.subsets.problem.floors import node_floors, root
from toolkit.subsets.problem.nodes import Node


def prepare(state: SearchState, deadline: float, limit: float = math.inf) -> None:
    """Give an allowed subset and a floor to each size that lacks them.

    After the `deadline` neither is refined. A floor that would take past `limit` is left at 0.
    """
    problem = state.problem

    def time_is_up() -> bool:
        return perf_counter() > deadline

    orders: dict[int, list[int]] = {}  # by space, for the largest size that lacks a subset
    for size in reversed([size for size in state.sizes if size not in state.best]):
        space = problem.space(width := problem.widths(size)[-1])
        if id(space) not in orders:
            given = problem.include, problem.free
            orders[id(space)] = fallback.greedy_order(space, *given, width, time_is_up)
        if entry := fallback.for_size(problem, size, orders[id(space)], time_is_up):
            state.enter([entry])
    if lacking := [size for size in state.sizes if size not in state.floors]:
        floors = dict(node_floors(problem, root(problem), lacking, False, deadline, limit))
        state.floors |= {size: finite(floor) for size, floor in floors.items()}


def tighten(state: SearchState, deadline: float) -> None:
    """Raise each size's floor to the lowest among its open nodes, as far as there is time."""
    quick: dict[int, list[tuple[float, Node]]] = {}
    for node in state.open_nodes():
        if perf_counter() > deadline:
            return
        sizes = list(filter(node.holds, state.sizes))
        for size, floor in node_floors(state.problem, node, sizes, quick=True):
            quick.setdefault(size, []).append((floor, node))
    for size in sorted(quick):
        floor = _refined(state, sorted(quick[size]), size, deadline)
        if floor == math.inf and size in state.best:  # no open subset is allowed and independent
            loss, members = state.best[size][0]
            floor = state.problem.restate(loss, len(members), state.problem.common_width(size))
        state.floors[size] = max(state.floors[size], finite(floor))


def gap(state: SearchState) -> float:
    """The most by which an open size's bound lies above the value of its best subset."""
    problem, widest = state.problem, 0.0
    for size in state.open_sizes():
        bound = problem.value(state.floors.get(size, 0.0), problem.common_width(size))
        values = [
            problem.value(loss, len(members)) for loss, members in state.best.get(size, [])[:1]
        ]
        widest = max(widest, bound - max(values, default=-math.inf))
    return widest


def finite(floor: float) -> float:
    """A floor that can be saved. It is infinite only where there is no subset to bound."""
    return floor if floor < math.inf else 0.0


def _refined(
    state: SearchState, nodes: list[tuple[float, Node]], size: int, deadline: float
) -> float:
    """The lowest of some quick floors, in ascending order.

    A node whose quick floor could still be the lowest gets the iterative bound as well.
    """
    problem, lowest = state.problem, math.inf
    iterative = FORMS[problem.space(problem.common_width(size)).form].iterative_bound
    for quick, node in nodes:
        if quick >= lowest or quick == 0 or not iterative or perf_counter() > deadline:
            return min(lowest, quick)
        [(_, slow)] = node_floors(problem, node, [size], deadline=deadline)
        lowest = min(lowest, max(slow, quick))
    return lowest
