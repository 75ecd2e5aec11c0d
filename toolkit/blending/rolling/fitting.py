"""`rolling_blend`: from forecasts in time order to a `RollingBlend`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from toolkit.blending.fitting import DEFAULT_FOLDS, wants_folds
from toolkit.blending.gaps.checks import rows_to_keep, warn_of_sparse_models
from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.gaps.normal import estimable
from toolkit.blending.methods.options import read_options
from toolkit.blending.result import Blend
from toolkit.blending.rolling.past import RollingFitter, Schedule
from toolkit.blending.rolling.result import RollingBlend, dates_of, rival_errors
from toolkit.blending.rows import CheckedInput, keep_rows, read_tables, weight_unit
from toolkit.blending.validation.intervals import Calibration
from toolkit.inputs import number, whole
from toolkit.inputs.messages import shown
from toolkit.progress import progress_bar
from toolkit.threads import few_threads
from toolkit.tracebacks import public

# By default the first blend learns from the larger of these.
FIRST_ROWS = 20
FIRST_ROWS_PER_MODEL = 2


@public
def rolling_blend(
    outputs: Any,
    y: Any,
    *,
    method: str = "ridge",
    start: Any = None,
    window: int | None = None,
    forget: float = 1.0,
    horizon: int = 1,
    every: int = 1,
    missing: str = "raise",
    rule: str | int = "cv",
    folds: int | None = DEFAULT_FOLDS,
    loss: str = "squared",
    intercept: bool = True,
    sample_weight: Any = None,
    seed: int = 0,
    size: int | Iterable[int] | None = None,
    progress: bool | None = None,
) -> RollingBlend:
    """Predict each row by a blend of earlier rows alone, as a forecaster could have at the time.

    Parameters
    ----------
    outputs : array or frame, with a column for each forecaster and its rows in time order.
    y : what happened. A Series is aligned with a frame by index.
    method : "ridge", shrinkage toward equal weights; "convex", shares that sum to 1; or any other
        method of `blend`.
    start : the first row to predict: its position, or a label of the index such as a date. By
        default it is the first that can learn from 20 rows and from two for each forecaster, or
        the middle row of a table that is too short for that.
    window : how many of the latest rows a blend learns from. By default, all.
    forget : above 0 and at most 1. A row is weighted by this to the power of its age in rows.
    horizon : row t is predicted from the rows up to t − `horizon`, whose y was known by then.
    every : the blend is fitted at `start`, and again after every so many rows.
    missing :
        "raise"; "drop", to learn from no row with a gap, and to predict none that lacks an output;
        or "fill", to estimate a missing output from the others in its row. Under "fill" a
        forecaster has a weight from its tenth output on, and none after 20 rows of silence. Under
        both, a row whose y is missing or still to come is predicted all the same.
    rule : "cv", the lowest cross-validated error; "cv_1se", the simplest blend within one standard
        error of it; or for "pcr" a rule of `n_components`, or a number of components.
    folds : how many folds are dealt among the earlier rows, to tune the method.
    loss : "squared" or "absolute": what the tuning minimises, and the summary compares.
    intercept : whether to allow a constant term. "mean", "gem" and "convex" never have one.
    sample_weight : each row's weight, in the fits and in the summary. `forget` multiplies it.
    seed : how the rows are dealt to the folds.
    size : for "subset", the number of models, or the numbers to choose among.
    progress : a bar of the rows predicted; by default after a second.

    Returns
    -------
    A `RollingBlend`: the `predictions` and `weights` by row, and the `blend` for the next row.

    Examples
    --------
    >>> forecasts = [[0, 4], [1, 5], [2, 6], [3, 7]]
    >>> rolled = rolling_blend(forecasts, [1, 2, 3, 4], method="convex", start=2)
    >>> rolled.predictions.round(6).tolist(), rolled.blend.weights.round(6).tolist()
    ([nan, nan, 3.0, 4.0], [0.75, 0.25])
    """
    options = read_options(method, rule, loss, intercept, size)
    wants_folds(folds, np.inf, options.method, options.tuned)
    checked = _read_input(outputs, y, sample_weight, missing)
    table, sample = checked.table, checked.sample
    n_rows = len(table.values)
    index = _read_index(outputs, y, n_rows)
    schedule = _read_schedule(index, len(table.columns), start, window, forget, horizon, every)
    times = np.arange(n_rows) if checked.kept is None else np.flatnonzero(checked.kept)
    fills = missing == "fill"
    fitter = RollingFitter(
        sample, times, schedule, options, _read_folds(folds), whole(seed, "seed", 0), fills
    )
    with few_threads(len(table.columns)):
        predictions, weights, intercepts = _roll(fitter, table.values, progress)
        latest = fitter.fit(n_rows)
    if latest is None or np.isnan(predictions).all():
        raise ValueError(
            "Too few rows are complete: a blend needs 2 to learn from, and a later one to "
            'predict. Widen the window, or pass missing="fill" if the outputs have gaps.'
        )

    known = schedule.known(times, n_rows)
    residuals = predictions[times] - sample.y
    if len(scored := known.start + np.flatnonzero(~np.isnan(residuals[known]))):
        calibration = Calibration.of(residuals[scored], sample.weights, scored)
        latest = latest._replace(calibration=calibration)
    gaps = None
    if fitter.gap_model is not None:
        gaps = GapFiller(table.columns, fitter.gap_model)
        warn_of_sparse_models(table.columns, estimable(table.values))
    blend = Blend._of(latest, options, table.columns, table.named, known.stop - known.start, gaps)
    errors, best = rival_errors(sample, times, residuals, schedule.horizon, options.loss)
    return RollingBlend(
        predictions=pd.Series(predictions, index, name="prediction"),
        weights=pd.DataFrame(weights, index, blend.weights.index),
        intercepts=pd.Series(intercepts, index, name="intercept"),
        errors=errors.set_axis(index[errors.index]),
        best_in_hindsight=table.columns[best],
        blend=blend,
        **vars(schedule),
        _scored=errors.index.to_numpy(),
        _row_weights=sample.weights[~np.isnan(residuals)],
    )


def _roll(
    fitter: RollingFitter, outputs: np.ndarray, progress: bool | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By row: the prediction, the weights and the intercept, or NaN where there is no blend."""
    schedule = fitter.schedule
    predictions = np.full(len(outputs), np.nan)
    weights = np.full(outputs.shape, np.nan)
    intercepts = np.full(len(outputs), np.nan)
    readable = fitter.fills | np.isfinite(outputs).all(axis=1)
    with progress_bar(len(outputs) - schedule.start, "blending", progress, unit=" rows") as bar:
        for first in range(schedule.start, len(outputs), schedule.every):
            rows = np.arange(first, min(first + schedule.every, len(outputs)))
            bar.update(len(rows))
            if (fit := fitter.fit(first)) is not None:
                weights[rows] = fit.weights
                intercepts[rows] = fit.intercept
                rows = rows[readable[rows]]
                predictions[rows] = fitter.predict(fit, outputs[rows])
    return predictions, weights, intercepts


def _read_input(outputs: Any, y: Any, sample_weight: Any, missing: str) -> CheckedInput:
    """The data as `blend` checks it, but under "fill" a gap in y only leaves its row out."""
    tables = read_tables(outputs, y, sample_weight)
    if isinstance(missing, str) and missing == "fill":
        target = tables["y"]
        unknown = np.isnan(target.values)
        without_gaps = replace(target, values=np.where(unknown, 0, target.values))
        rows_to_keep(missing, tables | {"y": without_gaps})
        kept: np.ndarray | None = ~unknown[:, 0]
    else:
        kept, _ = rows_to_keep(missing, tables)
    checked = keep_rows(tables, kept)
    weights = checked.sample.weights
    unit = weight_unit(weights[:1].sum())  # by the first weight, since a later one is not known yet
    return replace(checked, sample=replace(checked.sample, weights=weights / unit))


def _read_index(outputs: Any, y: Any, n_rows: int) -> pd.Index:
    """The labels of the rows. Dates must be in order."""
    labelled = [given for given in (outputs, y) if isinstance(given, pd.DataFrame | pd.Series)]
    index = labelled[0].index if labelled else pd.RangeIndex(n_rows)
    if (dates := dates_of(index)) is not None and not dates.is_monotonic_increasing:
        row = 1 + int(np.argmin(dates[1:] >= dates[:-1]))
        raise ValueError(
            f"The rows must be in time order, but {index[row]} comes after {index[row - 1]}. "
            "Sort them with sort_index()."
        )
    return index


def _read_folds(folds: Any) -> int:
    if not (folds is None or isinstance(folds, Number)):
        raise ValueError(
            "folds of a rolling blend must be a count, since each fit deals its own earlier rows."
        )
    return DEFAULT_FOLDS if folds is None else whole(folds, "folds", 2)


def _read_schedule(
    index: pd.Index, n_models: int, start: Any, window: Any, forget: Any, horizon: Any, every: Any
) -> Schedule:
    window = None if window is None else whole(window, "window", 2)
    horizon = whole(horizon, "horizon", 1)
    if not 0 < number(forget, "forget") <= 1:
        raise ValueError(f"forget must be above 0 and at most 1, such as 0.99, not {forget}.")
    earliest = horizon + 1
    if earliest >= len(index):
        raise ValueError(
            f"outputs has {len(index)} rows, and with horizon={horizon} a rolling blend needs "
            f"{earliest + 1} or more."
        )
    if start is None:
        learned = max(FIRST_ROWS, FIRST_ROWS_PER_MODEL * n_models)
        row = min(learned, window or learned) + horizon - 1
        row = row if row < len(index) else max(len(index) // 2, earliest)
    else:
        row = whole(start, "start", 0) if isinstance(start, Number) else _row_of(start, index)
    if not earliest <= row < len(index):
        raise ValueError(
            f"start={shown(start)} is row {row}, but it must be from row {earliest}, which has 2 "
            f"rows to learn from at horizon={horizon}, to the last row, {len(index) - 1}."
        )
    return Schedule(row, window, float(forget), horizon, whole(every, "every", 1))


def _row_of(label: Any, index: pd.Index) -> int:
    """The first row at that label, or after it if the index is sorted."""
    if index.dtype.kind not in "iuf":
        with suppress(KeyError, TypeError, ValueError):
            return int(index.slice_locs(label)[0])
    raise ValueError(f"start must be a row's position or a label of the index, not {shown(label)}.")
