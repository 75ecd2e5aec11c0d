"""Blends of regressors and of classifiers, and the evidence for choosing among the methods."""

from toolkit.blending.comparison import compare_blends
from toolkit.blending.fitting import blend
from toolkit.blending.probabilities.fitting import blend_probabilities
from toolkit.blending.probabilities.result import ProbabilityBlend
from toolkit.blending.result import Blend
from toolkit.blending.rolling.fitting import rolling_blend
from toolkit.blending.rolling.result import RollingBlend
from toolkit.blending.streaming.batches import blend_batches

__all__ = [
    "Blend",
    "ProbabilityBlend",
    "RollingBlend",
    "blend",
    "blend_batches",
    "blend_probabilities",
    "compare_blends",
    "rolling_blend",
]
