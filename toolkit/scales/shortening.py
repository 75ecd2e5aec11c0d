"""`short_form`: from a table of answers and a scoring key to the best items of each scale."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Rows, Table
from toolkit.inputs.folds import read_folds
from toolkit.inputs.matrix import is_semidefinite
from toolkit.inputs.messages import counted, shown
from toolkit.inputs.pairwise import raw_correlations
from toolkit.inputs.slips import check_slips
from toolkit.scales import keys
from toolkit.scales.keys import Scale
from toolkit.scales.result import HeldOut, Shortened, ShortForm
from toolkit.scales.search import Question, Search, run_searches
from toolkit.scales.statistics import Moments, rest_correlations
from toolkit.subsets.running.driver import Driver
from toolkit.tracebacks import public

_FEWEST_ROWS = 3  # of two rows, every correlation is 1 or -1

Splits = list[tuple[np.ndarray, np.ndarray]]


@public
def short_form(
    data: Any,
    scales: Mapping[Any, Any],
    sizes: int | Mapping[Any, int],
    *,
    min_alpha: float | Mapping[Any, float] | None = None,
    include: Any = (),
    exclude: Any = (),
    top: int = 1,
    sample_weight: Any = None,
    missing: str = "raise",
    folds: Any = 5,
    seed: int = 0,
    time_limit: float | None = 60.0,
    answer_range: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> ShortForm:
    """For each scale, prove which items' plain, keyed sum correlates best with the full scale's.

    An item that correlates against its key draws a warning. An unknown item, or one that is in
    two scales, is refused.

    Parameters
    ----------
    data : a row for each respondent. Columns that are in no scale are ignored.
    scales : the scoring key, such as `{"Openness": ["O1", "-O2", "O3"]}`. A minus reverses an item.
        Scales share no item.
    sizes : how many items to keep: one number, or a dict by scale.
    min_alpha : the least Cronbach's α of a form: one number, or a dict by scale. If no form reaches
        it, the error gives the best α there is.
    include : items that must be kept.
    exclude : items that must not be. They still count in the full scale.
    top : how many forms of each scale to find, for `ShortForm.alternatives`.
    sample_weight : a weight for each row. Whole numbers count copies; others are relative.
    missing : `"raise"`; `"drop"` to leave out the rows with a gap in any scale; or `"pairwise"` to
        take each variance and correlation from all the rows that have it.
    folds : for the held-out figures, which repeat the choice without each fold: a count, a label
        for each row, (train, test) pairs or a scikit-learn splitter. None skips them.
    seed : deals out the rows, if `folds` is a count.
    time_limit : seconds for all the searches, or None. At the limit, or on Ctrl-C, the result has
        the best forms so far and says which are not proven.
    answer_range : the lowest and the highest possible answer, such as `(1, 5)`, or a dict by scale.
        `ShortForm.score` reverses items within it. By default it runs from the lowest to the
        highest answer to any of the scale's items in `data`.
    workers : threads, each of which takes a scale or a fold. None uses every core.
    progress : whether to show a bar. None shows one after a second.

    Returns
    -------
    A `ShortForm`, with the kept `items`, a `summary()` for a paper, and `score(new)`.

    Examples
    --------
    >>> from toolkit import datasets
    >>> key = {"Openness": ["O1", "-O2", "O3", "O4", "-O5"]}
    >>> short_form(datasets.table("bfi"), key, 3, missing="pairwise").items
    {'Openness': ('O2', 'O3', 'O4')}
    """
    driver = Driver.of(time_limit, workers, progress)
    top = inputs.whole(top, "top", 1, inputs.limits.MAX_TOP)
    header = keys.read_header(data)
    asked = keys.read_scales(header, scales, sizes, min_alpha, include, exclude, answer_range)
    used = np.sort(np.concatenate([scale.places for scale in asked]))
    table = inputs.read_new(
        data, header.columns, header.named, used.tolist(), name="data", gaps=True
    )
    with np.errstate(all="ignore"):
        check_slips(table, "data")
    rows = inputs.usable_rows(missing, sample_weight, data=table)
    if len(rows.kept) < _FEWEST_ROWS:
        raise ValueError(
            f"data has {counted(len(rows.kept), 'row')} to use, and needs at least {_FEWEST_ROWS}."
        )
    splits = _read_splits(folds, table, rows, seed)
    samples = [
        _Answers.of(scale, table, np.searchsorted(used, scale.places), rows) for scale in asked
    ]

    questions = [sample.question(sample.covariances, top) for sample in samples]
    for sample in samples:
        questions += [sample.question(sample.covariances_of(train), 1) for train, _ in splits]
    searches = run_searches(questions, driver, "short forms")

    parts: dict[Hashable, Shortened] = {}
    for k, sample in enumerate(samples):
        search = searches[k]
        _check_reliable(sample.scale, search, driver)
        repeats = searches[len(samples) + k * len(splits) :][: len(splits)]
        parts[sample.scale.name] = Shortened(
            sample.scale,
            sample.covariances,
            search.forms,
            search.proven,
            sample.held_out(splits, repeats) if splits else None,
            sample.answer_range,
        )
    return ShortForm(parts, header.columns, header.named, rows.count)


def _read_splits(folds: Any, table: Table, rows: Rows, seed: int) -> Splits:
    """Training and test positions among the rows that count."""
    if folds is None:
        return []
    kept = np.zeros(len(table.values), dtype=bool)
    kept[rows.kept] = True
    return list(read_folds(folds, table, seed, kept))


@dataclass(frozen=True, eq=False)
class _Answers:
    """One scale's answers in the rows that count: keyed, centred, and of mean variance 1."""

    scale: Scale
    values: np.ndarray
    rows: Rows
    covariances: np.ndarray
    answer_range: tuple[float, float]

    @classmethod
    def of(cls, scale: Scale, table: Table, columns: np.ndarray, rows: Rows) -> "_Answers":
        """Check the answers in those columns of `table`, and warn of items against their key."""
        names = [table.columns[j] for j in columns]
        answers = table.values[np.ix_(rows.kept, columns)]
        keyed = np.where(scale.reversed, -answers, answers)
        standard = inputs.standardise(keyed, rows)
        if rows.gaps:
            correlations = inputs.pairwise_correlations(keyed, rows, names)
        else:
            correlations = standard.unit.T @ standard.unit
        if constant := [names[j] for j in np.flatnonzero(standard.deviations == 0)]:
            raise ValueError(
                f"Everyone gave the same answer to item {inputs.listing(constant)}. Leave it out "
                f"of scale {shown(scale.name)}."
            )
        unit = np.sqrt(np.mean(standard.deviations**2))
        deviations = standard.deviations / unit
        covariances = correlations * deviations * deviations[:, None]
        covariances = (covariances + covariances.T) / 2  # as `load` does, so a file keeps each bit
        if covariances.sum() <= inputs.DEPENDENT * len(names) ** 2:
            raise ValueError(
                f"The keyed items of scale {shown(scale.name)} have the same sum in every row, so "
                "nothing correlates with it. Check the key's minus signs."
            )
        _warn_of_keys(scale, names, covariances)
        ends = scale.answer_range or (float(np.nanmin(answers)), float(np.nanmax(answers)))
        if scale.answer_range and (complaint := keys.outside_range(table, columns, ends)):
            raise ValueError(complaint)
        return cls(scale, (keyed - standard.means) / unit, rows, covariances, ends)

    def question(self, covariances: np.ndarray, top: int) -> Question:
        scale = self.scale
        return Question(
            covariances, scale.size, scale.included, scale.excluded, scale.min_alpha, top
        )

    def covariances_of(self, train: np.ndarray) -> np.ndarray:
        """Those of a fold's training rows. The whole table has had its checks and warnings."""
        values = self.values[train]
        weights = self.rows.weights[train]
        if not self.rows.copies:
            weights = weights / weights.mean()
        rows = replace(self.rows, kept=train, weights=weights, count=round(weights.sum()))
        standard = inputs.standardise(values, rows)
        if rows.gaps:
            correlations = raw_correlations(standard, ~np.isnan(values), rows)[0]
            if not is_semidefinite(correlations):
                correlations = np.asarray(inputs.nearest_correlation(correlations))
        else:
            correlations = standard.unit.T @ standard.unit
        covariances = correlations * standard.deviations * standard.deviations[:, None]
        if covariances.sum() <= inputs.DEPENDENT * len(covariances) ** 2:
            raise ValueError(
                f"Without one of the folds, scale {shown(self.scale.name)} has the same sum in "
                "every row. Pass other folds=, or folds=None."
            )
        return covariances

    def held_out(self, splits: Splits, repeats: list[Search]) -> HeldOut:
        """r and α over all the test rows, each under the form that was chosen without it.

        The folds' moments are pooled first, so that a fold may be as small as one row. Each fold
        has its share of every covariance: its products, over the weight of all the folds' pairs.
        """
        roots = np.sqrt(self.rows.weights)[:, None]
        values = np.nan_to_num(self.values) * roots
        present = ~np.isnan(self.values) * roots
        weights = sum(present[test].T @ present[test] for _, test in splits)
        weights = np.maximum(weights, np.finfo(float).tiny)
        shares = [
            Moments.of(values[test].T @ values[test] / weights, search.forms[:1])
            for (_, test), search in zip(splits, repeats, strict=True)
        ]
        pooled = Moments(
            np.sum([share.with_full for share in shares], axis=0),
            np.sum([share.variance for share in shares], axis=0),
            np.sum([share.item_variances for share in shares], axis=0),
            sum(share.full_variance for share in shares),
            self.scale.size,
        )
        proven = all(search.proven for search in repeats)
        return HeldOut(float(pooled.r[0]), float(pooled.alpha[0]), proven)


def _warn_of_keys(scale: Scale, names: list[Hashable], covariances: np.ndarray) -> None:
    correlations = rest_correlations(covariances)
    against = [j for j in np.argsort(correlations) if correlations[j] < -inputs.DEPENDENT]
    if not against:
        return
    listed = ", ".join(f"{shown(names[j])} (r = {correlations[j]:.2f})" for j in against)
    worst = against[0]
    remedy = "has a minus that it should not have" if scale.reversed[worst] else "needs a minus"
    inputs.warn(
        f"In scale {shown(scale.name)}, item {listed} correlates against its key: negatively with "
        f"the sum of the others. Check whether {shown(names[worst])} {remedy}."
    )


def _check_reliable(scale: Scale, search: Search, driver: Driver) -> None:
    """Refuse a `min_alpha` that no form was found to reach."""
    if search.reliable:
        return
    alpha = Moments.of(search.question.covariances, search.forms).alpha[0]
    best = f"{math.floor(alpha * 1e4) / 1e4:.4f}"  # rounded down, so that it can be asked for
    forms = f"form of {scale.size} items of scale {shown(scale.name)}"
    if search.proven:
        raise ValueError(
            f"No {forms} reaches min_alpha={scale.min_alpha:g}: the best α is {best}. Lower "
            "min_alpha, or keep more items."
        )
    if driver.clock.interrupted:
        raise KeyboardInterrupt
    raise ValueError(
        f"No {forms} that reaches min_alpha={scale.min_alpha:g} was found in time, though there "
        f"may be one: the best α so far is {best}. Lower min_alpha, or raise time_limit."
    )
