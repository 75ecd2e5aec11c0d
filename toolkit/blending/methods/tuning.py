"""Fitting any method: its path on all the rows, and the candidate that the rule chooses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending.gaps.filling import FoldFilling
from toolkit.blending.gaps.normal import GapModel
from toolkit.blending.methods import pcr, ridge, robust, subset
from toolkit.blending.methods.options import METHODS, BlendOptions
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows
from toolkit.blending.summaries.factors import TriangularFactor
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.intervals import Calibration, HeldOutErrors
from toolkit.blending.validation.splits import (
    Summary,
    Validation,
    cross_validate,
    rounding_floor,
    split_rows,
)
from toolkit.inputs.folds import Folds
from toolkit.threads import few_threads


class Candidate(NamedTuple):
    """The chosen candidate, and its curve and held-out errors if there were folds."""

    weights: np.ndarray
    intercept: float
    setting: float
    curve: ErrorCurve | None
    calibration: Calibration | None = None

    @classmethod
    def at(
        cls, path: BlendPath, at: int, curve: ErrorCurve | None, calibration: Calibration | None
    ) -> "Candidate":
        """The candidate at that place on the path."""
        weights = path.weights[:, at].copy()
        return cls(weights, float(path.intercepts[at]), path.settings[at], curve, calibration)


class BlendFitter:
    """Rows and their folds, ready for any method. Gaps are filled once, for all the methods.

    Models that are `left_out`, or that have too few rows to estimate, get the weight zero.
    """

    def __init__(
        self, sample: TrainingRows, folds: Folds | None, left_out: Sequence[int] = ()
    ) -> None:
        self.folds, self.n_models = folds, sample.outputs.shape[1]
        self.columns = np.delete(np.arange(self.n_models), list(left_out))
        if len(left_out):
            sample = replace(sample, outputs=sample.outputs[:, self.columns])
        self.sample, self.filling = sample, None
        if sample.gaps:
            self.filling = FoldFilling(sample.outputs[None], sample.weights, folds)
            self.sample = TrainingRows(
                self.filling.for_all(),
                sample.y,
                sample.weights,
                shortfalls=self.filling.shortfalls(slice(None), self.filling.model),
            )

    def fit(self, options: BlendOptions, scored: bool = True) -> Candidate:
        """The blend. Unless `scored`, the folds serve only to tune it, if anything does."""
        folds = self.folds if scored or options.tuned else None
        with few_threads(self.n_models):
            found = _fit_rows(self.sample, folds, options, self.filling, scored)
        weights = np.zeros(self.n_models)
        weights[self.used] = found.weights
        return found._replace(weights=weights)

    @property
    def used(self) -> np.ndarray:
        """The positions of the models that may get a weight."""
        return self.columns if self.filling is None else self.columns[self.filling.model.estimated]

    def gap_model(self) -> GapModel:
        """How these rows would fill the gaps of new ones, even if they have none themselves."""
        filling = self.filling or FoldFilling(self.sample.outputs[None], self.sample.weights, None)
        return filling.model

    def completed(self, outputs: np.ndarray) -> np.ndarray:
        """The `used` columns of new rows, with their gaps filled."""
        outputs = outputs[:, self.columns]
        if self.filling is None and not np.isnan(outputs).any():
            return outputs
        return self.gap_model().fill(outputs)


def _fit_rows(
    sample: TrainingRows,
    folds: Folds | None,
    options: BlendOptions,
    filling: FoldFilling | None,
    scored: bool,
) -> Candidate:
    if folds is not None and options.method == "robust":
        path, curve, calibration = robust.fit_robust(
            sample, folds, options.centre, options.loss, filling
        )
        return Candidate.at(path, 0, curve, calibration)
    if folds is not None and options.method == "ridge" and folds.leaves_one_out:
        found = ridge.held_out_residuals(sample, folds, options.centre, filling)
        curve = found.curve(sample.weights, options.loss)
        place = _by_curve(curve, options, 0.0)
        calibration = Calibration.of(found.residuals[:, place], sample.weights, found.rows)
        return Candidate.at(found.path, place, curve, calibration)
    spectral = METHODS[options.method].spectral
    total, validation = split_rows(sample, folds, options.centre, options.loss, spectral, filling)
    errors = HeldOutErrors(sample, folds.tests()) if scored and folds is not None else None
    return fit_summary(total, validation, len(sample), options, errors)


def fit_summary(
    total: Summary,
    validation: Validation | None,
    rows: int,
    options: BlendOptions,
    errors: HeldOutErrors | None = None,
) -> Candidate:
    """Fit a blend to the summary of all its rows, choosing among its candidates by the splits."""
    fit = _on_common_grid(total, None if validation is None else validation.reference, options)
    path = fit(total)
    place = len(path.settings) - 1
    curve = None
    if validation is not None:
        curve = cross_validate(fit, validation, path.settings, options.centre, errors)
    if options.tuned and curve is not None:
        charged = _with_ties(curve, path, total, options)
        place = _by_curve(charged, options, rounding_floor(total, options.loss))
    elif options.method == "pcr":
        place = pcr.components_by_rule(total, options.rule, rows) - 1
    return Candidate.at(path, place, curve, errors.calibration(place) if errors else None)


def _on_common_grid(
    total: Any, reference: Summary | None, options: BlendOptions
) -> Callable[[Summary], BlendPath]:
    """The method's path, with the same penalties or sizes for every part of the rows."""
    method = METHODS[options.method]
    if method.setting == "penalty":
        return partial(method.path, penalties=ridge.penalty_grid(total, reference))
    if method.setting == "size":
        return partial(method.path, sizes=subset.subset_sizes(total, options.sizes))
    return method.path


def _with_ties(
    curve: ErrorCurve, path: BlendPath, total: Summary, options: BlendOptions
) -> ErrorCurve:
    """The curve by which to choose. A subset is also charged its error on the imaginary rows.

    Models that never met are copies once they are filled, so no held-out row shows what is lost by
    keeping just one of them.
    """
    if options.method != "subset" or not isinstance(total, TriangularFactor) or total.ties is None:
        return curve
    squares = np.square(total.ties @ path.weights[:, : len(curve.error)]).sum(axis=0) / total.weight
    if options.loss == "absolute":
        return curve._replace(error=np.hypot(curve.error, np.sqrt(squares)))
    return curve._replace(error=curve.error + squares)


def _by_curve(curve: ErrorCurve, options: BlendOptions, floor: float) -> int:
    return curve.best(floor) if options.rule == "cv" else curve.within_one_error(floor)
