"""The bounds of both halves of each variable, in float32, as in `exact/spectral/prices.py`.

Every bound has its margin taken off already. docs/accuracy.md lists what the margin covers.
"""

import math

import numpy as np

from toolkit.kernels.cuda.elimination import Elimination, entry, record_at, scale_at
from toolkit.kernels.cuda.layout import (
    ANGLES,
    BETWEEN,
    CONSTANTS,
    ENTRY,
    EXCLUDE,
    FEATURES,
    INCLUDE,
    LANES,
    LOG_ERRORS,
    MARGIN,
    MARGINS,
    PIVOT_ERRORS,
    SUM_ERROR,
    SUPERSET,
    WEIGHTS,
)
from toolkit.kernels.cuda.runtime import device, single, unsigned

ZERO, ONE, TWO, INFINITY = single(0), single(1), single(2), single(np.inf)
SMALLEST, LARGEST = single(1e-15), single(1e15)  # pivots whose squares float32 holds in full
LEAST_RISE, MOST_RISE = single(1e-3), single(1e3)

# A *vote* is one integer, so that an atomic maximum picks the variable to decide. From the top it
# holds one of these kinds, a merit, and the variable. The later kinds go first.
TOO_IMPRECISE, FORK, ONLY_OUT, ONLY_IN, NEITHER = range(5)
KIND_SHIFT, MERIT_SHIFT, VARIABLE_MASK = 28, 7, 127
MERIT_STEPS, MERIT_OFFSET = single(2**15), single(32)  # for a logarithm between -32 and 32


@device
def _features(
    numbers: np.ndarray, lane: int, real: float, imaginary: float, scale: float
) -> tuple[float, float, float]:
    """A pivot's log |p|^2, angle and margin. The superset's lane has a tangent for an angle."""
    x, y = single(real), single(imaginary)
    size = max(abs(x), abs(y))
    in_range = SMALLEST < size < LARGEST and x == x and y == y
    if not (in_range and (lane != SUPERSET or abs(x) == size)):
        return ZERO, ZERO, INFINITY
    margin = numbers[unsigned(PIVOT_ERRORS + lane)] * (scale * scale / size)
    if lane == SUPERSET:
        # Its weight is positive at every threshold, so it can simply be rounded down.
        tangent = y / x
        return ZERO, tangent - SUM_ERROR * abs(tangent), margin
    logarithm, angle = single(math.log(x * x + y * y)), single(math.atan2(abs(y), x))
    return logarithm, angle, margin + numbers[unsigned(LOG_ERRORS + lane)] * abs(logarithm)


@device
def _store(features: np.ndarray, decision: int, lane: int, values: tuple[float, ...]) -> None:
    at = unsigned(decision * FEATURES + lane)
    features[at], features[at + ANGLES], features[at + MARGINS] = values


@device
def describe(
    work: Elimination, numbers: np.ndarray, features: np.ndarray, level: int, pair: int, lane: int
) -> None:
    """Write one lane's features of a pair: of its two decisions, or of its one of two steps."""
    at = record_at(work, level, pair, lane)
    a, b = entry(work.records, at)
    z, w = entry(work.records, at + ENTRY)
    first_scale = work.scales[scale_at(work, level, 2 * pair, lane)]
    second_scale = work.scales[scale_at(work, level, 2 * pair + 1, lane)]
    if work.steps == 2:  # the second pivot is what a step on the first leaves of it
        x, y = entry(work.records, at + BETWEEN)
        inverse = 1.0 / (a * a + b * b)
        c, d = (x * a + y * b) * inverse, (y * a - x * b) * inverse
        z, w = z - c * x + d * y, w - c * y - d * x
        passed_on = first_scale + single(math.sqrt(TWO * max(abs(single(a)), abs(single(b)))))
        second_scale += (abs(single(c)) + abs(single(d))) * passed_on
    first = _features(numbers, lane, a, b, first_scale)
    second = _features(numbers, lane, z, w, second_scale)
    if work.steps == 2:
        both = first[0] + second[0], first[1] + second[1], first[2] + second[2]
        _store(features, pair, lane, both)
    else:
        _store(features, 2 * pair + INCLUDE, lane, first)
        _store(features, 2 * pair + EXCLUDE, lane, second)


@device
def margin_of(features: np.ndarray, decision: int) -> float:
    at, margin = unsigned(decision * FEATURES + MARGINS), ZERO
    for lane in range(LANES):
        margin += features[at + lane]
    return margin


@device
def excess_after(
    numbers: np.ndarray, features: np.ndarray, decision: int, threshold: int, excess: float
) -> float:
    """One threshold's excess after a decision. The decision's margin is still to be taken off."""
    at, weights = unsigned(decision * FEATURES), unsigned(WEIGHTS + threshold * ENTRY)
    rise = numbers[unsigned(CONSTANTS + (decision & 1) * LANES + threshold)]
    for i in range(ENTRY):
        rise += numbers[weights + i] * features[at + i]
    return excess + rise - SUM_ERROR * abs(excess)


@device
def best_threshold(excesses: np.ndarray, at: int) -> tuple[int, float]:
    """The lane of a node's largest excess, and that excess."""
    best, bound = 0, excesses[unsigned(at)]
    for threshold in range(1, LANES):
        if excesses[unsigned(at + threshold)] > bound:
            best, bound = threshold, excesses[unsigned(at + threshold)]
    return best, bound


@device
def bound_after(
    numbers: np.ndarray, features: np.ndarray, decision: int, excesses: np.ndarray, at: int
) -> tuple[float, float]:
    """A half's largest excess, and the sum of its margins."""
    margin, bound = margin_of(features, decision), -INFINITY
    for threshold in range(LANES):
        excess = excesses[unsigned(at + threshold)]
        bound = max(bound, excess_after(numbers, features, decision, threshold, excess))
    return bound - margin, excesses[unsigned(at + MARGIN)] + margin


@device
def vote(variable: int, kind: int, inside: float, outside: float) -> int:
    """From how far each half raises the bound.

    A fork is best where the product is largest, and a forced decision where it costs most.
    """
    inside = ONE if kind == ONLY_OUT else min(inside, MOST_RISE)
    outside = ONE if kind == ONLY_IN else min(outside, MOST_RISE)
    inside = inside if inside > LEAST_RISE else LEAST_RISE
    outside = outside if outside > LEAST_RISE else LEAST_RISE
    merit = int((single(math.log(inside * outside)) + MERIT_OFFSET) * MERIT_STEPS)
    return kind << KIND_SHIFT | merit << MERIT_SHIFT | variable
