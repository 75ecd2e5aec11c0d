import os
import signal

import matplotlib
import pytest

os.environ["TOOLKIT_QUIET"] = "1"
matplotlib.use("Agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
