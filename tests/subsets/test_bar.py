"""The bar of a search: the time used of the limit, the share that is settled, and the gap."""

import re

import pytest

from tests.subsets import brute
from toolkit import best_model, best_subsets, datasets
from toolkit.subsets.running.clock import Bar, Clock

pytestmark = pytest.mark.filterwarnings("ignore:The search reached")

X = brute.table(0, 12)


def last_line(capsys):
    return capsys.readouterr().err.split("\r")[-1]


def test_it_ends_on_the_state_of_the_result(slice_length, capsys):
    best_subsets(X, 3, progress=True)
    assert re.match(r"subsets: [\d.]+ s of 60 s, 100.00% settled, gap 0 \|", last_line(capsys))
    slice_length(5000)
    found = best_subsets(X, 6, progress=True, time_limit=0)
    share, gap = map(float, re.search(r"([\d.]+)% settled, gap (\S+)", last_line(capsys)).groups())
    left = sum(node.count(6) for node in found._record.open)
    assert share == pytest.approx(100 * (1 - left / 924), abs=0.01)
    assert gap == pytest.approx(found[6].bound - found[6].value, rel=0.01)
    best_subsets(X, 6, progress=False)
    assert last_line(capsys) == ""


def test_a_heuristic_counts_its_jobs(capsys):
    best_subsets(X, 3, method="forward", progress=True, time_limit=None)
    assert re.match(r"forward: [\d.]+ s, 2 of 2 jobs", last_line(capsys))


@pytest.mark.compiled
def test_the_gap_of_a_model_is_that_of_its_bic(capsys):
    x, y = datasets.load("sonar")
    model = best_model(x, target=y, time_limit=0, progress=True)
    assert model.gap > 0
    assert f"gap {model.gap:.3g} |" in last_line(capsys)


@pytest.mark.parametrize(("elapsed", "shown"), [(-9, False), (30, True)])
def test_by_default_it_appears_after_a_second_and_fills_with_time(
    elapsed, shown, monkeypatch, capsys
):
    monkeypatch.delenv("TOOLKIT_QUIET")
    clock = Clock(60)
    clock.start -= elapsed
    bar = Bar("subsets", clock, None, lambda: (0.0, "nothing settled"))
    bar.update()
    line = last_line(capsys)
    bar.close()
    assert (
        bool(re.match(r"subsets: 3\d.\d s of 60 s, nothing settled \|[█#]+.? +\|", line)) == shown
    )
