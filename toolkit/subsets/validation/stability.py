"""Bootstrap stability: how often each variable is chosen."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from toolkit import inputs
from toolkit.subsets import SubsetSearch
from toolkit.subsets.validation.repeats import read_question

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The best subsets of each resample. `found` is the search on all the rows.

    `chosen[size]` has a row for each resample, holding positions in `columns`.
    """

    found: SubsetSearch
    columns: tuple[Hashable, ...]
    chosen: dict[int, np.ndarray]

    def to_frame(self) -> "pd.DataFrame":
        """The share of the resamples that chose each variable (rows) at each size (columns)."""
        import pandas as pd

        shares = {
            size: np.bincount(rows.ravel(), minlength=len(self.columns)) / len(rows)
            for size, rows in self.chosen.items()
        }
        index = pd.Index(self.columns, name="variable", tupleize_cols=False)
        return pd.DataFrame(shares, index).rename_axis(columns="size")

    def subsets(self, size: int) -> "pd.Series":
        """The share of the resamples that chose each whole subset, the most frequent first."""
        import pandas as pd

        rows = self.chosen[self._size(size)]
        counts = Counter(tuple(self.columns[j] for j in row) for row in rows).most_common()
        index = pd.Index([subset for subset, _ in counts], name="subset", tupleize_cols=False)
        return pd.Series([count / len(rows) for _, count in counts], index, name="share")

    def plot(self, ax: "Axes | None" = None, *, size: int | None = None) -> "Axes":
        """Bars for one size, or a map of several. Both mark the choice made on all the rows."""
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
    useless. The rows are taken to be independent. `options` go to `best_subsets`, and a
    `time_limit` holds for each search.

    >>> from toolkit import datasets
    >>> frame, species = datasets.load("iris")
    >>> stability = subset_stability(frame, 1, resamples=20, criterion="wilks", target=species)
    >>> stability.to_frame()[1].idxmax() == stability.found[1].columns[0]
    True
    """
    resamples = inputs.whole(resamples, "resamples", 1, MAX_RESAMPLES)
    question = read_question(data, seed, options)
    found = question.search(sizes, progress=progress)
    searched, n, rng = list(found.sizes), len(question.x), np.random.default_rng(seed)
    draws = (rng.integers(n, size=n) for _ in range(resamples))
    picks = question.repeat(searched, draws, resamples, "resample", progress)
    chosen = {size: np.array([pick[size] for pick in picks]) for size in searched}
    return Stability(found, question.table.columns, chosen)
