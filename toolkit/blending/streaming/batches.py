"""`blend_batches`: a blend of more rows than memory holds."""

from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from math import inf
from numbers import Number
from typing import Any

import numpy as np

from toolkit.blending.fitting import DEFAULT_FOLDS, wants_folds
from toolkit.blending.methods.options import BlendOptions, read_options
from toolkit.blending.methods.tuning import Candidate, fit_summary
from toolkit.blending.result import Blend
from toolkit.blending.rows import check_rows, weight_unit
from toolkit.blending.streaming.pieces import FoldFactors, PieceReader
from toolkit.blending.streaming.reduction import reduce_stream
from toolkit.blending.summaries.factors import TriangularFactor, merge
from toolkit.blending.validation.splits import Validation, split_factors, splits_scored_by_summary
from toolkit.inputs import choice, warn, whole
from toolkit.inputs.conversion import is_a
from toolkit.inputs.folds import check_count
from toolkit.inputs.messages import shown
from toolkit.progress import progress_bar
from toolkit.threads import few_threads
from toolkit.tracebacks import public

MAX_FOLDS = 100_000


@public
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
    method : any method of `blend` but "robust", which needs the rows again.
    rule : "cv", the lowest cross-validated error; "cv_1se", the simplest blend within one standard
        error of it; or for "pcr" a rule of `n_components`, or a number of components.
    folds : a count, the name of a column of fold labels, or one label for each row of the stream.
    loss : only "squared", since the absolute loss needs the rows again.
    intercept : whether to allow a constant term.
    sample_weight : the name of a column, or one weight for each row of the stream.
    missing : "raise", or "drop", to leave out the rows with a gap and say how many.
    seed : how a count of folds deals out the rows.
    size : for "subset", the number of models, or the numbers to choose among.
    executor : summarises the pieces in parallel. A Dask client's reduces them where they lie.
    progress : a bar of the rows read; by default after a second.

    Returns
    -------
    A `Blend`. No row is kept, so its `predict_interval` needs a call of `calibrate` first.

    Examples
    --------
    >>> pieces = [([[1, 10], [2, 30]], [6, 6]), ([[3, 20], [4, 40]], [9, 9])]
    >>> blend_batches(pieces, rule=2).weights.round(6).tolist()
    [2.0, -0.1]
    """
    options = read_options(method, rule, loss, intercept, size)
    _check_stream(batches, options, missing, executor)
    wants_folds(folds, inf, options.method, options.tuned)
    reader = PieceReader(
        target,
        whole(folds, "folds", 2, MAX_FOLDS) if isinstance(folds, Number) else _rows(folds, "folds"),
        _rows(sample_weight, "sample_weight"),
        choice(missing, "missing", ("raise", "drop")),
        whole(seed, "seed", 0),
        options.centre,
    )
    with progress_bar(inf, "blending", progress, unit=" rows", unit_scale=True) as bar:
        reduced = reduce_stream(batches, reader, executor, bar)
    _check_counts(reduced, reader)
    with few_threads(len(reduced.columns)):
        fit = _fit(reduced, reader.folds, options)
    return Blend._of(fit, options, reduced.columns, reduced.named, reduced.kept)


def _check_stream(batches: Any, options: BlendOptions, missing: Any, executor: Any) -> None:
    if options.method == "robust" or options.loss == "absolute":
        what = 'method="robust"' if options.method == "robust" else 'loss="absolute"'
        raise ValueError(
            f"{what} needs every row a second time, and a stream is read once. Use blend, or "
            'method="ridge" with the squared loss.'
        )
    if isinstance(missing, str) and missing == "fill":
        raise ValueError(
            'missing="fill" needs every row many times, and a stream is read once. Use blend, or '
            'missing="drop".'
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


def _check_counts(reduced: FoldFactors, reader: PieceReader) -> None:
    if not reduced.given:
        raise ValueError("batches has no rows. An iterator can be read only once.")
    for name in filter(reader.by_row, ("folds", "sample_weight")):
        if (count := len(getattr(reader, name))) != reduced.given:
            raise ValueError(f"{name} has {count:,} rows, but the pieces have {reduced.given:,}.")
    check_rows(reduced.kept)
    if reduced.dropped:
        warn(f"Dropped {reduced.dropped:,} of {reduced.given:,} rows for their gaps or infinities.")


def _fit(reduced: FoldFactors, folds: Any, options: BlendOptions) -> Candidate:
    unit = weight_unit(max(part.weight for part in reduced.factors.values()) / reduced.kept)
    parts = [
        TriangularFactor(part.weight / unit, part.mean, part.r / unit**0.5)
        for part in reduced.factors.values()
    ]
    if not wants_folds(folds, reduced.kept, options.method, options.tuned):
        return fit_summary(merge(parts), None, reduced.kept, options)
    if isinstance(folds, int):
        check_count(folds, reduced.kept)
    if len(parts) < 2:
        raise ValueError("folds has one label only; give two or more folds.")
    total, trains, _ = split_factors(parts)
    return fit_summary(
        total, Validation(splits_scored_by_summary(trains, parts)), reduced.kept, options
    )
