"""The data and priors of the 2019 model, as the peers take them.

Nothing here comes from `ppl_models`, so the peers are also an independent check of it.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

# The default priors, for payoffs divided by the study's scale: mu is normal, and sigma normal above
# 0. `mu` is where chains start. The Stan and JAGS programs rely on this order. All but the two
# betas are logarithms.
PARAMETERS = pd.DataFrame.from_dict(
    {
        "cpt_alpha": (0, 0.75, 0, 0.5, -0.3),
        "cpt_gamma": (0, 1, 0, 1, 0),
        "cpt_delta": (0, 1, 0, 1, 0),
        "cpt_lambda": (0, 1, 0, 1, 0),
        "cpt_tau": (2.5, 2, 1, 0.9, 2),
        "mvs_beta_v": (0, 2, 0, 2, 0),
        "mvs_beta_s": (0, 2, 0, 2, 0),
        "mvs_tau": (2.5, 2, 1, 0.9, 2),
    },
    orient="index",
    columns=["mu_mean", "mu_sd", "sigma_mean", "sigma_sd", "mu"],
    dtype=float,
)
LKJ_ETA = 2
# Log odds whose weight is exactly 1, and whose gradient is 0 where infinity's would be NaN.
_CERTAIN = 1e100


@dataclass(frozen=True)
class Study:
    """Choices in the standard layout, and the model to fit: `cpt` or `cpt+mvs`.

    The parameters in `fixed` have the latent value 0 for everyone, which switches them off.
    Payoffs are divided by `scale`.
    """

    table: pd.DataFrame
    model: str
    fixed: tuple[str, ...]
    scale: float
    is_correlated: bool

    @property
    def is_mixture(self) -> bool:
        return self.model == "cpt+mvs"

    @cached_property
    def free_parameters(self) -> pd.DataFrame:
        """The priors of the free parameters, and the `mu` and `sigma` at which chains start.

        With the samplers' default initial values, the MVS class starts empty and can stay so.
        """
        table = PARAMETERS.assign(sigma=0.3, latent_row=np.arange(len(PARAMETERS)) + 1)
        in_model = table.index.str.startswith(tuple(self.model.split("+")))
        return table[in_model & ~table.index.isin(self.fixed)]

    @property
    def population_names(self) -> list[str]:
        """The variables that must converge: each mu, sigma and correlation, and CPT's share."""
        names = [
            f"{name}_{role}" for role in ("mu", "sigma") for name in self.free_parameters.index
        ]
        return names + list(self.correlation_pairs) + ["share"] * self.is_mixture

    @property
    def class_parameters(self) -> dict[str, list[str]]:
        """The names of each theory's free parameters."""
        names = self.free_parameters.index
        return {t: list(names[names.str.startswith(t)]) for t in self.model.split("+")}

    @property
    def correlation_pairs(self) -> dict[str, tuple[str, int, int]]:
        """By each correlation's name: its theory, and the indices of two of its parameters."""
        return {
            f"{theory}_correlation_{index}": (theory, *pair)
            for theory, names in self.class_parameters.items()
            for index, pair in enumerate(combinations(range(len(names)), 2))
            if self.is_correlated
        }

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The trials in order of person, as the chosen option less the other.

        For CPT that is the sum over slots of `(w[plus] - w[minus]) * u[outcome]`. There `u` has
        each person's distinct outcomes, and `w` has 0, 1 and then their distinct probabilities.
        """
        rows = self.table.sort_values("person", kind="stable")
        person, people = pd.factorize(rows["person"])
        x, p = _extract_lotteries(rows)
        x = x / self.scale
        sign = np.where(rows["choice"] == "a", 1, -1)[:, None] * np.array([1, -1])
        mean = (p * x).sum(axis=2)
        central = [(p * (x - mean[..., None]) ** power).sum(axis=2) for power in (2, 3)]

        # Gains are ranked from the best, and losses from the worst.
        further = np.sign(x)[..., None] * (x[..., None, :] - x[..., None]) > 0
        tied_earlier = (x[..., None, :] == x[..., None]) & np.tri(x.shape[2], k=-1, dtype=bool)
        beyond = (p[..., None, :] * (further | tied_earlier)).sum(axis=3)
        tails = np.where(sign[..., None] > 0, [beyond + p, beyond], [beyond, beyond + p]).round(13)
        counts = ((x != 0) & (p > 0)).reshape(len(rows), -1)
        order = np.argsort(~counts, axis=1, kind="stable")[:, : counts.sum(axis=1).max()]
        x, plus, minus = (
            np.take_along_axis(array.reshape(counts.shape) * counts, order, axis=1).T
            for array in (x, *tails)
        )

        tails = np.array([plus, minus])
        w_person, probability, w_index = _factorize_person_values(
            person, tails, (tails > 0) & (tails < 1)
        )
        u_person, amount, outcome = _factorize_person_values(person, x, x != 0)
        plus, minus = np.where(np.isin(tails, (0, 1)), tails, w_index + 2).astype(int)
        return {
            "people": len(people),
            "person": person,
            "moments": np.stack([(sign * array).sum(axis=1) for array in (mean, *central)], axis=1),
            "w_person": np.r_[0, 0, w_person],
            "log_odds": np.r_[-_CERTAIN, _CERTAIN, np.log(probability / (1 - probability))],
            "u_person": u_person,
            "log_size": np.log(np.abs(amount)),
            "is_loss": (amount < 0).astype(float),
            "plus": plus,
            "minus": minus,
            "outcome": outcome,
        }

    def build_program_data(self) -> dict[str, Any]:
        """Return `arrays` and the priors for Stan and JAGS, with 1-based indices and all sizes."""
        data = dict(self.arrays)
        for index in ("person", "w_person", "u_person", "plus", "minus", "outcome"):
            data[index] = data[index] + 1
        data["slots"], data["trials"] = data["outcome"].shape
        data |= {
            "n_w": len(data["w_person"]),
            "n_u": len(data["u_person"]),
            "K": len(self.free_parameters),
        }
        priors = ("mu_mean", "mu_sd", "sigma_mean", "sigma_sd", "latent_row")
        return data | {name: self.free_parameters[name].to_numpy() for name in priors}

    def draw_initial_values(self, rng: np.random.Generator, *, centred: bool) -> dict[str, Any]:
        """Return one chain's initial `mu`, `sigma` and `(parameter, person)` `person_values`."""
        mu, sigma = self.free_parameters["mu"].to_numpy(), self.free_parameters["sigma"].to_numpy()
        offsets = rng.uniform(-1, 1, (len(mu), self.arrays["people"]))
        person_values = mu[:, None] + sigma[:, None] * offsets if centred else offsets
        return {"mu": mu, "sigma": sigma, "person_values": person_values}


def _extract_lotteries(rows: pd.DataFrame) -> tuple[Any, Any]:
    """Outcomes and probabilities as `(row, option, slot)`."""
    slots = max(len(rows.filter(regex=rf"^{option}_x\d+$").columns) for option in "ab")
    x, p = (
        rows.reindex(columns=[f"{option}_{kind}{k + 1}" for option in "ab" for k in range(slots)])
        .fillna(0)
        .to_numpy(float)
        .reshape(-1, 2, slots)
        for kind in "xp"
    )
    return x, p / p.sum(axis=2, keepdims=True)


def _factorize_person_values(person: Any, values: Any, mask: Any) -> tuple[Any, Any, Any]:
    """Return the distinct (person, value) pairs where `mask` is true, and each value's index."""
    pairs = np.stack([np.broadcast_to(person, values.shape)[mask], values[mask]])
    indices = np.zeros(values.shape, int)
    (pair_person, value), indices[mask] = np.unique(pairs, axis=1, return_inverse=True)
    return pair_person.astype(int), value, indices
