"""Checks of single arguments. Each returns a plain Python value."""

import math
import os
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from toolkit.inputs.limits import MAX_WORKERS
from toolkit.inputs.messages import listing, shown, suggestion


def is_whole(value: object) -> bool:
    """Whether it is a Python or NumPy integer. True and False are not."""
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)


def whole(value: Any, name: str, low: int, high: int | None = None) -> int:
    """An integer from `low` to `high`, both included."""
    if is_whole(value) and low <= value and (high is None or value <= high):
        return int(value)
    span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise ValueError(f"{name} must be a whole number {span}, not {shown(value)}.")


def number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number from `low` to `high`, both included. NaN is refused."""
    if isinstance(value, np.floating):  # in single precision the limits themselves may overflow
        value = float(value)
    if isinstance(value, Decimal) and not value.is_nan():  # as a database gives money
        value = float(value)
    real = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
    if real and low <= value <= high and not (is_whole(value) and int(value).bit_length() > 1000):
        return float(value)
    span = f" from {low:g} to {high:g}"
    if high == math.inf:
        span = "" if low == -math.inf else f" of at least {low:g}"
    raise ValueError(f"{name} must be a number{span}, not {shown(value)}.")


def choice(value: Any, name: str, options: Iterable[str]) -> str:
    """One of the named options."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return str(value)
    raise ValueError(
        f"{name} must be one of {listing(options, most=20)}, not {shown(value)}."
        + (suggestion(value, options) if isinstance(value, str) else "")
    )


def flag(value: Any, name: str) -> bool:
    """True or False. Anything else is refused, since the text "False" would count as true."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {shown(value)}.")


def worker_count(workers: Any) -> int:
    """A number of threads. None means every core that this process may use."""
    if workers is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_WORKERS)
    if is_whole(workers) and workers == -1:
        raise ValueError("workers must be at least 1, not -1. For every core, pass workers=None.")
    return whole(workers, "workers", 1, MAX_WORKERS)
