"""Figures of the sweep and of the enumeration that is built on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLUE, GREY, axes


def plot_regressions(sizes: np.ndarray, r2: np.ndarray, ax: Axes | None = None) -> Axes:
    """Every regression as a dot, spread sideways to be seen, and a line through the best."""
    ax = axes(ax, "number of predictors", "R²")
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(sizes))
    dot, label = 4 if len(sizes) < 500 else 1.5, f"all {len(sizes):,} regressions"
    ax.plot(sizes + spread, r2, ".", color=GREY, markersize=dot, label=label, rasterized=True)
    best = [r2[sizes == size].max() for size in range(sizes.max() + 1)]
    ax.plot(best, "o-", color=BLUE, label="best of each size")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right", frameon=False)
    return ax
