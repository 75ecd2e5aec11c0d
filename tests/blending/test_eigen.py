import numpy as np
import pytest
from numpy.testing import assert_allclose

import toolkit
from tests.blending import naive
from toolkit.blending.eigen import eigen, twisted_eigen


def assert_decomposes(matrix, found):
    values, vectors = found
    rounding = 1e-13 * np.trace(matrix)
    assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1], atol=rounding, rtol=0)
    assert_allclose(matrix @ vectors, vectors * values, atol=rounding, rtol=0)
    assert_allclose(vectors.T @ vectors, np.eye(len(matrix)), atol=1e-6)


@pytest.mark.parametrize("size", [2, 3, 7, 15, 16, 17, 32, 33])
@pytest.mark.parametrize(("noise", "unit"), [(1, 1), (1e-3, 1e100), (0.1, 1e-100)])
def test_twisted_vectors_equal_lapacks(size, noise, unit):
    outputs = unit * naive.pool(size, p=size, noise=noise)[0]
    matrix = np.cov(outputs.T)
    assert_decomposes(matrix, twisted_eigen(matrix))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "matrix",
    [
        np.eye(40),
        np.eye(40) + 1,
        np.ones((40, 40)),
        np.zeros((40, 40)),
        np.diag(np.arange(1.0, 41)),
    ],
    ids=["identity", "equal correlations", "singular", "zero", "diagonal"],
)
def test_lapack_takes_over_where_they_fail(matrix):
    assert_decomposes(matrix, eigen(matrix))


@pytest.mark.compiled
@pytest.mark.parametrize("condition", [1e1, 1e3, 3e4])
def test_a_wide_blend_equals_an_svd_per_fold(condition):
    outputs, y = naive.conditioned(0, condition, n=200, p=45)
    labels = np.arange(200) % 4
    curve = [naive.cv_error(naive.pcr, outputs, y, k, naive.pairs(labels)) for k in range(1, 46)]
    assert_allclose(toolkit.blend(outputs, y, folds=labels).cv_error, curve, rtol=1e-6)
