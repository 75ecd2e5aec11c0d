"""The published tables, and the protocol that repeats them."""

from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from toolkit.experiments.pools import ModelMaker
from toolkit.experiments.tables import error_table, paired_tests
from toolkit.experiments.trials import run
from toolkit.inputs import choice
from toolkit.tracebacks import public

_NAMES = ("bodyfat", "housing", "auto_mpg", "cpu")


@public
def published(name: str) -> pd.DataFrame:
    """Merz and Pazzani's mean test errors on a data set, laid out as by `error_table`.

    The figures are those of "Handling Redundancy in Ensembles of Learned Models Using Principal
    Components", tables 0.2 to 0.5.

    Parameters
    ----------
    name : "auto_mpg", "bodyfat", "cpu" or "housing".

    Returns
    -------
    A frame, with a row for each method and a column for each pool size.

    Examples
    --------
    >>> float(published("bodyfat").loc["pcr_star", 30])
    0.8
    """
    tables = pd.read_csv(Path(__file__).with_name("published.csv"), index_col=["dataset", "method"])
    table = tables.loc[choice(name, "name", _NAMES)].dropna(axis=1)
    return table.rename(columns=int).rename_axis(columns="models")


@public
def replicate(
    trials: int = 20,
    seed: int = 0,
    *,
    make_models: ModelMaker | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> dict[str, pd.DataFrame]:
    """The whole protocol: `run` on each of the four data sets, at every published pool size.

    Parameters
    ----------
    trials : how many random splits of each data set.
    seed : for the splits, the models and the folds.
    make_models : what trains a pool, as `make_pool` describes; by default small networks.
    workers : threads; by default one for each core.
    executor : a `concurrent.futures.Executor`, which takes the place of the threads.
    progress : whether to show a bar; by default after a second.

    Returns
    -------
    A dict from the name of each data set to its frame from `run`.
    """
    return {
        name: run(
            name,
            published(name).columns,
            trials,
            seed,
            make_models=make_models,
            workers=workers,
            executor=executor,
            progress=progress,
        )
        for name in _NAMES
    }


@public
def side_by_side(results: pd.DataFrame, name: str) -> pd.DataFrame:
    """A table of text: our error, a mark of significance, and the published error in brackets.

    ▲ marks an error significantly higher than PCR*'s, and ▼ a lower one (paired t-test, 5%).

    Parameters
    ----------
    results : a frame from `run`.
    name : "auto_mpg", "bodyfat", "cpu" or "housing".

    Returns
    -------
    A frame, with a row for each method and a column for each pool size.
    """
    ours, theirs, tests = error_table(results), published(name), paired_tests(results)
    digits = 1 if name == "cpu" else 2
    significant = tests.loc[tests["p_value"] <= 0.05, "difference"]

    def cell(method: str, size: int) -> str:
        difference = significant.get((method, size), 0)
        mark = " ▲" if difference > 0 else " ▼" if difference < 0 else ""
        printed = f" ({theirs.loc[method, size]:.{digits}f})" if size in theirs else ""
        return f"{ours.loc[method, size]:.{digits}f}{mark}{printed}"

    cells = [[cell(method, size) for size in ours.columns] for method in ours.index]
    return pd.DataFrame(cells, ours.index, ours.columns)
