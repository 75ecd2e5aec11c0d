"""The criterion's value by size, on rows that had no part in the choice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.inputs import limits
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import read_folds
from toolkit.subsets import SubsetSearch
from toolkit.subsets.validation.measures import MEASURES, STAND_INS, Part, centred
from toolkit.subsets.validation.repeats import Question, read_question

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Values of `measure` for each of `sizes`. `found` is the search on all the rows.

    `in_sample` scores its subsets on the rows that chose them. `held_out` pools the folds, and
    `std_error` is the jackknife's over the folds: a rough guide, as they share training rows.
    """

    found: SubsetSearch
    measure: str
    sizes: tuple[int, ...]
    in_sample: np.ndarray
    held_out: np.ndarray
    std_error: np.ndarray

    def to_frame(self) -> "pd.DataFrame":
        """A row for each size."""
        import pandas as pd

        columns = {name: getattr(self, name) for name in ("in_sample", "held_out", "std_error")}
        frame = pd.DataFrame(columns, pd.Index(self.sizes, name="size"))
        return frame.rename_axis(columns=self.measure)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Both values against size, with a band of one standard error."""
        from toolkit.plots.validation import plot_held_out

        return plot_held_out(self, ax)

    def __repr__(self) -> str:
        return self.to_frame().round(4).to_string()

    def _repr_html_(self) -> str:
        return self.to_frame().round(4).to_html()


def held_out_values(
    data: Any,
    sizes: Any = None,
    *,
    folds: Any = 10,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> HeldOut:
    """Cross-validate `best_subsets`, with the whole search repeated inside each fold.

    The training rows choose the subset and fit the regression on it that the criterion stands
    for; the test rows only score its predictions. So a value can fall as the size grows, and is
    negative where the training means predict better. `det` and `wald` predict nothing: their
    subsets are scored by `rm` and `r2`, as the result's `measure` says.

    `folds` is a count, a label for each row, (train, test) pairs or a scikit-learn splitter.
    `options` go to `best_subsets`, and a `time_limit` holds for each search.

    >>> from toolkit import datasets
    >>> check = held_out_values(datasets.load("swiss")[0], [2, 3], folds=5)
    >>> check.in_sample.round(4).tolist(), bool((check.held_out < check.in_sample).all())
    ([0.8016, 0.9044], True)
    """
    question = read_question(data, seed, options)
    splits = read_folds(folds, question.table, seed, question.complete, _strata(question))
    found = question.search(sizes, progress=progress)
    criterion = options.get("criterion", "rm")
    measure, searched = STAND_INS.get(criterion, criterion), list(found.sizes)
    if measure in ("rv", "norm"):
        limits.check_square(question.x.shape[1], "data", 'Use criterion="rm".')
    trains = (train for train, _ in splits)
    picks = question.repeat(searched, trains, len(splits), "fold", progress)
    every, rows = np.arange(len(question.x)), []
    for size in searched:
        own, _ = score(question, measure, [(every, every)], [found[size].indices])
        rows.append((own, *score(question, measure, splits, [pick[size] for pick in picks])))
    return HeldOut(found, measure, tuple(searched), *np.transpose(rows))


def score(
    question: Question,
    measure: str,
    splits: Iterable[tuple[np.ndarray, np.ndarray]],
    subsets: list[tuple[int, ...]],
) -> tuple[float, float]:
    """The pooled value of one subset for each split, and its standard error."""
    sums, value = MEASURES[measure]
    parts = (_part(question, train, test) for train, test in splits)
    folds = [sums(part, list(subset)) for part, subset in zip(parts, subsets, strict=True)]
    total, size = np.sum(folds, axis=0), len(subsets[0])
    if len(folds) == 1:
        return value(total, size), np.nan
    without = [value(total - fold, size) for fold in folds]
    return value(total, size), float(np.std(without) * np.sqrt(len(folds) - 1))


def _strata(question: Question) -> np.ndarray | None:
    """What a splitter is shown of the target: a code for each distinct row of it."""
    if question.target is None:
        return None
    codes = np.zeros(len(question.table.values), dtype=np.intp)
    rows = slice(None) if question.complete is None else question.complete
    codes[rows] = np.unique(question.target.values, axis=0, return_inverse=True)[1].ravel()
    return codes


def _part(question: Question, train: np.ndarray, test: np.ndarray) -> Part:
    x = centred(question.x, train, test, question.options.get("scale", True))
    y = x[:, :0] if question.target is None else centred(question.target.values, train, test, False)
    components = question.options.get("components")
    if components is not None:
        components = range(components) if is_whole(components) else list(components)
    return Part(x, y, len(train), components)
