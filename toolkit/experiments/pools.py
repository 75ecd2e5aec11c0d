"""One trial's pool: a random split of the rows, and the outputs of models trained on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit import datasets
from toolkit.experiments.networks import MAX_MODELS, SETTINGS, Networks
from toolkit.inputs import complete_rows, read_table, read_target, whole
from toolkit.tracebacks import public

ModelMaker = Callable[[np.ndarray, np.ndarray, np.ndarray, int, int], tuple[Any, Any]]

_TRAINING_SHARE = 0.7
_FEWEST_ROWS = 15  # leaves a training row for each of ten folds


class Pool(NamedTuple):
    """Models' outputs, a column each, and the target, on the training rows and the test rows."""

    train: pd.DataFrame
    y_train: pd.Series
    test: pd.DataFrame
    y_test: pd.Series


@public
def make_pool(
    name: str | tuple[Any, Any],
    models: int = 30,
    *,
    seed: int = 0,
    trial: int = 0,
    make_models: ModelMaker | None = None,
    missing: str = "raise",
) -> Pool:
    """Split the rows 70/30 at random and train a pool: the one that `run` has in that trial.

    `name` is a bundled regression, or your own `(table, target)`. `missing="drop"` leaves out rows
    with a gap. Otherwise gaps in your table are refused, and those of a bundled set get their
    column's median over the training rows.

    `make_models(x_train, y_train, x_test, count, seed)` gets arrays, and returns the outputs of
    `count` models on the training rows and on the test rows. The default is `SETTINGS[name]` for
    the four data sets of the paper, and otherwise `Networks()`.

    Parameters
    ----------
    name : a bundled regression, or your own `(table, target)`.
    models : how many models to train.
    seed, trial : together they fix the split and the models.
    make_models : what trains the pool, as described above.
    missing : "raise" or "drop".

    Returns
    -------
    A `Pool`: the models' outputs and the target, on the training rows and on the test rows.

    Examples
    --------
    >>> pool = make_pool("cpu", 5)
    >>> pool.train.shape, pool.test.shape
    ((146, 5), (63, 5))
    """
    experiment = Experiment.read(name, make_models, missing, seed)
    return experiment.pool(whole(trial, "trial", 0), whole(models, "models", 1, MAX_MODELS))


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all trials share, checked. It is sent to workers, so it must pickle."""

    x: np.ndarray
    y: pd.Series
    make_models: ModelMaker
    seed: int

    @classmethod
    def read(
        cls, name: Any, make_models: ModelMaker | None, missing: str, seed: int
    ) -> "Experiment":
        if make_models is not None and (isinstance(make_models, type) or not callable(make_models)):
            raise ValueError(
                "make_models must be a function of (x_train, y_train, x_test, count, seed), or an "
                "instance such as Networks(epochs=500)."
            )
        x, y = _regression(name, missing)
        if make_models is None:
            make_models = SETTINGS.get(name, Networks()) if isinstance(name, str) else Networks()
        return cls(x, y, make_models, whole(seed, "seed", 0))

    def seeds(self, trial: int) -> list[int]:
        """A trial's seeds for its split, its models and its folds; below 2³¹, as libraries ask."""
        return (np.random.SeedSequence([self.seed, trial]).generate_state(3) >> 1).tolist()

    def pool(self, trial: int, count: int) -> Pool:
        split_seed, model_seed, _ = self.seeds(trial)
        rows = np.random.default_rng(split_seed).permutation(len(self.x))
        seen, unseen = np.split(rows, [round(_TRAINING_SHARE * len(rows))])
        x, gaps = self.x, np.isnan(self.x)
        if gaps.any():
            x = np.where(gaps, np.nanmedian(x[seen], axis=0), x)
        y_train, y_test = self.y.iloc[seen], self.y.iloc[unseen]
        made = self.make_models(x[seen], y_train.to_numpy(copy=True), x[unseen], count, model_seed)
        if not isinstance(made, tuple | list) or len(made) != 2:
            raise ValueError("make_models must return a pair: training outputs and test outputs.")
        train = _outputs(made[0], y_train.index, count, "training")
        test = _outputs(made[1], y_test.index, count, "test")
        if not train.columns.equals(test.columns):
            raise ValueError(
                "make_models must give its training and test outputs the same columns."
            )
        return Pool(train, y_train, test, y_test)


def _regression(name: Any, missing: str) -> tuple[np.ndarray, pd.Series]:
    bundled = isinstance(name, str)
    if not bundled and not (isinstance(name, tuple) and len(name) == 2):
        raise ValueError("Pass the name of a bundled data set, or the pair (table, target).")
    data, target = datasets.load(name) if bundled else name
    if bundled and not pd.api.types.is_numeric_dtype(target):
        raise ValueError(f"{name!r} has no numeric target, so it is not a regression.")
    table = read_table(data, "table")
    y = read_target(target, table, "target")
    if len(y.columns) != 1:
        raise ValueError(f"target must be one column, not {len(y.columns)}.")
    x, series = (
        table.values,
        pd.Series(y.values[:, 0], y.index, name=y.columns[0] if y.named else None),
    )
    if not (bundled and missing == "raise"):
        rows = complete_rows(missing, table=table, target=y)
        if rows is not None:
            x, series = x[rows], series[rows]
    if len(x) < _FEWEST_ROWS:
        raise ValueError(f"A trial needs at least {_FEWEST_ROWS} rows, and table has {len(x)}.")
    if series.min() == series.max():
        raise ValueError("target is constant, so there is nothing to predict.")
    return x, series


def _outputs(made: Any, index: pd.Index, count: int, part: str) -> pd.DataFrame:
    name = f"the {part} output of make_models"
    table = read_table(made, name, screen=False)
    if table.values.shape != (len(index), count):
        raise ValueError(
            f"The {part} output of make_models has shape {table.values.shape}, but needs a row for "
            f"each {part} row and a column for each model: {(len(index), count)}."
        )
    complete_rows(None, **{name: table})
    columns = table.columns if table.named else [f"model_{j}" for j in range(count)]
    return pd.DataFrame(table.values, index, list(columns), copy=True)
