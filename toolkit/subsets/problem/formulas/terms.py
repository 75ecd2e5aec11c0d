"""A formula's terms as constraints: each is a group, and an interaction needs its main effects.

The caller names terms, or the columns of their frame. The search knows the columns of the design.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from toolkit.inputs import listing, number
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.messages import shown, suggestion
from toolkit.subsets.problem.formulas.design import Design
from toolkit.subsets.problem.formulas.spans import Term


class TermNames:
    """Turns what the caller wrote into the names of groups of the design's columns.

    A group of the caller's own holds whole terms, and takes their place. An idle interaction, which
    adds nothing to the terms that it contains, has no group: to ask for it is to ask for those.
    """

    def __init__(self, design: Design, groups: Any = None) -> None:
        self.design = design
        self.terms = {term.name: term for term in (*design.terms, *design.idle)}
        self.owner: dict[str, Hashable] = {term.name: term.name for term in design.terms}
        self.groups: dict[Hashable, list[str]] = {}
        merged: dict[str, Hashable] = {}
        for name, items in _items(groups, "groups"):
            argument = f"groups[{shown(name)}]"
            if not (terms := [self._term(item, argument) for item in _listed(items)]):
                raise ValueError(f"{argument} is empty. Give it terms, or leave it out.")
            if name in self.terms and name not in terms:
                raise ValueError(f"Group {shown(name)} has the name of another term. Rename it.")
            for term in filter(self.owner.__contains__, terms):
                if merged.setdefault(term, name) != name:
                    both = f"{shown(merged[term])} and {shown(name)}"
                    raise ValueError(f"Term {shown(term)} is in two groups, {both}. Use one.")
        self.owner |= merged
        for name, owner in self.owner.items():
            self.groups.setdefault(owner, []).extend(self.terms[name].columns)

    def names(self, selection: Any, argument: str) -> list[Hashable]:
        """The groups that hold the listed terms, or for an idle one the terms that it contains."""
        found: list[Hashable] = []
        for item in _listed(selection):
            if not (groups := self._holding([item], argument)):
                idle = self.terms[self._term(item, argument)]
                groups = [self.owner[lower.name] for lower in self.design.lower_order(idle)]
            found += groups
        return list(dict.fromkeys(found))

    def constraints(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `read_constraints`, from the caller's."""
        requires: dict[Hashable, set[Hashable]] = {name: set() for name in self.groups}
        for term in self.design.terms:
            needs = (self.owner[lower.name] for lower in self.design.lower_order(term))
            requires[self.owner[term.name]].update(needs)
        for key, items in _items(given["requires"], "requires"):
            needed = self.names(items, f"requires[{shown(key)}]")
            for group in self._holding([key], "requires"):
                requires[group].update(needed)
        quotas = given["quotas"]
        if isinstance(quotas, Iterable) and not isinstance(quotas, Mapping | str):
            quotas = [self._quota(quota, f"quotas[{i}]") for i, quota in enumerate(quotas)]
        return given | {
            "groups": self.groups,
            "include": self.names(given["include"], "include"),
            "exclude": self.excluded(given["exclude"]),
            "requires": {name: list(needs) for name, needs in requires.items() if needs},
            "quotas": quotas,
            "costs": None if given["costs"] is None else self._costs(given["costs"]),
        }

    def excluded(self, selection: Any) -> list[Hashable]:
        """To exclude a column of the frame is to exclude every term that reads it."""
        found: list[Hashable] = []
        readers: dict[str, list[Hashable]] = {str(name): [] for name in self.design.source}
        for term in self.design.terms:
            for column in self.design.reads([term]):
                readers[column].append(self.owner[term.name])
        for item in _listed(selection):
            if (name := self._text(item, "exclude")) in readers:
                found += readers[name]
            else:
                found += self._holding([item], "exclude")
        return list(dict.fromkeys(found))

    def _holding(self, items: Iterable[Any], argument: str) -> list[Hashable]:
        """The groups that are listed, or that hold a listed term."""
        found: list[Hashable] = []
        for item in items:
            if isinstance(item, Hashable) and not is_whole(item) and item in self.groups:
                found.append(item)
            elif (term := self._term(item, argument)) in self.owner:
                found.append(self.owner[term])
        return list(dict.fromkeys(found))

    def _term(self, item: Any, argument: str) -> str:
        """By its name, with its factors in any order; or by the one column that it alone reads."""
        name = self._text(item, argument)
        if name in self.terms:
            return name
        factors = sorted(name.replace(" ", "").split(":"))
        terms = self.terms.values()
        found = [t for t in terms if sorted(f.replace(" ", "") for f in t.factors) == factors]
        found = found or [term for term in terms if self.design.reads([term]) == [name]]
        if len(found) == 1:
            return found[0].name
        options = [term.name for term in found] or list(self.terms)
        raise ValueError(
            f"{argument} has {shown(name)}, which is not a term of the formula."
            f"{'' if found else suggestion(name, options)} Choose from {listing(options, 20)}."
        )

    def _text(self, item: Any, argument: str) -> str:
        """An integer is the position of a column in the caller's frame, as it is everywhere."""
        if not is_whole(item):
            return str(item)
        if not 0 <= item < (count := len(self.design.source)):
            raise ValueError(f"{argument} has position {item}, but positions run 0 to {count - 1}.")
        return str(self.design.source[item])

    def _quota(self, quota: Any, argument: str) -> Any:
        if not isinstance(quota, tuple | list) or len(quota) != 3:
            return quota  # `read_constraints` says what is wrong with it
        return self._holding(_listed(quota[0]), argument), *quota[1:]

    def _costs(self, costs: Any) -> dict[Hashable, float]:
        """An interaction of other terms costs nothing more, unless it has a price of its own."""
        source, terms = [str(name) for name in self.design.source], self.design.terms
        unused = set(source).difference(self.design.reads(terms), self.groups)
        found: dict[Hashable, float] = {
            term.name: 0.0 for term in terms if term.name in self.groups and self._is_paid(term)
        }
        for key, cost in costs.items() if hasattr(costs, "items") else self._in_order(costs):
            if self._text(key, "costs") not in unused:
                for group in self._holding([key], "costs"):
                    price = number(cost, f"The cost of {shown(key)} in costs", 0, 1e300)
                    found[group] = found.get(group, 0.0) + price
        return found

    def _is_paid(self, term: Term) -> bool:
        lower = self.design.lower_order(term)
        return set(self.design.reads([term])) <= set(self.design.reads(lower))

    def _in_order(self, costs: Any) -> Iterable[tuple[Hashable, Any]]:
        """A price for each column of the frame, for each that the terms read, or for each term."""
        prices, read = _listed(costs), set(self.design.reads(self.design.terms))
        source = [str(name) for name in self.design.source]
        for keys in (source, [name for name in source if name in read], list(self.groups)):
            if len(keys) == len(prices):
                return zip(keys, prices, strict=True)
        raise ValueError(
            f"costs has {len(prices)} prices for the {len(self.groups)} terms of the formula. Give "
            "a mapping from terms to prices."
        )


def _listed(selection: Any) -> list[Any]:
    if hasattr(selection, "proven") and hasattr(selection, "terms"):  # a Subset
        return list(selection.terms)
    if selection is None:
        return []
    several = isinstance(selection, Iterable) and not isinstance(selection, str | bytes)
    return list(selection) if several else [selection]


def _items(mapping: Any, argument: str) -> list[tuple[Any, Any]]:
    if mapping is not None and not hasattr(mapping, "items"):
        raise ValueError(f"{argument} must be a mapping, not {shown(mapping)}.")
    return [] if mapping is None else list(mapping.items())
