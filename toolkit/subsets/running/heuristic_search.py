"""The course of a heuristic search: the driver runs its jobs, and the criterion judges them.

A deadline is a reading of `perf_counter`.
"""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import zip_longest
from time import perf_counter

import numpy as np

from toolkit.kernels.local.factorisation import new_factorisation
from toolkit.kernels.local.losses import families
from toolkit.kernels.local.search import local_search, new_runs
from toolkit.kernels.local.shortlist import new_shortlist
from toolkit.kernels.space import Space
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import objectives, plan, starts
from toolkit.subsets.heuristics.starts import Entry
from toolkit.subsets.heuristics.state import HeuristicState
from toolkit.subsets.heuristics.terms.search import Allowed, KernelScorer
from toolkit.subsets.losses import deviance
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.running.driver import LAST_CALL, Driver, Jobs

REPORTING = 5e-5
"""Seconds that each subset takes to sort and to put in the result, which the limit must cover."""

BRIEF_SHARE = 1 / 6
"""The share of its jobs that a brief swap runs."""


def run(driver: Driver, state: SearchState, method: str, seed: int) -> bool:
    """Fill an empty state with subsets and floors. Returns whether the method ran to its end.

    The floors are the first job. They may take half of the time, and be refined for a quarter.
    """
    goal = state.goal
    clock = driver.clock
    shared = HeuristicState(goal.problem, goal.sizes, goal.top, seed, goal.tuning)
    driver.load(*kernel_of(goal.problem, goal.sizes[-1]))
    bounding = SearchState(goal)  # that job may outlive the call, so it has a state of its own
    limit = max(clock.start + clock.limit / 2, perf_counter() + LAST_CALL)
    bound = partial(bounding.bound_root, clock.start + clock.limit / 4, limit)
    jobs = Jobs([bound, *plan.jobs(shared, method)], shared.stop)

    def hand_over() -> bool:
        entries, all_judged = _judge(shared, lambda: clock.deadline)
        goal.enter(entries)
        for size in set(goal.sizes).difference(goal.best, shared.impossible):
            start = shared.prefixes.get(size, list(goal.problem.include))
            entry = starts.for_size(goal.problem, size, start, lambda: clock.left < 0)
            goal.enter([entry] if entry else [])
        state.floors = bounding.floors.copy()
        state.bound_root(0.0, perf_counter() + LAST_CALL / 2)
        state.nodes = shared.evaluated
        return all_judged

    with driver.running(method, jobs.status):
        try:
            driver.run_jobs(jobs)
        except KeyboardInterrupt:
            clock.interrupt()
        return clock.finish(hand_over) and not jobs.is_open()


def swap(
    driver: Driver,
    problem: Problem,
    sizes: list[int],
    top: int,
    seed: int,
    deadline: Callable[[], float],
    brief: bool = False,
) -> list[Entry]:
    """What method="swap" finds by the deadline; if `brief`, in the first of its jobs.

    Each job has its own random numbers, and all candidates are pooled, so that neither the number
    of workers nor the other sizes change an answer.
    """
    shared = HeuristicState(problem, sizes, top, seed, driver.tuning)
    calls = plan.jobs(shared, "swap")
    count = max(int(len(calls) * BRIEF_SHARE), len(sizes)) if brief else len(calls)
    driver.run_jobs(Jobs(calls[:count], shared.stop), deadline)
    return _judge(shared, deadline)[0]


def kernel_of(problem: Problem, size: int) -> tuple[Hashable, Callable[[], None]]:
    """The key of the kernels that a heuristic needs, and a call that gives each nothing to do."""
    space = problem.space(problem.common_width(size))
    by_terms = plan.by_terms(problem, size)

    def load() -> None:
        stopped = np.ones(1, bool)
        if by_terms:
            allowed = Allowed(problem, size)
            allowed.status(none := allowed.mask(()))
            allowed.keep_best(none, np.zeros(0), 0)
        if space.data is not None:
            deviance.compile_kernels(space)
        if not plan.has_kernel(space):
            return
        one = np.eye(1, 8)
        objective = objectives.for_adding(Space(one, one, np.ones(1), space.form, 1.0), [], stopped)
        if by_terms:
            KernelScorer(objective, [], 1, stopped)([], np.zeros(0, np.int64))
        else:
            no_runs = new_runs(np.zeros((0, 1), np.int64), 1, True, 0, 0)
            subset = objective, new_factorisation(objective, 1), families.new_state(objective, 1)
            local_search(*subset, new_shortlist(1, 1), no_runs, stopped)

    return ("heuristic", space.form, by_terms, plan.has_kernel(space)), load


def _judge(shared: HeuristicState, deadline: Callable[[], float]) -> tuple[list[Entry], bool]:
    """The finalists scored from the definition, best first, and whether there was time for all."""
    entries: list[Entry] = []
    earliest = perf_counter() + LAST_CALL
    for place, subsets in enumerate(zip_longest(*map(shared.finalists, shared.sizes))):
        if place and perf_counter() + REPORTING * len(entries) > max(deadline(), earliest):
            return entries, False
        entries += filter(None, (starts.scored(shared.problem, one) for one in subsets if one))
    return entries, True
