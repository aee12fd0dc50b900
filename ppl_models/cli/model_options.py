"""Convert a command's options to the arguments of `ChoiceModel`."""

from typing import Any

from ppl_models.choice.comparison.forward_selection import ALL
from ppl_models.choice.model.arguments import parse_theories
from ppl_models.errors import DataError
from ppl_models.theories.registry import NAMED_FORMS, THEORIES

_THEORY_OPTIONS = dict.fromkeys(option for theory in THEORIES.values() for option in theory.options)


def take_model_arguments(options: dict[str, Any], *, allows_all: bool = False) -> dict[str, Any]:
    """Pop the model's arguments from `options`. A theory option goes to each theory with it."""
    theory_options = {
        option: options.pop(option) for option in _THEORY_OPTIONS if option in options
    }
    built_in, names = THEORIES | NAMED_FORMS, options.pop("theories")
    is_all = allows_all and names.strip().lower() == ALL
    theories = [built_in[t.name] for t in parse_theories(list(built_in) if is_all else names)]
    has_named_form = any(theory.name in NAMED_FORMS for theory in theories)
    if has_named_form and {"reference", "ambiguity"} & set(theory_options):
        raise DataError(f"--reference and --ambiguity go with cpt, not with --theories {names}.")
    if unused := [
        option
        for option in theory_options
        if not any(option in theory.options for theory in theories)
    ]:
        raise DataError(f"--{unused[0].replace('_', '-')} applies to none of these theories.")
    arguments: dict[str, Any] = {
        "theories": [ALL] * is_all
        + [
            type(t)(name=t.name, **{k: theory_options.get(k, v) for k, v in t.options.items()})
            for t in theories
        ],
        "priors": options.pop("priors"),
        "shared": options.pop("shared", []),
        "formulas": {
            n: f"~ {t}" for n, t in _pop_pairs(options, "formula", "~", "lambda ~ age").items()
        },
        "fixed": {},
    }
    for name, value in _pop_pairs(options, "fixed", "=", "lambda=1").items():
        try:
            arguments["fixed"][name] = float(value)
        except ValueError as error:
            raise DataError(f"--fixed {name} needs a number, not {value!r}.") from error
    return arguments | {
        name: options.pop(name)
        for name in ("correlated", "common_population", "free")
        if name in options
    }


def _pop_pairs(
    options: dict[str, Any], option: str, delimiter: str, example: str
) -> dict[str, str]:
    pairs = {}
    for text in options.pop(option, []):
        name, separator, value = (piece.strip() for piece in text.partition(delimiter))
        if not (name and separator) or name in pairs:
            raise DataError(
                f'Give --{option} once for each parameter, as "{example}": not {text!r}.'
            )
        pairs[name] = value
    return pairs
