"""Sixteen single-precision numbers that a kernel handles as one value.

LLVM keeps such a value in whatever vector registers the processor has. Its own vectoriser would
wrap each of these short loops in overlap checks that cost more than the arithmetic.

`+`, `-`, `*` and `/` work between lanes, and between lanes and a number. Each is rounded on its
own, never fused or reordered, so every processor gives the same bits. So do the Python bodies
below, which run when the JIT is off.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


def load(array: np.ndarray, row: int) -> np.ndarray:
    """One row of a C-ordered float32 array of `WIDTH` columns."""
    return array[row].copy()


def store(array: np.ndarray, row: int, lanes: np.ndarray) -> None:
    """Overwrite one row of such an array."""
    array[row] = lanes


def clip(lanes: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each lane, moved into the range."""
    return np.clip(lanes, low, high)


class _Lanes(types.Type):
    """Numba's name for the value."""


_LANES = _Lanes("float32x16")
_ROWS = types.Array(types.float32, 2, "C")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _define(function: Callable, result: Any, *kinds: Any) -> Callable[[Callable], None]:
    """Make the decorated code generator the meaning of `function` for arguments of those kinds."""

    def typer(*given: Any) -> Any:
        fits = (
            isinstance(one, kind) if isinstance(kind, type) else one == kind
            for one, kind in zip(given, kinds, strict=True)
        )
        return result if all(fits) else None

    def register(generate: Callable) -> None:
        # Numba reads the typer's signature, so it must name as many arguments as there are.
        named: Any = (
            (lambda a, b: typer(a, b)) if len(kinds) == 2 else lambda a, b, c: typer(a, b, c)
        )
        type_callable(function)(lambda context: named)
        lower_builtin(function, *kinds)(generate)

    return register


def _pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array = context.make_array(_ROWS)(context, builder, values[0])
    row = context.cast(builder, values[1], kinds[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


def _spread(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The arguments as lanes: a number is copied into each."""
    spread = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
            value = builder.shuffle_vector(
                first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None)
            )
        spread.append(value)
    return spread


@_define(load, _LANES, _ROWS, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_pointer(context, builder, signature.args, values), align=4)


@_define(store, types.none, _ROWS, types.Integer, _LANES)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _pointer(context, builder, signature.args, values), align=4)
    return context.get_dummy_value()


@_define(clip, _LANES, _LANES, types.Number, types.Number)
def _clip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes, low, high = _spread(context, builder, signature.args, values)
    lanes = builder.select(builder.fcmp_ordered("<", lanes, low), low, lanes)
    return builder.select(builder.fcmp_ordered(">", lanes, high), high, lanes)


def _define_arithmetic(function: Callable, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _spread(context, builder, signature.args, values)
        # Numba adds its fast-math flags only to instructions that have none. This one is harmless.
        return getattr(builder, instruction)(*operands, flags=["nsz"])

    for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        _define(function, _LANES, *kinds)(generate)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
