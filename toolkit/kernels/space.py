"""The geometry that every search works in, and the forms that a loss can take.

A variable is a vector. A subset spans a subspace, with projector P and Q = 1 - P. Each criterion
is posed as a loss, which says how much of some target vectors Y lies outside that subspace.
Working with vectors, not their cross-products, keeps the condition number from being squared, and
tracking the loss keeps its digits when nearly everything is explained.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import inlined

if TYPE_CHECKING:  # so that an edit to it leaves the other kernels in the cache
    from toolkit.kernels.exact.likelihood.data import ModelData

# With K = Y'Y and W = YQY'. The first four are the quadratic forms, and are 1 for the empty set.
TRACE = 0  # tr QK
RM = 1  # tr QK, where the targets are the variables themselves, scaled by their weights
RV = 2  # tr KK - tr PKPK
NORM = 3  # tr QKQK
DET = 4  # -ln det of the subset's covariances, in units of the largest variance
CANCOR = 5  # tr PD, where D projects on the subset's dual vectors, which stand as the targets
WILKS = 6  # det W, for orthonormal targets
HOTELLING = 7  # 1 / (1 + tr inv(W) - q), likewise
ROY = 8  # the smallest eigenvalue of W, likewise
DEVIANCE = 9  # of a logistic or Poisson regression, as a share of the null deviance

DEPENDENT = 1e-13
"""A subset is dependent if a member keeps at most this share of its variance, given the others."""

VANISHED = 1e-24
"""An eigenvalue of W below this is rounding, and counts as 0."""

TIE = 2.0**-40
"""The spacing of the grid on which losses are compared: about 1e-12."""


class Space(NamedTuple):
    """One criterion on one table. Rows are padded with zeros to a multiple of eight."""

    variables: np.ndarray  # p x r; rows of length 1, whose cross-products are the correlations
    targets: np.ndarray  # q x r
    weights: np.ndarray  # p; variances: shares of the total for RM, of the largest for DET
    form: int
    power: float  # loss ** power is in the units in which rounding acts, and goes on the grid
    data: "ModelData | None" = None  # DEVIANCE only, whose vectors serve for the rank alone
    ridge: float = 0.0  # the vectors leave it out; `definitions.with_ridge` puts it into them


# The properties of the forms. Code that serves several forms asks these, in Python or compiled.


@inlined
def is_trace(form: int) -> bool:
    """The loss is linear in the projector, so a set of variables gains tr inv(A)B."""
    return (form == TRACE) | (form == RM)


@inlined
def is_squared(form: int) -> bool:
    """The loss is quadratic in the projector, so a sweep carries a third matrix, N."""
    return (form == RV) | (form == NORM)


@inlined
def is_quadratic(form: int) -> bool:
    """Sweeps can update the loss, and it is 1 for the empty set."""
    return is_trace(form) | is_squared(form)


@inlined
def is_canonical(form: int) -> bool:
    """The loss is a function of the eigenvalues of W: 1 less the squared canonical correlations."""
    return (form == WILKS) | (form == HOTELLING) | (form == ROY)


@inlined
def is_additive(form: int) -> bool:
    """Each variable is a target too, so those that are dropped lose their own variances as well."""
    return form == RM


@inlined
def rises_with_size(form: int) -> bool:
    """Adding a variable never lowers the loss. Under every other form it never raises it."""
    return (form == DET) | (form == CANCOR)


@inlined
def sign_of(form: int) -> float:
    """The sign sigma of the squared term in a gain (see pivot.py), and 0 if there is none."""
    return 1.0 if form == RV else -1.0 if form == NORM else 0.0
