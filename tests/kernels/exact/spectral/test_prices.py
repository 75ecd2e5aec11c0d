"""The prices that follow from pivots, against eigenvalues that are worked out afresh."""

import numpy as np
import pytest
from numba import njit

from tests.subsets import tables
from toolkit.kernels.exact.spectral import prices, tree
from toolkit.kernels.exact.stack import WIDTH
from toolkit.kernels.runtime import elementary
from toolkit.kernels.runtime.simd import LANES, load, store
from toolkit.subsets.exact.spectral import layout, resolvent
from toolkit.subsets.exact.spectral.spectrum import spectrum_of
from toolkit.subsets.problem import nodes


@njit
def logarithms(real, imaginary, out):
    for at in range(0, len(real), 16):
        x, y = load(real, at), load(imaginary, at)
        store(elementary.logarithm(x * x + y * y), out, 0, at)
        store(elementary.argument(x, y), out, 1, at)


def test_single_precision_logarithms_err_by_less_than_their_margin():
    rng = np.random.default_rng(0)
    z = np.exp(rng.uniform(-8, 8, 4096) + 1j * rng.uniform(0, np.pi, 4096)).astype("c8")
    out, exact = np.zeros((2, len(z)), "f4"), np.log(z.astype(complex))
    logarithms(z.real.copy(), z.imag.copy(), out)
    assert np.abs(out - [2 * exact.real, exact.imag]).max() < resolvent.LOG_ERROR / 3


def ky_fan(space, node):
    """The bound of spectrum.py, from the eigenvalues of the node itself."""
    spectrum = spectrum_of(space, node)
    lost = spectrum.values[node.high - len(node.included) :]
    return spectrum.superset_loss + lost.sum()


@njit
def decide(search, stack, d, j):
    """Price row d and split it on its j-th variable."""
    node, pairs = d - search.root, search.path.pairs[0]
    tree._catch_up(search, stack, d)
    records, f = search.path.records, stack[d, WIDTH]
    prices.price(search.pricing, records, node, pairs, f, search.paired, search.excesses)
    return tree._split(search, stack, d, j, np.inf, 0.0)


@pytest.mark.parametrize("criterion", ["rm", "rv"])
@pytest.mark.parametrize("kind", ["plain", "units"])
def test_a_random_path_keeps_just_under_ky_fans_bound(criterion, kind):
    p, size, rng = 16, 8, np.random.default_rng(1)
    space = tables.problem(criterion, kind, p=p).space(size)
    root = nodes.Node((), tuple(range(p)), size, size)
    stack, spectrum = nodes.stack_of(root), spectrum_of(space, root)
    setup = resolvent.resolvent_of(spectrum, size, ky_fan(space, root))
    search, d = layout.search_of(space, stack, root, spectrum, setup, 1.0, []), 0
    _, family = resolvent._thresholds(spectrum, size, ky_fan(space, root))
    for step in range(10):
        assert decide(search, stack, d, rng.integers(stack[d, WIDTH]))
        d += step % 2
        node = nodes.nodes_of(stack[: d + 1])[-1]
        fresh = spectrum_of(space, node)
        excesses = family(fresh.values / setup.unit).sum(axis=0) - (size - d) * family.thresholds
        expected = excesses + (fresh.superset_loss - spectrum.superset_loss) / setup.unit
        found = search.excesses[d, :LANES]
        assert (found <= expected).all()
        assert found == pytest.approx(expected, rel=1e-4, abs=0.01)
        assert spectrum.superset_loss + setup.unit * found.max() <= ky_fan(space, node)


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "gcd"])
def test_ky_fans_bound_is_below_every_subset(criterion):
    for seed in range(4):
        space = tables.problem(criterion, seed=seed).space(4)
        node = nodes.Node((5,), (0, 1, 2, 3, 6, 7), 4, 4)
        bound = ky_fan(space, node) - 3 * spectrum_of(space, node).tangent
        assert bound <= tables.ranking(space, node.included, node.free, 4)[0][0]
