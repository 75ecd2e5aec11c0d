"""The sums over a list of models: by a kernel, or in NumPy if they are few."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from toolkit.averaging.catalogue import Catalogue, by_width
from toolkit.averaging.totals import Components, Leaders, Totals, no_components
from toolkit.kernels.averaging import fits
from toolkit.kernels.averaging.fits import Batch, Likelihood, Span
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES
from toolkit.kernels.space import DEPENDENT
from toolkit.subsets.losses import deviance, fit

Job = Callable[[Totals | None, np.ndarray], Totals | None]
"""From the sums so far and a stop flag, the sums over some more models; None if stopped."""

# In rough nanoseconds.
BATCH_WORK = 2e7
MODEL_WORK = 1e3
ROW_WORK = 200  # Newton's steps on one row, besides their products
NUMPY_WORK = 1e4  # of each model

BATCH_CELLS = 2**20
NO_STOP = np.zeros(1, np.int64)


def span_of(catalogue: Catalogue, owners: np.ndarray, yielding: np.ndarray) -> Span:
    """With no variable in hand."""
    space = catalogue.space
    count = len(catalogue.variables)
    widest = catalogue.problem.rank
    vectors = aligned(count + fits.DUALS + widest, space.variables.shape[1])
    vectors[:count] = space.variables[catalogue.variables]
    vectors[count + fits.TARGET] = space.targets[0]
    return Span(
        vectors=vectors,
        owners=owners,
        yielding=yielding,
        held=np.zeros(widest + 1, np.int64),
        in_hand=np.zeros(count, bool),
        shares=np.zeros(widest),
        width=np.zeros(1, np.int64),
        wear=np.full(1, np.inf),
        rows=catalogue.rows,
        freedom=catalogue.rows - catalogue.problem.sample.intercept,
        exact_fit=catalogue.exact_fit,
    )


def likelihood_of(catalogue: Catalogue) -> Likelihood | None:
    """With scratch space of its own; None for least squares."""
    if catalogue.space.data is None:
        return None
    data = catalogue.space.data
    if len(catalogue.variables) < len(data.columns) - 1:
        data = deviance.restricted(data, catalogue.variables.tolist())
    widest = catalogue.goal.sizes[-1]
    basis = aligned(widest + 1, data.columns.shape[1])
    inverse = aligned(widest + 1, row_length(widest + 1, LANES))
    return Likelihood(data, deviance.newton_scratch(data, widest), basis, inverse)


def work_of_a_fit(catalogue: Catalogue) -> float:
    """That of the kernel, for a model of middling width."""
    width = min(catalogue.goal.sizes[-1], len(catalogue.variables) / 2) + 1
    work = MODEL_WORK + 10 * len(catalogue.variables)
    work += width**2 * catalogue.space.variables.shape[1] / 4
    if catalogue.space.data is not None:
        work += len(catalogue.space.data.y) * (ROW_WORK + 2 * width**2)
    return work


@dataclass(eq=False)
class Listing:
    """The exact sum, one model at a time: for a deviance, and for few models of many terms."""

    catalogue: Catalogue
    leaders: int  # how many to keep
    compiled: bool = True

    def __post_init__(self) -> None:
        catalogue = self.catalogue
        self.key: Hashable = "listed models", catalogue.space.data is None
        self.count = catalogue.counts(catalogue.free.tolist())[-1]
        self.work = self.count * work_of_a_fit(catalogue)
        self.least_work = self.work / 4
        most = min(BATCH_WORK / work_of_a_fit(catalogue), BATCH_CELLS / len(catalogue.forced))
        self.length = max(int(most), 4)

    def work_in_numpy(self) -> float:
        return 2 * self.work + self.count * NUMPY_WORK

    def load(self) -> None:
        self._fitted(np.zeros((0, len(self.catalogue.variables)), bool), np.empty(0), 1.0, NO_STOP)

    def jobs(self) -> Iterator[tuple[float, Job]]:
        """Each with its share of the work."""
        catalogue = self.catalogue
        for number, models in enumerate(catalogue.listed(catalogue.free.tolist(), self.length)):
            yield len(models) / max(self.count, 1), partial(self._job, models, number)

    def _job(
        self, models: np.ndarray, number: int, _: Totals | None, stop: np.ndarray
    ) -> Totals | None:
        totals = self.sum(models, None, number, stop)[0]
        return None if stop[0] else totals

    def sum(
        self, models: np.ndarray, weights: np.ndarray | None, seed: int, stop: np.ndarray = NO_STOP
    ) -> tuple[Totals, np.ndarray]:
        """The sums, and each model's score. Given `weights` take the place of the models' own."""
        catalogue = self.catalogue
        members = catalogue.members(models)
        scores = catalogue.charged(models, members)
        allowed = scores < np.inf
        charges = scores[allowed] if weights is None else -2 * np.log(weights[allowed])
        batch = self._fitted(members[allowed], charges, float(weights is None), stop)
        scores[allowed] += batch.misfits
        shares, reference = _weights(batch)
        weighted = batch.coefficients * shares[:, None]
        components = no_components(members.shape[1])
        if catalogue.space.data is not None:
            priorities = shares / (1 - np.random.default_rng(seed).random(len(shares)))
            components = Components(shares, priorities, batch.coefficients).cut()
        totals = Totals(
            reference,
            float(shares.sum()),
            shares @ models[allowed],
            weighted.sum(axis=0),
            weighted.T @ batch.coefficients + batch.within,
            float(shares @ batch.variances),
            Leaders(scores, models).cut(self.leaders if weights is None else 0),
            components,
        )
        return totals, scores

    def _fitted(
        self, members: np.ndarray, charges: np.ndarray, heat: float, stop: np.ndarray
    ) -> Batch:
        catalogue = self.catalogue
        count, variables = members.shape
        batch = Batch(
            members=members,
            charges=charges,
            heat=heat,
            misfits=np.zeros(count),
            coefficients=np.zeros((count, variables + 1)),
            variances=np.zeros(count),
            within=np.zeros((variables + 1, variables + 1)),
        )
        if self.compiled:
            span = span_of(catalogue, np.arange(variables), np.zeros(variables, bool))
            fits.fit_batch(span, likelihood_of(catalogue), batch, stop)
        else:
            _fit_in_numpy(catalogue, batch)
        return batch


def _weights(batch: Batch) -> tuple[np.ndarray, float]:
    """Those of a fitted batch, where the heaviest is 1; and that one's score."""
    valid = batch.misfits < np.inf
    scores = batch.charges[valid] + batch.heat * batch.misfits[valid]
    least = float(scores.min(initial=np.inf))
    weights = np.zeros(len(valid))
    weights[valid] = np.exp((least - scores) / 2)
    return weights, least


def _fit_in_numpy(catalogue: Catalogue, batch: Batch) -> None:
    """What `fits.fit_batch` does."""
    batch.misfits[:] = np.inf
    covariances = []
    for rows, places in by_width(batch.members):
        independent, slopes, inverses, losses = _least_squares(catalogue, places)
        rows = rows[independent]
        places = places[independent]
        if catalogue.space.data is None:
            freedom = catalogue.rows - catalogue.problem.sample.intercept - places.shape[1]
            batch.variances[rows] = np.maximum(losses, catalogue.exact_fit) / freedom
            inverses *= batch.variances[rows, None, None]
        elif len(rows):
            slopes, inverses, losses = _maximum_likelihood(catalogue, places)
            constant = np.full(
                (len(rows), catalogue.space.data.intercept), len(catalogue.variables)
            )
            places = np.hstack([constant, places])
        batch.misfits[rows] = catalogue.misfits(losses)
        batch.coefficients[rows[:, None], places] = slopes
        covariances.append((rows, places, inverses))
    weights = _weights(batch)[0]
    size = len(batch.within)
    for rows, places, inverses in covariances:
        cells = places[:, :, None] * size + places[:, None]
        weighted = weights[rows, None, None] * inverses
        batch.within.ravel()[:] += np.bincount(cells.ravel(), weighted.ravel(), size**2)


def _least_squares(catalogue: Catalogue, places: np.ndarray) -> tuple[np.ndarray, ...]:
    """Which models are independent; and their slopes, inverse cross-products and losses."""
    space = catalogue.space
    width = places.shape[1]
    vectors = np.vstack([space.variables[catalogue.variables], space.targets])
    vectors = np.pad(vectors, [(0, 0), (0, 1)])  # which leaves room for the target's residual
    columns = vectors[np.pad(places, [(0, 0), (0, 1)], constant_values=-1)].swapaxes(1, 2)
    triangles = np.asarray(np.linalg.qr(columns, mode="r"))
    pivots = np.square(triangles.diagonal(axis1=1, axis2=2))
    independent = (pivots[:, :width] > DEPENDENT).all(axis=1)
    roots = np.linalg.inv(triangles[independent, :width, :width])
    inverses = roots @ roots.swapaxes(1, 2)
    sound = (inverses.diagonal(axis1=1, axis2=2) * DEPENDENT < 1).all(axis=1)
    independent[independent] = sound
    slopes = roots[sound] @ triangles[independent, :width, width:]
    return independent, slopes[:, :, 0], inverses[sound], pivots[independent, width]


def _maximum_likelihood(catalogue: Catalogue, places: np.ndarray) -> tuple[np.ndarray, ...]:
    """The coefficients, with any constant first, their covariances, and the losses."""
    data = deviance.data_of(catalogue.space)
    subsets = catalogue.variables[places]
    losses, coefficients, information, unsettled = deviance.batched_fits(catalogue.space, subsets)
    information[unsettled] = np.eye(information.shape[1])
    covariances = np.linalg.inv(information)
    for i in unsettled:
        picks = [-1] * data.intercept + subsets[i].tolist()
        remoteness = float(data.remoteness[picks].max(initial=1))
        design = data.columns[picks, : len(data.y)].T
        newton = fit.Newton(design, catalogue.problem.sample.outcomes, 0.0, remoteness)
        coefficients[i], least, null = newton.minimise(data.null_predictor)
        root = newton.step(coefficients[i], final=True).root
        covariances[i] = root @ root.T
        losses[i] = least / null
    return coefficients, covariances, losses
