"""Each form of loss from its definition, for a batch of subsets of one width.

P projects on the subset's span and Q = 1 - P. The targets are the rows of Y, and K = Y'Y. The
first axis of every array runs over the subsets. The kernels are tested against these losses.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import DEPENDENT, VANISHED, Space
from toolkit.subsets.losses import factors

MANY_TARGETS = 250_000  # numbers in Y, above which a quadratic loss is first tried as 1 less a gain
SUBTRACTION = 1e-3  # that loses three digits at this loss, which the tie grid can spare


class Spans(NamedTuple):
    """Subsets of independent variables."""

    members: np.ndarray
    bases: np.ndarray  # orthonormal columns
    pivots: np.ndarray  # each member's squared distance from the span of those before it


Loss = Callable[[Space, Spans], np.ndarray]


def independent_bases(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For subsets of unit rows: which are independent, and the bases and the pivots of those."""
    count, width, coordinates = rows.shape
    if width > coordinates:
        return np.zeros(count, bool), rows[:0], np.empty((0, width))
    bases, triangles = np.linalg.qr(_turned(rows))
    pivots = triangles.diagonal(axis1=1, axis2=2) ** 2
    independent = pivots.min(axis=1, initial=1) > DEPENDENT
    inflations = np.square(np.linalg.inv(triangles[independent])).sum(axis=2)
    independent[independent] = inflations.max(axis=1, initial=1) * DEPENDENT < 1
    return independent, bases[independent], pivots[independent]


def independent_basis(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Orthonormal columns that span unit rows, and the pivots; None if they are dependent."""
    independent, bases, pivots = independent_bases(rows[None])
    return (bases[0], pivots[0]) if independent[0] else None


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
    """That loss of one subset, or infinity if the subset is dependent."""
    return float(evaluate_all(loss, space, np.array([sorted(subset)], np.intp))[0])


def evaluate_all(loss: Loss, space: Space, subsets: np.ndarray) -> np.ndarray:
    """That loss of each row of variables, or infinity where they are dependent."""
    count, width = subsets.shape
    rows = space.variables[subsets]
    if space.ridge:  # as in `with_ridge`
        own = np.broadcast_to(math.sqrt(space.ridge) * np.eye(width), (count, width, width))
        rows = np.concatenate([rows, own], axis=2) / math.sqrt(1 + space.ridge)
        space = space._replace(targets=np.pad(space.targets, ((0, 0), (0, width))))
    independent, bases, pivots = independent_bases(rows)
    losses = np.full(count, np.inf)
    if len(bases):
        losses[independent] = loss(space, Spans(subsets[independent], bases, pivots))
    return losses


def trace(space: Space, spans: Spans) -> np.ndarray:
    """tr QK."""
    inside = space.targets @ spans.bases
    if space.targets.size > MANY_TARGETS and (rough := 1 - _squares(inside)).min() > SUBTRACTION:
        return rough
    return _squares(space.targets - inside @ _turned(spans.bases))


def rv(space: Space, spans: Spans) -> np.ndarray:
    """tr KK - tr PKPK."""
    inside = space.targets @ spans.bases
    if space.targets.size > MANY_TARGETS:
        rough = 1 - _squares(_turned(inside) @ inside)
        if rough.min() > SUBTRACTION:
            return rough
    outside = space.targets - inside @ _turned(spans.bases)
    return _squares(outside @ _turned(outside)) + 2 * _squares(_turned(inside) @ outside)


def norm(space: Space, spans: Spans) -> np.ndarray:
    """tr QKQK."""
    inside = space.targets @ spans.bases
    if space.targets.size > MANY_TARGETS:
        gain = 2 * _squares(_turned(inside) @ space.targets) - _squares(_turned(inside) @ inside)
        if 1 - gain.max() > SUBTRACTION:
            return 1 - gain
    outside = space.targets - inside @ _turned(spans.bases)
    return _squares(outside @ _turned(outside))


def determinant(space: Space, spans: Spans) -> np.ndarray:
    """-ln det of the subset's covariances, in units of the largest variance."""
    logarithms = np.log(spans.pivots) + np.log(space.weights[spans.members])
    return np.asarray(np.maximum(-logarithms.sum(axis=1), 0.0))


def cancor(space: Space, spans: Spans) -> np.ndarray:
    """tr PD, where D projects on the members' dual vectors."""
    duals = np.linalg.qr(_turned(space.targets[spans.members]))[0]
    return _squares(_turned(spans.bases) @ duals)


def wilks(space: Space, spans: Spans) -> np.ndarray:
    """det W, for W = YQY'."""
    return np.asarray(_eigenvalues(space, spans).prod(axis=1))


def hotelling(space: Space, spans: Spans) -> np.ndarray:
    """1 / (1 + tr inv(W) - q), which is 0 if W is singular."""
    with np.errstate(divide="ignore"):
        inverses = 1 / _eigenvalues(space, spans)
    return np.asarray(1 / (1 + inverses.sum(axis=1) - inverses.shape[1]))


def roy(space: Space, spans: Spans) -> np.ndarray:
    """The smallest eigenvalue of W."""
    return _eigenvalues(space, spans)[:, -1]


def _eigenvalues(space: Space, spans: Spans) -> np.ndarray:
    """Those of W, falling. They are 1 less the squared canonical correlations."""
    outside = space.targets - space.targets @ spans.bases @ _turned(spans.bases)
    values = np.linalg.svd(outside, compute_uv=False) ** 2
    return np.where(values >= VANISHED, values, 0.0)


def _turned(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(1, 2)


def _squares(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(matrices).sum(axis=(1, 2)))
