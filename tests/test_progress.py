import pytest

from toolkit.progress import progress_bar


@pytest.mark.parametrize(
    ("progress", "quiet", "delay", "seen"),
    [
        (True, "1", {}, True),
        (False, "", {}, False),
        (None, "", {}, False),
        (None, "", {"delay": 0}, True),
        (None, "1", {"delay": 0}, False),
    ],
)
def test_when_the_bar_appears(progress, quiet, delay, seen, monkeypatch, capsys):
    monkeypatch.setenv("TOOLKIT_QUIET", quiet)
    with progress_bar(3, "counting", progress, **delay) as bar:
        bar.update(3)
    assert ("counting" in capsys.readouterr().err) == seen
