"""The figure of the held-out errors that chose a size and a ridge."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import MARKERS, RED, axes

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELS = 10
_HEADROOM = 6  # times the least error: above that, the curves that matter would run together


def plot_cv(
    errors: "pd.DataFrame", size: int, ridge: float, family: str | None, ax: Axes | None = None
) -> Axes:
    """A line for each ridge, the darker the larger, and a ring on the choice."""
    ax = axes(ax, "size", f"held-out mean {'deviance' if family else 'squared error'}", (7, 4))
    colours = colormaps["viridis"](np.linspace(0.9, 0, errors.shape[1]))
    every = -(-errors.shape[1] // _MOST_LABELS)
    for number, (one, curve) in enumerate(errors.items()):
        label = f"ridge {one:g}" if number % every == 0 else None
        marker = MARKERS[number % len(MARKERS)]
        ax.plot(errors.index, curve, marker=marker, ms=3, color=colours[number], label=label)
    least = errors[ridge][size]
    ax.plot(size, least, "o", ms=11, mfc="none", mec=RED, mew=2, label="chosen")
    if errors.max(axis=None) > _HEADROOM * least > 0:
        ax.set_ylim(0, _HEADROOM * least)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
