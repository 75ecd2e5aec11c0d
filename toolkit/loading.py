"""Opening a saved result of any kind."""

from importlib import import_module
from typing import Any

from toolkit.inputs import flag
from toolkit.inputs.messages import shown
from toolkit.saving import PathLike, read_document
from toolkit.tracebacks import public

_KINDS = {
    "blend": ("toolkit.blending", "Blend"),
    "model average": ("toolkit.averaging", "ModelAverage"),
    "probability blend": ("toolkit.blending", "ProbabilityBlend"),
    "search": ("toolkit.subsets", "SubsetSearch"),
    "subset": ("toolkit.subsets", "Subset"),
    "short form": ("toolkit.scales", "ShortForm"),
}
_WITH_FORMULAS = ("model average", "search", "subset")


@public
def load(path: PathLike, *, trusted: bool = False) -> Any:
    """Open a saved search, subset, blend, model average or short form.

    The file is plain JSON, and loading runs no code from it. One that is damaged, too large or
    of a newer format raises `ValueError`. So does one whose formula holds more than arithmetic and
    known functions of columns, since `predict` would run that as Python. `trusted=True` lets such
    a file through.

    Parameters
    ----------
    path : a file that the `save` of a result wrote, or a checkpoint.
    trusted : whether to accept a formula that holds any Python code.

    Returns
    -------
    The result, of the class that saved it.
    """
    trusted = flag(trusted, "trusted")
    kind, version, body = read_document(path)
    if kind not in _KINDS:
        raise ValueError(
            f"{path} holds a {shown(kind)}, which this release does not know. If a newer release "
            "saved it, upgrade principal-toolkit."
        )
    module, name = _KINDS[kind]
    result_type = getattr(import_module(module), name)
    try:
        consent = {"trusted": trusted} if kind in _WITH_FORMULAS else {}
        return result_type.from_document(version, body, **consent)
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"Cannot load {path}: it is damaged, with a field missing or malformed ({error!r})."
        ) from error
