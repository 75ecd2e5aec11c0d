"""The figure of a short form: what each number of items would bring."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLACK, COLOURS, MARKERS, axes, literal

_LINES = {"r": ("-", "r with the full scale"), "alpha": ("--", "Cronbach's α")}
_RING: dict[str, Any] = {"marker": "o", "markersize": 12, "mfc": "none", "linestyle": "none"}
_LONGEST_LEGEND = 18  # lines in one column


def plot_short_form(by_size: pd.DataFrame, summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A solid line of r and a dashed one of α for each scale, from a `ShortForm`'s two tables."""
    ax = axes(ax, "items kept", "r and α of the best form", (8, 4.6))
    keys = []
    for k, (name, curve) in enumerate(by_size.groupby(level="scale", sort=False, dropna=False)):
        colour = COLOURS[k % len(COLOURS)]
        marker = MARKERS[(k + k // len(COLOURS)) % len(MARKERS)]
        look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4.5}
        sizes = curve.index.get_level_values("size").to_numpy()
        unproven = ~curve["proven"].to_numpy()
        for column, (style, _) in _LINES.items():
            values = curve[column].to_numpy()
            ax.plot(sizes, values, linestyle=style, linewidth=1.3, **look)
            ax.plot(sizes[unproven], values[unproven], linestyle="none", mfc="white", **look)
            ax.plot(summary["size"].iloc[k], summary[column].iloc[k], color=colour, **_RING)
        keys.append(Line2D([], [], label=literal(name), **look))
    keys += [Line2D([], [], color=BLACK, ls=style, label=text) for style, text in _LINES.values()]
    keys.append(Line2D([], [], color=BLACK, label="the chosen form", **_RING))
    if not by_size["proven"].all():
        hollow: dict[str, Any] = {**_RING, "markersize": 4.5}
        keys.append(Line2D([], [], color=BLACK, label="not proven best", **hollow))
    ax.legend(
        keys, [str(key.get_label()) for key in keys], loc="center left", bbox_to_anchor=(1, 0.5),
        frameon=False, ncols=int(np.ceil(len(keys) / _LONGEST_LEGEND)),
    )  # fmt: skip
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    return ax
