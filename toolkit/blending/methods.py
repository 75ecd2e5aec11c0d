"""The table of methods, their options, and the fit that they share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending import constrained, pcr, ridge, robust, subset
from toolkit.blending.path import Path
from toolkit.blending.sample import Sample
from toolkit.blending.threads import few_threads
from toolkit.blending.validation import (
    Curve,
    Summary,
    Trial,
    cross_validate,
    rounding_floor,
    split_sample,
)
from toolkit.components import RULES
from toolkit.inputs import choice, flag, whole
from toolkit.inputs.folds import Folds
from toolkit.inputs.limits import MAX_COLUMNS

CV_RULES = ("cv", "cv_1se")
LOSSES = ("squared", "absolute")


class Method(NamedTuple):
    """`path` gives a summary's candidates, and `setting` names what tells them apart."""

    path: Callable[..., Path]
    setting: str = "blend"
    rules: tuple[str, ...] = ()  # how it may choose among them; with none it takes the last
    spectral: bool = False  # it reads only the spectrum, so cross-products can serve
    allows_intercept: bool = True


METHODS = {
    "pcr": Method(pcr.pcr_path, "components", (*CV_RULES, *RULES), spectral=True),
    "ridge": Method(ridge.ridge_path, "penalty", CV_RULES, spectral=True),
    "robust": Method(ridge.ridge_path, "penalty", ("cv",), spectral=True),
    "subset": Method(subset.subset_path, "size", CV_RULES),
    "nnls": Method(constrained.nnls_path),
    "greedy": Method(constrained.greedy_path),
    "gem": Method(constrained.gem_path, allows_intercept=False),
    "ols": Method(pcr.pcr_path, "components", spectral=True),
    "mean": Method(constrained.mean_path, allows_intercept=False),
}


@dataclass(frozen=True)
class Options:
    """How to blend, apart from the data and the folds."""

    method: str
    rule: str | int
    loss: str
    centre: bool
    sizes: tuple[int, ...] | None

    @property
    def tuned(self) -> bool:
        """Whether cross-validation decides the blend, and does not merely score it."""
        one_size = self.sizes is not None and len(self.sizes) == 1
        return bool(METHODS[self.method].rules) and self.rule in CV_RULES and not one_size


class Fit(NamedTuple):
    """The chosen candidate, and the curve if there were folds."""

    weights: np.ndarray
    intercept: float
    setting: float
    curve: Curve | None

    @classmethod
    def at(cls, path: Path, at: int, curve: Curve | None) -> "Fit":
        """The candidate at that place on the path."""
        return cls(path.weights[:, at].copy(), float(path.intercepts[at]), path.settings[at], curve)


def read_options(
    method: Any = "pcr",
    rule: Any = "cv",
    loss: Any = "squared",
    intercept: Any = True,
    size: Any = None,
) -> Options:
    """Check the options, and refuse any that the method would ignore."""
    method, loss = choice(method, "method", METHODS), choice(loss, "loss", LOSSES)
    centre = flag(intercept, "intercept") and METHODS[method].allows_intercept
    options = Options(method, _read_rule(rule, method), loss, centre, _read_sizes(size, method))
    if options.rule == "cv_1se" and not options.tuned:
        raise ValueError('rule="cv_1se" has nothing to choose when one size is given.')
    return options


def fit_sample(sample: Sample, folds: Folds | None, options: Options) -> Fit:
    """Fit a blend to rows in memory."""
    with few_threads(sample.outputs.shape[1]):
        return _fit_sample(sample, folds, options)


def _fit_sample(sample: Sample, folds: Folds | None, options: Options) -> Fit:
    if folds is not None and options.method == "robust":
        path, curve = robust.fit_robust(sample, folds, options.centre, options.loss)
        return Fit.at(path, 0, curve)
    if folds is not None and options.method == "ridge" and folds.leaves_one_out:
        found = ridge.held_out(sample, folds, options.centre)
        curve = found.curve(sample.weights, options.loss)
        return Fit.at(found.path, _by_curve(curve, options, 0.0), curve)
    spectral = METHODS[options.method].spectral
    total, trials = split_sample(sample, folds, options.centre, options.loss, spectral)
    return fit_summary(total, trials, len(sample), options)


def fit_summary(total: Summary, trials: Iterable[Trial] | None, rows: int, options: Options) -> Fit:
    """Fit a blend to the summary of all its rows, choosing among the candidates by the trials."""
    fit = _on_common_grid(total, options)
    path = fit(total)
    curve = None if trials is None else cross_validate(fit, trials, len(path.settings))
    if options.tuned and curve is not None:
        return Fit.at(path, _by_curve(curve, options, rounding_floor(total, options.loss)), curve)
    if options.method == "pcr":
        return Fit.at(path, pcr.components_by_rule(total, options.rule, rows) - 1, curve)
    return Fit.at(path, -1, curve)


def _on_common_grid(total: Any, options: Options) -> Callable[[Summary], Path]:
    """The method's path, with the same penalties or sizes for every part of the rows."""
    method = METHODS[options.method]
    if method.setting == "penalty":
        return partial(method.path, penalties=ridge.penalty_grid(total))
    if method.setting == "size":
        return partial(method.path, sizes=subset.subset_sizes(total, options.sizes))
    return method.path


def _by_curve(curve: Curve, options: Options, floor: float) -> int:
    return curve.best(floor) if options.rule == "cv" else curve.within_one_error(floor)


def _read_rule(rule: Any, method: str) -> str | int:
    if isinstance(rule, Number):
        rule = whole(rule, "rule", 1)
    else:
        rule = choice(rule, "rule", METHODS["pcr"].rules)
    if method != "pcr" and rule not in ("cv", *METHODS[method].rules):
        hint = "Give the number of models as size=." if method == "subset" else "Leave it out."
        raise ValueError(f"rule={rule!r} does not apply to method={method!r}. {hint}")
    return rule


def _read_sizes(size: Any, method: str) -> tuple[int, ...] | None:
    if size is None:
        return None
    if method != "subset":
        raise ValueError(f'size= goes with method="subset", not with method={method!r}.')
    listed = islice(size, MAX_COLUMNS) if isinstance(size, Iterable) else [size]
    sizes = tuple(sorted({whole(one, "size", 1) for one in listed}))
    if not sizes:
        raise ValueError("size is empty: give a number of models, or several to choose among.")
    return sizes
