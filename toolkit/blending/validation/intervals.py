"""Conformal intervals: a new error is as likely to take any rank among the held-out errors."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending.counts import as_counts
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows
from toolkit.inputs.messages import shown

MOST_ROWS = 10_000  # whose errors are worked out, which settles a level to half a point
MOST_KEPT = 1_000  # errors, at evenly spaced ranks


class Calibration(NamedTuple):
    """Rising absolute `errors`, and the `levels` at which each bounds the error of a new row."""

    errors: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> "Calibration":
        """From the residuals of held-out `rows`, which are positions in `weights`.

        The k-th smallest of n has the level k / (n + 1). A row that is held out several times
        shares its weight among them.
        """
        counts = as_counts(weights[rows]) / np.bincount(rows)[rows]
        errors = np.abs(residuals)
        order = np.argsort(errors)
        levels = np.cumsum(counts[order]) / (counts.sum() + 1)
        kept = np.linspace(0, len(order) - 1, min(len(order), MOST_KEPT)).round().astype(int)
        return cls(errors[order[kept]], levels[kept])

    def half_width(self, level: float) -> float:
        """The least error whose level is at least that."""
        place = np.searchsorted(self.levels, level * (1 - 1e-12))
        if place == len(self.levels):
            raise ValueError(
                f"level={level} needs more held-out rows than this blend had. Ask for "
                f"{np.floor(self.levels[-1] * 1e4) / 1e4:g} or less, or fit on more rows."
            )
        return float(self.errors[place])


def read_level(level: Any) -> float:
    """A share strictly between 0 and 1."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be above 0 and below 1, such as 0.9, not {shown(level)}.")
    return float(level)


class HeldOutErrors:
    """Keeps each split's path until a candidate is chosen, and then gives that one's errors."""

    def __init__(self, sample: TrainingRows, tests: list[np.ndarray]) -> None:
        self.sample = sample
        self.tests = tests
        self.residuals: list[Callable[[int], np.ndarray]] = []
        if (share := MOST_ROWS / sum(map(len, tests))) < 1:
            rng = np.random.default_rng(0)
            self.tests = [test[rng.random(len(test)) < share] for test in tests]

    def add(self, path: BlendPath, filled: TrainingRows | None) -> None:
        """Take the next split's path, and the rows as it has filled them if they had gaps."""
        test = self.tests[len(self.residuals)]
        last = len(path.settings) - 1  # which stands in for the candidates that it lacks
        if filled is None and len(test) > len(path.weights):
            self.residuals.append(lambda place: self._of(path, min(place, last), test))
        else:  # the residuals of all its candidates take less room than the path or the table
            held = (filled or self.sample)[test]
            every = path.predict(held.outputs) - held.y[:, None]
            self.residuals.append(lambda place: every[:, min(place, last)])

    def calibration(self, place: int) -> Calibration:
        """That of the candidate at that place on the paths."""
        residuals = np.concatenate([of_split(place) for of_split in self.residuals])
        return Calibration.of(residuals, self.sample.weights, np.concatenate(self.tests))

    def _of(self, path: BlendPath, place: int, rows: np.ndarray) -> np.ndarray:
        held = self.sample[rows]
        return held.outputs @ path.weights[:, place] + path.intercepts[place] - held.y
