"""Forward, backward, swap, anneal and genetic on terms, each as one job for one size."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from toolkit.kernels.constraints import OPEN, OUT
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics import objectives, starts
from toolkit.subsets.heuristics.local_search import COLD, HOT, MUTATION, SAME_LOSS
from toolkit.subsets.heuristics.starts import Gains, dual_space
from toolkit.subsets.heuristics.state import HeuristicState
from toolkit.subsets.heuristics.terms.search import (
    DefinitionScorer,
    KernelScorer,
    Ranking,
    Scored,
    Terms,
    TermSearch,
)
from toolkit.subsets.losses.definitions import is_independent
from toolkit.subsets.problem import criteria

Dropper = Callable[[Terms, np.ndarray], np.ndarray]
"""From the terms that are kept, and some of them, to the loss without each of those."""


def eliminate(search: TermSearch, kept: Terms) -> list[Terms]:
    """Drop the least missed of the independent terms `kept`, again and again.

    Returns the allowed choices of the last step, best first. Propagation can miss that the rest
    hold no allowed subset. The answer is then the allowed subset whose terms lasted longest.
    """
    constraints = search.constraints
    allowed = search.allowed
    start = kept
    forced = allowed.mask(search.forced)
    lasted = np.zeros(len(constraints.terms))
    choices = [kept]
    factored = 2 * len(kept)
    left_out = constraints.dropped(kept)
    while len(kept) > search.size and not search.stopped:
        # It is factored afresh at half the size, and when the basis regains a variable.
        if 2 * len(kept) <= factored or constraints.dropped(kept) != left_out:
            dropper = _dropper(search, kept)
            factored = len(kept)
            left_out = constraints.dropped(kept)
        status = allowed.status(forced, available := allowed.mask(kept))
        lasted += available
        barred = (status == OUT) & available & ~forced
        terms = np.flatnonzero(barred if barred.any() else status == OPEN)
        search.evaluated += len(terms)
        order = terms[np.argsort(dropper(kept, terms)[terms], kind="stable")].tolist()
        fewer = (kept - {t} for t in order)
        possible = (rest for rest in fewer if allowed.status(forced, allowed.mask(rest)).any())
        if (best := next(possible, None)) is None:
            break
        choices = [best, *possible] if len(best) == search.size else []
        kept = best
    found = [terms for terms in choices if len(terms) == search.size]
    found = [terms for terms in found if constraints.allows(constraints.members_of(terms))]
    if found or search.stopped:
        return found
    others = set(range(len(lasted))) - start
    members = constraints.example(search.size, avoiding=others, prices=-lasted)
    return [frozenset(constraints.terms_of(members))] if members else []


def everything(search: TermSearch) -> Terms | None:
    """All terms that may be chosen, if they are independent."""
    problem = search.problem
    constraints = search.constraints
    terms = search.forced.union(constraints.free_terms)
    independent = is_independent(problem.space(search.widths[0]), constraints.members_of(terms))
    return terms if independent else None


def extended(search: TermSearch, terms: Terms) -> Terms:
    """An independent subset, with every further term that leaves it independent."""
    space = search.problem.space(search.widths[0])
    for t in search.constraints.free_terms:
        longer = search.constraints.members_of(terms | {t})
        if t in terms or len(longer) > search.problem.rank or search.stopped:
            continue
        if is_independent(space, longer):
            terms |= {t}
    return terms


def _dropper(search: TermSearch, start: Terms) -> Dropper:
    """Its losses are those of the size's common width, and may be off by a constant."""
    problem = search.problem
    members_of = search.constraints.members_of
    stop = search.shared.stop
    space = problem.space(problem.common_width(search.size))
    members = members_of(start)
    if space.data is not None:
        scorer = DefinitionScorer(search.shared, space, search.variables)

        def refitted(kept: Terms, terms: np.ndarray) -> np.ndarray:
            losses = np.full(len(search.variables), np.inf)
            for t in terms.tolist():
                losses[t] = np.inf if stop[0] else scorer.loss(members_of(kept - {t}))
            return losses

        return refitted
    if space.ridge:
        return _dropper_with_ridge(search, dual_space(space, members)[0], start)
    objective, outside, variables = objectives.for_dropping(space, members, problem.free, stop)
    row_of = {j: row for row, j in enumerate(variables.tolist())}
    basis = set(members)
    rows = [[row_of[j] for j in term if j in basis] for term in search.variables]
    kernel = KernelScorer(objective, rows, len(variables), stop)

    def updated(kept: Terms, terms: np.ndarray) -> np.ndarray:
        gone = [*outside, *(row for t in start - kept for row in rows[t])]
        losses = kernel(gone, terms)
        overlaps = search.constraints.overlaps
        if overlaps and (sharing := [t for t in terms.tolist() if overlaps.shared(t, kept)]):
            # Other terms make up for part of these, so they are fitted. One term that is both
            # fitted and updated gives the constant between the two.
            others = set(members_of(kept)).difference(search.variables[sharing[0]])
            offset = losses[sharing[0]] - criteria.loss(space, others)
            for t in sharing:
                losses[t] = offset + criteria.loss(space, members_of(kept - {t}))
        return losses

    return updated


def _dropper_with_ridge(search: TermSearch, duals: Space, start: Terms) -> Dropper:
    row_of = {j: row for row, j in enumerate(search.constraints.members_of(start))}
    rows = [[row_of[j] for j in term if j in row_of] for term in search.variables]
    gains = Gains(duals, rows)
    return lambda kept, _: gains.of_groups([row for t in start - kept for row in rows[t]])[1]


PATIENCE = 30
"""After this many moves in a row that led to nothing better, swap starts again at random."""

ONE_MORE = 0.5
"""A move takes out one term, and then another with this chance, and so on."""

COOLINGS = 4
COOLING_SHARE = 0.8  # of a cooling's effort; the rest is for the descent after it
POPULATION = 12

CHEAP_BACKWARD = 200
"""Up to this many independent columns, swap starts from backward's subset as well as forward's."""


def forward(shared: HeuristicState, size: int) -> None:
    search = TermSearch(shared, size)
    _first(search)
    search.report()


def backward(shared: HeuristicState, size: int) -> None:
    """From all terms or, if they are dependent, from forward's and as many more as fit."""
    search = TermSearch(shared, size)
    start = everything(search)
    if start is None and (first := _first(search)):
        start = extended(search, first[1])
    choices = eliminate(search, start) if start else []
    scored = map(search.score, choices)
    candidates = [(list(search.constraints.members_of(terms)), loss) for loss, terms in scored]
    shared.add(size, candidates, search.evaluated)


def randomised(shared: HeuristicState, method: str, size: int, effort: int) -> None:
    """`effort` counts steps. If they suffice to score every subset, that is done instead."""
    search = TermSearch(shared, size, effort)
    free = search.constraints.free_terms
    if math.comb(len(free), search.movable - 1) <= effort:
        for others in combinations(free, search.movable - 1):
            if not search.stopped:
                search.additions(search.forced.union(others))
    elif first := _first(search):
        METHODS[method](search, np.random.default_rng([size, shared.seed]), search.descend(first))
        _score_neighbours(search)
    search.report()


def swap(search: TermSearch, rng: np.random.Generator, current: Scored) -> None:
    """Iterated local search: change some terms, descend, and keep the result if it is better."""
    if search.problem.rank <= CHEAP_BACKWARD and (start := everything(search)):
        for terms in eliminate(search, start)[:1]:
            current = min(current, search.descend(search.score(terms)), key=_loss)
    failures = 0
    while not search.spent:
        if failures == PATIENCE:
            current = search.descend(_random_start(search, rng) or current)
            failures = 0
        trial = search.descend(_moved(search, rng, current[1], _random_first(rng, 1)) or current)
        current, failures = (trial, 0) if trial[0] < current[0] else (current, failures + 1)


def anneal(search: TermSearch, rng: np.random.Generator, current: Scored) -> None:
    """Draw the replacements with odds exp(-loss / temperature), while cooling.

    Adding Gumbel's noise to the losses and taking the least makes that draw. A move that changes
    several terms is not drawn from all such moves, so it must also pass Metropolis's test.
    """

    def drawn(losses: np.ndarray, added: int) -> np.ndarray:
        return losses - temperature * rng.gumbel(size=len(losses))

    barrier = _typical_barrier(search, current)
    for left in range(COOLINGS, 0, -1):
        begin = search.effort
        length = COOLING_SHARE * search.effort / left
        while not search.spent and (cooled := (begin - search.effort) / length) < 1:
            temperature = barrier * HOT * (COLD / HOT) ** cooled
            ranking = drawn if rng.random() < 0.5 else _random_first(rng, 1)
            loss, terms = _moved(search, rng, current[1], ranking) or current
            single = ranking is drawn and len(terms - current[1]) == 1
            if single or loss < current[0] + temperature * rng.exponential():
                current = loss, terms
        current = search.descend(current)
        if not search.spent:
            current = search.descend(_random_start(search, rng) or current)


def genetic(search: TermSearch, rng: np.random.Generator, first: Scored) -> None:
    """A child keeps what its parents share, but for mutations, and prefers what either has."""

    def inherited(losses: np.ndarray, added: int) -> np.ndarray:
        strange = ~search.allowed.mask(mother ^ father) | (rng.random(len(losses)) < MUTATION)
        return np.where(losses < np.inf, strange + rng.random(len(losses)), np.inf)

    losses = {first[1]: first[0]}
    founders = POPULATION - 1
    while not search.spent:
        population = sorted(losses, key=losses.__getitem__)[:POPULATION]
        if founders or len(population) == 1:
            child = _random_start(search, rng)
            founders = max(founders - 1, 0)
        else:  # each parent is the fitter of two
            mother, father = (
                population[i] for i in rng.integers(len(population), size=(2, 2)).min(0)
            )
            common = sorted(mother & father - search.forced)
            mutated = [t for t in common if rng.random() < MUTATION] or common[: mother == father]
            child = search.fill(search.without(mother & father, mutated), inherited)
        loss, terms = search.descend(child or first)
        losses[terms] = loss


METHODS = {"swap": swap, "anneal": anneal, "genetic": genetic}


def _first(search: TermSearch) -> Scored | None:
    """Forward selection's subset or, if that meets only dead ends, any allowed one."""
    if search.size in search.shared.impossible:
        return None
    if (found := search.fill(search.forced)) or search.stopped:
        return found
    entry = starts.any_allowed(search.problem, search.size, lambda: search.stopped)
    if entry is None:
        if not search.stopped:
            search.shared.impossible.add(search.size)
        return None
    found = search.score(frozenset(search.constraints.terms_of(entry[1])))
    search.shared.add(search.size, [(list(entry[1]), found[0])], 1)
    return found


def _random_start(search: TermSearch, rng: np.random.Generator) -> Scored | None:
    return search.fill(search.forced, _random_first(rng, search.size))


def _moved(
    search: TermSearch, rng: np.random.Generator, terms: Terms, ranking: Ranking
) -> Scored | None:
    """Take out some terms at random, and fill up again."""
    removed = rng.permutation(sorted(terms - search.forced))[: rng.geometric(1 - ONE_MORE)]
    return search.fill(search.without(terms, removed.tolist()), ranking)


def _random_first(rng: np.random.Generator, count: int) -> Ranking:
    """The first `count` terms are added at random, and the others greedily."""

    def ranking(losses: np.ndarray, added: int) -> np.ndarray:
        return (
            np.where(losses < np.inf, rng.random(len(losses)), np.inf) if added < count else losses
        )

    return ranking


def _typical_barrier(search: TermSearch, optimum: Scored) -> float:
    """The geometric mean, over the terms, of what the best worse replacement would cost."""
    loss, terms = optimum
    logs = []
    for t in terms - search.forced:
        rises = search.additions(terms - {t}) - loss
        least = rises[rises > SAME_LOSS * abs(loss)].min(initial=np.inf)
        logs += [math.log(least)] if least < np.inf else []
    return math.exp(sum(logs) / len(logs)) if logs else 0.01 * abs(loss)


def _score_neighbours(search: TermSearch) -> None:
    """Runners-up lie next to one another, so score the exchanges of the first few."""
    for _, terms in search.best(min(search.shared.top, 32)):
        for t in terms - search.forced:
            if not search.stopped:
                search.additions(terms - {t})


def _loss(scored: Scored) -> float:
    return scored[0]
