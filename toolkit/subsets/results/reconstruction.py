"""The regressions of the table's own columns on one subset."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.subsets.problem.moments import LABELS, OMITTED, Moments
from toolkit.subsets.results.model import Model, patterns
from toolkit.subsets.results.regression import LeastSquares

if TYPE_CHECKING:
    import pandas as pd


def explained(model: Model) -> "pd.Series":
    moments, columns = _table(model, "explained")
    r2 = _fit(model, moments, columns).r2
    r2[np.isin(columns, model.brought)] = 1
    return _by_column(r2, moments, columns, "r2")


def residual_sd(model: Model) -> "pd.Series":
    moments, columns = _table(model, "residual_sd")
    fit = _fit(model, moments, columns)
    if moments.means is None:  # a covariance matrix, whose lengths are the deviations
        deviations = fit.residual_lengths
    elif model.training and model.training.rows:
        deviations = fit.sigma(model.training.rows, model.question.intercept)
    else:
        raise ValueError(
            "residual_sd needs the number of rows, which this older file did not save. Repeat the "
            "search; an exact one is done at once with resume=."
        )
    deviations[np.isin(columns, model.brought)] = 0
    return _by_column(deviations, moments, columns, "residual_sd")


def explained_on(model: Model, new: Any, sample_weight: Any) -> "pd.Series":
    import pandas as pd

    moments, columns = _table(model, "explained_on")
    training = model.training
    assert training is not None
    if moments.means is None:
        raise ValueError("explained_on needs the means, which cov= lacks. Search on the data.")
    if training.design is None:
        names = moments.names[: moments.width]
        needed = columns.tolist()
        actual = inputs.read_new(new, names, moments.named, needed, gaps=training.pairwise)
    else:
        columns = columns[~np.isin(columns, training.taken)]
        actual = training.design.build(new, [moments.names[j] for j in columns])
    rows = inputs.usable_rows("pairwise", sample_weight, new=actual)
    values = actual.values[rows.kept]
    place = {j: i for i, j in enumerate(columns.tolist())}
    rebuilt = _rebuild(model, moments, values[:, [place[j] for j in model.chosen]], columns)
    units = np.where(moments.slots[columns] >= 0, moments.lengths[columns], np.inf)
    errors = np.square([(values - guess) / units for guess in (rebuilt, moments.means[columns])])
    missed, total = rows.weights @ np.nan_to_num(errors)
    r2 = 1 - missed / np.where(total > 0, total, np.nan)
    return pd.Series(r2, pd.Index(actual.columns, tupleize_cols=False), name="r2")


def dropped_r2(model: Model) -> float:
    moments, columns = _table(model, "dropped_r2")
    dropped = columns[~np.isin(columns, model.brought) & (moments.slots[columns] >= 0)]
    return float(_fit(model, moments, dropped).r2.mean()) if len(dropped) else float("nan")


def reconstruct(model: Model, new: Any, means: Any) -> Any:
    moments, columns = _table(model, "reconstruct")
    moments = _with_means(moments, means)
    given = model.read(new)
    rebuilt = np.empty((len(given.values), moments.width))
    rebuilt[:, columns] = _rebuild(model, moments, given.values, columns)
    known = ~np.isnan(given.values)  # these come back to the last bit
    rebuilt[:, model.chosen] = np.where(known, given.values, rebuilt[:, model.chosen])
    if not moments.named:
        return rebuilt[:, columns]
    import pandas as pd

    names = pd.Index([moments.names[j] for j in columns], tupleize_cols=False)
    return pd.DataFrame(rebuilt[:, columns], given.index, names)


def _table(model: Model, wanted: str) -> tuple[Moments, np.ndarray]:
    """The moments, and the positions of the numeric columns in the caller's order."""
    moments = model.moments(wanted)
    if (moments.slots == OMITTED).any():
        raise ValueError(
            f"{wanted} needs the correlations of every column, which were too many for this "
            "file. Repeat the search; an exact one goes on from here with resume=."
        )
    columns = np.flatnonzero(moments.slots[: moments.width] != LABELS)
    assert model.training is not None
    if (design := model.training.design) is not None:
        columns = np.array(sorted(columns, key=lambda j: design.order(moments.names[j])))
    return moments, columns


def _spanning(model: Model, moments: Moments, chosen: np.ndarray) -> np.ndarray:
    """Places in `chosen` that span it. Only a ridge or a deviance lets it hold near copies."""
    if model.question.ridge or model.question.family:
        return inputs.independent_columns(moments.vectors_of(chosen).T)
    return np.arange(len(chosen))


def _fit(model: Model, moments: Moments, goals: np.ndarray) -> LeastSquares:
    chosen = np.array(model.chosen, np.intp)
    return LeastSquares(moments, chosen[_spanning(model, moments, chosen)].tolist(), goals)


def _rebuild(model: Model, moments: Moments, values: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The goals by least squares. A row with gaps is fitted on the members that it has."""
    assert moments.means is not None
    chosen = np.array(model.chosen, np.intp)
    fitted = np.empty((len(values), len(goals)))
    for rows, present in patterns(values):
        used = np.flatnonzero(present)[_spanning(model, moments, chosen[present])]
        fit = LeastSquares(moments, chosen[used].tolist(), goals)
        fitted[rows] = fit.predict(values[rows][:, used], moments.means)
    return fitted


def _by_column(values: np.ndarray, moments: Moments, columns: np.ndarray, name: str) -> "pd.Series":
    import pandas as pd

    names = pd.Index([moments.names[j] for j in columns], tupleize_cols=False)
    return pd.Series(values, names, name=name)


def _with_means(moments: Moments, means: Any) -> Moments:
    """A covariance matrix lacks the means, so the caller must supply them."""
    if moments.means is not None:
        if means is not None:
            raise ValueError("means is for a search on cov=. This one knows them: leave it out.")
        return moments
    if means is None:
        raise ValueError(
            "cov= does not hold the columns' means. Pass them as means=, one for each column, or "
            "means=0 if new is centred. Its units must be those of cov."
        )
    if np.isscalar(means):
        return replace(moments, means=np.full(moments.width, inputs.number(means, "means")))
    values = inputs.read_new(means, moments.names, moments.named, name="means").values
    if len(values) != 1:
        raise ValueError(f"means must be one row, not {len(values):,}.")
    return replace(moments, means=values[0])
