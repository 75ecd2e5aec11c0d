"""The terms that each split chooses from: all of them, or the most promising of a wide table.

A swap weighs every member against every other term, which is too much for thousands of columns. So
forward selection first runs on them all, and the terms that led at some step make up the pool. Each
split has its own, in which its test rows have no say.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit.subsets.losses import fit
from toolkit.subsets.losses.columns import standard_columns
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.shrinkage.splits import Splits

POOL = 512  # terms, unless the subsets are large
TERMS_PER_MEMBER = 4  # and then this many for each member
SCREENING_RIDGES = (0.01, 1.0)  # one favours columns that complement the chosen, and one their like
FLAT = 1e-5  # a training variance below this share of the column's is lost in single precision
BLOCK = 2**20  # numbers of the table that are standardised at once


@dataclass(frozen=True, eq=False)
class Pool:
    """A term's *place* is its number in a pool. Each place is as wide in every split."""

    terms: np.ndarray  # splits × places, the narrowest first
    widths: np.ndarray  # by place
    variables: np.ndarray  # splits × columns: those of the terms, one term after another

    @classmethod
    def of(cls, terms: np.ndarray, constraints: Constraints) -> "Pool":
        every = constraints.terms
        variables = [[j for t in row for j in every[t].variables] for row in terms.tolist()]
        widths = [len(every[t].variables) for t in terms[0]]
        return cls(terms, np.array(widths), np.array(variables))

    @property
    def blank(self) -> int:
        """The number of a column of zeros after the others, which pads a narrower subset."""
        return int(self.variables.shape[1])

    @cached_property
    def starts(self) -> np.ndarray:
        """The first column of each place."""
        return np.asarray(np.cumsum(self.widths) - self.widths)

    @cached_property
    def bands(self) -> list[tuple[slice, int]]:
        """For each width that terms have, their columns and that width."""
        widths, firsts, counts = np.unique(self.widths, return_index=True, return_counts=True)
        runs = zip(self.starts[firsts].tolist(), counts.tolist(), widths.tolist(), strict=True)
        return [(slice(start, start + count * width), width) for start, count, width in runs]

    def places_of(self, terms: Collection[int]) -> np.ndarray:
        """Splits × terms, for terms that every split has."""
        return np.nonzero(np.isin(self.terms, list(terms)))[1].reshape(len(self.terms), len(terms))

    def columns_of(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The columns of some subsets, a row for each, and which of its places *owns* each column.

        A blank column has the owner -1. The owners are None if every term is a single column.
        """
        if self.widths[-1] == 1 or not places.size:
            return places, None
        ends = np.cumsum(self.widths[places], axis=1)
        count = np.arange(ends.max())
        owners = (count[:, None] >= ends[:, None]).sum(axis=2)
        blank = owners == places.shape[1]
        owners[blank] = -1
        shifts = self.starts[places] - (ends - self.widths[places])
        columns = count + np.take_along_axis(shifts, owners, axis=1)
        return np.where(blank, self.blank, columns), owners


def is_screened(constraints: Constraints, largest: int) -> bool:
    """Whether a pool for subsets up to that size lacks some of the terms."""
    return len(constraints.forced_terms + constraints.free_terms) > _pool_size(largest)


def pool_of(
    splits: Splits,
    constraints: Constraints,
    largest: int,
    needed: Collection[int],
    carry_on: Callable[[], bool],
) -> Pool:
    """A pool for subsets up to that size. Every split has the `needed` terms."""
    candidates = np.array(sorted(constraints.forced_terms + constraints.free_terms))
    widths = np.array([len(constraints.terms[t].variables) for t in candidates])
    if not is_screened(constraints, largest):
        terms = candidates[np.argsort(widths, kind="stable")]
        return Pool.of(np.tile(terms, (len(splits), 1)), constraints)

    variables = np.array([j for t in candidates for j in constraints.terms[t].variables])
    forced = np.flatnonzero(np.isin(variables, constraints.include))
    steps = max(largest - len(constraints.forced_terms), 1)
    by_variable = _ranks(splits, variables, forced, steps, _pool_size(largest), carry_on)
    ranks = np.full((len(splits), len(constraints.terms)), np.inf)
    ranks[:, candidates] = np.minimum.reduceat(by_variable, np.cumsum(widths) - widths, axis=1)
    _promote(ranks, constraints, needed)
    ranks = ranks[:, candidates]

    # Every split takes as many terms of a width as any of them has among its leaders.
    count = max(_pool_size(largest), int((ranks < 0).sum(axis=1).max()))
    leaders = widths[np.argsort(ranks, axis=1, kind="stable")[:, :count]]
    bands = []
    for width in np.unique(leaders):
        order = np.argsort(ranks[:, widths == width], axis=1, kind="stable")
        taken = order[:, : (leaders == width).sum(axis=1).max()]
        bands.append(np.sort(candidates[widths == width][taken], axis=1))
    return Pool.of(np.hstack(bands), constraints)


def _pool_size(largest: int) -> int:
    return max(POOL, TERMS_PER_MEMBER * largest)


def _promote(ranks: np.ndarray, constraints: Constraints, needed: Collection[int]) -> None:
    """Put first what the constraints call for, and rank no term behind one that requires it."""
    for quota in constraints.quotas:
        counted = np.array(quota.counted, np.intp)
        best = np.argsort(ranks[:, counted], axis=1)[:, : TERMS_PER_MEMBER * quota.at_least]
        np.put_along_axis(ranks, counted[best], -1, axis=1)
    ranks[:, list(needed)] = -1
    for term, _ in constraints.requires:
        required = list(constraints.with_required([term]))
        ranks[:, required] = np.minimum(ranks[:, required], ranks[:, [term]])


def _ranks(
    splits: Splits,
    variables: np.ndarray,
    forced: np.ndarray,
    steps: int,
    depth: int,
    carry_on: Callable[[], bool],
) -> np.ndarray:
    """Splits × variables: the best rank of each at any step. An earlier step breaks a tie.

    All ranks beyond `depth` are infinite.
    """
    depth = min(depth, len(variables))
    ranks = np.full((len(splits) * len(SCREENING_RIDGES), len(variables)), np.inf, np.float32)
    lanes = np.arange(len(ranks))[:, None]
    for step, gains in zip(range(steps), _forward(splits, variables, forced), strict=False):
        leaders = np.argpartition(gains, -depth, axis=1)[:, -depth:]
        leaders = leaders[lanes, np.argsort(-gains[lanes, leaders], axis=1)]
        ranks[lanes, leaders] = np.minimum(ranks[lanes, leaders], np.arange(depth) + step / steps)
        if not carry_on():
            break
    return np.asarray(ranks.reshape(len(splits), len(SCREENING_RIDGES), -1).min(axis=1))


def _forward(splits: Splits, variables: np.ndarray, forced: np.ndarray) -> Iterator[np.ndarray]:
    """Lanes × variables: what each would gain, at every step of forward selection with a ridge.

    With K = I + XX'/λ over the chosen columns, column x gains (x'K⁻¹y)² / (λ + x'K⁻¹x). Its entry
    takes qq' from K⁻¹, where q is K⁻¹x over the root of that denominator. So one product of the
    table with the lanes' q updates all their gains, and no split needs a copy of the table.
    """
    table = _single_precision(splits, variables)
    shares, responses = _least_squares(splits)
    means = (shares @ table.T) * splits.sample.intercept
    variances = np.hstack([shares @ np.square(table[part]).T for part in _blocks(table.shape)])
    variances -= np.square(means)
    variances[variances < FLAT] = np.inf
    split_of = np.repeat(np.arange(len(splits)), len(SCREENING_RIDGES))
    ridges = np.tile(np.array(SCREENING_RIDGES, np.float32), len(splits))
    numerators = ((shares * responses) @ table.T)[split_of]
    denominators = variances[split_of] * (1 + ridges[:, None])
    roots = np.sqrt(shares)[split_of]
    lanes = np.arange(len(split_of))
    directions: list[np.ndarray] = []
    while True:
        if len(directions) < len(forced):
            entering = np.full(len(lanes), forced[len(directions)])
        else:
            gains = np.square(numerators) / denominators
            yield gains
            entering = gains.argmax(axis=1)
        column = (table[entering] - means[split_of, entering][:, None]) * roots
        direction = column.copy()
        for earlier in directions:
            direction -= earlier * np.einsum("ij,ij->i", earlier, column)[:, None]
        length = np.sqrt(denominators[lanes, entering])
        directions.append(direction / length[:, None])
        products = (directions[-1] * roots) @ table.T
        numerators -= products * (numerators[lanes, entering] / length)[:, None]
        denominators -= np.square(products)
        np.maximum(denominators, FLAT * min(SCREENING_RIDGES), out=denominators)  # for rounding
        denominators[lanes, entering] = np.inf


def _least_squares(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Each split's weights and centred target. A deviance gives its first Newton step's."""
    sample = splits.sample
    shares = splits.shares()
    if sample.family is None:
        y = standard_columns(sample.y[:, None], sample.weights, sample.intercept).values[:, 0]
        responses = y - (shares @ y)[:, None] * sample.intercept
    else:
        predictors = splits.null_intercepts()[:, None] + sample.outcomes.offset
        variances = np.maximum(fit.variance(predictors, sample.family), fit.SMALLEST_DEVIATION)
        responses = (sample.y - fit.mean(predictors, sample.family)) / variances
        shares *= variances
        shares /= shares.sum(axis=1, keepdims=True)
    return shares.astype(np.float32), responses.astype(np.float32)


def _single_precision(splits: Splits, variables: np.ndarray) -> np.ndarray:
    """A row of mean square 1 for each variable. Ranks need no more digits than these."""
    sample = splits.sample
    table = np.empty((len(variables), len(sample.weights)), np.float32)
    for part in _blocks(table.shape):
        columns = sample.columns(variables[part])
        table[part] = standard_columns(columns, splits.weights, sample.intercept).values.T
    return table


def _blocks(shape: tuple[int, ...]) -> list[slice]:
    step = max(BLOCK // shape[1], 1)
    return [slice(start, start + step) for start in range(0, shape[0], step)]
