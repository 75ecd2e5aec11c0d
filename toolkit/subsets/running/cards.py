"""Cards as one more kind of worker: they get piles, while the cores get the other stacks."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.kernels.cuda.layout import WIDEST
from toolkit.kernels.exact.stack import HIGH
from toolkit.subsets.exact.cuda import piles, slices
from toolkit.subsets.exact.cuda.roots import FIRST_RUNG, TOO_WIDE
from toolkit.subsets.exact.cuda.slices import CardOutcome, CardSlice
from toolkit.subsets.exact.jobs import Outcome
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.running.dispatch import Dispatcher
from toolkit.subsets.running.driver import Workers

HEAD_START = 1e10  # of `work`, so that swap comes first: a poor subset to beat stalls a card
NODE_WORK = 2e3  # what a card's node adds to `work`, which counts a core's nanoseconds
LONGEST_PAUSE = 5.0  # seconds between two take-overs
WORTHWHILE = 100_000  # after a slice of so many nodes, the next take-over need not wait


class Pile(NamedTuple):
    root: Node
    tasks: np.ndarray
    keys: list[int]  # for each task, the stack that stands for it in the state


class CardDispatcher(Dispatcher):
    """Each task is also a stack in the state, so bounds and checkpoints need know of no card."""

    def __init__(self, state: SearchState) -> None:
        super().__init__(state)
        self.waiting: list[Pile] = []
        self.on_cards: dict[int, CardSlice] = {}  # by the first key of the pile
        self.cards: set[tuple[str, int]] = set()  # those that have answered
        self.tried: set[Node] = set()  # roots
        self.cause: str | None = None  # why a card first declined
        self.took_part = False
        self.remote = False
        self.work = HEAD_START
        self.start = self.now()
        self.pause = state.tuning.card_pause
        self.next_take_over = 0.0
        if state.problem.constraints.dependencies:
            self.cause = "its terms overlap"
            self.next_take_over = math.inf
            return
        keys = list(state.stacks)
        self._pile_up(state.open_nodes())
        for key in keys:
            state.remove(key)

    def hand_out(self, workers: Workers) -> None:
        # An executor does not tell how many cards it has, so there is a slice for one more.
        self.remote = workers.remote
        room = ((workers.count or len(self.cards) + 1) if self.remote else 1) - len(self.on_cards)
        if room > 0 and not self.waiting:
            self._take_over()
        while 0 < len(self.waiting) < room and self._halve():
            pass
        self.waiting.sort(key=lambda pile: (pile.root.terms, pile.root.high), reverse=True)
        shortest, longest = self.state.tuning.card_slices
        for _ in range(min(room, len(self.waiting))):
            pile = self.waiting.pop()
            job = self.state.job_on(nodes.stack_of(pile.root), 0)
            seconds = min(max((self.now() - self.start) / 4, shortest), longest)
            work = CardSlice(job._replace(budget=np.array([1e9 * seconds])), pile.root, pile.tasks)
            self.on_cards[pile.keys[0]] = work
            workers.submit(slices.run, work, partial(self._take_pile, pile), "cuda")
        super().hand_out(workers)

    def call_off(self) -> float:
        """This process's card stops after its launch. A pile that is not back stays as it left."""
        for work in self.on_cards.values():
            work.job.budget[0] = 0
        return max(super().call_off(), 0 if self.remote else self.state.tuning.card_last_call)

    def warn_if_unused(self) -> None:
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
                if node.terms or width in self.state.goal.sizes:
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

    def _halve(self) -> bool:
        """Make two piles of the largest, for two cards."""
        self.waiting.sort(key=lambda pile: len(pile.keys))
        root, tasks, keys = self.waiting[-1]
        if len(keys) > 1:
            self.waiting[-1:] = [Pile(root, tasks[i::2], keys[i::2]) for i in range(2)]
        return len(keys) > 1

    def _take_over(self) -> None:
        """Take a large node from the cores. They may have branched past what a card declined."""
        state = self.state
        idle = self.idle()
        if not idle or self.now() < self.next_take_over:
            return
        key = max(idle, key=state.weight)
        for node in nodes.nodes_of(state.stacks[key]):
            root = piles.cover([node._replace(low=node.high)])
            if (
                node.count(node.high) >= state.tuning.card_takes_over
                and len(node.free) <= WIDEST
                and root not in self.tried
            ):
                rest = state.stacks[key].copy()
                rest[len(node.included), HIGH] = -1
                self._pile_up([node])
                state.record(key, Outcome(rest, [], [], 0, 0, 0.0))
                self.next_take_over = self.now() + self.pause
                self.pause = min(2 * self.pause, LONGEST_PAUSE)
                return

    def _take_pile(self, pile: Pile, outcome: CardOutcome) -> None:
        state = self.state
        del self.on_cards[pile.keys[0]]
        state.goal.enter(outcome.entries)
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
            self.pause = state.tuning.card_pause
            self.next_take_over = 0.0
