"""Forecasters who seldom or never meet get a blend that is about as good as their mean."""

import numpy as np
import pytest
from scipy.special import expit

import toolkit
from toolkit.blending.gaps.overlap import shortfalls, tying_rows, with_groups_linked
from toolkit.blending.methods.options import METHODS
from toolkit.blending.probabilities.methods import METHODS as POOLS

N = 60
ROW = np.arange(N)[:, None]
PRESENT = {
    "one after the other": np.arange(2) == ROW // 30,
    "a rota": np.arange(5) == ROW % 5,
    "two teams": np.arange(4) % 2 == ROW // 30,
    "four meetings": (np.arange(3) == ROW // 20) | (ROW < 4),
}


def panel(name, trend=False):
    """The truth, complete outputs, and the first N rows of those with gaps."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=N + 2000)
    if trend:
        truth[:N].sort()
    outputs = truth[:, None] + 0.5 * rng.normal(size=(len(truth), PRESENT[name].shape[1]))
    return truth, outputs, np.where(PRESENT[name], outputs[:N], np.nan)


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("name", PRESENT)
def test_regressors(name, trend):
    truth, outputs, gappy = panel(name, trend)
    y = truth + 0.3 * np.random.default_rng(1).normal(size=len(truth))
    of_mean = np.mean((outputs[N:].mean(axis=1) - y[N:]) ** 2)
    for method in METHODS:
        fit = toolkit.blend(gappy, y[:N], method=method, missing="fill", folds=3)
        assert np.mean((fit.predict(outputs[N:]) - y[N:]) ** 2) < 1.5 * of_mean, method


@pytest.mark.parametrize("name", PRESENT)
def test_classifiers(name):
    truth, outputs, gappy = panel(name)
    y = np.random.default_rng(1).random(len(truth)) < expit(2 * truth)
    losses = {
        method: toolkit.blend_probabilities(
            expit(2 * gappy), y[:N], method=method, missing="fill", folds=3
        ).log_loss(expit(2 * outputs[N:]), y[N:])
        for method in POOLS
    }
    assert max(losses.values()) < 1.15 * losses["mean"]
    assert max(losses["mixture"], losses["greedy"]) < 1.02 * losses["mean"]


def test_the_imaginary_rows_give_the_stated_penalty():
    rng = np.random.default_rng(0)
    lengths, correlations, weights = rng.random((3, 4))
    shares = shortfalls(panel("two teams")[2], np.ones(N)) / N
    assert shares[0].tolist() == [0, 20 / N, 0, 20 / N]
    u, errors = lengths * weights, 1 - correlations**2
    penalty = sum(
        shares[j, k] * (errors[j] + errors[k]) / 8 * (u[j] - u[k]) ** 2
        for j in range(4)
        for k in range(j)
    )
    imaginary = tying_rows(shares, lengths, correlations)
    assert np.sum((imaginary @ weights) ** 2) == pytest.approx(penalty)


def test_a_thin_panel_of_many_is_linked_although_no_pair_often_meets():
    rng = np.random.default_rng(0)
    outputs = np.where(rng.random((200, 40)).argsort(axis=1) < 4, 1.0, np.nan)
    assert with_groups_linked(outputs) is outputs
