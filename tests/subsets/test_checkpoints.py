"""A checkpoint replaces no other work, and its failure ends no search."""

import errno
import os
import re
import warnings

import pytest

import toolkit
from tests.subsets import brute
from toolkit import best_subsets, load
from toolkit.subsets.exact import slices

X = brute.table(0, 12)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.json"


def stage(**options):
    with warnings.catch_warnings(action="ignore"):
        return best_subsets(X, 5, time_limit=0, **options)


def refused(path, message, **options):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message) as refusal:
        best_subsets(**{"data": X, "sizes": 5, "checkpoint": path} | options)
    assert "resume=" in str(refusal.value)
    assert path.read_bytes() == before
    return str(refusal.value)


def test_it_ends_as_the_result_and_may_start_as_an_empty_file(path):
    path.touch()
    found = best_subsets(X, 3, checkpoint=path)
    assert load(path)[3] == found[3]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "change", [{"data": X[1:]}, {"sizes": 4}, {"top": 2}, {"criterion": "rv"}, {"requires": {0: 1}}]
)
def test_another_search_is_not_overwritten(change, path):
    best_subsets(X, 5, checkpoint=path)
    refused(path, "another search", **change)


def test_no_other_file_is_overwritten(path):
    path.write_text("a,b\n1,2\n")
    refused(path, "no search")
    best_subsets(X, 5)[5].save(path)
    refused(path, "holds a subset")
    best_subsets(X, 5, method="forward").save(path)
    refused(path, "method='forward'")


def test_a_restarted_job_loses_nothing_and_the_advice_works(path, slice_length):
    slice_length(5000)
    early = stage(checkpoint=path)
    later = stage(checkpoint=path, resume=early)
    refused(path, "later stage", resume=early)
    advice = re.search(r"resume=(\S+)", refused(path, "later stage"))[1]
    found = best_subsets(X, 5, checkpoint=path, resume=eval(advice, {"toolkit": toolkit}))
    assert found.proven
    assert found.nodes > later.nodes > early.nodes
    refused(path, "later stage")


def test_a_file_that_another_job_has_taken_is_left_to_it(path, monkeypatch):
    theirs, run = best_subsets(X, 2), slices.run
    monkeypatch.setattr(slices, "run", lambda job: theirs.save(path) or run(job))
    with pytest.warns(UserWarning, match="not written.*another program"):
        assert best_subsets(X, 5, checkpoint=path).proven
    assert load(path).sizes == (2,)


@pytest.mark.parametrize("code", [errno.EACCES, errno.ENOSPC])
@pytest.mark.parametrize("failures", [1, 10**6])
def test_a_failed_write_warns_once_and_is_tried_again(
    code, failures, path, slice_length, monkeypatch
):
    replace, left = os.replace, iter(range(failures))

    def failing(source, target):
        if target == path and next(left, None) is not None:
            raise OSError(code, os.strerror(code))
        replace(source, target)

    slice_length(1000)
    monkeypatch.setattr(os, "replace", failing)
    with pytest.warns(UserWarning, match=f"not written.*{os.strerror(code)}") as caught:
        assert best_subsets(X, 5, checkpoint=path, checkpoint_interval=0).proven
    assert len(caught) == 1
    assert load(path).proven if failures == 1 else not list(path.parent.iterdir())


def test_a_place_that_cannot_hold_a_file_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.delattr(slices, "run")
    with pytest.raises(FileNotFoundError, match="absent"):
        best_subsets(X, 5, checkpoint=tmp_path / "absent" / "search.json")
    with pytest.raises(ValueError, match="not a regular file"):
        best_subsets(X, 5, checkpoint=tmp_path)
