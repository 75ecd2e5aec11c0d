"""Rows summarised by a triangular factor: accurate at any condition number, and mergeable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, svd

from toolkit.blending.gaps.overlap import tying_rows
from toolkit.blending.path import BlendPath
from toolkit.blending.rows import BLOCK_ROWS, TrainingRows

EPSILON = float(np.finfo(float).eps)


class PrincipalComponents(NamedTuple):
    """The principal components that stand clear of rounding, largest first.

    `squares` are their sums of squares, `loadings` has one column for each, and `slopes` are the
    coefficients of the regression of y on them.
    """

    squares: np.ndarray
    loadings: np.ndarray
    slopes: np.ndarray


@dataclass(frozen=True, eq=False)
class TriangularFactor:
    """Rows Z = [outputs, y] of total `weight`, as a `mean` and an R with RᵀR = Σ w (z − mean)².

    Without an intercept nothing is centred, and `mean` is zero. If R has been `tied`, `ties` are
    the outputs of the imaginary rows among its own.
    """

    weight: float
    mean: np.ndarray
    r: np.ndarray
    ties: np.ndarray | None = None

    @cached_property
    def noise(self) -> float:
        """The singular value below which a component is the rounding of R or of the data."""
        spread = float(np.linalg.norm(self.r[:, :-1]))
        level = float(np.linalg.norm(self.mean[:-1])) * self.weight**0.5
        return EPSILON * (32 * spread + 2 * level)

    @cached_property
    def components(self) -> PrincipalComponents:
        """The components, by an SVD of R."""
        return decompose(self.r[:, :-1], self.r[:, -1], self.noise)

    @property
    def squares(self) -> np.ndarray:
        """The sum of squares of each column about `mean`."""
        return np.square(self.r).sum(axis=0)

    @cached_property
    def column_noise(self) -> np.ndarray:
        """`noise` for each model on its own, in that model's units."""
        level = np.abs(self.mean[:-1]) * self.weight**0.5
        return EPSILON * (32 * self.lengths + 2 * level)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The root sum of squares of each model about its mean, safe from underflow."""
        return np.hypot.reduce(self.r[:, :-1], axis=0, initial=0.0)

    @property
    def varying(self) -> np.ndarray:
        """The positions of the models that are not constant."""
        return np.flatnonzero(self.lengths > self.column_noise)

    def least_squares(self, models: np.ndarray) -> tuple[np.ndarray, int]:
        """The weights of the regression of y on some `varying` models, and the rank of those.

        Columns are scaled to length 1 first, so neither depends on any model's units.
        """
        weights = np.zeros(len(self.lengths))
        if not len(models):
            return weights, 0
        lengths = self.lengths[models]
        noise = float(np.linalg.norm(self.column_noise[models] / lengths))
        found = decompose(self.r[:, models] / lengths, self.r[:, -1], noise)
        weights[models] = found.loadings @ found.slopes / lengths
        return weights, len(found.slopes)

    def tied(self, shortfalls: np.ndarray | None) -> "TriangularFactor":
        """With the imaginary rows that tie the weights of the models that seldom met."""
        if shortfalls is None or len(models := self.varying) < 2:
            return self
        lengths = self.lengths[models]
        y = self.r[:, -1] / (np.hypot.reduce(self.r[:, -1], initial=0.0) or 1.0)
        shares = shortfalls[np.ix_(models, models)] / self.weight
        imaginary = np.zeros((len(models), len(self.mean)))
        imaginary[:, models] = tying_rows(shares, lengths, y @ self.r[:, models] / lengths)
        r = _triangle(np.vstack([self.r, imaginary]))
        return TriangularFactor(self.weight, self.mean, r, imaginary[:, :-1])

    def losses(self, path: BlendPath) -> np.ndarray:
        """Each candidate's weighted sum of squared errors on these rows."""
        scatter = np.square(self.r[:, :-1] @ path.weights - self.r[:, -1:]).sum(axis=0)
        return scatter + self.weight * (path.predict(self.mean[:-1]) - self.mean[-1]) ** 2


def decompose(outputs: np.ndarray, y: np.ndarray, noise: float) -> PrincipalComponents:
    """The components of `outputs` as they stand, down to a singular value of `noise`."""
    left, values, right = svd(outputs, full_matrices=False, check_finite=False)
    rank = int((values > noise).sum())
    return PrincipalComponents(
        values[:rank] ** 2, right[:rank].T, y @ left[:, :rank] / values[:rank]
    )


def summarise(
    sample: TrainingRows, centre: bool, rows: np.ndarray | None = None
) -> TriangularFactor:
    """The factor of all the rows, or of some of them."""
    rows = np.arange(len(sample)) if rows is None else rows
    step = max(BLOCK_ROWS, 8 * sample.outputs.shape[1])
    total = _summarise_block(sample[rows[:step]], centre)
    for start in range(step, len(rows), step):
        total = merge([total, _summarise_block(sample[rows[start : start + step]], centre)])
    return total


def merge(parts: Sequence[TriangularFactor]) -> TriangularFactor:
    """The factor of all the parts' rows: their own scatter, and that of their means."""
    if len(parts) == 1:
        return parts[0]
    weights = np.array([part.weight for part in parts])
    means = np.array([part.mean for part in parts])
    mean = _centre(means, weights)
    stack = np.vstack([*(part.r for part in parts), means * np.sqrt(weights)[:, None]])
    return TriangularFactor(float(weights.sum()), mean, _triangle(stack))


def leave_each_out(
    parts: Sequence[TriangularFactor], rest: Sequence[TriangularFactor] = ()
) -> Iterator[TriangularFactor]:
    """For each part in turn, the merger of all the others: K log K merges by halving, not K²."""
    if len(parts) == 1:
        yield merge(rest)
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from leave_each_out(left, [merge([*rest, *right])])
    yield from leave_each_out(right, [merge([*rest, *left])])


def _summarise_block(block: TrainingRows, centre: bool) -> TriangularFactor:
    z = np.empty((len(block), block.outputs.shape[1] + 1), order="F")
    z[:, :-1], z[:, -1] = block.outputs, block.y
    mean = _centre(z, block.weights) if centre else np.zeros(z.shape[1])
    z *= np.sqrt(block.weights)[:, None]
    return TriangularFactor(float(block.weights.sum()), mean, _triangle(z))


def _centre(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centre `z` in place and return its mean. A constant column becomes exactly zero."""
    first = z[weights.argmax()].copy()
    z -= first
    shift = (weights / weights.sum()) @ z
    z -= shift
    return first + shift


def _triangle(z: np.ndarray) -> np.ndarray:
    """R of z = QR. The recursive `dgeqrt` is three times as fast as `numpy.linalg.qr` here."""
    packed = lapack.dgeqrt(min(16, *z.shape), z, overwrite_a=True)[0]
    return np.triu(packed[: min(z.shape)])
