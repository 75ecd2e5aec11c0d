"""Cards as one more kind of worker: they get piles, while the cores get the other stacks."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.kernels.cuda.layout import WIDEST
from toolkit.kernels.exact.stack import HIGH
from toolkit.subsets.exact.cuda import piles, slices
from toolkit.subsets.exact.cuda.roots import FIRST_RUNG, TOO_WIDE
from toolkit.subsets.exact.cuda.slices import CardOutcome, CardSlice
from toolkit.subsets.exact.dispatch import Dispatcher, result_of
from toolkit.subsets.exact.jobs import Outcome
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node

SHORTEST, LONGEST = 0.25, 2.0  # seconds of a slice; in between, a quarter of the time so far
LAST_CALL = 0.2  # seconds that a card gets to hand back its pile when the search stops
HEAD_START = 1e10  # of `work`, so that swap comes first: a poor subset to beat stalls a card
NODE_WORK = 2e3  # what a card's node adds to `work`, which counts a core's nanoseconds
LARGE = 1e9  # the subsets of a node that a free card takes over from the cores
# After a take-over the next waits twice as long, unless a slice has since had so many nodes.
FIRST_PAUSE, LAST_PAUSE, WORTHWHILE = 0.05, 5.0, 100_000

_WAKE: Future[Any] = Future()  # stands among the cores' slices for one that a card has finished
_WAKE.set_result(None)


class Pile(NamedTuple):
    root: Node
    tasks: np.ndarray
    keys: list[int]  # for each task, the stack that stands for it in the state


class CardDispatcher(Dispatcher):
    """Each task is also a stack in the state, so bounds and checkpoints need know of no card."""

    def __init__(self, state: SearchState, workers: int | None, executor: Executor | None) -> None:
        super().__init__(state, workers, executor)
        self.card_executor = executor or ThreadPoolExecutor(1, "toolkit-cuda")
        self.waiting: list[Pile] = []
        self.out: dict[Future[CardOutcome], tuple[Pile, CardSlice]] = {}
        self.back: SimpleQueue[Future[CardOutcome]] = SimpleQueue()
        self.cards: set[tuple[str, int]] = set()  # those that have answered
        self.tried: set[Node] = set()  # roots
        self.cause: str | None = None  # why a card first declined
        self.took_part = self.stopping = False
        self.work, self.start = HEAD_START, self.now()
        self.pause, self.next_take_over = FIRST_PAUSE, 0.0

    def run(self, carry_on: Callable[[], bool]) -> None:
        keys = list(self.state.stacks)
        self._pile_up(self.state.open_nodes())
        for key in keys:
            self.state.remove(key)
        super().run(carry_on)
        if self.cause and not self.took_part:
            inputs.warn(
                f"The card took no part in this search, because {self.cause}. It ran on the "
                "processor, as it does without device='cuda'."
            )

    def _pile_up(self, open_nodes: list[Node]) -> None:
        """Enter these nodes in the state, each of their widths under a root of its own."""
        by_width: dict[tuple[int, int], list[Node]] = {}
        for node in open_nodes:
            for width in range(max(node.low, len(node.included)), node.high + 1):
                if node.terms or width in self.state.sizes:
                    alike = by_width.setdefault((width, node.terms), [])
                    alike.append(node._replace(low=width, high=width))
        for alike in by_width.values():
            root = piles.cover(alike)
            self.tried.add(root)
            if root.count(root.high) > 1 and len(root.free) <= WIDEST:
                self._hold(root, piles.tasks_of(root, alike, FIRST_RUNG))
                continue
            if root.count(root.high) > 1:
                self.cause = self.cause or TOO_WIDE
            for node in alike:
                self.state.add(nodes.stack_of(node))

    def _hold(self, root: Node, tasks: np.ndarray) -> None:
        keys = [self.state.add(stack) for stack in piles.stacks_of(root, tasks)]
        self.held.update(keys)
        self.waiting.append(Pile(root, tasks, keys))

    def _hand_out(self) -> None:
        # An executor does not tell how many cards it has, so there is a slice for one more.
        window = (self.workers or len(self.cards) + 1) if self.remote else 1
        if len(self.out) < window and not self.waiting:
            self._take_over()
        while self.waiting and len(self.out) + len(self.waiting) < window and self._halve():
            pass
        self.waiting.sort(key=lambda pile: (pile.root.terms, pile.root.high), reverse=True)
        while self.waiting and len(self.out) < window:
            pile = self.waiting.pop()
            job = self.state.slice_of(nodes.stack_of(pile.root), 0)
            seconds = min(max((self.now() - self.start) / 4, SHORTEST), LONGEST)
            work = CardSlice(job._replace(budget=np.array([1e9 * seconds])), pile.root, pile.tasks)
            future = self.card_executor.submit(slices.run, work)
            self.out[future] = pile, work
            future.add_done_callback(self._wake)
        super()._hand_out()

    def _halve(self) -> bool:
        """Make two piles of the largest, for two cards."""
        self.waiting.sort(key=lambda pile: len(pile.keys))
        root, tasks, keys = self.waiting[-1]
        if len(keys) > 1:
            self.waiting[-1:] = [Pile(root, tasks[i::2], keys[i::2]) for i in range(2)]
        return len(keys) > 1

    def _take_over(self) -> None:
        """Take a large node from the cores. They may have branched past what a card declined."""
        state, idle = self.state, self._idle()
        if not idle or self.now() < self.next_take_over:
            return
        key = max(idle, key=state.weight)
        for node in nodes.nodes_of(state.stacks[key]):
            root = piles.cover([node._replace(low=node.high)])
            if (
                node.count(node.high) >= LARGE
                and len(node.free) <= WIDEST
                and root not in self.tried
            ):
                rest = state.stacks[key].copy()
                rest[len(node.included), HIGH] = -1
                self._pile_up([node])
                state.record(key, Outcome(rest, [], [], 0, 0, 0.0))
                self.next_take_over = self.now() + self.pause
                self.pause = min(2 * self.pause, LAST_PAUSE)
                return

    def _wake(self, future: Future[CardOutcome]) -> None:
        self.back.put(future)
        self.returned.put(_WAKE)

    def _record(self, future: Future[Outcome]) -> None:
        if future is not _WAKE:
            super()._record(future)
        elif not self.stopping:
            self._record_pile(self.back.get())

    def _record_pile(self, future: Future[CardOutcome]) -> None:
        state, (pile, _), outcome = self.state, self.out.pop(future), result_of(future)
        state.enter(outcome.entries)
        state.nodes += outcome.nodes
        for stack in outcome.leftovers:
            state.add(stack)
        if outcome.declined:
            for stack in piles.stacks_of(pile.root, outcome.tasks):
                state.add(stack)
        elif len(outcome.tasks):
            self._hold(pile.root, outcome.tasks)
        for key in pile.keys:
            state.remove(key)
        self.held.difference_update(pile.keys)
        self.cards.add(outcome.card)
        self.cause = self.cause or outcome.declined
        self.took_part |= outcome.nodes > 0 or not outcome.declined
        self.work += NODE_WORK * outcome.nodes
        if outcome.nodes >= WORTHWHILE:
            self.pause, self.next_take_over = FIRST_PAUSE, 0.0

    def _call_off(self) -> None:
        """This process's card stops after its launch. A pile that is not back stays as it left."""
        self.stopping, deadline = True, self.now() + LAST_CALL * (not self.remote)
        for future, (_, work) in self.out.items():
            work.job.budget[0] = 0
            future.cancel()
        if not self.remote:
            self.card_executor.shutdown(wait=False)
        super()._call_off()
        with suppress(Empty):
            while self.out:
                future = self.back.get(timeout=max(deadline - self.now(), 0))
                if future.cancelled() or future.exception():
                    del self.out[future]
                else:
                    self._record_pile(future)
