"""Open work: nodes of the search tree, and the stacks in which kernels take them."""

import math
from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, WIDTH, terms_wanted


class Node(NamedTuple):
    """Every subset of `low` to `high` variables with all of `included` and the rest from `free`.

    If there are groups, it holds only the subsets of `terms` terms, which is then their size.
    """

    included: tuple[int, ...]
    free: tuple[int, ...]
    low: int
    high: int
    terms: int = 0

    def holds(self, size: int) -> bool:
        return size == self.terms if self.terms else self.low <= size <= self.high

    def count(self, size: int) -> int:
        """How many subsets of that many variables it holds, allowed or not."""
        inside = self.low <= size <= self.high
        return math.comb(len(self.free), size - len(self.included)) if inside else 0


def stack_of(node: Node) -> np.ndarray:
    d = len(node.included)
    stack = np.zeros((node.high + 1, FREE + len(node.free)), np.int64)
    stack[:, HIGH] = -1
    stack[:d, CHOSEN] = node.included
    stack[d, :CHOSEN] = len(node.free), node.low, node.high
    stack[d, FREE:] = node.free
    stack[-1, CHOSEN] = node.terms
    return stack


def closed_like(stack: np.ndarray) -> np.ndarray:
    closed = np.zeros_like(stack)
    closed[:, HIGH] = -1
    closed[-1, CHOSEN] = terms_wanted(stack)
    return closed


def spans(stack: np.ndarray) -> dict[int, tuple[int, int]]:
    """The smallest and the largest size of each open row."""
    heads = enumerate(stack[:, :CHOSEN].tolist())
    return {d: (low, min(high, d + f)) for d, (f, low, high) in heads if low <= min(high, d + f)}


def nodes_of(stack: np.ndarray) -> list[Node]:
    """Its open nodes, the shallowest first."""
    chosen = stack[:, CHOSEN].tolist()
    terms = int(terms_wanted(stack))
    found = []
    for d, (low, high) in spans(stack).items():
        free = stack[d, FREE : FREE + stack[d, WIDTH]].tolist()
        found.append(Node(tuple(chosen[:d]), tuple(free), low, high, terms))
    return found


def weight(stack: np.ndarray) -> int:
    """A rough measure of the work: the subsets of each open node's largest size."""
    return sum(math.comb(stack[d, WIDTH], high - d) for d, (_, high) in spans(stack).items())


def split(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The shallowest open node and the others, as two stacks; None if there is only one."""
    rows = list(spans(stack))
    if len(rows) < 2:
        return None
    shallow = stack.copy()
    deep = stack.copy()
    shallow[rows[1:], HIGH] = deep[rows[0], HIGH] = -1
    return shallow, deep
