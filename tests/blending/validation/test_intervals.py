from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import toolkit
from tests.blending import naive
from toolkit.blending.methods.options import METHODS
from toolkit.saving import read_document, write_document

OUTPUTS, Y = naive.pool(0, n=90, p=4)
GROUPS = np.arange(90) % 3
SAVED = Path(__file__).parents[2] / "released" / "saved"


def reach(fit, level=0.9):
    row = fit.predict_interval(OUTPUTS[:1], level).iloc[0]
    assert row.prediction == fit.predict(OUTPUTS[:1])[0]
    assert row.upper - row.prediction == pytest.approx(row.prediction - row.lower)
    return row.upper - row.prediction


@pytest.mark.parametrize("folds", [GROUPS, np.arange(90)], ids=["groups", "one out"])
@pytest.mark.parametrize("method", ["pcr", "ridge"])
def test_the_reach_is_an_order_statistic_of_the_held_out_errors(method, folds):
    fit, errors = toolkit.blend(OUTPUTS, Y, method=method, folds=folds), []
    for train, test in naive.pairs(folds):
        weights, intercept = getattr(naive, method)(OUTPUTS[train], Y[train], fit.setting)
        errors.extend(abs(OUTPUTS[test] @ weights + intercept - Y[test]))
    assert reach(fit) == pytest.approx(sorted(errors)[82 - 1])  # ⌈0.9 × 91⌉
    assert reach(fit, 90 / 91) == pytest.approx(max(errors))


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS if method != "subset"),
        {"method": "subset", "size": 2, "folds": 3},
        {"missing": "fill", "folds": 3},
        {"loss": "absolute"},
    ],
    ids=str,
)
def test_intervals_cover_exchangeable_rows(options):
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        outputs, y = naive.pool(seed, n=1300, p=4)
        y += 0.3 * rng.standard_t(3, len(y))
        if "missing" in options:
            outputs[:, 1:][rng.random((len(y), 3)) < 0.2] = np.nan
        fit = toolkit.blend(outputs[:300], y[:300], **{"folds": 5} | options)
        bands = (fit.predict_interval(outputs[300:], level) for level in (0.8, 0.9))
        covered.append([np.mean((b.lower <= y[300:]) & (y[300:] <= b.upper)) for b in bands])
    assert_allclose(np.mean(covered, axis=0), [0.8, 0.9], atol=0.03)


def test_many_rows_are_sampled_and_thinned():
    outputs, y = naive.pool(0, n=30_000, p=2)
    fit = toolkit.blend(outputs, y)
    band = fit.predict_interval(outputs)
    assert np.mean((band.lower <= y) & (y <= band.upper)) == pytest.approx(0.9, abs=0.01)


def test_whole_weights_are_copies_and_repeated_splits_are_not():
    counts = 1 + np.arange(90) % 4
    rows = np.repeat(np.arange(90), counts)
    weighted = toolkit.blend(OUTPUTS, Y, folds=GROUPS, sample_weight=counts)
    copied = toolkit.blend(OUTPUTS[rows], Y[rows], folds=GROUPS[rows])
    assert reach(weighted) == pytest.approx(reach(copied))
    once, twice = (toolkit.blend(OUTPUTS, Y, folds=naive.pairs(GROUPS) * k) for k in (1, 2))
    assert reach(once) == pytest.approx(reach(twice))


def test_a_saved_blend_keeps_its_intervals_and_a_frame_its_index(tmp_path):
    frame = pd.DataFrame(OUTPUTS, [f"r{i}" for i in range(90)], list("abcd"))
    fit, path = toolkit.blend(frame, Y, method="convex"), tmp_path / "blend.json"
    fit.prune().save(path)
    band = toolkit.load(path).predict_interval(frame)
    pd.testing.assert_frame_equal(band, fit.predict_interval(frame), check_exact=True)
    assert band.index.equals(frame.index)
    kind, version, body = read_document(path)
    body["calibration"]["errors"].reverse()
    write_document(path, kind, version, body)
    with pytest.raises(ValueError, match="held-out errors must rise"):
        toolkit.load(path)


def test_a_blend_without_held_out_errors_says_so_and_can_be_calibrated():
    with pytest.raises(ValueError, match="lacks the held-out errors.*older release"):
        toolkit.load(SAVED / "filling-blend-2.json").predict_interval(OUTPUTS)
    for cause, fit in {
        "without folds": toolkit.blend(OUTPUTS[:51], Y[:51], method="ols", folds=None),
        "streamed": toolkit.blend_batches([(OUTPUTS[:51], Y[:51])]),
    }.items():
        with pytest.raises(ValueError, match=f"{cause}.*calibrate"):
            fit.predict_interval(OUTPUTS)
        errors = np.sort(abs(fit.predict(OUTPUTS[51:]) - Y[51:]))
        assert reach(fit.calibrate(OUTPUTS[51:], Y[51:])) == pytest.approx(errors[36 - 1])


@pytest.mark.parametrize("level", [0, 1, 90, -0.1, np.nan, "0.9", None, True, 0.999])
def test_a_bad_level_is_refused_by_name(level):
    with pytest.raises(ValueError, match="^level"):
        toolkit.blend(OUTPUTS, Y).predict_interval(OUTPUTS, level)
