"""Good subsets without a compiler: the starts of an exact search, and what a stopped one shows.

All of them come from one estimate, `Gains`, which ranks moves by least squares. The criterion's own
definition then scores the most promising, so the ranking need not be exact.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import scipy.linalg

from toolkit.kernels import space as forms
from toolkit.kernels.space import DEPENDENT, Space
from toolkit.subsets.losses import definitions
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.problem import Problem

Entry = tuple[float, tuple[int, ...]]
Timer = Callable[[], bool]  # says whether the time is up

LEAST_PIVOT_SHARE = 1e-4
"""Greedy selection skips a pivot below this share of the largest, which could leave an earlier
member dependent on the later ones."""

LEAST_TRIES = 20
"""Allowed subsets that are tested for independence even when the time is up."""

SHALLOW = 24
"""A tree that adds no more variables than this finds its own start at once."""

MOST_SCORED = 20
"""Subsets to score for each large size, if `top` asks for that many."""

PROMISING = 4
"""How many of the best estimates are scored, where least squares is not itself the criterion."""

NEW_DIRECTION = 1e-11
"""Cross-products tell a direction that a term adds from rounding if its variance is above this."""

ESTIMATE_ERROR = 1e-9
"""A move is scored unless its estimated loss is too high by more than this."""

CACHED_PRODUCTS = 2**24
"""How many cross-products `Gains` keeps beyond those of the present subset."""


class Gains:
    """What more variables would take from the trace loss of a subset, under the space's ridge.

    It works from cross-products, of which it forms only the rows of the variables that are chosen.
    """

    def __init__(self, space: Space, groups: Sequence[Sequence[int]] = ()) -> None:
        self.variables = space.variables
        self.ridge = space.ridge
        self.cross = space.variables @ space.targets.T
        self.total = float(np.vdot(space.targets, space.targets))
        self._rows: dict[int, np.ndarray] = {}
        self._firsts = np.array([group[0] if group else 0 for group in groups], np.intp)
        self._blocks = []  # for each width above 1: the groups, their variables, their products
        for width in {len(group) for group in groups} - {0, 1}:
            alike = [g for g, group in enumerate(groups) if len(group) == width]
            members = np.array([groups[g] for g in alike])
            vectors = space.variables[members]
            products = vectors @ vectors.swapaxes(1, 2) + self.ridge * np.eye(width)
            self._blocks.append((alike, members, products))

    def residuals(self, base: Sequence[int]) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The loss of `base`, and three things for each variable.

        They are its coordinates in the span, its variance outside the span (its pivot), and its
        products there with the targets.
        """
        if len(self._rows) * len(self.variables) > CACHED_PRODUCTS:
            self._rows = {j: self._rows[j] for j in base if j in self._rows}
        if new := [j for j in base if j not in self._rows]:
            self._rows.update(zip(new, self.variables[new] @ self.variables.T, strict=True))
        base = list(base)
        rows = np.array([self._rows[j] for j in base]).reshape(len(base), len(self.variables))
        # The shift keeps a factor in existence for a base that is nearly dependent.
        shift = max(self.ridge, DEPENDENT / 10 * len(base))
        inverse = np.linalg.inv(np.linalg.cholesky(rows[:, base] + shift * np.eye(len(base))))
        inside = inverse @ rows
        explained = inverse @ self.cross[base]
        pivots = 1 + self.ridge - np.einsum("ij,ij->j", inside, inside)
        pivots[base] = 0
        loss = self.total - float(np.vdot(explained, explained))
        return loss, inside, pivots, self.cross - inside.T @ explained

    def losses(self, base: Sequence[int], groups: np.ndarray) -> np.ndarray:
        """The loss of `base` with each of those groups, and infinity for the other groups."""
        loss, gains, _ = self.of_groups(base)
        losses = np.full(len(gains), np.inf)
        losses[groups] = loss - gains[groups]
        return losses

    def of_groups(self, base: Sequence[int]) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss of `base`; and for each group, what it gains and the rank that it adds."""
        loss, inside, pivots, cross = self.residuals(base)
        gains = _gains(pivots, cross)[self._firsts]
        ranks = np.ones(len(gains), np.intp)
        for alike, members, products in self._blocks:
            within = inside.T[members]
            values, axes = np.linalg.eigh(products - within @ within.swapaxes(1, 2))
            new = values > NEW_DIRECTION
            along = np.square(axes.swapaxes(1, 2) @ cross[members]).sum(axis=2)
            gains[alike] = (along / np.where(new, values, np.inf)).sum(axis=1)
            ranks[alike] = new.sum(axis=1)
        return loss, gains, ranks


def _gains(pivots: np.ndarray, cross: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", cross, cross) / np.maximum(pivots, DEPENDENT))


def scored(problem: Problem, members: Sequence[int]) -> Entry | None:
    """A subset with its loss from the criterion's definition, or None if it is dependent."""
    if len(members) > problem.rank:
        return None
    loss = criteria.loss(problem.space(max(len(members), 1)), members)
    return (loss, tuple(sorted(members))) if loss < math.inf else None


def by_addition(problem: Problem, sizes: Sequence[int], time_is_up: Timer) -> Iterator[Entry]:
    """An allowed subset of each size that has one, by forward selection as far as there is time."""
    orders: dict[int, list[int]] = {}  # by space, for its largest size
    for size in sorted(sizes, reverse=True):
        width = problem.widths(size)[-1]
        space = problem.space(width)
        if id(space) not in orders:
            orders[id(space)] = _forward_order(problem, space, width, time_is_up)
        if entry := for_size(problem, size, orders[id(space)], time_is_up):
            yield entry


def _forward_order(problem: Problem, space: Space, width: int, time_is_up: Timer) -> list[int]:
    """Each variable explains most of what is left of the targets, or else adds most volume."""
    order = list(problem.include)
    free = np.array(problem.free, np.intp)
    gains = None if time_is_up() else Gains(space)
    while gains and len(order) < width and not time_is_up():
        _, _, pivots, cross = gains.residuals(order)
        merits = _gains(pivots, cross) if len(space.targets) else pivots * space.weights
        usable = free[pivots[free] > max(LEAST_PIVOT_SHARE * pivots[free].max(), DEPENDENT)]
        if not len(usable):
            break
        order.append(int(usable[merits[usable].argmax()]))
    return order


def by_elimination(problem: Problem, sizes: Sequence[int], top: int) -> Iterator[Entry]:
    """Good subsets for those sizes that are above half of the variables, if all are independent.

    The tree includes a variable before it tries without it. With no subset to beat it would go down
    hundreds of levels. Given a good subset it sees at the root that most variables are forced.
    """
    every = problem.include + problem.free
    forced = len(problem.include)
    large = [k for k in sizes if k - forced > max(len(every) - k, SHALLOW) and k < len(every)]
    if not large or problem.constraints.active or problem.rank < len(every):
        return
    for space in {id(problem.space(size)): problem.space(size) for size in large}.values():
        own = [size for size in large if problem.space(size) is space]
        if space.data is not None:
            return
        costs = _costs_of_dropping(space, every)
        exact = forms.is_trace(space.form) or forms.rises_with_size(space.form)
        count = max(min(top, MOST_SCORED), 1 if exact else PROMISING)
        dropped: list[int] = []
        for size in range(len(every) - 1, min(own) - 1, -1):
            # Of costs that tie, the latest variable goes first, which leaves the earliest subset.
            movable = np.setdiff1d(np.arange(forced, len(every)), dropped)[::-1]
            ranked = movable[costs(dropped)[movable].astype(np.float32).argsort(kind="stable")]
            for last in ranked[:count].tolist() if size in own else ():
                if entry := scored(problem, np.delete(every, [*dropped, last]).tolist()):
                    yield entry
            dropped.append(int(ranked[0]))


def _costs_of_dropping(space: Space, every: tuple[int, ...]) -> Callable[[list[int]], np.ndarray]:
    """From the places in `every` that have gone, to what dropping each other would cost."""
    if space.form == forms.CANCOR:  # a subset has the value of the few that it leaves out
        excluded = np.setdiff1d(np.arange(len(space.variables)), every).tolist()
        return lambda gone: criteria.losses(
            space, np.array([[*excluded, *np.take(every, gone), j] for j in every], np.intp)
        )
    duals, inflations = dual_space(space, every)
    gains = Gains(duals)

    def costs(gone: list[int]) -> np.ndarray:
        _, _, pivots, cross = gains.residuals(gone)
        if space.form == forms.DET:  # Jacobi: det S[rest] = det S * det inv(S)[dropped]
            return np.asarray(-pivots * inflations / space.weights[list(every)])
        return _gains(pivots, cross)

    return costs


def dual_space(space: Space, members: Sequence[int]) -> tuple[Space, np.ndarray]:
    """The unit duals of independent variables, and the variables' inflation factors.

    A dropped variable gives up the direction that it alone contributes, its dual. So what some
    duals gain in this space is what dropping their variables costs.
    """
    vectors = definitions.with_ridge(space, members) if space.ridge else space
    basis, triangle = np.linalg.qr(vectors.variables[slice(None) if space.ridge else [*members]].T)
    duals = np.linalg.inv(triangle)
    inflations = np.einsum("ij,ij->i", duals, duals)
    targets = vectors.targets @ basis
    if forms.is_squared(space.form):  # to first order, a direction d then costs |Kd|², not d'Kd
        targets = vectors.targets.T @ targets
    duals /= np.sqrt(inflations)[:, None]
    return Space(duals, targets, space.weights, space.form, space.power), inflations


class Contest(Protocol):
    """What a descent needs of a search's goal."""

    problem: Problem

    def wants(self, members: tuple[int, ...]) -> bool: ...
    def order(self, entry: Entry) -> tuple[Any, ...]: ...
    def score(self, losses: Any, widths: Any) -> Any: ...


class Descent:
    """Stepwise regression on terms: swaps, and if it `resizes`, additions and removals too."""

    def __init__(self, contest: Contest, resizes: bool) -> None:
        self.contest = contest
        self.resizes = resizes
        self.time_is_up: Timer = lambda: False
        self.constraints = contest.problem.constraints
        self.space = contest.problem.space(1)
        self.gains = Gains(self.space, [term.variables for term in self.constraints.terms])
        self._free = np.zeros(len(self.constraints.terms), bool)
        self._free[list(self.constraints.free_terms)] = True

    def end_of(self, entry: Entry, time_is_up: Timer, thorough: bool) -> Entry:
        """Move downhill from that subset, until no move helps or the time is up.

        Under least squares the estimates are exact. Under a deviance it fits at first only the most
        promising move of each turn, then a few, and then, if it is `thorough`, all of them.
        """
        self.time_is_up = time_is_up
        entry = self._descend(entry, 1)
        if self.space.data is None:
            return entry
        entry = self._descend(entry, PROMISING)
        while thorough:
            better = self._descend(entry, None, once=True)
            if better is entry:
                break
            entry = self._descend(better, PROMISING)
        return entry

    def _descend(self, entry: Entry, tries: int | None, once: bool = False) -> Entry:
        """Each term has its turn to leave; None is the turn in which terms only enter."""
        turns: deque[int | None] = deque([None] if self.resizes else [])
        terms = set(self.constraints.terms_of(entry[1]))
        turns += [term for term in sorted(terms) if self._free[term]]
        idle = 0
        while idle < len(turns) and not self.time_is_up():
            better = self._best_move(entry, terms - {turns[0]}, tries)
            if better is entry:
                idle += 1
                turns.rotate(-1)
                continue
            if once:
                return better
            entry = better
            before = terms
            terms = set(self.constraints.terms_of(entry[1]))
            turns = deque([t for t in turns if t is None or t in terms] + sorted(terms - before))
            idle = 0
        return entry

    def _best_move(self, entry: Entry, base: set[int], tries: int | None) -> Entry:
        """The best of the entry and of the terms `base` with one more, or with none."""
        contest = self.contest
        members = self.constraints.members_of(base)
        loss, gains, ranks = self.gains.of_groups(members)
        scores = contest.score(loss - gains - ESTIMATE_ERROR, len(members) + ranks)
        usable = self._free & (ranks > 0)
        usable[list(self.constraints.terms_of(entry[1]))] = False
        exact = self.space.data is None
        if exact:
            usable &= scores < contest.score(entry[0], len(entry[1]))
        ranked = np.flatnonzero(usable)[scores[usable].argsort(kind="stable")]
        moves: Iterable[tuple[int, ...]] = (
            self.constraints.members_of(base | {term}) for term in map(int, ranked)
        )
        best = entry
        if self.resizes and members != entry[1] and contest.wants(members):
            hopeful = contest.score(loss - ESTIMATE_ERROR, len(members))
            if not exact or hopeful < contest.score(entry[0], len(entry[1])):
                best = min(best, scored(contest.problem, members) or best, key=contest.order)
        tried = 0
        for move in moves:
            if self.time_is_up() or (tried == tries and not exact):
                break
            if self.constraints.size(move) == len(base) + 1 and contest.wants(move):
                tried += 1
                found = scored(contest.problem, move) or best
                if contest.order(found) < contest.order(best):
                    best = found
                if exact and best is not entry:  # the later moves are estimated to be worse
                    break
        return best


def smallest(
    problem: Problem,
    sizes: Iterable[int],
    wants: Callable[[tuple[int, ...]], bool],
    time_is_up: Timer,
) -> list[Entry]:
    """The forced terms alone if they are wanted, or else some subset of the first size with one."""
    if wants(problem.include):
        return list(filter(None, [scored(problem, problem.include)]))
    sizes = filter(None, sizes)
    if problem.constraints.quotas:  # a size of which no example is known may take long
        sizes = sorted(sizes, key=problem.constraints.is_undecided)
    found = (any_allowed(problem, size, time_is_up) for size in sizes)
    return next(([entry] for entry in found if entry and wants(entry[1])), [])


def any_allowed(problem: Problem, size: int, time_is_up: Timer) -> Entry | None:
    """An allowed and independent subset. Given the time, it finds one whenever there is one.

    The constraints give an allowed subset. If that is dependent, some of its terms form a minimal
    dependent set, and every independent subset lacks one of them. The search branches on which is
    the first that it lacks.
    """
    constraints = problem.constraints
    tries = 0
    widths = np.array([len(term.variables) for term in constraints.terms], float)
    branches: list[tuple[list[int], list[int]]] = [([], [])]
    while branches and not (tries >= LEAST_TRIES and time_is_up()):
        holding, avoiding = branches.pop()
        tries += 1
        members = constraints.example(size, holding, avoiding, time_is_up=time_is_up)
        if members and len(members) > problem.rank:
            members = constraints.example(size, holding, avoiding, widths, time_is_up)
        if members is None or len(members) > problem.rank:  # even the narrowest is too wide
            continue
        if entry := scored(problem, members):
            return entry
        circuit = _dependent_terms(problem, members, [*constraints.forced_terms, *holding])
        branches += [(holding + circuit[:i], [*avoiding, t]) for i, t in enumerate(circuit)]
    return None


def _dependent_terms(problem: Problem, members: Sequence[int], held: list[int]) -> list[int]:
    """Terms of a dependent subset that are dependent together with `held`, with none to spare."""
    constraints = problem.constraints
    space = problem.space(len(members))
    circuit = [t for t in constraints.terms_of(members) if t not in held]
    for t in circuit.copy():
        rest = [other for other in circuit if other != t]
        if not definitions.is_independent(space, constraints.members_of(held + rest)):
            circuit = rest
    return circuit


def completed(problem: Problem, start: list[int], size: int) -> Entry | None:
    """Any independent subset that extends `start` by free variables, with no regard to constraints.

    A pivoted factorisation picks the most independent of the first few variables, then of more.
    """
    variables = problem.space(size).variables
    others = np.setdiff1d(problem.free, start)
    missing = size - len(start)
    if not missing or problem.sample.ridge:
        return scored(problem, start + others[:missing].tolist())
    basis = np.linalg.qr(variables[start].T)[0]
    for doublings in range(1, len(others).bit_length() + 1):
        rows = variables[others[: missing << doublings]]
        order = scipy.linalg.qr((rows - rows @ basis @ basis.T).T, mode="r", pivoting=True)[1]
        entry = scored(problem, start + others[order[:missing]].tolist())
        if entry or len(rows) == len(others):
            return entry
    return None


def for_size(problem: Problem, size: int, start: list[int], time_is_up: Timer) -> Entry | None:
    """A subset of that size, which begins with the variables `start` if it can."""
    constraints = problem.constraints
    if not constraints.active:
        entry = completed(problem, start[:size], size)
        return entry or completed(problem, [*problem.include], size)
    terms = list(dict.fromkeys(constraints.term_of[j] for j in start))
    members = constraints.members_of(terms[:size])
    usable = constraints.size(members) == size and constraints.allows(members)
    return (scored(problem, members) if usable else None) or any_allowed(problem, size, time_is_up)
