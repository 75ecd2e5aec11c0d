"""Floors by size for a node of the search tree, or for its root, under the constraints.

The constraints only take subsets away, so a floor that ignores them is valid. It is tightened by
what they imply: the terms that a node's subsets must have, and those that they cannot.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from time import perf_counter

from toolkit.kernels.constraints import IN, OPEN, narrow, status_of
from toolkit.kernels.exact.stack import HIGH, LOW
from toolkit.kernels.space import Space
from toolkit.subsets.losses.forms import QUICK_WORK, least_loss, work
from toolkit.subsets.problem.nodes import Node, stack_of
from toolkit.subsets.problem.problem import Problem

WORK_PER_SECOND = 5e9
"""The pace at which one core gets through `forms.work`, to tell whether a bound fits the time."""

MAX_NARROWED = 2_000
"""Variables up to which the constraints are propagated, which is done here without a compiler."""


def root(problem: Problem) -> Node:
    return Node(problem.include, problem.free, 0, len(problem.include + problem.free))


def fits_the_time(space: Space, limit: float) -> bool:
    return perf_counter() + work(space) / WORK_PER_SECOND < limit


def node_floors(
    problem: Problem,
    node: Node,
    sizes: Sequence[int],
    quick: bool = False,
    deadline: float = math.inf,
    limit: float = math.inf,
) -> Iterator[tuple[int, float]]:
    """Each size with a loss, at its common width, that no allowed subset of the node goes below.

    `deadline` ends the refining. A bound that is not expected to be done by `limit` is not begun,
    and 0 stands for it. Both are readings of `perf_counter`.
    """
    families = defaultdict(list)  # so that sizes which can share a factorisation do
    for size in sizes:
        widths = problem.widths(size)
        part = node._replace(low=max(node.low, widths.start), high=min(node.high, widths.stop - 1))
        if part.low <= part.high and _worth_narrowing(problem, part) and perf_counter() < deadline:
            part = _narrowed(problem, part._replace(terms=size))
        if part.low > part.high:
            yield size, math.inf
        for width in range(part.low, part.high + 1):
            families[part.included, part.free, id(problem.space(width))].append((size, width))
    floors: dict[int, list[float]] = defaultdict(list)
    last = {size: key for key, wanted in families.items() for size, _ in wanted}
    for key, wanted in families.items():
        space, losses = problem.space(wanted[0][1]), [0.0] * len(wanted)
        if fits_the_time(space, limit):
            losses = least_loss(space, key[0], key[1], [w for _, w in wanted], quick, deadline)
        for (size, width), loss in zip(wanted, losses, strict=True):
            floors[size].append(problem.restate(loss, width, problem.common_width(size)))
        for size in dict(wanted):
            if last[size] is key:
                yield size, min(floors[size])


def _worth_narrowing(problem: Problem, node: Node) -> bool:
    """Each size may then need a factorisation of its own, so that must be quick."""
    small = len(node.free) <= MAX_NARROWED and work(problem.space(node.low)) <= QUICK_WORK
    # The propagation would close a node that lacks a variable which overlapping terms can spare.
    return problem.constraints.active and small and not problem.constraints.dependencies


def _narrowed(problem: Problem, node: Node) -> Node:
    """The node with the variables that the constraints force included, and the barred ones gone."""
    d, rules = len(node.included), problem.constraints.rules()
    if d > node.high or not narrow(rules, stack := stack_of(node), d):
        return node._replace(high=-1)
    forced, free = (tuple(j for j in node.free if status_of(rules, j) == s) for s in (IN, OPEN))
    return Node(node.included + forced, free, int(stack[d, LOW]), int(stack[d, HIGH]), node.terms)
