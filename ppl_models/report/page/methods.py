"""The methods section, from what a fit records of itself."""

import pandas as pd

from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.model.latent_class import LatentClass, describe_assumptions
from ppl_models.choice.model.priors import describe_priors
from ppl_models.choice.results.constant_responders import OUTLIER_NOTE
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.display.blocks import Block, Bullets, Table
from ppl_models.inference.convergence import MAX_DIVERGENT_SHARE
from ppl_models.plots.inputs import Fit
from ppl_models.plots.priors import get_fit_priors
from ppl_models.report.page.diagnostics import RULE
from ppl_models.report.page.labels import (
    describe_response,
    format_theory_name,
    join_with_and,
    list_theory_parts,
)
from ppl_models.report.page.theory_sources import list_theory_sources
from ppl_models.survey.results.fit import SurveyResult
from ppl_models.version import __version__

_SAMPLERS = {
    "sweep": (
        "conditional importance sampling of people's classes and parameters, with Hamiltonian and "
        "non-centred moves of the population parameters"
    ),
    "nuts": "the No-U-Turn sampler",
    "collapsed": "Markov chain Monte Carlo, with each person's belief and price integrated out",
    "hybrid": "the paper's hybrid sampler",
    "hybrid-slice": "the paper's hybrid sampler, with slice updates of the hyperparameters",
}
# What `method="sweep"` was in releases before `_FIRST_PARTICLE_RELEASE`.
_GIBBS_SAMPLER = "Metropolis-within-Gibbs sweeps over people, classes and populations"
_FIRST_PARTICLE_RELEASE = (0, 3)
CHOICE_PAPER = (
    "Spiliopoulos, L., & Hertwig, R. (2019). Nonlinear decision weights or moment-based "
    "preferences? A model competition involving described and experienced skewness. Cognition, "
    "183, 99-123."
)
_LKJ_PAPER = (
    "Lewandowski, D., Kurowicka, D., & Joe, H. (2009). Generating random correlation matrices "
    "based on vines and extended onion method. Journal of Multivariate Analysis, 100(9), 1989-2001."
)
_SURVEY_PAPER = (
    "Ben Mansour, S., Jouini, E., Napp, C., Marin, J.-M., & Robert, C. P. (2007). Are risk averse "
    "agents more optimistic? A Bayesian estimation approach. Working paper halshs-00163678."
)
_SOFTWARE_PAPERS = (
    "Abril-Pla, O., et al. (2023). PyMC: A modern and comprehensive probabilistic programming "
    "framework in Python. PeerJ Computer Science, 9, e1516. doi:10.7717/peerj-cs.1516",
    "Kallioinen, N., et al. (2024). Detecting and diagnosing prior and likelihood sensitivity with "
    "power-scaling. Statistics and Computing, 34, 57. doi:10.1007/s11222-023-10366-5",
    "Vehtari, A., et al. (2021). Rank-normalization, folding, and localization: An improved R-hat "
    "for assessing convergence of MCMC. Bayesian Analysis, 16(2). doi:10.1214/20-BA1221",
)


def build_choice_methods(fit: ChoiceResult, competition: ComparisonResult | None) -> list[Block]:
    spec = fit.spec
    kind = (
        "latent-class model, in which each person follows one theory"
        if spec.is_mixture
        else "model"
    )
    assumptions = describe_assumptions(spec.classes, spec.class_formula)
    sentences = [
        f"We fitted a hierarchical Bayesian {kind} (Spiliopoulos & Hertwig, 2019) to "
        f"{fit.choices}{assumptions}.",
        *(_describe_class(c, spec.lkj_etas.get(c.name)) for c in spec.classes),
    ]
    if not fit.choices.is_binary:
        sentences += map(describe_response, spec.tasks)
    if spec.assumed:
        sentences.append(f"The lotteries could not identify {join_with_and(list(spec.assumed))}.")
    if spec.formulas:
        sentences.append(
            "Each formula shifts a population mean on its latent scale, or the log odds of a "
            "class. Its columns were centred, and divided by their range if they take two values "
            "and otherwise by two SDs; the priors are on that scale."
        )
    sentences.append(describe_priors(spec))
    if OUTLIER_NOTE in fit.idata.attrs:
        sentences.append(fit.idata.attrs[OUTLIER_NOTE])
    if competition:
        unit = competition.scores.dataset.attrs["hold_out"]
        models = _describe_candidates(competition.scores)
        sentences.append(
            f"We compared {models} by {competition.design}, holding out {unit}. "
            f"{competition.answer} {competition.verdict}"
        )
    references = [CHOICE_PAPER, fit.choices.citation, _LKJ_PAPER * bool(spec.lkj_etas)]
    references += list_theory_sources(latent_class.theory for latent_class in spec.classes)
    return _build_section(fit, sentences, references)


def _describe_candidates(scores: Scores) -> str:
    if not scores.dataset.attrs.get("forward_selection"):
        return join_with_and(scores.model_names)
    single = scores.table.index[scores.table["classes"] == 1].tolist()
    return (
        f"{join_with_and(single)}, and {len(scores.table) - len(single)} mixtures from forward "
        "selection on the held-out elpd,"
    )


def _describe_class(latent_class: LatentClass, lkj_eta: float | None) -> str:
    theory, by_scale = latent_class.theory, dict[str, list[str]]()
    parts = join_with_and(list_theory_parts(theory, latent_class.tasks))
    sentences = [
        f"One class followed {format_theory_name(theory)}{', with ' * bool(parts)}{parts}."
    ]
    if owner := latent_class.population_owner:
        return f"{sentences[0]} Its people came from the same population as those of {owner}."
    for parameter in latent_class.varying_parameters:
        by_scale.setdefault(parameter.latent_scale, []).append(parameter.name)
    if scales := [f"{join_with_and(names)} on the {s} scale" for s, names in by_scale.items()]:
        distribution = "multivariate normal" if lkj_eta else "independently normal"
        sentences.append(f"Its parameters were {distribution} across people: {'; '.join(scales)}.")
    slopes = [f"{term} on {name}" for name, f in latent_class.formulas.items() for term in f.slopes]
    if slopes:
        distribution = "in the same multivariate normal" if lkj_eta else "independently normal"
        sentences.append(f"Each person had a slope, {distribution}, for {join_with_and(slopes)}.")
    elif latent_class.formulas:
        sentences.append("Its effects were the same for every person.")
    if lkj_eta:
        sentences.append(
            f"The correlation matrix had an LKJ prior with eta = {lkj_eta:g} (Lewandowski et al., "
            "2009)."
        )
    return " ".join(sentences)


def build_survey_methods(fit: SurveyResult) -> list[Block]:
    e = "was estimated" if fit.e is None else f"was fixed at {fit.e:g}"
    priors = get_fit_priors(fit)
    sentences = [
        f"We fitted the model of Ben Mansour et al. (2007) to {fit.answers}. Each person has a "
        "belief pi and a price p < pi, with a density proportional to pi^(a-1) (1-pi)^(b-1) "
        "p^(c-1) (1-p)^(d-1) (pi-p)^e, and their two answers are binomial draws from these. "
        f"The exponent e {e}. Each of {join_with_and(list(priors))} had the prior {priors['a']}."
    ]
    if "calibration" in fit.idata:
        sentences.append(
            "The gap between the consensus belief and the mean belief was judged against "
            f"{len(fit.calibration()):,} surveys simulated with no link between optimism and risk "
            "aversion."
        )
    return _build_section(fit, sentences, [_SURVEY_PAPER])


def _build_section(fit: Fit, model: list[str], references: list[str]) -> list[Block]:
    priors = [(name, str(prior)) for name, prior in get_fit_priors(fit).items()]
    return [
        " ".join([*model, _describe_sampling(fit)]),
        *[Table("Priors", pd.DataFrame(priors, columns=["variable", "prior"]))] * bool(priors),
        Bullets("References", sorted(filter(None, [*references, *_SOFTWARE_PAPERS]))),
    ]


def _describe_sampling(fit: Fit) -> str:
    sizes = fit.idata["posterior"].sizes
    run = fit.idata["sample_stats"].attrs if "sample_stats" in fit.idata else {}
    sweeps = ""
    if {"sweeps", "tuning_sweeps"} <= set(run):
        sweeps = f", kept from {run['sweeps']:,} sweeps after {run['tuning_sweeps']:,} of warm-up"
    outcome = "was NOT MET" if fit.verdict.failing_names else "was met"
    diverged = ""
    if share := fit.verdict.divergent:
        limit = f", above the limit of {MAX_DIVERGENT_SHARE:.1%}, so the fit has NOT CONVERGED"
        diverged = f"{share:.2%} of transitions diverged{limit * (share > MAX_DIVERGENT_SHARE)}. "
    versions = join_with_and([f"{name} {version}" for name, version in fit.versions.items()])
    return (
        f"The posterior was sampled by {_describe_sampler(fit)}: {sizes['chain']} chains of "
        f"{sizes['draw']:,} draws{sweeps}, with seed {fit.seed}. The convergence rule, an {RULE} "
        f"for every population parameter (Vehtari et al., 2021), {outcome}: "
        f"{fit.verdict.format_diagnostics()}. {diverged}Intervals are 95% highest-density "
        "intervals (HDIs). The model was built with PyMC (Abril-Pla et al., 2023), and the "
        f"software was {versions}."
    )


def _describe_sampler(fit: Fit) -> str:
    release = tuple(map(int, fit.versions.get("ppl-models", __version__).split(".")[:2]))
    is_gibbs = fit.settings.method == "sweep" and release < _FIRST_PARTICLE_RELEASE
    return _GIBBS_SAMPLER if is_gibbs else _SAMPLERS[fit.settings.method]
