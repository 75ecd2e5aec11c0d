"""One slice of an exact search: a stack of open nodes, worked on for a while by a kernel."""

import time

import numpy as np

from toolkit.kernels import space as forms
from toolkit.kernels.exact.descent import descent
from toolkit.kernels.exact.likelihood.penalty import Penalty
from toolkit.kernels.exact.lockstep.backlog import restore
from toolkit.kernels.exact.stack import HIGH, LOW, WIDTH
from toolkit.kernels.exact.superset import quadratic
from toolkit.kernels.exact.superset.context import TALLY, SearchInputs
from toolkit.kernels.space import Space
from toolkit.subsets.exact import likelihood, overlapping, ridge, scratch
from toolkit.subsets.exact.entropy import slices as entropy
from toolkit.subsets.exact.jobs import Outcome, Slice, entries_of, incumbents_of
from toolkit.subsets.exact.perspective import slices as perspective
from toolkit.subsets.exact.spectral import slices as spectral
from toolkit.subsets.problem.constraints import copy_of
from toolkit.subsets.problem.nodes import closed_like, spans

BOUNDS = {"spectral": spectral.BOUND, "perspective": perspective.BOUND, "entropy": entropy.BOUND}


def run(job: Slice) -> Outcome:
    """Work on a slice. It shares nothing and changes nothing, so it can run anywhere, and twice."""
    if job.overlapping is not None:
        return overlapping.run(job, _leaps)
    return BOUNDS[job.bound].run(job, _leaps) if job.bound else _leaps(job)


def _leaps(job: Slice) -> Outcome:
    return ridge.run(job, _kernel) if job.space.ridge else _kernel(job)


def _kernel(job: Slice) -> Outcome:
    start, stack, incumbents = time.perf_counter(), job.stack.copy(), incumbents_of(job)
    # Arrays that came from another process may be read-only, which would be compiled for anew.
    variables, targets, weights = (a if a.flags.writeable else a.copy() for a in job.space[:3])
    space = Space(variables, targets, weights, job.space.form, job.space.power)
    budget = job.budget if job.budget.flags.writeable else job.budget.copy()
    if job.penalty is not None or space.form == forms.DEVIANCE:
        nodes = likelihood.search(
            job.space, incumbents, job.penalty, job.rules, stack, job.bounded, budget
        )
        return Outcome(
            stack, [], entries_of(job, incumbents), nodes, 0, time.perf_counter() - start
        )
    rules = None if job.rules is None else copy_of(job.rules)
    open_rows = spans(stack)
    width = max(int(stack[list(open_rows), WIDTH].max()), len(stack))
    qr = scratch.qr(space, width)
    leftovers: list[np.ndarray] = []
    if is_quadratic(space):
        rebuilding, tally = scratch.rebuilding(qr), np.zeros(1, TALLY)
        inputs = SearchInputs(space, incumbents, qr, rebuilding, job.bounded, budget, rules)
        base, levels = _window(stack, open_rows, width, job.tuning.level_bytes)
        tree = scratch.tree(levels, width)
        screening = scratch.screening(stack, len(stack) - base, width)
        if quadratic.search(inputs, stack, base, tree, screening, tally):
            leftovers = _leftovers(screening)
        nodes, operations, spent = tally.item()[:3]
    else:
        work, operations, spent = scratch.descent_work(space, len(stack), width), 0, 0.0
        nodes = descent.search(space, incumbents, stack, qr, work, job.bounded, budget, rules)
    entries = entries_of(job, incumbents)
    return Outcome(stack, leftovers, entries, nodes, operations, time.perf_counter() - start, spent)


def is_quadratic(space: Space) -> bool:
    return forms.is_quadratic(space.form)


def rebuilding_work(space: Space, penalty: Penalty | None, bound: str | None) -> float:
    """What it takes a slice to set up one open node, in rough nanoseconds."""
    if bound and (own := BOUNDS[bound].rebuilding_work):
        return own(space)
    p, r = space.variables.shape
    return r * (p + len(space.targets)) * (p + r) if penalty is None else p * p * r / 8


def memory(space: Space, width: int, depth: int) -> int:
    """About how many bytes `run` takes to add `depth - 1` of that many free variables."""
    (p, r), q = space.variables.shape, len(space.targets)
    if space.ridge:  # see `ridge.run`
        p = width + depth
        r += p
    levels = _levels_needed(depth, width - (depth - 1))
    states = levels * _level_bytes(width) + 8 * r * r if is_quadratic(space) else 0
    if space.data is not None:  # a copy of the rows for the large fits, and one for the small
        states = 8 * (width + depth + 10) * len(space.data.y)
    return states + 8 * r * (p + q + 2 * width)


def _level_bytes(width: int) -> int:
    return 2 * 3 * 8 * width * width  # two states of three matrices


def _levels_needed(depth: int, drops: int) -> int:
    """A node that includes a forced variable takes no new level, and near full size most do."""
    return min(depth, drops + 4)


def _window(
    stack: np.ndarray, open_rows: dict[int, tuple[int, int]], width: int, rooms: tuple[int, int]
) -> tuple[int, int]:
    """The first row that a slice works on, and how many levels it gets.

    With fewer levels than rows, the deepest open rows fill half of them, and the others wait.
    """
    base = min(open_rows)
    depth = len(stack) - base
    drops = max(d + int(stack[d, WIDTH]) - low for d, (low, _) in open_rows.items())
    least, most = (room // _level_bytes(width) for room in rooms)
    levels = min(depth, max(min(_levels_needed(depth, drops), most), least, 4))
    if levels < depth:
        unclosed = np.flatnonzero(stack[:, LOW] <= stack[:, HIGH])
        base = max(base, int(unclosed[-(levels // 2) :][0]))
    return base, levels


def _leftovers(screening: quadratic.ScreenScratch) -> list[np.ndarray]:
    stacks = [screening.stack]
    for index in np.flatnonzero(screening.backlog.jobs["left"]).tolist():
        stacks.append(closed_like(screening.stack))
        restore(screening.backlog, index, stacks[-1])
    return stacks
