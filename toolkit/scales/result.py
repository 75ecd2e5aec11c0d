"""The short forms of a questionnaire: their tables, their scores and their file."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit import inputs
from toolkit.inputs.messages import counted, shown, suggestion
from toolkit.saving import PathLike, write_document
from toolkit.scales.keys import Scale, outside_range
from toolkit.scales.search import Question, run_searches
from toolkit.scales.statistics import Moments, omega
from toolkit.subsets.running.driver import Driver
from toolkit.tracebacks import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class HeldOut(NamedTuple):
    """r and α on held-out rows, and whether every fold's choice was proven."""

    r: float
    alpha: float
    proven: bool


@dataclass(frozen=True, eq=False)
class Shortened:
    """One scale's answer.

    Attributes
    ----------
    covariances : those of its keyed items, in a unit that is common to them.
    forms : the best forms, as the rows of a mask, best first.
    answer_range : the one that was given, or else the one that was seen.
    """

    scale: Scale
    covariances: np.ndarray
    forms: np.ndarray
    proven: bool
    held_out: HeldOut | None
    answer_range: tuple[float, float]

    @property
    def kept(self) -> np.ndarray:
        """The positions in the table of the best form's items."""
        return self.scale.places[self.forms[0]]

    def statistics(self, forms: np.ndarray) -> pd.DataFrame:
        """A row for each of these forms."""
        moments = Moments.of(self.covariances, forms)
        omegas = [omega(self.covariances[np.ix_(form, form)]) for form in forms]
        columns = {"r": moments.r, "r_corrected": moments.r_corrected, "alpha": moments.alpha}
        return pd.DataFrame(columns).assign(omega=omegas)


@public
@dataclass(frozen=True, eq=False, repr=False)
class ShortForm:
    """The best items of each scale, as `short_form` returns them.

    Attributes
    ----------
    items : for each scale, the kept columns, in the table's order.
    key : the same as a scoring key, with a minus on each reversed item.
    proven : whether the forms of every scale are proven best.
    answer_range : for each scale, the lowest and the highest answer.
    n_rows : the number of respondents, counting a whole weight as copies.
    """

    _parts: dict[Hashable, Shortened]
    _columns: tuple[Hashable, ...]
    _named: bool
    n_rows: int
    _curves: list[pd.DataFrame] = field(default_factory=list)  # `by_size`, once it is proven

    @property
    def items(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """For each scale, the kept columns, in the table's order."""
        return {name: self._names(part, part.forms[0]) for name, part in self._parts.items()}

    @property
    def key(self) -> dict[Hashable, list[str]]:
        """The short form's scoring key: the kept items as text, with a minus if reversed."""
        return {name: self._signed(part) for name, part in self._parts.items()}

    @property
    def answer_range(self) -> dict[Hashable, tuple[float, float]]:
        """For each scale, the lowest and the highest answer, within which `score` reverses."""
        return {name: part.answer_range for name, part in self._parts.items()}

    @property
    def proven(self) -> bool:
        """Whether the forms of every scale are proven best. `summary()` says it scale by scale."""
        return all(part.proven for part in self._parts.values())

    def summary(self) -> pd.DataFrame:
        """The table for a paper.

        Returns
        -------
        A frame with a row for each scale.

        | column | is |
        | --- | --- |
        | `size`, `size_full` | the numbers of items |
        | `r` | the correlation of the form's sum with the full scale's |
        | `r_corrected` | that without the error of the items that they share, after Levy |
        | `alpha`, `omega` | the form's reliability: Cronbach's α, and McDonald's ω of one factor |
        | `alpha_full` | the full scale's α |
        | `r_held_out`, `alpha_held_out` | on rows with no part in the choice; NaN without folds |
        | `proven` | whether no allowed form has a higher `r` |
        """
        rows = []
        for part in self._parts.values():
            everything = np.ones_like(part.forms[:1])
            held_out = part.held_out or HeldOut(np.nan, np.nan, True)
            rows.append(
                {"size": part.scale.size, "size_full": len(part.covariances)}
                | part.statistics(part.forms[:1]).iloc[0].to_dict()
                | {"alpha_full": Moments.of(part.covariances, everything).alpha[0]}
                | {"r_held_out": held_out.r, "alpha_held_out": held_out.alpha}
                | {"proven": part.proven}
            )
        return pd.DataFrame(rows, self._index().rename("scale"))

    def alternatives(self, scale: Hashable) -> pd.DataFrame:
        """The `top` best forms of one scale, or all that are allowed if they are fewer.

        Parameters
        ----------
        scale : the scale's name.

        Returns
        -------
        A frame with a row for each rank from 1: `items`, `r`, `r_corrected`, `alpha` and `omega`.
        """
        if not isinstance(scale, Hashable) or scale not in self._parts:
            raise ValueError(
                f"{shown(scale)} is not a scale."
                + (suggestion(scale, self._parts) or f" They are {inputs.listing(self._parts)}.")
            )
        part = self._parts[scale]
        table = part.statistics(part.forms)
        table.insert(0, "items", pd.Series([self._names(part, form) for form in part.forms]))
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))

    def score(self, new: Any, *, min_answered: float = 0.5) -> pd.DataFrame:
        """Each respondent's mean keyed item on each scale, on the answers' own range.

        A reversed answer x counts as lowest + highest - x, with the ends in `answer_range`. An
        answer outside a range that was given is refused. Outside a range of whole numbers that was
        only seen in the data, it draws a warning if the scale has an item to reverse.

        Parameters
        ----------
        new : a table that has at least the kept items. One row may be a dict or a Series.
        min_answered : the share of a scale's kept items that a respondent must have answered. The
            score is the mean of the answered ones, or NaN if they are too few or none.

        Returns
        -------
        A frame with a row for each of `new`, and a column for each scale.
        """
        min_answered = inputs.number(min_answered, "min_answered", 0, 1)
        needed = np.sort(np.concatenate([part.kept for part in self._parts.values()]))
        table = inputs.read_new(new, self._columns, self._named, needed.tolist(), gaps=True)
        scores = []
        for part in self._parts.values():
            columns = np.searchsorted(needed, part.kept)
            reverse = part.scale.reversed[part.forms[0]]
            low, high = part.answer_range
            if complaint := outside_range(table, columns, part.answer_range):
                if part.scale.answer_range:
                    raise ValueError(complaint)
                if reverse.any() and low.is_integer() and high.is_integer():
                    inputs.warn(complaint)
            answers = table.values[:, columns]
            totals = np.nansum(np.where(reverse, low + high - answers, answers), axis=1)
            answered = np.count_nonzero(~np.isnan(answers), axis=1)
            enough = (answered > 0) & (answered / len(columns) >= min_answered)
            scores.append(totals / np.where(enough, answered, np.nan))
        return pd.DataFrame(np.column_stack(scores), table.index, self._index())

    def by_size(
        self,
        *,
        time_limit: float | None = 10.0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """The form with the highest r at every size, under `include` and `exclude`.

        `min_alpha` is not applied, so that the table shows what α each length brings. This runs a
        search for each size, the easiest first.

        Parameters
        ----------
        time_limit : seconds for all the searches, or None.
        workers : threads, each of which takes a search. None uses every core.
        progress : whether to show a bar. None shows one after a second.

        Returns
        -------
        A frame indexed by scale and size, with `items`, `r`, `alpha` and `proven`.
        """
        driver = Driver.of(time_limit, workers, progress)
        if self._curves:
            return self._curves[0].copy()
        questions = {
            (name, size): Question(part.covariances, size, part.scale.included, part.scale.excluded)
            for name, part in self._parts.items()
            for size in part.scale.sizes
        }
        easiest = sorted(questions, key=lambda place: questions[place].count)
        searches = run_searches([questions[place] for place in easiest], driver, "every size")
        found = dict(zip(easiest, searches, strict=True))
        rows = []
        for name, size in questions:
            search = found[name, size]
            part = self._parts[name]
            moments = Moments.of(part.covariances, search.forms)
            items = self._names(part, search.forms[0])
            rows.append((name, size, items, moments.r[0], moments.alpha[0], search.proven))
        columns = ["scale", "size", "items", "r", "alpha", "proven"]
        table = pd.DataFrame(rows, columns=columns).set_index(["scale", "size"])
        if table["proven"].all():
            self._curves.append(table.copy())
        return table

    def plot(self, ax: "Axes | None" = None, *, time_limit: float | None = 10.0) -> "Axes":
        """Draw r and α against the number of items, from `by_size`, and ring the chosen forms.

        Parameters
        ----------
        ax : the axes to draw on; by default, those of a new figure.
        time_limit : seconds for `by_size`, or None. A size left unproven has a hollow marker.

        Returns
        -------
        The axes.
        """
        from toolkit.plots.scales import plot_short_form

        return plot_short_form(self.by_size(time_limit=time_limit), self.summary(), ax)

    def save(self, path: PathLike) -> None:
        """Write the forms to a file that `toolkit.load` opens. It holds no one's answers.

        Parameters
        ----------
        path : the file to write, or to replace.
        """
        from toolkit.scales import documents

        write_document(path, documents.KIND, documents.VERSION, documents.to_body(self))

    @classmethod
    def from_document(cls, version: int, body: dict[str, Any]) -> "ShortForm":
        """The short form in the `body` of a saved file of that `version`. Use `toolkit.load`."""
        from toolkit.scales import documents

        return documents.from_body(version, body)

    def _index(self) -> pd.Index:
        return pd.Index(list(self._parts), tupleize_cols=False)

    def _names(self, part: Shortened, form: np.ndarray) -> tuple[Hashable, ...]:
        return tuple(self._columns[j] for j in part.scale.places[form])

    def _signed(self, part: Shortened) -> list[str]:
        reverse = part.scale.reversed[part.forms[0]]
        names = self._names(part, part.forms[0])
        return [f"{'-' if minus else ''}{name}" for name, minus in zip(names, reverse, strict=True)]

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        """A title, the figures, and lines on the items."""
        parts = self._parts
        table = self.summary().rename_axis(None)
        state = "proven best"
        if unproven := [name for name, part in parts.items() if not part.proven]:
            state = f"stopped early, so {inputs.listing(unproven)} may have a better form"
        title = (
            f"Short form of {table['size'].sum()} of {table['size_full'].sum()} items, from "
            f"{counted(self.n_rows, 'respondent')}: {state}"
        )
        lines = []
        for name, part in parts.items():
            low, high = part.answer_range
            floor = "" if part.scale.min_alpha is None else f"; α ≥ {part.scale.min_alpha:g}"
            items = ", ".join(self._signed(part))
            lines.append(f"{name}: {items} (answers from {low:g} to {high:g}{floor})")
        if any(part.held_out and not part.held_out.proven for part in parts.values()):
            lines.append("Some folds stopped early, and used the best form that they had found.")
        return title, table.drop(columns=["size_full", "proven"]).dropna(axis=1, how="all"), lines

    def __repr__(self) -> str:
        title, table, lines = self._display()
        return "\n".join([title, table.to_string(float_format="{:.3f}".format), *lines])

    def _repr_html_(self) -> str:
        title, table, lines = self._display()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>'
            f"{table.to_html(float_format='{:.3f}'.format)}"
            f"<p>{'<br>'.join(map(escape, lines))}</p></div>"
        )
