"""Defaults that depend on other arguments, so that leaving one out differs from giving it.

Each equals the value that a signature shows for it, and is told from that value by its type.
"""

from typing import Any


class _OmittedFlag(int):
    def __repr__(self) -> str:
        return "True"


class _OmittedName(str):
    pass


TRUE: Any = _OmittedFlag(1)
"""`scale`, unless `cov` is given; `intercept`, unless a formula removes it."""

RM: Any = _OmittedName("rm")
"""`criterion`, unless a target, a formula or a family is given."""

R2: Any = _OmittedName("r2")
"""`criterion` of one regression, unless a family or trials are given."""


def is_omitted(value: object) -> bool:
    return isinstance(value, _OmittedFlag | _OmittedName)
