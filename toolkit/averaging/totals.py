"""Weighted sums over some of the models, which merge into the sums over all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

COMPONENTS = 4_096
"""A logistic or Poisson average predicts from up to so many models."""


class Leaders(NamedTuple):
    """The models of the lowest scores."""

    scores: np.ndarray
    models: np.ndarray

    def cut(self, count: int) -> "Leaders":
        """The best so many, in order. A model of infinite score is not one."""
        order = np.argsort(self.scores, kind="stable")[:count]
        order = order[self.scores[order] < np.inf]
        return Leaders(self.scores[order], self.models[order])


class Components(NamedTuple):
    """A sample of the models, for what is not linear in the coefficients. See `thinned`."""

    weights: np.ndarray
    priorities: np.ndarray
    coefficients: np.ndarray

    def cut(self) -> "Components":
        """One more is kept than will be used, since its priority is the others' threshold."""
        kept = np.argsort(-self.priorities, kind="stable")[: COMPONENTS + 1]
        return Components(*(part[kept] for part in self))


class Totals(NamedTuple):
    """Sums of weight times something. Coefficients are standardised, and the constant's is last."""

    reference: float  # the score of a model that weighs 1
    weight: float
    inclusion: np.ndarray  # by term
    coefficients: np.ndarray
    products: np.ndarray  # of two coefficients, plus their covariance within the model
    variance: float  # of the errors
    leaders: Leaders
    components: Components  # none for least squares


def merged(parts: Sequence[Totals], leaders: int) -> Totals:
    """With the best model as the reference, and up to so many leaders."""
    parts = [part for part in parts if part.weight > 0 or len(part.leaders.scores)] or parts[:1]
    best = Leaders(*map(np.concatenate, zip(*(part.leaders for part in parts), strict=True)))
    best = best.cut(leaders)
    reference = float(best.scores[0]) if len(best.scores) else min(p.reference for p in parts)
    scales = [math.exp((reference - p.reference) / 2) if p.weight > 0 else 0.0 for p in parts]
    pairs = list(zip(scales, parts, strict=True))
    samples = [
        (scale * weights, scale * priorities, coefficients)
        for scale, (weights, priorities, coefficients) in ((s, p.components) for s, p in pairs)
    ]
    return Totals(
        reference,
        sum(scale * part.weight for scale, part in pairs),
        np.asarray(sum(scale * part.inclusion for scale, part in pairs)),
        np.asarray(sum(scale * part.coefficients for scale, part in pairs)),
        np.asarray(sum(scale * part.products for scale, part in pairs)),
        sum(scale * part.variance for scale, part in pairs),
        best,
        Components(*map(np.concatenate, zip(*samples, strict=True))).cut(),
    )


def no_components(variables: int) -> Components:
    return Components(np.empty(0), np.empty(0), np.empty((0, variables + 1)))


def thinned(
    weights: np.ndarray, priorities: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The places of up to `count` items, and weights with which they stand for all without bias.

    An item's priority is its weight over a uniform number. Those of the highest priorities are
    kept, and none then weighs less than the next priority (Duffield, Lund and Thorup 2007).
    """
    order = np.argsort(-priorities, kind="stable")
    threshold = priorities[order[count]] if len(order) > count else 0.0
    return order[:count], np.maximum(weights[order[:count]], threshold)
