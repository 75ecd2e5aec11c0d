"""The message for constraints that leave no subset: which of them conflict, and the way out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from toolkit.inputs.messages import joined, listing
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.feasibility import Effort

MOST_TRIED = 30
"""Up to this many constraints of one kind are left out one by one, to see if they take part."""

MOST_NAMED = 5
"""Quotas that a message spells out."""


def conflict(constraints: Constraints, sizes: Sequence[int]) -> str:
    """Why none of those sizes is feasible, in a few sentences with the way out."""
    smallest = constraints.extreme_size(largest=False)
    largest = constraints.extreme_size(largest=True)
    if not smallest:
        spans = [range(1, len(constraints.terms) + 1)]
        needed = _irreducible(constraints, spans)
        cheapest = _cheapest(constraints, spans, "subset") if needed.budget is not None else ""
        way_out = "Raise the budget" if cheapest else "Loosen one of them"
        causes = _described(needed, constraints)
        return f"No subset meets the constraints. In conflict: {causes}. {cheapest}{way_out}."
    spans = [range(k, k + 1) for k in sizes]
    if sizes[0] > largest or sizes[-1] < smallest:
        spans = [range(sizes[0], sizes[-1] + 1)]
    needed = _irreducible(constraints, spans)
    causes = _described(needed, constraints) or f"there are only {len(constraints.terms)} terms"
    cheapest = _cheapest(constraints, spans, "such subset") if needed.budget is not None else ""
    extremes = f"The smallest allowed subset has size {smallest}, and the largest {largest}"
    if constraints.is_undecided(largest) or not constraints.answer(range(1, smallest)).impossible:
        extremes = f"Allowed subsets are likeliest to have sizes from {smallest} to {largest}"
    return (
        f"No subset of size {listing(sizes)} meets the constraints. In conflict with the size: "
        f"{causes}. {cheapest}{extremes}. Ask for such a size, or loosen a constraint."
    )


def _irreducible(constraints: Constraints, spans: list[range]) -> Constraints:
    """Those that rule the sizes out together, though none of them can be spared.

    Each is dropped in turn, and stays dropped if the rest still conflict (a deletion filter).
    """
    effort = Effort()

    def conflicting(rest: Constraints) -> bool:
        return effort.left > 0 and all(rest.answer(span, effort).impossible for span in spans)

    rest = constraints
    if rest.budget is not None and conflicting(fewer := replace(rest, budget=None)):
        rest = fewer
    for field in ("requires", "quotas", "included", "excluded"):
        items = getattr(rest, field)
        for dropped in [items, *([item] for item in items if 1 < len(items) <= MOST_TRIED)]:
            kept: Any = tuple(item for item in getattr(rest, field) if item not in dropped)
            if kept != getattr(rest, field):
                fewer = replace(rest, **{field: kept})
                rest = fewer if conflicting(fewer) else rest
    return rest


def _cheapest(constraints: Constraints, spans: list[range], noun: str) -> str:
    """A sentence on the least budget that would do; none if the others conflict without it."""
    unlimited = replace(constraints, budget=None)
    prices = np.array([term.cost for term in constraints.terms])
    effort = Effort()
    answers = [unlimited.answer(span, effort, prices) for span in spans]
    costs = [prices[list(answer.terms)].sum() for answer in answers if answer.terms]
    if not costs:
        return ""
    which = "is otherwise allowed" if all(answer.settled for answer in answers) else "was found"
    return f"The cheapest {noun} that {which} costs {min(costs):.15g}. "


def _described(needed: Constraints, given: Constraints) -> str:
    """The constraints in `needed`, with the quotas numbered as they were `given`."""

    def named(terms: Iterable[int]) -> str:
        return listing((given.terms[t].name for t in dict.fromkeys(terms)), 5)

    causes = [f"include has {named(needed.included)}"] * bool(needed.included)
    causes += [f"exclude has {named(needed.excluded)}"] * bool(needed.excluded)
    pairs = [f"{named([a])} requires {named([b])}" for a, b in needed.requires]
    causes += [joined(pairs, 5)] * bool(pairs)
    for quota in needed.quotas[:MOST_NAMED]:
        ends = [f"at least {quota.at_least}"] * (quota.at_least > 0)
        ends += [f"at most {quota.at_most}"] * (quota.at_most < len(quota.counted))
        among = named(quota.counted) or "columns that cannot be chosen"
        causes.append(f"quotas[{given.quotas.index(quota)}] is {' and '.join(ends)} of {among}")
    if (others := len(needed.quotas) - MOST_NAMED) > 0:
        causes.append(f"and {others} more of the quotas")
    if needed.budget is not None:
        causes.append(f"the budget is {needed.budget:.15g}")
    return "; ".join(causes)
