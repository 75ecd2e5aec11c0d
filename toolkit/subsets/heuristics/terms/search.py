"""Moves between the allowed subsets of one size.

Every move is made of one step: score each term that may join a partial subset. A single exchange
often cannot leave a subset, as when a term needs another or the budget is spent. So the general
move takes out several terms and fills up again: a large-neighbourhood search.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain

import numpy as np

from toolkit.kernels.constraints import IN, OPEN, OUT
from toolkit.kernels.exact.stack import CHOSEN, FREE
from toolkit.kernels.local.additions import TermTable, score_additions
from toolkit.kernels.local.allowed import keep_allowed, narrow_row
from toolkit.kernels.local.factorisation import new_factorisation
from toolkit.kernels.local.losses import families
from toolkit.kernels.local.objective import Objective
from toolkit.kernels.local.search import IMPROVEMENT
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics.starts import Gains
from toolkit.subsets.heuristics.state import SPARE, HeuristicState
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.problem import Problem


class Allowed:
    """The allowed subsets of one size. It has scratch space, so each thread needs its own."""

    def __init__(self, problem: Problem, size: int) -> None:
        self.constraints = problem.constraints
        self.rules = problem.constraints.rules()
        self.widest = problem.widths(size)[-1]
        if overlaps := self.constraints.overlaps:  # the rules count all the variables of each term
            self.widest += len(overlaps.spares)
        forced = self.constraints.variables_of(self.constraints.forced_terms)
        self.variables = np.array(forced + problem.free, np.int64)
        self.their_terms = self.rules.term_of[self.variables]
        self.stack = nodes.stack_of(nodes.Node((), tuple(self.variables), 0, self.widest, size))

    def mask(self, terms: Collection[int]) -> np.ndarray:
        mask = np.zeros(len(self.constraints.terms), bool)
        mask[list(terms)] = True
        return mask

    def status(self, chosen: np.ndarray, available: np.ndarray | None = None) -> np.ndarray:
        """IN, OPEN or OUT for each term, in the subsets that have the `chosen` ones.

        Both arguments are masks. A term that is OPEN may still turn out to be in no allowed subset.
        """
        held = chosen[self.their_terms]
        free = ~held if available is None else ~held & available[self.their_terms]
        included = self.variables[held]
        others = self.variables[free]
        stack = self.stack
        if (d := len(included)) <= self.widest:
            stack[:d, CHOSEN] = included
            stack[d, :CHOSEN] = (len(others), d, self.widest)
            stack[d, FREE : FREE + len(others)] = others
            if narrow_row(self.rules, stack, d):
                return self.rules.status.copy()
        return np.full(len(chosen), OUT)

    def keep_best(self, chosen: np.ndarray, losses: np.ndarray, count: int) -> None:
        """Leave finite only the `count` least losses of terms that complete an allowed subset."""
        order = np.argsort(losses, kind="stable")[: np.count_nonzero(losses < np.inf)]
        keep_allowed(self.rules, chosen, order, losses, count)


Scorer = Callable[[Sequence[int], np.ndarray], np.ndarray]
"""From some variables and some terms to a loss for every term: infinite if it was not asked for,
or if it would make the subset dependent."""

CALLS_PER_FACTORISATION = 16
"""Updates gather rounding errors, so after this many calls the subset is factored afresh."""


class KernelScorer:
    """A `Scorer` for subsets of up to `width` variables. `terms` lists each term's variables."""

    def __init__(
        self, objective: Objective, terms: Sequence[Sequence[int]], width: int, stop: np.ndarray
    ) -> None:
        self.objective = objective
        self.stop = stop
        self.calls = 0
        self.qr = new_factorisation(objective, width)
        self.state = families.new_state(objective, width)
        starts = np.cumsum([0, *map(len, terms)], dtype=np.int64)
        self.table = TermTable(starts, np.fromiter(chain.from_iterable(terms), np.int64))

    def __call__(self, base: Sequence[int], terms: np.ndarray) -> np.ndarray:
        losses = np.full(len(self.table.starts) - 1, np.inf)
        restart = self.calls % CALLS_PER_FACTORISATION == 0
        self.calls = self.calls + 1
        subset = self.objective, self.qr, self.state
        members = np.array(base, np.int64)
        score_additions(*subset, restart, members, self.table, terms, losses, self.stop)
        return losses


class DefinitionScorer:
    """A `Scorer` that fits each subset afresh, and remembers it for all the jobs."""

    def __init__(
        self, shared: HeuristicState, space: Space, terms: Sequence[Sequence[int]]
    ) -> None:
        self.shared = shared
        self.space = space
        self.terms = terms

    def __call__(self, base: Sequence[int], terms: np.ndarray) -> np.ndarray:
        losses = np.full(len(self.terms), np.inf)
        for t in terms.tolist():
            if not self.shared.stop[0]:
                losses[t] = self.loss([*base, *self.terms[t]])
        return losses

    def loss(self, members: Sequence[int]) -> float:
        fitted = self.shared.fitted
        if (key := tuple(sorted(members))) not in fitted:
            fitted[key] = criteria.loss(self.space, key)
        return fitted[key]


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
        self.shared = shared
        self.size = size
        self.effort = effort
        self.problem = shared.problem
        self.constraints = shared.problem.constraints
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
        path = [(base, ranking(self.additions(base), 0).copy())]
        retreats = self.size
        while path and retreats >= 0 and not self.stopped:
            terms, keys = path[-1]
            if keys[t := int(keys.argmin())] == np.inf:
                path.pop()
                retreats -= 1
            elif len(terms) + 1 == self.size:
                return float(self._additions[terms][t]), terms | {t}
            else:
                keys[t] = np.inf
                longer = terms | {t}
                path.append((longer, ranking(self.additions(longer), len(path)).copy()))
        return None

    def score(self, terms: Terms) -> Scored:
        """An allowed subset with its loss."""
        base = terms - {last := max(terms - self.forced)}
        return float(self._losses(base, np.array([last]))[last]), terms

    def descend(self, start: Scored) -> Scored:
        """Replace each term in turn by its best substitute, until none has a better one."""
        loss, terms = start
        confirmed = 0
        passed = [terms]
        waiting = sorted(terms - self.forced)
        while confirmed < len(waiting) and terms not in self._optima and not self.stopped:
            held = waiting.pop(0)
            losses = self.additions(terms - {held})
            best = int(losses.argmin())
            confirmed = confirmed + 1
            if best != held and losses[best] < loss - IMPROVEMENT * abs(loss):
                loss = float(losses[best])
                terms = terms - {held} | {best}
                held = best
                confirmed = 1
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
        heap = self._shortlist
        room = self.shared.top + SPARE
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
        problem = self.problem
        members = self.constraints.members_of(terms)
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
