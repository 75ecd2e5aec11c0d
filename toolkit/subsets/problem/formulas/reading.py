"""From a formula and a frame to the columns of the design and the target."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table, limits, listing
from toolkit.inputs.causes import misspelling
from toolkit.inputs.conversion import check_split, is_a
from toolkit.inputs.messages import shown, suggestion
from toolkit.subsets.problem.formulas import expressions
from toolkit.subsets.problem.formulas.design import (
    Design,
    Factor,
    Product,
    Term,
    pandas_frame,
    plain_label,
)


class Evaluated(NamedTuple):
    """A formula on some rows of its frame."""

    design: Design
    table: Table  # the columns of the design, without one for the intercept
    response: Any  # the left side as a pandas frame, or None


class Formula:
    """A parsed formula, with the columns of the frame that it reads.

    `gaps` is a table of those columns that is NaN where they have a gap. Rows are picked from it
    before the formula is evaluated, so that a row which is left out adds no level and moves no
    mean.
    """

    def __init__(self, text: Any, data: Any, intercept: bool | None, aside: list[str]) -> None:
        """`intercept` is None if the caller left it to the formula."""
        if not isinstance(text, str):
            raise ValueError(f'formula must be text, such as "y ~ a + b", not {shown(text)}.')
        frame = pandas_frame(data, "data")
        check_split(frame, "data")
        self.text, self.source = text, tuple(getattr(data, "column_names", None) or data.columns)
        self.left, self.right = _sides(text, [c for c in frame.columns if c not in aside])
        written = any(map(_is_intercept, self.right))
        if intercept and not written:
            raise ValueError("The formula removes the intercept, against intercept=True. Use one.")
        self.intercept = written and intercept is not False
        self.right = [term for term in self.right if self.intercept or not _is_intercept(term)]
        self.reads = {
            factor.expr: _columns_read(factor, frame.columns)
            for term in (*self.left, *self.right)
            for factor in _factors(term)
        }
        self.coded = {c for key, read in self.reads.items() if key.startswith("C(") for c in read}
        _check_sides(self.left, self.right)
        self.frame = frame[list(dict.fromkeys(c for read in self.reads.values() for c in read))]
        self.frame = self.frame.infer_objects()
        self.kinds = {name: _kind(column) for name, column in self.frame.items()}
        marks = {
            name: np.where(column.isna(), np.nan, 1.0) if self.kinds[name] == "label" else column
            for name, column in self.frame.items()
        }
        numbers = [name for name, kind in self.kinds.items() if kind == "number"]
        if numbers:
            inputs.read_table(self.frame[numbers])  # for its warnings of slips, such as row numbers
        self.gaps = inputs.read_table(self.frame.assign(**marks), screen=False)
        if not is_a(data, "pandas", "DataFrame"):
            self.gaps = replace(self.gaps, index=None)

    def evaluate(self, rows: np.ndarray) -> Evaluated:
        """The design and the response on the rows at those positions."""
        import pandas as pd

        frame = self.frame.iloc[rows].reset_index(drop=True)
        frame = pd.DataFrame({name: self._typed(name, column) for name, column in frame.items()})
        built = _model_matrix(self.right, frame)
        design = self._describe(built.model_spec)
        columns = [column for term in design.terms for column in term.columns]
        limits.check_columns(len(columns), "The design of the formula")
        values = np.array(built[columns], dtype=float)
        if frame.isna().any(axis=None):  # formulaic codes a missing level as the baseline
            for j, column in enumerate(columns):
                values[frame[design.reads([design.term_of[column]])].isna().any(axis=1), j] = np.nan
        return Evaluated(design, Table(values, tuple(columns), True), self._response(frame))

    def _typed(self, name: str, column: Any) -> Any:
        """A column in the type that makes formulaic treat it as a statistician would."""
        coded = name in self.coded
        if self.kinds[name] == "label":
            return _categories(name, column, coded or column.dtype == "category")
        if column.isna().any():
            return column.astype(float)
        if self.kinds[name] == "boolean":
            return column.astype(bool)
        # A power of integers can overflow, but the levels of C() should be named as they were.
        return column.astype(np.int64 if coded and column.dtype.kind in "iu" else float)

    def _response(self, frame: Any) -> Any:
        if not self.left:
            return None
        factors = [factor for term in self.left for factor in _factors(term)]
        if len(factors) == len(self.left) and not any(map(_is_code, factors)):
            return frame[[factor.expr for factor in factors]]
        built = _model_matrix(self.left, frame)
        (_, state), *others = built.model_spec.encoder_state.values()
        if "categories" in state and not others:  # C(y): back from indicators to labels
            import pandas as pd

            codes = np.where(built.any(axis=1), built.to_numpy().argmax(axis=1), -1)
            labels = pd.Categorical.from_codes(codes, state["categories"])
            return pd.DataFrame({factors[0].expr: labels})
        return built.__wrapped__

    def _describe(self, specification: Any) -> Design:
        terms, factors = [], {}
        for parsed, scoped, columns in specification.structure:
            names = tuple(factor.expr for factor in _factors(parsed))
            for factor in _factors(parsed):
                levels = specification.encoder_state.get(factor.expr, (0, {}))[1].get("categories")
                levels = None if levels is None else tuple(map(plain_label, levels))
                factors[factor.expr] = Factor(_is_code(factor), self.reads[factor.expr], levels)
            products = tuple(
                Product(
                    tuple(part.factor.expr for part in product.factors),
                    tuple(part.reduced for part in product.factors),
                    float(product.scale),
                )
                for product in scoped
            )
            if names and columns:
                terms.append(Term(":".join(names), names, products, tuple(columns)))
            elif names:
                inputs.warn(f"Left out for being constant: term {shown(':'.join(names))}.")
        if not terms:
            raise ValueError("Every term of the formula is constant: there is nothing to choose.")
        categorical = [t.name for t in terms if t.name in factors and factors[t.name].levels]
        if not self.intercept and len(categorical) > 1:
            inputs.warn(
                f"Without an intercept only the first factor, {shown(categorical[0])}, has a "
                f"column for every level. In a subset without it, the first level of "
                f"{listing(categorical[1:])} is held at 0. Put it in include=, or keep the "
                "intercept."
            )
        state = dict(specification.transform_state)
        return Design(self.text, tuple(terms), factors, self.source, self.kinds, state)


def _sides(text: str, columns: list[str]) -> tuple[list[Any], list[Any]]:
    """formulaic's terms to the left and to the right of the tilde, with "." written out."""
    import formulaic

    context = {"__formulaic_variables_available__": columns, "__formulaic_variables_used_lhs__": []}
    try:
        parsed: Any = formulaic.Formula(text, _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError, KeyError) as error:
        raise ValueError(
            f"formula cannot be read: {str(error).splitlines()[0]} It is {shown(text)}. A name "
            "with spaces or signs goes in backticks: `net pay`."
        ) from None
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)
    if not all(side is None or isinstance(side, formulaic.SimpleFormula) for side in (left, right)):
        raise ValueError(f"formula must have one part on each side of ~, not {shown(text)}.")
    return list(left or ()), list(right)


def _check_sides(left: list[Any], right: list[Any]) -> None:
    if not any(map(_factors, right)):
        raise ValueError('The formula has no term to choose. Name some, or write "y ~ ." for all.')
    responses = {factor.expr for term in left for factor in _factors(term)}
    if both := responses.intersection(factor.expr for term in right for factor in _factors(term)):
        raise ValueError(f"The formula has {listing(sorted(both))} on both sides. Take one out.")


def _factors(term: Any) -> list[Any]:
    return [factor for factor in term.factors if factor.eval_method.value != "literal"]


def _is_intercept(term: Any) -> bool:
    return not _factors(term)


def _is_code(factor: Any) -> bool:
    return bool(factor.eval_method.value == "python")


def _columns_read(factor: Any, columns: Any) -> tuple[str, ...]:
    if _is_code(factor):
        read = expressions.columns_read(factor.expr, columns)
    else:
        read = [factor.expr] if factor.expr in columns else []
    if not read:
        verb = "reads no" if _is_code(factor) else "is not a"
        raise ValueError(
            f"formula has {shown(factor.expr)}, which {verb} column of data."
            + (suggestion(factor.expr, columns) or f" The columns are {listing(columns)}.")
        )
    return tuple(read)


def _kind(column: Any) -> str:
    from pandas.api.types import infer_dtype

    found = infer_dtype(column)
    if found == "boolean":
        return "boolean"
    return "label" if found in ("string", "categorical") else "number"


def _categories(name: str, column: Any, declared: bool) -> Any:
    """Only the levels that occur: sorted, or in the order of a categorical column.

    Unless it was `declared` a factor, the column may hold numbers that were read as text.
    """
    coded = column.astype("category").cat.remove_unused_categories()
    levels = coded.cat.categories
    too_many = 2 * len(levels) > max(len(column), 20) or len(levels) > limits.MAX_SQUARE
    if not declared and (slip := misspelling(levels)):
        if too_many:
            raise ValueError(f"Column {shown(name)} of data is not numeric: it holds {slip}")
        inputs.warn(
            f"Column {shown(name)} is used as a factor of {len(levels)} levels, since it holds "
            f"{slip} If it is a factor, write C(`{name}`)."
        )
    if too_many:
        raise ValueError(
            f"Column {shown(name)} has {len(levels):,} levels in {len(column):,} rows, such as "
            f"{shown(levels[0])}. If it is an identifier, leave it out of the formula with "
            f'"- `{name}`"; if it holds numbers, convert it with pandas.to_numeric.'
        )
    spellings: dict[str, Any] = {}
    for level in levels:
        if (twin := spellings.setdefault(str(level).strip(), level)) != level:
            inputs.warn(
                f"Column {shown(name)} has the levels {listing([twin, level])}, which differ only "
                "by spaces."
            )
    return coded.cat.rename_categories([plain_label(level) for level in levels])


def _model_matrix(terms: list[Any], frame: Any) -> Any:
    import formulaic

    try:
        with np.errstate(all="ignore"):  # the caller names the term and the row that are not finite
            formula = formulaic.SimpleFormula(terms)
            return formula.get_model_matrix(frame, context={}, na_action="ignore")
    except (formulaic.errors.FormulaicError, TypeError) as error:
        raise ValueError(
            f"formula cannot be evaluated: {error} It sees the columns of data, np, and "
            "formulaic's own functions."
        ) from error
