"""What the slices of one search leave to each other, in one process: a diagonal, and cached rows.

No answer depends on it. It goes when the search's space does.
"""

import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from toolkit.kernels.space import Space
from toolkit.subsets.exact.perspective.layout import Workspace
from toolkit.subsets.losses.certificates import diagonal, perspective
from toolkit.subsets.problem.nodes import Node

UNIMPORTANT = 0.02
"""The importance of a variable of no worth, where one that has a share in the relaxation has 1."""


class Diagonal(NamedTuple):
    columns: np.ndarray  # whether each variable is one of those that it was checked for
    own: np.ndarray | None  # None if nothing could be taken out but the ridge
    tuned: bool = False


class Outlook(NamedTuple):
    """Three losses of a node, in ascending order."""

    superset: float
    bound: float
    rounded: float  # that of the variables with the largest shares


@dataclass
class Memory:
    diagonal: Diagonal | None = None
    outlooks: dict[int, Outlook] = field(default_factory=dict)  # by size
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

    def outlook_for(self, space: Space, own: np.ndarray, node: Node) -> Outlook:
        """That of the first node of its largest size."""
        if node.high not in self.outlooks:
            included = np.array(node.included, np.intp)
            free = np.array(node.free, np.intp)
            adds = node.high - len(included)
            relaxed = perspective.relax(space, own, included, free, adds)
            leaders = free[np.argsort(-relaxed.shares)[:adds]]
            self.outlooks[node.high] = Outlook(
                _loss(space, np.append(included, free)),
                relaxed.bound,
                _loss(space, np.append(included, leaders)),
            )
        return self.outlooks[node.high]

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


def _loss(space: Space, columns: np.ndarray) -> float:
    """From the normal equations, which is good enough to choose a bound by."""
    columns = np.sort(columns)
    products = space.variables[columns] @ space.targets.T
    _, slopes, failed = lapack.dposv(diagonal.cross_products(space, columns), products)
    return np.nan if failed else 1 - float(np.vdot(slopes, products))


_MEMORIES: dict[tuple[int, int, float], Memory] = {}


def memory_of(space: Space) -> Memory:
    key = id(space.targets), id(space.variables), space.ridge
    if key not in _MEMORIES:
        for array in (space.targets, space.variables):
            weakref.finalize(array, _MEMORIES.pop, key, None)
    return _MEMORIES.setdefault(key, Memory())
