"""The numbers that steer a search. No proven answer depends on them, only the time that it takes.

*Work* is in rough nanoseconds. It is counted and not timed, so that a search on one worker repeats
itself unless its time runs short. Tests and benchmarks pass other numbers in through `tuned`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Tuning:
    # Batched NumPy takes a search of up to this much work: always, never, or for None unless its
    # kernel is loaded.
    batched: bool | None = None
    batched_work: float = 8e8
    # After so much work of one kind a kernel is loaded from the cache, or else compiled.
    work_before_loading: float = 3e8
    work_before_compiling: float = 1e10

    # The work of a slice: the first, in the calling thread; then a long and a short one.
    first_slice: float = 3e6
    thread_slices: tuple[float, float] = (6e7, 5e6)
    remote_slices: tuple[float, float] = (4e8, 2e7)
    # The states of a slice may always take the first number of bytes, and never over the second.
    level_bytes: tuple[int, int] = (2**28, 2**31)

    # The bounds that a search may choose from, and one that gets every node which it can take.
    bounds: tuple[str, ...] = ("spectral", "perspective", "entropy")
    forced_bound: str | None = None
    lockstep_subsets: float = 5e4  # the lockstep takes this many for the cost of a spectral fork
    deviance_subsets: float = 300  # under the perspective bound, a node of so many is for leaps
    leaps_turn: float = 4e6  # the work of leaps and bounds on a node that may soon suit that bound
    entropy_only: str | None = None  # "keep", "drop" or "linx": the one bound of a search for det
    hadamard_work: float = 1e7  # the most that a node may be expected to take without a split

    # Whether an exact search takes good subsets from a descent and from method="swap".
    seeded: bool = True
    swap_first_above: float = 1e11  # with so many open subsets, swap's first descents come first
    grace: float = 0.3  # seconds for which either may run past the limit or Ctrl-C

    # Exchangeable variables are looked for above so many subsets, and used if the mean size of an
    # orbit repays the cost of obeying constraints.
    symmetry_above: float = 20_000
    least_orbit: float = 8

    # What a heuristic spends on one size: work, and the steps of a search on terms.
    heuristic_work: float = 4e9
    heuristic_steps: int = 2_000

    # A second Ctrl-C within so many seconds belongs to the first, even if the search has ended.
    double_press: float = 0.15
    # A Ctrl-C so many seconds after the first is raised, so that no call is beyond stopping.
    insisting_after: float = 5.0

    # Seconds that are kept back from the time limit for each subset: to report it, and to save it.
    reporting: float = 5e-6
    saving: float = 3e-5

    # A card's slice lasts a quarter of the time so far, but within these seconds.
    card_slices: tuple[float, float] = (0.25, 2.0)
    card_last_call: float = 0.2  # seconds that it gets to hand back its work at a stop
    card_takes_over: float = 1e9  # the subsets of a node that a free card takes from the cores
    card_pause: float = 0.05  # the seconds before it does so again, which double each time
    # A launch is short enough for Ctrl-C, and for the watchdog of a card with a screen.
    card_launch: float = 0.025  # seconds
    card_first_nodes: int = 64  # the budget of one block in a slice's first launch
    card_patience: int = 2000  # the stops in vain after which the card may give up


DEFAULT = Tuning()

_CURRENT = ContextVar("tuning", default=DEFAULT)


def current() -> Tuning:
    """A call reads this once, and hands it to its state and its workers."""
    return _CURRENT.get()


@contextmanager
def tuned(**changes: Any) -> Iterator[Tuning]:
    """Searches that start inside the block, in this thread, take those changes."""
    token = _CURRENT.set(replace(current(), **changes))
    try:
        yield current()
    finally:
        _CURRENT.reset(token)
