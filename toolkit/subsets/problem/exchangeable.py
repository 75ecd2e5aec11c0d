"""Classes of exchangeable variables: any reordering within a class leaves the problem as it was.

Up to a rotation, a loss is a function of a few symmetric p x p matrices: one for the variables, and
one for the targets. Variables are exchangeable if each matrix equals its mean over the reorderings,
and the constraints cannot tell them apart.

The margin. Let a matrix differ from that mean by E, with |E| <= ROUNDING p in the Frobenius norm.
That is 16 roundings an entry, and less than the backward error of the reflections that score a
subset. From data, the matrices are the vectors themselves in a symmetric basis. So vectors within E
of the given ones are exactly exchangeable. To first order the trace losses of two exchanged subsets
then differ, as lengths, by at most 2 |E| (1 + 1 / s), where s is the subset's least singular value.
At p = 30 that is under one tie if s > 0.3. For a smaller s, and for the other forms, it grows as
the error of a score does. `cov=` brings only the vectors' cross-products, so those are tested, and
s^2 takes the place of s.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from toolkit.kernels import space as forms
from toolkit.kernels.exact.likelihood.data import ModelData
from toolkit.kernels.exact.superset.margins import ROUNDING
from toolkit.kernels.space import Space
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.problem import Problem

Classes = list[tuple[int, ...]]
"""Each holds two or more variables, sorted."""

SCREEN = 1e-10  # the quick tests pass sums that differ by this; a wider screen only costs time


def exchangeable(problem: Problem, space: Space, useful: Callable[[Classes], bool]) -> Classes:
    """The classes among the free variables; none as soon as the candidates are not `useful`.

    An ordinary table fails the first test, which is one product of a matrix and a vector.
    """
    # The duals of CANCOR depend on the excluded variables too.
    every = range(len(space.variables))
    rows = list(every) if space.form == forms.CANCOR else sorted(problem.include + problem.free)
    vectors = space.variables[rows]
    sums = vectors @ vectors.sum(axis=0)
    order = np.argsort(sums)
    apart = np.diff(sums[order]) > SCREEN * len(rows)
    if apart.all():
        return []
    # Until the end, classes hold places in `rows`.
    runs = np.split(order, np.flatnonzero(apart) + 1)
    classes = _alike_in_constraints(problem.constraints, rows, runs)
    if useful(classes):
        classes = _refine(classes, _same_entries(vectors @ vectors.T, SCREEN))
    if not useful(classes):
        return []
    matrices = _matrices(space, rows, from_cov=problem.sample.rows is None)
    for matrix in matrices:
        classes = _refine(classes, _same_entries(matrix, ROUNDING * np.sqrt(len(rows))))
    if any(asymmetry(matrix, classes) > ROUNDING * len(rows) for matrix in matrices):
        return []
    classes = [tuple(rows[i] for i in members) for members in classes]
    if space.data is not None:
        classes = _refine(classes, _same_rows(space.data, problem.sample.x, rows))
    return classes if useful(classes) else []


def asymmetry(matrix: np.ndarray, classes: Classes) -> float:
    """The distance of a symmetric matrix from its mean over the reorderings within classes."""
    mean = matrix.copy()
    for members in map(list, classes):
        block = np.ix_(members, members)
        diagonal, count = mean[block].diagonal().mean(), len(members)
        within = (mean[block].sum() - count * diagonal) / (count * (count - 1))
        mean[members] = mean[members].mean(axis=0)
        mean[:, members] = mean[:, members].mean(axis=1, keepdims=True)
        mean[block] = within
        mean[members, members] = diagonal
    return float(np.linalg.norm(matrix - mean))


def _matrices(space: Space, rows: list[int], from_cov: bool) -> list[np.ndarray]:
    """What the loss of a subset of those variables depends on."""
    vectors, targets = space.variables[rows], [space.targets]
    if space.form in (forms.DET, forms.CANCOR, forms.DEVIANCE):
        targets = []
    left, lengths, right = np.linalg.svd(vectors, full_matrices=False)
    left, right = left[:, lengths > ROUNDING], right[lengths > ROUNDING]
    if space.form == forms.NORM:  # tr QKQK also has the block of K that leads out of their span
        outside = space.targets - space.targets @ right.T @ right
        targets.append(outside.T @ space.targets)
    if from_cov:
        products = [vectors @ target.T for target in targets]
        found = [factor @ factor.T for factor in (vectors, *products)]
    else:  # in the basis of the polar decomposition, the variables are a symmetric matrix
        basis = left @ right
        found = [vectors @ basis.T, *(_root(target @ basis.T) for target in targets)]
    return found + [np.diag(np.log(space.weights[rows]))] * (space.form == forms.DET)


def _root(rows: np.ndarray) -> np.ndarray:
    """The symmetric matrix whose columns have the same cross-products as those of `rows`."""
    _, lengths, right = np.linalg.svd(rows, full_matrices=False)
    return np.asarray(right.T * lengths @ right)


Matches = Callable[[int, np.ndarray], np.ndarray]
"""For one variable and some others: whether it can be exchanged with each."""


def _refine(classes: Classes, matches: Matches) -> Classes:
    """Split each class into its first member with those that match it, and so on with the rest."""
    found: Classes = []
    for rest in map(np.array, classes):
        while len(rest) > 1:
            first, others = int(rest[0]), rest[1:]
            same = matches(first, others)
            found += [(first, *others[same].tolist())] * bool(same.any())
            rest = others[~same]
    return found


def _same_entries(matrix: np.ndarray, tolerance: float) -> Matches:
    # If i and j can be exchanged, then M (e_i - e_j) = (M_ii - M_ij) (e_i - e_j). Multiplied by one
    # arbitrary vector, that rules out most pairs without a look at their rows.
    probe = np.cos(np.arange(len(matrix)) ** 2)
    image = matrix @ probe

    def matches(i: int, others: np.ndarray) -> np.ndarray:
        expected = (matrix[i, i] - matrix[i, others]) * (probe[i] - probe[others])
        same = np.abs(image[i] - image[others] - expected) <= SCREEN * len(matrix)
        near = others[same]
        differences = matrix[near] - matrix[i]
        differences[:, i] = 0
        differences[np.arange(len(near)), near] = matrix[near, near] - matrix[i, i]
        same[same] = np.abs(differences).max(axis=1) <= tolerance
        return np.asarray(same)

    return matches


def _same_rows(data: ModelData, x: np.ndarray, variables: list[int]) -> Matches:
    """A likelihood depends on the rows themselves: an exchange must only reorder them."""
    table = np.column_stack([x[:, variables], data.y, data.weights, data.offset[: len(data.y)]])

    def sorted_rows(i: int, j: int) -> np.ndarray:
        exchanged, pair = table.copy(), [variables.index(i), variables.index(j)]
        exchanged[:, pair] = table[:, pair[::-1]]
        return exchanged[np.lexsort(exchanged.T)]

    given = sorted_rows(variables[0], variables[0])
    return lambda i, others: np.array([np.array_equal(sorted_rows(i, j), given) for j in others])


def _alike_in_constraints(
    constraints: Constraints, rows: list[int], runs: Iterable[Sequence[int] | np.ndarray]
) -> Classes:
    """Split the runs into free, ungrouped variables that every constraint treats alike."""
    free, counts = set(constraints.free_terms), constraints.rules().counts
    free -= constraints.overlaps.terms if constraints.overlaps else set()
    links: dict[int, set[tuple[str, int]]] = {}
    for a, b in constraints.requires:
        links.setdefault(a, set()).add(("requires", b))
        links.setdefault(b, set()).add(("is required by", a))
    alike: dict[Hashable, list[int]] = {}
    for run, places in enumerate(runs):
        for i in sorted(map(int, places)):
            t = constraints.term_of[rows[i]]
            term = constraints.terms[t]
            if t in free and len(term.variables + term.redundant) == 1:
                cost = None if constraints.budget is None else term.cost
                key = run, cost, counts[:, t].tobytes(), frozenset(links.get(t, ()))
                alike.setdefault(key, []).append(i)
    return [tuple(members) for members in alike.values() if len(members) > 1]
