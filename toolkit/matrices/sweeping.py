"""The symmetric sweep and its inverse."""

from typing import Any

import numpy as np

from toolkit.inputs import positions
from toolkit.inputs.matrix import read_symmetric
from toolkit.inputs.messages import shown
from toolkit.kernels.linalg.sweep import sweep_in_place
from toolkit.tracebacks import public

VANISHED = 1e-13
"""A pivot that has shrunk to this share of its earlier size is rounding error."""


@public
def sweep(matrix: Any, pivots: Any) -> np.ndarray:
    """A new array: the symmetric `matrix` swept on each of `pivots`, names or positions.

    With the pivots as block 1, the result is

        [[-inv(S11),      -inv(S11) S12          ],
         [-S21 inv(S11),  S22 - S21 inv(S11) S12]]

    so a covariance matrix yields minus the coefficients, and the residual covariances, of the
    regression of the other variables on the pivots. A pivot that has vanished is refused.

    Parameters
    ----------
    matrix : a symmetric array or frame.
    pivots : a column or several, by name or position.

    Returns
    -------
    The swept matrix, as an array.

    Examples
    --------
    >>> sweep([[4, 2], [2, 3]], 0)
    array([[-0.25, -0.5 ],
           [-0.5 ,  2.  ]])
    """
    return _pivoted(matrix, pivots, -1.0)


@public
def unsweep(matrix: Any, pivots: Any) -> np.ndarray:
    """A new array with the sweeps on `pivots` undone. Their order does not matter.

    Parameters
    ----------
    matrix : what `sweep` returned.
    pivots : some or all of the columns that it was swept on.

    Returns
    -------
    An array of the same shape.

    Examples
    --------
    >>> unsweep(sweep([[4, 2], [2, 3]], [0, 1]), [1, 0])
    array([[4., 2.],
           [2., 3.]])
    """
    return _pivoted(matrix, pivots, 1.0)


def _pivoted(matrix: Any, pivots: Any, sign: float) -> np.ndarray:
    table = read_symmetric(matrix, "matrix")
    chosen = positions(pivots, table, "pivots")
    result = np.array(table.values, order="C")
    largest = np.zeros(len(result))
    for u in chosen:
        largest = np.maximum(largest, np.abs(result.diagonal()))
        if not abs(result[u, u]) > VANISHED * largest[u]:
            raise ValueError(
                f"The pivot of column {shown(table.columns[u])} is zero: the column is constant, "
                "or a combination of the pivots before it. Leave it out."
            )
        sweep_in_place(result, u, sign)
    return result
