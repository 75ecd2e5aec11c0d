"""The splits of a cross-validation: a summary to fit on, and a way to score the held-out rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending.gaps.filling import FoldFilling
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows
from toolkit.blending.summaries.cross_products import CrossProducts, fold_products
from toolkit.blending.summaries.factors import (
    EPSILON,
    TriangularFactor,
    leave_each_out,
    merge,
    summarise,
)
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.intervals import HeldOutErrors
from toolkit.inputs.folds import Folds

Summary = TriangularFactor | CrossProducts


class ScoredSplit(NamedTuple):
    """One split: its training part, and the weight and summed losses of its held-out rows.

    `filled` is all the rows as this split sees them, if its training part has filled their gaps.
    """

    train: Any
    weight: float
    losses: Callable[[BlendPath], np.ndarray]
    filled: TrainingRows | None = None


class Validation(NamedTuple):
    """The splits, to be read once, and their `Folds.variance_factor`.

    Unless they partition complete rows, `reference` is the first training part. The grid of
    penalties takes its unit from there, so that the rows of a later split cannot move it.
    """

    splits: Iterable[ScoredSplit]
    variance_factor: float = 1.0
    reference: Summary | None = None


def cross_validate(
    fit: Callable[[Any], BlendPath],
    validation: Validation,
    settings: np.ndarray,
    centre: bool,
    errors: HeldOutErrors | None = None,
) -> ErrorCurve:
    """The curve over those of the `settings` that every training part can fit.

    A part with gaps may know only a few of the models. It does not cut the curve short: its last
    candidate stands in for those that it lacks. `errors` is given each split's path.
    """
    losses, weights, alone = [], [], []
    for split in validation.splits:
        path = fit(split.train)
        if errors is not None:
            errors.add(path, split.filled)
        row = split.losses(path)[: len(settings)]
        if split.filled is not None:
            row = np.pad(row, (0, len(settings) - len(row)), mode="edge")
        losses.append(row)
        weights.append(split.weight)
        if centre:
            alone.append(split.losses(BlendPath.intercept_alone(split.train.mean)))
    count = min(map(len, losses))
    common = np.array([row[:count] for row in losses])
    factor = validation.variance_factor
    return ErrorCurve.pooled(settings[:count], common, np.array(weights), factor, alone or None)


def rounding_floor(total: Summary, loss: str) -> float:
    """The loss of a blend that is exact but for rounding."""
    residual = 64 * EPSILON * np.sqrt(total.squares[-1] / total.weight) + EPSILON * abs(
        total.mean[-1]
    )
    return float(residual if loss == "absolute" else residual**2)


def split_rows(
    sample: TrainingRows,
    folds: Folds | None,
    centre: bool,
    loss: str,
    allow_products: bool,
    filling: FoldFilling | None = None,
) -> tuple[Summary, Validation | None]:
    """The summary of all rows, and the splits with their training parts summarised.

    Folds that partition complete rows take one pass: each training part is a merger of folds.
    """
    if folds is None:
        return summarise(sample, centre).tied(sample.shortfalls), None
    if folds.labels is None or filling is not None or sample.shortfalls is not None:
        splits = _one_by_one(sample, folds, centre, loss, filling)
        first = next(splits)
        validation = Validation(chain([first], splits), folds.variance_factor, first.train)
        return summarise(sample, centre).tied(sample.shortfalls), validation
    found = fold_products(sample, folds.labels, centre) if allow_products else None
    total, trains, parts = found or split_factors(
        [summarise(sample, centre, test) for test in folds.tests()]
    )
    if loss == "squared":
        return total, Validation(splits_scored_by_summary(trains, parts))
    pairs = zip(trains, folds.tests(), strict=True)
    return total, Validation(_scored_by_rows(train, sample, test, loss) for train, test in pairs)


def _one_by_one(
    sample: TrainingRows, folds: Folds, centre: bool, loss: str, filling: FoldFilling | None
) -> Iterator[ScoredSplit]:
    for number, (train, test) in enumerate(folds):
        seen = sample
        if filling is not None:
            lacking = filling.shortfalls(train, filling.split_models[number])
            seen = replace(sample, outputs=filling.for_split(number), shortfalls=lacking)
        part = summarise(seen, centre, train).tied(seen.shortfalls)
        split = _scored_by_rows(part, seen, test, loss)
        yield split if filling is None else split._replace(filled=seen)


def split_factors(
    parts: Sequence[TriangularFactor],
) -> tuple[TriangularFactor, Iterator[TriangularFactor], Sequence[TriangularFactor]]:
    """Factors of all rows, of each training part and of each fold."""
    return merge(parts), leave_each_out(parts), parts


def splits_scored_by_summary(
    trains: Iterable[Summary], parts: Iterable[Summary]
) -> Iterator[ScoredSplit]:
    """Splits scored by squared error, which needs no second look at the rows."""
    return (ScoredSplit(a, b.weight, b.losses) for a, b in zip(trains, parts, strict=True))


def _scored_by_rows(train: Any, sample: TrainingRows, test: np.ndarray, loss: str) -> ScoredSplit:
    """A split scored on the held-out rows themselves."""
    return ScoredSplit(
        train, sample.weights[test].sum(), partial(sample.losses, loss=loss, rows=test)
    )
