"""The columns of a frame, in the types that make a formula treat them as a statistician would."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import limits, listing
from toolkit.inputs.causes import misspelling
from toolkit.inputs.conversion import NUMERIC_KINDS
from toolkit.inputs.messages import shown

KINDS = ("number", "boolean", "label", "date")

_FEW_LEVELS = 10  # so many may be a factor's, however few the rows


def kind_of(column: Any, coded: bool, computed: bool) -> str:
    """One of `KINDS`. What is none of the others is a number, or is refused as not being one.

    `coded` says that C() reads the column, and `computed` that only expressions do.
    """
    from pandas.api.types import infer_dtype

    found = infer_dtype(column)
    if found == "boolean":
        return "boolean"
    if found in ("string", "categorical"):
        return "label"
    if found in ("datetime64", "datetime", "date") and computed:
        return "date"
    numeric = found in ("integer", "floating", "mixed-integer-float", "decimal", "empty")
    return "label" if coded and not numeric else "number"


def check_spelling(name: str, column: Any) -> None:
    """Warn of text that is numbers but for some cells, and refuse it if it cannot be a factor.

    All the rows count here, since the one that is to blame may be dropped for its gaps.
    """
    levels = column.dropna().unique().tolist()
    if not (slip := misspelling(levels)):
        return
    text, way_out = slip
    row = int(column.isin([text]).to_numpy().argmax())
    cause = f"it holds {shown(text)} in row {row}. {way_out}"
    if _too_many(len(levels), len(column)):
        raise ValueError(f"Column {shown(name)} of data is not numeric: {cause}")
    inputs.warn(
        f"Column {shown(name)} is used as a factor of {len(levels)} levels, since {cause} If it is "
        f"a factor, write C(`{name}`)."
    )


def numbers_of(column: Any) -> np.ndarray:
    """A numeric column as an array with NaN for gaps: the caller's own memory, if possible."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in NUMERIC_KINDS:
        return np.asarray(column)
    return inputs.read_columns(column, "data").values[:, 0]


def for_fit(name: str, column: Any, kind: str, coded: bool) -> Any:
    """A column on the rows in use, which are numbered afresh."""
    import pandas as pd

    column = column.reset_index(drop=True)
    if kind == "label":
        return _categories(name, column)
    if kind == "date":
        return pd.to_datetime(column)
    if not column.hasnans and kind == "boolean":
        return column.astype(bool)
    # A power of integers can overflow, but the levels of C() should be named as they were.
    if not column.hasnans and coded and column.dtype.kind in "iu":
        return column.astype(np.int64)
    return pd.Series(numbers_of(column), dtype=float)


def for_new_rows(frame: Any, names: Collection[str], kinds: Mapping[str, str]) -> dict[str, Any]:
    """Those columns of `frame`, checked against the kinds that they had at the fit."""
    numbers = [name for name in names if kinds[name] in ("number", "boolean")]
    table = inputs.read_new(frame, numbers, True)
    cells = dict(zip(numbers, table.values.T, strict=True))
    for name in names:
        if kinds[name] == "boolean" and (odd := ~np.isin(cells[name], (0, 1))).any():
            row = int(odd.argmax())
            raise ValueError(
                f"Column {shown(name)} was Boolean at the fit, but new holds {cells[name][row]:g} "
                f"in {table.row_name(row)}. Give True or False, or 1 or 0."
            )
        if name not in cells and (gaps := frame[name].isna().to_numpy()).any():
            raise ValueError(
                f"Column {shown(name)} of new has a gap in row {gaps.argmax()}. Fill it in, or "
                "remove that row."
            )
    return {name: as_new(name, cells.get(name, frame[name]), kinds[name]) for name in names}


def as_new(name: str, cells: Any, kind: str) -> Any:
    """Complete cells, in the type that a column of new rows has."""
    import pandas as pd

    if kind == "label":
        return pd.Series([plain_label(cell) for cell in cells], dtype=object)
    if kind != "date":
        return pd.Series(np.asarray(cells, bool if kind == "boolean" else float))
    try:
        return pd.Series(pd.to_datetime(list(cells)))
    except (ValueError, TypeError):
        raise ValueError(
            f"Column {shown(name)} held dates at the fit, but those of new cannot be read. Convert "
            "it with pandas.to_datetime."
        ) from None


def plain_label(label: Any) -> Any:
    """A level as text, a number or a boolean, which a saved file gives back unchanged."""
    if isinstance(label, np.generic):
        label = label.item()
    return label if isinstance(label, str | int | float) else str(label)


def _too_many(levels: int, rows: int) -> bool:
    return levels > max(rows / 2, _FEW_LEVELS) or levels > limits.MAX_SQUARE


def _categories(name: str, column: Any) -> Any:
    """Only the levels that occur: sorted, or in the order of a categorical column."""
    coded = column.astype("category").cat.remove_unused_categories()
    levels = coded.cat.categories
    if _too_many(len(levels), len(column)):
        raise ValueError(
            f"Column {shown(name)} has {len(levels):,} levels in {len(column):,} rows, such as "
            f"{shown(levels[0])}. If it is an identifier, leave it out of the formula with "
            f'"- `{name}`"; if it holds numbers, convert it with pandas.to_numeric.'
        )
    spellings: dict[str, Any] = {}
    for level in filter(lambda level: isinstance(level, str), levels):
        if (twin := spellings.setdefault(level.strip(), level)) != level:
            inputs.warn(
                f"Column {shown(name)} has the levels {listing([twin, level])}, which differ only "
                "by spaces."
            )
    return coded.cat.rename_categories([plain_label(level) for level in levels])
