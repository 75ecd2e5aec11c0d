"""The arrays of the perspective kernel. One slice leaves them to the next, for the rows in them."""

from typing import NamedTuple, cast

import numpy as np

from toolkit.kernels.exact.perspective import blocks, leaves, newton, pivoting, rows, tree
from toolkit.kernels.exact.perspective.dual import Point
from toolkit.kernels.exact.perspective.shortlist import Shortlist
from toolkit.kernels.linalg.householder import QRScratch
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES, SINGLES
from toolkit.kernels.space import Space

CACHE_BYTES = (48 * 2**20, 256 * 2**20)
"""The rows of frame 0 may take a quarter of the table's size, but within these bounds."""

SLOTS = (128, 320)
"""The shortlist has a slot for every two coordinates, within these bounds: supports grow so."""

BASES = 16  # rows of a stack that keep their bases; a shallower one starts afresh


class Workspace(NamedTuple):
    """What `tree.explore` needs to search up to `width` variables of one space."""

    width: int
    search: tree.Search
    bases: pivoting.Bases | None
    blocks: blocks.Blocks | None


def workspace(space: Space, width: int, term_of: np.ndarray | None) -> Workspace:
    """`term_of` gives each variable's term, if there are groups."""
    variables = np.require(space.variables, requirements=["C", "W"])
    targets = space.targets.copy()  # the memory of a search goes when its own targets do
    p, q = len(variables), len(targets)
    pitch = _padded(p, SINGLES)
    joining = 2 * width + tree.JOINING
    wanted = max(min(variables.shape[1] // 2, SLOTS[1]), SLOTS[0], 3 * joining)
    slots = _padded(min(wanted, p + joining), SINGLES)
    support = max(slots - joining, width)
    own = np.full(p, float(space.ridge))
    table = rows.Table(variables, targets, targets @ variables.T, own[0], own, own[[0, 0]])
    search = tree.Search(
        table,
        _frames(table, support),
        _shortlist(p, slots),
        _point(table, support, pitch, width + tree.JOINING),
        _factor(width, q, pitch),
        _scorer(space, width),
        frame_of=np.zeros(width + 1, np.int64),
        weights=aligned(width + 2, pitch, dtype=np.float32),
        included=np.zeros(width + 1, np.int64),
        trial=np.zeros(width + 1, np.int64),
        joining=np.zeros(joining, np.int64),
    )
    if q == 1 and term_of is None:
        return Workspace(width, search, _bases(width, support, slots), None)
    terms = np.arange(p) if term_of is None else term_of.copy()
    return Workspace(width, search, None, _blocks(width, support, q, terms))


def start_slice(work: Workspace, own: np.ndarray) -> np.record:
    """Take that diagonal, and return the tally, whose counts start again."""
    work.search.table.own[:] = own
    work.search.table.extremes[:] = own.min(), own.max()
    tally = work.search.frames.tally[0]
    tally["earlier"] += tally["spent"]
    tally["spent"] = tally["nodes"] = 0
    return cast(np.record, tally)


def start_stack(work: Workspace) -> None:
    """Forget what belonged to the rows of the last stack."""
    work.search.factor.state[leaves.FRAME] = -1
    if work.bases is not None:
        work.bases.heads[:, pivoting.ROW] = -1
    if work.blocks is not None:
        work.blocks.counts[:] = 0


def _padded(count: int, lanes: int) -> int:
    return -(-count // lanes) * lanes


def _frames(table: rows.Table, support: int) -> rows.Frames:
    p = len(table.variables)
    counts = [p]
    while counts[-1] >= tree.LEAST_SAVING + rows.SHRINKAGE:
        counts.append(counts[-1] // rows.SHRINKAGE)
    least, most = CACHE_BYTES
    fitting = min(max(table.variables.nbytes // 4, least), most) // (4 * p)
    rooms = [
        min(max(fitting, support), count + support) * _padded(count, SINGLES) for count in counts
    ]
    heads = np.zeros(len(counts), rows.HEAD)
    heads["end"] = np.cumsum(rooms)
    heads["first"] = heads["next"] = heads["end"] - rooms
    heads["count"][0] = p
    heads["pitch"][0] = pitch = _padded(p, SINGLES)
    members, places = np.zeros((2, len(counts), p), np.uint32)
    members[0] = places[0] = np.arange(p)
    starts = np.zeros((len(counts), p), np.int64)
    starts[0] = rows.MISSING
    products = aligned(len(counts), len(table.targets), pitch, dtype=np.float32)
    products[0, :, :p] = table.products
    pool = aligned(sum(rooms), dtype=np.float32, zeroed=False)
    tally = np.zeros(1, rows.TALLY)
    tally["random"] = 1
    return rows.Frames(heads, members, places, starts, products, pool, np.zeros(p, np.int64), tally)


def _shortlist(p: int, slots: int) -> Shortlist:
    return Shortlist(
        variables=np.zeros(slots, np.uint32),
        slots=np.full(p, rows.MISSING),
        used=np.zeros(slots, np.int64),
        clock=np.zeros(1, np.int64),
        gram=aligned(slots * slots, dtype=np.float32),
        products=aligned(slots, dtype=np.float32),
    )


def _point(table: rows.Table, support: int, pitch: int, ranked: int) -> Point:
    gradient, worths = aligned(2, pitch, dtype=np.float32)
    return Point(
        support=np.zeros(support, np.int64),
        slopes=np.zeros((len(table.targets), support)),
        merits=np.zeros(support),
        starts=np.zeros(support + 3, np.int64),
        times=np.zeros(support + 3, np.float32),
        residual=aligned(1, table.variables.shape[1]),
        gradient=gradient,
        worths=worths,
        leaders=np.zeros(ranked, np.int64),
        largest=np.zeros(ranked),
    )


def _factor(width: int, q: int, pitch: int) -> leaves.Factor:
    return leaves.Factor(
        state=np.zeros(3, np.int64),
        pivots=np.zeros(width, np.int64),
        rows=aligned(width * pitch, dtype=np.float32),
        coordinates=np.zeros((width, q)),
        sums=aligned(q + 1, pitch, dtype=np.float32),
        gains=aligned(pitch, dtype=np.float32),
        margin=leaves.margin_for(width, q),
    )


def _scorer(space: Space, width: int) -> leaves.Scorer:
    p, r = space.variables.shape
    coordinates = _padded(r + width, LANES)
    variables = aligned(width, coordinates)
    qr = QRScratch(
        aligned(width + len(space.targets) + 1, coordinates),
        aligned(width, row_length(width, LANES)),
        np.zeros(width, np.int64),
    )
    vectors = Space(variables, variables, np.ones(width), space.form, space.power)
    return leaves.Scorer(vectors, qr, np.zeros(p + width, np.int64))


def _bases(width: int, support: int, slots: int) -> pivoting.Bases:
    count = min(width + 1, BASES)
    pitch = row_length(support + 1, LANES)
    return pivoting.Bases(
        heads=np.zeros((count, 4), np.int64),
        supports=np.zeros((count, support), np.int64),
        numbers=aligned(count, pivoting.NUMBERS, pitch),
        inverses=aligned(count, support, pitch),
        vectors=aligned(2, pitch),
        singles=aligned(3, slots, dtype=np.float32),
    )


def _blocks(width: int, support: int, q: int, term_of: np.ndarray) -> blocks.Blocks:
    return blocks.Blocks(
        term_of,
        counts=np.zeros(width + 1, np.int64),
        supports=np.zeros((width + 1, support), np.int64),
        shares=np.zeros((width + 1, support)),
        model=model(support, q),
    )


def model(support: int, q: int) -> newton.Model:
    pitch = row_length(support, LANES)
    return newton.Model(
        gram=aligned(support, pitch),
        products=aligned(q, pitch),
        own=np.zeros(support),
        terms=np.zeros(support, np.int64),
        numbers=np.zeros((5, support)),
        swept=aligned(support + q + 1, pitch),
        curvature=aligned(support, pitch),
    )
