"""Quadratic losses, and a node's two states, computed afresh from the data's vectors.

Sweeps are fast, but lose digits when variables are nearly dependent. A rebuild starts again from
residuals, on the scale of what is left to explain, and measures how far its sweeps can be trusted.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.stack import FREE, WIDTH
from toolkit.kernels.exact.superset.pivot import A, B, N
from toolkit.kernels.linalg.householder import (
    QRScratch,
    column_square,
    copy_row,
    dot,
    invert,
    reflect,
    span_node,
    span_subset,
)
from toolkit.kernels.runtime.jit import routine
from toolkit.kernels.runtime.simd import LANES, load, peek, poke, spread, store
from toolkit.kernels.space import DEPENDENT, NORM, Space, is_squared

NEAR_COPY = 1e6
"""A variable is split on first if its variance inflation factor is above this, and above
`STANDS_OUT` times the least one. Sweeps cannot be trusted while it is free, and can afterwards."""

STANDS_OUT = 1e4


class RebuildScratch(NamedTuple):
    """Scratch space."""

    gram: np.ndarray  # r x r: K in the turned coordinates
    images: np.ndarray  # r x p: K times the basis


@routine
def _product(
    left: np.ndarray,
    right: np.ndarray,
    summed: tuple[int, int],
    kept: tuple[int, int],
    width: int,
    out: np.ndarray,
) -> None:
    """Rows `kept` of left' right, in `width` columns, with the sum taken over rows `summed`."""
    for a in range(kept[0], kept[1], 3):  # three sums at once, since additions overlap
        b, c = min(a + 1, kept[1] - 1), min(a + 2, kept[1] - 1)
        for j in range(0, width, LANES):
            x = y = z = spread(0.0)
            for s in range(summed[0], summed[1]):
                row = load(right, s, j)
                x, y = x + peek(left, s, a) * row, y + peek(left, s, b) * row
                z = z + peek(left, s, c) * row
            store(x, out, a, j)
            store(y, out, b, j)
            store(z, out, c, j)


@routine
def _loss(form: int, rows: np.ndarray, targets: tuple[int, int], gram: np.ndarray, d: int) -> float:
    """The loss of the first d coordinates, as a sum of squares with nothing subtracted."""
    loss = 0.0
    if not is_squared(form):
        for i in range(targets[0], targets[1]):
            loss += dot(rows, i, i, d)
    else:
        for i in range(d if form == NORM else 0, len(gram)):
            loss += dot(gram, i, i, d) * (2.0 if i < d else 1.0)
    return loss


@routine
def score(space: Space, qr: QRScratch, gram: np.ndarray, size: int) -> float:
    """The loss of `qr.subset[:size]`; infinite if it is dependent."""
    r, targets = len(gram), (size, size + len(space.targets))
    for i in range(len(space.targets)):
        copy_row(space.targets, i, qr.rows, size + i)
    if not span_subset(space, qr, size, len(space.targets)):
        return np.inf
    if is_squared(space.form):
        _product(qr.rows, qr.rows, targets, (0, r), r, gram)
    return _loss(space.form, qr.rows, targets, gram, size)


@routine
def _fill(
    state: np.ndarray,
    basis: np.ndarray,
    rebuilding: RebuildScratch,
    f: int,
    inside: tuple[int, int],
    twice: tuple[int, int],
    squared: bool,
) -> None:
    """A, B and N for f columns of `basis`, which lie in the coordinates `inside`.

    The projector R in N = z'KRKz is on the coordinates `twice`.
    """
    images = rebuilding.images
    _product(rebuilding.gram, basis, inside, (0, len(images)) if squared else inside, f, images)
    _product(basis, basis, inside, (0, f), f, state[A])
    _product(basis, images, inside, (0, f), f, state[B])
    if squared:
        _product(images, images, twice, (0, f), f, state[N])
    for m in range(3 if squared else 2):
        for j in range(f):
            poke(peek(state, m, j, j), state, m, 0, j)


@routine
def rebuild(
    space: Space,
    qr: QRScratch,
    rebuilding: RebuildScratch,
    stack: np.ndarray,
    d: int,
    forward: np.ndarray,
    backward: np.ndarray,
    both: bool,
) -> tuple[float, float, float, int]:
    """Fill the forward state of row d and, if `both` and the node is independent, the backward.

    Returns the loss of the included variables; a lower bound on the loss of the whole node; the
    sum of the free variables' variance inflation factors, which is infinite without a backward
    state; and a free variable that the others determine, or nearly so, or -1.
    """
    rows, basis, form, r = qr.rows, qr.basis, space.form, len(rebuilding.gram)
    span_node(space, rows, stack, d, len(space.targets))
    f, squared = stack[d, WIDTH], is_squared(form)
    targets = (d + f, d + f + len(space.targets))
    both &= d + f <= r
    end, dependent = d + f if both else r, -1
    for j in range(f if both else 0):
        if reflect(rows, d + j, targets[1]) <= DEPENDENT:
            dependent = j
    _product(rows, rows, targets, (0, r) if squared else (d, end), r, rebuilding.gram)
    loss_included = _loss(form, rows, targets, rebuilding.gram, d)
    loss_superset = _loss(form, rows, targets, rebuilding.gram, end)
    for j in range(-(-f // LANES) * LANES):
        scale = 1.0 / np.sqrt(dot(rows, d + j, d + j, d)) if j < f else 0.0
        for s in range(d, end):
            poke(peek(rows, d + j, s) * scale if j < f else 0.0, basis, s, j)
    _fill(forward, basis, rebuilding, f, (d, end), (d, r) if form == NORM else (0, d), squared)
    if not both or dependent >= 0:
        return loss_included, loss_superset, np.inf, dependent
    invert(rows, d, f, basis)
    inflation = largest = 0.0
    least = np.inf
    for j in range(f):
        factor = column_square(basis, j, d, end) * dot(rows, d + j, d + j, d)
        inflation += factor
        least = min(least, factor)
        if factor > largest:
            largest = factor
            dependent = j
        scale = 1.0 / np.sqrt(space.weights[stack[d, FREE + j]])  # for RM, 1 / A_jj is then own_j
        for s in range(d, end):
            poke(peek(basis, s, j) * scale, basis, s, j)
    _fill(backward, basis, rebuilding, f, (d, end), (end, r) if form == NORM else (0, end), squared)
    near_copy = largest > max(NEAR_COPY, STANDS_OUT * least)
    return loss_included, loss_superset, inflation, dependent if near_copy else -1
