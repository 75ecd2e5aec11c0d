"""One slice of an exact search on a card: a pile of tasks, worked on in launches for a while."""

import os
import platform
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from toolkit.kernels.cuda.layout import (
    CLOSED,
    DRIFT,
    IMPRECISE,
    NODE_COST,
    NODES,
    RUNG,
    STATUS,
    SURVIVOR,
    WAITING,
)
from toolkit.kernels.exact.incumbents import grade, limit
from toolkit.subsets.exact import slices
from toolkit.subsets.exact.cuda import piles, support
from toolkit.subsets.exact.cuda.roots import SHIFTS, Declined, Ladder, ladder_of
from toolkit.subsets.exact.jobs import Entry, Slice
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node

if TYPE_CHECKING:
    from toolkit.kernels.cuda.card import Card

LARGEST_BUDGET = 2**20  # of one block in one launch
FEWEST_NODES = 32  # that a task visits before it may pause, which is about what its replay costs
SPARE = 2  # tasks for each block, so that one that closes early finds another
DRIFTED = 150  # hundredths of a lane, at which a task moves to the next rung
ANY_LOSS = 2.0  # the losses of the spectral bound are at most 1
WORTHWHILE = 200  # the fewest nodes for each stop in vain at which the card carries on


class CardSlice(NamedTuple):
    job: Slice  # for the root. Its budget is in true nanoseconds, and 0 calls it off
    root: Node
    tasks: np.ndarray


class CardOutcome(NamedTuple):
    tasks: np.ndarray  # what is left open on the card
    leftovers: list[np.ndarray]  # stacks that it could not take
    entries: list[Entry]
    nodes: int
    declined: str | None  # why the cores must take `tasks` too
    card: tuple[str, int]  # the machine and the process that ran it


def run(work: CardSlice) -> CardOutcome:
    """Like a processor's slice it changes nothing, so it can run anywhere, and twice."""
    cards, declined = support.load(), None
    job, root = work.job, work.root
    search = _Search(job, root, work.tasks.copy(), job.cutoffs[root.high])
    try:
        ladder = ladder_of(job.space, job.rules, root, search.limit())
        with cards.holding(ladder.root) as card:
            search.run(card, ladder)
    except Declined as cause:
        declined = str(cause)
    except cards.NoRoom as cause:
        declined = f"too little of its memory is free: {cause}"
    where = platform.node(), os.getpid()
    return CardOutcome(
        search.tasks, search.leftovers, search.entries, search.nodes, declined, where
    )


def next_budget(budget: int, seconds: float, spent: bool, wanted: float) -> int:
    """The budget that would make a launch last the `wanted` seconds, but at most twice the last.

    A launch that ended for lack of nodes does not show how long its budget lasts, so it can only
    lower it.
    """
    growth = min(wanted / max(seconds, 1e-6), 2 if spent else 1)
    return int(min(max(budget * growth, 2 * NODE_COST), LARGEST_BUDGET))


@dataclass
class _Search:
    job: Slice
    root: Node
    tasks: np.ndarray
    cutoff: Entry | None
    leftovers: list[np.ndarray] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    nodes: int = 0
    in_vain: int = 0  # stops at a survivor that did not win, or at a margin that was too wide
    start: float = 0.0

    def limit(self) -> float:
        return ANY_LOSS if self.cutoff is None else limit(self.cutoff[0], self.job.space.power)

    def run(self, card: "Card", ladder: Ladder) -> None:
        self.start, tuning = perf_counter(), self.job.tuning
        budget = tuning.card_first_nodes * NODE_COST
        while len(self.tasks):
            # Tasks are split only while blocks lack work, so the pile never grows beyond this.
            tasks = self.tasks = piles.split(self.tasks, SPARE * card.blocks)
            tasks[:, STATUS] = WAITING
            tasks[:, NODES] = tasks[:, DRIFT] = 0
            before = perf_counter()
            spent = card.launch(tasks, ladder.excesses(self.limit()), budget, FEWEST_NODES)
            budget = next_budget(budget, perf_counter() - before, spent, tuning.card_launch)
            self._take_back(tasks)
            if self.in_vain > tuning.card_patience and self.nodes < WORTHWHILE * self.in_vain:
                raise Declined("too many subsets tie, or come within its margins of the best")
            if self._is_over():
                break

    def _is_over(self) -> bool:
        return 1e9 * (perf_counter() - self.start) >= self.job.budget[0]

    def _take_back(self, tasks: np.ndarray) -> None:
        status, drift = tasks[:, STATUS], tasks[:, DRIFT]
        self.nodes += int(tasks[:, NODES].sum(dtype=np.int64))
        rungs = tasks[:, RUNG] + (drift > DRIFTED) - (drift < -DRIFTED)
        tasks[:, RUNG] = rungs.clip(0, len(SHIFTS) - 1)
        settled = np.zeros(len(tasks), bool)
        for i in np.flatnonzero((status == SURVIVOR) | (status == IMPRECISE)).tolist():
            node, settled[i] = piles.end_of(self.root, tasks[i]), True
            if status[i] == IMPRECISE:
                self.leftovers.append(nodes.stack_of(node))
            self.in_vain += status[i] == IMPRECISE or not self._score(node)
            if self._is_over():  # the others will stop at the same nodes again
                break
        going_on = tasks[~settled & (status != CLOSED)]
        self.tasks = np.concatenate([going_on, piles.strike_off(tasks[settled])])

    def _score(self, node: Node) -> bool:
        """Have the processor score the node's one subset. Is it among the best so far?"""
        members = tuple(sorted(node.included + node.free))
        stack = nodes.stack_of(node._replace(included=members, free=()))
        cutoffs, power = {node.high: self.cutoff}, self.job.space.power
        job = self.job._replace(stack=stack, cutoffs=cutoffs, budget=np.array([np.inf]), bound=None)
        found = slices.run(job).entries
        self.entries += found
        if found and len(self.entries) >= job.top:
            self.entries.sort(key=lambda entry: (grade(entry[0], power), entry[1]))
            del self.entries[job.top :]
            self.cutoff = self.entries[-1]
        return bool(found)
