"""In a notebook, a refusal shows the user's own line and our message, and none of our source.

The error itself is unchanged, so a debugger or a script still has its whole traceback.
"""

import dis
import functools
import inspect
import linecache
import traceback
from collections.abc import Callable
from typing import Any, TypeVar, cast

Public = TypeVar("Public", bound=Callable[..., Any])


def public(thing: Public) -> Public:
    """Mark a function that users call, or a class whose methods and properties they use."""
    if inspect.isclass(thing):
        for name, member in list(vars(thing).items()):
            if name.startswith("_") and name not in ("__getitem__", "__init__", "__call__"):
                continue
            if inspect.isfunction(member):
                setattr(thing, name, public(member))
            elif isinstance(member, property) and member.fget:
                setattr(thing, name, member.getter(public(member.fget)))
        return thing

    @functools.wraps(thing)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return thing(*arguments, **options)
        except (Exception, KeyboardInterrupt) as error:
            if _is_meant(error) and not hasattr(error, "_render_traceback_"):
                vars(error)["_render_traceback_"] = functools.partial(_lines, error)  # for IPython
            raise

    return cast(Public, call)


def _is_meant(error: BaseException) -> bool:
    """Whether it is Ctrl-C, or comes from a `raise` of ours. Any other error may be our fault."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, KeyboardInterrupt | AssertionError):
        return isinstance(error, KeyboardInterrupt)
    ours = last.tb_frame.f_globals.get("__name__", "").partition(".")[0] == "toolkit"
    return ours and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _lines(error: BaseException) -> list[str]:
    """The lines of the notebook's cells that led to the error, and then its message."""
    cells = [
        f"----> {number} {linecache.getline(frame.f_code.co_filename, number).strip()}"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
    return [*cells, "", "".join(traceback.format_exception_only(error)).strip()]
