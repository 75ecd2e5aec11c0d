"""Other people's machines: read-only installs, threads, and forked or spawned processes."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import toolkit

ROOT = Path(__file__).parent.parent
JOBS = """
import toolkit

def jobs(_=None):
    swiss = toolkit.datasets.load("swiss")[0]
    best = toolkit.best_subsets(swiss, 3, criterion="rv", workers=2)[3]
    fit = toolkit.blend([[1, 10], [2, 30], [3, 20], [4, 40]], [6, 6, 9, 9], rule=2)
    return best.indices, round(best.value, 7), best.proven, round(fit.intercept, 7)
"""
ANSWER = "((3, 4, 5), 0.9245597, True, 5.0)"


def run(folder, script, environment=None):
    (folder / "script.py").write_text(script)
    environment = environment or os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "script.py"]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.processes
def test_importing_compiles_nothing_and_loads_no_plotting_or_learning(tmp_path):
    script = """
import sys, toolkit
print(sorted({"numba", "pandas", "matplotlib", "sklearn"} & set(sys.modules)))
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    from toolkit import *
print(len(recorder.buffer), sorted({"matplotlib", "sklearn", "dask", "polars"} & set(sys.modules)))
"""
    assert run(tmp_path, script).stdout == "[]\n0 []\n"


@pytest.mark.processes
@pytest.mark.compiled
def test_a_read_only_install_with_no_home(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(
        ROOT / "toolkit", site / "toolkit", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copytree(ROOT / "data", site / "toolkit" / "data")
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    before = set(tmp_path.rglob("*")) | {tmp_path / "script.py"}
    environment = {"PYTHONPATH": str(site), "HOME": str(tmp_path / "home")}
    script = """
from toolkit import *
from toolkit import datasets, experiments, __file__ as place
swiss = datasets.load("swiss")[0]
print(all_regressions(swiss, "Fertility").best(1), round(score_subset(swiss, [2, 5]), 4), place)
"""  # every kernel is declared, and the quickest to compile are run
    done = run(tmp_path, script, environment)
    assert done.stdout.startswith(f"('Education',) 0.8016 {site}")
    assert done.stderr.count("compiling") == 1
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.processes
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_child_processes_of_a_parent_that_has_worked(start, tmp_path):
    script = f"""{JOBS}
if __name__ == "__main__":
    import multiprocessing
    print(jobs(), flush=True)
    with multiprocessing.get_context({start!r}).Pool(2) as pool:
        print(*pool.map(jobs, range(2)), sep="\\n")
"""
    assert run(tmp_path, script).stdout.splitlines() == [ANSWER] * 3


def answers(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(40, 9)) + rng.normal(size=(40, 1))
    method, criterion = ["exact", "swap"][seed % 2], ["rm", "rv", "det"][seed % 3]
    found = toolkit.best_subsets(data, 3, criterion=criterion, method=method, workers=2)
    fit = toolkit.blend(data, data.mean(axis=1) + rng.normal(size=40))
    return found[3].indices, round(found[3].value, 9), fit.weights.round(9).tolist()


@pytest.mark.compiled
def test_threads_at_once_agree_with_one_after_another():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answers, range(6))) == list(map(answers, range(6)))


def test_results_pickle():
    swiss = toolkit.datasets.load("swiss")[0]
    found, fit = toolkit.best_subsets(swiss, 2), toolkit.blend(swiss, swiss.sum(axis=1))
    found_again, fit_again = pickle.loads(pickle.dumps((found, fit)))
    assert found_again[2] == found[2]
    assert np.array_equal(fit_again.predict(swiss), fit.predict(swiss))
