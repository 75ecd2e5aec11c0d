"""What the user sees while a kernel compiles: one notice, and one line if they stop it."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from numba.core import event

_NOTICE = "toolkit: compiling for this machine; this takes some seconds on first use"


class CompilationStopped(KeyboardInterrupt):
    """Ctrl-C, or a notebook's Stop, during a compilation."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the compiler's frames."""
        return [f"KeyboardInterrupt: {self}"]


_PRESSES: list[bool] = []  # a list, since a signal handler must not wait for a lock


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Around a compilation: note Ctrl-C, and raise it only between two of the compiler's passes.

    Python might otherwise raise it inside a callback from LLVM, where it is lost and leaves the
    kernel half built. A handler that somebody else has set is left alone.
    """
    if not _in_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: _PRESSES.append(True))
    try:
        yield
    finally:
        stopped = bool(_PRESSES)
        _PRESSES.clear()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if stopped:
            raise CompilationStopped("stopped while compiling; call again to go on.") from None


class _NotCached(Exception):
    pass


_CACHED_ONLY = ContextVar("cached only", default=False)


@contextmanager
def only_from_the_cache() -> Iterator[None]:
    """The block ends quietly at the first kernel that would have to be compiled."""
    token = _CACHED_ONLY.set(True)
    try:
        with suppress(_NotCached):
            yield
    finally:
        _CACHED_ONLY.reset(token)


class _Passes(event.Listener):
    """Ends a compilation that was stopped, before its next pass."""

    def on_start(self, happening: event.Event) -> None:
        if _PRESSES and _in_main_thread():
            raise KeyboardInterrupt

    def on_end(self, happening: event.Event) -> None:
        pass


class _Notice(event.Listener):
    """Says once that compilation has begun. Numba sends no such event for a cached kernel."""

    given = False

    def on_start(self, happening: event.Event) -> None:
        if _CACHED_ONLY.get():
            raise _NotCached
        ours = str(happening.data["dispatcher"].py_func.__module__).startswith("toolkit.kernels")
        if ours and not _Notice.given and not os.environ.get("TOOLKIT_QUIET"):
            _Notice.given = True
            if type(sys.stdout).__module__ == "ipykernel.iostream":
                print(_NOTICE, flush=True)  # a notebook would colour the log like an error
            else:
                logging.getLogger("toolkit").warning(_NOTICE)

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
event.register("numba:run_pass", _Passes())
