"""A `ShortForm` as the body of a saved file, and back."""

from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.saving import check_version, plain_name
from toolkit.scales import keys
from toolkit.scales.result import HeldOut, Shortened, ShortForm

KIND = "short form"
VERSION = 1


def to_body(form: ShortForm) -> dict[str, Any]:
    """Everything that the result holds. Items are positions among `columns`."""
    return {
        "columns": list(map(plain_name, form._columns)),
        "named": form._named,
        "n_rows": form.n_rows,
        "scales": [_scale_body(part) for part in form._parts.values()],
    }


def from_body(version: int, body: dict[str, Any]) -> ShortForm:
    """The checked result."""
    check_version(KIND, version, VERSION)
    columns = tuple(map(plain_name, body["columns"]))
    parts = [_read_scale(saved, len(columns)) for saved in body["scales"]]
    by_name = {part.scale.name: part for part in parts}
    places = [j for part in parts for j in part.scale.places]
    if not parts or len(by_name) < len(parts) or len(set(places)) < len(places):
        raise ValueError("it must have some scales, which share neither a name nor an item.")
    named = inputs.flag(body["named"], "named")
    return ShortForm(by_name, columns, named, inputs.whole(body["n_rows"], "n_rows", 1))


def _scale_body(part: Shortened) -> dict[str, Any]:
    scale = part.scale
    return {
        "name": plain_name(scale.name),
        "items": scale.places,
        "reversed": scale.places[scale.reversed],
        "include": scale.places[scale.included],
        "exclude": scale.places[scale.excluded],
        "min_alpha": scale.min_alpha,
        "answer_range": part.answer_range,
        "range_given": scale.answer_range is not None,
        "covariances": part.covariances,
        "forms": [scale.places[form] for form in part.forms],
        "proven": part.proven,
        "held_out": part.held_out and part.held_out._asdict(),
    }


def _read_scale(saved: dict[str, Any], width: int) -> Shortened:
    """The scale goes through the checks of the call that made it."""
    name = plain_name(saved["name"])
    ends = keys.read_range(saved["answer_range"])
    (scale,) = keys.read_scales(
        Table(np.empty((0, width)), tuple(range(width))),
        {name: [f"-{j}" if j in saved["reversed"] else j for j in saved["items"]]},
        len(saved["forms"][0]),
        saved["min_alpha"],
        saved["include"],
        saved["exclude"],
        ends if inputs.flag(saved["range_given"], "range_given") else None,
    )
    forms = np.array([np.isin(scale.places, form) for form in saved["forms"]])
    if (forms.sum(axis=1) != scale.size).any():
        raise ValueError("its forms must each hold the same number of their scale's items.")
    covariances = inputs.read_matrix(saved["covariances"]).values
    if len(covariances) != len(scale.places) or covariances.sum() <= 0:
        raise ValueError("its covariances do not match its items.")
    held_out = saved["held_out"]
    if held_out is not None:
        proven = inputs.flag(held_out["proven"], "proven")
        held_out = HeldOut(float(held_out["r"]), float(held_out["alpha"]), proven)
    proven = inputs.flag(saved["proven"], "proven")
    return Shortened(scale, covariances, forms, proven, held_out, ends)
