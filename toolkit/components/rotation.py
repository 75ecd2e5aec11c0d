"""Varimax and promax: the leading components, turned so that each has few large loadings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from toolkit.tracebacks import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from toolkit.components.result import PCA

METHODS = ("varimax", "promax")

# These three are R's. Its rule stops a little short of the optimum, so the digits depend on it.
_LEAST_GAIN = 1e-5
_MOST_STEPS = 1000
_PROMAX_POWER = 4

_SALIENT = 0.3  # the display leaves out a loading under this share of its variable's deviation
_MOST_SHOWN = 60


@public
@dataclass(frozen=True, eq=False, repr=False)
class RotatedPCA:
    """Rotated components, as `PCA.rotate` returns them.

    They are named RC1, RC2, ... by falling variance. Each has scores of variance 1, and loadings
    whose sum is positive.

    Attributes
    ----------
    method : `"varimax"` or `"promax"`.
    loadings : variables by components: the weights that rebuild a variable from the scores, which
        after promax are called the pattern. They are in the variables' units, so after `scale=True`
        varimax loadings are correlations.
    rotation : the matrix that turns the unrotated loadings, times the roots of their eigenvalues,
        into `loadings`.
    structure : each variable's covariance with each component. After varimax it is `loadings`.
    communalities : the variance of each variable that the components hold.
    variance : the variance that each component accounts for.
    component_correlations : the correlations between the components' scores.
    scores : those of the fitted rows; None if only a matrix was given.
    """

    method: str
    loadings: pd.DataFrame
    rotation: pd.DataFrame
    _fit: "PCA"

    @property
    def component_correlations(self) -> pd.DataFrame:
        """The correlations between the components' scores. After varimax there are none."""
        names = self.loadings.columns
        if self.method == "varimax":
            return pd.DataFrame(np.eye(len(names)), names, names)
        inverse = np.linalg.inv(self.rotation)
        return pd.DataFrame(inverse @ inverse.T, names, names)

    @property
    def structure(self) -> pd.DataFrame:
        """Each variable's covariance with each component: a correlation, after `scale=True`."""
        return self.loadings @ self.component_correlations

    @property
    def communalities(self) -> pd.Series:
        """The variance of each variable that the components hold: a share, after `scale=True`."""
        return (self.loadings * self.structure).sum(axis=1).rename("communality")

    @property
    def variance(self) -> pd.Series:
        """The variance that each component accounts for. It sums to that of the unrotated ones."""
        return (self.loadings * self.structure).sum().rename("variance")

    @property
    def scores(self) -> pd.DataFrame | None:
        """The scores of the fitted rows; None if only a matrix was given."""
        return None if self._fit.scores is None else self._turned(self._fit.scores)

    def transform(self, new: Any) -> pd.DataFrame:
        """The rotated scores of new rows, in standard deviations of the fitted ones.

        Parameters
        ----------
        new : a table of the fitted variables, read as by `PCA.transform`.

        Returns
        -------
        A frame with a row for each of `new`, and the columns RC1, RC2, ...
        """
        return self._turned(self._fit.transform(new, len(self.rotation)))

    def to_frame(self) -> pd.DataFrame:
        """The table for a report.

        Returns
        -------
        A frame of each variable's loadings and `communality`. The variables are grouped by the
        component on which they load most, the strongest first.
        """
        sizes = self._standardised().abs().to_numpy()
        order = np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))
        return self.loadings.assign(communality=self.communalities).iloc[order]

    def summary(self) -> pd.DataFrame:
        """The variance that the rotated components account for.

        Returns
        -------
        A frame by component: its `variance`, its `share` of the total, and the `cumulative` share.
        """
        shares = self.variance / self._fit.eigenvalues.sum()
        return self.variance.to_frame().assign(share=shares, cumulative=shares.cumsum())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised loadings as a shaded table, in the order of `to_frame`.

        Parameters
        ----------
        ax : the axes to draw on; by default, those of a new figure.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.components import plot_rotated

        return plot_rotated(self, ax)

    def _turned(self, scores: pd.DataFrame) -> pd.DataFrame:
        count = len(self.rotation)
        standard = scores.to_numpy()[:, :count] / np.sqrt(self._fit.eigenvalues[:count])
        turned = standard @ np.linalg.inv(self.rotation).T
        return pd.DataFrame(turned, scores.index, self.loadings.columns)

    def _standardised(self) -> pd.DataFrame:
        """The loadings over their variables' standard deviations; 0 for a constant variable."""
        return self.loadings.div(self._fit._deviations(), axis=0).fillna(0)

    def _tables(self) -> dict[str, pd.DataFrame]:
        """The display: tables of text, by their titles."""
        table = self.to_frame()
        faint = (self._standardised().abs() < _SALIENT).assign(communality=False)
        title = (
            f"{self.method.capitalize()} rotation of {len(self.rotation)} of "
            f"{len(self._fit.eigenvalues)} components. Standardised loadings under {_SALIENT} "
            "are left blank."
        )
        tables = {
            title: table.map(_figure).mask(faint, ""),
            "Variance accounted for": self.summary().T.map(_figure),
        }
        if self.method == "promax":
            tables["Correlations of the components"] = self.component_correlations.map(_figure)
        return tables

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{table.to_string(max_rows=_MOST_SHOWN)}"
            for title, table in self._tables().items()
        )

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<p>{title}</p>{table.to_html(max_rows=_MOST_SHOWN)}"
            for title, table in self._tables().items()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def _figure(value: float) -> str:
    return f"{value:z.2f}"


def rotate(fit: "PCA", count: int, method: str) -> RotatedPCA:
    """The first `count` components of `fit`, rotated, sorted and signed."""
    unrotated = fit.loadings.to_numpy()[:, :count] * np.sqrt(fit.eigenvalues[:count])
    varies = fit._deviations().notna().to_numpy()
    unrotated[~varies] = 0
    rotation = _varimax(unrotated[varies])
    if method == "promax":
        rotation = rotation @ _promax(unrotated @ rotation)
    loadings = unrotated @ rotation
    structure = unrotated @ np.linalg.inv(rotation).T
    order = np.argsort(-(loadings * structure).sum(axis=0), kind="stable")
    signs = np.where(loadings.sum(axis=0) < 0, -1, 1)
    rotation = (rotation * signs)[:, order]
    names = [f"RC{k + 1}" for k in range(count)]
    return RotatedPCA(
        method,
        pd.DataFrame(unrotated @ rotation, fit.loadings.index, names),
        pd.DataFrame(rotation, fit.loadings.columns[:count], names),
        fit,
    )


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """The orthogonal matrix that maximises the variance of each column's squared loadings.

    The rows are first given length 1, which is Kaiser's normalisation. Each step takes the
    orthogonal matrix that is nearest to the criterion's gradient.
    """
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    # A row that is only rounding error has no direction, and gets no say.
    unit = loadings / np.where(lengths > np.finfo(float).eps * lengths.max(), lengths, np.inf)
    rotation = np.eye(unit.shape[1])
    reached = 0.0
    for _ in range(_MOST_STEPS):
        turned = unit @ rotation
        gradient = unit.T @ (turned * (turned**2 - np.mean(turned**2, axis=0)))
        left, singular_values, right = np.linalg.svd(gradient)
        rotation = left @ right
        if singular_values.sum() <= reached * (1 + _LEAST_GAIN):
            break
        reached = singular_values.sum()
    return rotation


def _promax(loadings: np.ndarray) -> np.ndarray:
    """The oblique matrix that takes varimax loadings nearest to their signed fourth powers.

    Its columns are scaled so that the components keep the variance 1.
    """
    # That scaling undoes any factor in a column of the target, so each gets a safe size.
    relative = loadings / np.abs(loadings).max(axis=0)
    target = np.sign(relative) * np.abs(relative) ** _PROMAX_POWER
    weights = np.linalg.lstsq(loadings, target, rcond=None)[0]
    return weights * np.linalg.norm(np.linalg.inv(weights), axis=1)
