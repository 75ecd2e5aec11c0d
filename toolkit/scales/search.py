"""The best forms of one scale and one size: by swaps first, and then with proof."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, combinations, islice

import numpy as np

from toolkit.scales.inequalities import Tree, alpha_at_least, load_kernel, r_at_least
from toolkit.scales.statistics import Moments
from toolkit.subsets.running.driver import Driver, Jobs

TIE = 1e-10
"""Values of r, or of α, that differ by less are equal. The form with earlier items then wins."""

MOST_TIES = 10_000
"""After so many forms that tie with the last one kept, the tree looks only for better ones."""

_LEAST_R = -1.0  # and so the least merit of a form that reaches min_alpha
_UNRELIABLE = -3.0  # added to the α of a form under min_alpha, to rank it below every r
_STARTS = 8  # of the swaps before the tree
_BATCH = 4096  # forms that NumPy scores at once
_NANOSECONDS_A_FORM = 500
_MULTIPLIERS = np.geomspace(1e-3, 1e2, 41)  # of α's inequality, when it is added to r's


@dataclass(frozen=True, eq=False)
class Question:
    """Which `top` forms of `size` items have the highest r? `included` and `excluded` are masks."""

    covariances: np.ndarray
    size: int
    included: np.ndarray
    excluded: np.ndarray
    min_alpha: float | None = None
    top: int = 1

    @cached_property
    def free(self) -> np.ndarray:
        return ~(self.included | self.excluded)

    @property
    def wanted(self) -> int:
        """How many of the free items a form holds."""
        return self.size - int(self.included.sum())

    @property
    def count(self) -> int:
        """How many forms there are."""
        return math.comb(int(self.free.sum()), self.wanted)

    def merits(self, moments: Moments) -> np.ndarray:
        """What ranks forms: r, and after those that reach `min_alpha` the others, by their α."""
        if self.min_alpha is None:
            return moments.r
        alpha = moments.alpha
        return np.where(alpha >= self.min_alpha - TIE, moments.r, alpha + _UNRELIABLE)

    def swaps(self, form: np.ndarray) -> tuple[np.ndarray, np.ndarray, Moments]:
        """For each swap of free items: the one that leaves, the one that enters, and the result."""
        pairs = np.meshgrid(np.flatnonzero(form & self.free), np.flatnonzero(~form & self.free))
        leaving, entering = (side.ravel() for side in pairs)
        before = Moments.of(self.covariances, form[None])
        with_full = self.covariances.sum(axis=1)
        with_form = self.covariances @ form
        own = self.covariances.diagonal()
        difference = own[entering] + own[leaving] - 2 * self.covariances[entering, leaving]
        after = before._replace(
            with_full=before.with_full + with_full[entering] - with_full[leaving],
            variance=before.variance + 2 * (with_form[entering] - with_form[leaving]) + difference,
            item_variances=before.item_variances + own[entering] - own[leaving],
        )
        return leaving, entering, after


class Search:
    """The best forms so far, as the rows of the mask `forms`, best first.

    Until a form reaches `min_alpha`, it holds the one with the highest α, and is not `reliable`.
    """

    def __init__(self, question: Question) -> None:
        self.question = question
        self.forms = np.empty((0, len(question.covariances)), dtype=bool)
        self.proven = False
        self.nodes = 0
        self._last = -np.inf  # the merit of the last form kept
        self._ties = 0

    @property
    def reliable(self) -> bool:
        return self._last >= _LEAST_R

    def guess(self, starts: int = 1) -> None:
        """Swap items for as long as that helps: from those nearest to the sum, then at random."""
        question = self.question
        free = np.flatnonzero(question.free)
        free = free[np.argsort(-question.covariances.sum(axis=1)[free], kind="stable")]
        rng = np.random.default_rng(0)
        for _ in range(starts):
            form = question.included.copy()
            form[free[: question.wanted]] = True
            self._climb(form)
            rng.shuffle(free)

    def settled(self) -> "Search":
        """A stopped search, as a copy that its thread cannot change and that no swap improves."""
        copy = Search(self.question)
        if len(forms := self.forms):
            copy._offer(forms)
            copy._climb(copy.forms[0].copy())
        copy.guess()
        return copy

    def score_all(self, stop: np.ndarray) -> None:
        """Prove the answer by scoring every form, which compiles nothing."""
        question = self.question
        every = combinations(np.flatnonzero(question.free).tolist(), question.wanted)
        for done in range(0, question.count, _BATCH):
            if stop[0]:
                return
            count = min(_BATCH, question.count - done)
            chosen = np.fromiter(chain.from_iterable(islice(every, count)), dtype=np.intp)
            forms = np.tile(question.included, (count, 1))
            np.put_along_axis(forms, chosen.reshape(count, question.wanted), True, axis=1)
            self._offer(forms)
        self.proven = True

    def branch_and_bound(self, stop: np.ndarray) -> None:
        """Prove the answer by scoring only the forms that the tree cannot discard."""
        question = self.question
        self.guess(_STARTS)
        # The entries of an inequality are differences, and may be far smaller than their errors.
        rounding = len(question.covariances) * np.spacing(question.covariances.max())
        required = self._thresholds()
        matrices = self._inequalities(*required)
        guide = matrices[0] if matrices else r_at_least(question.covariances, 1)
        tree = Tree(guide, question.included, question.free, question.wanted)
        tree.require(matrices, rounding)
        while not (tree.finished or stop[0]):
            if required != self._thresholds():
                required = self._thresholds()
                tree.require(self._inequalities(*required), rounding)
            if len(survivors := tree.advance()):
                merits = self._offer(survivors)
                self._ties += int(np.sum(np.abs(merits - self._last) <= TIE))
        self.nodes = tree.nodes
        self.proven = tree.finished

    def _climb(self, form: np.ndarray) -> None:
        """Make the best swap until none helps. The form and its best neighbours are offered."""
        question = self.question
        merit = question.merits(Moments.of(question.covariances, form[None]))[0]
        while True:
            leaving, entering, moments = question.swaps(form)
            merits = question.merits(moments)
            if not len(merits) or merits.max() <= merit + TIE:
                break
            best = merits.argmax()
            form[leaving[best]] = False
            form[entering[best]] = True
            merit = merits[best]
        nearest = np.argsort(-merits)[: question.top]
        neighbours = np.tile(form, (len(nearest), 1))
        neighbours[np.arange(len(nearest)), leaving[nearest]] = False
        neighbours[np.arange(len(nearest)), entering[nearest]] = True
        self._offer(np.vstack([form, neighbours]))

    def _offer(self, offered: np.ndarray) -> np.ndarray:
        """Keep the best of these forms and those so far. Returns the merits of these."""
        question = self.question
        forms = np.vstack([self.forms, offered])
        merits = question.merits(Moments.of(question.covariances, forms))
        top = min(question.top, int(np.sum(merits >= _LEAST_R))) or 1
        # Some of the forms so far may have been offered again.
        place = min(top + len(self.forms), len(merits))
        contenders = np.flatnonzero(merits >= np.partition(merits, -place)[-place] - TIE)
        # This drops the repeats, and puts forms with earlier items first.
        packed = np.packbits(~forms[contenders], axis=1)
        contenders = contenders[np.unique(packed, axis=0, return_index=True)[1]]
        by_merit = np.argsort(-merits[contenders], kind="stable")
        falls = -np.diff(merits[contenders[by_merit]], prepend=np.inf) > TIE
        ranked = contenders[by_merit[np.lexsort((by_merit, falls.cumsum()))]][:top]
        if merits[ranked[0]] >= _LEAST_R:
            ranked = ranked[merits[ranked] >= _LEAST_R]
        offered_merits = merits[len(self.forms) :]
        self._last = merits[ranked[-1]]
        self.forms = forms[ranked]
        return offered_merits

    def _thresholds(self) -> tuple[float | None, float | None]:
        """The least r and the least α of a form that is still of interest."""
        min_alpha = self.question.min_alpha
        alpha = None if min_alpha is None else min_alpha - TIE
        rival = self._last + (TIE if self._ties > MOST_TIES else -TIE)
        if alpha is not None and not self.reliable:
            return None, min(rival - _UNRELIABLE, alpha)
        is_full = len(self.forms) == self.question.top
        return rival if is_full and rival > 0 else None, alpha

    def _inequalities(self, r: float | None, alpha: float | None) -> list[np.ndarray]:
        question = self.question
        matrices = []
        if r is not None:
            matrices.append(r_at_least(question.covariances, r))
        if alpha is not None:
            matrices.append(alpha_at_least(question.covariances, alpha, question.size))
        if r is not None and alpha is not None and (multiplier := self._multiplier(r, alpha)):
            matrices.insert(0, matrices[0] + multiplier * matrices[1])
        return matrices

    def _multiplier(self, r: float, alpha: float) -> float:
        """The multiple of α's inequality which, added to r's, shuts out most near the last form.

        Where r and α pull apart, many forms meet either inequality but few meet such a sum. Any
        multiple that is not negative is valid.
        """
        near = self.question.swaps(self.forms[-1])[2]
        by_r = r**2 * near.variance - near.with_full**2 / near.full_variance
        by_alpha = near.item_variances - (1 - alpha * (near.size - 1) / near.size) * near.variance
        if not ((by_r < 0) & (by_alpha > 0)).any():
            return 0.0
        least = (by_r + _MULTIPLIERS[:, None] * by_alpha).min(axis=1)
        return float(_MULTIPLIERS[least.argmax()])


def run_searches(questions: Sequence[Question], driver: Driver, name: str) -> list[Search]:
    """Answer the questions in their order, but the small ones first, while the clock allows.

    Each search that is returned has a form, even if its turn never came.
    """
    searches = [Search(question) for question in questions]
    stop = np.zeros(1, dtype=np.uint8)
    small = []
    large = []
    for search in searches:
        work = partial(float, _NANOSECONDS_A_FORM * search.question.count)
        if driver.does_without(load_kernel, load_kernel, work):
            small.append(partial(search.score_all, stop))
        else:
            large.append(partial(search.branch_and_bound, stop))
    jobs = Jobs([*small, *large], stop)
    with driver.running(name, jobs.status):
        if large and driver.carry_on():
            driver.load(load_kernel, load_kernel)
        driver.run_jobs(jobs)
        for k, search in enumerate(searches):
            if not search.proven:
                searches[k] = search.settled()
    return searches
