"""Figures of the sweep and of the enumeration that is built on it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from toolkit.inputs import positions
from toolkit.inputs.matrix import read_symmetric
from toolkit.matrices import sweep
from toolkit.plots.style import BLUE, GREY, ORANGE, SKY, axes, literal

# By how many of an entry's row and column have been swept.
_BLOCKS = {"residual covariances": SKY, "− coefficients": ORANGE, "− inverse": GREY}
_MOST_WRITTEN = 12


def plot_sweep(matrix: Any, pivots: Any, ax: Axes | None = None) -> Axes:
    """The matrix after its sweeps, coloured by what each block now holds."""
    table = read_symmetric(matrix, "matrix")
    chosen, places = positions(pivots, table, "pivots"), range(len(table.columns))
    swept = np.isin(places, chosen).astype(int)
    colours = to_rgba_array(list(_BLOCKS.values()), alpha=0.5)
    ax = axes(ax, "column", "row", (6.4, 4.8))
    ax.imshow(colours[swept + swept[:, None]], aspect="auto")
    if len(places) <= _MOST_WRITTEN:
        for (i, j), value in np.ndenumerate(sweep(table.values, chosen)):
            ax.text(j, i, f"{value:z.2f}".replace("-", "−"), ha="center", va="center")
        names = [literal(name) for name in table.columns]
        ax.set_xticks(places, names, rotation=30, ha="right")
        ax.set_yticks(places, names)
    keys = [Patch(color=colour, alpha=0.5, label=label) for label, colour in _BLOCKS.items()]
    ax.legend(
        handles=keys,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
    )
    return ax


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
