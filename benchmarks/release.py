"""The baseline of the benchmarks: a released toolkit, taken from git, in a process of its own.

    with Release() as release:
        theirs, ours = race_release(release, cov=matrix, sizes=10)

Both sides time the call where it runs, so passing the question between processes is not counted.
"""

import io
import json
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import warnings
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

FIRST = "54a3db7"
LATEST = "c412489"
ROOT = Path(__file__).resolve().parents[1]
ONE_CORE = {"workers": 1, "time_limit": None, "progress": False}
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Answer(NamedTuple):
    """The seconds of one call, and the best subset of its largest size."""

    seconds: float
    indices: tuple[int, ...]
    value: float
    bound: float
    proven: bool
    nodes: int


def answer(**question):
    """Ask this process's toolkit: on one core and with no time limit, unless told otherwise."""
    import toolkit

    search = toolkit.best_subsets
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The search reached")
        start = perf_counter()
        found = search(**ONE_CORE | question)
        seconds = perf_counter() - start
    best = found[max(found.sizes)]
    return Answer(seconds, best.indices, best.value, best.bound, best.proven, found.nodes)


@cache
def folder(commit=LATEST):
    """Where the release is unpacked. It stays there with its compiled kernels, for the next run."""
    target = ROOT / "build" / f"release-{commit}"
    if not target.is_dir():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            sys.exit(f"The baseline is commit {commit}. Use a full clone: git fetch --unshallow")
        target.parent.mkdir(exist_ok=True)
        unpacked = Path(tempfile.mkdtemp(dir=target.parent))
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(unpacked, filter="data")
        unpacked.rename(target)
    return target


class Process:
    """A new Python process that answers questions with the toolkit in the folder `source`."""

    def __init__(self, source, kernel_cache=None):
        variables = os.environ | ONE_THREAD | {"PYTHONPATH": str(source), "TOOLKIT_QUIET": "1"}
        if kernel_cache is not None:
            variables["NUMBA_CACHE_DIR"] = str(kernel_cache)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.child = subprocess.Popen([sys.executable, "-P", __file__], env=variables, **pipes)

    def answer(self, **question):
        """As `answer`. The first call of each kind of search also loads or compiles its kernel."""
        pickle.dump(question, self.child.stdin)
        self.child.stdin.flush()
        if not (line := self.child.stdout.readline()):
            raise RuntimeError("The other process failed, with the message above.")
        seconds, indices, *rest = json.loads(line)
        return Answer(seconds, tuple(indices), *rest)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.communicate()


class Release(Process):
    def __init__(self, commit=LATEST):
        super().__init__(folder(commit))


def race_release(release, patience=3.0, rounds=5, **question):
    """The quickest answers of the release and of this process, which take turns.

    No new round starts after `patience` seconds, so warm both sides with a small question first.
    """
    theirs, ours, end = [], [], perf_counter() + patience
    while not ours or (len(ours) < rounds and perf_counter() < end):
        theirs.append(release.answer(**question))
        ours.append(answer(**question))
    return min(theirs), min(ours)


def first_answer(source, kernel_cache, **question):
    """A new process's answer, with the seconds from its start: importing, compiling, searching."""
    start = perf_counter()
    with Process(source, kernel_cache) as process:
        return process.answer(**question)._replace(seconds=perf_counter() - start)


if __name__ == "__main__":  # the other end of a Process
    while sys.stdin.buffer.peek():
        print(json.dumps(answer(**pickle.load(sys.stdin.buffer))), flush=True)
