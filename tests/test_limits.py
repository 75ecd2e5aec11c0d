"""Past a stated limit a call is refused at once, before the memory is asked for."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import toolkit

ROOT = Path(__file__).parent.parent
REFUSED = {
    "best_subsets(flat(50_000, 100_001), 2)": "100,000",
    "best_subsets(cov=flat(40_000, 40_000), sizes=2)": "10,000",
    "best_subsets(wide, 2)": "2,000 columns",
    "best_subsets(wide, 2, method='enumerate')": "2,000 columns",
    "best_subsets(small, 2, top=10**9)": "10,000",
    "best_subsets(small, range(1, 10**12))": "rank",
    "best_subsets(small, 2, workers=10**6)": "1,024",
    "best_subsets(small, 2, include=range(10**12))": "0 to 4",
    "best_subsets(small, 2, criterion='gcd', components=10**12)": "100,000",
    "score_subset(cov=flat(40_000, 40_000), subset=[0])": "10,000",
    "sweep(flat(40_000, 40_000), [0])": "10,000",
    "SubsetState(flat(40_000, 40_000))": "10,000",
    "nearest_correlation(flat(40_000, 40_000))": "10,000",
    "pca(cov=flat(40_000, 40_000))": "10,000",
    "blend(flat(50_000, 100_001), flat(50_000, 1))": "100,000",
    "blend(small, small[:, 0], folds=10**12)": "rows",
    "all_regressions(wide[:, :40], wide[:, 41])": "25",
    "held_out_values(wide, 2, method='forward', criterion='rv')": "10,000",
    "subset_stability(small, 2, resamples=10**12)": "100,000",
    "search_tree(wide, 2)": "60",
    "best_subsets(wide[:, :2_000], 19)": "GiB",
    "drop_redundant(flat(50_000, 100_001))": "100,000",
    "rv(flat(50_000, 100_001), flat(50_000, 1))": "100,000",
    "blend_batches([(flat(50_000, 100_001), flat(50_000, 1))])": "100,000",
    "compare_blends(flat(50_000, 100_001), flat(50_000, 1))": "100,000",
    "load('vast.json')": "256 MiB",
}
UNDER_A_CAP = """
import resource, sys
import numpy as np
from toolkit import *

def flat(*shape):  # any shape in one byte; as float64 it would not fit
    return np.broadcast_to(np.int8(1), shape)

wide = np.random.default_rng(0).normal(size=(20, 20_000))
small = wide[:, :5]
with open("vast.json", "wb") as file:
    file.truncate(2**32)
best_subsets(small, 2), blend(small, small[:, 0])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
for call in sys.argv[1:]:
    try:
        eval(call)
        print("answered")
    except ValueError as error:
        print("ValueError", repr(error))
    except MemoryError as error:
        print(repr(error))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *REFUSED],
        cwd=tmp_path_factory.mktemp("cap"),
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(REFUSED, done.stdout.splitlines(), strict=True))


@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
@pytest.mark.parametrize("call", REFUSED)
def test_refused_under_a_memory_cap(call, outcomes):
    assert outcomes[call].startswith("ValueError")
    assert REFUSED[call] in outcomes[call]


def test_the_largest_top_is_accepted():
    found = toolkit.best_subsets(cov=np.eye(5) + 1, sizes=2, top=10_000)
    assert len(found.top(2)) == 10


ODD = [-1, 0, 2**31, 2**63, -(2**63), 10**30, 1.5, np.nan, "x", [], [-1], [99], [[0]], [0, 0], {}]


@pytest.mark.parametrize("method", ["exact", "swap"])
@pytest.mark.parametrize(
    "name", ["sizes", "top", "include", "exclude", "components", "workers", "seed", "time_limit"]
)
@pytest.mark.filterwarnings("ignore:.*time limit")
def test_an_odd_argument_is_refused_or_answered_soundly(name, method):
    """With NUMBA_BOUNDSCHECK=1, a kernel that reads out of bounds fails this with IndexError."""
    data = np.random.default_rng(0).normal(size=(12, 5))
    for value in ODD:
        options = {"sizes": 2, "criterion": "gcd", "method": method, name: value}
        try:
            best = toolkit.best_subsets(data, **options)[2]
        except ValueError:
            continue
        components = options.get("components")
        again = toolkit.score_subset(data, best.indices, criterion="gcd", components=components)
        assert best.value == pytest.approx(again), value
