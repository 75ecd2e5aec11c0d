"""A search's time: when it must stop, at its limit or on Ctrl-C, and the bar that shows it."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter, sleep
from typing import Any, TypeVar

from toolkit.progress import is_wanted, progress_bar
from toolkit.subsets.tuning import Tuning, current

Result = TypeVar("Result")

Status = Callable[[], tuple[float, str]]
"""Gives the share of the work that is done, and a text."""

REDRAW = 0.25  # seconds


@dataclass
class Clock:
    """One call's time. `start` and `deadline` are readings of `perf_counter`."""

    limit: float = math.inf  # in seconds
    start: float = field(default_factory=perf_counter)  # it moves on while the clock is paused
    reserve: float = 0.0  # the seconds of the limit that are kept for building the result
    tuning: Tuning = field(default_factory=current)
    _pressed: float = math.inf  # when Ctrl-C first came
    _outer: Any = None  # while listening, the handler of Ctrl-C that was there before

    @property
    def elapsed(self) -> float:
        return perf_counter() - self.start

    @property
    def deadline(self) -> float:
        """Ctrl-C brings it forward to that moment."""
        return min(self.start + self.limit - self.reserve, self._pressed)

    @property
    def left(self) -> float:
        return self.deadline - perf_counter()

    @property
    def interrupted(self) -> bool:
        return self._pressed < math.inf

    def interrupt(self) -> None:
        self._pressed = min(self._pressed, perf_counter())

    def cause(self, finished: bool) -> str | None:
        """What a result says stopped it. Ctrl-C is told even if it came too late to matter."""
        return "interrupt" if self.interrupted else None if finished else "time limit"

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Note Ctrl-C in place of raising it, so that it cannot strike in the middle of a step.

        Another program's handler still runs, and only a KeyboardInterrupt from it is noted.
        """
        outer = signal.getsignal(signal.SIGINT)
        in_main_thread = threading.current_thread() is threading.main_thread()
        if self._outer or not (in_main_thread and callable(outer)):
            yield
            return
        try:
            self._outer = outer
            signal.signal(signal.SIGINT, self._on_ctrl_c)
            yield
            if self.interrupted:
                sleep(max(self._pressed + self.tuning.double_press - perf_counter(), 0))
        finally:
            signal.signal(signal.SIGINT, outer)
            self._outer = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around a compilation: its time is not counted, and Ctrl-C is raised as usual."""
        if self.interrupted:
            raise KeyboardInterrupt
        elapsed = self.elapsed
        try:
            if self._outer:
                signal.signal(signal.SIGINT, self._outer)
            yield
        finally:
            if self._outer:
                signal.signal(signal.SIGINT, self._on_ctrl_c)
            self.start = perf_counter() - elapsed

    def finish(self, step: Callable[[], Result]) -> Result:
        """Repeat a step that a KeyboardInterrupt cuts short: debuggers raise one with no signal."""
        while True:
            with self._noting():
                return step()

    def _on_ctrl_c(self, *arguments: Any) -> None:
        with self._noting():
            self._outer(*arguments)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if perf_counter() > self._pressed + self.tuning.insisting_after:
                raise
            self.interrupt()


@dataclass
class Bar:
    """It fills with the time used of the limit, or with the work done if that is further along."""

    name: str
    clock: Clock
    progress: bool | None
    status: Status
    _bar: Any = None
    _next: float = 0.0

    def update(self) -> None:
        """Draw it if that is due. By default it appears after a second."""
        elapsed = self.clock.elapsed
        if elapsed >= self._next and (self.progress or (is_wanted(self.progress) and elapsed > 1)):
            self._draw()
            self._next = self.clock.elapsed + REDRAW

    def close(self) -> None:
        if self.progress or self._bar is not None:
            self._draw()
            self._bar.close()

    def _draw(self) -> None:
        done, status = self.status()
        elapsed = self.clock.elapsed
        limit = self.clock.limit
        time = f"{elapsed:.1f} s" + f" of {limit:g} s" * (limit < math.inf)
        share = max(done, elapsed / limit if elapsed < limit else 1)
        text = f"{self.name}: {time}, {status}"
        if self._bar is None:
            options = {"delay": 0, "initial": share, "bar_format": "{desc} |{bar}|"}
            self._bar = progress_bar(1, text, self.progress, **options)
        else:
            self._bar.n = share
            self._bar.set_description_str(text)
