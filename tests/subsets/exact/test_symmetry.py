"""Searches among exchangeable columns, against brute force."""

import warnings
from itertools import combinations

import numpy as np
import pytest

import toolkit
from tests.subsets import brute
from tests.subsets.exact.test_exact import EVERY
from tests.subsets.problem.test_exchangeable import blocks, posed, rows_with
from toolkit import best_subsets
from toolkit.subsets.exact import symmetry
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.tuning import current


@pytest.fixture
def always(tune):
    """Use the classes however small the search is."""
    tune(symmetry_above=0, least_orbit=1)


def ranking(found):
    return {size: [subset.indices for subset in found.top(size)] for size in found.sizes}


def test_an_orbit_comes_in_dictionary_order():
    classes = [(0, 3, 4, 7), (1, 5, 8)]

    def kind(subset):
        return [len({*subset} & {*members}) for members in [*classes, (2,), (6,)]]

    for first in [(0, 1, 2, 3), (0, 1, 5, 6), (2, 6), (0, 3, 4, 7)]:
        alike = [c for c in combinations(range(9), len(first)) if kind(c) == kind(first)]
        assert list(symmetry.orbit(first, classes)) == alike


@pytest.mark.parametrize("criterion", EVERY)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.compiled) for seed in range(1, 6))]
)
def test_equals_brute_force(criterion, seed, always):
    labels = np.random.default_rng(seed).permutation(
        [0, 0, 0, 1, 1, 2, 0, 1, 3][: 7 + 2 * (seed > 0)]
    )
    p, top = len(labels), (4, 1, 30)[seed % 3]
    given, s, h = posed(criterion, blocks(labels, seed), from_data=seed % 2)
    given |= {"components": 1} if criterion == "gcd" else {}
    constraints = [
        {},
        {"include": [0], "exclude": [1]},
        {"quotas": [(range(5), 1, 2)]},
        {"costs": {j: 1 + j // 5 for j in range(p)}, "budget": 7},
        {"requires": {0: [1], 2: [1], 3: [1]}},
        {"groups": {"pair": [0, 8]}},
    ][seed]
    allowed = brute.allowed(p, **constraints)
    assert symmetry.Symmetry(pose(**given, **constraints), [3], current()).classes(3)
    found = best_subsets(sizes=list(allowed), top=top, **given, **constraints)
    for size, subsets in allowed.items():
        values = {c: brute.value(s, c, criterion, h, components=[0]) for c in subsets}
        best = sorted(subsets, key=lambda c: (-round(values[c], 9), c))[:top]
        assert ranking(found)[size] == best
        assert [c.value for c in found.top(size)] == pytest.approx([values[c] for c in best])
        assert found[size].proven


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:Components")
@pytest.mark.parametrize("criterion", EVERY)
@pytest.mark.parametrize("from_data", [False, True])
def test_14_of_30_equally_correlated_columns_take_a_few_nodes(criterion, from_data):
    found = best_subsets(sizes=14, top=3, **posed(criterion, blocks([0] * 30), from_data)[0])
    assert found[14].proven
    assert found.nodes < 500
    if criterion != "gcd":  # whose 14 leading components tell the columns apart
        assert ranking(found) == {14: [(*range(13), last) for last in (13, 14, 15)]}


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv", "det", "wilks"])
def test_blocks_beside_ordinary_columns(criterion, tune):
    labels = np.random.default_rng(0).permutation([0] * 8 + [1] * 6 + [2, 3, 4, 5, 6])
    given = posed(criterion, blocks(labels), True)[0] | {"sizes": [5, 7, 8], "top": 50}
    found = best_subsets(**given)
    tune(least_orbit=np.inf)
    plain = best_subsets(**given)
    for size in found.sizes:
        values = [subset.value for subset in plain.top(size)]
        assert [subset.value for subset in found.top(size)] == pytest.approx(values, abs=1e-12)
        assert len(set(ranking(found)[size])) == 50


@pytest.mark.compiled
def test_the_indicators_of_a_balanced_factor_by_deviance():
    x = np.repeat(np.eye(25), 4, axis=0)
    y = np.array([0, 1, 1, 1] * 10 + [0, 0, 1, 1] * 14 + [0, 0, 0, 1])
    found = best_subsets(x, 12, criterion="deviance", target=y, top=2)
    assert ranking(found) == {12: [(*range(10), 10, 24), (*range(10), 11, 24)]}
    assert found[12].proven
    assert found.nodes < 2_000


@pytest.mark.compiled
def test_a_stopped_search_is_bounded_and_resumes(slice_length, tmp_path):
    given = {"data": rows_with(blocks(np.arange(36) % 9)[:36, :36]), "sizes": 14, "top": 4}
    whole = best_subsets(**given)
    slice_length(3e3)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The search reached")
        stopped = best_subsets(time_limit=0, **given)
    assert not stopped[14].proven
    assert stopped[14].value - 1e-12 <= whole[14].value <= stopped[14].bound + 1e-12
    stopped.save(tmp_path / "search.json")
    slice_length(1e6)
    resumed = best_subsets(resume=toolkit.load(tmp_path / "search.json"), workers=2, **given)
    assert ranking(resumed) == ranking(whole)


def test_classes_are_not_used_where_they_save_little():
    x = brute.table(0, 30)
    assert not symmetry.Symmetry(pose(x[:, [0, *range(30)]]), [14], current()).classes(
        14
    )  # one copy
    equal = pose(cov=blocks([0] * 30)[:30, :30])
    assert symmetry.Symmetry(equal, [1, 2, 3], current()).rules(3) is None
    assert symmetry.Symmetry(equal, [14], current()).classes(14) == [tuple(range(30))]
