"""Which subsets are allowed, for compiled code. `subsets/problem/constraints.py` fills the arrays.

A *term* is a group of variables that enter together, or a single variable. The constraints speak of
terms, and the search tree of variables: a node that includes one variable of a group must include
the others, and a node that has dropped one must drop the others.

A kernel takes `rules` as an argument, which is None if nothing is constrained. Numba removes a
branch on `rules is None` while it compiles, so such a search neither runs nor compiles this code.
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.exact.stack import CHOSEN, FREE, HIGH, LOW, WIDTH, terms_wanted
from toolkit.kernels.runtime.jit import inlined, routine

OUT, OPEN, IN = 0, 1, 2  # the status of a term: in none of a node's subsets, undecided, or in all
HELD, AVAILABLE, MEMBERS, HEAVIEST = range(4)  # the columns of `Rules.tallies`


class Rules(NamedTuple):
    """The constraints on T terms. The last four are scratch space: each thread needs its own."""

    term_of: np.ndarray  # for each variable, its term
    widths: np.ndarray  # for each term, its number of variables
    given: np.ndarray  # for each term: IN by `include`, OUT by `exclude`, or else OPEN
    requires: np.ndarray  # rows (a, b): term a is chosen only together with term b
    counts: np.ndarray  # quotas x T: how much each term counts toward each quota
    ends: np.ndarray  # quotas x 3: at least, at most, and its row in `families`
    families: np.ndarray  # rows of T: each term's quota, or -1, in a family of disjoint quotas
    costs: np.ndarray  # for each term
    budget: float  # infinite if there is none
    by_cost: np.ndarray  # the terms, the cheapest first
    by_width: np.ndarray  # the terms, the narrowest first
    status: np.ndarray  # for each term, what `narrow` found: OUT, OPEN or IN
    present: np.ndarray  # for each term, a count of its variables
    # For each quota: its count over the terms that are IN, and over the OPEN ones; how many of its
    # terms are OPEN, and the most that one of those counts.
    tallies: np.ndarray
    unspent: np.ndarray  # one number: the budget, less the cost of the terms that are IN


@routine
def allowed_size(rules: Rules, subset: np.ndarray, count: int) -> int:
    """The number of terms of the variables `subset[:count]`, or -1 if they are not allowed."""
    present = rules.present
    for t in range(len(present)):
        present[t] = 0
    for i in range(count):
        present[rules.term_of[subset[i]]] += 1
    for t in range(len(present)):
        if 0 < present[t] < rules.widths[t]:
            return -1
    return allowed_terms(rules, present)


@routine
def allowed_terms(rules: Rules, chosen: np.ndarray) -> int:
    """The number of terms t with a nonzero `chosen[t]`, or -1 if that set is not allowed."""
    size, cost = 0, 0.0
    for t in range(len(rules.costs)):
        if rules.given[t] == (OUT if chosen[t] else IN):
            return -1
        if chosen[t]:
            size, cost = size + 1, cost + rules.costs[t]
    for row in range(len(rules.requires)):
        if chosen[rules.requires[row, 0]] and not chosen[rules.requires[row, 1]]:
            return -1
    for quota in range(len(rules.counts)):
        held = 0
        for t in range(len(rules.costs)):
            held += rules.counts[quota, t] if chosen[t] else 0
        if not rules.ends[quota, 0] <= held <= rules.ends[quota, 1]:
            return -1
    return size if cost <= rules.budget else -1


@inlined
def admits(rules: Rules | None, stack: np.ndarray, subset: np.ndarray, count: int) -> bool:
    """Whether the variables `subset[:count]` are allowed, and of a size that the stack serves."""
    if rules is None:
        return True
    wanted = terms_wanted(stack)
    return allowed_size(rules, subset, count) == (wanted if wanted else count)


@inlined
def status_of(rules: Rules, variable: int) -> int:
    """After `narrow`: IN for a free variable that is forced, OUT for one that is barred."""
    return rules.status[rules.term_of[variable]]


@inlined
def is_grouped(rules: Rules | None, variable: int) -> bool:
    """Whether its term has other variables."""
    if rules is None:
        return False
    return rules.widths[rules.term_of[variable]] > 1


@inlined
def narrow(rules: Rules | None, stack: np.ndarray, d: int) -> bool:
    """Work out what the constraints imply for row d. False if it holds no allowed subset.

    Otherwise its LOW and HIGH are drawn in, and `status_of` says which free variables are barred
    and which forced. Each kind of constraint is propagated on its own until none decides another
    term. That never rules out an allowed subset, but may fail to see that a node has none.
    """
    if rules is None:
        return True
    wanted, status = terms_wanted(stack), rules.status
    low, high = (wanted, wanted) if wanted else (stack[d, LOW], stack[d, HIGH])
    if not _read_node(rules, stack, d):
        return False
    chosen, decided = 0, 1
    while decided > 0:
        decided = _follow_requirements(rules)
        if decided < 0:
            return False
        chosen = undecided = 0
        for t in range(len(status)):
            chosen, undecided = chosen + (status[t] == IN), undecided + (status[t] == OPEN)
        # From here on `fewest` to `most` OPEN terms are added. Both go stale once one is decided.
        fewest, most = max(low - chosen, 0), min(high - chosen, undecided)
        for family in range(len(rules.families)):
            if decided == 0 and fewest <= most:
                decided, fewest, most = _meet_quotas(rules, family, undecided, fewest, most)
        if decided == 0 and fewest <= most and rules.budget < np.inf:
            decided, most = _meet_budget(rules, fewest, most)
        if decided == 0 and fewest <= most and len(rules.requires) > 0:
            decided = _fit_requirements(rules, most)
        if fewest > most:
            return False
        low, high = chosen + fewest, chosen + most
    if wanted:
        low, high = _variables_needed(rules, wanted - chosen)
    stack[d, LOW], stack[d, HIGH] = max(stack[d, LOW], low), min(stack[d, HIGH], high)
    return stack[d, LOW] <= stack[d, HIGH]


@inlined
def may_add(rules: Rules | None, stack: np.ndarray, d: int, places: tuple[int, int, int]) -> bool:
    """A quick test of the budget and the quotas, for row d with the free variables at `places`.

    The first two places may be -1, for none. `narrow` has just seen the row, and all its free
    variables are OPEN terms of their own.
    """
    if rules is None:
        return True
    a = rules.term_of[stack[d, FREE + places[0]]] if places[0] >= 0 else -1
    b = rules.term_of[stack[d, FREE + places[1]]] if places[1] >= 0 else -1
    c = rules.term_of[stack[d, FREE + places[2]]]
    cost = (rules.costs[a] if a >= 0 else 0.0) + (rules.costs[b] if b >= 0 else 0.0)
    if cost + rules.costs[c] > rules.unspent[0]:
        return False
    for quota in range(len(rules.counts)):
        counts = rules.counts[quota]
        held = rules.tallies[quota, HELD] + counts[c]
        held += (counts[a] if a >= 0 else 0) + (counts[b] if b >= 0 else 0)
        if not rules.ends[quota, 0] <= held <= rules.ends[quota, 1]:
            return False
    return True


@inlined
def _read_node(rules: Rules, stack: np.ndarray, d: int) -> bool:
    """Set each term's status from row d. False if a group is partly included, partly dropped."""
    status, present = rules.status, rules.present
    for t in range(len(status)):
        status[t], present[t] = OPEN, 0
    for j in range(stack[d, WIDTH]):
        present[rules.term_of[stack[d, FREE + j]]] += 1
    for i in range(d):
        status[rules.term_of[stack[i, CHOSEN]]] = IN
        present[rules.term_of[stack[i, CHOSEN]]] += 1
    for t in range(len(status)):
        if present[t] < rules.widths[t]:
            if status[t] == IN:
                return False
            status[t] = OUT
    return True


@inlined
def _follow_requirements(rules: Rules) -> int:
    """Force what a chosen term requires, and bar what requires a barred term.

    Returns how many terms that decides, or -1 if a chosen term requires a barred one.
    """
    status, decided = rules.status, 0
    for row in range(len(rules.requires)):
        term, required = rules.requires[row, 0], rules.requires[row, 1]
        if status[term] == IN and status[required] == OUT:
            return -1
        if status[term] == IN and status[required] == OPEN:
            status[required], decided = IN, decided + 1
        elif status[term] == OPEN and status[required] == OUT:
            status[term], decided = OUT, decided + 1
    return decided


@inlined
def _fit_requirements(rules: Rules, most: int) -> int:
    """Bar the terms that, with what they require, would be more than `most`. Returns how many."""
    status, brought, decided = rules.status, rules.present, 0
    for t in range(len(status)):
        brought[t] = 1
    for row in range(len(rules.requires)):
        term = rules.requires[row, 0]
        brought[term] += status[rules.requires[row, 1]] == OPEN
        if status[term] == OPEN and brought[term] > max(most, 1):
            status[term], decided = OUT, decided + 1
    return decided


@inlined
def _meet_quotas(
    rules: Rules, family: int, undecided: int, fewest: int, most: int
) -> tuple[int, int, int]:
    """Propagate one family. Returns how many terms it decides, and the new `fewest` and `most`.

    Its quotas share no term, so the terms that they still need add up, and so do the terms for
    which they have no room.
    """
    status, tallies, quota_of = rules.status, rules.tallies, rules.families[family]
    needed = surplus = decided = 0
    for quota in range(len(tallies)):
        if rules.ends[quota, 2] == family:
            for column in range(4):
                tallies[quota, column] = 0
    for t in range(len(status)):
        quota = quota_of[t]
        if quota >= 0 and status[t] == IN:
            tallies[quota, HELD] += rules.counts[quota, t]
        elif quota >= 0 and status[t] == OPEN:
            tallies[quota, AVAILABLE] += rules.counts[quota, t]
            tallies[quota, MEMBERS] += 1
            tallies[quota, HEAVIEST] = max(tallies[quota, HEAVIEST], rules.counts[quota, t])
    for quota in range(len(tallies)):
        if rules.ends[quota, 2] == family:
            short = rules.ends[quota, 0] - tallies[quota, HELD]
            room = rules.ends[quota, 1] - tallies[quota, HELD]
            if room < 0 or short > tallies[quota, AVAILABLE]:
                return 0, 1, 0
            if short > 0:
                needed += (short - 1) // tallies[quota, HEAVIEST] + 1
            surplus += max(tallies[quota, MEMBERS] - room, 0)
    fewest, most = max(fewest, needed), min(most, undecided - surplus)
    for t in range(len(status)):
        if status[t] != OPEN:
            continue
        quota, short = quota_of[t], 0
        if quota >= 0:
            short, count = rules.ends[quota, 0] - tallies[quota, HELD], rules.counts[quota, t]
            if tallies[quota, HELD] + count > rules.ends[quota, 1]:
                status[t] = OUT
            elif tallies[quota, AVAILABLE] - count < short:
                status[t] = IN
        if short <= 0 and needed == most:  # every place that is left goes to a quota that is short
            status[t] = OUT
        decided += status[t] != OPEN
    return decided, fewest, most


@inlined
def _meet_budget(rules: Rules, fewest: int, most: int) -> tuple[int, int]:
    """Bar the terms that cannot be afforded. Returns how many they are, and the new `most`.

    Any m terms cost at least as much as the m cheapest.
    """
    status, unspent = rules.status, rules.budget
    for t in range(len(status)):
        unspent -= rules.costs[t] if status[t] == IN else 0.0
    rules.unspent[0] = unspent
    if unspent < 0.0:
        return 0, -1
    seen = affordable = decided = 0
    cheapest = others = 0.0  # the cost of the `seen` cheapest, and of the `fewest - 1` cheapest
    for t in rules.by_cost:
        if status[t] == OPEN:
            seen, cheapest = seen + 1, cheapest + rules.costs[t]
            affordable += cheapest <= unspent
            if seen < fewest:
                others = cheapest
            elif others + rules.costs[t] > unspent:
                status[t], decided = OUT, decided + 1
    return decided, min(most, affordable)


@inlined
def _variables_needed(rules: Rules, more: int) -> tuple[int, int]:
    """The fewest and the most variables of the terms that are IN and `more` OPEN ones."""
    fewest = most = narrowest = widest = 0
    for i in range(len(rules.status)):
        t, u = rules.by_width[i], rules.by_width[len(rules.status) - 1 - i]
        if rules.status[t] == IN or (rules.status[t] == OPEN and narrowest < more):
            fewest, narrowest = fewest + rules.widths[t], narrowest + (rules.status[t] == OPEN)
        if rules.status[u] == IN or (rules.status[u] == OPEN and widest < more):
            most, widest = most + rules.widths[u], widest + (rules.status[u] == OPEN)
    return fewest, most
