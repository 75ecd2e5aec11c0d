"""An exact search on Dask: two worker processes against one, and a simulation of 64.

python -m benchmarks.cluster [processes] [simulation]
"""

import heapq
import sys
from functools import partial
from statistics import median
from time import perf_counter
from unittest.mock import patch

import numpy as np
from distributed import LocalCluster
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks.reference import WARM_UP, Case, matrix
from benchmarks.timing import race
from toolkit.subsets.exact import slices
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.running import exact_search
from toolkit.subsets.running.dispatch import Dispatcher
from toolkit.subsets.running.driver import Workers

SHORT, LONG = Case("sonar", "rv", 9), Case("sonar", "rm", 12)
search = partial(toolkit.best_subsets, time_limit=None, progress=False)


def cluster(count):
    shape = {"n_workers": count, "threads_per_worker": 1, "processes": True}
    return LocalCluster(**shape, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50)


def processes():
    with cluster(1) as a, cluster(2) as b, a.get_client() as one, b.get_client() as two:
        for client in one, two:
            client.run(search, cov=matrix("wdbc"), sizes=3)  # loads the kernel
        calls = [partial(search, **SHORT.question(), executor=c.get_executor()) for c in (one, two)]
        (slow, fast), found = race(*calls, patience=25)
    print(f"{SHORT}: {slow:.2f} s on one process, {fast:.2f} s on two: {slow / fast:.2f}x")
    return list(found[0]) == list(found[1]) and slow >= 1.5 * fast


def new_state(case):
    state = SearchState(BySize(pose(cov=matrix(case.name), criterion=case.criterion), [case.size]))
    state.plant()
    return state


def dask_costs():
    """The round trip of a slice with no work, and what each of a burst of them takes."""
    state = new_state(LONG)
    job = state.slice_of(0, 0)
    with cluster(1) as workers, workers.get_client() as client:
        submit = partial(client.get_executor(pure=False).submit, slices.run, job)
        trip = median(race(lambda: submit().result(), patience=0)[0][0] for _ in range(50))
        burst = race(lambda: [f.result() for f in [submit() for _ in range(200)]])[0][0]
    return trip, burst / 200


class Simulation(Workers):
    """Workers for the real dispatcher's real slices, on a clock by which they run side by side.

    The dispatcher's own time counts in full, and so does Dask's for each slice, as if in series.
    """

    def __init__(self, count, trip, each):
        super().__init__(None)
        self.remote = True
        self.trip = trip
        self.each = each
        self.shift = -perf_counter()
        self.free = [0.0] * count  # when each worker is
        self.due = []
        self.lengths = []

    def now(self):
        return perf_counter() + self.shift

    def submit(self, function, job, take):
        outcome = function(job)
        self.shift += self.each - outcome.seconds
        end = max(self.now() + self.trip / 2, self.free[0]) + outcome.seconds
        heapq.heapreplace(self.free, end)
        heapq.heappush(self.due, (end + self.trip / 2, len(self.lengths), partial(take, outcome)))
        self.lengths.append(outcome.seconds)

    def take_back(self, _):
        self.shift += max(self.due[0][0] - self.now(), 0)
        while self.due and self.due[0][0] <= self.now():
            heapq.heappop(self.due)[2]()


def simulate(case, count, trip, each):
    """A whole search, with its start from swap and its choice of bounds, under a `Simulation`."""
    workers = Simulation(count, trip, each)
    with (
        patch.object(exact_search, "Workers", lambda *_: workers),
        patch.object(Dispatcher, "now", lambda _: workers.now()),
    ):
        search(**case.question(), workers=1)
    return workers


def simulation():
    trip, each = dask_costs()
    print(f"Dask: {trip * 1e3:.0f} ms a round trip, {each * 1e3:.1f} ms a slice in a burst")
    search(**WARM_UP.question())
    (alone,), _ = race(partial(search, **LONG.question(), workers=1), patience=0)
    for count in 8, 64:
        done = simulate(LONG, count, trip, each)
        seconds, (middle, long) = done.now(), np.percentile(done.lengths, [50, 90]) * 1e3
        print(
            f"{LONG}, {alone:.0f} s alone: {seconds:.1f} s on {count} workers, efficiency "
            f"{alone / seconds / count:.0%}; {len(done.lengths):,} slices, median "
            f"{middle:.0f} ms, nine in ten under {long:.0f} ms, {sum(done.lengths):.0f} s in all"
        )


PARTS = {part.__name__: part for part in (processes, simulation)}

if __name__ == "__main__":
    search(cov=matrix("wdbc"), sizes=3)
    with threadpool_limits(1):
        missed = [name for name in sys.argv[1:] or PARTS if PARTS[name]() is False]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
