"""What comes through the door."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolkit.inputs.messages import shown


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers with their labels.

    `values` is 2-D float64 with NaN for gaps. It may be the caller's own memory, read-only or in
    any layout: never write to it, and copy it into C order before it goes to a kernel. `columns`
    holds names if `named`, and otherwise positions. `index` is a pandas index or None.

    A target has `classes` if its columns are the indicators of one column of labels. If it was
    taken from among the columns of its table, `taken` holds their positions there.
    """

    values: np.ndarray
    columns: tuple[Hashable, ...]
    named: bool = False
    index: Any = None
    classes: bool = False
    taken: tuple[int, ...] = ()

    def row_name(self, row: int) -> str:
        """A row for a message: its position, and its label if that differs."""
        if self.index is None or shown(self.index[row]) == str(row):
            return f"row {row}"
        return f"row {row} (labelled {shown(self.index[row])})"
