"""Ridge toward equal weights, with Huber's weights on the rows that it predicts badly."""

from dataclasses import replace

import numpy as np

from toolkit.blending.gaps.filling import FoldFilling
from toolkit.blending.methods.ridge import RidgeResiduals, held_out_residuals
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.intervals import Calibration
from toolkit.inputs import warn
from toolkit.inputs.folds import Folds

PASSES = 4
HUBER = 1.345 * 1.4826  # in median absolute residuals: 95% efficiency if the errors are normal
AVERAGED = 4  # penalties: the best and three larger, since too little shrinkage is the worse error


def fit_robust(
    sample: TrainingRows, folds: Folds, centre: bool, loss: str, filling: FoldFilling | None
) -> tuple[BlendPath, ErrorCurve, Calibration]:
    """The blend, as a path of one candidate, and the curve and the errors of the last pass.

    The squared loss chooses under Huber's weights. The curve is always under the caller's, so that
    it can be set beside that of another method.
    """
    weights, penalties = sample.weights, None
    for remaining in range(PASSES, -1, -1):
        found = held_out_residuals(
            replace(sample, weights=weights), folds, centre, filling, penalties
        )
        penalties = found.path.settings  # every pass keeps the grid of the first
        best = found.curve(weights if loss == "squared" else sample.weights, loss).best()
        if remaining:
            weights = sample.weights * _huber_weights(sample, found, best)
    near = slice(max(best + 1 - AVERAGED, 0), best + 1)
    path, curve = found.path, found.curve(sample.weights, loss)
    average = path.weights[:, near].mean(axis=1, keepdims=True)
    chosen = BlendPath(path.settings[[best]], average, path.intercepts[near].mean(keepdims=True))
    residuals = found.residuals[:, near].mean(axis=1)
    return chosen, curve, Calibration.of(residuals, sample.weights, found.rows)


def warn_if_biased(residuals: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
    """Warn if Huber's weights have pulled the blend away from the mean of y.

    They discount the part of each residual beyond the limit. With symmetric errors those parts
    cancel. The warning needs their mean to be 2.5 standard errors from zero, and over 5% of the
    mean absolute deviation of y.
    """
    shares, limit = weights / weights.sum(), HUBER * _median(np.abs(residuals), weights)
    excess = shares * (residuals - np.clip(residuals, -limit, limit))
    mean = shares @ y
    if abs(excess.sum()) > max(2.5 * np.hypot.reduce(excess), 0.05 * shares @ np.abs(y - mean)):
        warn(
            'method="robust" estimates the typical value of y, not its mean, and here the errors '
            f"are skewed: its predictions average {mean + shares @ residuals:.4g}, where y "
            f'averages {mean:.4g}. For means, totals or probabilities use method="ridge".'
        )


def _huber_weights(sample: TrainingRows, found: RidgeResiduals, best: int) -> np.ndarray:
    """1 for an ordinary residual, and in inverse proportion to a large one.

    A row that no split holds out, like the start of a forward chain, goes by its training residual.
    """
    held = np.abs(found.residuals[:, best])
    limit = HUBER * _median(held, sample.weights[found.rows])
    if not limit:
        return np.ones(len(sample))
    counts = np.bincount(found.rows, minlength=len(sample))
    residuals = np.bincount(found.rows, held, len(sample)) / np.maximum(counts, 1)
    rest = sample[counts == 0]
    fitted = rest.outputs @ found.path.weights[:, best] + found.path.intercepts[best]
    residuals[counts == 0] = np.abs(fitted - rest.y)
    return limit / np.maximum(residuals, limit)


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2 * (1 - 1e-12))]])
