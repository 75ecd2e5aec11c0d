"""A criterion's space as the objective of a local search that adds variables, or drops them."""

from collections.abc import Sequence

import numpy as np

from toolkit.kernels import space as forms
from toolkit.kernels.local.objective import ADDING, DROPPING, KNOWN_INDEPENDENT, Objective
from toolkit.kernels.local.rows import padded_length
from toolkit.kernels.space import DEPENDENT, Space

LEAST_PIVOT = 1.05 * DEPENDENT
"""A little above the limit of dependence, so that rounding leads no search across it."""

NEGLIGIBLE_LENGTH = 1e-14
"""A part of the targets, whose length is about 1, that is shorter than this is rounding."""

BLOCK_PRODUCTS = 2**31
"""Multiplications between two looks at the stop flag: about a tenth of a second."""

COMPLEMENT_FORMS = {forms.RV: forms.NORM, forms.NORM: forms.RV}
"""RV is 1 - tr PKPK and NORM is tr QKQK, so they change places when P and Q do."""


def for_adding(space: Space, free: Sequence[int], stop: np.ndarray) -> Objective:
    """The objective whose members are the subset."""
    p = len(space.variables)
    penalties = -np.log(space.weights) if space.form == forms.DET else np.zeros(p)
    return _objective(space, _only(penalties, free), ADDING, LEAST_PIVOT, stop)


def for_dropping(
    space: Space, kept: Sequence[int], free: Sequence[int], stop: np.ndarray
) -> tuple[Objective, np.ndarray, np.ndarray]:
    """The objective whose members are what was dropped from the independent variables `kept`.

    Dropping a variable gives up the direction that it alone contributes: its dual. So Q projects
    on the span of the dropped variables' duals, and on the part of the targets that lay outside
    the span of `kept`. Also returns the members to start from, which stand for that part, and the
    variable that each row stands for (or -1).
    """
    if space.form == forms.CANCOR:  # the value of a subset is that of its complement
        rows = np.arange(len(space.variables))
        objective = for_adding(space, sorted(set(kept) & set(free)), stop)
        return objective._replace(least_pivot=KNOWN_INDEPENDENT), np.setdiff1d(rows, kept), rows
    basis, triangle = np.linalg.qr(space.variables[list(kept)].T)
    inside = space.targets @ basis
    duals = np.linalg.inv(triangle)
    axes, lengths, _ = np.linalg.svd(space.targets - inside @ basis.T, full_matrices=False)
    outside = (axes * lengths)[:, lengths > NEGLIGIBLE_LENGTH]
    rows = np.append(kept, np.full(outside.shape[1], -1))
    variables = np.eye(len(rows))
    penalties = np.zeros(len(rows))
    inflation = np.square(duals).sum(axis=1)
    variables[: len(kept), : len(kept)] = duals / np.sqrt(inflation)[:, None]
    if space.form == forms.DET:  # Jacobi: det S[rest] = det S * det inv(S)[dropped]
        penalties = np.log(space.weights[rows] / inflation)
    form = COMPLEMENT_FORMS.get(space.form, space.form)
    dual = space._replace(variables=variables, targets=np.hstack([inside, outside]), form=form)
    penalties = _only(penalties, np.flatnonzero(np.isin(rows, free)))
    objective = _objective(dual, penalties, DROPPING, KNOWN_INDEPENDENT, stop)
    return objective, np.arange(len(kept), len(rows)), rows


def _only(penalties: np.ndarray, free: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.where(np.isin(np.arange(len(penalties)), free), penalties, np.inf)


def _objective(
    space: Space, penalties: np.ndarray, sign: float, least_pivot: float, stop: np.ndarray
) -> Objective:
    """The product of targets and variables is taken in blocks, and left unfinished on a stop."""
    p, r = map(padded_length, space.variables.shape)
    variables = _padded(space.variables, p, r)
    targets = space.targets
    duals = variables[:0]
    if space.form == forms.CANCOR:
        duals = _padded(targets, p, r)
        targets = targets[:0]
    if space.form == forms.NORM:  # the same K = Y'Y, from orthogonal rows
        targets = np.linalg.eigh(targets @ targets.T)[1].T @ targets
    targets = _padded(targets, len(targets), r)
    cross = np.zeros((len(targets), p))
    block = max(BLOCK_PRODUCTS // variables.size, 1)
    for first in range(0, len(targets), block):
        if not stop[0]:
            cross[first : first + block] = targets[first : first + block] @ variables.T
    penalties = np.append(penalties, np.full(p - len(penalties), np.inf))
    keys = np.random.default_rng(0).integers(1, 2**63, p)
    return Objective(
        variables, targets, duals, cross, penalties, keys, space.form, sign, least_pivot
    )


def _padded(matrix: np.ndarray, rows: int, columns: int) -> np.ndarray:
    if matrix.shape == (rows, columns):
        return np.require(matrix, requirements=["C", "W"])  # read-only would compile anew
    padded = np.zeros((rows, columns))
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded
