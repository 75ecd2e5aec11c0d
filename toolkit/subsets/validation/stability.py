"""Bootstrap stability: how often each variable is chosen."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.results.result import SubsetSearch
from toolkit.subsets.validation.repeats import read_search, shared_sizes
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_RESAMPLES = 100_000
MAX_DRAWS = 100_000  # beyond this many copies, only the count of each row is drawn


@public
@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The best subsets of each resample. `found` is the search on all the rows.

    `chosen[size]` has a row for each resample, holding positions in `columns`; with groups the
    rows can differ in length. `terms[size]` has the names of each resample's terms.
    """

    found: SubsetSearch
    columns: tuple[Hashable, ...]
    chosen: dict[int, np.ndarray]
    terms: dict[int, list[tuple[Hashable, ...]]]

    def to_frame(self, by: str = "column") -> "pd.DataFrame":
        """The share of the resamples that chose each variable (rows) at each size (columns).

        With `by="term"` the rows are the groups or the formula's terms, and the single columns.
        """
        import pandas as pd

        if inputs.choice(by, "by", ("column", "term")) == "term":
            question = self.found._record.question
            names, constraints = question.columns, question.constraints
            names = names if constraints is None else tuple(term.name for term in constraints.terms)
            counts = {k: Counter(chain.from_iterable(rows)) for k, rows in self.terms.items()}
            totals = {k: np.array([count[name] for name in names]) for k, count in counts.items()}
        else:
            names, every = self.columns, self.chosen.items()
            totals = {k: np.bincount(np.hstack(list(r)), minlength=len(names)) for k, r in every}
        shares = {size: total / len(self.chosen[size]) for size, total in totals.items()}
        index = pd.Index(names, name="variable" if by == "column" else by, tupleize_cols=False)
        return pd.DataFrame(shares, index).rename_axis(columns="size")

    def subsets(self, size: int) -> "pd.Series":
        """The share of the resamples that chose each set of `size` terms, the commonest first."""
        import pandas as pd

        rows = self.terms[self._size(size)]
        counts = Counter(rows).most_common()
        index = pd.Index([subset for subset, _ in counts], name="subset", tupleize_cols=False)
        return pd.Series([count / len(rows) for _, count in counts], index, name="share")

    def plot(self, ax: "Axes | None" = None, *, size: int | None = None) -> "Axes":
        """Bars for one size, or a map of several. Both mark the choice made on all the rows.

        `size` picks one of several. It draws on `ax`, or on new axes, and returns them.
        """
        from toolkit.plots.validation import plot_stability

        sizes = list(self.chosen) if size is None else [self._size(size)]
        return plot_stability(self, sizes, ax)

    def _size(self, size: Any) -> int:
        if inputs.whole(size, "size", 1) not in self.chosen:
            raise ValueError(f"Size {size} was not searched, only {inputs.listing(self.chosen)}.")
        return int(size)

    def __repr__(self) -> str:
        return f"Share of the resamples that chose each variable\n{self.to_frame().round(2)}"

    def _repr_html_(self) -> str:
        return self.to_frame().round(2).to_html(max_rows=60)


@public
def subset_stability(
    data: Any,
    sizes: Any = None,
    *,
    resamples: int = 100,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Repeat `best_subsets` on rows drawn with replacement, and count what it chooses.

    A proven best subset is best for these rows only. Variables that can stand in for each other
    split their votes, so a low share means that a variable can be replaced, not that it is
    useless. The rows are taken to be independent.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    sizes : a size or several; by default those of `best_subsets` that every resample has.
    resamples : how many samples to draw, each as large as the table.
    seed : it draws them, and seeds each search.
    progress : whether to show a bar; by default, once a second has passed.
    options : go to `best_subsets`: `target`, `formula`, `criterion`, `family`, `offset`, `trials`,
        `ridge`, the weights, the constraints, `method` and so on. A `time_limit` holds for each
        search.

    Returns
    -------
    A `Stability`, with each variable's share in `to_frame()`, and `plot()`.

    Examples
    --------
    >>> from toolkit import datasets
    >>> frame, species = datasets.load("iris")
    >>> stability = subset_stability(frame, 1, resamples=20, criterion="wilks", target=species)
    >>> stability.to_frame()[1].idxmax() == stability.found[1].columns[0]
    True
    """
    resamples = inputs.whole(resamples, "resamples", 1, MAX_RESAMPLES)
    repeated = read_search(data, sizes, seed, options)
    given, found = repeated.observations, repeated.search(sizes, progress=progress)
    asked, rng = None if sizes is None else found.sizes, np.random.default_rng(seed)
    draws = (_resample(given, rng) for _ in range(resamples))
    choices = [
        {subset.size: (subset.indices, subset.terms) for subset in one}
        for one in repeated.repeat(asked, draws, resamples, "resample", progress)
    ]
    shared = shared_sizes(found, choices)
    indices = {size: _array([choice[size][0] for choice in choices]) for size in shared}
    terms = {size: [choice[size][1] for choice in choices] for size in shared}
    columns = given.table.columns if given.design is None else given.design.source
    return Stability(found, columns, indices, terms)


def _resample(given: Observations, rng: np.random.Generator) -> Observations:
    """As many observations as there are. Where weights count copies, the copies are drawn."""
    rows, n = given.rows, len(given.rows.kept)
    if not (rows.copies and rows.weighted):
        return given.take(rng.integers(n, size=n))
    if rows.count <= MAX_DRAWS:  # the very draws that the repeated rows would get
        copies = rng.integers(rows.count, size=rows.count)
        counts = np.bincount(np.searchsorted(rows.weights.cumsum(), copies, "right"), minlength=n)
    else:
        counts = rng.multinomial(rows.count, rows.weights / rows.count)
    drawn = np.flatnonzero(counts)
    return given.take(drawn, counts[drawn].astype(float))


def _array(rows: list[tuple[int, ...]]) -> np.ndarray:
    if len(set(map(len, rows))) == 1:
        return np.array(rows)
    return np.array([np.array(row) for row in rows], dtype=object)
