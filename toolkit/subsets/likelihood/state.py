"""The state of a penalised search: one best model, which sets the loss to beat at every width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from toolkit.kernels.exact.incumbents import grade, limit
from toolkit.kernels.exact.likelihood.penalty import Penalty, equivalent
from toolkit.kernels.space import TIE
from toolkit.subsets.exact.slices import Entry, Slice
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node


@dataclass(eq=False, kw_only=True)
class PenalisedState(SearchState):
    """Its `sizes` and `floors` go by width, and its `best` stays empty."""

    penalty: Penalty
    terms: list[int] | None = None  # with groups: the numbers of terms, if only some are wanted
    leader: Entry | None = None

    def penalised(self, loss: float, width: int) -> float:
        """The penalised loss, or for least squares its logarithm, which cannot overflow."""
        loss = max(loss, self.penalty.floor)
        if self.problem.criterion == "deviance":
            return loss + self.penalty.price * width
        return math.log(loss) + self.penalty.rate * width

    def wants(self, members: tuple[int, ...]) -> bool:
        """Whether that model is allowed, and of a size that is searched."""
        constraints = self.problem.constraints
        sized = self.terms is None or constraints.size(members) in self.terms
        return sized and len(members) in self.sizes and constraints.allows(members)

    def whole(self) -> Node:
        include, free = self.problem.include, self.problem.free
        return Node(include, free, len(include), len(include) + len(free))

    def roots(self) -> list[Node]:
        """One tree; or, where groups have to be counted, one for each number of terms."""
        whole = self.whole()
        if self.terms is None:
            widths = self.contested(whole)
            return [whole._replace(low=widths[0], high=widths[-1])] if widths else []
        spans = {size: self.problem.widths(size) for size in self.terms if size}
        return [whole._replace(low=s[0], high=s[-1], terms=k) for k, s in spans.items() if s]

    def open_nodes(self) -> list[Node]:
        every = (node for stack in self.stacks.values() for node in nodes.nodes_of(stack))
        return [node for node in every if self.contested(node)]

    def contested(self, node: Node) -> list[int]:
        """The node's widths at which the penalty alone does not rule out a better model."""
        return [width for width in self.wanted(node.low, node.high) if self._to_beat(width)[0]]

    def slice_of(self, stack: np.ndarray, work: float) -> Slice:
        space, constraints = self.problem.space(1), self.problem.constraints
        (p, r), widths = space.variables.shape, self._sizes_of(stack)
        budget = np.array([max(work, p * p * r * min(work / 1e6, 30) / 8)], float)
        cutoffs: dict[int, Entry | None] = {width: self._to_beat(width) for width in widths}
        rules = constraints.rules() if constraints.active else None
        return Slice(space, stack, cutoffs, 1, True, budget, rules, self.penalty)

    def enter(self, entries: Iterable[Entry]) -> None:
        every = [*entries, *([self.leader] if self.leader else [])]
        finite = (entry for entry in every if entry[0] < math.inf)
        self.leader = min(finite, key=self.order, default=None)

    def settled(self) -> float:
        every = sum(map(self.whole().count, self.sizes))
        left = sum(node.count(w) for node in self.open_nodes() for w in self.contested(node))
        return max(every - left, 0) / every

    def order(self, entry: Entry) -> tuple[float, int, tuple[int, ...]]:
        """Losses go on the tie grid first. Of equals the narrowest wins, and then the earliest."""
        (loss, members), power = entry, self.problem.space(1).power
        on_grid = float(grade(max(loss, self.penalty.floor), power) * TIE) ** (1 / power)
        return self.penalised(on_grid, len(members)), len(members), members

    def _to_beat(self, width: int) -> Entry:
        """A stand-in of that width, which every model that beats the leader beats too.

        Its loss is 0 if no model of that width can.
        """
        last = (len(self.problem.sample.kept),) * width
        if self.leader is None:
            return 2.0, last
        (loss, members), floor = self.leader, self.penalty.floor
        if width == len(members):
            return max(loss, floor), members
        if width > len(members) and loss <= floor:
            return 0.0, last
        above = limit(max(loss, floor), self.problem.space(1).power)
        return max(float(equivalent(self.penalty, above, len(members), width)), 0.0), last

    def _sizes_of(self, stack: np.ndarray) -> list[int]:
        spans = set(nodes.spans(stack).values())
        return [width for width in self.sizes if any(low <= width <= high for low, high in spans)]
