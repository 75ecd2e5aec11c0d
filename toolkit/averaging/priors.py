"""The `prior` of `average_models`, as charges: what it adds to a model's score is -2 ln(prior)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from toolkit import inputs
from toolkit.inputs.messages import shown, suggestion
from toolkit.subsets.problem.problem import Problem

NAMED = ("uniform", "beta-binomial")


class Prior(NamedTuple):
    name: str  # for a display
    by_size: np.ndarray  # from 0 to the number of terms
    by_term: np.ndarray  # all 0 if the terms are alike


def with_prior(problem: Problem, prior: Any) -> tuple[Problem, Prior]:
    """A term whose prior probability is 1 is included in the problem, and one of 0 is excluded."""
    count = len(problem.constraints.terms)
    by_size = np.zeros(count + 1)
    by_term = np.zeros(count)
    if isinstance(prior, str):
        if inputs.choice(prior, "prior", NAMED) == "beta-binomial":
            # Each number of free terms is as likely as any other, and is shared among its models.
            free = len(problem.constraints.free_terms)
            k = np.arange(free + 1)
            forced = len(problem.constraints.forced_terms)
            by_size[forced + k] = -2 * special.betaln(k + 1, free - k + 1)
        return problem, Prior(f"a {prior} prior", by_size, by_term)
    probabilities = _probabilities(problem, prior)
    problem = _with_certainties(problem, probabilities)
    free_terms = list(problem.constraints.free_terms)
    by_term[free_terms] = -2 * special.logit(probabilities[free_terms])
    if len(set(by_term[free_terms])) != 1:
        return problem, Prior("a prior probability for each term", by_size, by_term)
    name = f"a prior probability of {probabilities[free_terms[0]]:.3g} for each term"
    return problem, Prior(name, by_term[free_terms[0]] * np.arange(count + 1), np.zeros(count))


def _probabilities(problem: Problem, prior: Any) -> np.ndarray:
    """One for each term. A term that a mapping does not name has 1/2, as under "uniform"."""
    names = [term.name for term in problem.constraints.terms]
    if not np.iterable(prior):
        argument = "prior, unless it is 'uniform', 'beta-binomial' or one for each term,"
        return np.full(len(names), inputs.number(prior, argument, 0, 1))
    if isinstance(prior, Mapping) or hasattr(prior, "items"):
        given = dict(prior.items())
    elif len(listed := list(prior)) == len(names):
        given = dict(zip(names, listed, strict=True))
    else:
        raise ValueError(
            f"prior has {len(listed):,} probabilities for the {len(names):,} terms "
            f"{inputs.listing(names)}. Give one for each, or a dict by name."
        )
    for name in given.keys() - set(names):
        hint = suggestion(str(name), [str(known) for known in names])
        raise ValueError(
            f"prior names {shown(name)}, which is none of the terms {inputs.listing(names)}.{hint}"
        )
    checked = (inputs.number(given.get(n, 0.5), f"The prior of {shown(n)}", 0, 1) for n in names)
    return np.fromiter(checked, float)


def _with_certainties(problem: Problem, probabilities: np.ndarray) -> Problem:
    constraints = problem.constraints
    certain = tuple(t for t in constraints.free_terms if probabilities[t] == 1)
    barred = tuple(t for t in constraints.free_terms if probabilities[t] == 0)
    if not certain + barred:
        return problem
    stricter = replace(
        constraints, included=constraints.included + certain, excluded=constraints.excluded + barred
    )
    if clash := set(stricter.forced_terms).intersection(barred):
        names = inputs.listing(constraints.terms[t].name for t in sorted(clash))
        raise ValueError(f"The prior of {names} is 0, but a term whose prior is 1 requires it.")
    if not stricter.forced_terms + stricter.free_terms:
        raise ValueError("prior is 0 for every term, which leaves nothing to average.")
    return replace(problem, constraints=stricter)
