"""A `Blend` as the body of a saved file, and back; and the fields that other blends share.

Version 2 added `cv_intercept_error` and `gaps`, and version 3 `calibration`. An older file opens
without them.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.gaps.normal import GapModel
from toolkit.blending.methods.options import METHODS, BlendOptions, read_options
from toolkit.blending.methods.tuning import Candidate
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.intervals import Calibration
from toolkit.inputs import flag, number, whole
from toolkit.saving import check_version, plain_name

if TYPE_CHECKING:
    from toolkit.blending.probabilities.result import ProbabilityBlend
    from toolkit.blending.result import Blend

VERSION = 3
_LARGEST = float(np.finfo(float).max)


def to_body(fit: "Blend") -> dict[str, Any]:
    """Everything that the blend holds."""
    return shared_fields(fit) | {
        "intercept": fit.intercept,
        "rule": fit.rule,
        "loss": fit.loss,
        "calibration": None if fit._calibration is None else fit._calibration._asdict(),
    }


def from_body(
    version: int, body: dict[str, Any]
) -> tuple[Candidate, BlendOptions, list[Hashable], bool, int, GapFiller | None]:
    """The checked parts of a blend."""
    check_version("blend", version, VERSION)
    if version == 1:
        body = body | {"cv_intercept_error": None, "gaps": None}
    calibration = _read_calibration(body["calibration"]) if version >= 3 else None
    options = read_options(body["method"], body["rule"], body["loss"], True)
    models, weights = read_weights(body)
    intercept = number(body["intercept"], "intercept", -_LARGEST, _LARGEST)
    setting, curve = read_tuning(body, METHODS[options.method].setting)
    fit = Candidate(weights, intercept, setting, curve, calibration)
    named, n_rows = flag(body["named"], "named"), whole(body["n_rows"], "n_rows", 2)
    return fit, options, models, named, n_rows, read_gaps(body["gaps"], models)


def shared_fields(fit: "Blend | ProbabilityBlend") -> dict[str, Any]:
    """The fields of either kind of blend."""
    curve = gaps = None
    if fit.cv_error is not None and fit.cv_std_error is not None:
        curve = {
            "settings": fit.cv_error.index.to_numpy(),
            "error": fit.cv_error.to_numpy(),
            "std_error": fit.cv_std_error.to_numpy(),
        }
    if fit._gaps is not None:
        gaps = {"models": list(map(plain_name, fit._gaps.models))} | vars(fit._gaps.model)
    return {
        "models": list(map(plain_name, fit.weights.index.tolist())),
        "named": fit.named,
        "weights": fit.weights.to_numpy(),
        "method": fit.method,
        "n_rows": fit.n_rows,
        "setting": fit.setting,
        "cv": curve,
        "cv_intercept_error": fit.cv_intercept_error,
        "gaps": gaps,
    }


def read_weights(body: dict[str, Any]) -> tuple[list[Hashable], np.ndarray]:
    """The models and their weights."""
    models = read_names(body["models"], "models")
    return models, finite_numbers(body["weights"], "weights", len(models))


def read_tuning(body: dict[str, Any], kind: str) -> tuple[float, ErrorCurve | None]:
    """The chosen setting, and the curve."""
    setting = 0 if kind == "blend" else _setting(body["setting"], kind)
    if (saved := body["cv"]) is None:
        return setting, None
    settings = np.array([_setting(value, kind) for value in saved["settings"]])
    if len(set(settings)) < len(settings):
        raise ValueError("its cross-validation curve has a setting twice.")
    error, spread = (_numbers(saved[key], key, len(settings)) for key in ("error", "std_error"))
    if (alone := body["cv_intercept_error"]) is not None:
        alone = number(alone, "cv_intercept_error", 0)
    return setting, ErrorCurve(settings, error, spread, alone)


def read_gaps(saved: dict[str, Any] | None, blended: list[Hashable]) -> GapFiller | None:
    """What fills the gaps of the `blended` models."""
    if saved is None:
        return None
    models = read_names(saved["models"], "models")
    estimated = [whole(j, "estimated", 0, len(models) - 1) for j in saved["estimated"]]
    count = len(set(estimated))
    if not set(blended) <= set(models) or not count == len(estimated) == len(saved["covariance"]):
        raise ValueError("what fills its gaps does not match its models.")
    mean, scale = (finite_numbers(saved[key], key, count) for key in ("mean", "scale"))
    covariance = np.array([finite_numbers(row, "covariance", count) for row in saved["covariance"]])
    symmetric = np.array_equal(covariance, covariance.T)
    if not (symmetric and scale.min() > 0 and np.linalg.eigvalsh(covariance)[0] > 0):
        raise ValueError("what fills its gaps needs positive scales and a valid covariance.")
    return GapFiller(tuple(models), GapModel(np.array(estimated), mean, scale, covariance))


def read_names(values: Any, name: str) -> list[Hashable]:
    """A list of distinct names."""
    names = list(map(plain_name, values))
    if not isinstance(values, list) or len(set(names)) < len(names):
        raise ValueError(f"its {name} must be a list of distinct names.")
    return names


def finite_numbers(values: Any, name: str, count: int) -> np.ndarray:
    """A list of that many finite numbers."""
    numbers = _numbers(values, name, count)
    if not np.isfinite(numbers).all():
        raise ValueError(f"its {name} must be finite.")
    return numbers


def _read_calibration(saved: dict[str, Any] | None) -> Calibration | None:
    if saved is None:
        return None
    errors, levels = (
        finite_numbers(saved[key], key, len(saved["errors"])) for key in Calibration._fields
    )
    if np.diff(errors, prepend=0).min() < 0 or np.diff(levels, prepend=0, append=1).min() < 0:
        raise ValueError("its held-out errors must rise from 0, and their levels from 0 to 1.")
    return Calibration(errors, levels)


def _setting(value: Any, kind: str) -> float:
    if kind == "penalty":
        return number(value, kind, 5e-324, _LARGEST)
    return whole(value, kind, 0 if kind == "blend" else 1, 2**31)


def _numbers(values: Any, name: str, count: int) -> np.ndarray:
    right = isinstance(values, list) and 0 < len(values) == count
    if not (right and all(type(value) in (int, float) for value in values)):
        raise ValueError(f"its {name} must be a list of {count or 'some'} numbers.")
    return np.array(values, dtype=float)
