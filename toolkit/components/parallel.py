"""Horn's parallel analysis: which eigenvalues exceed those of columns that are unrelated."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from toolkit.inputs import Rows, standardise
from toolkit.inputs.pairwise import raw_correlations
from toolkit.progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COPIED_CELLS = 5_000_000
"""Cells up to which whole weights are written out as copies of their rows before shuffling."""


@dataclass(frozen=True, eq=False, repr=False)
class ParallelAnalysis:
    """The result of `PCA.parallel_analysis`.

    Attributes
    ----------
    n_components : how many leading eigenvalues all exceed their thresholds. It may be 0.
    eigenvalues : those of the table, descending.
    thresholds : for each, that `quantile` of the same eigenvalue over the shuffled tables.
    quantile, resamples : what was asked.
    """

    n_components: int
    eigenvalues: np.ndarray
    thresholds: np.ndarray
    quantile: float
    resamples: int

    def to_frame(self) -> pd.DataFrame:
        """The table of the test.

        Returns
        -------
        A frame by component: its `eigenvalue`, its `threshold`, and whether it is `kept`.
        """
        places = np.arange(len(self.eigenvalues))
        columns = {"eigenvalue": self.eigenvalues, "threshold": self.thresholds}
        names = [f"PC{k + 1}" for k in places]
        return pd.DataFrame(columns | {"kept": places < self.n_components}, names)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the eigenvalues, with the thresholds over them.

        Parameters
        ----------
        ax : the axes to draw on; by default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.components import plot_parallel

        return plot_parallel(self, ax)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        title = f"Parallel analysis keeps {self.n_components} of {len(self.eigenvalues)} components"
        return title, self.to_frame().head(self.n_components + 2)

    def __repr__(self) -> str:
        title, table = self._summary()
        return f"{title}\n{table.to_string(float_format='{:.4g}'.format, max_rows=12)}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        return f"<p>{title}</p>{table.to_html(float_format='{:.4g}'.format, max_rows=12)}"


def parallel_analysis(
    eigenvalues: np.ndarray,
    values: np.ndarray,
    rows: Rows,
    quantile: float,
    resamples: int,
    seed: int,
    progress: bool | None,
) -> ParallelAnalysis:
    """Set `eigenvalues` against those of `values`, the centred table, with each column shuffled."""
    spreads = standardise(values, rows).deviations
    shrinkage = 1.0
    if rows.copies and rows.weighted:
        if rows.count * values.shape[1] <= MAX_COPIED_CELLS:
            values = values.repeat(rows.weights.astype(int), axis=0)
        # Otherwise the rows stand in for their copies. Chance correlations shrink as 1 / √n.
        shrinkage = np.sqrt(len(values) / rows.count)
        rows = Rows(np.arange(len(values)), np.ones(len(values)), len(values), gaps=rows.gaps)
    rng = np.random.default_rng(seed)
    shuffled = np.zeros((resamples, len(eigenvalues)))
    with progress_bar(resamples, "shuffles", progress) as bar:
        for found in shuffled:
            spectrum = _spectrum(_shuffle(values, rows, rng), rows, spreads, shrinkage)
            found[: len(spectrum)] = spectrum
            bar.update()
    thresholds = np.quantile(shuffled, quantile, axis=0)
    # Shuffling keeps the total variance, so a tie in all but rounding is no evidence.
    above = eigenvalues > thresholds + 1e-12 * eigenvalues[0]
    kept = int(np.logical_and.accumulate(above).sum())
    return ParallelAnalysis(kept, eigenvalues, thresholds, quantile, resamples)


def _shuffle(values: np.ndarray, rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Each column in a random order. Gaps stay put, so every pair keeps its number of rows."""
    if not rows.gaps:
        return rng.permuted(values, axis=0)
    shuffled = values.copy(order="F")
    for column in shuffled.T:
        present = ~np.isnan(column)
        column[present] = rng.permutation(column[present])
    return shuffled


def _spectrum(values: np.ndarray, rows: Rows, spreads: np.ndarray, shrinkage: float) -> np.ndarray:
    """Descending eigenvalues, with the correlations of `values` and the deviations `spreads`."""
    scaled = standardise(values, rows)
    if rows.gaps:
        correlations = raw_correlations(scaled, ~np.isnan(values), rows)[0]
    elif len(values) < len(spreads) and shrinkage == 1:
        wide = scaled.unit * spreads  # its rows' cross-products have the same non-zero eigenvalues
        return np.maximum(np.linalg.eigvalsh(wide @ wide.T)[::-1], 0)
    else:
        correlations = scaled.unit.T @ scaled.unit
    correlations *= shrinkage
    np.fill_diagonal(correlations, 1)
    return np.maximum(np.linalg.eigvalsh(correlations * spreads * spreads[:, None])[::-1], 0)
