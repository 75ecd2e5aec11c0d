"""`toolkit.compile()` leaves nothing for a later call to compile."""

import subprocess
import sys

import pytest

pytestmark = [pytest.mark.processes, pytest.mark.compiled]

REHEARSALS = """
import sys
from numba.core import event
from numba.core.dispatcher import Dispatcher
from toolkit.compiling import ROUNDS, rehearse

with event.install_recorder("numba:compile") as recorder:
    for calls in ROUNDS:
        for name in calls:
            rehearse(name)
modules = [module for name, module in sys.modules.items() if name.startswith("toolkit.")]
things = [thing for module in modules for thing in vars(module).values()]
kernels = {thing for thing in things if isinstance(thing, Dispatcher)}
print(len(recorder.buffer), sorted(one.__name__ for one in kernels if not one.signatures))
"""


def test_the_command_caches_every_kernel():
    subprocess.run([sys.executable, "-m", "toolkit", "compile"], check=True)
    done = subprocess.run([sys.executable, "-c", REHEARSALS], capture_output=True, text=True)
    only_called_by_kernels = ["_lowest_member", "sigmoid"]
    assert done.stdout == f"0 {only_called_by_kernels}\n", done.stderr
