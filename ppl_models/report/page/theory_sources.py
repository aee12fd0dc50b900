"""The papers to cite for the built-in theories besides those of the 2019 paper."""

from collections.abc import Iterable

from ppl_models.theories.base import Theory
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.reference import REFERENCE_RULES

_SOURCES = {
    "reference": (
        "Baillon, A., Bleichrodt, H., & Spinu, V. (2020). Searching for the reference point. "
        "Management Science, 66(1), 93-112."
    ),
    "ambiguity": (
        "Levy, I., Snell, J., Nelson, A. J., Rustichini, A., & Glimcher, P. W. (2010). Neural "
        "representation of subjective value under risk and ambiguity. Journal of Neurophysiology, "
        "103(2), 1036-1047."
    ),
    "salience": (
        "Bordalo, P., Gennaioli, N., & Shleifer, A. (2012). Salience theory of choice under risk. "
        "Quarterly Journal of Economics, 127(3), 1243-1285."
    ),
    "regret": (
        "Loomes, G., & Sugden, R. (1982). Regret theory: An alternative theory of rational choice "
        "under uncertainty. Economic Journal, 92(368), 805-824."
    ),
    "disappointment": (
        "Gul, F. (1991). A theory of disappointment aversion. Econometrica, 59(3), 667-686."
    ),
    "tax": (
        "Birnbaum, M. H. (2008). New paradoxes of risky decision making. Psychological Review, "
        "115(2), 463-501."
    ),
    "priority": (
        "Brandstätter, E., Gigerenzer, G., & Hertwig, R. (2006). The priority heuristic: Making "
        "choices without trade-offs. Psychological Review, 113(2), 409-432."
    ),
    "noisy_coding": (
        "Khaw, M. W., Li, Z., & Woodford, M. (2021). Cognitive imprecision and small-stakes risk "
        "aversion. Review of Economic Studies, 88(4), 1979-2013."
    ),
    "dft": (
        "Busemeyer, J. R., & Townsend, J. T. (1993). Decision field theory: A dynamic-cognitive "
        "approach to decision making in an uncertain environment. Psychological Review, 100(3), "
        "432-459."
    ),
}


def list_theory_sources(theories: Iterable[Theory]) -> list[str]:
    keys = set()
    for theory in theories:
        if isinstance(theory, BuiltIn):
            keys.add(theory.kind)
            if theory.options.get("reference") in REFERENCE_RULES[1:]:
                keys.add("reference")
            if theory.options.get("ambiguity"):
                keys.add("ambiguity")
    return [source for key, source in _SOURCES.items() if key in keys]
