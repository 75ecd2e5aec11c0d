"""Moves between the allowed subsets of one size.

Every move is made of one step: score each term that may join a partial subset. A single exchange
often cannot leave a subset, as when a term needs another or the budget is spent. So the general
move takes out several terms and fills up again: a large-neighbourhood search.
"""

import heapq
import math
from collections.abc import Callable, Iterable

import numpy as np

from toolkit.kernels.constraints import IN, OPEN
from toolkit.kernels.local.search import IMPROVEMENT
from toolkit.subsets.heuristics.starts import Gains
from toolkit.subsets.heuristics.state import SPARE, HeuristicState
from toolkit.subsets.heuristics.terms.allowed import Allowed
from toolkit.subsets.heuristics.terms.scoring import DefinitionScorer, KernelScorer, Scorer
from toolkit.subsets.problem import criteria

Terms = frozenset[int]  # the forced ones are among them
Scored = tuple[float, Terms]

Ranking = Callable[[np.ndarray, int], np.ndarray]
"""From each term's loss, and how many terms have been added so far, to keys: the least is taken."""

NEIGHBOURS = 64
"""Only this many of the best last terms are tested against the constraints, and can be chosen."""

REMEMBERED_STEP = 0.2
"""The effort that a step counts for if it has been taken before, and is only looked up."""


def greedy(losses: np.ndarray, added: int) -> np.ndarray:
    return losses


class TermSearch:
    """Losses are restated at the size's common width, so that all its subsets can be compared."""

    def __init__(self, shared: HeuristicState, size: int, effort: float = math.inf) -> None:
        self.shared, self.size, self.effort = shared, size, effort
        self.problem, self.constraints = shared.problem, shared.problem.constraints
        self.allowed = Allowed(self.problem, size)
        self.forced = frozenset(self.constraints.forced_terms)
        self.movable = size - len(self.forced)
        self.variables = [term.variables for term in self.constraints.terms]
        self.term_widths = self.allowed.rules.widths
        self.widths = self.problem.widths(size)
        self.evaluated = 0
        self._scorers: dict[int, Scorer] = {}
        self._additions: dict[Terms, np.ndarray] = {}
        self._optima: dict[Terms, Scored] = {}
        self._shortlist: list[tuple[float, tuple[int, ...]]] = []  # a heap of (-loss, terms)
        self._listed: set[tuple[int, ...]] = set()

    @property
    def stopped(self) -> bool:
        return bool(self.shared.stop[0])

    @property
    def spent(self) -> bool:
        """Whether no new move should begin."""
        return self.effort <= 0 or self.stopped

    def additions(self, base: Terms) -> np.ndarray:
        """For each term, the loss of `base` with it; infinite if it may not be the next."""
        if base in self._additions:
            self.effort -= REMEMBERED_STEP
            return self._additions[base]
        self.effort -= 1
        chosen = self.allowed.mask(base)
        status = self.allowed.status(chosen)
        needed = (status == IN) & ~chosen
        losses = self._losses(base, np.flatnonzero(needed if needed.any() else status == OPEN))
        self.evaluated += int(np.count_nonzero(losses < np.inf))
        if len(base) + 1 == self.size:
            self.allowed.keep_best(chosen, losses, max(NEIGHBOURS, self.shared.top + SPARE))
            self._offer(base, losses)
        self._additions[base] = losses
        return losses

    def fill(self, base: Terms, ranking: Ranking = greedy) -> Scored | None:
        """Add terms up to the size. From a dead end it steps back, at most once for each term."""
        path, retreats = [(base, ranking(self.additions(base), 0).copy())], self.size
        while path and retreats >= 0 and not self.stopped:
            terms, keys = path[-1]
            if keys[t := int(keys.argmin())] == np.inf:
                path.pop()
                retreats -= 1
            elif len(terms) + 1 == self.size:
                return float(self._additions[terms][t]), terms | {t}
            else:
                keys[t], longer = np.inf, terms | {t}
                path.append((longer, ranking(self.additions(longer), len(path)).copy()))
        return None

    def score(self, terms: Terms) -> Scored:
        """An allowed subset with its loss."""
        base = terms - {last := max(terms - self.forced)}
        return float(self._losses(base, np.array([last]))[last]), terms

    def descend(self, start: Scored) -> Scored:
        """Replace each term in turn by its best substitute, until none has a better one."""
        (loss, terms), confirmed, passed = start, 0, [start[1]]
        waiting = sorted(terms - self.forced)
        while confirmed < len(waiting) and terms not in self._optima and not self.stopped:
            held = waiting.pop(0)
            losses = self.additions(terms - {held})
            best, confirmed = int(losses.argmin()), confirmed + 1
            if best != held and losses[best] < loss - IMPROVEMENT * abs(loss):
                loss, terms = float(losses[best]), terms - {held} | {best}
                held, confirmed = best, 1
                passed.append(terms)
            waiting.append(held)
        end = self._optima.get(terms, (loss, terms))
        self._optima.update(dict.fromkeys(passed, end))
        return end

    def without(self, terms: Terms, removed: Iterable[int]) -> Terms:
        """Take out those terms, and all that require them, or they would come straight back."""
        gone = set(removed)
        while more := {a for a, b in self.constraints.requires if b in gone and a in terms} - gone:
            gone |= more
        return terms - gone

    def best(self, count: int) -> list[Scored]:
        return [(-loss, frozenset(terms)) for loss, terms in heapq.nlargest(count, self._shortlist)]

    def report(self) -> None:
        members_of = self.constraints.members_of
        candidates = [(list(members_of(terms)), -loss) for loss, terms in self._shortlist]
        self.shared.add(self.size, candidates, self.evaluated)

    def _offer(self, base: Terms, losses: np.ndarray) -> None:
        """Keep the best subsets of full size."""
        heap, room = self._shortlist, self.shared.top + SPARE
        for t in np.flatnonzero(losses < (-heap[0][0] if len(heap) == room else np.inf)).tolist():
            if (terms := tuple(sorted(base | {t}))) not in self._listed:
                self._listed.add(terms)
                push = heapq.heappushpop if len(heap) == room else heapq.heappush
                push(heap, (-float(losses[t]), terms))

    def _losses(self, base: Terms, terms: np.ndarray) -> np.ndarray:
        """A partial subset is judged at the least width that it can have when it is full."""
        members = self.constraints.members_of(base)
        if not self.constraints.grouped:
            return self._scorer(self.size)(members, terms)
        if (overlaps := self.constraints.overlaps) is None:
            return self._losses_of_whole_terms(members, terms, self.size - len(base) - 1)
        sharing = [t for t in overlaps.ranked(terms.tolist()) if overlaps.shared(t, base)]
        # A term that is still to come may add no width at all.
        losses = self._losses_of_whole_terms(members, np.setdiff1d(terms, sharing), 0)
        for t in sharing:
            losses[t] = np.inf if self.stopped else self._fitted(base | {t})
        return losses

    def _fitted(self, terms: Terms) -> float:
        """The loss from its definition, for terms whose basis no kernel can update."""
        problem, members = self.problem, self.constraints.members_of(terms)
        if len(members) > self.widths[-1]:
            return math.inf
        width = max(len(members), self.widths[0])
        loss = criteria.loss(problem.space(width), members)
        return problem.restate(loss, width, problem.common_width(self.size))

    def _losses_of_whole_terms(
        self, members: tuple[int, ...], terms: np.ndarray, to_come: int
    ) -> np.ndarray:
        """Each term adds all its variables, and at least `to_come` more will follow."""
        losses = np.full(len(self.variables), np.inf)
        common = self.problem.common_width(self.size)
        least = len(members) + self.term_widths[terms] + to_come
        widths = np.maximum(least, self.widths[0])
        if self.problem.definition.loss is None:  # the width does not enter the value
            return self._scorer(common)(members, terms[widths <= self.widths[-1]])
        for width in set(widths[widths <= self.widths[-1]].tolist()):
            found = self._scorer(width)(members, alike := terms[widths == width])
            losses[alike] = [self.problem.restate(loss, width, common) for loss in found[alike]]
        return losses

    def _scorer(self, width: int) -> Scorer:
        space = self.problem.space(width)
        if id(space) not in self._scorers:
            scorer: Scorer
            if space.data is not None:
                scorer = DefinitionScorer(self.shared, space, self.variables)
            elif space.ridge:
                scorer = Gains(space, self.variables).losses
            else:
                objective = self.shared.objective(width)
                scorer = KernelScorer(objective, self.variables, self.widths[-1], self.shared.stop)
            self._scorers[id(space)] = scorer
        return self._scorers[id(space)]
