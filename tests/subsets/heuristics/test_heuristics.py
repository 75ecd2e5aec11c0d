import _thread
import threading
import tracemalloc

import numpy as np
import pytest

import toolkit
from tests.subsets import naive_heuristics as naive
from tests.subsets.tables import CASES, CRITERIA, problem, ranking
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import local_search, plan, starts
from toolkit.subsets.heuristics.state import HeuristicState
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.running import heuristic_search
from toolkit.subsets.running.clock import Clock
from toolkit.subsets.running.driver import Driver

RANDOM = ["swap", "anneal", "genetic"]
METHODS = ["forward", "backward", *RANDOM]
FORCED = {"include": [5], "exclude": [2]}


def search(posed, method, sizes, top=1, seed=0, time_limit=np.inf, workers=1):
    state = SearchState(BySize(posed, sizes, top))
    clock = Clock(time_limit)
    stopped = clock.cause(heuristic_search.run(Driver(clock, workers), state, method, seed))
    return state.goal.best, state.nodes, stopped


def losses(entries):
    return [loss for loss, _ in entries]


@pytest.fixture
def little_effort(tune):
    tune(heuristic_work=1)


@pytest.mark.parametrize("options", [{}, FORCED])
@pytest.mark.parametrize("method", ["forward", "backward"])
@pytest.mark.parametrize(
    ("criterion", "kind"), [c for c in CASES if c[1] not in ("singular", "wide")]
)
def test_stepwise_methods_equal_their_twins(criterion, kind, method, options):
    posed = problem(criterion, kind, **options)
    found, _, stopped = search(posed, method, [2, 3, 5], top=2)
    assert stopped is None
    for size, entries in found.items():
        expected = getattr(naive, method)(posed.space(size), posed.include, posed.free, size)
        assert losses(entries) == pytest.approx(losses(expected[:2]), rel=1e-9, abs=0)


@pytest.mark.compiled
@pytest.mark.parametrize("method", RANDOM)
@pytest.mark.parametrize(("criterion", "kind"), CASES)
def test_random_methods_find_the_best_of_a_small_problem(criterion, kind, method):
    posed = problem(criterion, kind, seed=1, p=9, **FORCED)
    for size, entries in search(posed, method, [1, 2, 4], top=4)[0].items():
        expected = ranking(posed.space(size), posed.include, posed.free, size)[:4]
        assert losses(entries) == pytest.approx(losses(expected), rel=1e-7, abs=1e-24)
        assert len({subset for _, subset in entries}) == len(entries)


@pytest.mark.usefixtures("little_effort")
@pytest.mark.parametrize("method", RANDOM)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_single_swap_improves_an_answer(criterion, method):
    posed = problem(criterion, p=12, **FORCED)
    [(loss, subset)] = search(posed, method, [4])[0][4]
    assert 5 in subset
    assert 2 not in subset
    assert loss <= naive.swaps(posed.space(4), subset, posed.free)[0][0]


@pytest.mark.usefixtures("little_effort")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["singular", "wide", "collinear"])
@pytest.mark.parametrize("criterion", ["rm", "det", "hotelling"])
def test_every_size_up_to_the_rank_gets_an_independent_subset(criterion, kind, method):
    posed = problem(criterion, kind)
    for size, [(loss, subset)] in search(posed, method, [1, posed.rank - 1, posed.rank])[0].items():
        assert len(subset) == size
        assert loss == criteria.loss(posed.space(size), subset) < np.inf


@pytest.mark.compiled
@pytest.mark.parametrize("method", METHODS)
def test_answers_depend_on_neither_workers_nor_other_sizes(method, tune):
    tune(heuristic_work=3e6)  # so that chance decides the answer
    posed = pose(toolkit.datasets.load("sonar")[0], criterion="rv")
    alone = search(posed, method, [12], top=30)[0]
    assert search(posed, method, [3, 12, 40], top=30, workers=3)[0][12] == alone[12]
    assert (search(posed, method, [12], top=30, seed=1)[0] != alone) == (method in RANDOM)


@pytest.mark.compiled
@pytest.mark.parametrize("method", RANDOM)
def test_the_proven_best_of_wdbc_is_found(method):
    data = toolkit.datasets.load("wdbc")[0]
    best = toolkit.best_subsets(data, 10, criterion="rv", method=method)[10]
    assert best.indices == (2, 5, 10, 17, 18, 19, 21, 24, 26, 28)
    assert best.value < best.bound < 1
    assert not best.proven


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "r2"])
def test_swap_finds_the_best_of_nearly_collinear_spectra(criterion):
    spectra, fat = toolkit.datasets.load("tecator")
    posed = pose(
        spectra.iloc[:, 40:54], criterion=criterion, target=fat if criterion == "r2" else None
    )
    for size, entries in search(posed, "swap", [4, 10])[0].items():
        assert entries[0] == ranking(posed.space(size), (), posed.free, size)[0]


@pytest.mark.compiled
@pytest.mark.usefixtures("little_effort")
def test_swap_learns_from_backward_of_columns_that_only_work_together():
    rng = np.random.default_rng(0)
    data, target = rng.normal(size=(200, 60)), rng.normal(size=200)
    data[:, 9] = 0.01 * target - data[:, 20] - data[:, 41]
    posed = pose(data, criterion="r2", target=target, include=[3])
    found = [search(posed, method, [4])[0][4][0][1] for method in ("forward", "backward", "swap")]
    assert found[0] != found[1] == found[2] == (3, 9, 20, 41)


@pytest.mark.usefixtures("little_effort")
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_jobs_of_a_swap_search_pool_their_candidates_on_one_scale(criterion):
    posed = problem(criterion)
    shared = HeuristicState(posed, [3], 1, 0)
    for job in plan.jobs(shared, "swap"):
        job()
    for subset, loss in shared.candidates[3].items():
        assert loss == pytest.approx(criteria.loss(posed.space(3), subset))


def test_forward_is_misled_by_a_hub_and_the_others_are_not():
    hub = pose(cov=[[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]])
    shares = [1 - search(hub, method, [2])[0][2][0][0] for method in METHODS]
    assert shares == pytest.approx([0.8542] + [0.9067] * 4, abs=1e-4)


@pytest.mark.compiled
@pytest.mark.usefixtures("little_effort")
@pytest.mark.parametrize("method", ["forward", "swap"])
@pytest.mark.parametrize("criterion", ["rm", "r2"])
def test_wide_data_forms_no_square_matrix(criterion, method):
    data = np.random.default_rng(0).normal(size=(60, 12_000))
    options = {"target": data[:, [7, 9_000]].sum(axis=1)} if criterion == "r2" else {}
    toolkit.best_subsets(data[:, :9], 2, criterion=criterion, method=method, **options)
    tracemalloc.start()
    found = toolkit.best_subsets(data, 2, criterion=criterion, method=method, workers=2, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * data.nbytes  # all pairs would take 200 times as much
    assert criterion == "rm" or found[2].indices == (7, 9_000)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["plain", "singular"])
def test_no_time_at_all_still_answers_every_size(kind, method):
    posed = problem("rm", kind, include=[1])
    found, _, stopped = search(posed, method, [1, 3, 6], time_limit=0)
    assert stopped == "time limit"
    for size, entries in found.items():
        assert len(entries[0][1]) == size
        assert 1 in entries[0][1]
        assert entries[0][0] == criteria.loss(posed.space(size), entries[0][1]) < np.inf


@pytest.mark.parametrize("method", RANDOM)
def test_an_interrupt_ends_a_long_search_and_its_threads(method, monkeypatch):
    def lengthy(local, rng, _):
        threads.append(threading.current_thread())
        _thread.interrupt_main()
        strategy.run(local, rng, 50_000)

    threads, strategy = [], local_search.METHODS[method]
    monkeypatch.setitem(local_search.METHODS, method, strategy._replace(run=lengthy, jobs=1))
    found, _, stopped = search(problem("rm", p=25), method, [3])
    threads[0].join(30)
    assert (stopped, len(found[3]), threads[0].is_alive()) == ("interrupt", 1, False)


def test_a_halted_forward_selection_is_completed():
    posed = problem("rm", "singular")
    _, subset = starts.completed(posed, [7, 3], 5)
    assert {3, 7} < set(subset)
    assert 1 not in subset  # the copy of 3


def test_forward_counts_the_subsets_that_it_looks_at():
    assert search(problem("rm"), "forward", [1, 3])[1] == 8 + 7 + 6


def test_backward_refuses_too_many_columns(monkeypatch):
    monkeypatch.setattr(plan, "MAX_BACKWARD", 7)
    with pytest.raises(ValueError, match="start from 8 columns.*'forward' or 'swap'"):
        search(problem("rm"), "backward", [2])


@pytest.mark.parametrize("criterion", ["r2", "deviance"])
@pytest.mark.parametrize("rules", [{}, {"groups": {"a": [0, 4]}, "requires": {2: [3]}}])
def test_every_method_takes_a_ridge_on_more_columns_than_rows(criterion, rules):
    x = np.random.default_rng(0).normal(size=(8, 10))
    asked = {"target": x[:, :4].sum(axis=1) > 0, "criterion": criterion, "ridge": 0.3} | rules
    best = toolkit.best_subsets(x, 3, **asked)[3]
    for method in METHODS:
        found = toolkit.best_subsets(x, 3, method=method, **asked)[3]
        assert found.value <= best.value + 1e-12 <= found.bound + 1e-12
        assert found.indices == best.indices or method in ("forward", "backward")
    last = toolkit.best_subsets(x, 8 + (not rules), method="backward", **asked).best
    assert last.indices == toolkit.best_subsets(x, last.size, **asked).best.indices
