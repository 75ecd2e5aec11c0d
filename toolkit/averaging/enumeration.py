"""The exact sum of least-squares models in lanes: the order of the terms, and the jobs.

`kernels/averaging/enumeration.py` has the method. The first terms are decided here, in every
allowed way, and a job takes one such prefix in each lane.
"""

import math
import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from toolkit.averaging.batches import Job
from toolkit.averaging.catalogue import Catalogue
from toolkit.averaging.totals import Leaders, Totals, no_components
from toolkit.kernels.averaging import enumeration as kernel
from toolkit.kernels.averaging import faint
from toolkit.kernels.averaging.enumeration import Levels, Shortlist, Walk
from toolkit.kernels.averaging.faint import Sieve
from toolkit.kernels.averaging.triangles import WIDE, Weighing, place
from toolkit.kernels.runtime.arrays import aligned, record
from toolkit.kernels.space import DEPENDENT

MAX_VARIABLES = 120  # a worker's triangles then take 160 MB

RIDGE = 1e-26
"""Keeps every pivot positive. It is far below a dependent pivot, and far above its rounding."""

PLAIN_INFLATION = 0.01 / DEPENDENT
"""A column of a lower variance inflation, among all the candidates, is dependent in no model."""

NEGLIGIBLE = 1e-14
"""All the models that are passed over hold at most this share of the weight."""

LARGEST_EXPONENT = 600.0
HEAVIEST = 400.0  # the logarithm of a weight that makes a job start again, from that model's score
DECISIVE = 50.0  # log odds above which the models without a term are likely to be passed over

SIEVED_MODELS = 2**28  # a shorter sum is done wholly in doubles
SIEVED_ROWS = 20_000  # and so is one of more rows, since they multiply the rounding of a loss
UNITS = (1_024, 32_768)  # of weight in the whole: 1/16 of the sieve's nodes, but within these

# In rough nanoseconds.
ENTRY_WORK = 0.4  # of an entry of a triangle in one lane, if no lane is idle
WATCHED_WORK = 15.0  # of a node above the plain levels, besides its entries
JOB_WORK = 3e7
MAX_JOBS = 4_096
HEAVY_SHARE = 1 / 64  # of the jobs, those that seem heaviest go first, and the rest in random order


@dataclass(eq=False)
class Enumeration:
    """`sieved=False` keeps even a long sum in doubles."""

    catalogue: Catalogue
    leaders: int  # how many to keep
    sieved: bool = True

    key: Hashable = "every model"

    def __post_init__(self) -> None:
        catalogue = self.catalogue
        self._log_odds = _log_odds(catalogue)
        self._terms, plain = self._ordered()
        counts = catalogue.counts(self._terms)
        self.count = counts[-1]

        widths = catalogue.rules.widths[self._terms]
        entries = np.square(widths[::-1].cumsum()[::-1] + 1.0) * widths
        watched = np.arange(len(widths)) < len(widths) - plain
        self.work = float(counts[:-1] @ (ENTRY_WORK * entries + WATCHED_WORK * watched))
        # The sieve, decisive terms and the high charges of many rows may save nearly all of it.
        decisive = int((self._log_odds > DECISIVE).sum())
        self.least_work = self.work / 2.0**decisive / max(16, math.sqrt(catalogue.rows))

        lanes = WIDE * min(max(self.work // JOB_WORK, 1), MAX_JOBS)
        depth = int(np.searchsorted(np.maximum.accumulate(counts), 0.75 * lanes))
        self._depth = min(
            max(depth, np.isin(self._terms, catalogue.overlapping).sum()), len(widths)
        )
        self._plain = min(plain, len(widths) - self._depth)
        if counts[self._depth] > 4 * WIDE * MAX_JOBS:  # too many terms overlap
            self.work = math.inf
        self.sieved &= self.count >= SIEVED_MODELS and catalogue.rows <= SIEVED_ROWS
        self.sieved &= self._plain >= faint.LEVEL
        self._scratch = threading.local()

    def _ordered(self) -> tuple[list[int], int]:
        """The free terms in the order of their decisions, and how many of the last are plain.

        Terms that overlap come first, since their basis is found here. Decisive terms come early,
        so that faint nodes show themselves soon. The sieve's singles get the least collinear.
        """
        catalogue = self.catalogue
        triangle = _triangle(catalogue.space.variables[catalogue.variables])
        root = linalg.solve_triangular(triangle, np.eye(len(triangle)))
        inflations = np.zeros(len(catalogue.forced))
        np.maximum.at(inflations, catalogue.owners, np.square(root).sum(axis=1))
        plain = (catalogue.rules.widths == 1) & (inflations < PLAIN_INFLATION)
        plain &= ~catalogue.limits.named
        plain[catalogue.overlapping] = False
        free = catalogue.free.tolist()
        watched = sorted(
            (t for t in free if not plain[t]), key=lambda t: t not in catalogue.overlapping
        )
        calm = sorted(
            (t for t in free if plain[t]),
            key=lambda t: (abs(self._log_odds[t]) > DECISIVE, inflations[t]),
        )
        early = sorted(calm[faint.LEVEL :], key=lambda t: -abs(self._log_odds[t]))
        return watched + early + calm[: faint.LEVEL][::-1], len(calm)

    @cached_property
    def _columns(self) -> np.ndarray:
        """The place among the catalogue's variables of each level from 1 up."""
        ranks = np.full(len(self.catalogue.forced), -1)
        ranks[self._terms] = np.arange(len(self._terms))
        return np.argsort(ranks[self.catalogue.owners], kind="stable")[::-1]

    @cached_property
    def _owners(self) -> np.ndarray:
        """Likewise its term."""
        return self.catalogue.owners[self._columns]

    @cached_property
    def _root(self) -> np.ndarray:
        """The factor of the highest level, in every lane."""
        catalogue = self.catalogue
        variables = catalogue.space.variables[catalogue.variables[self._columns[::-1]]]
        triangle = _triangle(np.vstack([variables, catalogue.space.targets]))[::-1, ::-1]
        diagonal = triangle.diagonal()
        rows = np.pad(-triangle / diagonal[:, None], [(0, 0), (0, 1)])
        np.fill_diagonal(rows, np.r_[diagonal[0] ** 2, diagonal[1:] ** -2])
        return np.repeat(rows[_cells(len(rows))], WIDE)

    @cached_property
    def _levels(self) -> Levels:
        """But for the pars, which depend on the reference."""
        catalogue = self.catalogue
        owners = self._owners
        top = len(owners)
        opens = owners != np.r_[owners[1:], -1]
        decided = np.isin(owners, self._terms[self._depth :])
        kinds = np.where(decided, np.where(opens, kernel.OPENS, kernel.FOLLOWS), kernel.PREFIXED)
        opens &= decided
        odds = np.exp(-np.r_[0, catalogue.charges.by_term[owners] * opens] / catalogue.rows)
        uses = np.pad(
            catalogue.limits.uses[owners] * opens[:, None, None], [(1, 0), (0, 0), (0, 0)]
        )
        uses = uses.reshape(2 * top + 2, len(catalogue.limits.slacks))
        decisions, constraints = np.nonzero(uses)
        freedom = catalogue.rows - catalogue.problem.sample.intercept - np.arange(top + 1)
        return Levels(
            kinds=np.r_[kernel.PREFIXED, kinds],
            plain=int(self._plain),
            homes=np.cumsum([(top + 1) * WIDE] + [place(u + 1, 0) for u in range(top + 1)]),
            odds=odds,
            lifts=np.maximum(odds, 1).cumprod(),
            starts=np.searchsorted(decisions, np.arange(2 * top + 3)),
            constraints=constraints.copy(),
            amounts=uses[decisions, constraints],
            pars=np.empty((0, 0)),
            highest_par=0.0,
            shares=1 / np.maximum(freedom, 1),
            ceiling=math.exp(2 * HEAVIEST / catalogue.rows),
        )

    def load(self) -> None:
        self._sum(self.catalogue.forced[None], 0, None, np.ones(1, np.int64))

    def jobs(self) -> Iterator[tuple[float, Job]]:
        """Each with its share of the work, which is given as 0 for those that are not typical."""
        batches = list(self.catalogue.listed(self._terms[: self._depth], 8 * WIDE * MAX_JOBS))
        if not batches:
            return
        prefixes = np.concatenate(batches)
        starts = np.arange(0, len(prefixes), WIDE)
        order = np.argsort(-np.maximum.reduceat(prefixes @ self._log_odds, starts), kind="stable")
        heavy = int(HEAVY_SHARE * len(starts))
        np.random.default_rng(0).shuffle(order[heavy:])
        for turn, number in enumerate(order.tolist()):
            job = partial(self._sum, prefixes[starts[number] :][:WIDE], number)
            yield (turn >= heavy) / (len(starts) - heavy), job

    def _sum(
        self, prefixes: np.ndarray, number: int, so_far: Totals | None, stop: np.ndarray
    ) -> Totals | None:
        """The best model weighs at least 1 at any reference, which is never below its score."""
        catalogue = self.catalogue
        reference = sum(charges[charges < np.inf].max() for charges in catalogue.charges[:2])
        reference += np.maximum(catalogue.charges.by_term, 0).sum()
        if so_far is not None and so_far.weight > 0:
            reference = so_far.reference
        while True:
            levels = self._levels_at(reference)
            walk = self._walk_from(prefixes)
            known = 0.0 if so_far is None else so_far.weight
            known *= math.exp((reference - so_far.reference) / 2) if so_far and known else 0.0
            how = self._weighing(NEGLIGIBLE * max(known, 1) / 2.0 ** len(self._terms))
            best = self._shortlist(reference, so_far)
            ending = kernel.sum_models(levels, walk, how, self._sieve(known, number), best, stop)
            if ending == kernel.STOPPED:
                return None
            leaders = self._leaders(prefixes, best, reference)
            if ending == kernel.FINISHED:
                return self._totals(prefixes, walk, reference, leaders)
            reference = float(leaders.scores.min())
            if best.ratios.max() > math.exp(LARGEST_EXPONENT / 2):  # its par may have been cut
                reference = min(reference, float(catalogue.scores(leaders.models).min()))

    def _levels_at(self, reference: float) -> Levels:
        by_width, by_size, _ = self.catalogue.charges
        exponents = (reference - by_width - by_size[:, None]) / self.catalogue.rows
        pars = np.exp(np.minimum(exponents, LARGEST_EXPONENT))
        return self._levels._replace(pars=pars, highest_par=float(pars.max()))

    def _weighing(self, faintest: float) -> Weighing:
        rows = self.catalogue.rows
        highest_bit = 1 << (rows // 2).bit_length() - 1
        return Weighing(rows, highest_bit, self.catalogue.exact_fit, faintest ** (2 / rows))

    def _walk_from(self, prefixes: np.ndarray) -> Walk:
        """Spare lanes repeat the first prefix, idle."""
        catalogue = self.catalogue
        homes = self._levels.homes
        top = len(self._columns)
        if not hasattr(self._scratch, "triangles"):  # fresh pages would cost as much as a short job
            self._scratch.triangles = aligned(2, homes[-1])
        factors, sums = self._scratch.triangles
        factors[homes[top] :] = self._root
        lanes = np.vstack([prefixes, np.repeat(prefixes[:1], WIDE - len(prefixes), axis=0)])
        members = catalogue.members(lanes)
        nodes = np.zeros(top + 1, record(kernel.NODE))
        nodes["home"][top] = homes[top]
        nodes["held"][top] = 1.0
        taken, scales, reach = aligned(3, top + 1, WIDE)
        taken[1:] = members[:, self._columns].T
        scales[top, : len(prefixes)] = np.exp(
            -(prefixes @ catalogue.charges.by_term) / catalogue.rows
        )
        decided = self._terms[: self._depth]
        slacks, uses, _ = catalogue.limits
        used = uses[decided, lanes[:, decided].astype(int)].sum(axis=1)
        return Walk(
            nodes=nodes,
            factors=factors,
            sums=sums,
            taken=taken,
            scales=scales,
            slacks=np.ascontiguousarray((slacks - used).T),
            sizes=lanes.sum(axis=1),
            widths=members.sum(axis=1),
            table=aligned(2 * (top + 1) * WIDE),
            reach=reach,
        )

    def _sieve(self, known: float, number: int) -> Sieve:
        """`known` is the weight that earlier jobs have found."""
        nodes = self.count / WIDE / 2**faint.LEVEL
        unit = known / min(max(nodes / 16, UNITS[0]), UNITS[1])
        count = faint.LEVEL + 1 if self.sieved and known >= 1 else 0
        return Sieve(
            level=count - 1,
            unit=unit,
            unit_ratio=unit ** (2 / self.catalogue.rows),
            how=self._weighing(faint.FAINTEST),
            credit=np.random.default_rng(number).random(1),
            products=aligned(count * faint.TRIANGLE, dtype=np.float32),
            vectors=aligned(count * faint.VECTOR, dtype=np.float32),
            pars=aligned(count * WIDE, dtype=np.float32),
            buffers=np.zeros(count, np.int64),
            counts=np.zeros(count, np.int64),
            held=np.zeros(count),
        )

    def _shortlist(self, reference: float, so_far: Totals | None) -> Shortlist:
        """It is full of stand-ins for the last leader so far, which have no lane."""
        count = int(min(self.leaders, 2.0 ** len(self._terms)))
        ratio = 0.0
        if so_far is not None and len(so_far.leaders.scores) == count:
            ratio = math.exp((reference - so_far.leaders.scores[-1]) / self.catalogue.rows)
        taken = np.zeros((count, len(self._columns) + 1), bool)
        return Shortlist(np.full(count, ratio), np.arange(count), np.full(count, -1), taken)

    def _leaders(self, prefixes: np.ndarray, best: Shortlist, reference: float) -> Leaders:
        real = best.lanes[best.slots] >= 0
        slots = best.slots[real]
        models = prefixes[best.lanes[slots]]
        opens = np.flatnonzero(self._levels.kinds == kernel.OPENS)
        models[:, self._owners[opens - 1]] = best.taken[slots][:, opens]
        return Leaders(reference - self.catalogue.rows * np.log(best.ratios[real]), models)

    def _totals(
        self, prefixes: np.ndarray, walk: Walk, reference: float, leaders: Leaders
    ) -> Totals:
        top = len(self._columns)
        by_lane = walk.sums[self._levels.homes[top] :].reshape(-1, WIDE)
        rows = np.zeros((top + 1, top + 2))
        rows[_cells(top + 1)] = by_lane.sum(axis=1)
        inclusion = by_lane[0, : len(prefixes)] @ prefixes
        opens = np.flatnonzero(self._levels.kinds == kernel.OPENS)
        inclusion[self._owners[opens - 1]] = rows[opens, opens + 1]
        coefficients = np.zeros(top + 1)
        coefficients[self._columns] = -rows[1:, 0]
        lower = np.tril(rows[1:, 1:-1])
        products = np.zeros((top + 1, top + 1))
        products[np.ix_(self._columns, self._columns)] = lower + np.tril(lower, -1).T
        return Totals(
            reference,
            float(rows[0, 0]),
            inclusion,
            coefficients,
            products,
            float(rows[0, 1]),
            leaders,
            no_components(top),
        )


def _cells(count: int) -> np.ndarray:
    """The entries that a triangle of so many rows has, as a mask with one more column."""
    return np.tri(count, count + 1, 1, dtype=bool)


def _triangle(vectors: np.ndarray) -> np.ndarray:
    """The R of their QR, each with a coordinate of its own for the RIDGE."""
    own = math.sqrt(RIDGE) * np.eye(len(vectors))
    return np.asarray(np.linalg.qr(np.vstack([vectors.T, own]), mode="r"))


def _log_odds(catalogue: Catalogue) -> np.ndarray:
    """A guess at each term's, from what its columns cost to drop in a backward elimination.

    They only steer the order of the work.
    """
    vectors = catalogue.space.variables[catalogue.variables]
    target = catalogue.space.targets[0]
    inverse = np.linalg.inv(vectors @ vectors.T + 1e4 * DEPENDENT * np.eye(len(vectors)))
    slopes = inverse @ vectors @ target
    loss = max(float(np.square(target - slopes @ vectors).sum()), DEPENDENT)
    by_width = catalogue.charges.by_width[catalogue.goal.sizes]
    charge = np.median(np.diff(by_width)) if len(by_width) > 1 else 0.0
    log_odds = -catalogue.charges.by_term / 2
    left = list(range(len(vectors)))
    while left:
        costs = np.square(slopes[left]) / np.maximum(inverse[left, left], 1)
        j = left.pop(int(costs.argmin()))
        log_odds[catalogue.owners[j]] += (
            catalogue.rows * math.log1p(costs.min() / loss) - charge
        ) / 2
        loss += costs.min()
        multipliers = inverse[j] / max(inverse[j, j], 1)
        slopes = slopes - multipliers * slopes[j]
        inverse = inverse - np.outer(multipliers, inverse[j])
    return log_odds
