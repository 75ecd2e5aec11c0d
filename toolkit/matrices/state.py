"""A subset that grows and shrinks one variable at a time."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from toolkit.inputs import positions, read_matrix
from toolkit.inputs.messages import shown
from toolkit.kernels.linalg.sweep import add_variable, remove_variable
from toolkit.matrices.sweeping import VANISHED
from toolkit.tracebacks import public


@public
class SubsetState:
    """M = inv(S11) (S^2)11 and its traces, updated as variables come and go (Duarte Silva).

    It starts empty, on a covariance or correlation matrix S. A step costs O(p^2) and solves no
    system. Carrying S^2 squares the condition number, and rounding builds up from step to step:
    for nearly collinear variables, `score_subset` gives the accurate value.

    >>> state = SubsetState([[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]])
    >>> state.add(2)
    >>> state.add(0)
    >>> round(state.rm**2, 4)
    0.8542
    >>> state.remove(2)
    >>> state.add(1)
    >>> state.indices, round(state.rm**2, 4)
    ((0, 1), 0.9067)
    """

    def __init__(self, cov: Any) -> None:
        self._table = read_matrix(cov)
        # Working at a mean variance of 1 keeps S^2 from overflowing in any units.
        self._unit = self._table.values.diagonal().mean()
        if not self._unit:
            raise ValueError("cov is all zeros, so no subset explains anything.")
        self._swept = np.array(self._table.values / self._unit, order="C")
        self._variances = self._swept.diagonal().copy()
        self._square = self._swept @ self._swept
        self._g = np.zeros_like(self._swept)
        self._inside = np.zeros(len(self._swept), dtype=bool)

    def add(self, u: Any) -> None:
        """Add a variable, by name or position. One that the subset already explains is refused."""
        j, label = self._locate(u)
        if self._inside[j]:
            raise ValueError(f"Column {label} is already in the subset.")
        if not self._swept[j, j] > VANISHED * self._variances[j]:
            raise ValueError(
                f"Column {label} adds nothing: it is constant, or a combination of the subset."
            )
        add_variable(self._swept, self._square, self._g, np.flatnonzero(self._inside), j)
        self._inside[j] = True

    def remove(self, u: Any) -> None:
        """Remove a variable, by name or position."""
        j, label = self._locate(u)
        if not self._inside[j]:
            raise ValueError(f"Column {label} is not in the subset.")
        self._inside[j] = False
        remove_variable(self._swept, self._g, np.flatnonzero(self._inside), j)

    @property
    def indices(self) -> tuple[int, ...]:
        """The subset's positions, sorted."""
        return tuple(np.flatnonzero(self._inside).tolist())

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The subset's names, in the order of `indices`."""
        return tuple(self._table.columns[j] for j in self.indices)

    @property
    def matrix(self) -> np.ndarray:
        """M, with rows and columns in the order of `indices`."""
        return self._m() * self._unit

    @property
    def rm(self) -> float:
        """sqrt(tr M / tr S). Its square is the share of the variance that the subset keeps."""
        return _root(self._m().trace() / self._variances.sum())

    @property
    def rv(self) -> float:
        """sqrt(tr M^2 / tr S^2), Escoufier's coefficient."""
        m = self._m()
        return _root((m * m.T).sum() / self._square.trace())

    def __repr__(self) -> str:
        return f"SubsetState(columns={self.columns}, rm={self.rm:.6f}, rv={self.rv:.6f})"

    def _m(self) -> np.ndarray:
        return self._g[np.ix_(self._inside, self._inside)]

    def _locate(self, u: Any) -> tuple[int, str]:
        (j,) = positions([u], self._table, "u")
        return j, shown(self._table.columns[j])


def _root(share: float) -> float:
    return float(np.sqrt(np.clip(share, 0, 1)))
