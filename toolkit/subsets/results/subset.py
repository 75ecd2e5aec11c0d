"""One chosen subset, and what can be done with it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit.saving import PathLike, write_document
from toolkit.subsets.results import documents
from toolkit.subsets.results.model import Model
from toolkit.subsets.results.record import Choice, Unfinished

if TYPE_CHECKING:
    import pandas as pd

_NO_REGRESSION = "Only criterion='r2' or 'deviance', with data and target=, fits a regression."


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

    With `criterion="r2"` on data it also has `coefficients`, `intercept`, `adjusted_r2`, `cp`,
    `aic` and `bic`; with "deviance", all but `adjusted_r2` and `cp`. Mallows's `cp` takes the error
    variance from all the columns that could have been chosen. A measure is NaN where it is not
    defined, as `cp` is when those columns fit exactly. An exact fit has a `bic` of minus infinity.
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

    def __post_init__(self) -> None:
        if self.terms is None:
            object.__setattr__(self, "terms", self.columns)

    @classmethod
    def from_choice(cls, choice: Choice) -> "Subset":
        question, training, place, bound, proven, gap, search = choice
        model, constraints = Model(question, training, place), question.constraints
        columns = terms = tuple(model.names)
        indices = tuple(question.variables[j] for j in model.listed)
        if training is not None and (design := training.design) is not None:
            indices = design.positions(columns)
            columns = tuple(design.source[j] for j in indices)
        cost = None
        if constraints is not None:
            terms, cost = constraints.names(place.members), constraints.cost(place.members)
        return cls(indices, columns, place.value, bound, proven, terms, cost, gap, model, search)

    @property
    def size(self) -> int:
        return len(self.terms)

    @property
    def ridge(self) -> float:
        """The price of the squared slopes, or 0 if they are not shrunken."""
        return 0.0 if self._model is None else self._model.question.ridge

    @property
    def explained(self) -> "pd.Series":
        """Each column's R² on the chosen ones, on the rows of the search. NaN for a constant."""
        return self._searched().explained()

    def explained_on(self, new: Any, sample_weight: Any = None) -> "pd.Series":
        """`explained` on other rows, which have every column: how well `reconstruct` does there.

        It is negative for a column that the search's own mean predicts better.
        """
        return self._searched().explained_on(new, sample_weight)

    @property
    def dropped_r2(self) -> float:
        """The mean of `explained` over the columns that were not chosen."""
        return self._searched().dropped_r2()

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
        return self._searched().reconstruct(new, means)

    def predict(self, new: Any) -> np.ndarray:
        """The target for new rows, which are given as to `reconstruct`; a column each for several.

        For "deviance" it is the mean: the probability of the later class, or the rate of a count.
        """
        return self._fit(ValueError).predict(new)

    def summary(self) -> "pd.DataFrame":
        """Each coefficient's `estimate`, `std_error`, `statistic` (t, or z) and `p_value`.

        They are as if the subset had been fixed beforehand. Since it was chosen on the same rows,
        the p-values are too small.
        """
        return self._fit(ValueError).summary()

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

    def save(self, path: PathLike) -> None:
        """Write the subset and its fits as JSON that `toolkit.load` reads."""
        body = documents.choice_body(self._choice())
        write_document(path, "subset", documents.SUBSET_VERSION, body)

    @classmethod
    def from_document(cls, version: int, body: dict[str, Any], trusted: bool = False) -> "Subset":
        return cls.from_choice(documents.read_choice(version, body, trusted))

    def __repr__(self) -> str:
        names = ["indices", "columns", "value", "bound", "proven"]
        names += ["terms"] * (self.terms != self.columns) + ["cost"] * (self.cost is not None)
        names += ["gap"] * bool(self.gap)
        return f"Subset({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _choice(self) -> Choice:
        model = self._searched()
        standing = self.bound, self.proven, self.gap
        return Choice(model.question, model.training, model.place, *standing, self._search)

    def _searched(self) -> Model:
        if self._model is None:
            raise AttributeError("This subset did not come from a search, so it has no fits.")
        return self._model

    def _fit(self, error: type[Exception] = AttributeError) -> Model:
        if self._model is None or not self._model.fitted:
            raise error(f"{_NO_REGRESSION} For the table's own columns, use reconstruct.")
        return self._model

    def _measure(self, name: str) -> float:
        model = self._fit()
        if self.ridge:
            return float("nan")
        if name not in model.measured:
            raise AttributeError(f"{name} belongs to a least-squares fit of one target.")
        return float(getattr(model.measures(), name))
