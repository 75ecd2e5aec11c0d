"""The regression of the target on one subset."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.inputs.conversion import as_array
from toolkit.subsets.losses import fit as glm
from toolkit.subsets.problem.moments import Moments
from toolkit.subsets.problem.offsets import new_offset
from toolkit.subsets.results.record import Place, Question
from toolkit.subsets.results.regression import LeastSquares, Measures, Regression
from toolkit.subsets.results.training import Holdout, Training


class Predictor(NamedTuple):
    """The linear predictor of new rows. The arrays have a column for each target."""

    values: np.ndarray  # with any offset
    std_errors: np.ndarray  # of those values, as estimates; NaN unless they were asked for
    noise: np.ndarray  # the deviation of an observation about them; 0 for a deviance
    freedom: np.ndarray  # a column: that of Student's t, and infinite for a deviance
    index: Any  # that of `new`, if it has one


@dataclass(frozen=True, eq=False)
class Model:
    """Nothing is computed until it is asked for. A file of format 1 has no `training`."""

    question: Question
    training: Training | None
    place: Place

    @property
    def holdout(self) -> Holdout | None:
        return None if self.training is None else self.training.holdout

    @property
    def members(self) -> tuple[int, ...]:
        """The variables that have slopes: the subset's, less any that held-out rows cannot fit."""
        aliased = () if self.holdout is None else self.holdout.aliased
        return tuple(j for j in self.place.members if j not in aliased)

    @property
    def loss(self) -> float:
        """That of the fit, on its own rows."""
        return self.place.loss if self.holdout is None else self.holdout.loss

    @property
    def ridge(self) -> float:
        """That of the fit. Held-out rows are fitted without one, so that their tests hold."""
        return self.question.ridge if self.holdout is None else 0.0

    @property
    def regression(self) -> Regression | None:
        """The fit of the target, unless it is one that the moments give."""
        if self.training is not None and self.training.likelihood is not None:
            return self.training.likelihood.regression(self.members, self.loss)
        return self.place.regression

    @property
    def fitted(self) -> bool:
        """Whether there is a regression of a target."""
        scoring = self.training and self.training.scoring
        return bool(self.question.family or scoring or self.place.regression)

    @property
    def measured(self) -> tuple[str, ...]:
        """The names of the measures that this kind of fit has."""
        if self.ridge:  # they count each slope as free, which a shrunken one is not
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
    def chosen(self) -> list[int]:
        """The members' positions in the table."""
        return [self.question.variables[j] for j in self.members]

    @property
    def brought(self) -> list[int]:
        """The positions in the table of those `listed`."""
        return [self.question.variables[j] for j in self.listed]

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
        return scoring.measures(self.loss, len(self.members))

    def aicc(self) -> float:
        """AIC + 2K(K + 1) / (n - K - 1), where K counts what AIC does."""
        rows = self.training.rows if self.training else None
        count = len(self.members) + self.question.intercept + (self.question.family is None)
        if rows is None or rows <= count + 1:
            return math.nan
        return self.measures().aic + 2 * count * (count + 1) / (rows - count - 1)

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, and the slopes with a row for each of `names`: by target."""
        if (fit := self.regression) is not None:
            return np.array([fit.intercept]), self._spread(np.array(fit.slopes)[:, None], 0.0)
        moments = self.moments("coefficients")
        assert moments.means is not None
        slopes = LeastSquares(moments, self.chosen, moments.targets, self.ridge).slopes
        intercepts = moments.means[moments.targets] - moments.means[self.chosen] @ slopes
        return intercepts, self._spread(slopes, 0.0)

    def std_errors(self) -> tuple[np.ndarray, float]:
        """Those of any intercept and of `names`, by target; and the freedom of their t.

        They are NaN under a ridge, whose slopes are biased, and for a column without a slope.
        """
        moments = self.moments("summary")
        assert self.training is not None
        first = int(self.question.intercept)
        freedom = math.inf
        if self.ridge:
            errors = np.full((first + len(self.members), len(self.targets)), np.nan)
        elif scoring := self.training.scoring:
            fit = LeastSquares(moments, self.chosen, moments.targets)
            errors = fit.std_errors(scoring.rows, scoring.intercept)
            freedom = fit.freedom(scoring.rows, scoring.intercept)
        else:
            assert self.regression is not None
            errors = np.array(self.regression.std_errors)[:, None]
        return np.vstack([errors[:first], self._spread(errors[first:], np.nan)]), freedom

    def predict(self, new: Any, unseen: str = "raise", offset: Any = None) -> np.ndarray:
        predicted = self.mean(self.predictor(new, unseen, offset).values)
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """From the scale of the linear predictor to that of the target."""
        family = self.question.family
        return predictor if family is None else glm.mean(predictor, family)

    def predictor(
        self, new: Any, unseen: str = "raise", offset: Any = None, errors: bool = False
    ) -> Predictor:
        """Under least squares, a row with gaps is fitted on the members that it has."""
        table = self.read(new, unseen)
        count = len(table.values)
        training = self.training
        source = None if training is None else training.offset_source
        shift = new_offset(new, count, source, training.design if training else None, offset)
        values, std_errors, noise = np.full((3, count, len(self.targets)), np.nan)
        freedom = np.full((count, 1), np.inf)
        if (fit := self.regression) is not None:
            cells = np.ascontiguousarray(table.values)
            values[:, 0] = fit.intercept + cells @ np.array(fit.slopes)
            if shift is not None:
                values[:, 0] += shift
            if errors:
                design = np.column_stack([np.ones((count, int(self.question.intercept))), cells])
                std_errors[:, 0] = np.hypot.reduce(design @ _root_of(fit), axis=1, initial=0)
                noise[:] = 0
            return Predictor(values, std_errors, noise, freedom, table.index)
        moments = self.moments("predict")
        assert training is not None
        assert moments.means is not None
        for rows, present in patterns(table.values):
            chosen = np.array(self.chosen, np.intp)[present].tolist()
            squares = LeastSquares(moments, chosen, moments.targets, self.ridge)
            cells = table.values[rows][:, present]
            values[rows] = squares.predict(cells, moments.means)
            if errors and (scoring := training.scoring):
                leverages = squares.leverages(cells, scoring.rows, scoring.intercept)
                noise[rows] = squares.sigma(scoring.rows, scoring.intercept)
                std_errors[rows] = np.sqrt(leverages)[:, None] * noise[rows]
                freedom[rows] = squares.freedom(scoring.rows, scoring.intercept)
        return Predictor(values, std_errors, noise, freedom, table.index)

    def moments(self, wanted: str) -> Moments:
        if self.training is None:
            raise ValueError(
                f"{wanted} needs the table's means and correlations, which a search of format 1 "
                "did not save. Repeat the search; an exact one is done at once with resume=."
            )
        return self.training.moments

    def read(self, new: Any, unseen: str = "raise") -> Table:
        """The members' columns of the new rows."""
        unseen = inputs.choice(unseen, "unseen", ("raise", "average"))
        question = self.question
        training = self.training
        names = [question.columns[j] for j in self.members]
        if training is None:
            return _read_for_format_1(new, question, self.chosen, names)
        if training.design is not None:
            return training.design.build(new, names, unseen)
        moments = training.whole
        gaps = training.pairwise and question.family is None
        places = list(range(moments.width))
        if inputs.as_frame(new, names) is None:
            # An array has every column, or all but the target, or the candidates, or the subset's.
            others = [j for j in places if j not in training.taken]
            candidates = [j for j in others if j not in training.aside]
            width = as_array(new, "new").shape[-1:]
            layouts = places, others, candidates, self.brought
            places = next((layout for layout in layouts if (len(layout),) == width), places)
        numbers = {j: i for i, j in enumerate(places)}
        columns = [moments.names[j] for j in places]
        needed = [numbers[j] for j in self.chosen]
        return inputs.read_new(new, columns, moments.named, needed, gaps=gaps)

    def _spread(self, rows: np.ndarray, filler: float) -> np.ndarray:
        """A row for each of `listed`, from a row for each member."""
        spread = np.full((len(self.listed), rows.shape[1]), filler)
        spread[np.isin(self.listed, self.members)] = rows
        return spread


def patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
    """The rows that have their gaps in the same columns, and a mask of their other columns."""
    present = ~np.isnan(values)
    if present.all():
        yield slice(None), np.ones(values.shape[1], bool)
        return
    if (empty := ~present.any(axis=1)).any():
        inputs.warn(
            f"{np.count_nonzero(empty):,} of the rows of new have none of the chosen columns, "
            f"and get the means. The first is row {empty.argmax()}."
        )
    found, which = np.unique(present, axis=0, return_inverse=True)
    for number, pattern in enumerate(found):
        yield which.ravel() == number, pattern


def warn_of_separation(models: Sequence[Model]) -> None:
    """One warning for all the fits of one search whose likelihood has no maximum."""
    question = models[0].question
    if question.family is None:
        return
    fits = filter(None, (model.regression for model in models))
    if variables := sorted({j for fit in fits for j in fit.separating}):
        glm.warn_separated([question.columns[j] for j in variables], question.family)


def _root_of(fit: Regression) -> np.ndarray:
    if fit.root is None:
        raise ValueError(
            "predict_interval needs the covariances of the coefficients, which this older file "
            "did not save. Repeat the search, and save its result again."
        )
    return np.array(fit.root, float) if fit.root else np.empty((0, 0))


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
