"""A search or a single subset in a saved file.

Reading checks every field, since the open nodes and the kept subsets go on to kernels. Each format
adds fields to the one before and changes none, so one reader takes them all.
"""

import math
from dataclasses import asdict, fields
from typing import Any

from toolkit.inputs import choice, flag, limits, number, whole
from toolkit.saving import check_version, plain_name
from toolkit.subsets.problem.constraints import Constraints, Quota, Term
from toolkit.subsets.problem.criteria import CRITERIA
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.problem.overlaps import Dependency
from toolkit.subsets.results.model import Model
from toolkit.subsets.results.record import (
    EXACT,
    METHODS,
    SCORES,
    VERSION,
    Choice,
    CrossValidation,
    Place,
    Question,
    Record,
    Standing,
    Unfinished,
)
from toolkit.subsets.results.regression import Regression
from toolkit.subsets.results.training import Holdout, Training
from toolkit.subsets.results.training_documents import read_training, real, training_body

SUBSET_VERSION = 2


def search_body(record: Record) -> dict[str, Any]:
    training = record.training
    standings = [
        vars(standing)
        | {"places": [place_body(place, record.question, training) for place in standing.places]}
        for standing in record.standings
    ]
    kept = [place.members for standing in record.standings for place in standing.places]
    return vars(record) | {
        "question": question_body(record.question),
        "standings": standings,
        "open": [node._asdict() for node in record.open],
        "training": training and training_body(training, _columns(record.question, kept)),
    }


def choice_body(chosen: Choice) -> dict[str, Any]:
    question, training, place = chosen[:3]
    search = chosen.search
    return chosen._asdict() | {
        "question": question_body(question),
        "training": training and training_body(training, _columns(question, [place.members])),
        "place": place_body(place, question, training),
        "search": search and search._asdict() | {"open": [node._asdict() for node in search.open]},
        "cv": chosen.cv and chosen.cv._asdict(),
    }


def read_search(version: int, body: dict[str, Any], trusted: bool) -> Record:
    check_version("search", version, VERSION)
    question = read_question(body["question"])
    if not len(body["standings"]) == len(question.sizes) > 0:
        raise ValueError("it needs sizes, and one standing for each size.")
    pairs = zip(body["standings"], question.sizes, strict=True)
    standings = tuple(_standing(saved, size, question) for saved, size in pairs)
    if not any(standing.places for standing in standings):
        raise ValueError("it keeps no subset.")
    nodes = tuple(_node(saved, question) for saved in body["open"])
    for standing, size in zip(standings, question.sizes, strict=True):
        is_open = any(node.holds(size) for node in nodes)
        if standing.proven != (question.method in EXACT and not is_open):
            raise ValueError(f"its open work contradicts what it claims of size {size}.")
    stops = ("time limit", "interrupt", "checkpoint")
    return Record(
        question,
        standings,
        nodes,
        whole(body["nodes"], "nodes", 0),
        None if body["operations"] is None else whole(body["operations"], "operations", 0),
        number(body["seconds"], "seconds", 0, 1e15),
        None if body["stopped"] is None else choice(body["stopped"], "stopped", stops),
        None if version == 1 else read_training(body["training"], question, trusted),
    )


def read_choice(version: int, body: dict[str, Any], trusted: bool) -> Choice:
    check_version("subset", version, SUBSET_VERSION)
    question = read_question(body["question"])
    training = read_training(body["training"], question, trusted)
    place = read_place(body["place"], question, training.holdout if training else None)
    return Choice(
        question,
        training,
        place,
        number(body["bound"], "bound", place.value),
        flag(body["proven"], "proven"),
        None if body["gap"] is None else number(body["gap"], "gap", 0),
        body.get("search") and _unfinished(body["search"], question, body["proven"]),
        body.get("cv") and _cross_validation(body["cv"]),
    )


def _cross_validation(saved: dict[str, Any]) -> CrossValidation:
    sizes = _numbers(saved["sizes"], "sizes", 0, limits.MAX_COLUMNS)
    ridges = tuple(number(ridge, "ridges", 0) for ridge in saved["ridges"])
    errors = tuple(tuple(real(error, "errors") for error in row) for row in saved["errors"])
    if list(map(len, errors)) != [len(ridges)] * len(sizes):
        raise ValueError("it needs a held-out error for each size and ridge.")
    return CrossValidation(sizes, ridges, errors)


def _unfinished(saved: dict[str, Any], question: Question, proven: bool) -> Unfinished:
    nodes = tuple(_node(node, question) for node in saved["open"])
    if question.by is None or (proven and nodes):
        raise ValueError("its open work contradicts what it claims.")
    seconds = number(saved["seconds"], "seconds", 0, 1e15)
    return Unfinished(nodes, whole(saved["nodes"], "nodes", 0), seconds)


def _columns(question: Question, subsets: list[tuple[int, ...]]) -> list[int]:
    return [question.variables[j] for j in sorted(set[int]().union(*subsets))]


def question_body(question: Question) -> dict[str, Any]:
    body = {field.name: getattr(question, field.name) for field in fields(Question)}
    body["columns"] = [plain_name(name) for name in question.columns]
    if (constraints := question.constraints) is not None:
        names = [plain_name(term.name) for term in constraints.terms]
        dependencies = [[list(d.variables), list(d.weights)] for d in constraints.dependencies]
        body["constraints"] = constraints.plain() | {"names": names, "dependencies": dependencies}
    return body


def place_body(place: Place, question: Question, training: Training | None) -> dict[str, Any]:
    members, loss, value, _ = place
    fit = Model(question, training, place).regression
    return {"members": members, "loss": loss, "value": value, "regression": fit and asdict(fit)}


def _numbers(saved: Any, name: str, low: int, high: int, ordered: bool = True) -> tuple[int, ...]:
    if not isinstance(saved, list):
        raise ValueError(f"its {name} must be a list.")
    found = [whole(item, f"each of its {name}", low, high) for item in saved]
    if len(set(found)) < len(found) or (ordered and found != sorted(found)):
        raise ValueError(f"its {name} must be distinct{' and in order' if ordered else ''}.")
    return tuple(found)


def read_question(saved: dict[str, Any]) -> Question:
    variables = _numbers(saved["variables"], "variables", 0, limits.MAX_COLUMNS)
    p, components = len(variables), saved["components"]
    constraints, family = saved.get("constraints"), saved.get("family")
    by = saved.get("by")
    if by is not None:
        by = choice(by, "by", (*SCORES, "cv")) if isinstance(by, str) else number(by, "by", 0)
    question = Question(
        choice(saved["criterion"], "criterion", CRITERIA),
        choice(saved["method"], "method", METHODS),
        _numbers(saved["sizes"], "sizes", int(by is None), p),
        whole(saved["top"], "top", 1, limits.MAX_TOP),
        flag(saved["scale"], "scale"),
        None if components is None else _numbers(components, "components", 0, p - 1),
        whole(saved["effect_rank"], "effect_rank", 0),
        _numbers(saved["include"], "included variables", 0, p - 1),
        _numbers(saved["free"], "free variables", 0, p - 1),
        variables,
        tuple(plain_name(name) for name in saved["columns"]),
        saved["fingerprint"],
        None if constraints is None else _constraints(constraints, p),
        flag(saved.get("intercept", True), "intercept"),
        None if family is None else choice(family, "family", ("binomial", "poisson")),
        _numbers(saved.get("infeasible", []), "infeasible sizes", 1, 2**62),
        number(saved.get("ridge", 0.0), "ridge", 0, 1e300),
        by=by,
    )
    if len(question.columns) != p or type(question.fingerprint) is not str:
        raise ValueError("it needs a fingerprint, and a name for each variable.")
    return question


def _constraints(saved: dict[str, Any], p: int) -> Constraints:
    terms = tuple(
        Term(
            plain_name(name),
            _numbers(variables, "terms' variables", 0, p - 1),
            number(cost, "cost", 0, 1e306),
            _numbers(redundant, "terms' variables", 0, p - 1),
        )
        for name, (variables, redundant, cost) in zip(saved["names"], saved["terms"], strict=True)
    )
    held = sorted(j for term in terms for j in term.variables + term.redundant)
    if held != list(range(p)) or not all(term.variables for term in terms):
        raise ValueError("its terms must hold each variable once.")

    def term(item: Any) -> int:
        return whole(item, "each term of its constraints", 0, len(terms) - 1)

    def end(item: Any) -> int:
        return whole(item, "each end of a quota", 0, 2 * limits.MAX_COLUMNS)

    return Constraints(
        terms,
        tuple(map(term, saved["included"])),
        tuple(map(term, saved["excluded"])),
        tuple((term(a), term(b)) for a, b in saved["requires"]),
        tuple(Quota(tuple(map(term, among)), end(a), end(b)) for among, a, b in saved["quotas"]),
        None if saved["budget"] is None else number(saved["budget"], "budget", 0),
        flag(saved["priced"], "priced"),
        tuple(_dependency(among, weights, p) for among, weights in saved.get("dependencies", [])),
    )


def _dependency(variables: Any, weights: Any, p: int) -> Dependency:
    found = _numbers(variables, "dependent variables", 0, p - 1, ordered=False)
    if not len(found) == len(weights) > 1:
        raise ValueError("a dependency needs a weight for each of two or more variables.")
    return Dependency(found, tuple(number(weight, "weights", -2, 2) for weight in weights))


def _variables(saved: Any, name: str, question: Question, ordered: bool) -> tuple[int, ...]:
    found = _numbers(saved, name, 0, len(question.variables) - 1, ordered)
    # An included term may lose a variable to a narrower term that it overlaps.
    overlaps = question.constraints and question.constraints.overlaps
    needed = set(question.include).difference(overlaps.spares if overlaps else ())
    if not needed <= set(found) <= question.allowed:
        raise ValueError(f"its {name} do not respect its include and exclude.")
    return found


def _standing(saved: dict[str, Any], size: int, question: Question) -> Standing:
    places, constraints = (
        tuple(read_place(p, question) for p in saved["places"]),
        question.constraints,
    )
    if not len({place.members for place in places}) == len(places) <= question.top:
        raise ValueError(f"it must keep up to {question.top} different subsets of size {size}.")
    size_of = len if constraints is None else constraints.size
    if any(size_of(place.members) != size for place in places):
        raise ValueError(f"a subset of size {size} has another number of members.")
    bound = number(saved["bound"], "bound", places[0].value if places else -math.inf)
    return Standing(places, number(saved["floor"], "floor"), bound, flag(saved["proven"], "proven"))


def read_place(saved: dict[str, Any], question: Question, holdout: Holdout | None = None) -> Place:
    members, fit = _variables(saved["members"], "members", question, True), saved["regression"]
    constraints = question.constraints
    if constraints is not None and members and not constraints.allows(members):
        raise ValueError("one of its subsets does not obey its constraints.")
    loss, value = number(saved["loss"], "loss", 0, 1e9), number(saved["value"], "value", -1e300)
    if fit is None and question.family is None:
        return Place(members, loss, value)
    slopes, errors = tuple(number(x, "slopes") for x in fit["slopes"]), fit.get("std_errors")
    if errors is not None or question.family:
        errors = tuple(real(error, "std_errors") for error in errors)
    fitted = set(members).difference(holdout.aliased if holdout else ())
    if len(slopes) != len(fitted) or (errors and len(errors) != len(slopes) + question.intercept):
        raise ValueError("a subset has another number of members than of slopes.")
    measures = [real(fit[field.name], field.name) for field in fields(Regression)[1:6]]
    intercept, adjusted_r2, cp, aic, bic = measures
    separating = _numbers(fit.get("separating", []), "variables", 0, len(question.variables) - 1)
    if (root := fit.get("root")) is not None:
        root = tuple(tuple(real(entry, "root") for entry in row) for row in root)
        if len(root) != len(slopes) + question.intercept or len(set(map(len, root))) > 1:
            raise ValueError("a subset needs a row of its covariances' root for each coefficient.")
    regression = Regression(slopes, intercept, adjusted_r2, cp, aic, bic, errors, separating, root)
    return Place(members, loss, value, regression)


def _node(saved: dict[str, Any], question: Question) -> Node:
    included = _variables(saved["included"], "included variables", question, False)
    every = _variables([*included, *saved["free"]], "open variables", question, False)
    grouped = question.constraints is not None and question.constraints.grouped
    by_size = question.by in (
        None,
        "cv",
    )  # a model's nodes may hold any number of terms, and 0 variables
    largest = question.sizes[-1] if by_size else len(question.variables)
    terms = whole(saved.get("terms", 0), "terms", int(grouped and by_size), largest * grouped)
    low = whole(saved["low"], "low", max(len(included), int(by_size)), len(every))
    widest = len(every) if grouped else min(len(every), largest)
    high = whole(saved["high"], "high", low, widest)
    if question.method not in EXACT:
        raise ValueError("only an exact search has open work.")
    return Node(included, every[len(included) :], low, high, terms)
