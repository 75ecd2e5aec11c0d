"""The search for one regression model, over all sizes, by an information criterion."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import islice
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import limits
from toolkit.inputs.messages import shown
from toolkit.subsets.clock import Clock
from toolkit.subsets.exact import run
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import pose, read_criterion
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results import cautions, report
from toolkit.subsets.results.model import warn_of_separation
from toolkit.subsets.results.record import Choice, Place
from toolkit.subsets.results.subset import Subset
from toolkit.subsets.results.training import training_of

if TYPE_CHECKING:
    from toolkit.subsets.likelihood import penalised


def best_model(
    data: Any,
    *,
    target: Any = None,
    formula: str | None = None,
    criterion: str = defaults.R2,
    by: str | float = "bic",
    sizes: int | Iterable[int] | None = None,
    include: Any = (),
    exclude: Any = (),
    groups: Any = None,
    requires: Any = None,
    quotas: Any = (),
    costs: Any = None,
    budget: float | None = None,
    sample_weight: Any = None,
    intercept: bool = defaults.TRUE,
    missing: str = "raise",
    family: str | None = None,
    offset: Any = None,
    trials: Any = None,
    time_limit: float | None = 60.0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Subset:
    """Find the regression with the least BIC or AIC, among all sizes and the empty model.

    Parameters
    ----------
    target, formula : one of them names the target. A formula is Python code: take it only from
        someone you trust.
    criterion : "r2" for least squares, or "deviance" for a logistic or Poisson regression.
    by : "bic", "aic", or a number: what each coefficient adds to -2 ln L, which is ln(rows) for BIC
        and 2 for AIC. A factor is charged for each of its columns.
    sizes : the numbers of terms to allow, which may hold 0; by default all.
    time_limit : at the limit, or on Ctrl-C, the best model so far comes back unproven, with a
        warning. Its `gap` says by how much another's BIC (or AIC) could still be lower.

    The rest is as for `best_subsets`.

    Examples
    --------
    >>> import toolkit
    >>> swiss, _ = toolkit.datasets.load("swiss")
    >>> model = toolkit.best_model(swiss, target="Fertility")
    >>> model.size, round(model.bic, 2), model.proven
    (4, 336.34, True)
    """
    from toolkit.subsets.likelihood.penalised import least_penalised

    start = perf_counter()
    criterion = read_criterion(criterion, formula, target, family, trials)
    criterion = inputs.choice(criterion, "criterion", ("r2", "deviance"))
    by = inputs.choice(by, "by", ("bic", "aic")) if isinstance(by, str) else _read_penalty(by)
    seconds = math.inf if time_limit is None else inputs.number(time_limit, "time_limit", 0)
    threads, allowed = inputs.worker_count(workers), _read_sizes(sizes)
    progress = None if progress is None else inputs.flag(progress, "progress")
    if executor is not None and not isinstance(executor, Executor):
        raise ValueError(f"executor must be a concurrent.futures.Executor, not {shown(executor)}.")
    if target is None and formula is None:
        raise ValueError('best_model needs a target: pass target=, or a formula such as "y ~ .".')
    problem = pose(
        data,
        criterion=criterion,
        target=target,
        formula=formula,
        include=include,
        exclude=exclude,
        groups=groups,
        requires=requires,
        quotas=quotas,
        costs=costs,
        budget=budget,
        sample_weight=sample_weight,
        intercept=intercept,
        missing=missing,
        family=family,
        offset=offset,
        trials=trials,
        widest=run.MAX_COLUMNS,
    )
    _check_sizes(problem, allowed)
    assert problem.sample.rows is not None
    penalty = math.log(problem.sample.rows) if by == "bic" else 2.0 if by == "aic" else float(by)
    busy = None if executor and workers is None else threads
    clock = Clock(seconds, start)
    with clock.listening():
        try:
            found = least_penalised(problem, penalty, allowed, clock, busy, executor, progress)
        except Exception as error:
            if so_far := getattr(error, "best_so_far", None):
                error.best_so_far = _model_of(problem, so_far)  # type: ignore[attr-defined]
            raise
        model = _model_of(problem, found)
        warn_of_separation([model._searched()])
        cautions.warn_of_pairwise_fit(problem, [found.members])
        candidates, sample = sorted(problem.include + problem.free), problem.sample
        if problem.rank < min(len(candidates), len(sample.weights) - sample.intercept):
            cautions.warn_of_near_dependence(problem, candidates, "data")
    if not found.proven:
        cause = "was interrupted" if clock.interrupted else "reached its time limit"
        score = by.upper() if isinstance(by, str) else "score"
        inputs.warn(
            f"The search {cause}: the best model so far is not proven, and another's {score} may "
            f"be lower by up to {found.gap:.3g}. Give it more time, or narrow it with sizes=."
        )
    elif clock.interrupted:
        inputs.warn("The search was interrupted as it ended. Its result is complete.")
    return model


def _model_of(problem: Problem, found: "penalised.Choice") -> Subset:
    width = len(found.members)
    value = problem.value(found.loss, width) if width else 0.0
    chosen = Choice(
        report.question_of(problem, "exact", (), 1),
        training_of(problem, [found.members], brief=False),
        Place(found.members, found.loss, value),
        value if found.proven else max(value, problem.value(found.loss_floor, width)),
        found.proven,
        found.gap,
    )
    return Subset.from_choice(chosen)


def _read_penalty(by: Any) -> float:
    return inputs.number(by, "by, unless it is 'bic' or 'aic',", 0, 1e100)


def _read_sizes(sizes: Any) -> list[int] | None:
    if sizes is None:
        return None
    several = np.iterable(sizes) and not isinstance(sizes, str)
    listed = islice(sizes, limits.MAX_COLUMNS + 1) if several else [sizes]
    if not (found := sorted({inputs.whole(size, "Each of sizes", 0) for size in listed})):
        raise ValueError("sizes is empty. Leave it out for all, or give some, such as range(6).")
    return found


def _check_sizes(problem: Problem, sizes: list[int] | None) -> None:
    """Sizes that no model has are passed over, unless that leaves none."""
    constraints = problem.constraints
    if sizes is None or (sizes[0] == 0 and constraints.allows(())):
        return
    if sizes == [0]:
        raise ValueError("sizes=0 is the empty model, which include or quotas rule out.")
    if not any(k <= problem.rank and constraints.example(k) for k in sizes if k):
        problem.sizes([size for size in sizes if size])  # which raises, and names the cause
