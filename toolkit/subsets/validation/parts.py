"""A fold's rows in the form that the measures take: centred, scaled and weighted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.subsets.problem import sample
from toolkit.subsets.problem.observations import Observations


class Part(NamedTuple):
    """Training rows followed by test rows, each times the root of its weight.

    All are centred on the training means. A column that is constant in training is zero. Only the
    test rows can have gaps: where the training rows have some, rows with their pairwise
    cross-products stand in for them.
    """

    x: np.ndarray
    y: np.ndarray
    trained: int  # how many of the rows train
    weight: float  # the total of the training rows
    components: Sequence[int] | None
    ridge: float = 0.0

    def on_itself(self) -> "Part":
        """The training rows, as their own test rows."""
        x, y = self.x[: self.trained], self.y[: self.trained]
        return self._replace(x=np.vstack([x, x]), y=np.vstack([y, y]))

    def without_gaps(self) -> "Part":
        complete = ~np.isnan(self.x).any(axis=1) & ~np.isnan(self.y).any(axis=1)
        return self if complete.all() else self._replace(x=self.x[complete], y=self.y[complete])


def held_out_rows(given: Observations, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Those rows of the table. A level that `train` lacks is at its columns' training means."""
    if given.design is None or not len(test):
        return np.asarray(given.table.values[test])
    return given.design.held_out(given.table, given.rows.weights, given.intercept, train, test)


def part_of(
    given: Observations,
    train: np.ndarray,
    test: np.ndarray,
    scale: bool,
    components: Sequence[int] | None,
) -> Part:
    """With `scale` the table's columns have variance 1 in training.

    Otherwise they share one unit, and each target has its own. These units are the same in every
    fold, so that the folds' sums of squares can be added.
    """
    values, width = given.table.values, len(given.table.columns)
    if given.target is not None:
        values = np.hstack([values, sample.true_as_one(given.target).values])
    training, weights = given.take(train), given.rows.weights
    scaled = inputs.standardise(values[train], training.rows, given.intercept)
    total, unit = float(weights[train].sum()), scaled.unit
    spreads = scaled.lengths / np.sqrt(training.rows.count)
    if given.rows.gaps:
        moments = sample.from_data(training).moments
        unit, spreads = moments.vectors_of(np.arange(values.shape[1])).T, scaled.deviations
    ranges = np.fmax.reduce(np.abs(values - np.fmin.reduce(values) * given.intercept))
    units = np.r_[
        spreads[:width] if scale else np.full(width, ranges[:width].max()), ranges[width:]
    ]
    units = np.where(scaled.deviations > 0, units, np.inf)
    tested = np.hstack([held_out_rows(given, train, test), values[test, width:]])
    tested = (tested - scaled.means) / units * np.sqrt(weights[test, None])
    rows = np.vstack([unit * (spreads / units * np.sqrt(total)), tested])
    return Part(rows[:, :width], rows[:, width:], len(unit), total, components)
