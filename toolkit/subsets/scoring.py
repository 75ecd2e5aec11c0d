"""The value of one given subset."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs.arguments import is_whole
from toolkit.subsets.losses.fit import warn_separated
from toolkit.subsets.problem import criteria, defaults
from toolkit.subsets.problem.arguments import pose, variable_numbers
from toolkit.subsets.problem.formulas.terms import TermNames
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results import cautions
from toolkit.subsets.results.likelihood import Likelihood
from toolkit.tracebacks import public


@public
def score_subset(
    data: Any = None,
    subset: Any = None,
    *,
    cov: Any = None,
    scale: bool = defaults.TRUE,
    criterion: str = defaults.RM,
    components: int | Iterable[int] | None = None,
    target: Any = None,
    effect: Any = None,
    effect_rank: int | None = None,
    groups: Any = None,
    formula: str | None = None,
    sample_weight: Any = None,
    intercept: bool = defaults.TRUE,
    missing: str = "raise",
    family: str | None = None,
    offset: Any = None,
    trials: Any = None,
    ridge: float = 0.0,
) -> float:
    """The value of one subset, as `best_subsets` would report it.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    subset : columns, by name or position. It may name groups, and one column of a group stands for
        all of it. With a formula it names terms.
    cov : a covariance or correlation matrix in place of `data`.
    scale : whether columns are judged by their correlations, or (False) by their covariances.
    criterion : any of those of `best_subsets`. The default is "rm", or "r2" with a target.
    components : for "gcd", a number of leading components or their positions; by default the size.
    target : numbers (one column or more), class labels, or the names of such columns of `data`.
    effect, effect_rank : with `cov`, the effect matrix H and its rank, which is found if left out.
    groups : {name: columns}.
    formula : such as "wage ~ age * sector". It is Python code: take it only from someone you trust.
    sample_weight : a weight for each row. Whole weights count copies of their rows; any others are
        relative, as survey weights are.
    intercept : False fits none, and centres nothing.
    missing : "raise"; "drop" to leave out the rows that have a gap; or "pairwise" to take each
        correlation from the rows that have both columns.
    family : "binomial" (the default, for two classes) or "poisson" (for counts). It implies
        criterion="deviance".
    offset : for "deviance", what is added to the linear predictor: a column's name, or a number for
        each row. A formula may have `offset(log(years))` instead.
    trials : for the binomial family, a column's name or a number for each row. The target then
        counts the successes out of these.
    ridge : for "r2" and "deviance", the price of the squared slopes, on columns of length 1.

    Returns
    -------
    The value; larger is better. A column that the subset's others determine adds nothing to it; if
    they only nearly do, a warning names it. Under "det" and "cancor" such a subset has no finite
    value, and is refused.

    Examples
    --------
    >>> import toolkit
    >>> swiss, _ = toolkit.datasets.load("swiss")
    >>> round(toolkit.score_subset(swiss, [2, 5]), 4)
    0.8016
    """
    problem = pose(
        data,
        cov=cov,
        scale=scale,
        criterion=criterion,
        components=components,
        target=target,
        effect=effect,
        effect_rank=effect_rank,
        groups=groups,
        formula=formula,
        sample_weight=sample_weight,
        intercept=intercept,
        missing=missing,
        family=family,
        offset=offset,
        trials=trials,
        ridge=ridge,
    )
    sample = problem.sample
    members = spanning = _members(problem, subset, groups)
    if not members:
        raise ValueError("subset is empty. Give the names or positions of one column or more.")
    space = problem.space(len(members))
    if (loss := criteria.losses(space, np.array([members]))[0]) == math.inf:
        if not problem.definition.monotone:
            raise ValueError(
                "The columns of subset are linearly dependent: "
                f"{inputs.listing(sample.names[j] for j in members)}. Leave out any that the "
                "others determine; toolkit.redundant_columns finds them."
            )
        independent = inputs.independent_columns(sample.variables[list(members)].T)
        spanning = tuple(members[i] for i in independent)
        loss = criteria.losses(space, np.array([spanning]))[0]
        cautions.warn_of_near_dependence(problem, members, "subset")
    cautions.warn_of_saturation(problem, [spanning])
    cautions.warn_of_pairwise_fit(problem, [spanning])
    if sample.family is not None:
        separating = Likelihood(sample, spanning).fit(spanning).separating
        if separating:
            warn_separated([sample.names[spanning[j]] for j in separating], sample.family)
    return problem.value(loss, len(members))


def _members(problem: Problem, subset: Any, groups: Any) -> tuple[int, ...]:
    """The variables of all the terms that `subset` touches."""
    sample, constraints = problem.sample, problem.constraints
    numbers = {term.name: t for t, term in enumerate(constraints.terms)}
    named = []
    if sample.design is not None:
        named, subset = TermNames(sample.design, groups).names(subset, "subset"), ()
    elif groups is not None and not hasattr(subset, "proven"):
        several = isinstance(subset, Iterable) and not isinstance(subset, str | bytes)
        listed = list(subset) if several else [subset]
        named = [x for x in listed if isinstance(x, Hashable) and not is_whole(x) and x in groups]
        subset = [item for item in listed if item not in named]
    if constant := [name for name in named if name not in numbers]:
        raise ValueError(f"subset has {inputs.listing(constant)}, which is constant. Leave it out.")
    touched = constraints.terms_of(variable_numbers(sample, subset, "subset"))
    return constraints.members_of({*touched, *(numbers[name] for name in named)})
