"""What a search needs to know of a bound that it may take in place of leaps and bounds."""

from collections.abc import Callable
from typing import NamedTuple

from toolkit.kernels.space import Space
from toolkit.subsets.exact.jobs import Outcome, Slice


class Opening(NamedTuple):
    """What a bound spares a search that takes it from the start. By default, nothing."""

    stands_alone: bool = False  # the kernel of leaps and bounds is not needed
    starts_itself: bool = False  # its slices find their own first subsets
    # The work after which swap is due. If that is infinite, swap runs only when time is short.
    swap_after: float = 0.0


class Bound(NamedTuple):
    suits: Callable[[Slice], bool]  # whether it can take the slice
    would_pay: Callable[[Slice], bool]  # whether a search that is under way should turn to it
    compile_kernel: Callable[[Slice], None]
    run: Callable[[Slice, Callable[[Slice], Outcome]], Outcome]  # given leaps and bounds
    opening_forms: tuple[int, ...] = ()  # the forms of the loss whose searches it may open
    # For a slice of those that it suits: None unless the search should take it from the start.
    opening: Callable[[Slice], Opening | None] = lambda _: None
    rebuilding_work: Callable[[Space], float] | None = None  # None for that of leaps and bounds
