"""Tables that are all numbers and still not what their owner meant."""

import re

import numpy as np

from toolkit.inputs.causes import reads_as_number, separator_cause
from toolkit.inputs.conversion import is_default_index
from toolkit.inputs.messages import listing, shown, warn
from toolkit.inputs.table import Table

# In a shorter table, 1, 2, 3, ... may well be data.
_FEWEST_ROWS = 8
_SAVED_INDEX = ("Unnamed: 0", "")
_COUNTER = re.compile(
    r"(?i)(.*[ _.])?id|(?-i:.*[a-z]I[dD])|index|row(s|.?(names?|index|nr))?|n[or]\.?|#|obs|case"
    r"|level_0"
)


def check_slips(table: Table, name: str) -> None:
    """Refuse what is surely a slip, and warn of what probably is."""
    _check_split(table, name)
    _check_square(table, name)
    check_counters(table, name)
    _check_header(table, name)
    _check_total(table, name)


def _check_split(table: Table, name: str) -> None:
    """Split at its decimal commas, a file of semicolons can leave one column of integers."""
    label = table.columns[0]
    shifted = table.index is not None and not is_default_index(table.index)
    if len(table.columns) == 1 and shifted and (cause := separator_cause(label)):
        raise ValueError(f"{name} has a single column, named {shown(label)}. {cause}")


def _check_square(table: Table, name: str) -> None:
    if len(table.values) != len(table.columns) or not (table.values.diagonal() > 0).all():
        return
    values = np.nan_to_num(table.values[:100, :100])  # a corner is evidence enough
    lower, upper = np.tril(values, -1), np.triu(values, 1)
    if not (lower.any() or upper.any()) or (values == values[0, 0]).all():
        return
    mirrored = np.allclose(lower, upper.T, rtol=1e-6, atol=0)
    triangle = not (lower.any() and upper.any()) and (values % 1).any()
    way_out = f"{name} takes one row per observation; a matrix goes in cov=."
    if (mirrored or triangle) and np.allclose(values.diagonal(), 1) and abs(values).max() < 1.001:
        raise ValueError(f"{name} looks like a correlation matrix, but {way_out}")
    if mirrored and len(values) > 2:
        warn(f"{name} is symmetric, like a covariance matrix, but {way_out}")


def check_counters(table: Table, name: str) -> None:
    """Warn of columns that only number the rows."""
    values, found = table.values, set[int]()
    long = len(values) >= _FEWEST_ROWS
    for j in np.flatnonzero(long & (values[-1] == values[0] + (len(values) - 1))):
        column = values[:, j]
        years = 1500 <= column[0] <= column[-1] <= 2300
        if column[0].is_integer() and not years and (np.diff(column) == 1).all():
            found.add(int(j))
    # Rows may since have been filtered or shuffled, so a telling name needs less evidence.
    for k, label in enumerate(table.columns[: None if long and table.named else 1]):
        if isinstance(label, str) and (label in _SAVED_INDEX or _COUNTER.fullmatch(label)):
            column = values[np.isfinite(values[:, k]), k]
            distinct = len(column) > 2 and len(np.unique(column)) == len(column)
            if (column % 1 == 0).all() and (distinct or label in _SAVED_INDEX and len(column)):
                found.add(k)
    if found:
        warn(
            f"Column {listing(table.columns[j] for j in sorted(found))} of {name} only numbers "
            "the rows, yet is used as a variable. If it is a saved index or an identifier, drop "
            "it, or read the file with index_col=."
        )


def _check_header(table: Table, name: str) -> None:
    """Wavelengths and years are numbers too, but they come in order and differ from the data."""
    if not isinstance(table.columns[0], str) or len(table.columns) < 2:
        return
    # pandas tells repeated names apart by a suffix, as in "0.5.1".
    texts = (re.sub(r"(\.\d+)\.\d+$", r"\1", str(label)) for label in table.columns)
    numbers = []
    for text in texts:
        if not reads_as_number(text):
            return
        numbers.append(float(text))
    low, high = np.fmin.reduce(table.values), np.fmax.reduce(table.values)
    if np.mean((low <= numbers) & (numbers <= high)) > 0.7 and numbers != sorted(set(numbers)):
        warn(
            f"The column names of {name} ({listing(table.columns, 3)}) look like a row of data. "
            "If the file has no header, read it with header=None."
        )


def _check_total(table: Table, name: str) -> None:
    values = table.values
    if len(values) < _FEWEST_ROWS or not table.named:
        return
    # The last row of centred data is minus the sum of the others, so it does not pass for a total.
    last = values[-1]
    if not last[0] or not abs(values[:-1, 0].sum() - last[0]) <= 1e-4 * abs(last[0]):
        return
    if np.count_nonzero(last) > 1 and np.allclose(values[:-1].sum(axis=0), last, 1e-4, 0):
        warn(
            f"The last row of {name} is the sum of the others, yet is used as an observation. "
            "If it is a total, drop it."
        )
