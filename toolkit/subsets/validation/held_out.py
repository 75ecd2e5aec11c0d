"""The criterion's value by size, on rows that had no part in the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.inputs import choice, limits
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import read_folds
from toolkit.subsets.losses.fit import deviance
from toolkit.subsets.problem.criteria import CRITERIA, on_one_scale
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.sample import outcome_of, true_as_one
from toolkit.subsets.results.model import Model
from toolkit.subsets.results.result import SubsetSearch
from toolkit.subsets.validation.measures import MEASURES, STAND_INS, held_out_rows, part_of
from toolkit.subsets.validation.repeats import RepeatedSearch, read_search, shared_sizes
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@public
@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Values of `measure` for each of `sizes`. `found` is the search on all the rows.

    `in_sample` scores its subsets on the rows that chose them. `held_out` pools the folds, and
    `std_error` is the jackknife's over the folds: a rough guide, as they share training rows. Where
    the test rows of splits overlap, it has Nadeau and Bengio's correction, so repeats do not shrink
    it.
    """

    found: SubsetSearch
    measure: str
    sizes: tuple[int, ...]
    in_sample: np.ndarray
    held_out: np.ndarray
    std_error: np.ndarray
    _comparable: tuple[np.ndarray, np.ndarray] | None = None  # the last two, on one scale

    def best_size(self, rule: str = "min") -> int:
        """The size with the least held-out error, which is the highest value.

        With `rule="1se"`, the smallest size that comes within one standard error of that. As in
        `SubsetSearch.best`, "wilks", "pillai" and "hotelling" are first put on one scale.
        """
        rule = choice(rule, "rule", ("min", "1se"))
        if np.isnan(self.held_out).all():
            raise ValueError("No size has a held-out value: the test rows have nothing to explain.")
        values, std_errors = self._comparable or (self.held_out, self.std_error)
        best = int(np.nanargmax(values))
        slack = std_errors[best] if rule == "1se" else 0.0
        if np.isnan(slack):
            raise ValueError("rule='1se' needs a standard error, and so two splits or more.")
        return self.sizes[int(np.argmax(values >= values[best] - slack - 1e-12))]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each size."""
        import pandas as pd

        columns = {name: getattr(self, name) for name in ("in_sample", "held_out", "std_error")}
        frame = pd.DataFrame(columns, pd.Index(self.sizes, name="size"))
        return frame.rename_axis(columns=self.measure)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Both values against size, with a band of one standard error.

        It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.validation import plot_held_out

        return plot_held_out(self, ax)

    def __repr__(self) -> str:
        return self.to_frame().round(4).to_string()

    def _repr_html_(self) -> str:
        return self.to_frame().round(4).to_html()


@public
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

    A row's weight counts in training and in scoring, and its copies stay in one fold. With
    `missing="pairwise"`, `rm` and `r2` predict each test row from the chosen columns that it has;
    the other criteria are scored on the complete test rows. A factor's level that a fold's training
    rows lack is taken at the training mean of its columns. Under a `ridge` the shrunken fit
    predicts, and both values are its plain R² or share of deviance, without the price.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    sizes : a size or several; by default those of `best_subsets` that every fold has.
    folds : a count, a label for each row, (train, test) pairs or a scikit-learn splitter.
    seed : it deals the rows into a count of folds, and seeds each search.
    progress : whether to show a bar; by default, once a second has passed.
    options : go to `best_subsets`: `target`, `formula`, `criterion`, `family`, `offset`, `trials`,
        `ridge`, the weights, the constraints, `method` and so on. A `time_limit` holds for each
        search.

    Returns
    -------
    A `HeldOut`, with the values by size, `best_size()` and `plot()`.

    Examples
    --------
    >>> from toolkit import datasets
    >>> check = held_out_values(datasets.load("swiss")[0], [2, 3], folds=5)
    >>> check.in_sample.round(4).tolist(), bool((check.held_out < check.in_sample).all())
    ([0.8016, 0.9044], True)
    """
    repeated = read_search(data, sizes, seed, options)
    given, criterion = repeated.observations, repeated.options["criterion"]
    in_use = np.zeros(len(given.source.values), bool)
    in_use[given.rows.kept] = True
    splits = read_folds(folds, given.source, seed, None if in_use.all() else in_use, _strata(given))
    found = repeated.search(sizes, progress=progress)
    measure, asked = STAND_INS.get(criterion, criterion), None if sizes is None else found.sizes
    if measure in ("rv", "norm"):
        limits.check_square(len(given.table.columns), "data", 'Use criterion="rm".')
    trains = (given.take(train) for train, _ in splits)
    searches = repeated.repeat(asked, trains, len(splits), "fold", progress)
    scorer = _Scorer(repeated, measure)
    by_fold = [scorer.sums(one, *split) for one, split in zip(searches, splits, strict=True)]
    shared = shared_sizes(found, by_fold)
    on_all = scorer.sums(found, np.arange(len(given.table.values)), None)
    in_sample = [scorer.value(*on_all[size]) for size in shared]

    def pooled(by: _Scorer) -> tuple[np.ndarray, np.ndarray]:
        values, errors = np.transpose([by.pooled([one[k] for one in by_fold]) for k in shared])
        return values, errors * np.sqrt(splits.variance_factor)

    comparable = None
    if CRITERIA[measure].diluted:
        comparable = pooled(replace(scorer, effect_rank=found._record.question.effect_rank))
    return HeldOut(found, measure, tuple(shared), np.array(in_sample), *pooled(scorer), comparable)


@dataclass(frozen=True)
class _Scorer:
    """Scores subsets on test rows, as sums that add over folds and a value of their total."""

    repeated: RepeatedSearch
    measure: str
    effect_rank: int = 0  # if it is given, values are put on the scale that all sizes share

    def sums(
        self, found: SubsetSearch, train: np.ndarray, test: np.ndarray | None
    ) -> dict[int, tuple[np.ndarray, int]]:
        """The sums and the width of each size's subset. A `test` of None is the training rows."""
        given, options = self.repeated.observations, self.repeated.options
        models = {subset.size: subset._searched() for subset in found}
        if self.measure == "deviance":
            rows = train if test is None else test
            values = given.table.values[rows] if test is None else held_out_rows(given, train, test)
            return {
                k: (_deviances(given, m, rows, values), len(m.chosen)) for k, m in models.items()
            }
        if (components := options.get("components")) is not None:
            components = range(components) if is_whole(components) else list(components)
        scale, measure = bool(options.get("scale", True)), MEASURES[self.measure]
        part = part_of(given, train, train[:0] if test is None else test, scale, components)
        part = part._replace(ridge=float(options.get("ridge", 0.0)))
        if test is None:
            part = part.on_itself()
        elif not measure.by_cell:
            part = part.without_gaps()
        return {k: (measure.sums(part, m.chosen), len(m.chosen)) for k, m in models.items()}

    def value(self, sums: np.ndarray, width: int) -> float:
        if not sums[1].any():  # the test rows have nothing to explain
            return np.nan
        if self.measure == "deviance":
            return float(1 - sums[0] / sums[1])
        value = MEASURES[self.measure].value(sums, width)
        return on_one_scale(self.measure, value, int(np.count_nonzero(sums[1])), self.effect_rank)

    def pooled(self, folds: Sequence[tuple[np.ndarray, int]]) -> tuple[float, float]:
        """The value of all the folds together, and its jackknife standard error."""
        width, length = max(k for _, k in folds), max(sums.shape[-1] for sums, _ in folds)
        sums = [_padded(one, length) for one, _ in folds]  # with groups, the widths can differ
        total = np.sum(sums, axis=0)
        if not total[1].any() and self.repeated.observations.rows.gaps:
            raise ValueError(
                f"{self.measure} is scored on the test rows that have no gap, and there are none. "
                "Use criterion='rm' or 'r2', which score each cell."
            )
        if len(folds) == 1:
            return self.value(total, width), np.nan
        without = [self.value(total - one, width) for one in sums]
        return self.value(total, width), float(np.std(without) * np.sqrt(len(folds) - 1))


def _padded(sums: np.ndarray, length: int) -> np.ndarray:
    more = length - sums.shape[-1]
    return np.pad(sums, [(0, 0), (0, more)]) if more else sums


def _deviances(
    given: Observations, model: Model, rows: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """On those rows, the deviance of a subset's fit and that of the null model, as trained."""
    assert given.target is not None
    assert model.training is not None
    assert model.training.likelihood is not None
    likelihood = model.training.likelihood
    family = likelihood.outcomes.family
    y = outcome_of(true_as_one(given.target), family, given.trials)[rows]
    weights = (given.rows.weights * (1 if given.trials is None else given.trials))[rows]
    offset = 0 if given.offset is None else given.offset[rows]
    found = []
    for members, columns in ((model.place.members, model.chosen), ((), [])):
        fit = likelihood.regression(members, 0)
        predictor = fit.intercept + values[:, columns] @ np.array(fit.slopes)
        found.append(deviance(predictor + offset, y, weights, family))
    return np.array(found)


def _strata(given: Observations) -> np.ndarray | None:
    """What a splitter is shown of the target: a code for each distinct row of it."""
    if given.target is None:
        return None
    codes, values = np.zeros(len(given.source.values), np.intp), given.target.values
    values = np.where(np.isnan(values), np.inf, values)
    codes[given.rows.kept] = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    return codes
