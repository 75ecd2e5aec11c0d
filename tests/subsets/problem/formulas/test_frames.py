"""The kinds of column that a formula reads, at the fit and in new rows."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import toolkit
from toolkit import best_model, best_subsets, datasets

WAGES = datasets.table("wages")[::3].reset_index(drop=True)


def fit(data, right, **options):
    return best_subsets(data, formula=f"wage ~ {right}", **options).best


@pytest.mark.parametrize(
    "right",
    [
        "I(scale(age) + scale(age)**2)",
        "scale(`net pay`) + scale(net_pay)",
        "scale(`net pay`):scale(`net-pay`)",
        "scale(center(age) ** 2)",
        "age.clip(upper=50)",
    ],
)
def test_a_new_row_gets_the_transform_of_the_fit(right):
    pay = {"net pay": WAGES.age, "net_pay": WAGES.education, "net-pay": WAGES.experience}
    data = WAGES.assign(**pay)
    model = fit(data, right)
    every = model.predict(data)
    assert 1 - np.var(data.wage - every) / np.var(data.wage) == pytest.approx(model.value)
    assert_allclose(model.predict(data[5:6]), every[5])


def test_a_model_of_release_c412489_finds_what_its_transforms_learned():
    """Its formula is wage ~ scale(`net pay`) + scale(net_pay) + center(`2x`), on all the rows."""
    model = toolkit.load(Path(__file__).parent / "saved" / "similar-names.json")
    wages = datasets.table("wages")
    data = wages.assign(**{"net pay": wages.age, "net_pay": wages.education, "2x": wages.age**2})
    expected = fit(data, "`net pay` + net_pay + `2x`").predict(data[:2])
    assert_allclose(model.predict(data[:2]), expected)


@pytest.mark.parametrize(
    "term",
    [
        "I(age - age.mean())",
        "I(age / age.max())",
        "C(age > age.median())",
        "age.rank()",
        "age.clip(upper=age.quantile(0.99))",
        "sector.cat.codes",
    ],
)
def test_a_term_that_depends_on_other_rows_is_fitted_and_not_predicted(term, tmp_path):
    found = best_subsets(WAGES, formula=f"wage ~ {{{term}}} + education", include="education")
    assert found[1].predict(WAGES[:1]).shape == (1,)
    found[2].save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="depends on the other rows"):
        toolkit.load(tmp_path / "model.json", trusted=True).predict(WAGES[:1])


@pytest.mark.parametrize(
    ("term", "cells", "message"),
    [
        ("old", [True, 0.3], "'old' was Boolean.*0.3 in row 1"),
        ("old", [0, 2], "'old' was Boolean.*2 in row 1"),
        ("log(age)", [30, -1], r"'log\(age\)' has no finite value in row 1.*'age' is -1"),
        ("C(day)", ["2020-01-01", "soon"], "'day' held dates"),
    ],
)
def test_a_new_cell_of_the_wrong_kind_is_named(term, cells, message):
    data = WAGES.assign(old=WAGES.age > 40, day=pd.to_datetime(18262 + WAGES.age % 3, unit="D"))
    model = fit(data, term)
    with pytest.raises(ValueError, match=message):
        model.predict({model.columns[0]: cells})


@pytest.mark.parametrize(
    "levels",
    [[1, 2, "4+"], pd.date_range("2020", periods=3), pd.date_range("2020", periods=3).date],
)
def test_c_makes_a_factor_of_any_column(levels, tmp_path):
    data = WAGES.assign(k=pd.Series(levels)[WAGES.age % 3].to_numpy())
    fit(data, "C(k)").save(tmp_path / "model.json")
    means = WAGES.wage.groupby(WAGES.age % 3).transform("mean")
    assert_allclose(toolkit.load(tmp_path / "model.json").predict(data), means)


@pytest.mark.parametrize("cell", ["unknown", "12 years", "?"])
def test_one_bad_cell_that_makes_a_factor_is_named(cell):
    data = WAGES.assign(education=WAGES.education.astype(str).mask(WAGES.index == 7, cell))
    with pytest.warns(UserWarning, match="'education' is used as a factor") as caught:
        fit(data, "education")
    assert f"{cell!r} in row 7" in str(caught[0].message)


def test_a_row_of_units_is_named_though_it_is_dropped():
    header, rows = WAGES[["education", "gender", "wage"]].to_csv(index=False).split("\n", 1)
    data = pd.read_csv(io.StringIO(f"{header}\nyears,,\n{rows}"))
    with pytest.warns(UserWarning, match="Dropped"), pytest.warns(match="'years' in row 0"):
        fit(data, ".", missing="drop")


def test_a_text_target_may_be_named_by_its_position():
    data = WAGES[["union", "wage", "age"]]
    for options in {"criterion": "wilks"}, {"criterion": "deviance"}:
        by_name, by_position = (best_subsets(data, target=t, **options).best for t in ("union", 0))
        assert by_position == by_name
    assert by_position.targets == ("yes",)
    with pytest.raises(ValueError, match='formula="union ~ ."'):
        best_model(WAGES, target=WAGES.columns.get_loc("union"))


def test_a_tall_table_is_not_copied_twice():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 41))).add_prefix("x")
    best_subsets(data[:50], 1, formula="x0 ~ .")
    tracemalloc.start()
    try:
        best_subsets(data, 1, formula="x0 ~ .")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * data.memory_usage().sum()
