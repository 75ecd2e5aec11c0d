"""A slice of a deviance with a ridge. Python branches under the perspective bound.

Once a node has few free variables left, the kernel of leaps and bounds takes it. The bound ignores
the constraints, which only take subsets away, and that kernel obeys them.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.incumbents import limit
from toolkit.subsets.exact.jobs import Entry, Outcome, Slice
from toolkit.subsets.losses.certificates import perspective
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node

BATCH = 48  # the most free variables that the kernel gets at once
STEP_WORK = 3e6  # what the Python around one node costs, in rough nanoseconds
PASSES = 3  # over the table, for an ordinary node


class _Open(NamedTuple):
    node: Node
    shares: np.ndarray | None = None  # of its free variables, to start the relaxation from


def run(job: Slice, leaps: Callable[[Slice], Outcome]) -> Outcome:
    """Work until the budget is spent, or a better subset calls for new cutoffs.

    Each node that is left open is handed back as a stack.
    """
    start = perf_counter()
    assert job.space.data is not None
    waiting = [_Open(part) for node in nodes.nodes_of(job.stack) for part in _parts(job, node)]
    entries: list[Entry] = []
    unfinished: list[np.ndarray] = []
    visited = 0
    spent = 0.0
    while waiting and spent < job.budget[0] and not (entries or unfinished):
        node, shares = waiting.pop()
        node = node._replace(high=min(node.high, len(node.included + node.free)))
        if node.low > node.high:
            continue
        visited += 1
        spent += STEP_WORK
        if _is_small(job, node):
            outcome = leaps(_slice_of(job, node))
            visited += outcome.nodes
            entries += outcome.entries
            unfinished += filter(nodes.spans, [outcome.stack, *outcome.leftovers])
        else:
            spent += PASSES * job.space.data.columns.size
            waiting += _children(job, node, shares)
    left = [node for node, _ in waiting if node.low <= len(node.included + node.free)]
    # The newest stack is taken first, so the search stays depth first.
    stacks = [*map(nodes.stack_of, left), *unfinished] or [nodes.closed_like(job.stack)]
    return Outcome(stacks[0], stacks[1:], entries, visited, 0, perf_counter() - start, spent)


def _parts(job: Slice, node: Node) -> list[Node]:
    """A node for each size, the smallest last. With groups, all its widths are one size."""
    if node.terms:
        return [node]
    sizes = sorted(filter(node.holds, job.cutoffs), reverse=True)
    return [node._replace(low=size, high=size) for size in sizes]


def _is_small(job: Slice, node: Node) -> bool:
    adds = node.high - len(node.included)
    if adds == 0 or (adds == 1 and len(node.free) <= BATCH):
        return True
    few = math.comb(len(node.free), adds) <= job.tuning.deviance_subsets
    return few and len(node.free) <= BATCH


def _slice_of(job: Slice, node: Node) -> Slice:
    if node.high == len(node.included):
        node = node._replace(free=())
    cutoffs = {width: job.cutoffs[width] for width in range(node.low, node.high + 1)}
    return job._replace(stack=nodes.stack_of(node), cutoffs=cutoffs, bound=None)


def _children(job: Slice, node: Node, shares: np.ndarray | None) -> list[_Open]:
    """What the bound leaves of a node, in two parts. The more promising one is last."""
    cutoffs = [job.cutoffs[width] for width in range(node.low, node.high + 1)]
    goal = max(limit(cutoff[0], job.space.power) if cutoff else math.inf for cutoff in cutoffs)
    adds = node.high - len(node.included)
    included = np.array(node.included, np.intp)
    free = np.array(node.free, np.intp)
    bound, worths, shares = perspective.relax(
        job.space, np.empty(0), included, free, adds, start=shares, goal=goal
    )
    if bound > goal:
        return []
    with np.errstate(invalid="ignore"):  # an infinite worth rules nothing out
        dead = np.partition(worths, -adds)[-adds] - worths > goal - bound
        order = np.argsort(-worths * (1 if adds == 1 else shares + perspective.NEGLIGIBLE))
    order = order[~dead[order]]
    if adds == 1 and node.low == node.high:
        first = node._replace(free=tuple(free[order[:BATCH]].tolist()))
        rest = order[BATCH:]
        return [_Open(node._replace(free=tuple(free[rest].tolist())), shares[rest]), _Open(first)]
    rest = order[1:]
    without = node._replace(free=tuple(free[rest].tolist()))
    chosen = (*node.included, int(free[order[0]]))
    within = without._replace(included=chosen, low=max(node.low, len(chosen)))
    return [_Open(without, shares[rest]), _Open(within, shares[rest])]
