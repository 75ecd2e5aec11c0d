"""Which rows of a table count, and how much each one weighs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolkit.inputs.arguments import choice
from toolkit.inputs.gaps import complete_rows
from toolkit.inputs.messages import shown
from toolkit.inputs.reading import read_columns
from toolkit.inputs.table import Table
from toolkit.inputs.target import paired

MISSING = ("raise", "drop", "pairwise")


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that a job uses.

    Weights that are all whole numbers count copies of their rows. Any others are relative, like
    survey weights: only their ratios matter, and each row is still one observation.

    Attributes:
        kept: the positions of those rows in the table. A row of weight zero is not among them.
        weights: one for each of them, positive, and summing to `count`.
        count: the number of observations: the sum of whole weights, or else the number of rows.
        copies: whether the weights count copies. They do if none were given, as all are then 1.
        gaps: whether the rows have gaps, which only `missing="pairwise"` lets through.
    """

    kept: np.ndarray
    weights: np.ndarray
    count: int
    copies: bool = True
    gaps: bool = False

    @classmethod
    def of(cls, count: int) -> "Rows":
        """Every row of a complete table, unweighted."""
        return cls(np.arange(count), np.ones(count), count)

    @property
    def weighted(self) -> bool:
        """Whether any weight differs from 1."""
        return bool((self.weights != 1).any())

    def take(self, positions: np.ndarray, weights: np.ndarray | None = None) -> "Rows":
        """Some of these rows, with their own weights unless others are given."""
        weights = self.weights[positions] if weights is None else weights
        if not self.copies:
            weights = weights / weights.mean()
        return replace(self, kept=self.kept[positions], weights=weights, count=round(weights.sum()))

    def divisor(self, present: np.ndarray | None = None) -> Any:
        """What turns a weighted sum of squares about the mean into an unbiased variance.

        It is Σw - 1 for copies, and Σw - Σw²/Σw for relative weights, as in R's `cov.wt`. Given a
        mask of the cells that are `present`, there is one divisor for each of its columns.
        """
        if self.copies:
            return (self.count if present is None else self.weights @ present) - 1
        weights = self.weights if present is None else self.weights[:, None] * present
        running = weights.cumsum(axis=0)
        # As a sum over pairs of rows, which does not cancel when one weight dwarfs the rest.
        return 2 * (weights[1:] * running[:-1]).sum(axis=0) / running[-1]


def read_weights(sample_weight: Any, table: Table) -> Table | None:
    """One column with a weight for each row of `table`. None is negative; gaps pass."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, str):
        raise ValueError(
            f"sample_weight takes a number for each row, not the name {shown(sample_weight)}. Pass "
            "that column's values, and leave the column out of the table."
        )
    column = paired(read_columns(sample_weight, "sample_weight"), table, "sample_weight")
    if len(column.columns) != 1:
        raise ValueError(f"sample_weight must be one column, not {len(column.columns)}.")
    weights = column.values[:, 0]
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"sample_weight cannot be negative or infinite, but is {weights[row]:g} in "
            f"{table.row_name(row)}. A weight of 0 leaves a row out."
        )
    if not (weights > 0).any():
        raise ValueError("sample_weight is zero in every row: give some rows a weight.")
    return column


def usable_rows(missing: str, sample_weight: Any, /, **tables: Table | None) -> Rows:
    """The rows to use of tables that are paired already. The keywords name them in messages.

    A row of weight zero is left out as if it had never been given, gaps and all. In the others a
    gap is refused (`"raise"`), costs its row (`"drop"`), or stays (`"pairwise"`).

    >>> rows = usable_rows("raise", [2, 0, 3], data=read_columns([1.5, None, 4], "data"))
    >>> rows.kept, rows.weights, rows.count
    (array([0, 2]), array([2., 3.]), 5)
    """
    choice(missing, "missing", MISSING)
    given = {name: table for name, table in tables.items() if table is not None}
    first = next(iter(given.values()))
    weights, keep = np.ones(len(first.values)), np.ones(len(first.values), dtype=bool)
    unweighed = None
    if (column := read_weights(sample_weight, first)) is not None:
        weights = column.values[:, 0]
        keep = weights != 0
        # Only the gaps of the weights are checked from here on, since their size is free.
        unweighed = replace(column, values=np.where(np.isnan(column.values), np.nan, 1.0))
        if not keep.all():
            given = {name: _filled(table, ~keep[:, None]) for name, table in given.items()}

    gaps = False
    if missing == "pairwise":
        absent = {name: np.isnan(table.values) for name, table in given.items()}
        filled = {name: _filled(table, absent[name]) for name, table in given.items()}
        complete_rows(None, **filled, sample_weight=unweighed)
        cells = np.hstack(list(absent.values()))
        keep &= ~cells.all(axis=1)
        gaps = bool(cells[keep].any())
    else:
        complete = complete_rows(missing, True, **given, sample_weight=unweighed)
        if complete is not None:
            keep &= complete
    if not keep.any():
        raise ValueError(f"No row of {next(iter(given))} has both values and a positive weight.")
    return _counted(np.flatnonzero(keep), weights[keep], gaps)


def _filled(table: Table, cells: np.ndarray) -> Table:
    """The table with zero in those cells, so that a check passes over them."""
    return replace(table, values=np.where(cells, 0.0, table.values))


def _counted(kept: np.ndarray, weights: np.ndarray, gaps: bool) -> Rows:
    # From 2**53 on every float is whole, which then says nothing about copies.
    if weights.max() < 2**53 / len(weights) and (weights % 1 == 0).all():
        return Rows(kept, weights, int(weights.sum()), True, gaps)
    weights = weights / weights.max()
    return Rows(kept, weights / weights.mean(), len(kept), False, gaps)
