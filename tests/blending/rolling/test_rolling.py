import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import toolkit
from tests.blending import naive
from toolkit.blending import rolling_blend
from toolkit.blending.methods.options import METHODS
from toolkit.blending.rolling import past

pytestmark = pytest.mark.filterwarnings("ignore:method=.robust")

OUTPUTS, Y = naive.pool(0, n=60, p=4)
GAPPY = naive.with_gaps(OUTPUTS)
DAYS = pd.date_range("2020-01-01", periods=60, name="day")


def refitted(row, window=60, forget=1.0, horizon=1, sample_weight=1.0, **options):
    """The slow twin: `blend` on the rows that may be known."""
    rows = np.arange(row - horizon + 1)[-window:]
    weights = (sample_weight * forget ** (rows[-1] - np.arange(60.0)))[rows]
    return toolkit.blend(OUTPUTS[rows], Y[rows], sample_weight=weights, **options)


@pytest.mark.parametrize(
    "schedule",
    [{}, {"forget": 0.9, "horizon": 3}, {"window": 15, "forget": 0.95}],
    ids=["all", "forget", "window"],
)
@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"method": "pcr", "rule": 2, "intercept": False},
        {"method": "ridge", "loss": "absolute"},
        {"method": "ridge", "rule": "cv_1se", "sample_weight": np.linspace(1, 3, 60)},
    ],
    ids=lambda options: "-".join([options["method"], *list(options)[1:]]),
)
def test_it_agrees_with_a_refit_each_time(options, schedule):
    asked = options | schedule | {"folds": 3}
    rolled = rolling_blend(OUTPUTS, Y, start=12, every=11, **asked)
    assert rolled.predictions[:12].isna().all()
    assert rolled.weights[:12].isna().all(axis=None)
    for first in range(12, 60, 11):
        fit, rows = refitted(first, **asked), slice(first, first + 11)
        assert_allclose(rolled.predictions[rows], fit.predict(OUTPUTS[rows]))
        assert_allclose(rolled.weights[rows] - fit.weights, 0, atol=1e-8)
    assert_allclose(rolled.blend.predict(OUTPUTS), refitted(60, **asked).predict(OUTPUTS))


@pytest.mark.parametrize(
    ("asked", "every"),
    [({"method": "ridge"}, 1), *(({"method": "ols", "window": 9}, k) for k in (1, 20))],
)
def test_row_by_row_and_by_leaps_past_the_window(asked, every):
    rolled = rolling_blend(OUTPUTS, Y, start=10, every=every, **asked)
    for row in range(10, 60, every):
        assert rolled.predictions[row] == pytest.approx(
            refitted(row, **asked).predict(OUTPUTS)[row]
        )


@pytest.mark.parametrize("condition", [1e3, 1e9])
def test_updates_keep_their_digits_on_near_copies_far_from_zero(condition):
    outputs, y = naive.conditioned(0, condition, n=80, p=5)
    rolled = rolling_blend(outputs + 100, y, method="pcr", start=75)
    fit = toolkit.blend(outputs[:79] + 100, y[:79])
    assert rolled.predictions[79] == pytest.approx(fit.predict(outputs + 100)[79], abs=1e-4)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "asked",
    [
        *({"method": method} for method in ("ridge", "pcr", "robust", "convex")),
        {"window": 25, "forget": 0.9},
        {"method": "nnls", "window": 25},
        {"method": "ols", "missing": "drop"},
    ],
    ids=str,
)
def test_it_never_looks_ahead(asked):
    """Row 44 knows its own outputs, and y up to row 41."""
    outputs, y, weights = GAPPY.copy(), Y.copy(), np.ones(60)
    outputs[45:] = 1e6 * OUTPUTS[45:] * [1, -2, np.nan, 1]
    y[42:] *= -1e6
    weights[42:] = 1e9
    asked = {"missing": "fill", "horizon": 3, "start": 20, "every": 4, "folds": 3} | asked
    one = rolling_blend(GAPPY, Y, **asked)
    other = rolling_blend(outputs, y, sample_weight=weights, **asked)
    assert one.predictions[:45].count() > 5
    assert_array_equal(one.predictions[:45], other.predictions[:45])
    assert_array_equal(one.weights[:45], other.weights[:45])
    assert not one.weights.equals(other.weights)
    shorter = rolling_blend(GAPPY[:44], Y[:44], **asked)
    assert_allclose(shorter.blend.weights, one.weights.iloc[44], atol=1e-8)


def test_forecasters_join_and_leave():
    outputs, y = naive.pool(1, n=200, p=4)
    gappy = outputs.copy()
    gappy[:80, 1] = gappy[100:, 2] = gappy[::3, 3] = np.nan
    before = gappy.copy()
    rolled = rolling_blend(gappy, y, method="gem", missing="fill")
    assert np.flatnonzero(rolled.weights[1].fillna(0))[0] == 90
    assert np.flatnonzero(rolled.weights[2])[-1] == 119
    assert_allclose(rolled.weights[20:].sum(axis=1), 1)
    complete = rolling_blend(outputs[:, [0, 3]], y, method="gem")
    assert rolled.summary().error["blend"] < 1.1 * complete.summary().error["blend"]
    shorter = rolling_blend(gappy[:198], y[:198], method="gem", missing="fill")
    assert shorter.blend.predict(gappy)[198] == pytest.approx(rolled.predictions[198])
    assert_array_equal(gappy, before)


@pytest.mark.parametrize("asked", [{"method": "ols"}, {"folds": 3}, {"folds": 3, "window": 50}])
def test_a_rota_keeps_sane_weights(asked):
    rota = np.where(np.arange(60)[:, None] % 4 == np.arange(4), OUTPUTS, np.nan)
    rolled = rolling_blend(rota, Y, missing="fill", every=5, **asked)
    assert rolled.weights.abs().max(axis=None) < 2
    assert_allclose(rolled.blend.weights, 0.25, atol=0.1)


@pytest.mark.parametrize(
    "asked", [{"missing": "fill", "folds": 3}, {"method": "ols", "window": 90}]
)
def test_the_rows_summarised_grow_in_proportion(asked, monkeypatch):
    summarise, read = past.summarise, []
    monkeypatch.setattr(past, "summarise", lambda s, c: read.append(len(s)) or summarise(s, c))
    outputs, y = naive.pool(0, n=1000, p=3)
    outputs = naive.with_gaps(outputs) if "missing" in asked else outputs
    rolling_blend(outputs, y, every=10, **asked)
    assert 1000 <= sum(read) < 15 * 1000  # a refit each time would read 50,000


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("missing", ["drop", "fill"])
def test_a_row_without_y_is_predicted_and_keeps_its_place_in_time(missing):
    y = Y.copy()
    y[[30, 31, 58, 59]] = np.nan
    rolled = rolling_blend(OUTPUTS, y, method="ols", window=20, forget=0.9, missing=missing)
    assert (rolled.predictions.count(), len(rolled.errors)) == (40, 36)
    fit = refitted(40, 20, 0.9, sample_weight=~np.isnan(y), method="ols")
    assert_allclose(rolled.weights.iloc[40], fit.weights)


def test_the_summary_the_display_and_the_intervals():
    frame = pd.DataFrame(OUTPUTS, DAYS, ["a", "<b>", "c", "d"])
    y = pd.Series(Y, DAYS)[::-1]
    rolled = rolling_blend(frame, y, method="convex", start="2020-01-22", horizon=2)
    assert rolled.start == 21
    misses = OUTPUTS - Y[:, None]
    leaders = [np.sum(misses[: t - 1] ** 2, axis=0).argmin() for t in range(21, 60)]
    best = np.sum(misses[21:] ** 2, axis=0).argmin()
    errors = np.array(
        [
            rolled.predictions[21:] - Y[21:],
            misses[21:].mean(axis=1),
            misses[np.arange(21, 60), leaders],
            misses[21:, best],
        ]
    )
    table = rolled.summary()
    assert table.index.tolist() == ["blend", "mean", "best_single", "best_in_hindsight"]
    assert_allclose(table.rmse**2, np.mean(errors**2, axis=1))
    assert_allclose(table.mae, np.mean(abs(errors), axis=1))
    assert_allclose(table.vs_mean, table.error - table.error["mean"], atol=1e-12)
    assert rolled.best_in_hindsight == frame.columns[best]
    assert rolled.errors.index.equals(DAYS[21:])
    assert "39 rows, 2 rows ahead" in repr(rolled)
    assert "&lt;b&gt;" in rolled._repr_html_()
    assert "<b>" not in rolled._repr_html_()
    band = rolled.blend.predict_interval(frame, 0.5)
    assert_allclose(band.upper - band.prediction, np.sort(abs(errors[0, :-1]))[20 - 1])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"start": 1}, "start=1.*from row 2"),
        ({"start": 60}, "last row, 59"),
        ({"start": "soon"}, "start must be"),
        ({"window": 1}, "window"),
        ({"forget": 0}, "forget"),
        ({"forget": 1.1}, "forget"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 59}, "horizon=59"),
        ({"every": 0}, "every"),
        ({"folds": np.arange(60) % 3}, "folds.*count"),
        ({"outputs": GAPPY}, 'missing="fill"'),
        ({"outputs": pd.DataFrame(OUTPUTS, DAYS[::-1])}, "time order.*sort_index"),
        ({"sample_weight": np.arange(60) > 57}, "Too few rows"),
    ],
)
def test_refusals(asked, message):
    with pytest.raises(ValueError, match=message):
        rolling_blend(**{"outputs": OUTPUTS, "y": Y} | asked)
