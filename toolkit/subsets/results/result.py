"""What a search returns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from toolkit.inputs import listing, number
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.messages import counted, shown
from toolkit.saving import PathLike, write_document
from toolkit.subsets.problem.criteria import CRITERIA, on_one_scale
from toolkit.subsets.results import display, documents
from toolkit.subsets.results.record import EXACT, VERSION, Choice, Record
from toolkit.subsets.results.subset import Subset
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

TIED = 1e-12  # values that differ by less are equal


@public
class SubsetSearch:
    """The best subsets of each size: `found[5]` is the best of five. Iterating gives each size's.

    Attributes
    ----------
    criterion, method : as they were asked for.
    sizes : those that have a subset.
    infeasible : the other sizes that were asked for: no allowed, independent subset has them.
    best : the best subset of all the sizes, which is what a budget asks for.
    proven : whether every size is.
    nodes : the nodes of the tree that were visited, or the subsets that a heuristic looked at.
    operations : with `method="enumerate"`, the multiplications and divisions of the sweeps. None
        for other methods, and for the criteria that are not searched by sweeps.
    seconds : the time that the search took, with that of any search that it resumed.
    interrupted : whether Ctrl-C ended it.
    """

    def __init__(self, record: Record) -> None:
        self._record, question = record, record.question
        self.criterion, self.method = question.criterion, question.method
        by_size = dict(zip(question.sizes, record.standings, strict=True))
        self._standings = {size: one for size, one in by_size.items() if one.places}
        self.sizes = tuple(self._standings)
        # A size with no subset yet may still get one, if an exact search has not finished it.
        # A heuristic that found none has settled it only if the constraints are not in doubt.
        in_doubt = question.constraints.is_undecided if question.constraints else lambda _: False
        settled = (
            size
            for size, one in by_size.items()
            if one.proven or not (self.method in EXACT or in_doubt(size))
        )
        self.infeasible = tuple(sorted({*question.infeasible, *settled}.difference(self.sizes)))
        self.nodes, self.operations, self.seconds = record.nodes, record.operations, record.seconds
        self.proven = all(standing.proven for standing in record.standings)
        self.interrupted = record.stopped == "interrupt"

    def __getitem__(self, size: int) -> Subset:
        return self._subsets(size, 1)[0]

    def __iter__(self) -> Iterator[Subset]:
        return (self[size] for size in self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __contains__(self, size: object) -> bool:
        return size in self.sizes

    @property
    def best(self) -> Subset:
        """Of values that tie to about 1e-12, the smallest size wins.

        Its `bound` and `proven` speak of all the sizes together. The values of "wilks", "pillai"
        and "hotelling" are means over a number of correlations that grows with the size, so they
        are compared as Wilks's Λ and the two traces are.
        """
        question = self._record.question
        criterion, rank = question.criterion, question.effect_rank
        values = {}
        for size, standing in self._standings.items():
            place = standing.places[0]
            values[size] = on_one_scale(criterion, place.value, len(place.members), rank)
        highest = max(values.values())
        tied = [size for size, value in values.items() if value >= highest - TIED]
        if question.family:  # a share of 1e-12 of the deviance of huge counts is no tie
            roots = {size: math.sqrt(self._standings[size].places[0].loss) for size in tied}
            tied = [size for size in tied if roots[size] <= min(roots.values()) + TIED]
        size = tied[0]
        best = self[size]
        rival = max(self._rivals(), default=-math.inf)
        if rival <= values[size]:
            return best
        width = len(self._standings[size].places[0].members)
        if (diluted := CRITERIA[criterion].diluted) and width < rank:
            rival = min(diluted(rival, rank / width), 1.0)
        return replace(best, bound=max(best.bound, rival), proven=False)

    def top(self, size: int) -> list[Subset]:
        """The subsets that were kept for that size, best first."""
        return self._subsets(size, None)

    def smallest(self, value: float) -> Subset:
        """The best subset of the smallest searched size that reaches that value."""
        value = number(value, "value")
        for subset in self:
            if subset.value >= value - TIED:
                return subset
        best = max(self, key=lambda subset: subset.value)
        raise ValueError(
            f"No subset reaches {self.criterion} = {value:g}: the best has {best.value:.6g}, at "
            f"size {best.size}. Ask for less, or search more sizes."
        )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each kept subset; `rank` is 1 for the best of its size."""
        import pandas as pd

        return pd.DataFrame(self._rows())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Value against size, with the gap up to the bound shaded where there is no proof.

        It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.subsets import plot_search

        return plot_search(self, ax)

    def save(self, path: PathLike) -> None:
        """Write the result, with any open work, to the file `path`, as JSON for `toolkit.load`."""
        write_document(path, "search", VERSION, documents.search_body(self._record))

    @classmethod
    def from_document(
        cls, version: int, body: dict[str, Any], trusted: bool = False
    ) -> "SubsetSearch":
        return cls(documents.read_search(version, body, trusted))

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(len(row[i]) for row in cells) for i in range(len(cells[0]) - 1)]
        lines = ["  ".join([*map(str.rjust, row, widths), row[-1]]) for row in cells]
        return "\n".join([self._title(), *lines, *self._footer()])

    def _repr_html_(self) -> str:
        def line(row: list[str], tag: str) -> str:
            numbers = "".join(f"<{tag}>{cell}</{tag}>" for cell in row[:-1])
            # The class keeps Jupyter from reading names with dollar signs as mathematics.
            names = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align: left">'
            return f"<tr>{numbers}{names}{escape(row[-1])}</{tag}></tr>"

        head, *rows = self._cells()
        body = "".join(line(row, "td") for row in rows)
        return (
            f"<p>{self._title()}</p>"
            f"<table><thead>{line(head, 'th')}</thead><tbody>{body}</tbody></table>"
            + (display.paragraph(footer) if (footer := self._footer()) else "")
        )

    def _rivals(self) -> Iterator[float]:
        """On one scale, a bound for each size at which a better subset is not ruled out.

        With groups, a wider subset can have a lower value than the best of its size, and yet beat
        it on that scale.
        """
        question = self._record.question
        criterion, rank = question.criterion, question.effect_rank
        grouped = question.constraints is not None and question.constraints.grouped
        for size, standing in zip(question.sizes, self._record.standings, strict=True):
            widest = size
            if grouped and CRITERIA[criterion].diluted:
                assert question.constraints is not None
                widest = max(question.constraints.widths(size), default=size)
            narrow = any(len(best.members) < min(widest, rank) for best in standing.places[:1])
            if narrow or not standing.proven:
                yield on_one_scale(criterion, standing.bound, widest, rank)

    def _footer(self) -> list[str]:
        model = self[self.sizes[0]]._searched()
        lines = display.describe_fit(model) if model.fitted else []
        if not self.proven:
            lines.append("No allowed subset of a size has a value above that size's bound.")
        return lines

    def _subsets(self, size: int, count: int | None) -> list[Subset]:
        if not is_whole(size) or size not in self.sizes:
            barred = is_whole(size) and size in self.infeasible
            cause = "has no allowed subset. These have:" if barred else "was not searched, only"
            raise KeyError(f"Size {shown(size)} {cause} {listing(self.sizes, 20)}.")
        question, training = self._record.question, self._record.training
        standing = self._standings[size]
        return [
            Subset.from_choice(Choice(question, training, place, standing.bound, standing.proven))
            for place in standing.places[:count]
        ]

    def _rows(self, most: int | None = None) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for size in self.sizes:
            count = None if most is None else most - len(rows)
            for rank, s in enumerate(self._subsets(size, count), 1):
                row = {"size": size, "rank": rank, "value": s.value, "bound": s.bound}
                rows.append(row | {"proven": s.proven} | self._details(s))
        return rows

    def _details(self, subset: Subset) -> dict[str, Any]:
        """The columns of the table that depend on the kind of search."""
        model, details = subset._searched(), dict[str, Any]()
        if names := model.measured:
            measures = model.measures()
            details = {name: getattr(measures, name) for name in names}
        if subset.cost is not None:
            details["cost"] = subset.cost
        if self._has_terms:
            details["terms"] = subset.terms
        return details | {"columns": subset.columns, "indices": subset.indices}

    @cached_property
    def _has_terms(self) -> bool:
        """Whether terms say more than columns do."""
        question, training = self._record.question, self._record.training
        if training is not None and training.design is not None:
            return True
        constraints = question.constraints
        return bool(constraints and tuple(t.name for t in constraints.terms) != question.columns)

    def _title(self) -> str:
        question, stopped = self._record.question, self._record.stopped
        state = "proven" if self.proven else f"not proven{f' ({stopped})' if stopped else ''}"
        if self.infeasible:
            state += f"; no allowed subset of size {listing(self.infeasible, 12)}"
        return (
            f"Best subsets of {counted(len(question.variables), 'variable')} by {self.criterion}, "
            f"{self.method} search: {state}"
        )

    def _cells(self, most: int = 60) -> list[list[str]]:
        """The table as text, without the columns that would say nothing."""
        rows, count = self._rows(most), sum(len(one.places) for one in self._standings.values())
        idle = ["indices"] + ["bound", "proven"] * self.proven + ["columns"] * self._has_terms
        names = [n for n in rows[0] if n not in idle and (n != "rank" or count > len(self))]
        cells = [[_text(name, row[name]) for name in names] for row in rows]
        more = [[""] * (len(names) - 1) + [f"and {count - most:,} more in to_frame()"]]
        return [names, *cells, *(more if count > most else [])]


def _text(name: str, cell: Any) -> str:
    if name in ("columns", "terms"):
        return ", ".join(map(str, cell))
    if name == "cost":
        return f"{cell:g}"
    if isinstance(cell, float):
        return f"{cell:z.2f}" if name in ("cp", "aic", "bic") else f"{cell:z.6f}"
    return str(cell)
