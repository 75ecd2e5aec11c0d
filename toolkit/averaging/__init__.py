"""Bayesian model averaging: every allowed regression, weighted by its prior and its BIC or AIC."""

from toolkit.averaging.api import average_models
from toolkit.averaging.result import ModelAverage

__all__ = ["ModelAverage", "average_models"]
