"""From a formula and a frame to the columns of the design and the target."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.inputs import Rows, Table, limits
from toolkit.inputs.conversion import check_split, is_a
from toolkit.inputs.messages import shown
from toolkit.inputs.new_rows import column_labels
from toolkit.subsets.problem.formulas import factors, frames, spans, syntax
from toolkit.subsets.problem.formulas.design import Design, contained_in, pandas_frame
from toolkit.subsets.problem.formulas.factors import EvaluationError, Levels, Numbers, Values
from toolkit.subsets.problem.formulas.spans import Pick, Term
from toolkit.subsets.problem.formulas.terms import TermNames

# Candidates may turn out dependent, so before that is known a design may have this many for each
# column that the search allows.
_CANDIDATES_PER_COLUMN = 2


class Evaluated(NamedTuple):
    """A formula on some rows of its frame."""

    design: Design
    table: Table  # the columns of the design, without one for the intercept; then a numeric target
    target: Table | None
    labels: Any  # the left side as a pandas Series, if it holds classes
    rows: Rows  # without those in which a transform has no value
    offset: np.ndarray | None


class Formula:
    """A parsed formula, with the columns of the frame that it reads.

    Rows are picked before the formula is evaluated, so that a row which is left out adds no level
    and moves no mean. A column of numbers is copied once, into the design.
    """

    def __init__(
        self, text: Any, data: Any, intercept: bool | None, aside: Collection[str] = ()
    ) -> None:
        """`intercept` is None if it is left to the formula. `.` omits the columns `aside`."""
        if not isinstance(text, str):
            raise ValueError(f'formula must be text, such as "y ~ a + b", not {shown(text)}.')
        frame = pandas_frame(data, "data")
        check_split(frame, "data")
        self.text = text
        self.source = tuple(column_labels(data))
        self.sides = syntax.parse(text, list(frame.columns), aside)
        if intercept and not self.sides.intercept:
            raise ValueError("The formula removes the intercept, against intercept=True. Use one.")
        self.intercept = self.sides.intercept and intercept is not False
        self.index = frame.index if is_a(data, "pandas", "DataFrame") else None

        every = self.sides.factors
        self.columns = {c: frame[c] for factor in every.values() for c in factor.reads}
        for name in [name for name, column in self.columns.items() if column.dtype == object]:
            self.columns[name] = self.columns[name].infer_objects()
        self.coded = {c for name, f in every.items() if name.startswith("C(") for c in f.reads}
        bare = {name for name, factor in every.items() if not factor.code}
        self.kinds = {
            name: frames.kind_of(column, name in self.coded, name not in bare)
            for name, column in self.columns.items()
        }
        self._screen(frame)

    @cached_property
    def frame(self) -> Table:
        """The caller's rows, with which a target, weights and folds are paired."""
        count = len(next(iter(self.columns.values())))
        return Table(np.ones((count, 1)), (0,), False, self.index)

    def table(self, names: Iterable[Any]) -> Table:
        """Those of these columns that the formula reads. Labels and dates are 1, and gaps NaN."""
        read = tuple(name for name in names if isinstance(name, str) and name in self.columns)
        return _table(
            {name: self._marks(name) for name in read}, len(self.frame.values), self.index
        )

    def gaps(self) -> Table:
        """As much of the frame as shows where it has gaps and infinities."""
        return self.table(_flawed({name: np.isfinite(self._marks(name)) for name in self.columns}))

    def evaluate(self, rows: Rows, missing: str, widest: int | None, exclude: Any) -> Evaluated:
        """The design and the target on those rows. See `observations.read` for the last two."""
        design, values = self._factors(rows.kept)
        # A transform can make gaps of its own, as the logarithm of a negative number does.
        index = rows.kept if self.index is None else self.index[rows.kept]
        flawed = _flawed({name: np.isfinite(found.marks()) for name, found in values.items()})
        marks = _table({name: values[name].marks() for name in flawed}, len(index), index)
        finite = inputs.usable_rows(missing, None, formula=marks)
        del marks
        rows = replace(rows, gaps=rows.gaps or finite.gaps)
        if len(finite.kept) < len(rows.kept):
            rows = rows.take(finite.kept)
            index = index[finite.kept]
            for name, found in values.items():
                found = found.take(finite.kept)
                values[name] = found.without_absent() if isinstance(found, Levels) else found
                design.factors[name] = design.factors[name]._replace(levels=_levels(values[name]))

        labels, targets = self._left_side(values)
        design = self._with_terms(design, values, rows, widest, exclude)
        design = _with_names(design, values, targets)
        table = _matrix(design, values, targets, len(rows.kept))
        inputs.usable_rows("pairwise" if rows.gaps else "raise", None, formula=table)
        target = None
        if targets:
            width = len(table.columns) - len(targets)
            taken = tuple(range(width, len(table.columns)))
            target = Table(table.values[:, width:], tuple(targets), True, taken=taken)
        offsets = [_offset(name, values[name], index) for name in design.offsets]
        offset = np.sum(offsets, axis=0) if offsets else None
        return Evaluated(design, table, target, labels, rows, offset)

    def _screen(self, frame: Any) -> None:
        """Refuse what is not numeric and should be, and warn of slips such as row numbers."""
        import pandas as pd

        if not len(frame):
            inputs.read_table(frame)
        for name, column in self.columns.items():
            declared = name in self.coded or column.dtype == "category"
            if self.kinds[name] == "label" and not declared:
                frames.check_spelling(name, column)
        numbers = {name: c for name, c in self.columns.items() if self.kinds[name] == "number"}
        if numbers:
            inputs.read_table(pd.DataFrame(numbers, copy=False))

    def _marks(self, name: str) -> np.ndarray:
        if self.kinds[name] in ("label", "date"):
            return np.where(self.columns[name].isna(), np.nan, 1.0)
        return frames.numbers_of(self.columns[name])

    def _factors(self, kept: np.ndarray) -> tuple[Design, dict[str, Values]]:
        """The values of the factors of both sides, and a design that has no terms yet."""
        rows = None if len(kept) == len(self.frame.values) else kept
        typed: dict[str, Any] = {}
        described = dict(self.sides.factors)
        left = {name for term in self.sides.left for name in term.factors}
        state: dict[str, Any] = {}
        values: dict[str, Values] = {}
        for name, factor in self.sides.factors.items():
            if not factor.code and self.kinds[name] != "label":
                values[name] = Numbers({name: self._marks(name)}, rows=rows)
                continue
            for read in factor.reads:
                if read not in typed:
                    column = self.columns[read] if rows is None else self.columns[read].iloc[rows]
                    typed[read] = frames.for_fit(read, column, self.kinds[read], read in self.coded)
            try:
                found = factors.evaluate(name, factor, typed, {} if name in left else state, True)
            except EvaluationError as error:
                raise ValueError(f"formula cannot be evaluated: {error}") from error
            values[name] = found
            factor = factor._replace(levels=_levels(found))
            if factor.code and name not in left:
                by_row = factors.is_by_row(name, factor, found, typed, self.kinds, state)
                factor = factor._replace(by_row=by_row)
            described[name] = factor
            # Labels are kept, being small. They would otherwise be warned of again.
            typed = {c: column for c, column in typed.items() if self.kinds[c] == "label"}
        offsets = tuple(self.sides.offsets)
        return Design(self.text, (), described, self.source, self.kinds, state, offsets), values

    def _left_side(self, values: dict[str, Values]) -> tuple[Any, dict[str, np.ndarray]]:
        """Class labels, or else numeric targets by name."""
        import pandas as pd

        names = [name for term in self.sides.left for name in term.factors]
        if len(names) == 1 and isinstance(found := values[names[0]], Levels):
            return pd.Series(pd.Categorical.from_codes(found.codes, found.coding.levels)), {}
        if len(names) == 1 and self.kinds.get(names[0]) == "boolean":
            marks = values[names[0]].marks()
            if not np.isnan(marks).any():
                return pd.Series(marks != 0), {}
        targets = {}
        for written in self.sides.left:
            term = Term("", written.factors, spans.products_of(*written, [], values))
            for pick in spans.picks_of(term, values):
                targets[spans.name_of(term, pick, values)] = spans.column(term, pick, values)
        return None, targets

    def _with_terms(
        self,
        design: Design,
        values: dict[str, Values],
        rows: Rows,
        widest: int | None,
        exclude: Any,
    ) -> Design:
        """Each term with a basis of what it adds. The limits are checked before any is built."""
        right = self.sides.right
        numbers = {frozenset(written.factors): number for number, written in enumerate(right)}
        below = [contained_in(written.factors, numbers) for written in right]
        taken = {written.factors[0] for written in right if len(written.factors) == 1}
        terms = []
        for written, lower in zip(right, below, strict=True):
            name = ":".join(written.factors)
            name = name if len(written.factors) == 1 else _unique(name, "product", taken)
            contained = [right[number].factors for number in lower] + [()] * self.intercept
            terms.append(
                Term(name, written.factors, spans.products_of(*written, contained, values))
            )
        left = {name for term in self.sides.left for name in term.factors}
        right_factors = {name: f for name, f in design.factors.items() if name not in left}
        design = replace(design, terms=tuple(terms), factors=right_factors)

        picks: list[list[Pick]] = [spans.candidates(term, values) for term in terms]
        limits.check_design(sum(map(len, picks)))
        counts = [min(len(found), len(rows.kept)) for found in picks]
        _check_width(design, counts, widest, exclude, _CANDIDATES_PER_COLUMN)
        for number, term in enumerate(terms):
            lower_terms = [terms[other] for other in below[number]]
            terms[number], coverage = spans.with_basis(
                term, picks[number], lower_terms, values, rows.weights, self.intercept
            )
            if coverage is not None:
                design.coverage[term.name] = coverage
        counts = [len(spans.picks_of(term, values)) for term in terms]
        _check_width(design, counts, widest, exclude, 1)

        idle = []
        for term, lower, count in zip(terms, below, counts, strict=True):
            if not count and any(counts[number] for number in lower):
                idle.append(term)
            elif not count:
                inputs.warn(f"Left out for being constant: term {shown(term.name)}.")
        if not any(counts):
            raise ValueError("Every term of the formula is constant: there is nothing to choose.")
        kept = tuple(term for term, count in zip(terms, counts, strict=True) if count)
        coverage_of = {t.name: design.coverage[t.name] for t in kept if t.name in design.coverage}
        return replace(design, terms=kept, coverage=coverage_of, idle=tuple(idle))


def _flawed(finite: dict[str, np.ndarray]) -> list[str]:
    """The columns that are not finite throughout, and one that is, lest a row seem wholly empty."""
    sound = next((name for name, mask in finite.items() if mask.all()), None)
    return [name for name, mask in finite.items() if name == sound or not mask.all()]


def _table(columns: dict[str, np.ndarray], count: int, index: Any) -> Table:
    values = np.empty((count, len(columns)), order="F")
    for j, column in enumerate(columns.values()):
        values[:, j] = column
    return Table(values, tuple(columns), True, index)


def _levels(values: Values) -> tuple[Any, ...] | None:
    return values.coding.levels if isinstance(values, Levels) else None


def _offset(name: str, values: Values, index: Any) -> np.ndarray:
    if isinstance(values, Levels) or len(values.columns) != 1:
        raise ValueError(f"The formula's {shown(name)} must give one number for each row.")
    inputs.complete_rows(None, formula=Table(values.matrix(), (name,), True, index))
    return values.column(False, 0)


def _check_width(
    design: Design, counts: list[int], widest: int | None, exclude: Any, slack: int
) -> None:
    """Refuse more than `slack` times `widest` columns in the terms that can be chosen."""
    if widest is None or sum(counts) <= slack * widest:
        return
    barred = set(TermNames(design).excluded(exclude))
    widths = {
        term.name: count
        for term, count in zip(design.terms, counts, strict=True)
        if barred.isdisjoint(other.name for other in (term, *design.lower_order(term)))
    }
    if (total := sum(widths.values())) > slack * widest:
        name = max(widths, key=widths.__getitem__)
        cause = f"the formula has {len(widths):,} terms"
        if widths[name] > len(widths):
            cause = f"term {shown(name)} has {widths[name]:,}"
        raise ValueError(
            f"An exact search chooses from up to {widest:,} columns, not {total:,}: {cause}. Leave "
            "terms out of the formula, or use best_subsets with method='swap'."
        )


def _with_names(design: Design, values: dict[str, Values], targets: Iterable[str]) -> Design:
    """Name the columns. Two terms may hold the same one, and the frame may hold any name."""
    taken = {*targets, *(term.name for term in design.terms)}
    terms = []
    for term in design.terms:
        names = [spans.name_of(term, pick, values) for pick in spans.picks_of(term, values)]
        if names != [term.name]:
            names = [_unique(name, f"in {term.name}", taken) for name in names]
        terms.append(term._replace(columns=tuple(names)))
    return replace(design, terms=tuple(terms))


def _unique(name: str, remark: str, taken: set[str]) -> str:
    """The name, with the remark if it is taken. It is taken from now on."""
    while name in taken:
        name = f"{name} ({remark})"
    taken.add(name)
    return name


def _matrix(
    design: Design, values: dict[str, Values], targets: dict[str, np.ndarray], count: int
) -> Table:
    names = (*design.term_of, *targets)
    matrix = np.empty((count, len(names)), order="F")
    picked = ((term, pick) for term in design.terms for pick in spans.picks_of(term, values))
    for j, (term, pick) in enumerate(picked):
        matrix[:, j] = spans.column(term, pick, values)
    for j, target in enumerate(targets.values(), len(design.term_of)):
        matrix[:, j] = target
    return Table(matrix, names, True)
