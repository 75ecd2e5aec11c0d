"""The search for one regression model, over all sizes, by an information criterion or by folds."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import limits
from toolkit.saving import PathLike
from toolkit.subsets.exact.goals import Penalised, charges_of
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import pose, read_criterion, read_observations, width_limit
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results import cautions, report
from toolkit.subsets.results import holdout as splitting
from toolkit.subsets.results.display import score_name
from toolkit.subsets.results.model import warn_of_separation
from toolkit.subsets.results.record import SCORES
from toolkit.subsets.results.subset import Subset
from toolkit.subsets.running.checkpoints import Keeping
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import MAX_COLUMNS, ExactSearch
from toolkit.tracebacks import public

DEFAULT_FOLDS = 10


@public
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
    holdout: float | None = None,
    ridge: float | Iterable[float] | None = None,
    folds: Any = DEFAULT_FOLDS,
    seed: int = 0,
    proof_limit: float | None = None,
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
    data : a 2-D array or a frame, with one row for each observation.
    target : numbers or two classes, or the name of such a column of `data`.
    formula : in place of `target`, such as "wage ~ ." or "wage ~ age * sector". Each term enters
        whole. A formula is Python code: take it only from someone you trust.
    criterion : "r2" for least squares, or "deviance" for a logistic or Poisson regression.
    by : "bic", "aic", "aicc" (AIC with its correction for few rows), or a number: what each
        coefficient adds to -2 ln L. A term is charged for the rank that it adds. Or "cv", for the
        size and the ridge that predict held-out rows best, with the selection repeated in each
        fold. The best subset of that size is then searched for, and `proven` is about that search.
    sizes : the numbers of terms to allow, which may hold 0; by default all. With by="cv" they rise
        by default until the error has stopped falling.
    include, exclude : columns, groups or terms that must or must not be chosen.
    groups : {name: columns}. A group's columns enter together.
    requires : {column: the columns that must then be chosen too}.
    quotas : a list of (columns, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each column, and the most that a model may cost.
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
    holdout : a share of the rows, such as 0.5, that takes no part in the choice. The model is then
        fitted on these alone, and without a ridge, so its tests and intervals are valid.
    ridge : for by="cv", one ridge or several to choose from, in place of the default grid.
    folds : for by="cv", a count, a label for each row, (train, test) pairs or a scikit-learn
        splitter.
    seed : it deals out the rows for `holdout`, and for a count of `folds`.
    proof_limit : for by="cv", the most seconds for the final search, which then stops without a
        warning. With 0 there is none, and the subset is the one that swaps found.
    time_limit : seconds, compilation apart; None for no limit. At the limit, or on Ctrl-C, the best
        model so far comes back unproven, with a warning. Its `gap` says by how much another's BIC
        (or AIC) could still be lower.
    workers : threads, by default one for each core; or how many of the executor's to keep busy.
    executor : a `concurrent.futures.Executor` to spread the search over.
    resume : an unproven result of the same call, to carry on from.
    checkpoint, checkpoint_interval : a file to which the search saves itself, and the seconds
        between saves. If the file exists, it must hold this search and be passed as `resume`.
    progress : whether to show a bar; by default, once the search has run for a second.

    Returns
    -------
    The `Subset`, with its `terms`, `summary()`, `predict` and `predict_interval`.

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
    by = read_by(by, (*SCORES, "cv"))
    allowed = read_sizes(sizes)
    share = None if holdout is None else splitting.read_share(holdout)
    seed = inputs.whole(seed, "seed", 0)
    driver = Driver.of(time_limit, workers, progress, executor)
    keeping = Keeping(resume, Subset, checkpoint, checkpoint_interval)
    if target is None and formula is None:
        raise ValueError('best_model needs a target: pass target=, or a formula such as "y ~ .".')
    by_folds = None
    if by == "cv":
        from toolkit.subsets.shrinkage.search import ByFolds

        by_folds = ByFolds.of(criterion, ridge, folds, seed, proof_limit)
    else:
        _refuse_without_folds(ridge, folds, proof_limit)
    least_ridge = by_folds.least_ridge if by_folds else 0.0
    given = read_observations(
        data,
        criterion,
        target,
        formula,
        sample_weight,
        intercept,
        missing,
        offset=offset,
        trials=trials,
        widest=width_limit(MAX_COLUMNS, least_ridge, exclude, groups, requires),
        exclude=exclude,
    )
    held_out = None
    if share is not None:
        given, held_out = splitting.split(given, share, seed)
    problem = pose(
        given,
        criterion=criterion,
        include=include,
        exclude=exclude,
        groups=groups,
        requires=requires,
        quotas=quotas,
        costs=costs,
        budget=budget,
        family=family,
        ridge=least_ridge,
        widest=MAX_COLUMNS,
    )
    if by_folds:
        _check_sizes(problem, allowed)
        model = by_folds.model(problem, given, allowed, driver, keeping, resume)
    else:
        model = _least_penalised(problem, by, allowed, driver, keeping)
    return model if held_out is None else _refitted(model, problem, held_out)


def _least_penalised(
    problem: Problem, by: str | float, sizes: list[int] | None, driver: Driver, keeping: Keeping
) -> Subset:
    state = SearchState(goal_of(problem, by, sizes))
    searched = [size for size in sizes or () if size <= len(problem.constraints.terms)]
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
        review(model, problem)
    if not model.proven:
        doubt = f"another's {score_name(by)} may be lower by up to {model.gap:.3g}"
        if state.stacks:
            cause = "was interrupted" if clock.interrupted else "reached its time limit"
            inputs.warn(
                f"The search {cause}: the best model so far is not proven, and {doubt}. Pass the "
                "result as resume= to carry on, or narrow the search with sizes=."
            )
        else:
            inputs.warn(
                f"The model is not proven: its deviance is so large that, by rounding, {doubt}. "
                "Such counts vary far more than the family allows. Try least squares on their logs."
            )
    elif clock.interrupted:
        inputs.warn("The search was interrupted as it ended. Its result is complete.")
    return replace(model, interrupted=clock.interrupted)


def _refitted(model: Subset, problem: Problem, held_out: Observations) -> Subset:
    chosen = model._choice()
    training = splitting.refit(problem, chosen.place.members, held_out)
    refitted = Subset.from_choice(chosen._replace(training=training))
    warn_of_separation([refitted._searched()])
    return replace(refitted, interrupted=model.interrupted)


def _refuse_without_folds(ridge: Any, folds: Any, proof_limit: Any) -> None:
    if ridge is not None and not (np.isscalar(ridge) and ridge == 0):
        raise ValueError(
            "ridge belongs to by='cv', since BIC and AIC do not hold for shrunken slopes. Set "
            "that, or use best_subsets(ridge=)."
        )
    if proof_limit is not None or not (np.isscalar(folds) and folds == DEFAULT_FOLDS):
        raise ValueError("folds and proof_limit belong to by='cv'. Set that, or leave them out.")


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


def review(model: Subset, problem: Problem) -> None:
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


def read_by(by: Any, names: Iterable[str] = SCORES) -> str | float:
    if isinstance(by, str):
        return inputs.choice(by, "by", names)
    return inputs.number(by, "by, unless it is a name such as 'bic',", 0, 1e100)


def read_sizes(sizes: Any) -> list[int] | None:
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
