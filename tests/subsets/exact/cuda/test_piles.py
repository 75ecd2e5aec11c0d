"""Tasks, nodes and stacks hold the same subsets."""

from itertools import combinations

import numpy as np
import pytest

from toolkit.kernels.cuda.layout import LENGTH, OPEN, PATH, TASK_LENGTH
from toolkit.subsets.exact.cuda import piles
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node

pytestmark = pytest.mark.processes

ROOT = Node((11, 4), (9, 0, 1, 2, 3, 5, 7, 8), 6, 6, 5)


def subsets(some):
    return sorted(
        tuple(sorted(node.included + more))
        for node in some
        for more in combinations(node.free, node.high - len(node.included))
    )


def random_tasks(seed):
    """With the nodes that they stand for. What lies behind a path is arbitrary."""
    rng, meant = np.random.default_rng(seed), []
    tasks = rng.integers(32, size=(4, TASK_LENGTH), dtype=np.int16)
    for task in tasks:
        node, task[LENGTH] = ROOT, rng.integers(7)
        for depth, j in enumerate(rng.permutation(8)[: task[LENGTH]].tolist()):
            node = node._replace(free=tuple(v for v in node.free if v != ROOT.free[j]))
            including = len(node.included) < node.high and rng.random() < 0.6
            is_open = including and rng.random() < 0.7
            task[PATH + depth] = 2 * (2 * j + (not including)) + OPEN * is_open
            meant += [node] * is_open
            node = node._replace(included=node.included + (ROOT.free[j],) * including)
        meant.append(node)
        assert piles.end_of(ROOT, task) == node
    return tasks, meant


def nodes_in(tasks, root=ROOT):
    return [node for stack in piles.stacks_of(root, tasks) for node in nodes.nodes_of(stack)]


@pytest.mark.parametrize("seed", range(10))
def test_no_subset_is_lost_or_doubled(seed):
    tasks, meant = random_tasks(seed)
    assert subsets(nodes_in(tasks)) == subsets(meant)
    assert {node.terms for node in nodes_in(tasks)} == {5}
    for wanted in 2, 6, 100:
        more = piles.split(tasks.copy(), wanted)
        assert len(more) == max(min(wanted, len(meant)), 4)
        assert subsets(nodes_in(more)) == subsets(meant)
    ends = [piles.end_of(ROOT, task) for task in tasks]
    assert subsets(nodes_in(piles.strike_off(tasks)) + ends) == subsets(meant)
    root = piles.cover(meant[-3:])
    assert subsets(nodes_in(piles.tasks_of(root, meant[-3:], 0), root)) == subsets(meant[-3:])
