"""Validate and evaluate an expression in a formula, such as `I(center(age) ** 2)`.

Formulas are read from saved fits, so nothing here calls `eval`. `Expression.evaluate` interprets
the syntax tree, and can reach only the functions and operators in this module's tables.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from ppl_models.errors import DataError

POWER_ADVICE = "Write a square as I(age**2)."
MAX_TERMS = 200

_NUMERIC_FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "exp", "sqrt", "abs")},
    **{f"np.{name}": getattr(np, name) for name in ("log", "sqrt", "abs", "maximum", "minimum")},
}
# These estimate constants, such as a mean, from the fitted rows and reuse them on other rows.
_STATEFUL_FUNCTIONS = {name: TRANSFORMS[name] for name in ("center", "scale", "poly", "bs")}
_CONTRASTS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum")} | {
    f"contr.{name}": getattr(TRANSFORMS["contr"], name)
    for name in ("treatment", "sum", "helmert", "poly", "diff")
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: TRANSFORMS[name] for name in ("C", "I")},
    **_STATEFUL_FUNCTIONS,
    **_NUMERIC_FUNCTIONS,
    **_CONTRASTS,
}
_ARITHMETIC_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_LOGICAL_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_STRING_OR_QUOTED_NAME = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")
_ALIAS_PREFIX = "_quoted_column_"
_ALIAS = re.compile(rf"{_ALIAS_PREFIX}\d+")
_MAX_EXACT_INTEGER = 2**53

# The constants that each call of a stateful function has estimated, by the call's source text.
type TransformState = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Expression:
    """A validated expression.

    Attributes
    ----------
    text
        The source in normal form. It names the expression's terms.
    columns
        The column that each variable of `tree` stands for.
    """

    text: str
    tree: ast.expr
    columns: Mapping[str, str]

    @classmethod
    def from_column(cls, name: str) -> Self:
        """Return the expression that reads the column `name`."""
        return cls(name, ast.Name("column"), {"column": name})

    @classmethod
    def parse(cls, source: str) -> Self:
        """Parse `source`. Raise `DataError` for syntax that `evaluate` does not interpret."""
        aliases: dict[str, str] = {}

        def replace_quoted_name(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            aliases[alias := f"{_ALIAS_PREFIX}{len(aliases)}"] = match[1]
            return f" {alias} "

        def restore_quoted_name(match: re.Match[str]) -> str:
            return f"`{aliases.get(match[0], match[0])}`"

        try:
            code = _STRING_OR_QUOTED_NAME.sub(replace_quoted_name, source).strip()
            tree = ast.parse(code, mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise DataError(f"Cannot read {source!r} in a formula: it is malformed.") from error
        text = _ALIAS.sub(restore_quoted_name, ast.unparse(tree))
        return cls(
            text, tree, {name: aliases.get(name, name) for name in _validate_node(tree, text)}
        )

    def validate_logical_operands(self) -> None:
        """Refuse `&`, `|` and `~` where Python would apply them to the bits of a number."""
        for node in ast.walk(self.tree):
            match node:
                case (
                    ast.Compare(left=ast.BinOp(op=ast.BitAnd() | ast.BitOr()))
                    | ast.Compare(comparators=[ast.BinOp(op=ast.BitAnd() | ast.BitOr())])
                    | ast.UnaryOp(ast.Invert(), ast.Name())
                ):
                    raise DataError(
                        f"In {self.text}, &, | and ~ need comparisons in parentheses, as in "
                        "I((age > 30) & (treated == 0))."
                    )

    def evaluate(self, rows: pd.DataFrame, state: TransformState, *, in_float: bool = True) -> Any:
        """Return the expression's values in `rows`. The first call fills `state`.

        Without `in_float`, arithmetic has the operands' type: integers overflow, and booleans add
        as OR.
        """
        variables = {variable: rows[column] for variable, column in self.columns.items()}
        return _evaluate_node(self.tree, variables, state.setdefault(self.text, {}), in_float)


def _validate_node(node: ast.expr, text: str) -> set[str]:
    """Return the variables under `node`, a part of the expression `text`."""
    children: list[ast.expr]
    match node:
        case ast.Name(name):
            return {name}
        case ast.Constant(None | int() | float() | str()):
            return set()
        case ast.Attribute() if ast.unparse(node) in _CONTRASTS:
            return set()
        case ast.BinOp(op=ast.BitXor()):
            raise DataError(f"In {text}, ^ is no power. {POWER_ADVICE}")
        case ast.List(elements):
            children = elements
        case ast.UnaryOp(op, operand) if _is_allowed_operator(op):
            children = [operand]
        case ast.BinOp(left, op, right) if _is_allowed_operator(op):
            children = [left, right]
        case ast.Compare(left, [op], [right]) if _is_allowed_operator(op):
            children = [left, right]
        case ast.Call(function, arguments, keywords) if ast.unparse(function) in _FUNCTIONS and all(
            keyword.arg and not keyword.arg.startswith("_") for keyword in keywords
        ):
            children = [*arguments, *(keyword.value for keyword in keywords)]
        case _:
            raise DataError(
                f"A formula cannot use {text}. It may use arithmetic, comparisons and "
                f"{', '.join(_FUNCTIONS)}. Compute anything else as a column first."
            )
    return {name for child in children for name in _validate_node(child, text)}


def _is_allowed_operator(op: ast.AST) -> bool:
    return type(op) in _ARITHMETIC_OPERATORS or type(op) in _LOGICAL_OPERATORS


def _evaluate_node(
    node: ast.expr, variables: Mapping[str, pd.Series], state: TransformState, in_float: bool
) -> Any:
    def evaluate_all(*nodes: ast.expr) -> list[Any]:
        return [_evaluate_node(child, variables, state, in_float) for child in nodes]

    match node:
        case ast.Name(name):
            return variables[name]
        case ast.Constant(value):
            return value
        case ast.Attribute():
            return _CONTRASTS[ast.unparse(node)]
        case ast.List(elements):
            return evaluate_all(*elements)
        case ast.UnaryOp(op, operand):
            return _apply_operator(op, evaluate_all(operand), in_float)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _apply_operator(op, evaluate_all(left, right), in_float)
        case ast.Call(function, arguments, keywords):
            options = {str(keyword.arg): evaluate_all(keyword.value)[0] for keyword in keywords}
            if ast.unparse(function) in _STATEFUL_FUNCTIONS:
                options["_state"] = state.setdefault(ast.unparse(node), {})
            return _call_function(ast.unparse(function), evaluate_all(*arguments), options)
    raise TypeError(f"{type(node).__name__} is not an allowed node")


def _call_function(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    if function := _NUMERIC_FUNCTIONS.get(name):
        if options or len(arguments) != function.nin:  # a ufunc would write to a further argument
            raise TypeError(f"{name} takes {function.nin} positional argument(s).")
        return function(*map(_convert_to_float, arguments))
    if name == "C" and arguments and (level_count := len(pd.unique(arguments[0]))) > MAX_TERMS:
        raise ValueError(f"C() has {level_count:,} levels; the limit is {MAX_TERMS}.")
    if name in ("poly", "bs"):
        sizes = [*arguments[1:2], options.get("degree", 0), options.get("df", 0)]
        if any(isinstance(size, int | float) and size > MAX_TERMS for size in sizes):
            raise ValueError(f"{name} may have at most {MAX_TERMS} terms.")
    return _FUNCTIONS[name](*arguments, **options)


def _apply_operator(op: ast.AST, operands: list[Any], in_float: bool) -> Any:
    if type(op) in _LOGICAL_OPERATORS:
        return _LOGICAL_OPERATORS[type(op)](*operands)
    result = _ARITHMETIC_OPERATORS[type(op)](*map(_convert_to_float, operands))
    if not in_float:
        return _ARITHMETIC_OPERATORS[type(op)](*map(np.asarray, operands))
    # Integer results stay integers, so that the levels of C(age // 10) are named 3, not 3.0.
    has_integer_operands = all(np.asarray(operand).dtype.kind in "biu" for operand in operands)
    is_exact = np.all((np.abs(result) <= _MAX_EXACT_INTEGER) & (result == np.round(result)))
    keep_integer = has_integer_operands and is_exact and not isinstance(op, ast.Div)
    return result.astype(np.int64) if keep_integer else result


def _convert_to_float(operand: Any) -> Any:
    values = np.asarray(operand)
    if values.dtype.kind not in "biuf" or isinstance(
        getattr(operand, "dtype", 0), pd.CategoricalDtype
    ):
        raise TypeError("arithmetic needs numbers, but an operand holds labels.")
    return values.astype(np.float64)[()]
