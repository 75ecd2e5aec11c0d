"""The figure of a subset search."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLUE, ORANGE, axes

if TYPE_CHECKING:
    from toolkit.subsets import SubsetSearch


def plot_search(found: "SubsetSearch", ax: Axes | None = None) -> Axes:
    """The best value against size, with the gap up to the bound shaded where there is no proof."""
    ax = axes(ax, "variables kept", f"criterion ({found.criterion})")
    sizes, values, bounds = np.array([(s.size, s.value, s.bound) for s in found]).T
    proven = np.array([subset.proven for subset in found])
    ax.plot(sizes, values, color=BLUE)
    if proven.any():
        ax.plot(sizes[proven], values[proven], "o", color=BLUE, label="proven best")
    if not proven.all():
        unproven = sizes[~proven], values[~proven]
        ax.plot(*unproven, "o", color=BLUE, markerfacecolor="white", label="best found")
        ax.fill_between(sizes, values, bounds, color=ORANGE, alpha=0.3, lw=0, label="unproven gap")
        ax.vlines(*unproven, bounds[~proven], color=ORANGE, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
    return ax
