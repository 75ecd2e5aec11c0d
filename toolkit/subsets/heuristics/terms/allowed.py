"""Which terms may join a partial subset, as the constraints' own routines decide it."""

from collections.abc import Collection

import numpy as np

from toolkit.kernels.constraints import OUT
from toolkit.kernels.exact.stack import CHOSEN, FREE
from toolkit.kernels.local.allowed import keep_allowed, narrow_row
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.problem import Problem


class Allowed:
    """The allowed subsets of one size. It has scratch space, so each thread needs its own."""

    def __init__(self, problem: Problem, size: int) -> None:
        self.constraints, self.rules = problem.constraints, problem.constraints.rules()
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
        included, others, stack = self.variables[held], self.variables[free], self.stack
        if (d := len(included)) <= self.widest:
            stack[:d, CHOSEN], stack[d, :CHOSEN] = included, (len(others), d, self.widest)
            stack[d, FREE : FREE + len(others)] = others
            if narrow_row(self.rules, stack, d):
                return self.rules.status.copy()
        return np.full(len(chosen), OUT)

    def keep_best(self, chosen: np.ndarray, losses: np.ndarray, count: int) -> None:
        """Leave finite only the `count` least losses of terms that complete an allowed subset."""
        order = np.argsort(losses, kind="stable")[: np.count_nonzero(losses < np.inf)]
        keep_allowed(self.rules, chosen, order, losses, count)
