"""The model in idiomatic PyMC: vectorised, with the classes marginalised."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from benchmarks.peers.study import LKJ_ETA, PARAMETERS, Study


def build_plain_model(study: Study, *, centred: bool = False) -> pm.Model:
    data = study.arrays
    with pm.Model(coords={"person": range(data["people"])}) as model:
        latent = dict.fromkeys(PARAMETERS.index, pt.constant(np.zeros(data["people"])))
        for theory, names in study.class_parameters.items():
            people = _build_people(study, theory, centred=centred)
            latent |= {name: people[:, index] for index, name in enumerate(names)}
        values = list(latent.values())
        by_class = [
            -pt.softplus(-log_odds)
            for log_odds in (
                _compute_cpt_log_odds(data, *values[:5]),
                _compute_mvs_log_odds(data, *values[5:]),
            )
        ]
        if study.is_mixture:
            by_person = [pt.zeros(data["people"])[data["person"]].inc(terms) for terms in by_class]
            joint = pt.stack(by_person, axis=1) + pt.log(pm.Dirichlet("share", np.ones(2)))
            pm.Potential("likelihood", pt.logsumexp(joint, axis=1))
        else:
            pm.Potential("likelihood", by_class[0].sum())
    return model


def _build_people(study: Study, theory: str, *, centred: bool) -> Any:
    """Return one class's `(person, parameter)` latent values."""
    priors = list(study.free_parameters.loc[study.class_parameters[theory]].itertuples())
    shape, factor = (study.arrays["people"], len(priors)), None
    mu = pt.stack([pm.Normal(f"{p.Index}_mu", p.mu_mean, p.mu_sd) for p in priors])
    sigma = pt.stack(
        [
            pm.TruncatedNormal(f"{p.Index}_sigma", p.sigma_mean, p.sigma_sd, lower=0)
            if p.sigma_mean
            else pm.HalfNormal(f"{p.Index}_sigma", p.sigma_sd)
            for p in priors
        ]
    )
    if study.is_correlated:
        factor = pm.LKJCorr(f"{theory}_correlation_cholesky", n=len(priors), eta=LKJ_ETA)
        for name, (pair_theory, first, second) in study.correlation_pairs.items():
            if pair_theory == theory:
                pm.Deterministic(name, (factor[first] * factor[second]).sum())
    if not centred:
        offsets = pm.Normal(f"{theory}_people_offset", shape=shape)
        return mu + sigma * (offsets if factor is None else offsets @ factor.T)
    if factor is None:
        return pm.Normal(f"{theory}_people", mu, sigma, shape=shape)
    return pm.MvNormal(f"{theory}_people", mu, chol=sigma[:, None] * factor, shape=shape)


def _compute_cpt_log_odds(data: dict[str, Any], *logs: Any) -> Any:
    """The log odds of each choice that was made."""
    log_alpha, log_gamma, log_delta, log_lambda, log_tau = logs
    i, j, is_loss = data["u_person"], data["w_person"], data["is_loss"]
    size = pt.exp(log_tau[i] + pt.exp(log_alpha)[i] * data["log_size"] + log_lambda[i] * is_loss)
    u = (1 - 2 * is_loss) * size
    w = pt.sigmoid(log_delta[j] + pt.exp(log_gamma)[j] * data["log_odds"])
    slots = zip(data["plus"], data["minus"], data["outcome"], strict=True)
    return sum((w[plus] - w[minus]) * u[outcome] for plus, minus, outcome in slots)


def _compute_mvs_log_odds(data: dict[str, Any], beta_v: Any, beta_s: Any, log_tau: Any) -> Any:
    i, (mean, variance, third) = data["person"], data["moments"].T.copy()
    return pt.exp(log_tau)[i] * (mean + beta_v[i] * variance + beta_s[i] * third)
