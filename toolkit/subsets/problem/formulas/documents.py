"""A formula's design in a saved file."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from toolkit.inputs import choice, flag, number, whole
from toolkit.inputs.messages import shown
from toolkit.saving import plain_name
from toolkit.subsets.problem.formulas import expressions, frames, spans
from toolkit.subsets.problem.formulas.design import Design
from toolkit.subsets.problem.formulas.factors import Factor
from toolkit.subsets.problem.formulas.spans import Coverage, Pick, Product, Term


def design_body(design: Design) -> dict[str, Any]:
    return {
        "formula": design.formula,
        "terms": [term._asdict() for term in design.terms],
        "factors": [{"name": name} | factor._asdict() for name, factor in design.factors.items()],
        "source": [plain_name(name) for name in design.source],
        "kinds": list(design.kinds.items()),
        "state": _state_body(design.state),
        "offsets": design.offsets,
        "older": design.older,
        "coverage": [_coverage_body(name, found) for name, found in design.coverage.items()],
    }


def read_design(
    saved: dict[str, Any], trusted: bool, means: Mapping[Hashable, float] | None = None
) -> Design:
    """Nothing is evaluated here, and nothing is let through that `predict` should not evaluate.

    An older file has no coverage. There an unseen level takes the `means` of the design's columns.
    """
    source = tuple(map(plain_name, saved["source"]))
    kinds = {_text(name): choice(kind, "kind", frames.KINDS) for name, kind in saved["kinds"]}
    factors = {}
    for item in saved["factors"]:
        name = _text(item["name"])
        factor = Factor(
            flag(item["code"], "code"),
            tuple(map(_text, item["reads"])),
            None if item["levels"] is None else tuple(map(plain_name, item["levels"])),
            flag(item.get("by_row", True), "by_row"),
        )
        if factor.code and not trusted and not expressions.is_plain(name, factor.reads):
            raise ValueError(
                f"its formula holds the expression {shown(name)}, which is Python code that "
                "predict would run. If you trust whoever made the file, pass trusted=True."
            )
        factors[name] = factor
    terms = tuple(
        Term(
            _text(term["name"]),
            tuple(map(_text, term["factors"])),
            tuple(
                Product(tuple(names), tuple(map(bool, reduced)), number(scale, "scale"))
                for names, reduced, scale in term["products"]
            ),
            tuple(map(_text, term["columns"])),
            None if term.get("picks") is None else _picks(term["picks"]),
        )
        for term in saved["terms"]
    )
    offsets = tuple(map(_text, saved.get("offsets", ())))
    state = _state(saved["state"])
    older = flag(saved.get("older", "coverage" not in saved), "older")
    text = _text(saved["formula"])
    design = Design(text, terms, factors, source, kinds, state, offsets, older=older)
    within = (set(p.factors) <= set(term.factors) for term in terms for p in term.products)
    read = {*design.reads(terms), *(column for name in offsets for column in factors[name].reads)}
    if not (all(within) and read <= kinds.keys() <= set(map(str, source))):
        raise ValueError("its formula does not fit its columns.")
    found = {item["term"]: item for item in saved.get("coverage", ())}
    for term in terms:
        below = 1 + sum(len(lower.columns) for lower in design.lower_order(term))
        if term.name in found:
            design.coverage[term.name] = _coverage(found[term.name], below, len(term.columns))
        elif older and means is not None:
            average = np.zeros((below, len(term.columns)))
            average[0] = [means[column] for column in term.columns]
            design.coverage[term.name] = spans.without_aliases(average)
    return design


def _coverage_body(term: str, coverage: Coverage) -> dict[str, Any]:
    return {
        "term": term,
        "average": coverage.average.tolist(),
        "aliases": coverage.aliases,
        "relations": coverage.relations.T.tolist(),
        "slacks": coverage.slacks.tolist(),
    }


def _coverage(saved: dict[str, Any], below: int, own: int) -> Coverage:
    """`below` counts the intercept and the columns of the contained terms, and `own` the term's."""
    aliases = _picks(saved["aliases"])
    return Coverage(
        np.array(saved["average"], float).reshape(below, own),
        aliases,
        np.array(saved["relations"], float).reshape(len(aliases), below + own).T,
        np.array(saved["slacks"], float).reshape(len(aliases)),
    )


def _picks(saved: Any) -> tuple[Pick, ...]:
    return tuple(tuple(whole(j, "A column of a term", 0) for j in pick) for pick in saved)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"its formula has {shown(value)} in place of a name.")
    return value


def _state_body(value: Any) -> Any:
    """What a transform has learned. JSON would turn its integer keys into text."""
    if isinstance(value, dict):
        return {"items": [[plain_name(key), _state_body(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_state_body(item) for item in value]
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value
    raise ValueError(f"The formula has a transform whose state cannot be saved: {shown(value)}.")


def _state(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_state(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    if "array" in saved:
        return np.array(saved["array"], float)
    return {plain_name(key): _state(item) for key, item in saved["items"]}
