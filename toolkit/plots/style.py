"""What all figures share: colours, axes and literal labels."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#999999"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")


def axes(ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float] = (6.4, 4)) -> Axes:
    """The given axes, or new ones of that size, labelled and without the top and right lines."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A column name as plain text: Matplotlib would read what stands between dollars as maths."""
    return str(name).replace("$", r"\$")
