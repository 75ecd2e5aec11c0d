import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import toolkit
from tests.blending import naive
from toolkit.plots.blending import plot_comparison

OUTPUTS, Y = naive.pool(0, n=60, p=3)
FRAME = pd.DataFrame(OUTPUTS, columns=["a", r"$\b$", "c"])


@pytest.mark.parametrize(("method", "label"), [("pcr", "components kept"), ("ridge", "penalty")])
def test_the_curve_and_the_choice(method, label):
    fit, given = toolkit.blend(FRAME, Y, method=method), plt.subplots()[1]
    assert fit.plot_cv(given) is given
    curve, choice = given.lines
    assert_allclose(curve.get_ydata(), fit.cv_error)
    assert (choice.get_xdata()[0], given.get_xlabel()) == (fit.setting, label)


@pytest.mark.parametrize("options", [{"method": "nnls"}, {"rule": 1, "folds": None}])
def test_a_blend_without_a_curve_says_so(options):
    with pytest.raises(ValueError, match="no curve"):
        toolkit.blend(FRAME, Y, **options).plot_cv()


def test_weights_are_bars_with_literal_names():
    fit = toolkit.blend(FRAME, Y)
    ax = fit.plot_weights()
    ax.figure.canvas.draw()
    assert_allclose([bar.get_height() for bar in ax.patches], fit.weights)
    assert len(ax.get_xticklabels()) == 3


def test_a_comparison_has_its_best_method_on_top():
    table = toolkit.compare_blends(FRAME, Y, ["pcr", "nnls"], 3)
    ax = plot_comparison(table)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table.index[::-1])
    assert_allclose([bar[0].get_xdata()[0] for bar in ax.containers], table["error"][::-1])
