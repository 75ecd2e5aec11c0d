"""The family of a deviance, and the vectors that say which of its columns are independent."""

from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.subsets.losses import factors, fit
from toolkit.subsets.losses.columns import remote_columns
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.sample import Sample


def read_family(given: Observations, family: Any) -> str:
    """The family of `criterion="deviance"`, checked against the target."""
    target = given.target
    assert target is not None
    if family is not None:
        family = inputs.choice(family, "family", ("binomial", "poisson"))
    if len(target.columns) > 1:
        raise ValueError(
            "deviance needs one target, of two classes or of counts, but target has more columns "
            "or classes. Use criterion='pillai' or 'wilks'."
        )
    if given.trials is not None:
        _check_trials(given, family)
        return "binomial"
    levels = np.unique(target.values)
    if family == "poisson":
        if target.classes and not isinstance(target.columns[0], bool | np.bool_):
            raise ValueError("family='poisson' needs counts, but target holds class labels.")
        if levels[0] < 0:
            raise ValueError(f"family='poisson' needs counts, but target holds {levels[0]:g}.")
        if levels[-1] == 0:
            raise ValueError("target is 0 in every row, so there is nothing to explain.")
        if (broken := levels % 1 != 0).any():
            inputs.warn(
                f"family='poisson' is for counts, but target holds {levels[broken][0]:g}. The "
                "standard errors, AIC and BIC then depend on its units."
            )
        return "poisson"
    if len(levels) != 2:
        raise ValueError(
            f"The binomial family needs a target of two classes, but this has {len(levels):,} "
            "values. For counts pass family='poisson', for successes out of several trials=, and "
            "for measurements criterion='r2'."
        )
    return "binomial"


def weigh_vectors(sample: Sample) -> None:
    """Replace the vectors of least squares where they would mislead a likelihood.

    Two remote columns whose far cells share a row look like copies, unless that row is scaled down.
    And under an offset or trials, what there is to explain is the empty model's residual.
    """
    y, weights, family, intercept, offset = sample.outcomes
    if sample.ridge and len(sample.responses) and len(y) <= len(sample.kept):
        return  # any columns are independent, and a second copy of them would be large
    remote = {} if sample.ridge else remote_columns(sample.table.values, y, family, intercept)
    remote = {i: remote[j] for i, j in enumerate(sample.kept.tolist()) if j in remote}
    if not remote and sample.offset is None and sample.trials is None:
        return
    x = sample.columns(range(len(sample.kept)))
    excess = np.ones(len(y))
    for j, (centre, remoteness) in remote.items():
        x[:, j] -= centre
        distances = np.abs(x[:, j])
        excess = np.maximum(excess, distances / distances.max() * remoteness)
    null_predictor = np.full(len(y), fit.null_intercept(sample.outcomes)) + offset
    residuals = y - fit.mean(null_predictor, family)
    weights = weights / excess**2
    rows = inputs.Rows(np.arange(len(y)), weights / weights.mean(), len(y), copies=False)
    unit = inputs.standardise(np.column_stack([x, residuals]), rows, intercept).unit
    vectors = factors.compress(unit).T
    sample.variables = vectors[:-1]
    sample.responses = vectors[-1:]


def _check_trials(given: Observations, family: str | None) -> None:
    target = given.target
    trials = given.trials
    assert target is not None
    assert trials is not None
    if family == "poisson":
        raise ValueError(
            "trials belongs to the binomial family. For a count's exposure, pass its logarithm as "
            "offset=."
        )
    if target.classes:
        raise ValueError("With trials=, target counts the successes, but it holds class labels.")
    successes = target.values[:, 0]

    def row(wrong: np.ndarray) -> tuple[int, str]:
        return int(wrong.argmax()), given.source.row_name(int(given.rows.kept[wrong.argmax()]))

    if (wrong := (trials < 1) | (trials % 1 != 0)).any():
        i, name = row(wrong)
        raise ValueError(
            f"trials must be whole numbers of at least 1, but is {trials[i]:g} in {name}. Leave "
            "out any row that has no trial."
        )
    if (wrong := (successes < 0) | (successes > trials) | (successes % 1 != 0)).any():
        i, name = row(wrong)
        raise ValueError(
            f"target counts the successes out of trials, but is {successes[i]:g} out of "
            f"{trials[i]:g} in {name}. Pass whole counts from 0 to trials, not shares."
        )
    if not 0 < successes.sum() < trials.sum():
        raise ValueError("target has only successes or only failures: nothing is to explain.")
