"""Resolve parameter names: `tau` for every class that has it, `cpt_tau` for one class."""

from collections.abc import Mapping

from ppl_models.errors import DataError


def resolve_labels[T](
    values: Mapping[str, T], short_names: Mapping[str, str], argument_name: str
) -> dict[str, T]:
    """Return `values` keyed by full labels such as `cpt_tau`.

    `short_names` maps each full label to its short name. A full label takes precedence.
    """
    if not isinstance(values, Mapping):
        raise DataError(f"{argument_name} takes a dict of names and values, not {values!r}.")
    if unknown := [
        name for name in values if name not in short_names and name not in short_names.values()
    ]:
        raise DataError(
            f"{argument_name} names {', '.join(map(repr, unknown))}, which this model does not "
            f"have free. It has {', '.join(short_names) or 'none'}; leave out the theory to mean "
            "every class."
        )
    by_short_name = {label: values[name] for label, name in short_names.items() if name in values}
    return by_short_name | {label: values[label] for label in short_names if label in values}
