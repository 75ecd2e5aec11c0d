"""Figures of pools of models, and of the trials that blend them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.experiments import error_table
from toolkit.inputs import choice
from toolkit.plots.style import BLACK, BLUE, COLOURS, GREY, MARKERS, axes, literal

__all__ = ["plot_curves", "plot_errors", "plot_outputs", "plot_stops"]


def plot_outputs(outputs: pd.DataFrame, y: pd.Series, ax: Axes | None = None) -> Axes:
    """Every model's output against the target. Each row makes one upright smear of points."""
    ax = axes(ax, "target", "output of each model")
    ax.plot(y, outputs, ".", color=BLUE, markersize=2, alpha=0.4)
    ax.axline((y.iloc[0], y.iloc[0]), slope=1, color=GREY, linewidth=1)
    return ax


def plot_curves(
    curves: pd.DataFrame | Mapping[str, pd.Series],
    ax: Axes | None = None,
    *,
    ylabel: str = "mean absolute error",
    log: bool = False,
    mark: int | None = None,
) -> Axes:
    """A line for each column, against a count such as the pool size; an upright one at `mark`."""
    frame = pd.DataFrame(curves)
    counted = {"n_components": "components kept", "models": "models in the pool"}
    ax = axes(ax, counted.get(frame.index.name) or literal(frame.index.name or "count"), ylabel)
    for turn, (name, curve) in enumerate(frame.items()):
        ax.plot(curve.dropna(), markersize=4, label=literal(name), **_look(turn))
    if mark is not None:
        ax.axvline(mark, color=BLACK, linewidth=1)
    if log:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def plot_errors(
    results: pd.DataFrame,
    ax: Axes | None = None,
    *,
    methods: Iterable[str] = ("pcr_star", "bem", "pcr_p"),
    published: pd.DataFrame | None = None,
) -> Axes:
    """The mean test error against the pool size; dashed, that of a `published` table."""
    table = error_table(results)
    chosen = [choice(method, "methods", table.index) for method in methods]
    ax = plot_curves(table.loc[chosen].T, ax, ylabel="mean absolute test error")
    if published is not None:
        for turn, method in enumerate(chosen):
            ax.plot(published.loc[method], ":", markersize=4, fillstyle="none", **_look(turn))
        ax.plot([], [], ":", color=GREY, label="published")
        ax.legend(frameon=False)
    ax.set_xticks(table.columns)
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
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _look(turn: int) -> dict:
    return {"color": COLOURS[turn % len(COLOURS)], "marker": MARKERS[turn % len(MARKERS)]}
