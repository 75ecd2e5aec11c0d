"""What needs numba-cuda but no card: its simulator, its compiler, and the causes of a refusal.

Each runs in a process of its own, since the simulator is chosen when CUDA is first imported.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the extra cuda"),
]


def printed_by(script, **environment):
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script],
        env=os.environ | environment,
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


SIMULATION = """
import sys
sys.path.append("tests/subsets")
import brute, numpy as np, toolkit
from toolkit.subsets.tuning import tuned

# Nothing seeds the search, so that the card has to find the winners itself.
data = brute.table(4, 6)
for criterion, asked in [("rm", {"quotas": [([0, 1], 0, 1)]}), ("rv", {"include": [2]})]:
    with tuned(seeded=False):
        found = toolkit.best_subsets(data, 3, criterion=criterion, top=2, device="cuda", **asked)
    ranked = sorted(
        brute.allowed(6, **asked)[3], key=lambda s: -brute.value(np.corrcoef(data.T), s, criterion)
    )
    print(found.proven, [subset.indices for subset in found.top(3)] == ranked[:2])
"""


def test_the_simulator_agrees_with_brute_force():
    assert printed_by(SIMULATION, NUMBA_ENABLE_CUDASIM="1") == "True True\n" * 2


# The types are those of the arguments that a `Card` passes.
COMPILATION = """
from types import SimpleNamespace
from unittest.mock import MagicMock
import numba, numpy as np
from cuda.bindings import nvjitlink
from numba import cuda
from toolkit.kernels.cuda import card, runtime, search

assert search.search.targetoptions["lto"] is False, "a card would run another build than this one"
cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
runtime.capacity, runtime.free_bytes, runtime.release = lambda _: (1, 1), lambda: 1e9, lambda: None
class Array(np.ndarray):
    copy_to_device = copy_to_host = lambda *_: None
card.cuda = SimpleNamespace(to_device=lambda array: array.view(Array), device_array=np.zeros)
card.search = MagicMock()
card.compile_kernel()
arguments = card.search.__getitem__.return_value.call_args.args
types = tuple(numba.typeof(np.asarray(a) if np.ndim(a) else a) for a in arguments)
ptx = cuda.compile_ptx(search.search.py_func, types, cc=(9, 0))[0]

options = ["-arch=sm_90", f"-maxrregcount={runtime.REGISTERS}", "-verbose"]
linker = nvjitlink.create(len(options), options)
nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "search")
nvjitlink.complete(linker)
log = bytearray(nvjitlink.get_info_log_size(linker))
nvjitlink.get_info_log(linker, log)
registers = runtime.REGISTERS * runtime.THREADS * runtime.BLOCKS_AT_ONCE
print(registers, card.STATIC_BYTES + runtime.DRIVER_BYTES)
print(log.decode(), ptx)
"""


def test_the_kernel_compiles_for_an_h100_and_fits_it():
    from toolkit.kernels.cuda.layout import FEATURES, WIDEST

    limits, report = printed_by(COMPILATION, NUMBA_ENABLE_CUDASIM="0").split("\n", 1)
    registers, static_bytes = map(int, limits.split())
    assert ".target sm_90" in report
    assert registers <= 2**16
    assert int(re.search(r"(\d+) bytes smem", report)[1]) <= static_bytes
    assert static_bytes + 4 * 2 * WIDEST * FEATURES <= 48 * 1024
    assert int(re.search(r"(\d+) bytes spill stores", report)[1]) <= 1024  # of each thread
    # The margins assume no approximate division, and a consumer card needs no float64 logarithm.
    assert not re.search(r"div\.approx|div\.full|lg2\.approx|sqrt\.\w+\.f64", report)
    assert not re.search(r"cvt\.\w+\.f64\.[su]\d", report), "an integer has become a float64"
    # A barrier in a function that is not inlined could be moved under a branch.
    assert ".func" not in report


REFUSALS = """
import sys
from types import SimpleNamespace
import toolkit

data = toolkit.datasets.load("swiss")[0]
toolkit.best_subsets(data, 3)
print([name for name in sys.modules if name.startswith(("cuda", "numba.cuda", "numba_cuda"))])

def refusal():
    try:
        toolkit.best_subsets(data, 3, device="cuda")
    except RuntimeError as error:
        print(error)

refusal()
from numba import cuda
def no_card():
    raise cuda.CudaSupportError("Error at driver init: CUDA_ERROR_NO_DEVICE (100)")
cuda.current_context = no_card
refusal()
cuda.current_context, cuda.is_available = lambda: None, lambda: False
refusal()
cuda.runtime.get_version = lambda: (13, 0)
cuda.is_available, cuda.cudadrv.driver.get_version = lambda: True, lambda: (11, 8)
refusal()
cuda.cudadrv.driver.get_version = lambda: (99, 0)
cuda.get_current_device = lambda: SimpleNamespace(compute_capability=(3, 5))
refusal()
def no_context():
    raise RuntimeError("a function of the driver was not found")
cuda.current_context, cuda.cudadrv.driver.get_version = no_context, lambda: (12, 2)
refusal()
cuda.runtime.get_version = lambda: (12, 9)
refusal()
"""


def test_cuda_is_loaded_only_on_demand_and_each_lack_is_named():
    printed = printed_by(REFUSALS, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")
    loaded, *refusals = printed.splitlines()
    assert loaded == "[]"
    causes = [
        "no (working )?NVIDIA",
        "no NVIDIA card",
        "no CUDA compiler",
        r"for CUDA 11\.8.*Update the driver, or",
        "card that is too old.*pip uninstall .*nvidia-cuda-nvrtc.*cuda12",
        r"driver for CUDA 12\.2, and libraries for CUDA 13.*pip uninstall .*cuda12",
        r"driver for CUDA 12\.2, which is too old.*12\.5",
    ]
    for cause, refusal in zip(causes, refusals, strict=True):
        assert re.search(f"{cause}.*leave out device=", refusal)
