"""A model that is chosen on some rows and fitted on the others."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import toolkit
from toolkit import best_model

WAGES = toolkit.datasets.table("wages")


@pytest.mark.parametrize("family", [None, "binomial"])
def test_the_other_rows_choose_and_the_held_out_ones_fit(family, tmp_path):
    frame = WAGES.assign(union=(WAGES.union == "yes") * 1)
    left = "union" if family else "wage"
    options = {"formula": f"{left} ~ . - occupation - sector", "family": family, "by": "aic"}
    model = best_model(frame, holdout=0.4, seed=3, **options)
    held = frame.iloc[list(model.holdout_rows)]
    assert len(held) == round(0.4 * len(frame))
    assert model.terms == best_model(frame.drop(held.index), **options).terms
    assert model.holdout_rows != best_model(frame, holdout=0.4, seed=4, **options).holdout_rows
    formula = f"{left} ~ {' + '.join(model.terms)}"
    theirs = (
        smf.glm(formula, held, family=sm.families.Binomial()) if family else smf.ols(formula, held)
    ).fit()
    model.save(tmp_path / "model.json")
    for ours in model, toolkit.load(tmp_path / "model.json"):
        table = ours.summary()
        assert np.sort(table.p_value) == pytest.approx(np.sort(theirs.pvalues), rel=1e-3, abs=1e-6)
        assert ours.aic == pytest.approx(theirs.aic + 2 * (family is None))
        assert ours.predict(frame) == pytest.approx(theirs.predict(frame).to_numpy(), abs=1e-7)
        assert "valid after the selection" in repr(table)
        assert "n = 214" in repr(ours)


@pytest.mark.compiled
def test_tests_and_intervals_cover_after_a_selection_from_noise():
    rng = np.random.default_rng(0)
    slopes = []
    predictions = []
    for seed in range(150):
        x = rng.normal(size=(90, 10))
        y = rng.normal(size=90)
        model = best_model(x[:60], target=y[:60], by=1, holdout=0.5, seed=seed)
        table = model.summary(level=0.9)
        slopes += list((table.lower < 0) & (table.upper > 0))
        intervals = model.predict_interval(x[60:], level=0.9)
        predictions += list((intervals.lower < y[60:]) & (y[60:] < intervals.upper))
    assert np.mean(slopes) == pytest.approx(0.9, abs=0.03)
    assert np.mean(predictions) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("family", [None, "poisson"])
def test_a_level_that_the_held_out_rows_lack_has_no_estimate(family, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": ["a", "b"] * 30, "x": rng.normal(size=60)})
    frame["y"] = rng.poisson(np.exp(2 + frame.x / 2))
    options = {"formula": "y ~ .", "include": ["shop"], "family": family, "holdout": 0.5}
    chooser = min(set(range(60)) - set(best_model(frame, **options).holdout_rows))
    frame.loc[chooser, "shop"] = "rare"
    with pytest.warns(UserWarning, match=r"cannot estimate 'shop\[T.rare\]'"):
        best_model(frame, **options).save(tmp_path / "model.json")
    model = toolkit.load(tmp_path / "model.json")
    assert model.summary().std_error.isna().tolist() == [False, False, True, False]
    assert model.predict_interval(frame).notna().all(axis=None)


def test_a_table_of_counts_is_split_copy_by_copy():
    table = pd.DataFrame({"exposed": [0, 0, 1, 1], "ill": [0, 1, 0, 1]})
    counts = [900, 100, 700, 300]
    model = best_model(table, target="ill", family="binomial", sample_weight=counts, holdout=0.5)
    lower, upper = model.summary().loc["exposed", ["lower", "upper"]]
    assert 0 < lower < np.log(300 / 700 * 9) < upper


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": 1}, "holdout is the share"),
        ({"holdout": 0}, "holdout is the share"),
        ({"holdout": 0.001}, "leaves 533 rows to choose a model and 1 to fit"),
        ({"ridge": 0.1}, "ridge belongs to by='cv'"),
        ({"folds": 5}, "belong to by='cv'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        best_model(WAGES, formula="wage ~ .", **options)
