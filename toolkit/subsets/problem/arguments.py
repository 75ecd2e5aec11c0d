"""From the arguments of a public function to a checked problem."""

from itertools import islice
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table, limits, listing
from toolkit.inputs.messages import shown
from toolkit.subsets.problem import defaults, effects, families, observations, sample
from toolkit.subsets.problem.constraint_arguments import read_constraints
from toolkit.subsets.problem.criteria import CRITERIA
from toolkit.subsets.problem.formulas.terms import TermNames
from toolkit.subsets.problem.observations import Observations
from toolkit.subsets.problem.problem import Problem
from toolkit.subsets.problem.sample import Sample

MAX_RIDGE = 1e100  # so that its products with sums of squares stay finite


def pose(
    data: Any = None,
    *,
    cov: Any = None,
    scale: Any = defaults.TRUE,
    criterion: Any = defaults.RM,
    components: Any = None,
    target: Any = None,
    effect: Any = None,
    effect_rank: Any = None,
    include: Any = (),
    exclude: Any = (),
    formula: Any = None,
    sample_weight: Any = None,
    intercept: Any = defaults.TRUE,
    groups: Any = None,
    requires: Any = None,
    quotas: Any = (),
    costs: Any = None,
    budget: Any = None,
    missing: Any = "raise",
    family: Any = None,
    ridge: Any = 0.0,
    offset: Any = None,
    trials: Any = None,
    widest: int | None = None,
    widest_tall: int | None = None,
) -> Problem:
    """Check the arguments that the public functions share.

    `data` may be `Observations` that were read already. An exact search gives as `widest` the most
    columns that it can choose from without a ridge. `widest_tall` takes its place for a regression
    on a table with more rows than columns.
    """
    criterion = read_criterion(criterion, formula, target, family, trials)
    ridge = read_ridge(ridge, criterion)
    if ridge and widest is not None:
        widest = limits.MAX_COLUMNS
    scale = cov is None if defaults.is_omitted(scale) else inputs.flag(scale, "scale")
    components = _read_components(components, criterion)
    _check_sources(data, cov, effect, effect_rank)
    if family is not None and criterion != "deviance":
        raise ValueError(f"family belongs to criterion='deviance', not {criterion!r}. Set that.")
    # What groups and requirements exclude is known only once they are read.
    early = widest if groups is None and requires is None else None
    if cov is not None:
        _check_no_rows(formula, sample_weight, intercept, missing, offset, trials)
        _check_supervision(criterion, target is not None, effect is not None, True)
        table = inputs.read_matrix(cov)
        _check_table_width(table, exclude, (), early)
        given = sample.from_cov(table)
    else:
        if not isinstance(data, Observations):
            data = read_observations(
                data,
                criterion,
                target,
                formula,
                sample_weight,
                intercept,
                missing,
                offset=offset,
                trials=trials,
                widest=width_limit(widest, ridge, exclude, groups, requires),
                exclude=exclude,
            )
        _check_supervision(criterion, data.target is not None, effect is not None, False)
        if data.design is None:
            taken = data.aside + (data.target.taken if data.target else ())
            tall = len(data.table.values) > len(data.table.columns)
            if widest_tall and criterion == "r2" and tall and early and not ridge:
                widest = early = widest_tall
            _check_table_width(data.table, exclude, taken, early)
        given = sample.from_data(data)
    given.ridge = ridge
    rows, rank = np.empty((0, 0)), 0
    if effect is not None:
        rows, rank = effects.from_effect(given, effect, effect_rank, criterion)
    elif criterion == "wald":
        (given, rows), rank = effects.wald_model(given), 1
    elif given.target is not None:
        if criterion == "deviance":
            given.family = families.read_family(data, family)
            families.weigh_vectors(given)
        rows = effects.from_target(given, criterion)
        rank = len(rows)
    limiting = {"include": include, "exclude": exclude, "groups": groups, "requires": requires}
    limiting |= {"quotas": quotas, "costs": costs, "budget": budget}
    if given.design is not None:
        limiting = TermNames(given.design, groups).constraints(limiting)
    constraints = read_constraints(given, **limiting)
    _check_width(len(constraints.include + constraints.free), widest)
    return Problem(given, criterion, scale, constraints, components, rows, rank)


def variable_numbers(given: Sample, selection: Any, name: str) -> tuple[int, ...]:
    """The sorted rows of `given.variables` for some columns."""
    chosen = inputs.positions(selection, given.table, name)
    numbers = {j: i for i, j in enumerate(given.kept.tolist())}
    if unusable := [given.table.columns[j] for j in chosen if j not in numbers]:
        raise ValueError(
            f"{name} has column {listing(unusable)}, which is constant or the target. Leave it out."
        )
    return tuple(sorted(numbers[j] for j in chosen))


def read_criterion(
    criterion: Any, formula: Any, target: Any = None, family: Any = None, trials: Any = None
) -> str:
    """One that was left out follows from the other arguments."""
    if defaults.is_omitted(criterion):
        if family is not None or trials is not None:
            return "deviance"
        if formula is not None or target is not None:
            return "r2"
    return inputs.choice(criterion, "criterion", CRITERIA)


def read_ridge(ridge: Any, criterion: str) -> float:
    try:
        found = inputs.number(ridge, "ridge", 0, MAX_RIDGE)
    except ValueError:
        raise ValueError(
            f"ridge must be a number from 0 to {MAX_RIDGE:g}, not {shown(ridge)}. Leave it out for "
            "no shrinkage, or try 0.1; best_model(by='cv') chooses one."
        ) from None
    if found and criterion not in ("r2", "deviance"):
        raise ValueError(
            f"ridge shrinks the slopes of criterion='r2' or 'deviance', and {criterion!r} has "
            "none. Leave it out, or use one of those with a target."
        )
    return found


def read_observations(
    data: Any,
    criterion: str,
    target: Any = None,
    formula: Any = None,
    sample_weight: Any = None,
    intercept: Any = defaults.TRUE,
    missing: Any = "raise",
    *,
    offset: Any = None,
    trials: Any = None,
    widest: int | None = None,
    exclude: Any = (),
) -> Observations:
    """Read the arguments that say which rows and columns there are."""
    missing = inputs.choice(missing, "missing", inputs.MISSING)
    intercept = None if defaults.is_omitted(intercept) else inputs.flag(intercept, "intercept")
    if formula is None and target is not None:
        _check_supervision(criterion, True, False, False)
    by_likelihood = criterion == "deviance"
    found = observations.read(
        data,
        target,
        formula,
        sample_weight,
        missing,
        intercept,
        by_likelihood,
        offset=offset,
        trials=trials,
        widest=widest,
        exclude=exclude,
    )
    if not by_likelihood and found.trials is not None:
        raise ValueError(f"trials belongs to criterion='deviance', not {criterion!r}. Set that.")
    if not by_likelihood and found.offset is not None:
        raise ValueError(
            f"An offset belongs to criterion='deviance', not {criterion!r}. Pass family='poisson' "
            "or 'binomial'; for least squares, subtract the offset from the target."
        )
    if found.rows.gaps and criterion in ("deviance", "wald"):
        raise ValueError(
            f"criterion={criterion!r} fits whole rows, and missing='pairwise' gives only "
            "correlations. Fill in the gaps, or pass missing='drop'."
        )
    return found


def width_limit(
    widest: int | None, ridge: float, exclude: Any, groups: Any, requires: Any
) -> int | None:
    """The most columns that a formula may build, or None if that is not known before it has.

    Groups and requirements can carry an exclusion further.
    """
    nothing_excluded = isinstance(exclude, tuple | list) and not exclude
    if widest is None or not (nothing_excluded or (groups is None and requires is None)):
        return None
    return limits.MAX_COLUMNS if ridge else widest


def check_second_argument(data: Any, sizes: Any) -> None:
    """scikit-learn's habit puts the target second, where whole numbers would pass for sizes."""
    shape = getattr(data, "shape", ())
    if len(shape) == 2 and getattr(sizes, "shape", ())[:1] == shape[:1] > (1,):
        raise ValueError(
            "The second argument is sizes, but it has a value for each row of data. Pass a target "
            "as target=, with a criterion such as 'r2' or 'wilks'."
        )


def _check_sources(data: Any, cov: Any, effect: Any, effect_rank: Any) -> None:
    if (data is None) == (cov is None):
        raise ValueError("Pass either data (one row for each observation) or cov=, and not both.")
    if effect is None and effect_rank is not None:
        raise ValueError("effect_rank is the rank of effect=, which was not given.")


def _check_supervision(criterion: str, target: bool, effect: bool, cov: bool) -> None:
    """The flags say which of those were given."""
    if not CRITERIA[criterion].supervised:
        if target or effect:
            supervised = listing(name for name, c in CRITERIA.items() if c.supervised)
            raise ValueError(
                f"criterion={criterion!r} uses no target or effect. Leave that out, or choose a "
                f"supervised criterion: {supervised}."
            )
    elif criterion == "deviance" and (cov or effect or not target):
        raise ValueError("criterion='deviance' needs data, with target= or formula='y ~ ...'.")
    elif target == cov or effect != cov:
        raise ValueError(
            f"criterion={criterion!r} needs data with target= or formula='y ~ ...', or cov= with "
            "effect=."
        )


def _check_no_rows(
    formula: Any, sample_weight: Any, intercept: Any, missing: Any, offset: Any, trials: Any
) -> None:
    """Refuse what acts on the rows of data, since a matrix has none."""
    missing = inputs.choice(missing, "missing", inputs.MISSING)
    centred = defaults.is_omitted(intercept) or inputs.flag(intercept, "intercept")
    given = {
        "formula=": formula is not None,
        "sample_weight=": sample_weight is not None,
        "offset=": offset is not None,
        "trials=": trials is not None,
        "intercept=False": not centred,
        f"missing={missing!r}": missing != "raise",
    }
    for name in filter(given.get, given):
        raise ValueError(f"{name} acts on the rows of data, and cov= has none. Leave it out.")


def _check_table_width(
    table: Table, exclude: Any, taken: tuple[int, ...], widest: int | None
) -> None:
    """Refuse too many candidates before the work of factoring them."""
    if widest is not None and len(table.columns) > widest:
        barred = {*inputs.positions(exclude, table, "exclude"), *taken}
        _check_width(len(table.columns) - len(barred), widest)


def _check_width(count: int, widest: int | None) -> None:
    if widest is not None and count > widest:
        raise ValueError(
            f"An exact search chooses from up to {widest:,} columns, not {count:,}. Use "
            "method='swap', or leave fewer with exclude=. With ridge=, a regression takes "
            f"{limits.MAX_COLUMNS:,}."
        )


def _read_components(components: Any, criterion: str) -> tuple[int, ...] | None:
    if components is None:
        return None
    if not CRITERIA[criterion].takes_components:
        raise ValueError(f"components belongs to criterion='gcd', not {criterion!r}. Leave it out.")
    if not np.iterable(components):
        return tuple(range(inputs.whole(components, "components", 1, limits.MAX_COLUMNS)))
    listed = islice(components, limits.MAX_COLUMNS)
    found = [inputs.whole(j, "Each position in components", 0) for j in listed]
    if not found or len(set(found)) < len(found):
        raise ValueError(f"components needs a count or distinct positions, not [{listing(found)}].")
    return tuple(sorted(found))
