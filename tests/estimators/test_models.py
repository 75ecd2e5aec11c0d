import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import toolkit
from toolkit.estimators import PrincipalVariables, SubsetClassifier, SubsetRegressor

WAGES = toolkit.datasets.table("wages")[::3]
QUICK = {"folds": 3, "sizes": range(3), "ridge": [0.01, 0.3]}


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:(Left out for being constant|Column .* numbers):UserWarning")
@parametrize_with_checks([SubsetRegressor(**QUICK), SubsetClassifier(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SubsetRegressor, SubsetClassifier])
def test_the_docstring_describes_every_argument_and_attribute(kind):
    fitted = kind(**QUICK).fit(WAGES[["age", "education"]], WAGES.wage > 8)
    entries = re.findall(r"^ *([\w, ]+) : ", kind.__doc__, re.MULTILINE)
    assert {name for entry in entries for name in entry.split(", ")} == set(vars(fitted))


@pytest.mark.parametrize("by", ["cv", "bic"])
def test_the_regressor_is_best_model(by):
    X, y = toolkit.datasets.load("diabetes")
    fitted = SubsetRegressor(by, exclude=["bmi"], cv=4, random_state=3).fit(X, y)
    folds = {"folds": 4, "seed": 3} if by == "cv" else {}
    model = toolkit.best_model(X, target=y, by=by, exclude=["bmi"], **folds)
    assert (fitted.subset_, fitted.subset_.ridge) == (model, model.ridge)
    assert tuple(X.columns[fitted.support_]) == model.columns
    assert_allclose(fitted.predict(X), model.predict(X))


def test_an_unseen_level_is_predicted_at_the_average():
    X = WAGES[["occupation", "education"]]
    fitted = SubsetRegressor(formula="y ~ .", sizes=2).fit(X, WAGES.wage)
    farmer = X[:1].assign(occupation="farmer")
    everyone = X.assign(education=farmer.education.item())
    assert fitted.predict(farmer) == pytest.approx(fitted.predict(everyone).mean())
    with pytest.raises(ValueError, match="'occupation' of X is not numeric. Pass formula="):
        SubsetRegressor().fit(X, WAGES.wage)


@pytest.mark.parametrize("labels", [("no", "yes"), (5, 2), (False, True)])
@pytest.mark.parametrize("formula", [None, "y ~ ."])
def test_probabilities_follow_the_classes(labels, formula):
    X = WAGES[["wage", "age"]]
    y = np.where(WAGES.wage + WAGES.education > 21, *labels)
    fitted = SubsetClassifier(formula=formula, **QUICK).fit(X, y)
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.score(X, y) > 0.8
    assert_allclose(fitted.predict_proba(X).mean(axis=0), (y[:, None] == fitted.classes_).mean(0))


def test_an_offset_and_trials_follow_their_rows():
    X, y = (part[::4] for part in toolkit.datasets.load("articles"))
    X = X.assign(exposure=np.linspace(-1, 1, len(X)))
    counts = SubsetRegressor(family="poisson", offset="exposure", **QUICK)
    assert (cross_val_predict(counts, X, y, cv=KFold(2)) > 0).all()
    counts.fit(X, y)
    assert not counts.support_[-1]
    assert_allclose(counts.predict(X.assign(exposure=X.exposure + 1)), np.e * counts.predict(X))

    X = X.assign(chances=y + 3)
    options = {"ridge": 0.1, "offset": "exposure", "trials": "chances"}
    selector = PrincipalVariables(2, **options).fit(X, y)
    assert selector.subset_ == toolkit.best_subsets(X, 2, target=y, **options)[2]
