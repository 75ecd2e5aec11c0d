"""`Blend`: the fitted weights, and what can be done with them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from toolkit.blending import documents
from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.methods.options import METHODS, BlendOptions
from toolkit.blending.methods.tuning import Candidate
from toolkit.blending.reporting import BlendReport, curve_fields, weights_by_model
from toolkit.blending.rows import check_rows, read_input
from toolkit.blending.validation.intervals import Calibration, read_level
from toolkit.saving import PathLike, write_document
from toolkit.tracebacks import public


@public
@dataclass(frozen=True, eq=False, repr=False)
class Blend(BlendReport):
    """A fitted blend. It predicts `intercept + outputs @ weights`.

    Attributes
    ----------
    weights : Series by model name, or by position if the outputs had no names.
    intercept : 0 if none was fitted.
    method, rule, loss : as given to `blend`.
    n_rows : the number of rows that it learned from.
    n_components : the components kept by "pcr" or "ols"; otherwise None.
    penalty : the penalty chosen by "ridge" or "robust"; otherwise None.
    size : the number of models chosen by "subset"; otherwise None.
    cv_error, cv_std_error : Series of the mean held-out loss and its standard error, by number of
        components, penalty or size. None if there were no folds. The lowest entry flatters a
        blend that was chosen by it: `compare_blends` does not.
    cv_intercept_error : the held-out loss of the intercept alone, which uses no model. None
        without folds or an intercept. `beats_intercept` says whether any candidate does better.
    named : whether `predict` matches a frame's columns by name.
    """

    weights: pd.Series
    intercept: float
    method: str
    rule: str | int
    loss: str
    n_rows: int
    named: bool
    n_components: int | None = None
    penalty: float | None = None
    size: int | None = None
    cv_error: pd.Series | None = None
    cv_std_error: pd.Series | None = None
    cv_intercept_error: float | None = None
    _gaps: GapFiller | None = None
    _calibration: Calibration | None = None

    @classmethod
    def _of(
        cls,
        fit: Candidate,
        options: BlendOptions,
        models: Sequence[Hashable],
        named: bool,
        n_rows: int,
        gaps: GapFiller | None = None,
    ) -> "Blend":
        setting = METHODS[options.method].setting
        return cls(
            weights=weights_by_model(fit.weights, models),
            intercept=fit.intercept,
            method=options.method,
            rule=options.rule,
            loss=options.loss,
            n_rows=n_rows,
            named=named,
            n_components=int(fit.setting) if setting == "components" else None,
            penalty=float(fit.setting) if setting == "penalty" else None,
            size=int(fit.setting) if setting == "size" else None,
            _gaps=gaps,
            _calibration=fit.calibration,
            **curve_fields(fit.curve, setting),
        )

    @property
    def setting(self) -> float | None:
        """The label of this blend in `cv_error`: its `n_components`, `penalty` or `size`."""
        return self.n_components or self.penalty or self.size

    def predict(self, outputs: Any) -> np.ndarray:
        """The blend of new outputs, as an array with one value per row.

        If the blend was fitted on a frame, a frame is matched by column name and needs only the
        models whose weight is not zero. Otherwise there must be one column per weight, in order.
        One row may be a dict or a Series. A blend fitted with `missing="fill"` fills the gaps.
        """
        used, models = np.flatnonzero(self._used()).tolist(), self.weights.index.tolist()
        if self._gaps is None:
            values = self._read_needed(outputs, self.named).values
        else:
            table = self._gaps.read(outputs, models, self.named, used)
            values = self._gaps.fill(table.values, [models[j] for j in used])
        # In one layout, so that the last bit does not depend on how the table was stored.
        return np.ascontiguousarray(values) @ self.weights.to_numpy()[used] + self.intercept

    def predict_interval(self, outputs: Any, level: float = 0.9) -> pd.DataFrame:
        """Predictions, with conformal intervals that should hold that share of the new y.

        Each reaches the same distance either way: the ⌈level · (n + 1)⌉-th smallest of the blend's
        n held-out absolute errors. It assumes that new rows are exchangeable with those.

        Parameters
        ----------
        outputs : new rows of the models' outputs, in any form that `predict` takes.
        level : above 0 and below 1, and at most n / (n + 1).

        Returns
        -------
        A frame of `prediction`, `lower` and `upper`, with the index of `outputs` if that is a
        frame. A blend without held-out errors refuses, until `calibrate` has given it some.
        """
        level = read_level(level)
        if self._calibration is None:
            cause = "it was streamed, or saved by an older release"
            if self.cv_error is None:
                cause = "it was fitted without folds"
            raise ValueError(
                f"This blend lacks the held-out errors that an interval needs, because {cause}. "
                "Fit it again with toolkit.blend and folds, or give it rows that it has not seen: "
                "blend.calibrate(outputs, y).predict_interval(new)."
            )
        reach = self._calibration.half_width(level)
        centre = self.predict(outputs)
        return pd.DataFrame(
            {"prediction": centre, "lower": centre - reach, "upper": centre + reach},
            index=outputs.index if isinstance(outputs, pd.DataFrame) else None,
        )

    def calibrate(self, outputs: Any, y: Any, *, sample_weight: Any = None) -> "Blend":
        """A copy of the blend whose intervals come from its errors on these rows.

        Parameters
        ----------
        outputs : the models' outputs on rows that neither they nor the blend have seen.
        y : the target of those rows. A Series is aligned with a frame by index.
        sample_weight : each row's weight. A whole weight counts as that many copies.
        """
        predictions: Any = self.predict(outputs)
        if isinstance(outputs, pd.DataFrame):
            predictions = pd.DataFrame({"prediction": predictions}, outputs.index)
        else:
            predictions = predictions[:, None]
        held = read_input(predictions, y, sample_weight, "raise").sample
        check_rows(len(held))
        residuals = held.outputs[:, 0] - held.y
        calibration = Calibration.of(residuals, held.weights, np.arange(len(held)))
        return replace(self, _calibration=calibration)

    def prune(self) -> "Blend":
        """The same blend without the models of weight zero. Arrays for it hold only the rest.

        If it fills gaps, such models still help with that wherever a frame has their columns.
        """
        return replace(self, weights=self.weights[self._used()])

    def summary(self) -> pd.Series:
        """The main facts of the fit, as a Series by name."""
        facts: dict[str, Any] = {"method": self.method}
        if self.method == "pcr" or self.rule != "cv":
            facts["rule"] = self.rule
        facts |= {"rows": self.n_rows, "models": len(self.weights)}
        facts["models used"] = int(np.count_nonzero(self.weights))
        if self.setting is not None:
            facts[METHODS[self.method].setting] = self.setting
        facts |= {"intercept": self.intercept, "sum of weights": float(self.weights.sum())}
        if self._gaps is not None:
            facts["gaps"] = "filled"
        return pd.Series(facts | self._held_out_facts(), dtype=object, name="blend")

    def save(self, path: PathLike) -> None:
        """Write versioned JSON to `path`, atomically. `toolkit.load` gives the same blend back."""
        write_document(path, "blend", documents.VERSION, documents.to_body(self))

    @classmethod
    def from_document(cls, version: int, body: dict[str, Any]) -> "Blend":
        """The blend in a saved file's body. `toolkit.load` calls this."""
        return cls._of(*documents.from_body(version, body))
