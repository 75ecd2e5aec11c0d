"""What the caller brought, from data or from matrices, as vectors in one set of coordinates."""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table, listing
from toolkit.inputs.moments import Standardised
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES
from toolkit.subsets.losses import factors, fit
from toolkit.subsets.losses.columns import robust_columns, standard_columns
from toolkit.subsets.problem.formulas.design import Design
from toolkit.subsets.problem.moments import CONSTANT, LABELS, Moments
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.offsets import OffsetSource

EXACT_NULL = 1e-26  # of the total count: a null deviance below this is rounding
BLOCK = 2**20  # numbers of a large table that are worked on at once, so that no copy is whole


@dataclass(eq=False)
class Sample:
    """The variables are the columns of `table` that vary and are not the target."""

    table: Table  # the candidate columns on the rows in use, or the covariance matrix
    kept: np.ndarray  # the positions of the columns that are variables
    variables: np.ndarray  # a row of length 1 for each of those
    deviations: np.ndarray  # their standard deviations
    sources: list[np.ndarray]  # every number that the answer depends on
    moments: Moments
    ridge: float = 0.0  # the price of the squared slopes, on columns of length 1

    # The rest is known only from data.
    rows: int | None = None  # the number of observations, for BIC and standard errors
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))  # they sum to `rows`
    copies: bool = True  # whether the weights count copies of rows, or are only relative
    intercept: bool = True
    pairwise: bool = False  # whether the caller lets gaps through
    target: Table | None = None
    responses: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # rows of length 1
    family: str | None = None  # of criterion="deviance"
    design: Design | None = None  # of a formula
    offset: np.ndarray | None = None
    offset_source: OffsetSource | None = None
    trials: np.ndarray | None = None
    aside: tuple[int, ...] = ()  # the columns of the table that hold those two

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        """Those of the variables."""
        return tuple(self.table.columns[j] for j in self.kept.tolist())

    @cached_property
    def x(self) -> np.ndarray:
        """The variables as columns, in the units of the data."""
        return self.table.values[:, self.kept]

    def columns(self, variables: Iterable[int]) -> np.ndarray:
        """Those columns of `x`, without the copy of the whole table that it takes."""
        return self.table.values[:, self.kept[list(variables)]]

    @cached_property
    def y(self) -> np.ndarray:
        """The first target. For the binomial family it is the share of successes."""
        assert self.target is not None
        return outcome_of(self.target, self.family, self.trials)

    @cached_property
    def outcomes(self) -> fit.Outcomes:
        """What a logistic or Poisson regression fits."""
        assert self.family is not None
        weights = self.weights * (1.0 if self.trials is None else self.trials)
        offset = 0.0 if self.offset is None else self.offset
        return fit.Outcomes(self.y, weights, self.family, self.intercept, offset)

    def fingerprint(self) -> str:
        """A digest of the numbers as given, so the same on every machine."""
        digest = hashlib.sha256()
        for values in self.sources:
            digest.update(repr(values.shape).encode())
            for rows in _blocks(len(values), values.size):
                digest.update(np.ascontiguousarray(values[rows] + 0.0, "<f8").data)
        return digest.hexdigest()


def from_data(given: Observations) -> Sample:
    table, target, rows = given.table, given.target, given.rows
    if len(table.values) < 2:
        raise ValueError("data has one complete row, and correlations need two or more.")
    width = len(table.columns)
    names = table.columns
    sources = [table.values]
    parts = [table.values]
    if target is not None:
        sources.append(target.values)
        target = true_as_one(target)
        parts.append(target.values)
        names += target.columns
    wide = table.values.size > BLOCK and len(table.values) <= width and not rows.gaps
    if rows.weighted:
        sources.append(rows.weights)
    if given.offset is not None:
        sources.append(given.offset)
    if given.trials is not None:
        sources.append(given.trials[:, None])  # the shape tells them from an offset
    if rows.gaps:  # NaN has many bit patterns, which would change the fingerprint
        sources = [np.where(np.isnan(source), np.inf, source) for source in sources]
        if (empty := np.isnan(np.hstack(parts)).all(axis=0)).any():
            column = names[int(empty.argmax())]
            raise ValueError(f"Column {listing([column])} is wholly empty. Leave it out.")

    if wide:
        scaled = _standardise_wide(parts, rows, given.intercept)
    elif table.values.size > BLOCK and len(table.values) > 4 * width and not rows.gaps:
        scaled = inputs.standardise_tall(parts, rows, given.intercept)
    else:
        values = np.hstack(parts) if len(parts) > 1 else table.values
        scaled = inputs.standardise(values, rows, given.intercept)
    constant, lengths, count = scaled.deviations == 0, scaled.lengths, rows.count
    kept = _variables(table, constant[:width], given.aside + (target.taken if target else ()))
    used = kept
    if target is not None:
        if constant[width:].all() and given.offset is None and given.trials is None:
            raise ValueError("target is constant, so there is nothing to explain.")
        used = np.concatenate([kept, width + np.flatnonzero(~constant[width:])])
    if rows.gaps:
        labels = [names[j] for j in used]
        correlations = inputs.pairwise_correlations(values[:, used], rows, labels, given.intercept)
        vectors, count = factors.cholesky_rows(correlations), _least_overlap(values[:, used], rows)
        lengths = scaled.deviations * np.sqrt(count - given.intercept)
    elif wide:
        vectors = _gather_in_place(scaled.unit.T, used)
    else:
        unit = scaled.unit if len(used) == len(names) else scaled.unit[:, used]
        vectors = factors.compress(unit).T

    slots = _slots(len(names), used)
    if target is not None and target.taken:
        slots[list(target.taken)] = LABELS if target.classes else slots[width:]
    slots[list(given.aside)] = LABELS
    return Sample(
        table,
        kept,
        vectors[: len(kept)],
        scaled.deviations[kept],
        sources,
        Moments(names, width, table.named, scaled.means, lengths, slots, vectors),
        rows=count,
        weights=rows.weights,
        copies=rows.copies,
        intercept=given.intercept,
        pairwise=given.pairwise,
        target=target,
        responses=vectors[len(kept) :],
        design=given.design,
        offset=given.offset,
        offset_source=given.offset_source,
        trials=given.trials,
        aside=given.aside,
    )


def _blocks(count: int, numbers: int) -> list[slice]:
    """Slices of `count` rows or columns, which hold that many `numbers` in all."""
    step = max(BLOCK * count // max(numbers, 1), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _standardise_wide(parts: list[np.ndarray], rows: inputs.Rows, centre: bool) -> Standardised:
    """The columns of some tables, side by side. `unit.T` is laid out as a `Space` needs it."""
    n = len(rows.kept)
    width = sum(part.shape[1] for part in parts)
    vectors = np.zeros((width, -(-n // 8) * 8))
    moments = np.empty((3, width))
    start = 0
    for part in parts:
        for columns in _blocks(part.shape[1], part.size):
            block = inputs.standardise(part[:, columns], rows, centre)
            places = slice(start + columns.start, start + columns.stop)
            vectors[places, :n] = block.unit.T
            moments[:, places] = block.means, block.deviations, block.lengths
        start += part.shape[1]
    return Standardised(vectors.T, *moments)


def _gather_in_place(vectors: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`vectors[used]`, for rising positions, written over the first rows of `vectors`."""
    if len(used) < len(vectors):
        for rows in _blocks(len(used), vectors.size):
            vectors[rows] = vectors[used[rows]]
    return vectors[: len(used)]


def from_cov(table: Table) -> Sample:
    kept = _variables(table, table.values.diagonal() == 0, ())
    every = np.sqrt(table.values.diagonal())
    deviations, width = every[kept], len(every)
    correlations = table.values[np.ix_(kept, kept)] / deviations / deviations[:, None]
    vectors = factors.cholesky_rows(correlations)
    moments = Moments(table.columns, width, table.named, None, every, _slots(width, kept), vectors)
    return Sample(table, kept, vectors, deviations, [table.values], moments)


def model_data(sample: Sample) -> ModelData:
    outcomes = sample.outcomes
    y, weights, family, intercept, _ = outcomes
    n = len(y)
    p = len(sample.kept)
    start = fit.null_intercept(outcomes)
    offset = aligned(row_length(n, LANES))
    offset[:n] = outcomes.offset
    null = fit.deviance(start + offset[:n], y, weights, family)
    if not null > EXACT_NULL * (weights @ y):
        raise ValueError("The model without columns fits target exactly: nothing is to explain.")
    columns = aligned(p + 1, len(offset))
    columns[-1, :n] = 1
    remoteness = np.ones(p + 1)
    for block in _blocks(p, n * p):
        x = sample.table.values[:, sample.kept[block]]
        if sample.ridge:
            scaled = standard_columns(x, weights, intercept)
        else:
            scaled = robust_columns(x, y, weights, family, intercept)
        columns[block, :n] = scaled.values.T
        remoteness[block] = scaled.remoteness
    return ModelData(
        columns=columns,
        y=y,
        log_y=fit.link(y, family),
        weights=weights,
        total_weight=float(weights.sum()),
        poisson=family == "poisson",
        intercept=int(intercept),
        null_predictor=start,
        null_deviance=null,
        offset=offset,
        shrinkage=fit.shrinkage_of(sample.ridge, outcomes, start),
        remoteness=remoteness,
    )


def _variables(table: Table, constant: np.ndarray, skipped: tuple[int, ...]) -> np.ndarray:
    usable = ~constant
    if skipped:
        constant = constant.copy()
        usable[list(skipped)] = constant[list(skipped)] = False
    if not usable.any():
        raise ValueError("Every column is constant or the target, so there is nothing to choose.")
    if constant.any():
        names = listing(table.columns[j] for j in np.flatnonzero(constant))
        inputs.warn(f"Left out for being constant: column {names}.")
    return np.flatnonzero(usable)


def _slots(count: int, used: np.ndarray) -> np.ndarray:
    slots = np.full(count, CONSTANT)
    slots[used] = np.arange(len(used))
    return slots


def outcome_of(target: Table, family: str | None, trials: np.ndarray | None) -> np.ndarray:
    """The first target as a likelihood takes it. Of two values, the larger is a success."""
    y = target.values[:, 0].astype(float)
    if trials is not None:
        return np.asarray(y / trials)
    return (y == y.max()).astype(float) if family == "binomial" else y


def true_as_one(target: Table) -> Table:
    """Classes are coded in the order in which they appear, which must not turn booleans round."""
    label = target.columns[0]
    if target.classes and len(target.columns) == 1 and (label is False or label is np.False_):
        return replace(target, values=1 - target.values, columns=(True,))
    return target


def _least_overlap(values: np.ndarray, rows: inputs.Rows) -> int:
    """The fewest observations behind any one correlation: the cautious count for a fit."""
    present = (~np.isnan(values)).astype(float)
    return int((present.T * (rows.weights if rows.copies else 1) @ present).min())
