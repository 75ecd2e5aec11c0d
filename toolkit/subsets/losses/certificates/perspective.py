"""The perspective bound in NumPy, for least squares and for a deviance with a ridge.

Give each free variable a share z from 0 to 1, with m in all, and the ridge D / z. The least loss
over the shares is below that of every subset that adds m. The bound is the value of that problem's
dual, which is valid at any slopes, so the iteration may stop anywhere. docs/accuracy.md derives it.
"""

import math
from time import perf_counter
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.space import Space
from toolkit.subsets.losses import fit
from toolkit.subsets.losses.certificates import diagonal

EPSILON = float(np.finfo(float).eps)
PASSES = 12  # over the table, for one size
LEAST_PASSES = 3  # even if the time is up
REWEIGHTINGS = 10  # between two passes
JOINING = 16  # variables that one pass may bring in, beyond the number to add
NEGLIGIBLE = 1e-3  # a variable with a smaller share leaves
CLOSE = 1e-3  # the bound is final once it is within this share of the relaxation's value
CLEAR = 0.5  # or within this share of the way from that value up to a goal
MANY_TARGETS = 8  # without a ridge, the best subspace is the better bound for more than these


class Relaxed(NamedTuple):
    bound: float
    worths: np.ndarray  # of the free variables, at the point that gave the bound
    shares: np.ndarray  # likewise


class _Appraisal(NamedTuple):
    """No subset loses less than `level`, less the squares of its members' |g| + `error`, over D."""

    level: float
    gradients: np.ndarray  # |g| for every variable
    error: float
    value: float  # of the relaxation, at the same slopes


class _Squares:
    """Least squares, with `own` as D."""

    def __init__(self, space: Space, own: np.ndarray) -> None:
        self.space = space
        self.own = own
        self.choose(np.zeros(0, np.intp))

    def choose(self, support: np.ndarray) -> None:
        self.support = support
        self.rows = self.space.variables[support]
        self.spare = self.space.ridge - self.own[support]
        self.gram = self.rows @ self.rows.T + np.diag(self.spare)
        self.products = self.rows @ self.space.targets.T
        self.slopes = np.zeros_like(self.products)

    def refit(self, shares: np.ndarray) -> np.ndarray:
        """Fit the support with those shares. Returns the lengths of its slopes."""
        ridges = self.own[self.support] / shares
        _, slopes, failed = lapack.dposv(self.gram + np.diag(ridges), self.products)
        self.slopes = self.slopes if failed else slopes
        return np.sqrt(np.square(self.slopes).sum(axis=1))

    def appraise(self) -> _Appraisal:
        space = self.space
        gradients = space.variables @ (space.targets - self.slopes.T @ self.rows).T
        gradients[self.support] -= self.spare[:, None] * self.slopes
        size = np.linalg.norm(self.slopes, axis=1).sum()
        error = (sum(space.targets.shape) + len(self.support) + 4) * EPSILON * (1 + size)
        value = 1 - float(np.vdot(self.slopes, self.products))
        level = (
            value + float(np.vdot(self.slopes, gradients[self.support])) - 2 * error * (1 + size)
        )
        return _Appraisal(level, np.linalg.norm(gradients, axis=1), error, value)


class _Likelihood:
    """A deviance, as a share of the null deviance. The dual's point is the fitted means."""

    def __init__(self, data: ModelData) -> None:
        self.data = data
        self.family = "poisson" if data.poisson else "binomial"
        self.columns = data.columns[:, : len(data.y)]
        self.own = np.full(len(data.columns) - 1, data.shrinkage / data.null_deviance)
        self.coefficients = np.zeros(len(data.columns))
        self.coefficients[-1] = data.null_predictor
        self.choose(np.zeros(0, np.intp))

    def choose(self, support: np.ndarray) -> None:
        self.picks = np.append(support, np.full(self.data.intercept, len(self.own)))
        self.design = self.columns[self.picks]
        self.prices = np.zeros(len(self.picks))

    def refit(self, shares: np.ndarray) -> np.ndarray:
        """One damped step of Newton's method. Returns the sizes of the slopes."""
        data = self.data
        self.prices[: len(shares)] = data.shrinkage / shares
        slopes = self.coefficients[self.picks]
        predictor = self._predictor(slopes)
        variances = data.weights * fit.variance(predictor, self.family)
        residuals = data.weights * (data.y - fit.mean(predictor, self.family))
        information = self.design * variances @ self.design.T + np.diag(self.prices)
        _, step, failed = lapack.dposv(information, self.design @ residuals - self.prices * slopes)
        before = self._loss(slopes)
        for halvings in range(0 if failed else 20):
            if self._loss(slopes + step / 2**halvings) <= before:
                self.coefficients[self.picks] = slopes + step / 2**halvings
                break
        return np.abs(self.coefficients[self.picks[: len(shares)]])

    def appraise(self) -> _Appraisal:
        data = self.data
        slopes = self.coefficients[self.picks]
        means = fit.mean(self._predictor(slopes), self.family)
        if data.intercept:  # which has no ridge, so the residuals must add up to 0
            excess = data.weights @ (means - data.y)
            end = float(excess < 0 and not data.poisson)  # the means move toward 0 or 1
            means += (end - means) * (excess / (data.weights @ (means - end)))
        residuals = data.weights * (data.y - means)
        # The conjugate: a row's half deviance at any predictor η is at least `terms` - (y - m) η.
        terms = special.xlogy(data.y, data.y) - special.xlogy(means, means) + (means - data.y)
        if not data.poisson:
            terms = special.entr(means) + special.entr(1 - means)
            terms -= special.entr(data.y) + special.entr(1 - data.y)
        offset = data.offset[: len(data.y)]
        level = 2 * (data.weights @ terms - residuals @ offset)
        rounding = (len(data.y) + 8) * EPSILON
        scale = data.weights @ (data.y + means + (not data.poisson))
        level -= 2 * rounding * scale * reach_of(data)
        error = rounding * math.sqrt(data.total_weight * (residuals @ (data.y - means)))
        gradients = np.abs(self.columns[:-1] @ residuals)
        null = data.null_deviance
        return _Appraisal(level / null, gradients / null, error / null, self._loss(slopes) / null)

    def _predictor(self, slopes: np.ndarray) -> np.ndarray:
        return np.asarray(slopes @ self.design + self.data.offset[: len(self.data.y)])

    def _loss(self, slopes: np.ndarray) -> float:
        deviance = fit.deviance(
            self._predictor(slopes), self.data.y, self.data.weights, self.family
        )
        return float(deviance + self.prices @ np.square(slopes))


def reach_of(data: ModelData) -> float:
    """A limit to the sizes of the intercept, the offset and a mean's logarithm in any useful fit.

    A fit no worse than the null model has |b|² under the null deviance over the shrinkage, and the
    predictor of a row of mean weight errs by at most the root of the width times that.
    """
    slopes = math.sqrt(len(data.columns) * data.null_deviance / data.shrinkage)
    return 50 + slopes + float(np.abs(data.offset).max())


def relax(
    space: Space,
    own: np.ndarray,
    included: np.ndarray,
    free: np.ndarray,
    count: int,
    deadline: float = math.inf,
    start: np.ndarray | None = None,
    goal: float = math.nan,
) -> Relaxed:
    """The bound for adding `count` of the free variables, from the shares `start` if there are any.

    `own` is the diagonal of least squares. A deviance has only its ridge. With a `goal`, the work
    ends once it is clear on which side of that the bound lies.
    """
    loss = _Squares(space, own) if space.data is None else _Likelihood(space.data)
    shares = np.zeros(len(free)) if start is None else start.copy()
    bound = -math.inf
    kept = np.full(len(free), np.inf)  # the worths that gave it
    with np.errstate(all="ignore"):
        for turn in range(PASSES):
            places = np.flatnonzero(shares)
            loss.choose(np.concatenate([included, free[places]]))
            roots = np.sqrt(loss.own[free[places]])
            every = np.concatenate([np.ones(len(included)), _filled(shares[places], count)])
            for _ in range(REWEIGHTINGS if len(every) else 0):
                sizes = loss.refit(every)[len(included) :] * roots
                # `sizes` would be the best shares for these slopes. Going as far again is quicker.
                every[len(included) :] = _filled(sizes**2 / every[len(included) :], count)
            shares[places] = every[len(included) :]
            found = loss.appraise()
            worths = np.square(found.gradients + found.error) / loss.own
            held = worths[included].sum()
            worths = np.nan_to_num(worths[free], nan=np.inf, posinf=np.inf)
            most = min(2 * count + JOINING, len(free))
            leaders = np.argpartition(-worths, most - 1)[:most] if most else places
            leaders = leaders[np.argsort(-worths[leaders])]
            gained = (held + worths[leaders[:count]].sum()) * (
                1 + (len(every) + count + 8) * EPSILON
            )
            if found.level - gained > bound:
                bound = found.level - gained
                kept = worths
            if bound > goal or found.value - bound < CLEAR * (goal - found.value) < math.inf:
                break
            late = turn + 1 >= LEAST_PASSES and perf_counter() > deadline
            if late or not count or found.value - bound < CLOSE * min(found.value, 1 - found.value):
                break
            last = worths[places][shares[places] > 0.1].min(initial=np.inf)
            shares[shares < NEGLIGIBLE] = 0
            joining = leaders[worths[leaders] >= min(last, worths[leaders[count - 1]])]
            shares[joining] = np.maximum(shares[joining], 0.05)
    return Relaxed(float(bound), kept, shares)


def _filled(sizes: np.ndarray, count: int) -> np.ndarray:
    """Positive shares in proportion to the sizes, but for those at 1, that add up to `count`."""
    if len(sizes) <= count:
        return np.ones(len(sizes))
    ranked = np.sort(sizes)[::-1]
    rest = ranked[::-1].cumsum()[::-1][:count]
    level = (rest / np.arange(count, 0, -1)).min(initial=np.inf)
    return np.fmin(np.fmax(sizes / level, NEGLIGIBLE / 100), 1)


def own_of(space: Space, columns: np.ndarray) -> np.ndarray | None:
    """By variable, a diagonal for subsets of those columns; None if the ridge is all there is."""
    if space.data is not None or not 0 < len(columns) <= space.variables.shape[1]:
        return None
    found = diagonal.proportional(space, diagonal.cross_products(space, columns))
    return None if found is None else spread_over(space, columns, found)


def spread_over(space: Space, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The diagonal of those columns, with an entry for every variable."""
    own = np.full(len(space.variables), values.max())
    own[columns] = values
    return own


def perspective_bound(
    space: Space,
    included: list[int],
    free: list[int],
    counts: np.ndarray,
    deadline: float = math.inf,
    factoring: bool = True,
) -> np.ndarray:
    """The least losses for adding so many. Without `factoring` only the ridge is used."""
    useful = space.ridge or len(space.targets) <= MANY_TARGETS
    factoring = bool(factoring and useful and perf_counter() < deadline)
    own = own_of(space, np.array(sorted(included + free), np.intp)) if factoring else None
    bounds = np.zeros(len(counts))
    if own is None and not space.ridge:
        return bounds
    own = np.full(len(space.variables), space.ridge) if own is None else own
    family = np.array(included, np.intp), np.array(free, np.intp)
    shares = None
    for i in np.argsort(-counts).tolist():
        if shares is not None and perf_counter() > deadline:
            bounds[i] = bounds.max()  # what bounds a larger subset bounds a smaller one
        else:
            bounds[i], _, shares = relax(space, own, *family, int(counts[i]), deadline, shares)
    return bounds
