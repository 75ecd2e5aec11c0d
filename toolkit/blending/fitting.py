"""`blend`: from a table of model outputs to a `Blend`."""

from typing import Any

from toolkit.blending.methods import Options, fit_sample, read_options
from toolkit.blending.result import Blend
from toolkit.blending.sample import Reading, check_rows, read_sample
from toolkit.inputs import whole
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import Folds, read_folds

DEFAULT_FOLDS = 10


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
) -> Blend:
    """Weight the columns of `outputs`, one per model, so that their sum predicts `y`."""
    options = read_options(method, rule, loss, intercept)
    reading = read_sample(outputs, y, sample_weight, missing)
    check_rows(len(reading.sample))
    fit = fit_sample(reading.sample, _folds(folds, seed, reading, options), options)
    return Blend._of(fit, options, reading.table.columns, reading.table.named, len(reading.sample))


def _folds(folds: Any, seed: int, reading: Reading, options: Options) -> Folds | None:
    if wants_folds(folds, len(reading.sample), options):
        return read_folds(folds, reading.table, whole(seed, "seed", 0), reading.kept, reading.y)
    return None


def wants_folds(folds: Any, n_rows: float, options: Options) -> bool:
    """A blend with nothing to tune is still scored, unless it is too small for the default."""
    if folds is None and options.tuned:
        raise ValueError(f"method={options.method!r} is tuned by cross-validation: give folds.")
    too_small = is_whole(folds) and n_rows < folds == DEFAULT_FOLDS
    return options.tuned or not (folds is None or too_small)
