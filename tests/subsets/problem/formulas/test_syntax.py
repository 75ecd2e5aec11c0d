"""What a formula's text means, whatever the columns are called."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import toolkit
from toolkit import best_model, best_subsets, datasets
from toolkit.subsets.problem import observations

WAGES = datasets.table("wages")[::3]
NUMBERS = WAGES[["wage", "education", "age"]]
AWKWARD = ["sale.price", "exp", "C", "np", "yield", "µg", "net pay", "1", "log(age)"]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_columns_name_changes_nothing(name, tmp_path):
    def fit(data, left, right):
        return best_subsets(data, formula=f"{left} ~ {right}").best

    as_target = NUMBERS.rename(columns={"wage": name})
    for function in "scale", "log":
        found = fit(as_target, f"{function}(`{name}`)", ".")
        assert found.terms == ("education", "age")
        assert found.value == pytest.approx(fit(NUMBERS, f"{function}(wage)", ".").value)

    data = NUMBERS.rename(columns={"education": name})
    right = ". + log(age) + np.exp(scale({0})) + C({0} > 12):age"
    expected = fit(NUMBERS, "wage", right.format("education")).predict(NUMBERS)
    for written in [f"`{name}`", name][: 1 + name.replace(".", "").isalpha()]:
        fit(data, "wage", right.format(written)).save(tmp_path / "model.json")
        assert_allclose(toolkit.load(tmp_path / "model.json").predict(data[:3]), expected[:3])


def test_columns_named_by_numbers_are_all_searched():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 3)))
    data["y"] = data[1] + rng.normal(size=40) / 10
    assert best_model(data, formula="y ~ .").columns == best_model(data, target="y").columns == (1,)
    assert best_subsets(data, formula="y ~ . - `1`").best.columns == (0, 2)
    with pytest.raises(ValueError, match="removes the number 2.*backticks"):
        best_model(data, formula="y ~ . - 2")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (". - Education", "'Education'.*Did you mean 'education'"),
        (". - post-score", "'post'.*`post-score` in backticks"),
        (". - log(Age)", "Did you mean 'age'"),
        ("I(age * `educaton`)", "Did you mean 'education'"),
        ("log(post-score)", "`post-score` in backticks"),
        ("age**0.5", r"I\(x\*\*0.5\)"),
        ("age:offset(education)", "stands alone"),
        ("age + offset(C(education))", "one number for each row"),
        ("I(age.mean())", "for each row"),
        ("education + 1/age", r"number 1.*inside I\(\)"),
        ("age*0.5", r"number 0.5.*inside I\(\)"),
        ("I(age^2)", r"For a power write \*\*"),
        ("C(age > 30) + I(age^2)", r"For a power write \*\*"),  # where age stays whole
        ("sqrt(age)", "Write np.sqrt"),
        ("factor(age)", "Write C"),
        ("age.size", r"I\(age.size\)"),
    ],
)
def test_a_slip_is_refused_with_its_way_out(right, message):
    with pytest.raises(ValueError, match=message):
        best_model(NUMBERS.assign(**{"post-score": WAGES.experience}), formula=f"wage ~ {right}")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("age + age**2", r"I\(age\*\*2\)"),
        ("age + age^3", r"I\(age\*\*3\)"),
        ("age*age", r"I\(age\*\*2\)"),
        ("log(age)**2", r"I\(log\(age\)\*\*2\)"),
        (". - log(age)", r"removes 'log\(age\)'.*nothing is removed"),
        ("-age + .", "removes 'age'.*nothing is removed"),
    ],
)
def test_an_operator_that_does_nothing_is_warned_of(right, message):
    with pytest.warns(UserWarning, match=message):
        best_model(NUMBERS, formula=f"wage ~ {right}")


@pytest.mark.parametrize("left", ["wage - age", "wage/age", "100*wage", "-wage", "wage > 10"])
def test_arithmetic_on_the_left_is_refused_with_a_formula_that_works(left):
    with pytest.raises(ValueError, match=re.escape(f"write I({left}) ~")):
        best_model(NUMBERS, formula=f"{left} ~ education")
    model = best_model(NUMBERS, formula=f"I({left}) ~ education")
    expected = best_model(NUMBERS[["education"]], target=NUMBERS.eval(left) * 1.0)
    assert model.bic == pytest.approx(expected.bic)


def test_a_sum_of_booleans_is_warned_of_and_the_advice_counts_them():
    data = NUMBERS.assign(a=NUMBERS.age > 30, b=NUMBERS.education > 12)
    data["count"] = data[["a", "b"]].sum(axis=1)

    def value(right):
        return best_subsets(data, formula=f"wage ~ {right}").best.value

    with pytest.warns(UserWarning, match=r"I\(a \+ b\).*means 'or'"):
        assert value("I(a + b)") == pytest.approx(value("I(a | b)"))
    assert value("I(1 * a + 1 * b)") == pytest.approx(value("count"))
    assert value("I(a ^ b)") == pytest.approx(value("I(a != b)"))


def test_an_order_of_interaction_is_no_arithmetic():
    found = best_subsets(WAGES, formula="wage ~ (age + education)**2 * gender")
    assert found.best.size == 7


def test_removing_what_is_left_out_already_is_harmless():
    assert best_subsets(NUMBERS, formula="log(wage) ~ . - wage").best.terms == ("education", "age")


@pytest.mark.parametrize("right", [". + offset(log(years))", "kids + mentor + offset(log(years))"])
def test_an_offset_is_no_candidate_and_follows_its_rows(right, tmp_path):
    data = datasets.table("articles")[["articles", "kids", "mentor"]][::4]
    data = data.assign(years=np.arange(len(data)) % 5)
    with pytest.warns(UserWarning, match=r"Dropped.*offset\(log\(years\)\)"):
        found = best_subsets(data, formula=f"articles ~ {right}", family="poisson", missing="drop")
    assert found.best.terms == ("kids", "mentor")
    data = data[data.years > 0]
    columns = sm.add_constant(data[["kids", "mentor"]])
    fit = sm.GLM(data.articles, columns, sm.families.Poisson(), exposure=data.years).fit()
    found.best.save(tmp_path / "model.json")
    model = toolkit.load(tmp_path / "model.json")
    assert_allclose(model.predict(data), fit.fittedvalues, rtol=1e-6)
    with pytest.raises(ValueError, match="no column 'years', which the offset reads"):
        model.predict(data.drop(columns="years"))


def test_a_double_quote_in_a_text_constant_needs_trust(tmp_path):
    data = WAGES.replace({"other": '5" disks'})
    model = best_subsets(data, formula="""wage ~ center(age * (sector == '5" disks'))""").best
    model.save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="trusted=True"):
        toolkit.load(tmp_path / "model.json")
    trusted = toolkit.load(tmp_path / "model.json", trusted=True)
    assert_allclose(trusted.predict(data[:2]), model.predict(data)[:2])


def test_too_many_columns_are_refused_before_they_are_built():
    rng = np.random.default_rng(0)
    rows = 100_000  # each design would take 4 GB
    data = pd.DataFrame(rng.normal(size=(rows, 31))).add_prefix("x")
    with pytest.raises(ValueError, match="up to 2,000 columns, not 4,525: .* 4,525 terms"):
        best_model(data, formula="x0 ~ .**3")
    with pytest.raises(ValueError, match="limit is 100,000"):
        best_model(data, formula="x0 ~ .**9")
    data["zip"] = np.arange(rows) % 5000
    with pytest.raises(ValueError, match=r"not 5,000: term 'C\(zip\)' has 4,999"):
        best_subsets(data, 1, formula="x0 ~ x1 + C(zip)")


def test_what_is_excluded_does_not_count_against_the_limit():
    call = WAGES, None, "wage ~ age * occupation + education", None, "raise", None, False
    assert len(observations.read(*call, widest=2, exclude="occupation").design.terms) == 4
    with pytest.raises(ValueError, match="up to 2 columns"):
        observations.read(*call, widest=2, exclude="age")


@pytest.mark.parametrize("right", ["{0}", "0 + {0}", "{0} * gender", "{0}:age"])
def test_a_bare_factor_is_coded_as_formulaic_codes_it(right):
    bare, coded = (
        best_subsets(WAGES, formula="wage ~ " + right.format(factor)).best.coefficients
        for factor in ("sector", "C(sector)")
    )
    assert list(bare.index) == [name.replace("C(sector)", "sector") for name in coded.index]
    assert_allclose(bare, coded)
