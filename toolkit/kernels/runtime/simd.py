"""A cache line at a time: explicit vector values for kernels whose loops are short.

The rows in a search hold 5 to 60 numbers. At that length a compiler's own vectoriser spends more
on set-up and remainders than on work. So rows are padded to a multiple of eight, and kernels load,
combine and store whole `Lanes`. LLVM maps them to whichever vector unit the machine has.

Lanes are eight doubles or, if they were loaded from a float32 array, sixteen singles. Each
function's Python body is its meaning, and is what runs when the JIT is off. `+ - * /` work lane by
lane, and a plain number stands for a copy of itself in each. Indices are never negative.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from toolkit.kernels.runtime.numba_internals import (
    declare,
    get_item_pointer,
    get_or_insert_function,
)

LANES, SINGLES = 8, 16
Lanes = Any


def load(array: np.ndarray, *index: int) -> Lanes:
    """The lanes that start at `index` and run along the last axis."""
    return array[index[:-1]][index[-1] + np.arange(64 // array.itemsize)]


def store(value: Lanes, array: np.ndarray, *index: int) -> None:
    """Write as many numbers as there are lanes. Doubles are rounded to fit a float32 array."""
    array[index[:-1]][index[-1] + np.arange(len(value))] = value


def peek(array: np.ndarray, *index: int) -> Any:
    """`array[index]` without the test for a negative index."""
    return array[index]


def poke(value: float, array: np.ndarray, *index: int) -> None:
    array[index] = value


def spread(value: float) -> Lanes:
    return np.full(LANES, value)


def first(count: int, value: Lanes, other: Lanes) -> Lanes:
    """`value` in the first `count` lanes, and `other` in the rest. Any count will do."""
    return np.where(np.arange(max(np.size(value), np.size(other), LANES)) < count, value, other)


def where_less(left: Lanes, right: Lanes, value: Lanes, other: Lanes) -> Lanes:
    return np.where(left < right, value, other)


def larger(left: Lanes, right: Lanes) -> Lanes:
    return np.where(left > right, left, right)


def not_below(value: Lanes, floor: Lanes) -> int:
    """A bit for each lane that is not below the floor; the first lane has the lowest bit."""
    return int.from_bytes(np.packbits(~(value < floor), bitorder="little").tobytes(), "little")


def root(value: Lanes) -> Lanes:
    return np.sqrt(value)


def absolute(value: Lanes) -> Lanes:
    return np.abs(value)


def exponent(value: Lanes) -> Lanes:
    """The e in value = mantissa * 2**e, for positive, normal numbers."""
    return (np.frexp(value)[1] - 1).astype(value.dtype)


def mantissa(value: Lanes) -> Lanes:
    """The mantissa in that, from 1 up to 2."""
    return 2 * np.frexp(value)[0]


def transpose(source: np.ndarray, starts: np.ndarray, offset: int, out: np.ndarray) -> None:
    """Interleave 16 runs of 16 singles: out[16 i + j] = source[starts[j] + offset + i]."""
    out[: SINGLES**2] = source[starts[:SINGLES] + offset + np.arange(SINGLES)[:, None]].ravel()


def total(value: Lanes) -> float:
    return value.sum()


def largest(value: Lanes) -> float:
    return value.max()


class _LanesType(types.Type):
    def __init__(self, number: Any, count: int, element: Any) -> None:
        super().__init__(f"toolkit.Lanes({number})")
        self.number, self.count, self.vector = number, count, ir.VectorType(element, count)


_INT32 = ir.IntType(32)
_DOUBLES = _LanesType(types.float64, LANES, ir.DoubleType())
_SINGLES = _LanesType(types.float32, SINGLES, ir.FloatType())
_BY_NUMBER = {types.float64: _DOUBLES, types.float32: _SINGLES}


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def _lanes_of(kinds: Any) -> Any:
    """The lanes that a call works on: those that it is given, or else those of its array."""
    given = [kind for kind in kinds if isinstance(kind, _LanesType)]
    arrays = [_BY_NUMBER.get(kind.dtype) for kind in kinds if isinstance(kind, types.Array)]
    return (given + arrays + [_DOUBLES])[0]


def _order(lanes: Any) -> Any:
    return ir.VectorType(_INT32, len(lanes))(list(lanes))


class _Call:
    """One call that is being compiled, with its arguments as LLVM values."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values, self.kind = signature.args, values, _lanes_of(signature.args)

    def scalar(self, i: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[i], self.kinds[i], kind)

    def lanes(self, i: int) -> Any:
        given = self.kinds[i] == self.kind
        return self.values[i] if given else self.repeat(self.scalar(i, self.kind.number))

    def repeat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.kind.count)(ir.Undefined)
        one = self.builder.insert_element(empty, scalar, _INT32(0))
        return self.builder.shuffle_vector(one, empty, _order([0] * self.kind.count))

    def address(self, i: int, count: int, *index: Any) -> Any:
        """A pointer to `count` numbers of argument i. The index is by default what follows it."""
        context, builder, kind = self.context, self.builder, self.kinds[i]
        array = context.make_array(kind)(context, builder, self.values[i])
        start = list(index) or [self.scalar(j, types.intp) for j in range(i + 1, len(self.values))]
        if context.enable_boundscheck:
            end = [*start[:-1], builder.add(start[-1], start[-1].type(count - 1))]
            for place in (start, end):
                get_item_pointer(context, builder, kind, array, place, boundscheck=True)
        pointer = get_item_pointer(context, builder, kind, array, start)
        whole = ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
        return pointer if count == 1 else builder.bitcast(pointer, whole)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        value, count = self.lanes(0), self.kind.count
        for shift in (8, 4, 2, 1)[count == LANES :]:
            order = _order([lane ^ shift for lane in range(count)])
            value = combine(value, self.builder.shuffle_vector(value, value, order))
        return self.builder.extract_element(value, _INT32(0))


def _teach(function: Any, result: Any, emit: Callable[[_Call, Any], Any], *kinds: Any) -> None:
    """Give Numba a function's result (a type, "lanes" or "number"), and its instructions."""

    def signature_of(given: tuple[Any, ...]) -> Any:
        strided = any(isinstance(kind, types.Array) and kind.layout != "C" for kind in given)
        if strided or (kinds and given != kinds):
            return None
        if function in (peek, poke):  # on an array of any numbers
            return (given[0].dtype if function is peek else result)(*given)
        if (lanes := _lanes_of(given)) is None:
            return None
        return {"lanes": lanes, "number": lanes.number}.get(result, result)(*given)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Call(context, builder, signature, values), builder)
        return context.get_dummy_value() if result == types.none else value

    declare(function, signature_of)
    lower_builtin(function, *(kinds or [types.VarArg(types.Any)]))(lower)


def _store(call: _Call, builder: Any) -> None:
    value, count = call.lanes(0), call.kind.count
    if call.kinds[1].dtype != call.kind.number:
        value = builder.fptrunc(value, ir.VectorType(ir.FloatType(), count))
    builder.store(value, call.address(1, count), align=4)


def _poke(call: _Call, builder: Any) -> None:
    builder.store(call.scalar(0, call.kinds[1].dtype), call.address(1, 1))


def _first(call: _Call, builder: Any) -> Any:
    count = call.repeat(call.scalar(0, types.int32))
    leading = builder.icmp_signed("<", _order(range(call.kind.count)), count)
    return builder.select(leading, call.lanes(1), call.lanes(2))


def _where_less(call: _Call, builder: Any) -> Any:
    less = builder.fcmp_ordered("<", call.lanes(0), call.lanes(1))
    return builder.select(less, call.lanes(2), call.lanes(3))


def _not_below(call: _Call, builder: Any) -> Any:
    reached = builder.fcmp_unordered(">=", call.lanes(0), call.lanes(1))
    return builder.zext(builder.bitcast(reached, ir.IntType(call.kind.count)), ir.IntType(64))


def _intrinsic(operation: str, call: _Call, builder: Any) -> Any:
    kind, name = call.kind, f"llvm.{operation}.v{call.kind.count}f{call.kind.number.bitwidth}"
    form = ir.FunctionType(kind.vector, [kind.vector])
    return builder.call(get_or_insert_function(builder.module, form, name), call.values)


def _bits(call: _Call, builder: Any) -> tuple[Any, int, int]:
    """The lanes as integers, the length of their mantissa and the bias of their exponent."""
    layout = np.finfo(call.kind.number.name)
    integers = ir.VectorType(ir.IntType(layout.bits), call.kind.count)
    return builder.bitcast(call.lanes(0), integers), layout.nmant, layout.maxexp - 1


def _exponent(call: _Call, builder: Any) -> Any:
    bits, length, bias = _bits(call, builder)
    unbiased = builder.sub(builder.lshr(bits, bits.type(length)), bits.type(bias))
    return builder.sitofp(unbiased, call.kind.vector)


def _mantissa(call: _Call, builder: Any) -> Any:
    bits, length, bias = _bits(call, builder)
    fraction = builder.and_(bits, bits.type((1 << length) - 1))
    return builder.bitcast(builder.or_(fraction, bits.type(bias << length)), call.kind.vector)


def _transpose(call: _Call, builder: Any) -> None:
    offset, rows = call.scalar(2, types.intp), []
    for j in range(SINGLES):
        start = builder.add(builder.load(call.address(1, 1, offset.type(j))), offset)
        rows.append(builder.load(call.address(0, SINGLES, start), align=4))
    halves = [_order([h + i // 2 + i % 2 * SINGLES for i in range(SINGLES)]) for h in (0, 8)]
    for _ in range(4):  # each riffle of row j with row j + 8 turns the index by one bit
        rows = [builder.shuffle_vector(rows[j], rows[j + 8], h) for j in range(8) for h in halves]
    for i, row in enumerate(rows):
        builder.store(row, call.address(3, SINGLES, offset.type(i * SINGLES)), align=4)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _arithmetic(name: str) -> Callable[[_Call, Any], Any]:
    return lambda call, builder: getattr(builder, name)(call.lanes(0), call.lanes(1))


_teach(load, "lanes", lambda call, b: b.load(call.address(0, call.kind.count), align=4))
_teach(store, types.none, _store)
_teach(peek, "number", lambda call, b: b.load(call.address(0, 1)))
_teach(poke, types.none, _poke)
_teach(spread, "lanes", lambda call, b: call.lanes(0))
_teach(first, "lanes", _first)
_teach(where_less, "lanes", _where_less)
_teach(not_below, types.int64, _not_below)
_teach(root, "lanes", partial(_intrinsic, "sqrt"))
_teach(absolute, "lanes", partial(_intrinsic, "fabs"))
_teach(exponent, "lanes", _exponent)
_teach(mantissa, "lanes", _mantissa)
_teach(transpose, types.none, _transpose)
_teach(total, "number", lambda call, b: call.fold(b.fadd))
_teach(larger, "lanes", lambda call, b: _larger(b, call.lanes(0), call.lanes(1)))
_teach(largest, "number", lambda call, b: call.fold(partial(_larger, b)))
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        for _kind in (_DOUBLES, _SINGLES):
            _teach(_operator, "lanes", _arithmetic(_instruction), _kind, _kind)
            for _number in {_kind.number, types.float64}:
                _teach(_operator, "lanes", _arithmetic(_instruction), _kind, _number)
                _teach(_operator, "lanes", _arithmetic(_instruction), _number, _kind)
