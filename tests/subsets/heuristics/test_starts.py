"""The NumPy starts: their estimates, and that a stopped regression cannot be bettered by a move."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import toolkit
from tests.subsets import brute
from toolkit.subsets.heuristics.starts import Gains
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("base", [(), (2,), (0, 3, 5)])
def test_gains_are_those_of_the_definition(base, ridge):
    x = brute.table(0, 12)
    space = pose(x[:, :10], target=x[:, 10:], ridge=ridge).space(1)
    groups = [(1,), (4, 6), (7, 8, 9)]
    loss, gains, ranks = Gains(space, groups).of_groups(base)
    assert loss == pytest.approx(criteria.loss(space, base))
    assert loss - gains == pytest.approx([criteria.loss(space, base + group) for group in groups])
    assert ranks.tolist() == [1, 2, 3]


def frame(seed):
    """Correlated numbers and factors, of which many matter a little."""
    rng = np.random.default_rng(seed)
    x = brute.table(seed, 22, 300)
    y = x / x.std(axis=0) @ rng.normal(size=22) * 0.3 + rng.normal(size=300)
    table = pd.DataFrame(x).add_prefix("x")
    for name in table.columns[::4]:
        table[name] = pd.qcut(table[name], 4, labels=list("abcd")).astype(str)
    return table.assign(y=y > 0)


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:The search reached")
@pytest.mark.parametrize(("criterion", "size"), [("r2", None), ("deviance", None), ("deviance", 6)])
@pytest.mark.parametrize("seed", range(2))
def test_no_move_betters_a_stopped_regression(criterion, size, seed, slice_length, tune):
    slice_length(1)
    tune(grace=60, heuristic_steps=1)
    asked = {"data": frame(seed), "formula": "y ~ .", "criterion": criterion}
    problem = pose(**asked)
    constraints = problem.constraints
    if size:
        found = toolkit.best_subsets(sizes=size, time_limit=0, **asked)[size]
    else:
        found = toolkit.best_model(time_limit=0, **asked)
    assert not found.proven

    def bic(terms):
        members = constraints.members_of(terms)
        loss = criteria.loss(problem.space(1), members)
        fit = (
            300 * np.log(loss) if criterion == "r2" else loss * problem.space(1).data.null_deviance
        )
        return fit + np.log(300) * len(members) * (size is None)

    chosen = {t for t, term in enumerate(constraints.terms) if term.name in found.terms}
    no_term = [] if size else [None]
    for out, new in product([*chosen, *no_term], [*set(range(22)) - chosen, *no_term]):
        assert bic((chosen | {new}) - {out, None}) >= bic(chosen) - 1e-7
