"""Reading what is to be predicted, and pairing its rows with a table's."""

import re
from typing import Any

import numpy as np

from toolkit.inputs.conversion import NUMERIC_KINDS, as_array, is_a, is_gap
from toolkit.inputs.limits import MAX_SQUARE
from toolkit.inputs.messages import counted, listing, shown
from toolkit.inputs.reading import read_columns
from toolkit.inputs.table import Table


def read_target(target: Any, table: Table, name: str = "y", labels: bool = False) -> Table:
    """One or more numeric columns, in the row order of `table`.

    Rows are paired by label when both sides have a pandas index, and otherwise by position. With
    `labels`, one column of text, categories or booleans becomes indicator columns, one for each
    class but the first to appear. Integers are numbers, not classes.
    """
    cells = _class_labels(target, name) if labels and not isinstance(target, Table) else None
    if cells is None:
        read = read_columns(target, name)
    else:
        index = target.index if is_a(target, "pandas", "Series", "DataFrame") else None
        read = _indicators(cells, index, name)
    if len(read.values) != len(table.values):
        raise ValueError(
            f"{name} has {counted(len(read.values), 'row')}, but the table that it goes with "
            f"has {len(table.values):,}."
        )
    if read.index is None or table.index is None or read.index.equals(table.index):
        index = read.index if table.index is None else table.index
        return Table(read.values, read.columns, read.named, index)
    order = _row_order(read.index, table.index, name)
    return Table(read.values[order], read.columns, read.named, table.index)


def _row_order(own: Any, wanted: Any, name: str) -> np.ndarray:
    way_out = f"To pair the rows by position, pass {name}.to_numpy()."
    if not (own.is_unique and wanted.is_unique):
        raise ValueError(
            f"The index of {name} differs from the table's, and repeated labels prevent "
            f"aligning them. {way_out}"
        )
    order = own.to_flat_index().get_indexer(wanted.to_flat_index())
    if (order < 0).any():
        raise ValueError(
            f"The index of {name} differs from the table's: it lacks "
            f"{listing(wanted[order < 0], 3)}. {way_out}"
        )
    return order


def _class_labels(target: Any, name: str) -> list[Any] | None:
    """The cells of a single column of class labels, or None if `target` is something else."""
    if is_a(target, "pandas", "DataFrame") or is_a(target, "polars", "DataFrame"):
        if target.shape[1] != 1:
            return None
        target = target[target.columns[0]]
    if str(getattr(target, "dtype", "")) == "category":
        return target.tolist()
    if is_a(target, "pyarrow", "Table", "RecordBatch"):
        return _class_labels(target.to_pandas(), name)
    array = as_array(target, name)
    if array.shape[1:] not in ((), (1,)) or array.dtype.kind in NUMERIC_KINDS.replace("b", ""):
        return None
    cells = array.ravel().tolist()
    present = [cell for cell in cells if not is_gap(cell)]
    classes = present and all(isinstance(cell, str | bytes | bool | np.bool_) for cell in present)
    return cells if classes and not _spell_numbers(set(present)) else None


def _spell_numbers(classes: set[Any]) -> bool:
    """Whether these are measurements left as text: mostly numbers, and not all whole ones."""
    numbers = [text for text in map(str, classes) if re.fullmatch(r"[-+]?[\d.,]*\d", text)]
    return 2 * len(numbers) > len(classes) and any("." in text or "," in text for text in numbers)


def _indicators(cells: list[Any], index: Any, name: str) -> Table:
    classes: dict[Any, int] = {}
    codes = np.array([-1 if is_gap(c) else classes.setdefault(c, len(classes)) for c in cells])
    if len(classes) < 2:
        raise ValueError(f"{name} needs two classes or more, but has {listing(classes) or 'none'}.")
    if len(classes) > MAX_SQUARE or 2 * len(classes) > max(len(cells), 4) + 2:
        raise ValueError(
            f"{name} has {len(classes):,} classes in {len(cells):,} rows, such as "
            f"{shown(next(iter(classes)))}. It looks like an identifier, not like class labels."
        )
    values = (codes[:, None] == np.arange(1, len(classes))).astype(np.float64)
    values[codes < 0] = np.nan
    return Table(values, tuple(classes)[1:], True, index)
