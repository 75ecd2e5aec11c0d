"""Reducing a stream of pieces to one tally: in this thread, on an executor or on a Dask cluster."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate, chain, islice
from typing import Any

from toolkit.blending.pieces import Recipe, Tally
from toolkit.inputs import worker_count
from toolkit.inputs.conversion import is_a

PIECES_PER_THREAD = 2  # in flight at a time, which bounds the memory


def reduce_stream(batches: Any, recipe: Recipe, executor: Executor | None, bar: Any) -> Tally:
    """Tallies merge in the order of the stream, so the result does not depend on the executor."""
    pieces = iter(batches.to_delayed() if is_a(batches, "dask.dataframe", "DataFrame") else batches)
    first = list(islice(pieces, 1))
    remote = is_a(executor, "distributed.cfexecutor", "ClientExecutor") and any(map(_lazy, first))
    if executor is None:
        tallies = _here(chain(first, pieces), recipe)
    else:
        tallies = (_where_they_lie if remote else _sent)(chain(first, pieces), recipe, executor)
    total = Tally()
    for number, tally in enumerate(tallies):
        total.add(tally, number)
        bar.update(tally.given)
    return total


def _here(pieces: Iterable[Any], recipe: Recipe) -> Iterator[Tally]:
    given = kept = 0
    for number, raw in enumerate(pieces):
        tally = recipe.tally(recipe.read(_fetched(raw), number, given), kept)
        given, kept = given + tally.given, kept + tally.kept
        yield tally


def _sent(pieces: Iterable[Any], recipe: Recipe, executor: Executor) -> Iterator[Tally]:
    """Pieces are read here, and copied since a reader may refill its buffer, then sent."""
    light = replace(
        recipe, folds=None if recipe.by_row("folds") else recipe.folds, sample_weight=None
    )
    jobs: deque[Future[Tally]] = deque()
    given = kept = 0
    for number, raw in enumerate(pieces):
        piece = deepcopy(recipe.read(_fetched(raw), number, given))
        jobs.append(executor.submit(light.tally, piece, kept))
        if piece is not None:
            given, kept = given + len(piece.reading.y), kept + len(piece.reading.sample)
        if len(jobs) >= PIECES_PER_THREAD * worker_count(None):
            yield jobs.popleft().result()
    yield from (job.result() for job in jobs)


def _where_they_lie(pieces: Iterable[Any], recipe: Recipe, executor: Executor) -> Iterator[Tally]:
    """Only counts and tallies leave the workers. Dealing folds needs the counts first."""
    from dask.delayed import delayed

    for name in filter(recipe.by_row, ("folds", "sample_weight")):
        raise ValueError(f"With pieces on a cluster, {name} must name one of their columns.")
    # The executor's own client need not be Dask's default one, and has no public name.
    client, numbered, kept = executor._client, enumerate(pieces), 0  # type: ignore[attr-defined]
    width = PIECES_PER_THREAD * max(sum(client.nthreads().values()), 1)
    while window := list(islice(numbered, width)):
        futures = client.compute([delayed(raw) for _, raw in window])
        held = list(zip(futures, (number for number, _ in window), strict=True))
        starts = [0] * len(held)
        if isinstance(recipe.folds, int):
            counts = [executor.submit(recipe.count_remote, *piece) for piece in held]
            *starts, kept = accumulate((count.result() for count in counts), initial=kept)
        pairs = zip(held, starts, strict=True)
        jobs = [executor.submit(recipe.tally_remote, *piece, start) for piece, start in pairs]
        yield from (job.result() for job in jobs)


def _lazy(raw: Any) -> bool:
    """Whether a piece, or a side of its pair, is one of Dask's delayed values or futures."""
    parts = raw if isinstance(raw, tuple | list) else [raw]
    return any(
        is_a(x, "dask.delayed", "Delayed") or is_a(x, "distributed", "Future") for x in parts
    )


def _fetched(raw: Any) -> Any:
    if not _lazy(raw):
        return raw
    from dask.delayed import delayed

    return delayed(raw).compute()
