"""Leaps and bounds in plain Python, recording its tree: to be read and drawn, not to be fast."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.subsets.losses.forms import FORMS
from toolkit.subsets.problem import criteria, defaults
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.problem.problem import Problem
from toolkit.tracebacks import public

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_VARIABLES = 60
MAX_NODES = 50_000
BOUNDS = ("superset", "spectral")

Variables = tuple[int, ...]


class Node(NamedTuple):
    """The subsets that hold all of `included` and take the rest from `free`."""

    parent: int | None  # its position in the tree's list of nodes
    move: str  # "+a" if it differs from its parent by including a, "-a" if by excluding it
    included: tuple[Hashable, ...]
    free: tuple[Hashable, ...]
    bound: float  # none of its subsets has a higher value; at a leaf, the subset's own
    outcome: str  # "branched", "pruned", or at a leaf "record" (the best so far) or "worse"
    subsets: int  # how many subsets of the wanted size it stands for


@public
@dataclass(frozen=True, eq=False)
class SearchTree:
    """The nodes of one search, in the order of their visits."""

    criterion: str
    nodes: tuple[Node, ...] = field(repr=False)
    # For each variable, the bounds of the root's two halves: with it, and without it.
    _halves: dict[Hashable, tuple[float, float]] = field(default_factory=dict, repr=False)

    @property
    def best(self) -> Node:
        """The last record, whose `included` is the best subset and `bound` its value."""
        return [node for node in self.nodes if node.outcome == "record"][-1]

    def prices(self) -> "pd.DataFrame":
        """For each variable, how far the root's bound falls if it is included, or excluded."""
        import pandas as pd

        halves = pd.DataFrame(self._halves, ["included", "excluded"]).T.rename_axis("variable")
        return (self.nodes[0].bound - halves).clip(lower=0)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each node."""
        import pandas as pd

        return pd.DataFrame(self.nodes).astype({"parent": "Int64"}).rename_axis("node")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The tree, with each node's move and bound."""
        from toolkit.plots.tree import plot_tree

        return plot_tree(self, ax)


@public
def search_tree(
    data: Any = None,
    size: Any = None,
    *,
    cov: Any = None,
    scale: bool = defaults.TRUE,
    criterion: str = "rm",
    target: Any = None,
    order: Any = None,
    missing: str = "raise",
    bound: str = "superset",
) -> SearchTree:
    """Find the best subset of one size by the textbook's leaps and bounds, and keep the tree.

    Variables are decided in `order`, which by default starts with the one that the full set would
    miss most. `bound="spectral"` also bounds a node by the best subspace that its free variables
    span. Without an `order` it then splits where the product of the two prices is largest.

    `best_subsets` is far faster, and is the one to use for answers. `det` and `cancor` are refused:
    a superset does not bound them.

    Parameters
    ----------
    data : a 2-D array or a frame, with one row for each observation.
    size : how many columns to choose.
    cov : a covariance or correlation matrix in place of `data`.
    scale : whether columns are judged by their correlations, or (False) by their covariances.
    criterion : the name of a criterion of `best_subsets`.
    target : numbers or class labels, for a criterion that needs them.
    order : the columns, by name or position, in the order in which they are decided.
    missing : "raise", or "drop" to leave out the rows that have a gap.
    bound : "superset" or "spectral".

    Returns
    -------
    `SearchTree`, with every node that was visited and the best subset.

    Examples
    --------
    >>> tree = search_tree(cov=[[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]], size=2)
    >>> sorted(tree.best.included), round(tree.best.bound**2, 4)
    ([0, 1], 0.9067)
    """
    if not criteria.CRITERIA[inputs.choice(criterion, "criterion", criteria.CRITERIA)].monotone:
        raise ValueError(f"A superset does not bound {criterion}. Use best_subsets for it.")
    spectral = inputs.choice(bound, "bound", BOUNDS) == "spectral"
    problem = pose(data, cov=cov, scale=scale, criterion=criterion, target=target, missing=missing)
    if len(problem.free) > MAX_VARIABLES:
        raise ValueError(f"search_tree takes up to {MAX_VARIABLES} columns. Use best_subsets.")
    (size,) = problem.sizes(inputs.whole(size, "size", 1))
    search = _Search(problem, size, spectral, by_prices=spectral and order is None)
    search.visit(None, "", (), search.by_importance() if order is None else _given(order, problem))
    halves = {}
    for u in search.settled((), problem.free)[1]:
        inside, outside = (problem.value(loss, size) for loss in search.halves((), problem.free, u))
        halves[search.names((u,))[0]] = inside, outside
    return SearchTree(criterion, tuple(search.nodes), halves)


class _Search:
    """Works with losses, which fall as values rise and stay accurate where values are near 1."""

    def __init__(self, problem: Problem, size: int, spectral: bool, by_prices: bool) -> None:
        self.problem, self.size, self.spectral, self.by_prices = problem, size, spectral, by_prices
        self.nodes: list[Node] = []
        self.floors: list[float] = []  # of the loss, for each of those nodes
        self.best = math.inf

    def visit(self, parent: int | None, move: str, included: Variables, free: Variables) -> None:
        """Settle all the subsets that hold `included` and take the rest from `free`."""
        included, free = self.settled(included, free)
        loss = self.floor(included, free)
        if free and parent is not None:  # a node's subsets are among its parent's
            loss = max(loss, self.floors[parent])
        if loss >= self.best:
            outcome = "pruned" if free else "worse"
        elif free:
            outcome = "branched"
        else:
            outcome, self.best = "record", loss
        here = self.record(parent, move, included, free, loss, outcome)
        if outcome == "branched":
            u = self.dearest(included, free, loss) if self.by_prices else free[0]
            (name,), others = self.names((u,)), tuple(v for v in free if v != u)
            self.visit(here, f"+{name}", (*included, u), others)
            self.visit(here, f"-{name}", included, others)

    def settled(self, included: Variables, free: Variables) -> tuple[Variables, Variables]:
        """A node that has one subset left has no free variables."""
        if len(included) == self.size:
            return included, ()
        return (included + free, ()) if len(included + free) == self.size else (included, free)

    def floor(self, included: Variables, free: Variables) -> float:
        """No subset of a node loses less than this."""
        loss = self.loss(included + free)
        if not (self.spectral and free):
            return loss
        space, adds = self.problem.space(self.size), np.array([self.size - len(included)])
        subspace = FORMS[space.form].bound(space, list(included), list(free), adds)
        return max(loss, float(subspace[0]))

    def halves(self, included: Variables, free: Variables, u: int) -> tuple[float, float]:
        """The floors of a node's subsets that have u, and of those that lack it."""
        others = tuple(v for v in free if v != u)
        inside, outside = self.settled((*included, u), others), self.settled(included, others)
        return self.floor(*inside), self.floor(*outside)

    def dearest(self, included: Variables, free: Variables, floor: float) -> int:
        """The variable whose prices have the largest product, so that both halves soon close."""

        def product(u: int) -> float:
            return math.prod(np.clip(self.halves(included, free, u), floor, 1) - floor)

        return max(free, key=product)

    def loss(self, variables: Variables) -> float:
        loss = criteria.loss(self.problem.space(self.size), variables)
        # Dependent variables are no candidate themselves, and bound nothing inside them.
        return 0.0 if math.isinf(loss) and len(variables) > self.size else loss

    def by_importance(self) -> Variables:
        every = self.problem.free
        if len(every) == self.size:
            return every
        missed = {u: self.loss(tuple(v for v in every if v != u)) for u in every}
        return tuple(sorted(every, key=lambda u: -missed[u]))

    def names(self, variables: Variables) -> tuple[Hashable, ...]:
        sample = self.problem.sample
        return tuple(sample.table.columns[sample.kept[u]] for u in variables)

    def record(
        self,
        parent: int | None,
        move: str,
        included: Variables,
        free: Variables,
        loss: float,
        outcome: str,
    ) -> int:
        if len(self.nodes) == MAX_NODES:
            raise ValueError(f"The tree has more than {MAX_NODES:,} nodes. Use best_subsets.")
        bound = self.problem.value(loss, self.size)
        count = math.comb(len(free), self.size - len(included))
        self.nodes.append(
            Node(parent, move, self.names(included), self.names(free), bound, outcome, count)
        )
        self.floors.append(loss)
        return len(self.nodes) - 1


def _given(order: Any, problem: Problem) -> Variables:
    numbers = {j: u for u, j in enumerate(problem.sample.kept.tolist())}
    listed = [j for j in inputs.positions(order, problem.sample.table, "order") if j in numbers]
    if absent := [problem.sample.table.columns[j] for j in numbers if j not in listed]:
        raise ValueError(f"order must list every column, but lacks {inputs.listing(absent)}.")
    return tuple(numbers[j] for j in listed)
