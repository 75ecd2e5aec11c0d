"""Ctrl-C at any moment, and the time that a limit has to cover."""

import signal
import sys
import threading
from functools import partial
from time import perf_counter, sleep

import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import toolkit
from tests.subsets import brute
from toolkit.estimators import PrincipalVariables
from toolkit.subsets.exact import slices
from toolkit.subsets.results import report
from toolkit.subsets.running import clock, driver
from toolkit.subsets.running.clock import Clock

X = brute.table(0, 9)
CALLS = {
    "exact": partial(toolkit.best_subsets, X, [2, 4], top=3, workers=2),
    "swap": partial(toolkit.best_subsets, X, [2, 4], method="swap", workers=2),
    "forward": partial(toolkit.best_subsets, X, [2, 4], method="forward"),
    "model": partial(toolkit.best_model, X, target=0),
}

ctrl_c = partial(signal.raise_signal, signal.SIGINT)


def pressing_before(function):
    return lambda *arguments, **options: ctrl_c() or function(*arguments, **options)


def pressed_at(moments, call):
    """The call's result, with Ctrl-C at some of its steps under the clock; and how many it had."""
    steps = 0

    def step(frame, event, _):
        nonlocal steps
        ours = event == "call" and frame.f_globals.get("__name__", "").startswith("toolkit")
        if ours and signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            steps += 1
            if steps in moments:
                ctrl_c()

    sys.setprofile(step)
    try:
        return call(), steps
    finally:
        sys.setprofile(None)


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["exact", "swap", "model"])
def test_ctrl_c_twice_at_any_step_leaves_a_sound_result(name, slice_length, tune):
    tune(double_press=0)
    slice_length(3000)
    whole = CALLS[name]()
    steps = pressed_at((), CALLS[name])[1]
    for moment in range(steps // 10, steps * 2 // 3, steps // 20):
        slice_length(3000)
        with pytest.warns(UserWarning, match="was interrupted") as caught:
            found = pressed_at((moment, moment + 7), CALLS[name])[0]
        assert len(caught) == 1
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if name == "model":
            assert found.bic - found.gap - 1e-9 <= whole.bic <= found.bic + 1e-9
            assert CALLS[name](resume=found).indices == whole.indices
            continue
        assert found.interrupted
        for best in whole:
            assert found[best.size].value - 1e-12 <= best.value <= found[best.size].bound + 1e-12
        assert name == "swap" or CALLS[name](resume=found)[4].indices == whole[4].indices


@pytest.mark.parametrize("name", ["exact", "forward"])
def test_ctrl_c_while_the_result_is_built_keeps_all_of_it(name, monkeypatch):
    whole = CALLS[name]()
    monkeypatch.setattr(report, "record_of", pressing_before(report.record_of))
    with pytest.warns(UserWarning, match="interrupted as it ended"):
        found = CALLS[name]()
    assert found.interrupted
    assert [best.indices for best in found] == [best.indices for best in whole]


@pytest.mark.parametrize("name", ["exact", "forward"])
def test_so_does_a_keyboard_interrupt_that_no_signal_raised(name, monkeypatch):
    def once(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(report, "record_of", once)
    with pytest.warns(UserWarning, match="interrupted as it ended"):
        assert CALLS[name]().interrupted


def test_ctrl_c_before_there_is_anything_to_keep_is_raised(monkeypatch):
    driver.LOADED.clear()
    monkeypatch.setattr(slices, "run", pressing_before(slices.run))
    with pytest.raises(KeyboardInterrupt):
        CALLS["exact"]()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.filterwarnings("ignore:The search was interrupted")
def test_ctrl_c_in_a_selector_stops_cross_validation(monkeypatch):
    pipeline = make_pipeline(PrincipalVariables(2), LinearRegression())
    monkeypatch.setattr(report, "record_of", pressing_before(report.record_of))
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(pipeline, X[:, 1:], X[:, 0])


def test_a_second_press_just_after_the_end_belongs_to_the_first(monkeypatch):
    monkeypatch.setattr(clock, "sleep", lambda seconds: waits.append(seconds) or ctrl_c())
    waits, timed = [], Clock()
    with timed.listening():
        ctrl_c()
    assert (len(waits), timed.cause(finished=True)) == (1, "interrupt")


def test_a_user_who_insists_is_obeyed(tune):
    tune(insisting_after=-1)
    with Clock().listening():
        ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()


def test_another_handler_still_runs_and_is_put_back():
    presses, timed = [], Clock()
    usual = signal.signal(signal.SIGINT, handler := lambda *_: presses.append(1))
    try:
        with timed.listening():
            ctrl_c()
        assert (presses, timed.interrupted, signal.getsignal(signal.SIGINT)) == ([1], 0, handler)
    finally:
        signal.signal(signal.SIGINT, usual)


def test_a_search_runs_outside_the_main_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(CALLS["exact"]()))
    thread.start()
    thread.join()
    assert found[0].proven


def test_a_paused_clock_counts_no_time():
    timed = Clock(60)
    with timed.paused():
        sleep(0.02)
        resumed = perf_counter()
    assert timed.elapsed < perf_counter() - resumed + 0.015


@pytest.mark.parametrize("saving", [False, True])
def test_the_search_leaves_time_for_its_result(saving, slice_length, tune, tmp_path):
    slice_length(3000)
    tune(**{"saving" if saving else "reporting": 3600})
    with pytest.warns(UserWarning, match="time limit"):
        found = CALLS["exact"](time_limit=3600, checkpoint=tmp_path / "s" if saving else None)
    assert not found.proven
