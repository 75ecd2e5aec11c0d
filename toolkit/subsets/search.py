"""The search for the best subsets of each size."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from toolkit import inputs
from toolkit.inputs import limits
from toolkit.saving import PathLike
from toolkit.subsets.exact.cuda import support
from toolkit.subsets.exact.goals import BySize
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import check_second_argument, pose
from toolkit.subsets.results import cautions, report
from toolkit.subsets.results.model import warn_of_separation
from toolkit.subsets.results.record import EXACT, METHODS
from toolkit.subsets.results.result import SubsetSearch
from toolkit.subsets.running import heuristic_search
from toolkit.subsets.running.checkpoints import Keeping
from toolkit.subsets.running.clock import Clock
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.running.exact_search import MAX_COLUMNS, MAX_TALL_COLUMNS, ExactSearch
from toolkit.tracebacks import public


@public
def best_subsets(
    data: Any = None,
    sizes: int | Iterable[int] | None = None,
    *,
    cov: Any = None,
    scale: bool = defaults.TRUE,
    criterion: str = defaults.RM,
    components: int | Iterable[int] | None = None,
    target: Any = None,
    effect: Any = None,
    effect_rank: int | None = None,
    top: int = 1,
    include: Any = (),
    exclude: Any = (),
    groups: Any = None,
    formula: str | None = None,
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
    ridge: float = 0.0,
    method: str = "exact",
    time_limit: float | None = 60.0,
    workers: int | None = None,
    executor: Executor | None = None,
    device: str = "cpu",
    resume: SubsetSearch | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 2.0,
    seed: int = 0,
    progress: bool | None = None,
) -> SubsetSearch:
    """Find the subsets of columns that best stand for a table, or best explain a target.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    sizes : a size or several; by default 1 to 10, or to the rank, or all that a budget can buy. A
        size counts a group or a formula's term as one, and counts `include`.
    cov : a covariance or correlation matrix in place of `data`.
    scale : whether columns are judged by their correlations, or (False) by their covariances. If
        it is left out, `data` is scaled and `cov` is used as given.
    criterion : larger is always better. Without a target:

        - "rm", the default: the root of the share of the table's variance that the subset predicts
        - "rv": Escoufier's RV, or how well it keeps the distances between rows
        - "gcd": Yanai's GCD, or how nearly it spans the principal `components`
        - "det": the log determinant of its covariances, for the least redundant columns
        - "norm": 1 less the share of the squared covariances that stays in the residuals
        - "cancor": the sum of its squared canonical correlations with the other columns

        With a target or an effect, whose canonical correlations with the subset are ρ:

        - "r2", the default with a target or a formula: R², or the mean R² of several targets
        - "deviance": the share of the null deviance that a logistic or Poisson fit explains
        - "pillai": the mean of the ρ²
        - "wilks": 1 less the geometric mean of the 1 - ρ²
        - "hotelling": V / (V + s), where V is the sum of the s ratios ρ² / (1 - ρ²)
        - "roy": the largest ρ²
        - "wald": minus the Wald statistic of the dropped columns, in a linear or logistic model
    components : for "gcd", a number of leading components or their positions; by default the size.
    target : numbers (one column or more), class labels, or the names of such columns of `data`.
    effect, effect_rank : with `cov`, the effect matrix H and its rank, which is found if left out.
    top : how many subsets to keep for each size.
    include, exclude : columns, by name or position, that must or must not be chosen. Excluded
        columns are still among those to be explained. Here and below, a group or a term of the
        formula may be named in place of a column.
    groups : {name: columns}. A group's columns enter together.
    formula : such as "wage ~ age * sector" or "wage ~ .", read by formulaic. Each term is a group,
        so a factor enters whole, and an interaction needs its main effects. A formula is Python
        code: take it only from someone you trust.
    requires : {column: the columns that must then be chosen too}.
    quotas : a list of (columns, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each column, as a mapping, a Series or a sequence; and the most
        that a subset may cost. The result's `best` is then the best that the budget buys.
    sample_weight : a weight for each row. Whole weights count copies of their rows; any others are
        relative, as survey weights are.
    intercept : False centres nothing.
    missing : "raise"; "drop" to leave out the rows that have a gap; or "pairwise" to take each
        correlation from the rows that have both columns.
    family : for "deviance", "binomial" (the default, for two classes) or "poisson" (for counts).
        It implies that criterion.
    offset : for "deviance", what is added to the linear predictor, such as the logarithm of a
        count's exposure: a column's name, or a number for each row. A formula may have
        `offset(log(years))` instead.
    trials : for the binomial family, a column's name or a number for each row. The target then
        counts the successes out of these.
    ridge : for "r2" and "deviance", the price of the squared slopes, on columns that are centred
        and scaled to length 1. "r2" is then 1 - min(‖y - Xb‖² + ridge ‖b‖²) / ‖y‖², and the fits
        are shrunken. "deviance" adds ridge v ‖b‖², where v is a row's variance under the empty
        model. With a ridge, an exact search takes up to 100,000 columns.
    method : "exact" or "enumerate", which prove their answer; or one of the heuristics "forward",
        "backward", "swap", "anneal" and "genetic".
    time_limit : seconds, compilation apart; None for no limit. At the limit, or on Ctrl-C, the
        best subsets so far come back unproven, with a bound and a warning.
    workers : threads; by default one for each core. With `executor`, how many of its workers to
        keep busy; by default all. A proven answer does not depend on it.
    executor : a `concurrent.futures.Executor` to spread an exact search over. If it fails, the
        error has the result up to then as `best_so_far`.
    device : "cpu", or "cuda" to run an exact search on an NVIDIA GPU. That needs the extra `cuda`,
        and a criterion with a spectral bound, such as "rm", "rv", "gcd" or "norm".
    resume : an unfinished result of the same call, to carry on from.
    checkpoint, checkpoint_interval : a file to which an exact search saves itself, and the seconds
        between saves. If the file exists, it must hold this search and be passed as `resume`.
    seed : for the random choices of the heuristics, and of the swaps that start a long search.
    progress : whether to show a bar; by default, once the search has run for a second.

    Returns
    -------
    A `SubsetSearch`: `found[5]` is the best `Subset` of five, and `to_frame()` lists them all. Of
    subsets that tie to about 1e-12, the one with the earliest columns comes first.

    Examples
    --------
    >>> import toolkit
    >>> swiss, _ = toolkit.datasets.load("swiss")
    >>> best = toolkit.best_subsets(swiss, 3, criterion="rv")[3]
    >>> best.indices, round(best.value, 4), best.proven
    ((3, 4, 5), 0.9246, True)
    """
    method = inputs.choice(method, "method", METHODS)
    top = inputs.whole(top, "top", 1, limits.MAX_TOP)
    seed = inputs.whole(seed, "seed", 0)
    on_card = inputs.choice(device, "device", ("cpu", "cuda")) == "cuda"
    for name, given in {"executor": executor, "resume": resume, "checkpoint": checkpoint}.items():
        if given is not None and method not in EXACT:
            raise ValueError(f"{name} belongs to an exact search, not to {method!r}. Leave it out.")
    driver = Driver.of(time_limit, workers, progress, executor)
    keeping = Keeping(resume, SubsetSearch, checkpoint, checkpoint_interval)
    check_second_argument(data, sizes)
    problem = pose(
        data,
        cov=cov,
        scale=scale,
        criterion=criterion,
        components=components,
        target=target,
        effect=effect,
        effect_rank=effect_rank,
        include=include,
        exclude=exclude,
        groups=groups,
        formula=formula,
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
        ridge=ridge,
        widest=MAX_COLUMNS if method in EXACT else None,
        widest_tall=MAX_TALL_COLUMNS if method == "exact" else None,
    )
    feasible, infeasible = problem.split_sizes(sizes)
    state = SearchState(BySize(problem, feasible, top, bounded=method != "enumerate"))
    if on_card:
        support.check(state, method, executor)
    question = report.question_of(problem, method, feasible, top, infeasible)
    clock = driver.clock

    def result(seconds: float, stopped: str | None) -> SubsetSearch:
        return SubsetSearch(report.record_of(question, state, seconds, stopped))

    with clock.listening():
        if method in EXACT:
            found = keeping.run(ExactSearch(driver, state, seed, on_card), question, result)
            finished = not state.stacks
        else:
            found = None
            finished = heuristic_search.run(driver, state, method, seed)
        if found is None:
            found = clock.finish(lambda: result(clock.elapsed, clock.cause(finished)))
        _review(found, state, sizes is None, clock)
    if clock.interrupted and not found.interrupted:  # it came while the result was being built
        found = SubsetSearch(replace(found._record, stopped="interrupt"))
    if clock.cause(finished):
        _warn_of_stop(found, finished)
    return found


def _review(found: SubsetSearch, state: SearchState, default_sizes: bool, clock: Clock) -> None:
    """Refuse sizes that turned out to have no subset, and warn of what a result would hide."""
    problem = state.problem
    empty = [size for size in state.goal.sizes if size in found.infeasible]
    if not found.sizes and clock.interrupted:  # there is nothing to keep
        raise KeyboardInterrupt
    if not found.sizes and not empty:
        raise ValueError("The search stopped before it had found any subset. Give it more time.")
    if empty and not (found.sizes and (default_sizes or problem.constraints.active)):
        if all(map(problem.constraints.is_undecided, empty)):
            raise ValueError(
                f"No subset of size {inputs.listing(empty)} meets the constraints. Loosen one."
            )
        noun = "allowed terms" if problem.constraints.active else "columns"
        raise ValueError(
            f"No {empty[0]} {noun} were found that are independent by more than rounding. Ask for "
            f"sizes below {empty[0]}."
        )
    allowed = sorted(problem.include + problem.free)
    at_the_rank = state.goal.sizes[-1] == problem.rank < len(allowed)
    if at_the_rank or (empty and not problem.constraints.active):
        cautions.warn_of_near_dependence(problem, allowed, "data")
    cautions.warn_of_saturation(problem, (state.goal.best[size][0][1] for size in found.sizes))
    cautions.warn_of_pairwise_fit(problem, (state.goal.best[size][0][1] for size in found.sizes))
    if problem.sample.family is not None:
        warn_of_separation([subset._searched() for subset in found])


def _warn_of_stop(found: SubsetSearch, finished: bool) -> None:
    if finished:
        inputs.warn("The search was interrupted as it ended. Its result is complete.")
        return
    cause = "was interrupted" if found.interrupted else "reached its time limit"
    way_out = "Give it more time."
    if found.method in EXACT:
        way_out = "Pass the result as resume= to carry on."
    record = found._record
    standings = zip(record.question.sizes, record.standings, strict=True)
    sizes = [size for size, standing in standings if not standing.proven]
    which = f"size{'s' * (len(sizes) > 1)} {inputs.listing(sizes, 20)}"
    inputs.warn(f"The search {cause}: the best so far is not proven for {which}. {way_out}")
