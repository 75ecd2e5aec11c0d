"""Linear blends of models: PCR*, its rivals, and the evidence for choosing among them."""

from toolkit.blending.fitting import blend
from toolkit.blending.result import Blend

__all__ = ["Blend", "blend"]
