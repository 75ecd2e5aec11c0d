"""A formula's answer is a property of the model's span: random frames, against full indicators."""

import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import toolkit
from toolkit import best_model, best_subsets, score_subset
from toolkit.subsets.problem import observations

CONTAINING = [  # any overlap is with a term that is contained
    ["a", "b", "a:b", "x"],
    ["region", "region:school", "x"],
    ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"],
    ["a", "x", "a:x", "b", "a:b", "b:x", "a:b:x"],
    ["school", "x", "school:x", "z"],
    ["a:b", "z"],
    ["p", "q", "p:q", "a", "a:p"],
]
OVERLAPPING = [
    ["region", "school", "x", "a"],
    ["x:a", "x:b", "z"],
    ["a:b", "a:c", "x"],
    ["region", "school", "region:school", "region:x"],
    ["a", "b:c", "a:b:c", "b:x"],
]
NUMBERS = ("x", "z", "p", "q")


def random_frame(seed, rows=70):
    """Uneven factors, so that cells are empty, the baselines' among them. Schools are nested."""
    rng = np.random.default_rng(seed)
    a, b = np.divmod(rng.choice(rng.permutation(9)[:7] if seed % 2 else np.arange(1, 9), rows), 3)
    school = np.append(7, rng.integers(7, size=rows - 1))  # the last has one row
    codes = {"a": a, "b": b, "c": rng.integers(2, size=rows), "region": school // 3}
    frame = pd.DataFrame(codes | {"school": school}).map("l{}".format)
    frame[["x", "z"]] = rng.normal(size=(rows, 2)) + [3, 0]
    frame["p"] = rng.random(rows) < 0.5
    frame["q"] = ~frame.p | (rng.random(rows) < 0.5)
    effects = rng.normal(size=(3, 9))
    signal = effects[0, 3 * a + b] + effects[1, school] + effects[2, a] * frame.x / 2
    return frame.assign(y=signal + rng.normal(size=rows))


def indicators(frame, terms, intercept=True):
    """A column for every cell of every term, whatever its rank."""
    blocks = [np.ones((len(frame), int(intercept)))]
    for factors in (term.split(":") for term in terms):
        cells = frame[[f for f in factors if f not in NUMBERS]].assign(all="").sum(axis=1)
        slope = frame[[f for f in factors if f in NUMBERS]].astype(float).prod(axis=1)
        blocks.append(pd.get_dummies(cells).to_numpy(float) * slope.to_numpy()[:, None])
    return np.hstack(blocks)


def contained(term, terms):
    return [other for other in terms if set(other.split(":")) < set(term.split(":"))]


def all_models(frame, terms, intercept=True):
    """An orthonormal basis for each set of terms that holds what its interactions contain."""
    blocks = {term: indicators(frame, [term], False) for term in terms}
    for size in range(len(terms) + 1):
        for model in combinations(terms, size):
            if all(set(contained(term, terms)) <= set(model) for term in model):
                columns = np.hstack([indicators(frame, [], intercept), *map(blocks.get, model)])
                left, lengths, _ = np.linalg.svd(columns, full_matrices=False)
                yield model, left[:, lengths > 1e-9]


def bic(y, basis):
    n = len(y)
    rss = np.square(y - basis @ (basis.T @ y)).sum()
    return n * np.log(2 * np.pi * rss / n) + n + np.log(n) * (basis.shape[1] + 1)


def disguised(frame, terms, seed):
    """Other names for the levels and the columns, with the terms and their factors shuffled.

    It gives a function from a frame to its disguise, and the right side of the formula.
    """
    rng = np.random.default_rng(seed)
    awkward = ["1", "0", "C", "exp", "a:b", "net pay", "yield", "Intercept", ".", "np", "a[T.l1]"]
    names = dict(zip(frame.columns.drop("y"), rng.permutation(awkward).tolist(), strict=False))
    levels = {f"l{i}": f"m{j}" for i, j in enumerate(rng.permutation(9))}
    written = [
        ":".join(f"`{names[factor]}`" for factor in rng.permutation(term.split(":")))
        for term in rng.permutation(terms)
    ]
    return lambda rows: rows.replace(levels).rename(columns=names), " + ".join(written)


@pytest.mark.parametrize("terms", CONTAINING + OVERLAPPING, ids=" + ".join)
@pytest.mark.parametrize("seed", range(2))
def test_the_best_model_is_that_of_full_indicators_in_any_disguise(terms, seed):
    frame = random_frame(seed)
    intercept = not seed or terms in CONTAINING
    y = frame.y.to_numpy()
    basis = min((b for _, b in all_models(frame, terms, intercept)), key=lambda b: bic(y, b))
    disguise, right = disguised(frame, terms, seed)
    for data, side in (frame, " + ".join(terms)), (disguise(frame), right):
        found = best_model(data, formula=f"y ~ {side}", intercept=intercept)
        assert found.proven
        assert found.bic == pytest.approx(bic(y, basis))
        assert_allclose(found.predict(data), basis @ (basis.T @ y), atol=1e-8)


@pytest.mark.parametrize("terms", CONTAINING[:4] + OVERLAPPING[:3], ids=" + ".join)
def test_every_size_is_that_of_full_indicators(terms):
    frame = random_frame(3)
    y = (frame.y - frame.y.mean()).to_numpy()
    r2 = {model: np.square(b.T @ y).sum() / (y @ y) for model, b in all_models(frame, terms)}
    formula = f"y ~ {' + '.join(terms)}"
    found = best_subsets(frame, formula=formula)
    for size in found.sizes:
        best = max(value for model, value in r2.items() if len(model) == size)
        assert found[size].value == pytest.approx(best)
    assert found.best.value == pytest.approx(r2[tuple(terms)])
    assert score_subset(frame, terms, formula=formula) == pytest.approx(r2[tuple(terms)])


@pytest.mark.parametrize("terms", CONTAINING[:2] + OVERLAPPING[:2], ids=" + ".join)
def test_a_deviance_pays_for_the_same_ranks(terms):
    frame = random_frame(4, rows=150)
    frame["y"] = np.random.default_rng(0).poisson(np.exp(2.5 + (frame.y - frame.y.mean()) / 6))
    fits = (sm.GLM(frame.y, b, sm.families.Poisson()).fit() for _, b in all_models(frame, terms))
    best = min(fits, key=lambda fit: fit.bic_llf)
    disguise, right = disguised(frame, terms, 0)
    found = best_model(disguise(frame), formula=f"y ~ {right}", family="poisson")
    assert found.bic == pytest.approx(best.bic_llf)
    assert_allclose(found.predict(disguise(frame)), best.fittedvalues, rtol=1e-6)


def test_a_nested_factor_enters_beside_an_included_one():
    frame = random_frame(0)
    found = best_subsets(frame, 2, formula="y ~ region + school + z", include="region")[2]
    assert found.terms == ("region", "school")
    assert_allclose(found.predict(frame), frame.groupby("school").y.transform("mean"))


def test_an_interaction_that_adds_nothing_stands_for_what_it_contains():
    frame = random_frame(0)
    options = {"formula": "y ~ p * q + x", "costs": {"p": 1, "q": 1, "p:q": 1, "x": 1}}
    assert best_subsets(frame, **options).best.terms == ("p", "q", "x")
    assert best_subsets(frame, 2, include="q:p", **options).best.terms == ("p", "q")


@pytest.mark.parametrize("terms", CONTAINING[:6], ids=" + ".join)
def test_a_row_that_the_fit_cannot_speak_for_is_predicted_alike_in_any_disguise(terms, tmp_path):
    frame = random_frame(5)
    rng = np.random.default_rng(0)
    new = frame.apply(lambda column: rng.permutation(column))
    new.loc[:3, ["a", "school"]] = "l8"
    disguise, right = disguised(frame, terms, 1)
    plain = best_subsets(frame, formula=f"y ~ {' + '.join(terms)}").best
    best_subsets(disguise(frame), formula=f"y ~ {right}").best.save(tmp_path / "model.json")
    other = toolkit.load(tmp_path / "model.json")
    predicted = plain.predict(new, unseen="average")
    assert_allclose(other.predict(disguise(new), unseen="average"), predicted, atol=1e-8)
    for row in 0, 9:
        assert_allclose(plain.predict(new[row : row + 1], unseen="average"), predicted[row])


def test_a_new_school_gets_the_mean_of_its_region():
    frame = random_frame(0)
    weights = np.random.default_rng(0).random(len(frame))
    model = best_subsets(frame, 2, formula="y ~ region / school", sample_weight=weights)[2]
    new = {"region": ["l1", "l1", "l9"], "school": ["l0", "l9", "l9"]}
    regional = np.average(frame.y, weights=weights * (frame.region == "l1"))
    expected = [regional, regional, np.average(frame.y, weights=weights)]
    assert_allclose(model.predict(new, unseen="average"), expected)
    with pytest.warns(UserWarning, match="'region:school' has no estimate for 1 row"):
        assert_allclose(model.predict({"region": "l1", "school": "l0"}), regional)


@pytest.mark.parametrize("terms", CONTAINING[:5], ids=" + ".join)
def test_held_out_rows_are_predicted_as_after_a_fit_on_the_others(terms):
    frame = random_frame(6)
    formula = f"y ~ {' + '.join(terms)}"
    test = ((frame.school == "l0") | (frame.a == frame.a[1]) & (frame.b == frame.b[1])).to_numpy()
    given = observations.read(frame, None, formula, None, "raise", None, False)
    held = given.design.held_out(given.table, given.rows.weights, True, ~test, test)
    columns = sm.add_constant(given.table.values[~test, :-1], has_constant="add")
    slopes = np.linalg.lstsq(columns, frame.y[~test], 1e-10)[0]
    with warnings.catch_warnings(action="ignore"):
        refit = best_subsets(frame[~test], formula=formula).best
    expected = refit.predict(frame[test], unseen="average")
    assert_allclose(slopes[0] + held[:, :-1] @ slopes[1:], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("full-design", "log(wage) ~ {} + poly(experience,2)+sector"),
        ("empty-cell", "log(wage) ~ occupation*sector + {}"),
    ],
)
def test_an_unfinished_search_of_release_c412489_resumes(name, formula):
    wages = toolkit.datasets.table("wages")
    earlier = toolkit.load(Path(__file__).parent / "saved" / f"{name}.json")
    formula = formula.format("(education+age+gender+union+married+region)**2")
    options = {"sizes": range(6, 15), "formula": formula, "top": 3}
    resumed = best_subsets(wages, resume=earlier, **options)
    fresh = best_subsets(wages, **options)
    assert resumed.proven
    assert not earlier.proven
    assert [resumed[k].terms for k in fresh.sizes] == [fresh[k].terms for k in fresh.sizes]
    errors = np.log(wages.wage) - earlier.best.predict(wages)
    assert 1 - errors.var() / np.log(wages.wage).var() == pytest.approx(earlier.best.value)
