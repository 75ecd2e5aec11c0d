"""Tables of coefficients and of intervals. This imports pandas, so it is imported when needed."""

from collections.abc import Hashable, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from toolkit.inputs import number
from toolkit.inputs.messages import shown
from toolkit.subsets.results import display
from toolkit.subsets.results.model import Model, warn_of_separation

MOST_COLUMNS = 8  # that are all printed, whatever the console's width
SMALLEST_P = 1e-16  # a smaller p-value says no more than that it is tiny, and is shown as such


class NotedTable(pd.DataFrame):
    """A frame that prints `attrs["title"]` above itself and `attrs["note"]` below.

    It leaves columns that are wholly NaN unprinted, and prints no p-value as 0, even once rounded.
    """

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable

    def round(self, decimals: Any = 0, *args: Any, **kwargs: Any) -> "NotedTable":
        """As a frame's, but a p-value that would become 0 keeps two significant digits."""
        rounded = super().round(decimals, *args, **kwargs)
        if self._has_p_values():
            short = self["p_value"].map(lambda p: float(f"{p:.1e}"))
            rounded["p_value"] = rounded["p_value"].mask(rounded["p_value"] == 0, short)
        return rounded

    def __repr__(self) -> str:
        printed = self._printed()
        # A narrow console would otherwise hide the middle columns, and with them the tests.
        whole = printed.shape[1] <= MOST_COLUMNS and not printed.empty
        table = (
            printed.to_string(max_rows=pd.get_option("display.max_rows"))
            if whole
            else repr(printed)
        )
        parts = self.attrs.get("title"), table, self.attrs.get("note")
        return "\n".join(filter(None, parts))

    def _repr_html_(self) -> Any:
        if not (table := self._printed()._repr_html_()):
            return None
        title, note = (
            f"<p>{escape(self.attrs[key]).replace(chr(10), '<br>')}</p>"
            if key in self.attrs
            else ""
            for key in ("title", "note")
        )
        return display.as_plain_html(title + table + note)

    def _has_p_values(self) -> bool:
        return list(self.columns).count("p_value") == 1 and self["p_value"].dtype.kind == "f"

    def _printed(self) -> pd.DataFrame:
        plain = pd.DataFrame(self)
        if self._has_p_values():
            texts = self["p_value"].map(_p_text, na_action="ignore")
            plain = plain.assign(p_value=texts.to_numpy())
        return plain.dropna(axis=1, how="all") if plain.notna().to_numpy().any() else plain


def read_level(level: Any) -> float:
    if not 0 < number(level, "level") < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {shown(level)}.")
    return float(level)


def coefficient_table(model: Model, level: Any, title: str) -> pd.DataFrame:
    """The tests are two-sided: Student's t for least squares, and Wald's z for a deviance."""
    level = read_level(level)
    errors, freedom = model.std_errors()
    warn_of_separation([model])
    intercepts, slopes = model.estimates()
    first = int(model.question.intercept)
    estimate = np.vstack([intercepts[None][:first], slopes]).ravel("F")
    std_error = errors.ravel("F")
    statistic = estimate / np.where(std_error > 0, std_error, np.nan)
    margin = central_quantile(freedom, level) * std_error
    columns = {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": 2 * _lower_tail(freedom, -np.abs(statistic)),
        "lower": estimate - margin,
        "upper": estimate + margin,
    }
    label = "(Intercept)" if "Intercept" in model.names else "Intercept"
    index = pd.Index([label] * first + model.names, name="coefficient", tupleize_cols=False)
    table = NotedTable(columns, _by_target(index, model.targets))
    table.attrs.update(title=title, note=display.note_on_tests(model, level))
    return table


def interval_table(
    model: Model, new: Any, level: Any, unseen: str, offset: Any, held_out_error: float | None
) -> pd.DataFrame:
    """A deviance's interval is made for the linear predictor, and then carried to the mean.

    A held-out squared error has the selection in it, which residuals have not, so it is a floor.
    """
    level = read_level(level)
    found = model.predictor(new, unseen, offset, errors=True)
    warn_of_separation([model])
    spread = np.hypot(found.std_errors, found.noise)
    floored = held_out_error is not None and model.question.family is None
    if floored:
        spread = np.fmax(spread, np.sqrt(held_out_error or 0.0))
    margin = central_quantile(found.freedom, level) * spread
    ends = {"prediction": found.values, "lower": found.values - margin}
    ends["upper"] = found.values + margin
    columns = {name: model.mean(values).ravel("F") for name, values in ends.items()}
    index = pd.RangeIndex(len(margin)) if found.index is None else found.index
    table = NotedTable(columns, _by_target(index, model.targets))
    table.attrs["note"] = display.note_on_intervals(model, level, floored)
    return table


def central_quantile(freedom: Any, level: float) -> Any:
    """That of Student's t, or of the normal if the freedom is infinite, for a central interval."""
    tail = (1 - level) / 2
    return -np.where(np.isinf(freedom), special.ndtri(tail), special.stdtrit(freedom, tail))


def _lower_tail(freedom: float, statistic: np.ndarray) -> Any:
    return special.ndtr(statistic) if np.isinf(freedom) else special.stdtr(freedom, statistic)


def _by_target(index: pd.Index, targets: Sequence[Hashable]) -> pd.Index:
    if len(targets) == 1:
        return index
    levels = [list(targets), index.to_flat_index()]
    return pd.MultiIndex.from_product(levels, names=["target", index.name])


def _p_text(p: float) -> str:
    return f"<{SMALLEST_P:g}" if p < SMALLEST_P else f"{p:.3g}" if p >= 1e-3 else f"{p:.1e}"
