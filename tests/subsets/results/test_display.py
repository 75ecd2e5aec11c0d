"""A result says what it is, and sizes are compared on one scale."""

import numpy as np
import pandas as pd
import pytest

import toolkit
from toolkit import best_model, best_subsets

SWISS = toolkit.datasets.load("swiss")[0]
WAGES = toolkit.datasets.table("wages")


def displays(result):
    table = result.summary()
    return [repr(result), result._repr_html_(), repr(table.round(2)), table._repr_html_()]


def test_a_model_gives_its_family_its_class_its_rows_and_its_proof(tmp_path):
    frame = WAGES[["wage", "age"]].assign(status=np.where(WAGES.union == "yes", "case", "control"))
    model = best_model(frame, target="status", family="binomial")
    assert repr(model).splitlines() == [
        "Logistic regression (binomial) of the probability that status is 'control', n = 534",
        "Terms (1): wage",
        f"BIC {model.bic:.2f}, AIC {model.aic:.2f}, share of the null deviance explained "
        f"{model.value:.4f}",
        "Proven: no allowed model has a lower BIC.",
    ]
    model.save(tmp_path / "model.json")
    assert displays(toolkit.load(tmp_path / "model.json")) == displays(model)
    for text in displays(model):
        assert all(word in text for word in ("binomial", "control", "n = 534", "BIC", "Proven"))


def test_least_squares_of_two_classes_says_so():
    model = best_model(WAGES, formula="union ~ .")
    for text in [*displays(model), repr(best_subsets(WAGES, 1, formula="union ~ ."))]:
        assert all(word in text for word in ("Least squares", "yes", "534", "binomial"))


def test_whole_weights_show_n_beside_the_rows_and_the_way_to_relative_ones():
    weights = np.arange(47) * 500 + 1000
    for text in displays(best_model(SWISS, target="Fertility", sample_weight=weights)):
        assert all(word in text for word in ("n = 587,500", "47 rows", "w / w.sum()"))
    relative = best_model(SWISS, target="Fertility", sample_weight=weights / weights.sum())
    assert "n = 47, with relative weights" in repr(relative)


def test_an_unproven_subset_says_what_its_bound_means():
    found = best_subsets(SWISS, 2, target="Fertility", method="forward")
    for text in displays(found[2]):
        assert "Not proven" in text
        assert f"above the bound, {found[2].bound:.6g}" in text
    assert "above that size's bound" in repr(found)


def test_names_stay_text():
    model = best_model(SWISS.add_prefix("<b>"), target="<b>Fertility")
    for html in displays(model)[1::2]:
        assert "&lt;b&gt;Fertility" in html
        assert "<b>" not in html


def test_no_p_value_prints_as_zero():
    table = best_model(WAGES, formula="log(wage) ~ education + age").summary()
    rounded = table.round(3)
    assert rounded.p_value.to_numpy() == pytest.approx(table.p_value, rel=0.05, abs=5e-4)
    assert (rounded.p_value > 0).all()
    for text in repr(table), repr(rounded), rounded._repr_html_():
        assert "1e-16" in text
    assert isinstance(table, pd.DataFrame)


@pytest.mark.parametrize("criterion", ["wilks", "pillai", "hotelling"])
def test_sizes_are_compared_on_one_scale(criterion):
    x, species = toolkit.datasets.load("iris")
    check = toolkit.held_out_values(x, target=species, criterion=criterion, folds=5)
    assert check.found[1].value > check.found[2].value
    assert (check.found.best.size, check.found.best.proven) == (4, True)
    assert check.best_size() >= 3
    assert check.best_size("1se") >= 2
