import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from toolkit import datasets
from toolkit.inputs import read_matrix

HUB = np.array([[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]])
INDEFINITE = np.array([[1, 0, 0.71], [0, 1, 0.71], [0.71, 0.71, 1]])
UNITS = np.outer([1e-9, 1, 1e9], [1e-9, 1, 1e9])


def test_singular_and_badly_scaled_matrices_pass_unchanged():
    wide = np.random.default_rng(0).normal(size=(12, 200))
    spectra = datasets.load("tecator")[0]
    for matrix in np.cov(wide.T), spectra.cov(), HUB * UNITS, np.diag([1.0, 0]), np.ones((3, 3)):
        assert_array_equal(read_matrix(matrix).values, matrix)


def test_rounding_asymmetry_is_averaged():
    values = read_matrix(HUB + np.tril(HUB, -1) * 1e-7).values
    assert_array_equal(values, values.T)
    assert_allclose(values, HUB, atol=1e-7)


def test_labelled_rows_follow_the_columns():
    frame = pd.DataFrame(HUB, index=list("abc"), columns=list("abc"))
    assert_array_equal(read_matrix(frame.loc[["c", "a", "b"]]).values, HUB)
    assert_array_equal(read_matrix(pd.DataFrame(HUB, columns=[2, 0, 1])).values, HUB)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (INDEFINITE, "smallest eigenvalue is -0.00409.*toolkit.nearest_correlation"),
        (INDEFINITE * UNITS, "smallest eigenvalue of its correlations is -0.00409"),
        (np.tril(HUB), "lower triangle"),
        (np.where(np.tri(3), HUB, np.nan).T, "upper triangle"),
        (HUB + np.diag([0, 0.1], 1), r"\(1, 2\) is 0.7, but \(2, 1\) is 0.6"),
        (HUB - np.eye(3), "column 0 has variance 0"),
        (-HUB, "column 0 is negative"),
        (pd.DataFrame({"a": [1, 2, 4], "b": [1, 0, 4], "k": 1}).corr(), "column 'k'.*constant"),
        (np.ones((9, 3)), "9 rows and 3 columns.*data="),
        (np.ones((3, 4)), "index_col=0"),
    ],
)
def test_refusals(matrix, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(matrix)


def test_a_valid_matrix_costs_no_eigendecomposition(monkeypatch):
    monkeypatch.delattr(np.linalg, "eigvalsh")
    assert read_matrix(HUB).columns == (0, 1, 2)
