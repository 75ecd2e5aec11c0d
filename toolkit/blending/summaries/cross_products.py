"""Rows summarised by cross-products: the fast way, for well-conditioned outputs only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dsyrk

from toolkit.blending.path import BlendPath
from toolkit.blending.rows import TrainingRows
from toolkit.blending.summaries.factors import PrincipalComponents, TriangularFactor
from toolkit.kernels.blending import gather_columns, gather_rows, sort_by_fold

# Cross-products square the condition number. This share of the whole sum of squares is the least
# that a component, or the residual of y, may hold: they then keep five digits or more.
SMALLEST_SHARE = 1e-10
ROWS_PER_FOLD = 384  # the depth of one of OpenBLAS's panels
BUFFER_CELLS = 2**19
SMALL_CELLS = 2**16  # a table of no more is summed in NumPy, so that it compiles nothing


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """Rows, as `sums` = Σ w z zᵀ for z = [outputs − shift, y − shift, 1]."""

    sums: np.ndarray
    shift: np.ndarray
    centre: bool

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return float(self.sums[-1, -1])

    @cached_property
    def offset(self) -> np.ndarray:
        """`mean` − `shift`."""
        return self.sums[-1, :-1] * (self.centre / self.weight)

    @property
    def mean(self) -> np.ndarray:
        """Of the outputs and y; zero without an intercept."""
        return self.shift + self.offset

    @property
    def squares(self) -> np.ndarray:
        """The sum of squares of each column about `mean`."""
        return self.sums.diagonal()[:-1] - self.sums[-1, :-1] * self.offset

    @cached_property
    def components(self) -> PrincipalComponents:
        """The components, by an eigendecomposition."""
        scatter = self.sums[:-1, :-2] - self.offset[:, None] * self.sums[-1, :-2]
        ascending, vectors = np.linalg.eigh(scatter[:-1])
        values, vectors = ascending[::-1], vectors[:, ::-1].copy()
        return PrincipalComponents(values, vectors, scatter[-1] @ vectors / values)

    def losses(self, path: BlendPath) -> np.ndarray:
        """Each candidate's weighted sum of squared errors on these rows: a quadratic form."""
        forms = np.empty((len(self.sums), len(path.settings)))
        forms[:-2], forms[-2] = path.weights, -1
        forms[-1] = path.predict(self.shift[:-1]) - self.shift[-1]
        return np.maximum(np.einsum("ij,ij->j", self.sums @ forms, forms), 0)


SplitProducts = tuple[CrossProducts, list[CrossProducts], list[CrossProducts]]
"""Summaries of all rows, of each training part and of each fold."""


def fold_products(sample: TrainingRows, labels: np.ndarray, centre: bool) -> SplitProducts | None:
    """From the rows and their folds; None if inaccurate."""
    n, p = sample.outputs.shape
    count = int(labels.max()) + 1
    if n - n // count <= p + 1 or count * p * p > max(n * p, 2**22):
        return None
    shift = _rough_mean(sample) if centre else np.zeros(p + 1)
    with np.errstate(all="ignore"):
        accumulate = _accumulate_small if n * p <= SMALL_CELLS else _accumulate
        sums = accumulate(sample, labels, count, shift)
    return _split(sums, shift, centre)


def products_of_factors(parts: Sequence[TriangularFactor], centre: bool) -> SplitProducts | None:
    """From the factor of each fold, which spares the mergers of those; None if inaccurate."""
    weights = np.array([part.weight for part in parts])
    means = np.array([part.mean for part in parts])
    shift = weights / weights.sum() @ means
    offsets = np.column_stack([means - shift, np.ones(len(parts))])
    with np.errstate(all="ignore"):
        sums = weights[:, None, None] * offsets[:, :, None] * offsets[:, None, :]
        sums[:, :-1, :-1] += [part.r.T @ part.r for part in parts]
    return _split(sums, shift, centre)


def _split(sums: np.ndarray, shift: np.ndarray, centre: bool) -> SplitProducts | None:
    """Each training part is the whole less its fold."""
    with np.errstate(all="ignore"):
        whole = sums.sum(axis=0)
        if not np.isfinite(whole).all():
            return None
        total = CrossProducts(whole, shift, centre)
        if not _is_accurate(total, whole):
            return None
        trains = [CrossProducts(whole - part, shift, centre) for part in sums]
        if not all(_is_accurate(train, whole) for train in trains):
            return None
    return total, trains, [CrossProducts(part, shift, centre) for part in sums]


def _rough_mean(sample: TrainingRows) -> np.ndarray:
    few = sample[:: len(sample) // 64 + 1]
    return np.append(few.outputs.mean(axis=0), few.y.mean())


def _accumulate_small(
    sample: TrainingRows, labels: np.ndarray, count: int, shift: np.ndarray
) -> np.ndarray:
    """What `_accumulate` gives, from a copy of the table."""
    z = np.ones((len(sample), len(shift) + 1))
    np.subtract(sample.outputs, shift[:-1], out=z[:, :-2])
    z[:, -2] = sample.y - shift[-1]
    z *= np.sqrt(sample.weights)[:, None]
    blocks = (z[labels == fold] for fold in range(count))
    return np.array([block.T @ block for block in blocks])


def _accumulate(
    sample: TrainingRows, labels: np.ndarray, count: int, shift: np.ndarray
) -> np.ndarray:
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
            _add_products(buffer[starts[fold] : starts[fold + 1]], sums[fold], by_column)
    for part in sums:
        part += np.tril(part, -1).T
    return sums


def _add_products(block: np.ndarray, sums: np.ndarray, by_column: bool) -> None:
    """Add blockᵀ block to the lower triangle of `sums`, in place."""
    dsyrk(1.0, block if by_column else block.T, 1.0, sums.T, trans=by_column, overwrite_c=True)


def _is_accurate(part: CrossProducts, whole: np.ndarray) -> bool:
    """Whether the part stands clear of the rounding in the sums that it was taken from."""
    if not part.weight > 1e-4 * whole[-1, -1]:
        return False
    squares, _, slopes = part.components
    level = 1e-9 * part.shift[:-1]  # data far from zero bring their own rounding
    size = whole[:-2, :-2].trace() + part.weight * (level @ level)
    residual = part.squares[-1] - squares @ slopes**2
    # Rounding reaches the residual through y's own sum of squares, and through the slopes.
    reach = whole[-2, -2] + size * (slopes @ slopes) / len(slopes)
    return bool(squares[-1] > SMALLEST_SHARE * size and residual > SMALLEST_SHARE * reach)
