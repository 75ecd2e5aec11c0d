"""A subset's fits, against statsmodels and plain least squares."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import toolkit
from toolkit import best_subsets, datasets

SWISS = datasets.load("swiss")[0]
X, Y = SWISS.iloc[:, 1:], SWISS.Fertility
COPIES = np.arange(47) % 4
RELATIVE = np.random.default_rng(0).uniform(0.2, 3, 47)


def design(frame, intercept=True):
    return sm.add_constant(frame, has_constant="add") if intercept else frame


def assert_same_table(subset, fit, rtol=1e-8):
    expected = np.transpose(
        [fit.params, fit.bse, fit.tvalues, fit.pvalues, *np.transpose(np.asarray(fit.conf_int()))]
    )
    assert_allclose(subset.summary(), expected, rtol=rtol)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, COPIES, RELATIVE], ids=["none", "copies", "relative"])
def test_least_squares_agrees_with_statsmodels(weights, intercept):
    found = best_subsets(
        X, 3, criterion="r2", target=Y, top=3, sample_weight=weights, intercept=intercept
    )
    rows = np.repeat(range(47), COPIES) if weights is COPIES else np.arange(47)
    w = RELATIVE if weights is RELATIVE else 1.0
    full = sm.WLS(Y.iloc[rows], design(X.iloc[rows], intercept), w).fit()
    for subset in found.top(3):
        x = design(X[list(subset.columns)], intercept)
        fit = sm.WLS(Y.iloc[rows], x.iloc[rows], w).fit()
        assert_same_table(subset, fit)
        assert_allclose([subset.value, subset.adjusted_r2], [fit.rsquared, fit.rsquared_adj])
        # statsmodels does not count the variance as a parameter, and R and we do.
        assert_allclose([subset.aic, subset.bic], [fit.aic + 2, fit.bic + np.log(len(rows))])
        assert subset.cp == pytest.approx(fit.ssr / full.scale - len(rows) + 2 * x.shape[1])
        assert_allclose(subset.predict(X), fit.predict(x))
        assert subset.intercept == pytest.approx(fit.params.get("const", 0))


@pytest.mark.compiled
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, COPIES, RELATIVE], ids=["none", "copies", "relative"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_maximum_likelihood_agrees_with_statsmodels(family, weights, intercept, tmp_path):
    y = (Y > 70).astype(int) if family == "binomial" else (Y / 10).round()
    options = {"family": family, "sample_weight": weights, "intercept": intercept}
    found = best_subsets(X, 2, criterion="deviance", target=y, top=2, **options)
    found.save(tmp_path / "found.json")
    w = (
        np.ones(47)
        if weights is None
        else weights / (RELATIVE.mean() if weights is RELATIVE else 1)
    )
    for subset in found.top(2) + toolkit.load(tmp_path / "found.json").top(2):
        x = design(X[list(subset.columns)], intercept)
        fit = sm.GLM(y, x, getattr(sm.families, family.title())(), freq_weights=w).fit(tol=1e-13)
        assert_same_table(subset, fit, 1e-5)
        assert_allclose([subset.aic, subset.bic], [fit.aic, fit.bic_llf])
        assert_allclose(subset.predict(X), fit.predict(x), rtol=1e-6)
        assert not hasattr(subset, "cp")
        if intercept:
            assert subset.value == pytest.approx(1 - fit.deviance / fit.null_deviance)


@pytest.mark.compiled
@pytest.mark.parametrize("order", [1, -1])
def test_the_later_class_is_the_one_whose_probability_is_predicted(order):
    x, high = X[::order], Y[::order] > 70
    expected = best_subsets(x, 1, criterion="deviance", target=high * 1)[1].predict(x)
    ordered = pd.Categorical(np.where(high, "high", "low"), ["low", "high"])
    for target, event in (high, True), (np.where(high, "y", "n"), "y"), (ordered, "high"):
        subset = best_subsets(x, 1, criterion="deviance", target=target)[1]
        assert subset.targets == (event,)
        assert_allclose(subset.predict(x), expected)
    assert_allclose(
        best_subsets(x, 1, criterion="deviance", target=high + 1)[1].predict(x), expected
    )


@pytest.mark.parametrize("order", [1, -1])
def test_least_squares_takes_true_as_1_whichever_comes_first(order):
    x, high = X[::order], Y[::order] > 75
    ours, numbers = (best_subsets(x, 2, criterion="r2", target=y)[2] for y in (high, high * 1))
    assert_allclose(ours.predict(x), numbers.predict(x))


@pytest.mark.compiled
def test_separation_is_named_and_leaves_no_nan():
    with pytest.warns(UserWarning, match="Separation: column 'Education'"):
        subset = best_subsets(X, 1, criterion="deviance", target=X.Education > 10)[1]
    assert_allclose(subset.predict(X), X.Education > 10, atol=1e-6)


def test_the_summary_says_what_it_assumes():
    table = best_subsets(X, 2, criterion="r2", target=Y)[2].summary()
    assert list(table) == ["estimate", "std_error", "statistic", "p_value", "lower", "upper"]
    for text in repr(table.round(2)), table._repr_html_(), table.attrs["note"]:
        assert "fixed beforehand" in text


@pytest.mark.parametrize("criterion", ["rm", "det", "gcd"])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_column_is_rebuilt_by_least_squares(criterion, intercept):
    options = {"criterion": criterion, "sample_weight": RELATIVE, "intercept": intercept}
    subset = best_subsets(SWISS, 2, top=3, **options).top(2)[2]
    x = design(SWISS[list(subset.columns)], intercept)
    fits = {name: sm.WLS(column, x, RELATIVE).fit() for name, column in SWISS.items()}
    rebuilt = subset.reconstruct(SWISS[list(subset.columns[::-1])])
    pd.testing.assert_frame_equal(
        rebuilt, pd.DataFrame({k: f.fittedvalues for k, f in fits.items()})
    )
    r2 = pd.Series({name: fit.rsquared for name, fit in fits.items()}, name="r2")
    pd.testing.assert_series_equal(subset.explained, r2)
    assert subset.dropped_r2 == pytest.approx(r2.drop(list(subset.columns)).mean())


def test_explained_on_other_rows_scores_the_reconstruction():
    old, new, weights = SWISS[:30], SWISS[30:].mask(np.eye(17, 6, dtype=bool)), RELATIVE[30:, None]
    subset = best_subsets(old, 2, missing="pairwise")[2]
    assert_allclose(subset.explained_on(old), subset.explained)
    missed, total = (
        (weights * (new - x) ** 2).sum() for x in (subset.reconstruct(new), old.mean())
    )
    assert_allclose(subset.explained_on(new, weights), 1 - missed / total)
    subset = best_subsets(SWISS, 2, formula="Fertility ~ Catholic * Education")[2]
    assert_allclose(subset.explained_on(SWISS), subset.explained.drop("Fertility"))


def test_constants_and_a_numeric_target_are_rebuilt_and_labels_are_not():
    with pytest.warns(UserWarning, match="constant"):
        subset = best_subsets(SWISS.assign(year=1888), 2, criterion="r2", target="Fertility")[2]
    rebuilt = subset.reconstruct(SWISS)
    assert_allclose(rebuilt.Fertility, subset.predict(SWISS))
    assert (rebuilt.year == 1888).all()
    assert np.isnan(subset.explained["year"])
    assert np.isfinite(subset.dropped_r2)
    iris = datasets.table("iris")
    subset = best_subsets(iris, 2, criterion="wilks", target="Species")[2]
    assert list(subset.reconstruct(iris)) == list(iris)[:4]


def test_the_wald_criterion_rebuilds_from_the_data_not_from_its_weighted_rows():
    subset = best_subsets(X, 2, criterion="wald", target=Y > 70)[2]
    same = best_subsets(X, 2, include=subset.columns)[2]
    assert_allclose(subset.reconstruct(X), same.reconstruct(X))


def test_new_rows_come_in_any_form_and_need_only_the_chosen_columns():
    subset = best_subsets(SWISS, 2, criterion="r2", target="Fertility")[2]
    row, expected = SWISS.iloc[3][list(subset.columns)], subset.predict(SWISS)[3:4]
    whole = SWISS.to_numpy()[3:4]
    for new in row, row.to_dict(), [row.to_dict()], row.tolist(), whole, whole[:, 1:]:
        assert_allclose(subset.predict(new), expected)
    with pytest.raises(ValueError, match="no column 'Catholic'"):
        subset.predict({"Education": 3})
    with pytest.raises(ValueError, match="missing values.*'Catholic'"):
        subset.reconstruct({"Education": 3, "Catholic": None})
    with pytest.raises(ValueError, match="use reconstruct"):
        best_subsets(SWISS, 2)[2].predict(SWISS)


def test_a_matrix_needs_the_means_to_rebuild():
    ours, from_data = (
        best_subsets(cov=SWISS.cov(), sizes=2, scale=True)[2],
        best_subsets(SWISS, 2)[2],
    )
    assert_allclose(ours.explained, from_data.explained)
    assert_allclose(ours.reconstruct(SWISS, means=SWISS.mean()), from_data.reconstruct(SWISS))
    with pytest.raises(ValueError, match="means="):
        ours.reconstruct(SWISS)
    with pytest.raises(ValueError, match="means is for"):
        from_data.reconstruct(SWISS, means=0)


def test_after_pairwise_gaps_a_row_is_rebuilt_from_what_it_has():
    subset = best_subsets(SWISS, 2, missing="pairwise")[2]
    first, second = subset.columns
    alone = best_subsets(SWISS, 1, include=first)[1]
    rebuilt = subset.reconstruct(SWISS.assign(**{second: SWISS[second].where(COPIES > 0)}))
    assert_allclose(rebuilt[COPIES == 0], alone.reconstruct(SWISS[COPIES == 0]))
    assert_allclose(rebuilt[COPIES > 0], subset.reconstruct(SWISS[COPIES > 0]))
    with pytest.warns(UserWarning, match="get the means"):
        assert_allclose(subset.reconstruct({first: None, second: None}).iloc[0], SWISS.mean())


def test_several_targets_have_their_mean_r2_and_a_fit_each():
    targets = ["Fertility", "Catholic"]
    subset = best_subsets(SWISS, 2, criterion="r2", target=targets)[2]
    x = design(SWISS[list(subset.columns)])
    fits = [sm.OLS(SWISS[name], x).fit() for name in targets]
    assert subset.value == pytest.approx(np.mean([fit.rsquared for fit in fits]))
    assert_allclose(subset.predict(SWISS).T, [fit.fittedvalues for fit in fits])
    assert_allclose(subset.summary().loc["Catholic"].std_error, fits[1].bse)
    assert_allclose(subset.coefficients["Catholic"], fits[1].params[1:])
    assert not hasattr(subset, "bic")


@pytest.mark.parametrize("kind", ["a sum", "repeated rows"])
def test_cp_is_nan_when_the_full_model_fits_exactly(kind):
    x, y = (X, X.sum(axis=1) + 1e4) if kind == "a sum" else (pd.concat([X[:6]] * 3), [*Y[:6]] * 3)
    assert best_subsets(x, criterion="r2", target=y).to_frame().cp.isna().all()


def test_an_exact_fit_has_no_bic_made_of_rounding():
    bic = best_subsets(X, criterion="r2", target=X.iloc[:, :2].sum(axis=1)).to_frame().bic
    assert np.isfinite(bic[0])
    assert (bic[1:] == -np.inf).all()


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_no_fit_depends_on_units(unit):
    units = np.array([unit, 1, 1e-9, 1e9, unit])
    plain = best_subsets(X, 4, criterion="r2", target=Y, sample_weight=RELATIVE)[4]
    scaled = best_subsets(
        X * units, 4, criterion="r2", target=Y * unit, sample_weight=RELATIVE * unit**0.5
    )[4]
    assert_allclose(scaled.predict(X * units) / unit, plain.predict(X))
    assert_allclose(scaled.reconstruct(X * units) / units, plain.reconstruct(X))
    assert_allclose(scaled.summary().p_value, plain.summary().p_value)
    assert scaled.bic - 94 * np.log(unit) == pytest.approx(plain.bic)


def test_a_result_holds_no_rows_and_does_not_follow_later_changes():
    x = np.random.default_rng(0).normal(size=(5000, 4))
    subset, new = best_subsets(x, 2, criterion="r2", target=0)[2], x[:3].copy()
    expected = best_subsets(x, 2, criterion="r2", target=0)[2].predict(new)
    x[:] = 0
    assert len(pickle.dumps(subset)) < 5000
    assert_allclose(pickle.loads(pickle.dumps(subset)).predict(new), expected)


def test_a_budget_asks_for_the_best_of_all_the_sizes_that_fit():
    costs = dict(zip(SWISS, [1, 1, 9, 4, 2, 3], strict=True))
    found = best_subsets(SWISS, costs=costs, budget=7)
    assert found.sizes == (1, 2, 3, 4)
    assert found.best == max(found, key=lambda subset: subset.value)
    assert found.best.cost == sum(costs[name] for name in found.best.columns) <= 7
    found = best_subsets(SWISS, [2, 5], costs=costs, budget=7)
    assert (found.sizes, found.infeasible) == ((2,), (5,))
    assert "no allowed subset of size 5" in repr(found)
    with pytest.raises(KeyError, match="has no allowed subset"):
        found[5]


def test_a_group_counts_once_and_a_dependent_member_gets_no_slope():
    data = SWISS.assign(both=SWISS.Education + SWISS.Catholic)
    groups = {"trio": ["Education", "Catholic", "both"]}
    with pytest.warns(UserWarning, match="linearly dependent"):
        subset = best_subsets(data, 1, criterion="r2", target="Fertility", groups=groups)[1]
    assert (subset.size, subset.terms, subset.columns) == (1, ("trio",), tuple(groups["trio"]))
    fit = sm.OLS(Y, design(SWISS[["Education", "Catholic"]])).fit()
    assert_allclose(subset.coefficients, [*fit.params[1:], 0])
    assert_allclose(subset.predict(data[list(subset.columns)].to_numpy()), fit.fittedvalues)
    assert subset.summary().std_error.isna().tolist() == [False, False, False, True]
