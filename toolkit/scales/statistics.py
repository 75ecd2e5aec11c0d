"""What is reported of a sum of items, all from the covariance matrix C of the keyed items.

A form is a mask x of the items that it keeps.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from toolkit.inputs import DEPENDENT

_LEAST_UNIQUENESS = 0.005  # as in R's factanal


class Moments(NamedTuple):
    """Of the sums of several forms of one size, with an entry of each array for each form."""

    with_full: np.ndarray  # the covariance with the full scale's sum: x'C1
    variance: np.ndarray  # x'Cx
    item_variances: np.ndarray  # the sum of those of the form's items
    full_variance: float  # 1'C1
    size: int

    @classmethod
    def of(cls, covariances: np.ndarray, forms: np.ndarray) -> "Moments":
        """Those of the rows of `forms`."""
        x = forms.astype(float)
        return cls(
            x @ covariances.sum(axis=1),
            np.einsum("ij,ij->i", x @ covariances, x),
            x @ covariances.diagonal(),
            float(covariances.sum()),
            int(forms[0].sum()),
        )

    @property
    def r(self) -> np.ndarray:
        """The correlation with the full scale. A constant sum has none, which counts as 0."""
        deviations = np.sqrt(np.maximum(self.variance, 0)) * np.sqrt(max(self.full_variance, 0))
        varies = self._varies & (deviations > 0)
        return np.clip(self.with_full / np.where(varies, deviations, np.inf), -1, 1)

    @property
    def alpha(self) -> np.ndarray:
        """Cronbach's α: NaN for a single item, and hugely negative for a constant sum."""
        if self.size == 1:
            return np.full(self.variance.shape, np.nan)
        ratio = self.item_variances / np.where(self._varies, self.variance, 1)
        return self.size / (self.size - 1) * (1 - np.where(self._varies, ratio, 1 / DEPENDENT))

    @property
    def r_corrected(self) -> np.ndarray:
        """Levy's r: without the form's own error variance, (1 - α) x'Cx, which both sums hold."""
        return self.r - (1 - self.alpha) * np.sqrt(np.abs(self.variance) / self.full_variance)

    @property
    def _varies(self) -> np.ndarray:
        return self.variance > DEPENDENT * self.item_variances


def omega(covariances: np.ndarray) -> float:
    """McDonald's ω of the sum of these items: (Σλ)² / ((Σλ)² + Σψ), under one factor.

    The loadings λ and the unique variances ψ are fitted by maximum likelihood. Two items do not
    determine them, and are given equal loadings, for which ω is α.
    """
    count = len(covariances)
    if count < 3:
        return float(Moments.of(covariances, np.ones((1, count), dtype=bool)).alpha[0])
    deviations = np.sqrt(covariances.diagonal())
    correlations = covariances / deviations / deviations[:, None]

    def factor(unique: np.ndarray) -> tuple[float, np.ndarray]:
        """The leading eigenvalue of Ψ^-½ R Ψ^-½, and the best loadings for that Ψ."""
        roots = np.sqrt(unique)
        values, vectors = np.linalg.eigh(correlations / roots / roots[:, None])
        leading = max(values[-1], 1)
        return leading, roots * vectors[:, -1] * np.sqrt(leading - 1)

    def discrepancy(logs: np.ndarray) -> tuple[float, np.ndarray]:
        """ln |Σ| + tr(R / Σ), and its gradient in ln ψ."""
        unique = np.exp(logs)
        leading, loadings = factor(unique)
        value = logs.sum() + (1 / unique).sum() + np.log(leading) - leading + 1
        return value, (loadings**2 + unique - 1) / unique

    bounds = [(np.log(_LEAST_UNIQUENESS), 0)] * count
    fit = minimize(discrepancy, np.full(count, np.log(0.5)), jac=True, bounds=bounds, tol=1e-12)
    unique = np.exp(fit.x)
    common = (factor(unique)[1] @ deviations) ** 2
    return float(common / (common + unique @ deviations**2))


def rest_correlations(covariances: np.ndarray) -> np.ndarray:
    """Each item's correlation with the sum of the others; 0 if that is constant."""
    variances = covariances.diagonal()
    with_rest = covariances.sum(axis=1) - variances
    of_rest = covariances.sum() - variances - 2 * with_rest
    of_rest[of_rest <= DEPENDENT * variances.sum()] = np.inf
    return with_rest / np.sqrt(variances) / np.sqrt(of_rest)
