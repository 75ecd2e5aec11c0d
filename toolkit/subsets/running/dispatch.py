"""Which stacks of an exact search go to which workers, and for how long."""

import math
from collections import deque
from functools import partial
from time import perf_counter

from toolkit.inputs.limits import MAX_WORKERS
from toolkit.subsets.exact import slices
from toolkit.subsets.exact.jobs import Outcome, Slice
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.running.driver import POLL, Workers

HURRY = 0.1  # what is left of the budget of a slice that another thread waits for


class Dispatcher:
    """Each slice starts from the best subsets that are known when it leaves.

    A stack stays in the state while it is out, so a slice that never returns loses no subset.
    """

    def __init__(self, state: SearchState) -> None:
        self.state = state
        self.out: dict[int, Slice] = {}  # by the key of the stack
        self.unhurried: set[int] = set()  # the keys of the long slices that threads have
        self.held: set[int] = set()  # the keys of stacks that are not for the cores, but for cards
        self.recent: deque[tuple[float, float]] = deque()  # when slices ended, and their lengths
        self.work = 0.0  # the budgets of the slices that used theirs up

    def is_open(self) -> bool:
        return bool(self.state.stacks)

    def hand_out(self, workers: Workers) -> None:
        state = self.state
        window = self._window(workers)
        share = math.inf
        if window > 1:
            # A stack with more than a worker's share is split. So are others, until there are
            # some in reserve for a worker whose own has closed.
            share = sum(map(state.weight, state.stacks.keys() - self.held)) // window
            for key in self.idle(window):
                while (self._count() < 2 * window or state.weight(key) > share) and state.split(
                    key
                ):
                    pass
        long, short = state.tuning.remote_slices if workers.remote else state.tuning.thread_slices
        for key in self.idle(window)[: max(window - len(self.out), 0)]:
            needed_back = self._count() < window or state.weight(key) > share
            self.out[key] = state.slice_of(key, short if needed_back else long)
            workers.submit(slices.run, self.out[key], partial(self._take, key))
            if not (needed_back or workers.remote):
                self.unhurried.add(key)
        # A thread without work waits for a stack to split, so the others come back early.
        while self.unhurried and len(self.out) < window:
            self.out[self.unhurried.pop()].budget[0] *= HURRY

    def call_off(self) -> float:
        """Threads stop at their next node. What does not come back in time simply stays open."""
        for job in self.out.values():
            job.budget[0] = 0
        return POLL

    def now(self) -> float:
        return perf_counter()

    def idle(self, window: int = 1) -> list[int]:
        """The stacks that are not out. Small sizes go first, so a time limit leaves them proven.

        Then come the largest, which would hold up the end; or, if there are many, the newest, so
        that leftovers do not pile up.
        """
        stacks = self.state.stacks
        keys = sorted(stacks.keys() - self.held - self.out.keys(), reverse=True)
        if window > 1 and len(keys) < 4 * window:
            keys.sort(key=self.state.weight, reverse=True)
        return sorted(keys, key=lambda key: len(stacks[key]))

    def _window(self, workers: Workers) -> int:
        """How many slices to have out. An executor gets spares, which hide the round trip."""
        while self.recent and self.recent[0][0] < self.now() - 1:
            self.recent.popleft()
        if workers.count is not None:
            return workers.count * (2 if workers.remote else 1)
        # An executor does not tell its size, but the work that came back in the last second does.
        busy = sum(min(seconds, 1) for _, seconds in self.recent)
        return min(4 + int(2 * busy), 2 * MAX_WORKERS)

    def _count(self) -> int:
        """How many stacks there are for the cores."""
        return len(self.state.stacks) - len(self.held)

    def _take(self, key: int, outcome: Outcome) -> None:
        job = self.out.pop(key)
        self.unhurried.discard(key)
        self.state.record(key, outcome)
        if key in self.state.stacks:
            self.work += job.budget[0]
        self.recent.append((self.now(), outcome.seconds))
