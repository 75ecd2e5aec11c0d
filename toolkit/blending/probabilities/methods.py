"""The table of methods for classifiers, and the fit that they share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from toolkit.blending.gaps.filling import FoldFilling
from toolkit.blending.gaps.normal import GapModel
from toolkit.blending.gaps.overlap import tying_chances
from toolkit.blending.probabilities import log_pools, mixtures
from toolkit.blending.probabilities.likelihood import likelihood
from toolkit.blending.probabilities.newton import Prior, Solution, minimise, solve
from toolkit.blending.probabilities.reading import LabelledRows
from toolkit.blending.probabilities.scales import (
    SMOOTHING,
    by_class,
    from_log_scores,
    log_scores,
    smoothed,
)
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.inputs.folds import Folds
from toolkit.threads import few_threads


class PoolMethod(NamedTuple):
    """A method either averages probabilities, with the weights from `average`, or pools logs."""

    smoothing: float  # "ridge" may choose another
    setting: str = "blend"  # what cross-validation chooses
    average: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None


# An average is infinitely wrong only where all its models are, so it needs less smoothing. The
# plain mean is a baseline, and gets just enough for a finite loss.
METHODS = {
    "ridge": PoolMethod(SMOOTHING, "penalty"),
    "pcr": PoolMethod(SMOOTHING, "components"),
    "mixture": PoolMethod(1e-3, average=mixtures.mixture_weights),
    "greedy": PoolMethod(1e-3, average=mixtures.greedy_weights),
    "mean": PoolMethod(1e-12, average=mixtures.mean_weights),
}


class FittedPool(NamedTuple):
    """A weight for each model, an intercept for each class, and how they were chosen."""

    weights: np.ndarray
    intercepts: np.ndarray
    smoothing: float
    setting: float = 0
    curve: ErrorCurve | None = None


def log_probabilities(layers: np.ndarray, fit: FittedPool, method: str) -> np.ndarray:
    """Rows × classes: the logs of a blend's probabilities."""
    if METHODS[method].average is not None:
        mixed = np.clip(by_class(np.clip(layers, 0, 1) @ fit.weights), 0, 1)
        return np.log(smoothed(mixed.T, fit.smoothing).T)
    pooled = log_scores(layers, fit.smoothing) @ fit.weights
    if len(layers) == 1:
        pooled = np.vstack([-pooled, pooled]) / 2
    return log_softmax(pooled.T + fit.intercepts, axis=1)


def filled_layers(layers: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Layers with their gaps taken from filled log scores, which stack the layers."""
    return np.where(np.isnan(layers), from_log_scores(scores.reshape(layers.shape)), layers)


class PoolFitter:
    """Rows and their folds, ready for any method. Gaps are filled once, on the log scale."""

    def __init__(self, rows: LabelledRows, folds: Folds | None) -> None:
        self.given, self.folds = rows, folds
        self.rows, self.used = rows, np.arange(rows.layers.shape[2])
        if rows.gaps:
            self.rows, self.used = self.completed(rows), self.filling.model.estimated

    @cached_property
    def filling(self) -> FoldFilling:
        """How these rows fill gaps, even if they have none themselves."""
        return FoldFilling(log_scores(self.given.layers), self.given.weights, self.folds)

    def completed(self, rows: LabelledRows, split: int | None = None) -> LabelledRows:
        """Rows with the models that all the training rows, or that split's, can estimate."""
        if not rows.gaps:
            return rows
        model = self._gap_model(split)
        scores = model.fill(np.concatenate(log_scores(rows.layers)))
        return replace(
            rows, layers=filled_layers(rows.layers[:, :, model.estimated], scores), gaps=False
        )

    def fit(self, method: str, scored: bool = True) -> FittedPool:
        """The blend. Unless `scored`, a method with nothing to tune skips the folds."""
        with few_threads(len(self.used)):
            if METHODS[method].average is not None:
                found = self._average(METHODS[method], scored)
            else:
                found = self._ridge() if method == "ridge" else self._pcr()
        weights = np.zeros(self.given.layers.shape[2])
        weights[self.used] = found.weights
        return found._replace(weights=weights)

    def _average(self, method: PoolMethod, scored: bool) -> FittedPool:
        def chances(rows: LabelledRows) -> np.ndarray:
            own = np.clip(rows.of_true_class(), 0, 1)
            return (1 - method.smoothing) * own + method.smoothing / rows.n_classes

        def fit(rows: LabelledRows, lacking: np.ndarray | None) -> np.ndarray:
            assert method.average is not None
            if lacking is None:
                return method.average(chances(rows), rows.weights)
            imaginary, weights = tying_chances(lacking)
            every = np.vstack([chances(rows), imaginary])
            return method.average(every, np.append(rows.weights, weights))

        curve = None
        if scored and self.folds is not None:
            losses = []
            for number, ((train, _), (seen, held)) in enumerate(
                zip(self.folds, self._splits(), strict=True)
            ):
                weights = fit(seen, self._shortfalls(train, number))
                losses.append([-held.weights @ np.log(chances(held) @ weights)])
            curve = self._curve(np.zeros(1, dtype=int), np.array(losses))
        weights = fit(self.rows, self._shortfalls(slice(None), None))
        return FittedPool(weights, np.zeros(self.rows.n_classes), method.smoothing, 0, curve)

    def _shortfalls(self, rows: np.ndarray | slice, split: int | None) -> np.ndarray | None:
        """Of all the rows or a training part. Pools of logs have a penalty, and need none."""
        if not self.given.gaps:
            return None
        return self.filling.shortfalls(rows, self._gap_model(split))

    def _gap_model(self, split: int | None) -> GapModel:
        return self.filling.model if split is None else self.filling.split_models[split]

    def _ridge(self) -> FittedPool:
        assert self.folds is not None
        penalties = log_pools.penalty_grid(self.rows.weights.sum())
        smoothing = log_pools.ridge_smoothing(self.rows)
        rows = likelihood(*_scored(self.rows, smoothing))
        prior = log_pools.ridge_prior(len(self.used), rows.n_intercepts, penalties)
        whole = solve(rows, prior, log_pools.FOLD_TOLERANCE)
        if self.folds.labels is not None and not self.given.gaps:
            losses = list(log_pools.ridge_fold_losses(rows, prior, whole, self.folds))
        else:
            losses = []
            for train, test in self._splits():
                own = log_pools.ridge_prior(train.layers.shape[2], rows.n_intercepts, penalties)
                early = log_pools.ridge_smoothing(train)  # which no later row may inform
                seen, held = (likelihood(*_scored(part, early)) for part in (train, test))
                found = solve(seen, own, log_pools.FOLD_TOLERANCE)
                losses.append(held.evaluate(found.coefficients)[0])
        curve = self._curve(penalties, np.array(losses))
        best = [curve.best()]
        start = Solution(whole.coefficients[:, best], whole.hessians[best])
        chosen = Prior(prior.centre, prior.penalties[:, best])
        found = minimise(rows, chosen, start, log_pools.FINAL_TOLERANCE)
        return self._pool(found.coefficients[:, 0], smoothing, penalties[best[0]], curve)

    def _pcr(self) -> FittedPool:
        path = log_pools.pcr_coefficients(*_scored(self.rows), log_pools.FINAL_TOLERANCE)
        counts, losses = np.arange(1, path.shape[1] + 1), []
        for train, test in self._splits():
            found = log_pools.pcr_coefficients(*_scored(train), log_pools.FOLD_TOLERANCE)
            each = likelihood(*_scored(test)).evaluate(found)[0]
            losses.append(each[np.minimum(counts, len(each)) - 1])  # past its rank, all that it has
        curve = self._curve(counts, np.array(losses))
        return self._pool(path[:, curve.best()], SMOOTHING, counts[curve.best()], curve)

    def _splits(self) -> Iterator[tuple[LabelledRows, LabelledRows]]:
        for number, (train, test) in enumerate(self.folds or ()):
            yield (
                self.completed(self.given[train], number),
                self.completed(self.given[test], number),
            )

    def _curve(self, settings: np.ndarray, losses: np.ndarray) -> ErrorCurve:
        """The intercept alone predicts the training shares, with half a row added to each class."""
        assert self.folds is not None
        y, weights, totals, alone = self.given.y, self.given.weights, [], []
        for train, test in self.folds:
            counts = np.bincount(y[train], weights[train], self.given.n_classes) + 0.5
            alone.append(-weights[test] @ np.log(counts / counts.sum())[y[test]])
            totals.append(weights[test].sum())
        factor = self.folds.variance_factor
        return ErrorCurve.pooled(settings, losses, np.array(totals), factor, alone)

    def _pool(
        self, coefficients: np.ndarray, smoothing: float, setting: float, curve: ErrorCurve
    ) -> FittedPool:
        weights, intercepts = np.split(coefficients, [len(self.used)])
        if len(intercepts) == 1:  # of the log odds
            intercepts = np.array([-0.5, 0.5]) * intercepts
        return FittedPool(weights, intercepts, smoothing, setting, curve)


def _scored(
    rows: LabelledRows, smoothing: float = SMOOTHING
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return log_scores(rows.layers, smoothing), rows.y, rows.weights
