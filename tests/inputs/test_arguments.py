import os
from decimal import Decimal

import numpy as np
import pytest

from toolkit.inputs import choice, flag, number, whole, worker_count


def test_numpy_scalars_become_plain_values():
    values = whole(np.uint8(3), "n", 1, 3), number(np.float32(0.5), "x", 0, 1), flag(np.True_, "f")
    assert [(v, type(v)) for v in values] == [(3, int), (0.5, float), (True, bool)]


@pytest.mark.parametrize(
    "value", [0, 4, 2.5, True, "2", None, np.nan, [2], pytest.param(10**400, id="vast")]
)
def test_whole_refuses(value):
    with pytest.raises(ValueError, match="top must be a whole number from 1 to 3"):
        whole(value, "top", 1, 3)


@pytest.mark.parametrize(
    "value", [-1, np.nan, True, "2", None, 1j, pytest.param(10**400, id="vast")]
)
def test_number_refuses(value):
    with pytest.raises(ValueError, match="time_limit must be a number of at least 0"):
        number(value, "time_limit", 0)


def test_choice_and_flag_refuse():
    with pytest.raises(ValueError, match="'rm', 'rv', not 'RV'. Did you mean 'rv'"):
        choice("RV", "criterion", ["rm", "rv"])
    with pytest.raises(ValueError, match="True or False"):
        flag("False", "scale")


def test_workers_default_to_the_cores_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5, 6}, raising=False)
    assert (worker_count(None), worker_count(7)) == (3, 7)
    with pytest.raises(ValueError, match="workers=None"):
        worker_count(-1)


WORDS = ["variance", "kaiser", "broken_stick", "mean", "raise", "rm", "ridge", "greedy"]


@pytest.mark.parametrize("word", ["parallel", "median", "pairwise", "rmse", "r2", "lasso", "", "x"])
def test_another_word_gets_the_choices_alone(word):
    with pytest.raises(ValueError, match=f"'greedy', not '{word}'.$"):
        choice(word, "rule", WORDS)


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("mr", "rm"),
        ("maen", "mean"),
        ("men", "mean"),
        ("Broken stick", "broken_stick"),
        ("varaince", "variance"),
        ("gready", "greedy"),
    ],
)
def test_a_slip_of_the_keys_gets_a_suggestion(word, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        choice(word, "rule", WORDS)


def test_a_decimal_is_a_number():
    assert number(Decimal("0.3"), "budget", 0) == 0.3
    with pytest.raises(ValueError, match="budget must be a number"):
        number(Decimal("NaN"), "budget", 0)
