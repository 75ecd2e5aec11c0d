"""Figures of pools of models, and of the trials that blend them."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.experiments import error_table
from toolkit.inputs import choice
from toolkit.plots.style import BLUE, COLOURS, GREY, MARKERS, axes

__all__ = ["plot_errors", "plot_outputs", "plot_stops"]


def plot_outputs(outputs: pd.DataFrame, y: pd.Series, ax: Axes | None = None) -> Axes:
    """Every model's output against the target. Each row makes one upright smear of points."""
    ax = axes(ax, "target", "output of each model")
    ax.plot(y, outputs, ".", color=BLUE, markersize=2, alpha=0.4)
    ax.axline((y.iloc[0], y.iloc[0]), slope=1, color=GREY, linewidth=1)
    return ax


def plot_errors(
    results: pd.DataFrame,
    ax: Axes | None = None,
    *,
    methods: Iterable[str] = ("pcr_star", "bem", "pcr_p"),
    published: pd.DataFrame | None = None,
) -> Axes:
    """The mean test error against the pool size; dotted, that of a `published` table."""
    table = error_table(results)
    ax = axes(ax, "models in the pool", "mean absolute test error")
    for method, colour, marker in zip(methods, cycle(COLOURS), cycle(MARKERS)):
        choice(method, "methods", table.index)
        ax.plot(table.loc[method], color=colour, marker=marker, label=method)
        if published is not None:
            ax.plot(published.loc[method], ":", color=colour, marker=marker, fillstyle="none")
    if published is not None:
        ax.plot([], [], ":", color=GREY, label="as published")
    ax.set_xticks(table.columns)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_stops(results: pd.DataFrame, ax: Axes | None = None, *, models: int | None = None) -> Axes:
    """Where each rule stopped in each trial, at one pool size (default: the largest)."""
    sizes = error_table(results).columns.tolist()
    size = sizes[-1] if models is None else models
    if size not in sizes:
        raise ValueError(f"models must be one of the pool sizes that were run, {sizes}.")
    stops = results[results["models"] == size].dropna(subset="n_components")
    ax = axes(ax, f"components kept, of {size}", "rule")
    for row, (_, kept) in enumerate(stops.groupby("method", sort=False)["n_components"]):
        heights = row + np.linspace(-0.25, 0.25, len(kept))
        ax.plot(kept.to_numpy(int), heights, "o", color=BLUE, markersize=3, alpha=0.7)
    methods = stops["method"].unique()
    ax.set_yticks(range(len(methods)), list(methods))
    ax.set_ylim(len(methods) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax
