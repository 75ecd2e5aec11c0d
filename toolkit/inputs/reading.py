"""Reading a table of observations."""

from collections import Counter
from typing import Any

import numpy as np

from toolkit.inputs.conversion import convert
from toolkit.inputs.limits import check_columns
from toolkit.inputs.messages import listing
from toolkit.inputs.slips import check_slips
from toolkit.inputs.table import Table


def read_table(data: Any, name: str = "data", *, screen: bool = True) -> Table:
    """A 2-D table of numbers with distinct column names. Gaps pass: see `complete_rows`.

    `screen` looks for slips such as a column of row numbers or a correlation matrix. Turn it off
    for new rows of a table that has been screened already. A `Table` has been through the door.
    """
    if isinstance(data, Table):
        return data
    table = checked(convert(data, name, check_columns, vector=False), name)
    if screen:
        with np.errstate(all="ignore"):
            check_slips(table, name)
    return table


def read_columns(data: Any, name: str) -> Table:
    """As `read_table` unscreened, but a vector or a Series is taken as one column."""
    if isinstance(data, Table):
        return data
    return checked(convert(data, name, check_columns, vector=True), name)


def checked(table: Table, name: str) -> Table:
    """The table, unless it is empty or has a name twice."""
    rows, columns = table.values.shape
    if not rows or not columns:
        raise ValueError(f"{name} is empty: it has {rows} rows and {columns} columns.")
    if table.named and len(set(table.columns)) < columns:
        twice = [label for label, count in Counter(table.columns).items() if count > 1]
        raise ValueError(
            f"{name} has duplicate column names: {listing(twice)}. Rename or drop the repeats."
        )
    return table
