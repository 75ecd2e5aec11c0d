"""A slice whose terms overlap. Python branches on those terms, and the kernels do the rest.

A kernel takes each term as a fixed set of variables. Where spans overlap, a term's part of the
basis depends on which others are chosen. A node is *fixed* once each of its terms has the same part
in all of its subsets. It then lists only those variables, and is an ordinary node with narrower
terms. Any other node stands for its terms: it includes the basis of some, and has all the variables
of the others free. Each of its models has a basis that extends the included one by free variables,
so the bounds of an ordinary node hold for it too.
"""

from collections.abc import Callable
from itertools import chain
from time import perf_counter

import numpy as np

from toolkit.kernels.exact.incumbents import limit
from toolkit.subsets.exact.jobs import Outcome, Slice
from toolkit.subsets.losses import forms
from toolkit.subsets.problem import nodes
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.nodes import Node

STEP_WORK = 1e6
"""What the Python around one node costs, in rough nanoseconds."""

LEAF_SHARE = 0.1
"""The part of a slice's budget that a fixed node counts for, if its kernel does not say."""

Terms = frozenset[int]


def is_fixed(constraints: Constraints, stack: np.ndarray) -> bool:
    """Whether a kernel can take the stack. All that a kernel leaves open is fixed too."""
    rows = nodes.nodes_of(stack) if constraints.overlaps else []
    if not rows:
        return True
    listed = _listed(rows)
    alive = frozenset(constraints.terms_of(listed))
    held = frozenset(constraints.terms_of(rows[0].included))
    trimmed = listed.isdisjoint(constraints.dropped(alive))
    return trimmed and _has_one_basis(constraints, held, alive)


def prepared(job: Slice, constraints: Constraints) -> Slice:
    """The slice as it is to be run: by a kernel, with its terms' own widths, or else by `run`."""
    if constraints.overlaps is None:
        return job
    if not is_fixed(constraints, job.stack):
        return job._replace(overlapping=constraints)
    assert job.rules is not None
    dropped = constraints.dropped(constraints.terms_of(_listed(nodes.nodes_of(job.stack))))
    widths = job.rules.widths.copy()
    np.subtract.at(widths, job.rules.term_of[list(dropped)], 1)
    rules = job.rules._replace(widths=widths, by_width=np.argsort(widths, kind="stable"))
    return job._replace(rules=rules, overlapping=None)


def run(job: Slice, plain: Callable[[Slice], Outcome]) -> Outcome:
    """Work on a slice whose stack is not fixed. `plain` takes the fixed nodes.

    The slice ends as soon as one of those is left open, and hands back each open node as a stack.
    """
    start = perf_counter()
    constraints = job.overlapping
    assert constraints is not None
    waiting = nodes.nodes_of(job.stack)
    bounding = any(_may_prune(job, constraints, node) for node in waiting)
    outcomes: list[Outcome] = []
    unfinished: list[np.ndarray] = []
    visited = 0
    spent = 0.0
    while waiting and spent < job.budget[0] and not unfinished:
        node = waiting.pop()
        held = frozenset(constraints.terms_of(node.included))
        alive = held.union(constraints.terms_of(node.free))
        visited += 1
        spent += STEP_WORK
        if not _has_one_basis(constraints, held, alive):
            spent += forms.work(job.space) * bounding
            if widths := _contested(job, node) if bounding else _wanted(job, node):
                waiting += _children(constraints, node._replace(low=widths[0]), held, alive)
        elif leaf := _slice_of(job, constraints, node, constraints.dropped(alive)):
            outcomes.append(outcome := plain(leaf))
            unfinished += filter(nodes.spans, [outcome.stack, *outcome.leftovers])
            spent += outcome.spent or LEAF_SHARE * job.budget[0]
    # The newest stack is taken first, so the search stays depth first.
    stacks = [*map(nodes.stack_of, waiting), *unfinished] or [nodes.closed_like(job.stack)]
    return Outcome(
        stacks[0],
        stacks[1:],
        [entry for outcome in outcomes for entry in outcome.entries],
        visited + sum(outcome.nodes for outcome in outcomes),
        sum(outcome.operations for outcome in outcomes),
        perf_counter() - start,
    )


def _listed(rows: list[Node]) -> set[int]:
    return {j for node in rows for j in node.included + node.free}


def _has_one_basis(constraints: Constraints, held: Terms, alive: Terms) -> bool:
    """Whether each term has one part of the basis, in all the sets between `held` and `alive`."""
    dropped = constraints.dropped
    always = all(j in dropped(held | {constraints.term_of[j]}) for j in dropped(alive))
    return always and not constraints.has_copy(alive)


def _wanted(job: Slice, node: Node) -> list[int]:
    most = min(node.high, len(node.included + node.free))
    return [width for width in sorted(job.cutoffs) if node.low <= width <= most]


def _may_prune(job: Slice, constraints: Constraints, node: Node) -> bool:
    """Whether bounds are worth their time below the node.

    They are not if a width stays contested even without any of the free terms that overlap.
    """
    if not job.bounded or not any(job.cutoffs.values()):
        return False
    assert constraints.overlaps is not None
    others = set(constraints.terms_of(node.free)) - constraints.overlaps.terms
    return not _contested(job, node._replace(free=constraints.variables_of(others)))


def _contested(job: Slice, node: Node) -> list[int]:
    """The widths at which the node's bound does not rule out a better subset."""
    widths = _wanted(job, node)
    floors = forms.least_loss(job.space, node.included, node.free, widths, deadline=0.0)
    return [
        width
        for width, floor in zip(widths, floors, strict=True)
        if (cutoff := job.cutoffs[width]) is None or floor <= limit(cutoff[0], job.space.power)
    ]


def _children(constraints: Constraints, node: Node, held: Terms, alive: Terms) -> list[Node]:
    """The node without one of its free terms, and the node with it, if they can hold a subset."""
    term = _to_decide(constraints, held, alive)
    taken = held.union(constraints.with_required([term]))
    children = []
    rest = alive.difference(constraints.with_requiring([term]))
    for chosen, possible in [(held, rest), (taken, taken if len(taken) == node.terms else alive)]:
        sized = not node.terms or len(chosen) <= node.terms <= len(possible)
        if sized and chosen <= possible <= alive and not constraints.rules_out(chosen):
            included = constraints.members_of(chosen)
            low = max(node.low, len(included))
            free = constraints.variables_of(possible - chosen)
            if low <= min(node.high, len(included + free)):
                children.append(node._replace(included=included, free=free, low=low))
    return children


def _to_decide(constraints: Constraints, held: Terms, alive: Terms) -> int:
    """The narrowest free term that displaces another's variable; or else one that overlaps."""
    overlaps = constraints.overlaps
    assert overlaps is not None
    free = overlaps.ranked(alive - held)
    dropped = overlaps.dropped(alive)

    def displaces(term: int) -> bool:
        regained = dropped - overlaps.dropped(alive - {term})
        return any(constraints.term_of[j] != term for j in regained)

    return next(chain(filter(displaces, free), (t for t in free if overlaps.shared(t, alive))))


def _slice_of(
    job: Slice, constraints: Constraints, node: Node, dropped: frozenset[int]
) -> Slice | None:
    """A job on the node without those variables, if it has a width that is wanted.

    It shares the budget's array, so that it is called off with the slice.
    """
    leaf = node._replace(free=tuple(j for j in node.free if j not in dropped))
    if not (widths := _wanted(job, leaf)):
        return None
    stack = nodes.stack_of(leaf._replace(low=widths[0], high=widths[-1]))
    cutoffs = {width: job.cutoffs[width] for width in widths}
    return prepared(job._replace(stack=stack, cutoffs=cutoffs), constraints)
