import numpy as np
import pandas as pd
import pytest
from scipy import stats

from toolkit import datasets, pca

SWISS = datasets.table("swiss")


def mixing(rng, columns):
    """Three common factors, and a part of its own for each column."""
    return np.vstack([rng.normal(size=(3, columns)), np.diag(rng.uniform(0.5, 1, columns))])


@pytest.mark.parametrize(
    ("n", "columns", "count", "scale", "level", "fits"),
    [
        (2000, 12, 3, False, 0.99, 10),
        (100, 20, 6, True, 0.95, 40),  # more components than there are factors
        (40, 60, 3, True, 0.9, 50),  # more columns than rows
        (30, 4, 4, False, 0.9, 60),
    ],
)
def test_the_limits_hold_their_level_on_fitted_and_new_rows(n, columns, count, scale, level, fits):
    rng = np.random.default_rng(0)
    factors = mixing(rng, columns)
    tables = []
    for _ in range(fits):
        rows = 5 + rng.normal(size=(n + 2000, len(factors))) @ factors
        tables.append(pca(rows[:n], scale=scale).outliers(rows, count, level))
        assert tables[-1].fitted.tolist() == [True] * n + [False] * 2000
    each = 1 - level if count == columns else 1 - level**0.5
    for _, rows in pd.concat(tables).groupby("fitted"):
        assert rows.outlier.mean() == pytest.approx(1 - level, rel=0.2)
        assert (rows.t2 > rows.t2_limit).mean() == pytest.approx(each, rel=0.3)


def test_the_statistics_are_the_textbook_ones():
    fit = pca(SWISS, scale=True)
    table = fit.outliers(SWISS, 2)
    assert table.index.equals(SWISS.index)
    assert np.allclose(table.t2, (fit.scores**2 / fit.eigenvalues).iloc[:, :2].sum(axis=1))
    assert np.allclose(table.q, (fit.scores**2).iloc[:, 2:].sum(axis=1))
    assert np.allclose(table.t2_limit, 46**2 / 47 * stats.beta.ppf(0.99**0.5, 1, 22))


def test_each_kind_of_outlier_is_found_whatever_rows_come_with_it():
    fit = pca(SWISS, scale=True)
    new = fit.inverse_transform(pd.DataFrame({"PC1": [12, 0, 1], "PC6": [0, 6, 0]}))
    table = fit.outliers(new, 2)
    assert (table.t2 > table.t2_limit).tolist() == [True, False, False]
    assert (table.q > table.q_limit).tolist() == [False, True, False]
    assert np.allclose(fit.outliers(new.iloc[1], 2).astype(float), table[1:2].astype(float))


def test_without_a_residual_only_a_broken_relation_counts_against_q():
    table = SWISS.assign(total=SWISS.sum(axis=1))
    fit = pca(table)
    rows = pd.concat([table[:1], table[:1] * 1.01, table[:1].assign(total=lambda t: t.total + 1)])
    assert fit.outliers(rows, 6).outlier.tolist() == [False, False, True]


def test_weights_count_as_copies_and_gaps_are_estimated():
    copies = np.arange(47) % 3 + 1
    weighted = pca(SWISS, sample_weight=copies).outliers(SWISS, 2)
    repeated = pca(SWISS.loc[SWISS.index.repeat(copies)]).outliers(SWISS, 2)
    pd.testing.assert_frame_equal(weighted, repeated)
    answers = datasets.table("bfi")[:600]
    table = pca(answers[:500], missing="pairwise").outliers(answers, 5)
    assert table.notna().all(axis=None)
    assert table.fitted.sum() == 500


def test_the_figure_draws_both_limits_and_names_the_outliers():
    fit = pca(SWISS, scale=True)
    table = fit.outliers(SWISS, 2, 0.9)
    ax = fit.plot_outliers(SWISS, 2, 0.9)
    upright, level = ax.lines
    assert upright.get_xdata()[0] == table.t2_limit.iloc[0]
    assert level.get_ydata()[0] == table.q_limit.iloc[0]
    assert {text.get_text() for text in ax.texts} == set(table.index[table.outlier])
    assert not fit.plot_outliers(SWISS, 6, 0.999999).texts


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pca(SWISS).outliers(SWISS, 2, 99), "level"),
        (lambda: pca(SWISS).outliers(SWISS, 2, 1), "level"),
        (lambda: pca(SWISS).outliers(SWISS, 0), "n_components"),
        (lambda: pca(SWISS).outliers(SWISS.iloc[:, 1:], 2), "data has no column 'Fertility'"),
        (lambda: pca(SWISS[:5]).outliers(SWISS, 4), "at least 9 rows"),
        (lambda: pca(cov=SWISS.cov()).outliers(SWISS, 2), "cov= has none"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
