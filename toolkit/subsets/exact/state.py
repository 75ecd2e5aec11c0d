"""What a search has left open, and how much better than its best so far that could be.

Deadlines and limits are readings of `perf_counter`.
"""

import math
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.exact.stack import terms_wanted
from toolkit.subsets.exact import overlapping, slices
from toolkit.subsets.exact.goals import Goal
from toolkit.subsets.exact.jobs import Outcome, Slice
from toolkit.subsets.losses.forms import FORMS
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.floors import root
from toolkit.subsets.problem.nodes import Node

REBUILDS = 30
"""A long slice has the budget to rebuild its open nodes so many times, which outweighs doing so."""

VARIABLE_WORK = 40
"""About what a kernel counts at a node for each variable, in rough nanoseconds."""


@dataclass(eq=False)
class SearchState:
    """Ctrl-C may strike between any two lines, so work is always entered before it is struck off.

    At worst some is then done twice, which changes no answer.
    """

    goal: Goal
    stacks: dict[int, np.ndarray] = field(default_factory=dict)
    floors: dict[int, float] = field(default_factory=dict)  # by size: no open subset loses less
    nodes: int = 0
    operations: int = 0
    bound: str | None = None  # the one of `slices.BOUNDS` that slices may use
    _keys: count = field(default_factory=count)
    _weights: dict[int, tuple[np.ndarray, int]] = field(default_factory=dict)
    _stalls: dict[int, int] = field(default_factory=dict)  # slices in a row that changed nothing

    def __post_init__(self) -> None:
        self.problem = self.goal.problem
        self.tuning = self.goal.tuning

    def plant(self) -> None:
        """Open the whole search."""
        for node in self.goal.roots():
            self.add(nodes.stack_of(node))

    def add(self, stack: np.ndarray) -> int:
        """Returns its key."""
        self.stacks[key := next(self._keys)] = stack
        return key

    def remove(self, key: int) -> None:
        del self.stacks[key]
        self._weights.pop(key, None)

    def sizes_of(self, node: Node) -> list[int]:
        return self.goal.sizes_within(node.low, node.high, node.terms)

    def open_nodes(self) -> list[Node]:
        every = (node for stack in self.stacks.values() for node in nodes.nodes_of(stack))
        return list(filter(self.sizes_of, every))

    def open_sizes(self) -> list[int]:
        return sorted({size for stack in self.stacks.values() for size in self._sizes_in(stack)})

    def open_subsets(self) -> int:
        """How many subsets of the wanted sizes still need a look, allowed or not."""
        return sum(map(self.goal.subsets, self.open_nodes()))

    def settled(self) -> float:
        """The share of all subsets of the wanted sizes that no longer need a look."""
        every = max(sum(map(self.goal.subsets, self.goal.roots())), 1)
        return max(every - self.open_subsets(), 0) / every

    def kept(self) -> int:
        return sum(map(len, self.goal.best.values()))

    def slice_of(self, key: int, work: float) -> Slice:
        """A job on that stack. One that came back unchanged gets twice the work each time."""
        return self.job_on(self.stacks[key], work * 2 ** self._stalls.get(key, 0))

    def work_on(self, key: int, work: float) -> None:
        """Run a slice on that stack in this thread, and again for as long as it changes nothing."""
        self.record(key, slices.run(self.slice_of(key, work)))
        while key in self._stalls:
            self.record(key, slices.run(self.slice_of(key, work)))

    def job_on(self, stack: np.ndarray, work: float) -> Slice:
        goal = self.goal
        lows, highs = zip(*nodes.spans(stack).values(), strict=True)
        cutoffs = goal.cutoffs(self._sizes_in(stack), range(min(lows), max(highs) + 1))
        space = self.problem.space(max(*cutoffs, 1))
        rebuilding = slices.rebuilding_work(space, goal.penalty, self.bound)
        rebuilds = min(work / 1e6, REBUILDS) * rebuilding
        rules = goal.rules(max(cutoffs))
        budget = np.array([max(work, rebuilds) / _slowdown(rules)], float)
        job = Slice(space, stack, cutoffs, goal.top, goal.bounded, budget, rules, goal.penalty)
        job = overlapping.prepared(job._replace(tuning=self.tuning), self.problem.constraints)
        suited = self.bound and not job.overlapping and slices.BOUNDS[self.bound].suits(job)
        return job._replace(bound=self.bound) if suited else job

    def record(self, key: int, outcome: Outcome) -> None:
        """Take in what became of the stack with that key."""
        self.goal.enter(outcome.entries)
        self.nodes += outcome.nodes
        self.operations += outcome.operations
        for leftover in filter(self._sizes_in, outcome.leftovers):
            self.add(leftover)
        stalls = self._stalls.pop(key, 0)
        if not self._sizes_in(outcome.stack):
            self.remove(key)
        elif np.array_equal(outcome.stack, self.stacks[key]):
            self._stalls[key] = stalls + 1
        else:
            self.stacks[key] = outcome.stack

    def split(self, key: int) -> bool:
        """Make two stacks of one, if it has several open nodes."""
        halves = [half for half in nodes.split(self.stacks[key]) or () if self._sizes_in(half)]
        if len(halves) == 2:
            self.add(halves[0])
            self.stacks[key] = halves[1]
        return len(halves) == 2

    def weight(self, key: int) -> int:
        """`nodes.weight` of that stack, which is asked for far more often than it changes."""
        stack = self.stacks[key]
        if key not in self._weights or self._weights[key][0] is not stack:
            self._weights[key] = stack, nodes.weight(stack)
        return self._weights[key][1]

    def bound_root(self, deadline: float, limit: float = math.inf) -> None:
        """Give the root's floor to each size that has none.

        After the `deadline` none is refined. A floor that would take past `limit` is left at 0.
        """
        if lacking := [size for size in self.goal.sizes if size not in self.floors]:
            for size, floor in self.goal.floors(
                root(self.problem), lacking, False, deadline, limit
            ):
                self.floors[size] = _finite(floor)

    def tighten(self, deadline: float) -> None:
        """Raise each size's floor to the lowest among its open nodes, as far as there is time."""
        quick: dict[int, list[tuple[float, Node]]] = {}
        for node in self.open_nodes():
            if perf_counter() > deadline:
                return
            for size, floor in self.goal.floors(node, self.sizes_of(node), True):
                quick.setdefault(size, []).append((floor, node))
        for size in sorted(quick):
            floor = self._refined(sorted(quick[size]), size, deadline)
            self.floors[size] = max(self.floors.get(size, 0.0), _finite(floor))

    def open_floors(self) -> dict[int, float]:
        return {size: self.floors.get(size, 0.0) for size in self.open_sizes()}

    def _refined(self, floors: list[tuple[float, Node]], size: int, deadline: float) -> float:
        """The lowest of some quick floors, which are in ascending order.

        A node whose quick floor could still be the lowest gets the iterative bound as well.
        """
        lowest = math.inf
        iterative = FORMS[self.problem.space(floors[0][1].high).form].iterative_bound
        for quick, node in floors:
            if quick >= lowest or quick == 0 or not iterative or perf_counter() > deadline:
                return min(lowest, quick)
            [(_, slow)] = self.goal.floors(node, [size], False, deadline)
            lowest = min(lowest, max(slow, quick))
        return lowest

    def _sizes_in(self, stack: np.ndarray) -> list[int]:
        terms = int(terms_wanted(stack))
        spans = set(nodes.spans(stack).values())
        return sorted({size for span in spans for size in self.goal.sizes_within(*span, terms)})


def _slowdown(rules: Rules | None) -> float:
    """How much longer a node takes than a kernel counts: only hundreds of quotas make it so."""
    if rules is None:
        return 1.0
    narrowing = len(rules.families) * (2 * len(rules.costs) + 3 * len(rules.counts))
    return max(narrowing / (VARIABLE_WORK * len(rules.term_of)), 1.0)


def _finite(floor: float) -> float:
    """A floor that can be saved. It is infinite only where there is no subset to bound."""
    return floor if floor < math.inf else 0.0
