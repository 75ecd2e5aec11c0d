"""`blend_probabilities`: from classifiers' probabilities to a `ProbabilityBlend`."""

from typing import Any

from toolkit.blending.fitting import DEFAULT_FOLDS, wants_folds
from toolkit.blending.gaps.checks import warn_of_sparse_models
from toolkit.blending.gaps.new_rows import GapFiller
from toolkit.blending.probabilities.methods import METHODS, PoolFitter
from toolkit.blending.probabilities.reading import read_labelled_rows
from toolkit.blending.probabilities.result import ProbabilityBlend
from toolkit.inputs import choice, whole
from toolkit.inputs.folds import read_folds
from toolkit.tracebacks import public


@public
def blend_probabilities(
    outputs: Any,
    y: Any,
    *,
    method: str = "ridge",
    folds: Any = DEFAULT_FOLDS,
    sample_weight: Any = None,
    missing: str = "raise",
    seed: int = 0,
) -> ProbabilityBlend:
    """Weight classifiers, one weight each, so that their probabilities have the least log loss.

    Give probabilities for rows that the models were not trained on, as
    `toolkit.estimators.out_of_fold` makes them.

    Parameters
    ----------
    outputs :
        For two classes, a table with each model's probability of the later class in sorted order.
        For any number, an array of rows × models × classes, or `{model: table of rows × classes}`.
        Classes are matched by name where they have names, and are otherwise in sorted order.
    y : a class label for each row: text, booleans, categories or whole numbers.
    method :
        "ridge", a weighted sum of log probabilities, shrunk toward equal weights; "pcr", the same
        on their leading principal components; "mixture", the weighted mean of the probabilities
        with the best likelihood; "greedy", Caruana's selection; "mean", their plain mean.
    folds :
        A count, one label per row, (train, test) index pairs or a scikit-learn splitter. A blend
        with nothing to tune is only scored on them, and None skips that.
    sample_weight : each row's weight, in the fit and in cross-validation.
    missing : "raise"; "drop", to leave out the rows with a gap and say how many; or "fill", to
        estimate a missing model's probabilities from the others in its row.
    seed : how a count of folds deals out the rows.

    Returns
    -------
    A `ProbabilityBlend`, with `weights`, `predict_proba` and `predict`.

    Examples
    --------
    >>> outputs = {"wary": [0.4, 0.3, 0.6, 0.7], "bold": [0.0, 0.2, 1.0, 0.4]}
    >>> fit = blend_probabilities(outputs, ["no", "no", "yes", "yes"], method="mean")
    >>> fit.predict_proba({"wary": 0.6, "bold": 1.0}).round(3), fit.predict(outputs).tolist()
    (array([[0.2, 0.8]]), ['no', 'no', 'yes', 'yes'])
    """
    method, seed = choice(method, "method", METHODS), whole(seed, "seed", 0)
    rows, classes, checked = read_labelled_rows(outputs, y, sample_weight, missing)
    table, splits, gaps = checked.table, None, None
    if wants_folds(folds, len(rows), method, tuned=METHODS[method].average is None):
        splits = read_folds(folds, table, seed, checked.kept, checked.y)
    fitter = PoolFitter(rows, splits)
    if missing == "fill":
        warn_of_sparse_models(table.columns, fitter.used)
        gaps = GapFiller(table.columns, fitter.filling.model)
    fit = fitter.fit(method)
    return ProbabilityBlend._of(fit, method, classes, table.columns, table.named, len(rows), gaps)
