"""Offsets and numbers of trials: a number for each row, which is neither candidate nor target."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.conversion import is_a
from toolkit.inputs.messages import shown, suggestion
from toolkit.inputs.new_rows import column_labels
from toolkit.inputs.target import paired
from toolkit.subsets.problem.formulas.design import Design


class OffsetSource(NamedTuple):
    """Where the argument `offset=` of a fit came from. A formula's own offset is in its design."""

    column: Hashable | None  # the column of data that it named
    passed: bool  # whether it was an array instead


def names_column(value: Any) -> bool:
    """Whether an argument is a column's name or position, and not the values themselves."""
    return isinstance(value, str) or is_whole(value)


def read_vector(value: Any, table: Table, name: str) -> Table:
    """One column of numbers, in the row order of `table`."""
    column = paired(inputs.read_columns(value, name), table, name)
    if len(column.columns) != 1:
        raise ValueError(f"{name} must be one column, not {len(column.columns)}.")
    return column


def new_offset(
    new: Any, count: int, source: OffsetSource | None, design: Design | None, given: Any = None
) -> np.ndarray | None:
    """The whole offset of the `count` rows of `new`, or None if the fit had none.

    `given` takes the place of the fit's `offset=`. A formula's `offset(...)` is added to it.
    """
    parts = [design.offset(new)] if design is not None and design.offsets else []
    if source is None and given is not None:
        raise ValueError("offset= is for a model that was fitted with offset=. Leave it out.")
    if source is not None:
        parts.append(_read_new(new, count, source, given))
    return np.sum(parts, axis=0) if parts else None


def _read_new(new: Any, count: int, source: OffsetSource, given: Any) -> np.ndarray:
    if given is None and source.passed:
        raise ValueError(
            "The model was fitted with an array as offset=, so the new rows need theirs: pass "
            "offset=, with a number for each row."
        )
    if given is None or isinstance(given, str):
        column = source.column if given is None else given
        frame = inputs.as_frame(new, [column])
        labels = [] if frame is None else column_labels(frame)
        if str(column) not in map(str, labels):
            raise ValueError(
                f"new has no column {shown(column)}, which is the model's offset."
                f"{suggestion(column, labels)} Add it, or pass its values as offset=."
            )
        return inputs.read_new(frame, [column], True).values[:, 0]
    if np.ndim(given) == 0:
        return np.full(count, inputs.number(given, "offset"))
    index = new.index if is_a(new, "pandas", "DataFrame") else None
    vector = read_vector(given, Table(np.empty((count, 0)), (), index=index), "offset")
    inputs.complete_rows(None, offset=vector)
    return vector.values[:, 0]
