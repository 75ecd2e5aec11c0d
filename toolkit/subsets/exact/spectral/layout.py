"""The arrays of the spectral kernel, which allocates nothing itself."""

import numpy as np

from toolkit.kernels.exact.spectral import elimination, tree
from toolkit.kernels.exact.spectral.elimination import BETWEEN, ENTRY, RECORD, SCALES, SLOTS
from toolkit.kernels.exact.spectral.errors import Errors
from toolkit.kernels.exact.spectral.handover import Handover
from toolkit.kernels.exact.spectral.prices import Pricing
from toolkit.kernels.exact.superset.margins import TRUST
from toolkit.kernels.exact.superset.pivot import UPDATE_ROWS
from toolkit.kernels.runtime.arrays import aligned, row_length
from toolkit.kernels.runtime.simd import LANES, SINGLES
from toolkit.kernels.space import Space, sign_of
from toolkit.subsets.exact import scratch
from toolkit.subsets.exact.spectral.policy import sweeps_margin
from toolkit.subsets.exact.spectral.resolvent import Resolvent
from toolkit.subsets.exact.spectral.spectrum import Spectrum
from toolkit.subsets.problem.nodes import Node

CHECKPOINTS = 24  # at most, which bounds the memory
SPACING = 4  # the fewest steps between two of them


def search_of(
    space: Space,
    stack: np.ndarray,
    node: Node,
    spectrum: Spectrum,
    resolvent: Resolvent,
    limit: float,
    memory: list[np.ndarray],
) -> tree.SpectralSearch:
    d, f = len(node.included), len(node.free)
    nodes, n = node.high - d + 1, len(resolvent.rows)
    places = np.zeros(len(space.variables), np.int64)
    places[list(node.free)] = np.arange(f)
    levels, excesses = np.zeros(nodes, tree.LEVEL), aligned(nodes, LANES)
    levels["pending"], excesses[0] = -1, resolvent.excesses
    return tree.SpectralSearch(
        d,
        node.high,
        resolvent.steps == 2,
        places,
        _elimination(resolvent, nodes, memory),
        Errors(
            resolvent.scales,
            aligned(n // 2, n // 2 * ENTRY, zeroed=False),
            aligned(n // 2, 3, LANES),
        ),
        _pricing(resolvent, f),
        np.zeros(SINGLES + 1, np.int64),
        _handover(space, stack, spectrum, places, nodes, limit),
        levels,
        excesses,
        spectrum.superset_loss,
        resolvent.unit,
    )


def _elimination(
    resolvent: Resolvent, nodes: int, memory: list[np.ndarray]
) -> elimination.Elimination:
    n = len(resolvent.rows)
    spacing = max(SPACING, -(-n // (4 * CHECKPOINTS)) * 2)  # even, as paired steps need
    checkpoints = n // 2 // spacing + 1
    need = (n + n // 2 + checkpoints * SLOTS) * n * ENTRY
    if not memory or len(memory[0]) < need:
        memory[:] = [aligned(need * 2, zeroed=False)]
    columns = memory[0][:need].reshape(-1, n * ENTRY)
    resolvent.write(columns[:n])
    entries, rows = columns[:n].reshape(n, n, ENTRY), np.arange(n)
    records = aligned(nodes + 1, n // 2, RECORD, zeroed=False)
    records[0, :, :BETWEEN] = entries[rows, rows].reshape(n // 2, -1)
    records[0, :, BETWEEN:SCALES] = entries[rows[::2], rows[1::2]]
    records[0, :, SCALES:] = resolvent.scales.reshape(n // 2, -1)
    return elimination.Elimination(
        columns,
        aligned(n // 2, ENTRY),
        np.zeros(n // 2, np.int64),
        records.reshape(nodes + 1, -1),
        np.zeros((checkpoints, n // 2), np.int64),
        np.zeros((checkpoints, 2), np.int64),
        np.zeros((checkpoints, SLOTS), np.int64),
        np.zeros((checkpoints, n), np.int64),
        aligned(n // 2, ENTRY),
        spacing,
    )


def _pricing(resolvent: Resolvent, f: int) -> Pricing:
    decisions = row_length(2 * f + SINGLES, SINGLES)
    pivots = aligned(1, decisions * ENTRY, dtype=np.float32)
    pivots[:] = 1  # spare lanes then meet no slow arithmetic
    return Pricing(
        resolvent.weights,
        resolvent.constants,
        resolvent.error_weights,
        pivots,
        np.arange(SINGLES) * ENTRY,
        aligned(SINGLES * ENTRY, dtype=np.float32),
        aligned(LANES + 1, decisions, dtype=np.float32),
    )


def _handover(
    space: Space,
    stack: np.ndarray,
    spectrum: Spectrum,
    places: np.ndarray,
    nodes: int,
    limit: float,
) -> Handover:
    z, f = spectrum.vectors, len(spectrum.vectors)
    pitch = row_length(f, LANES)
    forward, losses = aligned(nodes + 1, 3, f + 1, pitch), np.zeros(nodes)
    for state, matrix in zip(
        forward[0], [z, z @ spectrum.scatter, z @ spectrum.twice], strict=True
    ):
        state[:f, :f] = matrix @ z.T
        state[0, :f] = state.diagonal()[:f].copy()
    losses[0], margin = spectrum.included_loss, sweeps_margin(space, spectrum)
    backlog, lockstep = scratch.screening(stack, nodes, f)[:2]
    return Handover(
        forward,
        np.tile(places, (nodes, 1)),
        losses,
        np.zeros(f + 1, np.int64),
        aligned(UPDATE_ROWS, pitch),
        backlog,
        lockstep,
        spectrum.superset_loss,
        margin if margin < TRUST * limit else np.inf,
        sign_of(space.form),
    )
