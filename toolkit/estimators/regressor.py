"""`BlendRegressor`: regressors and their blend as one estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.blending import Blend, blend
from toolkit.blending.methods.options import read_options
from toolkit.estimators.base import BlendEstimator
from toolkit.estimators.training import TrainingData
from toolkit.inputs import Table


class BlendRegressor(RegressorMixin, BlendEstimator):
    """A blend of regressors, with weights learned from their out-of-fold outputs.

    Parameters
    ----------
    estimators : regressors, as `(name, regressor)` pairs, a dict or a plain list. `X` reaches
        them as it was given. Wrap one that is already fitted in scikit-learn's `FrozenEstimator`.
        "drop" in place of one leaves it out.
    method : how the weights are found: "pcr", or another method of `blend`.
    rule : how the method's setting is chosen: "cv", "cv_1se", or another rule of `blend`.
    size : for method="subset", the number of regressors to keep.
    loss : what the folds score, "squared" or "absolute".
    intercept : whether the blend adds a constant.
    cv : the folds for the outputs and for tuning the blend, in any form that `blend` takes; None
        for five; or "prefit" if every regressor is already fitted. Fitted regressors must have
        learned from other rows than those given to `fit`.
    n_jobs : how many regressors to train at a time.
    random_state : how a count of folds deals out the rows.

    Attributes
    ----------
    blend_ : the `Blend`, with its `weights`, its plots and `save`.
    estimators_ : a dict of the regressors trained on all rows. Those of weight zero are left out.

    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from toolkit import datasets
    >>> pool = {"line": LinearRegression(), "tree": DecisionTreeRegressor(random_state=0)}
    >>> model = BlendRegressor(pool, method="subset", size=1).fit(*datasets.load("carseats"))
    >>> list(model.estimators_)
    ['line']
    """

    _noun = "regressor"

    def __init__(
        self,
        estimators: Any,
        *,
        method: str = "pcr",
        rule: str | int = "cv",
        size: Any = None,
        loss: str = "squared",
        intercept: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.rule = rule
        self.size = size
        self.loss = loss
        self.intercept = intercept
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the regressors and their blend. No fold splits one of the `groups`."""
        self._fit(X, y, sample_weight, groups, read_options(**self._options()).tuned)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The blend of the regressors' predictions."""
        check_is_fitted(self, "estimators_")
        outputs = {name: np.ravel(one.predict(X)) for name, one in self.estimators_.items()}
        return self.blend_.predict(pd.DataFrame(outputs))

    def _options(self) -> dict[str, Any]:
        return {k: getattr(self, k) for k in ("method", "rule", "loss", "intercept", "size")}

    def _blend(
        self,
        outputs: np.ndarray,
        names: list[str],
        data: TrainingData,
        rows: np.ndarray,
        **options: Any,
    ) -> Blend:
        table = Table(outputs, tuple(names), named=True)
        return blend(table, data.y[rows], **self._options(), **options)
