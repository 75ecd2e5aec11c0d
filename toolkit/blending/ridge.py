"""Ridge regression toward equal weights: a soft stopping rule in the basis of PCR."""

import numpy as np

from toolkit.blending.path import Path
from toolkit.blending.validation import Summary


def penalties(total: Summary) -> np.ndarray:
    """Four a decade, from one that leaves the plain mean to one that leaves least squares."""
    return (total.squares[:-1].sum() or 1.0) * 10.0 ** np.arange(2, -14.1, -0.25)


def ridge_path(part: Summary, penalties: np.ndarray) -> Path:
    """Minimise Σ w (y − blend)² + penalty · ‖weights − 1/p‖², for each penalty.

    Each component moves the share s / (s + penalty) of the way from its slope under equal weights
    to its least-squares slope, where s is its sum of squares.
    """
    squares, loadings, slopes = part.spectrum
    shares = squares[:, None] / (squares[:, None] + penalties)
    moves = shares * (slopes - loadings.mean(axis=0))[:, None]
    return Path.through(part.mean, penalties, loadings @ moves + 1 / len(loadings))
