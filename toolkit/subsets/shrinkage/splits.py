"""The rows that each split trains on, and those on which it is tested."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import read_folds, stratified
from toolkit.subsets.losses import fit
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.sample import Sample


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds, and after them one split that trains on every row and tests on none."""

    sample: Sample
    trains: list[np.ndarray]
    tests: list[np.ndarray]  # one fewer

    def __len__(self) -> int:
        return len(self.trains)

    @property
    def weights(self) -> np.ndarray:
        """Those of the rows in a fit, which count any trials."""
        sample = self.sample
        return sample.weights if sample.family is None else sample.outcomes.weights

    @property
    def fewest_rows(self) -> int:
        """The observations of the smallest training part."""
        if self.sample.copies:
            return min(round(self.sample.weights[train].sum()) for train in self.trains)
        return min(map(len, self.trains))

    @property
    def tested_weight(self) -> float:
        return float(sum(self.sample.weights[test].sum() for test in self.tests))

    def shares(self) -> np.ndarray:
        """Splits × rows: the weights of the training rows, scaled to sum to 1, and otherwise 0."""
        rows = len(self.weights)
        found = np.array([np.bincount(train, minlength=rows) for train in self.trains])
        weighted = found * self.weights
        return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))

    def null_intercepts(self) -> np.ndarray:
        """For a deviance, each split's intercept in the model that has no columns."""
        outcomes = self.sample.outcomes
        return np.array([fit.null_intercept(outcomes._replace(weights=w)) for w in self.shares()])

    def standardised(self, split: int, values: np.ndarray) -> inputs.Standardised:
        """The training rows of some columns, centred and at length 1 under weights of mean 1."""
        train = self.trains[split]
        weights = self.weights[train] / self.weights[train].mean()
        rows = inputs.Rows(train, weights, len(train), copies=False)
        return inputs.standardise(values[train], rows, self.sample.intercept)

    def test_columns(self, split: int, variables: np.ndarray) -> np.ndarray:
        """The test rows of those variables. A level that training lacks is at its average."""
        sample = self.sample
        test = self.tests[split]
        columns = sample.kept[variables]
        if sample.design is None:
            return sample.table.values[np.ix_(test, columns)]
        train = self.trains[split]
        held = sample.design.held_out(sample.table, sample.weights, sample.intercept, train, test)
        return held[:, columns]


def read_splits(folds: Any, seed: int, given: Observations, sample: Sample) -> Splits:
    """`folds` is as for `held_out_values`. A count of them shares out two classes evenly."""
    if given.rows.gaps:
        raise ValueError(
            "by='cv' predicts whole rows, and missing='pairwise' leaves gaps in them. Fill in the "
            "gaps, or pass missing='drop'."
        )
    if sample.family == "binomial" and sample.trials is None and is_whole(folds):
        found = stratified(sample.y, inputs.whole(folds, "folds", 2), seed)
    else:
        in_use = np.zeros(len(given.source.values), bool)
        in_use[given.rows.kept] = True
        shown = np.zeros(len(in_use))  # what a splitter sees of the target
        shown[in_use] = sample.y
        found = read_folds(folds, given.source, seed, None if in_use.all() else in_use, shown)
    usable = [(train, test) for train, test in found if _has_a_fit(sample, train)]
    if not usable:
        raise ValueError(
            "No fold has enough to train on: two rows or more, and for a deviance both classes or "
            "a count above 0. Give other folds, or more rows."
        )
    trains = [train for train, _ in usable] + [np.arange(len(sample.y))]
    return Splits(sample, trains, [test for _, test in usable])


def _has_a_fit(sample: Sample, train: np.ndarray) -> bool:
    """With one class, or no count, every model would have an infinite intercept."""
    y = sample.y[train]
    if len(y) < 2:
        return False
    if sample.family is None:
        return True
    return bool(y.max() > 0 and (sample.family == "poisson" or y.min() < 1))
