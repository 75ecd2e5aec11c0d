"""Filling the cache of compiled kernels beforehand, by rehearsing every kind of call."""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import toolkit
from toolkit.inputs import worker_count
from toolkit.progress import progress_bar
from toolkit.subsets.tuning import tuned
from toolkit.tracebacks import public

_X = np.random.default_rng(0).normal(size=(40, 8))
_Y = _X[:, 0] + np.random.default_rng(1).normal(size=40)
_TWO_TARGETS = np.column_stack([_Y, _Y**2])
_CONSTRAINTS: list[dict[str, Any]] = [{}, {"requires": {0: [1]}}]  # each has kernels of its own


def _search(**asked: Any) -> None:
    for constraints in _CONSTRAINTS:
        toolkit.best_subsets(_X, 4, **asked, **constraints)


def _bound(name: str, **asked: Any) -> None:
    with tuned(forced_bound=name):
        _search(**asked)


def _heuristics() -> None:
    for criterion in ("rm", "det", "cancor"):
        _search(criterion=criterion, method="swap")
    _search(criterion="wilks", target=_TWO_TARGETS, method="swap")


def _models() -> None:
    for constraints in _CONSTRAINTS:
        toolkit.best_model(_X, target=_Y, **constraints)
    _search(criterion="deviance", target=_Y > 0)


def _perspective(target: np.ndarray) -> None:
    _bound("perspective", criterion="r2", target=target, ridge=1.0)


def _averages() -> None:
    dependent = np.column_stack([_X, _X[:, 0] + _X[:, 1]])  # its chains have a kernel of their own
    toolkit.average_models(dependent, target=_Y, method="sample", tolerance=0.1)
    for constraints, method in product(_CONSTRAINTS, ("auto", "sample")):
        average = partial(toolkit.average_models, _X, method=method, tolerance=0.1, **constraints)
        average(target=_Y)
        average(target=_Y > 0, family="binomial")


def _the_rest() -> None:
    tall = np.random.default_rng(0).normal(size=(10_000, 8))
    for outputs in (tall, np.asfortranarray(tall)):
        toolkit.blend(outputs, tall.sum(axis=1) + np.sin(np.arange(len(tall))))
    toolkit.blend(np.where(_X > 2, np.nan, _X), _Y, method="mean", missing="fill")
    toolkit.all_regressions(_X, _Y)
    state = toolkit.SubsetState(toolkit.unsweep(toolkit.sweep(np.eye(2), [0]), [0]))
    state.add(0)
    state.remove(0)
    toolkit.experiments.Networks(epochs=1)(_X, _Y, _X, 1, 0)
    toolkit.short_form(_X + _Y[:, None], {"scale": range(8)}, 3)


ROUNDS: list[dict[str, Callable[[], None]]] = [
    {
        "leaps and bounds": _search,
        "heuristics": _heuristics,
        "regressions": _models,
        "factored nodes": partial(_search, criterion="det"),
    },
    {
        "the spectral bound": partial(_bound, "spectral"),
        "the perspective bound": partial(_perspective, _Y),
        "the perspective bound of several targets": partial(_perspective, _TWO_TARGETS),
        "entropy": partial(_bound, "entropy", criterion="det"),
        "averages": _averages,
        "the rest": _the_rest,
    },
]
"""No two rehearsals of a round compile the same kernel. The second round uses the first's."""


def rehearse(name: str) -> None:
    """Run one rehearsal, with kernels however small its table is."""
    with tuned(batched=False), warnings.catch_warnings(action="ignore"):
        next(calls[name] for calls in ROUNDS if name in calls)()


@public
def compile(*, workers: int | None = None, progress: bool | None = None) -> None:
    """Compile every kernel for this machine, so that no later call waits for the compiler.

    It suits a lecturer's laptop or a container image, and is also `python -m toolkit compile`. The
    kernels go to Numba's cache: beside the package, or in NUMBA_CACHE_DIR if that is set. Those
    that are there already are left alone. The kernel of `device="cuda"` is not cached.

    Parameters
    ----------
    workers : how many processes compile at once; by default one for each core.
    progress : whether to show a bar; by default after a second.

    Returns
    -------
    None. If a kernel cannot be compiled, `RuntimeError` has the compiler's message.
    """
    threads = worker_count(workers)
    total = sum(map(len, ROUNDS))
    with progress_bar(total, "compiling", progress) as bar, ThreadPoolExecutor(threads) as pool:
        for calls in ROUNDS:
            for done in as_completed([pool.submit(_in_a_process, name) for name in calls]):
                done.result()
                bar.update()


def _in_a_process(name: str) -> None:
    """Numba compiles one kernel at a time in a process, however many threads ask."""
    path = os.pathsep.join([str(Path(toolkit.__file__).parents[1]), *sys.path])
    script = f"from toolkit.compiling import rehearse; rehearse({name!r})"
    environment = os.environ | {"PYTHONPATH": path, "TOOLKIT_QUIET": "1"}
    command = [sys.executable, "-P", "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"The kernels for {name} could not be compiled:\n{done.stderr}")
