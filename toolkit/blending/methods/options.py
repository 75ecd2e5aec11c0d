"""The table of methods, and the check of their options."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple

from toolkit.blending.methods import constrained, pcr, ridge, subset
from toolkit.blending.path import BlendPath
from toolkit.components import RULES
from toolkit.inputs import choice, flag, whole
from toolkit.inputs.limits import MAX_COLUMNS

CV_RULES = ("cv", "cv_1se")
LOSSES = ("squared", "absolute")


class BlendMethod(NamedTuple):
    """`path` gives a summary's candidates, and `setting` names what tells them apart."""

    path: Callable[..., BlendPath]
    setting: str = "blend"
    rules: tuple[str, ...] = ()  # how it may choose among them; with none it takes the last
    spectral: bool = False  # it needs only principal components, so cross-products can serve
    allows_intercept: bool = True
    negative_weights: bool = True


METHODS = {
    "pcr": BlendMethod(pcr.pcr_path, "components", (*CV_RULES, *RULES), spectral=True),
    "ridge": BlendMethod(ridge.ridge_path, "penalty", CV_RULES, spectral=True),
    "robust": BlendMethod(ridge.ridge_path, "penalty", ("cv",), spectral=True),
    "subset": BlendMethod(subset.subset_path, "size", CV_RULES),
    "nnls": BlendMethod(constrained.nnls_path, negative_weights=False),
    "convex": BlendMethod(constrained.convex_path, allows_intercept=False, negative_weights=False),
    "greedy": BlendMethod(constrained.greedy_path, negative_weights=False),
    "gem": BlendMethod(constrained.gem_path, allows_intercept=False),
    "ols": BlendMethod(pcr.ols_path, "components", spectral=True),
    "mean": BlendMethod(constrained.mean_path, allows_intercept=False, negative_weights=False),
}


@dataclass(frozen=True)
class BlendOptions:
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


def read_options(
    method: Any = "pcr",
    rule: Any = "cv",
    loss: Any = "squared",
    intercept: Any = True,
    size: Any = None,
) -> BlendOptions:
    """Check the options, and refuse any that the method would ignore."""
    if isinstance(loss, str) and loss == "log":
        raise ValueError('loss="log" is for class probabilities: use blend_probabilities.')
    method, loss = choice(method, "method", METHODS), choice(loss, "loss", LOSSES)
    centre = flag(intercept, "intercept") and METHODS[method].allows_intercept
    options = BlendOptions(
        method, _read_rule(rule, method), loss, centre, _read_sizes(size, method)
    )
    if options.rule == "cv_1se" and not options.tuned:
        raise ValueError('rule="cv_1se" has nothing to choose when one size is given.')
    return options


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
