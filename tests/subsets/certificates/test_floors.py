import math

import numpy as np
import pytest

from tests.subsets.tables import CASES, problem, ranking
from toolkit import datasets
from toolkit.subsets.losses.certificates import factorisation, rounding
from toolkit.subsets.losses.forms import least_loss
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose


@pytest.mark.parametrize(("criterion", "kind"), CASES)
def test_no_subset_of_a_family_goes_below_its_bound(criterion, kind):
    for seed in range(3):
        posed = problem(criterion, kind, seed)
        order = np.random.default_rng(seed).permutation(8).tolist()
        included, free = order[: seed % 3], order[seed % 3 : 8 - seed % 4]
        for size in range(max(len(included), 1), min(len(included + free), posed.rank) + 1):
            space = posed.space(size)
            best = ranking(space, included, free, size)
            [bound] = least_loss(space, included, free, [size])
            assert 0 <= bound <= (best[0][0] if best else math.inf)


@pytest.mark.parametrize("kind", ["plain", "collinear", "singular", "wide"])
@pytest.mark.parametrize(("criterion", "power"), [("rm", 1), ("rv", 2), ("norm", 2)])
def test_never_looser_than_principal_components(criterion, power, kind):
    space = problem(criterion, kind).space(1)
    values = np.linalg.svd(space.variables, compute_uv=False) ** (2 * power)
    reach = [values[size:].sum() / values.sum() for size in (2, 3, 5)]
    for included, free in [((), range(8)), ((2,), (0, 1, 4, 5, 7))]:
        bounds = least_loss(space, included, free, [2, 3, 5], quick=True)
        assert (np.array(bounds) >= np.array(reach) * (1 - 1e-4)).all()


@pytest.mark.parametrize("criterion", ["rm", "gcd", "pillai"])
def test_an_open_node_gets_ky_fans_bound_within_its_own_span(criterion):
    space, included, free = problem(criterion, "plain").space(3), [2, 6], [0, 1, 4, 7]
    basis = np.linalg.qr(space.variables[included + free].T)[0]
    inside, within = np.hsplit(space.targets @ basis, [2])
    gain = np.square(inside).sum() + np.linalg.eigvalsh(within.T @ within)[-1]
    assert least_loss(space, included, free, [3], quick=True) == [pytest.approx(1 - gain)]


def test_det_is_never_looser_than_principal_components():
    space = problem("det").space(1)
    values = np.linalg.eigvalsh(space.variables @ space.variables.T)[::-1]
    bounds = least_loss(space, (), range(8), range(1, 9))
    assert (bounds >= -np.cumsum(np.log(values)) - 1e-9).all()


@pytest.mark.parametrize(("criterion", "kind"), [c for c in CASES if c[0] not in ("det", "cancor")])
def test_never_looser_than_the_superset(criterion, kind):
    space = problem(criterion, kind).space(3)
    superset = criteria.loss(space, (0, 1, 2, 4, 5))
    copy = [3] if kind == "singular" else []
    assert least_loss(space, (2,), [0, 1, 4, 5, *copy], [3])[0] >= superset * 0.99999 - 1e-20


@pytest.mark.parametrize("criterion", sorted({c for c, _ in CASES}))
def test_a_family_of_one_is_bounded_by_its_own_loss(criterion):
    space = problem(criterion).space(3)
    expected = criteria.loss(space, (1, 4, 6))
    assert least_loss(space, (1, 4, 6), (0, 2), [3]) == pytest.approx([expected], abs=1e-10)


def test_an_empty_family_has_an_infinite_bound():
    space = problem("rm", "singular").space(1)
    assert least_loss(space, (0, 2), (5,), [1, 4]) == [math.inf, math.inf]
    assert least_loss(space, (1, 3), (5,), [3]) == [math.inf]


def test_the_factorisation_bound_tightens_rm():
    posed = pose(datasets.load("wdbc")[0])
    space, optimum = posed.space(15), 1 - 0.987186857394**2
    [quick], [full] = (least_loss(space, (), posed.free, [15], quick) for quick in (True, False))
    assert 1.25 * quick < full < optimum
    assert least_loss(space, (), posed.free, [15], deadline=0) == [quick]


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "det", "cancor", "wilks"])
def test_the_route_for_large_tables_gives_the_same_bounds(criterion, monkeypatch):
    space = problem(criterion).space(1)
    expected = least_loss(space, (3,), (0, 1, 2, 5, 6), [2, 4], quick=True)
    monkeypatch.setattr(rounding, "LARGE", 1)
    found = least_loss(space, (3,), (0, 1, 2, 5, 6), [2, 4], deadline=0)
    assert found == pytest.approx(expected, abs=1e-8)


def test_a_quick_call_leaves_a_large_table_to_the_bound_of_the_root():
    space = problem("rm", "wide", p=8).space(1)
    space = space._replace(variables=np.tile(space.variables, (10_000, 1)))
    assert least_loss(space, (0,), (1, 2), [2, 4], quick=True) == [0, math.inf]


@pytest.mark.parametrize("kind", ["plain", "units", "collinear"])
def test_sizes_that_share_their_prices_keep_valid_bounds(kind, monkeypatch):
    monkeypatch.setattr(factorisation, "MAX_WORK", 1)
    space, free = problem("rm", kind).space(1), [0, 1, 2, 4, 5, 7]
    bounds = factorisation.factorisation_bound(space, [3], free, np.array([5, 1, 3, 2]), math.inf)
    best = [ranking(space, [3], free, size)[0][0] for size in (6, 2, 4, 3)]
    assert ((bounds > 0) & (bounds <= best)).all()
