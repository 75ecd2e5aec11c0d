"""Searches that stop early: time limits, Ctrl-C, the bar, resuming and checkpoints."""

import os
import re
import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.subsets import brute
from toolkit import best_subsets, load, score_subset
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState

ROOT = Path(__file__).parents[3]
HOPELESS = np.random.default_rng(0).normal(size=(300, 80))
SMALL = brute.table(0, 12)


def stopped(*arguments, time_limit=0, **options):
    with pytest.warns(UserWarning, match="time limit.*not proven.*resume=") as caught:
        found = best_subsets(*arguments, time_limit=time_limit, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert not found.proven
    return found


def stages(path, **options):
    """The results of a search that stops after every slice, and goes on from a saved file."""
    found = []
    with warnings.catch_warnings(action="ignore"):
        while not found or not found[-1].proven:
            found.append(best_subsets(**options, time_limit=0, resume=found[-1] if found else None))
            found[-1].save(path)
            assert list(load(path)) == list(found[-1])
            found[-1] = load(path)
    return found


def open_subsets(found):
    return sum(node.count(size) for node in found._record.open for size in found.sizes)


@pytest.mark.parametrize(
    "criterion",
    [
        "rm",
        *(
            pytest.param(name, marks=pytest.mark.compiled)
            for name in [*brute.UNSUPERVISED[1:], "r2", *brute.CANONICAL]
        ),
    ],
)
def test_every_stage_is_sound_and_the_last_is_the_optimum(criterion, slice_length, tmp_path):
    x, y = SMALL[:, :10], SMALL[:, 10:] if criterion in brute.CANONICAL else SMALL[:, 10]
    s, h = (np.corrcoef(x.T), None) if criterion in brute.UNSUPERVISED else brute.effect_of(x, y)
    given = {"data": x, "criterion": criterion, "target": None if h is None else y}
    options = given | {"sizes": [2, 5, 6], "top": 2, "include": [3], "exclude": [7]}
    whole = best_subsets(**options)
    slice_length(2000)
    found = stages(tmp_path / "search.json", **options)
    assert len(found) > 2
    assert all(open_subsets(a) >= open_subsets(b) for a, b in pairwise(found))
    for size in whole.sizes:
        optimum = max(brute.value(s, c, criterion, h) for c in brute.subsets(10, size, [3], [7]))
        for best in (stage[size] for stage in found):
            assert best.value == pytest.approx(brute.value(s, best.indices, criterion, h))
            assert best.value - 1e-9 <= optimum <= best.bound + 1e-9
            assert not best.proven or best.indices == whole[size].indices
            assert 3 in best.indices
            assert 7 not in best.indices
        for before, after in pairwise(stage[size] for stage in found):
            assert before.value <= after.value + 1e-12
            assert before.bound >= after.bound - 1e-12
        assert [c.indices for c in found[-1].top(size)] == [c.indices for c in whole.top(size)]


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv", "det"])
def test_the_bound_starts_within_the_components_and_tightens(criterion, slice_length, tmp_path):
    x = brute.table(1, 14)
    slice_length(2000)  # short enough to stop among the last nodes
    found = stages(tmp_path / "search.json", data=x, sizes=6, criterion=criterion)
    bounds = [stage[6].bound for stage in found[:-1]]
    values = np.linalg.eigvalsh(np.corrcoef(x.T)) ** (2 if criterion == "rv" else 1)
    assert bounds[0] <= np.sqrt(values[-6:].sum() / values.sum()) + 1e-9
    if criterion == "det":  # linx at the root is tighter than the open nodes' own bounds
        assert found[-1][6].value <= bounds[-1] <= bounds[0] < 0
    else:
        assert bounds[-1] < bounds[0] - 1e-4


@pytest.mark.compiled
def test_resuming_visits_no_subset_twice(slice_length, tmp_path):
    options = {"data": SMALL[:, :8], "sizes": range(1, 9), "method": "enumerate"}
    slice_length(5000)
    found = stages(tmp_path / "search.json", **options)
    assert len(found) > 3
    assert found[-1].nodes == best_subsets(**options).nodes == 2**8 - 1
    assert all(a.seconds < b.seconds for a, b in pairwise(found))


def test_resuming_a_finished_search_does_nothing():
    found = best_subsets(SMALL, 3)
    again = best_subsets(SMALL, 3, resume=found)
    assert (again[3], again.nodes) == (found[3], found.nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": SMALL + np.eye(40, 12) * 1e-9}, "other data"),
        ({"data": SMALL[:, ::-1]}, "other data"),
        ({"data": SMALL[:, :11]}, "other data"),
        ({"data": None, "cov": np.corrcoef(SMALL.T)}, "other data"),
        ({"criterion": "rv"}, "criterion='rm', not 'rv'"),
        ({"sizes": [5, 6]}, r"sizes=\(6,\), not \(5, 6\)"),
        ({"top": 2}, "top=1, not 2"),
        ({"scale": False}, "scale=True, not False"),
        ({"include": [0]}, "include or exclude"),
        ({"exclude": [0]}, "include or exclude"),
        ({"method": "enumerate"}, "method='exact', not 'enumerate'"),
        ({"method": "swap"}, "resume belongs to an exact search"),
        ({"resume": "search.json"}, "toolkit.load"),
    ],
)
def test_resuming_another_question_is_refused(change, message, slice_length):
    slice_length(1)
    with pytest.raises(ValueError, match=message):
        best_subsets(**{"data": SMALL, "sizes": 6, "resume": stopped(SMALL, 6)} | change)


def test_resuming_with_another_target_or_from_a_heuristic_is_refused():
    x, options = SMALL[:, :6], {"sizes": 2, "criterion": "r2"}
    earlier = best_subsets(x, target=SMALL[:, 6], **options)
    with pytest.raises(ValueError, match="another matrix or target"):
        best_subsets(x, target=SMALL[:, 7], resume=earlier, **options)
    with pytest.raises(ValueError, match="holds a forward search"):
        best_subsets(x, 2, resume=best_subsets(x, 2, method="forward"))


@pytest.mark.compiled
@pytest.mark.parametrize("workers", [1, 3])
def test_a_time_limit_leaves_the_small_sizes_proven(workers):
    found = stopped(HOPELESS, [2, 3, 25, 30], time_limit=0.3, workers=workers)
    assert [best.proven for best in found] == [True, True, False, False]
    assert not found.interrupted
    assert found[25].value == pytest.approx(score_subset(HOPELESS, found[25].indices))
    assert found[25].value < found[25].bound < 1
    assert "not proven (time limit)" in repr(found)


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "r2", "det"])
def test_a_wide_search_that_never_began_shows_forward_selection(criterion, tune):
    tune(grace=0)  # as when swap would take too long
    x = brute.table(2, 201, 60)
    options = {"criterion": criterion, "target": 0 if criterion == "r2" else None, "scale": False}
    found = stopped(x, [4, 12], include=[5], **options)
    forward = best_subsets(x, [4, 12], include=[5], method="forward", **options)
    assert [best.indices for best in found] == [best.indices for best in forward]


@pytest.mark.parametrize("place", ["enter", "record", "split", "slice_of"])
def test_ctrl_c_between_any_two_steps_loses_no_subset(place, slice_length, monkeypatch):
    whole = best_subsets(SMALL, 6, top=3)
    slice_length(1000)
    owner = BySize if place == "enter" else SearchState
    step, calls = getattr(owner, place), []

    def interrupted(*arguments):
        calls.append(step(*arguments))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(owner, place, interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        found = best_subsets(SMALL, 6, top=3, workers=2)
    assert found.interrupted
    assert found[6].bound >= whole[6].value
    slice_length(1e6)
    resumed = best_subsets(SMALL, 6, top=3, resume=found)
    assert [c.indices for c in resumed.top(6)] == [c.indices for c in whole.top(6)]


@contextmanager
def child(script, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    preamble = f"import numpy as np, toolkit\nrandom = np.random.default_rng(0).normal\n{script}"
    command = [sys.executable, "-c", preamble]
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.processes
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("columns", [80, 200])
def test_a_real_ctrl_c(columns, tmp_path):
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it
found = toolkit.best_subsets(random(size=(300, {columns})), 30, time_limit=None, progress=True)
print(found.interrupted, found.proven, len(found[30].indices), found[30].value < found[30].bound)
"""
    with child(script, tmp_path) as process:
        os.read(process.stderr.fileno(), 1)  # the bar, so the search is under way
        process.send_signal(signal.SIGINT)
        printed, complaints = process.communicate(timeout=60)
    assert (process.returncode, printed) == (0, "True False 30 True\n"), complaints
    assert complaints.count("Warning") == complaints.count("was interrupted") == 1


@pytest.mark.processes
def test_a_killed_process_leaves_a_checkpoint_to_resume(tmp_path):
    script = """
toolkit.best_subsets(random(size=(300, 80)), 30, checkpoint="s.json", checkpoint_interval=0.01)
"""
    path, progress = tmp_path / "s.json", set()
    with child(script, tmp_path) as process:
        while len(progress) < 4:  # each look at the file, while it is being replaced, must load
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
            progress.update([load(path).nodes] if path.exists() else [])
    saved = load(path)
    assert saved.nodes >= max(progress)
    assert "not proven (checkpoint)" in repr(saved)
    resumed = stopped(HOPELESS, 30, resume=saved, checkpoint=path)
    assert resumed.nodes > saved.nodes
    assert open_subsets(resumed) < open_subsets(saved)
    assert load(path)[30] == resumed[30]


def test_a_truncated_or_newer_file_is_refused(slice_length, tmp_path):
    slice_length(1)
    path = tmp_path / "search.json"
    stopped(SMALL, 6, checkpoint=path)
    text = path.read_text()
    for changed, message in [
        (text[: len(text) // 2], "truncated"),
        (re.sub(r'"version":\d+', '"version":99', text), "newer.*Upgrade"),
    ]:
        path.write_text(changed)
        with pytest.raises(ValueError, match=message):
            load(path)
