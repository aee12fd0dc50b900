"""Parse a formula into terms whose factors are validated expressions.

Formulaic evaluates the Python in a formula, some of it while parsing. So it receives placeholders
in place of all names and expressions, and later their values.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor, Term, Token

from ppl_models.choice.model.formula_expressions import POWER_ADVICE, Expression
from ppl_models.errors import DataError

MAX_FORMULA_LENGTH = 2000
SYNTAX_ADVICE = "Write a formula as '~ condition + age'."
_MAX_INTERACTION_OPERATORS = 10
_OPERAND_KINDS = (Token.Kind.PYTHON, Token.Kind.NAME, Token.Kind.VALUE)


@dataclass(frozen=True)
class ParsedFormula:
    """A formula's terms, whose factors are looked up by the keys of `expressions`.

    Attributes
    ----------
    terms
        The first is the intercept.
    slope_terms
        The terms that `(... | person)` lists. None if the formula has no such group.
    """

    terms: SimpleFormula
    expressions: dict[str, Expression]
    slope_terms: list[Term] | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that the formula reads."""
        expressions = self.expressions.values()
        return sorted({name for expression in expressions for name in expression.columns.values()})


@cache
def parse_formula(text: str) -> ParsedFormula:
    """Raise `DataError` if `text` is malformed, or uses syntax outside the allowlist."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise DataError(
            f"A formula has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}."
        )
    try:
        tokens, slope_tokens = _split_person_group(list(tokenize(text)), text)
        formula = _parse_tokens(tokens, text)
        slopes = None if slope_tokens is None else _parse_tokens(slope_tokens, text)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        raise DataError(f"Cannot read the formula {text!r}. {SYNTAX_ADVICE}") from error
    if len(formula.terms) < 2:
        raise DataError(f"{text!r} needs a term besides the intercept. {SYNTAX_ADVICE}")
    if slopes is None:
        return formula
    if missing := [str(term) for term in slopes.terms if term not in formula.terms]:
        raise DataError(
            f"In {text!r}, {missing[0]} has a slope per person but no mean effect. Add it as a "
            "term before the parentheses."
        )
    return replace(formula, slope_terms=list(slopes.terms)[1:])


def _split_person_group(tokens: list[Token], text: str) -> tuple[list[Token], list[Token] | None]:
    """Remove lme4's `+ (terms | person)` from `tokens`. Return the rest, and those terms."""
    symbols = [token.token if token.kind not in _OPERAND_KINDS else "" for token in tokens]
    bars = [index for index, symbol in enumerate(symbols) if "|" in symbol]
    if not bars:
        return tokens, None
    bar = start = bars[0]
    while start > 0 and symbols[start:bar].count("(") <= symbols[start:bar].count(")"):
        start -= 1
    ending = [token.token for token in tokens[bar : bar + 3]]
    if len(bars) > 1 or ending != ["|", "person", ")"] or symbols[start] != "(":
        raise DataError(
            f"{text!r} may have one group, written as (1 | person) or (1 + condition | person). "
            "For independent slopes, pass correlated=False."
        )
    group = [token.token for token in tokens[start:bar]]
    if "0" in group or ("-", "1") in pairwise(group):
        raise DataError(
            f"In {text!r}, the group cannot omit the intercept: a parameter with a slope per "
            "person also varies between people. Write it as (1 + condition | person)."
        )
    before, after = tokens[:start], tokens[bar + 3 :]
    if (before and before[-1].token not in ("+", "~")) or (after and after[0].token != "+"):
        raise SyntaxError("the group is not a summand")
    is_first = not before or before[-1].token == "~"
    return (before + after[1:] if is_first else before[:-1] + after), tokens[start + 1 : bar]


def _parse_tokens(tokens: list[Token], text: str) -> ParsedFormula:
    masked_text, expressions = _mask_expressions(tokens)
    formula = Formula(masked_text)
    if not isinstance(formula, SimpleFormula) or not formula or str(formula[0]) != "1":
        raise DataError(f"{text!r} needs the intercept, and nothing before ~. {SYNTAX_ADVICE}")

    def unmask_factor(factor: Factor) -> Factor:
        if factor.expr not in expressions:
            return factor
        return Factor(expressions[factor.expr].text, eval_method="lookup")

    terms = SimpleFormula([Term(map(unmask_factor, term.factors)) for term in formula])
    used = [expressions[f.expr] for term in formula for f in term.factors if f.expr in expressions]
    return ParsedFormula(terms, {expression.text: expression for expression in used})


def _mask_expressions(tokens: list[Token]) -> tuple[str, dict[str, Expression]]:
    """Return the formula with a placeholder for each expression, and the expressions by these."""
    for previous, token in pairwise(tokens):
        if token.token in ("^", "**") and previous.token != ")":
            raise DataError(
                f"In a formula, {previous.token}{token.token} is no power. {POWER_ADVICE}"
            )
    # Each of these operators can double the number of terms.
    if sum(token.token in ("*", "**", "^") for token in tokens) > _MAX_INTERACTION_OPERATORS:
        raise DataError(f"A formula may use * and ** at most {_MAX_INTERACTION_OPERATORS} times.")
    parts, placeholders, expressions = [], dict[str, str](), {}
    for token in tokens:
        if token.kind is Token.Kind.PYTHON:
            expression = Expression.parse(token.token)
        elif token.kind is Token.Kind.NAME:
            expression = Expression.from_column(token.token)
        elif token.kind is Token.Kind.VALUE and not token.token.isdigit():
            raise SyntaxError(token.token)
        else:
            parts.append("%in%" if token.token == "in" else token.token)
            continue
        placeholder = placeholders.setdefault(expression.text, f"factor_{len(placeholders)}")
        expressions[placeholder] = expression
        parts.append(placeholder)
    return " ".join(parts), expressions
