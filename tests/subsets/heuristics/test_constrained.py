"""The heuristics and their bounds under random mixes of constraints, against brute force."""

import math
from itertools import combinations

import numpy as np
import pytest

import toolkit
from tests.subsets.tables import CRITERIA, problem
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import starts
from toolkit.subsets.heuristics.state import HeuristicState
from toolkit.subsets.heuristics.terms.search import TermSearch
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.floors import node_floors, root
from toolkit.subsets.running import heuristic_search
from toolkit.subsets.running.clock import Clock
from toolkit.subsets.running.driver import Driver

RANDOM = ["swap", "anneal", "genetic"]
METHODS = ["forward", "backward", *RANDOM]

pytestmark = pytest.mark.filterwarnings("ignore:The columns of group")


def mix(rng, p):
    """Arguments with each kind of constraint in or out by chance."""
    order, asked = rng.permutation(p).tolist(), {}
    terms = order
    if rng.random() < 0.6:
        asked["groups"] = {"a": order[:2], "b": order[2:5]}
        terms = ["a", "b", *order[5:]]

    def some(count):
        return [terms[i] for i in rng.permutation(len(terms))[:count]]

    if rng.random() < 0.6:
        asked["requires"] = {a: [b] for a, b in (some(2) for _ in range(3))}
    if rng.random() < 0.6:
        asked["quotas"] = [(some(3), 1, 2), (some(4), None, 2)]
    if rng.random() < 0.6 or not asked:
        asked |= {"costs": {t: rng.integers(1, 9) for t in terms}, "budget": rng.integers(12, 22)}
    if rng.random() < 0.3:
        asked["include"], asked["exclude"] = ([t] for t in some(2))
    return asked


def constrained(criterion, kind, seed, p=10):
    """The first mix that leaves a choice, with its sizes."""
    rng = np.random.default_rng([seed, *criterion.encode()])
    while True:
        try:
            posed = problem(criterion, kind, seed, p, **mix(rng, p))
            return posed, posed.sizes([1, 2, 3, 4, 5])
        except ValueError:
            continue


def ranking(posed, size):
    constraints = posed.constraints
    every = map(constraints.members_of, combinations(range(len(constraints.terms)), size))
    entries = (starts.scored(posed, members) for members in every if constraints.allows(members))
    return sorted(filter(None, entries), key=posed.order)


def search(posed, sizes, method, top=1, seed=0, time_limit=math.inf, workers=1):
    state = SearchState(BySize(posed, sizes, top))
    heuristic_search.run(Driver(Clock(time_limit), workers), state, method, seed)
    return state


def values(posed, entries):
    return [posed.value(loss, len(members)) for loss, members in entries]


def check(state, size, expected):
    """Its subsets are allowed, there is one if any exists, and its bound holds."""
    posed = state.problem
    assert (size in state.goal.best) == bool(expected)
    if expected:
        assert set(state.goal.best[size]) <= set(expected)
        bound = posed.value(state.floors[size], posed.common_width(size))
        assert bound >= values(posed, expected)[0] - 1e-12


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_method_obeys_the_constraints_and_the_random_ones_find_the_best(criterion, seed):
    kind = "plain" if criterion == "cancor" else ["units", "singular", "wide"][seed]
    posed, sizes = constrained(criterion, kind, seed)
    expected = {size: ranking(posed, size) for size in sizes}
    for method in ["forward", "backward", RANDOM[seed]]:
        state = search(posed, sizes, method, top=3)
        for size in sizes:
            check(state, size, expected[size])
            if method in RANDOM and expected[size]:
                best = values(posed, expected[size][:3])
                assert values(posed, state.goal.best[size]) == pytest.approx(best, abs=1e-7)


@pytest.mark.compiled
@pytest.mark.parametrize("method", RANDOM)
@pytest.mark.parametrize("seed", range(4))
def test_a_search_too_short_to_try_everything_still_finds_the_best(method, seed, tune):
    tune(heuristic_steps=300)
    posed, sizes = constrained(["rm", "r2", "det", "gcd"][seed], "plain", seed, p=16)
    expected = ranking(posed, sizes[-1])
    assert search(posed, sizes[-1:], method).goal.best[sizes[-1]] == expected[:1]


@pytest.mark.compiled
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("asked", [{}, {"groups": {"a": [1, 2]}, "requires": {0: [5]}}])
def test_every_method_takes_the_deviance(family, asked, tune):
    tune(heuristic_steps=20)
    rng = np.random.default_rng(0)
    data = rng.normal(size=(80, 9))
    counts = rng.poisson(np.exp(data[:, :4].sum(axis=1) / 2))
    target = counts if family == "poisson" else counts > 1
    posed = pose(data, criterion="deviance", target=target, family=family, **asked)
    expected = ranking(posed, 4)
    for method in METHODS:
        check(state := search(posed, [4], method), 4, expected)
        assert method not in RANDOM or state.goal.best[4] == expected[:1]


@pytest.mark.parametrize("criterion", ["rm", "norm", "gcd", "det", "cancor", "wilks"])
def test_the_scores_of_terms_are_those_of_the_definition(criterion):
    posed = problem(criterion, groups={"a": [0, 5], "b": [1, 2, 7]})
    search, rng = TermSearch(HeuristicState(posed, [3], 1, 0), 3), np.random.default_rng(0)
    for _ in range(4):
        base = frozenset(rng.permutation(5)[:2].tolist())
        for t in set(range(5)) - base:
            loss, members = starts.scored(posed, posed.constraints.members_of(base | {t}))
            expected = posed.restate(loss, len(members), posed.common_width(3))
            assert search.additions(base)[t] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_a_constraint_that_never_binds_changes_no_stepwise_answer(method):
    expected = search(problem("rv", include=[5]), [2, 4], method, top=2).goal.best
    posed = problem("rv", include=[5], quotas=[(range(8), 1, None)])
    assert search(posed, [2, 4], method, top=2).goal.best == expected


@pytest.mark.parametrize("method", METHODS)
def test_the_only_independent_allowed_subset_is_found(method, tune):
    tune(heuristic_steps=5)
    data = np.random.default_rng(0).normal(size=(30, 4))[:, [0, 0, 0, 0, 1, 1, 1, 1, 2, 3]]
    quotas = [([0, 1, 2, 3, 8], 2, None), ([4, 5, 6, 7, 9], 2, 2)]
    posed = pose(data, quotas=quotas, requires={8: [2], 9: [7]})
    assert search(posed, [4, 5], method).goal.best.keys() == {4}
    assert search(posed, [4], method).goal.best[4][0][1] == (2, 7, 8, 9)


@pytest.mark.parametrize("seed", range(8))
def test_a_search_with_no_time_shows_allowed_subsets_and_valid_bounds(seed):
    criterion = ["rm", "det", "gcd", "pillai"][seed % 4]
    posed, sizes = constrained(criterion, ["units", "singular"][seed // 4], seed, p=8)
    exact = SearchState(BySize(posed, sizes))
    exact.plant()
    exact.goal.fill(lambda: False)
    exact.bound_root(math.inf)
    exact.tighten(math.inf)
    for state in exact, search(posed, sizes, "swap", time_limit=0):
        for size in sizes:
            check(state, size, ranking(posed, size))


def test_what_the_constraints_force_or_bar_tightens_a_bound():
    def floor(**asked):
        posed = problem("rm", **asked)
        return dict(node_floors(posed, root(posed), [3]))[3]

    assert floor(quotas=[([0, 1], 2, None)]) == pytest.approx(floor(include=[0, 1]))
    assert floor(costs=[9, 9, 9, 1, 1, 1, 1, 1], budget=5) == floor(exclude=[0, 1, 2]) > floor()


@pytest.mark.compiled
@pytest.mark.parametrize("method", RANDOM)
def test_answers_depend_on_neither_workers_nor_other_sizes(method, tune):
    tune(heuristic_steps=100)
    posed = pose(toolkit.datasets.load("sonar")[0].to_numpy(), quotas=[(range(20), 4, 5)])
    alone = search(posed, [12], method, top=5).goal.best[12]
    assert search(posed, [5, 12], method, top=5, workers=2).goal.best[12] == alone


@pytest.mark.compiled
@pytest.mark.parametrize("asked", [{}, {"quotas": [(range(4), 2, None)], "groups": {"a": [5, 6]}}])
def test_the_seeds_of_an_exact_search_are_the_subsets_of_swap(asked):
    posed = problem("rv", p=12, **asked)
    goal = BySize(posed, [3, 5], 4)
    goal.enter(heuristic_search.swap(Driver(threads=2), posed, [3, 5], 4, 7, lambda: math.inf))
    assert goal.best == search(posed, [3, 5], "swap", top=4, seed=7).goal.best
