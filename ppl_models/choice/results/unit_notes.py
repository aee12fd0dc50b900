"""Notes on assumptions that involve the currency unit."""

from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.specification import Specification
from ppl_models.theories.parameter import Parameter


def list_unit_notes(spec: Specification) -> list[str]:
    """Return a note for each fixed or shared parameter whose units depend on another parameter."""
    notes = []
    for latent_class in spec.classes:
        for parameter in latent_class.parameters:
            if sources := latent_class.find_unit_sources(parameter):
                notes.append(_describe_assumption(latent_class, parameter, sources, spec.scale))
                notes.append(_describe_saved_effects(latent_class, parameter, sources, spec.scale))
    return list(filter(None, notes))


def _describe_saved_effects(
    latent_class: LatentClass, parameter: Parameter, sources: list[str], scale: float
) -> str:
    """Return a note if the release that saved the fit printed other effects on `parameter`."""
    terms = {name: set(formula.terms) for name, formula in latent_class.formulas.items()}
    has_common_term = any(terms.get(parameter.name, set()) & terms.get(s, set()) for s in sources)
    is_in_data_units = parameter.name in latent_class.shared and not set(sources) <= set(
        latent_class.shared
    )
    if (
        not (latent_class.shares_in_data_units and has_common_term)
        or is_in_data_units
        or scale == 1
    ):
        return ""
    return (
        f"The effects on {latent_class.get_label(parameter.name)} are for payoffs divided by "
        f"{scale:.4g}. Release 0.2.0 printed them in the data's units, where they depend on the "
        "currency unit."
    )


def _describe_assumption(
    latent_class: LatentClass, parameter: Parameter, sources: list[str], scale: float
) -> str:
    label, source = latent_class.get_label(parameter.name), latent_class.get_label(sources[0])
    if value := latent_class.fixed.get(parameter.name):
        return (
            f"{label} is fixed at {value:g} in the data's units, which "
            f"depend on {source}. So {source} must also set the size of {parameter.name}'s effect, "
            f"and its estimate changes with the currency unit. To avoid that, estimate "
            f"{parameter.name} or share it."
        )
    if parameter.name not in latent_class.shared or set(sources) <= set(latent_class.shared):
        return ""
    if latent_class.shares_in_data_units or scale == 1:
        return (
            f"{label} is shared in the data's units while {source} varies, so the results depend "
            "on the currency unit. A new fit under the default priors does not."
        )
    return (
        f"{label} is the same for everyone for payoffs divided by {scale:.4g}. In the data's "
        f"units, which the tables show, it varies with {source}."
    )
