"""What to assume of models that seldom or never give an output in the same row.

A fill is a function of the outputs that its row has. So filled columns differ far less than the
models do, and least squares would read the small differences that remain with huge weights. A pair
that meets in too few rows is therefore made up to `ENOUGH_MEETINGS` with imaginary rows, in which
the two differ as models do and y takes no notice. That pulls their weights together.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from toolkit.blending.counts import as_counts

ENOUGH_MEETINGS = 20  # rows; an unpenalised weight then adds about 5% to the squared error
# The rows from which levels and scales can be compared: so many, or that share of a short table.
LINKING_ROWS = 10
LINKING_SHARE = 0.25
LEAST_ERROR_SHARE = 1e-6  # of a model's variance, so that models without error are tied too


def shortfalls(outputs: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Models × models: the weight of the imaginary rows of each pair. None if no pair has any."""
    counts = as_counts(weights)
    present = ~np.isnan(outputs)
    together = (present.T * counts) @ present
    apart = counts.sum() - together
    lacking = np.minimum(ENOUGH_MEETINGS - together, apart).round(9).clip(0)
    np.fill_diagonal(lacking, 0)
    return lacking * (weights.sum() / counts.sum()) if lacking.any() else None


def tying_rows(shares: np.ndarray, lengths: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Imaginary outputs Z, for which y is 0, so that least squares gains the penalty ‖Z w‖².

    That is Σ over pairs of share · (eⱼ + eₗ) / 2p · (uⱼ − uₗ)². Here uⱼ = lengthⱼ wⱼ is a weight
    that ignores its model's units, and eⱼ = 1 − correlationⱼ² is the share of that model's variance
    which y does not account for. `shares` are the shortfalls over the weight of the real rows.
    """
    errors = np.maximum(1 - correlations**2, LEAST_ERROR_SHARE)
    ties = shares * np.add.outer(errors, errors) / (2 * len(errors))
    values, vectors = np.linalg.eigh(np.diag(ties.sum(axis=1)) - ties)
    return np.sqrt(values.clip(0))[:, None] * vectors.T * lengths


def tying_chances(lacking: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Imaginary rows for a mixture: each model's probability of the true class, and their weights.

    A model is as far above the others in one row as it is below them in another. The two rows add
    about (wⱼ − 1/p)² / 4 to the log loss.
    """
    departures = (np.eye(len(lacking)) - 1 / len(lacking)) / 2
    return (1 + np.vstack([departures, -departures])) / 2, np.tile(lacking.mean(axis=1), 2)


def with_groups_linked(outputs: np.ndarray) -> np.ndarray:
    """The outputs, with a row's mean in the columns of each group of models that the row lacks.

    Too few rows link one group to another to show how their levels and scales compare. But they
    forecast the same thing, so they are taken to agree.
    """
    present = ~np.isnan(outputs)
    together = present.T.astype(float) @ present
    enough = min(LINKING_ROWS, LINKING_SHARE * len(outputs))
    # Models that often meet form teams. In a large, thin panel no pair does, so a team is also
    # linked to those that it ever meets, if each of the two often meets some outsider.
    _, teams = connected_components(together >= enough, directed=False)
    has_team = _has_member(present, teams)
    sociable = (has_team[has_team.sum(axis=1) > 1].sum(axis=0) >= enough)[teams]
    linked = (together >= enough) | ((together > 0) & np.outer(sociable, sociable))
    n_groups, groups = connected_components(linked, directed=False)
    if n_groups == 1:
        return outputs
    means = np.nanmean(outputs, axis=1, keepdims=True)
    return np.where(_has_member(present, groups)[:, groups], outputs, means)


def _has_member(present: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rows × groups: whether any model of that group has an output there."""
    return present @ np.eye(groups.max() + 1)[groups] > 0
