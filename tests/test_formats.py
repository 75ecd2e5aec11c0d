"""Files that a release has saved open whole in every later one. Never rewrite those in saved/."""

from pathlib import Path

import pytest

import toolkit
from toolkit.blending import documents
from toolkit.saving import read_document
from toolkit.subsets import record

SAVED = Path(__file__).parent / "saved"
SWISS = toolkit.datasets.load("swiss")[0]


def test_every_version_of_every_format_has_its_file():
    kept = {read_document(path)[:2] for path in SAVED.glob("*.json")}
    latest = {"blend": documents.VERSION, "search": record.VERSION}
    assert kept == {(kind, v + 1) for kind, version in latest.items() for v in range(version)}


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-1.json")), ids=lambda path: path.stem)
def test_opening_and_saving_loses_nothing(path, tmp_path):
    toolkit.load(path).save(tmp_path / "again.json")
    assert read_document(tmp_path / "again.json") == read_document(path)


def test_a_blend_of_version_1():
    fit = toolkit.load(SAVED / "blend-1.json")
    assert (fit.method, fit.n_components, fit.n_rows) == ("pcr", 3, 47)
    assert fit.cv_error[3] == pytest.approx(58.33197477)
    again = toolkit.blend(SWISS.iloc[:, 1:], SWISS.Fertility, rule=3)
    assert fit.predict(SWISS) == pytest.approx(again.predict(SWISS))


def test_a_search_of_version_1():
    best, second = toolkit.load(SAVED / "search-1.json").top(3)
    assert (best.indices, second.indices, best.proven) == ((3, 4, 5), (1, 3, 4), True)
    assert (best.value, best.cp) == pytest.approx((0.6625438174, 8.1781615951))
    assert best.coefficients["Education"] == pytest.approx(-0.7592457666)


@pytest.mark.compiled
def test_an_unfinished_search_of_version_1_resumes():
    saved = toolkit.load(SAVED / "unfinished-search-1.json")
    assert (saved[2].proven, saved[10].proven) == (True, False)
    items = toolkit.datasets.load("bfi")[0].dropna()
    found = toolkit.best_subsets(items, [2, 10], top=2, resume=saved)
    fresh = toolkit.best_subsets(items, [2, 10], top=2)
    assert found.proven
    assert found[10].indices == (1, 4, 6, 9, 10, 15, 19, 20, 21, 23)
    for size in 2, 10:
        for ours, theirs in zip(found.top(size), fresh.top(size), strict=True):
            assert (ours.indices, ours.value) == (theirs.indices, pytest.approx(theirs.value))
