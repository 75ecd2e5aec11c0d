"""What a blend of regressors and a blend of classifiers show alike."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from toolkit.blending.validation.curve import ErrorCurve
from toolkit.inputs import Table, read_new
from toolkit.inputs.conversion import as_array
from toolkit.inputs.messages import counted
from toolkit.inputs.new_rows import as_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BlendReport:
    """The summary, the plots and the text of a fitted blend."""

    weights: pd.Series
    loss: str
    cv_error: pd.Series | None
    cv_std_error: pd.Series | None
    cv_intercept_error: float | None
    method: str
    n_rows: int

    @property
    def setting(self) -> float | None:
        """The label of this blend in `cv_error`, or None if its method has nothing to tune."""
        raise NotImplementedError

    def summary(self) -> pd.Series:
        """The main facts of the fit."""
        raise NotImplementedError

    @property
    def beats_intercept(self) -> bool | None:
        """Whether any candidate's held-out error is below that of the intercept alone."""
        if self.cv_error is None or self.cv_intercept_error is None:
            return None
        return bool(self.cv_error.min() < self.cv_intercept_error * (1 - 1e-9))

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """Held-out error against the number of components, the penalty or the size.

        It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.blending import plot_cv

        return plot_cv(self, ax)

    def plot_weights(self, ax: "Axes | None" = None) -> "Axes":
        """A bar for each model's weight, beside the weight that the plain mean gives.

        It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.blending import plot_weights

        return plot_weights(self, ax)

    def __repr__(self) -> str:
        facts, weights = self._tables()
        title = type(self).__name__
        return f"{title}\n{facts.to_string(header=False)}\n\n{weights.to_string(max_rows=12)}"

    def _repr_html_(self) -> str:
        facts, weights = self._tables()
        return facts.to_html() + weights.to_html(max_rows=12)

    def _tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        facts = self.summary().map(lambda x: f"{x:.4g}" if isinstance(x, float) else str(x))
        return facts.to_frame(), self.weights[self._used()].map("{:.4g}".format).to_frame()

    def _used(self) -> np.ndarray:
        """A mask of the models that a prediction needs: all of them, if none has a weight."""
        used = self.weights.to_numpy() != 0
        return used if used.any() else ~used

    def _read_needed(self, outputs: Any, named: bool) -> Table:
        """The `_used` columns of new outputs. Without names, there must be one for each weight."""
        used, models = np.flatnonzero(self._used()).tolist(), self.weights.index.tolist()
        frame = as_frame(outputs, [models[j] for j in used], "outputs")
        shape = np.shape(as_array(outputs, "outputs")) if frame is None else frame.shape
        if (frame is None or not named) and len(shape) in (1, 2) and shape[-1] != len(models):
            raise ValueError(
                f"outputs has {counted(shape[-1], 'column')}, but the blend has "
                f"{counted(len(models), 'model')}: give one column for each entry of its weights."
            )
        return read_new(outputs, models, named, used, name="outputs")

    def _held_out_facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {}
        if self.cv_error is not None and (self.setting or 0) in self.cv_error.index:
            facts[f"cv {loss_name(self.loss)}"] = float(self.cv_error.loc[self.setting or 0])
        if self.cv_intercept_error is not None:
            facts["cv error of the intercept alone"] = self.cv_intercept_error
        if self.beats_intercept is False:
            facts["note"] = "no blend beats the intercept alone"
        return facts


def loss_name(loss: str) -> str:
    """The words for a mean loss."""
    return "log loss" if loss == "log" else f"mean {loss} error"


def weights_by_model(weights: np.ndarray, models: Sequence[Hashable]) -> pd.Series:
    """A blend's `weights`."""
    index = pd.Index(list(models), name="model", tupleize_cols=False)
    return pd.Series(weights, index, name="weight")


def curve_fields(curve: ErrorCurve | None, setting: str) -> dict[str, Any]:
    """A blend's `cv_error`, `cv_std_error` and `cv_intercept_error`, if it had folds."""
    if curve is None:
        return {}
    index = pd.Index(curve.settings, name=setting)
    return {
        "cv_error": pd.Series(curve.error, index, name="cv_error"),
        "cv_std_error": pd.Series(curve.std_error, index, name="cv_std_error"),
        "cv_intercept_error": curve.intercept_error,
    }
