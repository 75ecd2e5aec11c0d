"""Rows summarised by cross-products: the fast way, for well-conditioned outputs only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit.blending.factors import Spectrum
from toolkit.blending.path import Path
from toolkit.blending.sample import Sample
from toolkit.kernels.blending import gather_columns, gather_rows, sort_by_fold

# Cross-products square the condition number. This share of the whole sum of squares is the least
# that a component, or the residual of y, may hold: they then keep five digits or more.
SMALLEST_SHARE = 1e-10
ROWS_PER_FOLD = 256  # enough for BLAS to reach its full speed
BUFFER_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Products:
    """Like a `Factor`, but holding RᵀR as `scatter`."""

    weight: float
    mean: np.ndarray
    scatter: np.ndarray

    @cached_property
    def spectrum(self) -> Spectrum:
        """The components, by an eigendecomposition."""
        values, vectors = np.linalg.eigh(self.scatter[:-1, :-1])
        values, vectors = values[::-1], vectors[:, ::-1]
        return Spectrum(values, vectors, self.scatter[-1, :-1] @ vectors / values)

    @property
    def squares(self) -> np.ndarray:
        """The sum of squares of each column about `mean`."""
        return self.scatter.diagonal()

    def losses(self, path: Path) -> np.ndarray:
        """Each candidate's weighted sum of squared errors on these rows."""
        pulls = self.scatter[:-1, :-1] @ path.weights - 2 * self.scatter[:-1, -1:]
        scatter = np.einsum("ij,ij->j", pulls, path.weights) + self.scatter[-1, -1]
        return scatter + self.weight * (path.predict(self.mean[:-1]) - self.mean[-1]) ** 2


def fold_products(
    sample: Sample, labels: np.ndarray, centre: bool
) -> tuple[Products, list[Products], list[Products]] | None:
    """Products of all rows, of each training part and of each fold; None if they are unsafe."""
    n, p = sample.outputs.shape
    count = int(labels.max()) + 1
    if n - n // count <= p + 1 or count * p * p > max(n * p, 2**22):
        return None
    shift = _rough_mean(sample) if centre else np.zeros(p + 1)
    with np.errstate(all="ignore"):
        sums = _accumulate(sample, labels, count, shift)
        whole = sums.sum(axis=0)
        if not np.isfinite(whole).all():
            return None
        total = _about_mean(whole, shift, centre)
        if not _safe(total, whole):
            return None
        trains = [_about_mean(whole - part, shift, centre) for part in sums]
        if not all(_safe(train, whole) for train in trains):
            return None
    return total, trains, [_about_mean(part, shift, centre) for part in sums]


def _rough_mean(sample: Sample) -> np.ndarray:
    few = sample[:: len(sample) // 64 + 1]
    return np.append(few.outputs.mean(axis=0), few.y.mean())


def _accumulate(sample: Sample, labels: np.ndarray, count: int, shift: np.ndarray) -> np.ndarray:
    """Σ w z zᵀ in each fold, for z = [outputs − shift, y − shift, 1], in one pass."""
    n, p = sample.outputs.shape
    by_column = sample.outputs.flags.f_contiguous and p > 1
    outputs = np.ascontiguousarray(sample.outputs.T if by_column else sample.outputs).view()
    outputs.flags.writeable = False  # so that one compiled signature serves every caller
    step = min(n, ROWS_PER_FOLD * count, max(BUFFER_CELLS // p, ROWS_PER_FOLD))
    buffer = np.empty((step, p + 2), order="F" if by_column else "C")
    order, starts = np.empty(step, np.intp), np.empty(count + 1, np.intp)
    sums = np.zeros((count, p + 2, p + 2))
    for first in range(0, n, step):
        size = min(step, n - first)
        sort_by_fold(labels[first : first + size], order, starts)
        rows = order[:size] + first
        roots = np.sqrt(sample.weights[rows])
        if by_column:
            gather_columns(outputs, rows, roots, shift[:-1], buffer.T)
        else:
            gather_rows(outputs, rows, roots, shift[:-1], buffer)
        buffer[:size, p], buffer[:size, p + 1] = roots * (sample.y[rows] - shift[-1]), roots
        for fold in np.flatnonzero(np.diff(starts)):
            block = buffer[starts[fold] : starts[fold + 1]]
            sums[fold] += block.T @ block
    return sums


def _about_mean(sums: np.ndarray, shift: np.ndarray, centre: bool) -> Products:
    weight = float(sums[-1, -1])
    if not centre:
        return Products(weight, shift, sums[:-1, :-1])
    offset = sums[-1, :-1] / weight
    return Products(weight, shift + offset, sums[:-1, :-1] - np.outer(sums[-1, :-1], offset))


def _safe(part: Products, whole: np.ndarray) -> bool:
    """Whether the part stands clear of the rounding in the sums that it was taken from."""
    if not part.weight > 1e-4 * whole[-1, -1]:
        return False
    squares, _, slopes = part.spectrum
    size = np.trace(whole[:-2, :-2]) + 1e-18 * part.weight * part.mean[:-1] @ part.mean[:-1]
    residual = part.scatter[-1, -1] - squares @ slopes**2
    reach = whole[-2, -2] + size * np.square(slopes).mean()
    return bool(squares[-1] > SMALLEST_SHARE * size and residual > SMALLEST_SHARE * reach)
