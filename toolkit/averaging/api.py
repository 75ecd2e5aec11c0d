"""`average_models`: from its arguments to an exact sum, or else to a sample."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.averaging import ranking, sampling
from toolkit.averaging.catalogue import Catalogue
from toolkit.averaging.exact import ExactSum
from toolkit.averaging.posterior import Posterior, posterior_of
from toolkit.averaging.priors import with_prior
from toolkit.averaging.ranking import Ranking, Rivals
from toolkit.averaging.record import Record, Sampling
from toolkit.averaging.result import ModelAverage
from toolkit.averaging.sampling import Sampler
from toolkit.averaging.totals import Totals
from toolkit.inputs import limits
from toolkit.kernels.runtime import waiting
from toolkit.subsets import model_search
from toolkit.subsets.losses import fit as glm
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import pose, read_criterion
from toolkit.subsets.results import report
from toolkit.subsets.results.training import training_of
from toolkit.subsets.running.driver import LOADED, Driver
from toolkit.subsets.running.exact_search import MAX_COLUMNS
from toolkit.threads import few_threads
from toolkit.tracebacks import public

SEARCH_SHARE = 0.25  # of the time that is left, for the proof of the best models
LONGEST_SEARCH = 600.0  # seconds, where there is no limit
SAMPLING_SHARE = 0.9  # of what is left then. The rest is for the coefficients of the draws.

MISSED = 0.05
"""The chains have missed a peak if a model that they never drew has this probability."""

WILD_VARIANCE = 100.0
"""A standardised slope of a deviance that varies more than this may be one that separates."""


@public
def average_models(
    data: Any,
    *,
    target: Any = None,
    formula: str | None = None,
    criterion: str = defaults.R2,
    by: str | float = "bic",
    prior: Any = "uniform",
    top: int = 20,
    time_limit: float | None = 60.0,
    seed: int = 0,
    method: str = "auto",
    tolerance: float = 0.001,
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
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> ModelAverage:
    """Average over all allowed regressions, each weighted by its prior times exp(-BIC / 2).

    Parameters
    ----------
    data : a table with a row for each observation.
    target, formula : one of them names the target. A formula is Python code: take it only from
        someone you trust.
    criterion : "r2" for least squares, or "deviance" for a logistic or Poisson regression.
    by : "bic", "aic", "aicc", or a number: what each coefficient adds to -2 ln L.
    prior : "uniform" over the models; "beta-binomial", which is uniform over the numbers of terms;
        or the probability of each term, as one number, a list, or a dict in which a term that is
        not named has 1/2. It is spread over the allowed models alone.
    top : how many of the heaviest models to keep.
    time_limit : in seconds, or None. Every model is summed if that takes no longer, and otherwise
        they are sampled. Ctrl-C gives an early, sampled result.
    seed : for the sampling.
    method : "auto" for that choice, or "sample" to sample in any case.
    tolerance : sampling ends early once no inclusion probability has a larger standard error.
    sizes : the numbers of terms to allow, which may hold 0; by default all.
    include, exclude : columns, groups or terms that every model has, or that none has.
    groups : {name: columns}. A group's columns enter together, as one term.
    requires : {column: the columns that must then be chosen too}.
    quotas : a list of (columns, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each column, and the most that a model may cost.
    sample_weight : a weight for each row. Whole weights count copies of their rows; any others are
        relative, as survey weights are.
    intercept : False fits none, and centres nothing.
    missing : "raise"; "drop" to leave out the rows that have a gap; or "pairwise" to take each
        correlation from the rows that have both columns.
    family : "binomial" (for two classes) or "poisson" (for counts). It implies "deviance".
    offset : for "deviance", what is added to the linear predictor: a column's name, or a number for
        each row.
    trials : for the binomial family, a column's name or a number for each row. The target then
        counts the successes out of these.
    workers : the number of threads; by default one for each core.
    executor : serves the search for the best models of a sampled average. Sums run on threads.
    progress : whether to show a bar; by default after a second.

    Returns
    -------
    A `ModelAverage`, with each term's probability, the best models, and averaged predictions.

    Examples
    --------
    >>> import toolkit
    >>> swiss, _ = toolkit.datasets.load("swiss")
    >>> average = toolkit.average_models(swiss, target="Fertility")
    >>> average.exact, average.inclusion.round(2).to_dict()["Agriculture"]
    (True, 0.71)
    """
    criterion = read_criterion(criterion, formula, target, family, trials)
    criterion = inputs.choice(criterion, "criterion", ("r2", "deviance"))
    by = model_search.read_by(by)
    allowed = model_search.read_sizes(sizes)
    top = inputs.whole(top, "top", 1, limits.MAX_TOP)
    seed = inputs.whole(seed, "seed", 0)
    method = inputs.choice(method, "method", ("auto", "sample"))
    tolerance = inputs.number(tolerance, "tolerance", 0, 1)
    if tolerance == 0 and time_limit is None:
        raise ValueError("With tolerance=0 a sample never ends. Raise it, or give a time_limit.")
    driver = Driver.of(time_limit, workers, progress, executor)
    if target is None and formula is None:
        raise ValueError('average_models needs a target: pass target=, or a formula like "y ~ .".')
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
    problem, beliefs = with_prior(problem, prior)
    catalogue = Catalogue(model_search.goal_of(problem, by, allowed), beliefs)
    with few_threads(len(catalogue.variables)):
        run = _Run(catalogue, driver, top, ExactSum(catalogue, driver, top + ranking.SPARE))
        with driver.running("models", run.status):
            exact = method == "auto" and run.exact.run()
            found = run.summed() if exact else run.sampled(seed, tolerance)
            average = ModelAverage(_record_of(catalogue, found, by, top, allowed, driver))
    _review(average, catalogue, found, driver)
    return average


class _Found(NamedTuple):
    totals: Totals
    posterior: Posterior
    inclusion: np.ndarray
    errors: np.ndarray
    best: Ranking
    whole: float  # the score whose weight is that of all the models together
    sampling: Sampling | None = None
    doubtful: tuple[int, ...] = ()  # the terms on which the chains disagree


@dataclass
class _Run:
    catalogue: Catalogue
    driver: Driver
    top: int
    exact: ExactSum
    sampler: Sampler | None = None
    searching: bool = False

    def status(self) -> tuple[float, str]:
        if self.sampler is not None and self.sampler.rounds:
            return (
                0.0,
                f"sampling, standard errors up to {self.sampler.estimate().errors.max():.2g}",
            )
        if self.searching:
            return 0.0, "finding the best"
        done = min(self.exact.done, 1)
        return done, f"{done:.0%} summed"

    def summed(self) -> _Found:
        totals = self.exact.totals
        models = self.catalogue.forced[None][:0] if totals is None else totals.leaders.models
        best = self._ranked(Rivals(models, math.inf))
        assert totals is not None
        return self._found(totals, best, errors=0.0)

    def sampled(self, seed: int, tolerance: float) -> _Found:
        catalogue = self.catalogue
        driver = self.driver
        clock = driver.clock
        listing = self.exact.listing
        rivals = self._rivals()
        start = catalogue.model_of(self._ranked(rivals).members[0])
        self.sampler = sampler = Sampler(catalogue, driver, start, seed)
        self._load(sampler)
        earliest = perf_counter() + driver.tuning.grace
        latest = perf_counter() + SAMPLING_SHARE * clock.left

        def deadline() -> float:
            """Past the limit or Ctrl-C, it runs briefly if it has nothing to show."""
            stop = min(latest, clock.deadline)
            return stop if len(sampler.rounds) > 1 else max(stop, earliest)

        sampler.run(tolerance, deadline)
        if not sampler.rounds:
            best = self._ranked(rivals)
            models = np.array([catalogue.model_of(members) for members in best.members])
            found = self._found(listing.sum(models, None, seed)[0], best, errors=0.5)
            return found._replace(whole=math.nan, sampling=Sampling(sampling.CHAINS, 0, False))

        estimate = sampler.estimate()
        totals, drawn, whole = sampler.summed_draws(listing)
        models = np.vstack([rivals.models, drawn.cut(self.top + ranking.SPARE).models])
        best = self._ranked(rivals._replace(models=models))
        doubtful = estimate.reductions > sampling.DISAGREEMENT
        first = catalogue.model_of(best.members[0])
        if (
            whole - best.scores[0] > 2 * math.log(MISSED)
            and not (drawn.models == first).all(1).any()
        ):
            doubtful |= (
                np.abs(first - estimate.inclusion) >= np.abs(first - estimate.inclusion).max()
            )
        return _Found(
            totals=totals,
            posterior=posterior_of(catalogue, totals),
            inclusion=estimate.inclusion,
            errors=estimate.errors,
            best=best,
            whole=float(np.minimum(whole, -2 * np.logaddexp.reduce(-best.scores / 2))),
            sampling=Sampling(sampling.CHAINS, estimate.sweeps, not doubtful.any()),
            doubtful=tuple(np.flatnonzero(doubtful).tolist()),
        )

    def _rivals(self) -> Rivals:
        """The search's best, with those of an unfinished sum. After Ctrl-C there is no search."""
        clock = self.driver.clock
        totals = self.exact.totals
        known = self.catalogue.forced[None][:0] if totals is None else totals.leaders.models
        if clock.interrupted:
            return Rivals(known, -math.inf)
        self.searching = True
        seconds = min(SEARCH_SHARE * clock.left, LONGEST_SEARCH)
        found = ranking.searched(self.catalogue, self.driver, self.top, seconds)
        return found._replace(models=np.vstack([found.models, known]))

    def _load(self, sampler: Sampler) -> None:
        """Ctrl-C does not wait for a compiler."""
        listing = self.exact.listing
        for key, load in (sampler.key, sampler.load), (listing.key, listing.load):
            if not self.driver.clock.interrupted:
                self.driver.load(key, load)
                continue
            with waiting.only_from_the_cache():
                Driver().load(key, load)
            if key not in LOADED:
                raise KeyboardInterrupt

    def _ranked(self, rivals: Rivals) -> Ranking:
        if (
            len(rivals.models)
            and (best := ranking.ranked(self.catalogue, rivals, self.top)).members
        ):
            return best
        if self.driver.clock.interrupted:  # there is nothing to keep
            raise KeyboardInterrupt
        raise ValueError(
            "No allowed model was found whose columns are independent. Loosen the constraints"
            + (", or give it more time." if self.searching and self.driver.clock.left <= 0 else ".")
        )

    def _found(self, totals: Totals, best: Ranking, errors: float) -> _Found:
        catalogue = self.catalogue
        inclusion = np.where(catalogue.forced, 1, np.minimum(totals.inclusion / totals.weight, 1))
        free = np.isin(np.arange(len(inclusion)), catalogue.free)
        whole = totals.reference - 2 * math.log(totals.weight)
        return _Found(
            totals, posterior_of(catalogue, totals), inclusion, errors * free, best, whole
        )


def _record_of(
    catalogue: Catalogue,
    found: _Found,
    by: str | float,
    top: int,
    sizes: list[int] | None,
    driver: Driver,
) -> Record:
    problem = catalogue.problem
    best = found.best
    prior = catalogue.prior
    terms = catalogue.constraints.terms
    ranked_by = None if prior.by_size.any() or prior.by_term.any() else by
    least = 1 if ranked_by is None else 0  # only a question with a score may list the size 0
    searched = [size for size in sizes or () if least <= size <= len(terms)]
    question = report.question_of(problem, "exact", searched, top, by=ranked_by)
    training = training_of(problem, best.members, brief=False)
    widths = [len(members) for members in best.members]
    criteria = catalogue.misfits(best.losses) + catalogue.charges.by_width[widths]
    unbarred = sizes is None and catalogue.goal.sizes[-1] == len(catalogue.variables)
    plain = unbarred and not len(catalogue.limits.slacks) and found.sampling is None
    return Record(
        by=by,
        prior=prior.name,
        terms=tuple(term.name for term in terms),
        inclusion=found.inclusion,
        errors=found.errors,
        sampling=found.sampling,
        count=2 ** len(catalogue.free) if plain else None,
        seconds=driver.clock.elapsed,
        posterior=found.posterior,
        choices=tuple(ranking.choices_of(catalogue, best, question, training)),
        probabilities=np.exp(np.minimum(found.whole - best.scores, 0) / 2),
        deltas=criteria - criteria[0],
    )


def _review(average: ModelAverage, catalogue: Catalogue, found: _Found, driver: Driver) -> None:
    problem = catalogue.problem
    model_search.review(average.models[0], problem)
    _warn_of_separation(catalogue, found)
    if problem.sample.family is None and found.best.losses[0] <= catalogue.exact_fit:
        inputs.warn(
            f"The terms {inputs.listing(average.models[0].terms)} fit the target exactly. All "
            "exact fits count as equally good, so only their charges and priors tell them apart. "
            "If the target was computed from those columns, exclude one."
        )
    if found.sampling is None:
        return
    if driver.clock.interrupted:
        inputs.warn(
            "The average was interrupted, so it is a sample, with standard errors up to "
            f"{found.errors.max():.2g}."
        )
    if not found.sampling.sweeps:
        inputs.warn(
            "There was no time to sample, so this averages only the best models that were found, "
            "and overstates how sure they are. Give it more time, or fewer terms."
        )
    elif found.doubtful:
        names = inputs.listing(catalogue.constraints.terms[t].name for t in found.doubtful)
        inputs.warn(
            f"The chains disagree about {names}, so the probabilities may be off by more than "
            "their standard errors. Give it more time; or allow fewer models, with exclude= or "
            "sizes=, so that all can be summed."
        )


def _warn_of_separation(catalogue: Catalogue, found: _Found) -> None:
    """Of a column that the best model lacks, but whose endless slope in others spoils the mean."""
    sample = catalogue.problem.sample
    posterior = found.posterior
    best = found.best.members[0]
    wild = np.array(posterior.variables, int)[posterior.covariance.diagonal()[:-1] > WILD_VARIANCE]
    if sample.family is None or not (suspects := sorted(set(wild.tolist()) - set(best))):
        return
    members = [*suspects, *best]
    fit = glm.fit(sample.columns(members), *sample.outcomes)
    if separating := [members[j] for j in fit.separating if j < len(suspects)]:
        glm.warn_separated([sample.names[j] for j in separating], sample.family)
