"""The drawing of a recorded search tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLUE, GREEN, GREY, RED, axes, literal

if TYPE_CHECKING:
    from toolkit.subsets.tree import Node, SearchTree

_LOOKS = {
    "branched": ("o", BLUE, "branched"),
    "pruned": ("X", RED, "pruned: its bound cannot beat the record"),
    "worse": ("s", GREY, "a subset that is no better"),
    "record": ("D", GREEN, "a new record"),
}
_MOST_LABELLED = 80
_BOUND_LETTERS = len("≤ 0.000")
_NARROW_LETTERS = 55
"""Up to so many letters along a branch, the figure is narrow and its labels are large.

A notebook on a projector shrinks a wider figure, and its labels with it.
"""


def plot_tree(tree: "SearchTree", ax: Axes | None = None) -> Axes:
    """The tree from left to right, its ends in the order of their visits. Small ones get labels."""
    nodes = tree.nodes
    places = _layout(nodes)
    labelled = len(nodes) <= _MOST_LABELLED
    ends = places[:, 1].max()
    depth = places[:, 0].max()
    letters = max(_BOUND_LETTERS, *(len(node.move) + 1 for node in nodes))
    narrow = labelled and (depth + 1) * letters <= _NARROW_LETTERS
    font = "medium" if narrow else "small"
    if narrow:
        size = (8, max(3.5, 1 + 0.32 * ends))
    else:
        size = (10, max(3.5, 1.6 + (0.4 if ends <= 23 else 0.34) * ends) if labelled else 6)
    ax = axes(ax, "variables decided", "ends of the tree, in order of visit", size)
    edges = [
        [places[node.parent], (places[node.parent, 0], y), (x, y)]
        for node, (x, y) in zip(nodes, places, strict=True)
        if node.parent is not None
    ]
    ax.add_collection(LineCollection(edges, colors=GREY, linewidths=1 if labelled else 0.5))
    for outcome, (marker, colour, label) in _LOOKS.items():
        x, y = places[[node.outcome == outcome for node in nodes]].T
        ax.plot(x, y, marker, color=colour, markersize=8 if labelled else 4, label=label)
    if labelled:
        for node, place in zip(nodes, places, strict=True):
            _label(ax, node, place, node is tree.best, font)
    ax.set(xlim=(-0.9, depth + 1.5) if narrow else (-0.6, depth + 1), ylim=(ends + 0.7, 0.2))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2 if narrow else 4,
        frameon=False,
        fontsize=font,
    )
    return ax


def _layout(nodes: Sequence["Node"]) -> np.ndarray:
    """Each node's depth and line. A node shares the line of its first child."""
    places = np.zeros((len(nodes), 2))
    line = 1
    for i, node in enumerate(nodes):
        places[i] = 0 if node.parent is None else places[node.parent, 0] + 1, line
        line += node.outcome != "branched"
    return places


def _label(ax: Axes, node: "Node", place: np.ndarray, best: bool, font: str) -> None:
    def write(text: str, right: float, up: float, align: str, weight: str = "normal") -> None:
        ax.annotate(
            text, tuple(place), (right, up), textcoords="offset points",
            ha=align, fontsize=font, weight=weight,
        )  # fmt: skip

    write(literal(node.move[:1].replace("-", "−") + " " + node.move[1:]), -7, 4, "right")
    if node.outcome == "branched":
        write(f"≤ {node.bound:.3f}", -7, -11, "right")
    elif node.outcome == "pruned":
        write(f"≤ {node.bound:.3f}, {node.subsets:,} subsets", 8, -3, "left")
    else:
        write(
            f"{node.bound:.3f}" + ", the best" * best, 8, -3, "left", "bold" if best else "normal"
        )
