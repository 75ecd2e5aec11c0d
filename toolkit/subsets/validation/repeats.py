"""One search, repeated on other choices of a table's rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.progress import progress_bar
from toolkit.subsets.problem import defaults
from toolkit.subsets.problem.arguments import (
    check_second_argument,
    read_criterion,
    read_observations,
    read_ridge,
    width_limit,
)
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.results.record import EXACT
from toolkit.subsets.results.result import SubsetSearch
from toolkit.subsets.running.exact_search import MAX_COLUMNS
from toolkit.subsets.search import best_subsets

_OF_THE_ROWS = ["target", "formula", "sample_weight", "intercept", "missing", "offset", "trials"]
_OF_THE_SEARCH = ["scale", "criterion", "components", "family", "include", "exclude", "groups"]
_OF_THE_SEARCH += ["requires", "quotas", "costs", "budget", "method", "time_limit", "workers"]
_OF_THE_SEARCH += ["executor", "device", "ridge"]


@dataclass(frozen=True, eq=False)
class RepeatedSearch:
    """The rows, read once so that their messages come once, and the options of `best_subsets`."""

    observations: Observations
    options: dict[str, Any]

    def search(
        self, sizes: Any, part: Observations | None = None, progress: bool | None = False
    ) -> SubsetSearch:
        """The search on a part of the rows, or on all."""
        found = best_subsets(part or self.observations, sizes, progress=progress, **self.options)
        if found.interrupted:  # the search took Ctrl-C as meant for itself alone
            raise KeyboardInterrupt
        return found

    def repeat(
        self,
        sizes: Sequence[int] | None,
        parts: Iterable[Observations],
        count: int,
        noun: str,
        progress: bool | None,
    ) -> Iterator[SubsetSearch]:
        """The search on each part, with all the `sizes`, or else that part's default sizes."""
        with progress_bar(count, f"{noun}s", progress) as bar:
            for number, part in enumerate(parts):
                try:
                    found = self.search(sizes, part)
                    if lacking := [size for size in sizes or () if size not in found]:
                        raise ValueError(
                            f"No allowed subset of size {lacking[0]} was found whose columns are "
                            "independent. Ask for smaller sizes."
                        )
                except ValueError as error:
                    distinct = len(np.unique(part.rows.kept))
                    raise ValueError(
                        f"In {noun} {number}, with {distinct:,} distinct rows: {error}"
                    ) from error
                yield found
                bar.update()


def read_search(data: Any, sizes: Any, seed: Any, options: dict[str, Any]) -> RepeatedSearch:
    known = _OF_THE_ROWS + _OF_THE_SEARCH
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"{unknown[0]}= does not apply when rows are resampled. Pass a table of observations, "
            f"with any of {', '.join(known)}."
        )
    check_second_argument(data, sizes)
    implying = map(options.get, ("formula", "target", "family", "trials"))
    criterion = read_criterion(options.get("criterion", defaults.RM), *implying)
    of_rows = {name: value for name, value in options.items() if name in _OF_THE_ROWS}
    rest = {name: _reusable(value) for name, value in options.items() if name in _OF_THE_SEARCH}
    rest |= {"criterion": criterion, "seed": inputs.whole(seed, "seed", 0)}
    exclude = rest.get("exclude", ())
    widest = MAX_COLUMNS if rest.get("method", "exact") in EXACT else None
    ridge = read_ridge(rest.get("ridge", 0.0), criterion)
    widest = width_limit(widest, ridge, exclude, rest.get("groups"), rest.get("requires"))
    given = read_observations(data, criterion, **of_rows, widest=widest, exclude=exclude)
    return RepeatedSearch(given, rest)


def shared_sizes(found: SubsetSearch, parts: Iterable[Iterable[int]]) -> list[int]:
    """The sizes that every part has too. Fewer rows can have a lower rank."""
    if not (shared := sorted(set(found.sizes).intersection(*parts))):
        raise ValueError("No size has a subset in every choice of the rows. There are too few.")
    return shared


def _reusable(value: Any) -> Any:
    """The same with lists for its iterators, which would serve one search only."""
    if isinstance(value, Mapping):
        return {key: _reusable(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(map(_reusable, value))
    return list(map(_reusable, value)) if isinstance(value, Iterator | list) else value
