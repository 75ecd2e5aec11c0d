"""The rows that a question is about: the candidate columns, the target and the weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table, listing
from toolkit.inputs.conversion import is_a
from toolkit.inputs.new_rows import column_labels
from toolkit.inputs.rows import Rows
from toolkit.inputs.target import distinct_labels
from toolkit.subsets.problem.formulas.design import Design, pandas_frame
from toolkit.subsets.problem.formulas.reading import Formula
from toolkit.subsets.problem.offsets import OffsetSource, names_column, read_vector


@dataclass(frozen=True, eq=False)
class Observations:
    """`table` and `target` hold only the rows in use, which are `rows.kept` of `source`.

    With a formula, `table` holds the columns of the design, and then any numeric target.
    """

    source: Table  # with all the caller's rows, to which folds refer
    table: Table
    target: Table | None
    rows: Rows
    intercept: bool
    pairwise: bool
    design: Design | None = None
    offset: np.ndarray | None = None  # from offset= and from the formula's offset(), summed
    trials: np.ndarray | None = None
    aside: tuple[int, ...] = ()  # the positions in `table` of the columns that those two named
    offset_source: OffsetSource | None = None

    def take(self, positions: np.ndarray, weights: np.ndarray | None = None) -> "Observations":
        """Some of the rows in use, with their own weights unless others are given."""
        return replace(
            self,
            table=_at(self.table, positions),
            target=self.target and _at(self.target, positions),
            rows=self.rows.take(positions, weights),
            offset=None if self.offset is None else self.offset[positions],
            trials=None if self.trials is None else self.trials[positions],
        )


def read(
    data: Any,
    target: Any,
    formula: Any,
    sample_weight: Any,
    missing: str,
    intercept: bool | None,
    sort_classes: bool,
    *,
    offset: Any = None,
    trials: Any = None,
    widest: int | None = None,
    exclude: Any = (),
) -> Observations:
    """`intercept` is None if it was left out: then there is one, unless the formula removes it.

    With a formula or `sort_classes`, a target of two classes is 1 for the later in sorted order.
    `offset` and `trials` are each a column of `data` or a number for each row. A design that has
    more than `widest` columns outside the terms in `exclude` is refused before it is built.
    """
    beside = {"offset": offset, "trials": trials}
    beside = {name: value for name, value in beside.items() if value is not None}
    if formula is not None:
        frame = pandas_frame(data, "data")
        header = Table(np.empty((0, frame.shape[1])), tuple(column_labels(data)), True)
        named = _named_columns(beside, header)
        parsed = Formula(formula, data, intercept, [frame.columns[j] for j in named.values()])
        beside |= {name: frame.iloc[:, j] for name, j in named.items()}
        vectors = {name: read_vector(value, parsed.frame, name) for name, value in beside.items()}
        found = _from_formula(parsed, target, sample_weight, missing, vectors, widest, exclude)
        return _with_vectors(found, vectors, named, header)

    table, response = inputs.read_with_target(data, target)
    if response is not None and sort_classes:
        response = _later_class(response, _as_given(data, target, table, response))
    taken = () if response is None else response.taken
    named = _named_columns(beside, table)
    if clashes := [name for name, j in named.items() if j in taken]:
        raise ValueError(f"{clashes[0]} names the target. Give it another column.")
    beside |= {name: table.values[:, j] for name, j in named.items()}
    vectors = {name: read_vector(value, table, name) for name, value in beside.items()}
    passed = {name: vector for name, vector in vectors.items() if name not in named}
    apart = None if taken else response
    rows = inputs.usable_rows(missing, sample_weight, data=table, target=apart, **passed)
    used = table
    if len(rows.kept) < len(table.values):
        used = _at(table, rows.kept)
        response = response and _at(response, rows.kept)
    found = Observations(table, used, response, rows, intercept is not False, missing == "pairwise")
    return replace(_with_vectors(found, vectors, named, table), aside=tuple(named.values()))


def _from_formula(
    formula: Formula,
    target: Any,
    sample_weight: Any,
    missing: str,
    vectors: dict[str, Table],
    widest: int | None,
    exclude: Any,
) -> Observations:
    if target is not None and (formula.sides.left or names_column(target)):
        raise ValueError("Name the target to the left of ~ in formula=, and leave out target=.")
    response = None
    if target is not None:
        namesakes = formula.table([getattr(target, "name", None), *getattr(target, "columns", ())])
        response = _later_class(inputs.read_target(target, namesakes, "target", True), target)
    rows = inputs.usable_rows(
        missing, sample_weight, data=formula.gaps(), target=response, **vectors
    )
    design, table, left, labels, rows, offset = formula.evaluate(rows, missing, widest, exclude)
    if labels is not None:
        left = _later_class(inputs.read_target(labels, table, "target", True), labels)
    response = left if response is None else _at(response, rows.kept)
    pairwise = missing == "pairwise"
    return Observations(
        formula.frame, table, response, rows, formula.intercept, pairwise, design, offset
    )


def _named_columns(beside: dict[str, Any], table: Table) -> dict[str, int]:
    """The position of the column for each of `offset` and `trials` that names one."""
    return {
        name: inputs.positions(value, table, name)[0]
        for name, value in beside.items()
        if names_column(value)
    }


def _with_vectors(
    found: Observations, vectors: dict[str, Table], named: dict[str, int], data: Table
) -> Observations:
    """Add the offset and the trials on the rows in use. Not even "pairwise" lets them have gaps."""
    in_use = {name: _at(vector, found.rows.kept) for name, vector in vectors.items()}
    inputs.complete_rows(None, **in_use)
    if "trials" in in_use:
        found = replace(found, trials=in_use["trials"].values[:, 0])
    if "offset" in in_use:
        offset = in_use["offset"].values[:, 0] + (0 if found.offset is None else found.offset)
        column = data.columns[named["offset"]] if "offset" in named else None
        found = replace(found, offset=offset, offset_source=OffsetSource(column, column is None))
    return found


def _as_given(data: Any, target: Any, table: Table, response: Table) -> Any:
    """The target as the caller holds it, with its labels and their order."""
    return data[table.columns[response.taken[0]]] if response.classes and response.taken else target


def _at(table: Table, positions: np.ndarray) -> Table:
    return replace(table, values=table.values[positions], index=None)


def _later_class(target: Table, given: Any) -> Table:
    """A target of two classes as the indicator of the later one: sorted, or as categories."""
    if not target.classes or len(target.columns) > 1:
        return target
    if is_a(given, "pandas", "DataFrame"):
        given = given.iloc[:, 0]
    labels = distinct_labels(np.asarray(given, dtype=object).ravel().tolist())
    categories = getattr(getattr(given, "dtype", None), "categories", None)
    try:
        later = max(labels, key=None if categories is None else categories.get_loc)
    except TypeError:
        raise ValueError(f"The classes of target, {listing(labels)}, differ in type.") from None
    if later == target.columns[0]:
        return target
    return replace(target, values=1 - target.values, columns=(later,))
