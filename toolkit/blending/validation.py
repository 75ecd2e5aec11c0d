"""Cross-validation of a path of candidates, and the choice among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending.factors import EPSILON, Factor, leave_each_out, merge, summarise
from toolkit.blending.path import Path
from toolkit.blending.products import Products, fold_products
from toolkit.blending.sample import Sample
from toolkit.inputs.folds import Folds

Summary = Factor | Products


class Trial(NamedTuple):
    """One split: its training part, and the weight and summed losses of its held-out rows."""

    train: Any
    weight: float
    losses: Callable[[Path], np.ndarray]


class Curve(NamedTuple):
    """Each candidate's loss, pooled over all held-out rows, and its standard error."""

    settings: np.ndarray
    error: np.ndarray
    std_error: np.ndarray

    @classmethod
    def pooled(cls, settings: np.ndarray, losses: np.ndarray, weights: np.ndarray) -> "Curve":
        """From summed losses, one row per split. The standard error is that between splits."""
        error = losses.sum(axis=0) / weights.sum()
        if len(weights) < 2:
            return cls(settings, error, np.full_like(error, np.nan))
        unit = np.where(
            error != 0, np.abs(error), 1
        )  # squares of squared errors would overflow early
        spread = weights @ ((losses / weights[:, None] - error) / unit) ** 2 / weights.sum()
        return cls(settings, error, unit * np.sqrt(spread / (len(weights) - 1)))

    def best(self, floor: float = 0.0) -> int:
        """The first candidate that ties with the lowest error. Errors below `floor` all tie."""
        return int(np.argmax(self.error <= max(self.error.min() * (1 + 1e-12), floor)))

    def within_one_error(self, floor: float) -> int:
        """The first candidate within one standard error of the best."""
        best = self.best(floor)
        if np.isnan(self.std_error[best]):
            raise ValueError('rule="cv_1se" needs a standard error, so two or more splits')
        return int(np.argmax(self.error <= self.error[best] + self.std_error[best]))


def cross_validate(fit: Callable[[Any], Path], trials: Iterable[Trial], most: int) -> Curve:
    """The curve over the candidates that every training part can fit, and `most` at most."""
    losses, weights, settings = [], [], []
    for trial in trials:
        path = fit(trial.train)
        losses.append(trial.losses(path))
        weights.append(trial.weight)
        settings.append(path.settings)
    common = min(settings, key=len)[:most]
    return Curve.pooled(common, np.array([row[: len(common)] for row in losses]), np.array(weights))


def rounding_floor(total: Summary, loss: str) -> float:
    """The loss of a blend that is exact but for rounding."""
    miss = 64 * EPSILON * np.sqrt(total.squares[-1] / total.weight) + EPSILON * abs(total.mean[-1])
    return float(miss if loss == "absolute" else miss**2)


def split_sample(
    sample: Sample, folds: Folds | None, centre: bool, loss: str, allow_products: bool
) -> tuple[Summary, Iterable[Trial] | None]:
    """The summary of all rows, and the splits with their training parts summarised.

    Folds that partition the rows take one pass: each training part is a merger of folds.
    """
    if folds is None:
        return summarise(sample, centre), None
    if folds.labels is None:
        return summarise(sample, centre), (
            row_trial(summarise(sample, centre, train), sample, test, loss) for train, test in folds
        )
    found = fold_products(sample, folds.labels, centre) if allow_products else None
    total, trains, parts = found or split_factors(
        [summarise(sample, centre, test) for test in folds.tests()]
    )
    if loss == "squared":
        return total, summary_trials(trains, parts)
    pairs = zip(trains, folds.tests(), strict=True)
    return total, (row_trial(train, sample, test, loss) for train, test in pairs)


def split_factors(parts: Sequence[Factor]) -> tuple[Factor, Iterator[Factor], Sequence[Factor]]:
    """Factors of all rows, of each training part and of each fold."""
    return merge(parts), leave_each_out(parts), parts


def summary_trials(trains: Iterable[Summary], parts: Iterable[Summary]) -> Iterator[Trial]:
    """Splits scored by squared error, which needs no second look at the rows."""
    return (Trial(a, b.weight, b.losses) for a, b in zip(trains, parts, strict=True))


def row_trial(train: Any, sample: Sample, test: np.ndarray, loss: str) -> Trial:
    """A split scored on the held-out rows themselves."""
    return Trial(train, sample.weights[test].sum(), partial(sample.losses, loss=loss, rows=test))
