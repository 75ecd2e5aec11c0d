import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.blending import naive
from toolkit.blending.rows import TrainingRows
from toolkit.blending.summaries.cross_products import SMALL_CELLS, fold_products


def test_cross_products_serve_only_where_they_are_safe():
    labels = np.arange(200) % 10

    def served(outputs, y):
        return fold_products(TrainingRows(outputs, y, np.ones(200)), labels, True) is not None

    outputs, y = naive.conditioned(0, 1e3)
    assert served(outputs, y)
    assert served(outputs + 1e6, y + 1e6)
    assert not served(*naive.conditioned(0, 1e6))
    assert not served(outputs, outputs.sum(axis=1))
    outputs[7] *= 1e7
    assert not served(outputs, y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [200, SMALL_CELLS // 8 + 1], ids=["in NumPy", "by the kernels"])
def test_each_fold_gets_its_own_products(n, order):
    outputs, y = naive.pool(0, n=n, p=8)
    weights, labels = 1.0 + np.arange(n) % 4, np.random.default_rng(0).integers(3, size=n)
    rows = TrainingRows(np.asarray(outputs, order=order), y, weights)
    for fold, part in enumerate(fold_products(rows, labels, True)[2]):
        z = np.column_stack([np.column_stack([outputs, y]) - part.shift, np.ones(n)])
        assert_allclose(part.sums, (z.T * weights * (labels == fold)) @ z)
