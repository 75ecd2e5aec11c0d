"""The price of each decision: how far it would raise a node's lower bound on the loss.

Let the node's eigenvalues be x_i, with m variables to add. All but the m largest are lost, so for
any threshold tau and any *minorant* psi(x) <= min(x, tau),

    loss >= loss of the superset + sum psi(x_i) - m tau.

With psi = min(x, tau) and tau the m-th eigenvalue this is Ky Fan's bound. Ours are weighted sums of
log |x - mu| and arg(x - mu) over the poles mu, so a decision changes sum psi(x_i) by the same
weighted sum of the logarithm of its pivot. A node carries this bound for eight thresholds, one in
each lane, and the largest counts.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.spectral.elimination import (
    BETWEEN,
    ENTRY,
    RECORD,
    SCALES,
    entry,
    put,
    times,
)
from toolkit.kernels.runtime.elementary import argument, logarithm
from toolkit.kernels.runtime.jit import inlined, routine
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    Lanes,
    absolute,
    first,
    larger,
    load,
    peek,
    poke,
    root,
    store,
    total,
    transpose,
)

POLES = LANES - 1  # the last lane follows the superset
# The two sides of a decision on a variable.
INCLUDE = 0
EXCLUDE = 1


class Pricing(NamedTuple):
    """A *decision* is a free variable and a side. Of f, the j-th has number side * f + j."""

    # Float32, threshold x 16: the weights of log |p / p_0|^2 and then of arg p, for each pole's
    # pivot p. The last is that of the superset's lane, whose tangent Im p / Re p is taken.
    weights: np.ndarray
    constants: np.ndarray  # float32, side x threshold: what every decision adds, less its margin
    error_weights: np.ndarray  # by lane: the margin for a pivot p of error scale r, over r^2 / |p|
    pivots: np.ndarray  # float32 scratch, 1 x entries: a pivot for each decision
    starts: np.ndarray  # 0, 16, 32 and so on
    features: np.ndarray  # float32 scratch: 16 pivots, transposed
    rises: np.ndarray  # float32, threshold x decision: the result. One more row has the prices


@inlined
def _second_pivot(records: np.ndarray, node: int, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """The pivot of a pair's second row after a step on its first, and the multiplier's size."""
    a, b = entry(records, node, at)
    x, y = entry(records, node, at + BETWEEN)
    inverse = 1.0 / (a * a + b * b)
    c, d = times(x, y, a * inverse, -1.0 * b * inverse)
    z, w = entry(records, node, at + ENTRY)
    return z - c * x + d * y, w - c * y - d * x, absolute(c) + absolute(d)


@inlined
def add_logarithms(pricing: Pricing, start: int) -> None:
    """Add the weighted logarithms of 16 pivots to the rises of 16 decisions."""
    features = pricing.features
    transpose(pricing.pivots[0], pricing.starts, start * ENTRY, features)
    x, y = load(features, 0), load(features, LANES * SINGLES)
    unit = 1.0 / (x * x + y * y)
    store(argument(x, y), features, LANES * SINGLES)
    for pole in range(1, POLES):
        x, y = load(features, pole * SINGLES), load(features, (LANES + pole) * SINGLES)
        store(logarithm((x * x + y * y) * unit), features, pole * SINGLES)
        store(argument(x, y), features, (LANES + pole) * SINGLES)
    superset = load(features, (ENTRY - 1) * SINGLES) / load(features, POLES * SINGLES)
    superset *= peek(pricing.weights, 0, ENTRY - 1)
    for k in range(LANES):
        x = load(pricing.rises, k, start) + superset
        y = peek(pricing.weights, k, LANES) * load(features, LANES * SINGLES)
        for pole in range(1, POLES):
            x += peek(pricing.weights, k, pole) * load(features, pole * SINGLES)
            y += peek(pricing.weights, k, LANES + pole) * load(features, (LANES + pole) * SINGLES)
        store(x + y, pricing.rises, k, start)


@routine
def price(
    pricing: Pricing,
    records: np.ndarray,
    node: int,
    pairs: np.ndarray,
    f: int,
    paired: bool,
    excesses: np.ndarray,
) -> None:
    """Fill `rises`. Its last row gets each half's largest bound, in terms of `excesses[node]`."""
    rises, constants = pricing.rises, pricing.constants
    for start in range(0, 2 * f, SINGLES):
        zero = 0.0 * load(pricing.weights, 0, 0)
        for k in range(LANES):
            constant = first(
                f - start, zero + peek(constants, INCLUDE, k), peek(constants, EXCLUDE, k)
            )
            store(constant, rises, k, start)
    for second in range(2 if paired else 1):
        for side in range(2):
            for j in range(f):
                at = pairs[2 * j + side] * RECORD if paired else pairs[j] * RECORD + side * ENTRY
                if second:
                    x, y, _ = _second_pivot(records, node, at)
                else:
                    x, y = entry(records, node, at)
                put(x, y, pricing.pivots, 0, (side * f + j) * ENTRY)
        for start in range(0, 2 * f, SINGLES):
            add_logarithms(pricing, start)
    for start in range(0, 2 * f, SINGLES):
        best = load(rises, 0, start) + peek(excesses, node, 0)
        for k in range(1, LANES):
            best = larger(best, load(rises, k, start) + peek(excesses, node, k))
        store(best, rises, LANES, start)


@routine
def margin_of(
    pricing: Pricing, records: np.ndarray, node: int, place: int, side: int, paired: bool
) -> float:
    """The most by which rounding in the elimination can have raised a decision's price."""
    at = (2 * place + side if paired else place) * RECORD
    half = 0 if paired else side
    x, y = entry(records, node, at + half * ENTRY)
    scale = load(records, node, at + SCALES + half * LANES)
    size = larger(absolute(x), absolute(y))
    relative = scale * scale / size
    if paired:
        x, y, multiplier = _second_pivot(records, node, at)
        scale = load(records, node, at + SCALES + LANES) + multiplier * (scale + root(2.0 * size))
        relative += scale * scale / larger(absolute(x), absolute(y))
    return total(load(pricing.error_weights, 0) * relative)


@inlined
def pay(
    pricing: Pricing, decision: int, margin: float, excesses: np.ndarray, parent: int, child: int
) -> float:
    """Give one half of a node its bounds, and return the largest."""
    best = -np.inf
    for k in range(LANES):
        excess = peek(excesses, parent, k) + peek(pricing.rises, k, decision) - margin
        poke(excess, excesses, child, k)
        best = max(best, excess)
    return best
