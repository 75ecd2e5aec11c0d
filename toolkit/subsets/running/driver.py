"""The one loop of every search, and the workers that it keeps busy.

    driver = Driver.of(time_limit, workers, progress)
    with driver.running("what the bar says", status):
        driver.load(key, call_the_kernel_with_no_work)
        finished = driver.run_jobs(Jobs(calls, stop))

The calling thread only hands out work and takes it back, so it always hears Ctrl-C.
"""

import math
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from toolkit import inputs
from toolkit.inputs.messages import shown
from toolkit.kernels.runtime import waiting
from toolkit.subsets import tuning as tunings
from toolkit.subsets.running.clock import Bar, Clock, Status
from toolkit.subsets.tuning import Tuning

POLL = 0.05  # seconds between looks at the clock
LAST_CALL = 0.15  # seconds that jobs get to report once they are told to stop

LOADED: set[Hashable] = set()
"""The keys of the kernels that this process has loaded."""

_WORK_WITHOUT: Counter[Hashable] = Counter()  # by kernel, the work that NumPy did in its place


class Workers:
    """Threads of our own, or the caller's executor. `count` is None if only the executor knows."""

    def __init__(self, count: int | None, executor: Executor | None = None) -> None:
        self.count = count
        self.remote = executor is not None
        self._executor = executor
        self._pools: dict[str, Executor] = {}
        self._takers: dict[Future[Any], Callable[[Any], None]] = {}
        # Unlike concurrent.futures.wait, this queue holds no lock that Ctrl-C could leave locked.
        self._returned: SimpleQueue[Future[Any]] = SimpleQueue()

    def submit(
        self,
        function: Callable[[Any], Any],
        job: Any,
        take: Callable[[Any], None],
        device: str = "cpu",
    ) -> None:
        """`take` gets the result, in the calling thread. A card has a thread of its own."""
        if self._executor is not None:
            future = self._executor.submit(partial(_call, os.urandom(16), function), job)
        else:
            if device not in self._pools:
                threads = self.count if device == "cpu" else 1
                self._pools[device] = ThreadPoolExecutor(threads, f"toolkit-{device}")
            future = self._pools[device].submit(function, job)
        self._takers[future] = take
        future.add_done_callback(self._returned.put)

    def take_back(self, patience: float) -> None:
        """Take what has returned, after waiting up to so many seconds if nothing has."""
        with suppress(Empty):
            self._take(self._returned.get(timeout=max(patience, 0)))
        for _ in range(self._returned.qsize()):
            self._take(self._returned.get())

    def close(self, patience: float) -> None:
        """Cancel what has not begun. What is not back within so many seconds is given up."""
        deadline = perf_counter() + patience
        for future in self._takers:
            future.cancel()
        with suppress(Empty):
            while self._takers:
                future = self._returned.get(timeout=max(deadline - perf_counter(), 0))
                if future.cancelled() or future.exception():
                    del self._takers[future]
                else:
                    self._take(future)
        for pool in self._pools.values():
            pool.shutdown(wait=not self._takers)

    def _take(self, future: Future[Any]) -> None:
        take = self._takers.pop(future)
        try:
            result = future.result()
        except CancelledError as error:
            raise RuntimeError(
                "The executor cancelled the search's work: it was shut down, or its Dask client "
                "was closed."
            ) from error
        take(result)


def _call(ticket: bytes, function: Callable[[Any], Any], job: Any) -> Any:
    """Dask makes one task of equal calls, which either search could cancel. Tickets differ."""
    return function(job)


class Work(Protocol):
    """What the loop hands to workers."""

    def is_open(self) -> bool:
        """Whether any is left, whether it is out or not."""

    def hand_out(self, workers: Workers) -> None:
        """Submit as much as keeps them busy."""

    def call_off(self) -> float:
        """Tell what is out to stop. Returns the seconds to wait for it."""


@dataclass
class Jobs:
    """Independent calls, which keep their own results and return soon after `stop[0]` is set."""

    calls: Sequence[Callable[[], Any]]
    stop: np.ndarray
    done: int = 0
    _submitted: bool = False

    def is_open(self) -> bool:
        return self.done < len(self.calls)

    def hand_out(self, workers: Workers) -> None:
        for call in () if self._submitted else self.calls:
            workers.submit(lambda call: call(), call, self._count)
        self._submitted = True

    def call_off(self) -> float:
        self.stop[0] = self.is_open()
        return LAST_CALL

    def status(self) -> tuple[float, str]:
        return self.done / max(len(self.calls), 1), f"{self.done} of {len(self.calls)} jobs"

    def _count(self, _: Any) -> None:
        self.done += not self.stop[0]  # a job that ends after the stop may have been cut short


@dataclass
class Driver:
    """One call's clock, workers and bar. Several searches may run under it, one after another."""

    clock: Clock = field(default_factory=Clock)
    threads: int = 1
    progress: bool | None = None
    executor: Executor | None = None
    remote_workers: int | None = None  # how many of the executor's to keep busy; None for all
    tuning: Tuning = field(default_factory=tunings.current)
    _bar: Bar | None = None

    @classmethod
    def of(cls, time_limit: Any, workers: Any, progress: Any, executor: Any = None) -> "Driver":
        """Check those arguments of a public function, and start its clock."""
        seconds = math.inf if time_limit is None else inputs.number(time_limit, "time_limit", 0)
        threads = inputs.worker_count(workers)
        progress = None if progress is None else inputs.flag(progress, "progress")
        if executor is not None and not isinstance(executor, Executor):
            raise ValueError(
                f"executor must be a concurrent.futures.Executor, not {shown(executor)}. For Dask, "
                "pass client.get_executor()."
            )
        return cls(Clock(seconds), threads, progress, executor, workers and threads)

    @contextmanager
    def running(self, name: str, status: Status) -> Iterator[None]:
        """Note Ctrl-C in place of raising it, and show a bar. An outer block keeps its own bar."""
        if self._bar is not None:
            yield
            return
        with self.clock.listening():
            self._bar = Bar(name, self.clock, self.progress, status)
            try:
                yield
            finally:
                self._bar.close()
                self._bar = None

    def carry_on(self) -> bool:
        """For work in the calling thread: redraw the bar, and say whether there is time left."""
        if self._bar is not None:
            self._bar.update()
        return self.clock.left > 0

    def load(self, key: Hashable, call: Callable[[], Any]) -> None:
        """Load or compile a kernel by a call with no work, once, with the clock stopped."""
        if key not in LOADED:
            with self.clock.paused():
                call()
            LOADED.add(key)

    def does_without(
        self, key: Hashable, call: Callable[[], Any], work: Callable[[], float]
    ) -> bool:
        """Whether NumPy should do that work in place of the kernel that `load` would load.

        A small problem is answered before a compiler could start. A long series of them soon repays
        loading the kernel from the cache, and in the end repays compiling it.
        """
        if self.tuning.batched is not None:
            return self.tuning.batched and work() <= self.tuning.batched_work
        affordable = min(self.tuning.batched_work, 1e9 * max(self.clock.left, LAST_CALL))
        if key in LOADED or (needed := work()) > affordable:
            return False
        before = _WORK_WITHOUT[key]
        _WORK_WITHOUT[key] += int(needed)
        if before > self.tuning.work_before_loading:
            with waiting.only_from_the_cache():
                self.load(key, call)
        return key not in LOADED and before < self.tuning.work_before_compiling

    def run(
        self,
        work: Work,
        workers: Workers,
        meanwhile: Callable[[], None] = lambda: None,
        deadline: Callable[[], float] | None = None,
    ) -> None:
        """Keep the workers busy until the work is done, or until the deadline.

        That is a reading of `perf_counter`, and by default the clock's.
        """
        ends = deadline or (lambda: self.clock.deadline)
        try:
            while work.is_open():
                meanwhile()
                self.carry_on()
                if (left := ends() - perf_counter()) <= 0:
                    break
                work.hand_out(workers)
                workers.take_back(min(left, POLL))
        finally:
            workers.close(work.call_off())

    def run_jobs(self, jobs: Jobs, deadline: Callable[[], float] | None = None) -> bool:
        """Run them on the threads, in order. Returns whether all were done in time."""
        self.run(jobs, Workers(self.threads), deadline=deadline)
        return not jobs.is_open()
