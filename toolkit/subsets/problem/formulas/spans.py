"""The columns of one term: a basis of what it adds to the intercept and to the terms it contains.

Nothing here looks at any other term, so the order of the formula does not matter. The candidates
are those of treatment coding in a full design, or of the contrasts that C() names. Of these a term
keeps the earliest that are independent on the rows in use.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.inputs import Rows, Standardised, limits
from toolkit.inputs.rank import earliest_independent
from toolkit.subsets.losses.factors import compress
from toolkit.subsets.problem.formulas.factors import UNSEEN, Levels, Values

Pick = tuple[int, ...]
"""One column of a term: the number of its product, and of the column of each of that's factors."""

Part = tuple[tuple[str, bool], ...]  # some factors, each with whether it is reduced

_SLACK = 1e-6  # the share of a column's largest value by which a new row may miss its relation


class Product(NamedTuple):
    """Some of a term's columns: the products of its factors' columns, times `scale`."""

    factors: tuple[str, ...]
    reduced: tuple[bool, ...]  # for each factor, whether it is coded by contrasts
    scale: float


class Term(NamedTuple):
    name: str
    factors: tuple[str, ...]
    products: tuple[Product, ...]
    columns: tuple[str, ...] = ()  # the names of its columns in the design
    picks: tuple[Pick, ...] | None = None  # which they are; None if they are all of the products'


class Coverage(NamedTuple):
    """Which rows a term's fit can speak for, and what its columns are in any other.

    A candidate that the term does not keep was, in every row of the fit, a combination of the
    others. A new row that breaks that relation, as one in an empty cell does, is not estimable:
    what the kept columns gave it would depend on which level is the baseline. So there, as for an
    unseen level, they take their least-squares fit on the intercept and the contained terms. The
    term then adds nothing to those. For a main effect that fit is the columns' mean.

    Each matrix has a row for the intercept, and one for each column of the contained terms.
    `relations` has one more for each of the term's own.
    """

    average: np.ndarray  # with a column for each of the term's
    aliases: tuple[Pick, ...]  # the candidates that were not kept; any others were 0 throughout
    relations: np.ndarray  # with a column for each alias
    slacks: np.ndarray  # how far a row may miss each relation


class Dependence(NamedTuple):
    """How some columns depend on each other and on contained terms. Row 0 is the intercept's."""

    kept: np.ndarray  # a mask of the earliest independent ones
    average: np.ndarray  # the fit of each on the contained terms
    relations: np.ndarray  # the fit of each that is not kept, on the contained terms and on all
    slacks: np.ndarray  # how far a row may miss each of those


def products_of(
    factors: Sequence[str],
    scale: float,
    contained: Iterable[Sequence[str]],
    values: Mapping[str, Values],
) -> tuple[Product, ...]:
    """What a term adds in a full design. `contained` has () for an intercept.

    A factor's span is the constant's plus that of its contrasts. So a term's is a sum of parts, one
    for each choice between the two, of which the contained terms have some already.
    """
    spanned = {frozenset(part) for term in contained for part in _parts(term, values)}
    parts = [part for part in _parts(factors, values) if frozenset(part) not in spanned]
    return tuple(
        Product(tuple(name for name, _ in part), tuple(reduced for _, reduced in part), scale)
        for part in _merged(parts)
    )


def candidates(term: Term, values: Mapping[str, Values]) -> list[Pick]:
    """The columns of the term's products, less those that the levels make 0 in every row."""
    found: list[Pick] = []
    for number, product in enumerate(term.products):
        factors = [values[name] for name in product.factors]
        picks: set[Pick] = set()
        for row in _cells(factors)[0]:
            coded = zip(factors, product.reduced, strict=True)
            picks.update(itertools.product(*(_nonzero(f, reduced, row) for f, reduced in coded)))
            limits.check_design(len(picks))
        found += [(number, *pick) for pick in sorted(picks, key=lambda pick: pick[::-1])]
    return found


def picks_of(term: Term, values: Mapping[str, Values]) -> Sequence[Pick]:
    """The term's columns. Within a product the first factor varies fastest."""
    if term.picks is not None:
        return term.picks
    return [
        (number, *pick[::-1])
        for number, product in enumerate(term.products)
        for pick in itertools.product(*map(range, _widths(product, values)[::-1]))
    ]


def name_of(term: Term, pick: Pick, values: Mapping[str, Values]) -> str:
    product = term.products[pick[0]]
    coded = zip(product.factors, product.reduced, pick[1:], strict=True)
    return ":".join(values[name].names(reduced)[j] for name, reduced, j in coded)


def column(term: Term, pick: Pick, values: Mapping[str, Values]) -> np.ndarray:
    """Factors of one column are multiplied first: a saved search knows its design to the bit."""
    product = term.products[pick[0]]
    single: list[np.ndarray] = []
    others: list[np.ndarray] = []
    for name, reduced, j in zip(product.factors, product.reduced, pick[1:], strict=True):
        factor = values[name]
        (single if len(factor.names(reduced)) == 1 else others).append(factor.column(reduced, j))
    with np.errstate(all="ignore"):
        if single:
            others.append(reduce(np.multiply, single))
        return np.asarray(product.scale * reduce(np.multiply, others))


def with_basis(
    term: Term,
    picks: list[Pick],
    contained: list[Term],
    values: Mapping[str, Values],
    weights: np.ndarray,
    intercept: bool,
) -> tuple[Term, Coverage | None]:
    """The term with those of the candidates `picks` that it keeps. It may keep none.

    A term of numbers that keeps all its columns can speak for any row, and needs no coverage.
    """
    factors = [values[name] for name in term.factors]
    categorical = [factor for factor in factors if isinstance(factor, Levels)]
    if len(factors) == 1 and not categorical:
        return term, None
    full = len(picks) == sum(np.prod(_widths(p, values), dtype=float) for p in term.products)
    rows, weights = _distinct_rows(factors, weights)
    if not len(rows):  # only missing="pairwise" comes here, and is refused for an empty column
        return term, None
    values = {name: values[name].take(rows) for name in term.factors}
    if len(factors) == 1 and len(rows) == len(categorical[0].coding.levels):
        means = [np.average(column(term, pick, values), weights=weights) for pick in picks]
        term = term if full else term._replace(picks=tuple(picks))
        return term, without_aliases(np.array([means]))

    below = [column(other, pick, values) for other in contained for pick in picks_of(other, values)]
    cells = np.array([*below, *(column(term, pick, values) for pick in picks)], float)
    cells = cells.reshape(-1, len(rows)).T
    found = dependence(cells, len(below), weights, intercept)
    kept = tuple(itertools.compress(picks, found.kept))
    if not full or len(kept) < len(picks):
        term = term._replace(picks=kept)
    if not kept or (term.picks is None and not categorical):
        return term, None
    aliases = tuple(itertools.compress(picks, ~found.kept))
    basis = np.concatenate([np.ones(1 + len(below), bool), found.kept])
    return term, Coverage(
        found.average[:, found.kept], aliases, found.relations[basis], found.slacks
    )


def dependence(cells: np.ndarray, below: int, weights: np.ndarray, intercept: bool) -> Dependence:
    """`cells` holds the `below` columns of the contained terms, and then the term's own."""
    scaled = inputs.standardise(
        cells, Rows(np.arange(len(cells)), weights, weights.sum()), intercept
    )
    vectors = compress(scaled.unit)
    independent = earliest_independent(vectors, inputs.DEPENDENT, len(cells) - intercept)
    own = np.arange(cells.shape[1]) >= below
    average = _regression(scaled, vectors, independent & ~own, own)
    relations = _regression(scaled, vectors, independent, own & ~independent)
    dropped = cells[:, own & ~independent]
    missed = np.abs(dropped - relations[0] - cells @ relations[1:])
    slacks = np.maximum(_SLACK * np.abs(dropped).max(axis=0), 2 * missed.max(axis=0))
    return Dependence(independent[own], average[: 1 + below], relations, slacks)


def without_aliases(average: np.ndarray) -> Coverage:
    """The coverage of a term that keeps every candidate."""
    return Coverage(average, (), np.empty((sum(average.shape), 0)), np.empty(0))


def inestimable(
    term: Term, coverage: Coverage, values: Mapping[str, Values], basis: np.ndarray
) -> np.ndarray:
    """A mask of the new rows that break a relation. `basis` has a column for each of its rows."""
    broken = np.zeros(len(basis), bool)
    if term.picks is None:
        return broken
    for pick in set(candidates(term, values)).difference(term.picks, coverage.aliases):
        broken |= column(term, pick, values) != 0
    for j, pick in enumerate(coverage.aliases):
        missed = column(term, pick, values) - basis @ coverage.relations[:, j]
        broken |= np.abs(missed) > coverage.slacks[j]
    return broken


def has_unseen(term: Term, values: Mapping[str, Values], count: int) -> np.ndarray:
    """A mask of the `count` new rows in which a factor of the term has an unseen level."""
    found = np.zeros(count, bool)
    for factor in map(values.get, term.factors):
        if isinstance(factor, Levels):
            found |= factor.codes == UNSEEN
    return found


def _parts(factors: Sequence[str], values: Mapping[str, Values]) -> list[Part]:
    choices = [
        [[(name, True)], []] if values[name].spans_constant else [[(name, False)]]
        for name in factors
    ]
    return [tuple(itertools.chain(*chosen)) for chosen in itertools.product(*choices)]


def _merged(parts: list[Part]) -> list[Part]:
    """Fewer parts with the same span: X and X by a's contrasts are X by all the levels of a."""
    merged: list[Part] = []
    for part in sorted(parts, key=len):
        for other in merged:
            (name, reduced), *more = set(part).difference(other)
            if reduced and not more and len(part) == len(other) + 1:
                whole = tuple((each, flag and each != name) for each, flag in part)
                merged = _merged([*(rest for rest in merged if rest != other), whole])
                break
        else:
            merged.append(part)
    return merged


def _widths(product: Product, values: Mapping[str, Values]) -> list[int]:
    coded = zip(product.factors, product.reduced, strict=True)
    return [len(values[name].names(reduced)) for name, reduced in coded]


def _nonzero(factor: Values, reduced: bool, row: int) -> Sequence[int]:
    if not isinstance(factor, Levels):
        return range(len(factor.names(reduced)))
    if factor.codes[row] < 0:
        return []
    return list(np.flatnonzero(factor.coding.table(reduced)[1][factor.codes[row]]).tolist())


def _cells(factors: Iterable[Values]) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each combination of levels that occurs, and the combination of each row."""
    first = cell = np.zeros(1, np.intp)
    for factor in factors:
        if isinstance(factor, Levels):
            key = cell * (len(factor.coding.levels) - UNSEEN) + (factor.codes - UNSEEN)
            _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    return first, cell


def _distinct_rows(factors: list[Values], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The complete rows and their weights. If all factors are levels, one row for each cell."""
    rows = np.arange(len(weights))
    if all(isinstance(factor, Levels) for factor in factors):
        rows, cell = _cells(factors)
        weights = np.bincount(cell, weights)
    complete = np.all([np.isfinite(factor.marks()[rows]) for factor in factors], axis=0)
    return rows[complete], weights[complete]


def _regression(
    scaled: Standardised, vectors: np.ndarray, on: np.ndarray, of: np.ndarray
) -> np.ndarray:
    """The fit of some columns on others, by masks: a row of intercepts, and one per column."""
    slopes = np.zeros((len(on), np.count_nonzero(of)))
    if slopes.size and on.any():
        solved = np.linalg.lstsq(vectors[:, on], vectors[:, of], rcond=None)[0]
        slopes[on] = solved * scaled.lengths[of] / scaled.lengths[on, None]
    return np.vstack([scaled.means[of] - scaled.means @ slopes, slopes])
