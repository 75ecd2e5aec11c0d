"""All 2^p regressions of a target on p predictors, in Furnival's order."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.inputs import Rows, complete_rows, read_with_target, standardise, warn, whole
from toolkit.kernels.linalg.furnival import enumerate_regressions
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_PREDICTORS = 25
"""Every regression's result is kept, which takes 268 MB at this limit."""

MAX_LISTED = 20
"""Predictors up to which all regressions can be listed or drawn: a million of them."""

# A predictor adds nothing once the others leave less than this share of its variance. It is above
# inputs.DEPENDENT, since each sweep of cross-products adds rounding.
_VANISHED = 1e-11


@public
@dataclass(frozen=True, eq=False)
class AllRegressions:
    """Every regression, numbered in the order of its computation.

    Regression i uses predictor j if bit j of i is set, and leaves the residual sum of squares
    `rss[i]`. `sweeps[j]` counts the sweeps that updated a corner of side j + 1, and `operations`
    the multiplications and divisions that were made in all of them.
    """

    columns: tuple[Hashable, ...]
    rss: np.ndarray = field(repr=False)
    sweeps: tuple[int, ...]
    operations: int

    @property
    def formula(self) -> int:
        """Furnival's count, 6 * 2^p - p(p + 7)/2 - 6. Redundant predictors take fewer."""
        p = len(self.columns)
        return 6 * 2**p - p * (p + 7) // 2 - 6

    @property
    def r2(self) -> np.ndarray:
        """R squared of every regression."""
        return 1 - self.rss / self.rss[0]

    @property
    def sizes(self) -> np.ndarray:
        """How many predictors each regression has."""
        sizes = np.zeros(1, dtype=np.int8)
        for _ in self.columns:
            sizes = np.concatenate([sizes, sizes + 1])
        return sizes

    def subset(self, number: int) -> tuple[Hashable, ...]:
        """The predictors of the regression with that number."""
        number = whole(number, "number", 0, len(self.rss) - 1)
        return tuple(label for j, label in enumerate(self.columns) if number >> j & 1)

    def best(self, size: int) -> tuple[Hashable, ...]:
        """The predictors of the best regression of that size."""
        numbers = np.flatnonzero(self.sizes == whole(size, "size", 0, len(self.columns)))
        return self.subset(numbers[self.rss[numbers].argmin()])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each regression, with the predictor swept and the side of its corner."""
        import pandas as pd

        self._check_listable()
        numbers = range(len(self.rss))
        sides = [(number & -number).bit_length() for number in numbers]
        return pd.DataFrame(
            {
                "columns": [self.subset(number) for number in numbers],
                "size": self.sizes,
                "swept": pd.Series([self.columns[s - 1] if s else "" for s in sides], dtype=object),
                "corner": sides,
                "rss": self.rss,
                "r2": self.r2,
            }
        ).rename_axis("number")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """R squared of every regression against its size, with a line through the best."""
        from toolkit.plots.matrices import plot_regressions

        self._check_listable()
        return plot_regressions(self.sizes, self.r2, ax)

    def _check_listable(self) -> None:
        if len(self.columns) > MAX_LISTED:
            raise ValueError(
                f"{len(self.rss):,} regressions are too many to list or draw (the limit is "
                f"{MAX_LISTED} predictors). Use best(size), or the arrays rss and r2."
            )


@public
def all_regressions(data: Any, target: Any, *, missing: str = "raise") -> AllRegressions:
    """Regress `target`, values or a column's name, on every subset of columns, with an intercept.

    Furnival's order of sweeps takes about six operations a regression, whatever the number of
    predictors. It works on cross-products: for nearly collinear predictors, or more than 25, use
    `best_subsets(data, target=target, criterion="r2")`.

    Parameters
    ----------
    data : a 2-D array or a frame of up to 25 predictors.
    target : a value for each row, or the name of a column of `data`.
    missing : "raise", or "drop" to leave out the rows that have a gap.

    Returns
    -------
    `AllRegressions`, with the residual sum of squares and the R² of every subset.

    Examples
    --------
    >>> fits = all_regressions([[1, 10], [2, 30], [3, 20], [4, 40]], [6, 6, 9, 9])
    >>> fits.r2.round(6).tolist(), fits.operations, fits.formula
    ([0.0, 0.8, 0.2, 1.0], 9, 9)
    """
    table, response = read_with_target(data, target, labels=False, formula=False)
    if response is None or len(response.columns) != 1:
        raise ValueError("target must be one column: its values, or its name in data.")
    kept = [j for j in range(len(table.columns)) if j not in response.taken]
    p = len(kept)
    if p > MAX_PREDICTORS:
        raise ValueError(
            f"data has {p:,} columns, and all_regressions keeps 2^p results, so its limit is "
            f'{MAX_PREDICTORS}. best_subsets(data, target=target, criterion="r2") goes further.'
        )
    rows = complete_rows(missing, data=table, target=None if response.taken else response)
    values = np.hstack([response.values, table.values[:, kept]])
    corners = np.zeros((p + 1, p + 1, p + 1))
    values = values if rows is None else values[rows]
    scaled = standardise(values, Rows.of(len(values)))
    if not scaled.lengths[0]:
        raise ValueError("target is constant, so there is nothing to explain.")
    corners[p] = scaled.unit.T @ scaled.unit
    residuals, sweeps = np.empty(2**p), np.zeros(p, dtype=np.int64)
    operations = enumerate_regressions(corners, residuals, sweeps, _VANISHED)
    _check_full_model(scaled.unit, residuals[-1])
    residuals *= scaled.lengths[0] ** 2
    residuals.flags.writeable = False
    columns = tuple(table.columns[j] for j in kept)
    return AllRegressions(columns, residuals, tuple(sweeps.tolist()), int(operations))


def _check_full_model(unit: np.ndarray, swept: float) -> None:
    """Warn if sweeping missed the full model's share left of the target, which is column 0."""
    slopes = np.linalg.lstsq(unit[:, 1:], unit[:, 0], rcond=1e-11)[0]
    left = float(np.square(unit[:, 0] - unit[:, 1:] @ slopes).sum())
    if abs(left - swept) > 1e-6:
        warn(
            "Some columns are so nearly dependent that sweeping took them as dependent, or lost "
            f"their digits: it gives all columns an R squared of {1 - swept:.6f}, where least "
            f'squares gives {1 - left:.6f}. Use best_subsets(..., criterion="r2") for such tables.'
        )
