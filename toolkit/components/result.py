"""The result of a principal component analysis."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from toolkit import inputs
from toolkit.components import rotation, rules
from toolkit.components.fitted import Fitted
from toolkit.components.parallel import ParallelAnalysis, parallel_analysis
from toolkit.inputs.conversion import as_array
from toolkit.tracebacks import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@public
@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """Principal components, as `pca` returns them.

    Attributes
    ----------
    eigenvalues : the components' variances, descending, one for each variable. Those that are only
        rounding error are zero.
    loadings : a row for each variable and a unit column, PC1, PC2, ..., for each component. The
        largest entry of a column is positive. A wide table has as many components as rows.
    scores : the centred rows in those coordinates; None if only a matrix was given.
    rank : how many variables are independent, as in a search: each keeps more than 1e-13 of its
        variance, given the others.
    correlations, contributions : variables by components: their correlations, and each variable's
        share of a component.
    means, scales : what is subtracted from each variable, and what it is then divided by.
    n_rows : the number of observations. It and `means` are None if only a matrix was given.
    """

    eigenvalues: np.ndarray
    loadings: pd.DataFrame
    scores: pd.DataFrame | None
    rank: int
    _fitted: Fitted

    @property
    def n_rows(self) -> int | None:
        """The number of observations, counting a whole weight as copies; None for a matrix."""
        return None if self._fitted.rows is None else self._fitted.rows.count

    @property
    def means(self) -> pd.Series | None:
        """What is subtracted from each variable; None for a matrix."""
        means = self._fitted.means
        return None if means is None else pd.Series(means[self._fitted.used], self.loadings.index)

    @property
    def scales(self) -> pd.Series:
        """What each variable is then divided by: its standard deviation if scaled, or else 1."""
        return pd.Series(self._fitted.units, self.loadings.index)

    @property
    def correlations(self) -> pd.DataFrame:
        """Variables by components: their correlations, which are NaN for a constant variable."""
        roots = np.sqrt(self.eigenvalues[: self.loadings.shape[1]])
        return (self.loadings * roots).div(self._deviations(), axis=0)

    @property
    def contributions(self) -> pd.DataFrame:
        """Variables by components: each variable's share of a component. A column sums to 1."""
        return self.loadings**2

    def rotate(self, n_components: int, method: str = "varimax") -> rotation.RotatedPCA:
        """The leading components, turned so that each has a few large loadings and many near 0.

        The loadings times the roots of the eigenvalues are rotated as by R's `stats::varimax` and
        `stats::promax`, with Kaiser's normalisation and the power 4.

        Parameters
        ----------
        n_components : how many to keep. Together they hold the same variance as before.
        method : `"varimax"` keeps them uncorrelated; `"promax"` lets them correlate.

        Returns
        -------
        A `RotatedPCA`, with the loadings, communalities, variances and scores.
        """
        method = inputs.choice(method, "method", rotation.METHODS)
        return rotation.rotate(self, self._kept(n_components), method)

    def outliers(self, data: Any, n_components: int, level: float = 0.99) -> pd.DataFrame:
        """Which rows lie too far out along the leading components, or too far from their space.

        Parameters
        ----------
        data : the fitted rows, new ones, or both, read as by `transform`.
        n_components : how many components describe an ordinary row.
        level : the probability that a normal row is within both limits. Each limit alone has the
            level √`level`, so at 0.99 one normal row in a hundred is flagged.

        Returns
        -------
        A frame with a row for each of `data`. `t2` is Hotelling's T²: the sum of the squared scores
        over their eigenvalues. `q` is the sum of the squared residuals. `outlier` says whether
        either exceeds its limit, `t2_limit` or `q_limit`. `fitted` says whether the row equals one
        of the fitted rows, whose limits differ from those of new rows.
        """
        from toolkit.components.outliers import outliers  # scipy.stats is slow to import

        count = self._kept(n_components)
        if not 0 < inputs.number(level, "level", 0, 1) < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.99, and not be {level}.")
        values, index = self._centred(data, "data", "outliers")
        table = outliers(self, values, count, level)
        return table if index is None else table.set_axis(index)

    def transform(self, new: Any, n_components: int | None = None) -> pd.DataFrame:
        """The scores of new rows, from the means, scales and loadings of the fit.

        Parameters
        ----------
        new : a table of the fitted variables. A frame is matched by column name, and one row may be
            a dict or a Series. After `missing="pairwise"`, a row's gaps are estimated by regression
            on its other values.
        n_components : how many leading components to score; by default, all.

        Returns
        -------
        A frame with a row for each of `new`, and the columns PC1, PC2, ...
        """
        count = self.loadings.shape[1]
        if n_components is not None:
            count = inputs.whole(n_components, "n_components", 1, count)
        values, index = self._centred(new, "new", "transform")
        scores = self._fitted.project(values, self.eigenvalues, self.loadings.to_numpy())
        return pd.DataFrame(scores[:, :count], index, self.loadings.columns[:count])

    def inverse_transform(self, scores: Any) -> pd.DataFrame:
        """Rebuild rows from their scores, on as many components as `scores` has.

        Parameters
        ----------
        scores : a table such as `transform` returns. Columns named PC1, PC2, ... are those
            components. Any others are the first, in order.

        Returns
        -------
        A frame in the fitted table's own columns and units.
        """
        means = self._means("inverse_transform")
        fitted = self._fitted
        components, table = self._read_scores(scores)
        values = np.tile(means, (len(table.values), 1))
        values[:, fitted.used] += (
            table.values @ self.loadings[components].to_numpy().T * fitted.units
        )
        return pd.DataFrame(values, table.index, list(fitted.columns))

    def parallel_analysis(
        self,
        quantile: float = 0.95,
        resamples: int = 200,
        seed: int = 0,
        *,
        progress: bool | None = None,
    ) -> ParallelAnalysis:
        """Horn's test: keep the leading components that are larger than chance would make them.

        Each column is shuffled on its own, which keeps its variance and destroys its correlations.
        Gaps and relative weights stay with their rows. Whole weights count as copies, so divide
        survey weights by their mean. Columns in different units need `pca(..., scale=True)`.

        Parameters
        ----------
        quantile : an eigenvalue must exceed this quantile of its shuffled counterparts.
        resamples : how many shuffled tables to make.
        seed : fixes the shuffles.
        progress : whether to show a bar. None shows one after a second.

        Returns
        -------
        A `ParallelAnalysis`, with `n_components`, the `thresholds`, `to_frame()` and `plot()`.
        """
        if self._fitted.values is None or self._fitted.rows is None:
            raise _needs_table("parallel_analysis")
        return parallel_analysis(
            self.eigenvalues,
            self._fitted.values,
            self._fitted.rows,
            inputs.number(quantile, "quantile", 0, 1),
            inputs.whole(resamples, "resamples", 1, 100_000),
            inputs.whole(seed, "seed", 0),
            progress,
        )

    def stopping_rules(
        self, *, n_rows: int | None = None, threshold: float = 0.995, alpha: float = 0.05
    ) -> pd.Series:
        """How many components each rule of `n_components` keeps.

        Parameters
        ----------
        n_rows : the number of observations; by default, that of the fit. After `pca(cov=...)` the
            sphericity test is left out unless this is given.
        threshold : the share of the total that the variance rule must reach.
        alpha : the level of the sphericity test.

        Returns
        -------
        A Series of counts, by rule.
        """
        n_rows = self.n_rows if n_rows is None else n_rows
        if n_rows is None and inputs.number(alpha, "alpha", 0, 1) != 0.05:
            inputs.warn("alpha has no effect: after cov=, the sphericity test needs n_rows=.")
        kept = {
            rule: rules.n_components(
                self.eigenvalues, rule, n_rows=n_rows, threshold=threshold, alpha=alpha
            )
            for rule in rules.RULES
            if rule != "sphericity" or n_rows is not None
        }
        return pd.Series(kept, name="n_components").rename_axis("rule")

    def to_frame(self) -> pd.DataFrame:
        """The table of the components' variances.

        Returns
        -------
        A frame by component: its `eigenvalue`, its `share` of the total, and the `cumulative`
        share.
        """
        values = self.eigenvalues[: self.loadings.shape[1]]
        shares = values / values.sum()
        columns = {"eigenvalue": values, "share": shares, "cumulative": shares.cumsum()}
        return pd.DataFrame(columns, index=self.loadings.columns)

    def plot_scree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the eigenvalues, with Kaiser's line and the broken stick.

        Parameters
        ----------
        ax : the axes to draw on; by default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.components import plot_scree

        return plot_scree(self, ax)

    def plot_biplot(
        self, components: Iterable[int] = (0, 1), labels: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the rows as points and the variables as arrows, on two components.

        Parameters
        ----------
        components : the positions of those two, counting from 0.
        labels : an entry for each row. A few distinct ones are groups, and colour the points; many
            are names, and are written beside them. True takes the table's index. With an entry for
            each variable instead, or as a dict by variable, it renames the arrows.
        ax : the axes to draw on; by default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.biplot import plot_biplot

        return plot_biplot(self, components, labels, ax)

    def plot_outliers(
        self, data: Any, n_components: int, level: float = 0.99, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw each row's Q against its T², with both limits, and name the farthest outliers.

        Parameters
        ----------
        data : the fitted rows, new ones, or both, read as by `transform`.
        n_components : how many components describe an ordinary row.
        level : the probability that a normal row is within both limits, as in `outliers`.
        ax : the axes to draw on; by default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.components import plot_outliers

        return plot_outliers(self.outliers(data, n_components, level), n_components, level, ax)

    def _kept(self, n_components: Any) -> int:
        """A number of leading components, all of which have variance."""
        most = int(np.count_nonzero(self.eigenvalues))
        return inputs.whole(n_components, "n_components", 1, most)

    def _deviations(self) -> pd.Series:
        """The standard deviations of the variables as they were analysed; NaN for a constant."""
        return pd.Series(self._fitted.spreads, self.loadings.index).replace(0, np.nan)

    def _centred(self, rows: Any, name: str, method: str) -> tuple[np.ndarray, Any]:
        """Rows, centred and divided as the fitted ones were, and their index if they have one."""
        means = self._means(method)
        fitted = self._fitted
        used = fitted.used.tolist()
        table = inputs.read_new(
            rows, fitted.columns, fitted.named, used, name=name, gaps=fitted.fills
        )
        if (empty := np.isnan(table.values).all(axis=1)).any():
            row = table.row_name(empty.argmax())
            raise ValueError(f"{name} has no value in {row}. Leave it out.")
        return (table.values - means[used]) / fitted.units, table.index

    def _means(self, method: str) -> np.ndarray:
        if self._fitted.means is None:
            raise _needs_table(method)
        return self._fitted.means

    def _read_scores(self, scores: Any) -> tuple[list[str], inputs.Table]:
        """The components that `scores` holds, and their values."""
        names = self.loadings.columns.tolist()
        name = getattr(scores, "name", None)  # a Series is a column if it is named like one
        frame = inputs.as_frame(scores, [name] if name in names else [], "scores")
        if frame is None:
            frame = np.atleast_2d(as_array(scores, "scores"))
        table = inputs.read_table(frame, "scores", screen=False)
        inputs.complete_rows(None, scores=table)
        if any(isinstance(label, str) and label.startswith("PC") for label in table.columns):
            if unknown := [label for label in table.columns if label not in names]:
                raise ValueError(
                    f"scores has column {inputs.listing(unknown)}, but the components are PC1 to "
                    f"{names[-1]}."
                )
            return list(map(str, table.columns)), table
        if table.named and self._fitted.named and set(table.columns) <= set(self._fitted.columns):
            raise ValueError("scores holds the table's variables. Pass them to transform first.")
        if len(table.columns) > len(names):
            raise ValueError(
                f"scores has {len(table.columns):,} columns, but there are only {len(names):,} "
                "components."
            )
        return names[: len(table.columns)], table

    def _title(self) -> str:
        return f"Principal components of {len(self.loadings)} variables, rank {self.rank}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.5g}".format, max_rows=12)
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(float_format="{:.5g}".format, max_rows=12)
        return f"<p>{self._title()}</p>{table}"


def _needs_table(method: str) -> ValueError:
    return ValueError(
        f"{method} needs the table's rows, and cov= has none. Call pca(data) instead."
    )
