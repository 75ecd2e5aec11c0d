"""The search for the largest determinant, with each bound forced on, against brute force."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from tests.subsets import brute
from tests.subsets.exact.entropy.tables import KINDS, space_of, survivors_of, table
from toolkit import best_subsets, datasets
from toolkit.kernels.exact.entropy import tree
from toolkit.subsets.exact.entropy import layout
from toolkit.subsets.losses import definitions
from toolkit.subsets.losses.certificates.linx import linx_bound
from toolkit.subsets.problem.nodes import Node

# The one bound, and the work up to which Hadamard's search settles a node.
BOUNDS = [("keep", 1e9), ("keep", 0), ("drop", 1e9), ("drop", 0), ("linx", 0), (None, 3e3)]


def family(space, seed):
    """A random node, and for each number to add its subsets and their losses."""
    p = len(space.variables)
    order = np.random.default_rng(seed).permutation(p).tolist()
    included, barred = order[: seed % 3], order[p - seed % 2 :]
    free = [j for j in order if j not in included + barred]
    every = {}
    for adds in range(1, len(free) + 1):
        subsets = brute.subsets(p, len(included) + adds, included, barred)
        losses = definitions.evaluate_all(definitions.determinant, space, np.array(subsets))
        if losses.min() < np.inf:
            every[adds] = subsets, losses
    return included, free, every


@pytest.fixture
def forced(tune, monkeypatch):
    """Returns a function that forces a bound on, and one that counts the kernel's calls."""
    monkeypatch.setattr(tree, "search", counted := Mock(wraps=tree.search))

    def force(only, work):
        tune(forced_bound="entropy", entropy_only=only, hadamard_work=work, leaps_turn=1e3)

    return force, lambda: sum(call.args[-1][tree.NODES] > 0 for call in counted.call_args_list)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("only", [tree.KEEP, tree.DROP, tree.LINX, tree.ANY])
def test_every_subset_that_reaches_the_goal_survives(kind, only):
    for seed in range(4):
        space = space_of(table(kind, seed, 10 + seed % 2))
        included, free, every = family(space, seed)
        for adds, (subsets, losses) in every.items():
            last = np.sort(losses[losses < np.inf])[: 1 + 13 * seed][-1]
            node = Node(tuple(included), tuple(free), *[len(included) + adds] * 2)
            linking = -np.inf if seed else np.inf
            policy = tree.Policy(only=only, longest=1e9 * (adds % 2), linking=linking)
            met = survivors_of(space, node, -last - layout.margin(space), policy)
            wanted = {s: -loss for s, loss in zip(subsets, losses, strict=True) if loss <= last}
            assert wanted.keys() <= met.keys() <= set(subsets)
            assert all(met[s] + layout.margin(space) >= value for s, value in wanted.items())
            if kind in ("plain", "units"):
                assert len(met) == len(wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_the_certificate_is_below_every_loss(kind):
    for seed in range(4):
        space = space_of(table(kind, seed, 10))
        included, free, every = family(space, seed)
        floors = linx_bound(space, included, free, np.array(list(every)), np.inf)
        least = np.array([losses.min() for _, losses in every.values()])
        assert (floors <= least).all()
        if kind in ("plain", "units"):
            assert (floors > least - 0.5)[:-1].all()  # the last is the one subset of all


@pytest.mark.parametrize("kind", KINDS)
def test_each_bound_gives_the_subsets_of_an_enumeration(kind, forced):
    force, calls = forced
    for seed, bound in enumerate(BOUNDS):
        x = table(kind, seed, 10)
        asked = {"criterion": "det", "scale": kind != "units", "top": 1 + seed % 3}
        sizes = range(2, 6 if kind in ("wide", "spectra") else 8)
        expected = best_subsets(x, sizes, method="enumerate", **asked)
        force(*bound)
        found = best_subsets(x, sizes, workers=1 + seed % 2, **asked)
        assert found.to_frame().equals(expected.to_frame())
    assert calls() > len(BOUNDS)


@pytest.mark.parametrize("seed", range(18))
def test_constraints_are_obeyed(seed, forced):
    force, _ = forced
    x, given = brute.table(seed, 11), brute.random_constraints(seed, 11)
    allowed, s = brute.allowed(11, **given), np.corrcoef(x.T)
    force(*BOUNDS[seed % len(BOUNDS)])
    for size, subsets in allowed.items():
        best = best_subsets(x, size, criterion="det", **given)[size]
        assert best.proven
        assert best.value == pytest.approx(max(brute.value(s, one, "det") for one in subsets))


@pytest.mark.parametrize("top", [1, 150])
def test_a_search_that_starts_itself_keeps_to_include_and_exclude(top, forced):
    x, asked = brute.table(3, 14), {"include": [2, 9], "exclude": [0, 5], "top": top}
    expected = best_subsets(x, [2, 6, 7, 12], criterion="det", method="enumerate", **asked)
    forced[0](None, 1e7)
    assert (
        best_subsets(x, [2, 6, 7, 12], criterion="det", **asked)
        .to_frame()
        .equals(expected.to_frame())
    )


def test_a_larger_search_chooses_the_kernel_and_agrees_with_the_descent(tune, forced, tmp_path):
    x, path = brute.table(0, 42, 60), tmp_path / "search.json"
    asked = {"sizes": [12, 13, 30], "criterion": "det", "top": 2}
    found = best_subsets(x, **asked).to_frame()
    assert forced[1]() > 0
    tune(thread_slices=(1e5, 1e5), remote_slices=(1e5, 1e5), first_slice=1e4, hadamard_work=1e4)
    with ThreadPoolExecutor(2) as pool:
        assert best_subsets(x, executor=pool, **asked).to_frame().equals(found)
    with pytest.warns(UserWarning, match="time limit"):
        stopped = best_subsets(x, time_limit=0, checkpoint=path, **asked)
    assert_frame_equal(best_subsets(x, resume=stopped, **asked).to_frame(), found, rtol=1e-12)
    tune(bounds=(), thread_slices=(6e7, 5e6))
    assert best_subsets(x, **asked).to_frame().equals(found)


@pytest.mark.parametrize("width", [2, 3])
def test_groups_of_unequal_or_equal_widths_agree_with_the_descent(width, tune, forced):
    x = datasets.load("sonar")[0].iloc[:, :40]
    starts = range(0, 40 if width == 2 else 15, width)
    groups = {f"g{j}": list(x.columns[j : j + width]) for j in starts}
    asked = {"sizes": 10 if width == 2 else 20, "criterion": "det", "groups": groups}
    found = best_subsets(x, **asked).to_frame()
    assert forced[1]() > 0
    tune(bounds=())
    assert_frame_equal(best_subsets(x, **asked).to_frame(), found, rtol=1e-12)
