"""Large tables are read a block at a time."""

import tracemalloc

import numpy as np
import pytest

import toolkit
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.results import report, training


@pytest.mark.filterwarnings("ignore:Left out for being constant")
@pytest.mark.parametrize(("family", "copies"), [(None, 2), ("binomial", 3)])
def test_a_wide_table_with_a_ridge_is_not_copied_often(family, copies):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(501, 20_000))
    x[:, 3] = 1
    options = {"target": 1.0 * (x[:, 5] > x[:, -1]), "ridge": 0.3, "family": family}
    options["sample_weight"] = rng.random(len(x))
    tracemalloc.start()
    problem = pose(x, widest=2_000, **options)
    problem.space(2)
    report.question_of(problem, "exact", [2], 1)
    training.training_of(problem, [(4, 19_998)], brief=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < copies * x.nbytes
    narrow = toolkit.score_subset(x[:, [5, -1]], [0, 1], **options)
    assert toolkit.score_subset(x, [5, 19_999], **options) == pytest.approx(narrow)
