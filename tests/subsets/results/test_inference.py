"""Offsets, trials, intervals and shrunken fits, against statsmodels and the definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import toolkit
from toolkit import best_model, best_subsets

SAVED = Path(__file__).parents[2] / "released" / "saved"
SWISS = toolkit.datasets.load("swiss")[0]
WAGES = toolkit.datasets.table("wages")


def claims(n=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)) + 2, columns=list("abcd"))
    frame["log_years"] = rng.normal(size=n)
    frame["tried"] = rng.integers(1, 30, n)
    predictor = frame.a / 2 - frame.c + frame.log_years
    frame["count"] = rng.poisson(np.exp(predictor + 2))
    frame["won"] = rng.binomial(frame.tried, 1 / (1 + np.exp(-predictor)))
    return frame


def reopened(result, tmp_path):
    result.save(tmp_path / "result.json")
    return toolkit.load(tmp_path / "result.json")


@pytest.mark.parametrize("way", ["names", "arrays", "formula"])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_offsets_and_trials_agree_with_statsmodels(family, way, tmp_path):
    frame, new = claims(), claims(5, seed=1)
    weights = np.arange(len(frame)) % 2 + 1
    target = "count" if family == "poisson" else "won"
    beside = {"offset": "log_years"} | ({"trials": "tried"} if family == "binomial" else {})
    data = frame[[*"abcd", target, *beside.values()]]
    options, offset = {"target": target} | beside, {}
    if way == "arrays":
        data = data.drop(columns=list(beside.values()))
        options |= {name: frame[column].to_numpy() for name, column in beside.items()}
        offset = {"offset": new.log_years}
    elif way == "formula":
        options = beside | {"formula": f"{target} ~ . + offset(log_years)", "offset": None}
    model = best_model(data, family=family, sample_weight=weights, sizes=2, **options)
    assert model.columns == ("a", "c")

    rows = frame.loc[frame.index.repeat(weights)]
    y = rows["count"] if family == "poisson" else np.column_stack([rows.won, rows.tried - rows.won])
    kind = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
    theirs = sm.GLM(y, sm.add_constant(rows[["a", "c"]]), kind, offset=rows.log_years).fit()
    predicted = theirs.get_prediction(sm.add_constant(new[["a", "c"]]), offset=new.log_years)
    expected = np.column_stack([predicted.predicted, predicted.conf_int(alpha=0.1)])
    for ours in model, reopened(model, tmp_path):
        table = ours.summary(level=0.9)
        assert table.estimate.to_numpy() == pytest.approx(theirs.params.to_numpy())
        assert table.std_error.to_numpy() == pytest.approx(theirs.bse.to_numpy(), rel=1e-4)
        assert table[["lower", "upper"]].to_numpy() == pytest.approx(
            theirs.conf_int(0.1).to_numpy(), rel=1e-4
        )
        assert (ours.bic, ours.aic) == pytest.approx((theirs.bic_llf, theirs.aic))
        assert ours.predict(new, **offset) == pytest.approx(expected[:, 0])
        intervals = ours.predict_interval(new, 0.9, **offset)
        assert intervals.to_numpy() == pytest.approx(expected, rel=1e-4)
        with pytest.raises(ValueError, match="offset"):
            ours.predict(new[["a", "c"]])


def test_the_same_count_in_every_row_is_a_rate_that_varies():
    frame = claims().assign(count=5, log_years=lambda f: -f.b)[[*"abc", "count", "log_years"]]
    model = best_model(frame, target="count", offset="log_years", family="poisson")
    assert model.coefficients.to_dict() == pytest.approx({"b": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": np.full(120, 2)}, r"successes out of trials, but is \d+ out of 2 in row"),
        ({"trials": np.full(120, 40.5)}, "trials must be whole"),
        ({"trials": np.full(120, 40), "family": "poisson"}, "trials belongs to the binomial"),
        ({"trials": np.full(120, 40), "criterion": "r2"}, "trials belongs to criterion="),
        ({"offset": "a"}, "offset belongs to criterion='deviance'.*subtract"),
        ({"ridge": -1}, "ridge must be a number from 0"),
        ({"ridge": np.inf}, "ridge must be a number from 0"),
        ({"ridge": np.nan}, "ridge must be a number from 0"),
        ({"ridge": 1, "criterion": "wilks"}, "'wilks' has none. Leave it out"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        best_subsets(claims()[[*"abcd", "won"]], 1, target="won", **options)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 1.5, 47)])
def test_least_squares_intervals_agree_with_statsmodels(intercept, weights, tmp_path):
    found = best_subsets(SWISS, 3, target="Fertility", intercept=intercept, sample_weight=weights)
    subset = reopened(found, tmp_path)[3]
    x = SWISS[list(subset.columns)]
    x = sm.add_constant(x) if intercept else x
    theirs = sm.WLS(SWISS.Fertility, x, 1.0 if weights is None else weights).fit()
    expected = theirs.get_prediction(x, weights=1.0).summary_frame(0.2)
    intervals = subset.predict_interval(SWISS, level=0.8)
    assert intervals.index.equals(SWISS.index)
    assert intervals.to_numpy() == pytest.approx(expected.iloc[:, [0, 4, 5]].to_numpy())
    assert "take the subset as fixed" in repr(intervals)
    assert subset.summary().iloc[:, 4:].to_numpy() == pytest.approx(theirs.conf_int().to_numpy())
    assert subset.residual_sd["Fertility"] == pytest.approx(theirs.scale**0.5)
    assert (subset.residual_sd[list(subset.columns)] == 0).all()


@pytest.mark.parametrize("level", [0, 1, 95, -0.1, np.nan, "0.9"])
def test_a_level_lies_between_0_and_1(level):
    model = best_model(SWISS, target="Fertility")
    for call in model.summary, lambda level: model.predict_interval(SWISS, level):
        with pytest.raises(ValueError, match="level must"):
            call(level)


def test_each_of_several_targets_has_its_intervals():
    both = best_subsets(SWISS, 2, target=["Fertility", "Catholic"])[2]
    alone = best_subsets(SWISS, 2, target="Catholic", include=both.columns)[2]
    expected = alone.predict_interval(SWISS).to_numpy()
    assert both.predict_interval(SWISS).loc["Catholic"].to_numpy() == pytest.approx(expected)


def test_residual_sd_of_a_covariance_matrix():
    pair = best_subsets(cov=SWISS.cov(), sizes=2)[2]
    expected = SWISS.std() * np.sqrt(1 - pair.explained)
    assert pair.residual_sd.to_numpy() == pytest.approx(expected.to_numpy())


def test_an_older_file_gives_what_it_can_and_names_what_it_lacks():
    logistic = toolkit.load(SAVED / "subset-1.json")
    assert "n = 534" in repr(logistic)
    assert logistic.summary().lower.notna().all()
    with pytest.raises(ValueError, match="covariances.*older file"):
        logistic.predict_interval(WAGES)
    with pytest.raises(ValueError, match="older file"):
        toolkit.load(SAVED / "search-1.json")[3].predict_interval(SWISS)
    assert toolkit.load(SAVED / "search-2.json")[3].predict_interval(SWISS).notna().all(axis=None)


def test_an_unseen_level_is_averaged_on_request():
    model = best_model(WAGES, formula="wage ~ occupation + age", include=["occupation", "age"])
    new = {"occupation": "pilot", "age": WAGES.age.mean()}
    assert model.predict(new, unseen="average") == pytest.approx([WAGES.wage.mean()])
    with pytest.raises(ValueError, match="pilot"):
        model.predict(new)
    with pytest.raises(ValueError, match="unseen must be"):
        best_model(SWISS, target="Fertility").predict(SWISS, unseen="mean")


@pytest.mark.filterwarnings("ignore:Left out for being constant")
@pytest.mark.parametrize(
    "options",
    [{}, {"ridge": 0.3}, {"family": "poisson", "offset": "log_years", "ridge": 0.1}],
    ids=["plain", "ridge", "poisson"],
)
def test_held_out_values_are_those_of_the_training_rows_own_predictions(options):
    frame = claims(60).assign(shop=["x", "y"] * 28 + ["z"] * 4)
    options = options | {"formula": "count ~ a + shop"}
    train, test = frame[:45], frame[45:]
    check = toolkit.held_out_values(frame, 2, folds=[(np.arange(45), np.arange(45, 60))], **options)
    predicted = best_subsets(train, 2, **options)[2].predict(test, unseen="average")
    y = test["count"].to_numpy()
    if "family" in options:
        null = np.exp(test.log_years) * train["count"].sum() / np.exp(train.log_years).sum()
        missed, total = (sm.families.Poisson().deviance(y, mean) for mean in (predicted, null))
    else:
        missed, total = (np.sum((y - mean) ** 2) for mean in (predicted, train["count"].mean()))
    assert check.held_out == pytest.approx([1 - missed / total])


def test_a_ridge_shrinks_the_fit_as_defined_and_claims_no_test(tmp_path):
    frame = SWISS.assign(copy=SWISS.Education)
    columns = ["Education", "Catholic", "copy"]
    found = best_subsets(frame, 3, target="Fertility", ridge=0.4, include=columns)
    subset = reopened(found, tmp_path)[3]
    x = (frame[columns] - frame[columns].mean()).to_numpy()
    y = (frame.Fertility - frame.Fertility.mean()).to_numpy()
    slopes = np.linalg.solve(x.T @ x + 0.4 * np.diag(np.diag(x.T @ x)), x.T @ y)
    assert subset.ridge == 0.4
    assert subset.value == pytest.approx(y @ x @ slopes / (y @ y))
    assert subset.coefficients.to_numpy() == pytest.approx(slopes)
    assert subset.predict(frame) == pytest.approx(frame.Fertility.mean() + x @ slopes)
    assert subset.summary().drop(columns="estimate").isna().all(axis=None)
    assert "p_value" not in repr(subset.summary())
    assert np.isnan([subset.aic, subset.bic, subset.aicc, subset.cp]).all()
    assert "bic" not in found.to_frame()
    plain = best_subsets(frame, 2, include=columns[:2])[2]
    assert subset.reconstruct(frame).to_numpy() == pytest.approx(plain.reconstruct(frame))
