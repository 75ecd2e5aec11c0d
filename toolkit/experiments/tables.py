"""Summaries of the frame that `run` returns."""

import pandas as pd

from toolkit.inputs import choice
from toolkit.tracebacks import public


@public
def error_table(results: pd.DataFrame) -> pd.DataFrame:
    """The mean test error over the trials: a row for each method, a column for each pool size.

    Parameters
    ----------
    results : a frame from `run`.

    Returns
    -------
    A frame of mean absolute errors.
    """
    means = _by_trial(results, "mae").mean().unstack("models")
    return means.loc[results["method"].unique()].rename_axis("method")


@public
def paired_tests(results: pd.DataFrame, against: str = "pcr_star") -> pd.DataFrame:
    """Two-tailed paired t-tests of each other method against one, by method and pool size.

    `difference` is the mean of the method's error minus that of `against`, so it is positive where
    `against` wins. Methods that tie in every trial get t = 0 and p = 1.

    The trials share rows, so they are not independent: these p-values, like the paper's, tell
    whether another split of this table would agree, and overstate what new data would.

    Parameters
    ----------
    results : a frame from `run`.
    against : the method that the others are compared with.

    Returns
    -------
    A frame, with a row for each other method and pool size.
    """
    from scipy.stats import ttest_1samp

    errors = _by_trial(results, "mae")
    choice(against, "against", results["method"].unique())
    if len(errors) < 2:
        raise ValueError("A t-test needs at least 2 trials, and results has 1.")
    differences = errors.drop(columns=against, level="method").sub(errors[against], level="models")
    tests = ttest_1samp(differences, 0)
    table = (
        differences.mean().to_frame("difference").assign(t=tests.statistic, p_value=tests.pvalue)
    )
    table.loc[(differences == 0).all(), ["t", "p_value"]] = 0.0, 1.0
    return table


@public
def stopping_table(results: pd.DataFrame) -> pd.DataFrame:
    """Where each rule stopped: its fewest, median and most components, by method and pool size.

    Parameters
    ----------
    results : a frame from `run`.

    Returns
    -------
    A frame of numbers of components.
    """
    kept = _by_trial(results, "n_components").dropna(axis=1).astype(int)
    return pd.DataFrame({"fewest": kept.min(), "median": kept.median(), "most": kept.max()})


def _by_trial(results: pd.DataFrame, column: str) -> pd.DataFrame:
    """A row for each trial, and a column for each method and pool size, in the methods' order."""
    keys = ["trial", "method", "models"]
    if not isinstance(results, pd.DataFrame) or not {*keys, column} <= set(results):
        raise ValueError("results must be a frame from run(), or one of those from replicate().")
    if results.duplicated(keys).any():
        raise ValueError("results holds a trial twice: summarise one run at a time.")
    table = results.pivot(index="trial", columns=["method", "models"], values=column)
    methods = results["method"].unique()
    order = [(method, size) for method in methods for size in sorted(table[method])]
    return table[order]
