"""Offsets, trials, ridges, remote cells and huge counts: the loss, its bound and the search."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy

import toolkit
from toolkit.subsets.losses import deviance
from toolkit.subsets.losses.fit import fit
from toolkit.subsets.problem.arguments import pose

P = 5
SUBSETS = [subset for size in range(1, P + 1) for subset in combinations(range(P), size)]


@cache
def case(family, ridge, seed):
    """Arguments, and each subset's loss as a general optimiser finds it from the definition."""
    rng = np.random.default_rng(seed)
    n = 40
    x = rng.normal(size=(n, P)) + rng.normal(size=(n, 1))
    if ridge:
        x[:, 3] = x[:, 1]
    offset = rng.normal(size=n) - 1
    weights = rng.integers(1, 4, n)
    intercept = seed % 2 == 0
    trials = rng.integers(1, 6, n) if family == "binomial" else np.ones(n)
    predictor = offset + x[:, 0] - x[:, 1] / 2
    if family == "binomial":
        y = rng.binomial(trials, expit(predictor))
    else:
        y = rng.poisson(np.exp(predictor))
    centred = x - intercept * np.average(x, axis=0, weights=weights * trials)
    unit = centred / np.sqrt(weights * trials @ centred**2)

    def means(b, subset):
        eta = offset + intercept * b[0] + unit[:, subset] @ b[1:]
        return trials * expit(eta) if family == "binomial" else np.exp(eta)

    def objective(b, subset, price):
        m = means(b, subset)
        other = xlogy(trials - y, (trials - y) / (trials - m)) if family == "binomial" else m - y
        return 2 * weights @ (xlogy(y, y / m) + other) + price * b[1:] @ b[1:]

    null = minimize(objective, [0.0], ([], 0))
    m = means(null.x, []) / trials
    variance = np.average(m * (1 - m) if family == "binomial" else m, weights=weights * trials)
    losses = {
        s: minimize(objective, np.zeros(len(s) + 1), (list(s), ridge * variance)).fun / null.fun
        for s in SUBSETS
    }
    arguments = {"data": x * 10.0 ** rng.integers(-9, 9, P), "target": y, "family": family}
    arguments |= {"offset": offset, "sample_weight": weights, "intercept": intercept}
    arguments |= {"ridge": ridge, "trials": trials if family == "binomial" else None}
    return arguments, losses


CASES = [
    (family, ridge, seed)
    for family in ("binomial", "poisson")
    for seed, ridge in enumerate([0, 0, 1e-3, 0.3, 50])
]


@pytest.mark.compiled
@pytest.mark.parametrize(("family", "ridge", "seed"), CASES)
def test_both_fits_reach_the_least_objective_and_the_bound_is_just_below(family, ridge, seed):
    arguments, losses = case(family, ridge, seed)
    space = pose(**arguments).space(1)
    for subset, expected in losses.items():
        loss = deviance.loss(space, subset)
        assert loss == pytest.approx(expected, abs=1e-6)
        assert deviance.plain_loss(space, subset) == pytest.approx(loss, abs=1e-12)
        (floor,) = deviance.superset_bound(space, [], list(subset), np.zeros(1))
        assert loss - 0.2 / space.data.null_deviance < floor <= loss


@pytest.mark.parametrize(("family", "ridge", "seed"), CASES)
def test_the_search_ranks_them(family, ridge, seed):
    arguments, losses = case(family, ridge, seed)
    found = toolkit.best_subsets(sizes=[2, 4], top=3, **arguments)
    assert found.proven
    for size in found.sizes:
        best = sorted(loss for subset, loss in losses.items() if len(subset) == size)[:3]
        assert [1 - subset.value for subset in found.top(size)] == pytest.approx(best, abs=1e-6)


def with_remote_row(family, far, columns=(0,), side=1):
    """The row is fitted perfectly if `side` is 1, and forces the slope to 0 if it is -1."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    predictor = 2 * x[:, 0] + x[:, 1]
    if family == "binomial":
        y = 1.0 * (rng.random(200) < expit(predictor))
    else:
        y = 1.0 * rng.poisson(np.exp(-predictor / 2))
    row = int(np.argmax(y == (family == "binomial")))
    x[row, list(columns)] = side * far
    return x, y, np.arange(200) != row


@pytest.mark.compiled
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("far", [1e5, 999_999_999, 9_999_999_999, 1e20, 9.97e36, 1e99])
@pytest.mark.parametrize("side", [1, -1])
def test_a_remote_cell_costs_a_fit_its_row_or_its_column_and_no_more(family, far, side):
    x, y, rest = with_remote_row(family, far, side=side)
    kept = [0, 1] if side == 1 else [1]
    expected = fit(x[rest][:, kept], y[rest], np.ones(199), family, True)
    tolerance = 1e-9 if side == 1 else 1e-9 + 1e5 / far
    found = fit(x[:, :2], y, np.ones(200), family, True)
    assert found.deviance == pytest.approx(expected.deviance, abs=tolerance)
    assert found.separating == ()
    assert found.std_errors[-1] == pytest.approx(expected.std_errors[-1], rel=1e-3)
    space = pose(x, target=y, family=family).space(1)
    loss = deviance.loss(space, (0, 1))
    assert loss * found.null_deviance == pytest.approx(found.deviance, abs=1e-8)
    assert deviance.superset_bound(space, [], [0, 1], np.zeros(1))[0] <= loss


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("far", [999_999_999, 9_999_999_999])
@pytest.mark.parametrize("columns", [(0,), (0, 1), (0, 1, 2)])
def test_a_remote_row_changes_no_choice(far, columns):
    x, y, rest = with_remote_row("binomial", far, columns)
    model = toolkit.best_model(x, target=y, family="binomial")
    clean = toolkit.best_model(x[rest], target=y[rest], family="binomial")
    assert (model.indices, model.proven) == ((0, 1), True)
    assert model.bic == pytest.approx(clean.bic + 3 * np.log(200 / 199))
    assert model.summary().to_numpy() == pytest.approx(clean.summary().to_numpy(), rel=1e-5)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("level", [1e9, 1e13, 1e15])
def test_huge_counts_hide_no_term(level, batched, tune):
    """Column 1 gains about 50 of a null deviance that is some 1e15."""
    tune(batched=batched)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    means = level * np.exp(x[:, 0] + 0.4 * x[:, 1] / level**0.5)
    y = np.round(means + np.sqrt(means) * rng.normal(size=200))
    model = toolkit.best_model(x, target=y, family="poisson")
    assert (model.indices, model.proven) == ((0, 1), True)
    assert toolkit.best_subsets(x, [1, 2], target=y, family="poisson").best.indices == (0, 1)
    fitted = model.predict(x)  # at such counts the Poisson density is the normal one
    misfit = np.sum((y - fitted) ** 2 / fitted + np.log(2 * np.pi * fitted))
    assert model.bic == pytest.approx(misfit + 3 * np.log(200), abs=0.01)


def test_a_deviance_too_large_to_compare_claims_no_proof(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    y = np.round(1e13 * np.exp(x[:, 0] + rng.normal(size=200)))
    with pytest.warns(UserWarning, match="not proven.*rounding"):
        toolkit.best_model(x, target=y, family="poisson").save(tmp_path / "model.json")
    model = toolkit.load(tmp_path / "model.json")
    assert not model.proven
    assert f"lower, by at most the gap, {model.gap:.3g}" in repr(model)
