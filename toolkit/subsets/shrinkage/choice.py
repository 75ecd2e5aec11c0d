"""Which sizes and ridges are tried, and which pair has the least held-out error."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.subsets.losses import factors
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results.record import CrossValidation
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import MAX_COLUMNS
from toolkit.subsets.shrinkage import pools
from toolkit.subsets.shrinkage.fits import Fits, LeastSquares, Likelihood
from toolkit.subsets.shrinkage.paths import Examples, Path
from toolkit.subsets.shrinkage.splits import Splits
from toolkit.threads import few_threads

RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0)
# Subsets under a smaller ridge vary so much between folds that one of them may win by luck. So
# these are tried only if the smallest of RIDGES wins. The second gives way to 0 where that can be.
SMALL_RIDGES = (0.001, 0.0001)

PATIENCE = 15  # sizes that may go by without a new least error
USUAL_SIZES = 30  # so many terms may be added to the forced ones. More need one of two grounds:
ROWS_PER_TERM = 5  # rows to spare,
STEEP = 0.9  # or a least error that has fallen to this share of that at half the size
TIE = 1e-9  # errors within this share of each other are equal

PROOF_SHARE = 0.1  # of the time limit, which is kept for the final search


class Chosen(NamedTuple):
    size: int
    ridge: float
    terms: tuple[int, ...] | None  # the best that the swaps found on all the rows, if they ran
    cv: CrossValidation
    finished: bool  # False if time ran out first


class _Prepared(NamedTuple):
    """What any scan up to some size can use."""

    largest: int
    pool: pools.Pool
    fits: Fits


class _OutOfTime(Exception):
    """Raised through a scan, once there is a model to choose."""


@dataclass
class Chooser:
    """Scans of the lanes, and what they found. `sizes` and `ridges` are None for the default."""

    problem: Problem
    splits: Splits
    sizes: Sequence[int] | None
    ridges: Sequence[float] | None
    driver: Driver
    _errors: dict[tuple[int, float], float] = field(default_factory=dict)  # by size and ridge
    _terms: dict[tuple[int, float], tuple[int, ...]] = field(default_factory=dict)
    _prepared: _Prepared | None = None
    _hurried: bool = False

    def __post_init__(self) -> None:
        # Under a ridge a group keeps even the columns that its others determine.
        self._constraints = self.problem.with_ridge((self.ridges or RIDGES)[-1]).constraints
        self._clock = self.driver.clock
        self._smallest = len(self._constraints.forced_terms)
        self._reserve = PROOF_SHARE * self._clock.limit if self._clock.limit < math.inf else 0.0

    def choose(self) -> Chosen:
        running = self.driver.running("folds", self._status)
        with running, few_threads(len(self.problem.free)), suppress(_OutOfTime):
            if self.sizes is None:
                self._scan_default_sizes(self.ridges or RIDGES)
            else:
                self._scan(self.ridges or RIDGES, self.sizes)
            if self.ridges is None and self._errors and self._best()[1] == RIDGES[0]:
                self._scan(self._small_ridges(), sorted({size for size, _ in self._errors}))
        if self._prepared is None or not self._errors:
            raise ValueError(
                "No allowed model of those sizes was found whose columns are independent. Ask for "
                "other sizes, loosen the constraints, or give a ridge above 0."
            )
        size, ridge = self._best()
        sizes = tuple(sorted({size for size, _ in self._errors}))
        ridges = tuple(sorted({ridge for _, ridge in self._errors}))
        errors = [[self._errors.get((k, one), np.nan) for one in ridges] for k in sizes]
        means = np.array(errors) * (self._prepared.fits.unit / self.splits.tested_weight)
        cv = CrossValidation(sizes, ridges, tuple(map(tuple, means.tolist())))
        return Chosen(size, ridge, self._terms[size, ridge], cv, not self._hurried)

    def _status(self) -> tuple[float, str]:
        """For the bar. How many sizes there will be is not known beforehand."""
        reached = max((size for size, _ in self._errors), default=0)
        expected = self.sizes[-1] if self.sizes else self._smallest + USUAL_SIZES
        return reached / (max(expected, reached) + 1), f"size {reached}"

    def _best(self) -> tuple[int, float]:
        """Of the pairs that tie, the one with the fewest terms, and then the least ridge."""
        limit = min(self._errors.values()) * (1 + TIE) + TIE**2 * self.splits.tested_weight
        return min(pair for pair, error in self._errors.items() if error <= limit)

    def _small_ridges(self) -> Sequence[float]:
        """0 is tried if the columns are independent, and few enough to search without a ridge."""
        count = len(self.problem.include + self.problem.free)
        narrow = count <= min(MAX_COLUMNS, self.splits.fewest_rows - 2)
        if self.problem.sample.family is None and narrow and self._rank == count:
            return (SMALL_RIDGES[0], 0.0)
        return SMALL_RIDGES

    @cached_property
    def _rank(self) -> int:
        """That of the columns that may be chosen, without a ridge."""
        problem = self.problem
        return factors.rank(problem.sample.variables[list(problem.include + problem.free)])

    def _scan_default_sizes(self, ridges: Sequence[float]) -> None:
        """A pool serves only the sizes that it was screened for, so those are doubled at need."""
        constraints = self._constraints
        limit = min(constraints.extreme_size(largest=True), self.splits.fewest_rows - 2)
        limit = max(limit, constraints.extreme_size(largest=False))
        largest = limit
        if pools.is_screened(constraints, 0):
            largest = min(self._smallest + USUAL_SIZES, limit)
        while not self._scan(ridges, range(largest + 1), self._suffices) and largest < limit:
            largest = min(2 * largest, limit)

    def _suffices(self, size: int) -> bool:
        """Whether the sizes beyond this one are not worth trying."""
        if size - self._best()[0] >= PATIENCE:
            return True
        added = size - self._smallest
        if added < USUAL_SIZES or ROWS_PER_TERM * size <= self.splits.fewest_rows:
            return False
        halfway = [error for (k, _), error in self._errors.items() if k <= size - added / 2]
        return min(self._errors.values()) > STEEP * min(halfway, default=np.inf)

    def _scan(
        self,
        ridges: Sequence[float],
        sizes: Sequence[int],
        suffices: Callable[[int], bool] = lambda size: False,
    ) -> bool:
        """Score those of the rising sizes that are allowed. Returns whether one sufficed."""
        examples = self._examples(sizes)
        if not examples:
            return False
        if self._prepared is None or self._prepared.largest < max(examples):
            self._prepared = self._prepare(examples)
        _, pool, fits = self._prepared
        path = Path(fits, pool, self._constraints, np.array(ridges), self._carry_on)
        for size, errors, terms in path.steps(examples):
            for ridge, error, chosen in zip(ridges, errors, terms, strict=True):
                if size in sizes and (ridge or size <= self._rank):
                    self._errors[size, ridge] = float(error)
                    self._terms[size, ridge] = tuple(sorted(chosen.tolist()))
            if self._errors and suffices(size):
                return True
        return False

    def _prepare(self, examples: Examples) -> _Prepared:
        """The screening may take half of the time that is left."""
        halfway = (self._clock.left + self._reserve) / 2

        def screen_on() -> bool:
            going = self._carry_on() and self._clock.left >= halfway
            self._hurried |= not going
            return going

        largest = max(examples)
        needed = {term for example in examples.values() for term in example or ()}
        pool = pools.pool_of(self.splits, self._constraints, largest, needed, screen_on)
        kind = LeastSquares if self.problem.sample.family is None else Likelihood
        return _Prepared(largest, pool, kind(self.splits, pool, self._carry_on))

    def _examples(self, sizes: Sequence[int]) -> Examples:
        """Some allowed terms for each size on the way, or None where any addition is allowed."""
        constraints = self._constraints
        count = self._smallest + len(constraints.free_terms)
        largest = max((size for size in sizes if size <= count), default=-1)
        every = range(self._smallest, largest + 1)
        if not (constraints.requires or constraints.quotas or constraints.budget is not None):
            return {k: constraints.forced_terms if k == self._smallest else None for k in every}
        found: Examples = {}
        for size in every:
            if found and not self._carry_on() and max(found) in sizes and max(found):
                break
            if (members := constraints.example(size)) is not None:
                found[size] = constraints.terms_of(members)
        return found

    def _carry_on(self) -> bool:
        """Whether there is time left. If not, the scan ends as soon as some terms were scored."""
        if self.driver.carry_on() and self._clock.left > self._reserve:
            return True
        self._hurried = True
        if any(size for size, _ in self._errors):
            raise _OutOfTime
        return False
