"""Whether some set of terms meets the constraints: a small branch and bound on inequalities.

The question is NP-hard once quotas overlap, so it gets a fixed effort, and may stay undecided. The
effort is counted and not timed, so that a resumed search is given the same sizes.

A node is closed only on grounds that are checked here. Either one inequality fails, in whole
numbers; or a weighted sum of them fails by more than its rounding. A linear program proposes the
weights, and nothing else that it says is believed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from toolkit.kernels.constraints import IN, OUT, Rules

# Work is in rough microseconds.
QUESTION_WORK = 1e5  # for one question
TOTAL_WORK = 5e5  # for all the questions about the sizes of one problem
PATIENT_WORK = 1e6  # for a caller who watches the clock
PLAIN_WORK = 1e4  # before the first linear program, whose library takes long to load
FEW_TERMS = 16  # so few never get a linear program

BUDGET_WEIGHT = 1e4
"""The budget's row is scaled to this, so that the solver's tolerance hides less of its edge."""

PRICE_WEIGHT = 1e-3
"""What the prices count for in the linear program, beside the violation of the other rows."""

IMPROVEMENT = 1e-9
"""A set is cheaper than another if it saves more than this share of that one's prices."""


class Answer(NamedTuple):
    terms: tuple[int, ...] | None  # an allowed set, if one was found
    settled: bool  # whether it is shown that there is no set, or that none has a lower price

    @property
    def impossible(self) -> bool:
        return self.settled and self.terms is None


@dataclass
class Effort:
    """Work that some questions share. Even with none left, each gets a look at its root."""

    left: float = TOTAL_WORK
    each: float = QUESTION_WORK
    time_is_up: Callable[[], bool] | None = None


@dataclass
class Sizes:
    """What is known of the sizes that the rules allow."""

    rules: Rules
    effort: Effort = field(default_factory=Effort)
    _answers: dict[range, Answer] = field(default_factory=dict)

    def answer(self, sizes: range, effort: Effort | None = None) -> Answer:
        """Whether one of them is allowed. Only a new `effort` reopens what is undecided."""
        known = self._answers.get(sizes) or self._implied(sizes)
        if known is None or (effort and not known.settled):
            known = self._answers[sizes] = solve(self.rules, sizes, effort or self.effort)
        return known

    def extreme(self, largest: bool) -> int:
        """The largest or the smallest size above 0, or else 0. In doubt it errs high."""
        end = int(np.count_nonzero(self.rules.given != OUT)) + 1
        if self.answer(range(1, end)).impossible:
            return 0
        low = 1
        high = end - 1
        while low < high:
            middle = (low + high + largest) // 2
            if largest and self.answer(range(middle, end)).impossible:
                high = middle - 1
            elif largest:
                low = middle
            elif found := self.answer(range(1, middle + 1)).terms:
                high = len(found)
            else:
                low = middle + 1
        return low

    def _implied(self, sizes: range) -> Answer | None:
        """By the answer for another range of sizes."""
        for other, known in list(self._answers.items()):
            inside = other.start <= sizes.start and sizes.stop <= other.stop
            if known.impossible and inside:
                return known
            if known.terms is not None and len(known.terms) in sizes:
                return known
        return None


def solve(rules: Rules, sizes: range, effort: Effort, prices: np.ndarray | None = None) -> Answer:
    """An allowed set of one of those sizes; with `prices`, the one of least total price."""
    program = _Program(rules, sizes, prices)
    root = rules.given == IN, rules.given != OUT
    waiting = [root]
    best = None
    linear = False
    may_be_linear = len(rules.costs) > FEW_TERMS and len(program.scales) + len(rules.requires) > 0
    while waiting:
        node = waiting.pop()
        if program.narrow(*node):
            guide = program.relax(*node) if linear else program.urgency(node[0])
            found = None if guide is None else program.complete(*node, guide)
            if found is None and node is root and not linear:
                found = program.complete(*node, program.greedy(*node))
            if found is not None:
                best = found
                if prices is None:
                    break
                program.demand_better(best)
            if guide is not None:
                waiting += _children(*node, guide)
        late = effort.time_is_up is not None and effort.time_is_up()
        if late or program.work > min(effort.left, effort.each):
            break
        if waiting and may_be_linear and not linear and program.work > PLAIN_WORK:
            linear = True
            waiting = [root]
    effort.left -= program.work
    return Answer(best, not waiting or (best is not None and prices is None))


Decisions = tuple[np.ndarray, np.ndarray]
"""A node, as two masks: the terms that are chosen, and those that are chosen or still open."""


def _children(chosen: np.ndarray, possible: np.ndarray, guide: np.ndarray) -> list[Decisions]:
    """The node without its most wanted open term, and then with it."""
    undecided = np.flatnonzero(possible & ~chosen)
    if not len(undecided):
        return []
    term = np.arange(len(chosen)) == undecided[guide[undecided].argmax()]
    return [(chosen.copy(), possible & ~term), (chosen | term, possible.copy())]


class _Program:
    """The quotas, the budget and the size as `rows @ x <= limits`, beside the requirements.

    All are whole numbers, but for the last row, which holds the prices if there are any.
    """

    def __init__(self, rules: Rules, sizes: range, prices: np.ndarray | None) -> None:
        # Quotas that share no term say more in their sum than one by one.
        families = rules.ends[:, 2] == np.arange(len(rules.families))[:, None]
        families = families[families.sum(axis=1) > 1].astype(float)
        every = np.ones(len(rules.costs))
        counts = np.vstack([every, rules.counts, families @ rules.counts])
        size = [sizes.start, sizes.stop - 1]
        at_least, at_most = np.vstack([size, rules.ends[:, :2], families @ rules.ends[:, :2]]).T
        rows = np.vstack([counts, -counts, rules.costs])
        limits = np.concatenate([at_most, -at_least, [rules.budget]])
        scales = np.append(np.ones(2 * len(counts)), BUDGET_WEIGHT / max(rules.budget, 1))
        binding = np.maximum(rows, 0).sum(axis=1) > limits
        self.prices = 0 * every if prices is None else prices / (np.abs(prices).max() or 1)
        self.rows = np.vstack([rows[binding], self.prices])
        self.limits = np.append(limits[binding], math.inf)
        self.scales = scales[binding]
        self.requires = rules.requires
        self.sizes = sizes
        # From 0 to 1/2, and higher for the cheaper term, so that it only breaks ties.
        order = np.lexsort((rules.costs, self.prices))
        self.thrift = np.argsort(order[::-1]) / (2 * len(order))
        self.work = self._pass_work = 100 + (self.rows.size + len(self.requires)) / 40

    def narrow(self, chosen: np.ndarray, possible: np.ndarray) -> bool:
        """Decide in place the terms that the node forces or bars. False if it holds no set."""
        terms, required = self.requires.T
        while True:
            self.work += self._pass_work
            before = np.count_nonzero(possible ^ chosen)
            chosen[required[chosen[terms]]] = True
            possible[terms[~possible[required]]] = False
            if (chosen > possible).any() or not self._meet_rows(chosen, possible):
                return False
            if (chosen > possible).any():
                return False
            if np.count_nonzero(possible ^ chosen) == before:
                return True

    def urgency(self, chosen: np.ndarray) -> np.ndarray:
        """For each term, how much it brings to the quotas that are short."""
        short = self.rows[:-1] @ chosen > self.limits[:-1]
        return np.asarray(self.thrift - self.rows[:-1][short].sum(axis=0))

    def greedy(self, chosen: np.ndarray, possible: np.ndarray) -> np.ndarray:
        """Ranks from taking the most urgent term that fits, again and again, while a row fails."""
        terms, required = self.requires.T
        taken = chosen.copy()
        guide = self.thrift.copy()
        for rank in range(len(taken), 0, -1):
            slack = self.limits - self.rows @ taken
            fitting = possible & ~taken & (self.rows <= np.maximum(slack, 0)[:, None]).all(axis=0)
            fitting[terms[~taken[required]]] = False
            if (slack >= 0).all() or not fitting.any() or self.work > 2 * PLAIN_WORK:
                break
            term = np.where(fitting, self.urgency(taken), -np.inf).argmax()
            taken[term] = True
            guide[term] = rank
            self.work += self._pass_work / 5
        return guide

    def relax(self, chosen: np.ndarray, possible: np.ndarray) -> np.ndarray | None:
        """Shares of the terms that come closest to meeting the rows; None if the node is empty."""
        from scipy import sparse
        from scipy.optimize import linprog

        pairs = len(self.requires)
        places = np.repeat(np.arange(pairs), 2), self.requires.ravel()
        needs = sparse.csr_matrix((np.tile([1.0, -1.0], pairs), places), (pairs, len(chosen)))
        scaled = sparse.csr_matrix(self.rows[:-1] * self.scales[:, None])
        rows = sparse.vstack([scaled, needs], "csr")
        limits = np.append(self.limits[:-1] * self.scales, np.zeros(pairs))
        work = 2_500 + 1.5 * rows.nnz
        self.work += work
        found = linprog(  # its last variable is the violation that every row is allowed
            np.append(PRICE_WEIGHT * self.prices, 1),
            sparse.hstack([rows, -np.ones((len(limits), 1))]),
            limits,
            bounds=np.vstack([np.column_stack([chosen, possible]), [0, np.inf]]),
            options={"time_limit": max(work / 1e4, 1)},  # a hundred times what is expected
        )
        if found.status != 0:
            return self.urgency(chosen)
        weights = np.maximum(-found.ineqlin.marginals, 0)
        row = rows.T @ weights
        limit = weights @ limits
        size = (abs(rows).T @ weights).sum() + weights @ np.abs(limits)
        if self.limits[-1] < math.inf:  # the price to beat joins in, with its own weight
            row += PRICE_WEIGHT * self.prices
            limit += PRICE_WEIGHT * self.limits[-1]
            size += 2 * PRICE_WEIGHT * np.abs(self.prices).sum()
        rounding = 2 * sum(rows.shape) * np.finfo(float).eps * size
        if np.minimum(row * chosen, row * possible).sum() > limit + rounding:
            return None
        return np.asarray(found.x[:-1] + PRICE_WEIGHT * self.thrift)

    def complete(
        self, chosen: np.ndarray, possible: np.ndarray, guide: np.ndarray
    ) -> tuple[int, ...] | None:
        """The chosen terms with the first few that the guide wants, if some number of them does."""
        self.work += self._pass_work
        undecided = np.flatnonzero(possible & ~chosen)
        order = undecided[np.argsort(-guide[undecided], kind="stable")]
        totals = _running_sums(self.rows[:, order]) + (self.rows @ chosen)[:, None]
        fits = (totals <= self.limits[:, None]).all(axis=0)
        entry = np.where(chosen, 0, len(fits))  # how many are taken once the term is in
        entry[order] = np.arange(1, len(fits))
        # A term is without what it requires from its own entry until the other's.
        own, others = entry[self.requires.T]
        changes = np.zeros(len(fits) + 1)
        np.add.at(changes, own[own < others], 1)
        np.add.at(changes, others[own < others], -1)
        fits &= np.cumsum(changes[:-1]) == 0
        if not fits.any():
            return None
        count = np.where(fits, totals[-1], np.inf).argmin()
        return tuple(np.flatnonzero(entry <= count).tolist())

    def demand_better(self, terms: tuple[int, ...]) -> None:
        prices = self.prices[list(terms)]
        self.limits[-1] = np.nextafter(prices.sum() - IMPROVEMENT * np.abs(prices).sum(), -np.inf)

    def _meet_rows(self, chosen: np.ndarray, possible: np.ndarray) -> bool:
        """Any m open terms add to a row at least the sum of its m smallest entries.

        So with a term, a set adds at least its entry and the least that one term fewer can. Without
        it, a set adds at least the least that one term more can, less that entry.
        """
        undecided = np.flatnonzero(possible & ~chosen)
        count = int(np.count_nonzero(chosen))
        fewest = max(self.sizes.start - count, 0)
        most = min(self.sizes.stop - 1 - count, len(undecided))
        if fewest > most:
            return False
        entries = self.rows[:, undecided]
        sums = _running_sums(np.sort(entries, axis=1))
        negative = np.count_nonzero(entries < 0, axis=1)
        slack = (self.limits - self.rows @ chosen)[:, None]

        def least(fewest: int, most: int) -> np.ndarray:
            taken = np.minimum(np.maximum(negative, fewest), min(most, len(undecided)))
            return np.asarray(sums[np.arange(len(sums)), taken])[:, None]

        if (least(fewest, most) > slack).any():
            return False
        barred = (least(fewest - 1, most - 1) + entries > slack).any(axis=0) if most else True
        forced = (least(fewest + 1, most + 1) - entries > slack).any(axis=0)
        possible[undecided] &= ~np.asarray(barred)
        chosen[undecided] |= forced | (fewest == len(undecided))
        return True


def _running_sums(entries: np.ndarray) -> np.ndarray:
    """Column m has the sum of each row's first m entries."""
    sums = np.zeros((len(entries), entries.shape[1] + 1))
    np.cumsum(entries, axis=1, out=sums[:, 1:])
    return sums
