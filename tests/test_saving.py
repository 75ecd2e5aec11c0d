import json
import os

import numpy as np
import pytest

from toolkit import saving
from toolkit.saving import read_document, write_document


@pytest.fixture
def path(tmp_path):
    write_document(tmp_path / "é.json", "blend", 1, {"x": [0.1, 2]})
    return tmp_path / "é.json"


def test_values_come_back_exactly_from_strict_json(path):
    floats = np.random.default_rng(0).normal(size=9) * 1e-300
    body = {"a": floats, "b": (np.int8(1), "größe", None), "c": {2: np.array([-np.inf, 1])}}
    write_document(path, "search", 3, body)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    expected = {"a": floats.tolist(), "b": [1, "größe", None], "c": {"2": [-np.inf, 1]}}
    assert read_document(path) == ("search", 3, expected)


def test_layout_does_not_matter(path):
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_document(path)[2] == {"x": [0.1, 2]}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space.*é.json"):
        write_document(path, "blend", 1, {"x": 5})
    assert read_document(path)[2] == {"x": [0.1, 2]}
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_links_and_permissions(path):
    link = path.with_name("latest.json")
    link.symlink_to(path)
    path.chmod(0o600)
    write_document(link, "blend", 1, {"x": 5})
    assert read_document(path)[2] == {"x": 5}
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_places_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.x.json"):
        write_document(tmp_path / "absent" / "x.json", "blend", 1, {})
    (tmp_path / "folder").mkdir()
    with pytest.raises(ValueError, match="not a regular file"):
        write_document(tmp_path / "folder", "blend", 1, {})
    with pytest.raises(ValueError, match="not a regular file"):
        read_document(tmp_path)
    with pytest.raises(ValueError, match="name of a file"):
        read_document(3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-9], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: b"\x80\x04pickle", "not valid JSON"),
        (lambda content: b"[" * 100_000, "not valid JSON"),
        (lambda content: b"[1]", "not saved by this toolkit"),
        (lambda content: content.replace(b"0.1", b"0.2"), "checksum"),
        (lambda content: content.replace(b'"version":1', b'"version":true'), "version"),
    ],
)
def test_damage_is_named(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        read_document(path)


def test_nothing_is_written_that_could_not_be_read(path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        write_document(path, "blend", 1, {"x": list(range(1000))})
    assert read_document(path)[2] == {"x": [0.1, 2]}
