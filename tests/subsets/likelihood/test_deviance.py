"""The best subsets by deviance, against fitting every one."""

import numpy as np
import pytest

import toolkit
from tests.subsets.likelihood import brute
from toolkit.subsets.exact import slices
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.losses.deviance import superset_bound
from toolkit.subsets.losses.fit import fit
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose

pytestmark = pytest.mark.filterwarnings("ignore:Separation")

CASES = [
    (model, kind, i + j)
    for i, model in enumerate(brute.MODELS)
    for j, kind in enumerate(brute.KINDS)
    if model != "gaussian"
]


@pytest.mark.compiled
@pytest.mark.parametrize(("model", "kind", "seed"), CASES)
def test_each_loss_is_right_and_no_bound_is_above_it(model, kind, seed):
    given = brute.case(model, kind, seed)
    space = pose(**given.arguments).space(1)
    for subset, loss in given.losses.items():
        assert criteria.loss(space, subset) == pytest.approx(loss, abs=1e-9)
        (floor,) = superset_bound(space, [], list(subset), np.zeros(1))
        assert floor <= loss + 1e-12
        assert floor > loss - 0.2 / given.null or kind not in ("plain", "singular")


@pytest.mark.compiled
@pytest.mark.parametrize(("model", "kind", "seed"), CASES)
def test_slices_of_one_node_find_the_best_allowed_subsets(model, kind, seed):
    given, rng = brute.case(model, kind, seed), np.random.default_rng(seed)
    for trial in range(6):
        constraints, size = brute.random_constraints(rng, kind=kind) if trial > 1 else ({}, len)
        if not (sizes := sorted({size(subset) for subset in given.losses} - {None, 0})):
            continue
        posed = pose(**given.arguments, **constraints)
        state = SearchState(BySize(posed, sizes, 3, bounded=trial != 1))
        state.plant()
        while state.stacks:
            key, stack = next(iter(state.stacks.items()))
            budget = np.array([1.0 if trial % 2 else 1e9])
            state.record(key, slices.run(state.slice_of(key, 0)._replace(budget=budget)))
        for k in sizes:
            best = sorted(loss for subset, loss in given.losses.items() if size(subset) == k)[:3]
            assert [given.losses[s] for _, s in state.goal.best[k]] == pytest.approx(best, abs=1e-9)
            assert all(size(subset) == k for _, subset in state.goal.best[k])


def wdbc(p):
    x, y = toolkit.datasets.load("wdbc")
    return {"data": x.iloc[:, :p], "target": y, "criterion": "deviance"}


@pytest.mark.parametrize("model", ["binomial", "poisson"])
def test_the_public_functions_give_the_share_of_the_null_deviance(model):
    given = brute.case(model, "plain", 1)
    best = min((s for s in given.losses if len(s) == 2), key=given.losses.get)
    found = toolkit.best_subsets(sizes=2, **given.arguments)[2]
    assert (found.indices, found.proven) == (best, True)
    assert found.value == pytest.approx(1 - given.losses[best])
    assert toolkit.score_subset(subset=best, **given.arguments) == pytest.approx(found.value)


@pytest.mark.compiled
@pytest.mark.parametrize(
    "method", ["enumerate", "forward", "backward", "swap", "anneal", "genetic"]
)
def test_every_method_finds_a_subset_and_bounds_the_best(method):
    given = brute.case("binomial", "plain", 1)
    best = 1 - min(loss for subset, loss in given.losses.items() if len(subset) == 3)
    found = toolkit.best_subsets(sizes=3, method=method, **given.arguments)[3]
    assert found.value == pytest.approx(1 - given.losses[found.indices])
    assert found.value - 1e-9 <= best <= found.bound + 1e-9


@pytest.mark.compiled
def test_a_stopped_search_is_bounded_and_resumes_from_its_checkpoint(tmp_path):
    asked, file = wdbc(20) | {"sizes": [3, 7], "top": 2}, tmp_path / "search.json"
    whole = toolkit.best_subsets(**asked, workers=1)
    with pytest.warns(UserWarning, match="time limit"):
        part = toolkit.best_subsets(**asked, time_limit=0, checkpoint=file)
    assert part[7].value <= whole[7].value <= part[7].bound < 1
    resumed = toolkit.best_subsets(**asked, resume=toolkit.load(file), workers=3)
    assert resumed.proven
    assert list(resumed.to_frame()["indices"]) == list(whole.to_frame()["indices"])


@pytest.mark.compiled
@pytest.mark.optimised
def test_of_the_many_subsets_that_separate_the_earliest_wins_at_once():
    x = np.random.default_rng(0).normal(size=(80, 30))
    with pytest.warns(UserWarning, match="Separation"):
        found = toolkit.best_subsets(x, 12, target=x[:, 20] > x[:, 25], criterion="deviance")
    assert (found[12].value, found.proven) == (1, True)
    assert found[12].indices <= (*range(10), 20, 25)
    assert found.nodes < 20_000


@pytest.mark.compiled
def test_a_first_step_that_overshoots_does_not_stall_the_fit():
    """Newton's first step sends the rare level's 0 so far out that it has no curvature."""
    rng = np.random.default_rng(0)
    x = np.column_stack([np.arange(4000) < 2, rng.normal(size=4000)])
    y = 1.0 * (x[:, 1] + rng.normal(size=4000) / 4 > 2.6)
    y[:2], x[:2, 1] = (0, 1), 0
    theirs = brute.deviance("binomial", np.column_stack([np.ones(4000), x]), y, np.ones(4000))
    ours = fit(x, y, np.ones(4000), "binomial", True)
    value = toolkit.score_subset(x, [0, 1], target=y, criterion="deviance")
    assert ours.deviance <= theirs + 1e-8
    assert value == pytest.approx(1 - ours.deviance / ours.null_deviance, abs=1e-11)
    assert ours.coefficients[1] == pytest.approx(-ours.coefficients[0])
