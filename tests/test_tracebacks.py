"""A mistake in a notebook shows its message under the user's own line."""

import inspect
import pickle
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

import toolkit

SET_UP = "import toolkit, signal\nx = toolkit.datasets.load('swiss')[0]"


@pytest.fixture
def shown(capsys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    shell = InteractiveShell(ipython_dir=str(tmp_path), colors="nocolor")
    shell.run_cell(SET_UP)

    def lines(cell):
        capsys.readouterr()
        assert not shell.run_cell(cell).success
        return capsys.readouterr().out.strip().splitlines()

    return lines


def test_a_refusal_or_a_stop_takes_three_lines(shown):
    stop = "type('Stop', (), {'__iter__': lambda _: signal.raise_signal(2)})()"
    for cell, message in [
        ("toolkit.best_subsets(x, 2, costs=[9] * 6, budget=5)", "ValueError: No subset"),
        ("toolkit.best_subsets(x, 1, quotas=[([0, 1], 2, None)])", "ValueError: No subset"),
        ("toolkit.best_subsets(x, 2)[3]", "KeyError: 'Size 3 was not searched"),
        ("toolkit.best_model(x, target=0).predict(x[['Catholic']])", "ValueError: new"),
        ("toolkit.load('README.md')", "ValueError: README.md is truncated"),
        (f"toolkit.subset_stability(x, {stop})", "KeyboardInterrupt"),
    ]:
        lines = shown(cell)
        assert lines[0] == f"----> 1 {cell}"
        assert lines[-1].startswith(message)
        assert len(lines) <= 4


def test_an_error_that_we_did_not_raise_keeps_its_traceback(shown):
    broken = "type('Broken', (), {'__iter__': lambda _: 1 / 0})()"
    assert "best_subsets(" in "".join(shown(f"toolkit.best_subsets(x, {broken})")[5:])


def test_a_refusal_can_travel_between_processes():
    with pytest.raises(ValueError, match="criterion") as refusal:
        toolkit.best_subsets([[1, 2], [3, 5]], criterion="none")
    assert pickle.loads(pickle.dumps(refusal.value)).args == refusal.value.args


def test_every_public_function_is_marked():
    functions = (getattr(toolkit, name) for name in dir(toolkit))
    unmarked = [f for f in functions if inspect.isfunction(f) and not hasattr(f, "__wrapped__")]
    assert unmarked == []
