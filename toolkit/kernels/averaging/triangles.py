"""The arithmetic of the exact sum: a node's factor on the way down, and its sums on the way up.

Level 0 is the target. Levels 1 to u are the variables that a node has yet to decide, the highest
first. Their cross-products, given the variables that the node holds, are kept as a *factor* L D L'.
Row r has m[r, c] = -L[c, r] for c < r, and then 1 / d[r]. Row 0 has only d[0], the loss of the
model that takes every variable. Taking variable u merely forgets row u. Leaving it out rotates that
row into the others (Gentleman 1973), which is as accurate as a QR of the data.

The *sums* have the same shape. With v = (1, -slopes), entry (r, c) sums, over the node's models,
weight * (v[r] v[c] + the covariance of those two slopes within the model). So entry (0, 0) is the
total weight. Back-substitution is linear, v[u] = sum of m[u, c] v[c], so row u follows from the
rows below it for all those models at once, and no model's slopes are ever computed. Each row has
one more entry: the weight of the models that choose its variable or, in row 0, the sum of
weight * error variance.

Every entry is WIDE numbers, one for each of the nodes that take the same steps side by side.
Triangles lie in flat arrays, and are named by where they start.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.runtime.jit import inlined
from toolkit.kernels.runtime.simd import LANES, Lanes, larger, load, root, spread, store, where_less

WIDE = 4 * LANES

BLOCK = 3
"""The last three levels are written out, so that their eight models stay in registers."""

WEIGHTLESS = 1e100
"""A row with this as its 1 / d has no weight, so its rotation leaves the others as they are."""


class Weighing(NamedTuple):
    """A model's *ratio* is its par over its loss, and its weight is that to the power rows / 2."""

    rows: int
    highest_bit: int  # of rows // 2
    exact_fit: float  # a smaller loss counts as this
    faint: float  # a model with a smaller ratio has no weight that a double could add


@inlined
def place(r: int, c: int) -> int:
    """Where entry (r, c) starts within a triangle."""
    return (((r * (r + 3)) >> 1) + c) * WIDE


@inlined
def leave_out(factors: np.ndarray, source: int, out: int, u: int, taken: np.ndarray) -> None:
    """Write the factor of the levels below u. The lanes where `taken` is 0 leave variable u out.

    The start of `factors` is scratch space, for what is left of row u and for its 1 / d.
    """
    moving = source + place(u, 0)
    for lane in range(0, WIDE, LANES):
        inverse = load(factors, moving + u * WIDE + lane) + WEIGHTLESS * load(taken, lane)
        store(inverse, factors, u * WIDE + lane)
    for r in range(u - 1, 0, -1):
        old = source + place(r, 0)
        new = out + place(r, 0)
        for lane in range(0, WIDE, LANES):
            entry = load(factors, moving + r * WIDE + lane)
            inverse = load(factors, old + r * WIDE + lane)
            cosine, sine, grown = _rotation(entry, inverse, load(factors, u * WIDE + lane))
            store(grown, factors, u * WIDE + lane)
            store(cosine * inverse, factors, new + r * WIDE + lane)
            for c in range(lane, r * WIDE, WIDE):
                multiplier = load(factors, old + c)
                remainder = load(factors, moving + c)
                store(cosine * multiplier - sine * remainder, factors, new + c)
                store(remainder + entry * multiplier, factors, c)
        moving = 0
    for lane in range(0, WIDE, LANES):
        entry = load(factors, moving + lane)
        lost = entry * entry / load(factors, u * WIDE + lane)
        store(load(factors, source + lane) + lost, factors, out + lane)


@inlined
def _rotation(entry: Lanes, inverse: Lanes, moving: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Gentleman's cosine and sine for a pivot 1 / `inverse`, and the moving row's new 1 / d."""
    scaled = entry * inverse
    grown = moving + entry * scaled
    share = 1.0 / grown
    return moving * share, scaled * share, grown


@inlined
def add_row(factors: np.ndarray, sums: np.ndarray, at: int, u: int, taken: np.ndarray) -> None:
    """Write row u of the sums from the rows below it, for models that have variable u if `taken`.

    The variance of slope u within a model gains the error variance over d[u].
    """
    row = at + place(u, 0)
    for lane in range(0, WIDE, 2 * LANES):
        other = lane + LANES
        for r in range(u):
            entry = at + place(r, 0) + lane
            left, right = spread(0.0), spread(0.0)
            for c in range(u):
                left += load(factors, row + c * WIDE + lane) * load(sums, entry)
                right += load(factors, row + c * WIDE + other) * load(sums, entry + LANES)
                entry += WIDE if c < r else (c + 2) * WIDE  # along row r, then down column r
            store(load(taken, lane) * left, sums, row + r * WIDE + lane)
            store(load(taken, other) * right, sums, row + r * WIDE + other)
    for lane in range(0, WIDE, LANES):
        square = load(factors, row + u * WIDE + lane) * load(sums, at + place(0, 1) + lane)
        for i in range(row + lane, row + u * WIDE, WIDE):
            square += load(factors, i) * load(sums, i)
        store(load(taken, lane) * square, sums, row + u * WIDE + lane)
        store(load(taken, lane) * load(sums, at + lane), sums, row + (u + 1) * WIDE + lane)


@inlined
def add_triangle(sums: np.ndarray, source: int, out: int, u: int) -> None:
    """Add the rows below u."""
    for i in range(0, place(u, 0), 2 * LANES):
        store(load(sums, out + i) + load(sums, source + i), sums, out + i)
        store(load(sums, out + i + LANES) + load(sums, source + i + LANES), sums, out + i + LANES)


@inlined
def weights_of(a: Lanes, b: Lanes, c: Lanes, d: Lanes, how: Weighing) -> tuple[Lanes, ...]:
    """Those of four ratios, by repeated squaring. Four at once keep the multipliers busy."""
    a = where_less(a, how.faint, 0.0, a)
    b = where_less(b, how.faint, 0.0, b)
    c = where_less(c, how.faint, 0.0, c)
    d = where_less(d, how.faint, 0.0, d)
    wa, wb, wc, wd = a, b, c, d
    bit = how.highest_bit >> 1
    while bit:
        wa, wb, wc, wd = wa * wa, wb * wb, wc * wc, wd * wd
        if (how.rows >> 1) & bit:
            wa, wb, wc, wd = wa * a, wb * b, wc * c, wd * d
        bit >>= 1
    if how.rows & 1:
        wa, wb, wc, wd = wa * root(a), wb * root(b), wc * root(c), wd * root(d)
    return wa, wb, wc, wd


@inlined
def sum_single(
    factors: np.ndarray,
    sums: np.ndarray,
    at: int,
    held: float,
    table: np.ndarray,
    count: int,
    how: Weighing,
) -> None:
    """The sums of a node at level 0, which is one model. The arguments are as for `sum_block`."""
    for lane in range(0, WIDE, LANES):
        start = 2 * count * WIDE + lane
        loss = larger(load(factors, at + lane), how.exact_fit)
        ratio = load(table, start) * held / loss
        weight = weights_of(ratio, ratio, ratio, ratio, how)[0]
        store(weight, sums, at + lane)
        store(weight * loss * load(table, start + WIDE), sums, at + place(0, 1) + lane)


@inlined
def _sum_pair(
    factor: tuple[Lanes, ...],
    odds: tuple[float, float, float],
    table: np.ndarray,
    start: int,
    how: Weighing,
) -> tuple[Lanes, ...]:
    """The nine sums of a node at level 2, in their order, from the six entries of its factor."""
    both, m10, inverse1, m20, m21, inverse2 = factor
    held, odds1, odds2 = odds
    cosine, sine, grown = _rotation(m21, inverse1, inverse2)
    remainder = m20 + m21 * m10
    second = both + m10 * m10 / inverse1  # the losses of the four models, named by what they take
    first = both + remainder * remainder * (1.0 / grown)
    neither = second + m20 * m20 / inverse2
    par = load(table, start + 2 * WIDE)
    w_both, w_second, w_first, w_neither = weights_of(
        load(table, start + 4 * WIDE) * (held * odds1 * odds2) / both,
        par * (held * odds2) / second,
        par * (held * odds1) / first,
        load(table, start) * held / neither,
        how,
    )
    s_both = w_both * both * load(table, start + 5 * WIDE)  # weights times error variances
    s_with = s_both + w_second * second * load(table, start + 3 * WIDE)
    s_first = w_first * first * load(table, start + 3 * WIDE)
    s_neither = w_neither * neither * load(table, start + WIDE)

    w_with = w_both + w_second  # the two models with variable 2, as in `add_row`
    v10 = m10 * w_both
    v11 = m10 * v10 + inverse1 * s_both
    v20 = m20 * w_with + m21 * v10
    v21 = m20 * v10 + m21 * v11
    v22 = m20 * v20 + m21 * v21 + inverse2 * s_with

    alone = cosine * m10 - sine * m20  # minus the slope of variable 1 without variable 2
    weighted = alone * w_first
    return (
        w_with + w_first + w_neither,
        s_with + s_first + s_neither,
        v10 + weighted,
        v11 + alone * weighted + cosine * inverse1 * s_first,
        w_both + w_first,
        v20,
        v21,
        v22,
        w_with,
    )


@inlined
def sum_block(
    factors: np.ndarray,
    sums: np.ndarray,
    at: int,
    odds: tuple[float, float, float, float],
    table: np.ndarray,
    count: int,
    how: Weighing,
) -> None:
    """The sums of a node at level 3.

    Entries 2j and 2j + 1 of `table` are the par and the 1 / (degrees of freedom) of a model with j
    plain variables, of which the node holds `count`. `odds` multiply the par: those of the plain
    variables that the node holds, and then those of levels 1 to 3.
    """
    held, odds1, odds2, odds3 = odds
    for lane in range(0, WIDE, LANES):
        i = at + lane
        start = 2 * count * WIDE + lane
        loss = larger(load(factors, i), how.exact_fit)
        m10 = load(factors, i + place(1, 0))
        inverse1 = load(factors, i + place(1, 1))
        m20 = load(factors, i + place(2, 0))
        m21 = load(factors, i + place(2, 1))
        inverse2 = load(factors, i + place(2, 2))
        m30 = load(factors, i + place(3, 0))
        m31 = load(factors, i + place(3, 1))
        m32 = load(factors, i + place(3, 2))
        inverse3 = load(factors, i + place(3, 3))

        cosine2, sine2, grown = _rotation(m32, inverse2, inverse3)  # as in `leave_out`
        left1 = m31 + m32 * m21
        left0 = m30 + m32 * m20
        cosine1, sine1, grown = _rotation(left1, inverse1, grown)
        last = left0 + left1 * m10
        without = (
            loss + last * last * (1.0 / grown),
            cosine1 * m10 - sine1 * left0,
            cosine1 * inverse1,
            cosine2 * m20 - sine2 * m30,
            cosine2 * m21 - sine2 * m31,
            cosine2 * inverse2,
        )
        factor = (loss, m10, inverse1, m20, m21, inverse2)
        a = _sum_pair(factor, (held * odds3, odds1, odds2), table, start + 2 * WIDE, how)
        weight, variance, v10, v11, chosen1, v20, v21, v22, chosen2 = a
        v30 = m30 * weight + m31 * v10 + m32 * v20
        v31 = m30 * v10 + m31 * v11 + m32 * v21
        v32 = m30 * v20 + m31 * v21 + m32 * v22
        store(v30, sums, i + place(3, 0))
        store(v31, sums, i + place(3, 1))
        store(v32, sums, i + place(3, 2))
        store(m30 * v30 + m31 * v31 + m32 * v32 + inverse3 * variance, sums, i + place(3, 3))
        store(weight, sums, i + place(3, 4))

        b = _sum_pair(without, (held, odds1, odds2), table, start, how)
        store(weight + b[0], sums, i)
        store(variance + b[1], sums, i + place(0, 1))
        store(v10 + b[2], sums, i + place(1, 0))
        store(v11 + b[3], sums, i + place(1, 1))
        store(chosen1 + b[4], sums, i + place(1, 2))
        store(v20 + b[5], sums, i + place(2, 0))
        store(v21 + b[6], sums, i + place(2, 1))
        store(v22 + b[7], sums, i + place(2, 2))
        store(chosen2 + b[8], sums, i + place(2, 3))
