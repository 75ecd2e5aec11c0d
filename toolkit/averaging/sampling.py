"""An average from Markov chains, where the models are too many to sum.

The chains are independent and start far apart, so the spread of their means gives the standard
error whatever the autocorrelation. They run in rounds, each a quarter as long as all before it. The
rounds of the first fifth are left out, as the burn-in.
"""

import math
import threading
from collections.abc import Callable, Hashable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from toolkit.averaging.batches import Listing, likelihood_of, span_of
from toolkit.averaging.catalogue import Catalogue
from toolkit.averaging.totals import Leaders, Totals, merged
from toolkit.kernels.averaging import swept
from toolkit.kernels.averaging.chain import NO_TERM, Chain, run_sweeps
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES
from toolkit.subsets.running.driver import Driver, Jobs

CHAINS = 32
SCATTERING = 3  # sweeps in which all allowed models are alike, which spread the chains out
GROWTH = 0.25
SHORT_ROUND = 16  # sweeps; the first rounds double up to this, since each has a fixed cost
BURN_IN = 0.2
FEWEST_SWEEPS = 200  # of each chain, before its standard errors are trusted to end the run

DRAWS = 256  # the most that a chain keeps of a round, for the coefficients
CALL_MOVES = 2**14  # the moves in one call of the kernel
REMEMBERED = (2**10, 2**16)  # the scores of a chain: for least squares, and for a deviance

PARTNERS = 64  # drawn for each term, by how much they can stand in for it
STRANGERS = 0.2  # the chance that a partner is any term at all
LONGEST_MOVE = 4
LONGER = 0.25  # the chance that a move of two or more terms has another

MOST_SWEPT = 256  # variables; an accepted move costs their square
SWEPT_CONDITION = 1e11
"""Sweeps may move a score by about 2e-16 rows / (least eigenvalue)². This caps that quotient."""

DISAGREEMENT = 1.05
"""Chains disagree above this potential scale reduction (Gelman and Rubin 1992) of a term."""


class Round(NamedTuple):
    sweeps: int
    conditionals: np.ndarray  # by chain and term: the sum of its probabilities given the others
    draws: np.ndarray  # by chain: evenly spaced models, with their flags packed


class Estimate(NamedTuple):
    inclusion: np.ndarray
    errors: np.ndarray
    reductions: np.ndarray  # each term's potential scale reduction
    sweeps: int  # of each chain, after its burn-in


class Sampler:
    def __init__(self, catalogue: Catalogue, driver: Driver, start: np.ndarray, seed: int) -> None:
        """`start` is an allowed model."""
        self.catalogue = catalogue
        self.driver = driver
        self.rounds: list[Round] = []
        self._correlations = _sweepable(catalogue)
        self.key: Hashable = "chain", catalogue.space.data is None, self._correlations is None
        self._rng, *self._streams = np.random.default_rng(seed).spawn(CHAINS + 1)
        levels = np.zeros(len(start), np.int64)
        levels[catalogue.overlapping] = [
            catalogue.constraints.levels[t] for t in catalogue.overlapping
        ]
        codes = self._rng.integers(1, 2**62, len(start))
        size = REMEMBERED[catalogue.space.data is not None]
        self._chains = [
            Chain(start.copy(), levels, start.copy(), codes, np.full(size, -1), np.zeros(size))
            for _ in range(CHAINS)
        ]
        self._partners = self._drawn_partners()
        self._scratch = threading.local()

    def load(self) -> None:
        self._advance(self._chains[0], self._rng, 1, 1.0, np.ones(1, np.int64))

    def run(self, tolerance: float, deadline: Callable[[], float]) -> None:
        """Add rounds until no standard error is above the tolerance, or until the deadline."""
        began = perf_counter()
        if self._round(SCATTERING, 0.0, deadline) is None:
            return
        pace = (perf_counter() - began) / SCATTERING
        total = 0
        while not (total >= FEWEST_SWEEPS and self.estimate().errors.max() <= tolerance):
            sweeps = max(int(GROWTH * total), min(total, SHORT_ROUND), 1)
            sweeps = max(int(min(sweeps, 0.9 * (deadline() - perf_counter()) / pace)), 1)
            began = perf_counter()
            if (found := self._round(sweeps, 1.0, deadline)) is None:
                return
            pace = (perf_counter() - began) / sweeps
            total += sweeps
            self.rounds.append(found)

    def estimate(self) -> Estimate:
        rounds = self._kept()
        sweeps = sum(found.sweeps for found in rounds)
        means = sum(found.conditionals for found in rounds) / sweeps + self.catalogue.forced
        inclusion = means.mean(axis=0)
        variances = inclusion * (1 - inclusion)
        within = (means * (1 - means)).mean(axis=0)
        tiny = 1e-6  # so that a term which is all but certain does not disagree by rounding
        reductions = np.sqrt((variances + tiny) / (within + tiny))
        errors = means.std(axis=0, ddof=1) / math.sqrt(CHAINS)
        return Estimate(inclusion, errors, reductions, sweeps)

    def summed_draws(self, listing: Listing) -> tuple[Totals, Leaders, float]:
        """The sums over the draws, the different models among them, and the score of the whole.

        That is -2 ln of the sum of all models' weights. The models that half of the chains drew
        have a known weight, and the other half tell what share of the whole that is (George and
        McCulloch 1997). It is NaN if the halves have no model in common.
        """
        rounds = self._kept()
        draws = np.concatenate([found.draws for found in rounds], axis=1)
        counts = [found.draws.shape[1] for found in rounds]
        spacings = np.repeat([found.sweeps / found.draws.shape[1] for found in rounds], counts)
        texts = np.ascontiguousarray(draws).view(f"V{draws.shape[2]}").ravel()
        different, which = np.unique(texts, return_inverse=True)
        packed = different.view(np.uint8).reshape(len(different), -1)
        models = np.unpackbits(packed, axis=1, count=len(self.catalogue.forced)).view(bool)
        shares = np.tile(spacings / spacings.sum() / (CHAINS // 2), CHAINS // 2)
        first, second = (np.bincount(half, shares, len(models)) for half in which.reshape(2, -1))

        totals, scores = self._sum(listing, models, (first + second) / 2)
        weights = np.exp((scores.min() - scores) / 2)
        known = weights[first > 0].sum() + weights[second > 0].sum()
        recaptured = second[first > 0].sum() + first[second > 0].sum()
        whole = scores.min() - 2 * math.log(known / recaptured) if recaptured else math.nan
        return totals, Leaders(scores, models), whole

    def _sum(
        self, listing: Listing, models: np.ndarray, weights: np.ndarray
    ) -> tuple[Totals, np.ndarray]:
        """On the threads, and whatever the time."""
        scores = np.empty(len(models))
        parts = np.array_split(np.arange(len(models)), min(CHAINS, len(models)))
        sums: dict[int, Totals] = {}

        def call(number: int) -> None:
            found: list[Totals] = []
            rows = parts[number]
            for batch in np.array_split(rows, -(-len(rows) // listing.length)):
                totals, scores[batch] = listing.sum(models[batch], weights[batch], int(batch[0]))
                found = [merged([*found, totals], 0)]
            sums[number] = found[0]

        calls = [partial(call, number) for number in range(len(parts))]
        self.driver.run_jobs(Jobs(calls, np.zeros(1, np.int64)), lambda: math.inf)
        return merged([sums[number] for number in sorted(sums)], 0), scores

    def _kept(self) -> list[Round]:
        lengths = np.array([found.sweeps for found in self.rounds])
        starts = lengths.cumsum() - lengths
        return self.rounds[min((starts < BURN_IN * lengths.sum()).sum(), len(lengths) - 1) :]

    def _round(self, sweeps: int, heat: float, deadline: Callable[[], float]) -> Round | None:
        """None if the time ran out."""
        stop = np.zeros(1, np.int64)
        results: dict[int, tuple[np.ndarray, np.ndarray]] = {}

        def call(number: int) -> None:
            results[number] = self._advance(
                self._chains[number], self._streams[number], sweeps, heat, stop
            )

        if not self.driver.run_jobs(
            Jobs([partial(call, i) for i in range(CHAINS)], stop), deadline
        ):
            return None
        conditionals, draws = zip(*(results[number] for number in range(CHAINS)), strict=True)
        return Round(sweeps, np.array(conditionals), np.array(draws))

    def _advance(
        self, chain: Chain, rng: np.random.Generator, sweeps: int, heat: float, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One chain's part of a round."""
        catalogue = self.catalogue
        conditionals = np.zeros(len(chain.chosen))
        spacing = max(-(-sweeps // DRAWS), min(sweeps, 2))
        length = max(CALL_MOVES // (2 * len(catalogue.free) + 1), 1)
        # Any sequence of moves keeps the chain balanced, so the calls of a round share one.
        planned = self._moves(rng, min(length, sweeps))
        kept = []
        for done in range(0, sweeps, length):
            moves = planned[: sweeps - done]
            draws = np.zeros((len(moves), len(chain.chosen)), bool)
            self._kernel(chain)(moves, rng.random(moves.shape[:2]), heat, conditionals, draws, stop)
            kept.append(np.packbits(draws[(spacing - 1 - done) % spacing :: spacing], axis=1))
            if stop[0]:
                break
        return conditionals, np.concatenate(kept)

    def _kernel(self, chain: Chain) -> Callable[..., None]:
        """The one that suits the table, with its state for one call."""
        catalogue = self.catalogue
        allowed = catalogue.rules, catalogue.charges
        if self._correlations is not None:
            state = _unswept(catalogue, self._correlations)
            return partial(swept.run_sweeps, chain.chosen, state, *allowed)
        if not hasattr(self._scratch, "likelihood"):
            self._scratch.likelihood = likelihood_of(catalogue)
        yielding = np.isin(catalogue.owners, catalogue.overlapping)
        span = span_of(catalogue, catalogue.owners, yielding)
        return partial(run_sweeps, chain, span, self._scratch.likelihood, *allowed)

    def _moves(self, rng: np.random.Generator, sweeps: int) -> np.ndarray:
        """In a sweep each free term is flipped alone, and then each with one or more partners.

        With a partner that is in the other state, that is a swap. It passes between correlated
        terms, and within a fixed size, quota or budget, where single flips would be stuck.
        """
        free = self.catalogue.free
        count = len(free)
        moves = np.full((sweeps, 2 * count, LONGEST_MOVE), NO_TERM)
        moves[:, :, 0] = np.tile(free, 2)
        shape = sweeps, count, LONGEST_MOVE - 1
        partners = self._partners[np.arange(count)[:, None], rng.integers(PARTNERS, size=shape)]
        strangers = free[rng.integers(max(count, 1), size=shape)]
        partners = np.where(rng.random(shape) < STRANGERS, strangers, partners)
        wanted = rng.random((sweeps, count, 1)) < LONGER ** np.arange(LONGEST_MOVE - 1)
        moves[:, count:, 1:] = np.where(wanted, partners, NO_TERM)
        return moves

    def _drawn_partners(self) -> np.ndarray:
        """For each free term: others, drawn by their correlations and constraints with it."""
        catalogue = self.catalogue
        free = catalogue.free
        vectors = catalogue.space.variables[catalogue.variables]
        correlations = vectors @ vectors.T
        inverse = np.linalg.inv(correlations + 1e-3 * np.eye(len(vectors)))
        partials = np.square(inverse) / np.outer(inverse.diagonal(), inverse.diagonal())
        affinities = np.zeros((len(catalogue.forced),) * 2)
        pairs = np.ix_(catalogue.owners, catalogue.owners)
        np.maximum.at(affinities, pairs, np.maximum(correlations**4, partials))
        linked = catalogue.rules.requires.T
        affinities[linked[0], linked[1]] = affinities[linked[1], linked[0]] = 1
        np.fill_diagonal(affinities, 0)
        chances = affinities[np.ix_(free, free)] + 1e-12
        rows = [self._rng.choice(free, PARTNERS, p=row / row.sum()) for row in chances]
        return np.array(rows, np.int64).reshape(len(free), PARTNERS)


def _sweepable(catalogue: Catalogue) -> np.ndarray | None:
    """The correlations of the target and then of each term's variables, if sweeps are accurate."""
    space = catalogue.space
    if space.data is not None or catalogue.overlapping or len(catalogue.variables) > MOST_SWEPT:
        return None
    by_term = catalogue.variables[np.argsort(catalogue.owners, kind="stable")]
    vectors = np.vstack([space.targets, space.variables[by_term]])
    correlations = vectors @ vectors.T
    least = np.linalg.eigvalsh(correlations)[0]
    return correlations if catalogue.rows < SWEPT_CONDITION * least**2 else None


def _unswept(catalogue: Catalogue, correlations: np.ndarray) -> swept.Swept:
    count = len(correlations)
    matrix = aligned(count + 1, row_length(count, LANES))
    matrix[:count, :count] = correlations
    widths = np.bincount(catalogue.owners, minlength=len(catalogue.forced))
    return swept.Swept(
        matrix=matrix,
        starts=np.r_[1, widths].cumsum(),
        held=np.zeros(len(widths), bool),
        changed=np.zeros(count, np.int64),
        block=np.empty((count, count)),
        rows=catalogue.rows,
        constrained=bool(catalogue.limits.named.any()),
    )
