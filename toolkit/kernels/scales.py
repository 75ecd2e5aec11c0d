"""Branch and bound for the sets x of a given size that meet some inequalities x'Mx ≤ limit.

A node has chosen the items of `path`, and takes the rest from those at `start` and after. It forks
on the item at `start`. `toolkit.scales.inequalities` builds the matrices and their floors.
"""

import numpy as np

from toolkit.kernels.runtime.jit import bare_kernel, routine

FINISHED = -1
"""The depth of a search that has no node left."""


@bare_kernel
def sift(
    matrices: np.ndarray,
    floors: np.ndarray,
    limits: np.ndarray,
    path: np.ndarray,
    depth: int,
    start: int,
    nodes: int,
    survivors: np.ndarray,
    sums: np.ndarray,
    links: np.ndarray,
    smallest: np.ndarray,
) -> tuple[int, int, int, int]:
    """Visit nodes, depth first, until so many are done or `survivors` is full.

    `floors[q, start, m, j]` is the least that item j adds to inequality q as one of m items from
    `start` on, apart from its links to the chosen ones. The last three arrays are scratch:
    `sums[d, q]` is x'Mx of the first d chosen items, and `links[d, q]` is 2Mx.

    Returns the depth and the start at which to go on, and the numbers of survivors and of nodes.
    """
    size = len(path)
    items = matrices.shape[1]
    for level in range(depth):
        _choose(matrices, sums, links, level, path[level])
    found = 0
    visited = 0
    while depth != FINISHED and visited < nodes and found < len(survivors):
        visited += 1
        wanted = size - depth
        alive = items - start >= wanted
        for q in range(len(limits)):
            if alive:
                rest = _least_sum(
                    links[depth, q], floors[q, start, wanted], start, wanted, smallest
                )
                alive = sums[depth, q] + rest <= limits[q]
        if alive and wanted:
            _choose(matrices, sums, links, depth, start)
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
def _choose(
    matrices: np.ndarray, sums: np.ndarray, links: np.ndarray, depth: int, item: int
) -> None:
    """Fill in the next level, at which `item` is chosen too."""
    for q in range(len(matrices)):
        row = matrices[q, item]
        before = links[depth, q]
        after = links[depth + 1, q]
        sums[depth + 1, q] = sums[depth, q] + before[item] + row[item]
        for j in range(len(row)):
            after[j] = before[j] + 2 * row[j]


@routine
def _least_sum(
    links: np.ndarray, floors: np.ndarray, start: int, count: int, smallest: np.ndarray
) -> float:
    """The sum of the `count` smallest of links + floors, from `start` on."""
    if count == 0:
        return 0.0
    for place in range(count):
        smallest[place] = np.inf
    for j in range(start, len(links)):
        cost = links[j] + floors[j]
        if cost < smallest[count - 1]:
            for place in range(count):  # an insertion without a branch to mispredict
                held = smallest[place]
                smallest[place] = min(held, cost)
                cost = max(held, cost)
    total = 0.0
    for place in range(count):
        total += smallest[place]
    return total
