"""Backward elimination of terms, which keeps an allowed subset within reach."""

from collections.abc import Callable

import numpy as np

from toolkit.kernels.constraints import OPEN, OUT
from toolkit.kernels.space import Space
from toolkit.subsets.heuristics import objectives
from toolkit.subsets.heuristics.starts import Gains, dual_space
from toolkit.subsets.heuristics.terms.scoring import DefinitionScorer, KernelScorer
from toolkit.subsets.heuristics.terms.search import Terms, TermSearch
from toolkit.subsets.losses.definitions import is_independent
from toolkit.subsets.problem import criteria

Dropper = Callable[[Terms, np.ndarray], np.ndarray]
"""From the terms that are kept, and some of them, to the loss without each of those."""


def eliminate(search: TermSearch, kept: Terms) -> list[Terms]:
    """Drop the least missed of the independent terms `kept`, again and again.

    Returns the allowed choices of the last step, best first. Propagation can miss that the rest
    hold no allowed subset. The answer is then the allowed subset whose terms lasted longest.
    """
    constraints, allowed, start = search.constraints, search.allowed, kept
    forced, lasted = allowed.mask(search.forced), np.zeros(len(constraints.terms))
    choices, factored = [kept], 2 * len(kept)
    left_out = constraints.dropped(kept)
    while len(kept) > search.size and not search.stopped:
        # It is factored afresh as in `stepwise.backward`, and when the basis regains a variable.
        if 2 * len(kept) <= factored or constraints.dropped(kept) != left_out:
            dropper = _dropper(search, kept)
            factored = len(kept)
            left_out = constraints.dropped(kept)
        status = allowed.status(forced, available := allowed.mask(kept))
        lasted += available
        barred = (status == OUT) & available & ~forced
        terms = np.flatnonzero(barred if barred.any() else status == OPEN)
        search.evaluated += len(terms)
        order = terms[np.argsort(dropper(kept, terms)[terms], kind="stable")].tolist()
        fewer = (kept - {t} for t in order)
        possible = (rest for rest in fewer if allowed.status(forced, allowed.mask(rest)).any())
        if (best := next(possible, None)) is None:
            break
        choices, kept = [best, *possible] if len(best) == search.size else [], best
    found = [terms for terms in choices if len(terms) == search.size]
    found = [terms for terms in found if constraints.allows(constraints.members_of(terms))]
    if found or search.stopped:
        return found
    others = set(range(len(lasted))) - start
    members = constraints.example(search.size, avoiding=others, prices=-lasted)
    return [frozenset(constraints.terms_of(members))] if members else []


def everything(search: TermSearch) -> Terms | None:
    """All terms that may be chosen, if they are independent."""
    problem, constraints = search.problem, search.constraints
    terms = search.forced.union(constraints.free_terms)
    independent = is_independent(problem.space(search.widths[0]), constraints.members_of(terms))
    return terms if independent else None


def extended(search: TermSearch, terms: Terms) -> Terms:
    """An independent subset, with every further term that leaves it independent."""
    space = search.problem.space(search.widths[0])
    for t in search.constraints.free_terms:
        longer = search.constraints.members_of(terms | {t})
        if t in terms or len(longer) > search.problem.rank or search.stopped:
            continue
        if is_independent(space, longer):
            terms |= {t}
    return terms


def _dropper(search: TermSearch, start: Terms) -> Dropper:
    """Its losses are those of the size's common width, and may be off by a constant."""
    problem, members_of, stop = search.problem, search.constraints.members_of, search.shared.stop
    space, members = problem.space(problem.common_width(search.size)), members_of(start)
    if space.data is not None:
        scorer = DefinitionScorer(search.shared, space, search.variables)

        def refitted(kept: Terms, terms: np.ndarray) -> np.ndarray:
            losses = np.full(len(search.variables), np.inf)
            for t in terms.tolist():
                losses[t] = np.inf if stop[0] else scorer.loss(members_of(kept - {t}))
            return losses

        return refitted
    if space.ridge:
        return _dropper_with_ridge(search, dual_space(space, members)[0], start)
    objective, outside, variables = objectives.for_dropping(space, members, problem.free, stop)
    row_of = {j: row for row, j in enumerate(variables.tolist())}
    basis = set(members)
    rows = [[row_of[j] for j in term if j in basis] for term in search.variables]
    kernel = KernelScorer(objective, rows, len(variables), stop)

    def updated(kept: Terms, terms: np.ndarray) -> np.ndarray:
        gone = [*outside, *(row for t in start - kept for row in rows[t])]
        losses = kernel(gone, terms)
        overlaps = search.constraints.overlaps
        if overlaps and (sharing := [t for t in terms.tolist() if overlaps.shared(t, kept)]):
            # Other terms make up for part of these, so they are fitted. One term that is both
            # fitted and updated gives the constant between the two.
            others = set(members_of(kept)).difference(search.variables[sharing[0]])
            offset = losses[sharing[0]] - criteria.loss(space, others)
            for t in sharing:
                losses[t] = offset + criteria.loss(space, members_of(kept - {t}))
        return losses

    return updated


def _dropper_with_ridge(search: TermSearch, duals: Space, start: Terms) -> Dropper:
    row_of = {j: row for row, j in enumerate(search.constraints.members_of(start))}
    rows = [[row_of[j] for j in term if j in row_of] for term in search.variables]
    gains = Gains(duals, rows)
    return lambda kept, _: gains.of_groups([row for t in start - kept for row in rows[t]])[1]
