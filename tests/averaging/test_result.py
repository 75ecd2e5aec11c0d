"""What a `ModelAverage` predicts, shows and saves, and what `average_models` refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import toolkit
from tests.averaging import brute
from toolkit.saving import read_document, write_document

WAGES = toolkit.datasets.table("wages")
FORMULA = "log(wage) ~ occupation + education * gender + union"
X, Y = brute.table(0, 5)


@pytest.fixture(autouse=True)
def without_kernels(tune):
    tune(batched=True)


@pytest.mark.parametrize("family", [None, "binomial"])
def test_intervals_cover(family):
    """Those of a new observation under least squares, and of the mean under a deviance."""
    rng = np.random.default_rng(0)
    covered = []
    rows = 200 if family else 50
    for _ in range(100):
        x = rng.normal(size=(rows + 100, 5))
        predictor = x @ (0.5 * rng.normal(size=5) * (rng.random(5) < 0.5))
        if family:
            truth = special.expit(predictor)
            y = rng.random(len(x)) < truth
        else:
            y = truth = predictor + rng.normal(size=len(x))
        found = toolkit.average_models(x[:rows], target=y[:rows], family=family, top=1)
        interval = found.predict_interval(x[rows:], 0.9)
        covered.append((interval.lower <= truth[rows:]) & (truth[rows:] <= interval.upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_the_average_of_one_model_is_that_model():
    found = toolkit.average_models(X, target=Y, include=[0, 2], sizes=2)
    (model,) = found.models
    assert found.predict_interval(X).to_numpy() == pytest.approx(model.predict_interval(X).values)
    assert found.intercept == pytest.approx(model.intercept)


def test_the_first_model_is_that_of_best_model():
    frame = toolkit.average_models(WAGES, formula=FORMULA, top=3).to_frame()
    best = toolkit.best_model(WAGES, formula=FORMULA)
    assert list(frame) == ["terms", "bic", "delta", "probability", "proven"]
    assert (frame.terms[0], frame.bic[0]) == (best.terms, pytest.approx(best.bic))
    assert frame.delta.tolist() == pytest.approx(frame.bic - best.bic)


def test_a_certain_prior_includes_or_excludes():
    found = toolkit.average_models(X, target=Y, prior={0: 1, 1: 0})
    same = toolkit.average_models(X, target=Y, include=[0], exclude=[1])
    assert found.inclusion.tolist() == pytest.approx(same.inclusion)
    assert found.inclusion[:2].tolist() == [1, 0]


@pytest.mark.parametrize(
    "asked",
    [
        {"formula": FORMULA, "prior": "beta-binomial", "sizes": range(4)},
        {"formula": "wage ~ married", "prior": 0.001},
        {"formula": "union ~ wage + occupation + offset(age / 50)", "family": "binomial"},
        pytest.param(
            {"formula": FORMULA, "method": "sample", "tolerance": 0.05}, marks=pytest.mark.compiled
        ),
    ],
    ids=["exact", "empty best", "logistic", "sampled"],
)
def test_a_saved_average_is_the_same(asked, tmp_path):
    found = toolkit.average_models(WAGES, **asked)
    found.save(tmp_path / "average.json")
    again = toolkit.load(tmp_path / "average.json")
    assert repr(again) == repr(found)
    assert again.summary().equals(found.summary())
    assert again.to_frame().equals(found.to_frame())
    assert again.predict_interval(WAGES).equals(found.predict_interval(WAGES))
    assert again.models[1].predict(WAGES) == pytest.approx(found.models[1].predict(WAGES))


@pytest.mark.parametrize("field", ["terms", "models", "posterior", "inclusion"])
def test_a_damaged_file_is_refused(field, tmp_path):
    path = tmp_path / "average.json"
    toolkit.average_models(X, target=Y).save(path)
    kind, version, body = read_document(path)
    write_document(path, kind, version, body | {field: []})
    with pytest.raises(ValueError, match="Cannot load"):
        toolkit.load(path)


def test_names_stay_text_in_the_display_and_the_figure():
    frame = pd.DataFrame(X, columns=["<b>a</b>", "$x^$", "c", "d", "e"])
    found = toolkit.average_models(frame, target=Y, top=6)
    assert "all 32 models were summed" in repr(found)
    assert "&lt;b&gt;a" in found._repr_html_()
    assert "<b>a" not in found._repr_html_()
    ax = found.plot()
    ax.figure.canvas.draw()
    edges = ax.collections[0].get_coordinates()[0, :, 0]
    assert np.diff(edges).tolist() == pytest.approx(found.to_frame().probability)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"target": None}, "needs a target"),
        ({"criterion": "rm"}, "criterion"),
        ({"by": "cv"}, "by"),
        ({"prior": "flat"}, "prior"),
        ({"prior": 1.5}, "prior"),
        ({"prior": 0}, "nothing to average"),
        ({"prior": [0.5, 0.5]}, "2 probabilities for the 5 terms"),
        ({"prior": {"z": 0.5}}, "prior names 'z'"),
        ({"prior": {1: np.nan}}, "prior of 1"),
        ({"prior": {0: 1, 1: 0}, "requires": {0: [1]}}, "requires it"),
        ({"top": 0}, "top"),
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": 0, "time_limit": None}, "tolerance"),
        ({"method": "mcmc"}, "method"),
        ({"time_limit": -1}, "time_limit"),
        ({"data": X[:6], "target": Y[:6]}, "fit any target exactly"),
    ],
)
def test_bad_arguments_are_refused_by_name(asked, message):
    with pytest.raises(ValueError, match=message):
        toolkit.average_models(**{"data": X, "target": Y} | asked)


def test_bad_new_rows_are_refused_by_name():
    found = toolkit.average_models(WAGES, formula=FORMULA)
    with pytest.raises(ValueError, match="level"):
        found.predict_interval(WAGES, 95)
    with pytest.raises(ValueError, match="union"):
        found.predict(WAGES.drop(columns="union"))
    with pytest.raises(ValueError, match="education"):
        found.predict(WAGES.assign(education=np.nan))
    with pytest.raises(ValueError, match="farmer"):
        found.predict(WAGES.assign(occupation="farmer"))
    with pytest.raises(ValueError, match="offset"):
        toolkit.average_models(X, target=Y > 0, family="binomial", offset=X[:, 0] ** 2 / 9).predict(
            X
        )
