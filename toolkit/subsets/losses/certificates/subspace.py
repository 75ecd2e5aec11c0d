"""The bound of the best subspace: any m directions may stand in for the m variables to come.

The targets are split into three orthogonal parts: `inside` the span of the included variables,
`within` reach of the new directions, and `beyond` their reach. Each loss has a rule that gives
the least that it can be, from those parts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import VANISHED, Space
from toolkit.subsets.losses.certificates.rounding import singular_values, span, tail_sums


class Parts(NamedTuple):
    """A row for each target, in each of three orthogonal subspaces."""

    inside: np.ndarray
    within: np.ndarray
    beyond: np.ndarray


Rule = Callable[[Parts, np.ndarray, np.ndarray], np.ndarray]
"""From the parts, the numbers of new directions, and the angle that rounding may add to each."""


def subspace_bound(
    rule: Rule,
    space: Space,
    included: list[int],
    free: list[int],
    counts: np.ndarray,
    own_targets: bool = False,
) -> np.ndarray:
    """The better of two bounds: for directions anywhere, and in the span of the free variables.

    With nothing included, the first is what principal components reach. The second starts from
    the loss of the superset, but pays more for rounding, since it depends on every variable.
    `own_targets` says that the targets lie in the span of all the variables.
    """
    sizes = counts + len(included)
    basis, angle = span(space.variables[included], sizes)
    inside = space.targets @ basis
    residuals = space.targets - inside @ basis.T
    anywhere = rule(Parts(inside, residuals, residuals[:, :0]), counts, angle)
    if own_targets and len(included + free) == len(space.variables):
        return anywhere  # nothing is beyond reach
    basis, angle = span(space.variables[included + free], sizes)
    beyond = space.targets - (space.targets @ basis) @ basis.T
    return np.maximum(anywhere, rule(Parts(inside, residuals @ basis, beyond), counts, angle))


def trace(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """By Ky Fan's theorem, m directions explain at most the m largest eigenvalues."""
    left = tail_sums(singular_values(parts.within) ** 2, counts)
    return _less_rounding(_squares(parts.beyond) + left, 0.5, angle)


def norm(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """As `trace`, for the squared eigenvalues: by interlacing, the m largest are the most to go."""
    left = tail_sums(singular_values(parts.within) ** 4, counts)
    return _less_rounding(_squares(parts.beyond.T @ parts.beyond) + left, 0.25, angle)


def rv(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """New directions with the projector D gain at most tr D(2 KPK + KRK).

    P projects inside and R within. The trace of that matrix is what the whole superset gains, so
    the loss is that of the superset, and the eigenvalues that m directions cannot take.
    """
    inside, within, beyond = parts
    gains = np.hstack([math.sqrt(2) * inside, within]).T @ within
    superset = _squares(beyond.T @ beyond) + 2 * _squares(beyond.T @ np.hstack([inside, within]))
    return _less_rounding(superset + tail_sums(singular_values(gains) ** 2, counts), 0.5, angle)


def wilks(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return _least_eigenvalues(parts, counts, angle).prod(axis=1)


def hotelling(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return 1 / (1 + (1 / _least_eigenvalues(parts, counts, angle) - 1).sum(axis=1))


def roy(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return _least_eigenvalues(parts, counts, angle).min(axis=1)


def _least_eigenvalues(parts: Parts, counts: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """For each count, a floor under each eigenvalue of W, the residual cross-products.

    By interlacing, m directions take an eigenvalue no lower than the one m places further down.
    Nor does it go below the superset's. Their roots are the singular values of YQ, which rounding
    moves as it does the norms of `_less_rounding`.
    """
    q = len(parts.within)
    residuals = np.hstack([parts.within, parts.beyond])
    now, superset = (
        np.pad(singular_values(part), (0, q + counts.max())) for part in (residuals, parts.beyond)
    )
    roots = np.maximum(now[counts[:, None] + np.arange(q)], superset[:q])
    values = np.clip(roots - 2 * angle[:, None], 0, 1) ** 2
    values[values < VANISHED] = 0  # as in the definition of these losses
    return values


def _less_rounding(losses: np.ndarray, power: float, angle: np.ndarray) -> np.ndarray:
    """`losses ** power` is a norm of YQ or of K - PKP, where Y and K have the norm 1.

    Turning the subspace by an angle changes P and Q by at most that angle, and so either matrix by
    at most twice as much.
    """
    return np.maximum(losses**power - 2 * angle, 0) ** (1 / power)


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))
