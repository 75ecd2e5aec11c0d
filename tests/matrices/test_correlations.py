import numpy as np
import pandas as pd
import pytest

from tests.matrices import naive
from toolkit import gcd, r1, rv


@pytest.mark.parametrize("shape", [(12, 3, 5), (6, 9, 2), (5, 8, 11), (9, 1, 1)])
@pytest.mark.parametrize("center", [True, False])
def test_each_equals_its_definition(shape, center):
    n, p, q = shape
    rng = np.random.default_rng(n)
    a, b, c = (rng.normal(1, size=(n, width)) for width in (p, q, p))
    x, y, z = (side - center * side.mean(axis=0) for side in (a, b, c))
    assert r1(a, c, center=center) == pytest.approx(naive.r1(x, z))
    assert rv(a, b, center=center) == pytest.approx(naive.rv(x, y))
    assert gcd(a, b, center=center) == pytest.approx(naive.gcd(x, y))


def test_what_each_ignores():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(20, 3))
    assert r1(a, -1e140 * a) == pytest.approx(-1)
    assert rv(a, 1e-140 * a @ np.linalg.qr(rng.normal(size=(3, 3)))[0]) == pytest.approx(1)
    padded = np.column_stack([a * [1e-9, 1, 1e9], a.sum(axis=1) + 1e4, np.full(20, 0.1)])
    assert gcd(a, padded) == pytest.approx(1)


def test_frames_pair_by_label():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 3)), columns=list("abc"))
    assert r1(frame, frame.iloc[::-1, ::-1]) == pytest.approx(1)


def test_gaps():
    with pytest.warns(UserWarning, match="Dropped 1 of 5"):
        assert r1([1, 2, 3, 4, 0], [10, 30, 20, 40, None], missing="drop") == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("b", "message"),
    [([0.1] * 3, "b is constant"), ([1, 2], "2 rows"), ([[1, 2], [2, 1], [0, 0]], "1 and 2")],
)
def test_refusals(b, message):
    with pytest.raises(ValueError, match=message):
        r1([1, 2, 4], b)
