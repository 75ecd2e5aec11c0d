"""Sizes above half of the variables."""

from itertools import combinations

import numpy as np
import pytest

from tests.subsets import brute
from tests.subsets.exact.test_exact import EVERY, posed
from toolkit import best_subsets, datasets
from toolkit.subsets.heuristics import starts
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose


@pytest.mark.parametrize(
    "asked",
    [
        {"criterion": "rm"},
        {"criterion": "det"},
        {"criterion": "cancor"},
        {"criterion": "r2", "target": np.arange(40.0), "ridge": 0.2},
    ],
)
def test_each_elimination_drops_the_least_missed(asked):
    problem = pose(brute.table(0, 32), scale=False, include=[1, 2], **asked)
    kept = set(range(32))
    for _, members in starts.by_elimination(problem, range(28, 32), 1):
        kept.remove(min(kept - {1, 2}, key=lambda j: criteria.loss(problem.space(1), kept - {j})))
        assert set(members) == kept
    assert len(kept) == 28


@pytest.mark.compiled
@pytest.mark.parametrize("condition", [1e2, 1e11])
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "det"])
def test_equals_brute_force(criterion, condition):
    x = brute.conditioned(0, 28, condition)
    found = best_subsets(x, [26, 27, 28], criterion=criterion, top=2)
    for size in found.sizes:
        losses = {c: brute.residual_loss(x, c, criterion) for c in combinations(range(28), size)}
        kept = [losses[subset.indices] for subset in found.top(size)]
        assert kept == pytest.approx(sorted(losses.values())[:2], rel=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(6))
def test_the_bound_on_the_inverse_loses_nothing(seed):
    x = brute.conditioned(seed, 14, 10.0 ** (2 * seed + 2)) * np.arange(1, 15)
    given = {"sizes": range(8, 14), "criterion": "det", "top": 3, "scale": seed % 2 == 0}
    pruned, every = best_subsets(x, **given), best_subsets(x, method="enumerate", **given)
    assert [pruned.top(size) for size in pruned.sizes] == [every.top(size) for size in every.sizes]


@pytest.mark.compiled
def test_det_near_full_size_is_the_complement_of_the_best_under_the_inverse():
    correlations = np.corrcoef(datasets.load("sonar")[0].T)
    found = best_subsets(cov=correlations, sizes=55, criterion="det")
    dropped = best_subsets(cov=np.linalg.inv(correlations), sizes=5, criterion="det")[5].indices
    assert found[55].proven
    assert found.nodes < 1_000
    assert sorted(found[55].indices + dropped) == list(range(60))


@pytest.mark.compiled
@pytest.mark.parametrize(("p", "size"), [(360, 359), (500, 500)])
def test_all_or_all_but_one_of_hundreds_take_one_node(p, size):
    x = np.random.default_rng(0).normal(size=(600, p))
    found = best_subsets(x, size)
    inverse = np.linalg.inv(np.corrcoef(x.T)).diagonal()
    assert found[size].proven
    assert found.nodes <= 1
    assert found[size].indices == tuple(np.sort(np.argsort(inverse)[:size]))


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv"])
def test_a_tree_deeper_than_its_levels_gives_the_same_answer(criterion, tune):
    given = {"data": brute.table(2, 18), "sizes": [9, 13], "criterion": criterion, "top": 3}
    roomy = best_subsets(**given)
    tune(level_bytes=(0, 0))
    cramped = best_subsets(**given)
    assert (cramped.top(9), cramped.top(13)) == (roomy.top(9), roomy.top(13))


@pytest.mark.parametrize("criterion", ["cancor", "wilks", "hotelling", "roy"])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.compiled) for seed in range(1, 7))]
)
def test_the_bounds_on_what_is_dropped_lose_nothing(criterion, seed):
    p = 16 if seed else 13
    given = posed(criterion, seed, p)[0] | {"criterion": criterion, "top": 1 + seed % 3}
    if seed > 3:
        x = brute.conditioned(seed, p + 2, 100.0**seed)
        given |= {"data": x[:, :p], "cov": None, "effect": None}
        given |= {} if criterion == "cancor" else {"target": x[:, p:]}
    given |= [{}, {"include": [3], "exclude": [5]}, {"requires": {0: [1], 2: [7]}}][seed % 3]
    for sizes in ([p - 1], [p - 2], range(p - 4, p))[: 3 if seed else 1]:
        pruned, every = (
            best_subsets(sizes=sizes, method=m, **given) for m in ("exact", "enumerate")
        )
        assert [pruned.top(k) for k in sizes] == [every.top(k) for k in sizes]


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", EVERY)
def test_all_but_one_take_a_node_or_two_under_every_criterion(criterion):
    x = brute.table(0, 122, 300)
    y = x[:, 120:] if criterion in brute.CANONICAL else x[:, 120]
    target = None if criterion in brute.UNSUPERVISED else y
    found = best_subsets(x[:, :120], 119, criterion=criterion, target=target)
    assert found[119].proven
    assert found.nodes <= 2
