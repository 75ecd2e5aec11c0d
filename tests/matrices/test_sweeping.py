import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.matrices import naive
from toolkit import sweep, unsweep


@pytest.mark.parametrize("seed", range(20))
def test_sweep_equals_the_block_formula_and_unsweep_undoes_it(seed):
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 9)
    s = naive.random_cov(rng, p)
    pivots = rng.permutation(p)[: rng.integers(p + 1)].tolist()
    swept = sweep(s, pivots)
    assert_allclose(swept, naive.sweep(s, pivots), atol=1e-10)
    assert_array_equal(swept, swept.T)
    assert_allclose(unsweep(swept, rng.permutation(pivots).astype(int)), s, atol=1e-10)
    assert_allclose(unsweep(swept, pivots[:1]), naive.sweep(s, pivots[1:]), atol=1e-10)


def test_the_argument_is_left_alone():
    s = np.array([[4.0, 2], [2, 3]])
    assert not np.shares_memory(sweep(s, []), s)
    sweep(s, [0, 1])
    assert s.tolist() == [[4, 2], [2, 3]]


def test_pivots_by_name_and_an_indefinite_matrix():
    frame = pd.DataFrame([[1, 2], [2, 1]], columns=["a", "b"])
    assert sweep(frame, "b").tolist() == [[-3, -2], [-2, -1]]


def test_units_do_not_make_a_pivot_vanish():
    assert_allclose(sweep(np.diag([1e-18, 1e18]), [0, 1]), np.diag([-1e18, -1e-18]))


@pytest.mark.parametrize(
    ("matrix", "pivots", "message"),
    [
        ([[0.1, 0.3], [0.3, 0.9]], [0, 1], "pivot of column 1 is zero"),
        ([[0, 0], [0, 1]], [0], "pivot of column 0 is zero"),
        ([[1, 2], [3, 4]], [0], "not symmetric"),
        (np.eye(2), [2], "0 to 1"),
        (np.eye(2), [-1], "0 to 1"),
        (np.eye(2), [0, 0], "twice"),
        (np.ones((2, 3)), [0], "square"),
    ],
)
def test_refusals(matrix, pivots, message):
    with pytest.raises(ValueError, match=message):
        sweep(matrix, pivots)
