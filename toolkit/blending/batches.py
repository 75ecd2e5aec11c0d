"""`blend_batches`: a blend of more rows than memory holds."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from math import inf
from numbers import Number
from typing import Any

import numpy as np

from toolkit.blending.factors import merge
from toolkit.blending.fitting import DEFAULT_FOLDS, wants_folds
from toolkit.blending.methods import Fit, Options, fit_summary, read_options
from toolkit.blending.pieces import Recipe, Tally
from toolkit.blending.result import Blend
from toolkit.blending.sample import check_rows
from toolkit.blending.streams import reduce_stream
from toolkit.blending.threads import few_threads
from toolkit.blending.validation import split_factors, summary_trials
from toolkit.inputs import choice, warn, whole
from toolkit.inputs.conversion import is_a
from toolkit.inputs.folds import check_count
from toolkit.inputs.messages import shown
from toolkit.progress import progress_bar

MAX_FOLDS = 100_000


def blend_batches(
    batches: Iterable[Any],
    *,
    target: Hashable | None = None,
    method: str = "pcr",
    rule: str | int = "cv",
    folds: Any = DEFAULT_FOLDS,
    loss: str = "squared",
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    seed: int = 0,
    size: int | Iterable[int] | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Blend:
    """What `blend` gives on all the rows, from one pass over pieces of them.

    Memory holds a few pieces and one triangular factor for each fold, however many rows there are.

    Parameters
    ----------
    batches : an iterable of `(outputs, y)` pairs. With `target`, an iterable of frames, or a Dask
        frame. Pieces may be Dask's delayed values or futures. Frames are matched by column name.
    target : the column of each frame that holds y.
    folds : a count, the name of a column of fold labels, or one label for each row of the stream.
    sample_weight : the name of a column, or one weight for each row of the stream.
    executor : summarises the pieces in parallel. A Dask client's reduces them where they lie.
    progress : a bar of the rows read; by default after a second.

    The rest is as for `blend`. `method="robust"` and `loss="absolute"` are refused, since they need
    the rows again.

    >>> pieces = [([[1, 10], [2, 30]], [6, 6]), ([[3, 20], [4, 40]], [9, 9])]
    >>> blend_batches(pieces, rule=2).weights.round(6).tolist()
    [2.0, -0.1]
    """
    options = read_options(method, rule, loss, intercept, size)
    _check_stream(batches, options, executor)
    wants_folds(folds, inf, options)
    recipe = Recipe(
        target,
        whole(folds, "folds", 2, MAX_FOLDS) if isinstance(folds, Number) else _rows(folds, "folds"),
        _rows(sample_weight, "sample_weight"),
        choice(missing, "missing", ("raise", "drop")),
        whole(seed, "seed", 0),
        options.centre,
    )
    with progress_bar(inf, "blending", progress, unit=" rows", unit_scale=True) as bar:
        tally = reduce_stream(batches, recipe, executor, bar)
    _check_tally(tally, recipe)
    with few_threads(len(tally.columns)):
        fit = _fit(tally, recipe.folds, options)
    return Blend._of(fit, options, tally.columns, tally.named, tally.kept)


def _check_stream(batches: Any, options: Options, executor: Any) -> None:
    if options.method == "robust" or options.loss == "absolute":
        what = 'method="robust"' if options.method == "robust" else 'loss="absolute"'
        raise ValueError(
            f"{what} needs every row a second time, and a stream is read once. Use blend, or "
            'method="ridge" with the squared loss.'
        )
    table = hasattr(batches, "shape") and not is_a(batches, "dask.dataframe", "DataFrame")
    if table or isinstance(batches, str) or not isinstance(batches, Iterable):
        raise ValueError(
            f"batches must be an iterable of pieces, not a {type(batches).__name__}. For one "
            "table, use blend."
        )
    if executor is not None and not isinstance(executor, Executor):
        raise ValueError(
            f"executor must be a concurrent.futures.Executor, not {shown(executor)}. For a Dask "
            "client, pass client.get_executor()."
        )


def _rows(source: Any, name: str) -> Any:
    """None, a column's name, or a vector that can be sliced."""
    if source is None or isinstance(source, str) or is_a(source, "pandas", "Series"):
        return source
    listed = isinstance(source, list | tuple | range) and all(map(np.isscalar, source))
    if listed or len(getattr(source, "shape", ())) == 1 and not hasattr(source, "compute"):
        return np.asanyarray(source)
    reason = " Splitters and index pairs need all rows at once: use blend." * (name == "folds")
    raise ValueError(f"{name} of a stream must name a column or give one value per row.{reason}")


def _check_tally(tally: Tally, recipe: Recipe) -> None:
    if not tally.given:
        raise ValueError("batches has no rows. An iterator can be read only once.")
    for name in filter(recipe.by_row, ("folds", "sample_weight")):
        if (count := len(getattr(recipe, name))) != tally.given:
            raise ValueError(f"{name} has {count:,} rows, but the pieces have {tally.given:,}.")
    check_rows(tally.kept)
    if tally.dropped:
        warn(f"Dropped {tally.dropped:,} of {tally.given:,} rows for their gaps or infinities.")


def _fit(tally: Tally, folds: Any, options: Options) -> Fit:
    parts = list(tally.factors.values())
    if not wants_folds(folds, tally.kept, options):
        return fit_summary(merge(parts), None, tally.kept, options)
    if isinstance(folds, int):
        check_count(folds, tally.kept)
    if len(parts) < 2:
        raise ValueError("folds has one label only; give two or more folds.")
    total, trains, _ = split_factors(parts)
    return fit_summary(total, summary_trials(trains, parts), tally.kept, options)
