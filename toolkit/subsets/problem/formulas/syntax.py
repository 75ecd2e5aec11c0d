"""From the text of a formula to its terms.

formulaic's parser sees only placeholders, one for each column or expression. So nothing that a
column is called can pass for the intercept, an operator or a function.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from toolkit import inputs
from toolkit.inputs import limits, listing
from toolkit.inputs.messages import shown, suggestion
from toolkit.subsets.problem.formulas.expressions import Expression, as_written
from toolkit.subsets.problem.formulas.factors import Factor

_BACKTICKS = "A name with spaces or signs, or one that is a number, goes in backticks: `net pay`."
_ARITHMETIC = "In a formula, operators such as - and / act on terms, and do no arithmetic."


class Written(NamedTuple):
    """A term as the formula has it."""

    factors: tuple[str, ...]
    scale: float  # the product of its numbers, as in 2:x


class Sides(NamedTuple):
    left: list[Written]
    right: list[Written]  # from the main effects up, without the intercept and the offsets
    intercept: bool
    offsets: list[str]  # the factors that are written as offset(...)
    factors: dict[str, Factor]  # all of these, by name. No levels are known yet


def parse(text: str, columns: list[str], aside: Collection[str]) -> Sides:
    """`.` stands for the columns that are not `aside`, nor read by the left side or an offset."""
    import formulaic

    try:
        return _Parser(text, columns).sides(aside)
    except (formulaic.errors.FormulaicError, SyntaxError, KeyError, TypeError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error).splitlines()[0]
        cause = re.sub(r"`_\d+`", "a name", cause).rstrip(".?")
        raise ValueError(
            f"formula cannot be read: {cause}. It is {shown(text)}. {_BACKTICKS}"
        ) from None


class _Parser:
    def __init__(self, text: str, columns: list[str]) -> None:
        self.text = text
        self.columns = dict.fromkeys(columns)
        self.placeholders: dict[tuple[str, bool], str] = {}  # by text, and whether it is code
        self.names: dict[str, str] = {}  # by placeholder, as are the next two
        self.factors: dict[str, Factor] = {}
        self.offsets: set[str] = set()
        self.idle_removals: list[Any] = []

    def sides(self, aside: Collection[str]) -> Sides:
        import formulaic
        from formulaic.parser.algos import tokenize

        words = [self._word(token) for token in tokenize(self.text)]
        tilde = next((i for i, word in enumerate(words) if word.startswith("~")), 0)
        self._refuse_arithmetic(words, tilde)
        spoken_for = {*aside, *self._reads([*words[:tilde], *self.offsets])}
        dot = [self._column(name) for name in self.columns if name not in spoken_for]
        context = {"__formulaic_variables_available__": dot, "__formulaic_variables_used_lhs__": []}
        parsed: Any = formulaic.Formula(" ".join(words), _parser=self._parser(), _context=context)
        left = getattr(parsed, "lhs", formulaic.SimpleFormula([]))
        right = getattr(parsed, "rhs", parsed)
        if not all(isinstance(side, formulaic.SimpleFormula) for side in (left, right)):
            raise ValueError(
                f"formula must have one part on each side of ~, not {shown(self.text)}."
            )

        offsets = [term for term in right if self.offsets.intersection(self._of(term))]
        terms = [term for term in right if self._of(term) and term not in offsets]
        if self.offsets.intersection(self._in(left)) or any(len(t.factors) > 1 for t in offsets):
            raise ValueError("offset() stands alone on the right of ~, as in y ~ x + offset(t).")
        self._check_terms(left, terms)
        used = self._in([*left, *right])
        self._tell_apart(used)
        return Sides(
            [self._written(term) for term in left if self._of(term)],
            [self._written(term) for term in terms],
            any(not self._of(term) for term in right),
            [self.names[placeholder] for placeholder in self._in(offsets)],
            {self.names[placeholder]: self.factors[placeholder] for placeholder in used},
        )

    def _refuse_arithmetic(self, words: list[str], tilde: int) -> None:
        """Operators act on terms, so formulaic would read post - pre as post, and 1/x as x."""
        left = words[:tilde]
        if any(set(word) & set("-*/^<>") for word in left) and not any("." in w for w in left):
            meant = self.text.partition("~")[0].strip().replace("^", "**")
            raise ValueError(f"{_ARITHMETIC} To compute the target, write I({meant}) ~ ...")
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            is_exponent = before in ("**", "^")
            if word[0].isdecimal() and not is_exponent and {before, after} & {"*", "/"}:
                raise ValueError(
                    f"{_ARITHMETIC} To multiply or divide with the number {word}, put that part of "
                    f"{shown(self.text)} inside I(), as in I(1 / x)."
                )

    def _word(self, token: Any) -> str:
        """A token as formulaic's parser is to see it."""
        match token.kind.value:
            case "name":
                return self._column(token.token)
            case "python":
                return self._code(Expression(token.token, self.columns))
            case "operator" if token.token.isalpha():
                return f"%{token.token}%"
        return str(token.token)

    def _column(self, name: str) -> str:
        if name not in self.columns:
            raise self._unknown(name, "is not a")
        return self._placeholder(name, Factor(False, (name,), None))

    def _code(self, expression: Expression) -> str:
        for name in expression.names:
            if name not in self.columns:
                raise self._unknown(name, "is not a")
        if not expression.names:
            raise self._unknown(expression.text, "reads no")
        placeholder = self._placeholder(expression.text, Factor(True, (*expression.names,), None))
        if expression.function == "offset":
            self.offsets.add(placeholder)
        return placeholder

    def _placeholder(self, name: str, factor: Factor) -> str:
        placeholder = self.placeholders.setdefault((name, factor.code), f"_{len(self.names)}")
        self.names[placeholder] = name
        self.factors[placeholder] = factor
        return placeholder

    def _unknown(self, name: str, verb: str) -> ValueError:
        bare = re.sub("`[^`]*`", " ", self.text)
        words = [name, *reversed(re.findall(r"[\w.]+", name))]
        hints = [
            f" Write `{column}` in backticks."
            for column in self.columns
            if not column.isidentifier() and column in bare and set(words) & set(_words(column))
        ]
        if verb == "is not a" and name.partition(".")[0] in self.columns:
            hints.append(f" For an attribute of a column write I({name}).")
        hints += [suggestion(word, self.columns) for word in words]
        hint = next(filter(None, hints), f" The columns are {listing(self.columns)}.")
        return ValueError(f"formula has {shown(name)}, which {verb} column of data.{hint}")

    def _parser(self) -> Any:
        """formulaic's parser, with a check on each operator that can lose a term or make many."""
        from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
        from formulaic.parser.types import Operator

        checked: dict[str, Callable[..., Any]] = {"-": self._without}
        checked |= dict.fromkeys(["*", ":"], self._crossed)
        checked |= dict.fromkeys(["**", "^"], self._power)

        def with_check(operator: Any) -> Any:
            if operator.arity != 2 or operator.symbol not in checked:
                return operator
            return Operator(
                operator.symbol,
                arity=2,
                precedence=operator.precedence,
                associativity=operator.associativity,
                to_terms=partial(checked[operator.symbol], operator.to_terms),
            )

        class Resolver(DefaultOperatorResolver):
            @property
            def operators(self) -> list[Any]:
                return [with_check(operator) for operator in super().operators]

        return DefaultFormulaParser(operator_resolver=Resolver())

    def _without(self, subtract: Callable[..., Any], left: Any, right: Any) -> Any:
        for term in right:
            if not self._of(term) and str(term) != "1":
                raise ValueError(f"formula removes the number {term}, not a term. {_BACKTICKS}")
        remaining = subtract(left, right)
        if len(remaining) == len(left):
            self.idle_removals += filter(self._of, right)
        return remaining

    def _crossed(self, cross: Callable[..., Any], left: Any, right: Any) -> Any:
        limits.check_design(len(left) * len(right) // 2)  # a:b may come again as b:a
        if len(left) == len(right) == 1 and set(left) == set(right):
            self._warn_of_power(next(iter(left)), 2)
        return cross(left, right)

    def _power(self, _: Callable[..., Any], base: Any, exponent: Any) -> Any:
        from formulaic.parser.types import OrderedSet

        written = "+".join(map(str, exponent))
        if not written.isdecimal() or not (order := int(written)):
            raise ValueError(
                "In a formula, ** and ^ make the interactions up to a whole order. For a power of "
                f"a column write I(x**0.5). The formula is {shown(self.text)}."
            )
        if len(base) == 1 and order > 1:
            self._warn_of_power(next(iter(base)), order)
        order = min(order, len(base))
        limits.check_design(sum(math.comb(len(base), size) for size in range(1, order + 1)))
        terms = base
        for _size in range(1, order):
            terms = OrderedSet(term * other for term in terms for other in base)
        return terms

    def _warn_of_power(self, term: Any, order: int) -> None:
        if len(placeholders := self._of(term)) == 1:
            name = self.names[placeholders[0]]
            name = name if self.factors[placeholders[0]].code else as_written(name)
            inputs.warn(
                f"The formula crosses {name} with itself, which gives only {name}. For its power "
                f"write I({name}**{order})."
            )

    def _check_terms(self, left: Iterable[Any], right: list[Any]) -> None:
        if not right:
            raise ValueError(
                'The formula has no term to choose. Name some, or write "y ~ ." for all.'
            )
        if both := set(self._in(left)).intersection(self._in(right)):
            names = sorted(self.names[placeholder] for placeholder in both)
            raise ValueError(f"The formula has {listing(names)} on both sides. Take one out.")
        read = self._reads(self._in(right))
        for term in self.idle_removals:
            if self._reads(self._of(term)) <= read:
                name = ":".join(self._written(term).factors)
                inputs.warn(
                    f"The formula removes {shown(name)}, which is not among the terms before it, "
                    "so nothing is removed. exclude= leaves out every term that reads a column."
                )

    def _tell_apart(self, used: list[str]) -> None:
        """Where a column is called log(x), the logarithm of x goes by the name I(log(x))."""
        columns = {self.names[p] for p in used if not self.factors[p].code}
        for placeholder in used:
            while self.factors[placeholder].code and self.names[placeholder] in columns:
                self.names[placeholder] = f"I({self.names[placeholder]})"

    def _of(self, term: Any) -> list[str]:
        """The placeholders of a term, without its numbers."""
        return [factor.expr for factor in term.factors if factor.expr in self.names]

    def _in(self, terms: Iterable[Any]) -> list[str]:
        return list(dict.fromkeys(placeholder for term in terms for placeholder in self._of(term)))

    def _reads(self, words: Iterable[str]) -> set[str]:
        return {name for word in words if word in self.factors for name in self.factors[word].reads}

    def _written(self, term: Any) -> Written:
        numbers = [float(factor.expr) for factor in term.factors if factor.expr not in self.names]
        return Written(tuple(self.names[p] for p in self._of(term)), math.prod(numbers, start=1.0))


def _words(column: str) -> list[str]:
    """The pieces into which a name falls without its backticks."""
    return re.findall(r"[\w.]+", column)
