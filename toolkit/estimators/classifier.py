"""`BlendClassifier`: classifiers and the blend of their probabilities as one estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.blending import ProbabilityBlend, blend_probabilities
from toolkit.blending.probabilities.methods import METHODS
from toolkit.estimators.arguments import has_index
from toolkit.estimators.base import BlendEstimator
from toolkit.estimators.outputs import class_probabilities, frames_by_model
from toolkit.estimators.training import TrainingData
from toolkit.inputs import choice


class BlendClassifier(ClassifierMixin, BlendEstimator):
    """A blend of classifiers, with weights learned from their out-of-fold probabilities.

    Parameters
    ----------
    estimators : classifiers, as `(name, classifier)` pairs, a dict or a plain list. One without
        `predict_proba` has its `decision_function` read as log odds, which its weight rescales.
    method : as for `blend_probabilities`.
    cv : the folds for the outputs and for tuning the blend, as for `BlendRegressor`. A count of
        folds shares out each class evenly.
    n_jobs : how many classifiers to train at a time.
    random_state : how a count of folds deals out the rows.

    Attributes
    ----------
    blend_ : the `ProbabilityBlend`, with its `weights`, its plots and `save`.
    estimators_ : a dict of the classifiers trained on all rows. Those of weight zero are left out.
    classes_ : the labels, in the order of the columns of `predict_proba`.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from toolkit import datasets
    >>> X, y = datasets.load("iris")
    >>> BlendClassifier([GaussianNB(), SVC()]).fit(X, y).predict(X[:1]).tolist()
    ['setosa']
    """

    _noun = "classifier"

    def __init__(
        self,
        estimators: Any,
        *,
        method: str = "ridge",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the classifiers and their blend. No fold splits one of the `groups`."""
        tuned = METHODS[choice(self.method, "method", METHODS)].average is None
        self.classes_ = self._fit(X, y, sample_weight, groups, tuned).classes
        return self

    def outputs(self, X: Any) -> dict[str, Any]:
        """Each classifier's probabilities, in the form that the methods of `blend_` take."""
        check_is_fitted(self, "classes_")
        made = [class_probabilities(*one, X, self.classes_) for one in self.estimators_.items()]
        index = X.index if has_index(X) else None
        return frames_by_model(np.stack(made, axis=1), list(self.estimators_), self.classes_, index)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows × `classes_`: the blend of the classifiers' probabilities."""
        outputs = self.outputs(X)
        return self.blend_.predict_proba(outputs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _blend(
        self,
        outputs: np.ndarray,
        names: list[str],
        data: TrainingData,
        rows: np.ndarray,
        **options: Any,
    ) -> ProbabilityBlend:
        frames = frames_by_model(outputs, names, data.classes)
        return blend_probabilities(frames, data.y[rows], method=self.method, **options)
