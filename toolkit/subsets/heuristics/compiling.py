"""Load or compile the kernels of a heuristic search beforehand, so that no clock counts that."""

from functools import cache

import numpy as np

from toolkit.kernels.local.factorisation import new_factorisation
from toolkit.kernels.local.losses import families
from toolkit.kernels.local.objective import Objective
from toolkit.kernels.local.search import local_search, new_runs
from toolkit.kernels.local.shortlist import new_shortlist
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics import objectives, plan
from toolkit.subsets.heuristics.terms.allowed import Allowed
from toolkit.subsets.heuristics.terms.scoring import KernelScorer
from toolkit.subsets.losses import deviance
from toolkit.subsets.problem.problem import Problem

_STOPPED = np.ones(1, bool)

_loaded: set[tuple[int, bool]] = set()


def is_loaded(problem: Problem, size: int) -> bool:
    return _kind(problem, size) in _loaded


def compile_kernels(problem: Problem, size: int) -> None:
    """Each is called with nothing to do."""
    space = problem.space(problem.common_width(size))
    if plan.by_terms(problem, size):
        _search_on_terms(problem, size, space)
    else:
        _local_search(space.form)
    _loaded.add(_kind(problem, size))


def _kind(problem: Problem, size: int) -> tuple[int, bool]:
    return problem.space(problem.common_width(size)).form, plan.by_terms(problem, size)


def _search_on_terms(problem: Problem, size: int, space: Space) -> None:
    allowed = Allowed(problem, size)
    allowed.status(none := allowed.mask(()))
    allowed.keep_best(none, np.zeros(0), 0)
    if space.form in families.FAMILIES:
        KernelScorer(_tiny(space.form), [], 1, _STOPPED)([], np.zeros(0, np.int64))
    elif space.data is not None:
        deviance.compile_kernels(space)


@cache
def _local_search(form: int) -> None:
    objective, no_runs = _tiny(form), new_runs(np.zeros((0, 1), np.int64), 1, True, 0, 0)
    qr, state = new_factorisation(objective, 1), families.new_state(objective, 1)
    local_search(objective, qr, state, new_shortlist(1, 1), no_runs, _STOPPED)


def _tiny(form: int) -> Objective:
    one = np.eye(1, 8)
    return objectives.for_adding(Space(one, one, np.ones(1), form, 1.0), [], _STOPPED)
