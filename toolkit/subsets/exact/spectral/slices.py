"""A slice of an exact search in which each open node gets the bound that suits it.

The spectral kernel only discards. What it cannot rule out, its *survivors*, goes to leaps and
bounds, which alone scores subsets.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from toolkit.kernels.exact.incumbents import grade, limit
from toolkit.kernels.exact.lockstep.backlog import Backlog, restore
from toolkit.kernels.exact.spectral import tree
from toolkit.kernels.exact.stack import HIGH, LOW
from toolkit.kernels.space import RM, Space, sign_of
from toolkit.subsets.exact.bound import Bound
from toolkit.subsets.exact.jobs import Entry, Outcome, Slice
from toolkit.subsets.exact.spectral import layout, policy
from toolkit.subsets.exact.spectral.resolvent import Resolvent, resolvent_of
from toolkit.subsets.exact.spectral.spectrum import Spectrum, spectrum_of
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.constraints import copy_of
from toolkit.subsets.problem.nodes import Node
from toolkit.threads import few_threads

# In rough nanoseconds.
SET_UP = 1.5e6  # what a set-up costs
CALL = 2e5  # what a call of leaps and bounds costs
SURVIVOR = 1e7  # the budget of leaps and bounds on a survivor


def run(job: Slice, leaps: Callable[[Slice], Outcome]) -> Outcome:
    """Work on a slice, with `leaps` for the nodes that the spectral bound does not take."""
    start = time.perf_counter()
    rules = None if job.rules is None else copy_of(job.rules)
    budget = job.budget if job.budget.flags.writeable else job.budget.copy()
    work = _Work(job._replace(rules=rules, budget=budget), leaps, job.stack.copy(), {**job.cutoffs})
    with few_threads(policy.WIDEST):
        while work.spent < budget[0] and (open_nodes := nodes.nodes_of(work.stack)):
            work.advance(open_nodes)
    seconds = time.perf_counter() - start
    leftovers = [stack for stack in work.leftovers if nodes.spans(stack)]
    return Outcome(work.stack, leftovers, work.entries, work.nodes, 0, seconds, work.spent)


def suits(job: Slice) -> bool:
    """Whether one of its open nodes is of a size and kind for this bound."""
    plain = job.bounded and job.penalty is None and not job.space.ridge
    return plain and any(policy.suits(job, node) for node in nodes.nodes_of(job.stack))


def would_pay(job: Slice) -> bool:
    """Whether one of its shallowest nodes would get the spectral bound."""
    for node in nodes.nodes_of(job.stack)[:3]:
        cutoff = job.cutoffs.get(node.high)
        spectrum = spectrum_of(job.space, node) if policy.suits(job, node) else None
        if cutoff and spectrum and policy.pays(job, node, spectrum, cutoff[0]):
            return True
    return False


def compile_kernel(job: Slice) -> None:
    """Load or compile the kernel for searches with constraints, or without, on a closed stack."""
    space = Space(np.eye(2), np.eye(2), np.ones(2), RM, 0.5)
    node = Node((), (0, 1), 1, 1)
    spectrum = cast(Spectrum, spectrum_of(space, node))
    resolvent = cast(Resolvent, resolvent_of(spectrum, 1, 1.0))
    stack = nodes.closed_like(nodes.stack_of(node))
    progress = np.zeros(1, tree.PROGRESS)
    search = layout.search_of(space, stack, node, spectrum, resolvent, 1.0, [])
    tree.search(search, stack, job.rules, np.zeros(2), np.zeros(1), progress)


@dataclass
class _Work:
    job: Slice
    leaps: Callable[[Slice], Outcome]
    stack: np.ndarray
    cutoffs: dict[int, Entry | None]
    leftovers: list[np.ndarray] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    memory: list[np.ndarray] = field(default_factory=list)  # which one set-up leaves to the next
    nodes: int = 0
    spent: float = 0.0
    on_survivors: float = 0.0  # the part of `spent` that went to them
    refusals: int = 0  # set-ups in a row that came to nothing

    def advance(self, open_nodes: list[Node]) -> None:
        """Work on the deepest open node, or on all the deepest that do not suit the bound."""
        node = open_nodes[-1]
        d = len(node.included)
        sizes = [s for s in self.cutoffs if node.low <= s <= node.high]
        if not sizes:
            self.stack[d, HIGH] = -1
            return
        node = node._replace(high=max(sizes))
        budget = self.job.budget[0] - self.spent
        if not policy.suits(self.job, node):
            larger = [len(above.included) for above in open_nodes if policy.suits(self.job, above)]
            d = max((row + 1 for row in larger if row < d), default=0)
        elif not self._is_flooded():
            if self.cutoffs[node.high] and self._search(node, len(sizes) > 1):
                self.refusals = 0
                return
            budget = min(budget, self.job.tuning.leaps_turn * 2**self.refusals)
            self.refusals += 1
        deepest = self.stack.copy()
        deepest[:d, HIGH] = -1
        self.stack[d:] = self._leap(deepest, budget)[d:]

    def _is_flooded(self) -> bool:
        """Whether survivors take most of the time, as under ties or a poor subset to beat."""
        return self.on_survivors > 0.5 * self.spent + SURVIVOR

    def _limits(self) -> np.ndarray:
        limits = np.full(len(self.stack), -1.0)
        for size, cutoff in self.cutoffs.items():
            limits[size] = np.inf if cutoff is None else limit(cutoff[0], self.job.space.power)
        return limits

    def _leap(self, stack: np.ndarray, budget: float) -> np.ndarray:
        """Give a stack to leaps and bounds, and return what is left of it."""
        # A long turn shares the slice's own budget, so that it too can be called off.
        whole = budget >= self.job.budget[0] - self.spent and budget > SURVIVOR
        allowed = self.job.budget if whole else np.array([max(budget, self.job.tuning.leaps_turn)])
        outcome = self.leaps(self.job._replace(stack=stack, cutoffs=self.cutoffs, budget=allowed))
        self.leftovers += outcome.leftovers
        self.entries += outcome.entries
        self.nodes += outcome.nodes
        self.spent += CALL + outcome.spent
        for size in {len(members) for _, members in outcome.entries}:
            found = [entry for entry in self.entries if len(entry[1]) == size]
            found.sort(key=lambda entry: (grade(entry[0], self.job.space.power), entry[1]))
            self.entries = [e for e in self.entries if len(e[1]) != size] + found[: self.job.top]
            if len(found) >= self.job.top:
                self.cutoffs[size] = found[self.job.top - 1]
        return outcome.stack

    def _search(self, node: Node, has_smaller_sizes: bool) -> bool:
        """Search the node's largest size under the spectral bound. False if it cannot be."""
        space = self.job.space
        d = len(node.included)
        goal = self._limits()[node.high]
        spectrum = spectrum_of(space, node)
        self.spent += SET_UP / 4
        if spectrum is None or not policy.pays(self.job, node, spectrum, goal):
            return False
        resolvent = resolvent_of(spectrum, node.high - d, goal)
        self.spent += SET_UP
        if resolvent is None or not resolvent.margin < tree.TOLERANCE:
            return False
        if has_smaller_sizes:
            self.leftovers.append(_only(self.stack, d))
            self.leftovers[-1][d, HIGH] = node.high - 1
        self.stack[d, LOW] = self.stack[d, HIGH] = node.high
        search = layout.search_of(space, self.stack, node, spectrum, resolvent, goal, self.memory)
        screened = search.handover.margin < np.inf and sign_of(space.form) >= 0
        progresses = np.zeros(1, tree.PROGRESS)
        progress = progresses[0]
        why = tree.SURVIVOR
        progress["depth"] = progress["swept"] = d
        progress["few"] = self.job.tuning.lockstep_subsets * screened
        while why in (tree.SURVIVOR, tree.SCREENED) and not self._is_flooded():
            progress["spent"] = self.spent
            why = tree.search(
                search, self.stack, self.job.rules, self._limits(), self.job.budget, progresses
            )
            self.spent = progress["spent"]
            survivors = _unscreened(search.handover.backlog, self.stack)
            if why == tree.SURVIVOR:
                survivors.append(_only(self.stack, progress["depth"]))
                self.stack[progress["depth"], HIGH] = -1
            self.leftovers += [self._leap(survivor, SURVIVOR) for survivor in survivors]
            if search.handover.margin < np.inf:  # or else leaps and bounds would be no faster
                self.on_survivors += self.spent - progress["spent"]
        self.nodes += int(progress["nodes"])
        return why != tree.IMPRECISE or progress["nodes"] > 1


def _only(stack: np.ndarray, d: int) -> np.ndarray:
    """The stack with every row closed but d."""
    alone = stack.copy()
    alone[:d, HIGH] = alone[d + 1 :, HIGH] = -1
    return alone


def _unscreened(backlog: Backlog, like: np.ndarray) -> list[np.ndarray]:
    """Take out the jobs that the lockstep could not rule out, each as a stack."""
    stacks = []
    for index in np.flatnonzero(backlog.jobs["left"]).tolist():
        stacks.append(nodes.closed_like(like))
        restore(backlog, index, stacks[-1])
    backlog.jobs["left"] = 0
    return stacks


BOUND = Bound(suits, would_pay, compile_kernel, run)
