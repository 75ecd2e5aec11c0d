import os
import signal
from contextlib import ExitStack

import matplotlib
import pytest

from toolkit.subsets.tuning import tuned

os.environ["TOOLKIT_QUIET"] = "1"
matplotlib.use("Agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(autouse=True, scope="session")
def small_searches_run_the_kernels():
    """Batched NumPy would answer them, so only the tests that ask for it get it."""
    with tuned(batched=False):
        yield


@pytest.fixture
def tune():
    """Changes the tuning of the searches that follow in this test."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(tuned(**changes))
