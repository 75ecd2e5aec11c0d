"""Everything that a result holds. `documents` has its form in a saved file."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from toolkit.subsets.problem.constraints import Constraints
from toolkit.subsets.problem.nodes import Node
from toolkit.subsets.results.regression import Regression
from toolkit.subsets.results.training import Training

VERSION = 3
EXACT = ("exact", "enumerate")
SCORES = ("bic", "aic", "aicc")
METHODS = (*EXACT, "forward", "backward", "swap", "anneal", "genetic")


@dataclass(frozen=True)
class Question:
    """What was asked. A search resumes only under the same question."""

    criterion: str
    method: str
    sizes: tuple[int, ...]  # those that are searched
    top: int
    scale: bool
    components: tuple[int, ...] | None
    effect_rank: int
    include: tuple[int, ...]
    free: tuple[int, ...]
    variables: tuple[int, ...]  # their positions in the table; all other numbers count in this list
    columns: tuple[Hashable, ...]  # their names
    fingerprint: str  # of the numbers that were given
    constraints: Constraints | None = None  # None if `include` and `free` say it all
    intercept: bool = True
    family: str | None = None
    infeasible: tuple[int, ...] = ()  # sizes that were asked for, and that the constraints rule out
    ridge: float = 0.0
    by: str | float | None = None  # what `best_model` minimises; its `sizes` may be none, or hold 0

    @cached_property
    def allowed(self) -> frozenset[int]:
        """The variables that may be chosen."""
        return frozenset(self.include + self.free)


class Place(NamedTuple):
    """One kept subset."""

    members: tuple[int, ...]
    loss: float
    value: float
    regression: Regression | None = None  # only if it was read from a file


@dataclass(frozen=True)
class Standing:
    """How one size stands. It has no places if no independent, allowed subset was found."""

    places: tuple[Place, ...]  # best first
    floor: float  # no subset that is still open has a smaller loss
    bound: float
    proven: bool


@dataclass(frozen=True)
class Record:
    """A whole search."""

    question: Question
    standings: tuple[Standing, ...]  # one for each size
    open: tuple[Node, ...]
    nodes: int
    operations: int | None
    seconds: float
    stopped: str | None  # "time limit", "interrupt", or "checkpoint" while it was still running
    training: Training | None = field(default=None, compare=False)  # None from a file of format 1


class Unfinished(NamedTuple):
    """What the search for one model needs to carry on."""

    open: tuple[Node, ...]
    nodes: int
    seconds: float


class CrossValidation(NamedTuple):
    """What chose the size and the ridge under by="cv"."""

    sizes: tuple[int, ...]
    ridges: tuple[float, ...]
    errors: tuple[tuple[float, ...], ...]  # by size and then by ridge; NaN if it was not scored


class Choice(NamedTuple):
    """One subset, apart from the search that found it."""

    question: Question
    training: Training | None
    place: Place
    bound: float
    proven: bool
    gap: float | None = None
    search: Unfinished | None = None  # from `best_model`
    cv: CrossValidation | None = None
