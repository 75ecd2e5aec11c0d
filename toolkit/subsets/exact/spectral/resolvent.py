"""A node's resolvent, its first bounds and its margins: all that a kernel starts from.

`kernels/exact/spectral` says how they are used, and docs/accuracy.md derives the margins. Losses
are in units of the central threshold, and count from the loss of the node's superset.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.spectral.elimination import ENTRY
from toolkit.kernels.exact.spectral.prices import EXCLUDE, INCLUDE, POLES
from toolkit.kernels.runtime.simd import LANES
from toolkit.subsets.exact.spectral.minorants import Family, families
from toolkit.subsets.exact.spectral.spectrum import Spectrum

ROUNDING = 4 * 2.0**-52  # of one complex multiplication and addition, with room to spare
LOG_ERROR = 2.0**-17  # of one logarithm or angle in single precision, and of its part in a sum
SINGLE_ERROR = 2.0**-20  # relative, of a few operations in single precision
COMPLEX_STEP = 2.0**-40  # h, times the largest eigenvalue: terms in h^2 are then below rounding
SPREADS = (
    8,
    3,
    1.8,
    1.25,
)  # of the six eigenvalues around the cut, between one family and the next
SHARES = (0.3, 0.55)  # above these, the widest family is not used, and then not the next
CENTRING = 0.4  # thresholds rise down the tree, so the central one starts this far toward the last


class Resolvent(NamedTuple):
    """H has n rows. Row (2 j + side) * steps + k is step k of that decision on free variable j."""

    unit: float  # the central threshold, as a loss
    steps: int  # for one decision
    rows: np.ndarray  # n x f: Z'
    inverses: np.ndarray  # f x ENTRY: 1 / (x - mu), for each eigenvalue and pole
    gram: np.ndarray | None  # n x n, to be added at every pole
    superset: np.ndarray  # n x n, complex: the last lane
    scales: np.ndarray  # n x LANES: each row's first error scale
    weights: np.ndarray  # these three as in `Pricing`
    constants: np.ndarray
    error_weights: np.ndarray
    excesses: np.ndarray  # by threshold: the node's own lower bounds, less `margin`
    margin: float  # for the rounding of the set-up

    def write(self, out: np.ndarray) -> None:
        """Write H to an array of n x n entries."""
        n, f = self.rows.shape
        right = self.rows.T[:, :, None] * self.inverses[:, None, :]
        entries = np.matmul(self.rows, right.reshape(f, -1), out=out).reshape(n, n, ENTRY)
        if self.gram is not None:
            entries[1::2, 1::2, :LANES] += self.gram[1::2, 1::2, None]
        entries[:, :, POLES], entries[:, :, -1] = self.superset.real, self.superset.imag


def resolvent_of(spectrum: Spectrum, adds: int, limit: float, shift: int = 0) -> Resolvent | None:
    """For 0 < adds < f. None if too few eigenvalues are positive for the bound to say anything.

    Each unit of `shift` raises the thresholds so far that the central one is where the last was.
    """
    unit, family = _thresholds(spectrum, adds, limit)
    unit *= family.thresholds[-1] ** shift
    if not unit > 1e-12 * spectrum.values[0]:
        return None
    values, f = spectrum.values / unit, len(spectrum.values)
    inverses = np.zeros((f, LANES), complex)
    inverses[:, :POLES] = 1 / (values[:, None] - family.poles)
    step = COMPLEX_STEP / values[0]
    rows, gram, superset = _matrices(spectrum, unit, step)
    steps = len(rows) // (2 * f)

    # Scaling a row changes no price, and keeps its pivots in the range of single precision.
    squares = np.square(rows) @ np.abs(inverses)
    if gram is not None:
        squares[1::2] += 1
    scale = 1 / np.sqrt(squares.max(axis=1))
    scales = np.sqrt(squares) * scale[:, None]
    scales[:, POLES] = 1.0
    if gram is not None:
        gram *= scale * scale[:, None]

    weights = np.zeros((LANES, ENTRY))
    weights[:, :POLES], weights[:, LANES:-1] = family.moduli, family.arguments
    weights[:, -1] = 1 / step
    tangent = spectrum.tangent / unit * (family.thresholds > 0)
    constants = np.array([family.thresholds - family.constants, tangent - family.constants])
    if spectrum.multiples is not None and spectrum.multiples[EXCLUDE] < 0:
        constants[EXCLUDE] -= np.pi * family.arguments.sum(axis=1)  # that pivot has the other sign
    excesses = family(values).sum(axis=0) - adds * family.thresholds - (f - adds) * tangent

    # The margins. `reach` bounds the superset's loss in every step that is taken.
    duals, goal = spectrum.duals, max((limit - spectrum.superset_loss) / unit, 0)
    reach = max(((duals @ spectrum.linear) * duals).sum(axis=1).max() / unit, goal)
    rounding, angle = ROUNDING * f * (1 + steps), ROUNDING * f * f * np.sqrt(spectrum.inflation)
    skew = steps * reach * angle
    typical = np.clip(2e-3 / skew, 10, 1e4)  # any such g gives 2 sqrt(G) <= G / g + g
    margin = ROUNDING * f * f * values[0] + skew * typical
    if gram is not None:
        margin += angle * np.vdot(spectrum.scatter, spectrum.scatter) / unit
    error_weights = np.zeros(LANES)
    sizes = 2 * np.abs(family.moduli) + np.abs(family.arguments)
    sizes[:, 0] += 2 * np.abs(family.moduli.sum(axis=1))
    error_weights[:POLES] = rounding * np.maximum(sizes.max(axis=0), 1)
    error_weights[POLES] = rounding * max(16 * steps * reach, 1) + skew / typical
    constants -= steps * (
        LOG_ERROR * np.abs(weights[:, :-1]).sum(axis=1) + SINGLE_ERROR * (reach + 4)
    )
    return Resolvent(
        unit,
        steps,
        rows * scale[:, None],
        np.hstack([inverses.real, inverses.imag]),
        gram,
        superset,
        scales,
        weights.astype(np.float32),
        constants.astype(np.float32),
        error_weights,
        excesses - margin,
        margin,
    )


def _thresholds(spectrum: Spectrum, adds: int, limit: float) -> tuple[float, Family]:
    """The central threshold, and the family for eigenvalues as crowded as those around it.

    Eigenvalues can rise down the tree only while there is slack, so with little a narrow one does.
    """
    values, share = spectrum.values, spectrum.share(adds, limit)
    middle = max(np.sqrt(values[adds - 1] * values[adds]), values[adds - 1] / 2)
    above, below = values[max(adds - 3, 0)], values[min(adds + 2, len(values) - 1)]
    crowding = sum(above < ratio * below for ratio in SPREADS)
    family = families()[max(crowding, sum(share > least for least in SHARES))]
    return middle * family.thresholds[-1] ** CENTRING, family


def _matrices(
    spectrum: Spectrum, unit: float, step: float
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Z', the real matrix that is added to Z' inv(M - mu) Z, and the superset's lane.

    That lane is the duals' Gram matrix plus i h times their scatter. Its pivots have the tangent
    h times the loss of each exclusion: this is differentiation by a complex step.
    """
    f, duals = len(spectrum.values), spectrum.duals
    steps = 1 if spectrum.multiples is None else 2
    rows, superset = np.zeros((f, 2, steps, f)), np.eye(2 * steps * f, dtype=complex)
    rows[:, INCLUDE, 0], rows[:, EXCLUDE, 0] = spectrum.vectors, duals
    among_duals = superset.reshape(f, 2, steps, f, 2, steps)[:, EXCLUDE, :, :, EXCLUDE]
    among_duals[:, 0, :, 0] = duals @ duals.T + 1j * step / unit * (
        duals @ spectrum.linear @ duals.T
    )
    if spectrum.multiples is None:
        return rows.reshape(-1, f), None, superset

    # det(1 + c w' R w) = c (1 / c + w' R w), so adding c w w' to M is a step on one more row.
    gram = np.zeros((f, 2, 2, f, 2, 2))
    for side, multiple in enumerate(spectrum.multiples):
        z = rows[:, side, 0]
        rows[:, side, 1] = z @ spectrum.scatter * np.sqrt(abs(multiple) / unit)
        gram[:, side, 1, :, side, 1] = z @ z.T * (-1 if multiple < 0 else 1)
    # The second step takes the square of the block between the two from the superset's lane.
    between = np.sqrt(1j * step / unit * np.sign(-spectrum.multiples[EXCLUDE]))
    among_duals[:, 1, :, 1] = duals @ duals.T
    among_duals[:, 0, :, 1] = among_duals[:, 1, :, 0] = between * (
        duals @ spectrum.scatter @ duals.T
    )
    return rows.reshape(-1, f), gram.reshape(4 * f, 4 * f), superset
