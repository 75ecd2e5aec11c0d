"""Reading what is to be predicted, and pairing its rows with a table's."""

import re
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from toolkit.inputs.arguments import is_whole
from toolkit.inputs.causes import CategoryError
from toolkit.inputs.conversion import NUMERIC_KINDS, as_array, is_a, is_gap
from toolkit.inputs.limits import MAX_SQUARE
from toolkit.inputs.messages import counted, listing, shown, warn
from toolkit.inputs.names import positions
from toolkit.inputs.reading import read_columns, read_table
from toolkit.inputs.table import Table


def read_with_target(
    data: Any, target: Any, labels: bool = True, *, formula: bool = True
) -> tuple[Table, Table | None]:
    """A table and its target: None, values as for `read_target`, or columns of the table itself.

    Such columns stay in the table, so that positions count as the caller's do, and the target's
    `taken` says where. A named column of class labels stays as class numbers. `formula` says
    that the caller has such an argument, to which the refusal of a text column can point.
    """
    label = _column_label(data, target)
    try:
        if labels and label is not None and (both := _take_classes(data, label)):
            return both
        table = read_table(data)
    except CategoryError as error:
        if not formula:
            raise
        example = "y" if label is None else str(label)
        example = example if example.isidentifier() else f"`{example}`"
        step = "make the target a column named y, and " if label is None else ""
        raise CategoryError(
            f"{error} For a regression, best_subsets takes a category as a factor that enters "
            f'whole: {step}pass formula="{example} ~ ." in place of target=.'
        ) from None
    if target is None:
        return table, None
    if _names_columns(target, table):
        taken = positions(target, table, "target")
        columns = tuple(table.columns[j] for j in taken)
        return table, replace(table, values=table.values[:, taken], columns=columns, taken=taken)
    return table, read_target(target, table, "target", labels)


def read_target(target: Any, table: Table, name: str = "y", labels: bool = False) -> Table:
    """One or more numeric columns, in the row order of `table`.

    With `labels`, one column of text, categories or booleans becomes indicator columns, one for
    each class but the first to appear. Integers are numbers, not classes.
    """
    if isinstance(target, Table):
        return paired(target, table, name)
    cells = _class_labels(target, name) if labels else None
    if cells is not None:
        index = target.index if is_a(target, "pandas", "Series", "DataFrame") else None
        return paired(_indicators(cells, index, name), table, name)
    read = paired(read_columns(target, name), table, name)
    _check_leak(read, table, name)
    return read


def paired(other: Table, table: Table, name: str) -> Table:
    """`other` in the row order of `table`: by label if both have an index, else by position."""
    if len(other.values) != len(table.values):
        turned = len(other.values) == len(table.columns)
        raise ValueError(
            f"{name} has {counted(len(other.values), 'row')}, but the table that it goes with "
            f"has {len(table.values):,}."
            + " If that table has a column for each observation, transpose it."
            * turned
        )
    if other.index is None or table.index is None or other.index.equals(table.index):
        return other if table.index is None else replace(other, index=table.index)
    order = _row_order(other.index, table.index, name)
    return replace(other, values=other.values[order], index=table.index)


def distinct_labels(cells: list[Any]) -> list[Any]:
    """Those that are not gaps, in the order in which they appear."""
    return [label for label in dict.fromkeys(cells) if not is_gap(label)]


def _names_columns(target: Any, table: Table) -> bool:
    """A list of names is told from a list of class labels by its length."""
    if isinstance(target, list | tuple) and 0 < len(target) < len(table.values):
        return isinstance(target[0], str) and target[0] in table.columns
    return isinstance(target, str) or is_whole(target)


def _check_leak(target: Table, table: Table, name: str) -> None:
    """A column that was passed as the target and left in the table predicts itself."""
    if not (target.named and table.named):
        return
    for label, values in zip(target.columns, target.values.T, strict=True):
        if isinstance(label, str) and label in table.columns:
            column = table.values[:, table.columns.index(label)]
            if np.array_equal(column, values, equal_nan=True):
                warn(
                    f"Column {shown(label)} is both {name} and a predictor. Drop it from the table."
                )
                return


def _column_label(data: Any, target: Any) -> Any:
    """The name of the one column that `target` names, or whose position it is; or else None."""
    if isinstance(target, str):
        return target
    if is_whole(target) and _is_frame(data) and 0 <= target < data.shape[1]:
        return data.columns[int(target)]
    return None


def _is_frame(data: Any) -> bool:
    return is_a(data, "pandas", "DataFrame") or is_a(data, "polars", "DataFrame")


def _take_classes(data: Any, label: Any) -> tuple[Table, Table] | None:
    """The table and the target, if that column of a frame holds class labels."""
    pandas = is_a(data, "pandas", "DataFrame")
    if not _is_frame(data) or list(data.columns).count(label) != 1:
        return None
    if (cells := _class_labels(data[label], "target")) is None:
        return None
    rest = read_table(data.drop(columns=label) if pandas else data.drop(label))
    target, j = _indicators(cells, rest.index, "target"), list(data.columns).index(label)
    values = np.insert(rest.values, j, target.values @ np.arange(1, len(target.columns) + 1), 1)
    return replace(rest, values=values, columns=tuple(data.columns)), replace(target, taken=(j,))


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
    if _is_frame(target):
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
    try:
        present = distinct_labels(cells)
    except TypeError:  # a cell holds a list, say
        return None
    classes = present and all(isinstance(cell, str | bytes | bool | np.bool_) for cell in present)
    return cells if classes and not _spell_numbers(set(present)) else None


def _spell_numbers(classes: set[Any]) -> bool:
    """Whether these are measurements left as text: mostly numbers, and not all whole ones."""
    numbers = [text for text in map(str, classes) if re.fullmatch(r"[-+]?[\d.,]*\d", text)]
    return 2 * len(numbers) > len(classes) and any("." in text or "," in text for text in numbers)


def _indicators(cells: list[Any], index: Any, name: str) -> Table:
    classes = {label: code for code, label in enumerate(distinct_labels(cells))}
    codes = np.fromiter(map(classes.get, cells, repeat(-1)), np.intp, len(cells))
    if len(classes) < 2:
        raise ValueError(f"{name} needs two classes or more, but has {listing(classes) or 'none'}.")
    if len(classes) > MAX_SQUARE or 2 * len(classes) > max(len(cells), 4) + 2:
        raise ValueError(
            f"{name} has {len(classes):,} classes in {len(cells):,} rows, such as "
            f"{shown(next(iter(classes)))}. It looks like an identifier, not like class labels."
        )
    spellings: dict[str, Any] = {}
    for label in classes:
        if (twin := spellings.setdefault(str(label).strip(), label)) != label:
            warn(f"{name} has the classes {listing([twin, label])}, which differ only by spaces.")
    values = (codes[:, None] == np.arange(1, len(classes))).astype(np.float64)
    values[codes < 0] = np.nan
    return Table(values, tuple(classes)[1:], True, index, classes=True)
