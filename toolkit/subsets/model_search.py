"""The search for one regression model, over all sizes, by an information criterion."""

from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import islice
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import limits
from toolkit.saving import PathLike
from toolkit.subsets.exact.goals import Penalised, charges_of
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import pose, read_criterion
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results import cautions, report
from toolkit.subsets.results.model import warn_of_separation
from toolkit.subsets.results.record import SCORES
from toolkit.subsets.results.subset import Subset
from toolkit.subsets.running.checkpoints import Keeping
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import MAX_COLUMNS, ExactSearch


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
    resume: Subset | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 2.0,
    progress: bool | None = None,
) -> Subset:
    """Find the regression with the least BIC or AIC, among all sizes and the empty model.

    Parameters
    ----------
    target, formula : one of them names the target. A formula is Python code: take it only from
        someone you trust.
    criterion : "r2" for least squares, or "deviance" for a logistic or Poisson regression.
    by : "bic", "aic", "aicc" (AIC with its correction for few rows), or a number: what each
        coefficient adds to -2 ln L. A term is charged for the rank that it adds.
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
    criterion = read_criterion(criterion, formula, target, family, trials)
    criterion = inputs.choice(criterion, "criterion", ("r2", "deviance"))
    by = inputs.choice(by, "by", SCORES) if isinstance(by, str) else _read_penalty(by)
    allowed = _read_sizes(sizes)
    driver = Driver.of(time_limit, workers, progress, executor)
    keeping = Keeping(resume, Subset, checkpoint, checkpoint_interval)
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
        widest=MAX_COLUMNS,
    )
    state = SearchState(goal_of(problem, by, allowed))
    searched = [size for size in allowed or () if size <= len(problem.constraints.terms)]
    question = report.question_of(problem, "exact", searched, 1, by=by)
    clock = driver.clock

    def result(seconds: float, _: str | None) -> Subset:
        return Subset.from_choice(report.choice_of(question, state, seconds))

    with clock.listening():
        model = keeping.run(ExactSearch(driver, state), question, result)
        if model is None and clock.interrupted:  # there is nothing to keep
            raise KeyboardInterrupt
        if model is None:
            raise ValueError(
                "No allowed model was found whose columns are independent. Loosen the constraints"
                + (", or give the search more time." if state.stacks else ".")
            )
        _review(model, problem)
    if not model.proven:
        cause = "was interrupted" if clock.interrupted else "reached its time limit"
        score = by.upper().replace("AICC", "AICc") if isinstance(by, str) else "score"
        inputs.warn(
            f"The search {cause}: the best model so far is not proven, and another's {score} may "
            f"be lower by up to {model.gap:.3g}. Pass the result as resume= to carry on, or narrow "
            "the search with sizes=."
        )
    elif clock.interrupted:
        inputs.warn("The search was interrupted as it ended. Its result is complete.")
    return model


def goal_of(problem: Problem, by: str | float, sizes: list[int] | None, top: int = 1) -> Penalised:
    """The `top` models of those numbers of terms. Refuses a question that has no best model."""
    _check_sizes(problem, sizes)
    goal = Penalised.of(problem, charges_of(problem, by), sizes, top)
    if not goal.sizes:
        raise ValueError(
            "Every allowed model has too many coefficients for AICc, which needs two rows more "
            "than those. Allow smaller models, or use by='aic'."
        )
    if problem.criterion == "r2":
        _check_least_squares(problem, sizes, goal.sizes[-1])
    return goal


def _review(model: Subset, problem: Problem) -> None:
    warn_of_separation([model._searched()])
    cautions.warn_of_pairwise_fit(problem, [model._searched().place.members])
    candidates = sorted(problem.include + problem.free)
    freedom = len(problem.sample.weights) - problem.sample.intercept
    if problem.rank < min(len(candidates), freedom):
        cautions.warn_of_near_dependence(problem, candidates, "data")


def _check_least_squares(problem: Problem, sizes: list[int] | None, widest: int) -> None:
    constraints = problem.constraints
    if len(problem.effect) != 1:
        raise ValueError("A model has one numeric target, but target has several. Choose one.")
    rows = len(problem.sample.weights)
    freedom = rows - problem.sample.intercept
    if widest >= freedom and constraints.active and sizes is None:
        prices = -constraints.rules().widths.astype(float)
        answer = constraints.answer(range(len(constraints.terms) + 1), prices=prices)
        if answer.settled:
            widest = len(constraints.members_of(answer.terms or ()))
    if widest >= freedom:
        raise ValueError(
            f"With {rows:,} rows, {freedom:,} columns fit any target exactly, and such a model has "
            "a BIC or AIC of minus infinity. Keep the models much smaller than that, with "
            f"sizes=range({max(min(freedom // 4, 5), 1) + 1}) for one, or leave out columns."
        )


def _read_penalty(by: Any) -> float:
    return inputs.number(by, "by, unless it is a name such as 'bic',", 0, 1e100)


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
    if not constraints.feasible(size for size in sizes if 0 < size <= problem.rank):
        problem.sizes([size for size in sizes if size])  # which raises, and names the cause
