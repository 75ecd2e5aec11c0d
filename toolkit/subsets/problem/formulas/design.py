"""What a formula made of a frame, as plain values from which new rows get the same columns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table, listing
from toolkit.inputs.conversion import is_a
from toolkit.inputs.messages import counted, shown, suggestion
from toolkit.inputs.new_rows import as_frame
from toolkit.subsets.problem.formulas import expressions, factors, frames, spans
from toolkit.subsets.problem.formulas.factors import EvaluationError, Factor, Levels, Values
from toolkit.subsets.problem.formulas.spans import Coverage, Term

UNSEEN = ("raise", "average")


@dataclass(frozen=True, eq=False)
class Design:
    """The right side of a formula, as it was evaluated on one frame."""

    formula: str
    terms: tuple[Term, ...]  # each comes after those that it contains
    factors: dict[str, Factor]  # by expression
    source: tuple[Hashable, ...]  # the names of all the frame's columns
    kinds: dict[str, str]  # of each column that is read: one of `frames.KINDS`
    state: dict[str, Any]  # what transforms such as center() and poly() learned from the frame
    offsets: tuple[str, ...] = ()  # the factors that are written as offset(...)
    coverage: dict[str, Coverage] = field(default_factory=dict)  # by term
    idle: tuple[Term, ...] = ()  # interactions that add nothing to what they contain. Not saved
    older: bool = False  # whether it is of search format 2, where a term kept all its candidates

    @cached_property
    def term_of(self) -> dict[Hashable, Term]:
        """The term of each column of the design."""
        return {column: term for term in self.terms for column in term.columns}

    def reads(self, terms: Iterable[Term]) -> list[str]:
        """The columns of the frame that these terms need."""
        return self._reads(name for term in terms for name in term.factors)

    def positions(self, columns: Iterable[Hashable]) -> tuple[int, ...]:
        """The sorted positions in the frame of what these columns of the design are made from."""
        read = self.reads(self.term_of[column] for column in columns)
        return tuple(sorted(self._places[name] for name in read))

    def order(self, column: Hashable) -> int:
        """A key that sorts the design's columns and the target as the frame has them."""
        if column in self.term_of:
            return self.positions([column])[-1]
        return self._places.get(str(column), len(self.source))

    def lower_order(self, term: Term) -> list[Term]:
        """The terms of the formula that an interaction contains, its main effects among them."""
        return [self.terms[number] for number in contained_in(term.factors, self._numbers)]

    def supersedes(self, earlier: "Design | None") -> bool:
        """Whether that is an older design of this formula, whose columns are no longer the ones."""
        if earlier is None or not earlier.older:
            return False
        same_call = (earlier.formula, earlier.source) == (self.formula, self.source)
        return same_call and list(earlier.term_of) != list(self.term_of)

    def build(self, new: Any, columns: Sequence[Hashable], unseen: str = "raise") -> Table:
        """Those columns of the design for new rows, which need only what these are made from.

        An unseen level is refused, and a row that an interaction cannot speak for draws a warning.
        With `unseen="average"` both pass in silence. `Coverage` says what such rows get.
        """
        strict = inputs.choice(unseen, "unseen", UNSEEN) == "raise"
        wanted = {term.name: term for term in map(self.term_of.__getitem__, columns)}
        wanted |= {lower.name: lower for t in wanted.values() for lower in self.lower_order(t)}
        terms = [term for term in self.terms if term.name in wanted]
        values, rows = self._evaluate(new, [name for term in terms for name in term.factors])
        count = len(rows.values)
        if strict:
            for name, found in values.items():
                _check_levels(name, self.factors[name], found)

        built: dict[Hashable, np.ndarray] = {}
        averaged: dict[str, np.ndarray] = {}  # by term, a mask of the rows
        for term in terms:
            own = np.column_stack(
                [spans.column(term, p, values) for p in spans.picks_of(term, values)]
            )
            contained = self.lower_order(term)
            outside = spans.has_unseen(term, values, count)
            for lower in contained:
                outside |= averaged[lower.name]
            if coverage := self.coverage.get(term.name):
                below = [np.ones(count), *(built[c] for lower in contained for c in lower.columns)]
                broken = spans.inestimable(term, coverage, values, np.column_stack([*below, own]))
                if strict and (broken & ~outside).any():
                    _warn_of_inestimable(term, broken & ~outside, rows)
                outside |= broken
                own[outside] = np.column_stack(below)[outside] @ coverage.average
            averaged[term.name] = outside
            built.update(zip(term.columns, own.T, strict=True))
        matrix = np.column_stack([rows.values, *(built[column] for column in columns)])
        table = Table(matrix, tuple(columns), True, rows.index)
        inputs.complete_rows(None, new=table)
        return table

    def held_out(
        self,
        table: Table,
        weights: np.ndarray,
        intercept: bool,
        train: np.ndarray,
        test: np.ndarray,
    ) -> np.ndarray:
        """`table.values[test]`, with a level or cell that the rows `train` lack at its average.

        That is what `build(unseen="average")` would give after a fit on `train`. `table` holds the
        design's columns, and `weights` has one for each of its rows.
        """
        place = {name: j for j, name in enumerate(table.columns)}
        held = np.column_stack([table.values[test], np.ones(len(table.values[test]))])
        constant = held.shape[1] - 1
        averaged = {term.name: np.zeros(len(held), bool) for term in self.terms}
        for term in self.terms:
            if len(term.factors) == 1 and self.factors[term.factors[0]].levels is None:
                continue
            contained = self.lower_order(term)
            below = [place[name] for lower in contained for name in lower.columns]
            own = np.array([place[name] for name in term.columns])
            cells = table.values[:, [*below, *own]][train]
            if not (complete := ~np.isnan(cells).any(axis=1)).any():
                continue
            found = spans.dependence(
                cells[complete], len(below), weights[train][complete], intercept
            )
            missed = held[:, own[~found.kept]] - held[:, [constant, *below, *own]] @ found.relations
            outside = averaged[term.name]
            outside |= (np.abs(missed) > found.slacks).any(axis=1)
            for lower in contained:
                outside |= averaged[lower.name]
            held[np.ix_(outside, own)] = held[outside][:, [constant, *below]] @ found.average
        return held[:, :constant]

    def offset(self, new: Any) -> np.ndarray:
        """The sum of the formula's offsets, for new rows."""
        values, _ = self._evaluate(new, self.offsets)
        return np.asarray(np.sum([found.column(False, 0) for found in values.values()], axis=0))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {str(name): j for j, name in enumerate(self.source)}

    @cached_property
    def _numbers(self) -> dict[frozenset[str], int]:
        return {frozenset(term.factors): number for number, term in enumerate(self.terms)}

    def _reads(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(column for name in names for column in self.factors[name].reads))

    def _evaluate(self, new: Any, names: Sequence[str]) -> tuple[dict[str, Values], Table]:
        """Those factors on the new rows, and these rows as a table without columns."""
        needed = self._reads(names)
        given = as_frame(new, needed)
        if given is None:
            raise ValueError("A formula finds its columns by name: pass new as a frame or a dict.")
        frame = pandas_frame(given, "new")
        if absent := [name for name in needed if name not in frame]:
            hint = suggestion(absent[0], frame.columns.difference(needed))
            purpose = ", which the offset reads" * (absent[0] in self._reads(self.offsets))
            raise ValueError(f"new has no column {listing(absent)}{purpose}.{hint}")
        columns = frames.for_new_rows(frame, needed, self.kinds)
        index = frame.index if is_a(given, "pandas", "DataFrame") else None
        rows = Table(np.empty((len(frame), 0)), (), True, index)
        return {name: self._factor(name, columns, rows) for name in dict.fromkeys(names)}, rows

    def _factor(self, name: str, columns: dict[str, Any], rows: Table) -> Values:
        factor = self.factors[name]
        if not factor.by_row:
            raise _not_by_row(name)
        try:
            values = factors.evaluate(name, factor, columns, self.state, False)
        except EvaluationError as error:
            raise ValueError(f"The formula cannot be evaluated on new: {error}") from error
        # The rows of the fit may not have shown it, and an older file was not checked at all.
        doubtful = factor.code and not expressions.is_plain(name, factor.reads)
        if doubtful and not factors.is_by_row(
            name, factor, values, columns, self.kinds, self.state
        ):
            raise _not_by_row(name)
        if (flawed := ~np.isfinite(values.marks())).any():
            row = int(flawed.argmax())
            cells = " and ".join(f"{shown(c)} is {shown(columns[c][row])}" for c in factor.reads)
            raise ValueError(
                f"Term {shown(name)} has no finite value in {rows.row_name(row)} of new, where "
                f"{cells}. Mend or remove that row."
            )
        return values


def contained_in(factors: Sequence[str], numbers: dict[frozenset[str], int]) -> list[int]:
    """The sorted numbers of the terms whose factors are some, but not all, of these."""
    if 2 ** len(factors) > len(numbers):
        return sorted(number for other, number in numbers.items() if other < set(factors))
    subsets = (part for size in range(1, len(factors)) for part in combinations(factors, size))
    return sorted(numbers[part] for part in map(frozenset, subsets) if part in numbers)


def pandas_frame(data: Any, name: str) -> Any:
    """A pandas frame whose columns are named by text, as a formula names them."""
    import pandas as pd

    if is_a(data, "polars", "DataFrame"):
        cells = {s.name: s.to_numpy() if s.dtype.is_float() else s.to_list() for s in data}
        data = pd.DataFrame(cells, copy=False)
    elif is_a(data, "pyarrow", "Table", "RecordBatch"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        raise ValueError(
            f"formula= finds its columns by name, so {name} must be a frame, not {shown(data)}."
        )
    frame = data.copy(deep=False)
    frame.columns = [str(label) for label in data.columns]
    if len(twice := frame.columns[frame.columns.duplicated()].unique()):
        raise ValueError(
            f"{name} has duplicate column names: {listing(twice)}. Rename or drop the repeats."
        )
    return frame


def _check_levels(name: str, factor: Factor, values: Values) -> None:
    if not isinstance(values, Levels) or not values.unseen:
        return
    column = factor.reads[0]
    coded = tuple(f"C({mark}{column}{mark}{end}" for mark in ("", "`") for end in ",)")
    if factor.code and not name.startswith(coded):
        found = (
            f"Term {shown(name)} gives new categories outside the fit's: {listing(values.unseen)}"
        )
    else:
        found = (
            f"Column {shown(column)} of new has the level {listing(values.unseen)}, which the fit "
            "has not seen"
        )
    raise ValueError(
        f"{found}. Its levels are {listing(values.coding.levels, 20)}: recode or remove those "
        'rows, or predict with unseen="average".'
    )


def _warn_of_inestimable(term: Term, broken: np.ndarray, rows: Table) -> None:
    inputs.warn(
        f"Term {shown(term.name)} has no estimate for {counted(int(broken.sum()), 'row')} "
        f"of new, such as {rows.row_name(int(broken.argmax()))}: the fit saw no such combination. "
        'There it adds nothing to the terms that it contains. unseen="average" accepts that.'
    )


def _not_by_row(name: str) -> ValueError:
    return ValueError(
        f"Term {shown(name)} cannot be built for new rows: it depends on the other rows, or on "
        "a column's list of categories. Use center(), scale() or a constant, which keep what the "
        "fit learned, or compute the column beforehand; then fit again."
    )
