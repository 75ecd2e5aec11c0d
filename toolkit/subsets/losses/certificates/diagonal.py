"""A diagonal D that can be taken out of the cross-products A and leave them positive semidefinite.

The perspective bound uses it as it does a ridge, and grows with it. There is none beyond the ridge
unless the variables are independent. Whatever proposes a D, a factorisation of A - D checks it.
"""

import numpy as np
from scipy.linalg import blas, lapack

from toolkit.kernels.space import Space

LEAST = 1e-5
"""A diagonal with a smaller entry is too weak to be of use."""

KEPT = 0.98
"""The share of an estimate of the largest diagonal that is tried first."""

LANCZOS_STEPS = 30
BARRIERS = (0.3, 0.1, 0.03, 0.01)  # the weights of ln det (A - D), against a mean importance of 1
NEWTON_STEPS = 3  # for each


def cross_products(space: Space, columns: np.ndarray) -> np.ndarray:
    """Those of the variables, with the ridge, in Fortran's order. The upper triangle counts."""
    rows = space.variables if len(columns) == len(space.variables) else space.variables[columns]
    products = np.asarray(blas.dsyrk(1.0, rows.T, trans=1))
    products[np.diag_indices(len(columns))] += space.ridge
    return products


def proportional(space: Space, products: np.ndarray) -> np.ndarray | None:
    """The same share of each variable's variance given all the others; None if it is too small."""
    factor, failed = lapack.spotrf(products.astype(np.float32), overwrite_a=True)
    if failed:
        return None
    duals = lapack.strtri(factor, overwrite_c=True)[0]
    with np.errstate(all="ignore"):
        variances = 1 / np.einsum("ij,ij->i", duals, duals)
    if not variances.min() > LEAST:
        return None
    duals *= np.sqrt(variances)[:, None]
    own = KEPT * variances.astype(float) / _largest_eigenvalue(duals)
    return _checked(space, products, own) if own.min() > LEAST else None


def weighted(
    space: Space, products: np.ndarray, start: np.ndarray, importance: np.ndarray
) -> np.ndarray | None:
    """The diagonal with nearly the largest Σ importance · ln(D - ridge), by a barrier method."""
    importance = importance / importance.mean()
    gram = products - space.ridge * np.eye(len(products))
    own = 0.8 * np.maximum(start - space.ridge, 0)
    factor, failed = lapack.dpotrf(gram - np.diag(own))
    if failed or not own.min() > 0:
        return None
    for barrier in np.repeat(BARRIERS, NEWTON_STEPS):
        inverse = lapack.dpotri(factor)[0]
        curvature = barrier * np.square(inverse) + np.diag(importance / own**2)
        step = lapack.dposv(curvature, importance / own - barrier * inverse.diagonal())[1]
        step /= max(1.0, (-step / own).max() / 0.7)
        for _ in range(6):
            if not lapack.dpotrf(gram - np.diag(own + 1.2 * step))[1]:
                own = own + step
                break
            step /= 2
        factor = lapack.dpotrf(gram - np.diag(own))[0]
    return _checked(space, products, own + space.ridge)


def _largest_eigenvalue(duals: np.ndarray) -> float:
    """An estimate from below of that of duals · duals', on a Krylov space."""
    steps = min(LANCZOS_STEPS, len(duals))
    basis = np.zeros((steps, len(duals)), np.float32)
    images = np.zeros_like(basis)
    vector = np.random.default_rng(0).standard_normal(len(duals), np.float32)
    for i in range(steps):
        for _ in range(2):
            vector -= (basis @ vector) @ basis
            vector /= max(float(np.linalg.norm(vector)), 1e-30)
        basis[i] = vector
        images[i] = vector @ duals
        vector = duals @ images[i]
    return float(np.linalg.eigvalsh(images @ images.T)[-1])


def _checked(space: Space, products: np.ndarray, own: np.ndarray) -> np.ndarray | None:
    """That diagonal, or a part of it, once A - D has a Cholesky factor with room for rounding.

    An entry of A errs by r roundings, and the factor is exact for entries moved by p more. A matrix
    of such errors has a norm of at most p times as much. No entry of the result is below the ridge.
    """
    p = len(products)
    room = p * (p + space.variables.shape[1] + 4) * np.finfo(float).eps * (1 + space.ridge)
    for share in (1.0, 0.8, 0.4):
        trial = np.maximum(share * own, space.ridge)
        rest = products.copy("F")
        rest[np.diag_indices(p)] -= trial + room
        if not lapack.dpotrf(rest, overwrite_a=True, clean=False)[1]:
            return trial
    return None
