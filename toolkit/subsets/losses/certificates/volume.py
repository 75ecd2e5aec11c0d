"""The bound on DET, whose loss is -2 ln of the volume that the subset's vectors span."""

import numpy as np

from toolkit.kernels.space import Space
from toolkit.subsets.losses.certificates.rounding import ROUNDING, singular_values, span
from toolkit.subsets.losses.definitions import determinant, evaluate


def volume_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray
) -> np.ndarray:
    """m residuals span no more volume than the m longest (Hadamard), nor their m principal axes.

    Rounding can lengthen each residual by the angle of `span`. It changes the logarithm of each of
    a subset's k pivots by twice that angle, and their sum by k roundings.
    """
    sizes = counts + len(included)
    basis, angle = span(space.variables[included], sizes)
    residuals = space.variables[free] - (space.variables[free] @ basis) @ basis.T
    deviations, error = np.sqrt(space.weights[free]), angle.max()
    longest = np.sort((np.linalg.norm(residuals, axis=1) + error) * deviations)[::-1]
    axes = np.zeros(len(free))
    axes[: min(residuals.shape)] = singular_values(residuals * deviations[:, None], round_up=True)
    axes += error * np.linalg.norm(deviations)
    logs = np.minimum(*(np.cumsum(np.log(np.append(1, part))) for part in (longest, axes)))
    losses = evaluate(determinant, space, included) - 2 * logs[counts]
    return losses * (1 - ROUNDING * sizes) - 2 * sizes * angle
