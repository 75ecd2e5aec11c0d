"""Supervised criteria, against plain least squares and against figures from R."""

import math

import numpy as np
import pandas as pd
import pytest

from tests.subsets import brute
from toolkit import best_subsets, datasets, load, score_subset

SWISS = datasets.load("swiss")[0]
IRIS, SPECIES = datasets.load("iris")
X, Y = np.hsplit(brute.table(4, 8), [6])
TOTAL, EFFECT = brute.effect_of(X, Y)


def least_squares(x, y):
    design = np.column_stack([np.ones(len(x)), x])
    slopes = np.linalg.lstsq(design, y, rcond=None)[0]
    return slopes, np.square(y - design @ slopes).sum(), design


def test_r2_agrees_with_leaps_and_lm():
    found = best_subsets(SWISS, criterion="r2", target="Fertility")
    adjusted = [0.428184883318, 0.555166537319, 0.639000362841, 0.670714019561, 0.670970977397]
    assert [best.adjusted_r2 for best in found] == pytest.approx(adjusted, abs=1e-11)
    cp = [35.20489526155, 18.48615779580, 8.17816159507, 5.03280023448, 6]
    assert found.to_frame()["cp"].tolist() == pytest.approx(cp, abs=1e-9)
    best = found[3]
    slopes = {"Education": -0.75924577, "Catholic": 0.09606607, "Infant.Mortality": 1.29614813}
    assert best.coefficients.to_dict() == pytest.approx(slopes)
    assert (best.intercept, best.aic, best.bic) == pytest.approx((48.677073, 328.66844, 337.91918))


@pytest.mark.parametrize("method", ["exact", "forward"])
@pytest.mark.parametrize("scale", [True, False])
def test_every_kept_regression_is_the_least_squares_one(method, scale, tmp_path):
    x, y, n = np.insert(X + 100, 2, 7.0, axis=1), Y[:, 0] - 50, len(X)
    options = {"top": 3, "include": [1], "exclude": [4], "method": method, "scale": scale}
    with pytest.warns(UserWarning, match="constant"):
        best_subsets(x, [2, 4], criterion="r2", target=y, **options).save(tmp_path / "fit.json")
    found = load(tmp_path / "fit.json")
    variance = least_squares(x[:, [0, 1, 3, 5, 6]], y)[1] / (n - 6)
    for best in found.top(2) + found.top(4):
        (slopes, rss, _), k = least_squares(x[:, list(best.indices)], y), best.size
        deviance = n * math.log(2 * math.pi * rss / n) + n
        assert [best.intercept, *best.coefficients] == pytest.approx(slopes)
        assert best.value == pytest.approx(1 - rss / n / y.var())
        assert best.adjusted_r2 == pytest.approx(1 - rss / (n - k - 1) / y.var(ddof=1))
        assert best.cp == pytest.approx(rss / variance - n + 2 * (k + 1))
        assert best.aic == pytest.approx(deviance + 2 * (k + 2))
        assert best.bic == pytest.approx(deviance + math.log(n) * (k + 2))


def test_measures_without_a_degree_of_freedom_are_nan(tmp_path):
    best_subsets(X[:5], [2, 4], criterion="r2", target=Y[:5, 0]).save(tmp_path / "fit.json")
    found = load(tmp_path / "fit.json")
    assert math.isnan(found[2].cp)
    assert math.isfinite(found[2].adjusted_r2)
    assert math.isnan(found[4].adjusted_r2)
    assert found[4].value == pytest.approx(1)


def test_gaps_in_data_and_target_drop_the_same_rows():
    x, y = X.copy(), Y[:, 0].copy()
    x[0, 1] = y[1] = np.nan
    with pytest.warns(UserWarning, match="2 "):
        best = best_subsets(x, 2, criterion="r2", target=y, missing="drop")[2]
    clean = best_subsets(x[2:], 2, criterion="r2", target=y[2:])[2]
    assert (best, best.aic) == (clean, clean.aic)


def test_only_r2_from_data_has_a_regression():
    total, effect = brute.effect_of(X, Y[:, 0])
    best = best_subsets(cov=total, effect=effect, sizes=2, criterion="r2")[2]
    assert best.value == pytest.approx(score_subset(X, best, criterion="r2", target=Y[:, 0]))
    with pytest.raises(AttributeError, match="with data and target="):
        _ = best.coefficients


@pytest.mark.parametrize(
    ("criterion", "values"),
    [
        ("pillai", [0.478600738533, 0.306303290845, 0.351768581162]),
        ("wilks", [0.478600738533, 0.372670590960, 0.426889254513]),
        ("hotelling", [0.478600738533, 0.432688403660, 0.493304525132]),
        ("roy", [0.478600738533, 0.602399452330, 0.654667979934]),
    ],
)
def test_two_targets_agree_with_subselect(criterion, values):
    targets = ["Fertility", "Infant.Mortality"]
    found = best_subsets(SWISS, [1, 2, 3], criterion=criterion, target=targets)
    assert [best.value for best in found] == pytest.approx(values, abs=1e-11)
    assert found[2].columns == ("Education", "Catholic")


@pytest.mark.parametrize("criterion", brute.CANONICAL)
@pytest.mark.parametrize("rank", [None, 2])
def test_classes_equal_their_between_class_matrix(criterion, rank):
    between = IRIS.groupby(SPECIES).transform("mean").cov().iloc[::-1, ::-1]  # matched by name
    given = best_subsets(cov=IRIS.cov(), effect=between, effect_rank=rank, criterion=criterion)
    for labels in (SPECIES, SPECIES.astype("category"), SPECIES.tolist(), pd.get_dummies(SPECIES)):
        found = best_subsets(IRIS, criterion=criterion, target=labels)
        assert [best.columns for best in found] == [best.columns for best in given]
        assert [best.value for best in found] == pytest.approx([best.value for best in given])


def test_a_rounded_effect_passes_with_its_rank():
    options = {"cov": TOTAL.round(4), "effect": EFFECT.round(4), "criterion": "wilks", "sizes": 3}
    with pytest.raises(ValueError, match="effect_rank="):
        best_subsets(**options)
    exact = best_subsets(X, 3, criterion="wilks", target=Y)[3]
    assert best_subsets(**options, effect_rank=2)[3].value == pytest.approx(exact.value, abs=1e-3)


def test_wald_of_a_number_tests_the_dropped_slopes():
    slopes, rss, design = least_squares(X, Y[:, 0])
    covariance = np.linalg.inv(design.T @ design) * rss / (len(X) - 7)
    for best in best_subsets(X, [1, 3, 6], criterion="wald", target=Y[:, 0]):
        out = [j + 1 for j in range(6) if j not in best.indices]
        statistic = slopes[out] @ np.linalg.solve(covariance[np.ix_(out, out)], slopes[out])
        assert best.value == pytest.approx(-statistic, abs=1e-9)


def test_wald_of_two_classes_agrees_with_glm_and_subselect():
    found = best_subsets(IRIS[50:], [1, 2, 3], criterion="wald", target=SPECIES[50:])
    assert [best.indices for best in found] == [(3,), (0, 2), (1, 2, 3)]
    statistics = [4.89449833349, 3.52284740122, 1.06011732765]
    assert [-best.value for best in found] == pytest.approx(statistics)


def test_whole_numbers_that_may_be_classes_draw_a_warning():
    with pytest.warns(UserWarning, match="pass them as text"):
        best_subsets(IRIS, 2, criterion="wilks", target=SPECIES.factorize()[0])


TWICE = np.cov(X[:, [0, 0, 1]].T)
REFUSALS = {
    "needs data with target=": {"data": X, "criterion": "r2"},
    "or cov= with effect=": {"cov": TOTAL, "criterion": "r2", "target": Y[:, 0]},
    "uses no target": {"data": X, "criterion": "rm", "target": Y},
    "r2 needs one numeric target": {"data": IRIS, "criterion": "r2", "target": SPECIES},
    "wald needs one numeric target": {"data": X, "criterion": "wald", "target": Y},
    "target is constant": {"data": X, "criterion": "r2", "target": np.ones(40)},
    "39 rows": {"data": X, "criterion": "r2", "target": Y[1:, 0]},
    "fits exactly": {"data": X, "criterion": "wald", "target": X.sum(axis=1)},
    "separate the classes": {"data": IRIS[:100], "criterion": "wald", "target": SPECIES[:100]},
    "constant or the target": {"data": X, "criterion": "r2", "target": 0, "include": [0]},
    "effect of rank 1, not 2": {"cov": TOTAL, "effect": EFFECT, "criterion": "r2"},
    "effect exceeds cov": {"cov": TOTAL, "effect": 39 * EFFECT, "criterion": "roy"},
    "the 6 columns of cov": {"cov": TOTAL, "effect": EFFECT[1:, 1:], "criterion": "roy"},
    "nothing to explain": {"cov": TOTAL, "effect": 0 * EFFECT, "criterion": "roy"},
    "cov is singular": {"cov": TWICE, "effect": np.diag([0.1, 0, 0]), "criterion": "roy"},
    "effect_rank is the rank": {"data": X, "effect_rank": 2},
    "cov= has none": {"cov": TOTAL, "missing": "drop"},
    "second argument is sizes": {"data": X, "sizes": np.arange(40) % 2 + 1},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(ValueError, match=message):
        best_subsets(**REFUSALS[message])
