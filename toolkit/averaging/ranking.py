"""The heaviest models of an average, as `Subset`s that say whether their rank is proven."""

import math
from typing import NamedTuple

import numpy as np

from toolkit.averaging.catalogue import Catalogue
from toolkit.subsets.exact.goals import Penalised
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.results.record import Choice, Place, Question
from toolkit.subsets.results.training import Training
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import ExactSearch

SPARE = 8
"""Models kept beyond those wanted, so that rounding seldom decides a tie for the last place."""

LOOSE_SPARE = 500
"""And many more, where the search can charge a model only the least of its width."""

TIED = 1e-9  # scores that differ by no more, for each thousand rows


class Rivals(NamedTuple):
    """Some models, and a score that no other model goes below."""

    models: np.ndarray
    floor: float


class Ranking(NamedTuple):
    """The best first."""

    members: list[tuple[int, ...]]
    losses: np.ndarray
    scores: np.ndarray
    gaps: np.ndarray  # by how much a model that is not listed could be better; 0 if proven


def searched(catalogue: Catalogue, driver: Driver, top: int, seconds: float) -> Rivals:
    """From the penalised search, which may take so many seconds."""
    problem = catalogue.problem
    charges = _least_charges(catalogue)
    alike = not catalogue.prior.by_term.any()
    exact = alike and not (catalogue.constraints.grouped and catalogue.prior.by_size.any())
    least = charges.min()
    kept = top if exact else top + LOOSE_SPARE
    goal = Penalised.of(problem, charges - least, catalogue.goal.terms, kept)
    state = SearchState(goal)
    state.plant()
    clock = driver.clock
    limit = clock.limit
    clock.limit = min(limit, clock.elapsed + seconds)
    try:
        ExactSearch(driver, state).run()
    finally:
        clock.limit = limit
        clock.reserve = 0.0
    bounds = [(loss, width) for width, loss in state.open_floors().items()]
    bounds += [(loss, len(members)) for loss, members in goal.leaders[kept - 1 :]]
    if catalogue.overlapping:  # the search keeps one of the models that have the same span
        bounds += [(loss, len(members)) for loss, members in goal.leaders[:1]]
    floor = min((goal.unit * goal.score(*bound) + least for bound in bounds), default=math.inf)
    models = [catalogue.model_of(members) for _, members in goal.leaders]
    return Rivals(np.array(models, bool).reshape(-1, len(catalogue.forced)), float(floor))


def _least_charges(catalogue: Catalogue) -> np.ndarray:
    """For each width, the least that any model of it is charged."""
    by_width, by_size, by_term = catalogue.charges
    cheapest = np.r_[0, np.sort(by_term[catalogue.free]).cumsum()]
    priors = np.full(len(by_width), np.inf)
    for size, charge in enumerate(cheapest, catalogue.forced.sum()):
        if by_size[size] < np.inf:
            widths = list(catalogue.problem.widths(int(size)))
            priors[widths] = np.minimum(priors[widths], by_size[size] + charge)
    return (by_width + priors)[: catalogue.problem.rank + 1]


def ranked(catalogue: Catalogue, rivals: Rivals, top: int) -> Ranking:
    """Scored afresh, from their definition. Of equals the narrowest is first, then the earliest."""
    models = np.unique(rivals.models, axis=0)
    flags = catalogue.members(models)
    losses = catalogue.losses(flags)
    scores = catalogue.misfits(losses) + catalogue.charged(models, flags)
    members = [tuple(catalogue.variables[row].tolist()) for row in flags]
    tied = TIED * max(catalogue.goal.unit / 1e3, 1)
    order = np.argsort(scores)[: np.count_nonzero(scores < np.inf)]
    grades = np.cumsum(np.diff(scores[order], prepend=-np.inf) > tied)
    keys = [(grade, len(members[i]), members[i], i) for grade, i in zip(grades, order, strict=True)]
    best = [key[-1] for key in sorted(keys)[:top]]
    gaps = scores[best] - rivals.floor
    gaps[gaps <= tied] = 0
    falling = np.maximum.accumulate(scores[best])  # a tie never shows as a rise in probability
    return Ranking([members[i] for i in best], losses[best], falling, gaps)


def choices_of(
    catalogue: Catalogue, ranking: Ranking, question: Question, training: Training
) -> list[Choice]:
    choices = []
    for members, loss, gap in zip(ranking.members, ranking.losses, ranking.gaps, strict=True):
        value = catalogue.problem.value(loss, len(members)) if members else 0.0
        place = Place(members, float(loss), value)
        choices.append(
            Choice(question, training, place, 1.0 if gap else value, not gap, float(gap))
        )
    return choices
