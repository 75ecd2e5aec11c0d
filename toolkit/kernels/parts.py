"""Parts of kernels: functions that are compiled into their caller, and never on their own.

Numba optimises every function and makes machine code of it, together with all that it calls. A
kernel that is built of small functions five deep is so compiled five times over. Here a part is
only translated; the kernel at the top is optimised, once. That makes a first use four times sooner.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def _translate(function: Callable[..., Any], kinds: tuple[Any, ...], options: Any) -> Any:
    flags: Any = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = target.codegen().create_library(function.__name__)
    # Should Numba rename these steps, they would merely run again.
    library._optimize_functions = library._optimize_final_module = lambda *_: None
    library._finalize_final_module = lambda: setattr(library, "_finalized", True)
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)


def register(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call a Python function, with all its arguments by position."""
    translations: dict[tuple[Any, ...], Any] = {}

    class Typing(AbstractTemplate):
        key = function

        def generic(self, given: tuple[Any, ...], keywords: Any) -> Any:
            kinds = tuple(map(types.unliteral, given))
            if kinds not in translations:
                translations[kinds] = _translate(function, kinds, options)
            return translations[kinds].signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translation = translations[tuple(signature.args)]
        context.add_linking_libs([translation.library])
        return context.call_internal(builder, translation.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(lower)
