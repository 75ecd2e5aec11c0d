"""Weighted means and deviations, and the columns without them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from toolkit.inputs.rows import Rows

_BLOCK = 2**19  # numbers of a tall table that are worked on at once


@dataclass(frozen=True, eq=False)
class Standardised:
    """Columns with their location and their units taken out.

    Attributes:
        unit: each column less its mean, times the roots of the weights, at length 1. The
            cross-products of complete columns are their correlations. A gap is 0.
        means: weighted, from the rows that have the column. All 0 if nothing is centred.
        deviations: standard deviations; or root mean squares, if nothing is centred.
        lengths: the roots of the weighted sums of squares, by which `unit` was divided.

    A column that does not vary has the deviation 0, and is 0 throughout `unit`.
    """

    unit: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    lengths: np.ndarray


def standardise(values: np.ndarray, rows: Rows, centre: bool = True) -> Standardised:
    """`values` holds the rows `rows.kept`. It may have gaps if `rows.gaps`."""
    high, low = np.fmax.reduce(values), np.fmin.reduce(values)
    varies = _varies(high, low, centre)
    present = ~np.isnan(values) | np.isnan(high) if rows.gaps else None
    totals = rows.count if present is None else rows.weights @ present
    unit = np.nan_to_num(values) if rows.gaps else values.copy()
    means = np.zeros(values.shape[1])
    for _ in range(2 if centre else 0):  # the second pass takes out the rounding of the first
        shift = rows.weights @ unit / totals
        unit -= shift if present is None else shift * present
        means += shift
    if rows.weighted:
        unit *= np.sqrt(rows.weights)[:, None]
    peaks = np.maximum(unit.max(axis=0), -unit.min(axis=0))  # so that tiny units can be squared
    unit /= np.where(varies, peaks, np.inf)
    lengths = np.sqrt(np.einsum("ij,ij->j", unit, unit))
    unit /= np.where(varies, lengths, 1)
    lengths *= peaks
    divisors = np.maximum(rows.divisor(present) if centre else totals, np.finfo(float).tiny)
    return Standardised(unit, means, lengths / np.sqrt(divisors), lengths)


def standardise_tall(parts: Sequence[np.ndarray], rows: Rows, centre: bool = True) -> Standardised:
    """As `standardise` for complete tables side by side, with no copy of more than a block of rows.

    `unit` is the triangular factor of what it would be, so it has the same cross-products.
    """
    high = np.concatenate([part.max(axis=0) for part in parts])
    low = np.concatenate([part.min(axis=0) for part in parts])
    step = max(_BLOCK // len(high), 2 * len(high))

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(rows.weights), step):
            block = slice(start, start + step)
            yield rows.weights[block], np.hstack([part[block] for part in parts])

    means = np.zeros(len(high))
    rounding = np.zeros(len(high))  # what the means are off by. Adding it to them could lose it
    if centre:
        means += sum(weights @ cells for weights, cells in blocks()) / rows.count
        rounding += sum(weights @ (cells - means) for weights, cells in blocks()) / rows.count
    varies = _varies(high, low, centre)
    peaks = np.maximum(high - means, means - low)  # so that tiny units can be squared
    divisors = np.where(varies, peaks, np.inf)
    unit = np.empty((0, len(high)))
    for weights, cells in blocks():
        cells = (cells - means - rounding) / divisors * np.sqrt(weights)[:, None]
        unit = np.asarray(np.linalg.qr(np.vstack([unit, cells]), mode="r"))
    lengths = np.linalg.norm(unit, axis=0)
    unit /= np.where(varies, lengths, 1)
    lengths *= peaks
    freedom = max(rows.divisor() if centre else rows.count, np.finfo(float).tiny)
    return Standardised(unit, means + rounding, lengths / np.sqrt(freedom), lengths)


def _varies(high: np.ndarray, low: np.ndarray, centre: bool) -> np.ndarray:
    """Variation in the last bits of the values is rounding. An empty column compares as False."""
    size = np.maximum(high, -low)
    return np.asarray(high - low > 1e-15 * size if centre else size > 0)
