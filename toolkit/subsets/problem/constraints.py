"""Which subsets are allowed. The exact search, the heuristics and the certificates all ask here.

A *term* is a group of variables that enter together, or a single variable. A subset's *size* counts
its terms, and its *width* counts its variables. `members` are always variables, never terms. Where
terms overlap, the members are a basis of their span, which `overlaps.py` defines.
`constraint_arguments.py` reads the caller's arguments, and `kernels/constraints.py` has the same
rules for compiled code.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from toolkit.kernels.constraints import IN, OPEN, OUT, Rules
from toolkit.subsets.problem.feasibility import PATIENT_WORK, Answer, Effort, Sizes, solve
from toolkit.subsets.problem.overlaps import Dependency, Overlaps

BUDGET_SLACK = 1e-12
"""A cost may pass the budget by this share, so that prices of 0.1 and 0.2 fit a budget of 0.3."""

TICK_BITS = 52
"""The bits of a budget in `in_ticks`: one fewer than a float holds."""

MANY_SIZES = 30
"""Above this many sizes, finding the largest allowed one first saves questions."""


class Term(NamedTuple):
    name: Hashable  # of the group, or of the column
    variables: tuple[int, ...]  # sorted, and linearly independent
    cost: float = 0.0
    redundant: tuple[int, ...] = ()  # a group's variables that `variables` determine


class Quota(NamedTuple):
    counted: tuple[int, ...]  # a term for each column or group that it lists, so some may repeat
    at_least: int
    at_most: int


@dataclass(frozen=True)
class Constraints:
    """Terms are numbered in the order of their first variables, and hold every variable once."""

    terms: tuple[Term, ...]
    included: tuple[int, ...] = ()  # terms
    excluded: tuple[int, ...] = ()
    requires: tuple[tuple[int, int], ...] = ()  # (a, b): term a is chosen only together with b
    quotas: tuple[Quota, ...] = ()
    budget: float | None = None
    priced: bool = False  # whether costs were given
    dependencies: tuple[Dependency, ...] = ()  # between terms; `Problem` finds them

    @cached_property
    def grouped(self) -> bool:
        """Whether a size can differ from a width."""
        return any(len(term.variables) > 1 for term in self.terms)

    @property
    def active(self) -> bool:
        """Whether there is more to obey than `include` and `free`."""
        return self.grouped or bool(self.requires or self.quotas) or self.budget is not None

    @cached_property
    def forced_terms(self) -> tuple[int, ...]:
        """The included terms, and all that they require."""
        return self.with_required(self.included)

    @cached_property
    def free_terms(self) -> tuple[int, ...]:
        """The terms that are not forced, not excluded, and require nothing that is excluded."""
        barred = self.with_requiring(self.excluded)
        return tuple(sorted(set(range(len(self.terms))).difference(barred, self.forced_terms)))

    @cached_property
    def include(self) -> tuple[int, ...]:
        """The members of the forced terms. A narrower term that overlaps may displace some."""
        return self.members_of(self.forced_terms)

    @cached_property
    def free(self) -> tuple[int, ...]:
        """The variables of the free terms."""
        return self.variables_of(self.free_terms)

    @cached_property
    def term_of(self) -> dict[int, int]:
        """Each variable's term."""
        return {j: t for t, term in enumerate(self.terms) for j in term.variables + term.redundant}

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """Each term's number of variables, with those of all that it requires."""
        every = range(len(self.terms))
        return tuple(len(self.variables_of(self.with_required([t]))) for t in every)

    @cached_property
    def overlaps(self) -> Overlaps | None:
        """None if every term brings all its variables to every subset."""
        if not self.dependencies:
            return None
        return Overlaps(self.dependencies, self._rules.term_of, self.levels)

    def with_required(self, terms: Iterable[int]) -> tuple[int, ...]:
        """The terms, and all that they require."""
        return _closure(terms, self._links[0])

    def with_requiring(self, terms: Iterable[int]) -> tuple[int, ...]:
        """The terms, and all that require one of them."""
        return _closure(terms, self._links[1])

    def variables_of(self, terms: Iterable[int]) -> tuple[int, ...]:
        """Those of each term on its own, whether or not the terms overlap."""
        return tuple(sorted(j for t in terms for j in self.terms[t].variables))

    def members_of(self, terms: Iterable[int]) -> tuple[int, ...]:
        """The variables that stand for the terms: a basis of their span, with some of each term.

        If a term is only a copy of others, no variable is left out. They are then dependent, as a
        column and its copy are, and have an infinite loss.
        """
        if self.overlaps is None:
            return self.variables_of(terms)
        terms = tuple(terms)
        dropped = () if self.has_copy(terms) else self.dropped(terms)
        return tuple(j for j in self.variables_of(terms) if j not in dropped)

    def dropped(self, terms: Iterable[int]) -> frozenset[int]:
        """The variables of the terms that their basis does without."""
        return self.overlaps.dropped(terms) if self.overlaps else frozenset()

    def has_copy(self, terms: Iterable[int]) -> bool:
        """Whether one of the terms that overlap adds nothing to the others that are no wider."""
        return self.overlaps is not None and self.overlaps.has_copy(terms, self._rules.widths)

    def leanest(self, members: tuple[int, ...], sizes: Collection[int] | None) -> tuple[int, ...]:
        """The same model, less each term that adds nothing and that the constraints can spare.

        A penalty cannot tell those models apart. `sizes` are those allowed, or None for all.
        """
        terms = set(self.terms_of(members))
        for t in self.overlaps.ranked(terms)[::-1] if self.overlaps else ():
            fewer = self.members_of(terms - {t})
            sized = sizes is None or len(terms) - 1 in sizes
            if len(fewer) == len(members) and sized and self.allows(fewer):
                return self.leanest(fewer, sizes)
        return members

    def terms_of(self, members: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({self.term_of[j] for j in members}))

    def names(self, members: Iterable[int]) -> tuple[Hashable, ...]:
        """The names of a subset's terms."""
        return tuple(self.terms[t].name for t in self.terms_of(members))

    def with_redundant(self, members: Sequence[int]) -> tuple[int, ...]:
        """Every variable that the subset's terms bring, as a result lists them."""
        terms = [self.terms[t] for t in self.terms_of(members)]
        return tuple(sorted(j for term in terms for j in term.variables + term.redundant))

    def size(self, members: Sequence[int]) -> int:
        return len(self.terms_of(members)) if self.grouped else len(members)

    def cost(self, members: Iterable[int]) -> float | None:
        """None if no costs were given."""
        costs = (self.terms[t].cost for t in self.terms_of(members))
        return math.fsum(costs) if self.priced else None

    def allows(self, members: Sequence[int]) -> bool:
        """Whether the subset obeys every constraint. Linear dependence is not looked at."""
        rules = self._rules
        chosen = np.zeros(len(self.terms), bool)
        terms = self.terms_of(members)
        chosen[list(terms)] = True
        held = rules.counts @ chosen
        return bool(
            set(members).issuperset(self.members_of(terms))
            and (rules.given != np.where(chosen, OUT, IN)).all()
            and (chosen[rules.requires[:, 0]] <= chosen[rules.requires[:, 1]]).all()
            and ((rules.ends[:, 0] <= held) & (held <= rules.ends[:, 1])).all()
            and rules.costs @ chosen <= rules.budget
        )

    def rules_out(self, terms: Collection[int]) -> bool:
        """Whether the terms are already too dear or too many for a quota, or have a copy."""
        rules = self._rules
        held = rules.counts[:, list(terms)].sum(axis=1)
        too_dear = rules.costs[list(terms)].sum() > rules.budget
        return bool(too_dear or (held > rules.ends[:, 1]).any() or self.has_copy(terms))

    def widths(self, size: int) -> range:
        """A range that holds the width of every allowed subset of that size."""
        more = size - len(self.forced_terms)
        if not 0 <= more <= len(self.free_terms):
            return range(0)
        forced = list(self.forced_terms)
        free = list(self.free_terms)
        fewest = self._least_widths[forced].sum() + np.sort(self._least_widths[free])[:more].sum()
        most = np.sort(self._rules.widths[free])[len(free) - more :].sum()
        return range(max(int(fewest), len(self.include)), len(self.include) + int(most) + 1)

    def example(
        self,
        size: int | range,
        holding: Iterable[int] = (),
        avoiding: Iterable[int] = (),
        prices: np.ndarray | None = None,
        time_is_up: Callable[[], bool] | None = None,
    ) -> tuple[int, ...] | None:
        """The members of an allowed subset of that size, or None if none is found.

        It has the terms `holding`, and none of `avoiding`. With `prices`, one for each term, it is
        the cheapest that is found. The search takes a tenth of a second at most, which settles all
        but hard cases. Given `time_is_up` it goes on for a second, or until that says so.
        """
        sizes = size if isinstance(size, range) else range(size, size + 1)
        included = self.included + tuple(holding)
        excluded = self.excluded + tuple(avoiding)
        stricter = self
        if (included, excluded) != (self.included, self.excluded):
            stricter = replace(self, included=included, excluded=excluded)
        effort = None if time_is_up is None else Effort(PATIENT_WORK, PATIENT_WORK, time_is_up)
        terms = stricter.answer(sizes, effort, prices).terms
        return None if terms is None else self.members_of(terms)

    def answer(
        self, sizes: range, effort: Effort | None = None, prices: np.ndarray | None = None
    ) -> Answer:
        """An allowed set of terms that has one of those sizes, or whether there can be none."""
        if not set(self.forced_terms).isdisjoint(self.excluded):
            return Answer(None, settled=True)
        if prices is None:
            return self._sizes.answer(sizes, effort)
        cheapest = solve(self._rules, sizes, effort or Effort(), prices)
        if cheapest.settled or cheapest.terms:
            return cheapest
        return Answer(self._sizes.answer(sizes).terms, settled=False)

    def feasible(self, sizes: Iterable[int]) -> list[int]:
        """Those of the sizes that are not shown to have no allowed subset."""
        sizes = list(sizes)
        if len(sizes) > MANY_SIZES:  # one answer then serves all that are too large
            largest = self.extreme_size(largest=True)
            sizes = [size for size in sizes if size <= largest]
        return [size for size in sizes if not self.answer(range(size, size + 1)).impossible]

    def is_undecided(self, size: int) -> bool:
        """Whether that size has neither an example, nor a proof that there is none."""
        return not self.answer(range(size, size + 1)).settled

    def extreme_size(self, largest: bool) -> int:
        """The size of the largest allowed subset, or of the smallest but the empty one; or 0.

        Where that is not decided, it errs on the high side.
        """
        every = range(1, len(self.terms) + 1)
        return 0 if self.answer(every).impossible else self._sizes.extreme(largest)

    def rules(self) -> Rules:
        """The arrays for kernels. They hold scratch space, so each call makes a copy."""
        return copy_of(self._rules)

    def plain(self) -> dict[str, Any]:
        """Lists and numbers for a JSON file, equal for equal constraints.

        Names are left out. So are the dependencies, which follow from the data, but for rounding.
        """
        return {
            "terms": [[list(t.variables), list(t.redundant), t.cost] for t in self.terms],
            "included": list(self.included),
            "excluded": list(self.excluded),
            "requires": [list(pair) for pair in self.requires],
            "quotas": [[list(q.counted), q.at_least, q.at_most] for q in self.quotas],
            "budget": self.budget,
            "priced": self.priced,
        }

    @cached_property
    def _links(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """What each term requires, and what requires it."""
        needs: dict[int, list[int]] = {}
        needed_by: dict[int, list[int]] = {}
        for a, b in self.requires:
            needs.setdefault(a, []).append(b)
            needed_by.setdefault(b, []).append(a)
        return needs, needed_by

    @cached_property
    def _least_widths(self) -> np.ndarray:
        """For each term, how many variables it has in every basis."""
        spares = self.overlaps.spares if self.overlaps else frozenset()
        return np.array([max(len(set(term.variables) - spares), 1) for term in self.terms])

    @cached_property
    def _rules(self) -> Rules:
        count, quotas = len(self.terms), self.quotas
        given = np.full(count, OUT, np.int64)
        given[list(self.free_terms)], given[list(self.forced_terms)] = OPEN, IN
        counts = np.zeros((len(quotas), count), np.int64)
        ends = np.zeros((len(quotas), 3), np.int64)
        families = np.full((len(quotas), count), -1)
        for q, quota in enumerate(quotas):  # each joins the first family that it does not overlap
            np.add.at(counts[q], list(quota.counted), 1)
            family = (families[: q + 1, list(quota.counted)] < 0).all(axis=1).argmax()
            families[family, list(quota.counted)] = q
            ends[q] = quota.at_least, quota.at_most, family
        widths = np.array([len(term.variables) for term in self.terms], np.int64)
        costs, budget = in_ticks(np.array([term.cost for term in self.terms], float), self.budget)
        return Rules(
            np.array([self.term_of[j] for j in range(len(self.term_of))], np.int64),
            widths,
            given,
            np.array(self.requires, np.int64).reshape(-1, 2),
            counts,
            ends,
            families[: ends[:, 2].max(initial=-1) + 1].copy(),
            costs,
            budget,
            np.argsort(costs, kind="stable"),
            np.argsort(widths, kind="stable"),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.zeros((len(quotas), 4), np.int64),
            np.full(1, math.inf),
        )

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self._rules)


def in_ticks(costs: np.ndarray, budget: float | None) -> tuple[np.ndarray, float]:
    """The prices, and the most that they may sum to, as whole numbers of one small unit.

    This is the one rule for the budget's edge. The unit is the power of two that leaves the limit
    52 bits, and each price is rounded down. A float holds every sum up to twice the limit exactly,
    so no order of summation, in Python or in a kernel, changes what is affordable.
    """
    if budget is None:
        return costs, math.inf
    if budget == 0:
        return np.sign(costs), 0.0
    limit = budget * (1 + BUDGET_SLACK)
    shift = TICK_BITS - math.frexp(limit)[1]
    most = math.floor(math.ldexp(limit, shift))
    ticks = np.floor(np.ldexp(np.minimum(costs, 2 * limit), shift))
    return np.minimum(ticks, most + 1.0), float(most)


def copy_of(rules: Rules) -> Rules:
    """Rules whose arrays can be written to, and are shared with no other thread."""
    return Rules._make(part.copy() if isinstance(part, np.ndarray) else part for part in rules)


def _closure(start: Iterable[int], steps: dict[int, list[int]]) -> tuple[int, ...]:
    """All that can be reached from `start` by those steps."""
    reached, waiting = set[int](), list(start)
    while waiting:
        if (term := waiting.pop()) not in reached:
            reached.add(term)
            waiting += steps.get(term, ())
    return tuple(sorted(reached))
