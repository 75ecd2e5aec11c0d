"""Sample splitting: some rows choose a model and the others fit it, so that its tests hold."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs.messages import shown
from toolkit.subsets.losses.definitions import independent_basis
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.moments import Moments
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.results.likelihood import Likelihood
from toolkit.subsets.results.regression import LeastSquares
from toolkit.subsets.results.training import Holdout, Training, observed_in, training_of

FEWEST = 3  # observations on either side of a split


def read_share(holdout: Any) -> float:
    if not 0 < inputs.number(holdout, "holdout") < 1:
        raise ValueError(
            f"holdout is the share of the rows that is kept for the fit, between 0 and 1, not "
            f"{shown(holdout)}. Try 0.5, or leave it out."
        )
    return float(holdout)


def split(given: Observations, share: float, seed: int) -> tuple[Observations, Observations]:
    """The rows that choose, and those that are held out. Whole weights are dealt out copy by copy,
    as a table of counts needs."""
    rng = np.random.default_rng(seed)
    rows = given.rows
    if rows.copies and rows.weighted:
        held = rng.binomial(rows.weights.astype(np.int64), share).astype(float)
        parts = [rows.weights - held, held]
        counts = [int(part.sum()) for part in parts]
    else:
        is_held = rng.permutation(rows.count) < round(share * rows.count)
        parts = [rows.weights * ~is_held, rows.weights * is_held]
        counts = [int(np.count_nonzero(part)) for part in parts]
    if min(counts) < FEWEST:
        raise ValueError(
            f"holdout={share:g} leaves {counts[0]:,} rows to choose a model and {counts[1]:,} to "
            f"fit it, and each needs {FEWEST} or more. Take a share nearer to 0.5."
        )
    choosing, fitting = (given.take(np.flatnonzero(part), part[part > 0]) for part in parts)
    return choosing, fitting


def refit(problem: Problem, members: tuple[int, ...], held_out: Observations) -> Training:
    """What a result needs to fit those variables of `problem` on other rows, without a ridge."""
    chose = problem.sample
    assert chose.rows is not None
    try:
        with warnings.catch_warnings():  # they would speak of columns that were not chosen
            warnings.simplefilter("ignore", UserWarning)
            barred = np.delete(chose.kept, list(problem.include + problem.free)).tolist()
            plain = replace(held_out, design=None)
            again = pose(plain, criterion=problem.criterion, family=chose.family, exclude=barred)
    except ValueError as error:
        raise ValueError(f"In the held-out rows: {error} Or hold out more rows.") from error
    sample = again.sample
    fitted = _estimable(sample.moments, chose.kept, members)
    aliased = tuple(j for j in members if j not in fitted)
    if aliased:
        inputs.warn(
            f"The held-out rows cannot estimate {inputs.listing(chose.names[j] for j in aliased)}, "
            "which is constant or dependent there, and gets a coefficient of 0. Hold out more "
            "rows, or merge rare levels."
        )
    columns = chose.kept[list(fitted)]
    training = training_of(again, [np.searchsorted(sample.kept, columns).tolist()], brief=False)
    if sample.family is None:
        moments = sample.moments
        residual = LeastSquares(moments, columns.tolist(), moments.targets).residual_lengths
        loss = float(residual[0] / moments.lengths[moments.targets[0]]) ** 2
    else:
        likelihood = Likelihood(replace(sample, kept=chose.kept), fitted)  # numbered as before
        loss = likelihood.fit(fitted).deviance / likelihood.fit(fitted).null_deviance
        training = replace(training, likelihood=likelihood)
    return replace(
        training,
        design=chose.design,
        observed=observed_in(replace(sample, design=chose.design)),
        holdout=Holdout(tuple(held_out.rows.kept.tolist()), chose.rows, aliased, loss),
    )


def _estimable(moments: Moments, kept: np.ndarray, members: tuple[int, ...]) -> tuple[int, ...]:
    """The members that are independent of those before them."""
    if independent_basis(moments.vectors_of(kept[list(members)])) is not None:
        return members
    found: list[int] = []
    for j in members:
        if independent_basis(moments.vectors_of(kept[[*found, j]])) is not None:
            found.append(j)
    return tuple(found)
