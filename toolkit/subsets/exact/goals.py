"""What a search is after: the best subsets of each size, or the best models of any size.

A goal keeps the best so far, and from them says what a newcomer of each width has to beat.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.exact.incumbents import grade, limit
from toolkit.kernels.exact.likelihood.penalty import ANY_LOSS, Penalty, equivalent
from toolkit.kernels.space import TIE
from toolkit.subsets import tuning as tunings
from toolkit.subsets.exact.jobs import Entry
from toolkit.subsets.exact.symmetry import Symmetry
from toolkit.subsets.heuristics import starts
from toolkit.subsets.losses.forms import least_loss
from toolkit.subsets.problem.floors import fits_the_time, node_floors
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.tuning import Tuning

SIZES_PER_TREE = 3
"""Neighbouring sizes share a tree. Small trees go first, so a time limit leaves them proven."""

RESTATING = 1e-13
"""Covers the rounding of a loss that is turned into a value, and back at another width."""

EXACT_FIT = 1e-18
"""Smaller losses are rounding and count as this one, so that the narrowest exact fit wins."""

NEGLIGIBLE_DEVIANCE = 1e-6
"""An exact fit leaves no more than this, however large the counts and their null deviance are."""

ALL_SIZES = 0
"""The one key of a penalised goal's `best`."""

Cutoffs = dict[int, Entry | None]
Floors = Iterator[tuple[int, float]]


@dataclass(eq=False)
class Goal(ABC):
    """`best` holds up to `top` entries for each contest, the best first."""

    problem: Problem
    sizes: list[int]
    top: int = 1
    bounded: bool = True  # False to visit every subset
    tuning: Tuning = field(default_factory=tunings.current)
    best: dict[int, list[Entry]] = field(default_factory=dict)
    penalty: Penalty | None = None  # if all widths compete with each other

    @abstractmethod
    def roots(self) -> list[Node]:
        """The whole search, as trees."""

    @abstractmethod
    def term_counts(self) -> Sequence[int]:
        """The numbers of terms that a wanted subset may have."""

    @abstractmethod
    def enter(self, entries: Iterable[Entry]) -> None:
        """Keep those that are among the best."""

    @abstractmethod
    def order(self, entry: Entry) -> tuple[Any, ...]:
        """The key that sorts the entries of one contest, the best first."""

    @abstractmethod
    def cutoffs(self, sizes: list[int], widths: range) -> Cutoffs:
        """What to beat at each wanted width of a stack that holds those sizes and widths."""

    @abstractmethod
    def fill(self, time_is_up: starts.Timer) -> None:
        """Enter some allowed subset in each contest that has none."""

    @abstractmethod
    def floors(
        self,
        node: Node,
        sizes: list[int],
        quick: bool,
        deadline: float = math.inf,
        limit: float = math.inf,
    ) -> Floors:
        """Each size with a loss that no subset of the node goes below, as `node_floors` gives."""

    @abstractmethod
    def gap(self, floors: dict[int, float]) -> float:
        """How much better than the best so far an open subset can be, by those sizes' floors."""

    def sizes_within(self, low: int, high: int, terms: int) -> list[int]:
        """The wanted sizes of a node with those fields."""
        return [size for size in self.sizes if low <= size <= high]

    def rules(self, width: int) -> Rules | None:
        constraints = self.problem.constraints
        return constraints.rules() if constraints.active else None

    def subsets(self, node: Node) -> int:
        """How many subsets of the wanted sizes it holds, allowed or not."""
        if not node.terms:
            return sum(map(node.count, self.sizes))
        terms_of = self.problem.constraints.terms_of
        chosen = terms_of(node.included)
        free = set(terms_of(node.free)).difference(chosen)
        return math.comb(len(free), node.terms - len(chosen)) if node.terms >= len(chosen) else 0

    def wants(self, members: tuple[int, ...]) -> bool:
        """Whether that subset is allowed, and of a size that is searched."""
        constraints = self.problem.constraints
        return constraints.size(members) in self.term_counts() and constraints.allows(members)

    def score(self, losses: Any, widths: Any) -> Any:
        """What a descent lowers, for arrays of losses and their widths."""
        return losses


@dataclass(eq=False)
class BySize(Goal):
    """Each size is a contest. Its floor is a loss at the size's common width."""

    _orders: dict[int, dict[Entry, Any]] = field(default_factory=dict)  # of `best`, to sort by

    @cached_property
    def symmetry(self) -> Symmetry:
        """Which subsets stand for others that tie with them. An enumeration visits them all."""
        return Symmetry(self.problem, self.sizes if self.bounded else (), self.tuning)

    def roots(self) -> list[Node]:
        """The trees in order of their number of subsets."""
        problem = self.problem
        if problem.constraints.grouped:
            return [root for size in self.sizes for root in self._grouped_roots(size)]
        trees: list[Node] = []
        for size in reversed(self.sizes):
            high = trees[-1].high if trees else size
            near = high - size < SIZES_PER_TREE or not self.bounded
            if trees and near and problem.space(size) is problem.space(high):
                trees[-1] = trees[-1]._replace(low=size)
            else:
                trees.append(Node(problem.include, problem.free, size, size))
        return sorted(trees, key=lambda tree: max(tree.count(tree.low), tree.count(tree.high)))

    def term_counts(self) -> Sequence[int]:
        return self.sizes

    def sizes_within(self, low: int, high: int, terms: int) -> list[int]:
        if terms:
            return [terms] if terms in self.sizes else []
        return super().sizes_within(low, high, terms)

    def rules(self, width: int) -> Rules | None:
        return self.symmetry.rules(width)

    def enter(self, entries: Iterable[Entry]) -> None:
        by_size: dict[int, dict[tuple[int, ...], float]] = {}
        for loss, members in entries:
            by_size.setdefault(self.problem.constraints.size(members), {})[members] = loss
        for size, new in by_size.items():
            every = [entry for entry in self.best.get(size, []) if entry[1] not in new]
            every += [(loss, members) for members, loss in new.items()]
            known = self._orders.get(size, {})
            self._orders[size] = {entry: known.get(entry) or self.order(entry) for entry in every}
            every.sort(key=self._orders[size].__getitem__)
            self.best[size] = self.symmetry.with_ties(every, self.top)

    def order(self, entry: Entry) -> tuple[Any, ...]:
        return self.problem.order(entry)

    def cutoffs(self, sizes: list[int], widths: range) -> Cutoffs:
        if not self.problem.constraints.grouped:
            return {size: self._last_place(size) for size in sizes}
        last = self._last_place(sizes[0])
        return {width: last and self._at_width(last, width) for width in widths}

    def fill(self, time_is_up: starts.Timer) -> None:
        lacking = [size for size in self.sizes if size not in self.best]
        self.enter(starts.by_addition(self.problem, lacking, time_is_up))

    def floors(
        self,
        node: Node,
        sizes: list[int],
        quick: bool,
        deadline: float = math.inf,
        limit: float = math.inf,
    ) -> Floors:
        """Where no open subset is allowed and independent, the best so far is the floor."""
        for size, floor in node_floors(self.problem, node, sizes, quick, deadline, limit):
            if floor == math.inf and size in self.best:
                loss, members = self.best[size][0]
                floor = self.problem.restate(loss, len(members), self.problem.common_width(size))
            yield size, floor

    def gap(self, floors: dict[int, float]) -> float:
        """The most by which a size's bound lies above the value of its best subset."""
        problem = self.problem
        gaps = [0.0]
        for size, floor in floors.items():
            if size not in self.best:
                return math.inf
            loss, members = self.best[size][0]
            bound = problem.value(floor, problem.common_width(size))
            gaps.append(bound - problem.value(loss, len(members)))
        return max(gaps)

    def _grouped_roots(self, size: int) -> list[Node]:
        """One tree for all the widths of a size, unless each width has its own components."""
        problem = self.problem
        widths = problem.widths(size)
        spans = [(widths[0], widths[-1])]
        if problem.space(widths[0]) is not problem.space(widths[-1]):
            spans = [(width, width) for width in widths]
        return [Node(problem.include, problem.free, low, high, size) for low, high in spans]

    def _last_place(self, size: int) -> Entry | None:
        entries = self.best.get(size, [])
        return entries[-1] if len(entries) == self.top else None

    def _at_width(self, cutoff: Entry, width: int) -> Entry:
        """A stand-in of that width, which is beaten by every subset that beats the cutoff."""
        problem = self.problem
        loss, members = cutoff
        common = problem.common_width(problem.constraints.size(members))
        loss = problem.restate(loss, len(members), common)
        latest = (len(problem.sample.kept),) * width
        if problem.restate(loss, common, width) == loss:
            # Of two subsets of one size neither begins with the other, so their order is settled
            # within the shorter one's length.
            return loss, (members + latest)[:width]
        above = problem.restate(limit(loss, problem.space(common).power), common, width)
        return above + RESTATING * (1 + abs(problem.value(loss, common))), latest


@dataclass(eq=False, kw_only=True)
class Penalised(Goal):
    """One contest, for the least -2 ln L plus a charge. Its `sizes` and floors go by width."""

    penalty: Penalty
    unit: float  # what 1 of `score` is in units of -2 ln L
    terms: list[int] | None  # the numbers of terms, if only some are wanted

    @classmethod
    def of(
        cls, problem: Problem, charges: np.ndarray, terms: list[int] | None = None, top: int = 1
    ) -> "Penalised":
        """`charges` has a number for each width from 0 to the rank; infinity bars that width."""
        data = problem.space(1).data
        unit = float(problem.sample.rows or 0) if data is None else data.null_deviance
        widths = [w for w in range(len(problem.include), len(charges)) if charges[w] < math.inf]
        if terms is not None:
            widths = [w for w in widths if any(w in problem.widths(size) for size in terms)]
        exact_fit = EXACT_FIT if data is None else min(EXACT_FIT, NEGLIGIBLE_DEVIANCE / unit)
        penalty = Penalty(charges / unit, data is None, exact_fit)
        return cls(problem, widths, top, penalty=penalty, unit=unit, terms=terms)

    @property
    def leaders(self) -> list[Entry]:
        return self.best.get(ALL_SIZES, [])

    def roots(self) -> list[Node]:
        """One tree; or, where groups have to be counted, one for each number of terms."""
        problem = self.problem
        widths = [width for width in self.sizes if self._to_beat(width)[0] > 0]
        if self.terms is None or not problem.constraints.grouped:
            return [Node(problem.include, problem.free, widths[0], widths[-1])] if widths else []
        spans = {size: problem.widths(size) for size in self.terms if size}
        return [Node(problem.include, problem.free, s[0], s[-1], k) for k, s in spans.items() if s]

    def term_counts(self) -> Sequence[int]:
        return range(len(self.problem.constraints.terms) + 1) if self.terms is None else self.terms

    def wants(self, members: tuple[int, ...]) -> bool:
        return len(members) in self.sizes and super().wants(members)

    def score(self, losses: Any, widths: Any) -> Any:
        """The penalised loss, or for least squares its logarithm, which cannot overflow."""
        losses = np.maximum(losses, self.penalty.floor)
        charges = self.penalty.charges.take(widths, mode="clip")
        return (np.log(losses) if self.penalty.logarithmic else losses) + charges

    def enter(self, entries: Iterable[Entry]) -> None:
        leanest = self.problem.constraints.leanest
        losses = {members: loss for loss, members in self.leaders}
        losses |= {
            leanest(members, self.terms): loss for loss, members in entries if loss < math.inf
        }
        if every := [(loss, members) for members, loss in losses.items()]:
            self.best[ALL_SIZES] = sorted(every, key=self.order)[: self.top]

    def order(self, entry: Entry) -> tuple[Any, ...]:
        """Losses go on the tie grid first. Of equals the narrowest wins, and then the earliest."""
        loss, members = entry
        power = self.problem.space(1).power
        on_grid = float(grade(max(loss, self.penalty.floor), power) * TIE) ** (1 / power)
        return float(self.score(on_grid, len(members))), len(members), members

    def cutoffs(self, sizes: list[int], widths: range) -> Cutoffs:
        return {width: self._to_beat(width) for width in sizes}

    def fill(self, time_is_up: starts.Timer) -> None:
        """Enter the smallest allowed model. The tree of a number of terms lacks the empty one."""
        self.enter(starts.smallest(self.problem, self.term_counts(), self.wants, time_is_up))

    def floors(
        self,
        node: Node,
        sizes: list[int],
        quick: bool,
        deadline: float = math.inf,
        limit: float = math.inf,
    ) -> Floors:
        space = self.problem.space(1)
        floors = [0.0] * len(sizes)
        if fits_the_time(space, limit):
            floors = least_loss(space, node.included, node.free, sizes, quick, deadline)
        return zip(sizes, (min(floor, ANY_LOSS) for floor in floors), strict=True)

    def gap(self, floors: dict[int, float]) -> float:
        """By how much an open model's BIC, or other such score, can be lower than the leader's."""
        if not self.leaders:
            return math.inf
        loss, members = self.leaders[0]
        scores = [self.score(loss, len(members)), *map(self.score, floors.values(), floors)]
        return float(self.unit * (scores[0] - min(scores)))

    def _to_beat(self, width: int) -> Entry:
        """A stand-in of that width, which every model that beats the last leader beats too.

        Its loss is 0 if no model of that width can.
        """
        latest = (len(self.problem.sample.kept),) * width
        if len(self.leaders) < self.top:
            return ANY_LOSS, latest
        loss, members = self.leaders[-1]
        loss = max(loss, self.penalty.floor)
        if width == len(members):
            return loss, members
        power = self.problem.space(1).power
        return max(float(equivalent(self.penalty, loss, power, len(members), width)), 0.0), latest


def charges_of(problem: Problem, by: str | float) -> np.ndarray:
    """What "bic", "aic", "aicc" or a price for each coefficient adds to -2 ln L, at each width."""
    sample = problem.sample
    rows = sample.rows or 0
    widths = np.arange(problem.rank + 1.0)
    if by != "aicc":
        return widths * (math.log(rows) if by == "bic" else 2.0 if by == "aic" else float(by))
    # Hurvich and Tsai's correction counts the intercept, and the variance of a normal model.
    counts = widths + sample.intercept + (sample.family is None)
    spare = rows - counts - 1
    return np.where(spare > 0, 2 * counts * rows / np.maximum(spare, 1), np.inf)
