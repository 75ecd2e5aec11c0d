import numpy as np
import pytest
from scipy.stats import chi2

from toolkit.components import RULES, n_components, pca, sphericity_tests
from toolkit.components.rules import broken_stick

FOUR = [2.4, 0.8, 0.7, 0.1]


@pytest.mark.parametrize("values", [FOUR, FOUR[::-1], np.multiply(FOUR, 1e-18)])
def test_four_eigenvalues_in_any_order_or_unit(values):
    assert n_components(values, "kaiser") == 1
    assert n_components(values, "broken_stick") == 1
    assert n_components(values, "scree") == 2
    assert n_components(values, "variance", threshold=0.8) == 2
    assert n_components(values, "variance", threshold=0.9) == 3
    assert n_components(values, "sphericity", n_rows=100) == 3


def test_kaiser_compares_with_the_mean_and_not_with_one():
    assert pca(cov=np.diag([100, 4, 2])).stopping_rules()["kaiser"] == 1


def test_the_broken_stick_stops_at_the_first_failure():
    assert broken_stick(3) == pytest.approx([11 / 18, 5 / 18, 2 / 18])
    assert n_components([0.53, 0.3, 0.1, 0.07], "broken_stick") == 2  # the fourth passes too


def test_the_elbow_is_the_largest_change_of_slope():
    assert n_components([10, 9, 8, 1, 0.9, 0.8], "scree") == 4


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("values", [[3.0], [3, 0, 0], [3, 1e-17, -1e-17]])
def test_no_rule_keeps_a_zero_eigenvalue(rule, values):
    assert n_components(values, rule, n_rows=20, threshold=1) == 1


@pytest.mark.parametrize("rule", ["kaiser", "broken_stick", "sphericity"])
def test_equal_eigenvalues_keep_one(rule):
    assert n_components(0.1 + np.arange(7) * 2e-17, rule, n_rows=50) == 1


def test_zero_eigenvalues_are_left_out_of_the_sphericity_test():
    tests = sphericity_tests([9, 5, 1, 1, 1, 0, 0], 100)
    assert tests.equals(sphericity_tests([9, 5, 1, 1, 1], 100))
    assert tests.notna().all(axis=None)
    assert n_components([9, 5, 1, 1, 1, 0, 0], "sphericity", n_rows=100) == 2


@pytest.mark.parametrize("seed", range(5))
def test_sphericity_against_its_definition(seed):
    values = np.sort(np.random.default_rng(seed).lognormal(size=9))[::-1]
    right, wrong = sphericity_tests(values, 40), sphericity_tests(values, 40, misprinted=True)
    for k in range(8):
        rest, freedom = values[k:], (9 - k - 1) * (9 - k + 2) / 2
        first = len(rest) * np.log(rest.mean())
        statistic = (40 - k) * (first - np.log(rest).sum())
        assert right["statistic"][k] == pytest.approx(statistic)
        assert right["p_value"][k] == pytest.approx(chi2.sf(statistic, freedom))
        assert wrong["statistic"][k] == pytest.approx((40 - k) * (first - rest.sum()))
    assert right["rejected"].equals(right["p_value"] < 0.05)
    assert (wrong["statistic"] < 0).all()


def test_a_stricter_level_keeps_fewer():
    kept = [n_components([9, 2, 1, 1], "sphericity", n_rows=60, alpha=a) for a in (0.2, 1e-4)]
    assert kept == [2, 1]


@pytest.mark.parametrize(
    ("values", "rule", "options", "message"),
    [
        (FOUR, "kaizer", {}, "Did you mean 'kaiser'"),
        (FOUR, "sphericity", {}, "n_rows"),
        (FOUR, "sphericity", {"n_rows": 2}, "n_rows"),
        (FOUR, "variance", {"threshold": 95}, "threshold"),
        ([], "kaiser", {}, "one or more"),
        (np.eye(2), "kaiser", {}, "pca"),
        ([1, np.nan], "kaiser", {}, "gap"),
        (np.ma.masked_equal([2, 1], 1), "kaiser", {}, "gap"),
        ([2, -0.5], "kaiser", {}, "negative"),
        ([0, 0], "kaiser", {}, "positive"),
        (["a"], "kaiser", {}, "numbers"),
    ],
)
def test_bad_input_names_its_cause(values, rule, options, message):
    with pytest.raises(ValueError, match=message):
        n_components(values, rule, **options)
