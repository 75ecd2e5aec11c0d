import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from toolkit import drop_redundant, nearest_correlation
from toolkit.inputs import read_matrix, redundant_columns

INDEFINITE = np.array([[1, 0, 0.71], [0, 1, 0.71], [0.71, 0.71, 1]])


def test_highams_published_example():
    repaired = nearest_correlation([[1, 1, 0], [1, 1, 1], [0, 1, 1]], min_eigenvalue=0)
    assert_allclose(repaired[0], [1, 0.7607, 0.1573], atol=5e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_repair_is_valid_and_no_valid_matrix_is_nearer(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(12, 6))
    typed = np.corrcoef(data).round(2)
    repaired = nearest_correlation(typed)
    assert_array_equal(read_matrix(repaired).values.diagonal(), 1)
    assert np.linalg.eigvalsh(repaired)[0] == pytest.approx(1e-6, rel=1e-3)
    # A projection onto a convex set makes an obtuse angle with every member of it.
    for _ in range(50):
        other = 0.999 * np.corrcoef(data + rng.normal(0, 0.01, data.shape)) + 0.001 * np.eye(12)
        assert np.vdot(typed - repaired, other - repaired) < 0


def test_variances_and_labels_stay():
    scale = np.outer([1e-6, 2, 1e6], [1e-6, 2, 1e6])
    frame = pd.DataFrame(INDEFINITE * scale, index=list("abc"), columns=list("abc"))
    repaired = nearest_correlation(frame)
    assert list(repaired.index) == list(repaired.columns) == list("abc")
    assert_allclose(repaired / scale, nearest_correlation(INDEFINITE))
    assert_array_equal(frame, INDEFINITE * scale)
    assert nearest_correlation(pl.DataFrame(INDEFINITE, schema=list("abc"))).columns == list("abc")


def test_a_valid_matrix_is_returned_as_it_is():
    matrix = [[2, 0, 1], [0, 0, 0], [1, 0, 3]]
    assert nearest_correlation(matrix).tolist() == matrix


@pytest.fixture
def frame():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    columns = {"a": a, "twin": 1e9 * a, "b": 1e-9 * b, "flat": 0.1, "total": a + b, "c": c + 1e6}
    return pd.DataFrame(columns)


def test_the_later_of_dependent_columns_goes(frame):
    kept = frame[["a", "b", "c"]]
    assert redundant_columns(frame) == ("twin", "flat", "total")
    pd.testing.assert_frame_equal(drop_redundant(frame), kept)
    assert drop_redundant(pl.from_pandas(frame)).columns == ["a", "b", "c"]
    assert_array_equal(drop_redundant(frame.to_numpy()), kept)
    pd.testing.assert_frame_equal(drop_redundant(cov=frame.assign(flat=0).cov()), kept.cov())


@pytest.mark.parametrize("seed", range(20))
def test_as_many_columns_stay_as_the_rank(seed):
    data = np.random.default_rng(seed).normal(size=(25, 40))
    assert redundant_columns(data) == tuple(range(24, 40))
    assert redundant_columns(cov=np.cov(data.T)) == tuple(range(24, 40))


def test_tolerance_and_gaps(frame):
    frame = frame[["a", "c"]].assign(near=frame.a + 1e-3 * frame.total)
    assert redundant_columns(frame) == ()
    assert redundant_columns(cov=frame.cov(), tolerance=1e-4) == ("near",)
    frame.iloc[0, 0] = np.nan
    with pytest.warns(UserWarning, match="Dropped 1 of 30"):
        assert drop_redundant(frame, tolerance=1e-4, missing="drop").shape == (30, 2)


@pytest.mark.parametrize("given", [{}, {"data": INDEFINITE, "cov": INDEFINITE}])
def test_one_input_is_needed(given):
    with pytest.raises(ValueError, match="either data or cov"):
        drop_redundant(**given)
