"""Setting a node up as the card's root. docs/accuracy.md derives the margins added here."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.cuda import layout
from toolkit.kernels.cuda.layout import (
    LANES,
    MARGIN,
    SUM_ERROR,
    SUPERSET,
    TOLERANCE,
    WIDEST,
    Inequalities,
    Root,
)
from toolkit.kernels.space import Space
from toolkit.subsets.exact.spectral.resolvent import Resolvent, resolvent_of
from toolkit.subsets.exact.spectral.spectrum import spectrum_of
from toolkit.subsets.problem.nodes import Node


def inequalities_of(rules: Rules | None, root: Node) -> Inequalities:
    """The constraints as linear inequalities in the root's free variables.

    They allow every subset that the constraints do. Rounding may let a few more through, which the
    processor refuses when it scores them.
    """
    rows = []
    limits = []
    f = len(root.free)
    adds = root.high - len(root.included)
    for row, limit in () if rules is None else _in_all_variables(rules, root):
        free = row[list(root.free)]
        left = limit - math.fsum(row[list(root.included)])
        if np.sort(free)[f - adds :].sum() > left:  # otherwise it rules nothing out
            # Scaled so that no sum exceeds 1. Each of its f terms then errs by 2^-24 at most, and
            # so does each addition.
            scale = np.abs(row).sum() + abs(limit)
            rows.append(free / scale)
            limits.append(left / scale + (f + 4) * 2.0**-22)
    coefficients = np.reshape(rows, (-1, f)).T.astype(np.float32)
    order = np.argsort(coefficients, axis=0, kind="stable")
    return Inequalities(
        np.ascontiguousarray(order, np.int16),
        np.ascontiguousarray(np.take_along_axis(coefficients, order, axis=0)),
        np.array(limits, np.float32),
    )


def _in_all_variables(rules: Rules, root: Node) -> Iterator[tuple[np.ndarray, float]]:
    """Each as (a, b), for a'x <= b. A term's first variable stands for it."""
    p = len(rules.term_of)
    present = np.array(root.included + root.free)
    chosen = np.zeros((len(rules.widths), p))  # row t times x is 1 if term t is chosen
    for term, width in enumerate(rules.widths):
        members = present[rules.term_of[present] == term]
        chosen[term, members[:1]] = 1
        if len(members) < width:  # a group that has lost a variable cannot enter
            yield chosen[term], 0.0
        for other in members[1:]:
            difference = chosen[term] - (np.arange(p) == other)
            yield from [(difference, 0.0), (-difference, 0.0)]
    for term, required in rules.requires:
        yield chosen[term] - chosen[required], 0.0
    for counts, (at_least, at_most, _) in zip(rules.counts, rules.ends, strict=True):
        yield from [(counts @ chosen, float(at_most)), (-counts @ chosen, -float(at_least))]
    if rules.budget < math.inf:
        yield rules.costs @ chosen, rules.budget
    if root.terms:
        yield from [(chosen.sum(axis=0), root.terms), (-chosen.sum(axis=0), -root.terms)]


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
        excesses[:, :MARGIN] = exact - SUM_ERROR * np.abs(exact)
        excesses[:, MARGIN] = self.margins
        return excesses


def ladder_of(space: Space, rules: Rules | None, node: Node, limit: float) -> Ladder:
    """For a node of one width, with several subsets and at most WIDEST free variables."""
    f = len(node.free)
    adds = node.high - len(node.included)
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
