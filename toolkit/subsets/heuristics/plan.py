"""A heuristic as jobs that are independent of one another, and how much effort each size gets.

Work is counted in multiplications, of which a core does about one each nanosecond here.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from toolkit.kernels.local.losses.families import FAMILIES
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics import local_search
from toolkit.subsets.heuristics.state import HeuristicState, Job
from toolkit.subsets.heuristics.terms import methods
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.tuning import Tuning

MAX_BACKWARD = 2_000
"""Columns that backward elimination may start from: its time grows with their cube."""

CHEAP_BACKWARD = 500
"""Up to this many independent columns, swap starts from backward's subset as well as forward's."""

CALL_WORK = 1e5
"""What the Python around one step, or around one fit, costs."""

ROW_WORK = 100
"""What a row's exponentials and logarithms cost in a maximum-likelihood fit."""


def has_kernel(space: Space) -> bool:
    """Whether a kernel can update its loss."""
    return space.form in FAMILIES and not space.ridge


def by_terms(problem: Problem, size: int) -> bool:
    """Whether Python must steer the search, term by term, or a kernel can run it whole."""
    return problem.constraints.active or not has_kernel(problem.space(problem.common_width(size)))


def jobs(shared: HeuristicState, method: str) -> list[Job]:
    """The jobs in the order in which to start them: every size gets its first before any second."""
    problem = shared.problem
    sizes = _open_sizes(problem, shared.sizes)
    if method == "backward" and problem.rank > MAX_BACKWARD:
        raise ValueError(
            f"backward would start from {problem.rank:,} columns, and its limit is "
            f"{MAX_BACKWARD:,}. Use method='forward' or 'swap', or exclude some columns."
        )
    if sizes and by_terms(problem, sizes[0]):
        return _jobs_on_terms(shared, method, sizes)
    if method in local_search.METHODS:
        turns = zip_longest(*(_random_jobs(shared, method, size) for size in sizes))
        return [job for turn in turns for job in turn if job]
    by_space = defaultdict(list)
    for size in sizes:
        by_space[id(problem.space(size))].append(size)
    select = local_search.forward if method == "forward" else local_search.backward
    return [partial(select, shared, group) for group in by_space.values()]


def swap_work(problem: Problem, sizes: Sequence[int], tuning: Tuning) -> float:
    """Roughly what method="swap" takes."""
    work = 0.0
    for size in _open_sizes(problem, sizes):
        if by_terms(problem, size):
            work += (_steps(problem, size, tuning) + 4 * size) * _step_work(problem, size)
        else:
            descents = _descents(problem, "swap", size, tuning) + 2
            work += descents * (size * _exchange_work(problem, size) + CALL_WORK / 4)
    return work


def _open_sizes(problem: Problem, sizes: Sequence[int]) -> list[int]:
    return sorted(size for size in sizes if size > len(problem.constraints.forced_terms))


def _random_jobs(shared: HeuristicState, method: str, size: int) -> list[Job]:
    problem = shared.problem
    effort = _descents(problem, method, size, shared.tuning)
    _, _, length, shortest = local_search.METHODS[method]
    length = min(length, max(effort // 2, shortest))
    first: list[Job] = (
        [partial(local_search.forward, shared, [size], True)] if method == "swap" else []
    )
    if first and len(problem.include + problem.free) == problem.rank <= CHEAP_BACKWARD:
        first.append(partial(local_search.backward, shared, [size], True))
    numbers = range(max(effort // length, 1))
    return first + [partial(local_search.run_job, shared, method, size, n, length) for n in numbers]


def _descents(problem: Problem, method: str, size: int, tuning: Tuning) -> int:
    """A small problem gets the method's full effort, and a large one what its work pays for."""
    _, count, length, _ = local_search.METHODS[method]
    affordable = int(tuning.heuristic_work / (size * _exchange_work(problem, size)))
    subsets = math.comb(len(problem.free), size - len(problem.include))
    return min(count * length, affordable, 4 * subsets)


def _exchange_work(problem: Problem, width: int) -> int:
    space = problem.space(width)
    p, r = space.variables.shape
    q = len(space.targets)
    return p * (r + 2 * q + 3 * width)


def _jobs_on_terms(shared: HeuristicState, method: str, sizes: list[int]) -> list[Job]:
    if method == "backward":
        return [partial(methods.backward, shared, size) for size in sizes]
    forward: list[Job] = [partial(methods.forward, shared, size) for size in sizes]
    if method == "forward":
        return forward
    steps = {size: _steps(shared.problem, size, shared.tuning) for size in sizes}
    return forward + [partial(methods.randomised, shared, method, k, steps[k]) for k in sizes]


def _steps(problem: Problem, size: int, tuning: Tuning) -> int:
    """One step for each choice of all terms but one scores every subset, so none needs more."""
    constraints = problem.constraints
    bases = math.comb(len(constraints.free_terms), size - len(constraints.forced_terms) - 1)
    return min(
        tuning.heuristic_steps, int(tuning.heuristic_work / 2 / _step_work(problem, size)), bases
    )


def _step_work(problem: Problem, size: int) -> float:
    """A step scores every term. Each variable of a group is put in and taken out for that."""
    terms = problem.constraints.terms
    width = problem.widths(size)[-1]
    if problem.space(width).data is not None:
        return len(terms) * (CALL_WORK + len(problem.sample.x) * (ROW_WORK + width**2))
    grouped = sum(len(term.variables) for term in terms if len(term.variables) > 1)
    return CALL_WORK + (1 + grouped / 2) * _exchange_work(problem, width)
