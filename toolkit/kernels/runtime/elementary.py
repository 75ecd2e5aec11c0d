"""The logarithm and the argument of sixteen singles at once, from polynomials."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from toolkit.kernels.runtime.jit import inlined
from toolkit.kernels.runtime.simd import Lanes, absolute, exponent, mantissa, where_less


def _coefficients(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float
) -> tuple[float, ...]:
    """A polynomial of degree 7 that is within 3e-7 of a function, the highest power first."""
    series = Chebyshev.interpolate(function, 7, (low, high))
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


_LOG = _coefficients(lambda x: np.log(x + 1.5), -0.5, 0.5)
_ARCTAN = _coefficients(lambda square: np.arctan(square**0.5) / square**0.5, 0.0, 1.0)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = coefficients[0] * x + coefficients[1]
    for power in range(2, 8):
        value = value * x + coefficients[power]
    return value


@inlined
def logarithm(x: Lanes) -> Lanes:
    return 0.6931471805599453 * exponent(x) + _polynomial(_LOG, mantissa(x) - 1.5)


@inlined
def argument(real: Lanes, imaginary: Lanes) -> Lanes:
    """The angle, from 0 to pi, of a number in the upper half-plane, where all pivots lie."""
    x, y = absolute(real), absolute(imaginary)
    tangent = (y - x) / (y + x)
    angle = 0.25 * np.pi + tangent * _polynomial(_ARCTAN, tangent * tangent)
    return where_less(real, 0.0, np.pi - angle, angle)
