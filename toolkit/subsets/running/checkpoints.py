"""Keeping a search's work: resuming it, saving it as it runs, and what is left after an error."""

import errno
import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from toolkit import inputs
from toolkit.inputs.messages import shown
from toolkit.saving import read_document
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.results import documents, report
from toolkit.subsets.results.record import Question, Record
from toolkit.subsets.results.result import SubsetSearch
from toolkit.subsets.results.subset import Subset
from toolkit.subsets.running.exact_search import ExactSearch

Result = TypeVar("Result", SubsetSearch, Subset)

MANY = 1_000
"""With this many subsets, a save's time is mostly theirs."""


class Keeping:
    """The arguments `resume`, `checkpoint` and `checkpoint_interval` of one call.

    A checkpoint never replaces work that would be lost. Each save either replaces the file, or
    warns and leaves it.
    """

    def __init__(self, resume: Any, kind: type, checkpoint: Any, interval: Any) -> None:
        self.interval = inputs.number(interval, "checkpoint_interval", 0)
        if not isinstance(resume, kind | None):
            raise ValueError(
                f"resume cannot be {shown(resume)}. It must be an earlier result of the same call; "
                "toolkit.load reads one from a file."
            )
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise ValueError(f"checkpoint cannot be {shown(checkpoint)}. Give the name of a file.")
        self.earlier: Record | None = None
        if isinstance(resume, SubsetSearch):
            self.earlier = resume._record
        elif isinstance(resume, Subset):
            self.earlier = report.record_from(resume._choice())
        self.path = None if checkpoint is None else Path(checkpoint).expanduser()
        self._seen = self._identity()
        self._failing = False
        self._next = 0.0  # when a save is due
        self._last_save = 0.0  # the seconds that it took
        self._each = 0.0  # and for each kept subset

    def run(
        self,
        search: ExactSearch,
        question: Question,
        result: Callable[[float, str | None], Result],
    ) -> Result | None:
        """Start or resume the search. `result` is given its seconds, and why it stopped.

        Returns None if nothing was found. An error that ends it has the result as `best_so_far`.
        """
        state = search.state
        clock = search.driver.clock
        before = self.earlier.seconds if self.earlier else 0.0
        if self.earlier:
            report.restore(state, question, self.earlier)
        else:
            state.plant()

        def saved(stopped: str | None) -> Result | None:
            start = perf_counter()
            if not state.goal.best:
                return None
            found = result(before + clock.elapsed, stopped)
            if self.path:
                self._write(self.path, found)
                self._note_time(perf_counter() - start, state)
            return found

        def save_if_due() -> None:
            if perf_counter() >= self._next:
                search.refresh()
                saved("checkpoint")

        if self.path:
            self._check(self.path, question)
            self._each = state.tuning.saving
            search.between = save_if_due
            search.saving = lambda: max(self._last_save, self._each * state.kept())
        try:
            search.run(resumed=self.earlier is not None)
        except Exception as error:
            error.best_so_far = found = saved(None)  # type: ignore[attr-defined]
            if found is not None:
                error.add_note(
                    "This ended the search. What it had found is this error's best_so_far: at a "
                    "prompt or in a notebook, sys.last_value.best_so_far."
                )
            raise
        return clock.finish(lambda: saved(clock.cause(not state.stacks)))

    def _check(self, path: Path, question: Question) -> None:
        """Refuse a file that holds anything but this search, at or before where it starts."""
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "checkpoint's folder does not exist", str(path))
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        elsewhere = "name another file, or delete this one"
        try:
            kind, version, body = read_document(path)
            if kind != ("search" if question.by is None else "subset"):
                raise ValueError(f"It holds a {kind}.")
            # Any formula can be trusted, since nothing of it is run.
            if kind == "search":
                saved = documents.read_search(version, body, trusted=True)
            else:
                saved = report.record_from(documents.read_choice(version, body, trusted=True))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(
                f"checkpoint would overwrite {path}, which is no search that resume= could take. "
                f"{error} To go on, {elsewhere}."
            ) from None
        if cause := report.difference(saved.question, question):
            raise ValueError(
                f"checkpoint would overwrite another search: {path} was made {cause}. To carry "
                f"that on, repeat its call with resume=. For this search, {elsewhere}."
            )
        if self.earlier is None or _is_ahead(saved, self.earlier):
            raise ValueError(
                f"checkpoint would overwrite work: {path} holds this search at a later stage. Pass "
                f"resume=toolkit.load({str(path)!r}) to carry on. To start again, {elsewhere}."
            )

    def _note_time(self, seconds: float, state: SearchState) -> None:
        """However slow a save is, searching gets most of the time."""
        self._last_save = seconds
        self._next = perf_counter() + max(self.interval, 2 * seconds)
        if (kept := state.kept()) >= MANY:
            self._each = 1.5 * seconds / kept  # more subsets take a little longer each

    def _write(self, path: Path, found: SubsetSearch | Subset) -> None:
        try:
            if self._identity() not in (self._seen, None):
                raise ValueError("another program has written to that file")
            found.save(path)
            self._seen = self._identity()
            self._failing = False
        except (OSError, ValueError) as error:
            if not self._failing:
                self._failing = True
                inputs.warn(
                    f"The checkpoint was not written to {path}: {str(error).rstrip('.')}. "
                    "The search goes on and tries again. Keep its result with save()."
                )

    def _identity(self) -> tuple[int, int, int] | None:
        """It changes whenever the file is written."""
        try:
            status = self.path.stat() if self.path else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)


def _is_ahead(saved: Record, resumed: Record) -> bool:
    """Two separate runs of one search may each be ahead by one measure. Either counts."""

    def left(record: Record) -> int:
        return sum(node.count(k) for node in record.open for k in range(node.low, node.high + 1))

    return saved.nodes > resumed.nodes or left(saved) < left(resumed)
