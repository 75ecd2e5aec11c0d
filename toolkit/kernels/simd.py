"""Eight numbers at a time: explicit vector values for kernels whose loops are short.

The rows in a search hold 5 to 60 numbers. At that length a compiler's own vectoriser spends more
on set-up and remainders than on work. So rows are padded to a multiple of eight, and kernels load,
combine and store whole `Lanes`. LLVM maps them to whichever vector unit the machine has.

Each function's Python body is its meaning, and is what runs when the JIT is off. `+ - * /` work
lane by lane, and a plain number stands for eight copies of itself. Indices are never negative.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

LANES = 8
Lanes = Any


def load(array: np.ndarray, *index: int) -> Lanes:
    """The eight numbers that start at `index` and run along the last axis."""
    return array[index[:-1]][index[-1] + np.arange(LANES)]


def store(value: Lanes, array: np.ndarray, *index: int) -> None:
    array[index[:-1]][index[-1] + np.arange(LANES)] = value


def peek(array: np.ndarray, *index: int) -> Any:
    """`array[index]` without the test for a negative index."""
    return array[index]


def poke(value: float, array: np.ndarray, *index: int) -> None:
    array[index] = value


def spread(value: float) -> Lanes:
    return np.full(LANES, value)


def first(count: int, value: Lanes, other: Lanes) -> Lanes:
    """`value` in the first `count` lanes, and `other` in the rest. Any count will do."""
    return np.where(np.arange(LANES) < count, value, other)


def where_less(left: Lanes, right: Lanes, value: Lanes, other: Lanes) -> Lanes:
    return np.where(left < right, value, other)


def not_below(value: Lanes, floor: Lanes) -> int:
    """A bit for each lane that is not below the floor; the first lane has the lowest bit."""
    return int(np.packbits(~(value < floor), bitorder="little")[0])


def total(value: Lanes) -> float:
    return value.sum()


def largest(value: Lanes) -> float:
    return value.max()


class _LanesType(types.Type):
    pass


_TYPE = _LanesType("toolkit.Lanes")
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ORDER = ir.VectorType(ir.IntType(32), LANES)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


class _Call:
    """One call that is being compiled, with its arguments as LLVM values."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values = signature.args, values

    def scalar(self, i: int, kind: Any = types.float64) -> Any:
        return self.context.cast(self.builder, self.values[i], self.kinds[i], kind)

    def lanes(self, i: int) -> Any:
        return self.values[i] if self.kinds[i] == _TYPE else self.repeat(self.scalar(i))

    def repeat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        one = self.builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(one, empty, _ORDER([0] * LANES))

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
        return pointer if count == 1 else builder.bitcast(pointer, _VECTOR.as_pointer())

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        value = self.lanes(0)
        for shift in (4, 2, 1):
            order = _ORDER([lane ^ shift for lane in range(LANES)])
            value = combine(value, self.builder.shuffle_vector(value, value, order))
        return self.builder.extract_element(value, ir.IntType(32)(0))


def _teach(function: Any, result: Any, emit: Callable[[_Call, Any], Any], *kinds: Any) -> None:
    """Give Numba a function's result type, and the instructions that it stands for."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, given: tuple[Any, ...], keywords: Any) -> Any:
            arrays = [kind for kind in given if isinstance(kind, types.Array)]
            fitting = all(kind.layout == "C" and kind.dtype == types.float64 for kind in arrays)
            return result(*given) if fitting and (not kinds or given == kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Call(context, builder, signature, values), builder)
        return context.get_dummy_value() if result == types.none else value

    infer_global(function, types.Function(Typing))
    lower_builtin(function, *(kinds or [types.VarArg(types.Any)]))(lower)


def _first(call: _Call, builder: Any) -> Any:
    count = call.repeat(call.scalar(0, types.int32))
    leading = builder.icmp_signed("<", _ORDER(list(range(LANES))), count)
    return builder.select(leading, call.lanes(1), call.lanes(2))


def _where_less(call: _Call, builder: Any) -> Any:
    less = builder.fcmp_ordered("<", call.lanes(0), call.lanes(1))
    return builder.select(less, call.lanes(2), call.lanes(3))


def _not_below(call: _Call, builder: Any) -> Any:
    reached = builder.fcmp_unordered(">=", call.lanes(0), call.lanes(1))
    return builder.zext(builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(64))


def _largest(call: _Call, builder: Any) -> Any:
    return call.fold(lambda x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


def _arithmetic(name: str) -> Callable[[_Call, Any], Any]:
    return lambda call, builder: getattr(builder, name)(call.lanes(0), call.lanes(1))


_teach(load, _TYPE, lambda call, b: b.load(call.address(0, LANES), align=8))
_teach(store, types.none, lambda call, b: b.store(call.lanes(0), call.address(1, LANES), align=8))
_teach(peek, types.float64, lambda call, b: b.load(call.address(0, 1)))
_teach(poke, types.none, lambda call, b: b.store(call.scalar(0), call.address(1, 1)))
_teach(spread, _TYPE, lambda call, b: call.lanes(0))
_teach(first, _TYPE, _first)
_teach(where_less, _TYPE, _where_less)
_teach(not_below, types.int64, _not_below)
_teach(total, types.float64, lambda call, b: call.fold(b.fadd))
_teach(largest, types.float64, _largest)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        for _kinds in ((_TYPE, _TYPE), (_TYPE, types.float64), (types.float64, _TYPE)):
            _teach(_operator, _TYPE, _arithmetic(_instruction), *_kinds)
