"""Setting a node up as the card's root. docs/gpu.md derives the margins that are added here."""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.cuda import layout
from toolkit.kernels.cuda.layout import LANES, MARGIN, SUM_ERROR, SUPERSET, TOLERANCE, WIDEST, Root
from toolkit.kernels.space import Space
from toolkit.subsets.exact.cuda.inequalities import inequalities_of
from toolkit.subsets.exact.spectral.resolvent import Resolvent, resolvent_of
from toolkit.subsets.exact.spectral.spectrum import spectrum_of
from toolkit.subsets.problem.nodes import Node

SHIFTS = (-1, 0, 1, 2, 3)
"""The best threshold drifts down the tree. The processor then sets up a new root, while the card
keeps one, with rungs of thresholds that lie these many half-spans from the root's own."""
FIRST_RUNG = SHIFTS.index(0)
TOO_WIDE = f"more than {WIDEST} columns are free"


class Declined(Exception):
    """The card cannot take a node. The message completes "The card took no part ... because"."""


class Ladder(NamedTuple):
    """A root with its rungs, the lowest thresholds first."""

    root: Root
    superset_loss: float
    units: np.ndarray  # by rung
    bounds: np.ndarray  # rung x threshold: the root's, in units and from the superset's loss
    margins: np.ndarray  # by rung: what has been taken off them

    def excesses(self, limit: float) -> np.ndarray:
        """The root's, for a loss to beat that is no larger than it was at the set-up."""
        excesses = np.empty((len(self.units), layout.EXCESSES), np.float32)
        exact = self.bounds - (limit - self.superset_loss) / self.units[:, None]
        excesses[:, :MARGIN], excesses[:, MARGIN] = exact - SUM_ERROR * np.abs(exact), self.margins
        return excesses


def ladder_of(space: Space, rules: Rules | None, node: Node, limit: float) -> Ladder:
    """For a node of one width, with several subsets and at most WIDEST free variables."""
    f, adds = len(node.free), node.high - len(node.included)
    if (spectrum := spectrum_of(space, node)) is None:
        raise Declined("the columns are linearly dependent")
    own = resolvent_of(spectrum, adds, limit)
    if own is None:
        raise Declined("the criterion has too few targets or components for the spectral bound")
    if not own.margin < TOLERANCE / 2:
        raise Declined("the columns are too close to dependent for its margins")
    rungs = [(shift and resolvent_of(spectrum, adds, limit, shift)) or own for shift in SHIFTS]
    rungs = [rung if rung.margin < TOLERANCE / 2 else own for rung in rungs]
    n = len(own.rows)
    resolvents = np.empty((len(rungs), n * n * layout.ENTRY))
    for rung, entries in zip(rungs, resolvents, strict=True):
        rung.write(entries.reshape(n, -1))
    numbers = np.array([_numbers(rung) for rung in rungs])
    return Ladder(
        Root(f, adds, own.steps, resolvents, numbers, inequalities_of(rules, node)),
        spectrum.superset_loss,
        np.array([rung.unit for rung in rungs]),
        np.array([rung.excesses for rung in rungs]),
        np.array([rung.margin for rung in rungs]),
    )


def _numbers(rung: Resolvent) -> np.ndarray:
    """The processor weighs log |p / p_0|^2. On the card each lane takes its own log |p|^2."""
    weights = rung.weights.astype(float)
    moduli = weights[:, 1:SUPERSET]
    weights[:, 0] = -moduli.sum(axis=1)
    sizes = np.abs(weights[:, :LANES])
    sizes[:, 0] = np.abs(moduli).sum(axis=1)
    constants = rung.constants - SUM_ERROR * np.abs(rung.constants)
    parts = weights, constants, rung.error_weights, SUM_ERROR * sizes.max(axis=0), rung.scales
    return np.concatenate([part.ravel() for part in parts]).astype(np.float32)
