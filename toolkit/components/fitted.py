"""What a PCA remembers of its table, to carry rows into its coordinates and back."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit.inputs import Rows


@dataclass(frozen=True, eq=False)
class Fitted:
    """The table behind a PCA. After `pca(cov=...)` there are no `means`, `values` or `rows`.

    Attributes
    ----------
    columns, named : those of the table.
    used : the positions of the columns that have loadings.
    units : what each of those was divided by.
    spreads : their standard deviations after that.
    means : of all the columns.
    values : the rows that counted, in the used columns, centred and divided, with their gaps.
    rows : their weights.
    fills : whether gaps are estimated, as they are after `missing="pairwise"`.
    scored : a mask of the table's rows that have scores.
    """

    columns: tuple[Hashable, ...]
    named: bool
    used: np.ndarray
    units: np.ndarray
    spreads: np.ndarray
    means: np.ndarray | None = None
    values: np.ndarray | None = None
    rows: Rows | None = None
    fills: bool = False
    scored: np.ndarray | None = None

    @property
    def scaled(self) -> bool:
        """Whether the variables were divided by their standard deviations."""
        return bool((self.spreads == 1).all())

    def project(self, values: np.ndarray, eigenvalues: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The coordinates of centred and divided rows, with any gaps estimated first."""
        if np.isnan(values).any():
            values = filled(values, axes * np.sqrt(eigenvalues[: axes.shape[1]]), self.ridge)
        return values @ axes

    @cached_property
    def ridge(self) -> float:
        """About how far the gaps have moved the eigenvalues of the correlations.

        With a share s of gaps in n rows, each correlation is off that of the complete table by
        about √(s / n), and a p x p matrix of such errors has eigenvalues √p times as large. Smaller
        eigenvalues are noise, and a regression that trusted them would give wild estimates.
        """
        assert self.values is not None
        assert self.rows is not None
        gaps_per_row = self.rows.weights @ np.isnan(self.values).sum(axis=1) / self.rows.count
        return max(float(np.sqrt(gaps_per_row / self.rows.count)), 1e-8)


def filled(values: np.ndarray, factor: np.ndarray, ridge: float) -> np.ndarray:
    """Centred rows, each gap replaced by its regression on the values that its row has.

    The covariance matrix is `factor @ factor.T`. Let P be the inverse of the correlations, with
    `ridge` added to their diagonal. The gaps g of a standardised row z are -inv(P[g, g]) P[g, o]
    z[o], where o are the others. So each pattern of gaps costs one system, as small as the pattern.
    """
    deviations = np.linalg.norm(factor, axis=1)
    divisors = np.where(deviations > 0, deviations, np.inf)
    unit = factor / divisors[:, None]
    precision = np.linalg.inv(unit @ unit.T + ridge * np.eye(len(unit)))
    result, gaps = np.nan_to_num(values), np.isnan(values)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(gaps.any(axis=1)).tolist():
        patterns.setdefault(gaps[row].tobytes(), []).append(row)
    for rows in patterns.values():
        absent = np.flatnonzero(gaps[rows[0]])
        pull = precision[absent] @ (result[rows] / divisors).T
        estimates = -np.linalg.solve(precision[np.ix_(absent, absent)], pull).T
        result[np.ix_(np.array(rows), absent)] = estimates * deviations[absent]
    return result
