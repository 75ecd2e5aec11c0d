"""A charge for each width, which lets a good model of one width prune all the others.

Least squares is scored by n ln L plus the charge, where L is the loss. So its charges are divided
by n, and are added to the logarithm of the loss. Those of a deviance are divided by the null
deviance, and are added to the loss itself.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.incumbents import Incumbents, limit, offer
from toolkit.kernels.runtime.jit import routine

ANY_LOSS = 2.0
"""No model loses more than the empty one, which loses 1. So every model beats this."""


class Penalty(NamedTuple):
    charges: np.ndarray  # by width
    logarithmic: bool
    floor: float  # a smaller loss is an exact fit, and counts as this


NO_PENALTY = Penalty(np.zeros(1), False, -1.0)
"""Each width competes only with itself. No real penalty has a negative floor."""


@routine
def equivalent(penalty: Penalty, loss: float, power: float, width: int, other: int) -> float:
    """A loss that a model of the `other` width must not exceed, if it is to beat this one.

    It is negative if none can. A wider model does not beat an exact fit unless it is charged less.
    """
    saving = penalty.charges[width] - penalty.charges[other]
    if other > width and loss <= penalty.floor and saving <= 0.0:
        return -1.0
    above = limit(loss, power)
    same = above * np.exp(min(saving, 700.0)) if penalty.logarithmic else above + saving
    return min(same, ANY_LOSS) if same >= penalty.floor else -1.0


@routine
def enter(
    incumbents: Incumbents, penalty: Penalty, width: int, loss: float, subset: np.ndarray
) -> None:
    """Offer a subset at its own width, and lower the others' limits to match its last place."""
    limits = incumbents.limits
    loss = max(loss, penalty.floor)
    if not loss <= limits[width]:
        return
    offer(incumbents, width, loss, subset)
    last = incumbents.losses[width - incumbents.first, 0]
    for other in range(len(limits) if penalty.floor >= 0.0 and last < ANY_LOSS else 0):
        same = equivalent(penalty, last, incumbents.power, width, other)
        limits[other] = -1.0 if same < 0.0 else min(limits[other], limit(same, incumbents.power))
