"""Each form of loss from its definition, for one subset. The kernels are tested against these.

P projects on the subset's span and Q = 1 - P. The targets are the rows of Y, and K = Y'Y.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import DEPENDENT, VANISHED, Space
from toolkit.subsets.losses import factors

MANY_TARGETS = 250_000  # numbers in Y, above which a quadratic loss is first tried as 1 less a gain
SUBTRACTION = 1e-3  # that loses three digits at this loss, which the tie grid can spare


class Span(NamedTuple):
    """Independent variables."""

    members: list[int]
    basis: np.ndarray  # orthonormal columns
    pivots: np.ndarray  # each member's squared distance from the span of those before it


def independent_basis(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Orthonormal columns that span unit rows, and the pivots; None if they are dependent."""
    if len(rows) > rows.shape[1]:
        return None
    basis, triangle = np.linalg.qr(rows.T)
    pivots = triangle.diagonal() ** 2
    if pivots.min(initial=1) <= DEPENDENT:
        return None
    inflation = np.square(np.linalg.inv(triangle)).sum(axis=1).max(initial=1)
    return (basis, pivots) if inflation * DEPENDENT < 1 else None


Loss = Callable[[Space, Span], float]


def with_ridge(space: Space, columns: Sequence[int] | np.ndarray) -> Space:
    """A space of those variables alone, whose plain least squares is this one's ridge regression.

    Each variable gets a coordinate of its own, of length √ridge, in which the targets are 0.
    """
    count = len(columns)
    own = math.sqrt(space.ridge) * np.eye(count)
    variables = np.hstack([space.variables[list(columns)], own]) / math.sqrt(1 + space.ridge)
    variables = factors.padded(variables, variables.shape[1])
    targets = factors.padded(space.targets, variables.shape[1])
    return Space(variables, targets, np.ones(count), space.form, space.power)


def is_independent(space: Space, members: Sequence[int]) -> bool:
    rows = with_ridge(space, members).variables if space.ridge else space.variables[list(members)]
    return independent_basis(rows) is not None


def evaluate(loss: Loss, space: Space, subset: Iterable[int]) -> float:
    """That loss of a subset, or infinity if the subset is dependent."""
    members = sorted(subset)
    vectors = with_ridge(space, members) if space.ridge else space
    spanned = independent_basis(vectors.variables if space.ridge else vectors.variables[members])
    if spanned is None:
        return math.inf
    return loss(vectors if space.data is None else space, Span(members, *spanned))


def trace(space: Space, span: Span) -> float:
    """tr QK."""
    inside = space.targets @ span.basis
    if space.targets.size > MANY_TARGETS and (rough := 1 - _squares(inside)) > SUBTRACTION:
        return rough
    return _squares(space.targets - inside @ span.basis.T)


def rv(space: Space, span: Span) -> float:
    """tr KK - tr PKPK."""
    inside = space.targets @ span.basis
    if space.targets.size > MANY_TARGETS:
        rough = 1 - _squares(inside.T @ inside)
        if rough > SUBTRACTION:
            return rough
    outside = space.targets - inside @ span.basis.T
    return _squares(outside @ outside.T) + 2 * _squares(inside.T @ outside)


def norm(space: Space, span: Span) -> float:
    """tr QKQK."""
    inside = space.targets @ span.basis
    if space.targets.size > MANY_TARGETS:
        rough = 1 - (2 * _squares(inside.T @ space.targets) - _squares(inside.T @ inside))
        if rough > SUBTRACTION:
            return rough
    outside = space.targets - inside @ span.basis.T
    return _squares(outside @ outside.T)


def determinant(space: Space, span: Span) -> float:
    """-ln det of the subset's covariances, in units of the largest variance."""
    return max(float(-np.log(span.pivots).sum() - np.log(space.weights[span.members]).sum()), 0.0)


def cancor(space: Space, span: Span) -> float:
    """tr PD, where D projects on the members' dual vectors."""
    return _squares(span.basis.T @ np.linalg.qr(space.targets[span.members].T)[0])


def wilks(space: Space, span: Span) -> float:
    """det W, for W = YQY'."""
    left = _eigenvalues(space, span)
    return float(left.prod()) if left[-1] >= VANISHED else 0.0


def hotelling(space: Space, span: Span) -> float:
    """1 / (1 + tr inv(W) - q)."""
    left = _eigenvalues(space, span)
    return float(1 / (1 + (1 / left).sum() - len(left))) if left[-1] >= VANISHED else 0.0


def roy(space: Space, span: Span) -> float:
    """The smallest eigenvalue of W."""
    left = _eigenvalues(space, span)
    return float(left[-1]) if left[-1] >= VANISHED else 0.0


def _eigenvalues(space: Space, span: Span) -> np.ndarray:
    """Those of W, falling. They are 1 less the squared canonical correlations."""
    outside = space.targets - space.targets @ span.basis @ span.basis.T
    return np.linalg.svd(outside, compute_uv=False) ** 2


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))
