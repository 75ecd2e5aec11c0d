"""A slice of an exact search under the perspective bound, and where that pays.

The kernel takes one size at a time, finds its own first subsets, and scores its own survivors.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from toolkit.kernels.exact.perspective import tree
from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH, terms_wanted
from toolkit.kernels.space import DEVIANCE, TRACE, Space
from toolkit.subsets.exact.bound import Bound, Opening
from toolkit.subsets.exact.jobs import Entry, Outcome, Slice, entries_of, incumbents_of
from toolkit.subsets.exact.perspective import deviance, layout
from toolkit.subsets.exact.perspective.memory import memory_of
from toolkit.subsets.losses.certificates import perspective
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.constraints import copy_of
from toolkit.threads import few_threads

STRONG_RIDGE = 0.03
"""From this ridge on, the bound is the faster one on a table of any width."""

NARROW = 100
PAYING_SHARES = (0.5, 0.35)
"""Otherwise it must close the first share of the way from the superset's loss to the best subset's.

With more than NARROW free variables leaps and bounds is slower, and the second will do.
"""

FEW_SUBSETS = 1e9  # leaps and bounds scans so many in about a second, even if it prunes nothing
WIDE = 400  # with more free variables, any ridge pays unless there are few subsets
TOO_WIDE = 2_000  # and with more than these, leaps and bounds is no alternative

NEARLY_EXACT = 1e-9  # a loss so small that the bound's margin may hide it

WIDTH_STEP = 12  # a workspace is made for a multiple of this, so that several sizes share its rows
FACTORING = 0.15  # rough nanoseconds for a diagonal, times the cube of the number of variables
TUNING = 1.5  # and for tuning it
TUNING_CALLS = 4e6  # the Python around that


def suits(job: Slice) -> bool:
    """Without a ridge a group's width may change its value, and its variables may be dependent."""
    space = job.space
    if not job.bounded or job.penalty is not None or space.form not in (TRACE, DEVIANCE):
        return False
    if space.ridge or space.form == DEVIANCE:
        return space.ridge > 0
    tall = len(_variables_of(job.stack)) <= space.variables.shape[1]
    return tall and not terms_wanted(job.stack)


def opening(job: Slice) -> Opening | None:
    if not (job.tuning.forced_bound or _is_first_choice(job)):
        return None
    if job.space.form == DEVIANCE:
        return Opening()
    if job.rules is not None:  # the kernel's own swaps know no constraints
        return Opening(stands_alone=True)
    return Opening(stands_alone=True, starts_itself=True, swap_after=math.inf)


def _is_first_choice(job: Slice) -> bool:
    ridge = job.space.ridge
    width = job.stack[:, WIDTH].max()
    if job.space.form == DEVIANCE:  # its nodes are slow, so it needs a wide table to pay
        return bool(width > (NARROW if ridge >= STRONG_RIDGE else WIDE))
    if ridge >= STRONG_RIDGE:
        return True
    if width > TOO_WIDE:
        return _own(job) is not None
    if width <= NARROW or nodes.weight(job.stack) <= FEW_SUBSETS:
        return False
    return bool(ridge and width > WIDE) or would_pay(job)


def would_pay(job: Slice) -> bool:
    """Whether the bound is near enough to the loss to beat, at the first node that was asked about.

    A later node is nearly closed under either bound, and says little about the rest of the tree.
    """
    space = job.space
    if space.form == DEVIANCE or len(space.targets) > perspective.MANY_TARGETS:
        return False
    if _is_nearly_exact(job) or (own := _own(job)) is None:
        return False
    node = nodes.nodes_of(job.stack)[0]
    outlook = memory_of(space).outlook_for(space, own, node)
    cutoff = job.cutoffs.get(node.high)
    goal = outlook.rounded if cutoff is None else cutoff[0]
    share = PAYING_SHARES[len(node.free) > NARROW]
    return outlook.bound - outlook.superset > share * (goal - outlook.superset)


def compile_kernel(job: Slice) -> None:
    """Load or compile the kernel that such slices need, by a call with no budget."""
    if job.space.form == DEVIANCE:  # it has only the kernel of leaps and bounds
        return
    variables = np.eye(8)
    targets = np.zeros((len(job.space.targets), 8))
    space = job.space._replace(variables=variables, targets=targets, ridge=1.0)
    stack = nodes.stack_of(nodes.Node((), (0,), 1, 1, int(terms_wanted(job.stack) > 0)))
    work = layout.workspace(space, 1, np.arange(8) if terms_wanted(stack) else None)
    incumbents = incumbents_of(Slice(space, stack, {1: None}, 1, True, np.zeros(1)))
    rules = None if job.rules is None else copy_of(job.rules)
    tree.explore(work.search, incumbents, rules, work.bases, work.blocks, stack, np.zeros(1))


def run(job: Slice, leaps: Callable[[Slice], Outcome]) -> Outcome:
    """Work on a slice, the smallest size first. `leaps` gets it if there is nothing to bound by."""
    if job.space.form == DEVIANCE:
        return deviance.run(job, leaps)
    start = time.perf_counter()
    if _is_nearly_exact(job) or (own := _own(job)) is None:
        return leaps(job)
    memory = memory_of(job.space)
    grouped = terms_wanted(job.stack) > 0
    rules = None if job.rules is None else copy_of(job.rules)
    budget = np.require(job.budget, requirements="W")
    try:
        work = memory.idle.pop()
    except IndexError:
        work = None
    if work is None or work.width < max(job.cutoffs):
        width = -(-max(job.cutoffs) // WIDTH_STEP) * WIDTH_STEP
        term_of = rules.term_of if rules is not None and grouped else None
        work = layout.workspace(job.space, width, term_of)
    tally = layout.start_slice(work, own)
    parts = [job] if grouped else [_of_size(job, size) for size in sorted(job.cutoffs)]
    entries: list[Entry] = []
    stacks = []
    for part in parts:
        stacks.append(stack := part.stack.copy())
        if nodes.spans(stack) and tally["spent"] < budget[0]:
            incumbents = incumbents_of(part)
            layout.start_stack(work)
            tree.explore(work.search, incumbents, rules, work.bases, work.blocks, stack, budget)
            entries += entries_of(part, incumbents)
    visited, spent = int(tally["nodes"]), float(tally["spent"])
    memory.spent += spent
    memory.idle.append(work)
    first, *others = [stack for stack in stacks if nodes.spans(stack)] or stacks[:1]
    return Outcome(first, others, entries, visited, 0, time.perf_counter() - start, spent)


def _is_nearly_exact(job: Slice) -> bool:
    """All the supersets of an exact fit tie, and only leaps and bounds skips such ties unseen."""
    if job.space.ridge or job.tuning.forced_bound or job.stack[:, WIDTH].max() > TOO_WIDE:
        return False
    return any(cutoff and cutoff[0] < NEARLY_EXACT for cutoff in job.cutoffs.values())


def _own(job: Slice) -> np.ndarray | None:
    """The diagonal for a slice. A better one is sought once the search has cost as much."""
    space = job.space
    memory = memory_of(space)
    p, r = space.variables.shape
    ridge = np.full(p, space.ridge) if space.ridge else None
    # A search that has a wide table's first nodes behind it gains nothing by the few that are left.
    if space.ridge and p > r:
        return ridge
    eager = job.tuning.forced_bound is not None or space.ridge < STRONG_RIDGE
    if not eager and memory.spent < FACTORING * p**3 + TUNING_CALLS / 2:
        return ridge
    with few_threads(p):
        memory.own_for(space, _variables_of(job.stack))
        if memory.spent > TUNING * p**3 + TUNING_CALLS:
            d, (_, high) = next(iter(nodes.spans(job.stack).items()))
            free = job.stack[d, FREE : FREE + job.stack[d, WIDTH]]
            memory.tune(space, job.stack[:d, CHOSEN], free, high - d)
        own = memory.own_for(space, _variables_of(job.stack))
    return ridge if own is None else own


def _variables_of(stack: np.ndarray) -> np.ndarray:
    """Those of its shallowest open row, which has all that the deeper ones have."""
    rows = list(nodes.spans(stack))
    free = [stack[d, FREE : FREE + stack[d, WIDTH]] for d in rows]
    return np.unique(np.concatenate([stack[: rows[-1], CHOSEN], *free]))


def _of_size(job: Slice, size: int) -> Slice:
    """The part of an ungrouped slice that has subsets of that size."""
    stack = job.stack[: size + 1].copy()
    wanted = (stack[:, LOW] <= size) & (size <= stack[:, HIGH])
    stack[:, LOW] = size
    stack[:, HIGH] = np.where(wanted, size, -1)
    stack[-1, CHOSEN] = 0
    return job._replace(stack=stack, cutoffs={size: job.cutoffs[size]})


def rebuilding_work(space: Space) -> float:
    return space.variables.size / 8


BOUND = Bound(suits, would_pay, compile_kernel, run, (TRACE, DEVIANCE), opening, rebuilding_work)
