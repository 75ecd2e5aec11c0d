"""Blends that limit the weights and so have nothing to tune."""

import numpy as np
from scipy.optimize import nnls

from toolkit.blending.path import BlendPath
from toolkit.blending.summaries.factors import TriangularFactor, decompose

GREEDY_STEPS = 100


def mean_path(part: TriangularFactor) -> BlendPath:
    """Equal weights: the basic ensemble method of Perrone and Cooper."""
    p = len(part.mean) - 1
    return BlendPath.single(part.mean, np.full(p, 1 / p))


def gem_path(part: TriangularFactor) -> BlendPath:
    """Least squares with weights that sum to 1; of equal fits, the one nearest equal weights.

    The models' departures from their row mean sum to zero, so every component's loadings do too.
    """
    outputs, average = part.r[:, :-1], part.r[:, :-1].mean(axis=1)
    found = decompose(outputs - average[:, None], part.r[:, -1] - average, part.noise)
    shifts = found.loadings @ found.slopes
    return BlendPath.single(part.mean, shifts - shifts.mean() + 1 / len(shifts))


def nnls_path(part: TriangularFactor) -> BlendPath:
    """Least squares with no negative weight. The solver's tolerance needs columns of length 1."""
    weights, models = np.zeros(len(part.lengths)), part.varying
    size = np.abs(part.r[:, -1]).max()
    if len(models) and size:
        lengths = part.lengths[models]
        found, _ = nnls(
            part.r[:, models] / lengths, part.r[:, -1] / size, maxiter=30 * len(weights)
        )
        weights[models] = found * size / lengths
    return BlendPath.single(part.mean, weights)


def convex_path(part: TriangularFactor) -> BlendPath:
    """Least squares with weights that are not negative and sum to 1.

    The blend's error is then E w, where E holds the models' own errors. For u = t w, the least of
    ‖E u‖² + c² (1 − Σ u)² over t rises with ‖E w‖. So non-negative least squares finds the best w,
    exactly. With c the length of the shortest error, no entry of its matrix exceeds 1.
    """
    errors = part.r[:, :-1] - part.r[:, -1:]
    lengths = np.hypot.reduce(errors, axis=0, initial=0.0)
    if lengths.min() == 0:
        return BlendPath.single(part.mean, (lengths == 0) / np.count_nonzero(lengths == 0))
    sums = lengths.min() / lengths
    target = np.append(np.zeros(len(errors)), 1.0)
    found, _ = nnls(np.vstack([errors / lengths, sums]), target, maxiter=30 * len(lengths))
    return BlendPath.single(part.mean, found * sums / (found @ sums))


def greedy_path(part: TriangularFactor) -> BlendPath:
    """Caruana's selection: add, with replacement, the model that most improves the average.

    The best average met on the way is kept. `total` is the summed error of the chosen models.
    """
    errors = part.r[:, :-1] - part.r[:, -1:]
    own = np.square(errors).sum(axis=0)
    total, chosen, losses = np.zeros(len(errors)), [], []
    for step in range(1, GREEDY_STEPS + 1):
        chosen.append(np.argmin(2 * (total @ errors) + own))
        total += errors[:, chosen[-1]]
        losses.append(total @ total / step**2)
    steps = int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-12))) + 1
    return BlendPath.single(part.mean, np.bincount(chosen[:steps], minlength=len(own)) / steps)
