"""The scratch space of the two likelihood kernels, and the call that works on a slice."""

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.exact.incumbents import Incumbents
from toolkit.kernels.exact.likelihood import deviance as deviance_kernel
from toolkit.kernels.exact.likelihood import least_squares
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.eliminations import ROUNDING, Eliminations
from toolkit.kernels.exact.likelihood.penalty import NO_PENALTY, Penalty
from toolkit.kernels.runtime.arrays import aligned
from toolkit.kernels.runtime.simd import LANES
from toolkit.kernels.space import DEVIANCE, Space
from toolkit.subsets.exact import scratch
from toolkit.subsets.losses import deviance
from toolkit.subsets.problem.constraints import copy_of


def search(
    space: Space,
    incumbents: Incumbents,
    penalty: Penalty | None,
    rules: Rules | None,
    stack: np.ndarray,
    bounded: bool,
    budget: np.ndarray,
) -> int:
    """Work on the stack in place, and return the number of nodes visited."""
    variables, targets, weights = (np.require(a, requirements="W") for a in space[:3])
    vectors = Space(variables, targets, weights, space.form, space.power)
    rules = None if rules is None else copy_of(rules)
    penalty = penalty or NO_PENALTY
    penalty = penalty._replace(charges=np.require(penalty.charges, requirements="W"))
    # A cutoff below the floor marks a width that the penalty has ruled out.
    incumbents.limits[
        incumbents.first + np.flatnonzero(incumbents.losses[:, 0] < penalty.floor)
    ] = -1
    if space.form != DEVIANCE:
        squares = _squares_scratch(vectors, len(stack))
        return least_squares.search(vectors, incumbents, penalty, rules, stack, squares, budget)
    data = deviance.data_of(space)
    work = _deviance_scratch(vectors, data, len(stack))
    return deviance_kernel.search(
        vectors, data, incumbents, penalty, rules, stack, work, bounded, budget
    )


def _eliminations(p: int, count: int, pitch: int) -> Eliminations:
    factor, diagonals, products = aligned(3, count, pitch)
    return Eliminations(aligned(p, pitch), factor, diagonals, products, np.zeros(count))


def _squares_scratch(space: Space, depth: int) -> least_squares.SquaresScratch:
    p, r = space.variables.shape
    target = space.targets[0]
    pitch = -(-p // LANES) * LANES
    forward = _eliminations(p, depth, pitch)
    backward = _eliminations(p, p + 1, pitch)
    # Lowering the diagonal by this much outweighs the rounding of any `depth` variables.
    shift = ROUNDING * (depth + r) * (depth + 1)
    forward.matrix[:, :p] = space.variables @ space.variables.T
    forward.diagonals[0, :p] = 1 - shift
    forward.products[0, :p] = space.variables @ target
    forward.losses[0] = target @ target - shift
    levels, known = np.zeros((2, depth), np.int64)
    qr = scratch.qr(space, p)
    free = aligned(depth, pitch)
    changes = aligned(2, pitch)
    return least_squares.SquaresScratch(qr, forward, backward, levels, known, free, changes)


def _deviance_scratch(space: Space, data: ModelData, depth: int) -> deviance_kernel.DevianceScratch:
    k, n = data.columns.shape
    small, large = np.zeros((2, depth, k))
    small[:, -1] = large[:, -1] = data.null_predictor
    return deviance_kernel.DevianceScratch(
        qr=scratch.qr(space, depth),
        newton=deviance.newton_scratch(data, k - 1),
        basis=aligned(depth, n),
        small=small,
        large=large,
        fitted=np.zeros(k),
        places=np.zeros(k, np.int64),
        inverse=aligned(k, -(-k // LANES) * LANES),
    )
