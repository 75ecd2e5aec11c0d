"""Figures of a blend over time."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from toolkit.blending.rolling.result import RollingBlend, dates_of
from toolkit.plots.style import BLACK, BLUE, COLOURS, GREY, ORANGE, axes, literal

NAMED_COLOURS = COLOURS[:-1]  # the last is grey, which is for all the lighter models
SIZE = (8.0, 3.4)  # inches, of one panel
ROUNDING = 1e-9


def plot_rolling(rolled: RollingBlend) -> Axes:
    """The weights above the gain, on one axis of time. It returns the upper axes."""
    upper, lower = plt.subplots(2, sharex=True, figsize=(SIZE[0], 5.8), layout="constrained")[1]
    plot_weights(rolled, upper).set_xlabel("")
    plot_gain(rolled, lower)
    upper.figure.align_ylabels()
    return upper


def plot_weights(rolled: RollingBlend, ax: Axes | None = None) -> Axes:
    """Stacked bands if the weights are shares, and otherwise lines. The heaviest are named."""
    ax, times = _time_axes(rolled, ax, "weight")
    times = times[rolled.start :]
    weights = rolled.weights.to_numpy()[rolled.start :]
    sizes = np.nansum(np.abs(weights), axis=0)
    heaviest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    named = np.sort(heaviest[: len(NAMED_COLOURS)])
    others = heaviest[len(NAMED_COLOURS) :]
    labels = [literal(name) for name in rolled.weights.columns[named]]
    if len(others):
        labels.append(f"{len(others)} more")
    fitted = weights[~np.isnan(weights[:, 0])]
    handles: list[Artist] = []
    if fitted.min() >= 0 and np.abs(fitted.sum(axis=1) - 1).max() < ROUNDING:
        bands = [*weights[:, named].T, weights[:, others].sum(axis=1)][: len(labels)]
        colours = [*NAMED_COLOURS[: len(named)], GREY]
        handles += ax.stackplot(times, bands, colors=colours, alpha=0.85, linewidth=0)
        ax.set_ylim(0, 1)
        handles.reverse()  # so that the legend is in the order of the bands
        labels.reverse()
    else:
        weights = np.where(weights == 0, np.nan, weights)  # a line ends where its model is out
        ax.axhline(0, color=BLACK, linewidth=0.6)
        for model, colour in zip(named, NAMED_COLOURS, strict=False):
            handles += ax.plot(times, weights[:, model], color=colour, linewidth=1.3, zorder=3)
        if len(others):
            handles.append(ax.plot(times, weights[:, others], color=GREY, linewidth=0.6)[0])
    ax.set_title(f"Weights of the {rolled.blend.method} blend", loc="left")
    _legend(ax, handles, labels)
    return ax


def plot_gain(rolled: RollingBlend, ax: Axes | None = None) -> Axes:
    """The mean's loss less that of the blend or a single model, summed over the rows so far."""
    ax, times = _time_axes(rolled, ax, f"cumulative {rolled.blend.loss} error saved")
    losses = rolled._losses()
    gains = losses.rsub(losses["mean"], axis=0).cumsum()
    best = f"best in hindsight:\n{literal(rolled.best_in_hindsight)}"
    curves = {
        "blend": ("blend", BLUE, "-", 2.0),
        "best_single": ("best model so far", ORANGE, "--", 1.3),
        "best_in_hindsight": (best, GREY, ":", 1.5),
    }
    handles: list[Artist] = []
    for column, (_, colour, style, width) in curves.items():
        handles += ax.plot(
            times[rolled._scored], gains[column], color=colour, linestyle=style, linewidth=width
        )
    handles.append(ax.axhline(0, color=BLACK, linewidth=0.8))
    ax.set_title("Gain over the plain mean", loc="left")
    _legend(ax, handles, [*(curve[0] for curve in curves.values()), "mean"])
    return ax


def _time_axes(rolled: RollingBlend, ax: Axes | None, ylabel: str) -> tuple[Axes, np.ndarray]:
    """The axes, and each row's place on them: its date or rising number, or else its position."""
    index = rolled.predictions.index
    dates = dates_of(index)
    if dates is None and not (index.dtype.kind in "iuf" and index.is_monotonic_increasing):
        index = pd.RangeIndex(len(index))
    unnamed = "row" if dates is None else "date"
    ax = axes(ax, unnamed if index.name is None else literal(index.name), ylabel, SIZE)
    ax.set_xmargin(0)
    if dates is None:
        return ax, index.to_numpy()
    locator = AutoDateLocator()
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return ax, dates.tz_localize(None).to_numpy()


def _legend(ax: Axes, handles: list[Artist], labels: list[str]) -> None:
    ax.legend(handles, labels, frameon=False, loc="upper left", bbox_to_anchor=(1.01, 1))
