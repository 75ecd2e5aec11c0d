"""One chosen subset, and what can be done with it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.saving import PathLike, write_document
from toolkit.subsets.results import display, documents, reconstruction
from toolkit.subsets.results.model import Model
from toolkit.subsets.results.record import Choice, CrossValidation, Unfinished
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_NO_REGRESSION = "Only criterion='r2' or 'deviance', with data and target=, fits a regression."
_NO_FOLDS = "Only best_model(by='cv') has held-out errors. For others, use held_out_values."


@public
@dataclass(frozen=True, repr=False)
class Subset:
    """A choice of columns.

    Attributes
    ----------
    indices, columns : sorted positions in the caller's table, and their names.
    terms : the names of the chosen groups, terms of the formula, and single columns.
    size : the number of terms.
    cost : their total cost, or None if no costs were given.
    value : the criterion; larger is better.
    bound : no allowed subset of this size has a larger value.
    proven : whether the search established this subset's rank.
    gap : from `best_model`, no allowed model's BIC (or AIC) is lower than this one's by more.
    interrupted : from `best_model`, whether Ctrl-C ended the search.

    With `criterion="r2"` on data it also has `coefficients`, `intercept`, `adjusted_r2`, `cp`,
    `aic`, `aicc` and `bic`; with "deviance", all but `adjusted_r2` and `cp`. Mallows's `cp` takes
    the error variance from all the columns that could have been chosen. A measure is NaN where it
    is not defined, as `cp` is when those fit exactly. An exact fit has a `bic` of minus infinity.
    Under a `ridge` all these measures are NaN, since they would count a shrunken slope as free.
    """

    indices: tuple[int, ...]
    columns: tuple[Hashable, ...]
    value: float
    bound: float
    proven: bool
    terms: tuple[Hashable, ...] = None  # type: ignore[assignment]
    cost: float | None = None
    gap: float | None = None
    _model: Model | None = field(default=None, compare=False)
    _search: Unfinished | None = field(default=None, compare=False)
    _cv: CrossValidation | None = field(default=None, compare=False)
    interrupted: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if self.terms is None:
            object.__setattr__(self, "terms", self.columns)

    @classmethod
    def from_choice(cls, choice: Choice) -> "Subset":
        question, training, place, bound, proven, gap, search, cv = choice
        model, constraints = Model(question, training, place), question.constraints
        columns = terms = tuple(model.names)
        indices = tuple(question.variables[j] for j in model.listed)
        if training is not None and (design := training.design) is not None:
            indices = design.positions(columns)
            columns = tuple(design.source[j] for j in indices)
        cost = None
        if constraints is not None:
            terms, cost = constraints.names(place.members), constraints.cost(place.members)
        return cls(
            indices, columns, place.value, bound, proven, terms, cost, gap, model, search, cv
        )

    @property
    def size(self) -> int:
        return len(self.terms)

    @property
    def ridge(self) -> float:
        """The price of the squared slopes, or 0 if they are not shrunken."""
        return 0.0 if self._model is None else self._model.ridge

    @property
    def cv_error(self) -> "pd.DataFrame":
        """From `by="cv"`: a held-out row's mean squared error or deviance, by size and ridge."""
        import pandas as pd

        if self._cv is None:
            raise AttributeError(_NO_FOLDS)
        sizes, ridges, errors = self._cv
        return pd.DataFrame(errors, pd.Index(sizes, name="size"), pd.Index(ridges, name="ridge"))

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """`cv_error` against the size, with a line for each ridge and a ring on the choice.

        It draws on `ax`, or on new axes, and returns them.
        """
        if self._cv is None:
            raise ValueError(_NO_FOLDS)
        from toolkit.plots.shrinkage import plot_cv

        question = self._searched().question
        return plot_cv(self.cv_error, self.size, question.ridge, question.family, ax)

    @property
    def holdout_rows(self) -> tuple[int, ...] | None:
        """The positions of the rows that `best_model(holdout=)` kept for the fit, or else None."""
        holdout = self._model.holdout if self._model else None
        return None if holdout is None else holdout.rows

    @property
    def explained(self) -> "pd.Series":
        """Each column's R² on the chosen ones, on the rows of the search. NaN for a constant."""
        return reconstruction.explained(self._searched())

    def explained_on(self, new: Any, sample_weight: Any = None) -> "pd.Series":
        """`explained` on the rows of `new`, which have every column: how well `reconstruct` does.

        `sample_weight` has a weight for each of those rows. The result is a Series by column, which
        is negative where the search's own mean predicts better.
        """
        return reconstruction.explained_on(self._searched(), new, sample_weight)

    @property
    def dropped_r2(self) -> float:
        """The mean of `explained` over the columns that were not chosen."""
        return reconstruction.dropped_r2(self._searched())

    @property
    def residual_sd(self) -> "pd.Series":
        """The standard error of each column that `reconstruct` rebuilds, in its own units.

        It is the root of the residual sum of squares over n less the coefficients, and 0 for a
        chosen column. After a search on `cov=` it is the root of the residual variance.
        """
        return reconstruction.residual_sd(self._searched())

    def reconstruct(self, new: Any, *, means: Any = None) -> Any:
        """Every column of the table, in its units, by least squares from the chosen ones alone.

        `new` needs only the chosen columns, and one row may be a dict or a Series. After a search
        with `missing="pairwise"` it may have gaps, and each row is rebuilt from what it has. The
        result is a frame if the table was one. With a formula its columns are the design's. After
        a search on `cov=`, give the columns' `means`.

        >>> import toolkit
        >>> swiss, _ = toolkit.datasets.load("swiss")
        >>> pair = toolkit.best_subsets(swiss, 2)[2]
        >>> pair.reconstruct({"Examination": 16, "Infant.Mortality": 20}).round(1).Fertility.item()
        70.7
        """
        return reconstruction.reconstruct(self._searched(), new, means)

    def predict(self, new: Any, *, unseen: str = "raise", offset: Any = None) -> np.ndarray:
        """The target for new rows, which are given as to `reconstruct`; a column each for several.

        For "deviance" it is the mean: the probability of the later class, or of a success in one
        trial, or the expected count.

        Parameters
        ----------
        unseen : what becomes of a factor's level that the fit has not seen. "raise" refuses it, and
            "average" takes its columns at their training means.
        offset : that of the new rows, if the fit had `offset=`: a number, one for each row, or a
            column's name. By default it is read from the column that the fit named.
        """
        return self._fit(ValueError).predict(new, unseen, offset)

    def predict_interval(
        self, new: Any, level: float = 0.95, *, unseen: str = "raise", offset: Any = None
    ) -> "pd.DataFrame":
        """A frame of `prediction`, `lower` and `upper`, by row; for several targets, by both.

        With probability `level`, an interval holds a new observation under "r2", and the mean under
        "deviance". Unless the model came from `holdout=`, that takes the subset as fixed. With
        weights, the observation is one copy, or has the average relative weight. The other
        arguments are `new`, `unseen` and `offset`, as for `predict`. After `by="cv"`, no interval
        of "r2" is narrower than the held-out error implies.

        >>> import toolkit
        >>> swiss, _ = toolkit.datasets.load("swiss")
        >>> model = toolkit.best_model(swiss, target="Fertility")
        >>> model.predict_interval(swiss[:1], 0.9).round(1).to_numpy().tolist()
        [[72.9, 60.2, 85.5]]
        """
        from toolkit.subsets.results.summary import interval_table

        model = self._fit(ValueError)
        return interval_table(model, new, level, unseen, offset, self._held_out_error())

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """Each coefficient's `estimate`, `std_error`, `statistic` (t, or z) and `p_value`, and the
        `lower` and `upper` ends of its confidence interval at that `level`.

        They are as if the subset had been fixed beforehand, and so too small, unless the model came
        from `holdout=`. Under a ridge all but the estimates are NaN. The frame prints what the
        model is above itself, and that caveat below.
        """
        from toolkit.subsets.results.summary import coefficient_table

        model = self._fit(ValueError)
        return coefficient_table(model, level, "\n".join(self._description()))

    @property
    def coefficients(self) -> Any:
        """The slopes, as a Series; for several targets, a frame with a column for each."""
        import pandas as pd

        model = self._fit()
        index, slopes = pd.Index(model.names, tupleize_cols=False), model.estimates()[1]
        if slopes.shape[1] == 1:
            return pd.Series(slopes[:, 0], index, name="coefficient")
        return pd.DataFrame(slopes, index, pd.Index(model.targets, tupleize_cols=False))

    @property
    def intercept(self) -> Any:
        """A number, which is 0 under `intercept=False`; for several targets, a Series."""
        model = self._fit()
        if len(intercepts := model.estimates()[0]) == 1:
            return float(intercepts[0])
        import pandas as pd

        return pd.Series(intercepts, pd.Index(model.targets, tupleize_cols=False), name="intercept")

    @property
    def targets(self) -> tuple[Hashable, ...]:
        """The names of what `predict` gives. For two classes, that of the class coded as 1."""
        return self._fit().targets

    @property
    def adjusted_r2(self) -> float:
        return self._measure("adjusted_r2")

    @property
    def cp(self) -> float:
        return self._measure("cp")

    @property
    def aic(self) -> float:
        return self._measure("aic")

    @property
    def bic(self) -> float:
        return self._measure("bic")

    @property
    def aicc(self) -> float:
        """AIC with Hurvich and Tsai's correction for few rows."""
        return self.aic if self.ridge or math.isnan(self.aic) else self._fit().aicc()

    def save(self, path: PathLike) -> None:
        """Write the subset and its fits to the file `path`, as JSON that `toolkit.load` reads."""
        body = documents.choice_body(self._choice())
        write_document(path, "subset", documents.SUBSET_VERSION, body)

    @classmethod
    def from_document(cls, version: int, body: dict[str, Any], trusted: bool = False) -> "Subset":
        return cls.from_choice(documents.read_choice(version, body, trusted))

    def _repr_html_(self) -> str | None:
        return display.paragraph(self._lines()) if self._is_fitted else None

    def __repr__(self) -> str:
        if self._is_fitted:
            return "\n".join(self._lines())
        names = ["indices", "columns", "value", "bound", "proven"]
        names += ["terms"] * (self.terms != self.columns) + ["cost"] * (self.cost is not None)
        names += ["gap"] * bool(self.gap)
        return f"Subset({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _choice(self) -> Choice:
        model = self._searched()
        standing = self.bound, self.proven, self.gap
        return Choice(
            model.question, model.training, model.place, *standing, self._search, self._cv
        )

    def _searched(self) -> Model:
        if self._model is None:
            raise AttributeError("This subset did not come from a search, so it has no fits.")
        return self._model

    def _fit(self, error: type[Exception] = AttributeError) -> Model:
        if not self._is_fitted:
            raise error(f"{_NO_REGRESSION} For the table's own columns, use reconstruct.")
        return self._searched()

    @property
    def _is_fitted(self) -> bool:
        return self._model is not None and self._model.fitted

    def _description(self) -> list[str]:
        standing = display.Standing(self.size, self.bound, self.proven, self.gap)
        return display.describe_model(self._fit(), standing, self._held_out_error())

    def _held_out_error(self) -> float | None:
        """That of the size and the ridge which `by="cv"` chose, if the fit is the one it scored."""
        model = self._searched()
        if self._cv is None or model.holdout is not None:
            return None
        sizes, ridges, errors = self._cv
        return errors[sizes.index(self.size)][ridges.index(model.ridge)]

    def _lines(self) -> list[str]:
        *fit, measures, standing = self._description()
        terms = display.list_terms(self.terms)
        if self.cost is not None:
            terms += f"; cost {self.cost:g}"
        return [*fit, terms, measures, standing]

    def _measure(self, name: str) -> float:
        model = self._fit()
        if self.ridge:
            return float("nan")
        if name not in model.measured:
            raise AttributeError(f"{name} belongs to a least-squares fit of one target.")
        return float(getattr(model.measures(), name))
