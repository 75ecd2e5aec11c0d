"""The chain of `chain.py` for well-conditioned least squares, where a refused move costs little.

The correlations are kept swept on the model's variables. Sweeping a set F in or out changes the
loss by -S[y, F] S[F, F]^-1 S[F, y], which takes only the entries of F. So the whole matrix is
touched only when a move is accepted.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.averaging.chain import NO_TERM, Charges, flip
from toolkit.kernels.constraints import Rules, allowed_terms
from toolkit.kernels.runtime.jit import bare_kernel, inlined, routine
from toolkit.kernels.runtime.simd import LANES, load, store


class Swept(NamedTuple):
    matrix: np.ndarray  # the target is first. Its rows are padded, and a last one is scratch
    starts: np.ndarray  # term t has the rows from starts[t] up to starts[t + 1]
    held: np.ndarray  # by term: whether it is swept in
    changed: np.ndarray  # scratch: the target's row, and then those that a move sweeps
    block: np.ndarray  # scratch: their entries
    rows: int  # n
    constrained: bool  # by more than the size


@routine
def _sweep(matrix: np.ndarray, k: int) -> None:
    """In or out: a variable that is swept in has a negative diagonal."""
    spare = len(matrix) - 1
    pivot = matrix[k, k]
    matrix[k, k] = 0.0
    for c in range(0, matrix.shape[1], LANES):
        store(load(matrix, k, c), matrix, spare, c)
        store(load(matrix, k, c) * (1.0 / abs(pivot)), matrix, k, c)
    for i in range(spare):
        times = matrix[spare, i] * (1.0 / pivot)
        for c in range(0, matrix.shape[1], LANES):
            store(load(matrix, i, c) - times * load(matrix, spare, c), matrix, i, c)
        matrix[i, k] = matrix[k, i]
    matrix[k, k] = -1.0 / pivot


@inlined
def _loss_after(swept: Swept, count: int) -> float:
    """By elimination in the block of the first so many changed rows."""
    block = swept.block
    for i in range(count):
        for j in range(i + 1):
            block[i, j] = swept.matrix[swept.changed[i], swept.changed[j]]
    for k in range(count - 1, 0, -1):
        for i in range(k):
            times = block[k, i] / block[k, k]
            for j in range(i + 1):
                block[i, j] -= times * block[k, j]
    return block[0, 0]


@bare_kernel
def run_sweeps(
    chosen: np.ndarray,
    swept: Swept,
    rules: Rules,
    charges: Charges,
    moves: np.ndarray,
    uniforms: np.ndarray,
    heat: float,
    conditionals: np.ndarray,
    draws: np.ndarray,
    stop: np.ndarray,
) -> None:
    """As `chain.run_sweeps`. The matrix comes unswept, so rounding builds up for one call only."""
    starts = swept.starts
    size = 0
    width = 0
    for term in range(len(chosen)):
        swept.held[term] = chosen[term]
        if chosen[term]:
            size += 1
            for k in range(starts[term], starts[term + 1]):
                _sweep(swept.matrix, k)
                width += 1
    for sweep in range(len(moves)):
        for step in range(moves.shape[1]):
            if stop[0]:
                return
            move = moves[sweep, step]
            flip(chosen, move)
            count = 1
            new_size = size
            new_width = width
            rise = 0.0  # of the score
            for term in move:
                if term != NO_TERM and chosen[term] != swept.held[term]:
                    swept.held[term] = chosen[term]
                    sign = 1 if chosen[term] else -1
                    new_size += sign
                    rise += sign * charges.by_term[term]
                    for k in range(starts[term], starts[term + 1]):
                        swept.changed[count] = k
                        count += 1
                        new_width += sign
            rise += charges.by_size[new_size] - charges.by_size[size]
            rise += charges.by_width[new_width] - charges.by_width[width]
            share = 0.0
            if rise < np.inf and (not swept.constrained or allowed_terms(rules, chosen) >= 0):
                rise += swept.rows * np.log(_loss_after(swept, count) / swept.matrix[0, 0])
                share = 1.0 / (1.0 + np.exp(heat * rise / 2))
            if 2 * step < moves.shape[1]:
                conditionals[move[0]] += share if chosen[move[0]] else 1.0 - share
            if uniforms[sweep, step] < share:
                size = new_size
                width = new_width
                for i in range(1, count):
                    _sweep(swept.matrix, swept.changed[i])
            else:
                flip(chosen, move)
                for term in move:
                    if term != NO_TERM:
                        swept.held[term] = chosen[term]
        for term in range(len(chosen)):
            draws[sweep, term] = chosen[term]
