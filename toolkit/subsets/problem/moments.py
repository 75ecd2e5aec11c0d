"""The means and cross-products of a table: all that a least-squares fit needs of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

CONSTANT, LABELS, OMITTED = -1, -2, -3
"""In `Moments.slots`, a column with no vector: it does not vary, it holds class labels (or an
offset, or trials), or its vector was left out of a file."""


@dataclass(frozen=True, eq=False)
class Moments:
    """Column j is `means[j]` plus `lengths[j]` times the vector `vectors[slots[j]]`.

    The table's columns come first, and the targets follow. The cross-products of the vectors are
    the correlations. Of a covariance matrix only the deviations are known, which then stand as
    `lengths`.
    """

    names: tuple[Hashable, ...]
    width: int  # how many of them are the table's
    named: bool
    means: np.ndarray | None
    lengths: np.ndarray  # the roots of the weighted sums of squares about the means
    slots: np.ndarray
    vectors: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        """Their positions among `names`."""
        return np.arange(self.width, len(self.names))

    def vectors_of(self, columns: np.ndarray) -> np.ndarray:
        """A row for each of those columns, which is 0 if the column has no vector."""
        slots = self.slots[columns]
        return np.asarray(self.vectors[np.maximum(slots, 0)] * (slots >= 0)[:, None])

    def projected(self, columns: Sequence[int]) -> "Moments":
        """The same within the span of those columns and the targets.

        Cross-products with any of them are kept, so every fit on them is unchanged, while each
        vector now takes only as many numbers as there are such columns and targets.
        """
        spanning = self._slots_with_targets(columns)
        if not 0 < len(spanning) < self.vectors.shape[1]:
            return replace(self, vectors=np.ascontiguousarray(self.vectors))
        return replace(self, vectors=self.vectors @ np.linalg.qr(self.vectors[spanning].T)[0])

    def restricted(self, columns: Sequence[int]) -> "Moments":
        """The same with the vectors of those columns and the targets alone."""
        kept = self._slots_with_targets(columns)
        renumbered = np.full(len(self.vectors), OMITTED)
        renumbered[kept] = np.arange(len(kept))
        slots = np.where(self.slots < 0, self.slots, renumbered[np.maximum(self.slots, 0)])
        return replace(self, slots=slots, vectors=self.vectors[kept])

    def _slots_with_targets(self, columns: Sequence[int]) -> np.ndarray:
        slots = self.slots[[*columns, *self.targets]]
        return np.asarray(slots[slots >= 0])
