"""A node's rebuilt state, its bounds and the lockstep, against the loss of every subset in it."""

from itertools import combinations

import numpy as np
import pytest

from tests.kernels.naive import compiled
from tests.subsets import brute
from toolkit.kernels.exact.incumbents import Incumbents
from toolkit.kernels.exact.lockstep import backlog, lockstep
from toolkit.kernels.exact.stack import FREE, WIDTH
from toolkit.kernels.exact.superset import bounds, levels, overlaps
from toolkit.kernels.exact.superset.context import SearchInputs
from toolkit.kernels.space import RM, RV, sign_of
from toolkit.subsets.exact import scratch
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.nodes import Node

P = 12


def space_of(criterion, condition):
    x = brute.conditioned(int(np.log10(condition)), P + 1, condition)
    return pose(x[:, :P], criterion=criterion, target=x[:, P] if criterion == "r2" else None).space(
        1
    )


def built(space, node):
    """The node's stack, and scratch space whose first level is the node, rebuilt."""
    stack, tree, qr = nodes.stack_of(node), scratch.tree(1, P), scratch.qr(space, P)
    incumbents = Incumbents(np.ones(P), np.ones((1, 1)), np.zeros((1, 1, P), np.int64), 0, 1.0)
    states, rebuilding = (tree.forward[0], tree.backward[0]), scratch.rebuilding(qr)
    d, level = len(node.included), tree.levels[0]
    inputs = SearchInputs(space, incumbents, qr, rebuilding, False, np.ones(1))
    levels.refresh(inputs, stack, d, level, *states, tree.stats)
    assert stack[d, FREE : FREE + stack[d, WIDTH]].tolist() == list(node.free)
    return stack, tree


def least(space, node, size):
    more = combinations(node.free, size - len(node.included))
    return min(criteria.loss(space, node.included + members) for members in more)


def random_nodes(count, low, high):
    rng = np.random.default_rng(high)
    for _ in range(count):
        order = rng.permutation(P).tolist()
        yield Node(tuple(order[:2]), tuple(order[2 : rng.integers(high + 1, 11)]), low, high)


@pytest.mark.parametrize("condition", [1e2, 1e10])
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "r2"])
def test_the_bounds_never_close_a_node_that_holds_a_winner(criterion, condition):
    space, closed = space_of(criterion, condition), 0
    for node in random_nodes(4, 3, 6):
        tree, f, additive = built(space, node)[1], len(node.free), space.form == RM
        level, stats = tree.levels[0], tree.stats
        whole = criteria.loss(space, node.included + node.free)
        assert level.loss_included == pytest.approx(criteria.loss(space, node.included))
        assert level.loss_superset == pytest.approx(whole, rel=1e-6)
        compiled(bounds.measure)(tree.backward[0], f, -sign_of(space.form), additive, stats)
        for j, step in zip(node.free, stats[bounds.STEP], strict=False):
            without = criteria.loss(space, {*node.included, *node.free} - {j})
            assert abs(level.loss_superset + step - without) <= level.margin
        for size in range(3, 7):
            alive = compiled(bounds.can_reach)
            assert alive(level, stats, f, size - 2, least(space, node, size), additive)
            closed += not alive(level, stats, f, size - 2, level.loss_superset, additive)
    assert closed


def slow_own_losses(space, node):
    """From the residuals that dropping each variable adds, written out as matrices."""

    def residual(members):
        basis = np.linalg.qr(space.variables[sorted(members)].T)[0]
        inside, scatter = basis @ basis.T, space.targets.T @ space.targets
        outside = np.eye(len(inside)) - inside
        squared = scatter - inside @ scatter @ inside, outside @ scatter @ outside
        return [space.targets @ outside, *squared][int(sign_of(space.form))].ravel()

    every = {*node.included, *node.free}
    added = np.array([residual(every - {j}) - residual(every) for j in node.free])
    lengths = np.linalg.norm(added, axis=1)
    return lengths**2 / (added @ added.T / np.outer(lengths, lengths)).clip(0).sum(axis=1)


def own_losses(space, node, slack=np.inf):
    tree, f, additive = built(space, node)[1], len(node.free), space.form == RM
    level, state, sigma = tree.levels[0], tree.backward[0], -sign_of(space.form)
    compiled(bounds.measure)(state, f, sigma, additive, tree.stats)
    compiled(overlaps.raise_own_losses)(state, f, sigma, additive, slack, level.margin, tree.stats)
    return level.loss_superset - level.margin, tree.stats[bounds.OWN, :f]


@pytest.mark.parametrize("criterion", ["rv", "norm", "r2", "gcd"])
def test_own_losses_are_steps_over_their_positive_correlations(criterion):
    space = space_of(criterion, 1e2)
    for node in random_nodes(3, 3, 8):
        assert own_losses(space, node)[1] == pytest.approx(slow_own_losses(space, node), abs=1e-8)


@pytest.mark.parametrize("condition", [1e1, 1e5, 1e10])
@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "r2", "gcd"])
def test_own_losses_add_up_for_every_set_within_the_slack(criterion, condition):
    space = space_of(criterion, condition)
    for node in random_nodes(2, 3, 7):
        every, f = {*node.included, *node.free}, len(node.free)
        sets = [list(places) for drops in range(f) for places in combinations(range(f), drops)]
        losses = [criteria.loss(space, every - {node.free[j] for j in places}) for places in sets]
        for limit in np.inf, np.quantile(losses, 0.1):
            superset, own = own_losses(space, node, limit - losses[0])
            for places, loss in zip(sets, losses, strict=True):
                assert loss >= limit or superset + own[places].sum() <= loss
            assert condition > 1e1 or own.max() > 0


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm"])
def test_own_losses_keep_a_margin_where_they_are_exact(criterion):
    """Uncorrelated variables have no overlaps, so only the margin covers the rounding."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(P, P)))[0] * rng.uniform(1, 2, P)
    space = pose(axes, criterion=criterion, scale=False, intercept=False).space(1)
    node = Node((), tuple(range(P)), 3, 3)
    exact = [criteria.loss(space, set(node.free) - {j}) for j in node.free]
    own = own_losses(space, node)[1]
    assert own == pytest.approx(exact)
    assert (own < exact).all()


@pytest.mark.compiled
@pytest.mark.parametrize("condition", [1e2, 1e5, 1e7, 1e9])
@pytest.mark.parametrize("criterion", ["rm", "rv", "r2"])
@pytest.mark.parametrize(("low", "high"), [(5, 5), (4, 6), (7, 8)])
def test_the_lockstep_never_clears_a_node_that_holds_a_winner(criterion, condition, low, high):
    """The limits are the nodes' own best losses, so each node has a winner by no margin at all."""
    space, waiting = space_of(criterion, condition), []
    square, screening = (
        space.form == RV,
        scratch.screening(np.zeros((high + 1, FREE + P), np.int64), 9, P),
    )
    log = screening.backlog
    for node in random_nodes(500, low, high):
        stack, tree = built(space, node)
        level, state = tree.levels[0], tree.forward[0]
        loss_range = 1.001 * (level.loss_included - level.loss_superset)
        if compiled(backlog.defer)(
            log, stack, 2, state, level.loss_included, loss_range, square, tree.stats[0]
        ):
            waiting.append(node)
        if len(waiting) == 16:
            break
    compiled(backlog.sort)(log)
    order = log.order[:16]
    for size in range(low, high + 1):
        losses = np.array([least(space, waiting[job], size) for job in order])
        for limit in losses:
            limits = np.where(np.arange(high + 1) == size, limit, -1.0)
            shape = compiled(backlog.line_up)(log, order, limits, square, screening.lockstep)
            bits = compiled(lockstep.screen)(screening.lockstep, *shape[1:], square)
            flagged = bits >> np.arange(16) & 1 == 1
            assert flagged[losses <= limit].all()
            assert condition > 1e2 or not flagged[losses > limit + 0.01].any()
