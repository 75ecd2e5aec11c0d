"""The perspective bound at every node, against brute force."""

import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from unittest.mock import Mock

import numpy as np
import pytest

from tests.subsets import brute
from toolkit import best_subsets, load, score_subset
from toolkit.kernels.exact.perspective import tree
from toolkit.subsets.losses.certificates import diagonal, perspective
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.tuning import tuned

KINDS = ["tall", "wide", "copies", "near copies", "exact fit"]
RIDGES = [1e-9, 1e-3, 0.1, 1.0, 1e3, 1e30]


@pytest.fixture
def explored(monkeypatch):
    """Counts the kernel's calls that had a budget."""
    monkeypatch.setattr(tree, "explore", counted := Mock(wraps=tree.explore))
    return lambda: sum(call.args[-1][0] > 0 for call in counted.call_args_list)


@pytest.fixture
def forced(tune, explored):
    tune(forced_bound="perspective", seeded=False)
    return explored


def table(kind, seed, p=11, targets=1):
    rng = np.random.default_rng(seed)
    n = 7 if kind == "wide" else 3 * p
    x = rng.standard_normal((n, p)) + rng.uniform(0, 2) * rng.standard_normal((n, 1))
    if "copies" in kind:
        noise = 10.0 ** -rng.integers(3, 9) * (kind == "near copies")
        x[:, [1, 4, 7]] = -2 * x[:, [0, 0, 5]] + noise * rng.standard_normal((n, 3))
    y = x[:, [0, 2, 5]] @ rng.standard_normal((3, targets))
    return x, y + (kind != "exact fit") * 2 * rng.standard_normal(y.shape)


def losses(x, y, ridge, subsets):
    """Those of subsets of one width, from least squares with a row of √ridge for each slope."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    y = y / np.linalg.norm(y, axis=0)
    chosen = (x / np.linalg.norm(x, axis=0)).T[np.array(subsets)].transpose(0, 2, 1)
    count, _, width = chosen.shape
    prior = np.broadcast_to(np.sqrt(ridge) * np.eye(width), (count, width, width))
    bases = np.linalg.qr(np.concatenate([chosen, prior], axis=1))[0][:, : len(x)]
    return 1 - np.square(y.T @ bases).sum(axis=(1, 2)) / np.square(y).sum()


def check(found, x, y, ridge, allowed, top):
    assert found.proven
    for size in found.sizes:
        widths = {len(subset) for subset in allowed[size]}
        alike = [[s for s in allowed[size] if len(s) == width] for width in widths]
        least = np.sort(np.concatenate([losses(x, y, ridge, some) for some in alike]))[:top]
        subsets = [subset.indices for subset in found.top(size)]
        assert len(set(subsets) & set(allowed[size])) == len(least)
        assert [losses(x, y, ridge, [s])[0] for s in subsets] == pytest.approx(least, abs=1e-10)
        assert [1 - s.value for s in found.top(size)] == pytest.approx(least, abs=1e-10)


def every(p, sizes, **given):
    return {size: brute.subsets(p, size, **given) for size in sizes}


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("ridge", RIDGES)
@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_best_of_each_size(kind, ridge, targets, forced):
    for seed, top in enumerate([1, 4]):
        x, y = table(kind, seed, targets=targets)
        found = best_subsets(x, [1, 2, 4, 5, 9], target=y, ridge=ridge, top=top, workers=1)
        check(found, x, y, ridge, every(11, found.sizes), top)
    assert forced()


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_plain_least_squares_takes_it_too(seed, targets, forced):
    x, y = table("tall", seed, 13, targets)
    given = {"include": [3], "exclude": [0]}
    found = best_subsets(x, range(1, 8), target=y, top=3, workers=1, **given)
    check(found, x, y, 0, every(13, found.sizes, **given), 3)
    assert forced()


@pytest.mark.parametrize("kind", ["copies", "wide"])
def test_dependent_columns_without_a_ridge_are_left_to_leaps_and_bounds(kind, tune, explored):
    x, y = table(kind, 0)
    expected = best_subsets(x, 3, target=y)[3].indices
    tune(forced_bound="perspective")
    assert best_subsets(x, 3, target=y)[3].indices == expected


@pytest.mark.parametrize("ridge", [0.1, 1e30])
def test_of_copies_the_earliest_wins(ridge, tune, explored):
    x, y = table("copies", 2)
    answers = []
    for bounds in [(), ("perspective",)]:
        tune(bounds=bounds)
        found = best_subsets(x, range(1, 7), target=y, ridge=ridge, top=3)
        answers.append([[subset.indices for subset in found.top(size)] for size in found.sizes])
        assert bool(explored()) == bool(bounds)
    assert answers[0] == answers[1]


@pytest.mark.parametrize("seed", range(30))
def test_it_obeys_constraints(seed, forced):
    x, y = table(KINDS[seed % 4], seed, 10)
    given = brute.random_constraints(seed, 10)
    allowed = brute.allowed(10, **given)
    ridge = [0.01, 0.3, 5.0][seed % 3]
    if not allowed:
        with pytest.raises(ValueError, match=r"."):
            best_subsets(x, 2, target=y, ridge=ridge, **given)
        return
    found = best_subsets(x, list(allowed), target=y, ridge=ridge, top=2, workers=1, **given)
    assert list(found.sizes) == list(allowed)
    check(found, x, y, ridge, allowed, 2)
    assert forced()


def test_weights_count_copies_of_rows(forced):
    x, y = table("wide", 5)
    copies = np.array([1, 3, 0, 2, 1, 1, 4])
    found = best_subsets(x, 4, target=y, ridge=0.2, sample_weight=copies)
    check(found, x.repeat(copies, axis=0), y.repeat(copies, axis=0), 0.2, every(11, [4]), 1)


@pytest.mark.compiled
@pytest.mark.parametrize(("ridge", "targets"), [(0.1, 1), (1.0, 2)])
def test_frames_and_short_slices_lose_nothing(ridge, targets, forced, slice_length):
    """With 300 columns the shortlist overflows, and nodes move to narrower frames."""
    rng = np.random.default_rng(targets)
    x = rng.standard_normal((25, 300)) + rng.standard_normal((25, 1))
    y = x[:, :4] @ rng.standard_normal((4, targets)) + 2 * rng.standard_normal((25, targets))
    question = {"target": y, "ridge": ridge, "top": 5}
    with tuned(bounds=(), forced_bound=None):
        expected = best_subsets(x, [2, 3], **question)
    slice_length(1e6)
    with ThreadPoolExecutor(2) as pool:
        for spread in [{"workers": 1}, {"executor": pool}]:
            found = best_subsets(x, [2, 3], **question, **spread)
            assert found.proven
            for size in found.sizes:
                assert [s.indices for s in found.top(size)] == [
                    s.indices for s in expected.top(size)
                ]


@pytest.mark.compiled
def test_a_stopped_search_has_a_bound_and_resumes_in_another_process(tmp_path):
    x, y = table("tall", 1, 150)
    question = {"data": x[:40], "sizes": [3, 6], "target": y[:40], "ridge": 0.5}
    whole = best_subsets(**question)
    with pytest.warns(UserWarning, match="time limit"):
        best_subsets(**question, time_limit=1e-9, checkpoint=tmp_path / "search.json")
    stopped = load(tmp_path / "search.json")
    assert whole[6].value <= stopped[6].bound < whole[6].value + 0.1
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = best_subsets(**question, resume=stopped, executor=pool, time_limit=None)
    assert found.proven
    assert [subset.indices for subset in found] == [subset.indices for subset in whole]


@pytest.mark.compiled
def test_a_wide_table_is_proven_in_little_memory(explored):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 30_000))
    y = x[:, ::6000].sum(axis=1) + rng.standard_normal(300)
    best_subsets(x[:, :20], 2, target=y, ridge=1.0)  # so that no compiler is traced
    tracemalloc.start()
    best = best_subsets(x, 5, target=y, ridge=0.3, workers=1, time_limit=None)[5]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best.proven
    assert best.indices == tuple(range(0, 30_000, 6000))
    assert peak < 3 * x.nbytes


@pytest.mark.parametrize("ridge", [0, *RIDGES])
@pytest.mark.parametrize("kind", KINDS)
def test_the_floor_of_a_node_is_below_its_subsets(kind, ridge):
    x, y = table(kind, 3, 9, targets=2)
    space = pose(x, target=y, ridge=ridge).space(1)
    floors = perspective.perspective_bound(space, [2], [0, 1, 3, 4, 6, 7], np.arange(6))
    for size, floor in enumerate(floors, 1):
        least = losses(x, y, ridge, brute.subsets(9, size, [2], [5, 8])).min()
        assert floor <= least + 1e-14
        assert ridge < 1 or floor > 0.9 * least


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("ridge", [1e-4, 0.1, 2.0, 1e4])
def test_the_floor_of_a_deviance_is_below_its_subsets(family, ridge):
    x, y = table("copies", 4, 8)
    outcome = 1.0 * (y[:, 0] > 0) if family == "binomial" else np.abs(y[:, 0]).round()
    question = {"target": outcome, "family": family, "ridge": ridge, "criterion": "deviance"}
    space = pose(x, **question).space(1)
    floors = perspective.perspective_bound(space, [], list(range(8)), np.arange(1, 4))
    for size, floor in enumerate(floors, 1):
        least = 1 - max(score_subset(x, s, **question) for s in brute.subsets(8, size))
        assert floor <= least
        assert ridge < 1 or floor > 0.9 * least


@pytest.mark.parametrize("seed", range(10))
def test_a_deviance_has_the_same_subsets_under_either_bound(seed, tune, monkeypatch):
    x, y = table(KINDS[seed % 5], seed, 9)
    outcome = np.abs(y[:, 0]).round() if seed % 2 else 1.0 * (y[:, 0] > np.median(y))
    ridge = [0.3, 1e-3, 3.0][seed % 3]
    question = {"target": outcome, "family": ["binomial", "poisson"][seed % 2], "ridge": ridge}
    question |= {"top": 2, "workers": 1} | (brute.random_constraints(seed, 9) if seed > 5 else {})
    expected = best_subsets(x, [2, 3], method="enumerate", **question)
    tune(forced_bound="perspective", seeded=False, deviance_subsets=0)
    monkeypatch.setattr(perspective, "relax", relax := Mock(wraps=perspective.relax))
    found = best_subsets(x, [2, 3], **question)
    assert found.proven
    assert any("goal" in call.kwargs for call in relax.call_args_list)
    for size in expected.sizes:
        values = [subset.value for subset in expected.top(size)]
        assert [subset.value for subset in found.top(size)] == pytest.approx(values, abs=1e-10)


@pytest.mark.compiled
def test_a_logistic_regression_is_proven_on_a_wide_table():
    x = np.random.default_rng(0).standard_normal((150, 3_000))
    outcome = x[:, [5, 50, 500]].sum(axis=1) > 0
    best = best_subsets(x, 3, target=outcome, family="binomial", ridge=1.0, time_limit=None)[3]
    assert best.proven
    assert best.indices == (5, 50, 500)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_a_diagonal_leaves_the_cross_products_semidefinite(ridge):
    x, y = table("tall", 6, 40)
    space = pose(x, target=y, ridge=ridge).space(1)
    products = diagonal.cross_products(space, np.arange(40))
    start = diagonal.proportional(space, products)
    importance = np.where(np.arange(40) < 5, 1, 0.02)
    tuned = diagonal.weighted(space, products, start, importance)
    for own in (start, tuned):
        assert 0 < np.linalg.eigvalsh(products - np.diag(own), "U")[0] < 0.3 * own.max()
    assert (tuned[:5] > start[:5]).all()


@pytest.mark.parametrize("ridge", [-0.1, np.nan, np.inf, "0.1"])
def test_a_bad_ridge_is_refused(ridge):
    x, y = table("tall", 0)
    with pytest.raises(ValueError, match=r"ridge must be a number from 0.*Leave it out"):
        best_subsets(x, 2, target=y, ridge=ridge)


def test_a_criterion_without_slopes_takes_no_ridge():
    with pytest.raises(ValueError, match="criterion='r2' or 'deviance', and 'rm' has"):
        best_subsets(table("tall", 0)[0], 2, criterion="rm", ridge=0.1)
