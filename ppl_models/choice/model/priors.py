"""The priors of a choice model: a preset, and the user's replacements."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ppl_models.choice.model.class_variables import CORRELATION, EFFECT, SLOPE_SIGMA
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.naming import resolve_labels
from ppl_models.choice.model.specification import CLASS_EFFECT, SHARE, Specification
from ppl_models.errors import DataError, require_one_of
from ppl_models.inference.prior import Prior
from ppl_models.theories.custom import is_built_in

_PRESET_UNITS = {
    "default": "for payoffs divided by their typical spread",
    "paper": "in the data's own units",
}
_CLASS_EFFECT_PRIOR = Prior("Normal", mu=0, sigma=2)
_CORRELATION_PRIOR = Prior("LKJCorr", eta=2)
# Below this a share underflows to 0, or a correlation rounds to 1.
_MIN_CONCENTRATION, _MIN_ETA = 0.1, 0.5


@dataclass(frozen=True, repr=False)
class Priors(Mapping[str, Prior]):
    """Each population variable's prior, by a name such as `cpt_alpha_mu`. It prints as a table.

    `replaced_names` are those that the user stated, even if they equal the preset's.
    """

    preset: str
    _priors: Mapping[str, Prior]
    _short_names: Mapping[str, str]
    replaced_names: frozenset[str] = frozenset()

    @classmethod
    def from_preset(
        cls, classes: Sequence[LatentClass], preset: str, class_formula: object = None
    ) -> Self:
        """Include the prior of every variable that the classes may have, once bound to data."""
        require_one_of("priors", preset, _PRESET_UNITS)
        priors, short_names = {}, {}
        for latent_class in classes:
            for name, prior in _iterate_class_priors(latent_class, preset):
                priors[latent_class.get_label(name)] = prior
                short_names[latent_class.get_label(name)] = name
        if class_formula:
            priors[CLASS_EFFECT], short_names[CLASS_EFFECT] = _CLASS_EFFECT_PRIOR, CLASS_EFFECT
        if len(classes) > 1:
            priors[SHARE] = Prior("Dirichlet", a=[1] * len(classes))
        return cls(preset, priors, short_names)

    def has_name(self, name: str) -> bool:
        """Return whether `replace_priors` takes this name."""
        return name in self or name in self._short_names.values()

    def replace_priors(self, overrides: Mapping[str, Prior]) -> Self:
        for name, prior in overrides.items():
            if not isinstance(prior, Prior):
                raise DataError(f"{name}: write a prior as ppl.Prior('Normal', mu=0, sigma=1).")
        replaced = {}
        if SHARE in overrides and SHARE in self:
            replaced[SHARE] = self._validate_dirichlet(overrides[SHARE])
        others = {name: prior for name, prior in overrides.items() if name not in replaced}
        for name, prior in resolve_labels(others, self._short_names, "priors").items():
            if self._short_names[name] == CORRELATION:
                _validate_lkj(name, prior)
            else:
                prior.validate_support(name, positive=name.endswith("_sigma"))
            replaced[name] = prior
        names = self.replaced_names.union(replaced)
        return type(self)(self.preset, {**self, **replaced}, self._short_names, names)

    @property
    def concentration(self) -> tuple[float, ...]:
        """Of the Dirichlet prior on the shares."""
        return dict(self[SHARE].arguments)["a"] if SHARE in self else (1.0,)

    def get_lkj_etas(self, classes: Sequence[LatentClass]) -> dict[str, float]:
        """Return the shape of the LKJ prior by name, for the classes that have correlations."""
        correlated = (c for c in classes if c.correlation_pairs)
        return {c.name: dict(self[c.get_label(CORRELATION)].arguments)["eta"] for c in correlated}

    def _validate_dirichlet(self, prior: Prior) -> Prior:
        size, arguments = len(self.concentration), dict(prior.arguments)
        a = np.atleast_1d(arguments.pop("a", []))
        if prior.family != "Dirichlet" or arguments or len(a) not in (1, size):
            raise DataError(f"share takes Prior('Dirichlet', a=...), with 1 or {size} numbers.")
        if not np.all((a >= _MIN_CONCENTRATION) & np.isfinite(a)):
            raise DataError(
                f"share: the Dirichlet's numbers must be at least {_MIN_CONCENTRATION}."
            )
        return Prior("Dirichlet", a=np.broadcast_to(a, size))

    def __getitem__(self, name: str) -> Prior:
        return self._priors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._priors)

    def __len__(self) -> int:
        return len(self._priors)

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        heading = f"Priors, {_PRESET_UNITS[self.preset]} (a positive parameter's on the log scale):"
        return "\n".join([heading, *(f"  {name:<{width}} ~ {self[name]}" for name in self)])


def _iterate_class_priors(latent_class: LatentClass, preset: str) -> Iterator[tuple[str, Prior]]:
    """Yield each prior by its name without the class's."""
    random_count = len(latent_class.varying_parameters)
    for parameter in latent_class.free_parameters:
        mu, sigma, effect = parameter.get_priors(preset)
        is_varying, formula = (
            parameter.name not in latent_class.shared,
            latent_class.formulas.get(parameter.name),
        )
        priors = (
            {"mu": mu}
            | ({"sigma": sigma} if is_varying else {})
            | ({EFFECT: effect} if formula else {})
        )
        if is_varying and formula and formula.allows_slopes:
            priors[SLOPE_SIGMA] = Prior("HalfNormal", sigma=dict(effect.arguments)["sigma"])
            random_count += 1
        for role, prior in priors.items():
            name = f"{parameter.name}_{role}"
            if not is_built_in(latent_class.theory):
                prior.validate_support(
                    latent_class.get_label(name), positive=role.endswith("sigma")
                )
            yield name, prior
    if latent_class.correlated and random_count > 1:
        yield CORRELATION, _CORRELATION_PRIOR


def _validate_lkj(name: str, prior: Prior) -> None:
    arguments = dict(prior.arguments)
    eta = arguments.pop("eta", None)
    if (
        prior.family != "LKJCorr"
        or arguments
        or not isinstance(eta, float)
        or not _MIN_ETA <= eta < np.inf
    ):
        raise DataError(
            f"{name} takes Prior('LKJCorr', eta=...) with eta >= {_MIN_ETA}, not {prior}."
        )


def get_stated_priors(spec: Specification) -> dict[str, Prior]:
    """Return the scalar priors, and those of the correlations and the shares."""
    priors = dict(spec.priors)
    priors |= {
        f"{name}_{CORRELATION}": Prior("LKJCorr", eta=eta) for name, eta in spec.lkj_etas.items()
    }
    return priors | ({SHARE: Prior("Dirichlet", a=spec.concentration)} if spec.is_mixture else {})


def describe_priors(spec: Specification) -> str:
    """Return one sentence: the nearest preset, the units, and the priors that differ from it."""
    priors = get_stated_priors(spec)
    presets = [Priors.from_preset(spec.classes, name, spec.class_formula) for name in _PRESET_UNITS]
    nearest = max(presets, key=lambda preset: sum(preset[name] == priors[name] for name in priors))
    units = (
        _PRESET_UNITS["paper"] if spec.scale == 1 else f"for payoffs divided by {spec.scale:.4g}"
    )
    replaced = [f"{name} ~ {prior}" for name, prior in priors.items() if prior != nearest[name]]
    exceptions = f", except {'; '.join(replaced)}" if replaced else ""
    unscaled = [c.name for c in spec.classes if not (c.theory.is_scaled or is_built_in(c.theory))]
    if unscaled and spec.scale != 1:
        units += f" ({' and '.join(unscaled)} in the data's own units)"
    population = ""
    if any(len(latent_class.random_indices) > 1 for latent_class in spec.classes):
        population = f" People's parameters are {'correlated' if spec.lkj_etas else 'independent'}."
    return f"Priors: {nearest.preset}, {units}{exceptions}.{population}"
