"""Bring the metadata of a saved fit from an earlier format to the current one."""

from typing import Any


def migrate_metadata(metadata: dict[str, Any], format_version: int) -> None:
    """Update `metadata` in place. Format 3 changed nothing in it."""
    if metadata["kind"] == "choice":
        if format_version < 2:
            _add_forms_and_formulas(metadata)
        if format_version < 4:
            _add_population_model(metadata["specification"])
        if format_version < 5:  # every class had its own population
            for latent_class in metadata["specification"]["classes"]:
                latent_class["population_owner"] = ""


def _add_forms_and_formulas(metadata: dict[str, Any]) -> None:
    """Format 1 has only the paper's three theories, with nothing shared and no formulas."""
    metadata["specification"]["class_formula"], metadata["citation"] = None, ""
    for latent_class in metadata["specification"]["classes"]:
        latent_class |= {
            "name": latent_class["theory"],
            "options": {},
            "shared": [],
            "formulas": {},
        }


def _add_population_model(specification: dict[str, Any]) -> None:
    """Before format 4, parameters were independent and no effect differed between people."""
    specification |= {"lkj_etas": {}, "aligns_states": False}
    specification["tasks"] = [["binary", ""]]  # a price list's rows were fitted as independent
    formulas = [specification["class_formula"] or {}]
    for latent_class in specification["classes"]:
        latent_class |= {"correlated": False, "shares_in_data_units": True}
        formulas += latent_class["formulas"].values()
    for formula in filter(None, formulas):
        formula["slopes"] = []
