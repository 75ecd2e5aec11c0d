"""Filling the gaps of a table separately for each split of a cross-validation."""

from functools import cached_property

import numpy as np

from toolkit.blending.gaps.normal import GapModel
from toolkit.blending.gaps.overlap import shortfalls
from toolkit.inputs.folds import Folds
from toolkit.threads import few_threads


class FoldFilling:
    """Outputs with gaps, and the `GapModel` of all the rows and of each training part.

    `outputs` is layers × rows × models: one layer for regressors, and one for each class of a
    classifier. A filled table stacks the layers, and has only the models that could be estimated.
    """

    def __init__(self, outputs: np.ndarray, weights: np.ndarray, folds: Folds | None) -> None:
        self.outputs, self.weights, self.folds = outputs, weights, folds

    @cached_property
    def model(self) -> GapModel:
        """That of all the rows."""
        return self._fit(slice(None))

    @cached_property
    def split_models(self) -> list[GapModel]:
        """That of each split, which has seen none of its held-out rows."""
        return [self._fit(train) for train, _ in self.folds or ()]

    def for_all(self) -> np.ndarray:
        """All the rows, filled by what all of them show."""
        return self.model.fill(np.concatenate(self.outputs))

    def for_split(self, number: int) -> np.ndarray:
        """All the rows, filled by what the training part of that split shows."""
        return self.split_models[number].fill(np.concatenate(self.outputs))

    def shortfalls(self, rows: np.ndarray | slice, model: GapModel) -> np.ndarray | None:
        """The `overlap.shortfalls` in those rows, among the models that `model` estimates."""
        return shortfalls(self.outputs[0][rows][:, model.estimated], self.weights[rows])

    def _fit(self, rows: np.ndarray | slice) -> GapModel:
        with few_threads(self.outputs.shape[2]):
            return GapModel.fit(self.outputs[:, rows], self.weights[rows])
