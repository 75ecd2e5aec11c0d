"""Forward, backward, swap, anneal and genetic, each as one job for one size."""

import math
from itertools import combinations

import numpy as np

from toolkit.subsets.heuristics import starts
from toolkit.subsets.heuristics.randomised import COLD, HOT, MUTATION, SAME_LOSS
from toolkit.subsets.heuristics.state import HeuristicState
from toolkit.subsets.heuristics.terms import backward
from toolkit.subsets.heuristics.terms.search import Ranking, Scored, Terms, TermSearch

PATIENCE = 30
"""After this many moves in a row that led to nothing better, swap starts again at random."""

ONE_MORE = 0.5
"""A move takes out one term, and then another with this chance, and so on."""

COOLINGS = 4
POPULATION = 12

CHEAP_BACKWARD = 200
"""Up to this many independent columns, swap starts from backward's subset as well as forward's."""


def forward(shared: HeuristicState, size: int) -> None:
    search = TermSearch(shared, size)
    _first(search)
    search.report()


def eliminate(shared: HeuristicState, size: int) -> None:
    """From all terms or, if they are dependent, from forward's and as many more as fit."""
    search = TermSearch(shared, size)
    start = backward.everything(search)
    if start is None and (first := _first(search)):
        start = backward.extended(search, first[1])
    choices = backward.eliminate(search, start) if start else []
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
    if search.problem.rank <= CHEAP_BACKWARD and (start := backward.everything(search)):
        for terms in backward.eliminate(search, start)[:1]:
            current = min(current, search.descend(search.score(terms)), key=_loss)
    failures = 0
    while not search.spent:
        if failures == PATIENCE:
            current, failures = search.descend(_random_start(search, rng) or current), 0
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
        begin, length = search.effort, 0.8 * search.effort / left  # the rest is for the descent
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

    losses, founders = {first[1]: first[0]}, POPULATION - 1
    while not search.spent:
        population = sorted(losses, key=losses.__getitem__)[:POPULATION]
        if founders or len(population) == 1:
            child, founders = _random_start(search, rng), max(founders - 1, 0)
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
    (loss, terms), logs = optimum, []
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
