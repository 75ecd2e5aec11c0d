"""Figures of a principal component analysis and its stopping rules."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toolkit.components import PCA, ParallelAnalysis, RotatedPCA, sphericity_tests
from toolkit.components.rules import broken_stick
from toolkit.inputs import flag, number, whole
from toolkit.plots.labels import spread_labels
from toolkit.plots.style import BLACK, BLUE, COLOURS, GREEN, MARKERS, ORANGE, RED, axes, literal

__all__ = [
    "plot_cumulative",
    "plot_loadings",
    "plot_outliers",
    "plot_parallel",
    "plot_rotated",
    "plot_scree",
    "plot_sphericity",
]

_MOST_NAMES = 100
_MOST_WRITTEN_ROWS = 60  # a longer table of loadings is only shaded
_MOST_NAMED_ROWS = 150  # of a longer one, only every second or third row is named, and so on
_DARK = 0.6  # a loading whose shade needs white figures
_MOST_NAMED_OUTLIERS = 10


def plot_scree(fit: PCA, ax: Axes | None = None) -> Axes:
    """The non-zero eigenvalues, with Kaiser's line and the broken stick.

    The scale is logarithmic if the first eigenvalue would flatten the rest.
    """
    ax = _by_component(ax, "component", "eigenvalue")
    values = fit.eigenvalues[fit.eigenvalues > 0]
    numbers = np.arange(1, len(values) + 1)
    stick = values.sum() * broken_stick(len(fit.eigenvalues))[: len(values)]
    ax.plot(numbers, values, "o-", color=BLUE, markersize=4, label="eigenvalues")
    ax.axhline(fit.eigenvalues.mean(), color=ORANGE, linestyle="--", label="their mean (Kaiser)")
    ax.plot(numbers, stick, ":", color=GREEN, linewidth=2, label="broken stick")
    if values[0] > 30 * np.median(values):
        ax.set_yscale("log")
    ax.legend(frameon=False)
    return ax


def plot_parallel(test: ParallelAnalysis, ax: Axes | None = None) -> Axes:
    """The non-zero eigenvalues, filled if they are kept, with the thresholds of shuffled tables."""
    ax = _by_component(ax, "component", "eigenvalue")
    values, kept = test.eigenvalues[test.eigenvalues > 0], test.n_components
    numbers = np.arange(1, len(values) + 1)
    ax.plot(numbers, values, "o-", color=BLUE, markersize=5, mfc="white", label="eigenvalues")
    shuffled = f"shuffled columns, quantile {test.quantile:g}"
    ax.plot(numbers, test.thresholds[: len(values)], "--", color=ORANGE, label=shuffled)
    ax.plot(numbers[:kept], values[:kept], "o", color=BLUE, markersize=6, label=f"kept: {kept}")
    if values[0] > 30 * np.median(values):
        ax.set_yscale("log")
    ax.legend(frameon=False)
    return ax


def plot_cumulative(fit: PCA, ax: Axes | None = None, *, threshold: float = 0.995) -> Axes:
    """The share of the variance that the first k components hold, and the variance rule's line."""
    threshold = number(threshold, "threshold", 0, 1)
    ax = _by_component(ax, "components kept", "share of the variance")
    shares = fit.to_frame()["cumulative"].to_numpy()[: np.count_nonzero(fit.eigenvalues)]
    ax.plot(
        np.arange(1, len(shares) + 1), shares, "o-", color=BLUE, markersize=4, label="cumulative"
    )
    ax.axhline(threshold, color=ORANGE, linestyle="--", label=f"threshold, {threshold:.1%}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False)
    return ax


def plot_sphericity(
    fit: PCA, ax: Axes | None = None, *, n_rows: int | None = None, misprinted: bool = False
) -> Axes:
    """Bartlett's statistic against its 5% critical value; `misprinted` adds the paper's version."""
    n_rows = fit.n_rows if n_rows is None else n_rows
    tests = sphericity_tests(fit.eigenvalues, n_rows)
    ax = _by_component(ax, "components kept", "statistic of the rest")
    ax.plot(tests["statistic"], "o-", color=BLUE, markersize=4, label="Bartlett's statistic")
    ax.plot(tests["critical"], "--", color=ORANGE, label="5% critical value")
    if flag(misprinted, "misprinted"):
        wrong = sphericity_tests(fit.eigenvalues, n_rows, misprinted=True)
        ax.plot(wrong["statistic"], "s-", color=RED, markersize=3, label="as misprinted")
        ax.axhline(0, color=BLACK, linewidth=0.5)
    ax.set_yscale("symlog", linthresh=10)
    ax.autoscale_view()
    ax.legend(frameon=False, loc="upper right", fontsize="small")
    return ax


def plot_loadings(fit: PCA, ax: Axes | None = None, *, components: Iterable[int] = (0, 1)) -> Axes:
    """Each variable's loading on the components at the given positions."""
    listed: list[Any] = list(components) if np.iterable(components) else [components]
    chosen = [whole(k, "components", 0, fit.loadings.shape[1] - 1) for k in listed]
    ax = axes(ax, "variable", "loading", (max(6.4, 0.17 * min(len(fit.loadings), _MOST_NAMES)), 4))
    ax.axhline(0, color=BLACK, linewidth=0.5)
    for turn, position in enumerate(chosen):
        column, style = fit.loadings.iloc[:, position], turn % len(COLOURS)
        ax.plot(column.to_numpy(), MARKERS[style], color=COLOURS[style], label=column.name)
    ticks = range(0, len(fit.loadings), (len(fit.loadings) - 1) // _MOST_NAMES + 1)
    ax.set_xticks(ticks, [literal(fit.loadings.index[tick]) for tick in ticks], rotation=90)
    ax.legend()
    return ax


def plot_rotated(rotated: RotatedPCA, ax: Axes | None = None) -> Axes:
    """The loadings as a table, each shaded by its size in its variable's standard deviations."""
    loadings = rotated.to_frame().drop(columns="communality")
    shades = rotated._standardised().reindex(loadings.index).to_numpy()
    rows, columns = loadings.shape
    longest = max(len(str(name)) for name in loadings.index)
    size = (2.4 + 0.08 * longest + 0.7 * columns, 1.8 + 0.21 * min(rows, _MOST_WRITTEN_ROWS))
    ax = axes(ax, f"{rotated.method} component, and its share of the variance", "", size)
    image = ax.imshow(shades, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="standardised loading", aspect=30, shrink=0.8)
    shares = rotated.summary()["share"]
    ax.set_xticks(range(columns), [f"{name}\n{share:.1%}" for name, share in shares.items()])
    ticks = range(0, rows, (rows - 1) // _MOST_NAMED_ROWS + 1)
    line = ax.bbox.height / ax.figure.dpi * 72 / len(ticks)  # in points
    ax.set_yticks(ticks, [literal(loadings.index[tick]) for tick in ticks], size=min(line, 10))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if rows <= _MOST_WRITTEN_ROWS:
        for (i, j), loading in np.ndenumerate(loadings.to_numpy()):
            colour = "white" if abs(shades[i, j]) > _DARK else BLACK
            text = f"{loading:z.2f}".replace("-", "−")
            ax.text(j, i, text, ha="center", va="center", color=colour, fontsize=9)
    return ax


def plot_outliers(table: pd.DataFrame, count: int, level: float, ax: Axes | None = None) -> Axes:
    """The rows of `PCA.outliers`, with the limits of the fitted rows, of new ones, or of both."""
    kept = "the first component" if count == 1 else f"{count} components"
    ax = axes(ax, f"Hotelling's T², within {kept}", "Q, the squared residual", (6.4, 5))
    flagged = table[table["outlier"]]
    ordinary = table[~table["outlier"]]
    ax.scatter(ordinary["t2"], ordinary["q"], 12, BLUE, alpha=0.45, lw=0, label="within both")
    label = f"outliers: {len(flagged):,} of {len(table):,}"
    ax.scatter(flagged["t2"], flagged["q"], 20, RED, marker="^", lw=0, label=label)
    limits = table[["fitted", "t2_limit", "q_limit"]].drop_duplicates()
    for fitted, t2, q in limits.itertuples(index=False):
        style = "--" if fitted else ":"
        label = f"{100 * level:.6g}% limits of {'fitted' if fitted else 'new'} rows"
        ax.axvline(t2, color=BLACK, linestyle=style, linewidth=1, label=label)
        ax.axhline(q, color=BLACK, linestyle=style, linewidth=1)
    ax.set_xlim(0, 1.1 * max(table["t2"].max(), table["t2_limit"].max()))
    if not table["q"].any():  # every component was kept
        ax.set(ylim=(-1, 1), yticks=[0])
    else:
        ax.set_ylim(0, 1.1 * max(table["q"].max(), table["q_limit"].max()))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    excess = np.maximum(flagged["t2"] / flagged["t2_limit"], flagged["q"] / flagged["q_limit"])
    farthest = flagged.iloc[np.argsort(-np.asarray(excess))[:_MOST_NAMED_OUTLIERS]]
    names = [
        ax.text(t2, q, literal(name), fontsize=9)
        for name, t2, q in farthest[["t2", "q"]].itertuples(name=None)
    ]
    spread_labels(ax, names)
    return ax


def _by_component(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = axes(ax, xlabel, ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax
