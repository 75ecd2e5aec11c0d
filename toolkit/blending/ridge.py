"""Ridge regression toward equal weights: a soft stopping rule in the basis of PCR."""

from typing import NamedTuple

import numpy as np

from toolkit.blending.factors import summarise
from toolkit.blending.path import Path
from toolkit.blending.sample import Sample
from toolkit.blending.validation import Curve, Summary, split_sample
from toolkit.inputs.folds import Folds

PER_DECADE = 4


def penalty_grid(total: Summary) -> np.ndarray:
    """Falling from a penalty that leaves the plain mean to one that leaves least squares."""
    squares = total.spectrum.squares
    high, low = np.log10(squares[[0, -1]]) if len(squares) else (0, 0)
    steps = np.arange(np.ceil(PER_DECADE * (high + 3)), PER_DECADE * (low - 3), -1)
    return 10.0 ** (steps / PER_DECADE)


def ridge_path(part: Summary, penalties: np.ndarray) -> Path:
    """Minimise Σ w (y − blend)² + penalty · ‖weights − 1/p‖², for each penalty.

    Each component moves the share s / (s + penalty) of the way from its slope under equal weights
    to its least-squares slope, where s is its sum of squares.
    """
    squares, loadings, slopes = part.spectrum
    shares = squares[:, None] / (squares[:, None] + penalties)
    moves = shares * (slopes - loadings.mean(axis=0))[:, None]
    return Path.through(part.mean, penalties, loadings @ moves + 1 / len(loadings))


def leave_one_out(
    sample: Sample, total: Summary, penalties: np.ndarray, centre: bool
) -> np.ndarray:
    """What each row's prediction would miss by without that row: its miss over 1 − leverage.

    Both are written as their least-squares value plus what the penalty adds, which stays accurate
    when least squares fits a row exactly, as it does with more models than rows.
    """
    squares, loadings, slopes = total.spectrum
    scores = (sample.outputs - total.mean[:-1]) @ loadings
    held_back = penalties / (squares[:, None] + penalties)
    leverages = sample.weights[:, None] * scores**2 / squares
    free = 1 - leverages.sum(axis=1) - centre * sample.weights / total.weight
    misses = scores @ slopes - (sample.y - total.mean[-1])
    misses[free < 1e-9], free[free < 1e-9] = 0, 0
    added = (scores * (loadings.mean(axis=0) - slopes)) @ held_back
    return (misses[:, None] + added) / (free[:, None] + leverages @ held_back)


class HeldOut(NamedTuple):
    """The ridge path of all rows, and each penalty's `misses` on `rows`, split after split."""

    path: Path
    rows: np.ndarray
    misses: np.ndarray
    starts: np.ndarray

    def curve(self, weights: np.ndarray, loss: str) -> Curve:
        """The misses pooled under these row weights."""
        weights = weights[self.rows]
        losses = weights[:, None] * (np.abs if loss == "absolute" else np.square)(self.misses)
        sums = np.add.reduceat(losses, self.starts), np.add.reduceat(weights, self.starts)
        return Curve.pooled(self.path.settings, *sums)


def held_out(sample: Sample, folds: Folds, centre: bool) -> HeldOut:
    """Ridge on the given folds. The closed form serves only if each fold is a single row."""
    if folds.leaves_one_out:
        total, rows = summarise(sample, centre), np.arange(len(sample))
        path = ridge_path(total, penalty_grid(total))
        return HeldOut(path, rows, leave_one_out(sample, total, path.settings, centre), rows)
    whole, trials = split_sample(sample, folds, centre, "squared", allow_products=True)
    path, tests = ridge_path(whole, penalty_grid(whole)), folds.tests()
    misses = [
        ridge_path(trial.train, path.settings).predict(sample.outputs[test]) - sample.y[test, None]
        for trial, test in zip(trials or (), tests, strict=True)
    ]
    starts = np.cumsum([0, *map(len, tests[:-1])])
    return HeldOut(path, np.concatenate(tests), np.vstack(misses), starts)
