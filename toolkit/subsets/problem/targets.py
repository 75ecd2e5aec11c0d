"""The target vectors of the criteria. Those of a supervised one come from effects.py."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit import inputs
from toolkit.subsets.losses import factors

EQUAL_LENGTHS = 1e-10  # principal components within this share of each other have no fixed order
LEAST_VARIANCE = 1e-300  # as a share of the largest, so that it has a logarithm and an inverse


@dataclass(eq=False)
class Sources:
    """What targets are made from."""

    variables: np.ndarray  # rows of length 1
    deviations: np.ndarray  # all 1 if the columns are scaled
    effect: np.ndarray

    @cached_property
    def variances(self) -> np.ndarray:
        """As shares of the largest."""
        return np.maximum((self.deviations / self.deviations.max()) ** 2, LEAST_VARIANCE)

    @cached_property
    def table(self) -> np.ndarray:
        """Rows with the cross-products Y'Y of the variables at their own lengths."""
        return factors.compress(self.variables * np.sqrt(self.variances)[:, None])

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The lengths and directions of the principal components."""
        _, lengths, directions = np.linalg.svd(self.table, full_matrices=False)
        count = factors.rank(self.variables)
        return lengths[:count], directions[:count]


Components = tuple[int, ...]  # positions; empty for a criterion that takes none


def nothing(given: Sources, components: Components) -> np.ndarray:
    return np.empty((0, 0))


def table(given: Sources, components: Components) -> np.ndarray:
    return given.table


def effect(given: Sources, components: Components) -> np.ndarray:
    return given.effect


def principal_axes(given: Sources, components: Components) -> np.ndarray:
    lengths, directions = given.axes
    if max(components) >= len(lengths):
        raise ValueError(
            f"components reaches position {max(components)}, but the rank is {len(lengths)}, "
            f"so positions run 0 to {len(lengths) - 1}."
        )
    apart = lengths[1:] <= lengths[:-1] * (1 - EQUAL_LENGTHS)
    for tied in [] if apart.all() else np.split(np.arange(len(lengths)), np.flatnonzero(apart) + 1):
        if split := [j for j in tied[:-1] if (j in components) != (j + 1 in components)]:
            inputs.warn(
                f"Components {split[0]} and {split[0] + 1} have equal variance, so gcd depends on "
                "an arbitrary choice between them. Set components= to take both or neither."
            )
            directions = directions.copy()
            directions[tied] = factors.earliest_basis(directions[tied], given.variables)
    return directions[list(components)]


def duals(given: Sources, components: Components) -> np.ndarray:
    """For each variable, the direction of what the others leave unexplained."""
    if (rank := factors.rank(given.variables)) < len(given.variables):
        raise ValueError(
            f"cancor needs independent columns, but the {len(given.variables)} have rank {rank}. "
            "toolkit.drop_redundant removes the dependent ones."
        )
    rows = np.linalg.inv(given.variables).T
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
