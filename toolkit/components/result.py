"""The result of a principal component analysis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from toolkit.components.rules import RULES, n_components

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """Principal components, as `pca` returns them.

    Attributes:
        eigenvalues: the components' variances, descending, one for each variable; zero past `rank`.
        loadings: a row for each variable and a unit column, PC1, PC2, ..., for each component. The
            largest entry of a column is positive. A wide table has as many components as rows.
        scores: the centred rows in those coordinates; None if only a matrix was given.
        rank: how many eigenvalues stand above rounding error.
    """

    eigenvalues: np.ndarray
    loadings: pd.DataFrame
    scores: pd.DataFrame | None
    rank: int

    def stopping_rules(
        self, *, n_rows: int | None = None, threshold: float = 0.995, alpha: float = 0.05
    ) -> pd.Series:
        """How many components each rule of `n_components` keeps.

        After `pca(cov=...)` the sphericity test is left out, unless `n_rows` is given.
        """
        if n_rows is None and self.scores is not None:
            n_rows = len(self.scores)
        kept = {
            rule: n_components(
                self.eigenvalues, rule, n_rows=n_rows, threshold=threshold, alpha=alpha
            )
            for rule in RULES
            if rule != "sphericity" or n_rows is not None
        }
        return pd.Series(kept, name="n_components").rename_axis("rule")

    def to_frame(self) -> pd.DataFrame:
        """Each component's eigenvalue, its share of the total, and the running sum of shares."""
        values = self.eigenvalues[: self.loadings.shape[1]]
        shares = values / values.sum()
        columns = {"eigenvalue": values, "share": shares, "cumulative": shares.cumsum()}
        return pd.DataFrame(columns, index=self.loadings.columns)

    def plot_scree(self, ax: "Axes | None" = None) -> "Axes":
        """The eigenvalues, with Kaiser's line and the broken stick."""
        from toolkit.plots.components import plot_scree

        return plot_scree(self, ax)

    def _title(self) -> str:
        return f"Principal components of {len(self.loadings)} variables, rank {self.rank}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.5g}".format, max_rows=12)
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(float_format="{:.5g}".format, max_rows=12)
        return f"<p>{self._title()}</p>{table}"
