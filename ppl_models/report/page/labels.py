"""Theories and their parameters in words."""

from collections.abc import Sequence
from typing import Any

from ppl_models.data.tasks import ALLOCATION, BINARY, CERTAINTY_EQUIVALENT, MENU, SWITCH_TYPES, Task
from ppl_models.responses.registry import get_response
from ppl_models.theories.base import Theory
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.cpt import CPT
from ppl_models.theories.custom import is_built_in

_THEORIES = {
    "cpt": "cumulative prospect theory",
    "mvs": "mean-variance-skewness preferences",
    "eut": "expected utility theory",
    "ev": "expected value",
    "random": "random guessing",
    "salience": "salience theory",
    "regret": "regret theory",
    "disappointment": "disappointment aversion",
    "tax": "the transfer of attention exchange model",
    "priority": "the priority heuristic with a constant error rate",
    "noisy_coding": "noisy logarithmic coding",
    "dft": "decision field theory",
}
_PARTS: dict[tuple[str, object], str] = {
    ("weighting", "log_odds"): "linear-in-log-odds probability weighting",
    ("weighting", "tk"): "Tversky-Kahneman probability weighting",
    ("weighting", "prelec1"): "one-parameter Prelec probability weighting",
    ("weighting", "prelec2"): "two-parameter Prelec probability weighting",
    ("utility", "crra"): "CRRA utility",
    ("utility", "crra_below_one"): "CRRA utility with r below 1",
    ("utility", "expo_power"): "expo-power utility",
    ("skewness", "raw"): "the third central moment as skewness",
    ("skewness", "none"): "no skewness term",
    ("choice", "logit"): "a logit choice rule",
    ("choice", "probit"): "a probit choice rule",
    ("choice", "contextual"): "a logit choice rule on contextual utility",
    ("choice", "random_preference"): "a logistic error in the risk parameter (random preference)",
    ("lapse", True): "a lapse rate",
    ("loss_weighting", True): "separate weighting of losses",
    ("loss_exponent", True): "a separate exponent for losses",
    ("reference", "maxmin"): "the best of the options' worst outcomes as reference point",
    ("reference", "minmax"): "the worst of the options' best outcomes as reference point",
    ("reference", "most_likely"): "the most likely outcome as reference point",
    ("reference", "expected_value"): "each option's expected value as its reference point",
    ("reference", "prospect"): "each option as its own stochastic reference point",
    ("consumption", True): "linear consumption utility",
    ("ambiguity", True): "a winning probability lowered by beta times half the ambiguity",
    ("rounding", True): "aspiration levels rounded to prominent numbers",
}

# What a value below, and above, its neutral one means.
_EXPONENT = (
    "diminishing sensitivity to larger amounts",
    "increasing sensitivity to larger amounts",
)
_AVERSION = ("convex utility of gains", "concave utility of gains")
_SHAPE = ("inverse-S-shaped probability weighting", "S-shaped probability weighting")
_HEIGHT = ("a lowered weighting function", "a raised weighting function")
_MEANINGS = {
    "beta_v": ("a dislike of variance", "a liking for variance"),
    "beta_s": ("a liking for negative skew", "a liking for positive skew"),
}
_UTILITY_MEANINGS = {
    "power": {"alpha": _EXPONENT, "rho": _EXPONENT},
    "crra": {"r": _AVERSION},
    "crra_below_one": {"r": _AVERSION},
    "exponential": {"a": _AVERSION},
}
_WEIGHTING_MEANINGS = {
    "log_odds": {"gamma": _SHAPE, "delta": _HEIGHT},
    "prelec1": {"gamma": _SHAPE},
    "prelec2": {"gamma": _SHAPE, "delta": _HEIGHT[::-1]},
    "power": {"gamma": _HEIGHT[::-1]},
    "tk": {"gamma": (_SHAPE[0], "")},
}
_THEORY_MEANINGS = {
    "cpt": {"beta": ("ambiguity seeking", "ambiguity aversion")},
    "salience": {"delta": ("extra weight on salient states", "less weight on salient states")},
    "regret": {"kappa": ("diminishing sensitivity to regret", "regret aversion")},
    "disappointment": {"beta": ("elation seeking", "disappointment aversion")},
    "tax": {
        "delta": ("attention moves to better branches", "attention moves to worse branches"),
        "gamma": ("extra weight on unlikely branches", "extra weight on likely branches"),
    },
}
_LOSS_AVERSION = ("losses weigh less than equal gains", "losses weigh more than equal gains")


_RESPONSES = {
    BINARY: "Each choice between two options was one observation",
    MENU: "A choice from a menu followed a softmax of tau times the options' values",
    ALLOCATION: (
        "An allocation was rounded to a grid of its line, and followed a softmax of tau times the "
        "values of the grid's points"
    ),
    CERTAINTY_EQUIVALENT: (
        "A stated certainty equivalent was normal around the theory's, with an SD of noise times "
        "the lottery's range, and censored at the ends of that range"
    ),
}


def describe_response(task: Task) -> str:
    """Return a sentence on the likelihood of a task's answers."""
    sentence = _RESPONSES.get(
        task.response_type,
        f"The {task.level_count} ordered answers followed a cumulative logit of the log odds, with "
        "symmetric thresholds",
    )
    if task.is_list:
        sentence = "Each price list was one observation, with one logistic error for all its rows"
        if task.response_type not in SWITCH_TYPES:
            sentence += ", a latent switch point and a tremble in each row"
            sentence += ", and indifference within a threshold" * (task.level_count == 3)
    return sentence + f" (task {task.name}, with its own noise)" * bool(task.name) + "."


def join_with_and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_theory_name(theory: Theory) -> str:
    """As "cumulative prospect theory (cpt)"."""
    if not (isinstance(theory, BuiltIn) and is_built_in(theory)):
        return f"the user-defined theory {type(theory).__name__} ({theory.name})"
    without_skew = theory.options.get("skewness") == "none"
    return (
        f"{'mean-variance preferences' if without_skew else _THEORIES[theory.kind]} ({theory.name})"
    )


def list_theory_parts(theory: Theory, tasks: Sequence[Task]) -> list[str]:
    """Describe the options of `theory` on which the answers to `tasks` depend."""
    options = _get_options(theory)
    if type(theory) is CPT:
        options = options | {"consumption": theory.has_consumption}
    if not any(get_response(task).uses_choice_rule for task in tasks):
        options = options | {"choice": False, "lapse": False}
    chosen = (option for option in options.items() if option[1] not in (False, "status_quo"))
    templates = {"reference": "the column {} as reference point"}
    return [
        _PARTS.get((part, form), templates.get(part, f"{{}} {part}").format(form))
        for part, form in chosen
    ]


def get_parameter_meaning(theory: Theory, parameter: str, *, above: bool) -> str:
    """Of a value on this side of the neutral one. Blank where the form gives it no plain one."""
    if not (options := _get_options(theory)):
        return ""
    known = _MEANINGS | _UTILITY_MEANINGS.get(options.get("utility", "power"), {})
    known |= _THEORY_MEANINGS.get(getattr(theory, "kind", ""), {})
    known |= _WEIGHTING_MEANINGS.get(options.get("weighting", ""), {})
    if not options.get("loss_exponent"):  # with two exponents, lambda depends on the currency
        known["lambda"] = _LOSS_AVERSION
    words = known.get(parameter.removesuffix("_loss"), ("", ""))[above]
    domain = next(p.domain for p in theory.parameters if p.name == parameter)
    return words + {"gain": ", for gains", "loss": ", for losses"}.get(domain or "", "") * bool(
        words
    )


def _get_options(theory: Theory) -> dict[str, Any]:
    return theory.options if isinstance(theory, BuiltIn) and is_built_in(theory) else {}
