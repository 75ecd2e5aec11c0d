"""From the state of a search to a record, and back again to resume it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields

from toolkit.kernels.space import is_quadratic
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results.record import EXACT, Place, Question, Record, Standing
from toolkit.subsets.results.training import training_of


def question_of(
    problem: Problem, method: str, sizes: Sequence[int], top: int, infeasible: Iterable[int] = ()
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
    )


def record_of(
    question: Question, state: SearchState, seconds: float, stopped: str | None
) -> Record:
    problem, left = state.problem, state.open_nodes()
    standings = tuple(
        _standing(state, size, question.method in EXACT and not any(n.holds(size) for n in left))
        for size in state.sizes
    )
    swept = question.method == "enumerate" and is_quadratic(problem.space(state.sizes[0]).form)
    operations = state.operations if swept else None
    kept = (members for entries in state.best.values() for _, members in entries)
    training = training_of(problem, kept, brief=stopped == "checkpoint")
    return Record(
        question, standings, tuple(left), state.nodes, operations, seconds, stopped, training
    )


def restore(state: SearchState, question: Question, earlier: Record) -> None:
    """Fill an empty state from an earlier search, which must have asked the same question."""
    if earlier.question.method not in EXACT:
        raise ValueError(
            f"resume holds a {earlier.question.method} search, and only an exact one leaves work "
            "open. Leave out resume=."
        )
    if cause := difference(earlier.question, question):
        raise ValueError(
            f"resume does not match this call: it was made {cause}. Repeat the earlier call, or "
            "leave out resume= to start again."
        )
    problem = state.problem
    for size, standing in zip(question.sizes, earlier.standings, strict=True):
        for best in standing.places[:1]:
            space = problem.space(len(best.members))
            again = criteria.loss(space, best.members)
            if not math.isclose(again**space.power, best.loss**space.power, abs_tol=1e-5):
                raise ValueError(f"resume is damaged: its best subset of {size} has another value.")
        state.enter((place.loss, place.members) for place in standing.places)
        state.floors[size] = standing.floor
    state.nodes, state.operations = earlier.nodes, earlier.operations or 0
    for node in sorted(earlier.open, key=lambda node: (node.high, -len(node.included))):
        widths = range(node.low, node.high + 1) if node.terms else state.wanted(node.low, node.high)
        if len({id(problem.space(width)) for width in widths}) != 1:
            raise ValueError("resume is damaged: its open work does not fit its sizes.")
        state.add(nodes.stack_of(node))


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
    problem, places, value = state.problem, [], math.inf
    for loss, members in state.best.get(size, ()):
        value = min(value, problem.value(loss, len(members)))  # a tie never shows as a rise
        places.append(Place(members, loss, value))
    width = problem.common_width(size)
    if proven and places:
        floor = problem.restate(places[0].loss, len(places[0].members), width)
        return Standing(tuple(places), floor, places[0].value, True)
    floor = state.floors.get(size, 0.0)
    bound = max([problem.value(floor, width), *(place.value for place in places[:1])])
    return Standing(tuple(places), floor, bound, proven)
