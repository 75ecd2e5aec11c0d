"""Each criterion as a measure of prediction, so that rows which had no say can be scored.

A criterion says how well the subset reproduces something by least squares: the table, its
components, or the targets. Here the means, the scales, the directions and the coefficients all
come from the training rows. A fold gives sums, which add over folds, and the value is taken from
their total. Scored on its own training rows, a measure equals its criterion.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.kernels.space import DEPENDENT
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
        x = self.x[: self.trained]
        y = self.y[: self.trained]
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
    values = given.table.values
    width = len(given.table.columns)
    if given.target is not None:
        values = np.hstack([values, sample.true_as_one(given.target).values])
    training = given.take(train)
    weights = given.rows.weights
    scaled = inputs.standardise(values[train], training.rows, given.intercept)
    total = float(weights[train].sum())
    unit = scaled.unit
    spreads = scaled.lengths / np.sqrt(training.rows.count)
    if given.rows.gaps:
        moments = sample.from_data(training).moments
        unit = moments.vectors_of(np.arange(values.shape[1])).T
        spreads = scaled.deviations
    ranges = np.fmax.reduce(np.abs(values - np.fmin.reduce(values) * given.intercept))
    units = np.r_[
        spreads[:width] if scale else np.full(width, ranges[:width].max()), ranges[width:]
    ]
    units = np.where(scaled.deviations > 0, units, np.inf)
    tested = np.hstack([held_out_rows(given, train, test), values[test, width:]])
    tested = (tested - scaled.means) / units * np.sqrt(weights[test, None])
    rows = np.vstack([unit * (spreads / units * np.sqrt(total)), tested])
    return Part(rows[:, :width], rows[:, width:], len(unit), total, components)


STAND_INS = {"det": "rm", "wald": "r2"}
"""These two predict nothing. `det` rewards large residuals, so an overfitted subset would score
well, and `wald` is a test statistic that grows with the rows."""


class Measure(NamedTuple):
    sums: Callable[[Part, list[int]], np.ndarray]
    value: Callable[[np.ndarray, int], float]  # from the total of the sums, and the subset's width
    by_cell: bool = False  # whether a test row with gaps can be scored on the cells that it has


def _predict(part: Part, subset: list[int], goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The goal on the test rows, and its prediction from those of the subset that a row has."""
    n = part.trained
    chosen = part.x[:, subset]
    present = ~np.isnan(chosen[n:])
    if present.all():
        scores = _whitened(chosen, n, part.ridge)
        return goal[n:], scores[n:] @ (scores[:n].T @ goal[:n])
    predicted = np.empty_like(goal[n:])
    patterns, which = np.unique(present, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        rows = which.ravel() == number
        scores = _whitened(np.vstack([chosen[:n], chosen[n:][rows]])[:, pattern], n, part.ridge)
        predicted[rows] = scores[n:] @ (scores[:n].T @ goal[:n])
    return goal[n:], predicted


def _whitened(columns: np.ndarray, n: int, ridge: float = 0.0) -> np.ndarray:
    """Combinations of the columns that are orthonormal on the first n rows and span them all.

    A ridge shortens each, so that projecting on them gives the shrunken fit.
    """
    lengths = np.linalg.norm(columns[:n], axis=0)
    return _components(columns[:, lengths > 0] / lengths[lengths > 0], n, ridge)


def _components(columns: np.ndarray, n: int, ridge: float = 0.0) -> np.ndarray:
    """Scores on the principal components of the first n rows, with length 1 there."""
    scores, lengths, directions = np.linalg.svd(columns[:n], full_matrices=False)
    real = lengths > DEPENDENT * lengths.max(initial=0)
    found = np.vstack([scores[:, real], columns[n:] @ directions[real].T / lengths[real]])
    return found * (lengths[real] / np.hypot(lengths[real], np.sqrt(ridge)))


def _squares(part: Part, subset: list[int], goal: np.ndarray) -> np.ndarray:
    """For each column of the goal, the sums of squares that are missed and that there are."""
    actual, predicted = _predict(part, subset, goal)
    return np.nansum(np.square([actual - predicted, actual]), axis=1)


def _canonical(part: Part, subset: list[int], goal: np.ndarray) -> np.ndarray:
    """The same for the goal's canonical variates, padded with zeros to one per variable."""
    n = part.trained
    sums = np.zeros((2, len(subset)))
    white = _whitened(goal, n)
    overlap = white[:n].T @ _whitened(part.x[:, subset], n)[:n]
    variates = white @ np.linalg.svd(overlap, full_matrices=False)[0] * np.sqrt(part.weight)
    sums[:, : variates.shape[1]] = _squares(part, subset, variates)
    return sums


def _of_table(part: Part, subset: list[int]) -> np.ndarray:
    return _squares(part, subset, part.x).sum(axis=1, keepdims=True)


def _of_target(part: Part, subset: list[int]) -> np.ndarray:
    return _squares(part, subset, part.y)


def _of_components(part: Part, subset: list[int]) -> np.ndarray:
    chosen = list(part.components or range(len(subset)))
    scores = _components(part.x, part.trained)[:, chosen]
    return _squares(part, subset, scores * np.sqrt(part.weight))


def _of_dropped(part: Part, subset: list[int]) -> np.ndarray:
    return _canonical(part, subset, np.delete(part.x, subset, axis=1))


def _of_variates(part: Part, subset: list[int]) -> np.ndarray:
    return _canonical(part, subset, part.y)


def _residual_products(part: Part, subset: list[int]) -> np.ndarray:
    actual, predicted = _predict(part, subset, part.x)
    residual = actual - predicted
    return np.array([residual.T @ residual, actual.T @ actual])


def _cross_products(part: Part, subset: list[int]) -> np.ndarray:
    actual, predicted = _predict(part, subset, part.x)
    return np.array([actual.T @ predicted, actual.T @ actual, predicted.T @ predicted])


def _left(sums: np.ndarray) -> np.ndarray:
    """The unexplained share of each variate. It is above 1 where the mean predicts better."""
    missed, total = sums[:, sums[1] > 0]
    return np.maximum(missed / total, 1e-300)


def _signed_root(sums: np.ndarray, _: int) -> float:
    kept = 1 - _left(sums).mean()
    return np.sign(kept) * np.sqrt(abs(kept))


def _rv(sums: np.ndarray, _: int) -> float:
    both, actual, predicted = map(np.linalg.norm, sums)
    return float(both**2 / (actual * predicted))


MEASURES = {
    "rm": Measure(_of_table, _signed_root, True),
    "rv": Measure(_cross_products, _rv),
    "gcd": Measure(_of_components, lambda s, k: (1 - _left(s)).sum() / np.sqrt(k * s.shape[1])),
    "norm": Measure(_residual_products, lambda s, k: 1 - np.sum(s[0] ** 2) / np.sum(s[1] ** 2)),
    "cancor": Measure(_of_dropped, lambda s, k: (1 - _left(s)).sum()),
    "r2": Measure(_of_target, lambda s, k: 1 - _left(s).mean(), True),
    "pillai": Measure(_of_variates, lambda s, k: 1 - _left(s).mean()),
    "wilks": Measure(_of_variates, lambda s, k: 1 - np.exp(np.log(_left(s)).mean())),
    "hotelling": Measure(_of_variates, lambda s, k: 1 - 1 / (1 / _left(s)).mean()),
    "roy": Measure(_of_variates, lambda s, k: 1 - _left(s[:, :1]).mean()),
}
