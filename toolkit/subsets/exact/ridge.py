"""A slice with a ridge, for the kernels that know none: they get only the variables of its stack.

The ridge gives each variable a coordinate of its own, so the vectors of a whole wide table would
be a square matrix. The variables keep their order, and so ties fall as they would have.
"""

from collections.abc import Callable

import numpy as np

from toolkit.kernels.exact.stack import CHOSEN, FREE, WIDTH
from toolkit.kernels.space import Space
from toolkit.subsets.exact.jobs import Entry, Outcome, Slice
from toolkit.subsets.losses import deviance
from toolkit.subsets.losses.definitions import with_ridge
from toolkit.subsets.problem import nodes


def run(job: Slice, plain: Callable[[Slice], Outcome]) -> Outcome:
    """Work on a slice through `plain`, which takes a space without a ridge."""
    columns = _variables_of(job)
    # A cutoff that only stands in for a subset may name the variable after the last.
    places = np.searchsorted(columns, np.arange(len(job.space.variables) + 1))
    cutoffs = {
        size: None if cutoff is None else _renumbered_entry(cutoff, places)
        for size, cutoff in job.cutoffs.items()
    }
    rules = None if job.rules is None else job.rules._replace(term_of=job.rules.term_of[columns])
    stack = _renumbered(job.stack, places)
    space = _space_of(job.space, columns)
    outcome = plain(job._replace(space=space, stack=stack, cutoffs=cutoffs, rules=rules))
    return outcome._replace(
        stack=_renumbered(outcome.stack, columns),
        leftovers=[_renumbered(leftover, columns) for leftover in outcome.leftovers],
        entries=[_renumbered_entry(entry, columns) for entry in outcome.entries],
    )


def _variables_of(job: Slice) -> np.ndarray:
    """Those of the open nodes and of the cutoffs, in order; at least one."""
    used = np.zeros(len(job.space.variables) + 1, bool)
    for d in nodes.spans(job.stack):
        used[job.stack[:d, CHOSEN]] = True
        used[job.stack[d, FREE : FREE + job.stack[d, WIDTH]]] = True
    for _, members in filter(None, job.cutoffs.values()):
        used[list(members)] = True
    used[0] |= not used[:-1].any()
    return np.flatnonzero(used[:-1])


def _space_of(space: Space, columns: np.ndarray) -> Space:
    """The deviance has its ridge in its data, and its kernel then reads no vectors."""
    if space.data is None:
        return with_ridge(space, columns)
    data = deviance.restricted(space.data, columns.tolist())
    variables = space.variables[columns]
    return space._replace(variables=variables, weights=space.weights[columns], data=data, ridge=0.0)


def _renumbered(stack: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Its open nodes, with `numbers[j]` for each variable j, in an array no wider than they."""
    rows = nodes.spans(stack)
    widest = max((stack[d, WIDTH] for d in rows), default=0)
    new = nodes.closed_like(stack[:, : FREE + widest])
    deepest = max(rows, default=0)
    new[:deepest, CHOSEN] = numbers[stack[:deepest, CHOSEN]]
    for d in rows:
        end = FREE + stack[d, WIDTH]
        new[d, :CHOSEN] = stack[d, :CHOSEN]
        new[d, FREE:end] = numbers[stack[d, FREE:end]]
    return new


def _renumbered_entry(entry: Entry, numbers: np.ndarray) -> Entry:
    return entry[0], tuple(numbers[list(entry[1])].tolist())
