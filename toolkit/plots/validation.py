"""Figures of bootstrap stability and of held-out values."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from toolkit.plots.style import BLACK, BLUE, GREY, ORANGE, axes, literal

if TYPE_CHECKING:
    from toolkit.subsets.validation import HeldOut, Stability

_MOST_LABELS, _MOST_COLUMNS = 40, 200
_SHARE, _CHOSEN = "share of the resamples", "chosen on all the rows"


def plot_stability(stability: "Stability", sizes: list[int], ax: Axes | None = None) -> Axes:
    """Shares by variable, in the table's order. Of a wide table, only the most chosen are shown."""
    shares = stability.to_frame()[sizes].to_numpy()
    best = np.array([np.isin(range(len(shares)), stability.found[k].indices) for k in sizes]).T
    shown = np.arange(len(shares))
    if len(shown) > _MOST_COLUMNS:
        shown = np.sort(np.argsort(-(shares + best).max(axis=1), kind="stable")[:_MOST_LABELS])
    ax = axes(ax, "variable", _SHARE if len(sizes) == 1 else "size", (8, 4))
    if len(sizes) == 1:
        _bars(ax, shares[shown, 0], best[shown, 0])
    else:
        _map(ax, shares[shown].T, best[shown].T)
        _tick(ax.set_yticks, sizes, 0)
    _tick(ax.set_xticks, [stability.columns[j] for j in shown], 90)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax


def plot_held_out(check: "HeldOut", ax: Axes | None = None) -> Axes:
    """The value on the rows that chose the subset, and on rows that did not."""
    ax = axes(ax, "size", check.measure)
    ax.plot(check.sizes, check.in_sample, "s--", color=GREY, label="on the rows that chose")
    band = check.held_out - check.std_error, check.held_out + check.std_error
    ax.plot(check.sizes, check.held_out, "o-", color=BLUE, label="held out, ± one standard error")
    ax.fill_between(check.sizes, *band, color=BLUE, alpha=0.2, linewidth=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(loc="lower right", frameon=False)
    return ax


def _bars(ax: Axes, shares: np.ndarray, best: np.ndarray) -> None:
    ax.bar(range(len(shares)), shares, color=BLUE)
    ax.plot(np.flatnonzero(best), shares[best], "o", color=ORANGE, mec=BLACK, label=_CHOSEN)
    ax.set(ylim=(0, 1.04), xlim=(-0.8, len(shares) - 0.2))


def _map(ax: Axes, shares: np.ndarray, best: np.ndarray) -> None:
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, origin="lower", aspect="auto")
    rows, columns = np.nonzero(best)
    ax.plot(columns, rows, "o", color=ORANGE, mec=BLACK, mew=0.5, markersize=4, label=_CHOSEN)
    ax.figure.colorbar(image, ax=ax, label=_SHARE, pad=0.02)


def _tick(set_ticks: Callable[..., object], names: Sequence[object], rotation: int) -> None:
    places = range(0, len(names), -(-len(names) // _MOST_LABELS))
    set_ticks(places, [literal(names[j]) for j in places], rotation=rotation)
