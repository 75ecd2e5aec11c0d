"""Principal components, and the rules for how many of them to keep."""

from toolkit.components.analysis import pca
from toolkit.components.parallel import ParallelAnalysis
from toolkit.components.result import PCA
from toolkit.components.rotation import RotatedPCA
from toolkit.components.rules import RULES, n_components, sphericity_tests

__all__ = [
    "PCA",
    "RULES",
    "ParallelAnalysis",
    "RotatedPCA",
    "n_components",
    "pca",
    "sphericity_tests",
]
