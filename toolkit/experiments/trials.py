"""Running many trials, on threads or on an executor."""

from collections.abc import Generator, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from toolkit.experiments.networks import MAX_MODELS
from toolkit.experiments.pools import Experiment, ModelMaker
from toolkit.experiments.scoring import score
from toolkit.inputs import whole, worker_count
from toolkit.progress import progress_bar
from toolkit.threads import few_threads
from toolkit.tracebacks import public

_MAX_TRIALS = 100_000
_COLUMNS = ["trial", "models", "method", "mae", "n_components"]


@public
def run(
    name: str | tuple[Any, Any],
    models: int | Iterable[int] = (10, 30, 50),
    trials: int = 20,
    seed: int = 0,
    *,
    make_models: ModelMaker | None = None,
    missing: str = "raise",
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Merz and Pazzani's trials on a bundled regression, or on your own `(table, target)`.

    A trial splits the rows 70/30 and trains one pool, as `make_pool` does. For each size in
    `models` it fits the twelve `METHODS` to the training outputs of the first so many models.
    PCR* chooses its components by 10-fold cross-validation of the absolute error.

    The frame has the columns `trial`, `models`, `method`, `mae` (on the test rows) and
    `n_components` (missing for `bem`, `gem` and `default`). It depends on `seed`, but not on
    `workers`, the number of threads (default: every core), nor on `executor`, which takes their
    place. So `make_models` must be safe to call from threads, or must pickle for processes.

    Parameters
    ----------
    name : a bundled regression, or your own `(table, target)`.
    models : a size of pool, or several.
    trials : how many random splits.
    seed : for the splits, the models and the folds.
    make_models : what trains a pool, as `make_pool` describes; by default small networks.
    missing : "raise" or "drop", as `make_pool` describes.
    workers : threads; by default one for each core.
    executor : a `concurrent.futures.Executor`, which takes the place of the threads.
    progress : whether to show a bar; by default after a second.

    Returns
    -------
    That frame, with a row for each trial, pool size and method.

    Examples
    --------
    >>> run("cpu", models=5, trials=2).shape
    (24, 5)
    """
    sizes, trials = _sizes(models), whole(trials, "trials", 1, _MAX_TRIALS)
    experiment = Experiment.read(name, make_models, missing, seed)
    if executor is None:
        finished = _on_threads(experiment, sizes, trials, worker_count(workers))
    elif workers is not None:
        raise ValueError("Pass workers= or executor=, and not both: an executor has its own.")
    elif not hasattr(executor, "submit") or hasattr(executor, "get_executor"):
        raise ValueError(
            "executor must be a concurrent.futures.Executor; for Dask, pass client.get_executor()."
        )
    else:
        finished = _on_executor(experiment, sizes, trials, executor)
    rows = []
    title = name if isinstance(name, str) else "trials"
    with closing(finished), progress_bar(trials, title, progress, unit="trial") as bar:
        for scores in finished:
            rows += scores
            bar.update()
    frame = pd.DataFrame(rows, columns=_COLUMNS).astype({"n_components": "Int64"})
    return frame.sort_values("trial", kind="stable", ignore_index=True)


def _sizes(models: Any) -> list[int]:
    given = models if np.iterable(models) and not isinstance(models, str) else [models]
    sizes = sorted({whole(size, "models", 1, MAX_MODELS) for size in given})
    if not sizes:
        raise ValueError("models is empty: give one pool size or more.")
    return sizes


def _trial(experiment: Experiment, sizes: list[int], trial: int) -> list[tuple]:
    pool, fold_seed = experiment.pool(trial, sizes[-1]), experiment.seeds(trial)[2]
    return [(trial, size, *row) for size in sizes for row in score(pool, size, fold_seed)]


def _on_threads(
    experiment: Experiment, sizes: list[int], trials: int, workers: int
) -> Generator[list, None, None]:
    with few_threads(sizes[-1]):
        if workers == 1:
            yield from (_trial(experiment, sizes, trial) for trial in range(trials))
            return
        with ThreadPoolExecutor(workers) as threads:
            yield from _on_executor(experiment, sizes, trials, threads)


def _on_executor(
    experiment: Experiment, sizes: list[int], trials: int, executor: Executor
) -> Generator[list, None, None]:
    futures = [executor.submit(_trial, experiment, sizes, trial) for trial in range(trials)]
    try:
        yield from (future.result() for future in as_completed(futures))
    finally:
        for future in futures:  # after an error or Ctrl-C, start no more
            future.cancel()
