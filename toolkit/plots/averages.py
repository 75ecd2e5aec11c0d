"""The figure of a model average."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from toolkit.plots.style import BLUE, GREY, ORANGE, axes, literal

if TYPE_CHECKING:
    import pandas as pd

_MOST_TERMS = 40
_MOST_OUTLINED = 60  # models; the lines between more would hide them
_KINDS = {1: ("positive", BLUE), -1: ("negative", ORANGE), 0: ("several slopes", GREY)}


def plot_average(
    inclusion: "pd.Series", signs: np.ndarray, probabilities: np.ndarray, ax: Axes | None = None
) -> Axes:
    """The likeliest terms against the best models, with the inclusion probabilities on the right.

    `signs` has a row for each term and a column for each model, and is NaN where the term is out.
    Models whose probabilities are unknown are drawn equally wide.
    """
    shown = np.argsort(-inclusion.to_numpy(), kind="stable")[:_MOST_TERMS]
    known = bool(probabilities.sum() > 0)
    edges = np.r_[0, np.cumsum(probabilities if known else np.ones(len(probabilities)))]
    label = (
        f"the best {len(probabilities):,} models" if len(probabilities) > 1 else "the best model"
    )
    ax = axes(ax, label + ", by cumulative probability" * known, "", (7, 1.6 + 0.24 * len(shown)))
    ax.pcolormesh(
        edges,
        np.arange(len(shown) + 1) - 0.5,
        np.ma.masked_invalid(signs[shown]),
        cmap=ListedColormap([_KINDS[sign][1] for sign in (-1, 0, 1)]),
        vmin=-1,
        vmax=1,
        edgecolors="white" if len(probabilities) <= _MOST_OUTLINED else "none",
        linewidth=0.5,
    )
    ax.set_yticks(range(len(shown)), [literal(inclusion.index[i]) for i in shown])
    ax.set(xlim=(0, edges[-1]), ylim=(len(shown) - 0.5, -0.5))
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(shown)), [f"{inclusion.iloc[i]:.2f}" for i in shown])
    right.set_ylabel("probability of inclusion, over all models")
    kinds = [Patch(color=colour, label=name) for s, (name, colour) in _KINDS.items() if s in signs]
    if kinds:
        ax.legend(handles=kinds, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    return ax
