"""What the slices of one search leave to each other, in one process: a diagonal, and cached rows.

No answer depends on it. It goes when the search's space does.
"""

import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from toolkit.kernels.space import Space
from toolkit.subsets.exact.perspective.layout import Workspace
from toolkit.subsets.losses.certificates import diagonal, perspective

UNIMPORTANT = 0.02
"""The importance of a variable of no worth, where one that has a share in the relaxation has 1."""


class Diagonal(NamedTuple):
    columns: np.ndarray  # whether each variable is one of those that it was checked for
    own: np.ndarray | None  # None if nothing could be taken out but the ridge
    tuned: bool = False


@dataclass
class Memory:
    diagonal: Diagonal | None = None
    idle: list[Workspace] = field(default_factory=list)  # a slice takes one out while it works
    spent: float = 0.0  # by all the slices, in rough nanoseconds

    def own_for(self, space: Space, columns: np.ndarray) -> np.ndarray | None:
        """A diagonal that holds for those variables, if they have one."""
        known = self.diagonal
        if known is None or not known.columns[columns].all():
            covered = (
                np.zeros(len(space.variables), bool) if known is None else known.columns.copy()
            )
            covered[columns] = True
            known = self.diagonal = Diagonal(
                covered, perspective.own_of(space, np.flatnonzero(covered))
            )
        return known.own

    def tune(self, space: Space, included: np.ndarray, free: np.ndarray, adds: int) -> None:
        """Move the diagonal to the variables that matter in that node, once."""
        known = self.diagonal
        if known is None or known.own is None or known.tuned or not 0 < adds < len(free):
            return
        self.diagonal = known._replace(tuned=True)
        worths = perspective.relax(space, known.own, included, free, adds).worths
        importance = np.ones(len(space.variables))
        level = np.sort(worths)[-adds]
        importance[free] = np.fmin(worths / max(level, 1e-300), 1) ** 2 + UNIMPORTANT
        columns = np.flatnonzero(known.columns)
        products = diagonal.cross_products(space, columns)
        own = diagonal.weighted(space, products, known.own[columns], importance[columns])
        if own is not None:
            self.diagonal = Diagonal(
                known.columns, perspective.spread_over(space, columns, own), True
            )


_MEMORIES: dict[tuple[int, int, float], Memory] = {}


def memory_of(space: Space) -> Memory:
    key = id(space.targets), id(space.variables), space.ridge
    if key not in _MEMORIES:
        for array in (space.targets, space.variables):
            weakref.finalize(array, _MEMORIES.pop, key, None)
    return _MEMORIES.setdefault(key, Memory())
