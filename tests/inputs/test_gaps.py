import numpy as np
import pandas as pd
import pytest

from toolkit.inputs import complete_rows, read_columns, read_table

FRAME = pd.DataFrame({"a": [1, 2, np.nan, np.nan], "b": [5, 3, 4, np.inf]}, index=list("wxyz"))
Y = read_columns([np.nan, 1, 2, 3], "y")


def test_clean_tables_give_no_mask():
    values = np.random.default_rng(0).normal(size=(6, 4))
    for layout in values, values.T, values[::2, ::2], values * 0 + 9e149:
        assert complete_rows("raise", data=read_table(layout), y=None) is None


def test_the_error_names_columns_counts_row_and_way_out():
    message = r"2 in column 'a', 1 in column 'b'.*row 2 \(labelled 'y'\).*y has.*row 0.*3 of 4"
    with pytest.raises(ValueError, match=message):
        complete_rows("raise", data=read_table(FRAME), y=Y)


def test_a_caller_without_the_argument_does_not_offer_it():
    with pytest.raises(ValueError, match="remove those rows"):
        complete_rows(None, y=Y)


def test_dropping_joins_the_tables():
    with pytest.warns(UserWarning, match="Dropped 3 of 4 rows"):
        keep = complete_rows("drop", data=read_table(FRAME), y=Y)
    assert keep.tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("missing", "data", "message"),
    [
        ("drop", FRAME.assign(c=np.nan), "Wholly empty: column 'c'.*No row is complete"),
        ("raise", [[1, np.inf], [2, -np.inf], [3, 0]], "infinities: 2 in column 1"),
        ("raise", [[1, 1e308], [2, 3]], "Column 1 .*1e\\+308 in row 0"),
        ("omit", [[1, 2]], "'raise', 'drop'"),
    ],
)
def test_refusals(missing, data, message):
    with pytest.raises(ValueError, match=message):
        complete_rows(missing, data=read_table(data))


def test_values_whose_squares_vanish_are_refused():
    with pytest.raises(ValueError, match="3e-200.*rescale"):
        complete_rows("raise", data=read_table([[1e-200, 0], [0, -3e-200], [0, 0]]))
    assert complete_rows("raise", data=read_table(np.zeros((3, 2)))) is None
