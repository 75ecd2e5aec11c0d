"""Training members on folds, for their outputs on rows that they have not seen."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from toolkit.blending.probabilities.classes import check_two_classes
from toolkit.blending.rows import read_input
from toolkit.estimators.arguments import (
    active,
    check_order,
    classifies,
    has_index,
    read_members,
    read_seed,
)
from toolkit.estimators.outputs import class_probabilities, frames_by_model, predictions
from toolkit.estimators.routing import fit_arguments
from toolkit.inputs import Table, listing, whole
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import Folds, read_folds, stratified
from toolkit.tracebacks import public


@public
def out_of_fold(
    estimators: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Any:
    """Each model's outputs on rows that it was not trained on, for a blend or `compare_blends`.

    Parameters
    ----------
    estimators : regressors or classifiers, as `(name, estimator)` pairs, a dict or a plain list.
    X, y : the features, which reach the estimators as they were given, and the target.
    cv : a count, a label for each row, (train, test) pairs or a scikit-learn splitter. A row that
        no fold holds out, like the start of a forward chain, is left out. One that several hold
        out gets the mean of its outputs.
    sample_weight : a weight for each row, passed to each estimator's `fit`.
    groups : a label for each row. Rows of one label stay in one fold.
    n_jobs : how many estimators to train at a time.
    random_state : how a count of folds deals out the rows.

    Returns
    -------
    For regressors, a frame with a column for each, and the index of `X` or the rows' positions.
    Classifiers of two classes give the same, with the probability of the later class. With more
    classes they give `{model: frame of rows × classes}`.
    """
    members = active(read_members(estimators))
    classifiers = [name for name, member in members.items() if classifies(member)]
    if 0 < len(classifiers) < len(members):
        raise ValueError(
            f"estimators mixes regressors with the classifiers {listing(classifiers)}."
        )
    data = TrainingData(X, y, sample_weight, groups, classify=bool(classifiers))
    rows, outputs = data.held_out(members, data.folds(cv, read_seed(random_state)), n_jobs)
    index = X.index[rows] if has_index(X) else rows
    if len(data.classes) > 2:
        return frames_by_model(outputs, list(members), data.classes, index)
    return pd.DataFrame(outputs[:, :, 1] if classifiers else outputs, index, list(members))


class TrainingData:
    """The rows that members learn from. `X` is theirs to check. Regressors have no `classes`."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any, classify: bool) -> None:
        check_order(X, y=y, sample_weight=sample_weight, groups=groups)
        self.X, _, self.groups = indexable(X, y, groups)
        self.y = validate_data(BaseEstimator(), y=y, y_numeric=not classify)
        if len(self.y) < 2:
            raise ValueError("X has only 1 sample, and a blend needs more.")
        self.classes, numbers = np.empty(0), self.y
        if classify:
            check_classification_targets(self.y)
            self.classes, numbers = np.unique(self.y, return_inverse=True)
        self.weights = None if sample_weight is None else np.asarray(sample_weight)
        self.table = Table(np.zeros((len(self.y), 1)), (0,))
        weighted = read_input(self.table, numbers, self.weights, "raise").sample
        if not len(weighted):
            raise ValueError("sample_weight is zero in every row: give some rows a weight.")
        if classify:
            check_two_classes(self.classes[np.unique(weighted.y).astype(int)].tolist())

    def folds(self, cv: Any, seed: int) -> Folds:
        """The splits that `cv` asks for, with every group whole."""
        cv, classify = 5 if cv is None else cv, len(self.classes) > 0
        if self.groups is not None and is_whole(cv):
            stratify = classify and np.unique(self.y, return_counts=True)[1].min() >= cv
            cv = StratifiedGroupKFold(cv) if stratify else GroupKFold(cv)
        if hasattr(cv, "get_n_splits"):
            cv = cv.split(self.X, self.y, self.groups)
        elif self.groups is not None:
            raise ValueError("groups needs cv to be a count or a splitter such as GroupKFold.")
        try:
            if classify and is_whole(cv):
                return stratified(self.y, whole(cv, "cv", 2), seed)
            return read_folds(cv, self.table, seed)
        except ValueError as error:
            raise ValueError(f"cv cannot serve as the folds: {error}") from None

    def held_out(
        self, members: dict[str, Any], folds: Folds, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that some split holds out, and the mean held-out outputs on them.

        The outputs are rows × models, and for classifiers rows × models × classes.
        """
        outputs = delayed(self._held_out_outputs)
        jobs = (outputs(*one, *split) for split in folds for one in members.items())
        made: Iterator[np.ndarray] = iter(Parallel(n_jobs)(jobs))
        by_class = [len(self.classes)] if len(self.classes) else []
        sums, counts = np.zeros((folds.n_rows, len(members), *by_class)), np.zeros(folds.n_rows)
        for test in folds.tests():
            sums[test] += np.stack(list(islice(made, len(members))), axis=1)
            counts[test] += 1
        rows = np.flatnonzero(counts)
        return rows, (sums[rows].T / counts[rows]).T

    def train(self, name: str, member: Any, rows: np.ndarray | None = None) -> Any:
        """A copy of the member, trained on those rows or on all."""
        if isinstance(member, FrozenEstimator):
            return _fitted(name, member)
        parts: list[Any] = [self.X, self.y, self.weights, self.groups]
        if rows is not None:
            parts = [None if part is None else _safe_indexing(part, rows) for part in parts]
        X, y, weights, groups = parts
        if len(self.classes) and (y == y[0]).all():  # most classifiers refuse a single class
            return DummyClassifier().fit(X, y)
        copy = clone(member)
        copy.fit(X, y, **fit_arguments(name, member, weights, groups))
        return copy

    def _held_out_outputs(
        self, name: str, member: Any, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        trained, X = self.train(name, member, train), _safe_indexing(self.X, test)
        if len(self.classes):
            return class_probabilities(name, trained, X, self.classes)
        return predictions(name, trained, X, len(test))


def _fitted(name: str, frozen: FrozenEstimator) -> FrozenEstimator:
    try:
        if isinstance(frozen.estimator, BaseEstimator):
            check_is_fitted(frozen.estimator)
    except NotFittedError:
        raise NotFittedError(
            f"The member {name!r} is not fitted. GridSearchCV and clone drop a fit: to keep it, "
            "wrap the fitted model in sklearn.frozen.FrozenEstimator."
        ) from None
    return frozen
