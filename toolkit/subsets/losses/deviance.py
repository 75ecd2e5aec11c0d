"""The deviance as a loss: its data for the kernels, a subset's loss, and a family's bound."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.likelihood import fits
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.newton import NewtonScratch
from toolkit.kernels.runtime.arrays import aligned
from toolkit.kernels.space import Space
from toolkit.subsets.losses import fit

WIDEST_FIT = 2_000  # columns of a bound's fit under a ridge, which forms their information matrix
BATCHED_STEPS = 15
SETTLED = 1e-7


def data_of(space: Space) -> ModelData:
    """Arrays that came from another process may be read-only, which would be compiled for anew."""
    assert space.data is not None
    parts = (np.require(a, requirements="W") if np.ndim(a) else a for a in space.data)
    return ModelData._make(parts)


def restricted(data: ModelData, variables: Sequence[int]) -> ModelData:
    """The data of those variables alone, in that order."""
    picks = [*variables, len(data.columns) - 1]
    return data._replace(columns=data.columns[picks], remoteness=data.remoteness[picks])


def newton_scratch(data: ModelData, width: int) -> NewtonScratch:
    k = width + 1
    n = data.columns.shape[1]
    return NewtonScratch(
        picks=np.zeros(k, np.int64),
        slopes=np.zeros(k),
        step=np.zeros(k),
        factor=np.zeros((k, k + 3)),
        active=np.zeros(n, np.uint32),
        gathered=aligned(k + 3, n),
        rows=aligned(5, n),
    )


def loss(space: Space, members: Sequence[int]) -> float:
    """The deviance of independent variables, as a share of the null deviance."""
    data = data_of(space)
    work = newton_scratch(data, len(members))
    k = fits.pick(data, work, np.array(sorted(members), np.int64), len(members))
    return min(float(fits.score(data, work, aligned(k, data.columns.shape[1]), k)), 1.0)


def plain_loss(space: Space, members: Sequence[int]) -> float:
    """`loss` in NumPy, which compiles nothing."""
    data = space.data
    assert data is not None
    n = len(data.y)
    picks = [len(data.columns) - 1] * data.intercept + sorted(members)
    family = "poisson" if data.poisson else "binomial"
    outcomes = fit.Outcomes(data.y, data.weights, family, bool(data.intercept), data.offset[:n])
    remoteness = float(data.remoteness[picks].max(initial=1))
    newton = fit.Newton(data.columns[picks, :n].T, outcomes, data.shrinkage, remoteness)
    slopes, least, _ = newton.minimise(data.null_predictor)
    if not (data.poisson or data.shrinkage):
        margins = (2 * data.y - 1) * (newton.design @ slopes + outcomes.offset)
        if (margins > 1e-6).all() and (data.y % 1 == 0).all():  # the classes are separated
            return 0.0
    return min(least / data.null_deviance, 1.0)


def losses(space: Space, subsets: np.ndarray) -> np.ndarray:
    """`loss` for each row of variables, in NumPy. Fits that do not settle go to `plain_loss`."""
    found, _, _, unsettled = batched_fits(space, subsets)
    for i in unsettled:
        found[i] = plain_loss(space, subsets[i].tolist())
    return found


class BatchedFits(NamedTuple):
    """By subset, on the columns of `ModelData`, with any intercept first."""

    losses: np.ndarray
    coefficients: np.ndarray
    information: np.ndarray
    unsettled: np.ndarray  # the numbers of the subsets whose fits mean nothing


def batched_fits(space: Space, subsets: np.ndarray) -> BatchedFits:
    """Newton's method on all the rows of variables at once.

    A fit has settled once its step moves no row's predictor by more than `SETTLED`. The curvature
    then hardly changes along the step, so what is left to gain is of the order of its square. Under
    separation it does not, and a fit with a remote cell is not believed.
    """
    data = data_of(space)
    family = "poisson" if data.poisson else "binomial"
    columns = data.columns[:, : len(data.y)]
    constant = np.full((len(subsets), data.intercept), len(columns) - 1)
    picks = np.hstack([constant, subsets])
    designs = columns[picks]
    prices = data.shrinkage * (np.arange(picks.shape[1]) >= data.intercept)
    slopes = np.zeros(picks.shape)
    slopes[:, : data.intercept] = data.null_predictor
    informations = np.zeros((*picks.shape, picks.shape[1]))
    predictors = np.tile(data.null_predictor + data.offset[: len(data.y)], (len(subsets), 1))
    moving = np.arange(len(subsets))
    # A singular information matrix ends the steps, and leaves the fits that still move unsettled.
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for _ in range(BATCHED_STEPS):
            design = designs[moving]
            variances = data.weights * fit.variance(predictors[moving], family)
            residuals = data.weights * (data.y - fit.mean(predictors[moving], family))
            information = design * variances[:, None] @ design.swapaxes(1, 2) + np.diag(prices)
            informations[moving] = information
            scores = design @ residuals[:, :, None] - (prices * slopes[moving])[:, :, None]
            steps = np.linalg.solve(information, scores).swapaxes(1, 2)
            moves = (steps @ design)[:, 0]
            slopes[moving] += steps[:, 0]
            predictors[moving] += moves
            moving = moving[~(np.abs(moves).max(axis=1) <= SETTLED)]
            if not len(moving):
                break
    with np.errstate(all="ignore"):
        found = np.array([fit.deviance(row, data.y, data.weights, family) for row in predictors])
        found = np.minimum((found + np.square(slopes) @ prices) / data.null_deviance, 1.0)
    remote = np.flatnonzero(data.remoteness[picks].max(axis=1, initial=1) > 1)
    return BatchedFits(found, slopes, informations, np.union1d(moving, remote))


def superset_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray
) -> np.ndarray:
    """For any number of free variables, a loss that not even all of them together go below."""
    if space.ridge and len(included + free) > WIDEST_FIT:
        return np.zeros(len(counts))
    data = data_of(space)
    members = np.array(included + free, np.int64)
    work = newton_scratch(data, len(members))
    k = fits.pick(data, work, members, len(members))
    work.slopes[0] = data.null_predictor
    return np.full(len(counts), fits.bound(data, work, k, np.empty(0), True)[0])


def compile_kernels(space: Space) -> None:
    """Load the two fits, so that neither keeps a search waiting once it is told to stop."""
    loss(space, ())
    superset_bound(space, [], [0], np.zeros(1))
