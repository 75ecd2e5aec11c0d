"""The moments and the formula of a result in a saved file."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from toolkit.inputs import choice, flag, limits, number, warn, whole
from toolkit.saving import plain_name
from toolkit.subsets.problem.formulas.documents import design_body, read_design
from toolkit.subsets.problem.moments import CONSTANT, OMITTED, Moments
from toolkit.subsets.problem.offsets import OffsetSource
from toolkit.subsets.results.record import Question
from toolkit.subsets.results.regression import Scoring
from toolkit.subsets.results.training import Holdout, Observed, Training

MAX_VECTOR_BYTES = limits.MAX_FILE_BYTES // 4


def training_body(training: Training, used: Sequence[int]) -> dict[str, Any]:
    """`used` holds the positions of the columns that the saved subsets have."""
    moments = training.moments
    if moments.vectors.nbytes > MAX_VECTOR_BYTES:
        moments = moments.restricted(used if training.scoring else used[:1])
        warn(
            f"The correlations of {moments.width:,} columns with the {len(used):,} chosen are too "
            "many for a file, so reconstruct and explained will not work once it is loaded."
        )
    return {
        "names": [_name_or_text(name) for name in moments.names],
        "width": moments.width,
        "named": moments.named,
        "means": None if moments.means is None else packed(moments.means),
        "lengths": packed(moments.lengths),
        "slots": moments.slots,
        "dimension": moments.vectors.shape[1],
        "vectors": packed(moments.vectors),
        "taken": training.taken,
        "pairwise": training.pairwise,
        "scoring": training.scoring and vars(training.scoring),
        "design": training.design and design_body(training.design),
        "observed": training.observed and training.observed._asdict(),
        "aside": training.aside,
        "offset": training.offset_source and _offset_body(training.offset_source),
        "holdout": training.holdout and training.holdout._asdict(),
    }


def read_training(saved: Any, question: Question, trusted: bool) -> Training | None:
    if saved is None:
        return None
    moments, scoring, design = _moments(saved), saved["scoring"], saved["design"]
    holdout = saved.get("holdout") and _holdout(saved["holdout"], len(question.variables))
    slots = moments.slots[: moments.width][list(question.variables)]
    lacking = CONSTANT if holdout else OMITTED  # a variable may be constant on held-out rows
    if not ((slots >= 0) | (slots == lacking) | (slots == OMITTED)).all():
        raise ValueError("its moments lack a variable.")
    if scoring is not None:
        if moments.means is None or not len(moments.targets):
            raise ValueError("its regressions need means and a target.")
        scoring = Scoring(
            whole(scoring["rows"], "rows", 1),
            flag(scoring["intercept"], "intercept"),
            real(scoring["log_squares"], "log_squares"),
            real(scoring["full_variance"], "full_variance"),
        )
    if design is not None:
        means = () if moments.means is None else moments.means.tolist()
        design = read_design(design, trusted, dict(zip(moments.names, means, strict=False)))
        if not set(question.columns) <= design.term_of.keys():
            raise ValueError("its formula lacks a variable.")
    return Training(
        whole=moments,
        unprojected=None,
        taken=tuple(whole(j, "taken", 0, moments.width - 1) for j in saved["taken"]),
        pairwise=flag(saved["pairwise"], "pairwise"),
        scoring=scoring,
        design=design,
        observed=saved.get("observed") and _observed(saved["observed"]),
        aside=tuple(whole(j, "aside", 0, moments.width - 1) for j in saved.get("aside", ())),
        offset_source=saved.get("offset") and _offset_source(saved["offset"]),
        holdout=holdout,
    )


def real(value: Any, name: str) -> float:
    """A number or NaN."""
    return value if isinstance(value, float) and math.isnan(value) else number(value, name)


def _observed(saved: dict[str, Any]) -> Observed:
    return Observed(
        n=whole(saved["n"], "n", 1),
        rows=whole(saved["rows"], "rows", 1),
        weights=saved["weights"] and choice(saved["weights"], "weights", ("copies", "relative")),
        target=str(saved["target"]),
        event=None if saved["event"] is None else str(saved["event"]),
        trials=None if saved["trials"] is None else whole(saved["trials"], "trials", 0),
        offset=flag(saved["offset"], "offset"),
    )


def _offset_body(source: OffsetSource) -> dict[str, Any]:
    return {"column": plain_name(source.column), "passed": source.passed}


def _offset_source(saved: dict[str, Any]) -> OffsetSource:
    return OffsetSource(plain_name(saved["column"]), flag(saved["passed"], "passed"))


def _holdout(saved: dict[str, Any], p: int) -> Holdout:
    return Holdout(
        rows=tuple(whole(i, "each held-out row", 0) for i in saved["rows"]),
        choosing=whole(saved["choosing"], "choosing", 1),
        aliased=tuple(whole(j, "each aliased variable", 0, p - 1) for j in saved["aliased"]),
        loss=number(saved["loss"], "loss", 0, 1e9),
    )


def _name_or_text(name: Any) -> Any:
    """A variable's name must be saved as it is; that of a constant or a target may become text."""
    try:
        return plain_name(name)
    except ValueError:
        return str(name)


def packed(values: np.ndarray) -> str:
    """Little-endian doubles in Base64: exact, and far quicker to write than decimals."""
    return base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()


def unpacked(text: Any, name: str, *shape: int) -> np.ndarray:
    try:
        values = np.frombuffer(base64.b64decode(text, validate=True), "<f8").reshape(shape)
    except ValueError:
        raise ValueError(f"its {name} are not as many doubles in Base64 as it needs.") from None
    if not np.isfinite(values).all():
        raise ValueError(f"its {name} must be finite.")
    return values.astype(float)


def _moments(saved: dict[str, Any]) -> Moments:
    names = tuple(map(plain_name, saved["names"]))
    vectors = unpacked(saved["vectors"], "vectors", -1, whole(saved["dimension"], "dimension", 1))
    slots = np.array([whole(slot, "slots", OMITTED, len(vectors) - 1) for slot in saved["slots"]])
    if len(slots) != len(names) or not len(vectors):
        raise ValueError("its moments need vectors, and a slot for each column.")
    return Moments(
        names,
        whole(saved["width"], "width", 1, len(names)),
        flag(saved["named"], "named"),
        None if saved["means"] is None else unpacked(saved["means"], "means", len(names)),
        unpacked(saved["lengths"], "lengths", len(names)),
        slots,
        vectors,
    )
