import os

import matplotlib
import pytest

os.environ["TOOLKIT_QUIET"] = "1"
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
