"""Finding the linear relations within a group, and those by which terms overlap.

`overlaps.py` says what follows from the latter.

An ordinary table has none, which one Cholesky factorisation shows. In a table with more columns
than rows, any set of columns that fills the rows is dependent. That is no overlap, and such a set
stays barred. There the relations are sought among all the groups together, if they do not fill the
rows, or else between pairs of terms.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from toolkit import inputs
from toolkit.subsets.losses.definitions import independent_basis
from toolkit.subsets.problem.constraints import Constraints, Term
from toolkit.subsets.problem.overlaps import NEGLIGIBLE, Dependency, leading_rows
from toolkit.subsets.problem.sample import Sample

NEAR = 1 - 1e-9
"""Spans with a squared cosine above this go on to the test of their rank."""

Relations = tuple[np.ndarray, np.ndarray]
"""Some variables, and rows of weights under which they sum to 0."""


def with_basis(term: Term, sample: Sample) -> Term:
    """A group is searched by a basis of its span, so all the dummies of a factor may be given.

    A ridge makes any columns independent, and then none is redundant.
    """
    basis = every = sorted(term.variables + term.redundant)
    if len(every) > 1 and not sample.ridge and independent_basis(sample.variables[every]) is None:
        basis = []
        for j in every:
            if independent_basis(sample.variables[[*basis, j]]) is not None:
                basis.append(j)
    return term._replace(variables=tuple(basis), redundant=tuple(sorted({*every} - {*basis})))


def dependencies_of(sample: Sample, constraints: Constraints) -> tuple[Dependency, ...]:
    """Those among the terms that may be chosen. Only a group can be left with fewer variables."""
    if not constraints.grouped or sample.ridge:  # a ridge makes any columns independent
        return ()
    found = [part for part in _relations(sample, constraints) if len(part[1])]
    return _of_groups(_reduced(found, constraints), constraints) if found else ()


def _relations(sample: Sample, constraints: Constraints) -> Iterator[Relations]:
    vectors = sample.variables
    terms = constraints.forced_terms + constraints.free_terms
    every = constraints.variables_of(terms)
    room = _room(sample, len(every))
    if (whole := _among(vectors, every, room)) is not None:
        if sample.rows is not None or not _is_generic(whole[1]):
            yield whole
            return
        room = len(every) - len(whole[1])
    groups = [t for t in terms if len(constraints.terms[t].variables) > 1]
    grouped = constraints.variables_of(constraints.with_required(groups))
    if _among(vectors, grouped, room) is None:
        yield from _in_pairs(vectors, constraints, room)
        return
    cosines = np.square(vectors[list(every)] @ _span(vectors, grouped)).sum(axis=1)
    inside = np.array(every)[cosines > NEAR].tolist()
    yield from filter(None, [_among(vectors, sorted({*grouped, *inside}), room)])


def _room(sample: Sample, count: int) -> float:
    """The rank at which that many columns would fill the rows; infinite if they cannot."""
    if sample.rows is None or count <= len(sample.weights) - sample.intercept:
        return math.inf
    return len({row.tobytes() for row in sample.x}) - sample.intercept


def _is_generic(weights: np.ndarray) -> bool:
    """A matrix does not tell its rows. If they were too few, each relation needs a whole basis."""
    count, width = weights.shape
    return count > 1 and bool(((np.abs(weights) > NEGLIGIBLE).sum(axis=1) > width - count).all())


def _among(vectors: np.ndarray, variables: Sequence[int], room: float) -> Relations | None:
    """A relation for each variable outside a basis; None if the variables fill the rows."""
    rows = vectors[list(variables)]
    basis = inputs.independent_columns(rows.T)
    if len(basis) >= room:
        return None
    others = np.setdiff1d(np.arange(len(rows)), basis)
    weights = np.zeros((len(others), len(rows)))
    if len(others):
        weights[:, basis] = np.linalg.lstsq(rows[basis].T, rows[others].T, rcond=None)[0].T
        weights[np.arange(len(others)), others] = -1
    return np.array(variables), weights


def _span(vectors: np.ndarray, variables: Sequence[int]) -> np.ndarray:
    """Orthonormal columns."""
    rows = vectors[list(variables)]
    if len(rows) > 1:
        rows = rows[inputs.independent_columns(rows.T)]
    return np.asarray(np.linalg.qr(rows.T)[0])


def _in_pairs(vectors: np.ndarray, constraints: Constraints, room: float) -> Iterator[Relations]:
    """Between a group and another term, each with all that it requires."""
    terms = constraints.forced_terms + constraints.free_terms
    reaches = [constraints.with_required([t]) for t in terms]
    variables = [constraints.variables_of(reach) for reach in reaches]
    has_group = np.array(list(map(len, variables))) > np.array(list(map(len, reaches)))
    spans = [_span(vectors, own).T for own in variables]
    starts = np.cumsum([0, *map(len, spans)])
    stacked = np.vstack(spans)
    for i in np.flatnonzero(has_group).tolist():
        cosines = stacked @ spans[i].T
        # The squared cosines between two spans sum to the squares of their block.
        sums = np.add.reduceat(np.square(cosines).sum(axis=1), starts[:-1])
        for j in np.flatnonzero(sums > NEAR).tolist():
            seen = has_group[j] and j < i
            if not seen and np.linalg.norm(cosines[starts[j] : starts[j + 1]], 2) ** 2 > NEAR:
                both = sorted({*variables[i], *variables[j]})
                yield from filter(None, [_among(vectors, both, room)])


def _reduced(found: list[Relations], constraints: Constraints) -> list[Dependency]:
    """The same relations in reduced echelon form: each ends with a variable that no other has."""

    def ranking(j: int) -> tuple[int, int, int]:
        term = constraints.term_of[j]
        return constraints.levels[term], term, j

    variables = sorted({j for own, _ in found for j in own.tolist()}, key=ranking)
    place = {j: i for i, j in enumerate(variables)}
    blocks = []
    for own, weights in found:
        blocks.append(np.zeros((len(weights), len(variables))))
        blocks[-1][:, [place[j] for j in own.tolist()]] = _unit(weights)
    stacked = np.vstack(blocks)
    rows = np.linalg.qr(stacked[leading_rows(stacked)].T)[0].T
    spares = sorted(len(variables) - 1 - i for i in leading_rows(rows.T[::-1]))
    dependencies = []
    for spare, row in zip(spares, _unit(np.linalg.solve(rows[:, spares], rows)), strict=True):
        held = [*np.flatnonzero(np.abs(row[:spare]) > NEGLIGIBLE / len(row)).tolist(), spare]
        dependencies.append(
            Dependency(tuple(variables[i] for i in held), tuple(row[held].tolist()))
        )
    return dependencies


def _of_groups(dependencies: list[Dependency], constraints: Constraints) -> tuple[Dependency, ...]:
    """Those whose spare variable is a group's, and all that are linked to them by some variable.

    Any other can only leave a single column with nothing to add, and every search bars that.
    """

    def ends_in_a_group(dependency: Dependency) -> bool:
        return len(constraints.terms[constraints.term_of[dependency.variables[-1]]].variables) > 1

    kept = set(filter(ends_in_a_group, dependencies))
    while True:
        linked = {j for dependency in kept for j in dependency.variables}
        more = {one for one in dependencies if not linked.isdisjoint(one.variables)}
        if more == kept:
            return tuple(one for one in dependencies if one in kept)
        kept = more


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
