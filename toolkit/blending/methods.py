"""The table of methods, their options, and the fit that they share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from toolkit.blending import constrained, pcr, ridge
from toolkit.blending.path import Path
from toolkit.blending.sample import Sample
from toolkit.blending.validation import (
    Curve,
    Summary,
    Trial,
    cross_validate,
    rounding_floor,
    split_sample,
)
from toolkit.inputs import choice, flag, whole
from toolkit.inputs.folds import Folds

CV_RULES = ("cv", "cv_1se")
EIGENVALUE_RULES = ("kaiser", "scree", "broken_stick", "variance", "sphericity")
LOSSES = ("squared", "absolute")


class Method(NamedTuple):
    """`path` gives a summary's candidates, and `setting` names what tells them apart."""

    path: Callable[..., Path]
    setting: str = "blend"
    spectral: bool = False  # it reads only the spectrum, so cross-products can serve
    sums_to_one: bool = False  # by definition, with no intercept


METHODS = {
    "pcr": Method(pcr.pcr_path, "components", spectral=True),
    "ols": Method(pcr.pcr_path, "components", spectral=True),
    "mean": Method(constrained.mean_path, sums_to_one=True),
    "gem": Method(constrained.gem_path, sums_to_one=True),
    "nnls": Method(constrained.nnls_path),
    "greedy": Method(constrained.greedy_path),
    "ridge": Method(ridge.ridge_path, "penalty", spectral=True),
}


@dataclass(frozen=True)
class Options:
    """How to blend, apart from the data and the folds."""

    method: str
    rule: str | int
    loss: str
    centre: bool

    @property
    def tuned(self) -> bool:
        """Whether cross-validation decides the blend, and does not merely score it."""
        return self.method in ("pcr", "ridge") and self.rule in CV_RULES


class Fit(NamedTuple):
    """The chosen candidate, and the curve if there were folds."""

    weights: np.ndarray
    intercept: float
    setting: float
    curve: Curve | None


def read_options(method: Any, rule: Any, loss: Any, intercept: Any) -> Options:
    """Check the options, and refuse any that the method would ignore."""
    method = choice(method, "method", METHODS)
    if isinstance(rule, Number):
        rule = whole(rule, "rule", 1)
    else:
        rule = choice(rule, "rule", CV_RULES + EIGENVALUE_RULES)
    centre = flag(intercept, "intercept") and not METHODS[method].sums_to_one
    options = Options(method, rule, choice(loss, "loss", LOSSES), centre)
    if rule != "cv" and method != "pcr" and not options.tuned:
        raise ValueError(f"rule={rule!r} does not apply to method={method!r}; leave it out.")
    return options


def fit_sample(sample: Sample, folds: Folds | None, options: Options) -> Fit:
    """Fit a blend to rows in memory."""
    spectral = METHODS[options.method].spectral
    total, trials = split_sample(sample, folds, options.centre, options.loss, spectral)
    return fit_summary(total, trials, len(sample), options)


def fit_summary(total: Summary, trials: Iterable[Trial] | None, rows: int, options: Options) -> Fit:
    """Fit a blend to the summary of all its rows, choosing among the candidates by the trials."""
    fit = METHODS[options.method].path
    if options.method == "ridge":
        fit = partial(fit, penalties=ridge.penalties(total))
    path = fit(total)
    curve = None if trials is None else cross_validate(fit, trials)
    if options.tuned and curve is not None:
        choose = curve.best if options.rule == "cv" else curve.within_one_error
        at = min(choose(rounding_floor(total, options.loss)), len(path.settings) - 1)
    elif options.method == "pcr":
        at = pcr.components_by_rule(total, options.rule, rows) - 1
    else:
        at = -1
    return Fit(path.weights[:, at].copy(), float(path.intercepts[at]), path.settings[at], curve)
