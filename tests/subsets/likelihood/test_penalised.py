"""The least BIC or AIC, against fitting every subset."""

import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import numpy as np
import pytest

import toolkit
from tests.subsets.likelihood import brute
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.model_search import goal_of
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.running.clock import Clock
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import ExactSearch

CASES = [(m, k, i + j) for i, m in enumerate(brute.MODELS) for j, k in enumerate(brute.KINDS)]


class Found(NamedTuple):
    loss: float
    members: tuple[int, ...]
    proven: bool
    gap: float
    leaders: list


def least_penalised(problem, penalty, sizes=None, top=1, between=lambda: None, **driver):
    state = SearchState(goal_of(problem, penalty, sizes, top))
    state.plant()
    ExactSearch(Driver(**driver), state, between=between).run()
    leaders = state.goal.leaders
    if not leaders:
        raise ValueError("No model.")
    return Found(*leaders[0], not state.stacks, state.goal.gap(state.open_floors()), leaders)


@pytest.fixture
def short_slices(slice_length):
    """Every slice ends after a node or two."""
    slice_length(1)


def check_random_constraints(model, kind, seed, trials):
    given, rng = brute.case(model, kind, seed), np.random.default_rng([seed, trials])
    for trial in range(trials):
        constraints, size = brute.random_constraints(rng, kind=kind) if trial > 1 else ({}, len)
        penalty, sizes = rng.choice([0, 0.5, 2, 4, 30]), [None, None, [0, 2], [1, 3]][trial % 4]
        scores = brute.scores(given, penalty)
        allowed = {s: v for s, v in scores.items() if size(s) in (sizes or range(brute.P + 1))}
        if not allowed:
            with pytest.raises(ValueError, match="conflict|requires|No "):
                least_penalised(pose(**given.arguments, **constraints), penalty, sizes)
            continue
        found = least_penalised(
            pose(**given.arguments, **constraints), penalty, sizes, 1 + trial % 3
        )
        ranked = sorted(allowed.values())[: 1 + trial % 3]
        assert [allowed[members] for _, members in found.leaders] == pytest.approx(ranked, abs=1e-6)
        assert (found.proven, found.gap) == (True, 0)
        assert found.loss == pytest.approx(given.losses[found.members], abs=1e-9)


@pytest.mark.compiled
@pytest.mark.parametrize(("model", "kind", "seed"), CASES)
def test_the_choice_is_the_best_allowed_model(model, kind, seed):
    check_random_constraints(model, kind, seed, 12)


@pytest.mark.parametrize(("model", "kind", "seed"), CASES[:5] + CASES[5::5])
def test_so_it_is_when_the_search_is_cut_into_slices(model, kind, seed, short_slices):
    check_random_constraints(model, kind, seed, 3)


@pytest.mark.parametrize(("model", "kind", "seed"), CASES[::2])
def test_so_it_is_in_batches(model, kind, seed, tune):
    tune(batched=True)
    check_random_constraints(model, kind, seed, 4)


def hard_tables():
    spectra, contents = toolkit.datasets.load("tecator")
    spectra, fat = spectra.to_numpy(), np.asarray(contents).reshape(len(spectra), -1)[:, 0]
    rng = np.random.default_rng(0)
    x, levels = rng.normal(size=(60, 14)), rng.integers(0, 3, (60, 4, 1)) == np.arange(3)
    dummies = np.column_stack([levels.reshape(60, -1), x[:, :2]])
    yield "spectra", spectra[:, 40:56], fat
    yield "spectra and copies", spectra[:, [*range(10, 22), 12, 17]], fat
    yield "a wavelength on its neighbours", spectra[:, 60:74], spectra[:, 74]
    yield "every level of four factors", dummies, dummies @ x[0] + x[:, 5]
    yield "noise of 1e-7", x, x[:, :4].sum(axis=1) + 1e-7 * rng.normal(size=60)


@pytest.mark.compiled
@pytest.mark.parametrize(("x", "y"), [pytest.param(x, y, id=name) for name, x, y in hard_tables()])
def test_it_is_the_best_of_the_best_subsets_of_each_size(x, y):
    problem, n = pose(x, target=y, criterion="r2"), len(y)
    every = toolkit.best_subsets(x, range(1, problem.rank + 1), target=y, criterion="r2")
    losses = [1.0, *(criteria.loss(problem.space(1), subset.indices) for subset in every)]
    for penalty in (0.1, 2, math.log(n), 40):
        found = least_penalised(problem, penalty)
        least = min(n * math.log(loss) + penalty * k for k, loss in enumerate(losses))
        score = n * math.log(found.loss) + penalty * len(found.members)
        assert score == pytest.approx(least, abs=1e-4)


@pytest.mark.compiled
@pytest.mark.parametrize("model", brute.MODELS)
def test_a_stopped_search_bounds_the_best_model(model, short_slices, tune):
    given = brute.case(model, "plain", 1)
    problem, scores = pose(**given.arguments), brute.scores(given, 2)
    best, gaps = min(scores, key=scores.get), []
    tune(seeded=False)
    for slices in range(7):
        clock, calls = Clock(), count()

        def between(clock=clock, calls=calls, slices=slices):
            if next(calls) == slices:
                clock.interrupt()

        found = least_penalised(problem, 2, between=between, clock=clock)
        assert scores[found.members] - found.gap <= scores[best] + 1e-7
        gaps.append(found.gap)
    assert gaps[0] > gaps[-1] >= 0


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["r2", "deviance"])
def test_a_model_resumes_from_its_checkpoints(criterion, slice_length, tmp_path):
    wages, path = toolkit.datasets.table("wages"), tmp_path / "model.json"
    asked = {"formula": "I(wage > 8) ~ .", "criterion": criterion, "by": "aicc"}
    whole = toolkit.best_model(wages, **asked)
    slice_length(3e3 if criterion == "r2" else 3e4)
    stages = []
    with warnings.catch_warnings(action="ignore"):
        while not (stages and stages[-1].proven):
            earlier = toolkit.load(path) if stages else None
            stages.append(
                toolkit.best_model(wages, **asked, time_limit=0, checkpoint=path, resume=earlier)
            )
    assert len(stages) > 2
    assert stages[-1].terms == whole.terms
    with pytest.raises(ValueError, match="by='aicc', not 'bic'"):
        toolkit.best_model(wages, **asked | {"by": "bic"}, resume=stages[0])
    with pytest.raises(ValueError, match="later stage"):
        toolkit.best_model(wages, **asked, resume=stages[0], checkpoint=path)


def test_aicc_is_that_of_hurvich_and_tsai():
    rows = toolkit.datasets.load("swiss")[0][1::4]
    every = toolkit.best_subsets(rows, range(1, 6), target="Fertility")
    aicc = {m.columns: m.aic + 2 * (m.size + 2) * (m.size + 3) / (9 - m.size) for m in every}
    chosen = toolkit.best_model(rows, target="Fertility", by="aicc")
    assert chosen.columns == min(aicc, key=aicc.get)
    assert chosen.size < toolkit.best_model(rows, target="Fertility", by="aic").size


class Elsewhere(ThreadPoolExecutor):
    """Like another process, it gets a copy of each job, with arrays that cannot be written to."""

    def submit(self, function, job):
        buffers = []
        text = pickle.dumps(job, 5, buffer_callback=buffers.append)
        copy = pickle.loads(text, buffers=[buffer.raw().tobytes() for buffer in buffers])
        return super().submit(function, copy)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("name", "criterion", "p"), [("sonar", "r2", 34), ("wdbc", "deviance", 14)]
)
def test_threads_and_executors_give_the_same_model(name, criterion, p, tune):
    x, y = toolkit.datasets.load(name)
    problem = pose(x.iloc[:, :p], target=y, criterion=criterion, requires={1: [2]})
    alone = least_penalised(problem, 3)
    tune(first_slice=1, remote_slices=(1e6, 1e5))
    with Elsewhere(2) as executor:
        for options in ({"threads": 3}, {"executor": executor}):
            found = least_penalised(problem, 3, **options)
            assert (found.members, found.proven) == (alone.members, True)


@pytest.mark.compiled
def test_wdbc_stopped_at_once_has_a_model_and_a_valid_gap():
    x, y = toolkit.datasets.load("wdbc")
    problem, penalty = pose(x, target=y, criterion="deviance"), math.log(569)
    found, null = least_penalised(problem, penalty, clock=Clock(0)), 751.44
    known = null * criteria.loss(problem.space(1), (10, 21, 23, 24, 27)) + 5 * penalty
    assert not found.proven
    assert null * found.loss + penalty * len(found.members) - found.gap <= known


def test_of_exact_fits_the_narrowest_wins_and_of_copies_the_earliest():
    x = np.random.default_rng(0).normal(size=(300, 8))
    x[:, 6], x[:, 7] = x[:, 1], x[:, 2] + x[:, 3]
    problem = pose(x, target=x[:, 1:4].sum(axis=1), criterion="r2")
    assert [least_penalised(problem, penalty).members for penalty in (0, 2)] == [(1, 7)] * 2


def test_noise_is_best_left_unexplained():
    x = np.random.default_rng(1).normal(size=(200, 6))
    found = least_penalised(pose(x, target=0, criterion="r2"), math.log(200))
    assert (found.members, found.proven, found.loss) == ((), True, pytest.approx(1))


def test_as_many_columns_as_rows_need_a_limit_on_the_size():
    x = np.random.default_rng(0).normal(size=(12, 20))
    asked = {"data": x, "target": 5 * x[:, 3] + np.sin(np.arange(12)), "criterion": "r2"}
    with pytest.raises(ValueError, match=r"minus infinity.*sizes=range\(3\)"):
        least_penalised(pose(**asked), 20)
    assert least_penalised(pose(**asked), 20, [0, 1, 2]).members == (3,)
    assert least_penalised(pose(**asked, costs=[1] * 20, budget=2), 20).members == (3,)


def test_several_targets_are_refused():
    x = np.random.default_rng(0).normal(size=(30, 5))
    with pytest.raises(ValueError, match="one numeric target"):
        least_penalised(pose(x[:, :3], target=x[:, 3:], criterion="r2"), 2)
