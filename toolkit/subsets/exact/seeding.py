"""When an exact search takes the subsets of method="swap" as its best so far.

A good subset prunes more, and a stopped search should be no worse than the heuristic. But swap has
a cost, and a kernel to compile, so a short search does without. Work is in rough nanoseconds. It is
counted and not timed, so that a search on one worker repeats itself unless its time runs short.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter

import numpy as np

from toolkit.subsets.clock import Clock
from toolkit.subsets.exact import slices
from toolkit.subsets.exact.slices import Entry
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node

HUGE = 1e11
"""With this many open subsets, swap's first few descents come before the bulk of the work."""

LEAST_WORK, WORK_RATIO = 5e8, 10
"""All of swap runs once the search has done this much work, and this many times that of swap."""

TIME_SHARE = 0.25
"""Or once the search has had this share of its time, in which it proves the small sizes."""

GRACE = 0.3
"""Seconds for which swap may run past the limit or Ctrl-C, if that is likely to see it through."""

MOST_KEPT = 32
"""Seeds for each size. Swap does not search any harder for a larger `top`."""


@dataclass
class Seeding:
    """Ask `if_due` between slices, and `at_stop` if the search ends unfinished."""

    state: SearchState
    clock: Clock
    seed: int
    workers: int
    resumed: bool  # then swap has probably run before, and gets at most half of the time
    _begun: bool = False
    _done: bool = False
    _latest: float = math.inf  # by the clock

    def if_due(self, work: float, meanwhile: Callable[[], None]) -> None:
        """`work` is what the search has done in this call. `meanwhile` is called as swap runs."""
        if self._done or self.clock.left <= 0:
            return
        if not self._begun:
            self._begun, share = True, TIME_SHARE * self.clock.left
            self._latest = self.clock.elapsed + share
            if self.state.open_subsets() >= HUGE and self._swap_seconds / 6 < share:
                self._swap(meanwhile, brief=True)
        long = work >= LEAST_WORK and work >= WORK_RATIO * self._swap_seconds * 1e9
        if long or self.clock.elapsed >= self._latest:
            self._swap(meanwhile, brief=False)

    def at_stop(self) -> None:
        if not (self._done or self.resumed) and self._grace:
            self._swap(lambda: None, brief=False)

    @cached_property
    def _swap_seconds(self) -> float:
        from toolkit.subsets.heuristics import plan

        return plan.swap_work(self.state.problem, self.state.open_sizes()) * 1e-9

    @property
    def _grace(self) -> float:
        return GRACE if self._swap_seconds < 2 * GRACE * self.workers else 0.0

    def _swap(self, meanwhile: Callable[[], None], brief: bool) -> None:
        from toolkit.subsets.heuristics import compiling, heuristics

        state, clock, sizes = self.state, self.clock, self.state.open_sizes()
        self._done = not brief
        if not sizes:
            return
        if not compiling.is_loaded(state.problem, sizes[-1]):
            if clock.interrupted:  # Ctrl-C does not wait for a compiler
                return
            with clock.paused():
                compiling.compile_kernels(state.problem, sizes[-1])
        earliest, halfway = perf_counter() + self._grace, perf_counter() + clock.left / 2

        def deadline() -> float:
            return min(clock.deadline, halfway) if self.resumed else max(clock.deadline, earliest)

        top = min(state.top, MOST_KEPT)
        found = heuristics.swap(
            state.problem, sizes, top, self.seed, deadline, self.workers, meanwhile, brief
        )
        state.enter(map(self._rescored, found) if clock.left > 0 else found)

    def _rescored(self, entry: Entry) -> Entry:
        """With the search's own rounding, so that no value depends on who found its subset."""
        state, members = self.state, entry[1]
        width, constraints = len(members), state.problem.constraints
        terms = constraints.size(members) if constraints.grouped else 0
        job = state.slice_of(nodes.stack_of(Node(members, (), width, width, terms)), 0)
        job = job._replace(cutoffs={width: None}, top=1, budget=np.full(1, np.inf))
        return next(iter(slices.run(job).entries), entry)
