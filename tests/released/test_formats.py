"""Files that a release has saved open whole in every later one. Never rewrite those in saved/."""

from pathlib import Path

import pytest

import toolkit
from toolkit.averaging import record as averages
from toolkit.blending import documents
from toolkit.blending.probabilities import result as probabilities
from toolkit.saving import read_document
from toolkit.scales import documents as short_forms
from toolkit.subsets.results import record
from toolkit.subsets.results.documents import SUBSET_VERSION

SAVED = Path(__file__).parent / "saved"
LATEST = {
    "blend": documents.VERSION,
    "model average": averages.VERSION,
    "probability blend": probabilities.VERSION,
    "search": record.VERSION,
    "short form": short_forms.VERSION,
}
LATEST["subset"] = SUBSET_VERSION
SWISS = toolkit.datasets.load("swiss")[0]


def test_every_version_of_every_format_has_its_file():
    kept = {read_document(path)[:2] for path in SAVED.glob("*.json")}
    assert kept == {(kind, v + 1) for kind, version in LATEST.items() for v in range(version)}


def assert_holds(new, old, where="body"):
    """Every value of `old` is in `new`, at the same place. A later version may add keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key} is lost"
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        assert new == old or (new != new and old != old), where


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_opening_and_saving_loses_nothing(path, tmp_path):
    """A file of the current version is saved as it was, and an older one with all that it held."""
    toolkit.load(path).save(tmp_path / "again.json")
    kind, version, body = read_document(path)
    kind_again, version_again, again = read_document(tmp_path / "again.json")
    assert kind_again == kind
    assert version <= version_again <= LATEST[kind]
    assert_holds(again, body)
    if version_again == version:
        assert_holds(body, again)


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


@pytest.mark.parametrize(
    ("name", "first_weight", "intercept"),
    [
        ("ridge", -0.1565549919786864, 70.42961418243408),
        ("nnls", 0.14229420487086258, 26.747549717713348),
    ],
)
def test_a_blend_of_version_1_keeps_its_last_bit(name, first_weight, intercept):
    fit = toolkit.load(SAVED / f"{name}-blend-1.json")
    assert (fit.method, fit.weights.iloc[0], fit.intercept) == (name, first_weight, intercept)


def test_a_heuristic_search_of_version_1():
    (best,) = toolkit.load(SAVED / "heuristic-search-1.json")
    assert (best.indices, best.proven) == ((5, 10, 16, 22), False)
    assert (best.value, best.bound) == (0.943167821905865, 0.9879373954115449)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("name", "options", "indices"),
    [
        (
            "wdbc",
            {"criterion": "gcd", "sizes": [3, 9], "include": [4], "exclude": [0]},
            (2, 4, 10, 11, 14, 16, 21, 28, 29),
        ),
        ("wdbc", {"criterion": "det", "sizes": [6, 7]}, (1, 4, 11, 13, 14, 16, 28)),
        (
            "sonar",
            {"criterion": "r2", "sizes": [6, 7, 8], "top": 2},
            (3, 11, 29, 30, 31, 35, 43, 48),
        ),
    ],
    ids=["gcd", "det", "r2"],
)
def test_unfinished_searches_of_version_1_resume_under_other_criteria(name, options, indices):
    data, target = toolkit.datasets.load(name)
    saved = toolkit.load(SAVED / f"unfinished-{options['criterion']}-search-1.json")
    target = target if options["criterion"] == "r2" else None
    found = toolkit.best_subsets(data, target=target, resume=saved, **options)
    assert (saved.proven, found.proven) == (False, True)
    assert found[len(indices)].indices == indices


def test_a_search_of_version_2():
    best = toolkit.load(SAVED / "search-2.json")[3]
    assert (best.indices, best.bic) == ((3, 4, 5), pytest.approx(645.62, abs=0.01))
    assert best.predict(SWISS)[0] == pytest.approx(69.48090928)
    assert best.summary().std_error["Education"] == pytest.approx(0.070260, abs=1e-6)


def test_a_search_of_version_2_keeps_its_formula_and_its_budget():
    found, wages = toolkit.load(SAVED / "formula-search-2.json"), toolkit.datasets.table("wages")
    assert (found.sizes, found.infeasible, found.best.cost) == ((1, 3), (9,), 2)
    assert found.best.terms == ("education", "gender", "poly(age, 2)")
    assert found.best.predict(wages[:1]) == pytest.approx([1.58457345])
    assert found.best.dropped_r2 == pytest.approx(0.2816004564)


@pytest.mark.compiled
def test_an_unfinished_search_of_version_2_resumes_under_its_constraints():
    saved, sonar = toolkit.load(SAVED / "unfinished-search-2.json"), toolkit.datasets.load("sonar")
    limits = {"groups": {"low": [0, 1, 2]}, "quotas": [(range(10, 20), 2, None)]}
    found = toolkit.best_subsets(sonar[0].iloc[:, :36], 7, resume=saved, **limits)
    assert (saved.proven, found.proven) == (False, True)
    assert found[7].indices == (0, 1, 2, 10, 15, 20, 24, 29, 33)


def test_a_subset_of_version_1():
    model = toolkit.load(SAVED / "subset-1.json")
    assert (model.terms, model.bic) == (("wage", "occupation"), pytest.approx(493.52184067))
    assert model.predict(toolkit.datasets.table("wages")[:1]) == pytest.approx([0.21230677])
    assert model.summary().std_error["wage"] == pytest.approx(0.02408279705)


@pytest.mark.parametrize(
    ("name", "table", "bic", "predictions", "last_error"),
    [
        ("interaction-subset-1", "wages", 708.94673363, [1.56021532, 1.88199882], 0.267478433),
        ("poisson-subset-1", "articles", 3335.8687426, [1.85196795, 1.41552030], 0.001952276),
        ("weighted-search-2", "wages", 3215.7602432, [6.95187202, 8.30860803], 0.099310740),
    ],
)
def test_the_models_of_c412489_predict_as_they_did(name, table, bic, predictions, last_error):
    found = toolkit.load(SAVED / f"{name}.json")
    model = found[3] if "search" in name else found
    assert model.bic == pytest.approx(bic)
    assert model.predict(toolkit.datasets.table(table)[:2]) == pytest.approx(predictions)
    assert model.summary().std_error.iloc[-1] == pytest.approx(last_error)


def test_a_blend_of_version_2_fills_gaps():
    fit = toolkit.load(SAVED / "filling-blend-2.json")
    gappy = SWISS.assign(Education=float("nan"))
    assert (fit.method, fit.beats_intercept) == ("ridge", True)
    assert fit.predict(gappy)[0] == pytest.approx(73.96352558)


def test_a_probability_blend_of_version_1():
    fit = toolkit.load(SAVED / "probability-blend-1.json")
    row = {"a": [0.2, 0.7, 0.1], "b": [float("nan")] * 3, "c": [0.0, 1.0, 0.0]}
    assert fit.predict(row).tolist() == ["elm"]
    assert fit.predict_proba(row)[0, 1] == pytest.approx(0.66741737)


def test_a_short_form_of_version_1():
    form = toolkit.load(SAVED / "short-form-1.json")
    assert form.key == {"E": ["-E2", "E4", "E5"], "O": ["O1", "-O2", "O3", "-O5"]}
    assert (form.proven, form.n_rows) == (True, 2800)
    figures = form.summary().loc["E", ["r", "alpha", "r_held_out"]]
    assert figures.tolist() == pytest.approx([0.933648, 0.670258, 0.933676], abs=1e-6)
    assert form.alternatives("E")["items"][2] == ("E2", "E3", "E5")
    assert form.score(toolkit.datasets.table("bfi")[:1]).iloc[0].tolist() == [4, 2.75]


def test_a_search_of_version_3_keeps_its_offset_and_its_intervals():
    model = toolkit.load(SAVED / "search-3.json")[2]
    new = toolkit.datasets.table("articles")[:1].assign(years=3)
    assert (model.terms, model.bic) == (("gender", "mentor"), pytest.approx(3376.95175016))
    expected = [1.44592763, 1.34976549, 1.5489407]
    assert model.predict_interval(new).iloc[0].tolist() == pytest.approx(expected)


def test_a_subset_of_version_2_keeps_its_trials_and_its_held_out_rows():
    model = toolkit.load(SAVED / "subset-2.json")
    assert (model.terms, len(model.holdout_rows)) == (("Agriculture", "Education"), 24)
    assert model.bic == pytest.approx(190.09982412)
    intervals = model.predict_interval(SWISS[:1].assign(shift=SWISS.Catholic / 100))
    assert intervals.iloc[0].tolist() == pytest.approx([0.74719942, 0.70362029, 0.78631674])


def test_a_subset_of_version_2_keeps_its_cross_validation():
    model = toolkit.load(SAVED / "cv-subset-2.json")
    assert (model.size, model.ridge) == (4, 0.03)
    assert model.cv_error.loc[4, 0.03] == pytest.approx(56.67622953)
    assert model.predict(SWISS[:1]) == pytest.approx([72.33583743])


@pytest.mark.compiled
def test_an_unfinished_model_and_a_search_with_a_ridge_resume():
    data, target = toolkit.datasets.load("sonar")
    saved = toolkit.load(SAVED / "unfinished-subset-2.json")
    model = toolkit.best_model(data, target=target, resume=saved)
    assert (saved.proven, model.proven) == (False, True)
    assert model.indices == (3, 10, 15, 19, 35, 43, 48)
    saved = toolkit.load(SAVED / "unfinished-ridge-search-3.json")
    found = toolkit.best_subsets(data, 9, target=target, ridge=0.1, resume=saved)
    assert (saved.proven, found.proven) == (False, True)
    assert found[9].indices == (3, 10, 11, 15, 20, 35, 44, 48, 51)


def test_a_model_average_of_version_1():
    average = toolkit.load(SAVED / "model-average-1.json")
    assert (average.exact, average.models[0].terms) == (True, ("wage", "occupation"))
    assert average.inclusion["gender"] == pytest.approx(0.22954972)
    intervals = average.predict_interval(toolkit.datasets.table("wages")[:1])
    assert intervals.iloc[0].tolist() == pytest.approx([0.19587283, 0.11251353, 0.3119794])
