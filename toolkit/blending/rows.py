"""The rows that a blend learns from, checked once."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolkit.blending.gaps.checks import rows_to_keep
from toolkit.blending.path import BlendPath
from toolkit.inputs import Table, read_table, read_target
from toolkit.inputs.conversion import is_a
from toolkit.inputs.limits import MAX_COLUMNS, MAX_SQUARE
from toolkit.inputs.messages import shown

_FOR_CLASSES = 'To blend classifiers, use blend_probabilities, or compare_blends with loss="log".'

BLOCK_ROWS = 2048  # rows handled at a time, so that no pass copies the whole table


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Outputs and targets with positive weights. The arrays may be the caller's.

    All are finite, except that with `gaps` the outputs may hold NaN. Once those are filled,
    `shortfalls` says which pairs of models seldom met: see `gaps/overlap.py`.
    """

    outputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    gaps: bool = False
    shortfalls: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> "TrainingRows":
        return TrainingRows(
            self.outputs[rows], self.y[rows], self.weights[rows], self.gaps, self.shortfalls
        )

    def losses(self, path: BlendPath, loss: str, rows: np.ndarray) -> np.ndarray:
        """The weighted sum over `rows` of each candidate's loss."""
        total = np.zeros(len(path.settings))
        for start in range(0, len(rows), BLOCK_ROWS):
            block = self[rows[start : start + BLOCK_ROWS]]
            residuals = block.outputs @ path.weights
            residuals += path.intercepts
            residuals -= block.y[:, None]
            total += block.weights @ loss_function(loss)(residuals, residuals)
        return total


def loss_function(loss: str) -> np.ufunc:
    """From residuals to their "absolute" or "squared" losses."""
    return np.abs if loss == "absolute" else np.square


@dataclass(frozen=True, eq=False)
class CheckedInput:
    """A caller's table and target, the mask of the rows kept (None for all), and their sample."""

    table: Table
    y: np.ndarray
    kept: np.ndarray | None
    sample: TrainingRows


def read_input(outputs: Any, y: Any, sample_weight: Any, missing: str) -> CheckedInput:
    """Check the data of a blend."""
    tables = read_tables(outputs, y, sample_weight)
    kept, gaps = rows_to_keep(missing, tables)
    checked = keep_rows(tables, kept)
    weights = checked.sample.weights
    if (unit := weight_unit(weights.max(initial=0))) != 1:
        weights = weights / unit
    return replace(checked, sample=replace(checked.sample, weights=weights, gaps=gaps))


def weight_unit(size: float) -> float:
    """What to divide weights of that size by, so that weight × square stays within a float."""
    return float(size) if size > 1e8 or 0 < size < 1e-8 else 1.0


def check_size(n_rows: int, n_models: int) -> None:
    """Refuse outputs whose triangular factor would be past the limit."""
    if min(n_rows, n_models) > MAX_SQUARE and n_models <= MAX_COLUMNS:
        raise ValueError(
            f"outputs has {n_rows:,} rows and {n_models:,} columns, and the limit for the lesser "
            f"of the two is {MAX_SQUARE:,}. Blend fewer models, or average them in groups first."
        )


def read_tables(outputs: Any, y: Any, sample_weight: Any, screen: bool = True) -> dict[str, Table]:
    """The arguments by name, as tables with the same rows. They may have gaps."""
    if len(shape := getattr(outputs, "shape", ())) == 2 and not hasattr(outputs, "compute"):
        check_size(*shape)  # before the conversion to floats, which may copy
    if isinstance(outputs, np.ndarray) and outputs.ndim == 3:
        raise ValueError(f"outputs must have two dimensions, not shape {shape}. {_FOR_CLASSES}")
    if isinstance(outputs, dict) and any(getattr(x, "ndim", 1) == 2 for x in outputs.values()):
        raise ValueError(f"outputs must have one column for each model. {_FOR_CLASSES}")
    _refuse_labels(y)
    table = read_table(outputs, "outputs", screen=screen)
    check_size(*table.values.shape)
    tables = {"outputs": table, "y": one_column(y, table, "y")}
    if sample_weight is not None:
        tables["sample_weight"] = one_column(sample_weight, table, "sample_weight")
    return tables


def keep_rows(tables: dict[str, Table], kept: np.ndarray | None) -> CheckedInput:
    """The rows of the mask `kept`. Those of weight zero are left out too, as if never given."""
    table, y = tables["outputs"], tables["y"].values[:, 0]
    weights = np.ones(len(y))
    if "sample_weight" in tables:
        weights = tables["sample_weight"].values[:, 0]
        negative = (weights < 0) & np.isfinite(weights)
        if negative.any():
            row = int(negative.argmax())
            raise ValueError(
                f"sample_weight cannot be negative, but is {weights[row]} in {table.row_name(row)}."
            )
        if not weights.all():
            kept = weights > 0 if kept is None else kept & (weights > 0)
    sample = TrainingRows(table.values, y, weights)
    return CheckedInput(table, y, kept, sample if kept is None else sample[kept])


def check_rows(n_rows: int) -> None:
    """Refuse rows with nothing to learn from."""
    if n_rows < 2:
        raise ValueError(
            f"a blend needs at least 2 complete rows whose weight is not zero, and got {n_rows}"
        )


def _refuse_labels(y: Any) -> None:
    """Text and categories are classes. Text that spells numbers is left to the usual message."""
    if is_a(y, "pandas", "DataFrame") and y.shape[1] == 1:
        y = y.iloc[:, 0]
    series = is_a(y, "pandas", "Series") or is_a(y, "polars", "Series")
    if not (series or isinstance(y, list | tuple) or np.ndim(getattr(y, "T", 0)) == 1):
        return
    cells = np.asarray(getattr(y, "iloc", y)[:100], dtype=object).ravel()
    words = [x for x in cells if isinstance(x, str) and not re.fullmatch(r"[\W\d]*", x)]
    if 2 * len(words) > len(cells) or str(getattr(y, "dtype", "")) == "category" and len(cells):
        raise ValueError(
            f"y holds class labels, such as {shown((words or cells)[0])}, and blend needs numbers. "
            f"{_FOR_CLASSES} If they are measurements, pass y.astype(float)."
        )


def one_column(values: Any, table: Table, name: str) -> Table:
    """An argument with one number for each row of `table`, in its order."""
    column = read_target(values, table, name)
    if len(column.columns) != 1:
        raise ValueError(f"{name} must be one column, not {len(column.columns)}")
    return column
