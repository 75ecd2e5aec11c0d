"""Gaps and infinities: refusing them, or leaving out their rows."""

import numpy as np

from toolkit.inputs.arguments import choice
from toolkit.inputs.limits import MAX_MAGNITUDE
from toolkit.inputs.messages import counted, joined, listing, shown, warn
from toolkit.inputs.table import Table


def complete_rows(
    missing: str | None, pairwise: bool = False, /, **tables: Table | None
) -> np.ndarray | None:
    """A mask of the rows that are finite in every table, or None if all are.

    `missing` is "raise", "drop", or None for a caller that has no such argument to offer. The
    keywords are the names that messages use. `pairwise` says that the caller offers that way too.
    """
    if missing is not None:
        choice(missing, "missing", ("raise", "drop"))
    flawed = {name: t for name, t in tables.items() if t is not None and not _is_clean(t, name)}
    if not flawed:
        return None
    keep = np.logical_and.reduce([np.isfinite(t.values).all(axis=1) for t in flawed.values()])
    lost = f"{np.count_nonzero(~keep):,} of {len(keep):,} rows"
    if missing == "drop" and keep.any():
        places = "; ".join(f"{name}: {_by_column(t)}" for name, t in flawed.items())
        warn(f"Dropped {lost} for their gaps or infinities ({places}).")
        return keep
    way_out = "Fill them in or remove those rows."
    if not keep.any():
        way_out = "No row is complete: fill them in, or drop the emptiest columns."
    elif missing is not None:
        way_out = f'Fill them in, or pass missing="drop" to leave out {lost}.'
    infinite = any(np.isinf(table.values).any() for table in flawed.values())
    if pairwise and not infinite and "sample_weight" not in flawed:
        way_out += ' With missing="pairwise", each correlation uses the rows that have both.'
    raise ValueError(" ".join([*(_describe(t, name) for name, t in flawed.items()), way_out]))


def _is_clean(table: Table, name: str) -> bool:
    """One pass and no copy on clean data: a sum of squares is finite only if every cell is."""
    values = table.values
    with np.errstate(all="ignore"):
        if values.flags.forc:
            flat = values.ravel(order="K")
            squares = flat @ flat
        else:
            squares = np.einsum("ij,ij->", values, values)
    if squares < MAX_MAGNITUDE**-2 and values.any():
        raise ValueError(
            f"The largest value of {name} is {np.abs(values).max():g} in size, so small that "
            f"squares vanish. The limit is {1 / MAX_MAGNITUDE:g}: rescale it."
        )
    if squares <= MAX_MAGNITUDE**2:
        return True
    finite = np.isfinite(values)
    huge = np.argwhere(finite & ((values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)))
    if len(huge):
        row, j = huge[0]
        raise ValueError(
            f"Column {shown(table.columns[j])} of {name} holds {values[row, j]:g} in "
            f"{table.row_name(row)}, and the limit is {MAX_MAGNITUDE:g}. Rescale the column, or "
            "put NaN there if that marks a gap."
        )
    return bool(finite.all())


def _by_column(table: Table) -> str:
    counts = np.count_nonzero(~np.isfinite(table.values), axis=0)
    if table.classes or (len(counts) == 1 and not table.named):
        return counted(counts[0], "value")
    return joined(
        [f"{counts[j]:,} in column {shown(table.columns[j])}" for j in np.flatnonzero(counts)]
    )


def _describe(table: Table, name: str) -> str:
    gaps, infinite = np.isnan(table.values), np.isinf(table.values)
    kinds = {"missing values (NaN)": gaps.any(), "infinities": infinite.any()}
    first = table.row_name(int((gaps | infinite).any(axis=1).argmax()))
    text = (
        f"{name} has {' and '.join(kind for kind, found in kinds.items() if found)}: "
        f"{_by_column(table)}; the first is in {first}."
    )
    if table.classes or len(table.columns) == 1:
        return text
    if empty_rows := np.count_nonzero(gaps.all(axis=1)):
        text += f" Wholly empty, like the empty rows of a sheet: {counted(int(empty_rows), 'row')}."
    if empty_columns := [table.columns[j] for j in np.flatnonzero(gaps.all(axis=0))]:
        text += (
            f" Wholly empty: column {listing(empty_columns)}. If each line of the file ends in a "
            "separator, read it with index_col=False and drop any unnamed column."
        )
    return text
