"""The target vectors Y of the supervised criteria: the effect matrix is H = XY'YX'."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from toolkit import inputs
from toolkit.inputs.matrix import read_symmetric
from toolkit.kernels.space import DEPENDENT
from toolkit.subsets.losses import factors
from toolkit.subsets.problem.sample import Sample


def from_target(sample: Sample, criterion: str) -> np.ndarray:
    """Orthonormal rows that span the targets, less any direction that no variable reaches.

    For `r2` they are the targets themselves at length 1, so that their R² count equally.
    """
    assert sample.target is not None
    if criterion in ("r2", "deviance"):
        if sample.target.classes:
            _need_one_column(sample, criterion)
        return sample.responses
    _warn_of_class_codes(sample.target.values)
    _, lengths, basis = np.linalg.svd(sample.responses, full_matrices=False)
    basis = basis[lengths**2 > DEPENDENT]
    turn, reach, _ = np.linalg.svd(basis @ sample.variables.T, full_matrices=False)
    return turn[:, : max(np.count_nonzero(reach > 1e-12), 1)].T @ basis


def from_effect(sample: Sample, effect: Any, rank: Any, criterion: str) -> tuple[np.ndarray, int]:
    """The rows Y for a given H, and its rank. Those of `wald` are as long as they come."""
    roots, rank = _effect_roots(sample, effect, rank)
    if criterion == "r2" and len(roots) > 1:
        raise ValueError(f"r2 needs an effect of rank 1, not {rank}. Use criterion='pillai'.")
    solved = scipy.linalg.lstsq(sample.variables, roots.T, cond=1e-15, lapack_driver="gelsy")[0]
    if np.abs(sample.variables @ solved - roots.T).max() > 1e-5 * np.abs(roots).max():
        raise ValueError(
            "effect does not fit cov: it varies in a direction in which cov is singular. Compute "
            "both from the same rows, or pass data with target=."
        )
    if criterion == "wald":
        return solved.T, rank
    basis, correlations, _ = np.linalg.svd(solved, full_matrices=False)
    if correlations[0] > 1.001:
        raise ValueError(
            f"effect exceeds cov: it explains {correlations[0] ** 2:.4g} times the total in one "
            "direction. cov is the total matrix T and effect is H, both with the same divisor."
        )
    correlations = np.minimum(correlations, 1)
    # New coordinates hold what no variable explains, which brings each row to length 1.
    return np.hstack([(basis * correlations).T, np.diag(np.sqrt(1 - correlations**2))]), rank


def wald_model(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Fit the full model, linear or (for two classes) logistic, and weigh the rows as it does.

    The variables' cross-products then are the Fisher information T, with the intercept profiled
    out, and the target is the fitted linear predictor, so that H = T b b' T.
    """
    assert sample.target is not None
    assert sample.rows is not None
    _need_one_column(sample, "wald")
    y = sample.target.values[:, (np.ptp(sample.target.values, axis=0) > 0).argmax()]
    if len(np.unique(y)) == 2:
        return _logistic_model(sample, y == y.max())
    slopes, _, rank, _ = np.linalg.lstsq(sample.variables.T, sample.responses[0], DEPENDENT**0.5)
    fitted = slopes @ sample.variables
    left = np.square(sample.responses[0] - fitted).sum()
    if left <= DEPENDENT:
        raise ValueError("wald needs an error variance, but the full model fits exactly. Use r2.")
    return sample, fitted[None] * np.sqrt((sample.rows - rank - sample.intercept) / left)


def _logistic_model(sample: Sample, y: np.ndarray) -> tuple[Sample, np.ndarray]:
    weights = sample.weights
    rows = inputs.Rows(np.arange(len(y)), np.ones(len(y)), len(y))
    columns = design = inputs.standardise(sample.x, rows, sample.intercept).unit
    if sample.intercept:
        design = np.column_stack([np.full(len(y), len(y) ** -0.5), columns])
    log_odds = np.zeros(len(y))
    for _ in range(40):  # Newton's method, which diverges only if the classes are separated
        # With p the fitted probabilities, these are the roots of w p (1 - p), and y - p.
        roots = np.sqrt(weights) * 0.5 / np.cosh(np.clip(log_odds, -200, 200) / 2)
        residuals = y - 0.5 - 0.5 * np.tanh(log_odds / 2)
        working = weights * residuals / roots
        step = design @ np.linalg.lstsq(design * roots[:, None], working, 1e-11)[0]
        log_odds += step
        if np.abs(step).max() < 1e-8 and np.abs(residuals).max() > 1e-6:
            both = np.column_stack([columns, log_odds])
            if sample.intercept:
                both -= np.average(both, axis=0, weights=roots**2)
            both *= roots[:, None]
            vectors = factors.compress(both).T
            variables = vectors[:-1] / np.linalg.norm(vectors[:-1], axis=1, keepdims=True)
            return replace(sample, variables=variables), vectors[-1:]
    raise ValueError(
        "wald needs a logistic fit of target, and there is none, since the variables separate "
        "the classes. Use criterion='wilks'."
    )


def _effect_roots(sample: Sample, effect: Any, rank: Any) -> tuple[np.ndarray, int]:
    """Rows whose cross-products are H on the correlation scale, and the rank to report."""
    table, columns = read_symmetric(effect, "effect"), sample.table.columns
    by_name = table.named and sample.table.named
    if len(table.columns) != len(columns) or (by_name and set(table.columns) != set(columns)):
        raise ValueError(
            f"effect must have the {len(columns)} columns of cov, but has "
            f"{len(table.columns)}: {inputs.listing(table.columns)}."
        )
    order = [table.columns.index(columns[j]) if by_name else j for j in sample.kept.tolist()]
    given = table.values[np.ix_(order, order)]
    sample.sources.append(given)
    values, vectors = np.linalg.eigh(given / sample.deviations / sample.deviations[:, None])
    if values[-1] <= 0:
        raise ValueError("effect has no positive eigenvalue, so there is nothing to explain.")
    found = int(np.count_nonzero(values > 1e-11 * values[-1]))
    slack = 1e-9 if rank is None else 0.02  # a stated rank marks the rest as rounding
    rank = found if rank is None else inputs.whole(rank, "effect_rank", 1, len(columns))
    count = min(found, rank)
    rest = np.abs(values[:-count]).max(initial=0) / values[-1]
    if rest > slack:
        raise ValueError(
            f"effect is not a positive semidefinite matrix of rank {rank}: another eigenvalue is "
            f"{rest:.2g} times the largest in size. Give its true rank as effect_rank=, which "
            "also lets a rounded matrix pass."
        )
    return (vectors[:, -count:] * np.sqrt(values[-count:])).T, rank


def _need_one_column(sample: Sample, criterion: str) -> None:
    if len(sample.responses) > 1:
        raise ValueError(
            f"{criterion} needs one numeric target or two classes, but target has more. Use "
            "criterion='pillai', 'wilks', 'hotelling' or 'roy'."
        )


def _warn_of_class_codes(target: np.ndarray) -> None:
    levels = np.unique(target)
    counting = (levels == levels.round()).all() and 2 < len(levels) <= min(len(target) / 5, 20)
    if target.shape[1] == 1 and counting:
        inputs.warn(
            f"target holds {len(levels)} different whole numbers, and is taken as a quantity. If "
            "they are class labels, pass them as text: target.astype(str)."
        )
