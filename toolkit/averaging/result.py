"""An average over regression models, and what can be done with it."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.averaging.record import KIND, VERSION, Record, body_of, read_record
from toolkit.inputs.messages import counted
from toolkit.saving import PathLike, write_document
from toolkit.subsets.problem.offsets import new_offset
from toolkit.subsets.results import display
from toolkit.subsets.results.model import Model
from toolkit.subsets.results.record import Place
from toolkit.subsets.results.subset import Subset
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SHOWN_TERMS = 30  # a display of more has the likeliest


@public
class ModelAverage:
    """Every allowed regression, weighted by its prior and its fit. `average_models` makes one.

    Attributes
    ----------
    inclusion : a Series by term: the probability that it belongs in the model.
    inclusion_error : the standard error of that, from sampling; 0 if `exact`.
    exact : whether every allowed model was summed.
    models : the heaviest, as `Subset`s, best first. Their `proven` is about that ranking.
    coefficients, intercept : the averaged slopes, as a Series, and the averaged intercept.
    seconds : the time taken, without compiling.
    """

    def __init__(self, record: Record) -> None:
        self._record = record
        self.exact = record.sampling is None
        self.seconds = record.seconds
        self.models = tuple(map(Subset.from_choice, record.choices))

    @property
    def inclusion(self) -> "pd.Series":
        return self._by_term(self._record.inclusion, "inclusion")

    @property
    def inclusion_error(self) -> "pd.Series":
        return self._by_term(self._record.errors, "inclusion_error")

    @property
    def coefficients(self) -> "pd.Series":
        import pandas as pd

        slopes = self.summary()["estimate"].iloc[int(self._model.question.intercept) :]
        return pd.Series(slopes.to_numpy(), slopes.index.rename(None), name="coefficient")

    @property
    def intercept(self) -> float:
        return float(self._record.posterior.estimates()[0][0])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `models`.

        The columns are its `terms`; its `bic`, `aic` or `aicc`, or its `score` if `by` was a
        number; `delta`, by which that exceeds the first model's; its `probability` among all
        allowed models; and whether its rank is `proven`. After sampling the probabilities are
        estimates, and are NaN if the weight is spread so thinly that no model was drawn twice.
        """
        import pandas as pd

        record = self._record
        columns = {
            "terms": [model.terms for model in self.models],
            record.by if isinstance(record.by, str) else "score": [*map(self._score, self.models)],
            "delta": record.deltas,
            "probability": record.probabilities,
            "proven": [model.proven for model in self.models],
        }
        return pd.DataFrame(columns)

    def summary(self) -> "pd.DataFrame":
        """A row for the intercept and for each slope, which is 0 in the models that lack it.

        The columns are the averaged `estimate`; its `std_error`, which has the spread between the
        models as well as that within each; and the `inclusion` probability of its term.
        """
        import pandas as pd

        from toolkit.subsets.results.summary import NotedTable

        record = self._record
        question = self._model.question
        constraints = question.constraints
        listed = sorted(question.allowed)
        terms = listed
        if constraints is not None:
            listed = list(constraints.with_redundant(listed))
            terms = [constraints.term_of[j] for j in listed]
        values = np.zeros((len(listed) + 1, 3))
        fitted = np.r_[0, 1 + np.searchsorted(listed, record.posterior.variables)]
        values[fitted, 0], values[fitted, 1] = record.posterior.estimates()
        values[:, 2] = np.r_[1, record.inclusion[terms]]
        names = [question.columns[j] for j in listed]
        label = "(Intercept)" if "Intercept" in names else "Intercept"
        index = pd.Index([label, *names], name="coefficient", tupleize_cols=False)
        table = NotedTable(values, index, ["estimate", "std_error", "inclusion"])
        table = table if question.intercept else table.iloc[1:]
        table.attrs["title"] = "\n".join(self._lines()[:-1])
        table.attrs["note"] = "A slope counts as 0 in the models that lack it."
        return table

    def predict(self, new: Any, *, unseen: str = "raise", offset: Any = None) -> np.ndarray:
        """The weighted mean of the models' predictions, as an array.

        Parameters
        ----------
        new : rows with every column that a model could choose, as for `Subset.predict`.
        unseen : "raise", or "average" to take an unseen level at the training mean of its columns.
        offset : that of the new rows, if `new` lacks its column or the fit's was an array.

        Returns
        -------
        A number for each row. For "deviance" it is a probability, or the mean of a count.
        """
        return self._mean(*self._read(new, unseen, offset)[:2])

    def predict_interval(
        self, new: Any, level: float = 0.95, *, unseen: str = "raise", offset: Any = None
    ) -> "pd.DataFrame":
        """Intervals that allow for the choice of model.

        They are for a new observation under least squares, and for the mean under "deviance". The
        variance is that within the models plus that between them.

        Parameters
        ----------
        new, unseen, offset : as for `predict`.
        level : the coverage that is wanted, between 0 and 1.

        Returns
        -------
        A frame of `prediction`, `lower` and `upper`, by row.
        """
        import pandas as pd

        from toolkit.subsets.results.summary import NotedTable, central_quantile, read_level

        level = read_level(level)
        x, shift, index = self._read(new, unseen, offset)
        posterior = self._record.posterior
        centre = posterior.predictor(x) + shift
        margin = central_quantile(posterior.freedom, level) * posterior.deviations(x)
        prediction = self._mean(x, shift)
        columns = {
            "prediction": prediction,
            # The mean of a skewed mixture of rates can lie outside a narrow interval.
            "lower": np.minimum(self._model.mean(centre - margin), prediction),
            "upper": np.maximum(self._model.mean(centre + margin), prediction),
        }
        table = NotedTable(columns, pd.RangeIndex(len(x)) if index is None else index)
        subject = "a new observation" if self._model.question.family is None else "the mean"
        table.attrs["note"] = (
            f"{100 * level:g}% intervals for {subject}, with the spread between the models."
        )
        return table

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Terms against `models`, each as wide as it is probable, coloured by its slopes' signs.

        Parameters
        ----------
        ax : the Matplotlib axes to draw on; by default new ones.

        Returns
        -------
        Those axes.
        """
        from toolkit.plots.averages import plot_average

        return plot_average(self.inclusion, self._signs(), self._record.probabilities, ax)

    def save(self, path: PathLike) -> None:
        """Write the average and its models as JSON that `toolkit.load` reads.

        Parameters
        ----------
        path : the file, which is replaced if it exists.
        """
        write_document(path, KIND, VERSION, body_of(self._record))

    @classmethod
    def from_document(
        cls, version: int, body: dict[str, Any], trusted: bool = False
    ) -> "ModelAverage":
        """What `toolkit.load` calls, with the version and the body of a saved file."""
        return cls(read_record(version, body, trusted))

    def __repr__(self) -> str:
        table, rest = self._shown()
        return "\n".join([*self._lines(), table.to_string(float_format="{:.4f}".format), *rest])

    def _repr_html_(self) -> str:
        table, rest = self._shown()
        html = display.as_plain_html(table.to_html(float_format="{:.4f}".format))
        return display.paragraph(self._lines()) + html + display.paragraph(rest) * bool(rest)

    @cached_property
    def _model(self) -> Model:
        """One with every variable in use, which is never fitted: it reads new rows."""
        question, training = self._record.choices[0][:2]
        return Model(question, training, Place(self._record.posterior.variables, 0.0, 0.0))

    def _by_term(self, values: np.ndarray, name: str) -> "pd.Series":
        import pandas as pd

        index = pd.Index(self._record.terms, name="term", tupleize_cols=False)
        return pd.Series(values, index, name=name, copy=True)

    def _score(self, model: Subset) -> float:
        by = self._record.by
        if isinstance(by, str):
            return float(getattr(model, by))
        fit = model._searched()
        count = len(fit.members) + fit.question.intercept + (fit.question.family is None)
        return model.aic + (by - 2) * count

    def _signs(self) -> np.ndarray:
        """By term and model: the sign of its slope, 0 if it has several, or NaN if it is out."""
        places: dict[Hashable, int] = {term: i for i, term in enumerate(self._record.terms)}
        signs = np.full((len(places), len(self.models)), np.nan)
        for column, model in zip(signs.T, self.models, strict=True):
            fit = model._searched()
            constraints = fit.question.constraints
            terms = [j if constraints is None else constraints.term_of[j] for j in fit.listed]
            single = np.bincount(terms, minlength=len(places))[terms] == 1
            column[terms] = np.sign(fit.estimates()[1][:, 0]) * single
        return signs

    def _read(self, new: Any, unseen: str, offset: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        """The columns in use, the offset, and the index."""
        training = self._model.training
        assert training is not None
        table = self._model.read(new, unseen)
        if (gaps := np.isnan(table.values).any(axis=0)).any():
            names = inputs.listing(table.columns[j] for j in np.flatnonzero(gaps))
            raise ValueError(
                f"new has gaps in column {names}, and an average needs whole rows. Fill them in, "
                "or predict from one of its models."
            )
        count = len(table.values)
        shift = new_offset(new, count, training.offset_source, training.design, offset)
        return table.values, np.zeros(count) if shift is None else shift, table.index

    def _mean(self, x: np.ndarray, shift: np.ndarray) -> np.ndarray:
        family = self._model.question.family
        posterior = self._record.posterior
        return (
            posterior.predictor(x) + shift if family is None else posterior.mean(x, shift, family)
        )

    def _lines(self) -> list[str]:
        """What was averaged and how, and last the best model."""
        record = self._record
        by = record.by
        score = display.SCORES[by] if isinstance(by, str) else f"a price of {by:g} a coefficient"
        lines = [f"Model average by {score}, with {record.prior}"]
        lines += display.describe_fit(self.models[0]._searched())
        sampling = record.sampling
        if sampling is None:
            every = "every allowed model was"
            if record.count is not None and record.count > 1:
                every = f"all {record.count:,} models were"
            lines.append(f"Exact: {every} summed.")
        elif not sampling.sweeps:
            lines.append(
                "Not exact, and not sampled: time ran out, so it is of the best few alone."
            )
        else:
            lines.append(
                f"Not exact: sampled by {sampling.chains} chains of "
                f"{counted(sampling.sweeps, 'sweep')}, "
                f"to standard errors of {record.errors.max():.2g} or less."
                + " The chains disagree."
                * (not sampling.agreed)
            )
        best = self.models[0]
        claim = "proven" if best.proven else "not proven"
        if not np.isnan(probability := record.probabilities[0]):
            claim += f", with a probability of {'about ' * (not self.exact)}{probability:.3g}"
        return [*lines, f"Best model, {claim}. {display.list_terms(best.terms)}"]

    def _shown(self) -> tuple["pd.DataFrame", list[str]]:
        """The table of a display, and any line to follow it."""
        table = self.inclusion.to_frame()
        if not self.exact:
            table["std_error"] = self._record.errors
        order = np.argsort(-self._record.inclusion, kind="stable")
        hidden = len(order) - SHOWN_TERMS
        rest = [f"And {counted(hidden, 'less likely term')}: see inclusion."] if hidden > 0 else []
        return table.iloc[order[:SHOWN_TERMS]], rest
