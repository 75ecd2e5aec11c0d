"""The Python expressions inside a formula: what they read, whether they are plain, and their value.

A factor such as `np.log(wage)` is Python code. Before it is parsed, each column's name in it gives
way to a placeholder, so a column may be called `yield`, `a.b` or `exp`. A plain expression holds
only columns, constants, arithmetic, comparisons and the functions listed here, so it can do nothing
but compute. Any other must come from someone who is trusted.
"""

import ast
import copy
import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from toolkit import inputs

_NUMPY = "abs arcsin arctan cbrt ceil clip cos exp expm1 floor log log10 log1p log2 maximum minimum"
_NUMPY += " power round sign sin sqrt square tan tanh where"
_FORMULAIC = "C I Q bs cc center cr cs exp exp2 exp10 log log2 log10 poly scale standardize"
_CONTRASTS = "Diff Helmert Poly Sum Treatment"
FUNCTIONS = {
    "offset",
    *_FORMULAIC.split(),
    *_CONTRASTS.split(),
    *(f"contr.{name.lower()}" for name in _CONTRASTS.split()),
    *(f"np.{name}" for name in _NUMPY.split()),
}

_MODULES = ("np", "contr")
_KEYWORDS = ("and", "else", "for", "if", "in", "is", "not", "or", "False", "None", "True")
_PIECE = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"  # a text constant, which is left as it is
    |`(?P<quoted>[^`]*)`
    |(?<![\w.])(?P<word>[^\W\d][\w.]*)""",
    re.VERBOSE,
)
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")


class Expression:
    """Parsed code, in which the names of `columns` stand for their values. Raises SyntaxError."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self._known = columns
        self._columns: dict[str, str] = {}  # by placeholder
        self._written: dict[str, str] = {}  # the same, with any backticks that they had
        self._tree = ast.parse(_PIECE.sub(self._replaced, text).strip(), mode="eval")

    @property
    def text(self) -> str:
        """The code in standard spacing, which is the factor's name."""
        return _unparsed(self._tree, self._written)

    @property
    def names(self) -> list[str]:
        """What it takes for columns: their bare names, and any name in backticks or in Q()."""
        nodes = list(ast.walk(self._tree))
        ids = [node.id for node in nodes if isinstance(node, ast.Name)]
        found = [self._columns[name] for name in ids if name in self._columns]
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if ast.unparse(call.func) == "Q":
                found += [str(arg.value) for arg in call.args if isinstance(arg, ast.Constant)]
        return list(dict.fromkeys(found))

    @property
    def function(self) -> str | None:
        """The function that is called last, if the whole is one call."""
        body = self._tree.body
        return ast.unparse(body.func) if isinstance(body, ast.Call) else None

    def is_plain(self) -> bool:
        """Whether it only computes on the columns."""
        return self._is_plain(self._tree.body)

    def evaluate(self, columns: Mapping[str, Any], state: dict[str, Any], learn: bool) -> Any:
        """Its value. Transforms such as scale() use `state`, and if `learn` they fill it first."""
        from formulaic.transforms import TRANSFORMS, identity

        scope: dict[str, Any] = TRANSFORMS | {"Q": columns.__getitem__, "offset": identity}
        scope |= {placeholder: columns[name] for placeholder, name in self._columns.items()}
        tree = copy.deepcopy(self._tree)
        # The walk meets a call before its arguments, so each is still as it was written.
        for number, call in enumerate(n for n in ast.walk(tree) if isinstance(n, ast.Call)):
            transform = scope.get(ast.unparse(call.func))
            if transform is not None and hasattr(transform, "__is_stateful_transform__"):
                learned = self._learned(call, state, learn)
                call.func = ast.Name(f"_transform_{number}", ast.Load())
                scope[call.func.id] = partial(transform, _state=learned)
        if learn:  # a saved model goes on computing what it did at its fit
            tree = _CheckedOperators().visit(tree)
            scope |= {"_exclusive_or": _exclusive_or, "_sum": partial(_sum, self.text)}
        return eval(compile(ast.fix_missing_locations(tree), "<formula>", "eval"), scope)

    def _learned(self, call: ast.Call, state: dict[str, Any], learn: bool) -> Any:
        """What a transform knows, under the text of its call."""
        key = _unparsed(call, {p: as_written(name) for p, name in self._columns.items()})
        if learn or key in state:
            return state.setdefault(key, {})
        pattern = re.escape(_unparsed(call, {}))
        pattern = re.sub(r"_column_\d+", lambda p: _older_spelling(self._columns[p[0]]), pattern)
        if older := [text for text in state if re.fullmatch(pattern, text)]:
            return state[max(older, key=len)]
        raise ValueError(f"what {key} learned was not saved. Fit the model again")

    def _replaced(self, match: re.Match[str]) -> str:
        if match["quoted"] is not None:
            return f" {self._placeholder(match['quoted'], match[0])} "
        if match["word"] is None or match["word"] in _KEYWORDS:
            return match[0]
        # In a.b.mean(), the column is the longest of a.b and a that exists.
        parts = match["word"].split(".")
        longest = len(parts) - bool(_CALL_OR_KEYWORD.match(match.string, match.end()))
        shortest = 2 if parts[0] in _MODULES and parts[1:] else 1
        for count in range(longest, shortest - 1, -1):
            if (name := ".".join(parts[:count])) in self._known:
                return ".".join([self._placeholder(name, name), *parts[count:]])
        return match[0]

    def _placeholder(self, column: str, written: str) -> str:
        placeholder = f"_column_{len(self._columns)}"
        self._columns[placeholder] = column
        self._written[placeholder] = written
        return placeholder

    def _is_column(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and self._columns.get(node.id) in self._known

    def _is_plain(self, node: ast.AST) -> bool:
        plain = self._is_plain
        match node:
            case ast.Constant(value=value):
                return '"' not in str(value)  # formulaic pastes text between such quotes, as code
            case ast.Name() | ast.Attribute():
                return self._is_column(node) or ast.unparse(node) in FUNCTIONS
            case ast.UnaryOp(operand=operand):
                return plain(operand)
            case ast.BinOp(left=left, op=op, right=right):
                # Among constants alone, a product or a power can be made to fill the memory.
                bounded = isinstance(op, ast.Add | ast.Sub | ast.Div)
                reads = any(map(self._is_column, ast.walk(node)))
                return (bounded or reads) and plain(left) and plain(right)
            case ast.Compare(left=left, comparators=others):
                return all(map(plain, [left, *others]))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return all(map(plain, items))
            case ast.Call(func=function, args=args, keywords=keywords):
                values = [*args, *(keyword.value for keyword in keywords)]
                return ast.unparse(function) in FUNCTIONS and all(map(plain, values))
        return False


class _CheckedOperators(ast.NodeTransformer):
    """Puts calls in place of the two operators that Python reads otherwise than R does."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.BitXor | ast.Add):
            return node
        name = "_sum" if isinstance(node.op, ast.Add) else "_exclusive_or"
        return ast.Call(ast.Name(name, ast.Load()), [node.left, node.right], [])


def _are_boolean(*operands: Any) -> bool:
    return all(np.asarray(operand).dtype == bool for operand in operands)


def _exclusive_or(left: Any, right: Any) -> Any:
    if not _are_boolean(left, right):
        raise ValueError("inside a function ^ means 'exclusive or'. For a power write **")
    return left ^ right


def _sum(text: str, left: Any, right: Any) -> Any:
    if _are_boolean(left, right):
        inputs.warn(
            f"In {text}, + between Booleans means 'or', and does not count them. To count, write "
            "1 * a + 1 * b. For 'or', write a | b."
        )
    return left + right


def columns_read(expression: str, columns: Collection[str]) -> list[str]:
    """Those of `columns` that the expression reads, by name, in backticks or as Q("name")."""
    return [name for name in Expression(expression, columns).names if name in columns]


def is_plain(expression: str, columns: Collection[str]) -> bool:
    """Whether the expression only computes on `columns`.

    >>> is_plain("np.log(`net pay` + 1)", ["net pay"]), is_plain("print(x)", ["x"])
    (True, False)
    """
    # Where quotes and backticks mix, two readers could disagree about what is text.
    if "\\" in expression or ("`" in expression and re.search("['\"]", expression)):
        return False
    try:
        return Expression(expression, columns).is_plain()
    except SyntaxError:
        return False


def as_written(column: str) -> str:
    """A column's name as a formula has it: in backticks, unless it is one word."""
    return column if column.isidentifier() else f"`{column}`"


def _older_spelling(column: str) -> str:
    """A pattern for a column's name in the state of an older file, where formulaic chose it.

    It wrote `net pay` as net_pay, with ten random letters after that if the name was taken.
    """
    if column.isidentifier():
        return column
    return re.sub(r"^(?=\d)|\W", "_", column) + "(_[a-ce-ik-z]{10})?"


def _unparsed(node: ast.AST, names: Mapping[str, str]) -> str:
    """The code of a tree, with those texts in place of its placeholders."""
    node = copy.deepcopy(node)
    for name in (part for part in ast.walk(node) if isinstance(part, ast.Name)):
        name.id = names.get(name.id, name.id)
    return ast.unparse(node).replace("\n", " ")
