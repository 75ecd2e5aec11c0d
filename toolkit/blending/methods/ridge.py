"""Ridge regression toward equal weights: a soft stopping rule in the basis of PCR."""

from typing import NamedTuple

import numpy as np

from toolkit.blending.gaps.filling import FoldFilling
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows, loss_function
from toolkit.blending.summaries.factors import EPSILON, summarise
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.splits import Summary, split_rows
from toolkit.inputs.folds import Folds

PER_DECADE = 4


def penalty_grid(total: Summary, reference: Summary | None = None) -> np.ndarray:
    """Falling from a penalty that leaves the plain mean to one that leaves least squares.

    Penalties are multiples of the first component's sum of squares, in `reference` if that is
    given. So they follow the units of the outputs and of the weights, and the blend does not.
    """
    squares = total.components.squares if len(total.components.squares) else np.ones(1)
    unit = next(iter((reference or total).components.squares), squares[0])
    unit = float(f"{unit:.9e}")  # so that rounding in the summary does not show in the penalties
    high, low = np.log10(squares[[0, -1]] / unit)
    steps = np.arange(round(PER_DECADE * (high + 3)), round(PER_DECADE * (low - 3)) - 1, -1)
    return unit * 10.0 ** (steps / PER_DECADE)


def ridge_path(part: Summary, penalties: np.ndarray) -> BlendPath:
    """Minimise Σ w (y − blend)² + penalty · ‖weights − 1/p‖², for each penalty.

    Each component moves the share s / (s + penalty) of the way from its slope under equal weights
    to its least-squares slope, where s is its sum of squares.
    """
    squares, loadings, slopes = part.components
    shares = squares[:, None] / (squares[:, None] + penalties)
    moves = shares * (slopes - loadings.mean(axis=0))[:, None]
    return BlendPath.through(part.mean, penalties, loadings @ moves + 1 / len(loadings))


def leave_one_out(
    sample: TrainingRows, total: Summary, penalties: np.ndarray, centre: bool
) -> np.ndarray:
    """Each row's residual in the fit that leaves it out: its residual over 1 − its leverage.

    Both are written as their least-squares value plus what the penalty adds, which stays accurate
    when least squares fits a row exactly, as it does with more models than rows.
    """
    squares, loadings, slopes = total.components
    scores = (sample.outputs - total.mean[:-1]) @ loadings
    shrinkage = penalties / (squares[:, None] + penalties)
    leverages = sample.weights[:, None] * scores**2 / squares
    slack = 1 - leverages.sum(axis=1) - centre * sample.weights / total.weight
    residuals = scores @ slopes - (sample.y - total.mean[-1])
    residuals[slack < 1e-9], slack[slack < 1e-9] = 0, 0
    added = (scores * (loadings.mean(axis=0) - slopes)) @ shrinkage
    return (residuals[:, None] + added) / (slack[:, None] + leverages @ shrinkage)


class RidgeResiduals(NamedTuple):
    """The ridge path of all rows, and each penalty's held-out `residuals`: prediction minus y.

    They are listed split after split: `rows` has their positions, and `starts` where each split
    begins. `of_intercept` holds those of the intercept alone, if there is one.
    """

    path: BlendPath
    rows: np.ndarray
    residuals: np.ndarray
    of_intercept: np.ndarray | None
    starts: np.ndarray
    variance_factor: float = 1.0

    def curve(self, weights: np.ndarray, loss: str) -> ErrorCurve:
        """The residuals pooled under these row weights."""
        weights = weights[self.rows]
        loss_of = loss_function(loss)
        losses = np.add.reduceat(weights[:, None] * loss_of(self.residuals), self.starts)
        alone = None if self.of_intercept is None else weights @ loss_of(self.of_intercept)
        totals = np.add.reduceat(weights, self.starts)
        return ErrorCurve.pooled(self.path.settings, losses, totals, self.variance_factor, alone)


def held_out_residuals(
    sample: TrainingRows,
    folds: Folds,
    centre: bool,
    filling: FoldFilling | None = None,
    penalties: np.ndarray | None = None,
) -> RidgeResiduals:
    """Ridge on the given folds. The closed form serves if each fold is one row, without gaps."""
    if folds.leaves_one_out and filling is None and sample.shortfalls is None:
        total, rows = summarise(sample, centre), np.arange(len(sample))
        path = ridge_path(total, penalty_grid(total) if penalties is None else penalties)
        others = np.maximum(1 - sample.weights / total.weight, EPSILON)  # their share of the weight
        of_intercept = (total.mean[-1] - sample.y) / others if centre else None
        residuals = leave_one_out(sample, total, path.settings, centre)
        return RidgeResiduals(path, rows, residuals, of_intercept, rows)
    whole, validation = split_rows(sample, folds, centre, "squared", True, filling)
    assert validation is not None
    if penalties is None:
        penalties = penalty_grid(whole, validation.reference)
    path, tests = ridge_path(whole, penalties), folds.tests()
    by_split, alone = [], []
    for split, test in zip(validation.splits, tests, strict=True):
        held = (split.filled or sample)[test]
        by_split.append(
            ridge_path(split.train, path.settings).predict(held.outputs) - held.y[:, None]
        )
        alone.append(split.train.mean[-1] - held.y)
    return RidgeResiduals(
        path,
        np.concatenate(tests),
        np.vstack(by_split),
        np.concatenate(alone) if centre else None,
        np.cumsum([0, *map(len, tests[:-1])]),
        folds.variance_factor,
    )
