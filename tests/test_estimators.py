import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import toolkit
from toolkit.estimators import BlendRegressor, PrincipalVariables, out_of_fold

X, Y = (part[:120] for part in toolkit.datasets.load("carseats"))
SWISS = toolkit.datasets.load("swiss")[0]
POOL = {
    "line": LinearRegression(),
    "ridge": Ridge(100),
    "tree": DecisionTreeRegressor(random_state=0),
}
FOLDS = KFold(3)


def outputs_of(fitted, rows):
    return pd.DataFrame({name: one.predict(rows) for name, one in fitted.items()})


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:Column .* (constant|only numbers):UserWarning")
@parametrize_with_checks(
    [
        PrincipalVariables(),
        PrincipalVariables(1, criterion="r2"),
        BlendRegressor([("light", Ridge(0.1)), ("heavy", Ridge(10))], cv=3),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_selector_keeps_the_best_subset_by_name():
    selector = PrincipalVariables(3, criterion="rv").set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.fit_transform(SWISS), SWISS.iloc[:, 3:])
    assert selector.get_support().tolist() == [False] * 3 + [True] * 3
    assert tuple(selector.get_feature_names_out()) == selector.subset_.columns
    assert (round(selector.subset_.value, 7), selector.subset_.proven) == (0.9245597, True)
    forced = PrincipalVariables(2, include=[SWISS.columns[0]], exclude=[5]).fit(SWISS)
    assert forced.subset_ == toolkit.best_subsets(SWISS, 2, include=[0], exclude=[5])[2]


@pytest.mark.parametrize(("asked", "size"), [(None, 3), (0.34, 2), (0.01, 1), (6, 6)])
def test_the_number_of_features(asked, size):
    assert PrincipalVariables(asked).fit(SWISS).get_support().sum() == size


def test_the_default_size_stops_at_the_rank():
    copies = np.tile(SWISS.iloc[:, :2], 4)
    assert PrincipalVariables().fit(copies).get_support().sum() == 2


@pytest.mark.parametrize("asked", [0, 7, 1.0, True, "auto"])
def test_an_impossible_number_of_features(asked):
    with pytest.raises(ValueError, match="n_features_to_select.*n_features=6"):
        PrincipalVariables(asked).fit(SWISS)


@pytest.mark.parametrize("code", [lambda y: y, lambda y: y.factorize()[0]])
def test_classes_may_be_text_or_integers(code):
    iris, species = toolkit.datasets.load("iris")
    subset = PrincipalVariables(2, criterion="wilks").fit(iris, code(species)).subset_
    assert (subset.indices, subset.value) == ((1, 2), pytest.approx(0.8079476348))


@pytest.mark.parametrize("method", ["pcr", "robust", "nnls"])
def test_the_blend_is_that_of_the_out_of_fold_outputs(method):
    held = pd.DataFrame({k: cross_val_predict(one, X, Y, cv=FOLDS) for k, one in POOL.items()})
    pd.testing.assert_frame_equal(out_of_fold(POOL, X, Y, FOLDS), held)
    fit = toolkit.blend(held, Y, method=method, folds=FOLDS)
    model = BlendRegressor(POOL, method=method, cv=FOLDS).fit(X, Y)
    fitted = {name: clone(one).fit(X, Y) for name, one in POOL.items()}
    assert_allclose(model.predict(X), fit.predict(outputs_of(fitted, X)))
    assert abs(model.blend_.weights["tree"]) < 0.3
    assert toolkit.blend(outputs_of(fitted, X), Y).weights["tree"] == pytest.approx(1)
    assert not any(hasattr(one, "n_features_in_") for one in POOL.values())


def test_fitted_regressors_are_not_trained_again():
    fitted = {name: clone(one).fit(X[:60], Y[:60]) for name, one in POOL.items()}
    outputs = outputs_of(fitted, X[60:])
    expected = toolkit.blend(outputs, Y[60:].to_numpy()).predict(outputs)
    prefit = BlendRegressor(fitted, cv="prefit")
    frozen = BlendRegressor({k: FrozenEstimator(one) for k, one in fitted.items()}, cv=10)
    for model in (prefit, clone(frozen)):
        assert_allclose(model.fit(X[60:], Y[60:]).predict(X[60:]), expected)
    with pytest.raises(NotFittedError, match="'line'.*FrozenEstimator"):
        clone(prefit).fit(X, Y)


def test_no_later_row_trains_an_earlier_one():
    chain, changed = TimeSeriesSplit(3), Y.where(Y.index < 90, 100)
    outputs = out_of_fold(POOL, X, Y, chain)
    assert outputs.index.tolist() == list(range(30, 120))
    pd.testing.assert_frame_equal(outputs, out_of_fold(POOL, X, changed, chain))
    fit = toolkit.blend(outputs, Y[30:], folds=TimeSeriesSplit(2))
    model = BlendRegressor(POOL, cv=chain).fit(X, Y)
    pd.testing.assert_series_equal(model.blend_.cv_error, fit.cv_error)


def test_repeated_folds_are_averaged():
    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    halves = out_of_fold(POOL, X, Y, splits[:2]) + out_of_fold(POOL, X, Y, splits[2:])
    assert_allclose(out_of_fold(POOL, X, Y, splits), halves / 2)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    twice, y, groups = pd.concat([X, X]), np.tile(Y, 2), np.tile(np.arange(120), 2)
    assert BlendRegressor(POOL, cv=cv).fit(twice, y, groups=groups).blend_.weights["tree"] < 0.3


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(routing):
    weights = np.arange(120) % 3 + 0.5
    with sklearn.config_context(enable_metadata_routing=routing):
        line = LinearRegression().set_fit_request(sample_weight=True) if routing else POOL["line"]
        model = BlendRegressor([make_pipeline(line)], method="mean").fit(X, Y, weights)
    assert_allclose(model.predict(X), LinearRegression().fit(X, Y, weights).predict(X))


def test_a_frame_reaches_the_regressors_with_its_text_columns():
    frame = X.assign(shop=["north", "south"] * 60)
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder=StandardScaler())
    model = BlendRegressor([make_pipeline(encode, Ridge(alpha)) for alpha in (1, 99)]).fit(frame, Y)
    assert model.score(frame, Y) > 0.8
    assert model.blend_.weights.index.tolist() == ["pipeline-1", "pipeline-2"]
    assert model.feature_names_in_[-1] == "shop"


def test_regressors_and_their_parameters_are_set_by_name():
    model = clone(BlendRegressor(POOL)).set_params(ridge__alpha=3, tree=Ridge(), tree__alpha=4)
    assert [model.get_params()[f"{name}__alpha"] for name in ("ridge", "tree")] == [3, 4]
    assert POOL["ridge"].alpha == 100


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (BlendRegressor([]), {}, "one regressor or more"),
        (BlendRegressor([Ridge]), {}, "an instance"),
        (BlendRegressor([LogisticRegression()]), {}, "of a regressor"),
        (BlendRegressor([("a", Ridge()), ("a", Ridge())]), {}, "'a'.*distinct"),
        (BlendRegressor({"cv": Ridge()}), {}, "named 'cv'"),
        (BlendRegressor(POOL, cv="pre"), {}, "prefit"),
        (BlendRegressor(POOL, cv=500), {}, "cv.*500.*120"),
        (BlendRegressor(POOL, method="rigde"), {}, "Did you mean 'ridge'"),
        (BlendRegressor([KNeighborsRegressor()]), {"sample_weight": Y + 1}, "kneighbors.*takes no"),
        (BlendRegressor(POOL, cv=Y.index % 3), {"groups": Y.index}, "groups needs"),
        (BlendRegressor(POOL), {"y": Y[::-1]}, "another order"),
        (PrincipalVariables(criterion="r2"), {"y": Y[::-1]}, "another order"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, **{"y": Y} | arguments)


def pipeline():
    steps = [("select", PrincipalVariables(4, criterion="r2")), ("blend", BlendRegressor(POOL))]
    return clone(Pipeline(steps)).set_output(transform="pandas")


def test_a_pickled_pipeline_predicts_the_same():
    model = pipeline().fit(X, Y)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict(X), model.predict(X))
    assert tuple(copy["blend"].feature_names_in_) == model["select"].subset_.columns


@pytest.mark.processes
def test_a_grid_search_in_two_processes():
    grid = {"select__n_features_to_select": [1, 6], "blend__ridge__alpha": [1, 100]}
    one, two = (GridSearchCV(pipeline(), grid, cv=2, n_jobs=n).fit(X, Y) for n in (1, 2))
    assert_allclose(two.cv_results_["mean_test_score"], one.cv_results_["mean_test_score"])
    assert two.best_params_["select__n_features_to_select"] == 6
    assert_allclose(out_of_fold(POOL, X, Y, n_jobs=2), out_of_fold(POOL, X, Y))
