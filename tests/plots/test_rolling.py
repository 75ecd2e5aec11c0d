import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.blending import naive
from toolkit.blending import rolling_blend

OUTPUTS, Y = naive.pool(0, n=50, p=10)
NAMES = [r"$\b$", "_hidden", *"cdefghij"]
MONTHS = pd.period_range("2020-01", periods=50, freq="M")


@pytest.mark.parametrize(
    ("index", "label"),
    [(MONTHS, "date"), (MONTHS.astype(str), "date"), ([f"r{i}" for i in range(50)], "row")],
)
def test_the_figure_shows_the_weights_and_the_gain(index, label):
    rolled = rolling_blend(pd.DataFrame(OUTPUTS, index, NAMES).iloc[:, :3], Y, method="ols")
    upper = rolled.plot()
    lower = upper.figure.axes[1]
    upper.figure.canvas.draw()
    assert lower.get_xlabel() == label
    assert [text.get_text() for text in upper.get_legend().texts] == [r"\$\b\$", "_hidden", "c"]
    assert_allclose(upper.lines[1].get_ydata(), rolled.weights.iloc[20:, 0])
    assert lower.lines[0].get_ydata()[-1] == pytest.approx(-30 * rolled.summary().vs_mean["blend"])


@pytest.mark.parametrize(("method", "bands"), [("mean", 8), ("gem", 0)])
def test_shares_are_stacked_and_the_lighter_models_go_unnamed(method, bands):
    given = plt.subplots()[1]
    assert rolling_blend(OUTPUTS, Y, method=method).plot(given) is given
    assert len(given.collections) == bands
    assert "3 more" in [text.get_text() for text in given.get_legend().texts]
