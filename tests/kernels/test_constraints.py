"""What the constraints imply for a node, against a list of its allowed subsets."""

import numpy as np
import pytest

from tests.subsets import brute
from toolkit.kernels.constraints import IN, OUT, allowed_size, narrow, status_of
from toolkit.kernels.exact.stack import HIGH, LOW
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.nodes import Node, stack_of

P = 8


def narrowed(node, **given):
    """None for a closed node; else its sizes, and its forced and its barred variables."""
    rules, stack = pose(brute.table(0, P), **given).constraints.rules(), stack_of(node)
    if not narrow(rules, stack, d := len(node.included)):
        return None
    decided = ({j for j in node.free if status_of(rules, j) == status} for status in (IN, OUT))
    return (stack[d, LOW], stack[d, HIGH]), *decided


@pytest.mark.parametrize("seed", range(25))
def test_no_allowed_subset_is_ruled_out(seed):
    given, rng = brute.random_constraints(seed, P), np.random.default_rng(seed)
    while not (allowed := brute.allowed(P, **given)):
        given = brute.random_constraints(rng.integers(1e6), P)
    rules = pose(brute.table(0, P), **given).constraints.rules()
    for size, subsets in allowed.items():
        for subset in subsets[:: len(subsets) // 4 + 1]:
            assert allowed_size(rules, np.array(subset), len(subset)) == size
            included = tuple(j for j in subset if rng.random() < 0.4)
            free = [
                j for j in range(P) if j not in included and (j in subset or rng.random() < 0.8)
            ]
            node = Node(included, tuple(free), len(included), P, size if "groups" in given else 0)
            stack, d = stack_of(node), len(included)
            assert narrow(rules, stack, d)
            assert stack[d, LOW] <= len(subset) <= stack[d, HIGH]
            assert all(status_of(rules, j) != (OUT if j in subset else IN) for j in free)


def test_each_kind_of_constraint_decides_variables():
    node, rest = Node((0,), tuple(range(1, 7)), 3, 3), {3, 4, 5, 6}
    assert narrowed(node, requires={0: 1, 2: 7}) == ((3, 3), {1}, {2})
    assert narrowed(node, requires={1: [2, 3]}) == ((3, 3), set(), {1})
    assert narrowed(node, quotas=[([0, 1, 2], None, 1)]) == ((3, 3), set(), {1, 2})
    assert narrowed(node, quotas=[([1, 7], 1, None)]) == ((3, 3), {1}, set())
    assert narrowed(node, quotas=[([1, 2], 1, 2), ([3, 4], 1, 2)]) == ((3, 3), set(), {5, 6})
    assert narrowed(node, costs=range(P), budget=3) == ((3, 3), set(), rest)
    assert narrowed(node, costs=range(P), budget=2) is None
    assert narrowed(node._replace(high=7), costs=range(P), budget=6)[0] == (3, 4)
    groups = {"g": [0, 1], "h": [2, 7], "i": [3, 4]}
    assert narrowed(Node((0,), node.free, 1, 7, 2), groups=groups) == ((3, 4), {1}, {2})
    assert narrowed(Node((2,), (3, 4), 1, 3, 2), groups=groups) is None
