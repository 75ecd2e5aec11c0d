"""A slice of an exact search for the largest determinant.

The kernel only discards, and a local search gives it its first subsets to beat. The descent scores
its survivors, and takes the work that does not suit it: where there is no subset to beat yet, where
the best are nearly singular, where many tie, and where constraints forbid most of the good subsets.
"""

import time
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from toolkit.kernels.exact.entropy import tree
from toolkit.kernels.exact.entropy.sides import DROP, KEEP
from toolkit.kernels.exact.incumbents import grade, limit
from toolkit.kernels.exact.stack import HIGH, LOW, terms_wanted
from toolkit.kernels.space import DET, Space
from toolkit.subsets.exact.bound import Bound, Opening
from toolkit.subsets.exact.entropy import layout
from toolkit.subsets.exact.jobs import Entry, Outcome, Slice
from toolkit.subsets.heuristics import local_search
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.constraints import copy_of
from toolkit.subsets.problem.nodes import Node
from toolkit.threads import few_threads

WIDEST = 1_000  # variables, of which the kernel keeps several square matrices
LEAST_WEIGHT = 1e-100  # a smaller variance, as a share of the largest, could overflow an inverse
BLUR = 0.05  # how far the raised diagonal may lift ln det of the subset to beat

FEW_SUBSETS = 1e9  # the descent may well finish so many before the kernel could be compiled
# With more variables, or more subsets to score, a start in a slice would keep Ctrl-C waiting.
WIDEST_START = LONGEST_START = 256
SWAP_AFTER = 1e8  # a shorter search finds good subsets as quickly as swap

MIDDLING = 0.2  # if a smaller share is kept, or dropped, the descent does better than linx alone

SCORING = 3e5  # what a survivor costs, in rough nanoseconds

ONLY = {None: tree.ANY, "keep": KEEP, "drop": DROP, "linx": tree.LINX}
POLICY = tree.Policy()
CONSTRAINED = tree.Policy(probes=2)
"""The estimates know no constraints, so under those they deserve little time."""


def run(job: Slice, leaps: Callable[[Slice], Outcome]) -> Outcome:
    """Work on the stack's largest size, and hand back the others as a stack of their own."""
    start = time.perf_counter()
    spans = nodes.spans(job.stack).values()
    size = max((s for s in job.cutoffs if any(a <= s <= b for a, b in spans)), default=0)
    if size == 0:
        return leaps(job)
    stack, smaller = job.stack.copy(), job.stack.copy()
    smaller[:, HIGH] = np.minimum(smaller[:, HIGH], size - 1)
    holds = (stack[:, LOW] <= size) & (size <= stack[:, HIGH])
    holds[size + 1 :] = False
    stack[:, LOW], stack[:, HIGH] = size, np.where(holds, size, -1)
    rules = None if job.rules is None else copy_of(job.rules)
    budget = job.budget if job.budget.flags.writeable else job.budget.copy()
    work = _Work(job._replace(rules=rules, budget=budget), leaps, stack, size, job.cutoffs[size])
    with few_threads(WIDEST):
        work.run()
    leftovers = [smaller] if nodes.spans(smaller) else []
    count, spent, _ = work.tally.tolist()
    seconds = time.perf_counter() - start
    return Outcome(work.stack, leftovers, work.entries, int(count), 0, seconds, spent)


def suits(job: Slice) -> bool:
    space = job.space
    plain = space.form == DET and job.bounded and job.penalty is None and not space.ridge
    return plain and len(space.variables) <= WIDEST and space.weights.min() >= LEAST_WEIGHT


def opening(job: Slice) -> Opening | None:
    wanted = job.tuning.forced_bound or nodes.weight(job.stack) > FEW_SUBSETS
    if not wanted or job.overlapping:
        return None
    return Opening(starts_itself=_can_start(job), swap_after=SWAP_AFTER)


def would_pay(job: Slice) -> bool:
    """Whether one of its sizes would get the kernel."""
    return any(cutoff is None or _is_sharp(job.space, cutoff) for cutoff in job.cutoffs.values())


def compile_kernel(job: Slice) -> None:
    """Load or compile the kernel for searches with constraints, or without, on a closed stack."""
    space = Space(np.eye(2), np.eye(2), np.ones(2), DET, 1.0)
    stack = nodes.closed_like(nodes.stack_of(Node((), (0, 1), 1, 1)))
    arrays = layout.arrays_of(space, 1, len(stack))
    tree.search(stack, job.rules, 0.0, POLICY, *arrays, np.zeros(1), np.zeros(3))
    if job.rules is None:
        local_search.greedy_with_exchanges(space, (), (0, 1), 1, 1)


def _can_start(job: Slice) -> bool:
    """The local search knows no constraints."""
    short = len(job.space.variables) <= WIDEST_START and job.top <= LONGEST_START
    return job.rules is None and job.tuning.seeded and short


def _is_sharp(space: Space, entry: Entry) -> bool:
    """Whether that subset is far enough from singular for the kernel to tell it from the others.

    A stand-in for a subset of another width is filled up with a variable that does not exist.
    """
    rows = space.variables[[j for j in entry[1] if j < len(space.variables)]]
    values = np.linalg.eigvalsh(rows @ rows.T)
    return bool((values > 0).all() and np.log1p(layout.raised(space) / values).sum() < BLUR)


@dataclass
class _Work:
    job: Slice
    leaps: Callable[[Slice], Outcome]
    stack: np.ndarray
    size: int
    cutoff: Entry | None
    entries: list[Entry] = field(default_factory=list)
    met: set[tuple[int, ...]] = field(default_factory=set)  # all that were ever among the entries
    tally: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def run(self) -> None:
        job = self.job
        if self.cutoff is None and _can_start(job) and self._goes_on():
            self._start()
        while self.cutoff is None and self._goes_on():
            turn = np.array([job.tuning.leaps_turn])
            self.stack = self._descend(job._replace(stack=self.stack, budget=turn)).stack
            self.tally[tree.SPENT] += job.tuning.leaps_turn
        if self.cutoff and (job.tuning.forced_bound or _is_sharp(job.space, self.cutoff)):
            self._search(ONLY[job.tuning.entropy_only])
            if self._goes_on() and self._suits_linx():
                self.tally[tree.WASTED] = 0
                self._search(tree.LINX)
        if self._goes_on():
            self.stack = self._descend(job._replace(stack=self.stack)).stack

    def _start(self) -> None:
        """Score good subsets of the shallowest node."""
        node = nodes.nodes_of(self.stack)[0]
        for members in local_search.greedy_with_exchanges(
            self.job.space, node.included, node.free, self.size, self.job.top
        ):
            self._score(members)

    def _goes_on(self) -> bool:
        return self.tally[tree.SPENT] < self.job.budget[0] and bool(nodes.spans(self.stack))

    def _goal(self) -> float:
        """A ln det that every newcomer reaches."""
        assert self.cutoff is not None
        return -limit(self.cutoff[0], self.job.space.power) - layout.margin(self.job.space)

    def _suits_linx(self) -> bool:
        """Hadamard's search sees the constraints only at its leaves, and linx at every node."""
        p = len(self.job.space.variables)
        middling = min(self.size, p - self.size) >= MIDDLING * p
        return self.job.rules is not None and middling and p <= tree.WIDEST_LINX

    def _search(self, only: int) -> None:
        """Run the kernel until the slice ends, or ties or forbidden subsets flood it."""
        job = self.job
        policy = POLICY if job.rules is None else CONSTRAINED
        policy = policy._replace(only=only, longest=float(job.tuning.hadamard_work))
        arrays = layout.arrays_of(job.space, self.size, len(self.stack))
        members, values = arrays.survivors
        while self._goes_on() and not tree.is_flooded(self.tally):
            found = tree.search(
                self.stack, job.rules, self._goal(), policy, *arrays, job.budget, self.tally
            )
            for i in np.argsort(-values[:found]):
                if values[i] >= self._goal():
                    self._score(tuple(members[i].tolist()))

    def _score(self, members: tuple[int, ...]) -> None:
        """A node that was not settled may meet a survivor again, which must not enter twice."""
        entered = False
        if members not in self.met:
            node = Node(members, (), self.size, self.size, int(terms_wanted(self.stack)))
            job = self.job._replace(stack=nodes.stack_of(node), top=1, budget=np.full(1, np.inf))
            entered = bool(self._descend(job).entries)
        self.tally[tree.SPENT] += SCORING
        self.tally[tree.WASTED] += SCORING * (not entered)

    def _descend(self, job: Slice) -> Outcome:
        """Give a job to the descent, with the present cutoff, and enter what it finds."""
        outcome = self.leaps(job._replace(cutoffs={self.size: self.cutoff}))
        self.tally[tree.NODES] += outcome.nodes
        for entry in outcome.entries:
            if entry[1] not in self.met:
                self.met.add(entry[1])
                insort(self.entries, entry, key=lambda e: (grade(e[0], job.space.power), e[1]))
        del self.entries[self.job.top :]
        if len(self.entries) == self.job.top:
            self.cutoff = self.entries[-1]
        return outcome


BOUND = Bound(suits, would_pay, compile_kernel, run, (DET,), opening)
