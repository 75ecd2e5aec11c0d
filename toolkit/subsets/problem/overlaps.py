"""Terms whose spans overlap, as a region does with its schools, and the basis of a set of them.

A model is a set of terms. Its loss is that of the span of their variables, and its width is that
span's rank. One rule bars a term that is only a copy: *each term must add something to the model's
other terms that are no wider than it*, where a term's width counts those that it requires. So a
region may stand beside its schools, and two codings of one factor may not.

The variables are ranked by the width of their terms, the narrowest first, and a model's basis keeps
each one that those before it do not determine. By the rule, every term keeps a variable, so the
basis names the terms. `dependencies.py` finds the linear relations from which all this follows.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import DEPENDENT

NEGLIGIBLE = math.sqrt(DEPENDENT)
"""What is left of a dependency of length 1, when it counts as met."""

REMEMBERED = 100_000
"""Sets of terms whose answers are kept."""


class Dependency(NamedTuple):
    """Variables whose weighted sum is 0. The last is *spare*: those before it determine it.

    They are in the order of their ranking, and no other dependency has this one's spare variable.
    """

    variables: tuple[int, ...]
    weights: tuple[float, ...]


class Overlaps:
    """What the dependencies imply for sets of terms.

    `term_of` gives each variable's term, and `levels` each term's width with all that it requires.
    """

    def __init__(
        self, dependencies: Sequence[Dependency], term_of: np.ndarray, levels: Sequence[int]
    ) -> None:
        variables = sorted({j for dependency in dependencies for j in dependency.variables})
        self._term_of = term_of
        self._levels = levels
        self._owners = term_of[variables]
        self._spares = np.array([dependency.variables[-1] for dependency in dependencies], np.int64)
        self._weights = np.zeros((len(dependencies), len(variables)))
        for row, dependency in zip(self._weights, dependencies, strict=True):
            row[np.searchsorted(variables, dependency.variables)] = dependency.weights
        self._dropped: dict[frozenset[int], frozenset[int]] = {}
        self.terms = frozenset(self._owners.tolist())  # those that take part
        self.spares = frozenset(self._spares.tolist())  # the only variables that a basis may lack

    def __getstate__(self) -> dict[str, object]:
        """Threads add to the answers while a slice is pickled, and they would only be bulk."""
        return vars(self) | {"_dropped": {}}

    def ranked(self, terms: Iterable[int]) -> list[int]:
        """Those of the terms that take part, the narrowest first."""
        return sorted(self.terms.intersection(terms), key=lambda t: (self._levels[t], t))

    def dropped(self, terms: Iterable[int]) -> frozenset[int]:
        """The variables of the terms that are not in their basis. More terms never drop fewer.

        A spare variable is dropped if its dependency, with the help of earlier ones, can do without
        the variables of the absent terms.
        """
        present = self.terms.intersection(terms)
        if (found := self._dropped.get(present)) is None:
            chosen = np.zeros(len(self._levels), bool)
            chosen[list(present)] = True
            rows = np.flatnonzero(chosen[self._term_of[self._spares]])
            lacking = self._weights[rows][:, ~chosen[self._owners]]
            found = frozenset(self._spares[np.delete(rows, leading_rows(lacking))].tolist())
            if len(self._dropped) < REMEMBERED:
                self._dropped[present] = found
        return found

    def has_copy(self, terms: Iterable[int], widths: Sequence[int] | np.ndarray) -> bool:
        """Whether a term adds nothing to the others that are no wider. A superset then has one too.

        `widths` are the terms' numbers of variables.
        """
        present = self.terms.intersection(terms)
        for level in {self._levels[self._term_of[j]] for j in self.dropped(present)}:
            no_wider = {t for t in present if self._levels[t] <= level}
            peers = (t for t in no_wider if self._levels[t] == level)
            if any(self.shared(t, no_wider) == widths[t] for t in peers):
                return True
        return False

    def shared(self, term: int, terms: Collection[int]) -> int:
        """The dimension of what a term has in common with the others of those terms."""
        if term not in self.terms:
            return 0
        return len(self.dropped({*terms, term})) - len(self.dropped(set(terms) - {term}))


def leading_rows(rows: np.ndarray) -> list[int]:
    """The rows that have more than `NEGLIGIBLE` left, outside the span of those before them."""
    basis = np.zeros((min(rows.shape), rows.shape[1]))
    found: list[int] = []
    for i in np.flatnonzero(np.linalg.norm(rows, axis=1) > NEGLIGIBLE).tolist():
        if len(found) == len(basis):
            break
        known = basis[: len(found)]
        left = rows[i] - (known @ rows[i]) @ known
        left -= (known @ left) @ known  # Gram-Schmidt is accurate once it is repeated
        if (length := math.sqrt(left @ left)) > NEGLIGIBLE:
            basis[len(found)] = left / length
            found.append(i)
    return found
