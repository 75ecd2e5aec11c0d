"""Choosing well: would other rows choose the same subset, and would it serve them?"""

from toolkit.subsets.validation.held_out import HeldOut, held_out_values
from toolkit.subsets.validation.stability import Stability, subset_stability

__all__ = ["HeldOut", "Stability", "held_out_values", "subset_stability"]
