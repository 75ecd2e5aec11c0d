"""Sixteen single-precision numbers that a kernel handles as one value.

LLVM keeps such a value in whatever vector registers the processor has. Its own vectoriser would
wrap each of these short loops in overlap checks that cost more than the arithmetic.

`+`, `-`, `*` and `/` work between lanes, and between lanes and a number. Each is rounded on its
own, never fused or reordered, so every processor gives the same bits. So do the Python bodies
below, which run when the JIT is off.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from toolkit.kernels.vectors import Call, Vector

WIDTH = 16


def load(array: np.ndarray, row: int) -> np.ndarray:
    """One row of a C-ordered float32 array of `WIDTH` columns."""
    return array[row].copy()


def store(array: np.ndarray, row: int, lanes: np.ndarray) -> None:
    """Overwrite one row of such an array."""
    array[row] = lanes


def clip(lanes: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each lane, moved into the range."""
    return np.clip(lanes, low, high)


def _row(call: Call, builder: Any) -> Any:
    """A pointer to the row. Its length is known, which saves a multiplication by the stride."""
    context, row = call.context, call.scalar(1, types.intp)
    array = context.make_array(call.kinds[0])(context, builder, call.values[0])
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    return builder.gep(
        builder.bitcast(array.data, context.get_value_type(_TYPE).as_pointer()), [row]
    )


def _clip(call: Call, builder: Any) -> Any:
    lanes, low, high = map(call.lanes, range(3))
    lanes = builder.select(builder.fcmp_ordered("<", lanes, low), low, lanes)
    return builder.select(builder.fcmp_ordered(">", lanes, high), high, lanes)


_TYPE = Vector(types.float32, WIDTH)
_TYPE.teach_arithmetic(fast=False)
_TYPE.teach(load, _TYPE, lambda call, b: b.load(_row(call, b), align=4))
_TYPE.teach(store, types.none, lambda call, b: b.store(call.lanes(2), _row(call, b), align=4))
_TYPE.teach(clip, _TYPE, _clip)
