"""The geometry that every search works in, and the forms that a loss can take.

A variable is a vector. A subset spans a subspace, with projector P and Q = 1 - P. Each criterion
is posed as a loss, which says how much of some target vectors Y lies outside that subspace.
Working with vectors, not their cross-products, keeps the condition number from being squared, and
tracking the loss keeps its digits when nearly everything is explained.
"""

from typing import NamedTuple

import numpy as np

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
