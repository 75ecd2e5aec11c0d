"""A stopped search is no worse than method="swap", and a short one does without it."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.subsets import brute
from toolkit import best_subsets, datasets
from toolkit.subsets.running import driver, heuristic_search

pytestmark = [pytest.mark.compiled, pytest.mark.filterwarnings("ignore:The search")]

SONAR = datasets.load("sonar")[0].to_numpy()
RULES = {"quotas": [(range(15), 7, None)], "groups": {"pair": [20, 21]}, "include": [40]}


@pytest.fixture(autouse=True)
def any_machine_is_quick_enough(tune):
    tune(grace=60)


@pytest.fixture
def swaps(monkeypatch):
    """Whether each run of swap was brief, and the sizes that it was for."""
    calls, swap = [], heuristic_search.swap
    monkeypatch.setattr(
        heuristic_search, "swap", lambda *a: calls.append((a[-1], a[2])) or swap(*a)
    )
    return calls


def assert_no_worse_than_swap(found, **question):
    assert not found.proven
    for theirs in best_subsets(SONAR, **question, method="swap", time_limit=None):
        assert theirs.value - 1e-12 <= found[theirs.size].value <= found[theirs.size].bound


@pytest.mark.parametrize(
    ("limit", "question"),
    [
        (0.3, {"sizes": 20}),
        (0, {"sizes": [2, 14, 30], "criterion": "rv", "seed": 5}),
        (0.01, {"sizes": 20, "criterion": "det", "top": 50}),
        (0, {"sizes": 16, "criterion": "r2", "target": 0}),
        (0, {"sizes": 18} | RULES),
    ],
)
def test_at_the_time_limit(limit, question):
    assert_no_worse_than_swap(best_subsets(SONAR, **question, time_limit=limit), **question)


class PressingCtrlC(ThreadPoolExecutor):
    def submit(self, function, job):
        signal.raise_signal(signal.SIGINT)
        return super().submit(function, job)


def test_on_ctrl_c():
    with PressingCtrlC(1) as executor:
        found = best_subsets(SONAR, 20, time_limit=None, executor=executor)
    assert found.interrupted
    assert_no_worse_than_swap(found, sizes=20)


def test_ctrl_c_does_not_wait_for_swap_to_compile(swaps, tune):
    tune(swap_first_above=float("inf"))
    driver.LOADED.clear()
    with PressingCtrlC(1) as executor:
        assert best_subsets(SONAR, 20, executor=executor)[20].size == 20
    assert swaps == []


def test_a_short_search_needs_no_swap(swaps):
    assert best_subsets(datasets.load("wdbc")[0], 10, workers=1, time_limit=None).proven
    assert swaps == []


def test_a_huge_search_starts_from_swap(swaps):
    with PressingCtrlC(1) as executor:
        best_subsets(SONAR, 20, time_limit=None, executor=executor)
    assert swaps == [(True, [20]), (False, [20])]


@pytest.mark.parametrize("asked", [{}, {"groups": {"a": [1, 2]}, "requires": {3: [4]}}])
def test_seeds_change_no_digit_of_a_proven_answer(asked, swaps, slice_length, tune):
    question = {"data": brute.table(0, 14), "sizes": [4, 7], "top": 3, "time_limit": None} | asked
    plain = best_subsets(**question)
    tune(swap_first_above=0)
    slice_length(1e4)
    seeded = best_subsets(**question)
    assert swaps
    assert [seeded.top(size) for size in (4, 7)] == [plain.top(size) for size in (4, 7)]
