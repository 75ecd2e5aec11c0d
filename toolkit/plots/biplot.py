"""The biplot: rows as points, variables as arrows, and names that do not cover each other."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from toolkit.components import PCA
from toolkit.inputs import listing, whole
from toolkit.inputs.messages import shown
from toolkit.plots.labels import ring_labels, spread_labels
from toolkit.plots.style import BLACK, COLOURS, GREY, MARKERS, axes, literal

_MOST_ARROWS = 40
_MOST_NAMED_AT_TIPS = 8  # the names of more arrows stand in a ring
_MOST_ROW_NAMES = 50
_MOST_GROUPS = 12


def plot_biplot(
    fit: PCA, components: Iterable[int] = (0, 1), labels: Any = None, ax: Axes | None = None
) -> Axes:
    """See `PCA.plot_biplot`.

    Points are scores, and arrows are loadings times one factor, which the top and right axes undo.
    Of very many variables or named rows, only those farthest from the centre are named.
    """
    pair = _pair(fit, components)
    loadings = fit.loadings.iloc[:, pair]
    if (names := _variable_names(fit, labels)) is not None:
        loadings = loadings.set_axis(names)
        labels = None
    labels = _row_labels(fit, labels)
    shares = fit.to_frame()["share"].iloc[pair]
    xlabel, ylabel = (f"{name} ({share:.1%})" for name, share in shares.items())
    ax = axes(ax, xlabel, ylabel, (8, 8))

    points = np.empty((0, 2)) if fit.scores is None else fit.scores.to_numpy()[:, pair]
    tips = loadings.to_numpy()
    stretch = 1.0
    if points.any():
        stretch = 0.9 * np.quantile(np.abs(points).max(axis=1), 0.995) / np.abs(tips).max()
    named_rows = _draw_rows(ax, points, labels)
    drawn = _outermost(tips, _MOST_ARROWS)
    tips = tips[drawn] * stretch
    zeros = np.zeros(len(tips))
    arrows = ax.quiver(
        zeros, zeros, *tips.T, angles="xy", scale_units="xy", scale=1,
        color=BLACK, alpha=0.75, width=0.0022, headwidth=5, zorder=3,
    )  # fmt: skip
    if len(drawn) < len(loadings):
        ax.set_title(f"the {len(drawn)} longest of {len(loadings):,} arrows", fontsize="medium")
    _frame(ax, np.vstack([points, tips, [0, 0]]), stretch if len(points) else None)

    arrow_names = [
        ax.text(x, y, literal(name), fontsize=9, zorder=5)
        for name, (x, y) in zip(loadings.index[drawn], tips, strict=True)
    ]
    row_names = [
        ax.text(x, y, literal(labels[row]), fontsize=7, color=COLOURS[0], zorder=4)
        for row, (x, y) in zip(named_rows, points[named_rows], strict=True)
    ]
    if len(arrow_names) > _MOST_NAMED_AT_TIPS:
        ring_labels(ax, arrow_names)
        arrows.set_color([name.get_color() for name in arrow_names])
        spread_labels(ax, row_names, avoid=arrow_names)
    else:
        spread_labels(ax, arrow_names + row_names)
    return ax


def _pair(fit: PCA, components: Any) -> list[int]:
    last = fit.loadings.shape[1] - 1
    if not last:
        raise ValueError("A biplot needs two components, and there is only one.")
    pair = list(components) if np.iterable(components) else []
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(
            f"components must be two different positions, such as (0, 1), not {shown(components)}."
        )
    return [whole(k, "Each of components", 0, last) for k in pair]


def _variable_names(fit: PCA, labels: Any) -> list[Any] | None:
    """What to write at the arrows, if `labels` is meant for them and not for the rows."""
    variables = fit.loadings.index
    if isinstance(labels, pd.Series) and set(labels.index) == set(variables):
        labels = labels.to_dict() if len(labels) not in _row_counts(fit) else labels
    if isinstance(labels, Mapping):
        if unknown := [name for name in labels if name not in variables]:
            raise ValueError(f"labels renames {listing(unknown)}, which is not a variable.")
        return [labels.get(name, name) for name in variables]
    listed = np.ndim(labels) == 1 and len(labels) not in _row_counts(fit)
    return list(labels) if listed and len(labels) == len(variables) else None


def _row_counts(fit: PCA) -> tuple[int, ...]:
    """How many rows have scores, and how many the table had."""
    scored = fit._fitted.scored
    return () if scored is None else (int(scored.sum()), len(scored))


def _row_labels(fit: PCA, labels: Any) -> Any:
    """An array with a label for each row of the scores, or None."""
    if labels is None or labels is False:
        return None
    if fit.scores is None:
        raise ValueError("labels names the rows, and cov= has none. Give one for each variable.")
    index = fit.scores.index
    if labels is True:
        return index.to_numpy()
    if isinstance(labels, pd.Series) and labels.index.is_unique and index.isin(labels.index).all():
        return labels.loc[index].to_numpy()
    cells = pd.Index(labels, tupleize_cols=False) if np.ndim(labels) == 1 else ()
    if len(cells) not in _row_counts(fit):
        raise ValueError(
            f"labels needs one entry for each of the {len(index):,} rows, or "
            f"for each of the {len(fit.loadings):,} variables."
        )
    return np.asarray(cells) if len(cells) == len(index) else np.asarray(cells)[fit._fitted.scored]


def _draw_rows(ax: Axes, points: np.ndarray, labels: Any) -> np.ndarray:
    """Draw the points, in colours if the labels are groups. Returns the rows that need a name."""
    many = len(points) > 500
    look: dict[str, Any] = {"s": 7 if many else 16, "alpha": 0.35 if many else 0.65, "lw": 0}
    if labels is None:
        ax.scatter(*points.T, color=COLOURS[5], **look)
        return np.empty(0, dtype=int)
    codes, groups = pd.factorize(labels, use_na_sentinel=False)
    if len(groups) > _MOST_GROUPS or len(groups) == len(points):
        ax.scatter(*points.T, color=COLOURS[5], **look)
        return _outermost(points, _MOST_ROW_NAMES)
    keys = [
        ax.scatter(*points[codes == k].T, color=COLOURS[k % 6], marker=MARKERS[k % 8], **look)
        for k in range(len(groups))
    ]
    legend = ax.legend(
        keys, map(literal, groups), loc="upper center", bbox_to_anchor=(0.5, -0.08),
        ncols=min(len(groups), 4), frameon=False, markerscale=2,
    )  # fmt: skip
    for key in filter(None, legend.legend_handles):
        key.set_alpha(1)
    return np.empty(0, dtype=int)


def _outermost(points: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-np.hypot(*points.T), kind="stable")[:most])


def _frame(ax: Axes, points: np.ndarray, stretch: float | None) -> None:
    """Square limits on one scale, so that angles are true, with room for the names."""
    low = points.min(axis=0)
    high = points.max(axis=0)
    middle = (low + high) / 2
    sides = np.array([-0.62, 0.62]) * (high - low).max()
    ax.set(xlim=middle[0] + sides, ylim=middle[1] + sides, aspect="equal")
    ax.axhline(0, color=GREY, linewidth=0.5, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.5, zorder=0)
    if stretch is not None:
        scales = (lambda score: score / stretch, lambda loading: loading * stretch)
        ax.secondary_xaxis("top", functions=scales).set_xlabel("loading")
        ax.secondary_yaxis("right", functions=scales).set_ylabel("loading")
