import datetime
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from toolkit.inputs import read_columns, read_table

ROWS = [[1, 0, 7], [4, 1, 2], [2, 1, 9], [8, 0, 3]]
GAPPY = [[1, None, 7], [4, 1, 2], [None, 1, 9], [8, 0, 3]]
NAMES = ["a", "größe", "c"]


def pandas_frame(rows, dtype=None):
    return pd.DataFrame(rows, columns=NAMES, dtype=dtype)


def polars_frame(rows):
    return pl.DataFrame(rows, schema=NAMES, orient="row")


def masked(rows):
    values = np.array(rows, dtype=float)
    return np.ma.array(np.nan_to_num(values, nan=-999).astype(int), mask=np.isnan(values))


HOLDERS = {
    "lists": lambda rows: rows,
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "float32": lambda rows: np.array(rows, dtype=np.float32),
    "big-endian": lambda rows: np.array(rows, dtype=">f8"),
    "fortran": lambda rows: np.array(rows, dtype=float, order="F"),
    "strided": lambda rows: np.array(rows, dtype=float).repeat(2, axis=1)[:, ::2],
    "matrix": lambda rows: np.array(rows, dtype=float).view(np.matrix),
    "objects": lambda rows: np.array(rows, dtype=object),
    "decimals": lambda rows: [[x and Decimal(x) for x in row] for row in rows],
    "masked": masked,
    "masked objects": lambda rows: masked(rows).astype(object),
    "masked rows": lambda rows: list(masked(rows)),
    "pandas": pandas_frame,
    "pandas nullable": lambda rows: pandas_frame(rows, "Int64").astype({"größe": "boolean"}),
    "pandas arrow": lambda rows: pandas_frame(rows, "int64[pyarrow]"),
    "pandas objects": lambda rows: pandas_frame(rows, "Int64").astype(object),
    "pandas sparse": lambda rows: pandas_frame(rows).astype(pd.SparseDtype(float)),
    "polars": polars_frame,
    "polars floats": lambda rows: polars_frame(rows).cast(pl.Float64),
    "polars mixed": lambda rows: polars_frame(rows).cast({"a": pl.Decimal(9, 2), "größe": bool}),
    "arrow": lambda rows: pa.table(pandas_frame(rows)),
}


@pytest.mark.parametrize("rows", [ROWS, GAPPY], ids=["complete", "gaps"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_container_gives_the_plain_array(holder, rows):
    table = read_table(HOLDERS[holder](rows))
    assert type(table.values) is np.ndarray
    assert_array_equal(table.values, np.array(rows, dtype=float), strict=True)
    assert table.named == holder.startswith(("pandas", "polars", "arrow"))
    assert table.columns == (tuple(NAMES) if table.named else (0, 1, 2))


def test_floats_are_not_copied():
    array = np.array(ROWS, dtype=float)
    assert np.shares_memory(read_table(array).values, array)
    assert np.shares_memory(read_table(pd.DataFrame(array, copy=False)).values, array)


@pytest.mark.parametrize("vector", [list, np.array, pd.Series, pl.Series, pd.Index, pa.array])
def test_a_vector_is_one_column_only_where_that_is_meant(vector):
    assert read_columns(vector([3, 1, 2]), "y").values.tolist() == [[3], [1], [2]]
    with pytest.raises(ValueError, match="two dimensions"):
        read_table(vector([3, 1, 2]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Ann", "Bo", "Cy"], "'Ann'.*labels the rows"),
        (["0017", "0018", "0020"], "'0017'.*identifier"),
        ([None, "3,5", "4,25"], "row 1 holds '3,5'.*decimal comma"),
        (["1,250", "3", "4"], "'1,250'.*decimal comma or a thousands"),
        (["1.250,5", "3", "4"], "thousands='.'"),
        (["12%", "3%", "4%"], "'12%'.*unit or symbol"),
        (["1", "?", "4"], r"row 1 holds '\?'.*na_values"),
        (["2024-01-31"] * 3, "'2024-01-31'.*date"),
        ([datetime.date(2024, 1, 31)] * 3, "2024.*Dates"),
        ([datetime.datetime(2024, 1, 31)] * 3, "2024.*Dates"),
        ([datetime.timedelta(days=2)] * 3, "Dates and times"),
        ([[1, 2], [3], [4]], "one real number"),
    ],
)
def test_a_column_that_is_not_numeric_is_named_with_a_value(frame, cells, message):
    with pytest.raises(ValueError, match=f"Column 'odd' of data .*{message}"):
        read_table(frame({"x": [1.0, 5, 2], "odd": cells}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"g": pd.Categorical([3, 1])}), "'g'.*categories, such as 3"),
        (pd.DataFrame(ROWS, columns=["a", "b", "a"]), "duplicate column names: 'a'"),
        ([[1, 2], [3, "x"]], "Column 1 .*row 1 holds 'x'"),
        ([[1, 2], [3]], "row 0 has 2 values and row 1 has 1"),
        ([[1, 2], [3, [4, 5]]], "one number in each cell"),
        ([[1, 10**400]], "too large"),
        (np.array([[1j, 2]]), "real number"),
        (np.array([["2024-01-31"]], dtype="M8[ns]"), "2024-01-31.*date"),
        (np.array([[np.timedelta64(1)], [None]], dtype=object), "real number"),
        (np.zeros((2, 2, 2)), r"\(2, 2, 2\)"),
        (np.zeros((0, 3)), "0 rows"),
        (pd.DataFrame(), "empty"),
        (pl.DataFrame(), "empty"),
        (np.zeros(2, dtype=[("a", float)]), "record array"),
        (scipy.sparse.eye(3), "toarray"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        ({"a": [1, 2]}, "pandas.DataFrame"),
        ("table.csv", "read_csv"),
        (Path("table.csv"), "read_csv"),
        (iter(ROWS), "list"),
        (None, "not None"),
    ],
)
def test_other_refusals(data, message):
    with pytest.raises(ValueError, match=message):
        read_table(data)


@pytest.mark.processes
def test_arrays_need_no_other_library_and_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
from toolkit.inputs import *
table = read_table([[1, 2], [3, 5], [0, 1]])
complete_rows("raise", data=table, y=read_target(["a", "b", "a"], table, labels=True))
read_matrix([[2, 1], [1, 2]])
assert not {"pandas", "scipy", "polars", "numba", "tqdm"} & set(sys.modules)
import polars as pl
table = read_table(pl.DataFrame({"a": [1, None, 3], "b": [True, False, None]}))
classes = read_target(pl.Series(["u", "v", "u"], dtype=pl.Categorical), table, labels=True)
print(table.values.tolist(), classes.values.tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[[1.0, 1.0], [nan, 0.0], [3.0, nan]] [[0.0], [1.0], [0.0]]\n", done


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((pd.DataFrame(np.eye(3)), None), r"tuple that holds a table.*\(frame, target\)"),
        ([{"a": 1}, {"a": 2}], r"pandas.DataFrame\(data\)"),
        ({"a": pd.Series([1, 2])}, r"not a dict\. Make a frame"),
        ([[1], [0.5, 1], [0.2, 0.3, 1]], "one triangle only"),
        ([1, 2, 3], "for one row"),
    ],
)
def test_things_that_are_nearly_a_table(data, message):
    with pytest.raises(ValueError, match=message):
        read_table(data)
