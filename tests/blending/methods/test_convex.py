import numpy as np
import pytest
from numpy.testing import assert_allclose

import toolkit
from tests.blending import naive


@pytest.mark.parametrize("seed", range(6))
def test_it_is_the_best_point_of_the_simplex(seed):
    outputs, y = naive.pool(seed, n=[4, 40][seed % 2], p=5)
    outputs[:, 0] *= [1, 3, 1e6][seed % 3]
    fit = toolkit.blend(outputs, y, method="convex")
    assert fit.intercept == 0
    assert fit.weights.min() >= 0
    assert_allclose(fit.weights, naive.convex(outputs, y), atol=1e-9)
    moved = toolkit.blend(1e-9 * (outputs + 1e4), 1e-9 * (y + 1e4), method="convex")
    assert_allclose(moved.weights, fit.weights, atol=1e-7)


def test_an_exact_mixture_a_perfect_model_and_copies():
    outputs, _ = naive.pool(0, p=3)
    for weights in [0.2, 0.8, 0], [0, 1, 0]:
        fit = toolkit.blend(outputs, outputs @ weights, method="convex")
        assert_allclose(fit.weights, weights, atol=1e-9)
    fit = toolkit.blend(outputs[:, [0, 0, 1]], outputs[:, :2].mean(axis=1), method="convex")
    assert_allclose(np.add.reduceat(fit.weights.to_numpy(), [0, 2]), 0.5)
