"""The card's kernel against brute force. It may keep too much, but must never discard a winner."""

import sys

import numpy as np
import pytest

from tests.kernels.cuda import stand_ins
from tests.subsets import brute, tables
from toolkit import best_subsets
from toolkit.kernels.cuda.layout import (
    CLOSED,
    ENTRY,
    IMPRECISE,
    LANES,
    LENGTH,
    OPEN,
    PATH,
    PAUSED,
    RUNG,
    SCALES,
    STATUS,
    SURVIVOR,
    WAITING,
)
from toolkit.subsets.exact.cuda import piles
from toolkit.subsets.exact.cuda.roots import FIRST_RUNG, SHIFTS, Declined, ladder_of
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.nodes import Node

pytestmark = pytest.mark.processes  # they compile the kernel afresh, which one pass is enough for


@pytest.fixture(params=["emulated", "real"])
def cards(request):
    return getattr(stand_ins, request.param)()


def kept(cards, space, rules, root, limit, budget=400, rung=None):
    """The survivors and the imprecise nodes, with tasks split and moved between rungs at random."""
    ladder, rng = ladder_of(space, rules, root, limit), np.random.default_rng(0)
    tasks, survivors, imprecise = piles.tasks_of(root, [root], FIRST_RUNG), [], []
    with cards.holding(ladder.root) as card:
        while len(tasks):
            tasks = piles.split(tasks, int(rng.integers(1, 7 * card.blocks)))
            tasks[:, STATUS] = WAITING
            tasks[:, RUNG] = rng.integers(len(SHIFTS), size=len(tasks)) if rung is None else rung
            card.launch(tasks, ladder.excesses(limit), budget, 8)
            status = tasks[:, STATUS]
            ends = [piles.end_of(root, task) for task in tasks[status == SURVIVOR]]
            survivors += [tuple(sorted(node.included + node.free)) for node in ends]
            imprecise += [piles.end_of(root, task) for task in tasks[status == IMPRECISE]]
            stopped = (status == SURVIVOR) | (status == IMPRECISE)
            going_on = tasks[~stopped & (status != CLOSED)]
            tasks = np.concatenate([going_on, piles.strike_off(tasks[stopped])])
    assert len(set(survivors)) == len(survivors)
    return set(survivors), imprecise


def holds(node, subset):
    return set(node.included) <= set(subset) <= {*node.included, *node.free}


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "gcd", "pillai"])
@pytest.mark.parametrize("seed", range(3))
def test_the_survivors_are_the_subsets_within_the_limit(cards, criterion, seed):
    size = 4 if criterion == "pillai" else 4 + 2 * seed
    space = tables.problem(criterion, ["plain", "units"][seed % 2], seed, 12).space(size)
    root = Node((5,), (7, 0, 1, 2, 3, 4, 6, 8, 10, 11), size, size)
    ranked = tables.ranking(space, root.included, root.free, size)
    limit = ranked[9][0] * (1 + 1e-12)
    # The margins grow with a rung's thresholds, so the highest rungs keep more.
    for rung, slack in (FIRST_RUNG, 1.05), (None, 1.5):
        survivors, imprecise = kept(cards, space, None, root, limit, rung=rung)
        assert {subset for _, subset in ranked[:10]} <= survivors
        assert survivors <= {subset for loss, subset in ranked if loss < slack * limit}
        assert imprecise == []


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm"])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e8])
def test_no_winner_is_lost_near_dependence(cards, criterion, condition):
    space = pose(brute.conditioned(1, 11, condition), criterion=criterion).space(3)
    root = Node((), tuple(range(11)), 3, 3)
    ranked = tables.ranking(space, (), root.free, 3)
    try:
        survivors, imprecise = kept(cards, space, None, root, ranked[4][0] * (1 + 1e-9))
    except Declined:
        assert condition > 1e3
        return
    for _, subset in ranked[:5]:
        assert subset in survivors or any(holds(node, subset) for node in imprecise)


def test_the_widest_root(cards):
    """Dropping one of 128 goes through every level and every checkpoint."""
    space = pose(brute.table(0, 128, 2000), criterion="rv").space(127)
    root = Node((), tuple(range(128)), 127, 127)
    ranked = tables.ranking(space, (), root.free, 127)
    survivors, imprecise = kept(
        cards, space, None, root, ranked[0][0] * 1.000001, 10**6, FIRST_RUNG
    )
    assert ranked[0][1] in survivors
    assert (len(survivors) < 10, imprecise) == (True, [])


@pytest.mark.parametrize("seed", range(25))
def test_without_a_limit_the_survivors_are_the_allowed_subsets(cards, seed):
    given = brute.random_constraints(seed, 9)
    allowed = brute.allowed(9, **given)
    if not allowed:
        return
    size = max(allowed, key=lambda size: len(allowed[size]))
    problem = pose(brute.table(seed, 9), **given)
    terms, survivors = size * problem.constraints.grouped, set()
    for width in problem.widths(size):
        root = Node(problem.include, problem.free, width, width, terms)
        if root.count(width) > 1:
            rules = problem.constraints.rules()
            survivors |= kept(cards, problem.space(width), rules, root, 2.0, 10**4)[0]
        else:
            survivors |= {subset for subset in allowed[size] if len(subset) == width}
    assert survivors == set(allowed[size])


@pytest.mark.parametrize("criterion", ["rm", "rv"])
def test_the_error_scales_are_those_of_a_plain_elimination(criterion):
    """After a search has gone up and down, so that most of its columns come from checkpoints."""
    data, root = brute.table(3, 20, 80), Node((), tuple(range(20)), 9, 9)
    space = pose(data, criterion=criterion).space(9)
    limit = 0.999 * criteria.loss(space, best_subsets(data, 9, criterion=criterion)[9].indices)
    ladder, tasks = ladder_of(space, None, root, limit), piles.tasks_of(root, [root], FIRST_RUNG)
    with stand_ins.emulated().holding(ladder.root) as card:
        card.launch(tasks, ladder.excesses(limit), 1, 60)
        scales = np.array(card.arrays[-1][0])
    assert tasks[0, STATUS] == PAUSED
    assert 8 < tasks[0, LENGTH] < 20

    steps, codes = ladder.root.steps, tasks[0, PATH : PATH + tasks[0, LENGTH]]
    n, rows = 40 * steps, [(code >> 1) * steps + k for code in codes for k in range(steps)]
    entries = ladder.root.resolvents[FIRST_RUNG].reshape(n, n, ENTRY)
    first = ladder.root.numbers[FIRST_RUNG, SCALES:].reshape(n, LANES)
    computed = scales.reshape(-1, n, LANES)[1 + (codes & OPEN).sum()]
    free = np.isin(np.arange(n) // (2 * steps), piles.end_of(root, tasks[0]).free)
    for lane in range(LANES):
        h, multipliers, roots = entries[..., lane] + 1j * entries[..., LANES + lane], [], []
        for row in rows:
            multipliers.append(h[:, row] / h[row, row])
            roots.append(abs(h[row, row]) ** 0.5)
            h = h - np.outer(multipliers[-1], h[row])
        factor = np.transpose(multipliers)
        below = np.tril(factor[rows], -1)
        own = first[rows, lane] + size_of(below) @ roots
        passed_on = size_of(np.linalg.inv(below + np.eye(len(rows)))) @ own + roots
        expected = first[:, lane] + size_of(factor) @ passed_on
        np.testing.assert_allclose(computed[free, lane], expected[free], rtol=1e-4)


def size_of(z):
    return np.abs(z.real) + np.abs(z.imag)


def watched_search(cards, criterion, **constraints):
    problem = pose(brute.table(2, 7), criterion=criterion, **constraints)
    [root], space = BySize(problem, [3]).roots(), problem.space(3)
    ranked = tables.ranking(space, (), root.free, 3)
    loss, best = next(entry for entry in ranked if problem.constraints.allows(entry[1]))
    rules = problem.constraints.rules()
    assert kept(cards, space, rules, root, loss * (1 + 1e-9), 200, FIRST_RUNG) == ({best}, [])


@pytest.mark.parametrize(
    ("criterion", "threads", "constraints"),
    [("rm", 13, {"quotas": [([0, 1, 2], 1, 1)], "requires": {3: [4]}}), ("rv", 3, {})],
)
def test_threads_never_race_and_all_reach_each_barrier(criterion, threads, constraints):
    watched_search(stand_ins.watched(threads), criterion, **constraints)


@pytest.mark.parametrize("caller", ["_begin", "_poll", "_find_source", "_decide"])
def test_the_watch_notices_a_missing_barrier(caller):
    cards = stand_ins.watched(3)
    kernel = cards.search.launch.args[0].__globals__
    barrier = kernel["_barrier"]
    kernel["_barrier"] = lambda: sys._getframe(1).f_code.co_name == caller or barrier()
    with pytest.raises(AssertionError, match="race|nothing has written|different barriers"):
        watched_search(cards, "rm")
