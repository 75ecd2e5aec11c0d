"""The forms of loss, each in one row: its definition, its bounds and its units."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from toolkit.kernels import space as forms
from toolkit.kernels.space import Space
from toolkit.subsets.losses import definitions, deviance
from toolkit.subsets.losses.certificates import subspace
from toolkit.subsets.losses.certificates.cancor import cancor_bound
from toolkit.subsets.losses.certificates.factorisation import factorisation_bound
from toolkit.subsets.losses.certificates.linx import linx_bound
from toolkit.subsets.losses.certificates.perspective import perspective_bound
from toolkit.subsets.losses.certificates.volume import volume_bound

Bound = Callable[[Space, list[int], list[int], np.ndarray], np.ndarray]
"""From the included variables, the free ones and numbers of those to add: the least losses."""


class Form(NamedTuple):
    loss: definitions.Loss
    bound: Bound
    # From the number of targets, the power of the loss that goes on the tie grid. It makes a length
    # of a loss that is made of lengths, since that is how rounding acts.
    power: Callable[[int], float] = lambda _: 0.5
    length: Callable[[np.ndarray], float] = lambda _: 1.0  # the targets are divided by this
    weights: Callable[[np.ndarray], np.ndarray] = np.ones_like  # of `Space`, from the variances
    iterative_bound: Callable[..., np.ndarray] | None = None  # tighter; it also takes a deadline


def _trace_length(rows: np.ndarray) -> float:
    """Makes tr K, the loss of the empty set, 1."""
    return float(np.linalg.norm(rows))


def _squared_length(rows: np.ndarray) -> float:
    """Makes tr KK, the loss of the empty set, 1."""
    return float(np.sqrt(np.linalg.norm(rows @ rows.T)))


def _best_subspace(rule: subspace.Rule, own_targets: bool = False) -> Bound:
    """No subset does better than the best subspace of its dimension."""
    return partial(subspace.subspace_bound, rule, own_targets=own_targets)


FORMS = {
    forms.TRACE: Form(
        definitions.trace,
        _best_subspace(subspace.trace),
        length=_trace_length,
        iterative_bound=perspective_bound,
    ),
    forms.RM: Form(
        definitions.trace,
        _best_subspace(subspace.trace, own_targets=True),
        length=_trace_length,
        weights=lambda variances: variances / variances.sum(),
        iterative_bound=factorisation_bound,
    ),
    forms.RV: Form(
        definitions.rv, _best_subspace(subspace.rv, own_targets=True), length=_squared_length
    ),
    forms.NORM: Form(
        definitions.norm,
        _best_subspace(subspace.norm, own_targets=True),
        power=lambda _: 0.25,
        length=_squared_length,
    ),
    forms.DET: Form(
        definitions.determinant,
        volume_bound,
        power=lambda _: 1.0,
        weights=np.copy,
        iterative_bound=linx_bound,
    ),
    forms.CANCOR: Form(definitions.cancor, cancor_bound, power=lambda _: 1.0),
    forms.WILKS: Form(definitions.wilks, _best_subspace(subspace.wilks), power=lambda q: 0.5 / q),
    forms.HOTELLING: Form(definitions.hotelling, _best_subspace(subspace.hotelling)),
    forms.ROY: Form(definitions.roy, _best_subspace(subspace.roy)),
    forms.DEVIANCE: Form(
        lambda space, spans: np.array([deviance.loss(space, row) for row in spans.members]),
        deviance.superset_bound,
    ),
}


QUICK_WORK = 5e6
"""Products in one pass over a family, above which a quick call does not try."""

RIDGE_PASSES = 10
"""About how often the bound under a ridge reads the table."""

RIDGE_FACTORING = 2e8
"""Under a ridge a family is factored too, if that takes no more products than these."""


def work(space: Space) -> float:
    """The order of the products in a bound."""
    p, r = space.variables.shape
    if space.ridge:
        rows = r if space.data is None else len(space.data.y)
        return RIDGE_PASSES * p * rows * len(space.targets)
    return _factoring_work(space, p)


def _factoring_work(space: Space, p: int) -> float:
    """The order of the products in factoring so many variables, or the targets."""
    r = space.variables.shape[1]
    if space.data is not None:  # some steps of Newton's method, on all the rows
        return 4 * len(space.data.y) * p * p
    return max(p, len(space.targets)) * r * min(p, r)


def least_loss(
    space: Space,
    included: Sequence[int],
    free: Sequence[int],
    sizes: Sequence[int],
    quick: bool = False,
    deadline: float = math.inf,
) -> list[float]:
    """For each size, a loss that no subset of the family goes below; infinity if there is none.

    `quick` is for the open nodes of a tree, which also inherit the bound of its root. It skips the
    iterative bounds, and answers 0 where the others would take more than some milliseconds.
    `deadline`, a reading of `perf_counter`, cuts short the iterative bounds and no others.
    """
    included, free = sorted(included), sorted(free)
    least = dict.fromkeys(sizes, math.inf)
    possible = [size for size in least if 0 <= size - len(included) <= len(free)]
    if quick and work(space) > QUICK_WORK:
        least.update(dict.fromkeys(possible, 0.0))
    elif possible and definitions.is_independent(space, included):
        counts = np.array(possible) - len(included)
        form = FORMS[space.form]
        bounds = (
            _with_ridge(space, included, free, counts, quick, deadline)
            if space.ridge
            else form.bound(space, included, free, counts)
        )
        if form.iterative_bound and not (quick or space.ridge):
            iterated = form.iterative_bound(space, included, free, counts, deadline)
            bounds = np.maximum(bounds, iterated)
        least.update(zip(possible, np.maximum(bounds, 0).tolist(), strict=True))
    return [least[size] for size in sizes]


def _with_ridge(
    space: Space,
    included: list[int],
    free: list[int],
    counts: np.ndarray,
    quick: bool,
    deadline: float,
) -> np.ndarray:
    """The perspective bound. A ridge only raises a loss, so the form's own bound holds too."""
    width = len(included) + len(free)
    factoring = _factoring_work(space, width) <= (QUICK_WORK if quick else RIDGE_FACTORING)
    bounds = perspective_bound(space, included, free, counts, deadline, factoring and not quick)
    if factoring and space.data is None:
        return np.maximum(bounds, FORMS[space.form].bound(space, included, free, counts))
    return bounds
