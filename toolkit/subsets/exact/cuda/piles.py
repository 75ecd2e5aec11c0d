"""A *pile* is the open work under one root, as rows of tasks (see `kernels/cuda/layout.py`).

The root is a `Node` of one width. Nothing here changes which subsets are open, but `strike_off`.
"""

import numpy as np

from toolkit.kernels.cuda.layout import (
    EXCLUDE,
    INCLUDE,
    LENGTH,
    OPEN,
    PATH,
    RUNG,
    TASK_LENGTH,
    WIDEST,
)
from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH
from toolkit.subsets.problem.nodes import Node, closed_like, stack_of

_DEPTHS = np.arange(WIDEST)


def cover(nodes: list[Node]) -> Node:
    """The smallest root that holds all these nodes, which have one width."""
    included = set(nodes[0].included).intersection(*(node.included for node in nodes))
    free = set[int]().union(*(node.included + node.free for node in nodes)) - included
    return nodes[0]._replace(included=tuple(sorted(included)), free=tuple(sorted(free)))


def tasks_of(root: Node, nodes: list[Node], rung: int) -> np.ndarray:
    """A task for each of these nodes under the root."""
    tasks = np.zeros((len(nodes), TASK_LENGTH), np.int16)
    tasks[:, RUNG], places = rung, {variable: j for j, variable in enumerate(root.free)}
    for task, node in zip(tasks, nodes, strict=True):
        excluded = places.keys() - {*node.included, *node.free}
        decisions = [2 * places[v] + INCLUDE for v in node.included if v in places]
        decisions += [2 * places[v] + EXCLUDE for v in sorted(excluded)]
        task[LENGTH], task[PATH : PATH + len(decisions)] = len(decisions), decisions
    tasks[:, PATH:] *= 2
    return tasks


def end_of(root: Node, task: np.ndarray) -> Node:
    """The node at the end of a task's path."""
    sides = {code >> 2: code >> 1 & 1 for code in task[PATH : PATH + task[LENGTH]].tolist()}
    added = tuple(root.free[j] for j, side in sides.items() if side == INCLUDE)
    free = tuple(variable for j, variable in enumerate(root.free) if j not in sides)
    return root._replace(included=root.included + added, free=free)


def stacks_of(root: Node, tasks: np.ndarray) -> np.ndarray:
    """Each task as a stack, which is what a processor and a saved search take."""
    f, d, count = len(root.free), len(root.included), len(tasks)
    codes, lengths = tasks[:, PATH : PATH + f].astype(np.int64), tasks[:, LENGTH]
    taken = _DEPTHS[:f] < lengths[:, None]
    # Each variable goes behind those that are decided later, so every row lists them alike.
    decided_at, (task, depth) = np.full((count, f), f), np.nonzero(taken)
    decided_at[task, codes[task, depth] >> 2] = depth
    stacks = np.tile(closed_like(stack_of(root)), (count, 1, 1))
    stacks[:, :d, CHOSEN] = root.included
    order = np.argsort(-decided_at, axis=1, kind="stable")
    stacks[:, :, FREE:] = np.array(root.free)[order][:, None]

    including = taken & (codes >> 1 & 1 == INCLUDE)
    task, depth = np.nonzero(including)
    row, code = d + including.cumsum(axis=1)[task, depth] - 1, codes[task, depth]
    stacks[task, row, CHOSEN] = np.array(root.free)[code >> 2]
    stacks[task, row, WIDTH], stacks[task, row, LOW] = f - depth - 1, root.low
    stacks[task, row, HIGH] = np.where(code & OPEN, root.high, -1)
    task, row = np.arange(count), d + including.sum(axis=1)
    stacks[task, row, WIDTH] = f - lengths
    stacks[task, row, LOW] = stacks[task, row, HIGH] = root.high
    return stacks


def strike_off(tasks: np.ndarray) -> np.ndarray:
    """What is left of tasks without the nodes at their ends."""
    forks = _forks(tasks)
    last = WIDEST - 1 - forks[:, ::-1].argmax(axis=1)
    left = forks.any(axis=1)
    return _other_halves(tasks[left], last[left])


def split(tasks: np.ndarray, wanted: int) -> np.ndarray:
    """Up to that many tasks, as far as there are forks. The shallowest go first: they hold most."""
    while len(tasks) < wanted:
        forks = _forks(tasks)
        first, able = forks.argmax(axis=1), np.flatnonzero(forks.any(axis=1))
        if not len(able):
            break
        chosen = able[np.argsort(first[able], kind="stable")[: wanted - len(tasks)]]
        halves = _other_halves(tasks[chosen], first[chosen])
        tasks = np.concatenate([halves, tasks])
        tasks[len(halves) + chosen, PATH + first[chosen]] -= OPEN
    return tasks


def _forks(tasks: np.ndarray) -> np.ndarray:
    """Task x depth: whether the other half of that decision is open."""
    return (tasks[:, PATH:] & OPEN == OPEN) & (tasks[:, LENGTH, None] > _DEPTHS)


def _other_halves(tasks: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Cut each path at an open inclusion, which becomes an exclusion."""
    tasks[:, LENGTH] = depths + 1
    tasks[np.arange(len(tasks)), PATH + depths] += 2 * (EXCLUDE - INCLUDE) - OPEN
    return tasks
