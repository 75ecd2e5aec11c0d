"""The conditions on a form as quadratic inequalities, and the tree of the forms that meet them.

With c = C1 and V = 1'C1, a form x of k items

- has r ≥ t > 0 only if x'(t²C - cc'/V)x ≤ 0;
- has α ≥ a only if x'(diag C - (1 - a (k - 1) / k) C)x ≤ 0.

The tree only discards. What it lets through is scored afresh.
"""

from collections.abc import Sequence

import numpy as np

from toolkit.kernels.scales import FINISHED, Inequalities, Levels, sift

_SLICE = 20_000_000  # operations between looks at the stop flag: about 20 ms
_MOST_SURVIVORS = 1024  # of a slice, after which the inequalities may be tightened
_ITEMS_A_FACTOR = 2  # more factors make a node dearer, and save few more nodes
_MOST_FACTORS = 50
_FACTORING_ROUNDS = 8
_ROOT_MOVES = 100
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
    where y marks the chosen items and the step is 1 or -1. The items are decided in the order in
    which they suit the inequality of the matrix `guide`, the best first.
    """

    def __init__(
        self, guide: np.ndarray, included: np.ndarray, free: np.ndarray, wanted: int
    ) -> None:
        drops = 2 * wanted > free.sum()
        self._base = included | free if drops else included
        self._step = -1 if drops else 1
        self._path = np.zeros(free.sum() - wanted if drops else wanted, dtype=np.int64)
        self._order = np.flatnonzero(free)
        if len(self._path):
            costs = _root_costs(self._in_choices(guide), len(self._path))
            self._order = self._order[np.argsort(costs, kind="stable")]
        self._depth = 0
        self._start = 0
        self.nodes = 0
        self.require([])

    @property
    def finished(self) -> bool:
        return self._depth == FINISHED

    def require(self, matrices: Sequence[np.ndarray], rounding: float = 0.0) -> None:
        """From now on, let through only the forms with x'Mx ≤ 0 for each of these matrices.

        `rounding` is how far any of their entries may be off.
        """
        count = len(matrices)
        items = len(self._order)
        size = len(self._path)
        rank = _factor_count(items)
        self._inequalities = Inequalities(
            rests=np.empty((count, items, items)),
            factors=np.empty((count, rank, items)),
            floors=np.zeros((count, items + 1, size + 1, items)),
            limits=np.empty(count),
        )
        self._levels = Levels(
            sums=np.zeros((size + 1, count)),
            links=np.zeros((size + 1, count, items)),
            scores=np.zeros((size + 1, count, rank)),
            tangents=np.zeros((size + 1, count, rank)),
            costs=np.empty(items),
            cheapest=np.empty(size),
            slope=np.empty(rank),
        )
        for q, matrix in enumerate(matrices):
            rest, factors = _split(self._in_choices(matrix))
            self._inequalities.rests[q] = rest
            self._inequalities.factors[q] = factors
            for start in range(items if size else 0):
                block = _floors(rest[start:, start:], size)
                self._inequalities.floors[q, start, 1 : len(block) + 1, start:] = block
            # A bound adds up some n² entries of M and of F'F, by sums of at most n terms each.
            n = len(matrix)
            largest = np.abs(matrix).max() + np.square(factors).sum(axis=0).max(initial=0)
            margin = n**2 * (rounding + 16 * n * _EPSILON * largest)
            self._inequalities.limits[q] = margin - self._base @ matrix @ self._base

    def advance(self, nodes: int | None = None) -> np.ndarray:
        """Visit so many nodes, or a slice. Returns the forms that got through, as masks."""
        size = len(self._path)
        if nodes is None:
            nodes = _SLICE // (1 + self._inequalities.factors.size + size * len(self._order))
        survivors = np.empty((_MOST_SURVIVORS, size), dtype=np.int64)
        self._depth, self._start, found, visited = sift(
            self._inequalities, self._levels, self._path, self._depth, self._start, nodes, survivors
        )
        self.nodes += visited
        forms = np.tile(self._base, (found, 1))
        np.put_along_axis(forms, self._order[survivors[:found]], self._step > 0, axis=1)
        return forms

    def _in_choices(self, matrix: np.ndarray) -> np.ndarray:
        """The matrix of x'Mx in y, less a constant. As y² = y, linear terms are diagonal."""
        linear = 2 * self._step * (matrix @ self._base)[self._order]
        return matrix[np.ix_(self._order, self._order)] + np.diag(linear)


def load_kernel() -> None:
    """Load or compile the tree's kernel, by a call with no work."""
    Tree(np.eye(2), np.zeros(2, dtype=bool), np.ones(2, dtype=bool), 1).advance(0)


def _factor_count(items: int) -> int:
    return min(items // _ITEMS_A_FACTOR, _MOST_FACTORS)


def _split(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """D and F with M = D + F'F. Any F is valid, and one that leaves D little to share is best.

    It comes from principal axis factoring: the leading eigenvectors of the interactions, whose
    diagonal is free and is set to that of F'F in each round.
    """
    items = len(matrix)
    rank = _factor_count(items)
    factors = np.zeros((rank, items))
    shared = _interactions(matrix)[1]
    for _ in range(_FACTORING_ROUNDS if rank else 0):
        np.fill_diagonal(shared, np.square(factors).sum(axis=0))
        means = shared.mean(axis=0)
        values, vectors = np.linalg.eigh(shared - means - means[:, None] + means.mean())
        factors = (vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0))).T
    return matrix - factors.T @ factors, factors


def _root_costs(matrix: np.ndarray, size: int) -> np.ndarray:
    """Each item's cost in the root's bound, with z found by Frank and Wolfe's method."""
    rest, factors = _split(matrix)
    floors = _floors(rest, size)[-1]
    z = np.zeros(len(factors))
    for turn in range(_ROOT_MOVES):
        cheapest = np.argsort(floors + 2 * z @ factors)[:size]
        z += 2 / (turn + 3) * (factors[:, cheapest].sum(axis=1) - z)
    return floors + 2 * z @ factors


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


def _floors(matrix: np.ndarray, size: int) -> np.ndarray:
    """Row m - 1 has the least that each item adds to y'My as one of m, for m up to `size`.

    Among m items, y'My is the sum over each item j of M[j, j] + 2 (m - 1) u[j] and its m - 1
    entries of E. Those are at least the m - 1 smallest of its row: Gilmore and Lawler's bound.
    """
    effects, shared = _interactions(matrix)
    np.fill_diagonal(shared, np.inf)
    partners = np.sort(shared, axis=1)[:, : min(size, len(matrix)) - 1] + 2 * effects[:, None]
    return np.vstack([matrix.diagonal(), partners.T]).cumsum(axis=0)
