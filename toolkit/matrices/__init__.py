"""The matrix operations behind the search, in a form for teaching and for stepwise use."""

from toolkit.matrices.correlations import gcd, r1, rv
from toolkit.matrices.regressions import AllRegressions, all_regressions
from toolkit.matrices.state import SubsetState
from toolkit.matrices.sweeping import sweep, unsweep

__all__ = [
    "AllRegressions",
    "SubsetState",
    "all_regressions",
    "gcd",
    "r1",
    "rv",
    "sweep",
    "unsweep",
]
