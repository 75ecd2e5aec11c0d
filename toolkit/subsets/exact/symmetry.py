"""Searching one subset for all that differ only in exchangeable variables, and listing the rest.

Such subsets form an *orbit*, and tie. Its earliest takes the first few variables of each class. So
the search is told that each variable of a class requires the one before it, which leaves 1 subset
of the 145 million that take 14 of 30 equally correlated variables.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, repeat

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.exchangeable import Classes, exchangeable
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.tuning import Tuning

MAX_VARIABLES = 2_000  # the test forms p x p matrices

Members = tuple[int, ...]


@dataclass(eq=False)
class Symmetry:
    """The classes of a search for those sizes. With no sizes it looks for none."""

    problem: Problem
    sizes: Sequence[int]
    tuning: Tuning
    _found: dict[int, tuple[Classes, Constraints]] = field(default_factory=dict)  # by space

    def classes(self, width: int) -> Classes:
        return self._at(width)[0]

    def rules(self, width: int) -> Rules | None:
        """The constraints for a kernel, with those that leave the earliest subset of each orbit."""
        constraints = self._at(width)[1]
        return constraints.rules() if constraints.active else None

    def with_ties(
        self, ranked: list[tuple[float, Members]], top: int
    ) -> list[tuple[float, Members]]:
        """The first `top` of all that are in the orbits of some ranked (loss, members)."""
        if not any(map(self.classes, {len(members) for _, members in ranked})):
            return ranked[:top]
        orbits: dict[Members, Iterator[tuple[float, Members]]] = {}
        for loss, members in ranked:
            classes = self.classes(len(members))
            first = _refilled(members, classes, -1)
            orbits.setdefault(first, zip(repeat(loss), orbit(first, classes)))
        return list(islice(heapq.merge(*orbits.values(), key=self.problem.order), top))

    def _at(self, width: int) -> tuple[Classes, Constraints]:
        space = self.problem.space(width)
        constraints = self.problem.constraints
        if id(space) not in self._found:
            classes = exchangeable(self.problem, space, self._pays) if self._large_sizes() else []
            if classes:
                terms = (constraints.terms_of(members) for members in classes)
                chains = tuple((b, a) for chain in terms for a, b in pairwise(chain))
                constraints = replace(constraints, requires=constraints.requires + chains)
            self._found[id(space)] = classes, constraints
        return self._found[id(space)]

    def _large_sizes(self) -> list[int]:
        """How many free terms each size adds, if it has more than a few subsets."""
        constraints = self.problem.constraints
        if len(constraints.include + constraints.free) > MAX_VARIABLES:
            return []
        adds = (max(size - len(constraints.forced_terms), 0) for size in self.sizes)
        return [
            k
            for k in adds
            if math.comb(len(constraints.free_terms), k) > self.tuning.symmetry_above
        ]

    def _pays(self, classes: Classes) -> bool:
        """Whether the orbits of some size are far fewer than its subsets.

        The orbits of size k are the coefficient of x^k in the product of 1 + x + ... + x^m over the
        classes, of m variables each. A term in no class has m = 1.
        """
        if not classes:
            return False
        count = len(self.problem.constraints.free_terms)
        adds = {min(k, count - k) for k in self._large_sizes()}
        orbits = np.ones(1)  # floats, which overflow to infinity in silence
        for m in [*map(len, classes), *repeat(1, count - sum(map(len, classes)))]:
            orbits = np.convolve(orbits, np.ones(m + 1))[: max(adds) + 1]
        return any(self.tuning.least_orbit * float(orbits[k]) <= math.comb(count, k) for k in adds)


def orbit(first: Members, classes: Classes) -> Iterator[Members]:
    """The subsets with as many of each class as the earliest, `first`, in dictionary order."""
    following = {a: b for members in classes for a, b in pairwise(members)}
    subset = first
    while True:
        yield subset
        # The next subset lacks the last member that is followed, in its class, by a non-member.
        held = set(subset)
        movable = [j for j in subset if j in following and following[j] not in held]
        if not movable:
            return
        subset = _refilled(subset, classes, movable[-1])


def _refilled(subset: Members, classes: Classes, dropped: int) -> Members:
    """Replace each class's members from `dropped` on by its earliest variables after that one."""
    held = set(subset)
    for members in classes:
        moved = [j for j in members if j >= dropped and j in held]
        held.difference_update(moved)
        held.update(islice((j for j in members if j > dropped), len(moved)))
    return tuple(sorted(held))
