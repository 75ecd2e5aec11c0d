"""`RollingBlend`: what a blend would have predicted as time passed, beside its rivals."""

from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from math import isqrt
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from toolkit.blending.comparison import paired_table
from toolkit.blending.reporting import loss_name
from toolkit.blending.result import Blend
from toolkit.blending.rows import TrainingRows, loss_function
from toolkit.inputs.messages import counted
from toolkit.tracebacks import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HORIZONS_PER_RUN = 4  # at least, since the errors within one horizon overlap
MOST_SHOWN = 12  # weights in the display


@public
@dataclass(frozen=True, eq=False, repr=False)
class RollingBlend:
    """Predictions that used only earlier rows. Rows keep the index of the outputs.

    Attributes
    ----------
    predictions : Series by row. It is NaN before `start`, and where no prediction could be made.
    weights, intercepts : a frame of rows by models, and a Series: the blend in force at each row.
    errors : prediction minus y, for each row that has both. Its columns are the rows of `summary`.
    best_in_hindsight : the model with the least error on those rows.
    blend : the `Blend` for the row after the last. Its intervals come from the rolling errors of
        the rows in its window.
    start : the position of the first row that was to be predicted.
    window, forget, horizon, every : as given to `rolling_blend`.
    """

    predictions: pd.Series
    weights: pd.DataFrame
    intercepts: pd.Series
    errors: pd.DataFrame
    best_in_hindsight: Hashable
    blend: Blend
    start: int
    window: int | None
    forget: float
    horizon: int
    every: int
    _scored: np.ndarray  # the positions of the rows of `errors`
    _row_weights: np.ndarray  # of those rows

    def summary(self) -> pd.DataFrame:
        """The errors of the `blend` and of three rivals, on the rows that it predicted.

        `mean` is that of whoever answered. `best_single` follows the model with the least error so
        far, and `best_in_hindsight` the one with the least on all these rows, which nobody could
        have known. Where a single model has a gap, the mean stands in.

        The columns are `rmse`, `mae` and those of `compare_blends`. Errors in time are correlated,
        so a standard error is that between runs of √n consecutive rows, or of 4 horizons if more.
        """
        if not len(self.errors):
            raise ValueError("No predicted row has its y yet. Give an earlier start.")
        run = max(isqrt(len(self.errors)), HORIZONS_PER_RUN * self.horizon)
        starts = np.arange(0, len(self.errors), run)
        table = paired_table(
            self.errors.columns.tolist(),
            np.add.reduceat(self._losses().to_numpy(), starts),
            np.add.reduceat(self._row_weights, starts),
        )
        shares = self._row_weights / self._row_weights.sum()
        table.insert(0, "rmse", np.sqrt(shares @ self.errors.to_numpy() ** 2))
        table.insert(1, "mae", shares @ np.abs(self.errors.to_numpy()))
        table.attrs["loss"] = self.blend.loss
        return table

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A figure of `plot_weights` above `plot_gain`, whose upper axes are returned.

        Given `ax`, it draws the weights alone there.
        """
        from toolkit.plots.rolling import plot_rolling

        return plot_rolling(self) if ax is None else self.plot_weights(ax)

    def plot_weights(self, ax: "Axes | None" = None) -> "Axes":
        """Each model's weight over time, on `ax` or on new axes, which are returned."""
        from toolkit.plots.rolling import plot_weights

        return plot_weights(self, ax)

    def plot_gain(self, ax: "Axes | None" = None) -> "Axes":
        """The running total of the loss saved against the mean, on `ax` or on new axes."""
        from toolkit.plots.rolling import plot_gain

        return plot_gain(self, ax)

    def __repr__(self) -> str:
        parts = [part if isinstance(part, str) else part.to_string() for part in self._display()]
        return "RollingBlend\n" + "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html()
            for part in self._display()
        )

    def _losses(self) -> pd.DataFrame:
        """The weighted loss of each of the `errors`."""
        return loss_function(self.blend.loss)(self.errors).mul(self._row_weights, axis=0)

    def _display(self) -> list[str | pd.DataFrame]:
        """Sentences and tables of text, in order."""
        rows = "all earlier rows" if self.window is None else f"the last {self.window:,} rows"
        if self.forget < 1:
            rows += f" (forget={self.forget:g})"
        refits = "at each row" if self.every == 1 else f"every {self.every:,} rows"
        parts: list[str | pd.DataFrame] = [
            f"A {self.blend.method!r} blend of {counted(self.weights.shape[1], 'model')}, fitted "
            f"{refits} to {rows}.\nIt predicted {counted(self.predictions.count(), 'row')}, "
            f"{counted(self.horizon, 'row')} ahead."
        ]
        if len(self.errors):
            table = self.summary()
            shown = table[["rmse", "mae"]].map("{:.4g}".format)
            pairs = zip(table.vs_mean, table.vs_mean_se, strict=True)
            shown[f"{loss_name(self.blend.loss)} vs mean"] = [
                f"{difference:+.4g} ± {spread:.2g}" if difference else ""
                for difference, spread in pairs
            ]
            hindsight = {"best_in_hindsight": f"best_in_hindsight ({self.best_in_hindsight})"}
            parts.append(shown.rename(hindsight).rename_axis(None))
        weights = self.blend.prune().weights.sort_values(key=abs, ascending=False, kind="stable")
        which = "weights" if len(weights) <= MOST_SHOWN else f"{MOST_SHOWN} largest weights"
        intercept = f", with the intercept {self.blend.intercept:.4g}" * bool(self.blend.intercept)
        parts.append(f"The {which} for the next row{intercept}:")
        parts.append(weights.iloc[:MOST_SHOWN].map("{:.4g}".format).rename_axis(None).to_frame())
        return parts


def dates_of(index: pd.Index) -> pd.DatetimeIndex | None:
    """The labels as dates, if they are dates, periods or text in ISO's form."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type in ("string", "date"):
        dates = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True)
        return None if dates.hasnans else dates
    return index if isinstance(index, pd.DatetimeIndex) else None


def rival_errors(
    sample: TrainingRows, times: np.ndarray, residuals: np.ndarray, horizon: int, loss: str
) -> tuple[pd.DataFrame, int]:
    """`RollingBlend.errors` by position, and the position of the best model in hindsight.

    `times` and the blend's `residuals` have an entry for each row of `sample`.
    """
    of_mean = np.nanmean(sample.outputs, axis=1) - sample.y
    gaps = np.isnan(sample.outputs)
    of_models = np.where(gaps, of_mean[:, None], sample.outputs - sample.y[:, None])
    losses = sample.weights[:, None] * loss_function(loss)(of_models)
    scored = np.flatnonzero(~np.isnan(residuals))
    last_known = np.searchsorted(times, times[scored] - horizon, side="right") - 1
    leaders = losses.cumsum(axis=0)[last_known].argmin(axis=1)
    best = int(np.where(gaps.all(axis=0), np.inf, losses[scored].sum(axis=0)).argmin())
    errors = {
        "blend": residuals[scored],
        "mean": of_mean[scored],
        "best_single": of_models[scored, leaders],
        "best_in_hindsight": of_models[scored, best],
    }
    return pd.DataFrame(errors, times[scored]), best
