"""New rows for a fitted result, matched to the columns that it was fitted on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from toolkit.inputs.conversion import as_array, is_a, is_default_index
from toolkit.inputs.gaps import complete_rows
from toolkit.inputs.messages import counted, listing, suggestion
from toolkit.inputs.reading import read_table
from toolkit.inputs.table import Table


def read_new(
    new: Any,
    columns: Sequence[Hashable],
    named: bool,
    needed: Sequence[int] | None = None,
    *,
    name: str = "new",
    gaps: bool = False,
) -> Table:
    """The columns of `new` at the positions `needed` (by default all) of a fitted table.

    `columns` and `named` are that table's. If both it and `new` have names, they are matched by
    name, and `new` may hold other columns of any type. Otherwise `new` has either every column of
    that table or only the needed ones, in order. One row may be a dict, a Series or a flat list.
    Gaps are refused, unless `gaps`; infinities always are.

    >>> read_new({"c": 3, "note": "late", "a": 1}, ["a", "b", "c"], True, [0, 2]).values
    array([[1., 3.]])
    """
    needed = list(range(len(columns)) if needed is None else needed)
    wanted = tuple(columns[j] for j in needed)
    frame = as_frame(new, wanted, name)
    if frame is None:
        cells = as_array(new, name)
        frame = cells[None] if cells.ndim == 1 else cells
        if frame.ndim != 2:
            raise ValueError(f"{name} must have rows and columns, but its shape is {cells.shape}.")
        places = _by_position(frame.shape[1], len(columns), needed, name)
    elif named or set(wanted) <= set(column_labels(frame)) <= set(
        columns
    ):  # or labelled by position
        places = _by_name(column_labels(frame), wanted, name)
    else:
        places = _by_position(frame.shape[1], len(columns), needed, name)

    pandas = is_a(frame, "pandas", "DataFrame")
    if not needed:
        return Table(np.empty((len(frame), 0)), (), named, frame.index if pandas else None)
    if _is_arrow(frame):
        frame = frame.select(places)
    elif places != list(range(frame.shape[1])):
        frame = frame.iloc[:, places] if pandas else frame[:, places]
    table = replace(read_table(frame, name, screen=False), columns=wanted, named=named)
    present = np.where(np.isnan(table.values), 0.0, table.values) if gaps else table.values
    complete_rows(None, **{name: replace(table, values=present)})
    return table


def as_frame(new: Any, wanted: Sequence[Hashable] = (), name: str = "new") -> Any:
    """`new` as a frame with its cells unread, or None if its columns have no names.

    A dict of single values or a labelled Series is one row; a dict of sequences holds columns; a
    list of dicts holds rows. A Series that is named after the one `wanted` column is that column.
    """
    if is_a(new, "pandas", "DataFrame") or is_a(new, "polars", "DataFrame") or _is_arrow(new):
        return new
    import pandas as pd

    if is_a(new, "pandas", "Series") or is_a(new, "polars", "Series"):
        labels = getattr(new, "index", ())
        if tuple(wanted) == (new.name,) and new.name not in labels:
            return new.to_frame()
        if is_a(new, "polars", "Series") or is_default_index(labels):
            return None
        return new.to_frame().T.infer_objects()
    if isinstance(new, Mapping):
        try:
            return pd.DataFrame(dict(new) if any(map(np.ndim, new.values())) else [dict(new)])
        except ValueError as error:
            raise ValueError(f"The columns of {name} do not make a table: {error}") from None
    if isinstance(new, list | tuple) and new and all(isinstance(row, Mapping) for row in new):
        return pd.DataFrame(list(new))
    return None


def column_labels(frame: Any) -> list[Hashable]:
    """The names of the columns of a pandas, Polars or Arrow frame."""
    return list(frame.schema.names if _is_arrow(frame) else frame.columns)


def _is_arrow(frame: Any) -> bool:
    return is_a(frame, "pyarrow", "Table", "RecordBatch")


def _by_name(labels: list[Hashable], wanted: tuple[Hashable, ...], name: str) -> list[int]:
    """A file turns the name 1990 into "1990", so a name that is absent is tried as text."""
    exact: dict[Hashable, list[int]] = {}
    for j, label in enumerate(labels):
        exact.setdefault(label, []).append(j)
    by_text = {str(label): places for label, places in exact.items()}
    found = [exact.get(label) or by_text.get(str(label), []) for label in wanted]
    if absent := [label for label, places in zip(wanted, found, strict=True) if not places]:
        others = set(labels).difference(wanted)
        hint = suggestion(absent[0], [label for label in labels if label in others])
        if labels == list(range(len(labels))):
            hint = f" To match the columns by position, pass {name}.to_numpy()."
        raise ValueError(f"{name} has no column {listing(absent)}.{hint}")
    if twice := [label for label, places in zip(wanted, found, strict=True) if places[1:]]:
        raise ValueError(f"{name} has duplicate column names: {listing(twice)}. Drop the repeats.")
    return [places[0] for places in found]


def _by_position(width: int, fitted: int, needed: list[int], name: str) -> list[int]:
    if width == fitted or not needed:
        return needed
    if width == len(needed):
        return list(range(width))
    fewer = f", or only the {len(needed):,} that are used" if len(needed) < fitted else ""
    raise ValueError(
        f"{name} has {counted(width, 'column')}, but needs the {fitted:,} of the table that was "
        f"fitted{fewer}, in that table's order."
    )
