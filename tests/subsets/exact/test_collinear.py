"""Nearly singular, singular and tied input, against a brute force on QR factors."""

from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pytest

from tests.subsets import brute
from toolkit import best_subsets, datasets, score_subset
from toolkit.experiments import make_pool
from toolkit.subsets.exact import slices
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.arguments import pose


def assert_optimal(x, sizes, criterion, y=None, top=2, as_matrix=False):
    given = {"cov": np.corrcoef(x.T)} if as_matrix else {"data": x, "target": y}
    found = best_subsets(sizes=sizes, criterion=criterion, top=top, **given)
    for size in sizes:
        losses = {
            c: brute.residual_loss(x, c, criterion, y) for c in brute.subsets(x.shape[1], size)
        }
        best = [loss for loss in sorted(losses.values())[:top] if loss < np.inf]
        ours = [losses[subset.indices] for subset in found.top(size)]
        # A correlation matrix has lost in rounding what the data still holds.
        assert ours == pytest.approx(best, rel=1e-3 if as_matrix else 1e-6, abs=1e-23)
        assert found[size].proven


@pytest.mark.compiled
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e9, 1e12])
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "gcd", "det", "r2", "wilks"])
@pytest.mark.filterwarnings("ignore:Columns .* almost exactly")
def test_any_condition_number(criterion, condition):
    seed = int(np.log10(condition))
    x, rng = brute.conditioned(seed, 11, condition), np.random.default_rng(seed)
    y = x @ rng.normal(size=(11, 2)) + rng.normal(size=(60, 2)) * condition**-0.5
    target = {"r2": y[:, 0], "wilks": y}.get(criterion)
    assert_optimal(x, [2, 3, 5, 6, 9], criterion, target)


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv"])
@pytest.mark.parametrize(("start", "step"), [(0, 1), (40, 1), (87, 1), (5, 7)])
def test_windows_of_spectra(criterion, start, step):
    x = datasets.load("tecator")[0].to_numpy()[:, start::step][:, :13]
    assert_optimal(x, [3, 4, 6, 10], criterion, as_matrix=start == 40)


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv", "r2"])
def test_whole_spectra_take_little_work(criterion, monkeypatch):
    """Work is counted in slices, so this does not depend on the machine."""
    spectra, fat = datasets.load("tecator")
    monkeypatch.setattr(slices, "run", counted := Mock(wraps=slices.run))
    target = fat if criterion == "r2" else None
    best = best_subsets(spectra, 4, criterion=criterion, target=target, workers=1)[4]
    swapped = best_subsets(spectra, 4, criterion=criterion, target=target, method="swap")[4]
    assert best.indices == swapped.indices
    assert counted.call_count < 10


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["rm", "rv", "r2"])
def test_pool_of_networks(criterion):
    outputs, y, _, _ = make_pool("bodyfat", 12)
    assert_optimal(
        outputs.to_numpy(), [2, 5, 8], criterion, y.to_numpy() if criterion == "r2" else None
    )


@pytest.mark.compiled
def test_nodes_that_a_slice_has_no_time_for_are_not_lost():
    """All subsets tie and come before the cutoff, so each must be entered or left open."""
    space, every = pose(cov=0.5 + 0.5 * np.eye(60), criterion="rv").space(7), brute.subsets(15, 7)
    cutoffs = {7: (criteria.loss(space, every[0]), tuple(range(53, 60)))}
    stack = nodes.stack_of(nodes.Node((), tuple(range(15)), 7, 7))
    outcome = slices.run(slices.Slice(space, stack, cutoffs, len(every), True, np.array([4e7])))
    left = [node for stack in [outcome.stack, *outcome.leftovers] for node in nodes.nodes_of(stack)]
    seen = [members for _, members in outcome.entries]
    for included, free, *_ in left:
        seen += [tuple(sorted(included + c)) for c in combinations(free, 7 - len(included))]
    assert len(outcome.leftovers) > 1
    assert sorted(seen) == every


def singular(kind):
    x = brute.table(3, 7)
    if kind == "wide":
        return brute.table(3, 9, n=6)
    return np.column_stack([x, x[:, [1, 4]] if kind == "copies" else x[:, 1:4].sum(axis=1)])


@pytest.mark.parametrize("kind", ["copies", "total", "wide"])
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "det"])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_singular_tables(kind, criterion, as_matrix):
    sizes = [2, 4, 5] if kind == "wide" else [2, 5, 7]
    assert_optimal(singular(kind), sizes, criterion, top=3, as_matrix=as_matrix)


def test_a_copy_adds_nothing_and_the_earlier_one_wins():
    x = singular("copies")
    assert not any({7, 8} & set(best.indices) for best in best_subsets(x))
    assert score_subset(x, [1, 7, 3]) == pytest.approx(score_subset(x, [1, 3]))
    with pytest.raises(ValueError, match="dependent"):
        score_subset(x, [1, 7], criterion="det")
    with pytest.raises(ValueError, match="drop_redundant"):
        best_subsets(x, 2, criterion="cancor")


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("given", "size"),
    [
        ({"cov": np.eye(60)}, 12),
        ({"cov": np.eye(60), "criterion": "det"}, 12),
        ({"data": brute.table(0, 80, n=13)}, 12),
        ({"data": brute.table(0, 80, n=13), "criterion": "rv"}, 12),
        (
            {
                "data": brute.table(0, 50, 99),
                "target": brute.table(0, 50, 99)[:, 0],
                "criterion": "r2",
            },
            12,
        ),
    ],
)
def test_countless_ties_go_to_the_earliest_without_a_visit_to_each(given, size):
    kept = best_subsets(sizes=size, top=2, **given).top(size)
    assert [c.indices for c in kept] == [(*range(size),), (*range(size - 1), size)]
    assert kept[0].proven


@pytest.mark.compiled
@pytest.mark.parametrize("noise", [1e-6, 1e-4])
def test_near_copies_take_about_as_many_nodes_as_exact_ones(noise):
    x = datasets.load("wdbc")[0].to_numpy()[:, :26]
    copies = x[:, :6] / x[:, :6].std(axis=0)
    blurred = copies + noise * np.random.default_rng(0).normal(size=copies.shape)
    exact, near = (
        best_subsets(np.hstack([x, more]), 13, criterion="rv", top=3, workers=1)
        for more in (copies, blurred)
    )
    assert near[13].value == pytest.approx(exact[13].value, abs=noise)
    assert near.proven
    assert near.nodes < 3 * exact.nodes
