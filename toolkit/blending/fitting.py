"""`blend`: from a table of model outputs to a `Blend`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from toolkit.blending.gaps.checks import warn_of_sparse_models
from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.methods.options import METHODS, BlendOptions, read_options
from toolkit.blending.methods.robust import warn_if_biased
from toolkit.blending.methods.tuning import BlendFitter
from toolkit.blending.result import Blend
from toolkit.blending.rows import CheckedInput, check_rows, read_input
from toolkit.blending.validation.leaks import leaking_models, without_leaks
from toolkit.inputs import whole
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import Folds, read_folds
from toolkit.tracebacks import public

DEFAULT_FOLDS = 10


@public
def blend(
    outputs: Any,
    y: Any,
    *,
    method: str = "pcr",
    rule: str | int = "cv",
    folds: Any = DEFAULT_FOLDS,
    loss: str = "squared",
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    seed: int = 0,
    size: int | Iterable[int] | None = None,
) -> Blend:
    """Weight the columns of `outputs`, one per model, so that their sum predicts `y`.

    Give outputs on rows that the models were not trained on. On its own training rows, a model
    that memorises looks perfect and takes the weight.

    Parameters
    ----------
    outputs : array or frame, one row per observation.
    y : the target. A Series is aligned with a frame by index.
    method :
        "pcr", regression on the leading principal components (Merz and Pazzani's PCR*);
        "ols", on all of them; "ridge", shrinkage toward equal weights; "robust", ridge with large
        residuals weighted down, which estimates the typical y and not its mean; "subset", least
        squares on the proven best few models; "nnls", no negative weights; "gem", weights that
        sum to 1; "convex", both at once; "greedy", Caruana's selection; "mean", equal weights.
    rule :
        "cv", the lowest cross-validated error, or "cv_1se", the simplest blend within one standard
        error of it. For "pcr" also a rule of `n_components`, or a number of components.
    folds :
        A count, one label per row, (train, test) index pairs or a scikit-learn splitter. A blend
        with nothing to tune is only scored on them, and None skips that. Their errors also give
        `predict_interval` its width.
    loss : "squared" or "absolute": what cross-validation measures and minimises.
    intercept : whether to allow a constant term. "mean", "gem" and "convex" never have one.
    sample_weight : each row's weight, in the fit and in cross-validation.
    missing : "raise"; "drop", to leave out the rows with a gap and say how many; or "fill", to
        estimate a missing output from the others in its row, inside each fold and in `predict`.
    seed : how a count of folds deals out the rows.
    size : for "subset", the number of models, or the numbers to choose among.

    Returns
    -------
    A `Blend`, with `weights`, `predict` and `predict_interval`.

    Examples
    --------
    >>> fit = blend([[1, 10], [2, 30], [3, 20], [4, 40]], [6, 6, 9, 9], rule=2)
    >>> fit.weights.round(6).tolist(), round(fit.intercept, 6)
    ([2.0, -0.1], 5.0)
    """
    options = read_options(method, rule, loss, intercept, size)
    checked = read_input(outputs, y, sample_weight, missing)
    sample, models = checked.sample, checked.table.columns
    leaks: list[int] = []
    check_rows(len(sample))
    splits = _folds(folds, whole(seed, "seed", 0), checked, options)
    if METHODS[options.method].negative_weights:
        sample, leaks = without_leaks(sample, leaking_models(sample, models))
    fitter, gaps = BlendFitter(sample, splits, leaks), None
    if missing == "fill":
        model = fitter.gap_model()
        warn_of_sparse_models(models, np.union1d(fitter.used, leaks))
        gaps = GapFiller(models, replace(model, estimated=fitter.columns[model.estimated]))
    fit = fitter.fit(options)
    if options.method == "robust":
        rows = fitter.sample
        predictions = rows.outputs @ fit.weights[fitter.used] + fit.intercept
        warn_if_biased(predictions - rows.y, rows.y, rows.weights)
    return Blend._of(fit, options, models, checked.table.named, len(sample), gaps)


def _folds(folds: Any, seed: int, checked: CheckedInput, options: BlendOptions) -> Folds | None:
    if wants_folds(folds, len(checked.sample), options.method, options.tuned):
        return read_folds(folds, checked.table, seed, checked.kept, checked.y)
    return None


def wants_folds(folds: Any, n_rows: float, method: str, tuned: bool) -> bool:
    """A blend with nothing to tune is still scored, unless it is too small for the default."""
    if folds is None and tuned:
        raise ValueError(f"method={method!r} is tuned by cross-validation: give folds.")
    too_small = is_whole(folds) and n_rows < folds == DEFAULT_FOLDS
    return tuned or not (folds is None or too_small)
