"""The criteria, each in one row: its form of loss, its targets and the value that it reports.

Several criteria share a form, whose own row is in `losses/forms.py`.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from toolkit.kernels import space as forms
from toolkit.kernels.exact import incumbents
from toolkit.kernels.space import Space
from toolkit.subsets.losses import definitions, deviance
from toolkit.subsets.losses.definitions import independent_basis as independent_basis
from toolkit.subsets.losses.forms import FORMS
from toolkit.subsets.problem import targets
from toolkit.subsets.problem.targets import Components, Sources


class ValueInputs(NamedTuple):
    """What turns a loss into a value, besides the loss."""

    width: int  # the number of variables in the subset
    targets: int  # the number of components (gcd), or the rank of the effect
    unit: float  # see `Criterion.unit`

    @property
    def s(self) -> int:
        """The number of canonical correlations."""
        return min(self.width, self.targets)


class Criterion(NamedTuple):
    form: int
    targets: Callable[[Sources, Components], np.ndarray]
    value: Callable[[float, ValueInputs], float]  # of a loss; it falls as the loss rises
    # The inverse of `value`, for a criterion whose value depends on the width. With groups,
    # subsets of one size differ in width, and can then be compared only through their values.
    loss: Callable[[float, ValueInputs], float] | None = None
    # What the scaling of a `Space` takes out of the loss, and `value` has to put back.
    unit: Callable[[Sources], float] = lambda given: float(np.vdot(given.effect, given.effect))

    # For a value that is a mean over the s canonical correlations: the mean over more of them, if
    # the others are 0. The argument is s as a share of that number.
    diluted: Callable[[float, float], float] | None = None

    @property
    def supervised(self) -> bool:
        return self.targets is targets.effect

    @property
    def takes_components(self) -> bool:
        return self.targets is targets.principal_axes

    @property
    def monotone(self) -> bool:
        """Whether no subset loses less than its superset. A dependent one then has a value too."""
        return not forms.rises_with_size(self.form)


def _kept(loss: float, _: ValueInputs) -> float:
    return 1 - loss


def _root_of_kept(loss: float, _: ValueInputs) -> float:
    return math.sqrt(max(1 - loss, 0))


def _hotelling(x: float, given: ValueInputs) -> float:
    """V / (V + s) from the loss 1 / (1 + V). This map is its own inverse."""
    return (1 - x) / (1 - x + given.s * x)


CRITERIA = {
    "rm": Criterion(forms.RM, targets.table, _root_of_kept),
    "rv": Criterion(forms.RV, targets.table, _root_of_kept),
    "gcd": Criterion(
        forms.TRACE,
        targets.principal_axes,
        value=lambda loss, given: (1 - loss) * math.sqrt(given.targets / given.width),
        loss=lambda value, given: 1 - value / math.sqrt(given.targets / given.width),
    ),
    "det": Criterion(
        forms.DET,
        targets.nothing,
        value=lambda loss, given: given.width * given.unit - loss,
        loss=lambda value, given: given.width * given.unit - value,
        unit=lambda given: float(2 * np.log(given.deviations.max())),
    ),
    "norm": Criterion(forms.NORM, targets.table, _kept),
    "cancor": Criterion(
        forms.CANCOR,
        targets.duals,
        value=lambda loss, given: max(given.width - loss, 0),
        loss=lambda value, given: given.width - value,
    ),
    "deviance": Criterion(forms.DEVIANCE, targets.effect, _kept),
    "r2": Criterion(forms.TRACE, targets.effect, _kept),
    "pillai": Criterion(
        forms.TRACE,
        targets.effect,
        value=lambda loss, given: min((1 - loss) * given.unit / given.s, 1),
        loss=lambda value, given: 1 - value * given.s / given.unit,
        diluted=lambda value, share: value * share,
    ),
    "wilks": Criterion(
        forms.WILKS,
        targets.effect,
        value=lambda loss, given: 1 - loss ** (1 / given.s),
        loss=lambda value, given: (1 - value) ** given.s,
        diluted=lambda value, share: 1 - max(1 - value, 0) ** share,
    ),
    "hotelling": Criterion(
        forms.HOTELLING,
        targets.effect,
        _hotelling,
        loss=_hotelling,
        diluted=lambda value, share: value * share / (1 - value + value * share),
    ),
    "roy": Criterion(forms.ROY, targets.effect, _kept),
    "wald": Criterion(forms.TRACE, targets.effect, lambda loss, given: 0 - loss * given.unit),
}


def on_one_scale(criterion: str, value: float, width: int, effect_rank: int) -> float:
    """A value that can be compared across sizes.

    Wilks's, Pillai's and Hotelling's are means over min(width, rank) correlations, so one column
    would seem to beat two. Here they are means over as many as the rank.
    """
    diluted = CRITERIA[criterion].diluted
    if diluted is None or width >= effect_rank:
        return value
    return float(diluted(value, width / effect_rank))


def grade(space: Space, loss: float) -> float:
    """The loss on the tie grid. Subsets are ordered by grade, and then by sorted positions."""
    return float(incumbents.grade(max(loss, 0.0), space.power))


def loss(space: Space, subset: Iterable[int]) -> float:
    """The loss of a subset from its definition, or infinity if the subset is dependent."""
    return definitions.evaluate(FORMS[space.form].loss, space, subset)


def losses(space: Space, subsets: np.ndarray) -> np.ndarray:
    """`loss` for each row of variables. It needs no kernel, even for a deviance."""
    if space.data is None:
        return definitions.evaluate_all(FORMS[space.form].loss, space, subsets)
    return definitions.evaluate_all(
        lambda space, spans: deviance.losses(space, spans.members), space, subsets
    )
