import numpy as np
import pandas as pd
import pytest

from toolkit import datasets
from toolkit.inputs import read_table

NOISE = np.random.default_rng(0).normal(size=(20, 4))


@pytest.mark.parametrize("start", [0, 1, 1001])
def test_row_numbers_warn_at_the_callers_line(start):
    data = np.insert(NOISE, 2, np.arange(20) + start, axis=1)
    with pytest.warns(UserWarning, match="Column 2 of data only numbers the rows") as caught:
        read_table(data)
    assert [warning.filename for warning in caught] == [__file__]
    assert read_table(data, screen=False).values.shape == (20, 5)


@pytest.mark.parametrize(
    "name", ["Unnamed: 0", "ID", "patient_id", "rownames", "PassengerId", "row_nr"]
)
def test_a_telling_name_warns_even_after_shuffling(name):
    with pytest.warns(UserWarning, match=f"'{name}'.*numbers the rows"):
        read_table(pd.DataFrame({name: [1040, 7, 233, 15], "x": NOISE[:4, 0]}))
    with pytest.warns(UserWarning, match=f"'{name}'.*numbers the rows"):
        read_table(pd.DataFrame({"x": NOISE[:, 0], name: np.arange(20)[::-1] * 3}))


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"A": [1, 2, 3, 4], "B": [10, 30, 20, 40]}),
        pd.DataFrame({"year": range(1990, 2010), "x": NOISE[:, 0]}),
        pd.DataFrame({"price index": NOISE[:, 0], "x": NOISE[:, 1]}),
        pd.DataFrame({"lipid": np.arange(20)[::-1] * 3, "x": NOISE[:, 1]}),
        pd.DataFrame({"height; cm": NOISE[:, 0]}),
        pd.DataFrame(NOISE, columns=["850", "852", "854", "856"]),
        pd.DataFrame(NOISE * 9, columns=["0", "1", "2", "3"]),
        pd.DataFrame(NOISE - NOISE.mean(axis=0)),
        pd.DataFrame(np.ones((20, 3))),
        NOISE[:4],
        np.eye(4),
        np.ones((3, 3)),
    ],
)
def test_honest_tables_pass_in_silence(data):
    assert read_table(data).values.shape == data.shape


@pytest.mark.parametrize("name", datasets.names())
def test_bundled_data_passes_in_silence(name):
    frame = datasets.load(name)[0]
    assert read_table(frame).columns == tuple(frame.columns)


def test_a_matrix_passed_as_data():
    for correlations in np.corrcoef(NOISE.T), pd.DataFrame(NOISE).corr().round(2):
        with pytest.raises(ValueError, match="correlation matrix.*cov="):
            read_table(correlations)
    with pytest.warns(UserWarning, match="covariance matrix.*cov="):
        read_table(np.cov(NOISE.T))


def test_one_triangle_of_correlations_passed_as_data():
    with pytest.raises(ValueError, match="correlation matrix.*cov="):
        read_table(np.tril(np.corrcoef(NOISE.T)))
