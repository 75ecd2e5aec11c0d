"""A multivariate normal model of the outputs, fitted by EM to a table with gaps.

A gap is filled by its conditional mean: the regression of that model's output on the outputs that
the row has. The target plays no part, so new rows are filled just as the training rows are.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from toolkit.blending.counts import as_counts
from toolkit.blending.gaps.overlap import with_groups_linked
from toolkit.kernels.blending import solve_blocks

MAX_MODELS = 2_000
FEWEST_ROWS = 10  # in which a model needs an output to be estimated

# The covariance is shrunk toward its one-factor fit, as if that had come from this many more rows.
# That settles the pairs of models that seldom or never meet.
PRIOR_ROWS = 5
VARIANCE_FLOOR = 1e-10  # added to each standardised variance, so that copies can be inverted
TOLERANCE = 0.003  # EM stops when the fills move by less than this share of their standard error
MOST_STEPS = 200
START_STEPS = 25


@dataclass(frozen=True, eq=False)
class GapModel:
    """For the models at the positions `estimated`, the covariance of (output − mean) / scale."""

    estimated: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, outputs: np.ndarray, weights: np.ndarray) -> "GapModel":
        """From layers × rows × models, with NaN for the gaps. The layers share one model."""
        estimated = estimable(outputs[0])
        values = np.concatenate(outputs[:, :, estimated])
        weights = np.tile(as_counts(weights), len(outputs))
        informative = ~np.isnan(values).all(axis=1)
        values = with_groups_linked(values[informative])
        weights = weights[informative]
        gaps = np.isnan(values)
        z, centre, scale = _standardise(values, gaps, weights)
        mean, covariance = _expectation_maximisation(z, gaps, weights)
        return cls(estimated, centre + scale * mean, scale, covariance)

    def fill(self, outputs: np.ndarray) -> np.ndarray:
        """The `estimated` columns of a table of all the models, without gaps.

        A row that has only other models' outputs gets their plain mean in every column.
        """
        values = outputs[:, self.estimated]
        gaps = np.isnan(values)
        rows = np.flatnonzero(gaps.any(axis=1))
        deviations = (values[rows] - self.mean) / self.scale
        expected, _ = _conditional(deviations, gaps[rows], self.covariance, np.ones(len(rows)))
        values[rows] = np.where(gaps[rows], self.mean + self.scale * expected, values[rows])
        unknown = gaps.all(axis=1) & ~np.isnan(outputs).all(axis=1)
        values[unknown] = np.nanmean(outputs[unknown], axis=1, keepdims=True)
        return values


def estimable(outputs: np.ndarray) -> np.ndarray:
    """The positions of the models with enough rows. The fullest model always counts."""
    counts = np.count_nonzero(~np.isnan(outputs), axis=0)
    return np.flatnonzero(counts >= min(fewest_outputs(len(outputs)), counts.max()))


def fewest_outputs(n_rows: int) -> float:
    """How many outputs a model needs, in a table of that many rows."""
    return min(FEWEST_ROWS, n_rows / 2)


def _standardise(
    values: np.ndarray, gaps: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns of mean 0 and variance 1 where present, and 0 elsewhere; their means and scales."""
    first = values[gaps.argmin(axis=0), np.arange(values.shape[1])]
    z = np.where(gaps, 0.0, values - first)  # so that a constant becomes exactly zero
    totals = weights @ ~gaps
    shift = weights @ z / totals
    z = np.where(gaps, 0.0, z - shift)
    scale = np.sqrt(weights @ z**2 / totals)
    scale[scale == 0] = scale.max() or 1.0
    return z / scale, first + shift, scale


def _expectation_maximisation(
    z: np.ndarray, gaps: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the shrunken covariance (Dempster, Laird and Rubin's algorithm)."""
    total, roots, previous = weights.sum(), np.sqrt(weights)[:, None], z
    mean, covariance = _starting_values(z, gaps, weights)
    for _ in range(MOST_STEPS):
        deviations, uncertainty = _conditional(z - mean, gaps, covariance, weights)
        filled = deviations + mean
        mean = weights @ filled / total
        centred = roots * (filled - mean)
        sample = (centred.T @ centred + uncertainty) / total
        sample = (sample + sample.T) / 2
        covariance = sample + PRIOR_ROWS / (total + PRIOR_ROWS) * (_one_factor(sample) - sample)
        covariance[np.diag_indices_from(covariance)] += VARIANCE_FLOOR
        moved = np.square(roots * (filled - previous)).sum()
        if not gaps.any() or moved <= TOLERANCE**2 * uncertainty.trace():
            break
        previous = filled
    return mean, covariance


def _starting_values(
    z: np.ndarray, gaps: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """z ≈ mean + loading × factor, by alternating least squares on the cells that are present.

    From the observed moments, EM would need hundreds of steps to find the level of a forecaster
    who joined a trending series late.
    """
    present = 1.0 - gaps
    totals = weights @ present
    mean, loading, noise = np.zeros(z.shape[1]), np.ones(z.shape[1]), np.ones(z.shape[1])
    for _ in range(START_STEPS):
        variances = loading**2 + noise  # over all rows; dividing by them gives each model one vote
        votes = loading / variances
        factor = z @ votes - present @ (mean * votes)
        factor /= present @ (loading * votes) + np.mean(noise / variances)
        factor -= np.average(factor, weights=weights)
        factor /= np.sqrt(np.average(factor**2, weights=weights)) or 1.0
        level, square = np.array([weights * factor, weights * factor**2]) @ present / totals
        cross = (weights * factor) @ z / totals
        loading = cross / (np.maximum(square - level**2, 0) + VARIANCE_FLOOR)
        mean, noise = -loading * level, np.maximum(1 - loading * cross, VARIANCE_FLOOR)
    varying, variances = z.any(axis=0), loading**2 + noise
    # A factor can follow one model exactly, which EM would be slow to undo: pool the noise.
    pooled = (noise + variances * np.mean(varying * noise / variances)) / 2
    return mean, np.outer(loading, loading) + np.diag(varying * pooled + VARIANCE_FLOOR)


def _one_factor(covariance: np.ndarray) -> np.ndarray:
    """The same variances, with the correlations of Tipping and Bishop's one-component fit."""
    p, deviations = len(covariance), np.sqrt(covariance.diagonal() + VARIANCE_FLOOR)
    correlations = covariance / np.outer(deviations, deviations)
    values, vectors = eigh(correlations, check_finite=False)
    noise = values[:-1].sum() / max(p - 1, 1)
    loading = deviations * vectors[:, -1] * np.sqrt(max(values[-1] - noise, 0))
    target = np.outer(loading, loading)
    np.fill_diagonal(target, covariance.diagonal())
    return target


def _conditional(
    deviations: np.ndarray, gaps: np.ndarray, covariance: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of mean zero with their gaps filled, and the weighted sum of the fills' covariances.

    For a row x with the missing cells m and the observed cells o, and with P = Σ⁻¹,

        mean = Σ_mo Σ_oo⁻¹ x_o = −P_mm⁻¹ P_mo x_o,   covariance = Σ_mm − Σ_mo Σ_oo⁻¹ Σ_om = P_mm⁻¹.

    Each row takes the form that inverts the smaller block.
    """
    x = np.where(gaps, 0.0, deviations)
    missing, uncertainty = np.count_nonzero(gaps, axis=1), np.zeros(covariance.shape)
    if len(rows := np.flatnonzero((missing > 0) & (2 * missing <= len(covariance)))):
        precision = np.linalg.inv(covariance)
        solved = x[rows] @ precision
        solve_blocks(
            precision, np.ascontiguousarray(gaps[rows]), weights[rows], solved, uncertainty
        )
        x[rows] -= solved
    if len(rows := np.flatnonzero(2 * missing > len(covariance))):
        solved, inverses = np.ascontiguousarray(x[rows]), np.zeros(covariance.shape)
        solve_blocks(covariance, np.ascontiguousarray(~gaps[rows]), weights[rows], solved, inverses)
        x[rows] = np.where(gaps[rows], solved @ covariance, x[rows])
        uncertainty += weights[rows].sum() * covariance - covariance @ inverses @ covariance
    return x, uncertainty
