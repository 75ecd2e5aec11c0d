"""The course of an exact search, whatever its goal: the start, the slices, and an early end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import perf_counter

import numpy as np

from toolkit.kernels import space as forms
from toolkit.subsets.exact import batched, slices
from toolkit.subsets.exact.bound import Opening
from toolkit.subsets.exact.cuda import support
from toolkit.subsets.exact.jobs import Entry, Slice
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.heuristics import plan, starts
from toolkit.subsets.losses import deviance
from toolkit.subsets.losses.forms import work as bounding_work
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.running import heuristic_search
from toolkit.subsets.running.cards import CardDispatcher
from toolkit.subsets.running.dispatch import Dispatcher
from toolkit.subsets.running.driver import LOADED, Driver, Workers
from toolkit.threads import few_threads

MAX_COLUMNS = 2_000
MAX_TALL_COLUMNS = 5_000  # for least squares with more rows, which the perspective bound can take
MAX_BYTES = 2 * 2**30  # of one worker
BRIEF = 0.15  # the seconds for which the calling thread may search, or work on bounds
NARROW = 160  # up to this many columns, neither a node nor a bound keeps Ctrl-C waiting
LONG_FIT = 3e8  # the work of a fit of all the columns that does keep it waiting
OVERRUN = 5  # batches that take so many times their largest estimate give way to the kernel

LONE_SLICES = 8  # a lone worker gains nothing by a thread, so its first slice is so much longer
MODEL_SLICES = 10  # as is that of a penalised search, which then needs no descent
FIRST_LOOK = 5e7  # the work after which a search asks whether another bound would pay
MANY = 1e9  # a search of so many subsets asks at once

SWAP_AFTER = 5e8  # all of swap runs once the search has done this much work,
SWAP_RATIO = 10  # and this many times that of swap;
TIME_SHARE = 0.25  # or once it has had this share of its time, in which it proves the small sizes
MOST_SEEDS = 32  # for each size: swap does not search any harder for a larger `top`


class TooLarge(ValueError):
    """A search was refused, before it began, for the memory that it would need."""


@dataclass
class ExactSearch:
    """One call's work on a state, which it leaves fit for a result whatever ends it.

    `between` is called between slices, and `saving` says how long the last checkpoint will take.
    """

    driver: Driver
    state: SearchState
    seed: int = 0
    on_card: bool = False
    between: Callable[[], None] = lambda: None
    saving: Callable[[], float] = lambda: 0.0
    _next_bounds: float = 0.0  # when the bar may next work on them
    _next_look: float = 0.0  # the work at which another bound is next considered
    _swap_by: float | None = None  # by the clock; None until the first slice is handed out
    _brief_swap_at: float = math.inf  # the work at which swap's first descents are due
    _resumed: bool = False
    _swapped: bool = False
    _opening: Opening = field(default_factory=Opening)
    _descended: dict[tuple[int, ...], bool] = field(default_factory=dict)  # ends: thorough or not

    def __post_init__(self) -> None:
        self.goal = self.state.goal
        self.problem = self.state.problem
        self.clock = self.driver.clock
        self.tuning = self.state.tuning
        self.space = self.problem.space(max(self.goal.sizes[-1], 1))

    def run(self, resumed: bool = False) -> None:
        self._resumed = resumed
        state = self.state
        with self.driver.running("subsets", self._status):
            if state.stacks and not self._score_in_batches():
                self._choose_opening()
                if not self._opening.stands_alone:
                    if state.bound is None:
                        self._check_memory()
                    self.driver.load(*self._kernel)
                # An earlier call may have had no time for the floors that it left at 0.
                state.floors = {size: floor for size, floor in state.floors.items() if floor}
                try:
                    self._search()
                except KeyboardInterrupt:
                    self.clock.interrupt()
                finally:
                    if state.stacks:
                        self.clock.finish(partial(self.refresh, BRIEF))
            self._next_bounds = math.inf

    def refresh(self, tightening: float = 0.0) -> None:
        """Give every size a subset and a floor, and then so many seconds to the open nodes."""
        start = perf_counter()
        self.goal.fill(lambda: perf_counter() > start + BRIEF / 2)
        self.state.bound_root(start + BRIEF / 2, max(self.clock.deadline, start + BRIEF))
        self.state.tighten(start + tightening)

    @cached_property
    def _kernel(self) -> tuple[tuple[object, ...], Callable[[], None]]:
        """Its key, and a call that loads it."""
        space = self.space
        rules = self.goal.rules(max(self.goal.sizes[-1], 1))
        penalty = self.goal.penalty

        def load() -> None:
            stack = nodes.stack_of(Node((), (0,), 1, 1))
            slices.run(Slice(space, stack, {1: None}, 1, True, np.zeros(1), rules, penalty))
            if space.data is not None:
                deviance.compile_kernels(space)

        family = "deviance" if space.data else "model" if penalty else slices.is_quadratic(space)
        return (family, rules is None), load

    def _score_in_batches(self) -> bool:
        """Settle a small search without its kernel. Returns whether that was done."""
        goal = self.goal
        elsewhere = self.driver.executor is not None or self.on_card
        if elsewhere or not goal.bounded:
            return False
        if not self.driver.does_without(*self._kernel, partial(batched.work, goal)):
            return False
        deadline = perf_counter() + OVERRUN * self.tuning.batched_work * 1e-9
        for subsets in batched.allowed_subsets(goal):
            if perf_counter() > deadline:
                return False
            goal.enter(batched.best_of(goal, subsets))
            self.state.nodes += len(subsets)
        self.state.stacks.clear()
        return True

    def _choose_opening(self) -> None:
        """Take a bound from the start, if one asks for that."""
        state = self.state
        if self.goal.penalty is not None:
            return
        for name in self._bounds:
            bound = slices.BOUNDS[name]
            if self.space.form not in bound.opening_forms:
                continue
            job = state.slice_of(max(state.stacks, key=state.weight), 0)
            if bound.suits(job) and (opening := bound.opening(job)) is not None:
                self._load_bound(name, job)
                self._opening = opening
                return

    @property
    def _bounds(self) -> tuple[str, ...]:
        """The names of those that it may take."""
        return (self.tuning.forced_bound,) if self.tuning.forced_bound else self.tuning.bounds

    def _load_bound(self, name: str, job: Slice) -> None:
        variant = job.rules is None, self.problem.constraints.grouped, len(job.space.targets) == 1
        key = name, job.space.data is None, *variant
        self.driver.load(key, partial(slices.BOUNDS[name].compile_kernel, job))
        self.state.bound = name

    def _check_memory(self) -> None:
        problem = self.problem
        size = self.goal.sizes[-1]
        depth = size - len(problem.include) + 1
        needed = slices.memory(self.space, max(len(problem.free), size), depth)
        if needed > MAX_BYTES and self.goal.penalty is None:
            raise TooLarge(
                f"An exact search for {size} of {len(problem.sample.kept):,} columns needs "
                f"{needed / 2**30:.1f} GiB a worker, and the limit is {MAX_BYTES // 2**30}. Use "
                "method='swap', or ask for less."
            )

    def _search(self) -> None:
        state = self.state
        goal = self.goal
        driver = self.driver
        if goal.penalty is not None:
            goal.fill(lambda: not driver.carry_on())
        elif goal.bounded and not self._opening.starts_itself:
            lacking = [size for size in goal.sizes if size not in goal.best]
            goal.enter(starts.by_elimination(self.problem, lacking, goal.top))
        slow = max(self.space.variables.shape) > NARROW or bounding_work(self.space) > LONG_FIT
        if not (slow or driver.executor or self.on_card or self.tuning.forced_bound):
            self._first_slices()
        if not state.stacks:
            return
        if (slow or self._descends) and not self._opening.starts_itself:
            # The tree finds good models late, and these would take too long after a stop.
            start = perf_counter()
            patience = max(BRIEF, self.clock.left / 2) if self._descends else BRIEF
            goal.fill(lambda: perf_counter() > start + patience or self.clock.interrupted)
            self._descend(lambda: not driver.carry_on(), thorough=False)
            self.refresh()
        if self.on_card and driver.executor is None and self.clock.left > 0:
            with self.clock.paused():
                support.load()
        count = driver.threads if driver.executor is None else driver.remote_workers
        dispatcher = (CardDispatcher if self.on_card else Dispatcher)(state)
        with few_threads(len(self.problem.free)):
            between = partial(self._between_slices, dispatcher)
            driver.run(dispatcher, Workers(count, driver.executor), between)
            if state.stacks:
                self._improve_at_the_stop()
        if isinstance(dispatcher, CardDispatcher):
            dispatcher.warn_if_unused()

    def _first_slices(self) -> None:
        """Work in this thread for as long as stacks close at once, or have no subset to show."""
        state = self.state
        deadline = perf_counter() + BRIEF
        work = self.tuning.first_slice
        if self.goal.penalty is not None:
            work *= MODEL_SLICES
        elif self.driver.threads == 1 and (state.bound or self._has_few_subsets()):
            work *= LONE_SLICES
        stuck = False
        for key in list(state.stacks):
            state.work_on(key, work)
            stuck |= key in state.stacks
            self._reserve_time()
            late = perf_counter() > min(deadline, self.clock.deadline)
            if late or (stuck and len(self.goal.best) == len(self.goal.sizes)):
                break

    def _between_slices(self, dispatcher: Dispatcher) -> None:
        self._reserve_time()
        if self.clock.left > 0:
            self._improve_if_due(dispatcher.work)
        if self.clock.left > 0 and self.state.bound is None and dispatcher.work >= self._next_look:
            self._consider_bounds(dispatcher.work)
        if self.clock.left > self.saving():
            self.between()
            self._reserve_time()

    def _reserve_time(self) -> None:
        self.clock.reserve = max(self.tuning.reporting * self.state.kept(), self.saving())

    def _has_few_subsets(self) -> bool:
        return sum(map(self.state.weight, self.state.stacks)) < MANY

    def _consider_bounds(self, work: float) -> None:
        """Only a search that has need of another bound waits for its kernel.

        A search of many subsets is asked at once, and each is asked whenever its work has doubled.
        """
        state = self.state
        forced = self.tuning.forced_bound
        self._next_look = max(2 * work, FIRST_LOOK)
        if work == 0 and not forced and self._has_few_subsets():
            return
        largest = sorted(state.stacks, key=state.weight, reverse=True)[:4]
        jobs = [job for key in largest if not (job := state.slice_of(key, 0)).overlapping]
        for name in self._bounds:
            bound = slices.BOUNDS[name]
            if any(bound.suits(j) and (forced or bound.would_pay(j)) for j in jobs):
                self._load_bound(name, jobs[0])
                return

    # A good subset prunes more, and a stopped search should be no worse than a heuristic. But that
    # has a cost, and swap has a kernel to compile, so a short search does without.

    @cached_property
    def _descends(self) -> bool:
        """Whether it is a regression whose best so far are moved downhill in NumPy."""
        space = self.space
        wide = self.problem.criterion == "r2" and len(space.variables) > NARROW
        kind = self.goal.penalty or space.ridge or space.form == forms.DEVIANCE or wide
        return bool(kind and self.tuning.seeded and self.goal.bounded)

    @cached_property
    def _swap_seconds(self) -> float:
        return plan.swap_work(self.problem, self.state.open_sizes(), self.tuning) * 1e-9

    def _improve_if_due(self, work: float) -> None:
        swaps = self.goal.penalty is None and self.tuning.seeded
        if self._swap_by is None:
            share = TIME_SHARE * self.clock.left
            self._swap_by = self.clock.elapsed + share
            huge = not self._descends and self.state.open_subsets() >= self.tuning.swap_first_above
            if swaps and huge and self._swap_seconds * heuristic_search.BRIEF_SHARE < share:
                self._brief_swap_at = self._opening.swap_after
        if work >= self._brief_swap_at and not self._swapped:
            self._brief_swap_at = math.inf
            self._swap(brief=True)
        late = self.clock.elapsed >= self._swap_by
        if late:
            self._fill(lambda: not self.driver.carry_on())
            self._descend(lambda: not self.driver.carry_on(), thorough=True)
        if swaps and not self._swapped:
            long = work >= SWAP_AFTER and work >= SWAP_RATIO * self._swap_seconds * 1e9
            if late or (long and work >= self._opening.swap_after):
                self._swap(brief=False)

    def _improve_at_the_stop(self) -> None:
        swaps = self.goal.penalty is None and self.tuning.seeded
        if swaps and not (self._swapped or self._resumed) and self._grace():
            self._swap(brief=False)
        end = perf_counter() + self.tuning.grace
        self._fill(lambda: perf_counter() > end)
        self._descend(lambda: perf_counter() > end, thorough=True)

    def _fill(self, time_is_up: starts.Timer) -> None:
        """Give a subset to the sizes that a kernel which starts itself has not reached.

        Forward selection gets a brief spell even if the time is up.
        """
        if self._opening.starts_itself:
            earliest = perf_counter() + BRIEF
            self.goal.fill(lambda: time_is_up() and perf_counter() > earliest)

    def _descend(self, time_is_up: starts.Timer, thorough: bool) -> None:
        """Move each leader downhill, unless that was done; at first the smallest model too."""
        goal = self.goal
        if not self._descends:
            return
        contests = goal.best if goal.penalty else goal.best.keys() & self.state.open_sizes()
        entries = [goal.best[contest][0] for contest in sorted(contests)]
        if goal.penalty and not self._descended:
            entries[:0] = starts.smallest(self.problem, goal.term_counts(), goal.wants, time_is_up)
        for entry in entries:
            if self._descended.get(entry[1], -1) < thorough and not time_is_up():
                end = self._descent.end_of(entry, time_is_up, thorough)
                goal.enter([end])
                if not time_is_up():
                    self._descended |= dict.fromkeys([entry[1], end[1]], thorough)

    @cached_property
    def _descent(self) -> starts.Descent:
        return starts.Descent(self.goal, resizes=self.goal.penalty is not None)

    def _grace(self) -> float:
        """Swap runs past the limit only if that is likely to see it through."""
        grace = self.tuning.grace
        return grace if self._swap_seconds < 2 * grace * self.driver.threads else 0.0

    def _swap(self, brief: bool) -> None:
        """A resumed search has probably run swap before, and gives it half of the time at most."""
        clock = self.clock
        sizes = self.state.open_sizes()
        self._swapped = not brief
        key, load = heuristic_search.kernel_of(self.problem, sizes[-1])
        if key not in LOADED and clock.interrupted:  # Ctrl-C does not wait for a compiler
            return
        self.driver.load(key, load)
        earliest = perf_counter() + self._grace()
        halfway = perf_counter() + clock.left / 2

        def deadline() -> float:
            return min(clock.deadline, halfway) if self._resumed else max(clock.deadline, earliest)

        top = min(self.goal.top, MOST_SEEDS)
        found = heuristic_search.swap(
            self.driver, self.problem, sizes, top, self.seed, deadline, brief
        )
        self.goal.enter(map(self._rescored, found) if clock.left > 0 else found)

    def _rescored(self, entry: Entry) -> Entry:
        """With the search's own rounding, so that no value depends on who found its subset."""
        members = entry[1]
        width = len(members)
        constraints = self.problem.constraints
        terms = constraints.size(members) if constraints.grouped else 0
        job = self.state.job_on(nodes.stack_of(Node(members, (), width, width, terms)), 0)
        job = job._replace(cutoffs={width: None}, top=1, budget=np.full(1, np.inf))
        return next(iter(slices.run(job).entries), entry)

    def _status(self) -> tuple[float, str]:
        state = self.state
        if state.stacks and (start := perf_counter()) >= self._next_bounds:
            self.refresh(min(BRIEF, self.clock.left))
            # Workers wait meanwhile, so this gets a fiftieth of the time at most.
            self._next_bounds = start + max(50 * (perf_counter() - start), 1)
        settled = state.settled()
        return settled, f"{settled:.2%} settled, gap {self.goal.gap(state.open_floors()):.3g}"
