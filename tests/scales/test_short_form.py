import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import toolkit
from tests.scales import brute
from toolkit import saving, short_form

BFI = toolkit.datasets.table("bfi")
FULL = BFI.dropna()
KEY = {"E": ["E5", "-E1", "-E2", "E3", "E4"], "N": ["N1", "N2", "N3", "N4", "N5"]}
KEYED = FULL.filter(like="E").to_numpy() * [-1, -1, 1, 1, 1]
FORM = short_form(FULL, KEY, {"E": 3, "N": 5})


def test_the_summary_has_the_textbook_statistics():
    best = brute.ranked(KEYED, brute.allowed(5, 3))[0]
    assert FORM.items["E"] == tuple(f"E{j + 1}" for j in best)
    row = FORM.summary().loc["E"]
    assert row.r == pytest.approx(brute.r(KEYED, best))
    assert row.alpha == pytest.approx(brute.alpha(KEYED, best))
    assert row.alpha_full == pytest.approx(brute.alpha(KEYED, range(5)))
    ratio = KEYED[:, best].sum(axis=1).std() / KEYED.sum(axis=1).std()
    assert row.r_corrected == pytest.approx(row.r - (1 - row.alpha) * ratio)
    # R 4.2.2 on the same rows: psych::alpha, and ω from the loadings of factanal(items, 1).
    assert FORM.summary().alpha["N"] == pytest.approx(0.8169468843)
    assert FORM.summary().omega["N"] == pytest.approx(0.8163033683, abs=1e-5)


def test_held_out_rows_are_scored_by_the_form_that_was_chosen_without_them():
    rng = np.random.default_rng(0)
    keyed = rng.normal(size=(45, 9)) + 0.8 * rng.normal(size=(45, 1))
    centred = keyed - keyed.mean(axis=0)
    labels = np.arange(45) % 3
    kept = np.empty((45, 3))
    for fold in range(3):
        best = brute.ranked(keyed[labels != fold], brute.allowed(9, 3))[0]
        kept[labels == fold] = centred[labels == fold][:, best]
    short = kept.sum(axis=1)
    full = centred.sum(axis=1)
    row = short_form(keyed, {"s": range(9)}, 3, folds=labels).summary().iloc[0]
    assert row.r_held_out == pytest.approx(short @ full / np.sqrt(short @ short * (full @ full)))
    assert row.alpha_held_out == pytest.approx(1.5 * (1 - np.sum(kept**2) / (short @ short)))
    assert row.r_held_out < row.r


def test_weights_gaps_other_columns_and_units():
    table = FULL[:200]
    copies = np.arange(200) % 3
    labels = np.arange(200) % 4
    weighted = short_form(table.assign(who="x"), KEY, 3, sample_weight=copies, folds=labels)
    repeated = table.iloc[np.arange(200).repeat(copies)] * 1e100
    expected = short_form(repeated, KEY, 3, folds=labels.repeat(copies))
    pd.testing.assert_frame_equal(weighted.summary(), expected.summary())

    with pytest.warns(UserWarning, match="Dropped"):
        dropped = short_form(BFI, KEY, 3, missing="drop")
    complete = short_form(BFI.filter(regex="E|N").dropna(), KEY, 3)
    pd.testing.assert_frame_equal(dropped.summary(), complete.summary())

    items = BFI.filter(like="N")
    covariances = items.corr() * np.outer(items.std(), items.std())
    row = short_form(BFI, KEY, 3, missing="pairwise").summary().loc["N"]
    assert row.alpha_full == pytest.approx(1.25 * (1 - items.var().sum() / covariances.sum().sum()))
    assert row.r_held_out == pytest.approx(row.r, abs=0.005)


def test_any_kind_of_table_and_any_names():
    table = FULL.filter(like="E")
    expected = FORM.summary().r["E"]
    named = {"-a": "-a", "b": "-b", 7: "7", "<i>$x$": "<i>$x$", "e": "e"}
    for data, key in [
        (table.to_numpy(), ["-0", "-1", 2, 3, 4]),
        (table.to_dict("list"), KEY["E"]),
        (pytest.importorskip("polars").DataFrame(table.to_dict("list")), KEY["E"]),
        (table.set_axis(list(named), axis=1), ["--a", *list(named.values())[1:]]),
    ]:
        found = short_form(data, {"<b>$": key}, 3)
        assert found.summary().r.iloc[0] == pytest.approx(expected)
        assert np.allclose(found.score(data).iloc[:, 0], FORM.score(FULL).E)
    assert "<b>" not in found._repr_html_()
    assert found.plot().get_legend().get_texts()[0].get_text() == r"<b>\$"


def test_scores_reverse_within_the_range_and_average_what_was_answered():
    key = {"E": ["-E1", "E3", "E4", "E5"]}
    new = pd.DataFrame({"E1": [2, 2, 2, None], "E3": [6, 6, None, None]}, list("abcd"))
    new = new.assign(E4=[3, None, None, None], E5=[4, None, None, None])
    seen = short_form(FULL, key, 4)
    assert seen.answer_range == {"E": (1, 6)}
    assert seen.score(new).E.tolist() == pytest.approx([4.5, 5.5, np.nan, np.nan], nan_ok=True)
    assert seen.score(new, min_answered=0).E.isna().tolist() == [False, False, False, True]
    assert seen.score(new.loc["a"]).E["a"] == 4.5
    with pytest.warns(UserWarning, match="'E1' is 9 in row 0.*1 to 6"):
        seen.score(new.replace(2, 9))
    given = short_form(FULL, key, 4, answer_range=(1, 7))
    assert given.score(new).E["a"] == 4.75
    with pytest.raises(ValueError, match="'E1' is 9 in row 0.*1 to 7"):
        given.score(new.replace(2, 9))


def test_an_item_against_its_key_is_named():
    with pytest.warns(UserWarning, match="'E1' .* against its key.*'E1' needs a minus"):
        short_form(FULL, {"E": ["E1", "-E2", "E3", "E4", "E5"]}, 3)
    with pytest.warns(UserWarning, match="'N5' has a minus"):
        short_form(FULL, {"N": ["N1", "N2", "N3", "-N5"]}, 3)


def test_the_figure_shows_the_best_form_of_every_allowed_size():
    form = short_form(FULL, {"E": KEY["E"]}, 3, include="-E1", exclude=["E3"], folds=None)
    best = [brute.ranked(KEYED, brute.allowed(5, size, [0], [2]))[0] for size in range(1, 5)]
    expected = [brute.r(KEYED, items) for items in best]
    assert form.by_size().r["E"].tolist() == pytest.approx(expected)
    assert form.plot().lines[0].get_ydata() == pytest.approx(expected)


def test_a_saved_form_opens_whole_and_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "form.json"
    asked = {"min_alpha": {"E": 0.6}, "include": "E1", "exclude": "N1", "top": 3}
    form = short_form(BFI, KEY, {"E": 3, "N": 1}, missing="pairwise", answer_range=(0, 6), **asked)
    form.save(path)
    again = toolkit.load(path)
    assert repr(again) == repr(form)
    for table in "summary()", "alternatives('E')", "by_size()", "score(BFI)":
        pd.testing.assert_frame_equal(eval(f"again.{table}"), eval(f"form.{table}"))
    kind, version, body = saving.read_document(path)
    scale = body["scales"][0]
    for damage in {"items": [99]}, {"forms": [[0, 1, 2]]}, {"covariances": [[1]]}, {"proven": 2}:
        saving.write_document(path, kind, version, body | {"scales": [scale | damage]})
        with pytest.raises(ValueError, match="Cannot load"):
            toolkit.load(path)


@pytest.mark.processes
def test_a_small_scale_loads_no_kernel():
    program = (
        "from toolkit import datasets, scales; from toolkit.kernels.scales import sift\n"
        "items = datasets.table('bfi').dropna().iloc[:, :14]\n"
        "assert scales.short_form(items, {'s': list(items)}, 7).by_size().proven.all()\n"
        "assert not getattr(sift, 'signatures', None)"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"scales": {"E": ["E3", "-E6"]}}, "scale 'E' has 'E6', which is not a column"),
        ({"scales": KEY | {"X": ["A1", "-N2"]}}, "'N2' is in two scales, 'N' and 'X'"),
        ({"scales": {"E": ["E3", "-E3"]}}, "'E3' twice"),
        ({"scales": {"E": [1, -2]}}, "write '-2'"),
        ({"scales": {"E": "E1"}}, "must be a list"),
        ({"scales": {"E": ["E1"]}}, "has 1 item"),
        ({"scales": ["E1", "E2"]}, "must be a dict"),
        ({"sizes": 6}, "scale 'E', must be a whole number from 1 to 5"),
        ({"sizes": {"E": 2}}, "no number for scale 'N'"),
        ({"sizes": {"E": 2, "n": 2}}, "Did you mean 'N'"),
        ({"include": ["E1", "E2", "E3"]}, "include has 3"),
        ({"exclude": ["E1", "E2", "E3", "E4"]}, "exclude leaves 1"),
        ({"include": "E1", "exclude": "E1"}, "both include and exclude"),
        ({"include": "A1"}, "in no scale"),
        ({"min_alpha": 0.9}, r"scale 'E' reaches min_alpha=0.9: the best α is 0\.6882"),
        ({"min_alpha": 0.5, "sizes": 1}, "has no α"),
        ({"answer_range": (6, 1)}, "lowest and the highest"),
        ({"answer_range": (1, 5)}, "is 6 in row"),
        ({"top": 0}, "top"),
        ({"data": BFI}, 'missing="pairwise"'),
        ({"data": FULL[:2]}, "at least 3"),
        ({"data": FULL.assign(E3=2)}, "same answer to item 'E3'"),
        ({"data": FULL.assign(E3="often")}, "E3"),
        ({"data": FULL.assign(E3=FULL.E1), "scales": {"E": ["-E1", "E3"]}}, "same sum"),
    ],
)
def test_refusals(wrong, message):
    with pytest.raises(ValueError, match=message):
        short_form(**{"data": FULL, "scales": KEY, "sizes": 2} | wrong)
