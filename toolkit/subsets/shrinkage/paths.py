"""Forward selection with swaps, in every lane at once.

At each size a lane adds its best term, and then makes its best swap until none helps. Forward
selection alone would not do: its subsets fit the training rows less closely than the exact ones
that are returned in the end, so the folds would favour ridges that are too small for those.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.shrinkage.fits import LEAST_RIDGE, Fits, Fitted
from toolkit.subsets.shrinkage.pools import Pool

LEAST_GAIN = 1e-8  # the share of the null loss for which a swap is tried
BATCH = 2**19  # numbers in one array of the lanes that are scored together

Examples = dict[int, tuple[int, ...] | None]
"""Some allowed terms for each of some rising sizes, or None where any addition leads there."""


class Step(NamedTuple):
    """How one size did, for each ridge."""

    size: int
    errors: np.ndarray  # summed over the test rows of every fold, in the unit of the fits
    terms: np.ndarray  # ridges × size: what was chosen on all the rows


class _Lanes(NamedTuple):
    """Subsets, a row for each lane, with their fits and their best moves."""

    places: np.ndarray
    losses: np.ndarray
    slopes: np.ndarray
    addition: np.ndarray  # the place to add, or -1 if the constraints allow none
    leaving: np.ndarray  # the best swap: a position in `places`,
    entering: np.ndarray  # the place that is put there,
    promise: np.ndarray  # and the fall in the loss that it should bring


class Path:
    """The lanes go split by split, and within a split ridge by ridge."""

    def __init__(
        self,
        fits: Fits,
        pool: Pool,
        constraints: Constraints,
        ridges: np.ndarray,
        carry_on: Callable[[], bool],
    ) -> None:
        self._fits = fits
        self._pool = pool
        self._allowed = _Allowed(pool, constraints)
        self._carry_on = carry_on
        self._shape = (len(pool.terms), len(ridges))
        self._splits = np.repeat(np.arange(len(pool.terms)), len(ridges))
        self._ridges = np.tile(ridges, len(pool.terms))

    def steps(self, examples: Examples) -> Iterator[Step]:
        """One for each of those sizes. Once time is up, no lane swaps.

        A lane that cannot get to a size by adding a term starts afresh from its example.
        """
        every = np.arange(len(self._splits))
        lanes = None
        for size, example in examples.items():
            places = np.full((len(every), size), -1)
            if lanes is not None and lanes.places.shape[1] == size - 1:
                places = np.column_stack([lanes.places, lanes.addition])
            if (stuck := (places < 0).any(axis=1)).any():
                assert example is not None
                places[stuck] = self._pool.places_of(example)[self._splits[stuck]]
            start = self._fits.empty()[self._splits] if lanes is None else lanes.slopes
            lanes = self._score(every, places, start)
            self._swap(lanes)
            by_split = lanes.slopes.reshape(*self._shape, -1)[:-1]
            errors = np.sum([self._fits.errors(*one) for one in enumerate(by_split)], axis=0)
            yield Step(size, errors, self._pool.terms[-1][lanes.places[-self._shape[1] :]])

    def _swap(self, lanes: _Lanes) -> None:
        """A promise rests on a quadratic, so a swap stands only if its own fit is better."""
        moving = np.flatnonzero(lanes.promise > LEAST_GAIN)
        while len(moving) and self._carry_on():
            places = lanes.places[moving]
            places[np.arange(len(moving)), lanes.leaving[moving]] = lanes.entering[moving]
            trial = self._score(moving, places, lanes.slopes[moving])
            better = trial.losses < lanes.losses[moving]
            for kept, found in zip(lanes, trial, strict=True):
                kept[moving[better]] = found[better]
            moving = moving[better & (trial.promise > LEAST_GAIN)]

    def _score(self, numbers: np.ndarray, places: np.ndarray, start: np.ndarray) -> _Lanes:
        """Fit those subsets of the lanes with those numbers, and find their best moves."""
        pool = self._pool
        width = int(pool.widths[places].sum(axis=1).max()) + 1
        per_member = pool.blank * (1 if pool.widths[-1] == 1 else places.shape[1] + 1)
        count = max(BATCH // (width * (per_member + self._fits.rows)), 1)
        batches = []
        for first in range(0, len(numbers), count):
            self._carry_on()
            batch = slice(first, first + count)
            batches.append(self._score_batch(numbers[batch], places[batch], start[batch]))
        return _Lanes._make(map(np.concatenate, zip(*batches, strict=True)))

    def _score_batch(self, numbers: np.ndarray, places: np.ndarray, start: np.ndarray) -> _Lanes:
        splits = self._splits[numbers]
        members, owners = self._pool.columns_of(places)
        fitted = self._fits.fit(splits, self._ridges[numbers], members, start)
        additions, swaps = gains(fitted, self._pool, members, owners)
        self._allowed.strike_out(splits, places, additions, swaps)
        addition = np.where(additions.max(axis=1) > -np.inf, additions.argmax(axis=1), -1)
        swaps = swaps.reshape(len(places), -1) if places.size else np.zeros((len(places), 1))
        best = swaps.argmax(axis=1)
        leaving, entering = np.divmod(best, len(self._pool.widths))
        promise = swaps[np.arange(len(best)), best]
        return _Lanes(places, fitted.losses, fitted.slopes, addition, leaving, entering, promise)


def gains(
    fitted: Fitted, pool: Pool, members: np.ndarray, owners: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """How far the quadratic falls by each addition, and by each swap of a chosen term for another.

    The first is lanes × places, and the second lanes × chosen × places. A term with the gradient c
    and the residual cross-products D gains c'D⁻¹c. Let H be the inverse, T the regressions of all
    columns on the members, and b the slopes. To drop the members g costs b_g'H_gg⁻¹b_g. It adds
    T_g'H_gg⁻¹b_g to c, and T_g'H_gg⁻¹T_g to D.
    """
    slopes = np.take_along_axis(fitted.slopes, members, axis=1)[:, :, None]
    regressions = fitted.inverse @ fitted.products
    if owners is None:
        owned = None
        pivots = fitted.inverse.diagonal(axis1=1, axis2=2)[:, :, None]
        scaled_slopes = slopes / pivots
        scaled = regressions / pivots
    else:
        owned = (owners[:, None] == np.arange(owners.max() + 1)[:, None]).astype(float)
        within = np.linalg.inv(fitted.inverse * (owners[:, None] == owners[:, :, None]))
        scaled_slopes = within @ slopes
        scaled = within @ regressions

    def by_term(values: np.ndarray) -> np.ndarray:
        """Sums over the members of each chosen term."""
        return values if owned is None else np.asarray(owned @ values)

    gradients = by_term(regressions * scaled_slopes)
    gradients += fitted.gradient[:, None]
    additions = []
    swaps = []
    for (band, width), blocks in zip(pool.bands, fitted.blocks, strict=True):
        if width == 1:
            explained = np.einsum("ijk,ijk->ik", regressions[..., band], fitted.products[..., band])
            residuals = np.maximum(blocks[:, :, 0, 0] - explained, LEAST_RIDGE)
            additions.append(np.square(fitted.gradient[:, band]) / residuals)
            after = by_term(regressions[..., band] * scaled[..., band])
            after += residuals[:, None]
            swaps.append(np.divide(np.square(gradients[..., band]), after, out=after))
            continue
        # These are lanes × terms × members × width.
        shape = (*members.shape, blocks.shape[1], width)
        own, own_scaled, products = (
            part[..., band].reshape(shape).swapaxes(1, 2)
            for part in (regressions, scaled, fitted.products)
        )
        residuals = blocks - own.swapaxes(2, 3) @ products + LEAST_RIDGE * np.eye(width)
        additions.append(_gain(fitted.gradient[:, band], residuals))
        if owned is not None:
            dropped = owned[:, :, None, None] * own.swapaxes(2, 3)[:, None]
            after = residuals[:, None] + dropped @ own_scaled[:, None]
            swaps.append(_gain(gradients[..., band], after))
    if not members.size:
        return np.hstack(additions), np.empty((len(members), 0, len(pool.widths)))
    joined = swaps[0] if len(swaps) == 1 else np.dstack(swaps)
    joined -= by_term(slopes * scaled_slopes)
    return np.hstack(additions), joined


def _gain(gradients: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """c'D⁻¹c for each term. The gradients of a band's terms come one after another."""
    stacked = gradients.reshape(*residuals.shape[:-1], 1)
    return np.asarray((stacked * np.linalg.solve(residuals, stacked)).sum(axis=(-2, -1)))


class _Allowed:
    """The constraints, by split and by place in its pool."""

    def __init__(self, pool: Pool, constraints: Constraints) -> None:
        self._forced = np.isin(pool.terms, constraints.forced_terms)
        # Each quota and the budget bound a total over the chosen terms.
        self._totals: list[tuple[np.ndarray, float, float]] = []
        if constraints.quotas or constraints.budget is not None:
            rules = constraints.rules()
            for counts, (at_least, at_most, _) in zip(rules.counts, rules.ends, strict=True):
                self._totals.append((counts[pool.terms], at_least, at_most))
            self._totals.append((rules.costs[pool.terms], -np.inf, rules.budget))
        self._requires = None
        if constraints.requires:
            # A last place, which is never chosen, stands for the terms outside a pool.
            count = len(pool.widths)
            self._requires = np.zeros((len(pool.terms), count + 1, count + 1), bool)
            for requires, terms in zip(self._requires, pool.terms, strict=True):
                places = np.full(len(constraints.terms), count)
                places[terms] = np.arange(count)
                requires[tuple(places[np.array(constraints.requires)].T)] = True

    def strike_out(
        self, splits: np.ndarray, places: np.ndarray, additions: np.ndarray, swaps: np.ndarray
    ) -> None:
        """Give the gain -inf to each move that would leave the allowed subsets."""
        lanes = np.arange(len(places))[:, None]
        additions[lanes, places] = -np.inf
        swaps[lanes, :, places] = -np.inf
        swaps[self._forced[splits[:, None], places]] = -np.inf
        for amounts, at_least, at_most in self._totals:
            held = amounts[splits[:, None], places]
            added = held.sum(axis=1, keepdims=True) + amounts[splits]
            additions[added > at_most] = -np.inf
            swapped = added[:, None] - held[:, :, None]
            swaps[(swapped < at_least) | (swapped > at_most)] = -np.inf
        if self._requires is not None:
            # Lanes × chosen × places: whether that place requires that chosen term.
            leans_on = self._requires[splits[:, None], :-1, places]
            unmet = self._requires[splits, :-1].sum(axis=2) > leans_on.sum(axis=1)
            additions[unmet] = -np.inf
            swaps[unmet[:, None] | leans_on] = -np.inf
            swaps[leans_on[lanes, :, places].any(axis=1)] = -np.inf
