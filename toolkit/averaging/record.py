"""Everything that a `ModelAverage` holds, and its form in a saved file."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolkit.averaging.posterior import Posterior
from toolkit.inputs import choice, flag, number, whole
from toolkit.saving import check_version, plain_name
from toolkit.subsets.results import documents
from toolkit.subsets.results.record import SCORES, Choice
from toolkit.subsets.results.training_documents import (
    packed,
    read_training,
    real,
    training_body,
    unpacked,
)

KIND = "model average"
VERSION = 1


@dataclass(frozen=True)
class Sampling:
    chains: int
    sweeps: int  # of each chain, after its burn-in; 0 if there was no time for one
    agreed: bool


@dataclass(frozen=True, eq=False)
class Record:
    by: str | float
    prior: str  # in words
    terms: tuple[Hashable, ...]
    inclusion: np.ndarray
    errors: np.ndarray
    sampling: Sampling | None  # None if every model was summed
    count: int | None  # of the allowed models, where that is plain
    seconds: float
    posterior: Posterior
    # The heaviest models, which share one question and one training.
    choices: tuple[Choice, ...]
    probabilities: np.ndarray
    deltas: np.ndarray  # of the criterion, without the prior


def body_of(record: Record) -> dict[str, Any]:
    question, training = record.choices[0][:2]
    assert training is not None
    used = sorted({j for chosen in record.choices for j in chosen.place.members})
    models = [
        {
            "place": documents.place_body(chosen.place, question, training),
            "bound": chosen.bound,
            "proven": chosen.proven,
            "gap": chosen.gap,
            "probability": probability,
            "delta": delta,
        }
        for chosen, probability, delta in zip(
            record.choices, record.probabilities, record.deltas, strict=True
        )
    ]
    posterior = {
        name: packed(value) if isinstance(value, np.ndarray) else value
        for name, value in vars(record.posterior).items()
    }
    return {
        "by": record.by,
        "prior": record.prior,
        "terms": [plain_name(term) for term in record.terms],
        "inclusion": packed(record.inclusion),
        "errors": packed(record.errors),
        "sampling": record.sampling and vars(record.sampling),
        "count": record.count,
        "seconds": record.seconds,
        "posterior": posterior,
        "question": documents.question_body(question),
        "training": training_body(training, [question.variables[j] for j in used]),
        "models": models,
    }


def read_record(version: int, body: dict[str, Any], trusted: bool) -> Record:
    check_version(KIND, version, VERSION)
    question = documents.read_question(body["question"])
    training = read_training(body["training"], question, trusted)
    models = body["models"]
    terms = tuple(map(plain_name, body["terms"]))
    constraints = question.constraints
    if len(terms) != len(question.columns if constraints is None else constraints.terms):
        raise ValueError("it needs a name for each term.")
    if training is None or not models or type(body["prior"]) is not str:
        raise ValueError("it needs its table's moments, a model and a prior.")
    choices = tuple(
        Choice(
            question,
            training,
            documents.read_place(model["place"], question),
            number(model["bound"], "bound"),
            flag(model["proven"], "proven"),
            number(model["gap"], "gap", 0),
        )
        for model in models
    )
    by = body["by"]
    return Record(
        by=choice(by, "by", SCORES) if isinstance(by, str) else number(by, "by", 0),
        prior=body["prior"],
        terms=terms,
        inclusion=unpacked(body["inclusion"], "inclusion probabilities", len(terms)),
        errors=unpacked(body["errors"], "standard errors", len(terms)),
        sampling=None if body["sampling"] is None else _sampling(body["sampling"]),
        count=None if body["count"] is None else whole(body["count"], "count", 1),
        seconds=number(body["seconds"], "seconds", 0),
        posterior=_posterior(body["posterior"], len(question.variables), question.family),
        choices=choices,
        probabilities=np.array([real(model["probability"], "probability") for model in models]),
        deltas=np.array([number(model["delta"], "delta") for model in models]),
    )


def _sampling(saved: dict[str, Any]) -> Sampling:
    chains = whole(saved["chains"], "chains", 1)
    return Sampling(chains, whole(saved["sweeps"], "sweeps", 0), flag(saved["agreed"], "agreed"))


def _posterior(saved: dict[str, Any], p: int, family: str | None) -> Posterior:
    variables = tuple(whole(j, "each of its variables", 0, p - 1) for j in saved["variables"])
    count = len(variables)
    weights = unpacked(saved["weights"], "weights", -1)
    scales = unpacked(saved["scales"], "scales", count)
    if (family is not None and not len(weights)) or (scales <= 0).any():
        raise ValueError("its coefficients need positive scales, and models to predict from.")
    return Posterior(
        variables=variables,
        centres=unpacked(saved["centres"], "centres", count),
        scales=scales,
        level=number(saved["level"], "level"),
        unit=number(saved["unit"], "unit", 0),
        means=unpacked(saved["means"], "means", count + 1),
        covariance=unpacked(saved["covariance"], "covariances", count + 1, count + 1),
        noise=number(saved["noise"], "noise", 0),
        freedom=number(saved["freedom"], "freedom", 0),
        weights=weights,
        components=unpacked(saved["components"], "components", len(weights), count + 1),
    )
