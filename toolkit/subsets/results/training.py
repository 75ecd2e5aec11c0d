"""What a result remembers of its data, so that any kept subset can be fitted and used later."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.inputs.messages import joined, shown
from toolkit.subsets.problem.formulas.design import Design
from toolkit.subsets.problem.moments import Moments
from toolkit.subsets.problem.offsets import OffsetSource
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.problem.sample import Sample
from toolkit.subsets.results.likelihood import Likelihood
from toolkit.subsets.results.regression import Scoring, scoring_of

LARGE = 2**18
"""Moments of more numbers than this are projected at once, and kept out of running checkpoints."""


class Observed(NamedTuple):
    """What was fitted, for a display to say."""

    n: int  # for BIC and standard errors
    rows: int  # those of the table that were used
    weights: str | None  # "copies" or "relative", unless all are 1
    target: str
    event: str | None  # of a target with two values, the one that is modelled
    trials: int | None  # their total
    offset: bool


class Holdout(NamedTuple):
    """A model that was chosen on some rows, and is fitted on the others."""

    rows: tuple[int, ...]  # the positions of those others in the caller's table
    choosing: int  # the n that chose
    aliased: tuple[int, ...]  # members that are constant or dependent on the rows of the fit
    loss: float  # of the fit


@dataclass(frozen=True, eq=False)
class Training:
    """One for all the subsets of a search. It shares no memory with the caller's data."""

    whole: Moments
    unprojected: tuple[int, ...] | None  # the columns in use; None once `whole` is projected
    taken: tuple[int, ...]  # the positions of targets that are columns of the table
    pairwise: bool  # whether new rows may have gaps
    scoring: Scoring | None  # for `r2` on data
    design: Design | None  # of a formula
    likelihood: Likelihood | None = None  # for `deviance`; a file holds the fits in its place
    observed: Observed | None = None  # None for `cov=`, and from an older file
    aside: tuple[int, ...] = ()  # the positions of columns that are the offset or the trials
    offset_source: OffsetSource | None = None
    holdout: Holdout | None = None

    @property
    def rows(self) -> int | None:
        """n, if it is known."""
        if self.observed is not None:
            return self.observed.n
        return None if self.scoring is None else self.scoring.rows

    @cached_property
    def moments(self) -> Moments:
        """Within the span of the columns in use. Every fit is made from these, saved or not."""
        return self.whole if self.unprojected is None else self.whole.projected(self.unprojected)


def training_of(problem: Problem, subsets: Iterable[Iterable[int]], brief: bool) -> Training:
    """`brief` leaves out what only `reconstruct` and `explained` need, if that is much."""
    sample, variables = problem.sample, sorted(set[int]().union(*subsets))
    moments, used = sample.moments, tuple(sample.kept[variables].tolist())
    scoring = likelihood = None
    if sample.family is not None:
        likelihood = Likelihood(sample, variables)
    elif problem.criterion == "r2" and sample.target is not None:
        scoring = scoring_of(problem)
    if brief and len(moments.vectors) * len(used) > LARGE:
        used = used if scoring else used[:1]
        moments = moments.restricted(used)
    found = Training(
        whole=moments,
        unprojected=used,
        taken=() if sample.target is None else sample.target.taken,
        pairwise=sample.pairwise,
        scoring=scoring,
        design=sample.design,
        likelihood=likelihood,
        observed=observed_in(sample),
        aside=sample.aside,
        offset_source=sample.offset_source,
    )
    if moments.vectors.size > LARGE:
        return replace(found, whole=found.moments, unprojected=None)
    return found


def observed_in(sample: Sample) -> Observed | None:
    if sample.rows is None:
        return None
    weighted = (sample.weights != 1).any()
    return Observed(
        n=sample.rows,
        rows=len(sample.weights),
        weights=("copies" if sample.copies else "relative") if weighted else None,
        target=_target_name(sample),
        event=_event(sample),
        trials=None if sample.trials is None else round(sample.weights @ sample.trials),
        offset=sample.offset is not None,
    )


def _target_name(sample: Sample) -> str:
    target = sample.target
    formula = "" if sample.design is None else sample.design.formula
    if left := formula.rpartition("~")[0].strip():
        return left
    if target is not None and target.taken:
        return joined([str(sample.table.columns[j]) for j in target.taken])
    if target is not None and target.named and not target.classes:
        return joined([str(name) for name in target.columns])
    return "the target"


def _event(sample: Sample) -> str | None:
    target = sample.target
    if target is None or len(target.columns) > 1 or sample.trials is not None:
        return None
    if sample.family == "poisson":
        return None
    if target.classes:
        return shown(target.columns[0])
    values = target.values[~np.isnan(target.values)]
    if sample.family == "binomial" or np.isin(values, (0, 1)).all():
        return f"{values.max():g}"
    return None
