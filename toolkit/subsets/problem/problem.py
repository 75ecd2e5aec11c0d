"""A checked question: a criterion, the variables, and which subsets of them are allowed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import limits
from toolkit.kernels import space as forms
from toolkit.kernels.space import Space
from toolkit.subsets.losses import factors
from toolkit.subsets.losses.forms import FORMS
from toolkit.subsets.problem import criteria
from toolkit.subsets.problem.conflicts import conflict
from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.criteria import CRITERIA, Criterion, ValueInputs
from toolkit.subsets.problem.dependencies import dependencies_of, with_basis
from toolkit.subsets.problem.sample import Sample, model_data
from toolkit.subsets.problem.targets import Sources


@dataclass(eq=False)
class Problem:
    """Variables are numbered as the rows of `sample.variables`; `sample.kept` maps them back.

    A subset's *size* counts its terms and its *width* its variables. They differ only with groups.
    """

    sample: Sample
    criterion: str
    scale: bool
    constraints: Constraints
    components: tuple[int, ...] | None  # gcd; None for as many as the size
    effect: np.ndarray  # supervised criteria: the target rows
    effect_rank: int
    _spaces: dict[tuple[int, ...], Space] = field(default_factory=dict)
    _common_widths: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Under "det" and "cancor" a loss depends on the basis, so dependent terms stay barred.
        found = dependencies_of(self.sample, self.constraints) if self.definition.monotone else ()
        if found != self.constraints.dependencies:
            self.constraints = replace(self.constraints, dependencies=found)
        self._check_include()
        self._check_groups()

    def _check_include(self) -> None:
        sample, forced = self.sample, list(self.include)
        if sample.ridge or not forced:
            return
        if criteria.independent_basis(sample.variables[forced]) is None:
            raise ValueError(
                "The columns of include are linearly dependent: "
                f"{inputs.listing(sample.names[j] for j in forced)}. Leave out any that the others "
                "determine; toolkit.redundant_columns finds them."
            )

    def _check_groups(self) -> None:
        terms = self.constraints.terms
        choosable = self.constraints.forced_terms + self.constraints.free_terms
        if dependent := [terms[t] for t in choosable if terms[t].redundant]:
            groups = inputs.listing(term.name for term in dependent)
            at = self.sample.kept[[j for term in dependent for j in term.redundant]]
            columns = inputs.listing(self.sample.table.columns[j] for j in at)
            cause = f"The columns of group {groups} are linearly dependent"
            if not self.definition.monotone:
                raise ValueError(f"{cause}, so {self.criterion} has no value. Drop {columns}.")
            inputs.warn(f"{cause}: {columns} adds nothing to the others of its group.")

    def with_ridge(self, ridge: float) -> "Problem":
        """The same question with another ridge. Its terms keep their numbers."""
        if ridge == self.sample.ridge:
            return self
        sample = replace(self.sample, ridge=ridge)
        terms = tuple(with_basis(term, sample) for term in self.constraints.terms)
        constraints = self.constraints
        if terms != constraints.terms:
            constraints = replace(constraints, terms=terms, dependencies=())
        return replace(self, sample=sample, constraints=constraints, _spaces={}, _common_widths={})

    @property
    def definition(self) -> Criterion:
        return CRITERIA[self.criterion]

    @property
    def include(self) -> tuple[int, ...]:
        """The variables that every allowed subset has."""
        return self.constraints.include

    @property
    def free(self) -> tuple[int, ...]:
        """The other variables that may be chosen."""
        return self.constraints.free

    @cached_property
    def rank(self) -> int:
        """The largest width that the allowed columns can fill."""
        if self.sample.ridge:  # which makes any columns independent
            return len(self.include + self.free)
        return factors.rank(self.sample.variables[list(self.include + self.free)])

    def space(self, width: int) -> Space:
        """The same object for every width, unless the width picks the components of gcd."""
        chosen = self._components(width)
        if chosen not in self._spaces:
            self._spaces[chosen] = self._build(chosen)
        return self._spaces[chosen]

    def value(self, loss: float, width: int) -> float:
        capped = min(loss, 1.0) if self.definition.monotone else loss
        return float(self.definition.value(max(capped, 0.0), self._value_inputs(width)))

    def widths(self, size: int) -> range:
        """A range that holds the width of every allowed, independent subset of that size."""
        if not self.constraints.grouped:
            return range(size, size + 1)
        widths = self.constraints.widths(size)
        return range(widths.start, min(widths.stop, self.rank + 1))

    def common_width(self, size: int) -> int:
        """The width at which subsets of that size are compared: the one with the highest values."""
        if size not in self._common_widths:
            widths = self.widths(size) or [size]
            self._common_widths[size] = max(widths[0], widths[-1], key=lambda k: self.value(0, k))
        return self._common_widths[size]

    def restate(self, loss: float, width: int, other: int) -> float:
        """The loss that a subset of the `other` width would need for the same value."""
        inverse = self.definition.loss
        if width == other or inverse is None or loss == np.inf:
            return loss
        value = self.value(loss, width)
        if value == self.value(loss, other):
            return loss
        return max(float(inverse(value, self._value_inputs(other))), 0.0)

    def order(self, entry: tuple[float, tuple[int, ...]]) -> tuple[float, tuple[int, ...]]:
        """The key that sorts the (loss, members) of one size, the best first."""
        loss, members = entry
        common = self.common_width(self.constraints.size(members))
        return criteria.grade(self.space(common), self.restate(loss, len(members), common)), members

    def sizes(self, sizes: Any) -> list[int]:
        """The requested sizes that are feasible, in order."""
        return self.split_sizes(sizes)[0]

    def split_sizes(self, sizes: Any) -> tuple[list[int], list[int]]:
        """The requested sizes in order: those that some allowed subset has, and the others."""
        asked = self._default_sizes() if sizes is None else _read_sizes(sizes)
        if not self.constraints.active:
            self._check_sizes(asked)
            return asked, []
        allowed = self.constraints.feasible(asked)
        if not allowed:
            raise ValueError(conflict(self.constraints, asked))
        feasible = [size for size in allowed if size <= self.rank and self.widths(size)]
        if not feasible:
            raise ValueError(
                f"The allowed subsets of size {inputs.listing(allowed)} have more columns than the "
                f"rank, {self.rank}, so none is independent. Ask for a smaller size."
            )
        return feasible, sorted(set(asked).difference(feasible))

    def _default_sizes(self) -> list[int]:
        """Up to 10, or all that a budget can pay for; and always the smallest that is allowed."""
        constraints = self.constraints
        smallest = max(len(constraints.forced_terms), 1)
        if not constraints.active:
            return list(range(smallest, max(min(10, self.rank), smallest) + 1))
        largest = max(constraints.extreme_size(largest=False), 10)
        if constraints.budget is not None:
            largest = self.rank
        largest = min(largest, constraints.extreme_size(largest=True))
        while largest > smallest and (largest > self.rank or not self.widths(largest)):
            largest -= 1
        return list(range(smallest, max(largest, constraints.extreme_size(largest=False)) + 1))

    def _check_sizes(self, sizes: list[int]) -> None:
        if sizes[0] < (smallest := len(self.include)):
            raise ValueError(
                f"Size {sizes[0]} is too small: a size counts the included columns, and include "
                f"has {smallest}. Ask for sizes of {smallest} or more."
            )
        if sizes[-1] > self.rank:
            raise ValueError(
                f"Size {sizes[-1]} is above the rank, {self.rank}, of the "
                f"{len(self.include + self.free)} columns that may be chosen: no more than "
                f"{self.rank} are independent. Ask for sizes up to {self.rank}."
            )

    def _value_inputs(self, width: int) -> ValueInputs:
        return ValueInputs(width, len(self._components(width)) or self.effect_rank, self._unit)

    def _components(self, width: int) -> tuple[int, ...]:
        return (self.components or tuple(range(width))) if self.definition.takes_components else ()

    @cached_property
    def _sources(self) -> Sources:
        deviations = np.ones(len(self.sample.kept)) if self.scale else self.sample.deviations
        return Sources(self.sample.variables, deviations, self.effect)

    @cached_property
    def _unit(self) -> float:
        return self.definition.unit(self._sources)

    @cached_property
    def _variables(self) -> np.ndarray:
        p, r = self.sample.variables.shape
        # With a coordinate for every variable, a search can see which few are dependent.
        width = max(r, self.effect.shape[1], p if p <= 1.25 * r else 0)
        if width == r and r % 8 == 0 and self.sample.variables.flags.c_contiguous:
            return self.sample.variables  # a copy of a large table would be a waste
        return factors.padded(self.sample.variables, width)

    def _build(self, components: tuple[int, ...]) -> Space:
        code, targets = self.definition.form, self.definition.targets(self._sources, components)
        if forms.is_canonical(code) and len(targets) == 1:
            code = forms.TRACE  # with one target, all three losses are what is left of it
        form = FORMS[code]
        targets = factors.padded(targets / form.length(targets), self._variables.shape[1])
        weights = form.weights(self._sources.variances)
        data = model_data(self.sample) if code == forms.DEVIANCE else None
        power = form.power(len(targets))
        return Space(self._variables, targets, weights, code, power, data, self.sample.ridge)


def _read_sizes(sizes: Any) -> list[int]:
    several = np.iterable(sizes) and not isinstance(sizes, str)
    listed = islice(sizes, limits.MAX_COLUMNS + 1) if several else [sizes]
    found = sorted({inputs.whole(size, "Each of sizes", 1) for size in listed})
    if not found:
        raise ValueError("sizes is empty. Give a size, or several, such as range(1, 6).")
    return found
