"""What a saved search or subset can still do, and what `load` refuses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import toolkit
from toolkit import best_subsets, datasets
from toolkit.saving import read_document, write_document
from toolkit.subsets.results import training, training_documents

SWISS, WAGES = datasets.load("swiss")[0], datasets.table("wages")
RELEASED = Path(__file__).parents[2] / "released" / "saved"
LIMITS = {
    "groups": {"school": ["Examination", "Education"]},
    "requires": {"Catholic": "Agriculture"},
    "quotas": [(["school", "Infant.Mortality"], 1, None)],
    "costs": [0, 1, 1, 1, 2, 3],
    "budget": 6,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.json"


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (SWISS, {"criterion": "r2", "target": "Fertility", "intercept": False} | LIMITS),
        (SWISS.to_numpy(), {"criterion": "r2", "target": 0, "sample_weight": SWISS.Catholic}),
        (SWISS, {"criterion": "r2", "target": ["Fertility", "Catholic"], "method": "swap"}),
        (WAGES, {"formula": "np.log(wage) ~ poly(age, 2) + bs(education, df=4) + C(sector)*union"}),
    ],
)
def test_everything_survives_to_the_last_bit(data, options, path):
    found = best_subsets(data, [1, 2, 3, 4], top=2, **options)
    found.save(path)
    loaded = toolkit.load(path)
    assert (repr(loaded), loaded.infeasible) == (repr(found), found.infeasible)
    pd.testing.assert_frame_equal(loaded.to_frame(), found.to_frame(), check_exact=True)
    found.best.save(path)
    pairs = [*zip(found.top(2), loaded.top(2), strict=True), (found.best, toolkit.load(path))]
    for ours, theirs in pairs:
        assert ours == theirs
        assert_array_equal(ours.predict(data), theirs.predict(data))
        assert_array_equal(ours.reconstruct(data), theirs.reconstruct(data))
        assert ours.summary().equals(theirs.summary())
        assert ours.explained.equals(theirs.explained)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"budget": 5.5}, "costs or budget"),
        ({"sample_weight": SWISS.Catholic}, "sample_weight"),
        ({"intercept": False}, "intercept=True, not False"),
    ],
)
def test_a_search_resumes_only_under_its_own_constraints_and_weights(change, cause, path):
    best_subsets(SWISS, 2, **LIMITS).save(path)
    assert best_subsets(SWISS, 2, resume=toolkit.load(path), **LIMITS).proven
    with pytest.raises(ValueError, match=cause):
        best_subsets(SWISS, 2, resume=toolkit.load(path), **LIMITS | change)


@pytest.mark.compiled
def test_an_unfinished_search_with_groups_resumes_from_its_file(path):
    items = datasets.load("sonar")[0].iloc[:, :36]
    groups = {f"pair {j}": [j, j + 1] for j in range(0, 12, 2)}
    options = {"sizes": [2, 7], "groups": groups, "quotas": [(range(20, 30), 2, 3)]}
    with pytest.warns(UserWarning, match="time limit"):
        best_subsets(items, time_limit=0, **options).save(path)
    stopped = toolkit.load(path)
    resumed = best_subsets(items, resume=stopped, **options)
    assert resumed[7].indices == best_subsets(items, **options)[7].indices
    assert (stopped.best.proven, resumed.best.proven) == (False, True)
    assert stopped.best.bound >= resumed.best.value


def test_format_1_predicts_and_says_how_to_get_the_rest():
    old = toolkit.load(RELEASED / "search-1.json")
    options = {"criterion": "r2", "target": "Fertility", "top": 2}
    new = best_subsets(SWISS, old.sizes, resume=old, **options)
    for rows in SWISS, SWISS.to_numpy(), SWISS[list(old[3].columns)].to_numpy():
        assert_allclose(old[3].predict(rows), new[3].predict(SWISS))
    with pytest.raises(ValueError, match="format 1.*resume="):
        old[3].summary()
    assert new[3].summary().shape == (4, 6)


@pytest.mark.compiled
def test_a_file_grows_with_the_columns_not_with_the_rows_or_their_square(path):
    wide = np.random.default_rng(0).normal(size=(200, 3000))
    found = best_subsets(wide, 2, exclude=range(20, 3000))
    found.save(path)
    assert path.stat().st_size < 100 * 3000
    assert_array_equal(toolkit.load(path)[2].reconstruct(wide[:2]), found[2].reconstruct(wide[:2]))


def test_correlations_too_many_for_a_file_are_left_out_with_a_warning(path, monkeypatch):
    monkeypatch.setattr(training_documents, "MAX_VECTOR_BYTES", 100)
    found = best_subsets(SWISS, 2, criterion="r2", target="Fertility")
    with pytest.warns(UserWarning, match="reconstruct and explained will not work"):
        found.save(path)
    assert_allclose(toolkit.load(path)[2].predict(SWISS), found[2].predict(SWISS))
    with pytest.raises(ValueError, match="too many for this file"):
        toolkit.load(path)[2].reconstruct(SWISS)


def test_a_running_checkpoint_leaves_out_many_correlations(monkeypatch):
    from toolkit.subsets.problem.arguments import pose

    monkeypatch.setattr(training, "LARGE", 5)
    problem = pose(SWISS, criterion="r2", target="Fertility")
    assert training.training_of(problem, [(0, 1)], brief=True).moments.vectors.shape == (3, 3)
    assert training.training_of(problem, [(0, 1)], brief=False).moments.vectors.shape == (6, 3)


def test_an_expression_of_ones_own_needs_consent(path):
    found = best_subsets(WAGES, 1, formula="wage ~ I(education.clip(8, 16)) + union")
    for result in found, found[1]:
        result.save(path)
        with pytest.raises(ValueError, match=r"education\.clip.*trusted=True"):
            toolkit.load(path)
    assert_array_equal(toolkit.load(path, trusted=True).predict(WAGES), found[1].predict(WAGES))


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body["training"].update(vectors="AAAA"),
        lambda body: body["training"].update(slots=[99] * 7),
        lambda body: body["training"].update(means=None),
        lambda body: body["question"]["constraints"].update(budget=0.5),
        lambda body: body["question"]["constraints"].update(requires=[[0, 99]]),
        lambda body: body["question"]["constraints"]["terms"].pop(),
        lambda body: body["question"].update(family="binomial"),
    ],
)
def test_a_malformed_field_is_refused(edit, path):
    best_subsets(SWISS, 2, criterion="r2", target="Fertility", **LIMITS).save(path)
    kind, version, body = read_document(path)
    edit(body)
    write_document(path, kind, version, body)
    with pytest.raises(ValueError, match="Cannot load"):
        toolkit.load(path)
