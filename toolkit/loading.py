"""Opening a saved result of any kind."""

from importlib import import_module
from typing import Any

from toolkit.inputs.messages import shown
from toolkit.saving import PathLike, read_document

_KINDS = {"blend": ("toolkit.blending", "Blend"), "search": ("toolkit.subsets", "SubsetSearch")}


def load(path: PathLike) -> Any:
    """The `Blend` or `SubsetSearch` that was saved at `path`.

    The file is plain JSON, and loading runs no code from it. One that is damaged, too large or
    of a newer format raises `ValueError`.
    """
    kind, version, body = read_document(path)
    if kind not in _KINDS:
        raise ValueError(
            f"{path} holds a {shown(kind)}, which this release does not know. If a newer release "
            "saved it, upgrade principal-toolkit."
        )
    module, name = _KINDS[kind]
    result_type = getattr(import_module(module), name)
    try:
        return result_type.from_document(version, body)
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"Cannot load {path}: it is damaged, with a field missing or malformed ({error!r})."
        ) from error
