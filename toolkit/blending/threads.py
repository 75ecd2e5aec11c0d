"""Keeping the BLAS to one thread while small factors are worked on.

NumPy and SciPy each bring a BLAS whose idle threads spin. Short calls to the two in turn make
them fight for the cores, which took three times as long as one thread.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

LARGEST_SMALL = 500  # models; beyond this the calls are long enough for threads to pay


class _Limit:
    """The limit holds for the whole process, so the first caller sets it and the last lifts it."""

    def __init__(self) -> None:
        self.controller = ThreadpoolController()
        self.lock, self.callers, self.stack = Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.callers:
                self.stack.enter_context(self.controller.limit(limits=1, user_api="blas"))
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if not self.callers:
                    self.stack.close()

    def forget_other_threads(self) -> None:
        """A forked child has none of the threads that held the lock or the limit."""
        self.lock, self.callers, self.stack = Lock(), 0, ExitStack()


_LIMIT = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.forget_other_threads)


@contextmanager
def few_threads(models: int) -> Iterator[None]:
    """One BLAS thread inside the block, unless there are many models."""
    with _LIMIT.held() if models <= LARGEST_SMALL else ExitStack():
        yield
