"""A small search without a kernel: every allowed subset is scored from its definition, in batches.

The losses, the constraints and the order of ties are those of the other searches.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from toolkit.kernels.exact.incumbents import grade
from toolkit.subsets.exact.goals import Goal
from toolkit.subsets.exact.jobs import Entry
from toolkit.subsets.problem import criteria

BATCH_WORK = 3e7  # in rough nanoseconds

# What one subset takes, in rough nanoseconds: the calls of LAPACK, the test of the constraints,
# and for each row the steps of a maximum-likelihood fit.
SUBSET_WORK = 8e3
CONSTRAINT_WORK = 5e4
ROW_WORK = 600


def work(goal: Goal) -> float:
    """What scoring every subset takes. It is infinite if that is far out of the question."""
    constraints = goal.problem.constraints
    counts = [math.comb(len(constraints.free_terms), adds) for adds in islice(_adds(goal), 40)]
    return math.inf if sum(counts) > 1e7 or len(counts) == 40 else sum(counts) * _each(goal)


def allowed_subsets(goal: Goal) -> Iterator[np.ndarray]:
    """Every subset that the goal wants, in batches of one size and width, with a row for each."""
    constraints = goal.problem.constraints
    length = max(int(BATCH_WORK / _each(goal)), 1)
    for adds in _adds(goal):
        choices = combinations(constraints.free_terms, adds)
        while batch := list(islice(choices, length)):
            by_width = defaultdict(list)
            for terms in batch:
                members = constraints.members_of(constraints.forced_terms + terms)
                size = len(constraints.forced_terms) + adds
                if not constraints.active or (
                    constraints.size(members) == size and goal.wants(members)
                ):
                    by_width[len(members)].append(members)
            for width, subsets in by_width.items():
                if width in goal.sizes or constraints.grouped and width <= goal.problem.rank:
                    yield np.array(subsets, np.intp).reshape(len(subsets), width)


def best_of(goal: Goal, subsets: np.ndarray) -> list[Entry]:
    """The `top` best of a batch. Of those that tie on the grid, the earliest come first."""
    space = goal.problem.space(max(subsets.shape[1], 1))
    losses = criteria.losses(space, subsets)
    exact_fit = 0.0 if goal.penalty is None else goal.penalty.floor
    grades = grade(np.maximum(losses, exact_fit), space.power)
    rows = np.lexsort([*subsets.T[::-1], grades])[: goal.top]
    return [(float(losses[i]), tuple(subsets[i].tolist())) for i in rows if losses[i] < np.inf]


def _adds(goal: Goal) -> Iterator[int]:
    """The numbers of free terms that a wanted subset may have."""
    constraints = goal.problem.constraints
    adds = (size - len(constraints.forced_terms) for size in goal.term_counts())
    return (count for count in adds if 0 <= count <= len(constraints.free_terms))


def _each(goal: Goal) -> float:
    problem = goal.problem
    size = max(goal.sizes[-1], 1)
    width = size if goal.penalty else problem.widths(size)[-1]
    space = problem.space(width)
    coordinates = space.variables.shape[1]
    products = coordinates * (width + len(space.targets)) ** 2
    if space.data is not None:
        products += len(space.data.y) * (ROW_WORK + 2 * width**2)
    return SUBSET_WORK + CONSTRAINT_WORK * problem.constraints.active + products
