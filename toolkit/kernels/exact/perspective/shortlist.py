"""The variables that were lately in a relaxation, with all of their cross-products.

A node's relaxation is solved among these. Only then does a pass over its frame check the others.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.perspective.rows import (
    MISSING,
    Frames,
    Table,
    product,
    spend,
)
from toolkit.kernels.runtime.jit import inlined, routine


class Shortlist(NamedTuple):
    variables: np.ndarray  # by slot; a slot that was never used has products of 0
    slots: np.ndarray  # by variable, or MISSING
    used: np.ndarray  # by slot: the value of `clock` when it last mattered
    clock: np.ndarray  # one number
    gram: np.ndarray  # slots x slots, flat
    products: np.ndarray  # by slot, with the first target


@routine
def _replace_oldest(table: Table, frames: Frames, shortlist: Shortlist, variable: int) -> None:
    count = len(shortlist.used)
    oldest = shortlist.clock[0]
    for other in range(count):
        oldest = min(oldest, shortlist.used[np.uint64(other)])
    slot = 0
    while shortlist.used[slot] != oldest:
        slot += 1
    if shortlist.slots[shortlist.variables[slot]] == slot:
        shortlist.slots[shortlist.variables[slot]] = MISSING
    shortlist.variables[slot] = variable
    shortlist.slots[variable] = slot
    shortlist.products[slot] = table.products[0, variable]
    start = frames.starts[0, variable]
    for other in range(count):
        partner = shortlist.variables[np.uint64(other)]
        if shortlist.used[np.uint64(other)] == 0 and other != slot:
            entry = 0.0
        elif start == MISSING:
            entry = product(table.variables, variable, table.variables, partner)
        else:
            entry = frames.pool[np.uint64(start + partner)]
        shortlist.gram[np.uint64(slot * count + other)] = entry
        shortlist.gram[np.uint64(other * count + slot)] = entry
    spend(frames, count * (3.0 + (start == MISSING) * table.variables.shape[1] / 8))


@inlined
def slot_of(table: Table, frames: Frames, shortlist: Shortlist, variable: int) -> int:
    """The variable's slot. If it has none, it takes the one that has been idle for longest."""
    if shortlist.slots[variable] == MISSING:
        _replace_oldest(table, frames, shortlist, variable)
    slot = shortlist.slots[variable]
    shortlist.clock[0] += 1
    shortlist.used[slot] = shortlist.clock[0]
    return slot
