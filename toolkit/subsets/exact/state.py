"""What a search has found, and what it has left open."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import numpy as np

from toolkit.kernels.exact.incumbents import limit
from toolkit.kernels.exact.stack import terms_wanted
from toolkit.subsets.exact.slices import Entry, Outcome, Slice
from toolkit.subsets.exact.spectral import policy
from toolkit.subsets.exact.symmetry import Symmetry
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.problem.problem import Problem

SIZES_PER_TREE = 3
"""Neighbouring sizes share a tree. Small trees go first, so a time limit leaves them proven."""

RESTATING = 1e-13
"""Covers the rounding of a loss that is turned into a value, and back at another width."""


@dataclass(eq=False)
class SearchState:
    """Ctrl-C may strike between any two lines, so work is always entered before it is struck off.

    At worst some is then done twice, which changes no answer.
    """

    problem: Problem
    sizes: list[int]
    top: int
    bounded: bool
    best: dict[int, list[Entry]] = field(default_factory=dict)
    stacks: dict[int, np.ndarray] = field(default_factory=dict)
    # By size: no open subset has a smaller loss, once it is restated at the size's common width.
    floors: dict[int, float] = field(default_factory=dict)
    nodes: int = 0
    operations: int = 0
    spectral: bool = False  # whether slices may use the spectral bound
    _keys: count = field(default_factory=count)
    _orders: dict[int, dict[Entry, Entry]] = field(default_factory=dict)  # of `best`, to sort by
    _weights: dict[int, tuple[np.ndarray, int]] = field(default_factory=dict)

    @cached_property
    def symmetry(self) -> Symmetry:
        """Which subsets stand for others that tie with them. An enumeration visits them all."""
        return Symmetry(self.problem, self.sizes if self.bounded else ())

    def roots(self) -> list[Node]:
        """The whole search, as trees in order of their number of subsets."""
        include, free, trees = self.problem.include, self.problem.free, list[Node]()
        if self.problem.constraints.grouped:
            return [root for size in self.sizes for root in self._grouped_roots(size)]
        for size in reversed(self.sizes):
            high = trees[-1].high if trees else size
            near = high - size < SIZES_PER_TREE or not self.bounded
            if trees and near and self.problem.space(size) is self.problem.space(high):
                trees[-1] = trees[-1]._replace(low=size)
            else:
                trees.append(Node(include, free, size, size))
        return sorted(trees, key=lambda tree: max(tree.count(tree.low), tree.count(tree.high)))

    def add(self, stack: np.ndarray) -> int:
        """Returns its key."""
        self.stacks[key := next(self._keys)] = stack
        return key

    def remove(self, key: int) -> None:
        del self.stacks[key]
        self._weights.pop(key, None)

    def open_nodes(self) -> list[Node]:
        every = (node for stack in self.stacks.values() for node in nodes.nodes_of(stack))
        return [node for node in every if any(map(node.holds, self.sizes))]

    def open_sizes(self) -> list[int]:
        left = self.open_nodes()
        return [size for size in self.sizes if any(node.holds(size) for node in left)]

    def open_subsets(self) -> int:
        """How many subsets of the wanted sizes still need a look, allowed or not."""
        return sum(map(self._subsets, self.open_nodes()))

    def kept(self) -> int:
        return sum(map(len, self.best.values()))

    def wanted(self, low: int, high: int) -> list[int]:
        return [size for size in self.sizes if low <= size <= high]

    def slice_of(self, stack: np.ndarray, work: float) -> Slice:
        """A job on that stack, long enough to outweigh the rebuilding of its open nodes."""
        sizes, constraints = self._sizes_of(stack), self.problem.constraints
        cutoffs = {size: self._cutoff(size) for size in sizes}
        if constraints.grouped:
            lows, highs = zip(*nodes.spans(stack).values(), strict=True)
            widths = range(min(lows), max(highs) + 1)
            cutoffs = {width: self._at_width(cutoffs[sizes[0]], width) for width in widths}
        space = self.problem.space(max(cutoffs))
        (p, r), q = space.variables.shape, len(space.targets)
        budget = max(work, r * (p + q) * (p + r) * min(work / 1e6, 30))
        rules = self.symmetry.rules(max(cutoffs))
        budgets = np.array([budget], float)
        job = Slice(space, stack, cutoffs, self.top, self.bounded, budgets, rules)
        return job._replace(spectral=self.spectral and self.suits_spectral(stack))

    def suits_spectral(self, stack: np.ndarray) -> bool:
        """Whether one of its open nodes is of a size and kind for the spectral bound."""
        return self.bounded and any(
            policy.suits(self.problem.space(node.high), node) for node in nodes.nodes_of(stack)
        )

    def record(self, key: int, outcome: Outcome) -> None:
        """Take in what became of the stack with that key."""
        self.enter(outcome.entries)
        self.nodes += outcome.nodes
        self.operations += outcome.operations
        for leftover in filter(self._sizes_of, outcome.leftovers):
            self.add(leftover)
        if self._sizes_of(outcome.stack):
            self.stacks[key] = outcome.stack
        else:
            self.remove(key)

    def enter(self, entries: Iterable[Entry]) -> None:
        by_size: dict[int, dict[tuple[int, ...], float]] = {}
        for loss, members in entries:
            by_size.setdefault(self.problem.constraints.size(members), {})[members] = loss
        for size, new in by_size.items():
            old, known = self.best.get(size, []), self._orders.get(size, {})
            every = [entry for entry in old if entry[1] not in new]
            every += [(loss, members) for members, loss in new.items()]
            orders = {entry: known.get(entry) or self.problem.order(entry) for entry in every}
            every.sort(key=orders.__getitem__)
            self.best[size], self._orders[size] = self.symmetry.with_ties(every, self.top), orders

    def split(self, key: int) -> bool:
        """Make two stacks of one, if it has several open nodes."""
        halves = [half for half in nodes.split(self.stacks[key]) or () if self._sizes_of(half)]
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

    def settled(self) -> float:
        """The share of all subsets of the wanted sizes that no longer need a look."""
        every = sum(map(self._subsets, self.roots()))
        return max(every - self.open_subsets(), 0) / every

    def _subsets(self, node: Node) -> int:
        """How many subsets of the wanted sizes it holds, allowed or not."""
        if not node.terms:
            return sum(map(node.count, self.sizes))
        terms_of = self.problem.constraints.terms_of
        chosen = terms_of(node.included)
        free = set(terms_of(node.free)).difference(chosen)
        return math.comb(len(free), node.terms - len(chosen)) if node.terms >= len(chosen) else 0

    def _grouped_roots(self, size: int) -> list[Node]:
        """One tree for all the widths of a size, unless each width has its own components."""
        problem, widths = self.problem, self.problem.widths(size)
        spans = [(widths[0], widths[-1])]
        if problem.space(widths[0]) is not problem.space(widths[-1]):
            spans = [(width, width) for width in widths]
        return [Node(problem.include, problem.free, low, high, size) for low, high in spans]

    def _sizes_of(self, stack: np.ndarray) -> list[int]:
        spans = set(nodes.spans(stack).values())
        if terms := int(terms_wanted(stack)):
            return [terms] if spans and terms in self.sizes else []
        return [size for size in self.sizes if any(low <= size <= high for low, high in spans)]

    def _at_width(self, cutoff: Entry | None, width: int) -> Entry | None:
        """A stand-in of that width, which is beaten by every subset that beats the cutoff."""
        if cutoff is None:
            return None
        problem, (loss, members) = self.problem, cutoff
        common = problem.common_width(problem.constraints.size(members))
        loss, last = problem.restate(loss, len(members), common), (len(problem.sample.kept),)
        if problem.restate(loss, common, width) == loss:
            # Of two subsets of one size neither begins with the other, so their order is settled
            # within the shorter one's length.
            return loss, (members + last * width)[:width]
        above = problem.restate(limit(loss, problem.space(common).power), common, width)
        return above + RESTATING * (1 + abs(problem.value(loss, common))), last * width

    def _cutoff(self, size: int) -> Entry | None:
        entries = self.best.get(size, [])
        return entries[-1] if len(entries) == self.top else None
