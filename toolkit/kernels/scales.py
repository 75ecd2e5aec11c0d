"""Branch and bound for the sets x of a given size that meet some inequalities x'Mx ≤ limit.

A node has chosen the items of `path`, and takes the rest from those at `start` and after. It forks
on the item at `start`.

Each M comes split as D + F'F, where the few rows of F are common factors and D is nearly diagonal.
For any z, |Fx|² ≥ 2 z'Fx - |z|², which is linear in x. With the floors of x'Dx, every item then has
a cost of its own, and the cheapest items give a bound. The z is moved so as to raise that bound.
`toolkit.scales.inequalities` builds the arrays.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import bare_kernel, routine

FINISHED = -1
"""The depth of a search that has no node left."""

_MOVES = 5  # of z at one node. It starts where the last node left it
_STEP_SHARE = 0.6  # of the step that would reach the limit if the bound were linear in z
_LEAST_STEP = 0.02


class Inequalities(NamedTuple):
    """The first axis of each array counts the inequalities."""

    rests: np.ndarray  # D
    factors: np.ndarray  # F
    floors: np.ndarray  # [q, start, m, j]: the least that j adds to x'Dx among m from `start` on
    limits: np.ndarray


class Levels(NamedTuple):
    """At [d, q], the first d chosen items under inequality q; and scratch."""

    sums: np.ndarray  # x'Dx
    links: np.ndarray  # 2Dx
    scores: np.ndarray  # Fx
    tangents: np.ndarray  # z
    costs: np.ndarray  # by item
    cheapest: np.ndarray  # the smallest of those, in order
    slope: np.ndarray  # by factor: half the bound's gradient in z


@bare_kernel
def sift(
    inequalities: Inequalities,
    levels: Levels,
    path: np.ndarray,
    depth: int,
    start: int,
    nodes: int,
    survivors: np.ndarray,
) -> tuple[int, int, int, int]:
    """Visit nodes, depth first, until so many are done or `survivors` is full.

    Returns the depth and the start at which to go on, and the numbers of survivors and of nodes.
    """
    size = len(path)
    items = len(levels.costs)
    for level in range(depth):
        _choose(inequalities, levels, level, path[level])
    found = 0
    visited = 0
    while depth != FINISHED and visited < nodes and found < len(survivors):
        visited += 1
        wanted = size - depth
        alive = items - start >= wanted
        for q in range(len(inequalities.limits)):
            alive = alive and _may_hold(inequalities, levels, q, depth, start, wanted)
        if alive and wanted:
            _choose(inequalities, levels, depth, start)
            path[depth] = start
            depth += 1
            start += 1
            continue
        if alive:
            for level in range(size):
                survivors[found, level] = path[level]
            found += 1
        depth -= 1
        if depth != FINISHED:
            start = path[depth] + 1
    return depth, start, found, visited


@routine
def _choose(inequalities: Inequalities, levels: Levels, depth: int, item: int) -> None:
    """Fill in the next level, at which `item` is chosen too."""
    for q in range(len(inequalities.limits)):
        row = inequalities.rests[q, item]
        before = levels.links[depth, q]
        after = levels.links[depth + 1, q]
        levels.sums[depth + 1, q] = levels.sums[depth, q] + before[item] + row[item]
        for j in range(len(row)):
            after[j] = before[j] + 2 * row[j]
        for f in range(len(levels.slope)):
            loading = inequalities.factors[q, f, item]
            levels.scores[depth + 1, q, f] = levels.scores[depth, q, f] + loading
            levels.tangents[depth + 1, q, f] = levels.tangents[depth, q, f]


@routine
def _may_hold(
    inequalities: Inequalities, levels: Levels, q: int, depth: int, start: int, wanted: int
) -> bool:
    """False only if no set of this node meets inequality q."""
    room = inequalities.limits[q] - levels.sums[depth, q]
    scores = levels.scores[depth, q]
    if wanted == 0:
        for score in scores:
            room -= score * score
        return room >= 0
    z = levels.tangents[depth, q]
    costs = levels.costs[start:]
    links = levels.links[depth, q, start:]
    floors = inequalities.floors[q, start, wanted, start:]
    for _ in range(_MOVES):
        slack = room
        for j in range(len(costs)):
            costs[j] = links[j] + floors[j]
        for f in range(len(z)):
            slack -= z[f] * (2 * scores[f] - z[f])
            loadings = inequalities.factors[q, f, start:]
            twice = 2 * z[f]
            for j in range(len(costs)):
                costs[j] += twice * loadings[j]
        slack -= _least_sum(costs, wanted, levels.cheapest)
        if slack < 0:
            return False

        # Under any z, the cheapest items' bound is at most |Fx - z|² higher than it is now.
        for f in range(len(z)):
            levels.slope[f] = scores[f] - z[f]
        for j in range(len(costs)):
            if costs[j] <= levels.cheapest[wanted - 1]:
                for f in range(len(z)):
                    levels.slope[f] += inequalities.factors[q, f, start + j]
        most_gain = 0.0
        for part in levels.slope:
            most_gain += part * part
        if most_gain <= slack:
            return True
        step = _LEAST_STEP + _STEP_SHARE * slack / most_gain
        for f in range(len(z)):
            z[f] += step * levels.slope[f]
    return True


@routine
def _least_sum(costs: np.ndarray, count: int, cheapest: np.ndarray) -> float:
    """The sum of the `count` smallest costs, which are left in `cheapest`."""
    for place in range(count):
        cheapest[place] = np.inf
    for cost in costs:
        if cost < cheapest[count - 1]:
            for place in range(count):  # an insertion without a branch to mispredict
                held = cheapest[place]
                cheapest[place] = min(held, cost)
                cost = max(held, cost)
    total = 0.0
    for place in range(count):
        total += cheapest[place]
    return total
