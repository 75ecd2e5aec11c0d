"""Linear blends of models: PCR*, its rivals, and the evidence for choosing among them."""

from toolkit.blending.batches import blend_batches
from toolkit.blending.comparison import compare_blends
from toolkit.blending.fitting import blend
from toolkit.blending.result import Blend

__all__ = ["Blend", "blend", "blend_batches", "compare_blends"]
