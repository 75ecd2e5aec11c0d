"""A program written against a release keeps working. Never edit a `calls-<commit>.txt`."""

import inspect
import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

import toolkit
from toolkit import datasets, estimators, experiments

LISTED = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("calls-*.txt"))
CALLS = re.findall(r"^([\w.]+)\((.*?)\)(?: ->[^\n]*)?$", LISTED, re.DOTALL | re.MULTILINE)
SWISS = datasets.load("swiss")[0]
X, Y = SWISS.iloc[:, 1:], SWISS.Fertility
OUTPUTS = SWISS.iloc[:, 1:3] / 100


@pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])
def test_a_released_call_keeps_its_path_and_arguments(name, arguments):
    module, _, function = f"toolkit.{name}".rpartition(".")
    actual = inspect.signature(getattr(import_module(module), function)).parameters
    promised = inspect.signature(eval(f"lambda {' '.join(arguments.split())}: None")).parameters
    for place, (key, parameter) in enumerate(promised.items()):
        assert (actual[key].kind, actual[key].default) == (parameter.kind, parameter.default)
        assert parameter.kind != parameter.POSITIONAL_OR_KEYWORD or list(actual)[place] == key
    assert all(p.default is not p.empty for key, p in actual.items() if key not in promised)


# For each class: a way to make one, the attributes of 54a3db7, and those that c412489 added.
RESULTS = {
    "SubsetSearch": (
        lambda: toolkit.best_subsets(SWISS, 2),
        "top smallest to_frame plot save criterion method sizes proven interrupted nodes "
        "operations seconds",
        "best infeasible",
    ),
    "Subset": (
        lambda: toolkit.best_subsets(X, 2, criterion="r2", target=Y)[2],
        "indices columns size value bound proven coefficients intercept adjusted_r2 cp aic bic",
        "terms cost gap reconstruct explained dropped_r2 explained_on predict summary targets save",
    ),
    "Stability": (
        lambda: toolkit.subset_stability(SWISS, 2, resamples=2),
        "found to_frame subsets chosen columns plot",
        "terms",
    ),
    "HeldOut": (
        lambda: toolkit.held_out_values(SWISS, 2, folds=2),
        "found in_sample held_out std_error sizes measure to_frame plot",
        "best_size",
    ),
    "Blend": (
        lambda: toolkit.blend(X, Y),
        "weights intercept predict n_components penalty size setting cv_error cv_std_error method "
        "rule loss n_rows named prune summary plot_cv plot_weights save",
        "cv_intercept_error beats_intercept",
    ),
    "ProbabilityBlend": (
        lambda: toolkit.blend_probabilities(OUTPUTS, Y > 70),
        "",
        "weights intercept predict n_components penalty setting cv_error cv_std_error method loss "
        "n_rows named prune summary plot_cv plot_weights save cv_intercept_error beats_intercept "
        "classes smoothing predict_proba log_loss plot_calibration",
    ),
    "PCA": (
        lambda: toolkit.pca(SWISS),
        "eigenvalues loadings scores rank stopping_rules to_frame plot_scree",
        "means scales n_rows transform inverse_transform parallel_analysis plot_biplot",
    ),
    "SubsetState": (
        lambda: toolkit.SubsetState(SWISS.corr()),
        "add remove indices columns matrix rm rv",
        "",
    ),
    "AllRegressions": (
        lambda: toolkit.all_regressions(X, Y),
        "rss r2 sizes columns subset best sweeps operations formula to_frame plot",
        "",
    ),
    "SearchTree": (
        lambda: toolkit.search_tree(SWISS, 2),
        "nodes best criterion to_frame plot",
        "prices",
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_released_result_keeps_its_class_and_attributes(name):
    make, *releases = RESULTS[name]
    result = make()
    assert isinstance(result, getattr(toolkit, name))
    assert [one for one in " ".join(releases).split() if not hasattr(result, one)] == []


def test_the_released_tables_keep_their_columns():
    found = toolkit.best_subsets(X, 2, criterion="r2", target=Y).to_frame()
    listed = "size rank value bound proven adjusted_r2 cp aic bic columns indices"
    assert set(listed.split()) <= set(found)


def test_the_methods_of_c412489_keep_their_arguments():
    promised = {
        "Subset.reconstruct": "new means",
        "Subset.explained_on": "new sample_weight",
        "Subset.predict": "new",
        "Stability.to_frame": "by",
        "Stability.plot": "size",
        "HeldOut.best_size": "rule",
        "ProbabilityBlend.plot_calibration": "outputs y bins",
        "PCA.transform": "new n_components",
        "PCA.parallel_analysis": "quantile resamples seed",
        "PCA.plot_biplot": "components labels",
    }
    for method, arguments in promised.items():
        actual = inspect.signature(attrgetter(method)(toolkit)).parameters
        assert [name for name in actual if name in arguments.split()] == arguments.split()


def test_the_summary_of_c412489_keeps_its_columns():
    summary = toolkit.best_model(X, target=Y).summary()
    assert list(summary)[:4] == ["estimate", "std_error", "statistic", "p_value"]


def test_the_released_estimators_and_experiments_keep_their_attributes():
    from sklearn.linear_model import LinearRegression, Ridge

    selector = estimators.PrincipalVariables(2).fit(SWISS)
    assert selector.subset_.indices == (2, 5)
    assert selector.support_.tolist() == [False, False, True, False, False, True]
    regressor = estimators.BlendRegressor([("a", LinearRegression()), ("b", Ridge())]).fit(X, Y)
    assert (len(regressor.blend_.weights), len(regressor.estimators_)) == (2, 2)
    assert experiments.Pool._fields == ("train", "y_train", "test", "y_test")
    assert len(experiments.METHODS) == 12
    assert isinstance(experiments.SETTINGS["bodyfat"], experiments.Networks)
