"""From the caller's groups, requires, quotas, costs, budget, include and exclude to Constraints."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from toolkit import inputs
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.messages import listing, shown, suggestion
from toolkit.subsets.problem.conflicts import conflict
from toolkit.subsets.problem.constraints import Constraints, Quota, Term
from toolkit.subsets.problem.dependencies import with_basis
from toolkit.subsets.problem.sample import Sample

UNUSABLE = -1  # in place of the term of a column that is constant or the target


def read_constraints(
    sample: Sample,
    *,
    include: Any = (),
    exclude: Any = (),
    groups: Any = None,
    requires: Any = None,
    quotas: Any = (),
    costs: Any = None,
    budget: Any = None,
) -> Constraints:
    """Check the arguments. Wherever a column may be named, so may a group.

    To include, exclude or require one column of a group is to do so to the whole group.
    """
    names = _Names(sample, groups)
    included = names.terms(include, "include")
    if UNUSABLE in included:
        label = names.items(include, "include")[included.index(UNUSABLE)][0]
        raise ValueError(
            f"include has column {shown(label)}, which is constant or the target. Leave it out."
        )
    excluded = set(names.terms(exclude, "exclude")) - {UNUSABLE}
    if both := sorted(excluded.intersection(included)):
        kind = "Group" if both[0] in names.groups.values() else "Column"
        raise ValueError(
            f"{kind} {listing(names.found[t].name for t in both)} is in both include and exclude. "
            "Take it out of one."
        )
    pairs = _read_requires(requires, names)
    excluded.update(a for a, b in pairs if b == UNUSABLE)
    if len(excluded) == len(names.found):
        raise ValueError("exclude leaves no column to choose from.")
    if budget is not None:
        budget = inputs.number(budget, "budget", 0)
        if costs is None:
            raise ValueError("budget limits the total of costs=, which was not given.")
    terms = names.found
    if costs is not None:
        prices = _read_costs(costs, names, excluded)
        terms = [term._replace(cost=cost) for term, cost in zip(terms, prices, strict=True)]
    constraints = Constraints(
        tuple(terms),
        tuple(sorted(set(included))),
        tuple(sorted(excluded)),
        tuple(sorted((a, b) for a, b in pairs if b not in (a, UNUSABLE))),
        _read_quotas(quotas, names),
        budget if budget is None else min(budget, 1e300),  # a file cannot hold infinity
        costs is not None,
    )
    every = range(1, len(names.found) + 1)
    if constraints.active and constraints.answer(every).impossible:
        raise ValueError(conflict(constraints, every))
    return constraints


class _Names:
    """The terms, and the ways to name them: by a group's name, or a column's name or position."""

    def __init__(self, sample: Sample, groups: Any) -> None:
        self.table = sample.table
        self.targets = () if sample.target is None else sample.target.taken
        variable_at = {j: i for i, j in enumerate(sample.kept.tolist())}
        self.positions = self._read_groups(groups)
        grouped = {j for positions in self.positions.values() for j in positions}
        found = [
            Term(self.table.columns[j], (i,)) for j, i in variable_at.items() if j not in grouped
        ]
        of_group = {}
        for name, positions in self.positions.items():
            if variables := sorted(variable_at[j] for j in positions if j in variable_at):
                found.append(with_basis(Term(name, tuple(variables)), sample))
                of_group[name] = variables[0]
        self.found = sorted(found, key=lambda term: term.variables)
        term_of = Constraints(tuple(self.found)).term_of
        self.columns = {j: term_of[i] for j, i in variable_at.items()}
        self.groups = {
            name: term_of.get(of_group.get(name, -1), UNUSABLE) for name in self.positions
        }

    def items(self, selection: Any, argument: str) -> list[tuple[Hashable, int]]:
        """The name and the term of each column or group that is listed, the groups first."""
        named = []
        if self.groups and selection is not None and not hasattr(selection, "proven"):
            several = isinstance(selection, Iterable) and not isinstance(selection, str | bytes)
            listed = list(selection) if several else [selection]
            named = [item for item in listed if self.is_group(item)]
            selection = [item for item in listed if not self.is_group(item)]
            if len(set(named)) < len(named):
                raise ValueError(f"{argument} lists a group twice: {listing(named)}.")
        try:
            positions = inputs.positions(selection, self.table, argument)
        except ValueError as error:
            unknown = self.groups and ("not a column" in str(error) or "no names" in str(error))
            if not unknown:
                raise
            near = next(filter(None, (suggestion(item, self.groups) for item in selection)), "")
            raise ValueError(f"{error} The groups are {listing(self.groups)}.{near}") from None
        columns = [(self.table.columns[j], self.columns.get(j, UNUSABLE)) for j in positions]
        return [(name, self.groups[name]) for name in named] + columns

    def terms(self, selection: Any, argument: str) -> list[int]:
        return [term for _, term in self.items(selection, argument)]

    def label(self, key: Any) -> Any:
        """A column's name in place of its position, if that reads as a name."""
        label = self.table.columns[key] if is_whole(key) else key
        return label if isinstance(label, str) and not self.is_group(label) else key

    def is_group(self, item: Any) -> bool:
        """An integer is always a column's position."""
        return isinstance(item, Hashable) and not is_whole(item) and item in self.groups

    def _read_groups(self, groups: Any) -> dict[Hashable, tuple[int, ...]]:
        found: dict[Hashable, tuple[int, ...]] = {}
        owners: dict[int, Hashable] = {}
        for name, columns in _pairs(groups, "groups", "{name: columns}"):
            found[name] = inputs.positions(columns, self.table, f"groups[{shown(name)}]")
            if not found[name]:
                raise ValueError(
                    f"groups[{shown(name)}] is empty. Give it columns, or leave it out."
                )
            for j in found[name]:
                column = shown(self.table.columns[j])
                if j in self.targets:
                    raise ValueError(
                        f"groups[{shown(name)}] has the target, {column}. Take it out."
                    )
                if owners.setdefault(j, name) != name:
                    raise ValueError(
                        f"Column {column} is in two groups, {shown(owners[j])} and {shown(name)}. "
                        "Take it out of one, or tie it to both with requires=."
                    )
        for j, label in enumerate(self.table.columns if self.table.named else ()):
            if label in found and j not in found[label]:
                raise ValueError(
                    f"Group {shown(label)} has the name of a column that is not in it. Rename it."
                )
        return found


def _pairs(mapping: Any, argument: str, shape: str) -> list[tuple[Any, Any]]:
    if mapping is None:
        return []
    if not hasattr(mapping, "items"):
        raise ValueError(f"{argument} must be a mapping, {shape}, not {shown(mapping)}.")
    return list(mapping.items())


def _read_requires(requires: Any, names: _Names) -> set[tuple[int, int]]:
    pairs = set[tuple[int, int]]()
    for key, needs in _pairs(requires, "requires", "{column or group: what it needs}"):
        (term,) = names.terms([key], "requires")
        needed = names.terms(needs, f"requires[{shown(key)}]")
        pairs.update((term, other) for other in needed if term != UNUSABLE)
    return pairs


def _read_quotas(quotas: Any, names: _Names) -> tuple[Quota, ...]:
    shape = "quotas must be a list of (columns, at_least, at_most)"
    if quotas is None:
        return ()
    if isinstance(quotas, Mapping | str) or not isinstance(quotas, Iterable):
        raise ValueError(f"{shape}, not {shown(quotas)}.")
    found = []
    for i, quota in enumerate(quotas):
        argument = f"quotas[{i}]"
        if not isinstance(quota, tuple | list) or len(quota) != 3:
            raise ValueError(
                f"{shape}, with None for an open end, but {argument} is {shown(quota)}."
            )
        listed = names.terms(quota[0], argument)
        low = 0 if quota[1] is None else inputs.whole(quota[1], f"at_least in {argument}", 0)
        high = math.inf if quota[2] is None else inputs.whole(quota[2], f"at_most in {argument}", 0)
        if low > high:
            raise ValueError(f"{argument} asks for at least {low} and at most {high}. Change one.")
        if low > len(listed):
            raise ValueError(
                f"{argument} asks for at least {low} of {len(listed)} columns or groups. Lower it."
            )
        counted = tuple(sorted(term for term in listed if term != UNUSABLE))
        found.append(Quota(counted, low, int(min(high, len(listed)))))
    return tuple(found)


def _read_costs(costs: Any, names: _Names, excluded: set[int]) -> list[float]:
    """A group costs its own price if it has one, and otherwise the sum of its columns' prices."""
    entries = list(costs.items()) if hasattr(costs, "items") else _in_order(costs, names)
    if hasattr(costs, "index") and hasattr(costs, "items") and names.table.named:
        labels = set(names.table.columns)  # a Series is paired by label, even by one like 850
        if all(key in labels for key, _ in entries):
            entries = [(str(key) if is_whole(key) else key, cost) for key, cost in entries]
    of_groups: dict[int, float] = {}
    of_columns: dict[int, list[float]] = {}
    for key, cost in entries:
        price = inputs.number(cost, f"The cost of {shown(key)} in costs", 0, 1e300)
        if names.is_group(key):
            of_groups[names.groups[key]] = price
    columns = [(key, cost) for key, cost in entries if not names.is_group(key)]
    terms = names.terms([key for key, _ in columns], "costs")
    for term, (_, cost) in zip(terms, columns, strict=True):
        of_columns.setdefault(term, []).append(float(cost))
    if twice := sorted((of_groups.keys() & of_columns.keys()) - {UNUSABLE}):
        raise ValueError(
            f"costs prices group {listing(names.found[t].name for t in twice)} and also its "
            "columns. Give the price of the group or the prices of its columns, not both."
        )
    every = range(len(names.found))
    if unpriced := sorted(set(every).difference(of_groups, of_columns, excluded)):
        inputs.warn(
            f"costs has no price for {listing(names.found[t].name for t in unpriced)}, which is "
            "taken to cost nothing. Give a price of 0 to say so."
        )
    return [of_groups.get(t, math.fsum(of_columns.get(t, ()))) for t in every]


def _in_order(costs: Any, names: _Names) -> list[tuple[Any, Any]]:
    """A sequence has a price for each column, with or without the target, or for each term."""
    if isinstance(costs, str | set) or not isinstance(costs, Iterable):
        raise ValueError(f"costs must be a mapping, a Series or a sequence, not {shown(costs)}.")
    prices, every = list(costs), range(len(names.table.columns))
    candidates = [j for j in every if j not in names.targets]
    group_at = {j: name for name, positions in names.positions.items() for j in positions}
    terms = list(dict.fromkeys(group_at.get(j, j) for j in candidates))
    for keys in (every, candidates, terms):
        if len(keys) == len(prices):
            return [(names.label(key), price) for key, price in zip(keys, prices, strict=True)]
    raise ValueError(
        f"costs has {len(prices)} prices for {len(candidates)} columns. Give one for each column, "
        "or a mapping from columns and groups to prices."
    )
