"""`best_model(by="cv")`: the choice of a size and a ridge, and then the exact search there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import starts
from toolkit.subsets.problem.arguments import read_ridge
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results import report
from toolkit.subsets.results.model import warn_of_separation
from toolkit.subsets.results.record import Choice, Place, Unfinished
from toolkit.subsets.results.subset import Subset
from toolkit.subsets.results.training import training_of
from toolkit.subsets.running.checkpoints import Keeping
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import ExactSearch, TooLarge
from toolkit.subsets.shrinkage.choice import RIDGES, Chooser, Chosen
from toolkit.subsets.shrinkage.splits import read_splits

MOST_RIDGES = 1_000


@dataclass(frozen=True)
class ByFolds:
    """The arguments of `best_model` that belong to by="cv"."""

    ridges: tuple[float, ...] | None  # in rising order; None for the default grid
    folds: Any
    seed: int
    proof_limit: float

    @classmethod
    def of(cls, criterion: str, ridge: Any, folds: Any, seed: Any, proof_limit: Any) -> "ByFolds":
        ridges = None if ridge is None else _read_ridges(ridge, criterion)
        seconds = math.inf if proof_limit is None else inputs.number(proof_limit, "proof_limit", 0)
        return cls(ridges, folds, inputs.whole(seed, "seed", 0), seconds)

    @property
    def least_ridge(self) -> float:
        """The one to pose the problem with, so that a table too wide for 0 is refused at once."""
        return (self.ridges or RIDGES)[0]

    def model(
        self,
        problem: Problem,
        given: Observations,
        sizes: Sequence[int] | None,
        driver: Driver,
        keeping: Keeping,
        resume: Subset | None,
    ) -> Subset:
        """`problem` was posed on `given`. A resumed call goes straight to the final search."""
        assert given.target is not None
        if len(given.target.columns) != 1:
            raise ValueError("A model has one numeric target, but target has several. Choose one.")
        clock = driver.clock
        with clock.listening():
            if resume is None:
                splits = read_splits(self.folds, self.seed, given, problem.sample)
                chosen = Chooser(problem, splits, sizes, self.ridges, driver).choose()
            else:
                chosen = _as_before(resume)
            brief = self.proof_limit < clock.left
            clock.limit = min(clock.limit, clock.elapsed + self.proof_limit)
            problem = problem.with_ridge(chosen.ridge)
            too_large = False
            if chosen.size:
                state = SearchState(BySize(problem, [chosen.size]))
                search = _FinalSearch(driver, state, self.seed, wanted=self.proof_limit > 0)
                model = _best_of(search, chosen, keeping)
                too_large = search.too_large
            else:
                model = _empty_model(problem, chosen)
            warn_of_separation([model._searched()])
        if clock.interrupted or not (brief and chosen.finished):
            _warn_of_stop(model, chosen, clock.interrupted, too_large)
        return replace(model, interrupted=clock.interrupted)


@dataclass
class _FinalSearch(ExactSearch):
    """If it is not wanted or is too large, it keeps its start and only bounds the root."""

    wanted: bool = True
    too_large: bool = False

    def run(self, resumed: bool = False) -> None:
        if self.wanted:
            try:
                return super().run(resumed)
            except TooLarge:
                self.too_large = True
        return self.refresh()


def _read_ridges(ridge: Any, criterion: str) -> tuple[float, ...]:
    several = np.iterable(ridge) and not isinstance(ridge, str)
    listed = islice(ridge, MOST_RIDGES + 1) if several else [ridge]
    found = [read_ridge(one, criterion) for one in listed]
    if not 0 < len(found) <= MOST_RIDGES:
        raise ValueError(
            f"ridge must have from 1 to {MOST_RIDGES:,} values. Leave it out for the default grid, "
            "or give a few, such as [0.01, 0.1, 1]."
        )
    return tuple(sorted(set(found)))


def _as_before(earlier: Subset) -> Chosen:
    found = earlier._choice()
    if found.cv is None:
        raise ValueError(
            "resume does not match this call: it was not made with by='cv'. Repeat the earlier "
            "call, or leave out resume= to start again."
        )
    return Chosen(earlier.size, found.question.ridge, None, found.cv, finished=True)


def _empty_model(problem: Problem, chosen: Chosen) -> Subset:
    question = report.question_of(problem, "exact", [0], 1, by="cv")
    training = training_of(problem, [()], brief=False)
    nothing = Choice(question, training, Place((), 1.0, 0.0), 0.0, True, cv=chosen.cv)
    return Subset.from_choice(nothing._replace(search=Unfinished((), 0, 0.0)))


def _best_of(search: ExactSearch, chosen: Chosen, keeping: Keeping) -> Subset:
    """The exact search at the chosen size, from the subset that the swaps found on all the rows."""
    size = chosen.size
    state = search.state
    problem = state.problem
    question = report.question_of(problem, "exact", [size], 1, by="cv")
    if chosen.terms is not None:
        start = starts.scored(problem, problem.constraints.members_of(chosen.terms))
        state.goal.enter([start] if start else [])

    def result(seconds: float, stopped: str | None) -> Subset:
        record = report.record_of(question, state, seconds, stopped)
        (standing,) = record.standings
        found = Choice(
            question,
            record.training,
            standing.places[0],
            standing.bound,
            standing.proven,
            search=Unfinished(record.open, record.nodes, seconds),
            cv=chosen.cv,
        )
        return Subset.from_choice(found)

    model = keeping.run(search, question, result)
    if model is None and search.clock.interrupted:  # there is nothing to keep
        raise KeyboardInterrupt
    if model is None:
        raise ValueError(
            f"No {size} allowed terms were found that are independent by more than rounding. Give "
            f"only ridges above 0, or ask for sizes below {size}."
        )
    return model


def _warn_of_stop(model: Subset, chosen: Chosen, interrupted: bool, too_large: bool) -> None:
    cause = "was interrupted" if interrupted else "reached its time limit"
    if not chosen.finished:
        inputs.warn(
            f"The cross-validation {cause}: it chose among sizes up to {chosen.cv.sizes[-1]} in "
            "haste, and another model may predict better. Give it more time, or fewer folds."
        )
    elif too_large and not model.proven:
        inputs.warn(
            f"The size and the ridge are chosen, but a proof for size {model.size} would need too "
            "much memory on a table this wide. The subset can predict as it is. To do without "
            "this warning, pass proof_limit=0."
        )
    elif not model.proven:
        inputs.warn(
            f"The search {cause}: the size and the ridge are chosen, but the subset is not proven "
            f"the best of size {model.size} at ridge {model.ridge:g}. It can predict as it is. For "
            "a proof, pass it as resume=, or allow only smaller sizes or larger ridges. To do "
            "without one, pass proof_limit=0."
        )
    elif interrupted:
        inputs.warn("The search was interrupted as it ended. Its result is complete.")
