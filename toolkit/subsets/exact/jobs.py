"""What a worker is handed, and what it hands back."""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.exact.incumbents import Incumbents, limit
from toolkit.kernels.exact.likelihood.penalty import Penalty
from toolkit.kernels.space import Space
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.tuning import DEFAULT, Tuning

Entry = tuple[float, tuple[int, ...]]
"""A loss, and the sorted variables that have it."""


class Slice(NamedTuple):
    space: Space
    stack: np.ndarray
    cutoffs: dict[int, Entry | None]  # for each wanted width, the subset to beat, if there is one
    top: int
    bounded: bool  # False to visit every subset
    # Work to do, in rough nanoseconds. It is counted, not timed, so that one worker always repeats
    # itself. It is an array of one so that another thread can call the slice off, with a 0.
    budget: np.ndarray
    rules: Rules | None = None  # None if every subset of the stack is allowed
    penalty: Penalty | None = None  # if all widths compete with each other
    bound: str | None = None  # one of `slices.BOUNDS`, which gets the nodes that suit it
    tuning: Tuning = DEFAULT
    overlapping: Constraints | None = (
        None  # if its terms overlap, so that no kernel can take it yet
    )


class Outcome(NamedTuple):
    stack: np.ndarray  # what is left open
    leftovers: list[np.ndarray]  # and, seldom, small nodes that had been taken off it
    entries: list[Entry]  # the best subsets that beat the cutoffs
    nodes: int
    operations: int
    seconds: float
    spent: float = 0.0  # of the budget, under a quadratic loss


def incumbents_of(job: Slice) -> Incumbents:
    """Places for a kernel to fill, each of which starts with its width's cutoff."""
    first, last = min(job.cutoffs), max(job.cutoffs)
    limits, losses = np.full(len(job.stack), -1.0), np.full((last - first + 1, job.top), np.inf)
    members = np.zeros((last - first + 1, job.top, last), np.int64)
    for size, cutoff in job.cutoffs.items():
        limits[size] = np.inf if cutoff is None else limit(cutoff[0], job.space.power)
        if cutoff is not None:
            losses[size - first], members[size - first, :, :size] = cutoff
    return Incumbents(limits, losses, members, first, job.space.power)


def entries_of(job: Slice, incumbents: Incumbents) -> list[Entry]:
    """What a kernel has put in those places."""
    entries: list[Entry] = []
    for size, cutoff in job.cutoffs.items():
        losses, members = (
            incumbents.losses[size - incumbents.first],
            incumbents.members[size - incumbents.first],
        )
        new = losses < np.inf if cutoff is None else (members[:, :size] != cutoff[1]).any(axis=1)
        entries += zip(losses[new].tolist(), map(tuple, members[new, :size].tolist()), strict=True)
    return entries
