"""The five heuristics on single variables, whose moves a kernel makes.

`LocalSearch` is one subset and the ways to move it. Forward selection and backward elimination grow
it. Swap, anneal and genetic draw random numbers.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.kernels.local.factorisation import EMPTY, LOSS, new_factorisation
from toolkit.kernels.local.losses import families
from toolkit.kernels.local.objective import Objective
from toolkit.kernels.local.search import Runs, local_search, new_runs
from toolkit.kernels.local.shortlist import new_shortlist
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics import objectives
from toolkit.subsets.heuristics.state import SPARE, Candidate, HeuristicState
from toolkit.subsets.problem import criteria

MAX_ROUNDS = 100
"""A round gives every member one step. A descent usually takes three to six."""


class LocalSearch:
    """A subset with room for `size` members, of which the `forced` ones stay."""

    def __init__(
        self, shared: HeuristicState, objective: Objective, size: int, forced: Iterable[int]
    ) -> None:
        self.shared = shared
        self.objective = objective
        self.forced = np.fromiter(forced, np.int64)
        self.qr = new_factorisation(objective, size)
        self.state = families.new_state(objective, size)
        self.movable = size - len(self.forced)
        self.shortlist = new_shortlist(self._length, size)

    @classmethod
    def of_size(cls, shared: HeuristicState, size: int) -> "LocalSearch":
        return cls(shared, shared.objective(size), size, shared.problem.include)

    @property
    def members(self) -> list[int]:
        return self.qr.members[self.qr.members != EMPTY].tolist()

    @property
    def loss(self) -> float:
        return float(self.qr.losses[LOSS])

    def grow(self, size: int) -> None:
        """Add the best variables until there are `size` or none fits, and begin a new shortlist."""
        self.shortlist = new_shortlist(self._length, size)
        self._run(self.forced[None], not self.members, 0)

    def descend(
        self, starts: np.ndarray, rounds: float = MAX_ROUNDS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Exchange downhill from each row of free variables. Returns the ends and their losses."""
        starts = np.hstack([np.tile(self.forced, (len(starts), 1)), starts])
        runs = self._run(starts, True, math.ceil(rounds * self.movable))
        return runs.ends[:, len(self.forced) :], runs.losses

    def carry_on(self, steps: int, annealing: np.ndarray | None = None) -> None:
        """Exchange from the present subset: at the temperatures of `annealing`, then downhill."""
        self._run(self.forced[None], False, steps, annealing)

    def score_neighbours(self, members: list[int]) -> None:
        """Offer the shortlist every exchange of a subset, by a round at temperature 0."""
        self._run(np.array([members]), True, self.movable, np.zeros((2, self.movable)))

    def candidates(self) -> list[Candidate]:
        """What the shortlist holds, best first."""
        losses = self.shortlist.losses
        subsets = self.shortlist.subsets
        order = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
        return list(zip(subsets[order].tolist(), losses[order].tolist(), strict=True))

    def report(self, size: int, candidates: Iterable[Candidate] | None = None) -> None:
        """Share the count of scored subsets, and the shortlist or the candidates in its place."""
        candidates = self.candidates() if candidates is None else candidates
        self.shared.add(size, candidates, int(self.shortlist.evaluated[0]))
        self.shortlist.evaluated[0] = 0

    @property
    def _length(self) -> int:
        return self.shared.top + SPARE

    def _run(
        self, starts: np.ndarray, restart: bool, steps: int, annealing: np.ndarray | None = None
    ) -> Runs:
        size = self.shortlist.subsets.shape[1]
        runs = new_runs(starts, size, restart, len(self.forced), steps, annealing)
        local_search(self.objective, self.qr, self.state, self.shortlist, runs, self.shared.stop)
        return runs


def greedy_with_exchanges(
    space: Space, included: Sequence[int], free: Sequence[int], size: int, count: int
) -> list[tuple[int, ...]]:
    """Up to `count` of the best subsets that forward selection and then a descent meet."""
    stop = np.zeros(1, bool)
    objective = objectives.for_adding(space, free, stop)
    qr, state = new_factorisation(objective, size), families.new_state(objective, size)
    shortlist, steps = new_shortlist(count, size), MAX_ROUNDS * (size - len(included))
    runs = new_runs(np.array([included]), size, True, len(included), steps)
    local_search(objective, qr, state, shortlist, runs, stop)
    return [tuple(sorted(row)) for row in shortlist.subsets[shortlist.losses < np.inf].tolist()]


def forward(shared: HeuristicState, sizes: list[int], exchange: bool = False) -> None:
    search = LocalSearch.of_size(shared, sizes[-1])
    for size in sizes:
        search.grow(size)
        search.report(size)
        if len(search.members) > len(search.forced):
            shared.prefixes[size] = search.members
    if exchange:
        search.carry_on(MAX_ROUNDS * search.movable)
        search.report(sizes[-1])


def backward(shared: HeuristicState, sizes: list[int], exchange: bool = False) -> None:
    """Forward selection of the variables to drop.

    The rounding errors are those of the largest set, so each time that half of the variables are
    gone, the rest are factored afresh.
    """
    space = shared.problem.space(sizes[0])
    free = shared.problem.free
    kept = _backward_start(shared, sizes[0])
    if len(kept) in sizes:
        shared.add(len(kept), [(kept, 0.0)], 1)
    while len(kept) > sizes[0] and not shared.stop[0]:
        objective, start, rows = objectives.for_dropping(space, kept, free, shared.stop)
        last = max(len(kept) // 2, sizes[0])
        total = len(start) + len(kept)
        search = LocalSearch(shared, objective, total - last, start)
        for size in sorted({last, *(s for s in sizes if last < s < len(kept))}, reverse=True):
            search.grow(total - size)
            found = ((_without(kept, rows[gone]), loss) for gone, loss in search.candidates())
            # These losses are off by a constant, so they cannot be ranked beside other jobs'.
            search.report(size, found if size in sizes and not exchange else ())
        if len(search.members) < total - last:
            return
        kept = _without(kept, rows[search.members])
    if exchange and len(kept) == sizes[0]:
        search = LocalSearch.of_size(shared, len(kept))
        search.descend(np.setdiff1d(kept, search.forced)[None])
        search.report(len(kept))


def _backward_start(shared: HeuristicState, size: int) -> list[int]:
    """All allowed variables, or if they are dependent, as many as forward selection can take."""
    problem = shared.problem
    everything = sorted(problem.include + problem.free)
    if criteria.independent_basis(problem.space(size).variables[everything]) is not None:
        return everything
    search = LocalSearch(shared, shared.objective(size), problem.rank, problem.include)
    search.grow(problem.rank)
    search.report(size, ())
    return sorted(search.members)


def _without(kept: list[int], dropped: np.ndarray) -> list[int]:
    return sorted(set(kept).difference(dropped.tolist()))


HOT = 1.0
COLD = 0.1
"""The first and last temperature, in units of the typical cost of leaving a local optimum."""

SAME_LOSS = 1e-9
"""A replacement that changes the loss by less than this share is a copy of the member."""

MUTATION = 0.1
"""The chance that a child gets a random variable in place of an inherited one."""


def swap(search: LocalSearch, rng: np.random.Generator, starts: int) -> None:
    """Descend from random subsets."""
    search.descend(_random_starts(search, rng, starts))


def anneal(search: LocalSearch, rng: np.random.Generator, rounds: int) -> None:
    """Draw each member's replacement with odds exp(-loss / temperature), while cooling."""
    swap(search, rng, 1)
    steps = rounds * search.movable
    temperatures = _typical_barrier(search) * np.geomspace(HOT, COLD, steps)
    annealing = np.array([temperatures, rng.random(steps)])
    search.carry_on(steps + MAX_ROUNDS * search.movable, annealing)


def _typical_barrier(search: LocalSearch) -> float:
    """The geometric mean, over up to 50 members, of what the best worse replacement would cost."""
    loss = search.loss
    logs = []
    for _ in range(min(search.movable, 50)):
        search.carry_on(1)
        rises = search.qr.scores - loss
        least = rises[rises > SAME_LOSS * abs(loss)].min(initial=np.inf)
        logs += [math.log(least)] if least < np.inf else []
    return math.exp(sum(logs) / max(len(logs), 1))


def genetic(search: LocalSearch, rng: np.random.Generator, children: int) -> None:
    """Breed from random founders. The fittest distinct subsets of parents and children survive.

    Each has half a round of exchanges before it is judged, and the last fittest descends all the
    way. A parent is the fitter of two that are drawn: a tournament.
    """
    count = max(math.isqrt(children), 2)
    population, losses = _fittest(*search.descend(_random_starts(search, rng, count), 0.5), count)
    if not len(population):
        return
    for _ in range(children // count):
        parents = population[rng.integers(len(population), size=(count, 2, 2)).min(axis=2)]
        young, their_losses = search.descend(_crossed(search, rng, parents), 0.5)
        everyone = np.vstack([population, young])
        population, losses = _fittest(everyone, np.append(losses, their_losses), count)
    search.descend(population[:1])


def _crossed(search: LocalSearch, rng: np.random.Generator, parents: np.ndarray) -> np.ndarray:
    """What both parents have and a random half of what one has, mutated and in random order."""
    genes = np.sort(parents.reshape(len(parents), -1))
    shared = genes[:, 1:] == genes[:, :-1]
    priority = rng.random(genes.shape)
    # Of a gene that both have, one copy goes first and the other last.
    priority[:, 1:][shared] = 2
    priority[:, :-1][shared] = -1
    genes = np.take_along_axis(genes, priority.argsort(kind="stable")[:, : search.movable], 1)
    mutants = _random_starts(search, rng, len(genes))[:, : search.movable]
    return rng.permuted(np.where(rng.random(genes.shape) < MUTATION, mutants, genes), axis=1)


def _fittest(subsets: np.ndarray, losses: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best distinct subsets, each in ascending order, and their losses."""
    subsets = np.sort(subsets)
    order = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
    rows = list({subsets[row].tobytes(): row for row in order}.values())[:count]
    return subsets[rows], losses[rows]


def _random_starts(search: LocalSearch, rng: np.random.Generator, count: int) -> np.ndarray:
    """Rows of random free variables, with some to spare for repeats and dependent ones."""
    free = np.flatnonzero(search.objective.penalties < np.inf)
    return rng.choice(free, (count, 2 * search.movable))


class Method(NamedTuple):
    run: Callable[[LocalSearch, np.random.Generator, int], None]
    jobs: int  # for one size
    length: int  # a job's starts, rounds or children
    shortest: int  # the length that a large problem still gets


METHODS = {
    "swap": Method(swap, 16, 16, 1),
    "anneal": Method(anneal, 8, 100, 8),
    "genetic": Method(genetic, 4, 256, 8),
}


def run_job(shared: HeuristicState, method: str, size: int, number: int, length: int) -> None:
    """One seeded job. Runners-up lie next to one another, so it ends by scoring their exchanges."""
    search = LocalSearch.of_size(shared, size)
    METHODS[method].run(search, np.random.default_rng([size, number, shared.seed]), length)
    if shared.top > 1:
        for members, _ in search.candidates()[1 : min(shared.top, length)]:
            search.score_neighbours(members)
    search.report(size)
