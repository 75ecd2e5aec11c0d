"""The factors of a formula on some rows: numbers, or levels with their coding.

A factor that spans the constant has two codings: in full, or *reduced* by one column.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from toolkit.inputs import limits
from toolkit.inputs.conversion import NUMERIC_KINDS
from toolkit.inputs.messages import shown
from toolkit.subsets.problem.formulas import frames
from toolkit.subsets.problem.formulas.expressions import Expression

UNSEEN = -2
"""In place of a level's number, for a level that the fit has not seen."""

GAP = -1
"""In place of a level's number, where the value is missing."""

_FROM_R = {"factor": "C", "ifelse": "np.where", "ns": "cr", "TRUE": "True", "FALSE": "False"}

_ROUNDING = 1e-9  # the share of a column's largest value by which a row built alone may differ


class Factor(NamedTuple):
    """A factor in formulaic's sense: a column or an expression, numeric or categorical."""

    code: bool  # whether it is a Python expression, and not a column's name
    reads: tuple[str, ...]  # the columns of the frame that it needs
    levels: tuple[Any, ...] | None  # None if it is numeric
    by_row: bool = True  # whether its value in one row is the same whatever the other rows are


class EvaluationError(ValueError):
    """An expression failed on these rows."""


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric factor. Its rows are picked only on use, so it can share the frame's memory."""

    columns: dict[str, np.ndarray]  # by their names in the design
    redundant: str | None = None  # the column that the reduced coding lacks
    rows: np.ndarray | None = None

    @property
    def spans_constant(self) -> bool:
        return self.redundant is not None

    def names(self, reduced: bool) -> list[str]:
        return [name for name in self.columns if not (reduced and name == self.redundant)]

    def column(self, reduced: bool, j: int) -> np.ndarray:
        values = self.columns[self.names(reduced)[j]]
        return np.asarray(values if self.rows is None else values[self.rows], float)

    def take(self, rows: np.ndarray) -> "Numbers":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def matrix(self) -> np.ndarray:
        """All its columns, side by side."""
        return np.column_stack([self.column(False, j) for j in range(len(self.columns))])

    def marks(self) -> np.ndarray:
        """A number for each row, which is not finite where one of the factor's is not."""
        return self.column(False, 0) if len(self.columns) == 1 else abs(self.matrix()).max(axis=1)


class Coding:
    """The columns that formulaic's contrasts give to each level of a factor."""

    def __init__(self, name: str, levels: tuple[Any, ...], metadata: Any) -> None:
        self.name = name
        self.levels = levels
        self.metadata = metadata  # that of formulaic's C(), or None for plain treatment coding
        self._made: dict[bool, tuple[list[str], np.ndarray]] = {}

    def table(self, reduced: bool) -> tuple[list[str], np.ndarray]:
        """The names of the columns, and their values with a row for each level."""
        if reduced not in self._made:
            make = self._treatment if self.metadata is None else self._contrasts
            self._made[reduced] = make(reduced)
        return self._made[reduced]

    def _treatment(self, reduced: bool) -> tuple[list[str], np.ndarray]:
        """As formulaic's default, which takes milliseconds that a table of many factors feels."""
        first, mark = (1, "T.") if reduced else (0, "")
        names = [f"{self.name}[{mark}{level}]" for level in self.levels[first:]]
        return names, np.eye(len(self.levels), dtype=bool)[:, first:]

    def _contrasts(self, reduced: bool) -> tuple[list[str], np.ndarray]:
        coded = _encoded(self.metadata, self.levels, reduced, {"categories": [*self.levels]})
        about = coded.__formulaic_metadata__
        names = [about.format.format(name=self.name, field=f) for f in about.column_names]
        return names, np.asarray(coded.__wrapped__)


@dataclass(frozen=True, eq=False)
class Levels:
    """A categorical factor."""

    codes: np.ndarray  # for each row the number of its level, or GAP or UNSEEN
    coding: Coding
    unseen: tuple[Any, ...] = ()  # the labels behind UNSEEN

    @property
    def spans_constant(self) -> bool:
        return self.coding.metadata is None or bool(self.coding.metadata.spans_intercept)

    @cached_property
    def present(self) -> np.ndarray:
        """The numbers of the levels that occur."""
        return np.flatnonzero(np.bincount(self.codes[self.codes >= 0]))

    def names(self, reduced: bool) -> list[str]:
        return self.coding.table(reduced)[0]

    def column(self, reduced: bool, j: int) -> np.ndarray:
        """It is 0 for UNSEEN and NaN for GAP, which count from the end."""
        return np.append(self.coding.table(reduced)[1][:, j], [0.0, np.nan])[self.codes]

    def take(self, rows: np.ndarray) -> "Levels":
        return replace(self, codes=self.codes[rows])

    def marks(self) -> np.ndarray:
        """A number for each row, which is NaN at a gap."""
        return np.where(self.codes == GAP, np.nan, self.codes)

    def without_absent(self) -> "Levels":
        """The same rows, with only the levels that occur in them or that C() was told of."""
        old = self.coding
        levels = _declared(old.metadata, tuple(old.levels[i] for i in self.present))
        return _recoded(self.codes, old.levels, Coding(old.name, levels, old.metadata))


Values = Numbers | Levels


def evaluate(
    name: str, factor: Factor, columns: Mapping[str, Any], state: dict[str, Any], learn: bool
) -> Values:
    """A factor on typed columns. If `learn`, these give the levels and the transforms' state."""
    try:
        with np.errstate(all="ignore"):  # the caller names the term and the row that are not finite
            if not factor.code:
                return _interpreted(name, columns[name], factor, learn)
            value = Expression(name, factor.reads).evaluate(columns, state, learn)
            values = _interpreted(name, value, factor, learn)
            if len(values.marks()) != len(columns[factor.reads[0]]):
                raise ValueError("it does not give one value for each row")
    except MemoryError:
        raise
    except NameError as error:
        raise EvaluationError(f"{shown(name)} fails: {error}. {_instead(error.name)}") from error
    except Exception as error:  # the code is the caller's own, and may raise anything
        raise EvaluationError(f"{shown(name)} fails: {str(error).rstrip('.')}.") from error
    gaps = np.any([columns[read].isna() for read in factor.reads], axis=0)
    return _with_gaps(values, gaps) if gaps.any() else values


def _instead(unknown: str | None) -> str:
    """What to write for a name that a formula does not see."""
    if unknown in _FROM_R:
        return f"Write {_FROM_R[unknown]}."
    if unknown and hasattr(np, unknown):
        return f"Write np.{unknown}."
    return "A formula sees the columns of data, np, and formulaic's own functions."


def is_by_row(
    name: str,
    factor: Factor,
    values: Values,
    columns: Mapping[str, Any],
    kinds: Mapping[str, str],
    state: dict[str, Any],
) -> bool:
    """Whether a few rows, each built alone as a new row is, get what they have among all.

    They are the first, the last, and those at which the factor or a column that it reads is at an
    extreme, since a mean, a rank or a quantile shows most there.
    """
    marks = values.marks()
    if not len(usable := np.flatnonzero(np.isfinite(marks))):
        return True
    numbers = [np.asarray(columns[read]) for read in factor.reads if kinds[read] == "number"]
    rows = {usable[0], usable[-1]}
    for column in (marks, *numbers):
        rows |= {usable[column[usable].argmin()], usable[column[usable].argmax()]}
    slack = _ROUNDING * np.abs(marks[usable]).max()
    for row in rows:
        alone = {c: frames.as_new(c, columns[c].iloc[[row]], kinds[c]) for c in factor.reads}
        try:
            found = evaluate(name, factor, alone, state, False)
        except EvaluationError:
            return False
        if isinstance(values, Levels):
            same = found.marks()[0] == marks[row]
        else:
            assert isinstance(found, Numbers)
            among = values.take(np.array([row])).matrix()
            same = found.columns.keys() == values.columns.keys()
            same = same and np.allclose(found.matrix(), among, 0, slack)
        if not same:
            return False
    return True


def _interpreted(name: str, value: Any, factor: Factor, learn: bool) -> Values:
    """What an expression gave, as formulaic would understand it."""
    import pandas as pd

    metadata = getattr(value, "__formulaic_metadata__", None)
    coded = metadata is not None and metadata.kind.value == "categorical"
    text = getattr(value, "ndim", 0) == 1 and value.dtype.kind in "OSUT"
    if not (coded or factor.levels is not None or (learn and text)):
        return _numbers(name, value, metadata)
    metadata = metadata if coded else None
    labels = pd.Categorical(getattr(value, "__wrapped__", value)).remove_unused_categories()
    found = tuple(map(frames.plain_label, labels.categories))
    levels = _declared(metadata, found) if factor.levels is None else factor.levels
    values = _recoded(labels.codes, found, Coding(name, levels, metadata))
    # At the fit, a label outside those that C() was told of is a gap.
    return _with_gaps(values, values.codes == UNSEEN) if learn else values


def _numbers(name: str, value: Any, metadata: Any) -> Numbers:
    from formulaic.utils.cast import as_columns

    def array(column: Any) -> np.ndarray:
        column = np.asarray(getattr(column, "__wrapped__", column))
        if column.ndim != 1 or column.dtype.kind not in NUMERIC_KINDS:
            raise ValueError("it does not give a real number for each row")
        return np.asarray(column, float)

    if not isinstance(fields := as_columns(value), dict):
        return Numbers({name: array(fields)})
    columns = {f"{name}[{field}]": array(column) for field, column in fields.items()}
    spans_constant = metadata is not None and metadata.spans_intercept
    return Numbers(columns, f"{name}[{metadata.drop_field}]" if spans_constant else None)


def _declared(metadata: Any, found: tuple[Any, ...]) -> tuple[Any, ...]:
    """The levels that C() was told of, or else those that were found."""
    if len(found) > limits.MAX_SQUARE:
        raise ValueError(f"it has {len(found):,} levels, and the limit is {limits.MAX_SQUARE:,}")
    if metadata is None:
        return found
    state: dict[str, Any] = {"categories": list(found)}
    _encoded(metadata, (), False, state)
    return tuple(map(frames.plain_label, state["categories"]))


def _encoded(metadata: Any, labels: tuple[Any, ...], reduced: bool, state: dict[str, Any]) -> Any:
    import pandas as pd
    from formulaic import ModelSpec

    return metadata.encoder(
        pd.Series(labels, dtype=object),
        reduced_rank=reduced,
        drop_rows=[],
        encoder_state=state,
        model_spec=ModelSpec([], output="pandas"),
    )


def _recoded(codes: np.ndarray, labels: tuple[Any, ...], coding: Coding) -> Levels:
    """From numbers that count in `labels` to those of the coding's levels."""
    place = {level: number for number, level in enumerate(coding.levels)}
    numbers = np.array([*(place.get(label, UNSEEN) for label in labels), GAP], np.int32)
    return Levels(numbers[codes], coding, tuple(label for label in labels if label not in place))


def _with_gaps(values: Values, gaps: np.ndarray) -> Values:
    if isinstance(values, Levels):
        return replace(values, codes=np.where(gaps, GAP, values.codes))
    columns = {name: np.where(gaps, np.nan, column) for name, column in values.columns.items()}
    return replace(values, columns=columns)
