"""How Numba learns a vector of fixed width: its type, its arithmetic and functions on it.

A function is taught by giving the LLVM instructions that it stands for. They go straight into the
caller, so nothing is compiled at import and a call costs nothing.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class Vector(types.Type):
    """Numba's type for `width` numbers of one `dtype` that a kernel handles as one value."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"toolkit.{dtype}x{width}")

    def teach(
        self, function: Any, result: Any, emit: Callable[["Call", Any], Any], *kinds: Any
    ) -> None:
        """Give a function its result type, and the instructions that `emit(call, builder)` writes.

        Without `kinds` it takes any arguments. Arrays must be C-ordered and of this dtype.
        """
        dtype = self.dtype

        class Typing(AbstractTemplate):
            key = function

            def generic(self, given: tuple[Any, ...], keywords: Any) -> Any:
                arrays = [kind for kind in given if isinstance(kind, types.Array)]
                fitting = all(kind.layout == "C" and kind.dtype == dtype for kind in arrays)
                return result(*given) if fitting and (not kinds or given == kinds) else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(Call(self, context, builder, signature.args, values), builder)
            return context.get_dummy_value() if result == types.none else value

        infer_global(function, types.Function(Typing))
        lower_builtin(function, *(kinds or [types.VarArg(types.Any)]))(lower)

    def teach_arithmetic(self, *, fast: bool) -> None:
        """`+ - * /` lane by lane, where a float stands for copies of itself.

        Only if `fast` do the kernel's fast-math flags apply, which let LLVM fuse and reorder.
        """
        flags = [] if fast else ["nsz"]  # Numba adds its flags only to instructions that have none
        pairs = [(self, self)]
        for number in {self.dtype, types.float64}:
            pairs += [(self, number), (number, self)]
        for name, instruction in _ARITHMETIC.items():
            for function in (getattr(operator, name), getattr(operator, f"i{name}")):
                for kinds in pairs:
                    self.teach(function, self, _arithmetic(instruction, flags), *kinds)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


class Call:
    """One call that is being compiled, with its arguments as LLVM values."""

    def __init__(self, vector: Vector, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.vector, self.context, self.builder = vector, context, builder
        self.kinds, self.values = kinds, values

    def scalar(self, i: int, kind: Any = None) -> Any:
        return self.context.cast(
            self.builder, self.values[i], self.kinds[i], kind or self.vector.dtype
        )

    def lanes(self, i: int) -> Any:
        return self.values[i] if self.kinds[i] == self.vector else self.repeat(self.scalar(i))

    def repeat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.vector.width)(ir.Undefined)
        one = self.builder.insert_element(empty, scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(one, empty, integers([0] * self.vector.width))

    def address(self, i: int, count: int) -> Any:
        """Argument i is an array, and those after it an index: a pointer to `count` numbers."""
        context, builder, kind = self.context, self.builder, self.kinds[i]
        array = context.make_array(kind)(context, builder, self.values[i])
        index = [self.scalar(j, types.intp) for j in range(i + 1, len(self.values))]
        if context.enable_boundscheck:
            end = [*index[:-1], builder.add(index[-1], index[-1].type(count - 1))]
            for place in (index, end):
                cgutils.get_item_pointer(context, builder, kind, array, place, boundscheck=True)
        pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
        whole = context.get_value_type(self.vector).as_pointer()
        return pointer if count == 1 else builder.bitcast(pointer, whole)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Combine the lanes of the first argument in halves, down to one number."""
        value, width = self.lanes(0), self.vector.width
        for step in range(1, width.bit_length()):
            order = integers([lane ^ (width >> step) for lane in range(width)])
            value = combine(value, self.builder.shuffle_vector(value, value, order))
        return self.builder.extract_element(value, cgutils.int32_t(0))


def integers(values: Sequence[int]) -> Any:
    """An LLVM vector of constants, such as the order of a shuffle."""
    return ir.VectorType(cgutils.int32_t, len(values))(list(values))


def _arithmetic(instruction: str, flags: list[str]) -> Callable[[Call, Any], Any]:
    return lambda call, b: getattr(b, instruction)(call.lanes(0), call.lanes(1), flags=flags)
