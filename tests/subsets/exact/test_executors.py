"""One search over threads, processes and a Dask cluster."""

import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from threading import Timer

import pytest

from tests.subsets import brute
from toolkit import best_subsets, load

X = brute.table(3, 26, 200)
QUESTION = {"data": X, "sizes": [4, 9, 10], "criterion": "rv", "top": 3}


class Watched(Executor):
    """Passes slices on, and calls `hook` with the number of each."""

    def __init__(self, executor, hook=lambda _: None):
        self.executor, self.hook, self.jobs = executor, hook, []

    def submit(self, function, job):
        future = self.executor.submit(function, job)
        self.jobs.append(job)
        self.hook(len(self.jobs))
        return future


def answer(found):
    assert found.proven
    return [[(c.indices, round(c.value, 11)) for c in found.top(size)] for size in found.sizes]


@pytest.fixture(scope="module")
def expected():
    return answer(best_subsets(**QUESTION, workers=1))


@pytest.mark.parametrize("workers", [None, 1, 7])
@pytest.mark.parametrize("criterion", ["rm", "det"])
def test_any_executor_gives_the_same_subsets_and_stays_open(criterion, workers, slice_length):
    options = {"data": X[:, [*range(9), 0]], "sizes": [2, 5], "criterion": criterion, "top": 4}
    alone = answer(best_subsets(**options, workers=1))
    slice_length(1000)
    with ThreadPoolExecutor(3) as pool:
        watched = Watched(pool)
        assert answer(best_subsets(**options, executor=watched, workers=workers)) == alone
        assert pool.submit(int).result() == 0
    assert not any(watched.jobs[0].cutoffs.values())
    assert all(watched.jobs[-1].cutoffs.values())  # later slices know the best so far


@pytest.mark.compiled
@pytest.mark.parametrize("workers", [2, 16])
def test_threads_give_the_same_subsets(workers, expected, slice_length):
    slice_length(1e5)
    assert answer(best_subsets(**QUESTION, workers=workers)) == expected


@pytest.mark.processes
def test_a_process_pool(expected, slice_length):
    slice_length(1e6)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert answer(best_subsets(**QUESTION, executor=pool)) == expected


@pytest.mark.compiled
def test_a_failed_executor_raises_and_its_checkpoint_resumes(expected, slice_length, tmp_path):
    slice_length(1e4)
    path, pool = tmp_path / "search.json", ThreadPoolExecutor(2)
    failing = Watched(pool, lambda count: count == 10 and pool.shutdown())
    with pytest.raises(RuntimeError, match="shutdown") as failure:
        best_subsets(**QUESTION, executor=failing, checkpoint=path, checkpoint_interval=0)
    assert not load(path).proven
    assert list(failure.value.best_so_far) == list(load(path))
    slice_length(1e6)
    assert answer(best_subsets(**QUESTION, resume=load(path))) == expected


@pytest.fixture(scope="module")
def client(expected):
    distributed = pytest.importorskip("distributed")
    shape = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(**shape, **quiet) as cluster, cluster.get_client() as client:
        yield client


@pytest.mark.processes
def test_a_dask_cluster_stops_and_resumes(client, expected, slice_length):
    def ctrl_c(count):
        if count == 10:
            raise KeyboardInterrupt

    slice_length(3e4)
    with pytest.warns(UserWarning, match="interrupted"):
        found = best_subsets(**QUESTION, executor=Watched(client.get_executor(), ctrl_c))
    slice_length(1e7)
    resumed = best_subsets(**QUESTION, executor=client.get_executor(), resume=found)
    assert answer(resumed) == expected


@pytest.mark.processes
@pytest.mark.parametrize("delay", [None, 0.01])  # between two slices, or while some are out
def test_a_closed_dask_client_leaves_the_best_so_far(client, expected, delay, slice_length):
    other = type(client)(client.scheduler.address, set_as_default=False)

    def close(count):
        if count == 10:
            other.close() if delay is None else Timer(delay, other.close).start()

    slice_length(1e3)
    # Dask raises its own error if a slice is sent before a cancelled one has come back.
    either = RuntimeError, pytest.importorskip("distributed.client").ClosedClientError
    with pytest.raises(either, match="(?i)client.*closed") as failure:
        best_subsets(**QUESTION, executor=Watched(other.get_executor(), close))
    slice_length(1e7)
    assert answer(best_subsets(**QUESTION, resume=failure.value.best_so_far)) == expected


@pytest.mark.processes
def test_two_equal_searches_on_one_client_do_not_cancel_each_other(client, expected, slice_length):
    def ctrl_c(count):
        if count == 2:
            raise KeyboardInterrupt

    def stop_an_equal_search(count):
        if count == 2:
            with pytest.warns(UserWarning, match="interrupted"):
                best_subsets(**QUESTION, executor=Watched(client.get_executor(), ctrl_c))

    slice_length(1e7)
    found = best_subsets(**QUESTION, executor=Watched(client.get_executor(), stop_an_equal_search))
    assert answer(found) == expected


@pytest.mark.processes
def test_a_dask_worker_is_killed_in_the_middle(client, expected, slice_length):
    victim = min(client.run(os.getpid).values())

    def kill(count):
        if count == 10:
            os.kill(victim, signal.SIGKILL)
            slice_length(1e7)

    watched = Watched(client.get_executor(), kill)
    slice_length(3e4)
    assert answer(best_subsets(**QUESTION, executor=watched, time_limit=None)) == expected
    assert len(watched.jobs) > 10
    assert victim not in client.run(os.getpid, on_error="ignore").values()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"executor": 4}, r"client.get_executor\(\)"),
        ({"executor": Executor(), "method": "swap"}, "executor belongs to an exact search"),
        ({"checkpoint": 3}, "name of a file"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        best_subsets(X, 2, **options)
