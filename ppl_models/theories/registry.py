"""The built-in theories, by name."""

from collections.abc import Sequence

from ppl_models.theories.base import Theory
from ppl_models.theories.baselines import ExpectedValue, Guessing
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.cpt import CPT
from ppl_models.theories.decision_field import DecisionField
from ppl_models.theories.disappointment import DisappointmentAversion
from ppl_models.theories.eut import EUT
from ppl_models.theories.mvs import MVS
from ppl_models.theories.noisy_coding import NoisyCoding
from ppl_models.theories.priority import PriorityHeuristic
from ppl_models.theories.reference import REFERENCE_RULES
from ppl_models.theories.regret import Regret
from ppl_models.theories.salience import Salience
from ppl_models.theories.tax import TAX

THEORIES: dict[str, BuiltIn] = {
    theory.kind: theory
    for theory in (
        *(CPT(), MVS(), EUT(), ExpectedValue(), Guessing(), Salience(), Regret()),
        *(DisappointmentAversion(), TAX(), PriorityHeuristic(), NoisyCoding(), DecisionField()),
    )
}
# Forms of CPT that have a name of their own.
NAMED_FORMS: dict[str, BuiltIn] = {
    theory.name: theory
    for theory in (
        *(CPT(reference=rule, name=f"cpt_{rule}") for rule in REFERENCE_RULES[1:]),
        CPT(weighting="linear", ambiguity=True, name="cpt_ambiguity"),
    )
}
PAPER_THEORIES = ("cpt", "mvs", "eut")


def find_theory(name: str) -> BuiltIn | None:
    return (THEORIES | NAMED_FORMS).get(name.strip().lower())


def name_by_reference(theories: Sequence[Theory | str]) -> list[Theory | str]:
    """If several classes are CPT with the default name, add each one's reference rule to it."""
    resolved = (find_theory(item) if isinstance(item, str) else item for item in theories)
    unnamed = [theory for theory in resolved if type(theory) is CPT and theory.name == CPT.kind]
    renamed: dict[int, Theory] = {
        id(theory): CPT(**theory.options, name=f"cpt_{rule}")
        for theory in unnamed
        if len(unnamed) > 1 and (rule := theory.options["reference"]) in REFERENCE_RULES[1:]
    }
    return [renamed.get(id(theory), theory) for theory in theories]
