"""A node's loss as a trace, so that Ky Fan's bound applies to it.

Split the space into I, the span of the included variables; F, what the free ones add to it; and O,
the rest. K is the targets' scatter, W its block on F, and Q projects on the part of F that a subset
leaves out. The subset's loss exceeds that of the node's superset by

    a trace   tr QW
    rv        at least tr Q(2 K_FI K_IF + W^2),           since tr (PW)^2 <= tr PW^2 for P = 1 - Q
    norm      at least tr Q(2 K_FO K_OF + 2 s W - s^2),   since x^2 >= 2 s x - s^2 for any s.

Call the matrix M. Under the last two, a decision on a unit vector z also moves z into I or O, which
adds a multiple of (Wz)(Wz)' to M.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from toolkit.kernels.space import DEPENDENT, Space, sign_of
from toolkit.subsets.problem.nodes import Node

TOUCH = 1.5  # s, over the mean of the eigenvalues of W that the best subspace would leave out


class Spectrum(NamedTuple):
    """Matrices are in the eigenvectors of M. Vectors are unit rows, one for each free variable."""

    values: np.ndarray  # M's eigenvalues, the largest first
    vectors: np.ndarray
    duals: np.ndarray  # each is orthogonal to all the other variables
    scatter: np.ndarray  # W
    multiples: tuple[float, float] | None  # of (Wz)(Wz)', for including and for excluding
    tangent: float  # s^2, or 0
    included_loss: float
    superset_loss: float
    # Excluding variables whose duals span E costs the superset tr P_E `linear` - sign tr (P_E W)^2,
    # and including those that span S gains 2 tr P_S `twice` + sign tr (P_S W)^2, for `sign_of`.
    linear: np.ndarray
    twice: np.ndarray
    inflation: float  # the sum of the free variables' variance inflation factors

    def share(self, adds: int, limit: float) -> float:
        """How much Ky Fan's bound closes of the gap from the superset's loss up to `limit`."""
        lost = self.values[adds:] - self.tangent
        return float(lost.sum() / max(limit - self.superset_loss, 1e-300))


def spectrum_of(space: Space, node: Node) -> Spectrum | None:
    """For the node's largest size. None if its variables are dependent, and so have no duals."""
    d, variables = len(node.included), space.variables[list(node.included + node.free)]
    if len(variables) > variables.shape[1]:
        return None
    basis, triangle = np.linalg.qr(variables.T)
    if np.square(triangle.diagonal()).min() <= DEPENDENT:
        return None
    vectors = triangle[d:, d:] / np.linalg.norm(triangle[d:, d:], axis=0)
    duals = lapack.dtrtri(vectors)[0]
    inflation = np.square(duals).sum(axis=1)
    inside = space.targets @ basis
    outside, held, free = space.targets - inside @ basis.T, inside[:, :d], inside[:, d:]
    scatter, sign, tangent = free.T @ free, sign_of(space.form), 0.0
    if sign == 0:
        matrix = linear = twice = scatter
        multiples, superset_loss = None, _squares(outside)
        included_loss = superset_loss + np.trace(scatter)
    elif sign > 0:
        twice, square, multiples = _outer(free.T @ held), scatter @ scatter, (1.0, -1.0)
        matrix, linear = 2 * twice + square, 2 * (twice + square)
        superset_loss = _squares(_outer(outside.T)) + 2 * _squares(inside.T @ outside)
        included_loss = superset_loss + np.trace(matrix)
    else:
        linear, multiples = 2 * _outer(free.T @ outside), (0.0, 2.0)
        touch = TOUCH * np.linalg.eigvalsh(scatter)[: len(variables) - node.high].mean().clip(0)
        matrix, tangent = linear + 2 * touch * scatter, touch**2
        twice = linear / 2 + scatter @ scatter
        superset_loss = _squares(_outer(outside.T))
        included_loss = superset_loss + np.trace(linear) + _squares(scatter)
    values, axes = np.linalg.eigh(matrix)
    values, axes = values[::-1].clip(0), axes[:, ::-1]
    return Spectrum(
        values,
        vectors.T @ axes,
        duals @ axes / np.sqrt(inflation)[:, None],
        axes.T @ scatter @ axes,
        multiples,
        tangent,
        float(included_loss),
        superset_loss,
        axes.T @ linear @ axes,
        axes.T @ twice @ axes,
        float(inflation.sum()),
    )


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows @ rows.T


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))
