"""The data of a maximum-likelihood fit."""

from typing import NamedTuple

import numpy as np


class ModelData(NamedTuple):
    """The rows of a logistic or a Poisson regression, which no smaller set of vectors replaces."""

    columns: np.ndarray  # (p + 1) x n, padded: the variables at mean square 1, and then ones
    y: np.ndarray
    log_y: np.ndarray  # 0 where y is
    weights: np.ndarray
    total_weight: float
    poisson: bool
    intercept: int  # 1 or 0
    null_predictor: float  # the linear predictor of the model without variables
    null_deviance: float
