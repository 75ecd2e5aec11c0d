"""The data of a maximum-likelihood fit."""

from typing import NamedTuple

import numpy as np


class ModelData(NamedTuple):
    """The rows of a logistic or a Poisson regression, which no smaller set of vectors replaces."""

    columns: np.ndarray  # (p + 1) x n, padded: the variables at mean square 1, and then ones
    y: np.ndarray  # a count, or a share of successes
    log_y: np.ndarray  # the log of y, or of its odds; 0 where that is infinite
    weights: np.ndarray  # times the trials
    total_weight: float
    poisson: bool
    intercept: int  # 1 or 0
    null_predictor: float  # the intercept of the model without variables
    null_deviance: float
    offset: np.ndarray  # n, padded: added to the linear predictor
    shrinkage: float  # times the squared slopes, this is added to the deviance
    remoteness: np.ndarray  # p + 1: above 1 where a few cells dwarf the rest; see losses/columns.py
