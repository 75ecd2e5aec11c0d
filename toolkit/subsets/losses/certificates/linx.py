"""The linx bound on DET, from a dual certificate.

Let G be the covariances of the free variables given the included, with columns g_j. For any W,

    ln det G_SS <= -ln |det W| + the sum over S of ln |W g_j| + the sum over the rest of ln |W e_j|.

So the iteration that looks for a good W may stop at any step, and each W bounds every size.
`kernels/exact/entropy/linx.py` explains both. This is the same in NumPy, so it needs no compiler.
"""

from collections.abc import Iterator
from itertools import islice
from time import perf_counter

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import expit

from toolkit.kernels.space import Space
from toolkit.subsets.losses.certificates.rounding import LARGE, ROUNDING

STEPS = 120  # for one size, and at least FEWEST_STEPS for each of many
FEWEST_STEPS = 15
MAX_WORK = 4e8
"""Steps of the iteration, times the cubed number of variables: 0.1 s or so."""

STRIDE = 5.0  # of the shares' logits, for a unit of price
LONGEST_STEP = 4.0
LARGEST_LOGIT = 9.0


def linx_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray, deadline: float
) -> np.ndarray:
    """0 where the variables are too many. They may be dependent.

    The raised diagonal outweighs the rounding of the correlations and of their elimination, since
    it can only raise a determinant.
    """
    d, f = len(included), len(free)
    losses = np.zeros(len(counts))
    inner = [i for i in np.argsort(counts) if 0 < counts[i] < f]
    if not inner or d + f > LARGE or space.weights.min() <= 0:
        return losses
    rows, logs = space.variables[included + free], np.log(space.weights[included + free])
    raised = ROUNDING * len(rows) * sum(rows.shape)
    factor = np.linalg.cholesky(rows @ rows.T + raised * np.eye(d + f))
    pivots = 2 * np.log(factor.diagonal()[:d])
    base = pivots.sum() + logs[:d].sum()
    residuals = factor[d:, d:] @ factor[d:, d:].T
    affordable = max(int(MAX_WORK / f**3), FEWEST_STEPS)
    groups = np.array_split(inner, min(affordable // FEWEST_STEPS, len(inner)))
    steps = min(max(STEPS // len(groups), FEWEST_STEPS), affordable // len(groups))
    point = np.zeros(f), np.ones(f), np.ones(f)
    for places in groups:  # neighbouring sizes share their W, if there are too many
        count = counts[places[len(places) // 2]]
        for constant, prices in islice(_prices(residuals, logs[d:], count, point, deadline), steps):
            dearest = np.append(0, np.cumsum(np.sort(prices)[::-1]))[counts]
            summed = np.abs(np.concatenate([pivots, logs, prices, [constant]])).sum()
            bounds = -(base + constant + dearest) - ROUNDING * (d + f) * summed
            losses = np.maximum(losses, bounds)
    return losses


def _prices(
    matrix: np.ndarray,
    logs: np.ndarray,
    count: int,
    point: tuple[np.ndarray, np.ndarray, np.ndarray],
    deadline: float,
) -> Iterator[tuple[float, np.ndarray]]:
    """Ever better W for keeping `count`: the bound of the empty set, and what each variable adds.

    It moves the `point`: the logits of the shares, and the squared lengths of W g_j and of W e_j.
    """
    logits, keeping, dropping = point
    f = len(matrix)
    columns = np.asfortranarray(np.hstack([matrix, np.eye(f)]))
    while perf_counter() < deadline:
        for _ in range(4):  # Newton's method, for shares that add up to the count
            shares = expit(logits)
            logits -= np.clip((shares.sum() - count) / (shares @ (1 - shares) + 1e-9), -1.5, 1.5)
        shares = expit(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT, out=logits))
        scaled = matrix * np.sqrt(shares / keeping)
        scatter = scaled @ scaled.T + np.diag((1 - shares) / dropping)
        factor, failed = lapack.dpotrf(scatter, lower=True)
        if failed:
            return
        whitened = solve_triangular(factor, columns, lower=True, check_finite=False)
        squares = np.einsum("ij,ij->j", whitened, whitened)
        error = ROUNDING * (f + 2) * np.sqrt(scatter.diagonal() * squares[f:]).sum()
        if not (error < 0.5 and 0 < squares.min() <= squares.max() < np.inf):
            return
        keeping[:], dropping[:] = squares[:f], squares[f:]
        prices = np.log(keeping / dropping) / 2 + logs
        terms = np.log(factor.diagonal()) + np.log(dropping) / 2
        yield terms.sum() + f * (error + ROUNDING * np.abs(terms).sum()), prices
        middle = np.sort(prices)[f - count - 1 : f - count + 1].mean()
        logits += np.clip(STRIDE * (prices - middle), -LONGEST_STEP, LONGEST_STEP)
