"""The conditions on a form as quadratic inequalities, and the tree of the forms that meet them.

With c = C1 and V = 1'C1, a form x of k items

- has r ≥ t > 0 only if x'(t²C - cc'/V)x ≤ 0;
- has α ≥ a only if x'(diag C - (1 - a (k - 1) / k) C)x ≤ 0.

The tree only discards. What it lets through is scored afresh.
"""

from collections.abc import Sequence

import numpy as np

from toolkit.kernels.scales import FINISHED, sift

_SLICE = 200_000  # nodes between looks at the stop flag: about 20 ms
_MOST_SURVIVORS = 1024  # of a slice, after which the inequalities may be tightened
_EPSILON = np.finfo(float).eps


def r_at_least(covariances: np.ndarray, r: float) -> np.ndarray:
    """The matrix of the first inequality."""
    along_full = covariances.sum(axis=1) / np.sqrt(covariances.sum())
    return r**2 * covariances - np.outer(along_full, along_full)


def alpha_at_least(covariances: np.ndarray, alpha: float, size: int) -> np.ndarray:
    """The matrix of the second."""
    return np.diag(covariances.diagonal()) - (1 - alpha * (size - 1) / size) * covariances


class Tree:
    """The forms that hold `included` and `wanted` of the `free` items, in slices of a search.

    To keep more than half of the free items, it chooses those to drop. So a form is base + step y,
    where y marks the chosen items and the step is 1 or -1.
    """

    def __init__(
        self, covariances: np.ndarray, included: np.ndarray, free: np.ndarray, wanted: int
    ) -> None:
        drops = 2 * wanted > free.sum()
        self._base = included | free if drops else included
        self._step = -1 if drops else 1
        self._path = np.zeros(free.sum() - wanted if drops else wanted, dtype=np.int64)
        # The bound is loose by what the undecided items share, so those that share most go first.
        places = np.flatnonzero(free)
        shared = _interactions(r_at_least(covariances, 1)[np.ix_(places, places)])[1]
        self._order = places[np.argsort(-np.square(shared).sum(axis=1), kind="stable")]
        self._largest = np.abs(covariances).max()
        self._depth = 0
        self._start = 0
        self.nodes = 0
        self.require([])

    @property
    def finished(self) -> bool:
        return self._depth == FINISHED

    def require(self, matrices: Sequence[np.ndarray]) -> None:
        """From now on, let through only the forms with x'Mx ≤ 0 for each of these matrices."""
        items = len(self._order)
        self._matrices = np.empty((len(matrices), items, items))
        self._floors = np.zeros((len(matrices), items + 1, len(self._path) + 1, items))
        self._limits = np.empty(len(matrices))
        for q, matrix in enumerate(matrices):
            # As y² = y, the terms that are linear in y go on the diagonal.
            linear = 2 * self._step * (matrix @ self._base)[self._order]
            self._matrices[q] = matrix[np.ix_(self._order, self._order)] + np.diag(linear)
            _fill_floors(self._floors[q], self._matrices[q])
            # A bound adds up some n² entries, by sums of at most n terms each.
            margin = 16 * len(matrix) ** 3 * _EPSILON * max(np.abs(matrix).max(), self._largest)
            self._limits[q] = margin - self._base @ matrix @ self._base

    def advance(self, nodes: int = _SLICE) -> np.ndarray:
        """Visit up to so many nodes. Returns the forms that got through, as rows of a mask."""
        count, items, _ = self._matrices.shape
        size = len(self._path)
        survivors = np.empty((_MOST_SURVIVORS, size), dtype=np.int64)
        self._depth, self._start, found, visited = sift(
            self._matrices, self._floors, self._limits, self._path, self._depth, self._start, nodes,
            survivors, np.zeros((size + 1, count)), np.zeros((size + 1, count, items)),
            np.empty(size),
        )  # fmt: skip
        self.nodes += visited
        forms = np.tile(self._base, (found, 1))
        np.put_along_axis(forms, self._order[survivors[:found]], self._step > 0, axis=1)
        return forms


def load_kernel() -> None:
    """Load or compile the tree's kernel, by a call with no work."""
    Tree(np.eye(2), np.zeros(2, dtype=bool), np.ones(2, dtype=bool), 1).advance(0)


def _interactions(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The u and E of M[i, j] = u[i] + u[j] + E[i, j] off the diagonal, with the least E."""
    count = len(matrix)
    totals = matrix.sum(axis=1) - matrix.diagonal()
    effects = np.zeros(count)
    if count > 2:
        effects = (totals - totals.sum() / (2 * (count - 1))) / (count - 2)
    rest = matrix - effects - effects[:, None]
    np.fill_diagonal(rest, 0)
    return effects, rest


def _fill_floors(floors: np.ndarray, matrix: np.ndarray) -> None:
    """The floors of `sift`, for each start and each number m of items to come.

    Among m items, y'My is the sum over each item j of M[j, j] + 2 (m - 1) u[j] and its m - 1
    entries of E. Those are at least the m - 1 smallest of its row: Gilmore and Lawler's bound.
    """
    for start in range(len(matrix) if floors.shape[1] > 1 else 0):
        block = matrix[start:, start:]
        most = min(floors.shape[1] - 1, len(block))
        effects, rest = _interactions(block)
        np.fill_diagonal(rest, np.inf)
        partners = np.sort(rest, axis=1)[:, : most - 1] + 2 * effects[:, None]
        floors[start, 1 : most + 1, start:] = block.diagonal()
        floors[start, 2 : most + 1, start:] += partners.cumsum(axis=1).T
