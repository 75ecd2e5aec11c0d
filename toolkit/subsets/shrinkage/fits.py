"""The shrunken fits of many lanes' subsets at once, and their errors on the test rows.

Columns are numbered as in the pool, and each split standardises them on its own training rows. A
column that is constant there is 0. Slopes come in and go out as a row over all of a pool's columns,
then the blank one, and last the intercept.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from toolkit.subsets.losses import fit
from toolkit.subsets.losses.columns import standard_columns
from toolkit.subsets.shrinkage.pools import Pool
from toolkit.subsets.shrinkage.splits import Splits

LEAST_RIDGE = 1e-11  # stands in for 0, since a subset may be dependent on one split's rows
CONVERGED = 1e-9  # the share of the null deviance that a further Newton step would gain
MAX_STEPS = 30  # a fit that separates the classes, with no ridge, has no end of its own
MAX_HALVINGS = 30
KEPT_BYTES = 2**27  # of the splits' standardised columns; the rest are made anew for each fit
LARGEST_PREDICTOR = 300.0  # rows of weight 0 may lie anywhere, and must not overflow


class Fitted(NamedTuple):
    """The lanes' least losses, and the quadratic that stands for the loss near there.

    That is exact for least squares. With the intercept profiled out, a change d of the slopes
    adds d'Gd - 2 d'gradient, where G holds the weighted cross-products and the ridge.
    """

    losses: np.ndarray
    slopes: np.ndarray
    inverse: np.ndarray  # lanes × members × members: of G
    products: np.ndarray  # lanes × members × columns: G without the ridge
    gradient: np.ndarray  # lanes × columns
    blocks: list[np.ndarray]  # for each of the pool's bands, lanes × terms × width × width: G


class Fits(Protocol):
    rows: int  # how many a lane's fit goes through, which sets the memory that it needs
    unit: float  # what 1 of `errors` is in the target's own terms

    def empty(self) -> np.ndarray:
        """For each split, the slopes of the model that has no columns."""

    def fit(
        self, splits: np.ndarray, ridges: np.ndarray, members: np.ndarray, start: np.ndarray
    ) -> Fitted:
        """Each has a row for each lane, in the splits' order. `start` has slopes that are near."""

    def errors(self, split: int, slopes: np.ndarray) -> np.ndarray:
        """For each row of slopes, the weighted sum over the split's test rows."""


class LeastSquares:
    """Each split is reduced to its correlations, after which the rows cost nothing."""

    rows = 0

    def __init__(self, splits: Splits, pool: Pool, carry_on: Callable[[], bool]) -> None:
        sample = splits.sample
        target = standard_columns(sample.y[:, None], sample.weights, sample.intercept)
        self.unit = float(np.square(target.scales[0]))
        self._pool = pool
        # After the pool's columns come the blank one and the target.
        self._products = np.empty((len(splits), pool.blank + 2, pool.blank + 2))
        self._tests = []
        blank = np.zeros_like(target.values)
        for split, variables in enumerate(pool.variables):
            carry_on()
            values = np.hstack([sample.columns(variables), blank, target.values])
            scaled = splits.standardised(split, values)
            self._products[split] = scaled.unit.T @ scaled.unit
            if split < len(splits.tests):
                test = splits.tests[split]
                roots = np.sqrt(sample.weights[test])
                lengths = np.where(scaled.deviations > 0, scaled.lengths, np.inf)[:-2]
                x = (splits.test_columns(split, variables) - scaled.means[:-2]) / lengths
                y = values[test, -1] - scaled.means[-1]
                self._tests.append((x.T * (roots * scaled.lengths[-1]), y * roots))
        inner = self._products[:, : pool.blank, : pool.blank]
        self._blocks = [_diagonal_blocks(inner, *band) for band in pool.bands]

    def empty(self) -> np.ndarray:
        return np.zeros(self._products.shape[:2])

    def fit(
        self, splits: np.ndarray, ridges: np.ndarray, members: np.ndarray, start: np.ndarray
    ) -> Fitted:
        blank = self._pool.blank
        ridges = np.maximum(ridges, LEAST_RIDGE)
        own = self._products[splits[:, None, None], members[:, :, None], members[:, None]]
        own = _with_ridge(own, ridges)
        products = self._products[:, :, :blank][splits[:, None], members]
        with_target = self._products[splits, -1]
        right = np.take_along_axis(with_target, members, axis=1)
        identities = np.broadcast_to(np.eye(members.shape[1]), own.shape)
        # Near dependence, an inverse times the right side would lose the digits of the fit.
        solved = np.linalg.solve(own, np.dstack([right, identities]))
        found = solved[:, :, 0]
        slopes = np.zeros_like(start)
        np.put_along_axis(slopes, members, found, axis=1)
        return Fitted(
            losses=with_target[:, -1] - np.einsum("ij,ij->i", found, right),
            slopes=slopes,
            inverse=np.ascontiguousarray(solved[:, :, 1:]),
            products=products,
            gradient=with_target[:, :blank] - (found[:, None] @ products)[:, 0],
            blocks=[_with_ridge(blocks[splits], ridges) for blocks in self._blocks],
        )

    def errors(self, split: int, slopes: np.ndarray) -> np.ndarray:
        x, y = self._tests[split]
        return np.asarray(np.square(y - slopes[:, :-2] @ x).sum(axis=1))


class Likelihood:
    """Newton's method on the rows, where a split's test rows have the weight 0.

    A loss is -2 ln L and the price of the slopes, over the null deviance, and less a constant.
    """

    unit = 1.0

    def __init__(self, splits: Splits, pool: Pool, carry_on: Callable[[], bool]) -> None:
        sample = splits.sample
        y, _, family, intercept, offset = sample.outcomes
        self.rows = len(y)
        self._splits = splits
        self._pool = pool
        self._y = y
        self._family = family
        self._offset = np.broadcast_to(offset, y.shape)
        self._starts = splits.null_intercepts()
        shares = splits.shares()
        predictors = self._starts[:, None] + self._offset
        nulls = [fit.deviance(p, y, w, family) for p, w in zip(predictors, shares, strict=True)]
        self._weights = shares / np.maximum(nulls, fit.SMALLEST_DEVIATION)[:, None]
        self._variances = (self._weights * fit.variance(predictors, family)).sum(axis=1)

        # The splits share one table. After the pool's columns come the blank one and the constant.
        variables, places = np.unique(pool.variables, return_inverse=True)
        self._table = np.ascontiguousarray(sample.columns(variables).T)
        self._places = places.reshape(pool.variables.shape)
        self._constant = float(intercept)
        self._kept: dict[int, np.ndarray] = {}
        self._means = np.empty(pool.variables.shape)
        self._scales = np.empty(pool.variables.shape)
        self._tests = []
        for split, train in enumerate(splits.trains):
            carry_on()
            scaled = splits.standardised(split, self._table[self._places[split]].T)
            scales = np.where(scaled.deviations > 0, scaled.lengths / np.sqrt(len(train)), np.inf)
            self._means[split] = scaled.means
            self._scales[split] = scales
            if split < len(splits.tests):
                x = splits.test_columns(split, pool.variables[split])
                self._tests.append(((x - scaled.means) / scales).T)

    def empty(self) -> np.ndarray:
        slopes = np.zeros((len(self._starts), self._pool.blank + 2))
        slopes[:, -1] = self._starts
        return slopes

    def fit(
        self, splits: np.ndarray, ridges: np.ndarray, members: np.ndarray, start: np.ndarray
    ) -> Fitted:
        blank = self._pool.blank
        runs = [
            (slice(first, first + count), self._columns(split))
            for split, first, count in zip(
                *np.unique(splits, return_index=True, return_counts=True), strict=True
            )
        ]
        picked = np.column_stack([members, np.full(len(members), blank + 1)])
        design = np.empty((*picked.shape, self.rows))
        for lanes, columns in runs:
            design[lanes] = columns[picked[lanes]]
        prices = np.maximum(ridges, LEAST_RIDGE) * self._variances[splits]
        newton = _Newton(design, self._y, self._offset, self._weights[splits], prices, self._family)
        near = np.take_along_axis(start, picked, axis=1)
        point, information, curvatures, residuals, weighted = newton.minimise(
            near, self._starts[splits]
        )
        slopes = np.zeros_like(start)
        np.put_along_axis(slopes, picked, point.coefficients, axis=1)

        # To profile the intercept out is to centre the columns under the fit's own weights.
        sums = np.empty((*picked.shape, blank + 2))
        gradient = np.empty((len(splits), blank))
        blocks = [
            np.empty((len(splits), (band.stop - band.start) // width, width, width))
            for band, width in self._pool.bands
        ]
        for lanes, columns in runs:
            sums[lanes] = np.tensordot(weighted[lanes], columns.T, 1)
            gradient[lanes] = residuals[lanes] @ columns[:blank].T
            for into, (band, width) in zip(blocks, self._pool.bands, strict=True):
                into[lanes] = _weighted_blocks(columns[band], width, curvatures[lanes])
        totals = sums[:, -1, :blank]
        means = totals / np.maximum(sums[:, -1, -1:], np.finfo(float).tiny)
        for into, (band, width) in zip(blocks, self._pool.bands, strict=True):
            shape = (len(splits), -1, width, 1)
            into -= totals[:, band].reshape(shape) * means[:, band].reshape(shape).swapaxes(2, 3)
        return Fitted(
            losses=point.losses,
            slopes=slopes,
            inverse=np.linalg.inv(information)[:, :-1, :-1],
            products=sums[:, :-1, :blank] - sums[:, :-1, -1:] * means[:, None],
            gradient=gradient,
            blocks=[_with_ridge(block, prices) for block in blocks],
        )

    def errors(self, split: int, slopes: np.ndarray) -> np.ndarray:
        test = self._splits.tests[split]
        weights = self._splits.weights[test]
        predictors = slopes[:, :-2] @ self._tests[split] + slopes[:, -1:] + self._offset[test]
        return np.array([fit.deviance(p, self._y[test], weights, self._family) for p in predictors])

    def _columns(self, split: int) -> np.ndarray:
        """A row for each of the pool's columns, for the blank one and for the constant."""
        if split in self._kept:
            return self._kept[split]
        columns = np.zeros((self._pool.blank + 2, self.rows))
        columns[:-2] = self._table[self._places[split]]
        columns[:-2] -= self._means[split][:, None]
        columns[:-2] /= self._scales[split][:, None]
        columns[-1] = self._constant
        if (len(self._kept) + 1) * columns.nbytes <= KEPT_BYTES:
            self._kept[split] = columns
        return columns


class _Point(NamedTuple):
    coefficients: np.ndarray
    predictors: np.ndarray
    losses: np.ndarray


class _Minimum(NamedTuple):
    point: _Point
    information: np.ndarray  # with the prices
    curvatures: np.ndarray  # each row's variance, times its weight
    residuals: np.ndarray  # likewise
    weighted: np.ndarray  # the design times the curvatures


class _Newton(NamedTuple):
    """The lanes' fits, each of which halves its own steps. The constant is a design's last row."""

    design: np.ndarray  # lanes × coefficients × rows
    y: np.ndarray
    offset: np.ndarray
    weights: np.ndarray  # lanes × rows
    prices: np.ndarray  # of the squared slopes
    family: str

    def minimise(self, near: np.ndarray, null_intercepts: np.ndarray) -> _Minimum:
        """A lane starts from `near` or from the null model, whichever is better."""
        null = np.zeros_like(near)
        null[:, -1] = null_intercepts
        point = _lower(self._point(null), self._point(near))
        priced = np.arange(near.shape[1]) < near.shape[1] - 1
        prices = self.prices[:, None] * priced
        ridges = np.maximum(prices, LEAST_RIDGE * ~priced)[:, None] * np.eye(len(priced))
        moving = np.ones(len(near), bool)
        for count in range(MAX_STEPS + 1):
            curvatures, residuals = self._derivatives(point.predictors)
            weighted = self.design * curvatures[:, None]
            information = weighted @ self.design.swapaxes(1, 2) + ridges
            gradient = (self.design @ residuals[:, :, None])[:, :, 0] - prices * point.coefficients
            steps = np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
            moving &= np.einsum("ij,ij->i", steps, gradient) > CONVERGED
            if count == MAX_STEPS or not moving.any():
                break
            before = point.losses
            point = self._advanced(point, steps, moving)
            moving &= point.losses < before
        return _Minimum(point, information, curvatures, residuals, weighted)

    def _advanced(self, point: _Point, steps: np.ndarray, moving: np.ndarray) -> _Point:
        """Each lane that is moving takes as much of its step as lowers its loss."""
        lengths = moving.astype(float)
        for _ in range(MAX_HALVINGS):
            trial = self._point(point.coefficients + lengths[:, None] * steps)
            lengths = np.where(trial.losses < point.losses, 0, lengths / 2)
            point = _lower(point, trial)
            if not lengths.any():
                break
        return point

    def _point(self, coefficients: np.ndarray) -> _Point:
        predictors = (coefficients[:, None] @ self.design)[:, 0] + self.offset
        if self.family == "binomial":
            cumulants = np.maximum(predictors, 0) + np.log1p(np.exp(-np.abs(predictors)))
        else:
            cumulants = np.exp(np.minimum(predictors, LARGEST_PREDICTOR))
        halves = np.einsum("ij,ij->i", self.weights, cumulants - self.y * predictors)
        losses = 2 * halves + self.prices * np.square(coefficients[:, :-1]).sum(axis=1)
        return _Point(coefficients, predictors, losses)

    def _derivatives(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's variance and its residual, times its weight."""
        means = fit.mean(np.minimum(predictors, LARGEST_PREDICTOR), self.family)
        variances = means * (1 - means) if self.family == "binomial" else means
        residuals = self.y - means
        variances = np.maximum(variances, fit.LEAST_CURVATURE * np.abs(residuals))
        return self.weights * variances, self.weights * residuals


def _lower(first: _Point, second: _Point) -> _Point:
    """For each lane, the one with the lower loss."""
    lower = second.losses < first.losses
    return _Point(
        np.where(lower[:, None], second.coefficients, first.coefficients),
        np.where(lower[:, None], second.predictors, first.predictors),
        np.where(lower, second.losses, first.losses),
    )


def _with_ridge(matrices: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Each lane's square matrices, with its ridge on their diagonals."""
    shaped = ridges.reshape(-1, *[1] * (matrices.ndim - 1))
    return np.asarray(matrices + shaped * np.eye(matrices.shape[-1]))


def _diagonal_blocks(products: np.ndarray, band: slice, width: int) -> np.ndarray:
    """Splits × terms × width × width: the cross-products within each term of a band."""
    columns = np.arange(band.start, band.stop).reshape(-1, width)
    return products[:, columns[:, :, None], columns[:, None]]


def _weighted_blocks(columns: np.ndarray, width: int, weights: np.ndarray) -> np.ndarray:
    """The same from a band's columns, for each row of weights."""
    if width == 1:
        return np.asarray(weights @ np.square(columns).T)[:, :, None, None]
    terms = columns.reshape(-1, width, columns.shape[1])
    return np.array([(terms * row) @ terms.swapaxes(1, 2) for row in weights])
