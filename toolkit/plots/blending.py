"""Figures of a blend, and of a comparison of blends."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLACK, BLUE, GREY, ORANGE, RED, axes, literal

if TYPE_CHECKING:
    from toolkit.blending import Blend

_SETTINGS = {"components": "components kept", "size": "models kept", "penalty": "penalty"}
_MOST_NAMES = 30


def plot_cv(fit: "Blend", ax: Axes | None = None) -> Axes:
    """The cross-validation curve, one standard error around it, and the blend's place on it."""
    if fit.cv_error is None or fit.cv_std_error is None:
        raise ValueError("This blend was fitted without folds, so it has no curve to plot.")
    if fit.setting is None:
        raise ValueError(
            f"method={fit.method!r} has nothing to tune, so it has no curve: its one held-out "
            "error is in cv_error, and compare_blends sets it beside others."
        )
    kind = str(fit.cv_error.index.name)
    settings, error, spread = fit.cv_error.index, fit.cv_error, fit.cv_std_error
    ax = axes(ax, _SETTINGS[kind], f"held-out mean {fit.loss} error")
    band = {"color": BLUE, "alpha": 0.15, "linewidth": 0, "label": "± 1 standard error"}
    ax.fill_between(settings, error - spread, error + spread, **band)  # type: ignore[arg-type]
    ax.plot(settings, error, color=BLUE, marker="o", markersize=3, label="cross-validation")
    ax.axvline(fit.setting, color=RED, linestyle="--", label=f"chosen: {fit.setting:.4g}")
    if kind == "penalty":
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if error.max() > 20 * error.min() > 0:
        ax.set_yscale("log")
        ax.set_ylim(bottom=error.min() / 2)
    ax.legend(frameon=False)
    return ax


def plot_weights(fit: "Blend", ax: Axes | None = None) -> Axes:
    """A bar for each model. In a large pool, only the heaviest bars are named."""
    weights = fit.weights.to_numpy()
    ax = axes(ax, "model", "weight")
    ax.bar(np.arange(len(weights)), weights, color=np.where(weights < 0, ORANGE, BLUE).tolist())
    ax.axhline(0, color=BLACK, linewidth=0.8)
    ax.axhline(1 / len(weights), color=GREY, linestyle="--", label="equal weights")
    named = _spaced(weights)
    labels = [literal(name) for name in fit.weights.index[named]]
    ax.set_xticks(named, labels, rotation=90 if sum(map(len, labels)) > 40 else 0)
    ax.legend(frameon=False)
    return ax


def _spaced(weights: np.ndarray) -> list[int]:
    """The heaviest bars that lie far enough apart for their names not to collide."""
    named: list[int] = []
    for bar in np.argsort(-np.abs(weights), kind="stable").tolist():
        if all(abs(bar - other) * _MOST_NAMES >= len(weights) for other in named):
            named.append(bar)
    return sorted(named)


def plot_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The result of `compare_blends`: each error with its standard error, the best on top."""
    table = table.sort_values("error", ascending=False)
    label = f"held-out mean {table.attrs.get('loss', '')} error, ± 1 standard error"
    ax = axes(ax, " ".join(label.split()), "method", (6.4, 1.2 + 0.3 * len(table)))
    baselines = {"mean": GREY, "best_single": ORANGE}
    for place, (name, row) in enumerate(table.iterrows()):
        colour = baselines.get(name, BLUE)
        ax.errorbar(row["error"], place, xerr=row["std_error"], fmt="o", color=colour, capsize=3)
        if name in baselines:
            ax.axvline(row["error"], color=colour, linestyle="--", linewidth=1)
    ax.set_yticks(range(len(table)), [literal(name) for name in table.index])
    if table["error"].max() > 20 * table["error"].min() > 0:
        ax.set_xscale("log")
    return ax
