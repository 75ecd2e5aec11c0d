"""The rows that each fit may learn from, and summaries of them that are updated as time passes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from toolkit.blending.gaps.normal import GapModel, fewest_outputs
from toolkit.blending.gaps.overlap import shortfalls
from toolkit.blending.methods.options import METHODS, BlendOptions
from toolkit.blending.methods.tuning import BlendFitter, Candidate, fit_summary
from toolkit.blending.rows import TrainingRows
from toolkit.blending.summaries.cross_products import products_of_factors
from toolkit.blending.summaries.factors import TriangularFactor, merge, summarise
from toolkit.blending.validation.splits import (
    Summary,
    Validation,
    split_factors,
    splits_scored_by_summary,
)
from toolkit.inputs.folds import deal, dealt

LEAST_DISCOUNT = 1e-100  # so that no weight underflows to zero
# Gaps are estimated anew once a model has this share more outputs. All the rows are then filled
# and summarised again, but the steps grow with the rows, so the total work stays linear in them.
REFILL_GROWTH = 0.25
SILENT_ROWS = 20  # the latest rows, without an output in any of which a model has left


@dataclass(frozen=True)
class Schedule:
    """When a blend is fitted, and to which rows. The fields are the arguments of those names."""

    start: int
    window: int | None
    forget: float
    horizon: int
    every: int

    def known(self, times: np.ndarray, row: int) -> slice:
        """The part of the rising `times` from which the blend for that row learns."""
        stop = row - self.horizon + 1
        first = 0 if self.window is None else stop - self.window
        return slice(*np.searchsorted(times, [first, stop]).tolist())

    def discount(self, age: np.ndarray | int) -> np.ndarray:
        """What the weight of a row of that age is multiplied by."""
        return np.maximum(self.forget**age, LEAST_DISCOUNT)


class SlidingFactor:
    """The factor of a run of rows that grows at one end and shrinks at the other.

    Subtracting a row would lose digits, so this is a queue of two stacks. `older` holds, for each
    of its pieces, the merger of that piece and those after it. `newer` holds the pieces since, and
    `of_newer` their merger. So a piece is merged twice, however long the run. Each factor comes
    with the time as of which its rows are discounted.
    """

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.older: list[tuple[TriangularFactor, int]] = []
        self.newer: list[tuple[TriangularFactor, int]] = []
        self.of_newer: list[tuple[TriangularFactor, int]] = []  # one, or none

    def append(self, piece: TriangularFactor, time: int) -> None:
        """Take in later rows."""
        if self.schedule.window is not None:
            self.newer.append((piece, time))
        self.of_newer = [(self._merged([*self.of_newer, (piece, time)], time), time)]

    def drop_oldest(self) -> None:
        """Let go of the oldest piece."""
        if not self.older:
            time = self.newer[-1][1]
            for piece in reversed(self.newer):
                self.older.append((self._merged([piece, *self.older[-1:]], time), time))
            self.newer = []
            self.of_newer = []
        self.older.pop()

    def total(self, time: int) -> TriangularFactor:
        """Of all its rows, discounted as of that time."""
        return self._merged(self.older[-1:] + self.of_newer, time)

    def _merged(self, pieces: list[tuple[TriangularFactor, int]], time: int) -> TriangularFactor:
        discounts = [float(self.schedule.discount(time - then)) for _, then in pieces]
        return merge(
            [
                TriangularFactor(discount * piece.weight, piece.mean, discount**0.5 * piece.r)
                for discount, (piece, _) in zip(discounts, pieces, strict=True)
            ]
        )


class RollingFitter:
    """Fits the blend for one row after another. It reads no row beyond those that it may know.

    `sample` has the rows that can be learned from, and `times` their positions in the table.
    With `fills`, their outputs may have gaps.
    """

    def __init__(
        self,
        sample: TrainingRows,
        times: np.ndarray,
        schedule: Schedule,
        options: BlendOptions,
        folds: int,
        seed: int,
        fills: bool,
    ) -> None:
        self.sample = sample
        self.times = times
        self.schedule = schedule
        self.options = options
        self.folds = folds
        self.seed = seed
        self.fills = fills
        self.labels = deal(0, len(sample), folds, seed) if options.tuned else np.zeros_like(times)
        self.gap_model: GapModel | None = None
        self.models = np.arange(sample.outputs.shape[1])  # those that can be estimated
        self.filled = replace(sample, gaps=False)  # their outputs, as far as `taken` reaches
        self.taken = slice(0, 0)
        self.factors: dict[int, SlidingFactor] = {}  # of the rows `taken`, by fold
        # By model: its outputs at the last estimate of the gaps, and since.
        self.counts_then = np.zeros(len(self.models), int)
        self.counts_since = np.zeros(len(self.models), int)

    @property
    def updates(self) -> bool:
        """Whether summaries serve. Huber's weights and the absolute loss need the rows again.

        So does tuning in a window, whose folds are dealt from its own first row, as `blend` would.
        """
        options = self.options
        reads_rows = options.method == "robust" or options.loss == "absolute"
        return not options.tuned or not (reads_rows or self.schedule.window is not None)

    def fit(self, row: int) -> Candidate | None:
        """The blend for that row, or None if it has under two rows to learn from."""
        known = self.schedule.known(self.times, row)
        if known.stop - known.start < 2:
            return None
        self._take(known)
        active = self._active(known)
        if self.updates and (not self.options.tuned or known.stop - known.start > self.folds):
            found = self._fit_factors(known, active)
        else:
            found = self._fit_rows(known, active)
        weights = np.zeros(self.sample.outputs.shape[1])
        weights[self.models[active]] = found.weights
        return found._replace(weights=weights)

    def predict(self, fit: Candidate, outputs: np.ndarray) -> np.ndarray:
        """What the latest `fit` makes of these rows."""
        if self.gap_model is not None:
            outputs = self.gap_model.fill(outputs)
        return outputs @ fit.weights[self.models] + fit.intercept

    def _take(self, known: slice) -> None:
        """Bring the filled rows and their factors up to date."""
        if known.start >= self.taken.stop:  # no row is kept
            self._begin(known)
        elif self.fills:
            self.counts_since += _count_outputs(self.sample.outputs[self.taken.stop : known.stop])
            if self._gaps_are_stale(known):
                self._begin(known)
        new = slice(self.taken.stop, known.stop)
        if self.gap_model is not None:
            self.filled.outputs[new] = self.gap_model.fill(self.sample.outputs[new])
        if self.updates:
            self._summarise(np.arange(new.start, new.stop))
            for _ in range(self.taken.start, known.start):
                self.factors[0].drop_oldest()
        self.taken = known

    def _begin(self, known: slice) -> None:
        """Start afresh from the first of these rows, and estimate the gaps from all of them."""
        self.taken = slice(known.start, known.start)
        self.factors = {}
        if not self.fills:
            return
        rows = self.sample[known]
        self.gap_model = GapModel.fit(rows.outputs[None], rows.weights)
        self.models = self.gap_model.estimated
        self.filled = replace(
            self.filled,
            outputs=np.empty((len(self.sample), len(self.models))),
            shortfalls=shortfalls(rows.outputs[:, self.models], rows.weights),
        )
        self.counts_then = _count_outputs(rows.outputs)
        self.counts_since[:] = 0

    def _gaps_are_stale(self, known: slice) -> bool:
        """Whether a model has many more outputs than it had, or at last enough to be estimated."""
        grown = self.counts_since > REFILL_GROWTH * self.counts_then
        counts = self.counts_then + self.counts_since
        enough = counts >= fewest_outputs(known.stop - known.start)
        enough[self.models] = False
        return bool(grown[self.models].any() or (enough & (self.counts_since > 0)).any())

    def _summarise(self, rows: np.ndarray) -> None:
        """Add these rows to the factors: in a piece for each fold, or singly if they will leave."""
        if self.schedule.window is None:
            pieces = [rows[self.labels[rows] == fold] for fold in np.unique(self.labels[rows])]
        else:
            pieces = list(rows[:, None])
        for piece in pieces:
            factor = self.factors.setdefault(self.labels[piece[0]], SlidingFactor(self.schedule))
            summary = summarise(self._discounted(piece), self.options.centre)
            factor.append(summary, self.times[piece[-1]])

    def _discounted(self, rows: np.ndarray | slice) -> TrainingRows:
        """Those filled rows, weighted as of the last of them."""
        part = self.filled[rows]
        ages = self.times[rows][-1] - self.times[rows]
        return replace(part, weights=part.weights * self.schedule.discount(ages))

    def _active(self, known: slice) -> np.ndarray:
        """A mask of the `models` that have not left. If all have, all count."""
        latest = self.sample.outputs[known][-SILENT_ROWS:, self.models]
        active = _count_outputs(latest) > 0
        return active if active.any() else ~active

    def _shortfalls(self, active: np.ndarray) -> np.ndarray | None:
        if self.filled.shortfalls is None:
            return None
        among_active = self.filled.shortfalls[np.ix_(active, active)]
        return among_active if among_active.any() else None

    def _fit_factors(self, known: slice, active: np.ndarray) -> Candidate:
        columns = np.append(active, True)  # and y
        lacking = self._shortfalls(active)
        now = self.times[known.stop - 1]
        totals = [self.factors[fold].total(now) for fold in sorted(self.factors)]
        parts = [TriangularFactor(t.weight, t.mean[columns], t.r[:, columns]) for t in totals]
        n_rows = known.stop - known.start
        if not self.options.tuned:
            return fit_summary(parts[0].tied(lacking), None, n_rows, self.options)
        found: tuple[Summary, Iterable[Summary], Iterable[Summary]] | None = None
        if lacking is None and METHODS[self.options.method].spectral:
            found = products_of_factors(parts, self.options.centre)
        if found is None:
            whole, others, _ = split_factors(parts)
            found = whole.tied(lacking), (train.tied(lacking) for train in others), parts
        total, trains, folds = found
        validation = Validation(splits_scored_by_summary(trains, folds))
        return fit_summary(total, validation, n_rows, self.options)

    def _fit_rows(self, known: slice, active: np.ndarray) -> Candidate:
        rows = self._discounted(known)
        rows = replace(rows, outputs=rows.outputs[:, active], shortfalls=self._shortfalls(active))
        folds = dealt(len(rows), min(self.folds, len(rows)), self.seed)
        return BlendFitter(rows, folds).fit(self.options, scored=False)


def _count_outputs(outputs: np.ndarray) -> np.ndarray:
    return np.count_nonzero(~np.isnan(outputs), axis=0)
