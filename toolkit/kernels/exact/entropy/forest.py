"""A bound on ln det that counts each variable's strongest correlation.

A determinant is the product of each member's variance given the members before it, and knowing
less can only raise a variance. So let each variable j have one *parent* among the variables before
it, with which it has the correlation r_j. These links make a forest, and

    ln det <= the sum of ln variance over the members, less the sum of the *tolls* -ln(1 - r_j^2)
              over the members whose parents are members too.

Charge each member ln t for a threshold t, and refund that for the m that a subset must have. The
number of members is then free, so one pass from the leaves to the roots finds the largest value.
Each of sixteen lanes does that for a threshold of its own. A pass back gives the *preference* of
each variable: the largest value with it, less the largest without it.

All this is in single precision, and serves only to lower Hadamard's bound, which is in double.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.entropy.covariances import (
    POSITIONS,
    SHRINKAGE,
    SINGLE_ROUNDING,
    ZEROS,
    Covariances,
    columns,
    doubt,
    strip_start,
    write_shrinkages,
)
from toolkit.kernels.runtime.elementary import logarithm
from toolkit.kernels.runtime.jit import inlined
from toolkit.kernels.runtime.simd import (
    LANES,
    SINGLES,
    Lanes,
    larger,
    largest,
    load,
    peek,
    poke,
    store,
    total,
    where_less,
)

LOWERINGS = np.array([0, 1.5, 3, 5, 7, 9, 11, 14, 17, 20, 24, 29, 35, 45, 60, 90]) / 100
"""How far the logarithm of each lane's threshold is below that of Hadamard's bound."""

LOGARITHM_ERROR = 2.0**-19
LARGEST_RATIO = 50.0  # of a variance to the threshold, or the reverse; a larger one is clipped
NEVER = 1e30  # a preference or a merit of minus this marks a variable that is not to be taken

# The rows of `Forest.notes`. A surplus is ln(variance / threshold). A root is its own parent.
LOWERED, SURPLUS, PARENT, TOLL, PREFERENCE, STAYS = NOTES = range(6)


class Forest(NamedTuple):
    """Both are float32."""

    notes: np.ndarray  # by variable; LOWERED, which holds LOWERINGS, is by lane
    gains: np.ndarray  # the lanes of each variable: its preference if only its descendants counted


@inlined
def lower(
    forest: Forest,
    covariances: Covariances,
    variances: np.ndarray,
    node: tuple[int, int, int],
    threshold: float,
    slack: float,
) -> tuple[float, int, float]:
    """Lower Hadamard's bound, which has that threshold and slack, and drop what cannot be taken.

    `node` is the level, the order of the root's matrix, and how many are still to add. Returns by
    how much the bound falls, the variable to split on, and by how much it falls without that one.
    The variable is -1 if no subset is within the slack.
    """
    d, f, adds = node
    write_shrinkages(covariances, variances, d)
    positive = _write_surpluses(forest, covariances, variances, d, threshold)
    _link(forest, covariances, d, f)
    saving, lane = _climb(forest, covariances, d, adds, positive)
    if saving > slack:
        return saving, -1, saving
    _prefer(forest, covariances, d, lane)
    chosen = _thin(forest, covariances, variances, d, slack - saving)
    return saving, chosen, saving + peek(forest.notes, PREFERENCE, max(chosen, 0))


@inlined
def _smaller(left: Lanes, right: Lanes) -> Lanes:
    return where_less(left, right, left, right)


@inlined
def _write_surpluses(
    forest: Forest, covariances: Covariances, variances: np.ndarray, d: int, threshold: float
) -> float:
    """Returns the sum of the positive ones."""
    notes, (start, end), reciprocal = forest.notes, columns(covariances, d), 1.0 / threshold
    for j in range(start, end, LANES):
        ratio = larger(load(variances, d, j) * reciprocal, 1.0 / LARGEST_RATIO)
        store(_smaller(ratio, LARGEST_RATIO), notes, SURPLUS, j)
    positive = load(covariances.notes, ZEROS, 0)
    for j in range(start, end, SINGLES):
        surplus = logarithm(load(notes, SURPLUS, j))
        positive += larger(surplus, 0.0)
        store(surplus, notes, SURPLUS, j)
    return total(positive)


@inlined
def _link(forest: Forest, covariances: Covariances, d: int, f: int) -> None:
    """Give each live variable the parent that it is most correlated with, and at most its toll."""
    live, shared, (start, end) = covariances.live, covariances.notes, columns(covariances, d)
    count, margin = peek(live, d, 0), doubt(d)
    for column in range(start, end, SINGLES):
        positions, strongest = load(shared, POSITIONS, column), load(shared, ZEROS, 0)
        parents, strip = positions, strip_start(d, f, column)
        for k in range(1, count + 1):
            i = peek(live, d, k)
            if i >= column + SINGLES:
                break
            covariance = load(covariances.triangles, strip + i * SINGLES)
            position = peek(shared, POSITIONS, i)
            weight = where_less(position, positions, peek(shared, SHRINKAGE, i), 0.0)
            explained = (covariance * covariance - margin) * weight
            parents = where_less(strongest, explained, position, parents)
            strongest = larger(explained, strongest)
        square = strongest * load(shared, SHRINKAGE, column)
        # These are the first terms of the series of -ln(1 - square).
        toll = square * (1.0 + square * (1 / 2 + square * (1 / 3 + square * (1 / 4))))
        store(toll, forest.notes, TOLL, column)
        store(parents, forest.notes, PARENT, column)


@inlined
def _climb(
    forest: Forest, covariances: Covariances, d: int, adds: int, positive: float
) -> tuple[float, int]:
    """The pass to the roots. Returns how far the best lane is below Hadamard's bound, and which."""
    live, shared, (notes, gains) = covariances.live, covariances.notes, forest
    count, lowered, best = peek(live, d, 0), load(notes, LOWERED, 0), load(shared, ZEROS, 0)
    for k in range(1, count + 1):
        j = peek(live, d, k)
        store(lowered + peek(notes, SURPLUS, j), gains, j * SINGLES)
    for k in range(count, 0, -1):
        j = peek(live, d, k)
        gain, parent = larger(load(gains, j * SINGLES), 0.0), int(peek(notes, PARENT, j)) * SINGLES
        best += gain
        store(load(gains, parent) - _smaller(gain, peek(notes, TOLL, j)), gains, parent)
    magnitude = best + (positive + 8.0 + adds)  # no number in either pass is larger
    margin = float(count) * (2 * LOGARITHM_ERROR + 12 * SINGLE_ROUNDING * magnitude)
    savings = lowered * float(adds) + positive - best - margin
    saving = largest(savings)
    return saving, int(largest(where_less(savings, saving, 0.0, load(shared, POSITIONS, 0))))


@inlined
def _prefer(forest: Forest, covariances: Covariances, d: int, lane: int) -> None:
    """The pass back: write the preferences in that lane."""
    live, notes, zero = covariances.live, forest.notes, np.float32(0)
    start, end = columns(covariances, d)
    for j in range(start, end, SINGLES):
        store(load(covariances.notes, ZEROS, 0) - NEVER, notes, PREFERENCE, j)
    for k in range(1, peek(live, d, 0) + 1):
        j = peek(live, d, k)
        gain, toll = peek(forest.gains, j * SINGLES + lane), peek(notes, TOLL, j)
        # The parent's preference as it would be without this variable and its descendants.
        above = peek(notes, PREFERENCE, int(peek(notes, PARENT, j))) + min(max(gain, zero), toll)
        poke(gain - min(max(above, zero), toll), notes, PREFERENCE, j)


@inlined
def _thin(
    forest: Forest, covariances: Covariances, variances: np.ndarray, d: int, slack: float
) -> int:
    """Drop the variables that cost more than the slack to take.

    Returns the one to split on, which is both large and preferred, or -1 if none is left.
    """
    live, shared, notes = covariances.live, covariances.notes, forest.notes
    (start, end), least = columns(covariances, d), -min(slack, NEVER / 2)
    chosen = load(shared, ZEROS, 0) - 1.0
    best, kept = chosen * NEVER, 0
    for column in range(start, end, SINGLES):
        preference = load(notes, PREFERENCE, column)
        free = where_less(0.0, load(shared, SHRINKAGE, column), 1.0, 0.0)
        stays = where_less(preference, least, 0.0, free)
        merit = where_less(0.0, stays, preference + load(notes, SURPLUS, column), -NEVER)
        chosen = where_less(best, merit, load(shared, POSITIONS, column), chosen)
        best = larger(merit, best)
        store(stays, notes, STAYS, column)
    for k in range(1, peek(live, d, 0) + 1):
        j = peek(live, d, k)
        poke(peek(variances, d, j) * peek(notes, STAYS, j), variances, d, j)
        poke(j, live, d, kept + 1)
        kept += int(peek(notes, STAYS, j))
    poke(kept, live, d, 0)
    return int(largest(where_less(best, largest(best), -1.0, chosen)))
