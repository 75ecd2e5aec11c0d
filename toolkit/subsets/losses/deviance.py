"""The deviance as a loss: its data for the kernels, a subset's loss, and a family's bound."""

from collections.abc import Sequence

import numpy as np

from toolkit.kernels.exact.likelihood import fits
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.likelihood.newton import NewtonScratch
from toolkit.kernels.runtime.arrays import aligned
from toolkit.kernels.space import Space


def data_of(space: Space) -> ModelData:
    """Arrays that came from another process may be read-only, which would be compiled for anew."""
    assert space.data is not None
    parts = (np.require(a, requirements="W") if np.ndim(a) else a for a in space.data)
    return ModelData._make(parts)


def newton_scratch(data: ModelData, width: int) -> NewtonScratch:
    k, n = width + 1, data.columns.shape[1]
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


def superset_bound(
    space: Space, included: list[int], free: list[int], counts: np.ndarray
) -> np.ndarray:
    """For any number of free variables, a loss that not even all of them together go below."""
    data, members = data_of(space), np.array(included + free, np.int64)
    work = newton_scratch(data, len(members))
    k = fits.pick(data, work, members, len(members))
    work.slopes[0] = data.null_predictor
    return np.full(len(counts), fits.bound(data, work, k, np.empty(0), True)[0])


def compile_kernels(space: Space) -> None:
    """Load the two fits, so that neither keeps a search waiting once it is told to stop."""
    loss(space, ())
    superset_bound(space, [], [0], np.zeros(1))
