"""Finding the models whose held-out outputs give the target away.

The mean of y without row i is (Σy − yᵢ) / (n − 1): a falling linear function of yᵢ. A model that
predicts little but its training mean therefore spells out y in its leave-one-out outputs. Least
squares reads it with a weight near −(n − 1), to no avail on new rows, and no cross-validation of
the blend can tell. Under weights w the same holds for wᵢ (yᵢ − ȳ) / (Σw − wᵢ), by which the output
falls short of the weighted mean ȳ.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from toolkit.blending.rows import TrainingRows
from toolkit.inputs import listing, warn

MOST_ROWS = 1_000  # that are looked at

# A suspect's standard deviation, over that of y. A pure leak has 1 / (n − 1).
LEAST_SPREAD = 0.02  # times 1 / n
MOST_SPREAD = 0.5
# How far its mean may lie from that of y.
MOST_OFFSET = 0.5  # in standard deviations of y
MOST_OWN_OFFSET = 0.125  # in its own, unless it is a median
MEDIAN_VALUES = 3  # the most distinct values that a left-out median takes

# How fast an output falls with y, in units of 1 / (n − 1).
SLOWEST_RATE, FASTEST_RATE = 0.4, 1.6  # of a left-out mean
FASTEST_MEDIAN_RATE = 10
STEEPEST_MEDIAN = 0.1  # the same limit as a plain slope, which binds below 100 rows
NO_PREDICTOR_RATE = 2  # beyond it by so many standard errors, a column is no prediction of y
STANDARD_ERRORS = 3

# A fall is clear if the correlation and its t statistic are below these.
CLEAR_CORRELATION = -0.5
CLEAR_T = -4
FEWEST_DEGREES = 5  # of freedom

DEPENDENT = 1e-8  # the share of a column's length below which it adds nothing to the others
MOST_CONTROLS = 50  # models that are regressed out: enough to account for what all of them know


def leaking_models(sample: TrainingRows, models: Sequence[Hashable]) -> list[int]:
    """The positions of such models, which a warning names. They may have had weights, or not."""
    n = len(sample)
    weights = sample.weights
    few = sample[:: n // MOST_ROWS + 1]
    mean = sample.y.mean()
    leaks = _leaks(few.outputs - mean, few.y - mean, n)
    if weights.min() < weights.max() < weights.sum():
        mean = np.average(sample.y, weights=weights)
        pulls = (n - 1) * few.weights / (weights.sum() - few.weights)
        leaks |= _leaks(few.outputs - mean, pulls * (few.y - mean), n)
    if leaks:
        warn(
            f"The outputs of {listing([models[j] for j in sorted(leaks)])} give y away, so each "
            "gets the weight 0. They follow the mean of the other rows' y, as leave-one-out "
            "outputs of a nearly constant model do. Make the outputs with 5 or 10 folds."
        )
    return sorted(leaks)


def _leaks(x: np.ndarray, y: np.ndarray, n: int) -> set[int]:
    """The leaking columns of x. Both x and y are measured from the mean of y over all n rows.

    A suspect varies little, and its mean is that of y. It leaks if, beside the models that vary
    more, its output falls clearly with y, and at about the rate 1 / (n − 1). A left-out median
    takes only two or three values, and leaks if these fall clearly with y at any slow rate.
    """
    if not (spread := y.std()):
        return set()
    y = (y - y.mean()) / spread
    levels, spreads = x.mean(axis=0), x.std(axis=0)  # NaN, and so no suspect, if it has a gap
    flat = (spreads > LEAST_SPREAD * spread / n) & (spreads < MOST_SPREAD * spread)
    flat &= abs(levels) < MOST_OFFSET * spread
    if not flat.any():
        return set()
    distinct = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
    medians = flat & (distinct <= MEDIAN_VALUES)
    suspects = medians | (flat & (abs(levels) < MOST_OWN_OFFSET * spreads))
    x = (x - levels) / spread
    # Columns that fall with y faster than a leak would are no pool of predictions of y.
    slopes = y @ x / len(y) + STANDARD_ERRORS * spreads / spread / len(y) ** 0.5
    if not suspects.any() or (slopes[~medians] < -NO_PREDICTOR_RATE / (n - 1)).any():
        return set()
    basis = np.empty((len(y), 0))
    leaks = set()
    order = np.argsort(-spreads, kind="stable")[: np.count_nonzero(np.isfinite(spreads))]
    for j in order:
        own, rest = (v - basis @ (basis.T @ v) for v in (x[:, j], y))
        freedom = len(y) - 2 - basis.shape[1]
        length = np.linalg.norm(own)
        if freedom < FEWEST_DEGREES or length <= DEPENDENT * np.linalg.norm(x[:, j]):
            continue
        if suspects[j] and _falls_clearly(own, rest, freedom):
            rate = -(n - 1) * (own @ rest) / (rest @ rest)
            slow = rate < min(FASTEST_MEDIAN_RATE, STEEPEST_MEDIAN * n)
            if SLOWEST_RATE < rate < FASTEST_RATE or (medians[j] and slow):
                leaks.add(int(j))
                continue
        if basis.shape[1] < MOST_CONTROLS:
            basis = np.column_stack([basis, own / length])
    return leaks


def _falls_clearly(a: np.ndarray, b: np.ndarray, freedom: int) -> bool:
    """Whether their correlation r, and t = r √(freedom / (1 − r²)), are clearly negative."""
    r = a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1)
    return bool(r < CLEAR_CORRELATION and r**2 * freedom > CLEAR_T**2 * (1 - r**2))


def without_leaks(sample: TrainingRows, leaks: list[int]) -> tuple[TrainingRows, list[int]]:
    """The rows, and the models to leave out. If none would be left, all become constants."""
    if len(leaks) < sample.outputs.shape[1]:
        return sample, leaks
    constants = np.broadcast_to(sample.outputs.mean(axis=0), sample.outputs.shape)
    return TrainingRows(constants, sample.y, sample.weights), []
