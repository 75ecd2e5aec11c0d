"""The budget's edge, and the sizes that the constraints allow, against exact arithmetic."""

import subprocess
import sys
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from tests.subsets import brute
from toolkit import best_subsets
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.feasibility import Effort

PRICES = {
    "tenths in single precision": lambda whole: np.float32(whole) / 10,
    "tenths": lambda whole: whole / 10,
    "a little over tenths": lambda whole: whole / 10 + 1e-10,
    "barely over tenths": lambda whole: whole / 10 + 1e-12,
    "large, with cents": lambda whole: whole * 100_000 + 0.01,
}


def affordable(prices, budget):
    """The stated rule, in fractions."""
    return sum(map(Fraction, map(float, prices))) <= Fraction(budget) * (1 + Fraction(1, 10**12))


def edge(kind, seed, p):
    """Prices, a budget that is the round total of some of them, and other constraints."""
    rng = np.random.default_rng(seed)
    whole = rng.choice([1, 1, 1, 2, 5], p)
    total = int(whole[rng.random(p) < 0.4].sum()) + 1
    cents = int(rng.integers(0, 5)) / 100
    budget = total * 100_000 + cents if kind == "large, with cents" else total / 10
    others = {"quotas": [(rng.permutation(p)[:4].tolist(), 1, None)], "requires": {0: [1]}}
    costs = PRICES[kind](whole)
    fitting = {
        size: [subset for subset in subsets if affordable(costs[list(subset)], budget)]
        for size, subsets in brute.allowed(p, **others).items()
    }
    return others | {"costs": costs, "budget": budget}, {k: s for k, s in fitting.items() if s}


@pytest.mark.parametrize("kind", PRICES)
def test_budget_edges_equal_exact_arithmetic(kind):
    x = brute.table(0, 8)
    every = [subset for size in range(1, 9) for subset in combinations(range(8), size)]
    for seed in range(25):
        given, allowed = edge(kind, seed, 8)
        if not allowed:
            with pytest.raises(ValueError, match="No subset meets"):
                pose(x, **given)
            continue
        constraints = pose(x, **given).constraints
        assert constraints.feasible(range(1, 9)) == sorted(allowed)
        assert set(filter(constraints.allows, every)) == set().union(*allowed.values())


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["exact", "swap"])
@pytest.mark.parametrize("kind", PRICES)
def test_the_kernels_keep_to_the_same_edge(kind, method):
    x = brute.table(0, 9)
    for seed in range(4):
        given, allowed = edge(kind, seed, 9)
        if allowed:
            found = best_subsets(x, top=200, method=method, **given)
            assert {k: sorted(s.indices for s in found.top(k)) for k in found.sizes} == allowed


def test_a_price_in_single_precision_is_taken_as_it_is():
    x = np.random.default_rng(0).normal(size=(30, 10))
    costs = np.float32([1, 1, 1, 5, 1, 5, 1, 1, 5, 1]) / 10
    given = {"quotas": [([3, 4, 6, 9], 1, None)], "requires": {0: 1}}
    best = best_subsets(x, costs=costs, budget=0.6, **given).best
    assert (best.size, round(best.value, 4), best.proven) == (5, 0.7896, True)


@pytest.mark.parametrize(
    ("price", "largest"), [(0.1, 5), (np.float32(0.1), 4), (0.1 + 1e-10, 4), (0.1 + 1e-12, 4)]
)
def test_many_equal_prices_at_the_edge(price, largest):
    problem = pose(brute.table(0, 20), costs=[price] * 20, budget=0.5, requires={0: 1})
    assert problem.sizes(None) == list(range(1, largest + 1))


@pytest.mark.parametrize("seed", range(6))
def test_sizes_that_take_linear_programs_equal_brute_force(seed):
    rng, p = np.random.default_rng(seed), 18
    quotas = [(rng.permutation(p)[:6].tolist(), 2, 3) for _ in range(9)]
    costs = rng.integers(1, 9, p)
    subsets = (np.arange(2**p)[:, None] >> np.arange(p) & 1).astype(np.int8)
    for listed, at_least, at_most in quotas:
        held = subsets[:, listed].sum(axis=1)
        subsets = subsets[(at_least <= held) & (held <= at_most)]
    totals = subsets @ costs
    x = brute.table(0, p)
    with pytest.raises(ValueError, match=f"is otherwise allowed costs {totals.min()}. Raise"):
        pose(x, quotas=quotas, costs=costs, budget=0.5)
    budget = totals.min() + 3
    constraints = pose(x, quotas=quotas, costs=costs, budget=budget).constraints
    sizes = set(subsets[totals <= budget].sum(axis=1).tolist())
    for size in range(1, p + 1):
        answer = constraints.answer(range(size, size + 1), Effort(np.inf, np.inf))
        assert answer.impossible == (size not in sizes)
        assert answer.impossible or constraints.allows(answer.terms)


def covering_quotas():
    rng = np.random.default_rng(0)
    return [(rng.permutation(60)[:8].tolist(), 1, None) for _ in range(500)]


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:The search reached")
@pytest.mark.parametrize("method", ["exact", "forward"])
def test_a_size_that_is_undecided_is_never_called_infeasible(method):
    x, quotas = brute.table(0, 60, 100), covering_quotas()
    found = best_subsets(x, [1, 13, 25], quotas=quotas, method=method, time_limit=0.2)
    assert found.infeasible == (1,)
    assert not found.proven
    assert all(set(listed) & set(found[25].indices) for listed, _, _ in quotas)


def test_a_small_problem_needs_no_solver():
    program = """
import sys, numpy as np
from toolkit.subsets.problem.arguments import pose
x = np.random.default_rng(0).normal(size=(40, 25))
quotas = [(range(j, j + 5), 2, 2) for j in range(0, 25, 5)]
problem = pose(x, quotas=quotas, requires={0: 7}, costs=np.arange(25) % 4, budget=9)
print(problem.sizes(None), "scipy.optimize" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[10] False\n"
