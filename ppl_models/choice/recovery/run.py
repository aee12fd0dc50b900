"""Run a recovery study."""

from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np

from ppl_models.choice.model.arguments import Theories
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.true_parameters import Correlations, Effects, PopulationParameters
from ppl_models.choice.recovery.replication import Replication
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.choice.results.simulation import Study, build_study
from ppl_models.choice.results.unit_notes import list_unit_notes
from ppl_models.choice.results.warnings import list_specification_notes
from ppl_models.data.examples import is_holt_laury
from ppl_models.data.task_check import list_noise_warnings
from ppl_models.errors import ConvergenceWarning, emit_warning, require_count
from ppl_models.inference.jobs import DirectoryPath, open_job_runner, resolve_resumable_settings
from ppl_models.inference.settings import resolve_cores
from ppl_models.readers.choices import Source


def run_recovery(
    model: ModelDefinition | Theories,
    problems: Source,
    *,
    population: PopulationParameters,
    shares: Mapping[str, float] | None,
    effects: Effects | None,
    correlations: Correlations | None,
    people: int | None,
    studies: int,
    fitted: ModelDefinition | Theories | None,
    seed: int | None,
    chains: int,
    max_sweeps: int,
    cores: int | None,
    executor: Executor | None,
    checkpoints: DirectoryPath | None,
    progress: bool,
) -> RecoveryResult:
    """Implement `ppl.recover`, which documents the parameters."""
    studies = require_count("studies", studies)
    model = _convert_to_model(model)
    study = build_study(model, problems, population, shares, effects, correlations, people)
    design = study.design
    spec = (model if fitted is None else _convert_to_model(fitted)).specify(design)
    cores = resolve_cores(cores)
    settings = resolve_resumable_settings(seed, chains, max_sweeps, checkpoints)
    notes = [
        *list_specification_notes(spec),
        *list_unit_notes(spec),
        *_list_unit_mismatch_notes(study, spec),
        *_list_population_mismatch_notes(study, spec),
    ]
    if not design.is_binary:
        notes += list_noise_warnings(design.task_rows, design.person)
    elif is_holt_laury(design.frame):
        notes.append(
            "Holt and Laury's rows are simulated as independent choices, which overstates what a "
            'price list measures. Give the problems a column response_type of "switch_a_to_b".'
        )
    for note in notes:
        emit_warning(note)

    with open_job_runner(
        "Recovering",
        studies,
        executor=executor,
        cores=cores,
        checkpoints=checkpoints,
        progress=progress,
    ) as runner:
        fits = runner.run(
            [Replication(study_index, study, spec, settings) for study_index in range(studies)]
        )
    heading = (
        f"{studies:,} SIMULATED studies of {design}, from {study.spec.label} and fitted with "
        f"{spec.label} (seed {settings.seed})"
    )
    result = RecoveryResult.from_replications(
        heading, fits, study.ids, (study.spec.names, spec.names), notes
    )
    if not result.converged:
        emit_warning(result.verdict, ConvergenceWarning)
    return result


def _list_unit_mismatch_notes(study: Study, spec: Specification) -> list[str]:
    """Return a note per parameter whose true distribution `spec` cannot represent once scaled."""
    notes, independent = [], [c.name for c in spec.classes if not c.correlated]
    for population in (p for p in study.truth.classes if p.latent_class.name in independent):
        latent_class = population.latent_class
        varying = {
            p.name: (p, population.mean[0, k], population.sigma[0, k])
            for k, p in enumerate(latent_class.varying_parameters)
        }
        for name, (parameter, _, sigma) in varying.items():
            for source_name in varying.keys() & latent_class.find_unit_sources(parameter):
                source, source_mean, source_sigma = varying[source_name]
                source_spread = np.ptp(
                    source.from_latent(source_mean + source_sigma * np.array([0, 1]))
                )
                if source_spread * abs(np.log(spec.scale)) > sigma > 0:
                    notes.append(
                        f"{latent_class.get_label(name)} is simulated as independent of "
                        f"{source_name} in the data's units, but fitted as independent of it for "
                        f"payoffs divided by {spec.scale:.4g}. That biases its spread. Fit a "
                        "model with correlated=True."
                    )
    return notes


def _list_population_mismatch_notes(study: Study, spec: Specification) -> list[str]:
    """Return a note per class whose true population differs from that of its owner in `spec`."""
    truths = {}
    for population in study.truth.classes:
        latent_class, mean = population.latent_class, population.mean.copy()
        count = len(latent_class.free_parameters)
        mean[:, :count] = latent_class.rescale_latent(mean[:, :count], spec.scale)
        truths[latent_class.name] = np.hstack([mean, population.sigma, population.correlation])
    return [
        f"{name} and {owner} are simulated from populations that differ for scaled payoffs, but "
        "fitted with a common one. That biases their estimates. Simulate equal populations, or "
        "pass common_population=False."
        for name, owner in ((c.name, c.population_owner) for c in spec.classes)
        if {name, owner} <= truths.keys()
        and not (
            truths[name].shape == truths[owner].shape and np.allclose(truths[name], truths[owner])
        )
    ]


def _convert_to_model(model: ModelDefinition | Theories) -> ModelDefinition:
    return model if isinstance(model, ModelDefinition) else ModelDefinition(model)
