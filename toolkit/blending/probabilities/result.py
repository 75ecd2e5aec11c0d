"""`ProbabilityBlend`: the fitted weights of classifiers, and what can be done with them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from toolkit.blending import documents
from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.probabilities.classes import read_labels
from toolkit.blending.probabilities.methods import (
    METHODS,
    FittedPool,
    filled_layers,
    log_probabilities,
)
from toolkit.blending.probabilities.reading import as_layers, check_range, tables_by_model
from toolkit.blending.probabilities.scales import log_scores
from toolkit.blending.reporting import BlendReport, curve_fields, weights_by_model
from toolkit.inputs import Table, choice, complete_rows, flag, listing, number, whole
from toolkit.inputs.target import paired
from toolkit.saving import PathLike, check_version, plain_name, write_document
from toolkit.tracebacks import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND, VERSION = "probability blend", 1


@public
@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityBlend(BlendReport):
    """A fitted blend of classifiers.

    Each model's probabilities p first become q = (1 − smoothing) p + smoothing / classes. Then
    "ridge" and "pcr" give class k a probability in proportion to exp(intercept[k] + Σⱼ weights[j]
    log qⱼₖ), and the other methods give it Σⱼ weights[j] qⱼₖ.

    Attributes
    ----------
    classes : an array of the labels, in the order of the columns of `predict_proba`.
    weights : Series by model name, or by position if the outputs had no names.
    intercept : Series by class.
    smoothing : fixed for each method but "ridge", which chooses it.
    penalty, n_components : what "ridge" or "pcr" chose; otherwise None.
    cv_error, cv_std_error : Series of the held-out log loss and its standard error, by penalty or
        number of components. None if there were no folds.
    cv_intercept_error : the held-out log loss of the classes' shares alone.
    method, n_rows, named : as for a `Blend`.
    """

    classes: np.ndarray
    weights: pd.Series
    intercept: pd.Series
    smoothing: float
    method: str
    n_rows: int
    named: bool
    penalty: float | None = None
    n_components: int | None = None
    cv_error: pd.Series | None = None
    cv_std_error: pd.Series | None = None
    cv_intercept_error: float | None = None
    _gaps: GapFiller | None = None

    loss = "log"

    @classmethod
    def _of(
        cls,
        fit: FittedPool,
        method: str,
        classes: Sequence[Hashable],
        models: Sequence[Hashable],
        named: bool,
        n_rows: int,
        gaps: GapFiller | None,
    ) -> "ProbabilityBlend":
        setting = METHODS[method].setting
        labels = pd.Index(list(classes), name="class", tupleize_cols=False)
        return cls(
            classes=labels.to_numpy(),
            weights=weights_by_model(fit.weights, models),
            intercept=pd.Series(fit.intercepts, labels, name="intercept"),
            smoothing=fit.smoothing,
            method=method,
            n_rows=n_rows,
            named=named,
            penalty=float(fit.setting) if setting == "penalty" else None,
            n_components=int(fit.setting) if setting == "components" else None,
            _gaps=gaps,
            **curve_fields(fit.curve, setting),
        )

    @property
    def setting(self) -> float | None:
        """The label of this blend in `cv_error`: its `penalty` or `n_components`."""
        return self.penalty or self.n_components

    def predict_proba(self, outputs: Any) -> np.ndarray:
        """Rows × `classes` of probabilities, from outputs in any form that the fit takes.

        Models and classes are matched by name where they have names. Only the models whose weight
        is not zero are needed. A blend fitted with `missing="fill"` fills the gaps.
        """
        return np.exp(self._log_probabilities(outputs).values)

    def predict(self, outputs: Any) -> np.ndarray:
        """An array of the most probable class of each row of `outputs`."""
        return self.classes[self._log_probabilities(outputs).values.argmax(axis=1)]

    def log_loss(self, outputs: Any, y: Any) -> float:
        """The mean of −log(the probability given to the true class `y`), over the `outputs`."""
        logs, codes = self._with_labels(outputs, y)
        return float(-logs[np.arange(len(codes)), codes].mean())

    def plot_calibration(
        self, outputs: Any, y: Any, ax: "Axes | None" = None, *, bins: int = 10
    ) -> "Axes":
        """How often a class occurred against the probability given to it. Use new rows.

        `outputs` and `y` are their probabilities and classes, and `bins` the number of equal parts
        of 0 to 1. It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.blending import plot_calibration

        bins = whole(bins, "bins", 1, 1_000)
        logs, codes = self._with_labels(outputs, y)
        return plot_calibration(np.exp(logs), codes, self.classes.tolist(), bins, ax)

    def prune(self) -> "ProbabilityBlend":
        """The same blend without the models of weight zero. Arrays for it hold only the rest."""
        return replace(self, weights=self.weights[self._used()])

    def summary(self) -> pd.Series:
        """The main facts of the fit, as a Series by name."""
        facts: dict[str, Any] = {"method": self.method, "rows": self.n_rows}
        facts |= {"classes": len(self.classes), "models": len(self.weights)}
        facts["models used"] = int(np.count_nonzero(self.weights))
        if self.setting is not None:
            facts[METHODS[self.method].setting] = self.setting
        facts["sum of weights"] = float(self.weights.sum())
        if self._gaps is not None:
            facts["gaps"] = "filled"
        return pd.Series(facts | self._held_out_facts(), dtype=object, name="blend")

    def save(self, path: PathLike) -> None:
        """Write versioned JSON to `path`, atomically. `toolkit.load` gives the same blend back."""
        try:
            classes = list(map(plain_name, self.classes.tolist()))
        except ValueError:
            raise ValueError(
                f"The classes {listing(self.classes.tolist())} cannot be saved: labels must be "
                "text, booleans or numbers. Fit the blend on y.astype(str)."
            ) from None
        own = {
            "classes": classes,
            "intercept": self.intercept.to_numpy(),
            "smoothing": self.smoothing,
        }
        write_document(path, KIND, VERSION, documents.shared_fields(self) | own)

    @classmethod
    def from_document(cls, version: int, body: dict[str, Any]) -> "ProbabilityBlend":
        """The blend in a saved file's body. `toolkit.load` calls this."""
        check_version(KIND, version, VERSION)
        method = choice(body["method"], "method", METHODS)
        models, weights = documents.read_weights(body)
        classes = documents.read_names(body["classes"], "classes")
        intercepts = documents.finite_numbers(body["intercept"], "intercept", len(classes))
        if len(classes) < 2:
            raise ValueError("it needs two classes or more.")
        if METHODS[method].average and (weights.min() < 0 or abs(weights.sum() - 1) > 1e-9):
            raise ValueError("its weights must be shares that sum to 1.")
        smoothing = number(body["smoothing"], "smoothing", 1e-12, 1)
        tuning = documents.read_tuning(body, METHODS[method].setting)
        fit = FittedPool(weights, intercepts, smoothing, *tuning)
        named, n_rows = flag(body["named"], "named"), whole(body["n_rows"], "n_rows", 2)
        gaps = documents.read_gaps(body["gaps"], models)
        return cls._of(fit, method, classes, models, named, n_rows, gaps)

    def _log_probabilities(self, outputs: Any) -> Table:
        used, models = np.flatnonzero(self._used()).tolist(), self.weights.index.tolist()
        if isinstance(outputs, Mapping) and len(self.classes) > 2:  # one row may be a flat list
            outputs = {k: _as_rows(x) for k, x in outputs.items()}
        layers = as_layers(outputs, tables_by_model(outputs), self.classes.tolist())
        if self._gaps is None:
            tables = [self._read_needed(x, self.named) for x in layers]
        else:
            tables = [self._gaps.read(x, models, self.named, used) for x in layers]
        check_range(tables[0])
        values = np.ascontiguousarray([table.values for table in tables])
        if self._gaps is not None:
            wanted = [models[j] for j in used]
            scores = self._gaps.fill(np.concatenate(log_scores(values)), wanted)
            values = filled_layers(values[:, :, self._gaps.positions(wanted)], scores)
        fit = FittedPool(self.weights.to_numpy()[used], self.intercept.to_numpy(), self.smoothing)
        logs = log_probabilities(values, fit, self.method)
        return Table(logs, tuple(self.classes), index=tables[0].index)

    def _with_labels(self, outputs: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        logs = self._log_probabilities(outputs)
        codes = paired(read_labels(y).table(self.classes.tolist()), logs, "y")
        complete_rows(None, y=codes)
        return logs.values, codes.values[:, 0].astype(np.intp)


def _as_rows(probabilities: Any) -> Any:
    """One row of a model's probabilities, as a list, a dict or a Series, becomes a table."""
    if isinstance(probabilities, Mapping | pd.Series):
        return pd.DataFrame([dict(probabilities)])
    return [probabilities] if np.ndim(probabilities) == 1 else probabilities
