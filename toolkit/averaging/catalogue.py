"""The models of an average: which are allowed, what each is charged, and how to list them.

A model is a row of flags, one for each term. Its *misfit* is -2 ln L, but for a constant. Its
*score* adds the charges for its width and its prior, and its weight is exp(-score / 2).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.averaging.priors import Prior
from toolkit.averaging.totals import thinned
from toolkit.kernels.averaging.chain import Charges
from toolkit.subsets.exact.goals import Penalised
from toolkit.subsets.problem import criteria

STATES = 2_048
"""A count of the allowed models follows so many different slacks exactly, and samples beyond."""

COUNTLESS = 1e30


class Limits(NamedTuple):
    """The constraints on the free terms, as whole slacks that their decisions use up."""

    slacks: np.ndarray  # by constraint; a model is allowed if none ends below 0
    uses: np.ndarray  # by term, by leaving (0) or taking (1) it, and by constraint
    named: np.ndarray  # by term: whether a constraint other than the size has it


@dataclass(eq=False)
class Catalogue:
    goal: Penalised
    prior: Prior

    def __post_init__(self) -> None:
        self.problem = self.goal.problem
        self.constraints = constraints = self.problem.constraints
        self.free = np.array(constraints.free_terms, np.int64)
        self.forced = np.isin(np.arange(len(constraints.terms)), constraints.forced_terms)
        self.rules = constraints.rules()
        # Arrays by variable have these alone, and then the constant.
        candidates = constraints.variables_of(constraints.forced_terms + constraints.free_terms)
        self.variables = np.array(candidates, np.int64)
        self.owners = self.rules.term_of[self.variables]
        self.overlapping = sorted(constraints.overlaps.terms) if constraints.overlaps else []
        self.space = self.problem.space(1)
        self.rows = self.problem.sample.rows or 0
        self.exact_fit = self.goal.penalty.floor

    @cached_property
    def charges(self) -> Charges:
        """The least of each kind is 0, which keeps the digits of the misfits beside them."""
        goal = self.goal
        by_width = np.full(len(self.variables) + 1, np.inf)
        by_width[goal.sizes] = goal.unit * goal.penalty.charges[goal.sizes]
        by_size = np.full(len(self.forced) + 1, np.inf)
        fewest = self.forced.sum()
        sizes = [k for k in goal.term_counts() if fewest <= k <= fewest + len(self.free)]
        by_size[sizes] = self.prior.by_size[sizes]
        return Charges(by_width - by_width.min(), by_size - by_size.min(), self.prior.by_term)

    def members(self, models: np.ndarray) -> np.ndarray:
        """A row of flags for each model's variables. Of terms that overlap, they are a basis.

        A model in which one term is only a copy keeps all its variables, which are dependent.
        """
        members = np.ascontiguousarray(models[:, self.owners])
        if self.overlapping:
            terms = np.array(self.overlapping)
            shared = np.isin(self.owners, terms)
            patterns, which = np.unique(models[:, terms], axis=0, return_inverse=True)
            bases = [self.constraints.members_of(terms[row].tolist()) for row in patterns]
            flags = np.array([np.isin(self.variables[shared], basis) for basis in bases])
            members[:, shared] = flags.reshape(len(bases), shared.sum())[which.ravel()]
        return members

    def model_of(self, members: Sequence[int]) -> np.ndarray:
        """The model that has those of the problem's variables."""
        return np.isin(np.arange(len(self.forced)), self.constraints.terms_of(members))

    def charged(self, models: np.ndarray, members: np.ndarray) -> np.ndarray:
        by_width, by_size, by_term = self.charges
        return by_width[members.sum(axis=1)] + by_size[models.sum(axis=1)] + models @ by_term

    def misfits(self, losses: np.ndarray) -> np.ndarray:
        losses = np.maximum(losses, self.exact_fit)
        return self.goal.unit * (np.log(losses) if self.space.data is None else losses)

    def losses(self, members: np.ndarray) -> np.ndarray:
        """From their definition, in NumPy. That of a dependent model is infinite."""
        losses = np.empty(len(members))
        for rows, places in by_width(members):
            losses[rows] = criteria.losses(self.space, self.variables[places])
        return losses

    def scores(self, models: np.ndarray) -> np.ndarray:
        members = self.members(models)
        return self.misfits(self.losses(members)) + self.charged(models, members)

    @cached_property
    def limits(self) -> Limits:
        rules = self.rules
        count = len(self.forced)
        # Each constraint is first written as: a row, times the model's flags, is at most an end.
        requiring = np.zeros((len(rules.requires), count))
        np.add.at(requiring, (np.arange(len(requiring))[:, None], rules.requires), [1, -1])
        sizes = np.flatnonzero(self.charges.by_size < np.inf)
        rows = [np.ones(count), -np.ones(count), *requiring, *rules.counts, *-rules.counts]
        ends = [sizes[-1], -sizes[0], *[0] * len(requiring), *rules.ends[:, 1], *-rules.ends[:, 0]]
        if rules.budget < np.inf:
            rows.append(np.minimum(rules.costs, rules.budget + 1))
            ends.append(rules.budget)
        matrix = np.array(rows).astype(np.int64).T
        uses = np.zeros((count, 2, len(ends)), np.int64)
        uses[self.free, 0] = np.maximum(-matrix[self.free], 0)
        uses[self.free, 1] = np.maximum(matrix[self.free], 0)
        slacks = np.array(ends).astype(np.int64) - self.forced @ matrix + uses[:, 0].sum(axis=0)
        binding = uses.sum(axis=(0, 1), dtype=float) > slacks
        named = np.asarray(uses[:, :, 2:][:, :, binding[2:]].any(axis=(1, 2)))
        return Limits(slacks[binding], uses[:, :, binding], named)

    def listed(self, terms: Sequence[int], most: int) -> Iterator[np.ndarray]:
        """Every choice among those free terms that breaks no limit, in batches of up to `most`.

        The earlier a term stands, the more slowly it varies.
        """
        waiting = [(0, np.packbits(self.forced)[None], self.limits.slacks[None])]
        while waiting:
            depth, packed, slacks = waiting.pop()
            if len(packed) > most:
                for half in (slice(most // 2 + 1, None), slice(most // 2 + 1)):
                    waiting.append((depth, packed[half], slacks[half]))
            elif depth < len(terms):
                term = int(terms[depth])
                parents, taken, slacks = self._branches(slacks, term)
                packed = packed[parents]
                packed[:, term // 8] |= taken.astype(np.uint8) << (7 - term % 8)
                waiting += [(depth + 1, packed, slacks)] * bool(len(packed))
            elif (slacks >= 0).all():
                yield np.unpackbits(packed, axis=1, count=len(self.forced)).view(bool)

    def counts(self, terms: Sequence[int]) -> np.ndarray:
        """About how many choices `listed` gives for none of those terms, the first, and so on."""
        counts = np.minimum(2.0 ** np.minimum(np.arange(len(terms) + 1), 1000), COUNTLESS)
        slacks, uses, _ = self.limits
        if not len(slacks):
            return counts
        rng = np.random.default_rng(0)
        codes = rng.integers(2**62, size=len(slacks))
        to_come = uses[list(terms)].sum(axis=(0, 1), dtype=float)
        slacks = slacks[None]
        copies: np.ndarray = np.ones(1)
        for depth, term in enumerate(terms, 1):
            parents, _, slacks = self._branches(slacks, term)
            counts[depth:] = min(copies[parents].sum(), COUNTLESS)
            if counts[depth] == COUNTLESS:
                break
            to_come -= uses[term].sum(axis=0)
            slacks = np.where(slacks < to_come, slacks, 2**62)  # more than can be used is all alike
            _, firsts, which = np.unique(slacks @ codes, return_index=True, return_inverse=True)
            copies = np.bincount(which, copies[parents])
            kept, copies = thinned(copies, copies / (1 - rng.random(len(copies))), STATES)
            slacks = slacks[firsts[kept]]
        return counts

    def _branches(self, slacks: np.ndarray, term: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each way to decide a term: its row of `slacks`, the decision, and what is left."""
        left = slacks[:, None] - self.limits.uses[term]
        parents, taken = np.nonzero((left >= 0).all(axis=2))
        return parents, taken, left[parents, taken]


def by_width(members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The models of each width: their row numbers, and a row of their members' places for each."""
    widths = members.sum(axis=1)
    for width in np.unique(widths):
        rows = np.flatnonzero(widths == width)
        yield rows, np.nonzero(members[rows])[1].reshape(len(rows), width)
