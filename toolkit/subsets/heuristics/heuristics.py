"""The course of a heuristic search: its jobs run under a clock, and the criterion judges them.

A deadline is a reading of `perf_counter`.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from toolkit.subsets.bar import SearchBar
from toolkit.subsets.clock import Clock
from toolkit.subsets.exact import unfinished
from toolkit.subsets.exact.dispatch import POLL
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import compiling, fallback, plan
from toolkit.subsets.heuristics.fallback import Entry
from toolkit.subsets.heuristics.state import HeuristicState, Job
from toolkit.subsets.problem.floors import node_floors, root
from toolkit.subsets.problem.problem import Problem

GRACE = 0.15
"""Seconds that a stopped search gives its threads to report, and then itself to judge."""

REPORTING = 5e-5
"""Seconds that each subset takes to sort and to put in the result, which the limit must cover."""


def run(
    state: SearchState, method: str, seed: int, clock: Clock, workers: int, progress: bool | None
) -> bool:
    """Fill an empty state with subsets and bounds. Returns whether the method ran to its end.

    The bounds are the first job. They may take half of the time, and be refined for a quarter.
    """
    problem, floors = state.problem, dict[int, float]()
    shared = HeuristicState(problem, state.sizes, state.top, seed)
    if not compiling.is_loaded(problem, state.sizes[-1]):
        with clock.paused():
            compiling.compile_kernels(problem, state.sizes[-1])

    def bound(deadline: float, limit: float, stop: Any = (False,)) -> None:
        lacking = [size for size in state.sizes if size not in floors]
        for size, floor in node_floors(problem, root(problem), lacking, False, deadline, limit):
            floors[size] = unfinished.finite(floor)
            if stop[0]:
                break

    def status() -> tuple[float, str]:
        return shared.jobs_done / len(jobs), f"{shared.jobs_done} of {len(jobs)} jobs"

    def hand_over() -> bool:
        entries, all_judged = _judge(shared, lambda: clock.deadline)
        state.enter(entries)
        _fill_gaps(state, shared, clock)
        bound(0.0, perf_counter() + GRACE / 2)  # if the search was stopped before that job was done
        state.floors, state.nodes = dict.fromkeys(state.sizes, 0.0) | floors, shared.evaluated
        return all_judged

    limit = max(clock.start + clock.limit / 2, perf_counter() + GRACE)
    jobs, bar = plan.jobs(shared, method), SearchBar(method, clock, progress, status)
    jobs.insert(0, partial(bound, clock.start + clock.limit / 4, limit, shared.stop))
    finished = False
    with clock.listening():
        try:
            finished = _run_jobs(shared, jobs, lambda: clock.deadline, workers, bar.update)
        except KeyboardInterrupt:
            clock.interrupt()
        finally:
            bar.close()
        return clock.finish(hand_over) and finished


def swap(
    problem: Problem,
    sizes: list[int],
    top: int,
    seed: int,
    deadline: Callable[[], float],
    workers: int,
    meanwhile: Callable[[], None] = lambda: None,
    brief: bool = False,
) -> list[Entry]:
    """What method="swap" finds by the deadline; if `brief`, in the first sixth of its jobs."""
    shared = HeuristicState(problem, sizes, top, seed)
    jobs = plan.jobs(shared, "swap")
    jobs = jobs[: max(len(jobs) // 6, len(sizes))] if brief else jobs
    _run_jobs(shared, jobs, deadline, workers, meanwhile)
    return _judge(shared, deadline)[0]


def _run_jobs(
    shared: HeuristicState,
    jobs: Sequence[Job],
    deadline: Callable[[], float],
    workers: int,
    meanwhile: Callable[[], None],
) -> bool:
    """Whether all jobs were done in time. This thread only waits, so it hears Ctrl-C.

    Each job has its own random numbers, and all candidates are pooled, so that neither the number
    of workers nor the other sizes change an answer.
    """
    pool, pending = ThreadPoolExecutor(workers, "toolkit"), set[Future[None]]()
    returned: SimpleQueue[Future[None]] = SimpleQueue()
    try:
        for job in jobs:
            pending.add(future := pool.submit(job))
            future.add_done_callback(returned.put)
        while pending and (left := deadline() - perf_counter()) > 0:
            meanwhile()
            with suppress(Empty):
                pending.remove(future := returned.get(timeout=min(left, POLL)))
                future.result()
                shared.jobs_done += 1
        return not pending
    finally:
        shared.stop[0], end = True, perf_counter() + GRACE
        pool.shutdown(wait=False, cancel_futures=True)
        with suppress(Empty):
            while pending:
                pending.discard(returned.get(timeout=max(end - perf_counter(), 0)))
            pool.shutdown()  # its threads are idle, so none outlives the call


def _judge(shared: HeuristicState, deadline: Callable[[], float]) -> tuple[list[Entry], bool]:
    """The finalists scored from the definition, best first, and whether there was time for all."""
    entries, earliest = list[Entry](), perf_counter() + GRACE
    for place, subsets in enumerate(zip_longest(*map(shared.finalists, shared.sizes))):
        if place and perf_counter() + REPORTING * len(entries) > max(deadline(), earliest):
            return entries, False
        entries += filter(None, (fallback.scored(shared.problem, one) for one in subsets if one))
    return entries, True


def _fill_gaps(state: SearchState, shared: HeuristicState, clock: Clock) -> None:
    """Give some subset to each size that no job reached, if it has any."""
    problem = state.problem
    for size in state.sizes:
        start = shared.prefixes.get(size, list(problem.include))
        if size not in state.best and size not in shared.impossible:
            entry = fallback.for_size(problem, size, start, lambda: clock.left < 0)
            state.enter([entry] if entry else [])
