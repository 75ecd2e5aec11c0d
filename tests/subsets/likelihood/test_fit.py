"""The maximum-likelihood fit, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

import toolkit
from toolkit.subsets.losses.fit import fit, mean, warn_separated

FAMILIES = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}


def sample(family, n=120, p=4, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    means = mean(0.3 + x @ rng.normal(size=p) / 2, family)
    y = rng.random(n) < means if family == "binomial" else rng.poisson(means)
    return x + 0.5, y.astype(float), rng.integers(1, 4, n).astype(float)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_it_agrees_with_statsmodels(family, intercept, weighted):
    x, y, weights = sample(family)
    weights = weights if weighted else np.ones(len(y))
    design = sm.add_constant(x) if intercept else x
    theirs = sm.GLM(y, design, FAMILIES[family](), freq_weights=weights).fit(tol=1e-13)
    ours = fit(x, y, weights, family, intercept)
    assert ours.coefficients == pytest.approx(theirs.params, rel=1e-8)
    assert ours.std_errors == pytest.approx(theirs.bse, rel=1e-6)
    assert ours.deviance == pytest.approx(theirs.deviance)
    assert ours.separating == ()
    if intercept:
        assert ours.null_deviance == pytest.approx(theirs.null_deviance)


@pytest.mark.parametrize("family", FAMILIES)
def test_units_change_only_the_coefficients(family):
    (x, y, weights), units = sample(family), np.array([1e-170, 1, 1e170, 3])
    plain, scaled = (fit(x * u, y, weights, family, True) for u in (1, units))
    assert scaled.deviance == pytest.approx(plain.deviance, rel=1e-12)
    assert scaled.std_errors[1:] * units == pytest.approx(plain.std_errors[1:])


@pytest.mark.parametrize("intercept", [True, False])
def test_the_model_without_columns_is_the_null_model(intercept):
    x, y, weights = sample("poisson")
    empty = fit(x[:, :0], y, weights, "poisson", intercept)
    assert empty.deviance == pytest.approx(empty.null_deviance)
    assert len(empty.coefficients) == len(empty.std_errors) == intercept


@pytest.mark.parametrize("family", FAMILIES)
def test_a_rare_level_with_only_zeros_is_named_and_its_rows_drop_out(family):
    x, y, weights = sample(family)
    rare = (y == 0) & (np.arange(len(y)) < 30)
    found = fit(np.column_stack([x, rare]), y, weights, family, True)
    rest = fit(x[~rare], y[~rare], weights[~rare], family, True)
    assert found.separating == (4,)
    assert found.deviance == pytest.approx(rest.deviance, rel=1e-10)
    assert found.std_errors[:5] == pytest.approx(rest.std_errors, rel=1e-5)
    assert np.isfinite([found.coefficients, found.std_errors]).all()


def test_columns_that_separate_only_together_are_all_named():
    x, y = toolkit.datasets.load("wdbc")
    y = np.unique(y, return_inverse=True)[1].astype(float)
    found = fit(x.to_numpy(), y, np.ones(len(y)), "binomial", True)
    assert found.deviance < 1e-8
    assert len(found.separating) == 30
    assert np.isfinite([found.coefficients, found.std_errors]).all()
    with pytest.warns(UserWarning, match="'a', 'b' can separate the classes"):
        warn_separated(["a", "b"], "binomial")
