"""What the jobs of one heuristic search share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from toolkit.kernels.local.objective import Objective
from toolkit.subsets.heuristics import objectives
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.tuning import DEFAULT, Tuning

Candidate = tuple[list[int], float]  # members, and an estimate of their loss
Job = Callable[[], None]

SPARE = 3
"""Candidates kept beyond `top`, in case the criterion's definition orders close ones otherwise."""


@dataclass(eq=False)
class HeuristicState:
    """The question, the flag that stops every job, and the candidates that jobs have found."""

    problem: Problem
    sizes: Sequence[int]
    top: int
    seed: int
    tuning: Tuning = DEFAULT
    evaluated: int = 0
    stop: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))
    prefixes: dict[int, list[int]] = field(default_factory=dict)  # of forward selections, by size
    candidates: dict[int, dict[tuple[int, ...], float]] = field(default_factory=dict)  # by size
    impossible: set[int] = field(default_factory=set)  # sizes with no independent allowed subset
    fitted: dict[tuple[int, ...], float] = field(default_factory=dict)  # losses that took a fit
    _objectives: dict[int, Objective] = field(default_factory=dict)
    _adding: Lock = field(default_factory=Lock)
    _building: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        for size in self.sizes:  # here, since building a space can warn or refuse
            for width in self.problem.widths(size):
                self.problem.space(width)

    def objective(self, width: int) -> Objective:
        """Built by the first job that needs it, since that can take seconds."""
        space = self.problem.space(width)
        with self._building:
            if id(space) not in self._objectives:
                objective = objectives.for_adding(space, self.problem.free, self.stop)
                self._objectives[id(space)] = objective
            return self._objectives[id(space)]

    def add(self, size: int, candidates: Iterable[Candidate], evaluated: int) -> None:
        subsets = [(tuple(sorted(members)), loss) for members, loss in candidates]
        with self._adding:
            self.evaluated += evaluated
            losses = self.candidates.setdefault(size, {})
            for subset, loss in subsets:
                losses[subset] = min(loss, losses.get(subset, math.inf))
            if len(losses) > 2 * (self.top + SPARE):
                self.candidates[size] = {subset: losses[subset] for subset in self._leading(size)}

    def finalists(self, size: int) -> list[tuple[int, ...]]:
        """The most promising candidates, best first."""
        with self._adding:
            return self._leading(size)

    def _leading(self, size: int) -> list[tuple[int, ...]]:
        pairs = sorted((loss, subset) for subset, loss in self.candidates.get(size, {}).items())
        return [subset for _, subset in pairs[: self.top + SPARE]]
