import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.matrices import naive
from toolkit import SubsetState

HUB = pd.DataFrame([[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]], columns=list("abc"))


@pytest.mark.parametrize("seed", range(10))
def test_a_random_walk_equals_recomputation(seed):
    rng = np.random.default_rng(seed)
    s = naive.random_cov(rng, 7)
    state, members = SubsetState(s), set()
    for u in rng.integers(7, size=60):
        (state.remove if u in members else state.add)(u)
        members ^= {u}
        assert state.indices == tuple(sorted(members))
        m = naive.m_matrix(s, sorted(members))
        assert_allclose(state.matrix, m, atol=1e-7)
        assert state.rm == pytest.approx(np.sqrt(m.trace() / s.trace()), abs=1e-9)
        assert state.rv == pytest.approx(np.sqrt((m @ m).trace() / (s @ s).trace()), abs=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_names_and_units(unit):
    state = SubsetState(HUB * unit)
    assert (state.rm, state.rv) == (0, 0)
    state.add("b")
    state.add("a")
    assert state.columns == ("a", "b")
    assert state.rm**2 == pytest.approx(0.9067, abs=5e-5)
    assert "rm=0.952190" in repr(state)


def test_a_refused_step_changes_nothing():
    state = SubsetState([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    state.add(0)
    for step, u, message in [
        (state.add, 0, "already"),
        (state.add, 1, "adds nothing"),
        (state.remove, 2, "not in the subset"),
        (state.add, 3, "0 to 2"),
        (state.add, [1, 2], "whole positions"),
    ]:
        with pytest.raises(ValueError, match=message):
            step(u)
    assert state.matrix.tolist() == [[2]]


def test_a_zero_matrix_is_refused():
    with pytest.raises(ValueError, match="all zeros"):
        SubsetState(np.zeros((2, 2)))
