"""best_model(by="cv") against slow twins, and against the public functions that it stands for."""

import signal
import threading
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import TimeSeriesSplit

import toolkit
from tests.subsets import brute
from tests.subsets.shrinkage import naive
from toolkit.subsets.problem.arguments import pose, read_observations
from toolkit.subsets.shrinkage import pools
from toolkit.subsets.shrinkage.splits import read_splits

WAGES = toolkit.datasets.table("wages")
DIABETES = toolkit.datasets.table("diabetes")


def table(seed, rows=40, columns=8, noise=1.0):
    """Correlated columns in odd units, of which the first three matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    y = x[:, :3] @ [1, -1, 0.7] + noise * rng.normal(size=rows)
    return x * 10 ** rng.uniform(-2, 2, columns) + rng.normal(size=columns), y, rng


def by_cv(data, **options):
    return toolkit.best_model(data, by="cv", **options)


@pytest.mark.parametrize("seed", range(6))
def test_the_errors_are_those_of_the_selection_repeated_in_each_fold(seed):
    x, y, rng = table(seed)
    labels = np.arange(len(y)) % 3
    x[:, 7] = np.arange(len(y)) == 0  # constant where fold 0 trains
    weights = rng.uniform(0.2, 3, len(y)) if seed % 2 else np.ones(len(y))
    terms = [[0, 4], [1], [2], [3, 5, 6], [7]] if seed > 2 else [[j] for j in range(8)]
    options = {"groups": {f"g{t[0]}": t for t in terms if len(t) > 1}, "intercept": seed != 2}
    model = by_cv(
        x, target=y, sample_weight=weights, folds=labels, ridge=[0.3, 0], sizes=range(5), **options
    )
    for ridge in (0, 0.3):
        slow = naive.cv_errors(x, y, weights, labels, ridge, terms, 4, intercept=seed != 2)
        assert_allclose(model.cv_error[ridge], slow, rtol=1e-6)
    assert model.cv_error.stack().idxmin() == (model.size, model.ridge)
    exact = toolkit.best_subsets(
        x, model.size, target=y, sample_weight=weights, ridge=model.ridge, **options
    )[model.size]
    assert (model.indices, model.proven) == (exact.indices, True)
    assert_allclose(model.predict(x), exact.predict(x))


def test_the_folds_obey_requirements_quotas_and_a_budget():
    x, y, _ = table(1)
    labels = np.arange(len(y)) % 3
    costs = np.array([3, 3, 1, 1, 1, 1, 1, 1])

    def allowed(chosen):
        needs = (0 not in chosen or 5 in chosen) and (2 not in chosen or 6 in chosen)
        return needs and len(chosen & {1, 2, 3}) <= 1 and costs[list(chosen)].sum() <= 6

    rules = {"requires": {0: [5], 2: [6]}, "quotas": [([1, 2, 3], 0, 1)], "costs": costs}
    model = by_cv(x, target=y, folds=labels, ridge=0.1, sizes=range(5), budget=6, **rules)
    slow = naive.cv_errors(x, y, np.ones(len(y)), labels, 0.1, [[j] for j in range(8)], 4, allowed)
    assert_allclose(model.cv_error[0.1], slow)


@pytest.mark.parametrize("seed", range(12))
def test_any_constraints_give_the_best_allowed_subset_of_a_feasible_size(seed):
    x, y, _ = table(seed)
    given = brute.random_constraints(seed, 8)
    if not (allowed := {k: every for k, every in brute.allowed(8, **given).items() if every}):
        with pytest.raises(ValueError, match="conflict|include"):
            by_cv(x, target=y, **given)
        return
    model = by_cv(x, target=y, folds=3, ridge=[0.01, 0.3], **given)
    assert set(model.cv_error.index) - {0} == set(allowed)

    def loss(columns):
        return naive.fit(x[:, list(columns)], y, np.ones(len(y)), model.ridge)[0]

    assert model.indices == tuple(min(allowed.get(model.size, [()]), key=loss))


@pytest.mark.parametrize("kind", ["classes", "trials", "counts", "no intercept"])
def test_a_deviance_is_that_of_each_folds_best_subset(kind):
    """The terms differ enough in worth for the swaps to find the best of each size."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 5)) + rng.normal(size=(150, 1)) / 2
    truth = x @ [1.5, -0.8, 0.3, 0, 0]
    family = "poisson" if kind == "counts" else "binomial"
    offset = rng.normal(size=len(x)) / 3 * (kind != "classes")
    trials = rng.integers(1, 6, len(x)) if kind == "trials" else np.ones(len(x))
    counts = rng.binomial(trials.astype(int), 1 / (1 + np.exp(-truth - offset)))
    if family == "poisson":
        counts = rng.poisson(np.exp(truth / 2 + offset))
    weights = rng.integers(1, 4, len(x))
    labels = np.arange(len(x)) % 3
    terms = [[0], [1, 3], [2], [4]]
    intercept = kind != "no intercept"
    model = by_cv(
        x,
        target=counts,
        family=family,
        offset=None if kind == "classes" else offset,
        trials=trials if kind == "trials" else None,
        sample_weight=weights,
        intercept=intercept,
        groups={"pair": [1, 3]},
        folds=labels,
        ridge=[0, 0.2],
    )
    y = counts / trials
    for ridge in (0, 0.2):
        total = np.zeros(5)
        for test in labels == np.arange(3)[:, None]:
            rest = (y[~test], (weights * trials)[~test], ridge, family, offset[~test], intercept)
            for size in range(5):
                subsets = [sum(chosen, []) for chosen in combinations(terms, size)]
                fits = [(*naive.fit(x[~test][:, c], *rest), c) for c in subsets]
                _, predict, columns = min(fits, key=lambda found: found[0])
                errors = naive.errors(predict(x[test][:, columns]) + offset[test], y[test], family)
                total[size] += (weights * trials)[test] @ errors
        assert_allclose(model.cv_error[ridge], total / weights.sum(), rtol=1e-4)


def test_a_level_that_a_fold_lacks_is_predicted_as_a_user_would():
    frame = WAGES.iloc[::6].reset_index(drop=True)
    frame.loc[[0, 1], "occupation"] = ["aaa", "zzz"]  # the first is the baseline
    labels = np.arange(len(frame)) % 3
    formula = "wage ~ occupation + education"
    model = by_cv(frame, formula=formula, folds=labels, ridge=0, sizes=2)
    missed = []
    for test in labels == np.arange(3)[:, None]:
        trained = toolkit.best_subsets(frame[~test], 2, formula=formula)[2]
        missed += list(frame.wage[test] - trained.predict(frame[test], unseen="average"))
    assert model.terms == ("occupation", "education")
    assert model.cv_error.loc[2, 0] == pytest.approx(np.mean(np.square(missed)), rel=1e-4)


@pytest.mark.parametrize("family", [None, "binomial"])
def test_a_wide_table_is_screened_without_its_test_rows(family):
    x, y, rng = table(0, rows=90, columns=1_500, noise=0.3)
    y = y > np.median(y) if family else y
    labels = np.arange(len(y)) % 3
    limits = {"groups": {"pair": [1, 500], "noise": [7, 8]}, "requires": {2: [400]}}

    def pool(x, y):
        given = read_observations(x, "deviance" if family else "r2", y)
        problem = pose(given, criterion="deviance" if family else "r2", ridge=1.0, **limits)
        splits = read_splits(labels, 0, given, problem.sample)
        return pools.pool_of(splits, problem.constraints, 5, [300], lambda: True)

    found = pool(x, y)
    assert found.terms.shape[1] < 600
    assert all({0, 1, 500, 2, 400} <= set(row) for row in found.variables.tolist())
    assert (found.terms == 300).any(axis=1).all()
    shuffled = np.arange(len(y))
    shuffled[labels == 0] = rng.permutation(shuffled[labels == 0])
    again = pool(x, y[shuffled])
    assert len(set(found.terms[0]) ^ set(again.terms[0])) <= 4  # others may widen it by a few
    assert len(set(found.terms[1]) ^ set(again.terms[1])) > 100


def test_the_true_columns_of_a_wide_table_are_found_and_proven():
    x, y, _ = table(0, rows=90, columns=2_500, noise=0.3)
    model = by_cv(x, target=y, folds=3, sizes=range(4), ridge=0.3, include=[2], time_limit=None)
    assert (model.indices, model.proven) == ((0, 1, 2), True)
    assert model.cv_error.index.tolist() == [1, 2, 3]


def test_the_default_grid_grows_where_the_error_still_falls():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 40))
    sharp = by_cv(x, target=x[:, :36].sum(axis=1) + rng.normal(size=150) / 100, folds=4)
    assert (sharp.indices[:36], sharp.ridge) == (tuple(range(36)), 0)
    noise = by_cv(x, target=rng.normal(size=150), folds=4)
    assert noise.cv_error.shape[0] < 20
    assert noise.size < 3


def test_an_exact_fit_takes_no_needless_column_and_copies_keep_a_ridge():
    x, y, _ = table(0, noise=0)
    assert by_cv(x, target=y).indices == (0, 1, 2)
    copied = by_cv(np.column_stack([x, x[:, 0]]), target=y, sizes=[3, 9])
    assert copied.cv_error.columns.min() == copied.ridge > 0


@pytest.mark.parametrize("unit", [1e-150, 1e120])
def test_units_do_not_matter(unit):
    x, y, _ = table(2)
    usual = by_cv(x, target=y, folds=4)
    scaled = by_cv(x * unit, target=y * unit, folds=4)
    assert (scaled.indices, scaled.ridge) == (usual.indices, usual.ridge)
    assert_allclose(scaled.cv_error / unit**2, usual.cv_error)


def test_folds_refer_to_the_callers_rows():
    gappy = DIABETES[:90].copy()
    gappy.loc[[3, 50], "bmi"] = np.nan
    labels = np.arange(90) // 30
    with pytest.warns(UserWarning, match="Dropped 2 of 90"):
        dropped = by_cv(gappy, target="progression", missing="drop", folds=labels)
    clean = by_cv(gappy.dropna(), target="progression", folds=np.delete(labels, [3, 50]))
    pd.testing.assert_frame_equal(dropped.cv_error, clean.cv_error)
    forward = by_cv(DIABETES[:90], target="progression", folds=TimeSeriesSplit(2), sizes=0)
    y = DIABETES.progression.to_numpy()
    missed = np.r_[y[30:60] - y[:30].mean(), y[60:90] - y[:60].mean()]
    assert forward.cv_error.iloc[0, 0] == pytest.approx(np.mean(missed**2))
    assert_allclose(forward.predict(DIABETES[:2]), y[:90].mean())


def test_a_rare_class_and_separated_classes_get_finite_errors():
    x, y, _ = table(0, noise=0)
    for classes in (y > 0, y == y.max()):
        model = by_cv(x, target=classes, criterion="deviance", sizes=range(5))
        assert np.isfinite(model.cv_error).all(axis=None)
        assert model.ridge > 0


@pytest.mark.parametrize("sizes", [0, range(6)])
def test_a_saved_model_keeps_its_errors_and_its_figure(sizes, tmp_path):
    model = by_cv(WAGES, formula="wage ~ .", sizes=sizes, folds=3)
    model.save(tmp_path / "model.json")
    loaded = toolkit.load(tmp_path / "model.json")
    assert (loaded, loaded.ridge) == (model, model.ridge)
    pd.testing.assert_frame_equal(loaded.cv_error, model.cv_error)
    *curves, ring = loaded.plot_cv().lines
    assert_allclose([curve.get_ydata() for curve in curves], model.cv_error.T)
    assert ring.get_xydata().tolist() == [[model.size, model.cv_error[model.ridge][model.size]]]


def test_with_no_time_some_allowed_model_comes_back_and_its_proof_resumes():
    x, y, _ = table(0, rows=60, columns=300, noise=0.3)
    options = {"target": y, "sizes": [3, 4], "ridge": 0.3}
    with pytest.warns(UserWarning, match="cross-validation reached its time limit.* up to 3"):
        hasty = by_cv(x, time_limit=0, **options)
    assert (hasty.size, hasty.proven) == (3, False)
    resumed = by_cv(x, resume=hasty, **options)
    assert (resumed.indices, resumed.proven) == ((0, 1, 2), True)
    pd.testing.assert_frame_equal(resumed.cv_error, hasty.cv_error)
    with pytest.raises(ValueError, match="other data"):
        by_cv(x + 1, resume=hasty, **options)


def test_without_a_proof_the_subset_is_that_of_the_swaps_and_the_proof_can_follow():
    x, y, _ = table(3, rows=30, columns=14, noise=3)
    options = {"target": y, "sizes": 5, "ridge": 0.01, "folds": 3}

    def loss(columns):
        return naive.fit(x[:, list(columns)], y, np.ones(len(y)), 0.01)[0]

    quick = by_cv(x, proof_limit=0, **options)
    *_, swapped = naive.path(loss, [[j] for j in range(14)], 5)
    assert (quick.indices, quick.proven) == (tuple(swapped), False)
    exact = by_cv(x, resume=quick, **options)
    assert (exact.indices, exact.proven) == (min(combinations(range(14), 5), key=loss), True)
    assert quick.bound >= exact.value >= quick.value


def test_a_table_too_wide_for_a_proof_still_gets_its_model(monkeypatch):
    monkeypatch.setattr("toolkit.subsets.running.exact_search.MAX_BYTES", 0)
    x, y, _ = table(0, rows=150, columns=60, noise=0.1)
    with pytest.warns(UserWarning, match="too much memory"):
        model = by_cv(x, target=y > 0, family="binomial", sizes=3, ridge=0.01, folds=2)
    assert (model.indices, model.proven) == ((0, 1, 2), False)


@pytest.mark.parametrize("formula", ["wage ~ .", "union ~ ."])
def test_a_shrunken_model_claims_no_test(formula):
    family = "binomial" if formula.startswith("union") else None
    model = by_cv(WAGES, formula=formula, family=family, sizes=2, ridge=0.1, folds=3)
    summary = model.summary()
    assert summary.estimate.notna().all()
    assert summary.drop(columns="estimate").isna().all(axis=None)
    assert "p_value" not in repr(summary) + summary._repr_html_()


@pytest.mark.compiled
def test_ctrl_c_ends_the_folds_with_the_best_so_far():
    x, y, _ = table(0, rows=400, columns=250)
    timer = threading.Timer(0.7, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.warns(UserWarning, match="cross-validation was interrupted"):
        model = by_cv(x, target=y, sizes=range(200), time_limit=None)
    timer.join()
    assert model.interrupted
    assert model.size in model.cv_error.index


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ridge": []}, "ridge must have"),
        ({"ridge": [0.1, -1]}, "ridge must be a number"),
        ({"ridge": "auto"}, "ridge must be a number"),
        ({"folds": 1}, "folds"),
        ({"folds": 500}, "fewer folds"),
        ({"folds": [([0], [1])]}, "No fold has enough"),
        ({"seed": -1}, "seed"),
        ({"sizes": 11}, "11"),
        ({"target": ["bmi", "progression"]}, "one numeric target"),
        ({"data": DIABETES.mask(np.eye(442, 11, dtype=bool)), "missing": "pairwise"}, "'drop'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        by_cv(**{"data": DIABETES, "target": "progression"} | options)
