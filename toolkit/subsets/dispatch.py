"""Handing slices of a search to threads or to an executor, and taking their outcomes back."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from time import perf_counter

from toolkit.inputs.limits import MAX_WORKERS
from toolkit.subsets import slices
from toolkit.subsets.ledger import Ledger
from toolkit.subsets.slices import Outcome, Slice

THREAD_SLICE, REMOTE_SLICE, SHORT_SLICE = 6e7, 4e8, 5e6  # in rough nanoseconds
POLL = 0.05  # seconds between looks at the clock


class Dispatcher:
    """Keeps workers busy. Each slice starts from the best subsets that are known when it leaves."""

    def __init__(self, ledger: Ledger, workers: int | None, executor: Executor | None) -> None:
        self.ledger, self.workers, self.remote = ledger, workers, executor is not None
        self.executor = executor or ThreadPoolExecutor(workers, "toolkit")
        self.running: dict[Future[Outcome], tuple[int, Slice]] = {}
        self.recent: deque[tuple[float, float]] = deque()  # when slices ended, and their lengths

    def run(self, carry_on: Callable[[], bool]) -> None:
        """Work until nothing is open, or until `carry_on`, which is asked often, says no."""
        try:
            while self.ledger.stacks and carry_on():
                self._hand_out()
                self._take_back(wait(self.running, POLL, FIRST_COMPLETED).done)
        finally:
            self._call_off()

    def _window(self) -> int:
        """How many slices to have out. An executor gets spares, which hide the round trip."""
        if self.workers is not None:
            return self.workers * (2 if self.remote else 1)
        # An executor does not tell its size, but the work that came back in the last second does.
        while self.recent and self.recent[0][0] < perf_counter() - 1:
            self.recent.popleft()
        busy = sum(min(seconds, 1) for _, seconds in self.recent)
        return min(4 + int(2 * busy), 2 * MAX_WORKERS)

    def _hand_out(self) -> None:
        ledger, window = self.ledger, self._window()
        busy = {key for key, _ in self.running.values()}
        # Stacks in reserve let a worker whose own has closed go on without waiting for another's.
        wanted = 2 * window if window > 1 else 1
        for key in [key for key in ledger.stacks if key not in busy]:
            while len(ledger.stacks) < wanted and ledger.split(key):
                pass
        work = REMOTE_SLICE if self.remote else THREAD_SLICE
        if len(ledger.stacks) < window:
            work = SHORT_SLICE * (4 if self.remote else 1)  # it comes back soon, to be split
        idle = [key for key in ledger.stacks if key not in busy]
        for key in idle[: max(window - len(self.running), 0)]:
            job = ledger.slice_of(ledger.stacks[key], work)
            self.running[self.executor.submit(slices.run, job)] = key, job

    def _take_back(self, done: set[Future[Outcome]]) -> None:
        for future in done:
            key, outcome = self.running.pop(future)[0], future.result()
            self.ledger.record(key, outcome)
            if self.workers is None:
                self.recent.append((perf_counter(), outcome.seconds))

    def _call_off(self) -> None:
        """Threads stop at their next node. What does not come back in time simply stays open."""
        for future, (_, job) in self.running.items():
            job.budget[0] = 0
            future.cancel()
        if not self.remote:
            self.executor.shutdown(wait=not self.running)
            started = [future for future in self.running if not future.cancelled()]
            self._take_back({f for f in wait(started, POLL).done if f.exception() is None})
