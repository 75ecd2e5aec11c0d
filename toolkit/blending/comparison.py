"""`compare_blends`: held-out errors of whole methods, tuning included."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.blending.gaps.checks import warn_of_sparse_models
from toolkit.blending.gaps.normal import estimable
from toolkit.blending.methods.options import LOSSES, METHODS, read_options
from toolkit.blending.methods.tuning import BlendFitter
from toolkit.blending.probabilities.methods import METHODS as POOLS
from toolkit.blending.probabilities.methods import PoolFitter, log_probabilities
from toolkit.blending.probabilities.reading import read_labelled_rows
from toolkit.blending.rows import check_rows, loss_function, read_input
from toolkit.blending.validation.curve import ErrorCurve
from toolkit.blending.validation.leaks import leaking_models, without_leaks
from toolkit.inputs import choice, flag, whole
from toolkit.inputs.folds import Folds, read_folds
from toolkit.inputs.messages import shown
from toolkit.progress import progress_bar
from toolkit.tracebacks import public

BASELINES = ("mean", "best_single")
_OPTIONS = ("method", "rule", "loss", "intercept", "size")


@public
def compare_blends(
    outputs: Any,
    y: Any,
    methods: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None,
    folds: Any = 10,
    *,
    loss: str = "squared",
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    seed: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Held-out errors of blending methods, beside the plain mean and the best single model.

    Each method is tuned, and the single model is picked, on the training part of each split alone,
    with inner folds of the same kind as `folds`.

    Parameters
    ----------
    outputs : array or frame, with a column for each model. With `loss="log"`, class probabilities
        in any form that `blend_probabilities` takes.
    y : the target, or the class of each row. A Series is aligned with a frame by index.
    methods : names of methods, by default all, or `{label: options of blend}`.
    folds : a count, one label per row, (train, test) index pairs or a scikit-learn splitter.
    loss : "squared", "absolute", or "log", which compares the methods of `blend_probabilities`.
    intercept : whether the methods may have a constant term.
    sample_weight : each row's weight, in the fits and in the errors.
    missing : "raise"; "drop", to leave out the rows with a gap; or "fill", to estimate a missing
        output from the others in its row, inside each training part.
    seed : how a count of folds deals out the rows.
    progress : a bar of the splits done; by default after a second.

    Returns
    -------
    A frame by method, best first, that `toolkit.plots.blending.plot_comparison` draws.
    `error` is the mean held-out loss, and `std_error` its standard error between splits. `vs_mean`
    and `vs_best_single` are differences from the baselines, negative where the method is better.
    Their standard errors, `vs_mean_se` and `vs_best_single_se`, are paired: judge by these.
    Splits that test a row more than once get Nadeau and Bengio's correction.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=100)
    >>> outputs = y[:, None] + rng.normal(size=(100, 2)) * [0.1, 1]
    >>> table = compare_blends(outputs, y, {"one": {"rule": 1}})
    >>> table["error"].round(2).to_dict()
    {'best_single': 0.01, 'one': 0.26, 'mean': 0.27}
    """
    loss, seed = choice(loss, "loss", (*LOSSES, "log")), whole(seed, "seed", 0)
    kind = _Classifiers if loss == "log" else _Regressors
    contest = kind(outputs, y, methods, loss, flag(intercept, "intercept"), sample_weight, missing)
    checked = contest.checked
    outer = read_folds(folds, checked.table, seed, checked.kept, checked.y)
    losses, weights = [], []
    with progress_bar(len(outer), "comparing blends", progress) as bar:
        for train, test in outer:
            losses.append(
                contest.losses(train, outer.within(train) if contest.tuned else None, test)
            )
            weights.append(contest.rows.weights[test].sum())
            bar.update()
    labels = [*contest.entries, "best_single"]
    table = paired_table(labels, np.array(losses), np.array(weights), outer.variance_factor)
    table = table.sort_values("error", kind="stable")
    table.attrs["loss"] = loss
    return table


class _Regressors:
    """The rows, and the `entries` that compete on them, by label."""

    def __init__(
        self,
        outputs: Any,
        y: Any,
        methods: Any,
        loss: str,
        intercept: bool,
        weights: Any,
        missing: str,
    ) -> None:
        common = {"loss": loss, "intercept": intercept}
        listed = _read_methods(methods, METHODS, _OPTIONS)
        self.entries = {
            label: read_options(**(common | options)) for label, options in listed.items()
        }
        self.loss, self.tuned = loss, any(options.tuned for options in self.entries.values())
        self.checked = read_input(outputs, y, weights, missing)
        self.rows, models = self.checked.sample, self.checked.table.columns
        check_rows(len(self.rows))
        if self.rows.gaps:
            warn_of_sparse_models(models, estimable(self.rows.outputs))
        exposed = any(METHODS[options.method].negative_weights for options in self.entries.values())
        self.rows, self.leaks = without_leaks(
            self.rows, leaking_models(self.rows, models) if exposed else []
        )

    def losses(self, train: np.ndarray, inner: Folds | None, test: np.ndarray) -> np.ndarray:
        """The summed test loss of each entry, and last that of the best single model."""
        part, held = self.rows[train], self.rows[test]
        every = BlendFitter(part, inner)
        guarded = BlendFitter(part, inner, self.leaks) if self.leaks else every
        completed = {fitter: fitter.completed(held.outputs) for fitter in {every, guarded}}
        predictions = []
        for options in self.entries.values():
            fitter = guarded if METHODS[options.method].negative_weights else every
            fit = fitter.fit(options, scored=False)
            predictions.append(completed[fitter] @ fit.weights[fitter.used] + fit.intercept)
        loss_of = loss_function(self.loss)
        single = np.argmin(part.weights @ loss_of(every.sample.outputs - part.y[:, None]))
        predictions.append(completed[every][:, single])
        return loss_of(np.array(predictions) - held.y) @ held.weights


class _Classifiers:
    """As `_Regressors`, under the log loss."""

    def __init__(
        self,
        outputs: Any,
        y: Any,
        methods: Any,
        loss: str,
        intercept: bool,
        weights: Any,
        missing: str,
    ) -> None:
        if not intercept:
            raise ValueError('intercept=False does not apply to loss="log". Leave it out.')
        self.entries = {
            label: choice(options.get("method", "ridge"), "method", POOLS)
            for label, options in _read_methods(methods, POOLS, ["method"]).items()
        }
        self.tuned = any(POOLS[method].average is None for method in self.entries.values())
        self.rows, _, self.checked = read_labelled_rows(outputs, y, weights, missing)
        if self.rows.gaps:
            warn_of_sparse_models(self.checked.table.columns, estimable(self.rows.layers[0]))

    def losses(self, train: np.ndarray, inner: Folds | None, test: np.ndarray) -> np.ndarray:
        """The summed test loss of each entry, and last that of the best single model."""
        fitter = PoolFitter(self.rows[train], inner)
        part, held, logs = fitter.rows, fitter.completed(self.rows[test]), []
        for method in self.entries.values():
            fit = fitter.fit(method, scored=False)
            fit = fit._replace(weights=fit.weights[fitter.used])
            every = log_probabilities(held.layers, fit, method)
            logs.append(every[np.arange(len(held)), held.y])
        seen, unseen = (
            np.log(np.maximum(rows.of_true_class(), POOLS["mean"].smoothing))
            for rows in (part, held)
        )
        return -np.array([*logs, unseen[:, np.argmax(part.weights @ seen)]]) @ held.weights


def _read_methods(
    methods: Any, known: Collection[str], keys: Collection[str]
) -> dict[str, dict[str, Any]]:
    """The options of each entry by its label, with the plain mean first."""
    if methods is None or isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = list(known) if methods is None else [methods]
    if not isinstance(methods, Mapping):
        methods = {choice(name, "methods", known): {"method": name} for name in methods}
    entries = {"mean": {"method": "mean"}}
    for label, options in methods.items():
        if not isinstance(options, Mapping):
            raise ValueError(f"methods[{label!r}] must be a dict of options, not {shown(options)}.")
        for key in options:
            choice(key, f"An option in methods[{label!r}]", keys)
        entries[label] = dict(options)
    if "best_single" in entries or entries["mean"].get("method") != "mean":
        raise ValueError('The labels "mean" and "best_single" belong to the baselines.')
    return entries


def paired_table(
    labels: list[str], losses: np.ndarray, weights: np.ndarray, variance_factor: float = 1.0
) -> pd.DataFrame:
    """The columns of `compare_blends`, from splits × labels of summed losses, and split weights."""

    def pooled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curve = ErrorCurve.pooled(np.arange(len(labels)), values, weights, variance_factor)
        return curve.error, curve.std_error

    columns = {}
    columns["error"], columns["std_error"] = pooled(losses)
    for baseline in BASELINES:
        paired = pooled(losses - losses[:, [labels.index(baseline)]])
        columns[f"vs_{baseline}"], columns[f"vs_{baseline}_se"] = paired
    return pd.DataFrame(columns, pd.Index(labels, name="method", tupleize_cols=False))
