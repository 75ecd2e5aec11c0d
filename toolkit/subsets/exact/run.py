"""The course of an exact search: its start, what it does between slices, and an early end."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from toolkit.kernels.space import Space
from toolkit.subsets.bar import SearchBar
from toolkit.subsets.clock import Clock
from toolkit.subsets.exact import near_full, slices, unfinished
from toolkit.subsets.exact.cuda import support
from toolkit.subsets.exact.cuda.dispatch import CardDispatcher
from toolkit.subsets.exact.dispatch import Dispatcher
from toolkit.subsets.exact.seeding import Seeding
from toolkit.subsets.exact.spectral import slices as spectral
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.losses import deviance
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node
from toolkit.threads import few_threads

MAX_COLUMNS = 2_000
MAX_BYTES = 2 * 2**30  # of one worker
FIRST_SLICE = 3e6  # in rough nanoseconds: a search this small starts no thread
FIRST_LOOK, MANY = 5e7, 1e9  # the work, or the subsets, that may call for the spectral bound
NARROW = 160  # up to this many columns, neither a node nor a bound keeps Ctrl-C waiting
BRIEF = 0.15  # the seconds for which the calling thread may search, or work on bounds
REPORTING = 5e-6  # the seconds that each kept subset takes to put in the result

_compiled: set[tuple[bool, ...]] = set()


def check_memory(state: SearchState) -> None:
    problem, sizes, p = state.problem, state.sizes, len(state.problem.sample.kept)
    depth = sizes[-1] - len(problem.include) + 1
    needed = slices.memory(problem.space(sizes[-1]), max(len(problem.free), sizes[-1]), depth)
    if needed > MAX_BYTES:
        raise ValueError(
            f"An exact search for {sizes[-1]} of {p:,} columns needs {needed / 2**30:.1f} GiB a "
            f"worker, and the limit is {MAX_BYTES // 2**30}. Use method='swap', or ask for less."
        )


@dataclass
class Run:
    """One call's work on a state. Do it while the clock is listening for Ctrl-C."""

    state: SearchState
    clock: Clock
    progress: bool | None
    seeding: Seeding | None = None
    save_if_due: Callable[[], None] = lambda: None
    saving_seconds: Callable[[], float] = lambda: 0.0  # what the last checkpoint will take
    on_card: bool = False

    def __post_init__(self) -> None:
        self._bar = SearchBar("subsets", self.clock, self.progress, self._status)
        self._next_bounds = self._next_look = 0.0

    def work(self, workers: int | None, executor: Executor | None) -> None:
        """Search until nothing is open or time is up, and leave the state fit for a result.

        It does the latter before an executor's error passes through, too.
        """
        self._prepare_to_start()
        try:
            self._search(workers, executor)
        except KeyboardInterrupt:
            self.clock.interrupt()
        finally:
            if self.state.stacks:
                self.clock.finish(self._prepare_to_stop)
            self._next_bounds = math.inf
            self._bar.close()

    def _prepare_to_start(self) -> None:
        state = self.state
        self._compile(state.problem.space(state.sizes[-1]))
        # An earlier call may have had no time for these.
        state.floors = {size: floor for size, floor in state.floors.items() if floor}

    def _search(self, workers: int | None, executor: Executor | None) -> None:
        state = self.state
        near_full.seed(state)
        if max(state.problem.space(state.sizes[-1]).variables.shape) > NARROW:
            # This would take too long once the search has been told to stop.
            unfinished.prepare(state, perf_counter() + BRIEF, self._limit_of_bounds())
        elif executor is None and not self.on_card:
            self._first_slices(alone=workers == 1)
        if state.stacks:
            if self.on_card and executor is None and self.clock.left > 0:
                with self.clock.paused():
                    support.load()
            dispatcher = (CardDispatcher if self.on_card else Dispatcher)(state, workers, executor)
            with few_threads(len(state.problem.free)):
                dispatcher.run(lambda: self._between_slices(dispatcher.work))
        if state.stacks and self.seeding:
            self.seeding.at_stop()

    def _prepare_to_stop(self) -> None:
        deadline = perf_counter() + BRIEF
        unfinished.prepare(self.state, deadline - BRIEF / 2, self._limit_of_bounds())
        unfinished.tighten(self.state, deadline)

    def _limit_of_bounds(self) -> float:
        return max(self.clock.deadline, perf_counter() + BRIEF)

    def _compile(self, space: Space) -> None:
        """Load or compile the kernel with the clock stopped, by a slice with no budget."""
        rules = self.state.symmetry.rules(self.state.sizes[-1])
        kernel = (slices.is_quadratic(space), space.data is None, rules is None)
        if kernel not in _compiled:
            stack = nodes.stack_of(Node((), (0,), 1, 1))
            with self.clock.paused():
                slices.run(slices.Slice(space, stack, {1: None}, 1, True, np.zeros(1), rules))
                if space.data is not None:
                    deviance.compile_kernels(space)
            _compiled.add(kernel)

    def _consider_spectral(self, work: float) -> None:
        """Only a search that has need of that kernel waits for it, with the clock stopped.

        A search of many subsets is asked at once, and each is asked whenever its work has doubled.
        """
        state = self.state
        if state.spectral or self.clock.left <= 0 or work < self._next_look:
            return
        self._next_look = max(2 * work, FIRST_LOOK)
        if work == 0 and self._has_few_subsets():
            return
        largest = sorted(state.stacks, key=state.weight, reverse=True)[:4]
        stacks = filter(state.suits_spectral, map(state.stacks.__getitem__, largest))
        if any(spectral.would_pay(state.slice_of(stack, 0)) for stack in stacks):
            with self.clock.paused():
                spectral.compile_kernel(state.symmetry.rules(state.sizes[-1]))
            state.spectral = True

    def _has_few_subsets(self) -> bool:
        return sum(map(self.state.weight, self.state.stacks)) < MANY

    def _first_slices(self, alone: bool) -> None:
        """Work in this thread for as long as stacks close at once, or have no subset to show."""
        state, stuck = self.state, False
        deadline = perf_counter() + BRIEF
        # A lone worker gains nothing by a thread, so it stays longer, unless the tree is large.
        work = FIRST_SLICE * (8 if alone and self._has_few_subsets() else 1)
        for key, stack in list(state.stacks.items()):
            state.record(key, slices.run(state.slice_of(stack, work)))
            stuck |= key in state.stacks
            self._reserve_time()
            late = perf_counter() > min(deadline, self.clock.deadline)
            if late or (stuck and len(state.best) == len(state.sizes)):
                break

    def _between_slices(self, work: float) -> bool:
        self._reserve_time()
        if self.seeding:
            self.seeding.if_due(work, self._bar.update)
        self._consider_spectral(work)
        return self._carry_on()

    def _carry_on(self) -> bool:
        """Whether there is time to search on."""
        if self.clock.left > self.saving_seconds():
            self.save_if_due()
            self._reserve_time()
        self._bar.update()
        return self.clock.left > 0

    def _reserve_time(self) -> None:
        self.clock.reserve = max(REPORTING * self.state.kept(), self.saving_seconds())

    def _status(self) -> tuple[float, str]:
        if self.state.stacks and (start := perf_counter()) >= self._next_bounds:
            self._refresh_bounds()
            # Workers wait meanwhile, so this gets a fiftieth of the time at most.
            self._next_bounds = start + max(50 * (perf_counter() - start), 1)
        settled = self.state.settled()
        return settled, f"{settled:.2%} settled, gap {self._gap():.3g}"

    def _refresh_bounds(self) -> None:
        unfinished.prepare(self.state, perf_counter() + BRIEF / 2, self._limit_of_bounds())
        unfinished.tighten(self.state, min(perf_counter() + BRIEF, self.clock.deadline))

    def _gap(self) -> float:
        return unfinished.gap(self.state)
