"""The course of an exact search: its start, its clock, its bar, and an early end."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from toolkit.kernels.space import DEPENDENT
from toolkit.progress import progress_bar
from toolkit.subsets import criteria, nodes, slices
from toolkit.subsets.ledger import Ledger
from toolkit.subsets.nodes import Node
from toolkit.subsets.problem import Problem

MAX_COLUMNS = 2_000
MAX_BYTES = 2 * 2**30  # of one worker
FIRST_SLICE = 3e6  # in rough nanoseconds: a search this small starts no thread
NARROW = 200  # up to this many columns, one node is too brief to keep Ctrl-C waiting
CERTIFYING = 0.2  # the seconds that may go into tightening the bounds of an unfinished search

_compiled: set[bool] = set()


def check_memory(ledger: Ledger) -> None:
    problem, sizes, p = ledger.problem, ledger.sizes, len(ledger.problem.sample.kept)
    depth = sizes[-1] - len(problem.include) + 1
    needed = slices.memory(problem.space(sizes[-1]), max(len(problem.free), sizes[-1]), depth)
    if needed > MAX_BYTES:
        raise ValueError(
            f"An exact search for {sizes[-1]} of {p:,} columns needs {needed / 2**30:.1f} GiB a "
            f"worker, and the limit is {MAX_BYTES // 2**30}. Use method='swap', or ask for less."
        )


@dataclass
class Run:
    """One call's work on a ledger."""

    ledger: Ledger
    time_limit: float
    progress: bool | None
    checkpoint: Callable[[float], object] | None  # is given the seconds so far
    interval: float
    start: float = field(init=False)
    bar: Any = None
    next_save: float = 0.0
    next_draw: float = 0.0

    def work(self, workers: int | None, executor: Executor | None) -> tuple[str | None, float]:
        """Returns why the search stopped early, if it did, and the seconds that it took."""
        ledger, stopped = self.ledger, "time limit"
        self._compile()
        self.start = perf_counter()
        try:
            if len(ledger.problem.sample.kept) > NARROW:
                self._prepare_to_stop()
            elif executor is None:
                self._first_slices()
            if ledger.stacks:
                from toolkit.subsets.dispatch import Dispatcher

                Dispatcher(ledger, workers, executor).run(self._carry_on)
        except KeyboardInterrupt:
            stopped = "interrupt"
        finally:
            self._close_bar()
        if not ledger.open_nodes():
            return None, perf_counter() - self.start
        self._prepare_to_stop()
        _tighten(ledger)
        return stopped, perf_counter() - self.start

    def _compile(self) -> None:
        """Load or compile the kernel before the clock starts, by a slice with no budget."""
        space = self.ledger.problem.space(self.ledger.sizes[-1])
        if (quadratic := slices.is_quadratic(space)) not in _compiled:
            stack = nodes.stack_of(Node((), (0,), 1, 1))
            slices.run(slices.Slice(space, stack, {1: None}, 1, True, np.zeros(1)))
            _compiled.add(quadratic)

    def _first_slices(self) -> None:
        for key, stack in list(self.ledger.stacks.items()):
            self.ledger.record(key, slices.run(self.ledger.slice_of(stack, FIRST_SLICE)))
            if perf_counter() - self.start > min(self.time_limit, 0.2):
                break

    def _carry_on(self) -> bool:
        elapsed = perf_counter() - self.start
        if self.checkpoint and elapsed >= self.next_save:
            self._prepare_to_stop()
            self.checkpoint(elapsed)
            self.next_save = perf_counter() - self.start + self.interval
        if self.bar is None and (self.progress or (self.progress is None and elapsed > 1)):
            self._open_bar()
        if self.bar is not None and elapsed >= self.next_draw:
            self.bar.update(self.ledger.settled() - self.bar.n)
            self.next_draw = elapsed + 0.25
        return elapsed < self.time_limit

    def _open_bar(self) -> None:
        layout = "{desc}: {percentage:6.2f}% settled |{bar}| {elapsed}"
        self.bar = progress_bar(1, "subsets", self.progress, delay=0, miniters=0, bar_format=layout)

    def _close_bar(self) -> None:
        if self.bar is None and self.progress:
            self._open_bar()
        if self.bar is not None:
            self.bar.update(self.ledger.settled() - self.bar.n)
            self.bar.close()

    def _prepare_to_stop(self) -> None:
        """Make sure that every size has a subset and a bound to show."""
        ledger = self.ledger
        if lacking := [size for size in ledger.sizes if size not in ledger.best]:
            ledger.enter(_first_guesses(ledger.problem, lacking))
        if not ledger.floors:
            ledger.floors = root_floors(ledger.problem, ledger.sizes)


def root_floors(problem: Problem, sizes: list[int]) -> dict[int, float]:
    """For each size, a loss that no subset goes below."""
    return _floors(problem, Node(problem.include, problem.free, sizes[0], sizes[-1]), sizes)


def _floors(problem: Problem, node: Node, sizes: list[int]) -> dict[int, float]:
    from toolkit.subsets.certificates import least_loss

    groups: dict[int, list[int]] = {}
    for size in sizes:
        groups.setdefault(id(problem.space(size)), []).append(size)
    floors: dict[int, float] = {}
    for group in groups.values():
        losses = least_loss(problem.space(group[0]), node.included, node.free, group)
        floors.update(zip(group, losses, strict=True))
    return floors


def _tighten(ledger: Ledger) -> None:
    """Raise each size's floor to the lowest of its open nodes', if there is time for them all."""
    deadline, lowest = perf_counter() + CERTIFYING, dict[int, float]()
    if len(ledger.problem.sample.kept) > 2 * NARROW:
        return
    for node in ledger.open_nodes():
        if perf_counter() > deadline:
            return
        for size, floor in _floors(
            ledger.problem, node, ledger.wanted(node.low, node.high)
        ).items():
            lowest[size] = min(lowest.get(size, math.inf), floor)
    ledger.floors = {size: max(old, lowest.get(size, old)) for size, old in ledger.floors.items()}


def _first_guesses(problem: Problem, sizes: list[int]) -> list[slices.Entry]:
    """Independent subsets, by taking each time the variable that the others explain least."""
    rows, order = problem.sample.variables.copy(), list[int]()
    while len(order) < sizes[-1]:
        left = np.einsum("ij,ij->i", rows, rows)
        forced = len(order) < len(problem.include)
        j = problem.include[len(order)] if forced else max(problem.free, key=left.__getitem__)
        if left[j] <= DEPENDENT:
            break
        rows -= np.outer(rows @ rows[j] / left[j], rows[j])
        order.append(j)
    subsets = [tuple(sorted(order[:size])) for size in sizes if size <= len(order)]
    entries = [(criteria.loss(problem.space(len(s)), s), s) for s in subsets]
    return [entry for entry in entries if entry[0] < math.inf]
