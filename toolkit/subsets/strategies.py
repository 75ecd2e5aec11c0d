"""What each heuristic does, as independent jobs, and the pool in which the jobs leave finds."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from threading import Lock

import numpy as np

from toolkit.kernels import walks
from toolkit.kernels.exchange import Terrain, Walker, new_walker
from toolkit.kernels.space import Space
from toolkit.kernels.walks import Log, new_log
from toolkit.subsets import criteria, terrains
from toolkit.subsets.problem import Problem

Job = Callable[[], None]

SPARE = 3
"""Finds kept beyond `top`, in case the criterion's definition orders close ones differently."""

MAX_BACKWARD = 2_000
"""Columns that backward elimination may start from: its time grows with their cube."""

BUDGET = 2e9
"""The work for one size, as descents x members x products in a swap: a few seconds."""

RANDOM = {"swap": (walks.swap, 16, 16), "anneal": (walks.anneal, 8, 100)}
RANDOM["genetic"] = (walks.genetic, 4, 200)
"""Each random method's kernel, its jobs for one size, and a job's starts, rounds or children."""


@dataclass(eq=False)
class Expedition:
    """What the jobs of one search share."""

    problem: Problem
    spaces: dict[int, Space]  # by size
    top: int
    seed: int
    evaluated: int = 0
    halt: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))
    _finds: dict[int, dict[tuple[int, ...], float]] = field(default_factory=dict)
    _prefixes: dict[int, list[int]] = field(default_factory=dict)
    _terrains: dict[int, Terrain] = field(default_factory=dict)
    _noting: Lock = field(default_factory=Lock)
    _building: Lock = field(default_factory=Lock)

    @property
    def include(self) -> np.ndarray:
        return np.array(self.problem.include, np.int64)

    def terrain(self, size: int) -> Terrain:
        space = self.spaces[size]
        with self._building:
            if id(space) not in self._terrains:
                self._terrains[id(space)] = terrains.terrain(space, self.problem.free, self.halt)
            return self._terrains[id(space)]

    def log(self, size: int) -> Log:
        return new_log(self.top + SPARE, size, self.halt)

    def note(self, finds: Iterable[tuple[Iterable[int], float]], evaluated: int) -> None:
        """Pool subsets with their estimated losses."""
        with self._noting:
            self.evaluated += int(evaluated)
            for members, loss in finds:
                subset = tuple(sorted(members))
                pool = self._finds.setdefault(len(subset), {})
                pool[subset] = min(loss, pool.get(subset, math.inf))

    def shortlist(self, size: int) -> list[tuple[int, ...]]:
        with self._noting:
            ranked = sorted((loss, subset) for subset, loss in self._finds.get(size, {}).items())
        return [subset for _, subset in ranked[: self.top + SPARE]]

    def note_prefix(self, size: int, members: np.ndarray) -> None:
        """Keep the choices of a forward selection that was halted."""
        if self.halt[0] and len(members) > len(self.problem.include):
            self._prefixes[size] = members.tolist()

    def prefix(self, size: int) -> list[int]:
        return self._prefixes.get(size, list(self.problem.include))


def plan(trip: Expedition, method: str) -> list[Job]:
    """The jobs in the order in which to start them: every size gets its first before any second."""
    sizes = sorted(size for size in trip.spaces if size > len(trip.problem.include))
    if method in RANDOM:
        turns = zip_longest(*(_random_jobs(trip, method, size) for size in sizes))
        return [job for turn in turns for job in turn if job]
    if method == "backward" and trip.problem.rank > MAX_BACKWARD:
        raise ValueError(
            f"backward would start from {trip.problem.rank:,} columns, and its limit is "
            f"{MAX_BACKWARD:,}. Use method='forward' or 'swap', or exclude some columns."
        )
    groups = defaultdict(list)
    for size in sizes:
        groups[id(trip.spaces[size])].append(size)
    stepwise = _forward if method == "forward" else _backward
    return [partial(stepwise, trip, group) for group in groups.values()]


def compile_kernels(trip: Expedition, method: str) -> None:
    """Call the method's kernels with nothing to do, so that the clock never counts compilation."""
    space, halted = next(iter(trip.spaces.values())), np.ones(1, bool)
    one = {name: getattr(space, name)[:1] for name in ("variables", "targets", "weights")}
    ground = terrains.terrain(space._replace(**one), [0], halted)
    state = ground, new_walker(ground, 1), new_log(1, 1, halted)
    if method in RANDOM:
        RANDOM[method][0](*state, trip.include, np.random.default_rng(0), 1)
    if method not in ("anneal", "genetic"):
        walks.grow(*state, trip.include, 0, False)


def _random_jobs(trip: Expedition, method: str, size: int) -> list[Job]:
    """A small problem gets the method's full effort, and a large one what the budget pays for."""
    walk, jobs, length = RANDOM[method]
    space, chosen = trip.spaces[size], size - len(trip.problem.include)
    (p, r), q = space.variables.shape, len(space.targets)
    affordable = int(BUDGET / (size * p * (r + 2 * q + 3 * size)))
    effort = max(min(jobs * length, affordable, 4 * math.comb(len(trip.problem.free), chosen)), 1)
    length = min(length, -(-effort // 2)) if method == "swap" else min(length, max(effort, 8))
    first: list[Job] = [partial(_forward, trip, [size], True)] if method == "swap" else []
    count = max(effort // length, 1)
    return first + [partial(_wander, trip, walk, size, job, length) for job in range(count)]


def _wander(trip: Expedition, walk: Callable[..., None], size: int, job: int, length: int) -> None:
    ground, log = trip.terrain(size), trip.log(size)
    rng = np.random.default_rng([size, job, trip.seed])
    walk(ground, new_walker(ground, size), log, trip.include, rng, length)
    trip.note(_finds(log), log.evaluated[0])


def _forward(trip: Expedition, sizes: list[int], polish: bool = False) -> None:
    ground = trip.terrain(sizes[0])
    walker, count = new_walker(ground, sizes[-1]), 0
    for size in sizes:
        log = trip.log(size)
        count = walks.grow(ground, walker, log, trip.include, count, polish)
        trip.note(_finds(log), log.evaluated[0])
        trip.note_prefix(size, walker.members[:count])


def _backward(trip: Expedition, sizes: list[int]) -> None:
    """Each time that half of the variables are gone, start afresh from a new factorisation."""
    space, kept = trip.spaces[sizes[0]], _backward_start(trip, sizes[0])
    if len(kept) in sizes:
        trip.note([(kept, 0.0)], 1)
    while len(kept) > sizes[0] and not trip.halt[0]:
        ground, start, rows = terrains.mirror(space, kept, trip.problem.free, trip.halt)
        last, total, count = max(len(kept) // 2, sizes[0]), len(start) + len(kept), 0
        walker = new_walker(ground, total - last)
        for size in sorted({last, *(s for s in sizes if last < s < len(kept))}, reverse=True):
            log = trip.log(total - size)
            count = walks.grow(ground, walker, log, start, count, False)
            finds = ((_without(kept, rows[dropped]), loss) for dropped, loss in _finds(log))
            trip.note(finds if size in sizes else (), log.evaluated[0])
        if count < total - last:
            return
        kept = _without(kept, rows[walker.members])


def _backward_start(trip: Expedition, size: int) -> list[int]:
    """All allowed variables, or if they are dependent, as many as forward selection can take."""
    problem = trip.problem
    everything = sorted(problem.include + problem.free)
    if criteria.independent_basis(trip.spaces[size].variables[everything]) is not None:
        return everything
    ground, log = trip.terrain(size), trip.log(problem.rank)
    walker: Walker = new_walker(ground, problem.rank)
    count = walks.grow(ground, walker, log, trip.include, 0, False)
    trip.note((), log.evaluated[0])
    return sorted(walker.members[:count].tolist())


def _without(kept: list[int], dropped: np.ndarray) -> list[int]:
    return sorted(set(kept).difference(dropped.tolist()))


def _finds(log: Log) -> Iterable[tuple[list[int], float]]:
    used = log.losses < math.inf
    return zip(log.subsets[used].tolist(), log.losses[used].tolist(), strict=True)
