"""Whatever a file holds, `load` gives a clear error or a result that works."""

import copy
import json
import random
import warnings

import numpy as np
import pytest

import toolkit
from toolkit.saving import read_document, write_document

DATA = np.random.default_rng(0).normal(size=(80, 40))
HARD = {"data": DATA, "sizes": [2, 14], "top": 2, "workers": 1}
ODD = [None, True, -1, 0, 1, 39, 40, 2**31, 2**63, 10**400, 0.5, 1e308, -np.inf, np.nan, "", "x"]
ODD += [[], [[]], {}, [0, 0], [-1]]


def unfinished():
    with pytest.warns(UserWarning, match="time"):
        return toolkit.best_subsets(**HARD, time_limit=0.05)


MAKERS = {
    "blend": lambda: toolkit.blend(DATA[:, :3], DATA[:, :4].sum(axis=1)),
    "search": lambda: toolkit.best_subsets(DATA[:, :5], [1, 2], top=2),
    "regression": lambda: toolkit.best_subsets(DATA[:, :5], [1, 2], criterion="r2", target=4),
    "unfinished": unfinished,
}


@pytest.fixture(params=[*list(MAKERS)[:3], pytest.param("unfinished", marks=pytest.mark.compiled)])
def saved(request, tmp_path):
    path = tmp_path / f"{request.param}.json"
    MAKERS[request.param]().save(path)
    return path


def loads(path):
    """Whether the file loads. If it does, everything that a user would do next must work."""
    try:
        result = toolkit.load(path)
    except ValueError as error:
        assert path.name in str(error)  # noqa: PT017
        return False
    assert repr(result)
    assert result._repr_html_()
    result.save(path.with_name("again.json"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if isinstance(result, toolkit.Blend):
            assert len(result.predict(DATA[:, : len(result.weights)])) == len(DATA)
        elif path.stem == "unfinished":
            resume(result)
    return True


def resume(result):
    try:
        found = toolkit.best_subsets(**HARD, resume=result, time_limit=0.002)
    except ValueError:
        return
    for size in HARD["sizes"]:
        assert len(set(found[size].indices)) == size
        assert found[size].value == pytest.approx(toolkit.score_subset(DATA, found[size].indices))


def mutate(body, rng):
    """Walk to a random place, then delete, repeat or replace what is there."""
    holder = body
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], list | dict)) or rng.random() < 0.2:
            break
        holder = holder[key]
    action = rng.random()
    if action < 0.15:
        del holder[key]
    elif action < 0.3 and isinstance(holder, list):
        holder.append(holder[key])
    elif action < 0.5 and isinstance(holder[key], str):
        holder[key] = "".join(rng.sample(holder[key], len(holder[key])))[rng.randrange(2) :]
    else:
        holder[key] = rng.choice(ODD)


def test_damaged_bytes_never_give_another_result(saved):
    rng, content, body = random.Random(0), saved.read_bytes(), read_document(saved)[2]
    assert loads(saved)
    for _ in range(100):
        place = rng.randrange(len(content))
        rest = rng.choice([b"", content[place + 1 :], content[place:], content[place + 9 :]])
        saved.write_bytes(content[:place] + rng.choice([b"", b"7", rng.randbytes(1)]) + rest)
        assert not loads(saved) or read_document(saved)[2] == body


def test_edits_with_a_fresh_checksum_are_refused_or_harmless(saved):
    kind, version, body = read_document(saved)
    outcomes = set()
    for seed in range(150):
        edited = copy.deepcopy(body)
        mutate(edited, random.Random(seed))
        write_document(saved, kind, version, edited)
        outcomes.add(loads(saved))
    assert outcomes == {True, False}


@pytest.mark.parametrize("change", [{"version": 999}, {"kind": "forest"}])
def test_a_file_from_a_later_release_says_so(saved, change):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(ValueError, match="(?i)newer.*upgrade"):
        toolkit.load(saved)
