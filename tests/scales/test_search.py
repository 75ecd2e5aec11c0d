import math
import re

import numpy as np
import pytest

from tests.scales import brute
from toolkit import short_form
from toolkit.scales.inequalities import Tree
from toolkit.subsets.tuning import tuned

pytestmark = pytest.mark.filterwarnings("ignore:In scale")


def answers(rng, count):
    """Items of several factors and unequal spread; some contrary, and some copies of others."""
    loadings = rng.normal(rng.choice([0, 0.7]), 0.6, size=(3, count))
    keyed = rng.normal(size=(40, 3)) @ loadings + rng.normal(size=(40, count))
    keyed = np.round(keyed * rng.uniform(1, 3, count))
    for _ in range(rng.integers(3)):
        keyed[:, rng.integers(count)] = rng.choice([1, 1, -1]) * keyed[:, rng.integers(count)]
    return keyed


@pytest.mark.parametrize("seed", range(60))
def test_both_searches_find_what_brute_force_does(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(5, 12))
    keyed = answers(rng, count)
    order = rng.permutation(count).tolist()
    include = order[: rng.integers(3)]
    exclude = order[count - rng.integers(3) :]
    size = int(rng.integers(max(len(include), 1), count - len(exclude) + 1))
    forms = brute.allowed(count, size, include, exclude)
    asked = {"include": include, "exclude": exclude, "top": int(rng.choice([1, 2, 7, 30]))}
    if size > 1 and seed % 2:
        alphas = np.array([brute.alpha(keyed, form) for form in forms])
        edge = rng.choice(np.sort(alphas)[len(forms) // 2 :])  # a form lies exactly on it
        asked["min_alpha"] = float(np.clip(edge + (seed % 3 == 0) * 0.15, 0, 1))
        forms = [f for f, a in zip(forms, alphas, strict=True) if a >= asked["min_alpha"] - 1e-12]
    for batched in True, False:
        with tuned(batched=batched):
            if not forms:
                with pytest.raises(ValueError, match="No form") as refusal:
                    short_form(keyed, {"s": range(count)}, size, folds=None, **asked)
                told = float(re.search(r"best α is (\S+)\. ", str(refusal.value))[1])
                assert told == pytest.approx(alphas.max(), abs=1.1e-4) or told < -1e9
                continue
            found = short_form(keyed, {"s": range(count)}, size, folds=None, **asked)
        expected = brute.ranked(keyed, forms)[: asked["top"]]
        assert found.proven
        table = found.alternatives("s")
        assert table["items"].tolist() == expected
        assert table.r.tolist() == pytest.approx([brute.r(keyed, form) for form in expected])


@pytest.mark.parametrize("seed", range(30))
def test_the_tree_lets_through_exactly_the_sets_that_meet_any_inequalities(seed):
    rng = np.random.default_rng(seed)
    count = 10
    kinds = rng.choice(3, count, p=[0.8, 0.1, 0.1])
    included = kinds == 1
    free = kinds == 0
    wanted = int(rng.integers(free.sum() + 1))
    size = wanted + included.sum()
    sets = brute.allowed(count, size, np.flatnonzero(included), np.flatnonzero(kinds == 2))
    masks = np.array([np.isin(range(count), members) for members in sets])
    matrices = rng.normal(size=(seed % 4, count, count))
    matrices += matrices.transpose(0, 2, 1)
    values = np.einsum("si,qij,sj->qs", masks, matrices, masks)
    edges = np.sort(values, axis=1)[:, len(sets) // 3]  # one set lies exactly on each
    matrices -= edges[:, None, None] * np.eye(count) / max(size, 1)
    tree = Tree(np.eye(count) * rng.normal(size=count), included, free, wanted)
    through = []
    while not tree.finished:
        tree.require(matrices)
        through += tree.advance(nodes=37).tolist()
    assert sorted(through) == sorted(masks[(values <= edges[:, None]).all(axis=0)].tolist())


@pytest.mark.parametrize("seed", range(6))
def test_the_tree_agrees_with_scoring_every_form_where_swaps_get_stuck(seed):
    rng = np.random.default_rng(seed)
    keyed = np.hstack([answers(rng, 9), answers(rng, 9)]) + rng.normal(size=(40, 1))
    call = {"scales": {"s": range(18)}, "sizes": 6 + seed, "top": 20, "folds": None}
    if seed % 2:
        call["min_alpha"] = max(short_form(keyed, **call).summary().alpha.iloc[0] + 0.03, 0)
    tables = []
    for batched in True, False:
        with tuned(batched=batched):
            tables.append(short_form(keyed, **call).alternatives("s"))
    assert tables[0]["items"].tolist() == tables[1]["items"].tolist()


@pytest.mark.compiled
def test_ten_of_forty_are_proven_even_if_every_form_ties():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(100, 41))
    basis = np.linalg.qr(noise - noise.mean(axis=0))[0]
    found = short_form(basis[:, :1] + basis[:, 1:], {"s": range(40)}, 10, folds=None)
    assert found.proven
    assert found.summary().r.iloc[0] == pytest.approx(410 / math.sqrt(110 * 1640))


def test_a_stopped_search_says_so_and_no_swap_improves_it():
    rng = np.random.default_rng(0)
    keyed = np.hstack([answers(rng, 10) for _ in range(4)])
    found = short_form(keyed, {"s": range(40)}, 12, time_limit=0)
    assert not found.proven
    assert "stopped early" in repr(found)
    kept = set(found.items["s"])
    swapped = [kept - {i} | {j} for i in kept for j in set(range(40)) - kept]
    assert max(brute.r(keyed, form) for form in swapped) <= brute.r(keyed, kept) + 1e-10
    with pytest.raises(ValueError, match="found in time, though there may be one"):
        short_form(keyed, {"s": range(40)}, 12, time_limit=0, min_alpha=0.999)
