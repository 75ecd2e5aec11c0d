"""A small search in batched NumPy gives the kernels' subsets, values and ties."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.subsets import brute
from tests.subsets.exact.test_exact import EVERY, posed
from toolkit import best_subsets
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.tuning import Tuning, tuned


def assert_agree(**asked):
    with tuned(batched=True):
        ours = best_subsets(**asked)
    theirs = best_subsets(**asked)
    assert (ours.proven, ours.sizes, ours.infeasible) == (True, theirs.sizes, theirs.infeasible)
    for size in ours.sizes:
        assert [s.indices for s in ours.top(size)] == [s.indices for s in theirs.top(size)]
        assert [s.value for s in ours.top(size)] == pytest.approx(
            [s.value for s in theirs.top(size)], rel=1e-9, abs=1e-11
        )
    return ours


@pytest.mark.parametrize("criterion", EVERY)
def test_under_every_criterion_and_random_constraints(criterion):
    found = assert_agree(sizes=range(1, 9), top=3, criterion=criterion, **posed(criterion, 0, 8)[0])
    assert found.nodes == 2**8 - 1
    for seed in range(3):
        if sizes := sorted(brute.allowed(9, **(rules := brute.random_constraints(seed, 9)))):
            assert_agree(
                sizes=sizes, top=2, criterion=criterion, **posed(criterion, 2, 9)[0] | rules
            )


@pytest.mark.parametrize("criterion", ["rm", "rv", "det"])
def test_ties_go_to_the_earliest_and_copies_are_barred(criterion):
    copies = brute.table(0, 6)[:, [0, 1, 2, 0, 3, 4, 5, 2]]
    assert_agree(data=copies, sizes=range(1, 7), top=6, criterion=criterion)
    assert_agree(cov=0.4 + 0.6 * np.eye(8), sizes=[2, 5], top=4, criterion=criterion)


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("kind", ["logistic", "separated", "poisson", "ridge"])
def test_regressions(kind):
    x = brute.table(1, 7, 60)
    signal = x[:, 0] - x[:, 3] + x[:, 6]
    asked = {
        "logistic": {"target": signal > 0, "family": "binomial"},
        "separated": {"target": (signal > 0) | (x[:, 5] > 1), "family": "binomial"},
        "poisson": {"target": np.round(np.exp(signal / signal.std())), "family": "poisson"},
        "ridge": {"target": signal, "ridge": 0.3},
    }[kind]
    x[:, 5] = x[:, 5] > 1
    assert_agree(data=x[:, :6], sizes=range(1, 6), top=2, **asked)


def test_a_long_series_of_small_searches_gets_the_kernel():
    driver, loads = Driver(tuning=Tuning(work_before_loading=25, work_before_compiling=45)), []

    def cached():
        loads.append(True)

    answers = [driver.does_without("a test's kernel", cached, lambda: 10) for _ in range(5)]
    assert (answers, loads) == ([True, True, True, False, False], [True])


LESSON = """
import numpy as np, toolkit
from numba.core import event
rng = np.random.default_rng(0)
x = rng.normal(size=(80, 10)) + rng.normal(size=(80, 1))
y = x[:, 0] - x[:, 1] + rng.normal(size=80)
with event.install_recorder("numba:compile") as compiled:
    found = [toolkit.best_subsets(x, criterion=name) for name in ("rm", "rv", "det")]
    found += [toolkit.best_subsets(x, 4, quotas=[([0, 1, 2], 2, None)])]
    found += [toolkit.best_model(x, target=y)]
    found += [toolkit.best_model(x, target=y > 0, criterion="deviance")]
    toolkit.blend(x, y).predict(x)
print(all(one.proven for one in found), len(compiled.buffer))
"""


@pytest.mark.processes
def test_a_first_lesson_compiles_nothing(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", LESSON], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "True 0\n", done.stderr
