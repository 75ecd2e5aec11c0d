import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from toolkit import experiments
from toolkit.experiments import error_table, paired_tests, published, side_by_side, stopping_table
from toolkit.plots.experiments import plot_errors, plot_outputs, plot_stops

ERRORS = {
    "pcr_star": [1.0, 2.0, 3.0],
    "bem": [2.0, 3.1, 3.9],
    "scree": [1.0, 2.0, 3.0],
    "pcr_p": [3.0, 1.0, 3.5],
    "oracle": [0.5, 1.4, 2.6],
}
RESULTS = pd.DataFrame(
    [
        (trial, size, method, error * size / 10, None if method == "bem" else 1 + trial**2)
        for method, errors in ERRORS.items()
        for trial, error in enumerate(errors)
        for size in (10, 15)
    ],
    columns=["trial", "models", "method", "mae", "n_components"],
).astype({"n_components": "Int64"})


def test_means_keep_the_order_of_the_methods():
    table = error_table(RESULTS)
    assert list(table.index) == list(ERRORS)
    assert table.loc["bem"].to_dict() == pytest.approx({10: 3, 15: 4.5})


def test_tests_pair_by_trial_whatever_the_order_of_the_rows():
    tests = paired_tests(RESULTS.sample(frac=1, random_state=0))
    for method in "bem", "pcr_p", "oracle":
        expected = ttest_rel(ERRORS[method], ERRORS["pcr_star"])
        assert tests.loc[(method, 15), ["t", "p_value"]].tolist() == pytest.approx(list(expected))
    assert tests.loc[("scree", 10)].tolist() == [0, 0, 1]
    assert paired_tests(RESULTS, "bem").loc[("pcr_star", 10), "difference"] == pytest.approx(-1)


def test_where_the_rules_stopped():
    table = stopping_table(RESULTS)
    assert table.loc[("scree", 10)].to_dict() == {"fewest": 1, "median": 2, "most": 5}
    assert "bem" not in table.index


def test_marks_and_published_figures():
    table = side_by_side(RESULTS, "bodyfat")
    assert table.loc["bem"].tolist() == ["3.00 ▲ (1.03)", "4.50 ▲"]
    assert table.loc["oracle", 10] == "1.50 ▼ (0.96)"
    assert table.loc["pcr_p", 10] == "2.50 (1.02)"


def test_all_240_published_cells_are_there():
    tables = [published(name) for name in experiments.SETTINGS]
    assert sum(table.count().sum() for table in tables) == 240
    assert all(tuple(table.index) == experiments.METHODS for table in tables)
    assert published("cpu").loc["pcr_p", 40] == 167.09


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: error_table({"cpu": RESULTS}), "one of those"),
        (lambda: error_table(pd.concat([RESULTS, RESULTS])), "twice"),
        (lambda: paired_tests(RESULTS.query("trial == 0")), "2 trials"),
        (lambda: paired_tests(RESULTS, "mean"), "against"),
        (lambda: published("iris"), "housing"),
        (lambda: plot_stops(RESULTS, models=30), r"\[10, 15\]"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_plots_draw_what_they_are_given():
    ax = plot_errors(RESULTS, methods=["bem"], published=published("cpu"))
    assert list(ax.lines[0].get_ydata()) == pytest.approx([3, 4.5])
    assert ax.lines[1].get_ydata()[0] == 38.57
    assert list(plot_stops(RESULTS).lines[0].get_xdata()) == [1, 2, 5]
    assert len(plot_outputs(pd.DataFrame(np.eye(3)), pd.Series([1, 2, 3])).lines) == 4


@pytest.mark.compiled
def test_the_whole_protocol_agrees_with_the_paper():
    """The settings were not chosen on this seed."""
    for name, results in experiments.replicate(seed=0).items():
        ratios = error_table(results).loc["pcr_star"] / published(name).loc["pcr_star"]
        assert ratios.between(0.85, 1.15).all(), ratios
        if name in ("bodyfat", "housing"):
            mean = paired_tests(results).loc[("bem", 30)]
            assert mean["difference"] > 0
            assert mean["p_value"] < 0.05
