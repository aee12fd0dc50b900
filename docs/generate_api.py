"""Write api.md as an index of the public names: `python docs/generate_api.py`."""

import re
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import custom_ops
import ppl_models as ppl

API_PAGE = Path(__file__).with_name("api.md")

INTRODUCTION = """# API

This is an index of the names under `import ppl_models as ppl`. For arguments and results, use
`help`, as in `help(ppl.compare)` or `help(ppl.ChoiceFit.people)`."""

# Each topic's heading, its pages in docs/, and its names in `ppl_models`.
TOPICS = [
    (
        "Reading choices",
        "data layouts checking",
        "read_choices combine_choices Choices DesignCheck",
    ),
    (
        "Data sets and lotteries",
        "data",
        "datasets example_lotteries holt_laury eckel_grossman bomb_task gneezy_potters",
    ),
    ("Choice models", "models effects", "ChoiceModel Prior"),
    (
        "Theories",
        "theories custom",
        "CPT EUT MVS ExpectedValue Guessing Theory RankDependent Parameter Column "
        "Salience Regret DisappointmentAversion TAX PriorityHeuristic NoisyCoding DecisionField",
    ),
    ("Results", "results diagnostics", "ChoiceFit"),
    ("Saving and export", "saving report", "load export"),
    ("Model comparison", "comparing", "compare Comparison Comparisons select_model"),
    (
        "Other analyses of choices",
        "comparing",
        "describe moment_correlations moment_logit classification_certainty "
        "parameter_correlations quadrant_shares problem_agreement order_effects",
    ),
    ("Planning a study", "planning", "recover Recovery"),
    (
        "The survey model",
        "survey",
        "read_survey Survey SurveyModel SurveyFit describe_survey survey_sensitivity",
    ),
    ("Figures", "report", "plots"),
    ("PyMC and PyTensor", "models survey", "ChoiceStep hybrid_steps BeliefAndPrice custom_ops"),
    ("Errors and warnings", "diagnostics", "DataError ConvergenceWarning ModelWarning"),
]


def render_page() -> str:
    """Return the text of api.md. Raise `LookupError` if a public name has no topic."""
    listed_names = {name for *_, names in TOPICS for name in names.split()}
    if missing := sorted(set(vars(ppl)["__all__"]) - listed_names - {"__version__"}):
        raise LookupError(f"Add {', '.join(missing)} to TOPICS in docs/generate_api.py.")
    sections = [INTRODUCTION]
    for heading, pages, names in TOPICS:
        links = ", ".join(f"[{page}]({page}.md)" for page in pages.split())
        entries = ", ".join(format_entry(name) for name in names.split())
        sections.append(f"**{heading}** ({links}): {entries}")
    return "\n\n".join(sections) + "\n"


def format_entry(name: str) -> str:
    """Return `name`, followed by its documented members in parentheses."""
    members = ", ".join(f"`.{member}`" for member in list_members(getattr(ppl, name, custom_ops)))
    return f"`{name}` ({members})" if members else f"`{name}`"


def list_members(value: Any) -> list[str]:
    """Return a module's public names, or a class's documented methods and properties."""
    if isinstance(value, ModuleType):
        return list(value.__all__)
    members: dict[str, Any] = {}
    for base in getattr(value, "__mro__", ()):
        if base is not value and getattr(ppl, base.__name__, None) is base:
            break  # a public base class has its own entry
        if base.__module__.startswith(ppl.__name__):
            members |= {name: member for name, member in vars(base).items() if name not in members}
    return [name for name, member in members.items() if is_documented(name, member)]


def is_documented(name: str, member: Any) -> bool:
    """Return whether the manual names `member`, or its docstring has a Parameters section.

    Other members lack an underscore only because other packages of the library use them.
    """
    is_member = isinstance(member, FunctionType | property | cached_property)
    if name.startswith("_") or not is_member or not member.__doc__:
        return False
    return name in read_manual_identifiers() or "\nParameters\n" in member.__doc__


@cache
def read_manual_identifiers() -> set[str]:
    """Return the names that follow a dot, a backtick or `def` in the user manual."""
    pages = [
        page for page in API_PAGE.parent.glob("*.md") if page.stem not in ("api", "architecture")
    ]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    return set(re.findall(r"(?:[.`]|def )(\w+)", text))


if __name__ == "__main__":
    API_PAGE.write_text(render_page(), "utf-8")
