"""The fits on one subset: of the table's other columns, and of the target."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.inputs.conversion import as_array
from toolkit.subsets.problem.moments import LABELS, OMITTED, Moments
from toolkit.subsets.results.record import Place, Question
from toolkit.subsets.results.regression import LeastSquares, Measures, Regression
from toolkit.subsets.results.training import Training

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Model:
    """Nothing is computed until it is asked for. A file of format 1 has no `training`."""

    question: Question
    training: Training | None
    place: Place

    @property
    def regression(self) -> Regression | None:
        """The fit of the target, unless it is one that the moments give."""
        if self.training is not None and self.training.likelihood is not None:
            return self.training.likelihood.regression(self.place.members, self.place.loss)
        return self.place.regression

    @property
    def fitted(self) -> bool:
        """Whether there is a regression of a target."""
        scoring = self.training and self.training.scoring
        return bool(self.question.family or scoring or self.place.regression)

    @property
    def measured(self) -> tuple[str, ...]:
        """The names of the measures that this kind of fit has."""
        if self.question.ridge:  # they count each slope as free, which a shrunken one is not
            return ()
        if self.question.family:
            return ("aic", "bic")
        if not self.fitted:
            return ()
        return Measures._fields if self.question.effect_rank == 1 else ("adjusted_r2",)

    @property
    def listed(self) -> tuple[int, ...]:
        """The variables that the subset brings: its members, and any that a group's others fix."""
        constraints, members = self.question.constraints, self.place.members
        return members if constraints is None else constraints.with_redundant(members)

    @property
    def names(self) -> list[Hashable]:
        """Those of the slopes."""
        return [self.question.columns[j] for j in self.listed]

    @property
    def targets(self) -> tuple[Hashable, ...]:
        if self.training is None:
            return (None,)
        return self.training.whole.names[self.training.whole.width :]

    def measures(self) -> Measures:
        if (fit := self.place.regression) is not None:
            return Measures(fit.adjusted_r2, fit.cp, fit.aic, fit.bic)
        assert self.training is not None
        scoring = self.training.likelihood or self.training.scoring
        assert scoring is not None
        return scoring.measures(self.place.loss, len(self.place.members))

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, and the slopes with a row for each of `names`: by target."""
        if (fit := self.regression) is not None:
            return np.array([fit.intercept]), self._spread(np.array(fit.slopes)[:, None], 0.0)
        moments = self._moments("coefficients")
        assert moments.means is not None
        slopes = LeastSquares(moments, self.chosen, moments.targets, self.question.ridge).slopes
        intercepts = moments.means[moments.targets] - moments.means[self.chosen] @ slopes
        return intercepts, self._spread(slopes, 0.0)

    def summary(self) -> "pd.DataFrame":
        from toolkit.subsets.results.summary import coefficient_table

        moments, first, freedom = self._moments("summary"), int(self.question.intercept), None
        assert self.training is not None
        if self.question.ridge:
            errors = np.full((first + len(self.chosen), len(self.targets)), np.nan)
        elif scoring := self.training.scoring:
            fit = LeastSquares(moments, self.chosen, moments.targets)
            errors = fit.std_errors(scoring.rows, scoring.intercept)
            freedom = scoring.rows - len(errors)
        else:
            assert self.regression is not None
            errors = np.array(self.regression.std_errors)[:, None]
            warn_of_separation([self])
        intercepts, slopes = self.estimates()
        label = "(Intercept)" if "Intercept" in self.names else "Intercept"
        return coefficient_table(
            [label] * first + self.names,
            self.targets,
            np.vstack([intercepts[None][:first], slopes]),
            np.vstack([errors[:first], self._spread(errors[first:], np.nan)]),
            freedom,
        )

    def predict(self, new: Any) -> np.ndarray:
        values, fit = self._read(new).values, self.regression
        if fit is None:
            moments = self._moments("predict")
            predicted = self._regress(moments, values, moments.targets, self.question.ridge)
            return predicted[:, 0] if predicted.shape[1] == 1 else predicted
        predictor = fit.intercept + np.ascontiguousarray(values) @ np.array(fit.slopes)
        if self.question.family is None:
            return np.asarray(predictor)
        from toolkit.subsets.losses.fit import mean

        return mean(predictor, self.question.family)

    def explained(self) -> "pd.Series":
        import pandas as pd

        moments, columns = self._table("explained")
        r2 = LeastSquares(moments, self.chosen, columns).r2
        r2[np.isin(columns, self._brought)] = 1
        names = pd.Index([moments.names[j] for j in columns], tupleize_cols=False)
        return pd.Series(r2, names, name="r2")

    def explained_on(self, new: Any, sample_weight: Any) -> "pd.Series":
        import pandas as pd

        moments, columns = self._table("explained_on")
        assert self.training is not None
        if moments.means is None:
            raise ValueError("explained_on needs the means, which cov= lacks. Search on the data.")
        if (design := self.training.design) is None:
            names, needed = moments.names[: moments.width], columns.tolist()
            actual = inputs.read_new(new, names, moments.named, needed, gaps=self.training.pairwise)
        else:
            columns = columns[~np.isin(columns, self.training.taken)]
            actual = design.build(new, [moments.names[j] for j in columns])
        rows = inputs.usable_rows("pairwise", sample_weight, new=actual)
        values, place = actual.values[rows.kept], {j: i for i, j in enumerate(columns.tolist())}
        rebuilt = self._regress(moments, values[:, [place[j] for j in self.chosen]], columns)
        units = np.where(moments.slots[columns] >= 0, moments.lengths[columns], np.inf)
        errors = np.square(
            [(values - guess) / units for guess in (rebuilt, moments.means[columns])]
        )
        missed, total = rows.weights @ np.nan_to_num(errors)
        r2 = 1 - missed / np.where(total > 0, total, np.nan)
        return pd.Series(r2, pd.Index(actual.columns, tupleize_cols=False), name="r2")

    def dropped_r2(self) -> float:
        moments, columns = self._table("dropped_r2")
        dropped = columns[~np.isin(columns, self._brought) & (moments.slots[columns] >= 0)]
        if not len(dropped):
            return float("nan")
        return float(LeastSquares(moments, self.chosen, dropped).r2.mean())

    def reconstruct(self, new: Any, means: Any) -> Any:
        moments, columns = self._table("reconstruct")
        moments, given = _with_means(moments, means), self._read(new)
        rebuilt = np.empty((len(given.values), moments.width))
        rebuilt[:, columns] = self._regress(moments, given.values, columns)
        known = ~np.isnan(given.values)  # these come back to the last bit
        rebuilt[:, self.chosen] = np.where(known, given.values, rebuilt[:, self.chosen])
        if not moments.named:
            return rebuilt[:, columns]
        import pandas as pd

        names = pd.Index([moments.names[j] for j in columns], tupleize_cols=False)
        return pd.DataFrame(rebuilt[:, columns], given.index, names)

    @property
    def chosen(self) -> list[int]:
        """The members' positions in the table."""
        return [self.question.variables[j] for j in self.place.members]

    @property
    def _brought(self) -> list[int]:
        return [self.question.variables[j] for j in self.listed]

    def _spread(self, rows: np.ndarray, filler: float) -> np.ndarray:
        """A row for each of `listed`, from a row for each member."""
        spread = np.full((len(self.listed), rows.shape[1]), filler)
        spread[np.isin(self.listed, self.place.members)] = rows
        return spread

    def _moments(self, wanted: str) -> Moments:
        if self.training is None:
            raise ValueError(
                f"{wanted} needs the table's means and correlations, which a search of format 1 "
                "did not save. Repeat the search; an exact one is done at once with resume=."
            )
        return self.training.moments

    def _table(self, wanted: str) -> tuple[Moments, np.ndarray]:
        """The moments, and the positions of the numeric columns in the caller's order."""
        moments = self._moments(wanted)
        if (moments.slots == OMITTED).any():
            raise ValueError(
                f"{wanted} needs the correlations of every column, which were too many for this "
                "file. Repeat the search; an exact one goes on from here with resume=."
            )
        columns = np.flatnonzero(moments.slots[: moments.width] != LABELS)
        assert self.training is not None
        if (design := self.training.design) is not None:
            columns = np.array(sorted(columns, key=lambda j: design.order(moments.names[j])))
        return moments, columns

    def _read(self, new: Any) -> Table:
        """The members' columns of the new rows."""
        question, training = self.question, self.training
        names = [question.columns[j] for j in self.place.members]
        if training is None:
            return _read_for_format_1(new, question, self.chosen, names)
        if training.design is not None:
            return training.design.build(new, names)
        moments = training.whole
        gaps = training.pairwise and question.family is None
        places = list(range(moments.width))
        if inputs.as_frame(new, names) is None:
            # An array has every column, or all but the target, or only the subset's.
            others = [j for j in places if j not in training.taken]
            width = as_array(new, "new").shape[-1:]
            places = next(
                (p for p in (places, others, self._brought) if (len(p),) == width), places
            )
        numbers = {j: i for i, j in enumerate(places)}
        columns, needed = [moments.names[j] for j in places], [numbers[j] for j in self.chosen]
        return inputs.read_new(new, columns, moments.named, needed, gaps=gaps)

    def _regress(
        self, moments: Moments, values: np.ndarray, goals: np.ndarray, ridge: float = 0.0
    ) -> np.ndarray:
        """The goals by least squares. A row with gaps is fitted on the members that it has."""
        assert moments.means is not None
        present, chosen = ~np.isnan(values), np.array(self.chosen, np.intp)
        if present.all():
            return LeastSquares(moments, self.chosen, goals, ridge).predict(values, moments.means)
        if (empty := ~present.any(axis=1)).any():
            inputs.warn(
                f"{np.count_nonzero(empty):,} of the rows of new have none of the chosen columns, "
                f"and get the means. The first is row {empty.argmax()}."
            )
        fitted = np.empty((len(values), len(goals)))
        patterns, which = np.unique(present, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows = which.ravel() == number
            fit = LeastSquares(moments, chosen[pattern].tolist(), goals, ridge)
            fitted[rows] = fit.predict(values[rows][:, pattern], moments.means)
        return fitted


def warn_of_separation(models: Sequence[Model]) -> None:
    """One warning for all the fits of one search whose likelihood has no maximum."""
    question = models[0].question
    if question.family is None:
        return
    from toolkit.subsets.losses.fit import warn_separated

    fits = filter(None, (model.regression for model in models))
    if variables := sorted({j for fit in fits for j in fit.separating}):
        warn_separated([question.columns[j] for j in variables], question.family)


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


def _read_for_format_1(
    new: Any, question: Question, chosen: Sequence[int], names: list[Hashable]
) -> Table:
    """Such a file names the variables alone, and does not say how wide the table was."""
    named = question.columns != question.variables
    frame = inputs.as_frame(new, names)
    width = np.shape(new)[-1] if frame is None else frame.shape[1]
    if (named and frame is not None) or width == len(names):
        return inputs.read_new(new, names, named)
    return inputs.read_new(new, range(max(width, question.variables[-1] + 1)), False, chosen)
