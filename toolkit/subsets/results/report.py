"""From the state of a search to a record, and back again to resume it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields

import numpy as np

from toolkit.kernels.space import TIE, is_quadratic
from toolkit.subsets.exact.goals import EXACT_FIT, Penalised
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results.record import (
    EXACT,
    Choice,
    Place,
    Question,
    Record,
    Standing,
    Unfinished,
)
from toolkit.subsets.results.training import training_of

WIDEST_TIE = 0.5  # in units of -2 ln L: a model is not called proven if a tie could hide more


def question_of(
    problem: Problem,
    method: str,
    sizes: Sequence[int],
    top: int,
    infeasible: Iterable[int] = (),
    by: str | float | None = None,
) -> Question:
    sample = problem.sample
    return Question(
        problem.criterion,
        method,
        tuple(sizes),
        top,
        problem.scale,
        problem.components,
        problem.effect_rank,
        problem.include,
        problem.free,
        tuple(sample.kept.tolist()),
        sample.names,
        sample.fingerprint(),
        _constraints_to_keep(problem),
        sample.intercept,
        sample.family,
        tuple(infeasible),
        sample.ridge,
        by=by,
    )


def record_of(
    question: Question, state: SearchState, seconds: float, stopped: str | None
) -> Record:
    problem = state.problem
    goal = state.goal
    left = state.open_nodes()
    unproven = state.open_sizes() if question.method in EXACT else goal.sizes
    standings = tuple(_standing(state, size, size not in unproven) for size in goal.sizes)
    swept = question.method == "enumerate" and is_quadratic(problem.space(goal.sizes[0]).form)
    operations = state.operations if swept else None
    kept = (members for entries in goal.best.values() for _, members in entries)
    training = training_of(problem, kept, brief=stopped == "checkpoint")
    return Record(
        question, standings, tuple(left), state.nodes, operations, seconds, stopped, training
    )


def choice_of(question: Question, state: SearchState, seconds: float, rank: int = 0) -> Choice:
    """The model of that rank in a penalised search. Its bound is on the best model's value."""
    problem = state.problem
    goal = state.goal
    assert isinstance(goal, Penalised)
    loss, members = goal.leaders[rank]
    width = len(members)
    floors = state.open_floors()
    own = goal.score(loss, width)
    rivals = [floor for other, floor in floors.items() if goal.score(floor, other) <= own]
    if loss <= EXACT_FIT:  # the search has rounded it up
        loss = float(criteria.losses(problem.space(1), np.array([members]))[0])
    value = problem.value(loss, width) if width else 0.0
    gap = goal.gap(floors)
    # A tie spans this much of the deviance, which shows only where counts are huge.
    tie = 2 * goal.unit * math.sqrt(loss) * TIE if problem.sample.family else 0.0
    blurred = tie > WIDEST_TIE
    return Choice(
        question,
        training_of(problem, [members], brief=False),
        Place(members, loss, value),
        max([value, *(problem.value(floor, width) for floor in rivals)]),
        not (floors or blurred),
        gap + blurred * tie,
        Unfinished(tuple(state.open_nodes()), state.nodes, seconds),
    )


def record_from(chosen: Choice) -> Record:
    """The search for one model, in the form that `restore` takes."""
    if chosen.search is None:
        raise ValueError(
            "That subset holds no search that best_model could resume: it came from another "
            "function, or from a file of format 1. Leave out resume= to start again."
        )
    standing = Standing((chosen.place,), 0.0, chosen.bound, chosen.proven)
    left, visited, seconds = chosen.search
    return Record(chosen.question, (standing,), left, visited, None, seconds, None)


def restore(state: SearchState, question: Question, earlier: Record) -> None:
    """Fill an empty state from an earlier search, which must have asked the same question."""
    if earlier.question.method not in EXACT:
        raise ValueError(
            f"resume holds a {earlier.question.method} search, and only an exact one leaves work "
            "open. Leave out resume=."
        )
    design = state.problem.sample.design
    if design is not None and design.supersedes(
        earlier.training.design if earlier.training else None
    ):
        state.plant()  # its nodes count in other columns, so all is open again
        return
    if cause := difference(earlier.question, question):
        raise ValueError(
            f"resume does not match this call: it was made {cause}. Repeat the earlier call, or "
            "leave out resume= to start again."
        )
    problem = state.problem
    for standing in earlier.standings:
        for best in standing.places[:1]:
            space = problem.space(max(len(best.members), 1))
            again = criteria.losses(space, np.array([best.members], np.intp))[0]
            if not math.isclose(again**space.power, best.loss**space.power, abs_tol=1e-5):
                raise ValueError("resume is damaged: one of its best subsets has another value.")
        state.goal.enter((place.loss, place.members) for place in standing.places)
    if _overlaps(question) and not _overlaps(earlier.question):
        state.plant()  # format 2 barred the models whose terms overlap, so all are open again
        return
    if question.by in (None, "cv"):
        pairs = zip(question.sizes, earlier.standings, strict=True)
        state.floors = {size: standing.floor for size, standing in pairs}
    state.nodes = earlier.nodes
    state.operations = earlier.operations or 0
    for node in sorted(earlier.open, key=lambda node: (node.high, -len(node.included))):
        widths = range(node.low, node.high + 1) if node.terms else state.sizes_of(node)
        too_wide = question.by is not None and node.high > problem.rank
        if too_wide or len({id(problem.space(width)) for width in widths}) != 1:
            raise ValueError("resume is damaged: its open work does not fit its sizes.")
        state.add(nodes.stack_of(node))


def _overlaps(question: Question) -> bool:
    return bool(question.constraints and question.constraints.dependencies)


def difference(then: Question, now: Question) -> str | None:
    """How an earlier question differs, to follow "it was made"; None if only names do."""
    if (then.fingerprint, then.variables) != (now.fingerprint, now.variables):
        return "from other data, or another matrix or target, formula or sample_weight"
    if (then.include, then.free) != (now.include, now.free):
        return "with another include or exclude"
    if (then.constraints and then.constraints.plain()) != (
        now.constraints and now.constraints.plain()
    ):
        return "with other groups, requires, quotas, costs or budget"
    for name in (field.name for field in fields(Question)):
        before, after = getattr(then, name), getattr(now, name)
        if before != after and name not in ("columns", "constraints", "infeasible"):
            return f"with {name}={before!r}, not {after!r}"
    return None


def _constraints_to_keep(problem: Problem) -> Constraints | None:
    constraints, names = problem.constraints, problem.sample.names
    if constraints.active or constraints.priced:
        return constraints
    # A group of one variable changes nothing but the name of its term.
    return None if tuple(term.name for term in constraints.terms) == names else constraints


def _standing(state: SearchState, size: int, proven: bool) -> Standing:
    problem = state.problem
    places = []
    value = math.inf
    for loss, members in state.goal.best.get(size, ()):
        value = min(value, problem.value(loss, len(members)))  # a tie never shows as a rise
        places.append(Place(members, loss, value))
    width = problem.common_width(size)
    if proven and places:
        floor = problem.restate(places[0].loss, len(places[0].members), width)
        return Standing(tuple(places), floor, places[0].value, True)
    floor = state.floors.get(size, 0.0)
    bound = max([problem.value(floor, width), *(place.value for place in places[:1])])
    return Standing(tuple(places), floor, bound, proven)
