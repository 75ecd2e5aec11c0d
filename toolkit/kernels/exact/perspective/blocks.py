"""The supports and shares that the rows of a stack keep for `newton.py`."""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.perspective import newton
from toolkit.kernels.exact.perspective.dual import Point
from toolkit.kernels.exact.perspective.newton import INCLUDED, SHARE, WORTH, Model
from toolkit.kernels.exact.perspective.rows import Frames, Table, is_alive, spend
from toolkit.kernels.exact.perspective.shortlist import Shortlist, slot_of
from toolkit.kernels.runtime.jit import routine


class Blocks(NamedTuple):
    term_of: np.ndarray  # by variable
    counts: np.ndarray  # by row of the stack: how many of its free variables have a share
    supports: np.ndarray  # those variables
    shares: np.ndarray
    model: Model


@routine
def inherit(blocks: Blocks, d: int) -> None:
    """Start row d + 1 from row d."""
    blocks.counts[d + 1] = blocks.counts[d]
    for a in range(blocks.counts[d]):
        blocks.supports[d + 1, a] = blocks.supports[d, a]
        blocks.shares[d + 1, a] = blocks.shares[d, a]


@routine
def _list(
    blocks: Blocks, support: np.ndarray, d: int, count: int, terms: int, variable: int, share: float
) -> tuple[int, int]:
    """Add a free variable to the support, unless it is there. Returns the new counts."""
    model = blocks.model
    term = terms
    for a in range(d, count):
        if support[a] == variable:
            return count, terms
        if blocks.term_of[support[a]] == blocks.term_of[variable]:
            term = model.terms[a]
    if count == len(support):
        return count, terms
    support[count] = variable
    model.terms[count] = term
    if term == terms:
        model.numbers[SHARE, term] = share
    return count + 1, max(terms, term + 1)


@routine
def relax(
    table: Table,
    frames: Frames,
    t: int,
    weights: np.ndarray,
    shortlist: Shortlist,
    blocks: Blocks,
    point: Point,
    included: np.ndarray,
    d: int,
    adds: int,
    joining: np.ndarray,
    goal: float,
) -> tuple[int, float, float]:
    """As `pivoting.relax`, among the row's support and `joining`."""
    model = blocks.model
    support = point.support
    for i in range(d):
        support[i] = included[i]
        model.terms[i] = INCLUDED
    count = d
    terms = 0
    for a in range(blocks.counts[d] + len(joining)):
        old = a < blocks.counts[d]
        variable = blocks.supports[d, a] if old else joining[a - blocks.counts[d]]
        if is_alive(frames, t, weights, variable):
            share = blocks.shares[d, a] if old else 0.0
            count, terms = _list(blocks, support, d, count, terms, variable, share)
    for a in range(count):
        point.starts[a] = slot_of(table, frames, shortlist, support[a])
    for a in range(count):
        for b in range(count):
            entry = shortlist.gram[point.starts[a] * len(shortlist.used) + point.starts[b]]
            model.gram[a, b] = entry
        model.own[a] = table.own[support[a]]
        model.gram[a, a] = 1.0 + (table.ridge - model.own[a])
        for target in range(len(table.targets)):
            model.products[target, a] = table.products[target, support[a]]
    gain, level, steps = newton.improve(model, count, terms, adds, 1.0 - goal, point.slopes)
    spend(frames, 300.0 + steps * count * count * (10.0 + (count + len(table.targets)) / 8))
    if not abs(gain) < 2.0:  # rounding has ruined the sweeps
        blocks.counts[d] = 0
        return 0, 0.0, 0.0
    kept = d
    for a in range(d, count):
        share = model.numbers[SHARE, model.terms[a]]
        if share > 0.0:
            blocks.supports[d, kept - d] = support[kept] = support[a]
            blocks.shares[d, kept - d] = share
            point.merits[kept] = share * model.numbers[WORTH, model.terms[a]]
            for target in range(len(table.targets)):
                point.slopes[target, kept] = point.slopes[target, a]
            kept += 1
    blocks.counts[d] = kept - d
    return kept, 1.0 - gain, level
