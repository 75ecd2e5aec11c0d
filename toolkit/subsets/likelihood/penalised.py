"""The model with the least BIC, AIC or other penalised likelihood, over all sizes in one search."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from toolkit.kernels.exact.likelihood.penalty import Penalty
from toolkit.subsets.clock import Clock
from toolkit.subsets.exact import run, slices
from toolkit.subsets.exact.dispatch import Dispatcher
from toolkit.subsets.likelihood import stepwise
from toolkit.subsets.likelihood.state import PenalisedState
from toolkit.subsets.losses import deviance
from toolkit.subsets.losses.forms import least_loss
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.recovery import offering_the_best_so_far

EXACT_FIT = 1e-18
"""Smaller losses are rounding and count as this one, so that the narrowest exact fit wins."""

FIRST_SLICE = 3e7  # in rough nanoseconds: a search this small needs no thread and no stepwise start

_compiled: set[tuple[str, bool]] = set()


@dataclass(frozen=True)
class Choice:
    """The best model that a penalised search found.

    Attributes:
        loss: its residual sum of squares or its deviance, as a share of the empty model's.
        loss_floor: the best model, whether or not it is this one, has no smaller loss.
        gap: no allowed model's BIC (or AIC, or other score) is lower by more. It is 0 if proven.
        stopped: "time limit" if that left the choice unproven, or "interrupt" after any Ctrl-C.
    """

    members: tuple[int, ...]
    loss: float
    loss_floor: float
    gap: float
    proven: bool
    nodes: int
    seconds: float
    stopped: str | None


def least_penalised(
    problem: Problem,
    penalty: float,
    sizes: Sequence[int] | None = None,
    clock: Clock | None = None,
    workers: int | None = 1,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Choice:
    """Minimise -2 log-likelihood + `penalty` for each coefficient, by "r2" or by "deviance".

    `sizes` count terms, and may hold 0; None is every size. `workers` is None to use all of
    an executor's.
    """
    clock = clock or Clock()
    state, unit = _state_of(problem, penalty, sizes)
    with clock.paused():
        _compile(state)
    state.enter(_first_models(problem, sizes))
    for root in state.roots():
        state.add(nodes.stack_of(root))
    search = _PenalisedRun(state, clock, progress, unit=unit)
    with clock.listening():
        with offering_the_best_so_far(lambda: state.leader and search.choice()):
            search.work(workers, executor)
        if state.leader is None and clock.interrupted:  # there is nothing to keep
            raise KeyboardInterrupt
        if state.leader is None:
            raise ValueError(
                "No allowed model was found whose columns are independent. Loosen the constraints"
                + (", or give the search more time." if state.open_nodes() else ".")
            )
        return search.choice()


@dataclass
class _PenalisedRun(run.Run):
    state: PenalisedState
    unit: float = 1.0  # what 1 of the penalised loss is in units of -2 log-likelihood
    _floors: list[tuple[float, int]] = field(default_factory=list)  # as `_open_floors` last gave

    def choice(self) -> Choice:
        state, clock = self.state, self.clock
        assert state.leader is not None
        (loss, members), proven = state.leader, not state.open_nodes()
        own = state.penalised(loss, len(members))
        floors = [f for f, width in self._floors if not proven and state.penalised(f, width) <= own]
        loss = criteria.loss(state.problem.space(1), members) if loss <= EXACT_FIT else loss
        floor, stopped = min([loss, *floors]), clock.cause(proven)
        return Choice(
            members, loss, floor, self._gap(), proven, state.nodes, clock.elapsed, stopped
        )

    def _prepare_to_start(self) -> None:
        """Its kernels are compiled already."""

    def _search(self, workers: int | None, executor: Executor | None) -> None:
        state, clock, smallest = self.state, self.clock, self.state.leader
        if executor is None and max(state.problem.space(1).variables.shape) <= run.NARROW:
            for key, stack in list(state.stacks.items()):
                state.record(key, slices.run(state.slice_of(stack, FIRST_SLICE)))
                if clock.left < 0 or clock.elapsed > run.BRIEF:
                    break
        if state.open_nodes():  # this could take too long once the search is told to stop
            state.floors = _floors_of(state, state.whole(), quick=False)
            # The tree finds good models late, so it is worth a stepwise start.
            for entry in dict.fromkeys(filter(None, [smallest, state.leader])):
                stepwise.improve(state, entry, lambda: clock.left > clock.elapsed)
            Dispatcher(state, workers, executor).run(self._carry_on)

    def _prepare_to_stop(self) -> None:
        self._refresh_bounds()

    def _refresh_bounds(self) -> None:
        self._floors = _open_floors(self.state)

    def _gap(self) -> float:
        state = self.state
        if state.leader is None or not state.open_nodes():
            return 0.0 if state.leader else math.inf
        own = state.penalised(state.leader[0], len(state.leader[1]))
        return float(self.unit * (own - min([own, *(state.penalised(*f) for f in self._floors)])))


def _state_of(
    problem: Problem, penalty: float, sizes: Sequence[int] | None
) -> tuple[PenalisedState, float]:
    """An empty state, and what 1 of its penalised loss is in units of -2 log-likelihood."""
    sample, constraints, space = problem.sample, problem.constraints, problem.space(1)
    widths = list(range(len(problem.include), problem.rank + 1))
    if sizes is not None:
        widths = [w for w in widths if any(w in problem.widths(size) for size in sizes)]
    if space.data is not None:
        unit = space.data.null_deviance
        charges = Penalty(0.0, penalty / unit, EXACT_FIT)
    else:
        assert sample.rows is not None
        _check_least_squares(problem, sizes, widths)
        unit = float(sample.rows)
        charges = Penalty(penalty / unit, 0.0, EXACT_FIT)
    terms = sorted(sizes) if sizes is not None and constraints.grouped else None
    return PenalisedState(problem, widths, 1, True, penalty=charges, terms=terms), unit


def _check_least_squares(problem: Problem, sizes: Sequence[int] | None, widths: list[int]) -> None:
    sample, constraints = problem.sample, problem.constraints
    if len(problem.effect) != 1:
        raise ValueError("A model has one numeric target, but target has several. Choose one.")
    freedom = len(sample.weights) - sample.intercept
    if not widths or widths[-1] < freedom:
        return
    if constraints.active and sizes is None:
        widest = constraints.example(
            range(len(constraints.terms) + 1), prices=_minus_widths(problem)
        )
        if len(widest or ()) < freedom:
            return
    raise ValueError(
        f"With {len(sample.weights):,} rows, {freedom:,} columns fit any target exactly, and such "
        "a model has a BIC or AIC of minus infinity. Keep the models much smaller than that, with "
        f"sizes=range({max(min(freedom // 4, 5), 1) + 1}) for one, or leave out columns."
    )


def _minus_widths(problem: Problem) -> np.ndarray:
    return -problem.constraints.rules().widths.astype(float)


def _first_models(problem: Problem, sizes: Sequence[int] | None) -> list[slices.Entry]:
    """The smallest allowed model, so that there is one to show at any moment."""
    constraints = problem.constraints
    smallest = constraints.size(problem.include)
    if constraints.allows(problem.include) and (sizes is None or smallest in sizes):
        return [(criteria.loss(problem.space(1), problem.include), problem.include)]
    sizes = [constraints.extreme_size(largest=False)] if sizes is None else sorted(sizes)
    for size in sizes:
        if (members := constraints.example(size)) is not None:
            return [(criteria.loss(problem.space(1), members), members)]
    raise ValueError(constraints.conflict(sizes))


def _compile(state: PenalisedState) -> None:
    """Load or compile the kernels, by a slice with no budget."""
    problem = state.problem
    if (kind := (problem.criterion, problem.constraints.active)) not in _compiled:
        space, stack = problem.space(1), nodes.stack_of(Node((), (0,), 1, 1))
        rules = problem.constraints.rules() if problem.constraints.active else None
        slices.run(
            slices.Slice(space, stack, {1: None}, 1, True, np.zeros(1), rules, state.penalty)
        )
        if space.data is not None:
            deviance.compile_kernels(space)
        _compiled.add(kind)


def _floors_of(state: PenalisedState, node: Node, quick: bool) -> dict[int, float]:
    """For each width at which the node is contested, a loss that none of its models go below."""
    widths, space = state.contested(node), state.problem.space(1)
    floors = least_loss(space, node.included, node.free, widths, quick)
    return dict(zip(widths, floors, strict=True))


def _open_floors(state: PenalisedState) -> list[tuple[float, int]]:
    """Pairs of a loss and a width. Each model that is still open has no smaller loss than one.

    The shallowest nodes have the lowest bounds and go first. The nodes for which there is no time
    keep the bound of the root.
    """
    deadline, floors = perf_counter() + run.BRIEF, list[tuple[float, int]]()
    for node in sorted(state.open_nodes(), key=lambda node: len(node.included)):
        own = dict.fromkeys(state.contested(node), 0.0)
        if perf_counter() < deadline:
            own = _floors_of(state, node, quick=True)
        floors += [(max(floor, state.floors.get(w, 0.0)), w) for w, floor in own.items()]
    return floors
