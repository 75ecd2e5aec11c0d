"""A formula's design in a saved file."""

from typing import Any

import numpy as np

from toolkit.inputs import choice, flag, number
from toolkit.inputs.messages import shown
from toolkit.saving import plain_name
from toolkit.subsets.problem.formulas import expressions
from toolkit.subsets.problem.formulas.design import Design, Factor, Product, Term


def design_body(design: Design) -> dict[str, Any]:
    return {
        "formula": design.formula,
        "terms": [term._asdict() for term in design.terms],
        "factors": [{"name": name} | factor._asdict() for name, factor in design.factors.items()],
        "source": [plain_name(name) for name in design.source],
        "kinds": list(design.kinds.items()),
        "state": _state_body(design.state),
    }


def read_design(saved: dict[str, Any], trusted: bool) -> Design:
    """Nothing is evaluated here, and nothing is let through that `predict` should not evaluate."""
    source = tuple(map(plain_name, saved["source"]))
    kinds = {
        _text(name): choice(kind, "kind", ("number", "boolean", "label"))
        for name, kind in saved["kinds"]
    }
    factors = {}
    for item in saved["factors"]:
        name, levels = _text(item["name"]), item["levels"]
        levels = None if levels is None else tuple(map(plain_name, levels))
        factor = Factor(flag(item["code"], "code"), tuple(map(_text, item["reads"])), levels)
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
        )
        for term in saved["terms"]
    )
    design = Design(_text(saved["formula"]), terms, factors, source, kinds, _state(saved["state"]))
    within = (set(p.factors) <= set(term.factors) for term in terms for p in term.products)
    if not (all(within) and set(design.reads(terms)) <= kinds.keys() <= set(map(str, source))):
        raise ValueError("its formula does not fit its columns.")
    return design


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
