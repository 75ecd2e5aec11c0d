"""The arrays of the kernel, and the margins that they start with."""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.entropy import covariances, forest
from toolkit.kernels.exact.entropy.cholesky import ROUNDING, TILE
from toolkit.kernels.exact.entropy.hadamard import Levels
from toolkit.kernels.exact.entropy.linx import Linx
from toolkit.kernels.exact.entropy.prices import Prices
from toolkit.kernels.exact.entropy.sides import Sides
from toolkit.kernels.exact.entropy.tree import Memory, Survivors
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES, SINGLES
from toolkit.kernels.space import Space

SURVIVORS = 32
"""How many subsets a search under Hadamard's bound may meet before it gives up."""

LARGEST_LOGARITHM = 512
"""No logarithm in a bound is larger than this, under `slices.LEAST_WEIGHT`."""


class Arrays(NamedTuple):
    """In the order of the arguments of `tree.search`."""

    sides: Sides
    levels: Levels
    linx: Linx
    prices: Prices
    memory: Memory
    survivors: Survivors


def raised(space: Space) -> float:
    """What on the diagonal outweighs the rounding of the correlations and of their elimination."""
    p, r = space.variables.shape
    return ROUNDING * p * (p + r)


def margin(space: Space) -> float:
    """What covers the rounding of a sum of logarithms."""
    return ROUNDING * LARGEST_LOGARITHM * len(space.variables) ** 2


def arrays_of(space: Space, size: int, depth: int) -> Arrays:
    """For subsets of that size, on a stack of `depth` rows."""
    p = len(space.variables)
    height, width = p + TILE, row_length(p + 2 * LANES, LANES)
    correlations = space.variables @ space.variables.T + raised(space) * np.eye(p)
    rows, positions = aligned(height, 3 * width), aligned(width)
    positions[:] = np.arange(width)
    return Arrays(
        Sides(
            correlations,
            raised(space),
            np.log(space.weights),
            aligned(height, width),
            aligned(width),
            aligned(2, height, width),
            rows,
            aligned(width),
        ),
        Levels(
            np.zeros(p, np.int64),
            aligned(height, width),
            aligned(height, width),
            aligned(height, width),
            np.zeros(p, np.int64),
            np.zeros((height, 3)),
            positions,
            aligned(LANES),
            *_for_links(min(p, covariances.WIDEST)),
        ),
        Linx(np.ones((3, p)), rows, aligned(height, width), aligned(2 * width), *aligned(2, width)),
        Prices(np.zeros(p), np.zeros(p, np.int64), np.zeros(p, np.int64)),
        Memory(np.ones((depth, 3, p)), np.full(depth, np.inf), np.zeros(depth, bool)),
        Survivors(np.zeros((SURVIVORS, size), np.int64), np.zeros(SURVIVORS)),
    )


def _for_links(f: int) -> tuple[covariances.Covariances, forest.Forest]:
    """For matrices of up to that order."""
    width = row_length(f + SINGLES, SINGLES)
    shared = aligned(len(covariances.NOTES), width, dtype=np.float32)
    shared[covariances.POSITIONS] = np.arange(width)
    triangles = aligned(covariances.strip_start(f + 1, f, 0), dtype=np.float32, zeroed=False)
    notes = aligned(len(forest.NOTES), width, dtype=np.float32)
    notes[forest.LOWERED, :SINGLES] = forest.LOWERINGS
    return (
        covariances.Covariances(triangles, aligned(width), np.zeros((f + 1, f + 1), int), shared),
        forest.Forest(notes, aligned(f * SINGLES, dtype=np.float32)),
    )
