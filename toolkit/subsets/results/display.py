"""What a fitted result is, in words: its family, its rows, its score, and what is proven."""

import math
from html import escape
from typing import NamedTuple

from toolkit.inputs.messages import counted, joined, shown
from toolkit.subsets.results.model import Model

FAMILIES = {
    None: "Least squares (gaussian)",
    "binomial": "Logistic regression (binomial)",
    "poisson": "Poisson regression",
}
SCORES = {"bic": "BIC", "aic": "AIC", "aicc": "AICc"}


class Standing(NamedTuple):
    """Those attributes of a `Subset`."""

    size: int
    bound: float
    proven: bool
    gap: float | None


def as_plain_html(html: str) -> str:
    """The classes keep Jupyter from reading names with dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def paragraph(lines: list[str]) -> str:
    return as_plain_html(f"<p>{'<br>'.join(map(escape, lines))}</p>")


def describe_fit(model: Model) -> list[str]:
    """The family, the class and n, which all the subsets of one search share."""
    family = model.question.family
    observed = model.training.observed if model.training else None
    if observed is None:
        rows = _rows_of_an_older_file(model)
        names = ", ".join(map(shown, model.targets)) if model.training else "the target"
        return [f"{FAMILIES[family]} of {names}" + (f", n = {rows:,}" if rows else "")]
    subject = observed.target
    if observed.event is not None:
        subject = f"the probability that {subject} is {observed.event}"
    elif observed.trials is not None:
        subject = f"the successes in {subject}, out of {observed.trials:,} trials"
    line = f"{FAMILIES[family]} of {subject}"
    line += ", with an offset" * observed.offset
    if model.ridge:
        line += f", shrunken by a ridge of {model.ridge:.3g}"
    lines = [f"{line}, n = {observed.n:,}"]
    if observed.n != observed.rows and observed.weights == "copies":
        lines.append(
            f"That n is the sum of whole weights on {counted(observed.rows, 'row')}, which count "
            "as copies. For relative weights, pass sample_weight=w / w.sum()."
        )
    elif observed.weights == "relative":
        lines[0] += ", with relative weights"
    if family is None and observed.event is not None:
        lines.append('For a logistic regression of two classes, pass family="binomial".')
    return lines


def describe_model(model: Model, standing: Standing, held_out_error: float | None) -> list[str]:
    """`describe_fit`, the measures, and what the search established."""
    measures = _measures(model)
    if held_out_error is not None:
        name = "squared error" if model.question.family is None else "deviance"
        measures += f", held-out mean {name} {held_out_error:.4g}"
    return [*describe_fit(model), measures, _claim(model, standing)]


def score_name(by: str | float | None) -> str:
    """What `best_model` minimised. An older file does not say."""
    if isinstance(by, str):
        return SCORES[by]
    return "score" if by is None else f"score (-2 ln L + {by:g} for each coefficient)"


def list_terms(terms: tuple[object, ...]) -> str:
    return f"Terms ({len(terms):,}): {joined([str(term) for term in terms], 60) or 'none'}"


def note_on_tests(model: Model, level: float) -> str:
    if model.ridge:
        return (
            "A ridge shrinks these slopes toward 0, so no standard error, p-value, AIC or BIC "
            "holds for them. For valid tests, use best_model(holdout=0.5)."
        )
    tests = f"Standard errors, p-values and {100 * level:g}% intervals"
    if model.holdout is None:
        return (
            f"{tests} are as if this subset had been fixed beforehand. It was chosen on the same "
            "rows, so they are too small. For valid ones, use best_model(holdout=0.5)."
        )
    note = f"{tests} are valid after the selection: these held-out rows had no part in it."
    if model.holdout.aliased:
        note += " A coefficient without a standard error has no estimate from these rows."
    return note


def note_on_intervals(model: Model, level: float, floored: bool) -> str:
    subject = "a new observation" if model.question.family is None else "the mean"
    note = f"{100 * level:g}% intervals for {subject}. "
    if model.holdout is not None:
        return note + "They are valid after the selection, in which the fit's rows had no part."
    if floored:
        return note + "They take the subset as fixed, but allow for its whole held-out error."
    note += "They take the subset as fixed. It was chosen on the same rows, so they are too narrow."
    return note + " They are Bayesian, with the ridge as the prior." * bool(model.ridge)


def _value_name(model: Model, ridge: float) -> str:
    name = "R²" if model.question.family is None else "share of the null deviance explained"
    return f"penalised {name}" if ridge else name


def _measures(model: Model) -> str:
    parts = [f"{_value_name(model, model.ridge)} {1 - model.loss:z.4f}"]
    if "bic" in model.measured:
        scores = ["bic", "aic"] + ["aicc"] * (model.question.by == "aicc")
        values = model.measures()._asdict() | {"aicc": model.aicc()}
        parts = [f"{SCORES[score]} {values[score]:z.2f}" for score in scores] + parts
    line = ", ".join(parts)
    return line[0].upper() + line[1:]


def _claim(model: Model, standing: Standing) -> str:
    size, bound, proven, gap = standing
    by = model.question.by
    value = _value_name(model, model.question.ridge)
    if gap is None:  # a search by size
        rivals = f"allowed subset of {counted(size, 'term')}"
        claim = f"no {rivals} has a higher {value}"
        if proven and bound > model.place.value:
            claim = f"its rank is established, and the best {rivals} reaches {bound:.6g}"
        elif not proven:
            claim = (
                f"another allowed subset may be better than this one's {model.place.value:.6g}, "
                f"but none has its {value} above the bound, {bound:.6g}"
            )
    else:
        score = score_name(by)
        claim = f"no allowed model has a lower {score}"
        if proven and model.question.top > 1:
            claim = f"its rank by {score} among all allowed models is established"
        elif not proven:
            claim = (
                f"another model's {score} may be lower, by at most the gap, {gap:.3g}; the best "
                f"model's {value} is at most the bound, {bound:.6g}"
            )
    line = f"{'Proven' if proven else 'Not proven'}: {claim}."
    if by == "cv":
        line += " Cross-validation chose that size and the ridge."
    if model.holdout is not None:
        line += f" That is on the other rows, which chose it (n = {model.holdout.choosing:,})."
    return line


def _rows_of_an_older_file(model: Model) -> int | None:
    """That of a deviance follows from its BIC less its AIC, which is (ln n - 2) a coefficient."""
    if model.training is not None and model.training.rows is not None:
        return model.training.rows
    count = len(model.members) + model.question.intercept
    if model.question.family is None or not count:
        return None
    measures = model.measures()
    return round(math.exp((measures.bic - measures.aic) / count + 2))
