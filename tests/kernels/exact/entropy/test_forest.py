"""The forest's bound against its definition, and linked searches against plain ones."""

from itertools import combinations, product

import numpy as np
import pytest

from tests.subsets.exact.entropy.tables import KINDS, space_of, survivors_of, table
from toolkit.kernels.exact.entropy import forest, hadamard, tree
from toolkit.subsets.exact.entropy import layout
from toolkit.subsets.heuristics.local_search import greedy_with_exchanges
from toolkit.subsets.losses import definitions
from toolkit.subsets.problem.nodes import Node


def slow_bound(matrix, adds):
    """The least over the thresholds of the largest value of any set, by trying them all."""
    logs = np.log(np.diag(matrix))
    squares = np.tril(matrix**2 / np.exp(logs + logs[:, None]), -1)
    parents, strongest = squares.argmax(axis=1), squares.max(axis=1)
    tolls = sum(strongest**power / power for power in range(1, 5))
    sets = np.array(list(product([0, 1], repeat=len(matrix))))
    values = sets @ logs - sets * sets[:, parents] @ tolls
    thresholds = np.sort(logs)[-adds] - forest.LOWERINGS
    return min((values + t * (adds - sets.sum(axis=1))).max() for t in thresholds)


@pytest.mark.parametrize("seed", range(6))
def test_a_node_has_the_bound_of_its_definition_and_loses_no_good_subset(seed):
    space, f, adds = space_of(table("plain", seed, 11)), 11, 3 + seed
    arrays = layout.arrays_of(space, adds, adds + 1)
    levels, roots = arrays.levels, np.sqrt(space.weights) ** 0.3
    given = arrays.sides.correlations * roots * roots[:, None]
    shape = hadamard.plant(levels, given, f, adds, -50.0, -np.inf)
    matrix = levels.matrix[:f, :f]
    values = {s: np.linalg.slogdet(matrix[np.ix_(s, s)])[1] for s in combinations(range(f), adds)}
    goal = sorted(values.values())[-3]
    ceiling = hadamard.examine(levels, 0, shape, goal)
    assert 0 <= ceiling - slow_bound(matrix, adds) < 0.02
    assert ceiling >= max(values.values())
    for subset, value in values.items():
        assert value < goal or levels.variances[0, subset].all()
        assert levels.taken[0] in subset or value <= levels.numbers[0, hadamard.WITHOUT]


def values_of(space, subsets):
    return -definitions.evaluate_all(definitions.determinant, space, np.array(subsets))


@pytest.mark.compiled
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "equal"])
def test_links_lose_no_subset_on_several_strips(kind):
    for seed, (p, size, side) in enumerate(
        [(16, 8, tree.KEEP), (33, 4, tree.KEEP), (20, 15, tree.DROP), (49, 44, tree.ANY)]
    ):
        if kind == "spectra" and size > 4:  # more wavelengths than that are singular
            continue
        space, node = space_of(table(kind, seed, p)), Node((), tuple(range(p)), size, size)
        good = greedy_with_exchanges(space, (), node.free, size, 10)
        goal = values_of(space, good).min() - 1e-4
        reaching = []
        for linking in (-np.inf, np.inf):
            policy = tree.Policy(only=side, linking=linking)
            met = np.array(sorted(survivors_of(space, node, goal, policy)))
            reaching.append(set(map(tuple, met[values_of(space, met) >= goal].tolist())))
        assert reaching[0] == reaching[1] >= set(good)
