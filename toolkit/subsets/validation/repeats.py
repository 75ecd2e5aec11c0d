"""One search, repeated on other choices of a table's rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.progress import progress_bar
from toolkit.subsets import SubsetSearch, best_subsets

_OPTIONS = ["scale", "criterion", "components", "target", "include", "exclude", "missing"]
_OPTIONS += ["method", "time_limit", "workers", "executor"]


@dataclass(frozen=True, eq=False)
class Question:
    """A table as it came, its complete rows, and the options of `best_subsets`."""

    table: Table
    complete: np.ndarray | None  # a mask of the table's rows; None for all
    x: np.ndarray
    target: Table | None  # on the complete rows
    options: dict[str, Any]

    def search(
        self, sizes: Any, rows: Any = slice(None), progress: bool | None = False
    ) -> SubsetSearch:
        """The search on some of the complete rows."""
        options = dict(self.options)
        if self.target is not None:
            options["target"] = replace(self.target, values=self.target.values[rows])
        data = replace(self.table, values=self.x[rows], index=None)
        found = best_subsets(data, sizes, progress=progress, **options)
        if found.interrupted:  # the search took Ctrl-C as meant for itself alone
            raise KeyboardInterrupt
        return found

    def repeat(
        self,
        sizes: list[int],
        parts: Iterable[np.ndarray],
        count: int,
        noun: str,
        progress: bool | None,
    ) -> list[dict[int, tuple[int, ...]]]:
        """For each part of the rows, the positions of its best subset by size."""
        chosen = []
        with progress_bar(count, f"{noun}s", progress) as bar:
            for number, rows in enumerate(parts):
                try:
                    found = self.search(sizes, rows)
                except ValueError as error:
                    raise ValueError(
                        f"In {noun} {number}, with {len(set(rows)):,} distinct rows: {error}"
                    ) from error
                chosen.append({size: found[size].indices for size in sizes})
                bar.update()
        return chosen


def read_question(data: Any, seed: Any, options: dict[str, Any]) -> Question:
    """Take the table through the door once, so that its messages come once."""
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise ValueError(
            f"{unknown[0]}= does not apply when rows are resampled. Pass a table of observations, "
            f"with any of {', '.join(_OPTIONS)}."
        )
    options = options | {"seed": inputs.whole(seed, "seed", 0)}
    table, target = inputs.read_with_target(data, options.pop("target", None))
    apart = None if target is None or target.taken else target
    complete = inputs.complete_rows(options.pop("missing", "raise"), data=table, target=apart)
    rows = slice(None) if complete is None else complete
    if target is not None:
        target = replace(target, values=target.values[rows], index=None)
    for name in ("include", "exclude", "components"):  # an iterator would serve one search only
        if hasattr(options.get(name), "__next__"):
            options[name] = list(options[name])
    return Question(table, complete, table.values[rows], target, options)
